/* Putting the judged changes in order, worst first. */
#include <math.h>

#include "diff/judge.h"

/* So few are quicker to read than a line about them. */
enum { FEW_TRIVIAL = 3 };

static int rank_of(const struct change *f)
{
	if (f->lead || f->regression)
		return !f->lead && f->may_be_machine;
	if (f->runs_needed)
		return 2;
	return !f->significant ? 6 : f->is_trivial ? 5 : f->verdict == MOVED ? 4 : 3;
}

/* Inlining takes calls from functions that had little time anyway. */
static bool is_trivial(const struct comparison *c, const struct change *f)
{
	double before = f->side[BASE].calls, after = f->side[NEW].calls;
	if ((f->verdict == MORE_CALLS || f->verdict == FEWER_CALLS) && !f->direction &&
	    !exceeds(fabs(after - before), before, c->limits->max_calls))
		return true;
	size_t side = after > before ? NEW : BASE;
	return !is_large(c, f) && (!has_many_calls(c, f, side) || (c->unit && side == BASE));
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	bool moved = a->verdict == MOVED && b->verdict == MOVED;
	const int orders[] = {
		ORDER(rank_of(a), rank_of(b)),
		ORDER(b->lead_impact, a->lead_impact),
		ORDER(a->lead, b->lead),
		ORDER(a->cause != NULL, b->cause != NULL),
		ORDER(b->impact, a->impact),
		moved ? ORDER(a->group, b->group) : 0,
		moved ? ORDER(a->growth, b->growth) : 0,
		ORDER(b->side[NEW].calls - b->side[BASE].calls,
		      a->side[NEW].calls - a->side[BASE].calls),
		strcmp(a->name, b->name),
		strcmp(a->module, b->module),
		strcmp(a->source, b->source),
	};
	const int *first_apart = array_find(order, orders, *order);
	return first_apart ? *first_apart : ORDER(b->side[BASE].amount, a->side[BASE].amount);
}

void rank_changes(struct comparison *c)
{
	vec_each (f, c->changes) {
		f->is_trivial = f->significant && !f->regression && !f->lead && !f->runs_needed &&
				is_trivial(c, f);
		if (f->regression && !f->lead)
			f->lead_impact = f->impact;
		c->regressions += f->regression && !f->cause;
		c->undecided += f->runs_needed > 0;
		c->moved += f->verdict == MOVED;
		c->priced += f->excuse == AS_PRICE;
		c->trivial += f->is_trivial;
	}
	if (c->trivial <= FEW_TRIVIAL || c->limits->all) {
		c->trivial = 0;
		vec_each (f, c->changes)
			f->is_trivial = false;
	}
	vec_sort(c->changes, compare_changes);
	index_changes(c);
}

bool has_regression(const struct comparison *c)
{
	return c->regressions || c->whole.regression || c->waiting.regression;
}
