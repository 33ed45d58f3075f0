/* Telling functions that a linker folded from mere aliases. */
#include "core/finish.h"

#include "debug/lines.h"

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
		if (n && find_among(sharer, first, n, sharer->doubtful))
			check_module(s->module);
	}
}
