/* Elapsed time: each moment is shared among the threads that were running in it.
 *
 * The slices of a long run are too wide to tell serial work from parallel, so this is worked out as
 * the samples come, in moments of about two sampling periods. A sample stands for its weight of
 * running, up to its time. What is kept is each tally's elapsed time in the whole run, and each
 * slice's in all. */
#include "core/profile.h"

enum {
	SHORTEST_MOMENT_NS = FIRST_SLICE_NS / 4,
	LONGEST_RUN = 64, /* in moments; a sample that weighs more counts for this much */
	THREAD_PARTS = 4096,
	LATEST_SAMPLE_NS = NS_PER_SECOND / 2,
	SETTLE_BATCH = 512,
};

struct running {
	uint64_t time_ns;
	uint32_t ns, tally;
};

void elapsed_add(struct timeline *t, uint32_t tally, uint64_t ns)
{
	*vec_reach(t->elapsed_ns, tally) += ns;
}

/* Moments are numbered from before time 0, as the first samples stand for time before it. */
static uint64_t end_of(const struct moment_loads *m, const struct running *r)
{
	return r->time_ns + LONGEST_RUN * m->length_ns;
}

static uint64_t part_in_moment(const struct moment_loads *m, uint64_t from_ns, uint64_t to_ns)
{
	return MIN(m->length_ns - from_ns % m->length_ns, to_ns - from_ns);
}

static void settle_sample(struct timeline *t, const struct running *r)
{
	const struct moment_loads *m = &t->moments;
	uint64_t elapsed_ns = 0;
	for (uint64_t end_ns = end_of(m, r), at_ns = end_ns - r->ns, ns; at_ns < end_ns;
	     at_ns += ns) {
		ns = part_in_moment(m, at_ns, end_ns);
		uint32_t load = map_get(&m->load, at_ns / m->length_ns, 0);
		elapsed_ns += ns * THREAD_PARTS / MAX(load, THREAD_PARTS);
	}
	elapsed_add(t, r->tally, elapsed_ns);
	t->slices.at[r->time_ns / t->width_ns].busy_ns += elapsed_ns;
}

void elapsed_settle(struct timeline *t)
{
	struct moment_loads *m = &t->moments;
	vec_each (r, m->waiting)
		settle_sample(t, r);
	free(m->waiting.at);
	map_destroy(&m->load);
	*m = (struct moment_loads){0};
}

static bool is_needed(void *first, uint64_t moment, uint32_t *load)
{
	(void)load;
	return moment >= *(uint64_t *)first;
}

static void settle_older(struct timeline *t)
{
	struct moment_loads *m = &t->moments;
	size_t kept = 0;
	uint64_t first = UINT64_MAX;
	vec_each (r, m->waiting) {
		if (r->time_ns + LATEST_SAMPLE_NS + m->length_ns < m->latest_ns) {
			settle_sample(t, r);
			continue;
		}
		first = MIN(first, (end_of(m, r) - r->ns) / m->length_ns);
		m->waiting.at[kept++] = *r;
	}
	m->waiting.n = kept;
	m->settle_at = 2 * kept + SETTLE_BATCH;
	map_keep(&m->load, is_needed, &first);
}

void elapsed_add_sample(struct profile *p, struct tally_cost what, uint64_t time_ns)
{
	struct timeline *t = &p->timeline;
	struct moment_loads *m = &t->moments;
	if (!m->length_ns) {
		uint64_t period =
			MIN(p->main.period ? p->main.period : what.cost.weight, NS_PER_SECOND);
		for (m->length_ns = SHORTEST_MOMENT_NS; m->length_ns < period * 3 / 2;)
			m->length_ns *= 2;
	}
	uint64_t longest_ns = MIN(LONGEST_RUN * m->length_ns, UINT32_MAX);
	struct running r = {time_ns, (uint32_t)MIN(what.cost.weight, longest_ns), what.tally};
	for (uint64_t end_ns = end_of(m, &r), at_ns = end_ns - r.ns, ns; at_ns < end_ns;
	     at_ns += ns) {
		ns = part_in_moment(m, at_ns, end_ns);
		*map_slot(&m->load, at_ns / m->length_ns, 0) +=
			(uint32_t)((ns * THREAD_PARTS + m->length_ns / 2) / m->length_ns);
	}
	vec_push(m->waiting, r);
	m->latest_ns = MAX(m->latest_ns, time_ns);
	if (t->in_order && m->waiting.n > m->settle_at)
		settle_older(t);
}

double elapsed_part(const struct profile *p, uint32_t tally)
{
	const struct timeline *t = &p->timeline;
	double elapsed = tally < t->elapsed_ns.n ? (double)t->elapsed_ns.at[tally] : 0;
	double part = elapsed / (double)MAX(p->main.tallies.at[tally].cost.weight, 1);
	return MIN(MAX(part, 1.0 / PROF_ELAPSED_PARTS), 1);
}

/* The slice's busy time is known. It is shared by CPU time, weighted by how alone each tally ran in
 * the whole run. */
void elapsed_from_cpu(const struct profile *p, size_t slice, cost_list *list)
{
	double all = 0, so_far = 0;
	vec_each (entry, *list)
		all += (double)entry->cost.weight * elapsed_part(p, entry->tally);
	double busy = (double)MIN(p->timeline.slices.at[slice].busy_ns, LATEST_NS);
	uint64_t given_ns = 0;
	vec_each (entry, *list) {
		so_far += (double)entry->cost.weight * elapsed_part(p, entry->tally);
		uint64_t due_ns = all > 0 ? (uint64_t)(busy * (so_far / all)) : 0;
		entry->cost.weight = due_ns - given_ns;
		given_ns = due_ns;
	}
}
