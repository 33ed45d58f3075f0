/* Keeping a profile's events. p->events.at[0] is no event: it holds the profile's own main measure
 * while an event is in use. */
#include "core/events.h"

void profile_switch_event(struct profile *p, event_id id)
{
	struct event *from = &p->events.at[p->event];
	const struct event *to = &p->events.at[id];
	from->main = p->main;
	from->clock = p->clock;
	from->stacked_weight = p->stacked_weight;
	memcpy(from->lost, p->lost, sizeof p->lost);
	p->main = to->main;
	p->clock = to->clock;
	p->stacked_weight = to->stacked_weight;
	memcpy(p->lost, to->lost, sizeof p->lost);
	if (p->detail & DETAIL_SLICES) {
		from->timeline = p->timeline;
		p->timeline = to->timeline;
	}
	p->event = id;
}

bool profile_next_event(struct profile *p)
{
	profile_use_event(p, p->event + 1 < p->events.n ? p->event + 1 : 0);
	return p->event;
}

/* The id of the first event in the list with these names, which is made if it is new. */
static event_id intern_list(struct profile *p, const char *path, const struct event_kind *kinds,
			    size_t n)
{
	/* The index numbers every prefix of a list. The key (a list's number, 0) gives its id. */
	uint32_t list = 0;
	for (size_t i = 0; i < n; i++) {
		uint32_t *longer = map_slot(&p->event_index, list, (uintptr_t)kinds[i].name);
		list = *longer = *longer ? *longer : (uint32_t)p->event_index.n;
	}
	event_id *first = map_slot(&p->event_index, list, 0);
	if (*first)
		return *first;
	if (!p->events.n)
		vec_push(p->events, (struct event){0});
	if (p->events.n - 1 + n > LIMIT_PROFILE_EVENTS)
		return fail(p->error, STATUS_MALFORMED,
			    "%s: more than the limit of %d events in all the inputs", path,
			    LIMIT_PROFILE_EVENTS);
	*first = (event_id)p->events.n;
	path = profile_string(p, path);
	for (size_t i = 0; i < n; i++)
		vec_push(p->events, (struct event){kinds[i], path, .end = *first + (event_id)n});
	return *first;
}

event_id profile_add_events(struct profile *p, const char *path, const struct event_kind *kinds,
			    size_t n)
{
	event_id first = intern_list(p, path, kinds, n);
	for (size_t i = 0; first && i < n; i++) {
		const struct event_kind *k = &kinds[i];
		struct event *event = &p->events.at[first + i];
		profile_use_event(p, first + (event_id)i);
		if (!profile_measure(p, path, k->unit, k->scale, k->period,
				     k->is_sampled ? k->name : NULL))
			return 0;
		event->weight_before = p->main.weight;
		event->is_stacked = k->has_stacks;
		event->kind.has_stacks |= k->has_stacks;
		p->flags |= k->has_stacks ? PROF_HAS_STACKS : 0;
	}
	return first;
}

struct error *profile_event_fault(struct profile *p, event_id id)
{
	struct event *event = &p->events.at[id];
	if (!event->fault)
		event->fault = arena_alloc(&p->arena, sizeof *event->fault);
	return event->fault;
}

struct warnings *profile_event_warnings(struct profile *p, event_id id)
{
	return id ? &p->events.at[id].warnings : &p->warnings;
}

void profile_end_input(struct profile *p)
{
	profile_use_event(p, 0);
	timeline_close(p);
	while (profile_next_event(p)) {
		struct event *event = &p->events.at[p->event];
		timeline_close(p);
		if (event->is_stacked)
			profile_count_stacked(p, event->weight_before, 0);
		event->is_stacked = false;
	}
}

void profile_destroy_events(struct profile *p)
{
	profile_use_event(p, 0);
	for (size_t i = 1; i < p->events.n; i++) {
		struct event *event = &p->events.at[i];
		measure_destroy(&event->main);
		timeline_destroy(&event->timeline);
		warnings_destroy(&event->warnings);
	}
	free(p->events.at);
	map_destroy(&p->event_index);
}
