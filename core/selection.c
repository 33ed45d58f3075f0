/* Selecting tasks, a stretch of time and a measure from a finished profile. */
#include "core/selection.h"

#include "core/events.h"
#include "util/text.h"

bool choice_needs_tasks(const struct choice *c)
{
	return array_find(pattern, c->tasks, pattern->text);
}

static bool folds_idle(const struct choice *c)
{
	return c->folds_idle && c->time == TIME_WAIT;
}

unsigned choice_detail(const struct choice *c)
{
	bool needs_slices = choice_is_cut(c) || c->time == TIME_ELAPSED || folds_idle(c);
	return (choice_needs_tasks(c) || folds_idle(c) ? DETAIL_TASKS : 0) |
	       (needs_slices ? DETAIL_SLICES : 0);
}

void choice_prepare(const struct choice *c, struct profile *p)
{
	bool has_slices =
		p->timeline.slices.n || vec_find(event, p->events, event->timeline.slices.n);
	if (has_slices && (c->time == TIME_ELAPSED || folds_idle(c)))
		p->idle_stack = profile_push(
			p, 0, profile_marker(p, folds_idle(c) ? MARKER_IDLE_THREADS : MARKER_IDLE));
}

/* ---- Tasks ---- */

static bool fits(const struct task_pattern *pattern, uint64_t key, const char *name)
{
	if (pattern->names)
		return regex_matches(pattern->names, name);
	for (char *at = (char *)pattern->text; *at; at += *at == ',')
		if (*at != ',' && strtoull(at, &at, 10) == prof_task_id(key))
			return true;
	return false;
}

static bool is_chosen(const struct profile *p, const struct choice *c, const struct context *who)
{
	for (int i = 0; i < TASK_PATTERNS; i++) {
		const struct task_pattern *pattern = &c->tasks[i];
		if (!pattern->text)
			continue;
		bool found = i == CHOSEN_THREADS || i == SHUNNED_THREADS
				     ? fits(pattern, who->tid, profile_thread_name(p, who->tid))
				     : fits(pattern, who->pid, profile_process_name(p, who->pid)) ||
					       (who->program && pattern->names &&
						fits(pattern, who->pid, base_name(who->program)));
		if (found == (i >= SHUNNED_THREADS))
			return false;
	}
	return true;
}

/* Fills in s->chosen. */
static bool choose_tasks(struct selection *s, const struct choice *c, struct error *e)
{
	const struct profile *p = s->profile;
	bool *chosen = s->chosen = mem_zero(p->contexts.n, sizeof *chosen);
	bool any = false, known = false;
	for (size_t i = 0; i < p->contexts.n; i++) {
		const struct context *who = &p->contexts.at[i];
		bool is_task = who->pid != PROF_NONE || who->tid != PROF_NONE;
		chosen[i] = is_chosen(p, c, who);
		known |= is_task;
		any |= is_task && chosen[i];
	}
	return any || fail(e, STATUS_CANNOT, "the profile has no %s",
			   known ? "thread that fits that choice; --by=thread-totals lists them"
				 : "threads or processes to choose among");
}

/* Leaves only the costs and calls of the chosen tasks, in the whole run. */
static void select_tasks(struct selection *s)
{
	const struct profile *p = s->profile;
	for (int id = 0; id < MEASURES; id++) {
		measure_forget(&s->measures[id]);
		vec_each (t, p->measures[id].tallies) {
			if (!s->chosen[t->context])
				continue;
			s->measures[id].weight += t->cost.weight;
			vec_push(s->measures[id].tallies, *t);
		}
	}
	s->arcs = (arc_list){0};
	vec_each (arc, p->arcs)
		if (s->chosen[arc->context])
			vec_push(s->arcs, *arc);
}

/* ---- Stretches of time ---- */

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
			    (double)t->end_ns / NS_PER_SECOND);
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

