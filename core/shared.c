/* Symbols that are not what they seem: code that a linker folded, and clang's OpenMP regions. */
#include "core/shared.h"

#include "debug/lines.h"
#include "util/cursor.h"
#include "util/text.h"

static const char *name_at(const struct module *m, uint64_t addr)
{
	const struct nl *nl = nllookup(m, addr);
	return nl ? nl->name : "";
}

/* A folded function has a description of its own, and an alias has none. */
static void check_module(struct module *m)
{
	struct definition_query q = {0};
	vec_each (s, m->sharers) {
		strings_add(&q.names, s->name);
		strings_add(&q.names, name_at(m, s->value));
	}
	struct elffile main, debug = {0};
	module_open(m, &main);
	q.defined = mem_zero(q.names.all.n, sizeof *q.defined);
	const struct places *places = m->catalog->places;
	bool told = definitions_find(&main, places, &q) ||
		    (main.elf && module_open_debug(m, &main, &debug) &&
		     definitions_find(&debug, places, &q));
	size_t kept = 0;
	vec_each (s, m->sharers) {
		bool *own = &q.defined[strings_number(&q.names, name_at(m, s->value))];
		bool is_defined = q.defined[strings_number(&q.names, s->name)];
		/* The row itself may bear the alias. */
		bool is_second = is_defined && *own;
		*own |= is_defined;
		if (!told || !s->doubtful || is_second)
			m->sharers.at[kept++] = (struct sharer){s->value, s->name, false};
	}
	m->sharers.n = kept;
	elffile_close(&debug);
	elffile_close(&main);
	strings_destroy(&q.names);
	free(q.defined);
}

void profile_check_sharers(struct profile *p)
{
	vec_each (s, p->sites) {
		const struct sharer *first;
		size_t n = s->nl ? module_sharers(s->module, s->nl, &first) : 0;
		for (size_t i = 0; i < n; i++) {
			if (first[i].doubtful) {
				check_module(s->module);
				break;
			}
		}
	}
}

bool is_nameless_region(const struct nl *nl)
{
	return nl && starts_with(nl->name, ".omp_");
}

/* The address that x86-64 code takes, calls or jumps to, if the four bytes at end are one. */
static uint64_t reference_at(const uint8_t *operand, uint64_t next_addr)
{
	struct cursor c = cur_make(operand, 4, false);
	uint32_t value = cur_u32(&c);
	bool relative = operand[-1] == 0xE8 || operand[-1] == 0xE9 ||
			(operand[-2] == 0x8D && (operand[-1] & 0xC7) == 5);
	return relative                       ? next_addr + (uint64_t)(int32_t)value
	       : (operand[-1] & 0xF8) == 0xB8 ? value
					      : 0;
}

/* By index in the namelist: 1 + that of the one function that refers to it; 0 or UINT32_MAX. */
static uint32_t *find_starters(struct module *m)
{
	uint32_t *starter = mem_zero(m->nl.n, sizeof *starter);
	struct map regions = {0};
	vec_each (nl, m->nl)
		if (is_nameless_region(nl))
			*map_slot(&regions, nl->value, 0) = (uint32_t)(nl - m->nl.at) + 1;
	struct elffile f;
	bool readable = module_open(m, &f) && m->layout.machine == EM_X86_64;
	for (size_t i = 0; readable && i < m->layout.nsegments; i++) {
		const struct segment *s = &m->layout.segments[i];
		const uint8_t *code =
			s->executable ? elffile_code(&f, &m->layout, s->addr, s->file_size) : NULL;
		for (size_t at = 2; code && at + 4 <= s->file_size; at++) {
			uint64_t target = reference_at(code + at, s->addr + at + 4);
			uint32_t region = target ? map_get(&regions, target, 0) : 0;
			const struct nl *from = region ? nllookup(m, s->addr + at) : NULL;
			uint32_t number = from ? (uint32_t)(from - m->nl.at) + 1 : 0;
			if (number && starter[region - 1] != number)
				starter[region - 1] = starter[region - 1] ? UINT32_MAX : number;
		}
	}
	elffile_close(&f);
	map_destroy(&regions);
	return starter;
}

void profile_fold_regions(struct profile *p)
{
	enum { MAX_NESTING = 16 };
	vec_each (arc, p->arcs)
		if (p->sites.at[arc->to].module->kind == MODULE_FILE &&
		    is_nameless_region(p->sites.at[arc->to].nl))
			arc->count = 0;
	uint32_t **starters = mem_zero(p->catalog.modules.n + 1, sizeof *starters);
	vec_each (s, p->sites) {
		for (int i = 0;
		     i < MAX_NESTING && is_nameless_region(s->nl) && s->module->kind == MODULE_FILE;
		     i++) {
			struct module *m = s->module;
			if (!starters[m->id])
				starters[m->id] = find_starters(m);
			uint32_t number = starters[m->id][s->nl - m->nl.at];
			if (number && number != UINT32_MAX)
				s->nl = &m->nl.at[number - 1];
		}
	}
	for (size_t i = 0; i <= p->catalog.modules.n; i++)
		free(starters[i]);
	free(starters);
}
