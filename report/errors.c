/* The errors of the heap's estimates.
 *
 * A row's variance comes from the stacks that it was seen on. It says nothing of a call path that
 * no sample took, so any row that could lie on such a path is given a further error. */
#include <math.h>

#include "report/steps.h"

/* With this many strides added to two deviations, the error also holds for a row of few samples. */
enum { UNSEEN_STRIDES = 2 };

/* Under --mine, the stack decides whose a cost is unless the allocating function is the user's. */
static bool is_placed_by_stack(const struct report *r, const struct tally *t)
{
	site_id site = r->profile->frames.at[t->stack].site;
	return view_has(r->view, OPT_MINE) && !r->functions.at[r->function_of[site]].is_mine;
}

float self_variance(const struct report *r, const struct tally *t)
{
	bool adds = t->cost.stack_variance > 0 && is_placed_by_stack(r, t);
	return t->cost.variance + (adds ? t->cost.stack_variance : 0);
}

/* About how much lay between one of a cost's samples and the next. That is their variance over
 * their sum, or else their mean weight, unless the variance shows that they were all but certain.
 */
static double stride_of(const struct cost *c)
{
	double weight = MAX((double)c->weight, 1), variance = c->variance + c->stack_variance;
	return MAX(variance / weight, MIN(weight / (double)MAX(c->samples, 1), sqrt(variance)));
}

static double unseen_weight(const struct report *r, bool of_self)
{
	double weight = 0, variance = 0, callerless = 0;
	vec_each (t, r->measure->tallies) {
		if (of_self && !is_placed_by_stack(r, t))
			continue;
		weight += (double)t->cost.weight;
		variance += (double)t->cost.weight * stride_of(&t->cost);
		callerless +=
			stack_is_callerless(r->profile, t->stack) ? (double)t->cost.weight : 0;
	}
	return MIN(callerless + UNSEEN_STRIDES * variance / MAX(weight, 1), weight);
}

void find_unseen(struct report *r)
{
	r->self_unseen = unseen_weight(r, !view_splits_by_stack(r->view));
	r->total_unseen = unseen_weight(r, false);
}

/* The stacks' figures add up to the whole, so a row is as sure as the whole and the other rows are.
 */
static double sampling_error(const struct report *r, double variance)
{
	double of_others = MAX(r->all.variance + r->all.stack_variance - variance, 0);
	return 2 * sqrt(MIN(variance, of_others + r->all.variance));
}

double report_self_error(const struct report *r, const struct profrec *row)
{
	return sampling_error(r, row->self_variance) + r->self_unseen;
}

/* A total lies between the row's own figure and the whole. */
double report_total_error(const struct report *r, const struct profrec *row)
{
	double total = (double)row->total;
	double room = MAX((double)r->all.weight - total, total - (double)row->self.weight);
	return sampling_error(r, row->total_variance) +
	       MAX(MIN(r->total_unseen, room), r->self_unseen);
}
