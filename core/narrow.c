/* Taking out of a chosen event's profile what only the other events have hit, so that no output
 * shows it. The tables that change are copied to the profile's arena, and keep their order. */
#include "core/events.h"
#include "util/text.h"

/* By old index: the new one, or 0 for what goes. While they are being marked, 1 for what stays. */
struct numbers {
	uint32_t *frames, *sites, *contexts;
};

static void mark(const struct profile *p, struct numbers to)
{
	/* A site that is in no stack gives a line of source, and stays. */
	for (size_t i = 1; i < p->sites.n; i++)
		to.sites[i] = 1;
	for (size_t i = 1; i < p->frames.n; i++)
		to.sites[p->frames.at[i].site] = 0;
	to.frames[p->idle_stack] = 1;
	for (int id = 0; id < MEASURES; id++)
		vec_each (t, p->measures[id].tallies)
			to.frames[t->stack] = to.contexts[t->context] = 1;
	vec_each (arc, p->arcs)
		to.sites[arc->from] = to.sites[arc->to] = to.contexts[arc->context] = 1;
	for (size_t i = p->frames.n - 1; i > 0; i--)
		if (to.frames[i])
			to.frames[p->frames.at[i].caller] = to.sites[p->frames.at[i].site] = 1;
}

/* A copy of the *n items with only item 0 and the marked ones. The marks become new indexes. */
static void *keep_marked(struct profile *p, const void *items, size_t *n, size_t size,
			 uint32_t *marks)
{
	char *kept = arena_alloc(&p->arena, *n * size);
	uint32_t count = 0;
	for (size_t i = 0; i < *n; i++) {
		if (i && marks && !marks[i])
			continue;
		memcpy(kept + count * size, (const char *)items + i * size, size);
		if (marks)
			marks[i] = count;
		count++;
	}
	*n = count;
	return kept;
}

/* Replaces an array by its copy. With NULL for marks, all the items stay. */
#define keep(p, v, marks) ((v).at = keep_marked(p, (v).at, &(v).n, sizeof *(v).at, marks))

static bool is_about(const char *warning, const struct module *m)
{
	return (m->hints.warning && strcmp(warning, m->hints.warning) == 0) ||
	       (starts_with(warning, m->path) && warning[strlen(m->path)] == ':');
}

/* A module that has lost all its sites gives way to one with no symbols and no warnings. */
static void drop_modules(struct profile *p, const uint32_t *site_stays)
{
	enum { GOES = 1, STAYS = 2 };
	uint8_t *sites = mem_zero(p->catalog.modules.n + 1, 1);
	for (size_t i = 1; i < p->sites.n; i++)
		sites[p->sites.at[i].module->id] |= site_stays[i] ? STAYS : GOES;
	struct warnings all = p->warnings;
	p->warnings = (struct warnings){0};
	vec_each (warning, all) {
		unsigned about = 0;
		vec_each (m, p->catalog.modules)
			about |= is_about(*warning, *m) ? sites[(*m)->id] : 0;
		if (about != GOES)
			profile_warn(p, "%s", *warning);
	}
	keep(p, p->catalog.modules, NULL);
	vec_each (m, p->catalog.modules) {
		struct module empty = {.id = (*m)->id, .kind = MODULE_NAMED, .path = ""};
		if (sites[empty.id] == GOES)
			*m = memcpy(arena_alloc(&p->arena, sizeof empty), &empty, sizeof empty);
	}
	warnings_destroy(&all);
	free(sites);
}

void chosen_event_narrow(struct chosen_event *c)
{
	struct profile *p = &c->profile;
	size_t sites = p->sites.n;
	struct numbers to = {mem_zero(p->frames.n, sizeof *to.frames),
			     mem_zero(sites, sizeof *to.sites),
			     mem_zero(p->contexts.n, sizeof *to.contexts)};
	mark(p, to);
	drop_modules(p, to.sites);
	keep(p, p->frames, to.frames);
	keep(p, p->sites, to.sites);
	keep(p, p->contexts, to.contexts);
	vec_each (f, p->frames)
		*f = (struct frame){to.frames[f->caller], to.sites[f->site], .depth = f->depth};
	vec_each (s, p->sites) {
		s->outer = to.sites[s->outer];
		s->alone = to.frames[s->alone];
	}
	p->idle_stack = to.frames[p->idle_stack];
	for (struct measure *m = p->measures; m < p->measures + MEASURES; m++) {
		keep(p, m->tallies, NULL);
		vec_each (t, m->tallies) {
			t->stack = to.frames[t->stack];
			t->context = to.contexts[t->context];
		}
	}
	keep(p, p->arcs, NULL);
	vec_each (arc, p->arcs)
		*arc = (struct arc){to.sites[arc->from], to.sites[arc->to],
				    to.contexts[arc->context], arc->entry_only, arc->count};
	for (size_t i = 1; i < sites && p->function_files.n; i++)
		if (to.sites[i])
			*map_slot(&c->function_files, to.sites[i], 0) =
				map_get(&p->function_files, i, 0);
	p->function_files = c->function_files;
	free(to.frames);
	free(to.sites);
	free(to.contexts);
}
