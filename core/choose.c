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
		chosen_event_narrow(c);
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
	map_destroy(&c->function_files);
	warnings_destroy(&c->profile.warnings);
	arena_destroy(&c->profile.arena);
	free(c);
}
