/* Growth that is spread over a function's callees. All of that function's callers have it in their
 * inclusive time too, so only the innermost is named. */
#include "diff/growth/growth.h"

double last_time(const struct growth *g, uint32_t function, bool inclusive)
{
	struct points points;
	return sweep_points(&g->sides[NEW], function, KIND_COST, inclusive, &points)
		       ? points.at[points.n - 1].value
		       : 0;
}

/* Of two functions that call each other, the one with less time is taken for the inner. */
static bool lies_in(const struct trend *t, const struct trend *sum)
{
	if (t->function == sum->function)
		return t != sum;
	return chain_has(t->callers, sum->function) &&
	       !(t->is_sum && chain_has(sum->callers, t->function) &&
		 (t->value > sum->value || (t->value == sum->value && t > sum)));
}

static bool is_beneath(const struct trend *t, const struct trend *sum)
{
	return is_notable(t) && t->function != WHOLE && t->kind != KIND_HEAP && lies_in(t, sum);
}

/* Whether the time beneath a function proves nothing new. Either proven rows have a third of its
 * rise, or most of that is in rows that could be thresholds, which a sum would smooth over. */
static bool is_accounted_for(const struct growth *g, const struct trend *sum)
{
	double proven = 0, abrupt = 0;
	vec_each (t, g->trends) {
		if (!is_beneath(t, sum) || (t->is_sum && t->shape != SHAPE_POWER))
			continue;
		if (t->shape == SHAPE_POWER)
			proven += t->kind == KIND_COST ? t->value : last_time(g, t->function, true);
		else if (t->shape == SHAPE_STEP || !t->curve.fits ||
			 t->curve.low > g->limits->max_growth)
			abrupt += last_time(g, t->function, false);
	}
	return 3 * proven > sum->curve.rise || 2 * abrupt > sum->curve.rise;
}

void drop_suspect(struct growth *g, uint32_t function)
{
	vec_each (t, g->trends)
		if (t->function == function && t->kind == KIND_COST && t->outcome == UNDECIDED)
			t->matters = false;
}

/* The innermost suspect that has most of a proven sum is its cause. If there is none, the sum is.
 */
static struct trend *find_heir(struct growth *g, struct trend *sum)
{
	struct trend *heir = sum;
	vec_each (t, g->trends)
		if (t->kind == KIND_COST && t->shape != SHAPE_POWER && t->outcome != STEP &&
		    2 * t->value > sum->value && is_beneath(t, heir) &&
		    (heir->is_sum || t->function != heir->function))
			heir = t;
	return heir;
}

/* The whole's time needs no row once a sum has one, or a function with most of it. Such a function
 * is what keeps a proven whole from failing, if it could be a threshold. But beside another
 * failure, the whole's growth is real, and is that function's. */
static void settle_whole(struct growth *g)
{
	struct trend *whole = vec_find(t, g->trends, t->function == WHOLE && t->kind == KIND_COST);
	if (!whole)
		return;
	bool hands_down = whole->outcome == TOO_FAST && leader(g, TOO_FAST);
	vec_each (t, g->trends) {
		if (t == whole || t->kind != KIND_COST || !is_notable(t) ||
		    (!t->is_sum && t->share <= 50))
			continue;
		if (hands_down && t->outcome == UNDECIDED)
			t->outcome = TOO_FAST;
		if (is_notable(whole) && t->outcome <= whole->outcome)
			whole->matters = false;
	}
}

void growth_choose_time_sums(struct growth *g)
{
	bool *stays = mem_zero(g->trends.n, sizeof *stays);
	vec_each (sum, g->trends) {
		if (!is_time_sum(sum) || !sum->matters || sum->shape != SHAPE_POWER ||
		    is_accounted_for(g, sum))
			continue;
		struct trend *heir = find_heir(g, sum);
		heir->outcome = heir->outcome == AS_IN_BASE ? AS_IN_BASE : sum->outcome;
		stays[heir - g->trends.at] = true;
	}
	for (size_t i = 0; i < g->trends.n; i++)
		if (stays[i])
			drop_suspect(g, g->trends.at[i].function);
	vec_keep(t, g->trends, stays[t - g->trends.at] || !is_time_sum(t));
	free(stays);
	settle_whole(g);
}
