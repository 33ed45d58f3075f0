/* The verdict on each function taken alone, and on the whole. */
#include "diff/judge.h"

#include <math.h>

/* A function seen less often than this may have been missed on the other side. */
#define FEW_SAMPLES 5
/* With fewer in all, time says nothing of a new function, and its calls decide. */
#define FEW_SAMPLES_IN_ALL 20
#define LIKELY 0.05
#define TRIVIAL_PERCENT 1
/* How much quicker a command may be while it has a CPU to itself. */
#define ALONE_PERCENT 10

struct judge {
	struct comparison *comparison;
	struct noise noise;
	bool layout_changed;
};

bool exceeds(double growth, double of, double percent)
{
	return growth > of * percent / 100 * (1 + 1e-9);
}

static bool has_many_calls(const struct comparison *c, const struct change *f, size_t side)
{
	double calls = f->side[side].calls;
	return calls > 0 && calls >= c->limits->min_percent / 100 * c->whole.side[side].calls;
}

static bool has_changed_caller(const struct comparison *c, const struct change *f)
{
	each_caller (call, &c->graph, f->key) {
		const struct change *caller = change_of(c, call->caller);
		if (caller && caller->code == CODE_CHANGED)
			return true;
	}
	return false;
}

/* In percent. A caller that changed may well ask more of it, so then layout is no excuse. */
static double tolerated_time(const struct judge *j, const struct change *f)
{
	const struct comparison *c = j->comparison;
	double percent = c->limits->max_time;
	if (j->layout_changed && f->code >= CODE_SAME && !has_changed_caller(c, f))
		percent += f->code == CODE_SHIFTED ? SHIFTED_PERCENT : LAYOUT_PERCENT;
	/* The end of the longer run had no rival, and this function may lie there. */
	double alone = c->whole.side[BASE].amount - c->whole.side[NEW].amount;
	if (c->paired && c->whole.direction < 0)
		percent += ALONE_PERCENT * fmin(1, alone / f->side[BASE].amount);
	return percent;
}

static void take_finding(struct change *f, struct finding time)
{
	f->low = time.low;
	f->high = time.high;
	f->smallest = time.smallest;
	f->impact = f->growth = time.value;
	f->direction = time.direction;
	f->leaning = time.p < LIKELY ? ORDER(time.value, 0) : 0;
}

static void judge_one_sided(const struct judge *j, struct change *f)
{
	const struct comparison *c = j->comparison;
	const struct noise *n = &j->noise;
	size_t side = f->side[NEW].present ? NEW : BASE;
	const struct series *s = &f->side[side];
	double samples = n->period ? s->amount * n->runs[side] / n->period : INFINITY;
	f->leaning = ORDER(f->growth, 0);
	f->significant = f->direction || (c->has_calls && s->calls > 0);
	if (f->significant || samples >= FEW_SAMPLES)
		f->verdict = side == NEW ? IS_NEW : GONE;
	f->regression = f->direction > 0 && is_large(c, f) && !f->is_overhead;
	f->is_trivial = !is_large(c, f) && (c->unit || !has_many_calls(c, f, side));
}

/* Inlining takes calls from functions that had little time anyway. */
static bool is_trivial(const struct comparison *c, const struct change *f)
{
	double before = f->side[BASE].calls, after = f->side[NEW].calls;
	if (f->verdict != MORE_CALLS && f->verdict != FEWER_CALLS)
		return !is_large(c, f);
	if (!exceeds(fabs(after - before), before, TRIVIAL_PERCENT))
		return true;
	if (is_large(c, f))
		return false;
	return after < before ? c->unit || !has_many_calls(c, f, BASE) : !has_many_calls(c, f, NEW);
}

