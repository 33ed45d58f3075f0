/* Per-module namelists: which ELF symbols count under each set of rules, which of several at one
 * address is kept, how far each reaches, and nllookup. */
#include <inttypes.h>
#include <unistd.h>

#include "debug/aliases.h"
#include "debug/frames.h"
#include "debug/plt.h"
#include "profv.h"
#include "util/agents.h"
#include "util/progress.h"
#include "util/text.h"

#define SHT_SUNW_LDYNSYM 0x6FFFFFF3

/* Every program has a few brief functions with no size, which are not worth reading .eh_frame for.
 */
enum { SHORT_REACH = 256 };

struct candidate {
	struct nl nl;
	uint64_t section_end; /* link-time */
	uint8_t type, bind;
	bool old_version; /* name@VERSION, kept for programs linked long ago */
};

struct loader {
	struct module *module;
	VEC(struct candidate) found;
	bool has_table;
	bool lacks_locals; /* there is only the table of exported symbols */
	VEC(size_t)
	unsized; /* those of the namelist that reach to the next symbol only for want of a size */
	struct string_table dynamic_names; /* of the module's own file, if they were read */
};

struct section {
	uint64_t end;
	bool executable;
};

static bool is_solaris(enum rules rules)
{
	return rules == RULES_CLASSIC || rules == RULES_OLD;
}

void namelist_choose_rules(struct module *m, enum rules rules)
{
	if (m->loaded)
		return;
	m->rules = rules;
	m->sizeless = is_solaris(rules);
	m->has_synonyms = rules == RULES_OLD;
}

/* ---- The module's files ---- */

static struct sought sought_for(const struct module *m)
{
	return (struct sought){m->path,
			       &m->expected,
			       {m->hints.copies[0], m->hints.copies[1]},
			       m == m->catalog->program,
			       m->stored.n || m->hints.debug_only};
}

bool module_find(struct module *m)
{
	if (m->sought || m->hints.fileless || m->kind != MODULE_FILE)
		return m->file;
	struct catalog *c = m->catalog;
	if (c->fetch)
		c->fetch(c->fetcher, m);
	if (m->file)
		return true;
	struct sought sought = sought_for(m);
	m->sought = true;
	return (m->file = search_file(c->places, &sought, &m->layout, &c->arena, c->warnings));
}

void module_move(struct module *m, const char *path)
{
	if (!m->file &&
	    !layout_read(path, &(struct identity){0}, &m->layout, &m->catalog->arena, NULL))
		return;
	m->sought = true;
	m->file = strings_add(&m->catalog->strings, path);
}

bool module_require(struct module *m)
{
	struct catalog *c = m->catalog;
	if (!m->file && layout_read(m->path, &m->expected, &m->layout, &c->arena, c->error)) {
		m->file = m->path;
		m->sought = true;
	}
	return m->file;
}

bool module_open(struct module *m, struct elffile *f)
{
	*f = (struct elffile){0};
	return module_find(m) && elffile_open_build(f, m->file, &m->layout.identity, NULL);
}

bool module_open_debug(const struct module *m, const struct elffile *main, struct elffile *f)
{
	*f = (struct elffile){0};
	struct sought sought = sought_for(m);
	return !m->hints.fileless && search_debug_file(m->catalog->places, &sought, m->file, main,
						       f, m->catalog->warnings);
}

bool module_find_debug_only(struct module *m, uint64_t *code_addr)
{
	struct elffile f;
	struct layout l;
	if (!module_open_debug(m, &(struct elffile){0}, &f))
		return false;
	elffile_layout(&f, &l, &m->catalog->arena);
	elffile_close(&f);
	size_t found = 0;
	for (const struct segment *s = l.segments; s < l.segments + l.nsegments; s++)
		if (s->executable && !found++)
			*code_addr = s->addr & -(uint64_t)getpagesize();
	return m->hints.debug_only = found == 1;
}

/* ---- Reading symbols ---- */

static bool is_mapping_symbol(const char *name, unsigned machine)
{
	return (machine == EM_ARM || machine == EM_AARCH64) && name[0] == '$' && name[1] &&
	       strchr("atdx", name[1]) && (!name[2] || name[2] == '.');
}

