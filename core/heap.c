/* From a ledger's samples to the profile's heap measures. */
#include <float.h>
#include <math.h>

#include "core/ledger.h"

/* No measure passes this, so that figures from a damaged source cannot overflow. */
#define MOST_WEIGHT (1ULL << 62)

/* What one stack gets of its account's figure. */
struct share {
	stack_id stack;
	uint64_t samples;
	double own;      /* of its group */
	double tracked;  /* the part of own that is from the very blocks that had this stack */
	double stand_in; /* for groups like its own that happen to have no stack */
	double group;    /* the whole of its group */
	/* Variances: its part of that of its group's whole, and that of the group's division. */
	double of_group, of_division;
};

/* One account's samples, for one measure. */
struct sharing {
	const struct ledger *ledger;
	enum measure_id measure;
	VEC(struct share) shares;
	struct estimate tracked; /* of all its groups */
	double own, stand_in;    /* of all the shares */
	double unplaced_squares; /* over the groups, of what none of their own stacks got */
};

static struct estimate estimate_of(const struct sharing *s, const struct history *h)
{
	const struct measure *m = &empty_measures[s->measure];
	const struct level *level = m->is_held ? &h->live : &h->allocated;
	struct estimate e = measure_is_bytes(m) ? level->bytes : level->blocks;
	if (s->measure == MEASURE_PEAK_BYTES)
		e = h->held.peak == s->ledger->peaks ? h->held.at_peak : h->held.now;
	return (struct estimate){MAX(e.value, 0), MAX(e.variance, 0),
				 MIN(MAX(e.tracked, 0), MAX(e.value, 0)), e.samples};
}

/* From 0 to 1: the mean size of a group's blocks that got no stack, over that of those that did.
 * Large blocks nearly always get one, and say little of who made much smaller ones. */
static double likeness(const struct ledger *l, const struct depth_group *g)
{
	double bytes = 0, blocks = 0;
	for (uint32_t i = g->last_path; i; i = l->paths.at[i - 1].earlier) {
		bytes += l->paths.at[i - 1].sampled.allocated.bytes.tracked;
		blocks += l->paths.at[i - 1].sampled.allocated.blocks.tracked;
	}
	double bare_bytes = g->tracked.allocated.bytes.value - bytes,
	       bare_blocks = g->tracked.allocated.blocks.value - blocks;
	return bare_blocks > 0 && bytes > 0 ? MIN(bare_bytes / bare_blocks * blocks / bytes, 1) : 1;
}

/* The variance of a stack's part of a group whose whole is known, from that of its own samples.
 * Even a group's only stack may have to share it with one that was missed, by about one sample. */
static double variance_of_part(struct estimate all, double part, double variance)
{
	return square(1 - part) * variance + square(part) * (all.variance - variance) +
	       part * square(all.variance / all.value);
}

static void add_group(struct sharing *s, const struct depth_group *g)
{
	struct estimate tracked = estimate_of(s, &g->tracked), sampled = {0};
	s->tracked.value += tracked.value;
	s->tracked.variance += tracked.variance;
	size_t first = s->shares.n;
	for (uint32_t i = g->last_path; i; i = s->ledger->paths.at[i - 1].earlier) {
		const struct path *path = &s->ledger->paths.at[i - 1];
		struct estimate e = estimate_of(s, &path->sampled);
		sampled.value += e.value;
		sampled.variance += e.variance;
		sampled.tracked += e.tracked;
		if (e.value > 0)
			vec_push(s->shares, (struct share){path->stack, e.samples, e.value,
							   e.tracked, .of_division = e.variance});
	}
	/* The variance of a sum of samples, over the sum, is about the weight of one. So a group of
	 * this size could expect so many stacks, and had that chance of getting any. */
	double expected =
		sampled.variance > 0 ? tracked.value * sampled.value / sampled.variance : INFINITY;
	double chance = MAX(-expm1(-expected), 1e-9);
	/* Each stack keeps its own blocks. Those without a stack go to the stacks that were taken
	 * by chance, up to a few times what those were meant to stand for. The rest goes to all
	 * of the group's stacks as far as the blocks are alike, and otherwise to other groups. */
	enum { MOST_STRETCH = 3 };
	double meant = sampled.value - sampled.tracked,
	       bare = MAX(tracked.value - sampled.tracked, 0);
	double stretch = meant > 0 ? MIN(bare / meant, MOST_STRETCH) : 0;
	double placed = sampled.tracked + meant * stretch;
	double guessed = MAX(tracked.value - placed, 0) * likeness(s->ledger, g);
	double kept = MIN(tracked.value, placed + guessed);
	s->unplaced_squares += square(tracked.value - kept);
	for (size_t i = first; i < s->shares.n; i++) {
		struct share *share = &s->shares.at[i];
		double part = (share->tracked + (share->own - share->tracked) * stretch) /
			      MAX(placed, DBL_MIN);
		share->own = kept * part;
		share->stand_in = share->own * (1 / chance - 1);
		share->group = tracked.value;
		share->of_group = tracked.variance * part;
		share->of_division = square(kept / sampled.value) *
					     variance_of_part(sampled, part, share->of_division) +
				     square(guessed) * part;
		s->own += share->own;
		s->stand_in += share->stand_in;
	}
}

static void charge(const struct sharing *s, stack_id stack, context_id context, struct cost cost)
{
	struct profile *p = s->ledger->profile;
	uint64_t room = MOST_WEIGHT - MIN(p->measures[s->measure].weight, MOST_WEIGHT);
	cost.weight = MIN(cost.weight, room);
	if (cost.weight)
		profile_add_to(p, s->measure, stack, context, cost);
}