static void judge_function(struct judge *j, struct change *f)
{
	const struct comparison *c = j->comparison;
	struct noise *n = &j->noise;
	const struct series *before = &f->side[BASE], *after = &f->side[NEW];
	struct finding time = test_time(n, f, 1);
	take_finding(f, time);
	if (!c->unit)
		f->impact = after->calls - before->calls;
	if (!before->present || !after->present) {
		judge_one_sided(j, f);
		return;
	}

	int calls = test_calls(n, f);
	double calls_ratio = calls && before->calls > 0 ? after->calls / before->calls : 1;
	if (time.direction &&
	    (calls != time.direction || test_time(n, f, calls_ratio).direction == calls))
		f->verdict = time.direction > 0 ? SLOWER : FASTER;
	else if (calls)
		f->verdict = calls > 0 ? MORE_CALLS : FEWER_CALLS;
	f->significant = f->verdict != SAME;
	f->is_trivial = is_trivial(c, f);
	if (c->unit && (f->verdict == MORE_CALLS || f->verdict == FEWER_CALLS))
		f->impact = (calls_ratio - 1) * before->amount;

	if (f->is_overhead)
		return;
	bool too_slow = is_large(c, f) && exceeds(time.value, before->amount, tolerated_time(j, f));
	bool too_many = calls > 0 && (is_large(c, f) || has_many_calls(c, f, NEW)) &&
			exceeds(after->calls - before->calls, before->calls, c->limits->max_calls);
	f->regression = (time.direction > 0 && too_slow) || too_many;
	f->may_be_machine = !n->df && time.with_the_rest && !too_many;
	/* Suspect: it would pass as real if it were the only function tested. */
	if (!f->significant && too_slow && time.p < ALPHA)
		f->runs_needed = runs_to_see(n, time.value, time.smallest);
}

/* The gone function that a new one most probably was, going by their calls alone. */
static struct change *former_self(const struct comparison *c, const struct change *f)
{
	struct change *best = NULL;
	double calls = f->side[NEW].calls;
	vec_each (old, c->changes) {
		double had = old->side[BASE].calls;
		if (old->verdict == GONE && !old->moved_to && had <= 2 * calls &&
		    !exceeds(calls - had, had, c->limits->max_calls) &&
		    (!best || fabs(had - calls) < fabs(best->side[BASE].calls - calls)))
			best = old;
	}
	return best;
}

static void judge_new_calls(struct comparison *c)
{
	vec_each (f, c->changes) {
		if (f->verdict != IS_NEW || !has_many_calls(c, f, NEW) || f->is_overhead)
			continue;
		struct change *old = former_self(c, f);
		f->regression |= !old;
		if (old) {
			f->moved_from = old->moved_from = old->name;
			f->moved_to = old->moved_to = f->name;
		}
	}
}

/* A program that became slower throughout has no function that stands out from the rest. */
static void judge_whole(struct comparison *c, struct noise *n)
{
	struct change *w = &c->whole;
	double before = w->side[BASE].amount;
	take_finding(w, test_whole(n));
	w->significant = w->direction;
	if (w->significant)
		w->verdict = w->direction > 0 ? SLOWER : FASTER;
	bool too_slow = exceeds(w->growth, before, c->limits->max_time);
	w->regression = w->significant && too_slow;
	if (!w->significant && too_slow)
		w->runs_needed = runs_to_see(n, w->growth, w->smallest);

	double typical = TYPICAL_SHARE * (before + w->side[NEW].amount) / 2;
	if (typical <= 0)
		return;
	c->typical_smallest = smallest_in(n, typical) / typical;
	double tolerated = c->limits->max_time / 100 * before;
	if (tolerated > 0 && w->smallest > tolerated)
		c->runs_for_limit = runs_to_see(n, tolerated, w->smallest);
}

void judge_changes(struct comparison *c, const struct comparison *own)
{
	struct judge j = {.comparison = c};
	struct noise *n = &j.noise;
	noise_measure(n, c);
	vec_each (f, c->changes)
		j.layout_changed |= f->code == CODE_SHIFTED;
	judge_whole(c, n);
	vec_each (f, c->changes)
		judge_function(&j, f);
	if (own)
		judge_inclusive(c, own);
	else if (c->unit)
		judge_moves(c, n);
	double samples = c->whole.side[NEW].amount * n->runs[NEW];
	if (c->has_calls && (!c->unit || samples < FEW_SAMPLES_IN_ALL * n->period))
		judge_new_calls(c);
	noise_destroy(n);
}