static bool qualifies(const struct loader *l, const struct candidate *c, bool in_code)
{
	const struct old_style *old = &l->module->catalog->old;
	bool function = c->type == STT_FUNC, label = c->type == STT_NOTYPE;
	bool local = c->bind == STB_LOCAL, global = c->bind == STB_GLOBAL;
	bool statics = l->module->catalog->statics;
	const char *name = c->nl.name;

	switch (l->module->rules) {
	case RULES_CLASSIC:
		return (function || (label && in_code)) &&
		       (global || c->bind == STB_WEAK || (local && statics));
	case RULES_OLD:
		return (function || label) && in_code && (global || (local && statics)) &&
		       c->nl.value >= old->low && c->nl.value < old->high;
	case RULES_TRACE:
		return in_code && *name && *name != '$' &&
		       (function || (label && (!local || l->module->hints.kernel)));
	default:
		/* Assemblers and annobin leave labels that are no part of the program. */
		if (label)
			return in_code && *name && *name != '$' && *name != '.' &&
			       c->nl.value < c->section_end;
		return *name && (function || c->type == STT_GNU_IFUNC);
	}
}

static struct section *read_sections(const struct elffile *f, size_t *n)
{
	if (elf_getshdrnum(f->elf, n) != 0)
		*n = 0;
	struct section *sections = mem_zero(*n, sizeof *sections);
	GElf_Shdr h;
	for (size_t i = 0; i < *n; i++)
		if (gelf_getshdr(elf_getscn(f->elf, i), &h))
			sections[i] =
				(struct section){h.sh_addr + h.sh_size, h.sh_flags & SHF_EXECINSTR};
	return sections;
}

static Elf_Data *section_data(const struct elffile *f, unsigned type)
{
	GElf_Shdr h;
	return elf_getdata(elffile_section_of_type(f, type, &h), NULL);
}

/* Cuts "@@VERSION" off a name. A name with "@VERSION" is an old version, and keeps it. */
static void drop_default_version(struct loader *l, struct candidate *c)
{
	const char *at = strchr(c->nl.name, '@');
	if (at && at[1] == '@')
		c->nl.name = arena_text(&l->module->catalog->arena, c->nl.name,
					(size_t)(at - c->nl.name));
	else if (at)
		c->old_version = true;
}

static bool read_table(struct loader *l, const struct elffile *f, unsigned type)
{
	GElf_Shdr h;
	if (!f->elf || !elffile_section_of_type(f, type, &h))
		return false;
	/* Asked for by range, because libelf does not know that .SUNW_ldynsym holds symbols. */
	Elf_Data *data =
		type == SHT_SUNW_LDYNSYM
			? elf_getdata_rawchunk(f->elf, (int64_t)h.sh_offset, h.sh_size, ELF_T_SYM)
			: section_data(f, type);
	struct string_table names = {0};
	if (!data || !(names = elffile_strings(f, h.sh_link, &l->module->catalog->arena)).text)
		return false;
	if (type == SHT_DYNSYM)
		l->dynamic_names = names;
	Elf_Data *versions = type == SHT_DYNSYM ? section_data(f, SHT_GNU_versym) : NULL;
	Elf_Data *far_sections = type == SHT_SYMTAB ? section_data(f, SHT_SYMTAB_SHNDX) : NULL;
	size_t nsections;
	struct section *sections = read_sections(f, &nsections);

	vec_reserve(l->found, data->d_size / gelf_fsize(f->elf, ELF_T_SYM, 1, EV_CURRENT));

	struct module *m = l->module;
	const char *source = "";
	enum { LOOK_AHEAD = 16 };
	GElf_Sym s, later;
	Elf32_Word far = 0;
	for (int i = 0; gelf_getsymshndx(data, far_sections, i, &s, &far); i++) {
		m->table_entries++;
		/* The names lie in another order, so each would otherwise be a cache miss. */
		if (gelf_getsym(data, i + LOOK_AHEAD, &later) && later.st_name < names.size)
			__builtin_prefetch(names.text + later.st_name);
		if (s.st_shndx == SHN_UNDEF || s.st_name >= names.size)
			continue;
		struct candidate c = {
			.nl = {s.st_value, s.st_size, names.text + s.st_name, "", 0, 0},
			.type = GELF_ST_TYPE(s.st_info),
			.bind = GELF_ST_BIND(s.st_info),
		};
		if (c.type == STT_FILE)
			source = c.nl.name;
		if (c.nl.name[0] == '_' && strcmp(c.nl.name, "_end") == 0)
			m->end_symbol = s.st_value;
		size_t in = s.st_shndx == SHN_XINDEX ? far : s.st_shndx;
		if (in >= nsections || (s.st_shndx >= SHN_LORESERVE && s.st_shndx != SHN_XINDEX))
			in = 0;
		c.section_end = sections[in].end;
		if (f->header.e_machine == EM_ARM &&
		    (c.type == STT_FUNC || m->rules == RULES_TRACE))
			c.nl.value &= ~1ULL;
		if (is_mapping_symbol(c.nl.name, f->header.e_machine) ||
		    !qualifies(l, &c, sections[in].executable))
			continue;

		if (c.bind == STB_LOCAL) {
			c.nl.flags = PROF_SYMBOL_LOCAL;
			c.nl.source = source;
		}
		c.nl.flags |= c.type == STT_NOTYPE      ? NL_LABEL
			      : c.type == STT_GNU_IFUNC ? NL_RESOLVER
							: 0;
		GElf_Versym version;
		c.old_version = gelf_getversym(versions, i, &version) && (version & 0x8000);
		if (!is_solaris(m->rules))
			drop_default_version(l, &c);
		vec_push(l->found, c);
	}
	free(sections);
	return l->has_table = true;
}

