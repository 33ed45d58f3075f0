/* A measure: one thing that a profile counts, with its unit and its tallies. */
#ifndef CORE_MEASURE_H
#define CORE_MEASURE_H

#include "profv.h"

/* Indexes into the profile's tables; 0 is "none" in each. */
typedef uint32_t site_id, stack_id, context_id, event_id;

/* Each has a row in the table of core/measure.c. */
enum measure_id {
	MEASURE_MAIN, /* CPU time, or in a selection the chosen event (core/events.h) */
	MEASURE_WAIT, /* time off the CPU; the context's state says what was waited for */
	MEASURE_INSTRUCTIONS,
	MEASURE_LOADS,
	MEASURE_STORES,
	MEASURE_ALLOCATED_BYTES, /* the heap's, in the order of PROF_HEAP_* */
	MEASURE_ALLOCATIONS,
	MEASURE_PEAK_BYTES,
	MEASURE_LIVE_BYTES,
	MEASURE_LIVE_BLOCKS,
	MEASURES
};

#define FIRST_HEAP_MEASURE MEASURE_ALLOCATED_BYTES
#define LAST_HEAP_MEASURE MEASURE_LIVE_BLOCKS

/* A measure's cost at one stack in one context. */
struct tally {
	stack_id stack;
	context_id context;
	bool callers_removed; /* by profile_finish, as the cost is the profiler's own */
	struct cost cost;
};

struct measure {
	const char *name;
	const char *unit; /* "seconds", or what else is counted */
	uint64_t scale;   /* weight per unit */
	uint64_t period;  /* the weight of one sample; 0 if that varies or there are no samples */
	uint64_t flag;    /* the PROF_HAS_* of a profile that has the measure; 0 if all have it */
	const char *lack; /* completes "the profile has no ..." */
	bool is_column;   /* each row of a report has its figure, whichever measure is shown */
	/* Only the heap's measures have a title. They always have stacks, which are sampled. The
	 * figure of the innermost function is exact, unless it is of what was held at some time. */
	const char *title;
	bool is_held;

	VEC(struct tally) tallies;
	uint64_t weight;  /* of all the tallies */
	struct map index; /* by stack and context: 1 + the tally's index */
};

/* The measures of a new profile. */
extern const struct measure empty_measures[MEASURES];

/* Frees the tallies. m keeps its name and unit, and can be charged again. */
void measure_destroy(struct measure *m);
/* Leaves m with no tallies, and frees nothing: they are borrowed, or the caller has a copy of m. */
void measure_forget(struct measure *m);
/* Appends more's tallies, unmerged and with no index. Fails if the weight overflows. */
bool measure_append(struct measure *m, const struct measure *more, struct error *e);
/* How far its weight is from the truth at most, 19 times in 20; 0 unless it is of the heap. */
double measure_error(const struct measure *m);

static inline bool measure_is_time(const struct measure *m)
{
	return strcmp(m->unit, "seconds") == 0;
}

/* Whether it is bytes of heap. */
static inline bool measure_is_bytes(const struct measure *m)
{
	return m->title && strcmp(m->unit, "bytes") == 0;
}

static inline bool measure_is_heap(const struct measure *m)
{
	return m->title;
}

/* The weight of the tallies for which holds, an expression of the pointer tally, is true. */
#define weight_where(tally, measure, holds)                                                        \
	vec_sum(uint64_t, tally, (measure)->tallies, (holds) ? (tally)->cost.weight : 0)

#endif
