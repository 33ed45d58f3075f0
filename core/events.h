/* Events: the measures that a perf.data or a callgrind file brings with it.
 *
 * Each event has its own unit, tallies and timeline; the sites, stacks and calls are shared. A
 * reader makes an event the profile's main measure for a while, and charges it as any other input
 * charges its time. A selection later puts the chosen event in the place of the main measure. */
#ifndef CORE_EVENTS_H
#define CORE_EVENTS_H

#include "core/profile.h"

enum { LIMIT_PROFILE_EVENTS = 1 << 14 };

/* What an input says of an event. The strings are from profile_string. */
struct event_kind {
	const char *name;
	const char *plain_name; /* without the kind of core that counts it */
	const char *unit;       /* these three as for profile_measure */
	uint64_t scale, period;
	bool is_sampled; /* by perf, so that it may have no samples, and its name is the clock's */
	bool is_part;    /* of another event, which is the sum over the kinds of core */
	bool has_stacks;
};

struct event {
	struct event_kind kind;
	const char *path; /* of the first input that has it */
	event_id end;     /* of the list of events that it came in */
	/* These two take effect only if the event is chosen. fault may be NULL. */
	struct warnings warnings;
	struct error *fault;

	/* Of the input at hand: whether it has stacks, and the weight that came before it. */
	bool is_stacked;
	uint64_t weight_before;

	/* While the event is in use, these are out of date: the profile's own fields hold them. */
	struct measure main;
	struct timeline timeline;
	const char *clock;
	uint64_t stacked_weight, lost[PROF_LOSSES];
};

/* Declares the n >= 1 events of an input, whose ids are consecutive. Returns the first; or 0, with
 * the profile's error set. Inputs that have the same list of names share their events. */
event_id profile_add_events(struct profile *p, const char *path, const struct event_kind *kinds,
			    size_t n);
/* For profile_use_event. */
void profile_switch_event(struct profile *p, event_id id);

/* From now on the main measure, the timeline and the losses are those of the event; or for 0, those
 * of the inputs that have no events. */
static inline void profile_use_event(struct profile *p, event_id id)
{
	if (id != p->event)
		profile_switch_event(p, id);
}

/* Goes on to use the next event. After the last it returns to 0, and is false. */
bool profile_next_event(struct profile *p);
/* Where to put an error or a warning that concerns only one event. For event 0, the warnings are
 * the profile's. */
struct error *profile_event_fault(struct profile *p, event_id id);
struct warnings *profile_event_warnings(struct profile *p, event_id id);
/* Is due after each input. Closes the timelines, and returns to event 0. */
void profile_end_input(struct profile *p);
void profile_destroy_events(struct profile *p);

/* ---- core/choose.c ---- */

/* A profile without events, whose main measure is the chosen event of another. It borrows all that
 * it can from that profile. */
struct chosen_event {
	struct profile profile;
	bool is_sum; /* of unlike inputs, and so its main measure and timeline are its own */
	struct tally *summed_tallies; /* it owns these, its arena and its warnings */
};

/* name is as --event has it; NULL for the default. Returns NULL if an input lacks the event, or the
 * inputs' units differ. */
struct chosen_event *chosen_event_create(const struct profile *p, const char *name,
					 struct error *e);
void chosen_event_destroy(struct chosen_event *c);

#endif
