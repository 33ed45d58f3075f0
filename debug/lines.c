/* Source positions and inlined functions, through libdw. */
#include "debug/lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "util/progress.h"

enum { MAX_NESTING = 256 };

struct inlined_range {
	uint64_t low, high;
};

struct finder {
	struct line_query *query;
	VEC(struct inlined_range) inlined; /* in this unit; for bounds */
	struct map bounded;                /* functions already done */
};

/* The positions in link-time [low, high) start at what this returns, and end before *end. */
static struct position *positions_in(const struct finder *f, uint64_t low, uint64_t high,
				     struct position **end)
{
	struct position *first = f->query->at, *limit = first + f->query->n;
	for (struct position *above = limit; first < above;) {
		struct position *middle = first + (above - first) / 2;
		if (middle->addr < low)
			first = middle + 1;
		else
			above = middle;
	}
	for (*end = first; *end < limit && (*end)->addr < high;)
		++*end;
	return first;
}

static const char *function_name(Dwarf_Die *die)
{
	Dwarf_Attribute a;
	const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &a));
	return name ? name : dwarf_formstring(dwarf_attr_integrate(die, DW_AT_name, &a));
}

/* Parents are visited first, so the innermost inlined function is the one that stays. */
static void name_inlines(struct finder *f, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;
	if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);
		bool inlined = tag == DW_TAG_inlined_subroutine;
		bool is_code = inlined || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
		bool has_range = false, has_site = false;
		Dwarf_Addr base, low, high;
		for (ptrdiff_t at = 0;
		     is_code && (at = dwarf_ranges(&die, at, &base, &low, &high)) > 0;) {
			has_range = true;
			if (inlined && f->query->wants_bounds)
				vec_push(f->inlined, (struct inlined_range){low, high});
			struct position *end, *each = positions_in(f, low, low ? high : 0, &end);
			has_site |= each < end;
			const char *name = inlined && each < end ? function_name(&die) : NULL;
			struct line_query *q = f->query;
			name = name ? strings_add(&q->strings, name) : NULL;
			if (name && q->wants_inlinings)
				vec_push(q->inlinings,
					 (struct inlining){(size_t)(each - q->at), name});
			for (; name && each < end; each++)
				each->inlined = name;
		}
		bool holds_code = is_code || tag == DW_TAG_namespace || tag == DW_TAG_module ||
				  tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
		/* A function's local classes can have code outside it, so look in all but inlines.
		 */
		if (holds_code && (has_site || !has_range || !inlined))
			name_inlines(f, &die, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static void set_position(struct finder *f, struct position *at, Dwarf_Die *unit, Dwarf_Line *line)
{
	const char *file = dwarf_linesrc(line, NULL, NULL);
	int number;
	if (!file || dwarf_lineno(line, &number) != 0)
		return;
	Dwarf_Attribute a;
	const char *dir = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &a));
	bool joined = file[0] == '/' || !dir || (dir[0] != '/' && strstr(file, dir) == file);
	while (!joined && file[0] == '.' && file[1] == '/')
		file += 2;
	char *path = joined ? mem_printf("%s", file) : mem_printf("%s/%s", dir, file);
	at->file = strings_add(&f->query->strings, path);
	at->line = (uint32_t)number;
	free(path);
}

static bool is_inlined(const struct finder *f, uint64_t addr)
{
	vec_each (range, f->inlined)
		if (addr >= range->low && addr < range->high)
			return true;
	return false;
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
	f->inlined.n = 0;
	Dwarf_Addr base, low, high;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &low, &high)) > 0;) {
		/* The linker leaves code that it discarded at address 0. */
		if (!low && !f->query->has_code_at_zero)
			continue;
		struct position *end, *each = positions_in(f, low, high, &end);
		for (; each < end; each++) {
			if (!walked)
				name_inlines(f, unit, 0);
			walked = true;
			set_position(f, each, unit, dwarf_getsrc_die(unit, each->addr));
			if (f->query->wants_bounds)
				add_bounds(f, unit, each->function_addr, each->function_size);
		}
	}
}

/* libdw reads and inflates every section that it knows, so those of no use here are hidden. */
static Dwarf *open_dwarf(const struct elffile *f)
{
	static const char *const unused[] = {".debug_loc",     ".debug_loclists", ".debug_macro",
					     ".debug_macinfo", ".debug_frame",    ".debug_aranges",
					     ".debug_pubnames"};
	for (size_t i = 0; i < COUNT_OF(unused); i++) {
		GElf_Shdr header;
		Elf_Scn *section = elffile_section(f, unused[i], &header);
		header.sh_type = SHT_NOBITS;
		if (section)
			gelf_update_shdr(section, &header);
	}
	return dwarf_begin_elf(f->elf, DWARF_C_READ, NULL);
}

bool lines_find(const struct elffile *file, struct line_query *q)
{
	Dwarf *dwarf = file->elf ? open_dwarf(file) : NULL;
	struct finder f = {.query = q};
	Dwarf_Die unit;
	bool has_units = false;
	for (Dwarf_CU *cu = NULL;
	     dwarf && !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL);) {
		progress_show("reading line tables", 0, 0);
		resolve_unit(&f, &unit);
		has_units = true;
	}
	dwarf_end(dwarf);
	free(f.inlined.at);
	map_destroy(&f.bounded);
	return has_units;
}
