/* A profile's costs by slice of time.
 *
 * The tallies hold the whole run; the slices say again when each cost arose. All slices are equally
 * wide, and when there would be too many, neighbours are joined. They are kept only with
 * DETAIL_SLICES, and without it these functions do nothing. */
#ifndef CORE_TIMELINE_H
#define CORE_TIMELINE_H

#include "core/costlog.h"

struct profile;

/* A 128th of a second, so that whole seconds stay edges as the width doubles. */
enum { FIRST_SLICE_NS = NS_PER_SECOND / 128, MAX_SLICES = 512 };
/* Later times are taken as this one. */
#define LATEST_NS (1ULL << 62)

/* CPU time with no samples: what the kernel hides, and what was lost or missed. */
enum unseen { UNSEEN_SYSTEM, UNSEEN_MISSED, UNSEEN_KINDS };

struct slice {
	/* For how long it was recorded. That is 0 between two periods, and can be more than the
	 * width in a sum of runs. */
	uint64_t recorded_ns;
	uint64_t busy_ns; /* for how long at least one thread ran */
	/* While recording: the CPU time in the kernel's accounts, and what no sample saw of that.
	 */
	uint64_t used_ns, unseen_ns[UNSEEN_KINDS];
	/* The most heap that was live in it: in the processes that were read earlier, and in those
	 * at hand. */
	uint64_t earlier_live_bytes, live_bytes;
	struct cost_log logs[MEASURES];
};

/* The samples whose elapsed time is not known yet, as others may still come for the same moment. */
struct moment_loads {
	VEC(struct running) waiting;
	struct map load; /* by moment: how many threads ran, in small parts */
	uint64_t length_ns, latest_ns;
	size_t settle_at; /* the number waiting at which the older ones are settled */
};

/* A wait that filled all of a long stretch. It is kept apart from the slices, so that a thousand
 * idle threads do not cost a thousand entries in each. */
struct steady_wait {
	uint32_t tally;
	uint64_t from_ns, to_ns;
};

struct timeline {
	VEC(struct slice) slices;  /* from time 0; none if no input has times */
	uint64_t width_ns, end_ns; /* end_ns is the last time that was recorded */
	uint64_t period_unix_ns;   /* of time 0, if the inputs are periods of --every; or 0 */
	uint64_t tick[MEASURES];   /* for the measure's logs */
	uint64_t weight[MEASURES]; /* in the slices; less than the measure's if an input has none */
	VEC(struct steady_wait) steady;
	struct map latest_steady; /* by tally: 1 + its index */
	VEC(uint64_t) elapsed_ns; /* by tally of the main measure */

	/* Of the input at hand. */
	bool is_open, in_order;
	uint64_t zero_ns; /* its clock's reading at time 0 */
	struct moment_loads moments;
};

/* ---- Filling in. Times are those of the input's clock. ---- */

/* Begins an input. With in_order, no sample comes more than half a second late, and memory stays
 * flat. */
void timeline_open(struct profile *p, uint64_t zero_ns, bool in_order);
/* Ends the input, if one is open. */
void timeline_close(struct profile *p);
/* The first to be given stays. */
void timeline_set_period(struct profile *p, uint64_t unix_ns);
/* Says that a stretch was recorded, whether or not anything ran in it. used_ns is the CPU time that
 * the kernel accounted for in it, or 0. */
void timeline_cover(struct profile *p, uint64_t from_ns, uint64_t to_ns, uint64_t used_ns);
/* Says that ns of CPU time went unseen between from_ns and the end of what has been covered. It is
 * taken to lie where the CPU was used. */
void timeline_note_unseen(struct profile *p, enum unseen kind, uint64_t from_ns, uint64_t ns);
/* Says when a cost arose that has been added to a tally: evenly over a stretch, or if that has no
 * length, at one time. */
void timeline_add(struct profile *p, enum measure_id id, struct tally_cost what, uint64_t from_ns,
		  uint64_t to_ns);
/* The same for a sample of the main measure, which also shows that a thread was running. */
void timeline_add_sample(struct profile *p, struct tally_cost what, uint64_t time_ns);
/* The same for CPU time with no sample. It is shared out as timeline_note_unseen has told. */
void timeline_add_unseen(struct profile *p, enum unseen kind, struct tally_cost what);

/* Says that so many bytes of heap were live from one time to another, both included. */
void timeline_hold(struct profile *p, uint64_t from_ns, uint64_t to_ns, uint64_t bytes);
/* What is held from now on is another process's, and adds to what was held before. */
void timeline_next_heap(struct profile *p);

/* For an input that has slices already: its slice that starts at from_ns, on the profile's axis.
 * The result lasts until the next call. */
struct slice *timeline_stored_slice(struct profile *p, uint64_t from_ns, uint64_t width_ns,
				    uint64_t end_ns);
/* Adds to that slice. elapsed_ns is for the main measure. */
void timeline_add_stored(struct profile *p, struct slice *slice, enum measure_id id,
			 struct tally_cost what, uint64_t elapsed_ns);

/* The wait must lie within the slices. */
void timeline_add_steady(struct timeline *t, struct steady_wait wait);

/* Joins each slice with its neighbour. */
void timeline_widen(struct timeline *t);

/* ---- Reading ---- */

static inline uint64_t slice_live_bytes(const struct slice *slice)
{
	return slice->earlier_live_bytes + slice->live_bytes;
}

/* Makes *list a slice's costs: each tally once, in rising order. */
void timeline_read(const struct timeline *t, size_t slice, enum measure_id id, cost_list *list);
/* The part of a wait that lies in the slices from first to before end. It may have no length. */
struct steady_wait timeline_clip(const struct timeline *t, struct steady_wait wait, size_t first,
				 size_t end);

/* The part of its CPU time that a tally of the main measure added to the elapsed time: 1 if it ran
 * alone, 0.5 if beside one other thread. */
double elapsed_part(const struct profile *p, uint32_t tally);
/* Turns all of a slice's main costs into elapsed time. They then add up to the slice's busy_ns. */
void elapsed_from_cpu(const struct profile *p, size_t slice, cost_list *list);

/* ---- For core/ alone ---- */

/* Each tally i of the measure has become tally to[i]. */
void timeline_renumber(struct profile *p, enum measure_id id, const uint32_t *to);
/* Adds another timeline of the same profile. Its main measure's tally 0 is first_tally in p's. */
void timeline_add_other(struct profile *p, const struct timeline *other, uint32_t first_tally);
/* Leaves it empty. */
void timeline_destroy(struct timeline *t);

/* core/elapsed.c. time_ns is on the profile's axis, and has a slice. */
void elapsed_add_sample(struct profile *p, struct tally_cost what, uint64_t time_ns);
void elapsed_add(struct timeline *t, uint32_t tally, uint64_t ns);
/* Works out the elapsed time of all the samples that are waiting. */
void elapsed_settle(struct timeline *t);

#endif
