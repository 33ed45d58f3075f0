/* Choosing an event of a finished profile. One event is chosen from each list of events. If there
 * are several lists, or also inputs without events, what was chosen is added up. */
#include "core/events.h"
#include "util/text.h"

/* "cycles" also stands for "cycles:u" and "cycles/period=9/". */
static bool answers_to(const struct event_kind *k, const char *name)
{
	const char *own = strchr(name, '/') ? k->name : k->plain_name;
	return k->is_sampled && starts_with(own, name) &&
	       (strchr(":/,", own[strlen(name)]) || ends_with(name, "/"));
}

static const struct event *find_named(const struct event *first, const struct event *end,
				      const char *name)
{
	const struct event *named =
		find_among(e, first, end - first, strcmp(e->kind.name, name) == 0);
	return named ? named : find_among(e, first, end - first, answers_to(&e->kind, name));
}

/* The event that the inputs before this list count, or else the first that has samples. */
static const struct event *find_default(const struct event *first, const struct event *end,
					const char *counted)
{
	for (const struct event *event = first; counted && event < end; event++)
		if (strcmp(event->kind.name, counted) == 0 ||
		    strcmp(event->kind.plain_name, counted) == 0)
			return event;
	for (const struct event *event = first; event < end; event++)
		if (!event->kind.is_sampled || event->main.weight)
			return event;
	return first;
}

/* All their names; or if one is shown, those of the others that are worth showing. */
static const char *list_names(struct arena *arena, const struct event *first,
			      const struct event *end, const struct event *shown)
{
	const char *list = "";
	for (const struct event *event = first; event < end && strlen(list) < 1000; event++)
		if (!shown || (event != shown && event->main.weight && !event->kind.is_part))
			list = arena_printf(arena, "%s%s%s", list, *list ? ", " : "",
					    event->kind.name);
	return list;
}

static void explain_default(struct profile *p, const struct event *first, const struct event *end,
			    const struct event *shown)
{
	const char *others = list_names(&p->arena, first, end, shown);
	if (shown != first && !first->main.weight)
		profile_warn(p, "%s: %s has no samples; showing %s", first->path, first->kind.name,
			     shown->kind.name);
	if (*others)
		profile_warn(p, "%s: showing %s; --event=NAME chooses another: %s", first->path,
			     shown->kind.name, others);
}

/* Appends more's tallies to the main measure, which p owns, and adds their timeline to p's. */
static bool add_costs(struct profile *p, const struct measure *more, const struct timeline *t)
{
	timeline_add_other(p, t, (uint32_t)p->main.tallies.n);
	return measure_append(&p->main, more, p->error);
}

static bool add_event(struct chosen_event *c, const struct event *event)
{
	struct profile *p = &c->profile;
	if (event->fault)
		return fail(p->error, event->fault->status, "%s", event->fault->text);
	vec_each (warning, event->warnings)
		profile_warn(p, "%s", *warning);
	p->stacked_weight += event->stacked_weight;
	p->flags |= event->kind.has_stacks ? PROF_HAS_STACKS : 0;
	for (int i = 0; i < PROF_LOSSES; i++)
		p->lost[i] += event->lost[i];
	if (!profile_join_unit(p, event->path, &event->main, event->clock))
		return false;
	if (c->is_sum)
		return add_costs(p, &event->main, &event->timeline);
	p->main = event->main;
	p->timeline = event->timeline;
	return true;
}

static bool add_events(struct chosen_event *c, const struct profile *all, const char *name)
{
	struct profile *p = &c->profile;
	const char *counted = all->clock;
	for (event_id id = 1; id < all->events.n; id = all->events.at[id].end) {
		const struct event *first = &all->events.at[id], *end = all->events.at + first->end;
		const struct event *event =
			name ? find_named(first, end, name) : find_default(first, end, counted);
		if (!event)
			return fail(p->error, STATUS_CANNOT, "%s: no event named %s; it has %s",
				    first->path, name, list_names(&p->arena, first, end, NULL));
		if (!name && event->kind.is_sampled)
			explain_default(p, first, end, event);
		if (!add_event(c, event))
			return false;
		counted = counted ? counted : event->kind.plain_name;
	}
	return true;
}

/* ---- Narrowing ----
 *
 * What only the other events have hit is taken out, so that no output shows it. The tables that
 * change are copied to the profile's arena, and keep their order. */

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

static void narrow(struct profile *p)
{
	struct numbers to = {mem_zero(p->frames.n, sizeof *to.frames),
			     mem_zero(p->sites.n, sizeof *to.sites),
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
	free_all(to.frames, to.sites, to.contexts);
}

/* ---- The chosen event's profile ---- */

struct chosen_event *chosen_event_create(const struct profile *all, const char *name,
					 struct error *e)
{
	struct chosen_event *c = mem_zero(1, sizeof *c);
	*c = (struct chosen_event){*all, .is_sum = all->main.unit ||
						   all->events.at[1].end < all->events.n};
	struct profile *p = &c->profile;
	p->error = e;
	p->events.n = 0;
	p->arena = (struct arena){0};
	p->warnings = (struct warnings){0};
	p->main = (struct measure){0};
	p->timeline = (struct timeline){.period_unix_ns = all->timeline.period_unix_ns};
	vec_each (warning, all->warnings)
		profile_warn(p, "%s", *warning);
	if (all->main.unit) {
		profile_join_unit(p, "", &all->main, all->clock);
		add_costs(p, &all->main, &all->timeline);
	} else {
		p->flags &= ~(uint64_t)PROF_HAS_STACKS;
	}
	bool ok = add_events(c, all, name);
	c->summed_tallies = c->is_sum ? p->main.tallies.at : NULL;
	if (ok && all->events.n > 2)
		narrow(p);
	if (ok)
		return c;
	chosen_event_destroy(c);
	return NULL;
}

void chosen_event_destroy(struct chosen_event *c)
{
	if (!c)
		return;
	if (c->is_sum)
		timeline_destroy(&c->profile.timeline);
	free(c->summed_tallies);
	warnings_destroy(&c->profile.warnings);
	arena_destroy(&c->profile.arena);
	free(c);
}