/* Fills in s->stretch. Fails if the choice needs slices that the profile lacks. */
static bool choose_stretch(struct selection *s, const struct choice *c, struct error *e)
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
	vec_keep(entry, *list, selection_has(s, p->measures[id].tallies.at[entry->tally].context));
}

static void add_tally(struct measure *m, struct tally t)
{
	m->weight += t.cost.weight;
	if (t.cost.weight || t.cost.samples)
		vec_push(m->tallies, t);
}

/* Gives m new tallies, from malloc: measure id in the stretch, for the chosen tasks. With elapsed,
 * the main measure becomes elapsed time, and gets a tally of MARKER_IDLE. */
static void sum_stretch(const struct selection *s, enum measure_id id, bool elapsed,
			struct measure *m)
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

/* Leaves only the costs of the chosen tasks in the stretch. Calls and the heap have no times. */
static void select_stretch(struct selection *s)
{
	for (int id = 0; id < MEASURES; id++)
		sum_stretch(s, id, false, &s->measures[id]);
	s->arcs = (arc_list){0};
	s->flags &= ~(uint64_t)(PROF_HAS_HEAP | PROF_HAS_HELD);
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
static void find_idle(struct selection *s)
{
	const struct profile *p = s->profile;
	s->idle = mem_zero(p->contexts.n, sizeof *s->idle);
	if (mark_idle(s, s->measures, s->stretch) ||
	    mark_idle(s, p->measures, stretch_of(&p->timeline, 0, p->timeline.slices.n)))
		return;
	memset(s->idle, 0, p->contexts.n * sizeof *s->idle);
	s->idle_threads = 0;
}

/* Shows the waits of the idle threads at MARKER_IDLE_THREADS. */
static void fold_idle(struct selection *s)
{
	measure_forget(&s->shown);
	vec_each (wait, s->measures[MEASURE_WAIT].tallies)
		add_tally(&s->shown, s->idle[wait->context]
					     ? (struct tally){s->profile->idle_stack, wait->context,
							      true, wait->cost}
					     : *wait);
}

/* ---- The measure that is shown ---- */

/* Wall time is CPU time and waiting together. */
static bool show_wall_time(struct selection *s, struct error *e)
{
	s->shown = (struct measure){"wall", s->shown.unit, .scale = s->shown.scale};
	return measure_append(&s->shown, &s->measures[MEASURE_MAIN], e) &&
	       measure_append(&s->shown, &s->measures[MEASURE_WAIT], e);
}

static void show_elapsed_time(struct selection *s)
{
	s->shown = (struct measure){"elapsed", s->shown.unit, .scale = s->shown.scale};
	s->time = TIME_ELAPSED;
	sum_stretch(s, MEASURE_MAIN, true, &s->shown);
}

static bool check_heap(struct selection *s, const struct choice *c, struct error *e)
{
	const struct measure *m = &s->measures[c->measure];
	if (c->time || choice_is_cut(c))
		return fail(e, STATUS_CANNOT, "--heap does not go with %s",
			    c->time ? "--time or --by=state"
				    : "--from or --to; record with --every");
	if ((m->flag & ~s->flags) && (s->flags & (PROF_HAS_HEAP | PROF_MISSED_HEAP)))
		return fail(e, STATUS_CANNOT,
			    "the profile has no %s, for the reason in its warnings",
			    s->flags & PROF_HAS_HEAP ? "peak or live bytes" : "heap figures");
	if (m->is_held && s->profile->heap_inputs > 1)
		warnings_add(&s->warnings,
			     "this is the sum over %zu profiles, which was never held at one time",
			     s->profile->heap_inputs);
	s->flags |= PROF_HAS_STACKS;
	return true;
}

static bool select_measure(struct selection *s, const struct choice *c, struct error *e)
{
	bool has_waits = s->flags & PROF_HAS_WAITS;
	enum time time = c->time != TIME_ANY ? c->time : has_waits ? TIME_WALL : TIME_DEFAULT;
	enum measure_id shown = time == TIME_WAIT || time == TIME_WALL ? MEASURE_WAIT : c->measure;
	if (measure_is_heap(&s->measures[c->measure]) && !check_heap(s, c, e))
		return false;
	if (s->measures[shown].flag & ~s->flags)
		return fail(e, STATUS_CANNOT, "the profile has no %s", s->measures[shown].lack);
	if (!choose_stretch(s, c, e) || (choice_needs_tasks(c) && !choose_tasks(s, c, e)))
		return false;
	if (s->is_cut)
		select_stretch(s);
	else if (s->chosen)
		select_tasks(s);
	if (has_waits && s->stretch.end && (s->profile->detail & DETAIL_TASKS))
		find_idle(s);
	s->waited = s->measures[MEASURE_WAIT].weight;
	for (int id = 0; id < MEASURES; id++)
		if (time == (id == MEASURE_WAIT ? TIME_CPU : TIME_WAIT))
			s->measures[id].weight = s->measures[id].tallies.n = 0;
	s->flags |= s->is_cut || s->chosen || time == TIME_WAIT ? PROF_IS_PART : 0;
	s->shown = s->measures[shown];
	s->shown_id = shown;
	s->time = shown == MEASURE_MAIN ? TIME_CPU : time;
	s->idle_folded = folds_idle(c) && s->idle_threads;
	if (s->idle_folded)
		fold_idle(s);
	if (time == TIME_ELAPSED)
		show_elapsed_time(s);
	return time != TIME_WALL || show_wall_time(s, e);
}

struct selection *selection_create(const struct profile *p, const struct choice *c, struct error *e)
{
	struct chosen_event *event = p->events.n ? chosen_event_create(p, c->event, e) : NULL;
	if (p->events.n && !event)
		return NULL;
	p = event ? &event->profile : p;
	struct selection *s = mem_zero(1, sizeof *s);
	*s = (struct selection){p, event, .arcs = p->arcs, .flags = p->flags};
	memcpy(s->measures, p->measures, sizeof s->measures);
	vec_each (warning, p->warnings)
		warnings_add(&s->warnings, "%s", *warning);
	if (select_measure(s, c, e))
		return s;
	selection_destroy(s);
	return NULL;
}

void selection_destroy(struct selection *s)
{
	if (!s)
		return;
	for (int id = 0; id < MEASURES; id++)
		if (s->measures[id].tallies.at != s->profile->measures[id].tallies.at)
			free(s->measures[id].tallies.at);
	if (s->time == TIME_WALL || s->time == TIME_ELAPSED || s->idle_folded)
		free(s->shown.tallies.at);
	if (s->arcs.at != s->profile->arcs.at)
		free(s->arcs.at);
	free(s->chosen);
	free(s->idle);
	warnings_destroy(&s->warnings);
	chosen_event_destroy(s->event);
	free(s);
}

/* The readers give the figure for the whole of the main measure. For anything else, a stack of one
 * frame is taken to come from an input without stacks. */
uint64_t selection_stackless(const struct selection *s, const struct measure *m)
{
	const struct profile *p = s->profile;
	if (!(p->flags & PROF_HAS_STACKS) || (p->detail & DETAIL_LIVE) ||
	    p->main.weight == p->stacked_weight)
		return 0;
	if (m->tallies.at == p->main.tallies.at && !(s->flags & PROF_IS_PART))
		return p->main.weight - p->stacked_weight;
	return weight_where(t, m, !p->frames.at[t->stack].caller && !t->callers_removed);
}

void selection_check_stacks(struct selection *s)
{
	uint64_t stackless = selection_stackless(s, &s->shown);
	if (stackless)
		warnings_add(
			&s->warnings,
			"%.1f%% of the total has no stack, as it is from profiles without any; "
			"inclusive figures lack that part of their callees",
			100 * (double)stackless / (double)s->shown.weight);
}
