/* Selecting by time: a stretch, elapsed time, and the threads that only waited. */
#include "core/stretch.h"

static double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_SECOND;
}

struct stretch stretch_of(const struct timeline *t, size_t first, size_t end)
{
	struct stretch s = {first, end, first * t->width_ns, .to_ns = end * t->width_ns};
	s.to_ns = t->end_ns > s.from_ns ? MIN(s.to_ns, t->end_ns) : s.to_ns;
	for (size_t i = first; i < end; i++) {
		s.recorded_ns += t->slices.at[i].recorded_ns;
		s.busy_ns += t->slices.at[i].busy_ns;
	}
	return s;
}

/* Each end goes to the nearest edge, so two stretches that meet add up. */
static bool cut(struct selection *s, const struct choice *c, struct error *e)
{
	const struct timeline *t = &s->profile->timeline;
	uint64_t width = t->width_ns, n = t->slices.n;
	if (c->to_ns && c->to_ns <= c->from_ns)
		return fail(e, STATUS_CANNOT, "--to must be later than --from");
	if (c->from_ns >= t->end_ns)
		return fail(e, STATUS_CANNOT, "the profile ends at %.3f s, before --from",
			    seconds(t->end_ns));
	uint64_t first = MIN((c->from_ns + width / 2) / width, n);
	uint64_t end =
		c->to_ns && c->to_ns < t->end_ns ? MIN((c->to_ns + width / 2) / width, n) : n;
	if (first == end) {
		first = MIN((c->from_ns + MAX(c->to_ns, c->from_ns)) / 2 / width, n - 1);
		end = first + 1;
	}
	s->stretch = stretch_of(t, first, end);
	s->is_cut = true;
	return true;
}

bool stretch_choose(struct selection *s, const struct choice *c, struct error *e)
{
	const struct profile *p = s->profile;
	const struct timeline *t = &p->timeline;
	s->stretch = stretch_of(t, 0, t->slices.n);
	if (!choice_is_cut(c) && c->time != TIME_ELAPSED)
		return true;
	if (!t->slices.n)
		return fail(e, STATUS_CANNOT, "the profile has no " LACKS_SLICES);
	if (c->measure != MEASURE_MAIN && p->measures[c->measure].weight && !t->weight[c->measure])
		return fail(e, STATUS_CANNOT, "the %s measure has no times, so it cannot be cut",
			    p->measures[c->measure].name);
	if (c->time == TIME_ELAPSED && !measure_is_time(&p->main))
		return fail(e, STATUS_CANNOT,
			    "--time=elapsed needs samples of time, and the profile counts %s; "
			    "record with perf record -e cpu-clock",
			    p->main.unit);
	if (c->time == TIME_ELAPSED && (p->flags & PROF_WAS_PAUSED))
		warnings_add(&s->warnings, MARKER_IDLE " includes the time when profiling was off");
	selection_check_slices(s);
	return !choice_is_cut(c) || cut(s, c, e);
}

void selection_check_slices(struct selection *s)
{
	const struct profile *p = s->profile;
	for (int id = 0; id < MEASURES && p->timeline.slices.n; id++) {
		uint64_t all = p->measures[id].weight, timeless = all - p->timeline.weight[id];
		if (timeless && (id <= MEASURE_WAIT || timeless < all))
			warnings_add(&s->warnings,
				     "%.1f%% of the %s total is left out, as it is from profiles "
				     "without slices of time",
				     100 * (double)timeless / (double)all, p->measures[id].name);
	}
}

void selection_read_slice(const struct selection *s, size_t slice, enum measure_id id, bool elapsed,
			  cost_list *list)
{
	const struct profile *p = s->profile;
	timeline_read(&p->timeline, slice, id, list);
	if (elapsed)
		elapsed_from_cpu(p, slice, list);
	size_t kept = 0;
	vec_each (entry, *list)
		if (selection_has(s, p->measures[id].tallies.at[entry->tally].context))
			list->at[kept++] = *entry;
	list->n = kept;
}

static void add_tally(struct measure *m, struct tally t)
{
	m->weight += t.cost.weight;
	if (t.cost.weight || t.cost.samples)
		vec_push(m->tallies, t);
}

