/* Naming each cause once: the outermost function at which growth steepens leads, and those that it
 * calls stand beneath it. The causes that cost most come first. */
#include <math.h>

#include "diff/growth/growth.h"

enum { MOST_CAUSES = 12, MOST_BENEATH = 4 }; /* in the table for people */

/* A function's time needs no row if its calls have one that says as much, and it only follows calls
 * that are still leaping at the largest size. A function weighs as much as the largest of its
 * figures. */
static void drop_repeats(struct growth *g)
{
	struct trend **calls = mem_zero(g->sides[NEW].functions.n, sizeof(struct trend *));
	vec_each (t, g->trends) {
		if (t->kind == KIND_CALLS)
			calls[t->function] = t;
		struct trend *counted = calls[t->function];
		if (t->kind != KIND_COST || t->is_sum || !is_notable(t) || !counted ||
		    t->function == WHOLE)
			continue;
		bool leaps =
			counted->outcome == STEP && counted->curve.exponent > g->limits->max_growth;
		if (leaps || (is_notable(counted) &&
			      (counted->outcome <= t->outcome || t->outcome == UNDECIDED))) {
			t->matters = false;
			counted->matters = true;
			counted->weight = fmax(counted->weight, t->weight);
		}
	}
	free(calls);
}

/* ---- Callers ---- */

/* called_by is the nearest caller that may be the user's own, or else the nearest with a name, or
 * else the nearest. */
static void trace(struct growth *g, struct callers *c, struct trend *t)
{
	if (is_notable(t) && !t->is_sum && t->kind != KIND_CALLS)
		t->inlined = inlined_in(c, t->function, t->kind);
	t->callers = callers_of(c, &g->sides[NEW], t->inlined ? t->inlined : t->function, t->kind,
				&g->arena);
	uint32_t nearest = WHOLE, named = WHOLE, own = WHOLE;
	for (size_t i = t->callers.n; i--;) {
		uint32_t caller = t->callers.at[i];
		if (caller == t->function)
			continue;
		nearest = caller;
		named = function_at(g, caller)->is_nameless ? named : caller;
		own = named == caller && !function_at(g, caller)->is_foreign ? caller : own;
	}
	t->called_by = own ? own : named ? named : nearest;
	t->through =
		function_at(g, t->function)->is_nameless && named != t->called_by ? named : WHOLE;
}

/* ---- Sums of calls ---- */

static bool is_in_sum(const struct trend *sum, const struct trend *t)
{
	return t->cause == sum->function && t->kind == sum->kind && is_failure(t) && !t->is_sum;
}

struct points trend_points(const struct growth *g, const struct trend *t)
{
	struct points all = {0}, part;
	if (!t->is_sum || t->kind == KIND_COST) {
		sweep_points(&g->sides[NEW], t->function, t->kind, t->is_sum, &all);
		return all;
	}
	vec_each (member, g->trends) {
		if (!is_in_sum(t, member) ||
		    !sweep_points(&g->sides[NEW], member->function, t->kind, false, &part))
			continue;
		all.n = part.n;
		for (size_t k = 0; k < part.n; k++)
			all.at[k] =
				(struct point){part.at[k].size, all.at[k].value + part.at[k].value,
					       all.at[k].variance + part.at[k].variance};
	}
	return all;
}

/* The direct caller of a function whose calls fail and stand beneath no other row; or WHOLE. */
static uint32_t looping_caller(const struct trend *t)
{
	return is_failure(t) && t->kind == KIND_CALLS && !t->cause && !t->is_sum && t->callers.n
		       ? t->callers.at[0]
		       : WHOLE;
}

/* A caller that is not itself called too often, but calls several functions too often, is where the
 * growth steepens. It gets a row with their sum, and they move beneath it. With one such callee,
 * the callee's row names it. */
