/* Source positions and inlined functions, through libdw. */
#include "debug/lines.h"

#include "debug/dwarffile.h"
#include "debug/scopes.h"
#include "util/progress.h"

struct finder {
	struct line_query *query;
	struct dwarffile file;
	struct scopes scopes;
	struct map bounded; /* functions already done */
};

static void set_position(struct finder *f, struct position *at, Dwarf_Die *unit, Dwarf_Line *line)
{
	const char *file = dwarf_linesrc(line, NULL, NULL);
	int number;
	if (!file || dwarf_lineno(line, &number) != 0)
		return;
	at->file = source_path(f->query, unit, file);
	at->line = (uint32_t)number;
}

static bool is_inlined(const struct finder *f, uint64_t addr)
{
	return vec_find(range, f->scopes.inlined, addr >= range->low && addr < range->high);
}

/* Adds the first and last line of the function's own text. */
static void add_bounds(struct finder *f, Dwarf_Die *unit, uint64_t start, uint64_t size)
{
	Dwarf_Lines *lines;
	size_t n;
	if (!size || (*map_slot(&f->bounded, start, 0))++ || dwarf_getsrclines(unit, &lines, &n))
		return;
	Dwarf_Line *ends[2] = {NULL, NULL};
	int first = 0, last = 0;
	for (size_t i = 0; i < n; i++) {
		Dwarf_Line *line = dwarf_onesrcline(lines, i);
		Dwarf_Addr addr;
		int number;
		bool over;
		if (dwarf_lineaddr(line, &addr) || dwarf_lineno(line, &number) ||
		    dwarf_lineendsequence(line, &over) || over || addr - start >= size)
			continue;
		if (!ends[0]) {
			ends[0] = ends[1] = line;
			first = last = number;
		} else if (number > last && first && !is_inlined(f, addr) &&
			   dwarf_linesrc(line, NULL, NULL) == dwarf_linesrc(ends[0], NULL, NULL)) {
			ends[1] = line;
			last = number;
		}
	}
	for (size_t i = 0; i < 2 && ends[i]; i++) {
		struct position bound = {.addr = start};
		set_position(f, &bound, unit, ends[i]);
		vec_push(f->query->bounds, bound);
	}
}

/* Each unit's ranges are asked for directly, because clang writes no .debug_aranges. */
static void resolve_unit(struct finder *f, Dwarf_Die *unit)
{
	bool walked = false;
	Dwarf_Addr base, low, high;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &low, &high)) > 0;) {
		/* The linker leaves code that it discarded at address 0. */
		if (!low && !f->query->has_code_at_zero)
			continue;
		struct position *end, *each = positions_in(f->query, low, high, &end);
		for (; each < end; each++) {
			if (!walked) {
				Dwarf_Die full = dwarffile_full_unit(&f->file, unit);
				scopes_walk(&f->scopes, unit, &full);
			}
			walked = true;
			set_position(f, each, unit, dwarf_getsrc_die(unit, each->addr));
			if (f->query->wants_bounds)
				add_bounds(f, unit, each->function_addr, each->function_size);
		}
	}
}

/* perf inject's unit has no range, and its table ends with the last line's first byte. V8 and LLVM
 * add 0x40 to every address, which only an older perf needed. */
static void resolve_generated(struct finder *f, Dwarf_Die *unit)
{
	enum { BIAS = 0x40 };
	Dwarf_Lines *lines;
	size_t n, next = 0;
	Dwarf_Addr first, addr;
	if (dwarf_getsrclines(unit, &lines, &n) != 0 ||
	    dwarf_lineaddr(dwarf_onesrcline(lines, 0), &first) != 0 ||
	    dwarf_lineaddr(dwarf_onesrcline(lines, n - 1), &addr) != 0)
		return;
	Dwarf_Line *line = NULL;
	for (struct position *at = f->query->at; at < f->query->at + f->query->n; at++) {
		/* Some versions of V8 write junk. */
		if (addr - at->function_addr > at->function_size + BIAS)
			return;
		uint64_t wanted = at->addr + (first == at->function_addr + BIAS ? BIAS : 0);
		for (Dwarf_Addr start;
		     next < n && !dwarf_lineaddr(dwarf_onesrcline(lines, next), &start) &&
		     start <= wanted;
		     next++)
			line = dwarf_onesrcline(lines, next);
		set_position(f, at, unit, line);
	}
}

bool lines_find(const struct elffile *file, struct line_query *q)
{
	struct finder f = {q, .scopes.query = q};
	Dwarf_Die unit;
	bool has_units = false;
	dwarffile_open(&f.file, file, q->places, q->warnings);
	for (Dwarf_CU *cu = NULL;
	     f.file.dwarf && !dwarf_get_units(f.file.dwarf, cu, &cu, NULL, NULL, &unit, NULL);) {
		progress_show("reading line tables", 0, 0);
		(q->is_generated ? resolve_generated : resolve_unit)(&f, &unit);
		has_units = true;
	}
	if (f.file.trouble)
		q->trouble = strings_add(&q->strings, f.file.trouble);
	dwarffile_close(&f.file);
	scopes_destroy(&f.scopes);
	map_destroy(&f.bounded);
	return has_units;
}

static int note_definition(Dwarf_Die *function, void *query)
{
	struct definition_query *q = query;
	const char *name = dwarf_diename(function);
	uint32_t number;
	if (name && strings_find(&q->names, name, &number))
		q->defined[number] = true;
	return DWARF_CB_OK;
}

bool definitions_find(const struct elffile *file, const struct places *places,
		      struct definition_query *q)
{
	struct dwarffile d;
	struct warnings ignored = {0};
	Dwarf_Die unit;
	bool has_units = false;
	dwarffile_open(&d, file, places, &ignored);
	for (Dwarf_CU *cu = NULL;
	     d.dwarf && !dwarf_get_units(d.dwarf, cu, &cu, NULL, NULL, &unit, NULL);) {
		Dwarf_Die full = dwarffile_full_unit(&d, &unit);
		dwarf_getfuncs(&full, note_definition, q, 0);
		has_units = true;
	}
	has_units &= !d.trouble;
	dwarffile_close(&d);
	warnings_destroy(&ignored);
	return has_units;
}