static void read_tables(struct loader *l, const struct elffile *f)
{
	struct module *m = l->module;
	if (read_table(l, f, SHT_SYMTAB))
		return;
	if (!is_solaris(m->rules)) {
		struct elffile other;
		bool complete =
			module_open_debug(m, f, &other) && read_table(l, &other, SHT_SYMTAB);
		elffile_close(&other);
		if (complete)
			return;
		/* MiniDebugInfo holds just what .dynsym lacks. */
		if (f->elf && elffile_open_minidebug(f, &other))
			read_table(l, &other, SHT_SYMTAB);
		elffile_close(&other);
	}
	read_table(l, f, SHT_SUNW_LDYNSYM);
	l->lacks_locals = !l->has_table;
	read_table(l, f, SHT_DYNSYM);
}

/* The emulator's tools name the start of a code section that has no symbol there. */
static void add_section_names(struct loader *l, const struct elffile *f)
{
	size_t names;
	if (!l->found.n || elf_getshdrstrndx(f->elf, &names) != 0)
		return;
	GElf_Shdr h;
	for (Elf_Scn *s = NULL; (s = elf_nextscn(f->elf, s)) && gelf_getshdr(s, &h);) {
		const char *name = elf_strptr(f->elf, names, h.sh_name);
		if (!name || !(h.sh_flags & SHF_EXECINSTR) || !h.sh_size)
			continue;
		name = strcmp(name, ".plt") == 0 ? arena_printf(&l->module->catalog->arena,
								"%s:.plt", l->module->path)
						 : arena_string(&l->module->catalog->arena, name);
		vec_push(l->found, (struct candidate){.nl = {h.sh_addr, 0, name, "", 0, 0},
						      .type = STT_SECTION});
	}
}

/* ---- Building the namelist ---- */

