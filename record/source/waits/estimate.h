/* Shares one thread's time off the CPU among the places where it waited.
 *
 * The scheduler's figures say exactly how long the thread has run and has queued for a CPU. Looks
 * at random moments say where it waits. A wait here includes the time in a queue after it. Between
 * two looks at a thread that has not moved, the place is certain. Any other waiting lies between
 * two sightings, and is shared between those, so a way of waiting that is hard to see can lose time
 * only to its neighbours. */
#ifndef RECORD_SOURCE_WAITS_ESTIMATE_H
#define RECORD_SOURCE_WAITS_ESTIMATE_H

#include "record/source/waits/waits.h"

/* The start or the end of a wait that a look found. */
struct edge {
	struct wait_place place;
	uint64_t gap_ns, time_ns; /* it lies in a gap between looks, which ended at that time */
	uint64_t likely_ns;       /* how much of the gap a long wait is likely to have taken */
	/* The thread was blocked at only one look, so the wait may stand for others that no look
	 * found. */
	bool is_brief;
};

/* Waiting that has no place yet. */
struct unplaced {
	/* This is exact only at a sighting, since a running thread's figures lag, and time in a
	 * queue is known only once it ends. */
	int64_t ns;
	uint64_t possible_ns; /* for how long the thread can have been waiting */
	uint64_t from_ns;     /* when that began */
	uint64_t unseen;      /* how many waits no look found */
};

/* A gap between looks, until the samples of CPU time have caught up with it. */
struct gap {
	uint64_t end_ns, run_ns;    /* the thread's figure at its end */
	uint64_t ran_ns, queued_ns; /* the second is the time after losing the CPU */
	uint64_t waits;
	struct wait_place waited; /* where the thread had last been seen to wait */
};

struct estimate {
	struct recording *rec;
	struct context who;
	uint64_t looked_ns;
	struct schedule schedule;

	struct wait_place place; /* at the last look */
	uint64_t still_ns;       /* spent there, and not yet charged */
	uint64_t still_looks;
	bool has_stayed;  /* it was blocked there at more than one look */
	bool last_waited; /* the thread last left the CPU of its own accord */

	struct edge ended, begun; /* begun has a place until the time before it has been shared */
	struct unplaced unplaced;
	uint64_t left_ns; /* of unseen waits between two long ones; it goes to the next brief one */
	uint64_t woken_ns; /* how much of the waiting that is not yet charged was in a queue */
	VEC(struct gap) gaps;
	int64_t unsampled_ns; /* the time that it ran in the gaps that are done, less its samples */
	uint64_t switching_ns; /* the most of that time that its switches can have taken */
	struct wait_place last_brief, last_sample, last_place;
};

/* Nothing has happened to the thread since the last look. */
bool estimate_is_still(const struct estimate *e, const struct schedule *now);
void estimate_add_still(struct estimate *e, uint64_t now_ns);
/* Adds a look at a thread that has moved. place has no stack if the thread is not waiting. */
void estimate_add_look(struct estimate *e, uint64_t now_ns, struct schedule now,
		       struct wait_place place);
/* Leaves out the time since the last look. */
void estimate_skip(struct estimate *e, uint64_t now_ns, struct schedule now);
void estimate_add_sample(struct estimate *e, uint64_t time_ns, uint64_t ns,
			 struct wait_place place);
/* Whether much of the thread's waiting has escaped the looks, so that the next should try
 * harder. */
bool estimate_lacks_sightings(const struct estimate *e);

/* Charges what is certain so far. */
void estimate_update(struct estimate *e);
/* Charges all that is left, when the thread or the recording has ended. */
void estimate_finish(struct estimate *e);
/* After an update: forgets every stack. */
void estimate_renew(struct estimate *e);
void estimate_destroy(struct estimate *e);

#endif
