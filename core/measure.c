/* The table of measures, and charging costs to them. */
#include <inttypes.h>
#include <math.h>

#include "core/profile.h"

#define NO_ACCESSES "loads and stores: only a trace does"
#define NO_HEAP "heap figures; record with prof-record --heap"

/* The inputs give the first two their unit, through profile_measure. */
const struct measure empty_measures[MEASURES] = {
	[MEASURE_WAIT] = {"wait", .flag = PROF_HAS_WAITS,
			  .lack = "waiting time; record with prof-record --wall"},
	[MEASURE_INSTRUCTIONS] = {"instructions", "instructions", 1, 0, PROF_HAS_TRACE,
				  "instruction and cycle counts: only a trace does",
				  .is_column = true},
	[MEASURE_LOADS] = {"loads", "loads", 1, 0, PROF_HAS_ACCESSES, NO_ACCESSES,
			   .is_column = true},
	[MEASURE_STORES] = {"stores", "stores", 1, 0, PROF_HAS_ACCESSES, NO_ACCESSES,
			    .is_column = true},
	/* These have pprof's names. */
	[MEASURE_ALLOCATED_BYTES] = {"alloc_space", "bytes", 1, 0, PROF_HAS_HEAP, NO_HEAP,
				     .title = "Bytes allocated"},
	[MEASURE_ALLOCATIONS] = {"alloc_objects", "allocations", 1, 0, PROF_HAS_HEAP, NO_HEAP,
				 .title = "Allocations"},
	[MEASURE_PEAK_BYTES] = {"peak_space", "bytes", 1, 0, PROF_HAS_HELD, NO_HEAP,
				.title = "Bytes held at each process's peak", .is_held = true},
	[MEASURE_LIVE_BYTES] = {"inuse_space", "bytes", 1, 0, PROF_HAS_HELD, NO_HEAP,
				.title = "Bytes not freed by the end", .is_held = true},
	[MEASURE_LIVE_BLOCKS] = {"inuse_objects", "blocks", 1, 0, PROF_HAS_HELD, NO_HEAP,
				 .title = "Blocks not freed by the end", .is_held = true},
};

double measure_error(const struct measure *m)
{
	return 2 * sqrt(vec_sum(double, t, m->tallies, t->cost.variance));
}

void measure_forget(struct measure *m)
{
	memset(&m->tallies, 0, sizeof m->tallies);
	m->index = (struct map){0};
	m->weight = 0;
}

void measure_destroy(struct measure *m)
{
	free(m->tallies.at);
	map_destroy(&m->index);
	measure_forget(m);
}

bool measure_append(struct measure *m, const struct measure *more, struct error *e)
{
	vec_each (t, more->tallies)
		vec_push(m->tallies, *t);
	return !__builtin_add_overflow(m->weight, more->weight, &m->weight) ||
	       fail(e, STATUS_MALFORMED, "the samples add up to more than 2^64");
}

bool profile_join_unit(struct profile *p, const char *path, const struct measure *input,
		       const char *clock)
{
	struct measure *m = &p->main, *wait = &p->measures[MEASURE_WAIT];
	if (!m->unit) {
		m->unit = wait->unit = input->unit;
		m->scale = wait->scale = input->scale;
		m->name = measure_is_time(m) ? "cpu" : m->unit;
		m->period = input->period;
		p->clock = clock;
	}
	if (m->unit != input->unit || m->scale != input->scale)
		return fail(p->error, STATUS_MALFORMED,
			    "%s: counts 1/%" PRIu64 " %s, so it cannot be added to a profile that "
			    "counts 1/%" PRIu64 " %s",
			    path, input->scale, input->unit, m->scale, m->unit);
	if (m->period != input->period)
		m->period = 0;
	if (p->clock != clock)
		p->clock = "mixed";
	if (clock && strcmp(clock, "none") == 0)
		p->flags |= PROF_LACKS_CLOCK;
	return true;
}

bool profile_measure(struct profile *p, const char *path, const char *unit, uint64_t scale,
		     uint64_t period, const char *clock)
{
	struct measure input = {.unit = profile_string(p, unit), .scale = scale, .period = period};
	return profile_join_unit(p, path, &input,
				 clock && *clock ? profile_string(p, clock) : NULL);
}

size_t profile_add_to(struct profile *p, enum measure_id id, stack_id stack, context_id context,
		      struct cost cost)
{
	struct measure *m = &p->measures[id];
	uint32_t *slot = &p->frames.at[stack].first_tally;
	/* Another context, or another event, may have come first. */
	if (id != MEASURE_MAIN ||
	    (*slot && (*slot > m->tallies.n || m->tallies.at[*slot - 1].stack != stack ||
		       m->tallies.at[*slot - 1].context != context)))
		slot = map_slot(&m->index, stack, context);
	if (!*slot) {
		vec_push(m->tallies, (struct tally){.stack = stack, .context = context});
		*slot = (uint32_t)m->tallies.n;
		p->flags |= m->flag;
	}
	profile_add_again(p, id, *slot - 1, cost);
	return *slot - 1;
}

void profile_count_stacked(struct profile *p, uint64_t weight_before, uint64_t stackless)
{
	uint64_t added = p->main.weight - weight_before;
	p->stacked_weight += added - MIN(stackless, added);
}