/* Negative if a person would look for a rather than its alias b: read, not __GI___libc_read. */
static int compare_aliases(const struct candidate *a, const struct candidate *b, enum rules rules)
{
	int typed = ORDER(a->type == STT_NOTYPE, b->type == STT_NOTYPE);
	int weak = ORDER(a->bind == STB_WEAK, b->bind == STB_WEAK);
	if (rules == RULES_CLASSIC)
		return typed ? typed : weak;

	int underscores = ORDER(strspn(a->nl.name, "_"), strspn(b->nl.name, "_"));
	int spelling = strcmp(a->nl.name, b->nl.name);
	const int trace[] = {ORDER(a->type == STT_SECTION, b->type == STT_SECTION), underscores,
			     spelling};
	const int native[] = {typed,       ORDER(a->old_version, b->old_version),
			      underscores, ORDER(a->bind == STB_LOCAL, b->bind == STB_LOCAL),
			      weak,        ORDER(strlen(a->nl.name), strlen(b->nl.name)),
			      spelling};
	const int *tests = rules == RULES_TRACE ? trace : native;
	for (size_t i = 0; i < (rules == RULES_TRACE ? COUNT_OF(trace) : COUNT_OF(native)); i++)
		if (tests[i])
			return tests[i];
	return 0;
}

static uint64_t nl_end(const struct nl *nl)
{
	return nl->value + MIN(nl->size, UINT64_MAX - nl->value);
}

size_t module_sharers(const struct module *m, const struct nl *nl, const struct sharer **first)
{
	if (!m->sharers.n || (nl->flags & NL_INLINED))
		return 0;
	size_t at = vec_bisect(each, m->sharers, each->value < nl->value);
	size_t end = vec_bisect(each, m->sharers, each->value <= nl->value);
	if (first)
		*first = m->sharers.at + at;
	return end - at;
}

void module_add_sharer(struct module *m, struct sharer sharer)
{
	struct catalog *c = m->catalog;
	uint64_t key = (uint64_t)strings_number(&c->strings, sharer.name) << 32 | m->id;
	if ((*map_slot(&c->sharer_index, sharer.value, key))++)
		return;
	size_t at = vec_bisect(each, m->sharers, each->value <= sharer.value);
	vec_insert(m->sharers, at, sharer);
}

static struct alias alias_of(const struct candidate *c)
{
	return (struct alias){c->nl.name, c->nl.size, c->bind == STB_WEAK,
			      c->type != STT_FUNC || c->old_version};
}

/* Of n symbols at one address, records one name for each function that was folded into best. */
static void note_sharers(struct loader *l, const struct candidate *best, const struct keyed *group,
			 size_t n)
{
	enum { MOST_COMPARED = 64 };
	for (size_t i = 0; i < n; i++) {
		const struct candidate *c = &l->found.at[group[i].value];
		enum kinship kinship = c == best ? ALIAS : kinship_of(alias_of(best), alias_of(c));
		for (size_t k = i - MIN(i, MOST_COMPARED); kinship != ALIAS && k < i; k++)
			if (are_forms_of_one(l->found.at[group[k].value].nl.name, c->nl.name))
				kinship = ALIAS;
		if (kinship != ALIAS)
			module_add_sharer(l->module, (struct sharer){c->nl.value, c->nl.name,
								     kinship == MAYBE_FOLDED});
	}
}

/* Fills m->nl in order of value, with one symbol for each, and gives each its reach. */
static void choose_symbols(struct loader *l)
{
	struct module *m = l->module;
	size_t n = l->found.n;
	struct keyed *order = vec_order(each, l->found, each->nl.value);

	vec_reserve(m->nl, n);
	uint64_t covered = 0; /* the furthest end of a sized symbol so far */
	for (size_t i = 0; i < n;) {
		size_t first = i;
		const struct candidate *best = &l->found.at[order[i++].value];
		uint64_t size = best->nl.size;
		for (; m->rules != RULES_OLD && i < n && order[i].key == best->nl.value; i++) {
			const struct candidate *alias = &l->found.at[order[i].value];
			size = MAX(size, alias->nl.size);
			if (compare_aliases(alias, best, m->rules) < 0)
				best = alias;
		}

		if (i > first + 1 && (m->rules == RULES_NATIVE || m->rules == RULES_NEAREST))
			note_sharers(l, best, order + first, i - first);
		struct nl nl = best->nl;
		uint64_t next = i < n ? order[i].key : MAX(m->layout.end, best->section_end);
		if (m->rules == RULES_NEAREST || m->rules == RULES_TRACE) {
			nl.size = next > nl.value ? next - nl.value : 1;
		} else if (m->rules == RULES_NATIVE && size) {
			nl.size = size;
			covered = MAX(covered, nl_end(&nl));
		} else if (m->rules == RULES_NATIVE) {
			/* A label inside a function ends with it. */
			next = MIN(next, covered > nl.value ? covered : best->section_end);
			nl.size = next > nl.value ? next - nl.value : 0;
			if (covered <= nl.value && (l->lacks_locals || nl.size > SHORT_REACH))
				vec_push(l->unsized, m->nl.n);
		}
		vec_push(m->nl, nl);
	}
	free(order);
}