static void add_call_sum(struct growth *g, struct callers *c, uint32_t caller)
{
	size_t callees = 0;
	vec_each (t, g->trends) {
		if (t->function == caller && is_failure(t))
			return;
		callees += looping_caller(t) == caller;
	}
	drop_suspect(g, caller);
	if (callees < 2)
		return;
	struct trend sum = {caller,        KIND_CALLS,           SHAPE_POWER,
			    TOO_FAST,      .base_exponent = NAN, .matters = true,
			    .is_sum = true};
	trace(g, c, &sum);
	vec_push(g->trends, sum);
}

static bool is_call_sum(const struct trend *t)
{
	return t->is_sum && t->kind == KIND_CALLS;
}

/* Needs the rows grouped. A sum is dropped if its callees went beneath another cause. */
static void fill_call_sums(struct growth *g)
{
	vec_each (sum, g->trends) {
		if (!is_call_sum(sum))
			continue;
		vec_each (t, g->trends) {
			if (is_in_sum(sum, t)) {
				sum->value += t->value;
				sum->share += t->share;
				sum->projected += t->projected;
			}
		}
		struct points points = trend_points(g, sum);
		if (sum->value)
			shape_of(&points, g->limits->max_growth, &sum->curve);
	}
	vec_keep(t, g->trends, !is_call_sum(t) || t->value);
}

/* ---- Order ---- */

/* The function's time at PROJECTION times the size, if it grows as this figure is proven to, or
 * else linearly. With too little time to judge, rows are ordered by weight alone. */
static double cost_of(const struct growth *g, const struct trend *t)
{
	if (!g->is_judged[KIND_COST] || g->is_blind[KIND_COST])
		return 0;
	return last_time(g, t->function, is_time_sum(t)) *
	       (t->shape == SHAPE_POWER || t->outcome == TOO_FAST
			? projection(t, INFINITY) / t->value
			: PROJECTION);
}

/* A cause ranks by all that stands beneath it. One that is only suspected comes after the failures,
 * unless it has most of the time. */
static void rank_causes(struct growth *g)
{
	struct rank(*causes)[WITHIN_LIMIT + 1] =
		mem_zero(g->sides[NEW].functions.n, sizeof *causes);
	bool fails = leader(g, TOO_FAST);
	double all_time = last_time(g, WHOLE, false);
	vec_each (t, g->trends) {
		t->cost = is_notable(t) ? cost_of(g, t) : 0;
		t->rank = (struct rank){t->cause ? t->rank.outcome : t->outcome, 0, t->weight};
		if (!is_notable(t))
			continue;
		struct rank *cause = &causes[t->cause ? t->cause : t->function][t->rank.outcome];
		cause->cost += t->cost;
		cause->weight += t->weight;
	}
	/* A sum of time already has the time of the rows beneath it. */
	vec_each (t, g->trends)
		if (is_time_sum(t) && !t->cause)
			causes[t->function][t->outcome].cost = t->cost;
	vec_each (t, g->trends) {
		if (!is_notable(t))
			continue;
		enum outcome outcome = t->rank.outcome;
		uint32_t head = t->cause ? t->cause : t->function;
		t->rank = causes[head][outcome];
		bool has_most = head != WHOLE && 2 * last_time(g, head, false) > all_time;
		t->rank.outcome = fails && has_most && outcome == UNDECIDED ? TOO_FAST : outcome;
	}
	free(causes);
}

/* The calls of nameless code add nothing to the row of their cause, and would push the next cause
 * down. They come last, and the table for people leaves them out. */
static bool is_folded(const struct growth *g, const struct trend *t)
{
	return !g->limits->all && t->cause && t->kind == KIND_CALLS &&
	       function_at(g, t->function)->is_nameless;
}

