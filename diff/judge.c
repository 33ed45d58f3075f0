/* The policy: which real changes fail the gate. The numbers are those of doc/prof-diff.md. */
#include "diff/judge.h"

#include <math.h>

/* The most that the order of code in memory has been seen to add to a whole program's time, or to
 * take from it. doc/benchmarks.md has the measurement. */
#define LAYOUT_PERCENT 2

bool exceeds(double growth, double of, double percent)
{
	return growth > of * percent / 100 * (1 + 1e-9);
}

bool are_periods(const struct comparison *c)
{
	return c->sides[BASE].has_periods || c->sides[NEW].has_periods;
}

/* For growth that is past its limit. */
static void accuse(const struct noise *n, struct change *f, bool is_proven, bool is_suspect)
{
	f->regression = is_proven;
	if (!is_proven && is_suspect)
		f->runs_needed = runs_to_see(n, f->growth, f->smallest);
}

/* 1. The whole fails past the limit, and is slower or faster only beyond layout. A period that
 * used less time may only have had less to do. */
static void judge_whole(struct comparison *c, const struct noise *n)
{
	struct change *w = &c->whole;
	double before = w->side[BASE].amount;
	if (w->direction > 0 && exceeds(w->low, before, LAYOUT_PERCENT))
		w->verdict = SLOWER;
	if (w->direction < 0 && exceeds(-w->high, before, LAYOUT_PERCENT) && !are_periods(c))
		w->verdict = FASTER;
	if (exceeds(w->growth, before, c->limits->max_time))
		accuse(n, w, w->direction > 0, true);
}

/* 2. Waiting fails if it makes a run longer by more than the limit. */
static void judge_waiting(struct comparison *c, const struct noise *n)
{
	struct change *w = &c->waiting;
	double longer = fmin(w->growth, c->elapsed[NEW] - c->elapsed[BASE]);
	if (exceeds(longer, c->elapsed[BASE], c->limits->max_time))
		accuse(n, w, w->direction > 0, w->p < LIKELY);
}

/* 3. A function fails if its time or its calls grew past their limit. */
static void judge_function(const struct comparison *c, const struct noise *n, struct change *f)
{
	const struct series *before = &f->side[BASE], *after = &f->side[NEW];
	if (f->is_overhead)
		return;
	if (f->calls_direction > 0 && (is_large(c, f) || has_many_calls(c, f, NEW)) &&
	    exceeds(after->calls - before->calls, before->calls, c->limits->max_calls))
		f->regression = true;
	else if (is_large(c, f) && exceeds(f->growth, before->amount, c->limits->max_time))
		accuse(n, f, f->direction > 0, f->p < ALPHA);
}

/* Where there is too little time to judge by, a new function fails on its calls, unless one that
 * is gone had about as many. */
static void judge_new_calls(struct comparison *c, struct change *f)
{
	if (f->verdict != IS_NEW || !has_many_calls(c, f, NEW) || f->is_overhead ||
	    (c->unit && c->whole.smallest < c->whole.side[NEW].amount))
		return;
	struct change *former = NULL;
	double calls = f->side[NEW].calls;
	vec_each (old, c->changes)
		if (old->verdict == GONE && !old->moved_to &&
		    !exceeds(calls - old->side[BASE].calls, old->side[BASE].calls,
			     c->limits->max_calls) &&
		    (!former || old->side[BASE].calls < former->side[BASE].calls))
			former = old;
	f->regression |= !former;
	if (former) {
		f->moved_from = former->moved_from = former->name;
		f->moved_to = former->moved_to = f->name;
	}
}

static void acquit(struct change *f, enum excuse excuse)
{
	f->regression = false;
	f->runs_needed = 0;
	f->excuse = f->significant ? excuse : NO_EXCUSE;
}