/* Functions with no name may lie between a symbol with no size and the next. So it ends where
 * .eh_frame says that another begins. In a stripped file it is known to have only the code that is
 * described with it. */
static void shorten_unsized(const struct loader *l, const struct elffile *f)
{
	described_list all = l->unsized.n && f->elf ? frames_find(f) : (described_list){0};
	vec_each (index, l->unsized) {
		struct nl *nl = &l->module->nl.at[*index];
		size_t next = vec_bisect(each, all, each->addr <= nl->value);
		uint64_t end = next < all.n ? all.at[next].addr : UINT64_MAX;
		if (l->lacks_locals)
			end = next ? all.at[next - 1].addr + all.at[next - 1].size : 0;
		nl->size = MIN(nl->size, end - MIN(nl->value, end));
	}
	free(all.at);
}

static void add_stubs(struct module *m, const struct elffile *f, struct string_table names)
{
	plt_stubs stubs = plt_find_stubs(f, names);
	struct map by_value = {0};
	size_t own = m->nl.n;
	vec_each (stub, stubs) {
		for (size_t i = stub->target || by_value.n ? 0 : own; i > 0; i--)
			*map_slot(&by_value, m->nl.at[i - 1].value, 0) = (uint32_t)i;
		uint32_t resolver = map_get(&by_value, stub->resolver, 0);
		const char *name = stub->target ? stub->target
				   : resolver   ? m->nl.at[resolver - 1].name
						: NULL;
		if (!name)
			continue;
		name = arena_printf(&m->catalog->arena, "%.*s@plt", (int)strcspn(name, "@"), name);
		vec_push(m->nl, (struct nl){stub->addr, stub->size, name, "", PROF_SYMBOL_PLT, 0});
	}
	map_destroy(&by_value);
	free(stubs.at);
}

void namelist_store_new(struct module *m, struct nl nl)
{
	vec_push(m->stored, nl);
	m->loaded = false;
}

/* Whether m has a stored symbol at addr; if not, it is taken to get one now. An input lists its
 * symbols by rising address, so the index is built only once one comes out of that order. */
static bool was_stored(struct module *m, uint64_t addr)
{
	struct map *index = &m->catalog->stored_index;
	uint32_t *is_indexed = map_slot(index, m->id, 0); /* no module has the id 0 */
	if (!*is_indexed) {
		if (!m->stored.n || addr > m->stored.at[m->stored.n - 1].value)
			return false;
		*is_indexed = true;
		vec_each (nl, m->stored)
			*map_slot(index, nl->value, m->id) = 1;
	}
	return (*map_slot(index, addr, m->id))++;
}

void namelist_store(struct module *m, struct nl nl)
{
	if (was_stored(m, nl.value))
		return;
	nl.name = arena_string(&m->catalog->arena, nl.name);
	namelist_store_new(m, nl);
}

/* Merges the stored symbols into m->nl, ahead of any at the same address, and sorts the lot. */
static void merge_stored(struct module *m)
{
	size_t stored = m->stored.n, n = stored + m->nl.n, rising = 1;
	while (rising < stored && m->stored.at[rising - 1].value < m->stored.at[rising].value)
		rising++;
	if (rising == stored && !m->nl.n) {
		vec_reserve(m->nl, n);
		memcpy(m->nl.at, m->stored.at, n * sizeof *m->nl.at);
		m->nl.n = n;
		return;
	}
	struct nl *all = mem_resize(NULL, n, sizeof *all);
	struct keyed *order = mem_resize(NULL, n, sizeof *order);
	for (size_t i = 0; i < n; i++) {
		all[i] = i < stored ? m->stored.at[i] : m->nl.at[i - stored];
		order[i] = (struct keyed){all[i].value, i};
	}
	sort_keyed(order, n);
	m->nl.n = 0;
	for (size_t i = 0; i < n; i++)
		if (i == 0 || order[i].key != order[i - 1].key)
			vec_push(m->nl, all[order[i].value]);
	free(order);
	free(all);
}