void stretch_sum(const struct selection *s, enum measure_id id, bool elapsed, struct measure *m)
{
	const struct measure *all = &s->profile->measures[id];
	struct cost *costs = mem_zero(all->tallies.n, sizeof *costs);
	cost_list list = {0};
	for (size_t i = s->stretch.first; i < s->stretch.end; i++) {
		selection_read_slice(s, i, id, elapsed, &list);
		vec_each (entry, list)
			cost_add(&costs[entry->tally], &entry->cost);
	}
	measure_forget(m);
	for (size_t i = 0; i < all->tallies.n; i++) {
		struct tally t = all->tallies.at[i];
		t.cost = costs[i];
		add_tally(m, t);
	}
	if (elapsed && selection_has(s, 0))
		add_tally(m, (struct tally){s->profile->idle_stack, .callers_removed = true,
					    .cost.weight = stretch_idle_ns(&s->stretch)});
	free(list.at);
	free(costs);
}

/* ---- Idle threads ---- */

struct thread_use {
	uint64_t ran, waited_at_one_place;
};

static struct thread_use *use_of(const struct profile *p, struct map *index,
				 struct thread_use *uses, context_id context)
{
	const struct context *who = &p->contexts.at[context];
	uint32_t *first = map_slot(index, who->pid, who->tid);
	*first = *first ? *first : context + 1;
	return &uses[*first - 1];
}

/* A thread is idle if it was blocked at one place for nine tenths of the time, and ran for no more
 * than a thousandth of it, or one sample. The margins let a pool start late, and wake now and then.
 * Returns whether any thread is not idle. */
static bool mark_idle(struct selection *s, const struct measure *measures, struct stretch stretch)
{
	const struct profile *p = s->profile;
	uint64_t length_ns = MIN(stretch.recorded_ns, stretch.to_ns - stretch.from_ns);
	struct thread_use *uses = mem_zero(p->contexts.n, sizeof *uses);
	struct map index = {0};
	vec_each (t, measures[MEASURE_MAIN].tallies)
		use_of(p, &index, uses, t->context)->ran += t->cost.weight;
	vec_each (t, measures[MEASURE_WAIT].tallies) {
		const char *state = p->contexts.at[t->context].state;
		struct thread_use *use = use_of(p, &index, uses, t->context);
		if (!state || strcmp(state, STATE_QUEUED) != 0)
			use->waited_at_one_place = MAX(use->waited_at_one_place, t->cost.weight);
	}
	bool any_active = false;
	s->idle_threads = 0;
	for (context_id i = 0; i < p->contexts.n; i++) {
		const struct thread_use *use = use_of(p, &index, uses, i);
		bool is_thread = p->contexts.at[i].tid != PROF_NONE && selection_has(s, i);
		s->idle[i] = is_thread && length_ns &&
			     use->waited_at_one_place >= length_ns / 10 * 9 &&
			     use->ran <= MAX(length_ns / 1000, p->main.period);
		s->idle_threads += s->idle[i] && use == &uses[i];
		any_active |= is_thread && !s->idle[i] && (use->ran || use->waited_at_one_place);
	}
	map_destroy(&index);
	free(uses);
	return any_active;
}

/* Where every thread waited, as in a stall, the waits are what is to be seen. Then only the threads
 * that were idle for the whole run count as idle; and if that is all of them too, none does. */
void stretch_find_idle(struct selection *s)
{
	const struct profile *p = s->profile;
	s->idle = mem_zero(p->contexts.n, sizeof *s->idle);
	if (mark_idle(s, s->measures, s->stretch) ||
	    mark_idle(s, p->measures, stretch_of(&p->timeline, 0, p->timeline.slices.n)))
		return;
	memset(s->idle, 0, p->contexts.n * sizeof *s->idle);
	s->idle_threads = 0;
}

void stretch_fold_idle(const struct selection *s, struct measure *m)
{
	measure_forget(m);
	vec_each (wait, s->measures[MEASURE_WAIT].tallies)
		add_tally(m, s->idle[wait->context]
				     ? (struct tally){s->profile->idle_stack, wait->context, true,
						      wait->cost}
				     : *wait);
}