/* 4. Time that moved is left out, and the limit applies to the rest of the change. */
static void judge_move(const struct comparison *c, const struct noise *n, struct change *f,
		       const struct balance *b)
{
	double kept = fmin(f->side[BASE].amount, f->side[NEW].amount);
	if (!exceeds(b->rest.value * f->leaning, kept + b->moved, c->limits->max_time) ||
	    b->rest.p >= LIKELY) {
		acquit(f, NO_EXCUSE);
		if (f->moved_to) {
			f->verdict = MOVED;
			f->impact = b->main_pair;
			f->significant = true;
		}
	} else if (f->regression && f->calls_direction <= 0) {
		f->smallest = b->rest.smallest * f->growth / b->rest.value;
		accuse(n, f, b->rest.p < ALPHA, true);
	}
}

static bool is_edited(const struct comparison *c, uint32_t key)
{
	const struct change *f = change_of(c, key);
	enum code code = c->graph.names[key].code;
	return code == CODE_CHANGED || (f && code < CODE_SAME && is_one_sided(f) && f->significant);
}

static void find_changed_neighbours(struct comparison *c)
{
	vec_each (call, c->graph.calls) {
		struct change *caller = change_of(c, call->caller),
			      *callee = change_of(c, call->callee);
		if (callee && is_edited(c, call->caller))
			callee->changed_neighbour = c->graph.names[call->caller].text;
		if (caller && !caller->changed_neighbour && is_edited(c, call->callee))
			caller->changed_neighbour = c->graph.names[call->callee].text;
	}
}

/* 5. Layout is an excuse where it can be the cause: code has new addresses, and nothing else that
 * bears on the function changed, nor did the whole change by more than layout gives. */
static void excuse_layout(struct comparison *c)
{
	bool has_shifted = vec_find(f, c->changes, f->code == CODE_SHIFTED);
	vec_each (f, c->changes)
		if (has_shifted && (f->code == CODE_SAME || f->code == CODE_SHIFTED) &&
		    !f->calls_direction && !f->changed_neighbour &&
		    !exceeds(c->whole.growth * f->leaning, c->whole.side[BASE].amount,
			     LAYOUT_PERCENT))
			acquit(f, BY_LAYOUT);
}

/* 6. A whole that is faster passes, and what would have failed is its price. */
static void excuse_price(struct comparison *c)
{
	vec_each (f, c->changes)
		if (c->whole.verdict == FASTER && (f->regression || f->runs_needed))
			acquit(f, AS_PRICE);
}

/* Of two moments with about as much heap, either may be the peak. So a function fails on its
 * part of the peak only if the peak itself grew. */
static void excuse_other_peak(struct comparison *c)
{
	vec_each (f, c->changes)
		if (c->heap == MEASURE_PEAK_BYTES && c->whole.direction <= 0 && !f->excuse)
			acquit(f, NO_EXCUSE);
}

/* Starts from a comparison that has only been checked. */
static struct comparison apply_rules(const struct comparison *checked, bool inclusive)
{
	struct comparison c = *checked;
	c.inclusive = inclusive;
	match_functions(&c);
	struct noise n;
	noise_measure(&n, &c);
	find_changes(&c, &n);
	find_changed_neighbours(&c);

	judge_whole(&c, &n);
	judge_waiting(&c, &n);
	vec_each (f, c.changes)
		judge_function(&c, &n, f);
	struct balance *moves = c.unit && !inclusive ? find_moves(&c, &n) : NULL;
	for (size_t i = 0; moves && i < c.changes.n; i++)
		if (moves[i].moved > 0)
			judge_move(&c, &n, &c.changes.at[i], &moves[i]);
	vec_each (f, c.changes)
		judge_new_calls(&c, f);
	if (!c.heap)
		excuse_layout(&c);
	excuse_other_peak(&c);
	excuse_price(&c);
	free(moves);
	noise_destroy(&n);
	return c;
}

struct comparison judge(const struct comparison *checked, bool inclusive)
{
	struct comparison own = apply_rules(checked, false), total = {0};
	if (inclusive || own.graph.tree.n)
		total = apply_rules(checked, true);
	if (own.graph.tree.n && (!inclusive || own.heap))
		name_causes(&own, &total);
	if (inclusive)
		judge_inclusive(&total, &own);
	struct comparison c = inclusive ? total : own;
	comparison_destroy(inclusive ? &own : &total);
	rank_changes(&c);
	return c;
}