uint32_t nl_flags_for(const char *name)
{
	static const char *const hooks[] = {"mcount", "_mcount", "__mcount_internal", "__fentry__",
					    "__cyg_profile_func_enter"};
	for (size_t i = 0; (*name == 'm' || *name == '_') && i < COUNT_OF(hooks); i++) {
		const char *rest = starts_with(name, hooks[i]) ? name + strlen(hooks[i]) : NULL;
		if (rest && (!*rest || strcmp(rest, "@plt") == 0))
			return NL_OVERHEAD;
	}
	return 0;
}

static void index_namelist(struct module *m)
{
	free(m->marks);
	m->marks = NULL;
	bool is_agent =
		starts_with(base_name(m->path), "libprof.so") || is_preloaded_agent(m->path);
	m->values = mem_resize(m->values, m->nl.n, sizeof *m->values);
	for (size_t i = 0; i < m->nl.n; i++) {
		struct nl *nl = &m->nl.at[i];
		m->values[i] = nl->value;
		nl->flags |= is_agent ? NL_OVERHEAD : nl_flags_for(nl->name);
		nl->outer = (uint32_t)i;
		while (nl->outer && nl_end(&m->nl.at[nl->outer - 1]) <= nl_end(nl))
			nl->outer = m->nl.at[nl->outer - 1].outer;
	}
}

static void add_unnamed(struct module *m, const struct elffile *f)
{
	described_list all = frames_find(f);
	vec_keep(d, all, !nllookup(m, d->addr));
	vec_each (d, all) {
		const char *name = arena_printf(&m->catalog->arena, "<%s+%#" PRIx64 ">",
						base_name(m->path), d->addr);
		vec_push(m->nl, (struct nl){d->addr, d->size, name, "", 0, 0});
	}
	free(all.at);
	merge_stored(m);
	index_namelist(m);
}

void namelist_from_stored(struct module *m)
{
	m->nl.n = 0;
	merge_stored(m);
	index_namelist(m);
}

bool namelist_load(struct module *m)
{
	if (m->loaded || m->kind != MODULE_FILE)
		return m->table_entries;
	m->loaded = true;
	m->nl.n = 0;
	progress_show("reading symbols", 0, 0);

	struct loader l = {.module = m};
	struct elffile f;
	/* Without the file, offsets cannot be turned into the addresses of a debug file. */
	if (module_open(m, &f) || m->stored.n || m->hints.debug_only)
		read_tables(&l, &f);
	if (f.elf && m->rules == RULES_TRACE)
		add_section_names(&l, &f);
	choose_symbols(&l);
	shorten_unsized(&l, &f);
	free(l.found.at);
	free(l.unsized.at);

	size_t chosen = m->nl.n;
	if (f.elf && (m->rules == RULES_NATIVE || m->rules == RULES_NEAREST))
		add_stubs(m, &f, l.dynamic_names);
	if (m->stored.n || m->nl.n > chosen)
		merge_stored(m);
	index_namelist(m);
	if (f.elf && m->catalog->unnamed && m->rules == RULES_NATIVE)
		add_unnamed(m, &f);
	elffile_close(&f);
	return l.has_table;
}

const struct nl *nllookup(const struct module *m, uint64_t addr)
{
	size_t after = addr == UINT64_MAX ? m->nl.n : locate(m->values, m->nl.n, addr + 1);
	if (!m->sizeless)
		while (after && addr >= nl_end(&m->nl.at[after - 1]))
			after = m->nl.at[after - 1].outer;
	return after ? &m->nl.at[after - 1] : NULL;
}

bool nl_takes_call(const struct module *m, const struct nl *nl, uint64_t addr)
{
	return m->rules != RULES_CLASSIC || (nl && addr - nl->value < nl->size);
}
