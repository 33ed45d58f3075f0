/* Selecting measures and tasks from a finished profile. */
#include "core/events.h"
#include "core/stretch.h"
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
		profile_add_idle_row(p, folds_idle(c) ? MARKER_IDLE_THREADS : MARKER_IDLE);
}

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

static void keep_tallies(struct measure *m, const bool *chosen)
{
	const struct measure all = *m;
	measure_forget(m);
	vec_each (t, all.tallies) {
		if (!chosen[t->context])
			continue;
		m->weight += t->cost.weight;
		vec_push(m->tallies, *t);
	}
}

static bool select_tasks(struct selection *s, const struct choice *c, struct error *e)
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
	for (int id = 0; id < MEASURES && !s->is_cut; id++)
		keep_tallies(&s->measures[id], chosen);
	s->arcs = (arc_list){0};
	vec_each (arc, p->arcs)
		if (chosen[arc->context] && !s->is_cut)
			vec_push(s->arcs, *arc);
	s->flags |= PROF_IS_PART;
	return any || fail(e, STATUS_CANNOT, "the profile has no %s",
			   known ? "thread that fits that choice; --by=thread-totals lists them"
				 : "threads or processes to choose among");
}

/* Wall time is CPU time and waiting together. */
static bool show_wall_time(struct selection *s, struct error *e)
{
	s->shown = (struct measure){"wall", s->shown.unit, .scale = s->shown.scale};
	return measure_append(&s->shown, &s->measures[MEASURE_MAIN], e) &&
	       measure_append(&s->shown, &s->measures[MEASURE_WAIT], e);
}

static void select_stretch(struct selection *s)
{
	for (int id = 0; id < MEASURES; id++)
		stretch_sum(s, id, false, &s->measures[id]);
	s->arcs = (arc_list){0};
	s->flags &= ~(uint64_t)(PROF_HAS_HEAP | PROF_HAS_HELD);
	s->flags |= PROF_IS_PART;
}

static void show_elapsed_time(struct selection *s)
{
	s->shown = (struct measure){"elapsed", s->shown.unit, .scale = s->shown.scale};
	s->time = TIME_ELAPSED;
	stretch_sum(s, MEASURE_MAIN, true, &s->shown);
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
	if (!stretch_choose(s, c, e) || (choice_needs_tasks(c) && !select_tasks(s, c, e)))
		return false;
	if (s->is_cut)
		select_stretch(s);
	if (has_waits && s->stretch.end && (s->profile->detail & DETAIL_TASKS))
		stretch_find_idle(s);
	s->waited = s->measures[MEASURE_WAIT].weight;
	for (int id = 0; id < MEASURES; id++)
		if (time == (id == MEASURE_WAIT ? TIME_CPU : TIME_WAIT))
			s->measures[id].weight = s->measures[id].tallies.n = 0;
	s->flags |= time == TIME_WAIT ? PROF_IS_PART : 0;
	s->shown = s->measures[shown];
	s->shown_id = shown;
	s->time = shown == MEASURE_MAIN ? TIME_CPU : time;
	s->idle_folded = folds_idle(c) && s->idle_threads;
	if (s->idle_folded)
		stretch_fold_idle(s, &s->shown);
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
	uint64_t weight = 0;
	vec_each (t, m->tallies)
		weight += p->frames.at[t->stack].caller || t->callers_removed ? 0 : t->cost.weight;
	return weight;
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