/* Beneath a cause, and between equal causes, a name comes before an address. */
static int by_rank(const void *first, const void *second, void *g)
{
	const struct trend *a = first, *b = second;
	uint32_t a_head = a->cause ? a->cause : a->function,
		 b_head = b->cause ? b->cause : b->function;
	const int orders[] = {
		ORDER(is_notable(b), is_notable(a)),
		ORDER(is_folded(g, a), is_folded(g, b)),
		is_notable(a) ? ORDER(a->rank.outcome, b->rank.outcome) : 0,
		ORDER(b->rank.cost, a->rank.cost),
		ORDER(b->rank.weight, a->rank.weight),
		ORDER(function_at(g, a_head)->is_nameless, function_at(g, b_head)->is_nameless),
		ORDER(a_head, b_head),
		ORDER(a->cause, b->cause),
		ORDER(a->outcome, b->outcome),
		ORDER(function_at(g, a->function)->is_nameless,
		      function_at(g, b->function)->is_nameless),
		ORDER(b->cost, a->cost),
		ORDER(b->weight, a->weight),
		ORDER(a->function, b->function),
		ORDER(a->kind, b->kind),
	};
	const int *first_apart = array_find(order, orders, *order);
	return first_apart ? *first_apart : 0;
}

static void sort_trends(struct growth *g)
{
	rank_causes(g);
	if (g->trends.n)
		qsort_r(g->trends.at, g->trends.n, sizeof *g->trends.at, by_rank, g);
}

/* ---- Grouping ---- */

/* rows has each function's worst notable trend. A row stands beneath a caller's that has the same
 * outcome, and a suspect also beneath a failure. Of functions that call each other in a cycle, the
 * first to be asked stands beneath another, and the last is left as the cause. */
static uint32_t find_outer(struct trend *const *rows, const struct trend *t)
{
	for (size_t i = 0; i < t->callers.n; i++) {
		const struct trend *root = rows[t->callers.at[i]];
		while (root && root->cause)
			root = rows[root->cause];
		if (root && root != t &&
		    (root->outcome == t->outcome ||
		     (root->outcome == TOO_FAST && t->outcome == UNDECIDED)))
			return root->function;
	}
	return WHOLE;
}

static void group(struct growth *g)
{
	struct trend **rows = mem_zero(g->sides[NEW].functions.n, sizeof(struct trend *));
	vec_each (t, g->trends) {
		t->cause = WHOLE;
		if (is_notable(t) && t->function != WHOLE &&
		    (!rows[t->function] || t->outcome < rows[t->function]->outcome))
			rows[t->function] = t;
	}
	for (size_t i = g->trends.n; i--;) {
		struct trend *t = &g->trends.at[i];
		if (rows[t->function] == t)
			t->cause = find_outer(rows, t);
	}
	vec_each (t, g->trends) {
		while (t->cause && rows[t->cause]->cause)
			t->cause = rows[t->cause]->cause;
		if (t->cause)
			t->rank.outcome = rows[t->cause]->outcome;
	}
	free(rows);
}

static void choose_shown(struct growth *g)
{
	size_t causes = 0, beneath = 0;
	vec_each (t, g->trends) {
		causes += !t->cause;
		beneath = t->cause ? beneath + 1 : 0;
		t->is_shown = g->limits->all || (is_notable(t) && !is_folded(g, t) &&
						 causes <= MOST_CAUSES && beneath <= MOST_BENEATH);
	}
}

bool growth_arrange(struct growth *g, struct error *e)
{
	drop_repeats(g);
	bool has_rows =
		g->limits->all ||
		vec_find(t, g->trends, is_notable(t) && (!t->is_sum || t->shape == SHAPE_POWER));
	struct callers c = {0};
	bool ok = !has_rows || callers_load(&c, &g->sides[NEW], e);
	if (ok) {
		vec_each (t, g->trends)
			if (has_rows && t->function != WHOLE && (g->limits->all || is_notable(t)))
				trace(g, &c, t);
		growth_choose_time_sums(g);
		sort_trends(g);
		group(g);
		for (size_t i = 0; i < g->trends.n; i++)
			if (looping_caller(&g->trends.at[i]))
				add_call_sum(g, &c, looping_caller(&g->trends.at[i]));
		group(g);
		fill_call_sums(g);
		sort_trends(g);
		choose_shown(g);
	}
	callers_destroy(&c);
	return ok;
}