static uint64_t rounded(double value)
{
	return (uint64_t)MIN(value + 0.5, (double)MOST_WEIGHT);
}

static stack_id unsampled_stack(struct profile *p, const struct account *a)
{
	return profile_push(p, profile_push(p, 0, profile_marker(p, MARKER_UNSAMPLED)), a->site);
}

/* Groups that were sure to get a stack say nothing of the callers of those that got none. */
static void add_unplaced(struct sharing *s, const struct account *a)
{
	double rest = s->tracked.value - s->own;
	if (s->stand_in > 0 || rest < 1)
		return;
	double variance = s->tracked.variance - vec_sum(double, share, s->shares, share->of_group);
	vec_push(s->shares, (struct share){unsampled_stack(s->ledger->profile, a), .own = rest,
					   .group = rest, .of_group = MAX(variance, 0)});
	s->own += rest;
}

static void charge_account(struct sharing *s, const struct account *a)
{
	bool is_held = empty_measures[s->measure].is_held;
	uint64_t total = is_held                             ? rounded(s->tracked.value)
			 : s->measure == MEASURE_ALLOCATIONS ? a->count
							     : a->bytes;
	double variance = is_held ? s->tracked.variance : 0;
	/* A stride or two of live blocks can go untracked, and then add nothing to that. */
	if (s->measure == MEASURE_LIVE_BYTES)
		variance += square((double)a->heaviest);
	if (s->measure == MEASURE_PEAK_BYTES)
		variance = peak_variance(&s->ledger->peak, a, s->tracked);
	if (total && s->own <= 0)
		charge(s, unsampled_stack(s->ledger->profile, a), a->context,
		       (struct cost){total, .variance = (float)variance});
	if (s->own <= 0)
		return;
	add_unplaced(s, a);
	double stackless = s->stand_in > 0 ? MAX(s->tracked.value - s->own, 0) : 0;
	/* What has no group, or no stack in its group, may belong to any of the stacks. */
	double anywhere = square((double)total - s->tracked.value) + s->unplaced_squares,
	       so_far = 0;
	/* The shares also bear the variance of the groups that have none. */
	double of_groups = vec_sum(double, share, s->shares, share->of_group);
	uint64_t given = 0;
	vec_each (share, s->shares) {
		double more = stackless > 0 ? stackless * share->stand_in / s->stand_in : 0;
		double part = (share->own + more) / (s->own + stackless);
		so_far += part;
		bool is_last = share == s->shares.at + s->shares.n - 1;
		uint64_t upto = is_last ? total : MIN(rounded((double)total * so_far), total);
		double of_tracking =
			variance * (of_groups > 0 ? share->of_group / of_groups : part);
		/* An exact total takes the noise out of a group as far as that group is all of it.
		 */
		double of_group =
			is_held ? 0 : share->of_group * (1 - share->group / s->tracked.value);
		double of_stacks = of_group + share->of_division + square(more) + anywhere * part;
		charge(s, share->stack, a->context,
		       (struct cost){upto - given, share->samples, (float)of_tracking,
				     (float)of_stacks});
		given = upto;
	}
}

static bool holds_at_peak(const struct ledger *l, const struct account *a)
{
	struct sharing s = {l, .measure = MEASURE_PEAK_BYTES};
	for (uint32_t i = a->last_group; i; i = l->groups.at[i - 1].earlier)
		if (estimate_of(&s, &l->groups.at[i - 1].tracked).value > 0)
			return true;
	return false;
}

void ledger_charge(struct ledger *l)
{
	peak_offer(l);
	vec_each (b, l->blocks) {
		if (b->group)
			add_sample(&l->groups.at[b->group - 1].tracked.live, b, b->weight);
		if (b->path)
			add_sample(&l->paths.at[b->path - 1].sampled.live, b, b->stack_weight);
	}
	vec_each (a, l->accounts)
		l->peak.holders_bytes += holds_at_peak(l, a) ? (double)a->bytes : 0;
	vec_each (a, l->accounts) {
		for (enum measure_id id = FIRST_HEAP_MEASURE; id <= LAST_HEAP_MEASURE; id++) {
			struct sharing s = {l, .measure = id};
			for (uint32_t i = a->last_group; i; i = l->groups.at[i - 1].earlier)
				add_group(&s, &l->groups.at[i - 1]);
			charge_account(&s, a);
			free(s.shares.at);
		}
	}
}

/* ---- Withholding ---- */

void profile_withhold_heap(struct profile *p, const bool *partial)
{
	for (enum measure_id id = FIRST_HEAP_MEASURE; id <= LAST_HEAP_MEASURE; id++) {
		struct measure old = p->measures[id];
		measure_forget(&p->measures[id]);
		vec_each (t, old.tallies) {
			bool hides = partial[stack_site(p, t->stack)->module->id];
			stack_id stack =
				hides ? profile_push(p, 0, profile_marker(p, MARKER_WITHHELD))
				      : t->stack;
			profile_add_to(p, id, stack, t->context, t->cost);
		}
		measure_destroy(&old);
	}
}

void profile_withhold_held(struct profile *p)
{
	for (enum measure_id id = FIRST_HEAP_MEASURE; id <= LAST_HEAP_MEASURE; id++)
		if (empty_measures[id].is_held)
			measure_destroy(&p->measures[id]);
	p->flags &= ~(uint64_t)PROF_HAS_HELD;
}
