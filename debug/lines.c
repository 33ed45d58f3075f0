/* Source positions and inlined functions, through libdw. */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "debug/elffile.h"
#include "util/progress.h"

enum { MAX_NESTING = 256 };

struct inlined_range {
	uint64_t low, high;
};

/* The sites of one module, by link-time address. */
struct finder {
	struct profile *profile;
	struct module *module;
	uint64_t *addrs;
	site_id *sites;
	size_t n;
	VEC(struct inlined_range) inlined; /* in this unit; for bounds */
	struct map bounded;                /* functions already done */
};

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
			if (inlined && f->profile->settings->line_bounds)
				vec_push(f->inlined, (struct inlined_range){low, high});
			size_t i = locate(f->addrs, f->n, low);
			const char *name = NULL;
			for (; low && i < f->n && f->addrs[i] < high; i++) {
				has_site = true;
				if (!inlined || !(name || (name = function_name(&die))))
					break;
				f->profile->sites.at[f->sites[i]].inlined =
					profile_string(f->profile, name);
			}
		}
		bool holds_code = is_code || tag == DW_TAG_namespace || tag == DW_TAG_module ||
				  tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
		/* A function's local classes can have code outside it, so look in all but inlines.
		 */
		if (holds_code && (has_site || !has_range || !inlined))
			name_inlines(f, &die, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static void set_position(struct profile *p, site_id id, Dwarf_Die *unit, Dwarf_Line *line)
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
	p->sites.at[id].file = profile_string(p, path);
	p->sites.at[id].line = (uint32_t)number;
	free(path);
}

static bool is_inlined(const struct finder *f, uint64_t addr)
{
	vec_each (range, f->inlined)
		if (addr >= range->low && addr < range->high)
			return true;
	return false;
}

/* Adds costless sites for the first and last line of the function's own text. */
static void add_bounds(struct finder *f, Dwarf_Die *unit, const struct nl *nl)
{
	Dwarf_Lines *lines;
	size_t n;
	if (!nl || (*map_slot(&f->bounded, nl->value, 0))++ || dwarf_getsrclines(unit, &lines, &n))
		return;
	Dwarf_Line *ends[2] = {NULL, NULL};
	int first = 0, last = 0;
	for (size_t i = 0; i < n; i++) {
		Dwarf_Line *line = dwarf_onesrcline(lines, i);
		Dwarf_Addr addr;
		int number;
		bool over;
		if (dwarf_lineaddr(line, &addr) || dwarf_lineno(line, &number) ||
		    dwarf_lineendsequence(line, &over) || over || addr - nl->value >= nl->size)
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
	struct profile *p = f->profile;
	for (size_t i = 0; i < 2 && ends[i]; i++) {
		vec_push(p->sites, (struct site){.module = f->module, .addr = nl->value, .nl = nl});
		set_position(p, (site_id)p->sites.n - 1, unit, ends[i]);
	}
}

/* Each unit's ranges are asked for directly, because clang writes no .debug_aranges. */
static void resolve_unit(struct finder *f, Dwarf_Die *unit)
{
	struct profile *p = f->profile;
	bool walked = false;
	f->inlined.n = 0;
	Dwarf_Addr base, low, high;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &low, &high)) > 0;) {
		/* The linker leaves code that it discarded at address 0. */
		if (!low && !(f->module->nl.n && f->module->values[0] == 0))
			continue;
		for (size_t i = locate(f->addrs, f->n, low); i < f->n && f->addrs[i] < high; i++) {
			if (!walked)
				name_inlines(f, unit, 0);
			walked = true;
			set_position(p, f->sites[i], unit, dwarf_getsrc_die(unit, f->addrs[i]));
			if (p->settings->line_bounds)
				add_bounds(f, unit, p->sites.at[f->sites[i]].nl);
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

static void resolve_module(struct finder *f)
{
	struct elffile main, debug = {0};
	module_open(f->profile, f->module, &main);
	Dwarf *dwarf = main.elf ? open_dwarf(&main) : NULL;
	GElf_Shdr header;
	if (!dwarf || !elffile_section(&main, ".debug_info", &header)) {
		if ((main.elf || f->module->stored.n) &&
		    module_open_debug(f->profile, f->module, &main, &debug)) {
			dwarf_end(dwarf);
			dwarf = open_dwarf(&debug);
		}
	}
	Dwarf_Die unit;
	for (Dwarf_CU *cu = NULL;
	     dwarf && !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL);) {
		progress_show("reading line tables", 0, 0);
		resolve_unit(f, &unit);
	}
	dwarf_end(dwarf);
	elffile_close(&debug);
	elffile_close(&main);
}

void lines_resolve(struct profile *p)
{
	struct keyed *order = mem_zero(p->sites.n, sizeof *order);
	size_t n = 0;
	for (size_t i = 1; i < p->sites.n; i++)
		if (p->sites.at[i].module->kind == MODULE_FILE)
			order[n++] = (struct keyed){p->sites.at[i].addr, i};
	sort_keyed(order, n);
	for (size_t i = 0; i < n; i++)
		order[i].key = p->sites.at[order[i].value].module->id;
	sort_keyed(order, n);

	uint64_t *addrs = mem_zero(n, sizeof *addrs);
	site_id *sites = mem_zero(n, sizeof *sites);
	for (size_t i = 0; i < n;) {
		struct finder f = {p, p->modules.at[order[i].key - 1], addrs, sites, .n = 0};
		for (; i < n && order[i].key == f.module->id; i++) {
			sites[f.n] = (site_id)order[i].value;
			addrs[f.n++] = p->sites.at[order[i].value].addr;
		}
		resolve_module(&f);
		free(f.inlined.at);
		map_destroy(&f.bounded);
	}
	free(sites);
	free(addrs);
	free(order);
}
