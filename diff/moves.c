/* Time that moved. A function that lost time is tied to each that gained and can have taken over
 * its work, and its loss is shared out among those. So no more moves than was lost, and a speed-up
 * cannot pay for a slow-down in an unrelated function. */
#include <math.h>

#include "diff/judge.h"

enum {
	MAX_VISITS = 256,   /* in looking for one function's callers */
	SHARING_ROUNDS = 50 /* each brings the shares nearer to even */
};

struct tie {
	uint32_t loser, gainer; /* by index in the changes */
	double share;           /* of the loss */
};

struct mover {
	struct comparison *comparison;
	struct change *all;
	VEC(struct tie) ties;
	struct map tied;
	bool *is_tied;     /* by index */
	uint32_t *visited; /* by key: 1 + the last function whose callers were found there */
};

static int leaning_of(const struct change *f)
{
	return f->is_overhead ? 0 : f->leaning;
}

static bool may_be_edited(const struct change *f)
{
	return f->code < CODE_SAME;
}

/* Unless one of the two changed beyond doubt, there is no move to speak of. */
static void tie(struct mover *m, const struct change *a, const struct change *b)
{
	if (leaning_of(a) * leaning_of(b) >= 0 || (!a->direction && !b->direction))
		return;
	struct tie t = {(uint32_t)((a->leaning < 0 ? a : b) - m->all),
			(uint32_t)((a->leaning < 0 ? b : a) - m->all), 1};
	if (!(*map_slot(&m->tied, t.loser, t.gainer))++)
		vec_push(m->ties, t);
	m->is_tied[t.loser] = m->is_tied[t.gainer] = true;
}

/* Work passes between a function and a caller whose code changed. The way up leads through what
 * was itself inlined or split off, or takes next to no time. */
static void tie_to_callers(struct mover *m, const struct change *f)
{
	const struct comparison *c = m->comparison;
	uint32_t queue[MAX_VISITS] = {f->key}, mark = (uint32_t)(f - m->all) + 1;
	m->visited[f->key] = mark;
	for (size_t at = 0, end = 1; at < end; at++) {
		each_caller (call, &c->graph, queue[at]) {
			if (m->visited[call->caller] == mark)
				continue;
			m->visited[call->caller] = mark;
			const struct change *caller = change_of(c, call->caller);
			if (caller && may_be_edited(caller))
				tie(m, caller, f);
			if (end < MAX_VISITS &&
			    (!caller || is_one_sided(caller) || !is_large(c, caller)))
				queue[end++] = call->caller;
		}
	}
}

static bool may_share_a_caller(const struct graph *g, const struct change *a,
			       const struct change *b)
{
	each_caller (of_a, g, a->key)
		each_caller (of_b, g, b->key)
			if (of_a->caller == of_b->caller)
				return true;
	return g->names[a->key].first == g->names[a->key + 1].first;
}

/* Every function that is new may have replaced every one that is gone. */
static void tie_to_replaced(struct mover *m, const struct change *f)
{
	vec_each (other, m->comparison->changes)
		if (is_one_sided(other) && may_be_edited(other))
			tie(m, f, other);
}

/* With no better evidence, a function that is new or gone was split from, or merged into, the one
 * that is called from the same place and whose change is nearest in size. */
static void tie_to_sibling(struct mover *m, const struct change *f)
{
	const struct comparison *c = m->comparison;
	const struct change *best = NULL;
	vec_each (other, c->changes)
		if (leaning_of(other) == -f->leaning && may_be_edited(other) &&
		    (!best || fabs(other->growth + f->growth) < fabs(best->growth + f->growth)) &&
		    may_share_a_caller(&c->graph, f, other))
			best = other;
	if (best)
		tie(m, f, best);
}

static bool came_or_went(const struct comparison *c, const struct change *f)
{
	return leaning_of(f) && is_one_sided(f) && may_be_edited(f) && is_large(c, f);
}

/* Shares each loss so that its gainers are covered as evenly as the ties allow: a tie grows in
 * each round if its gainer got less than the others. Returns, by index, all that each function
 * gives or is offered; from malloc. */
static double *share_losses(struct mover *m)
{
	size_t n = m->comparison->changes.n;
	double *sums = mem_zero(n, sizeof *sums);
	for (int round = 0; round <= SHARING_ROUNDS; round++) {
		vec_each (t, m->ties)
			t->share *= round ? m->all[t->gainer].growth / sums[t->gainer] : 1;
		vec_each (t, m->ties)
			sums[t->loser] = sums[t->gainer] = 0;
		vec_each (t, m->ties)
			sums[t->loser] += t->share;
		vec_each (t, m->ties) {
			t->share *= -m->all[t->loser].growth / sums[t->loser];
			sums[t->gainer] += t->share;
		}
	}
	vec_each (t, m->ties)
		sums[t->loser] = -m->all[t->loser].growth;
	return sums;
}

/* A function together with its part of each of its partners. */
struct union_of {
	struct change sum;
	const struct tie *main; /* along which most moved */
};

static void add_part(struct comparison *c, struct change *sum, const struct change *f, double part)
{
	for (size_t side = 0; side < SIDES; side++) {
		const struct series *s = &f->side[side];
		struct series *to = &sum->side[side];
		size_t runs = c->sides[side].runs.n;
		if (!to->amounts)
			to->amounts = arena_alloc(&c->arena, runs * sizeof *to->amounts);
		to->amount += part * s->amount;
		to->variance += square(part) * s->variance;
		for (size_t run = 0; run < runs; run++)
			to->amounts[run] += part * (s->amounts ? s->amounts[run] : s->amount);
	}
}

static void name_pair(struct mover *m, struct change *f, const struct tie *t)
{
	f->moved_from = m->all[t->loser].name;
	f->moved_to = m->all[t->gainer].name;
	f->group = (uint32_t)(t - m->ties.at) + 1;
}

static struct balance *weigh(struct mover *m, struct noise *n, const double *sums)
{
	struct comparison *c = m->comparison;
	struct balance *balances = mem_zero(c->changes.n, sizeof *balances);
	struct union_of **unions = mem_zero(c->changes.n, sizeof(struct union_of *));
	vec_each (t, m->ties) {
		double moved = t->share * fmin(1, m->all[t->gainer].growth / sums[t->gainer]);
		const uint32_t ends[] = {t->loser, t->gainer};
		for (size_t i = 0; i < COUNT_OF(ends) && moved > 0; i++) {
			uint32_t own = ends[i], partner = ends[!i];
			if (!is_large(c, &m->all[own]))
				continue;
			if (!unions[own]) {
				unions[own] = arena_alloc(&c->arena, sizeof **unions);
				add_part(c, &unions[own]->sum, &m->all[own], 1);
			}
			add_part(c, &unions[own]->sum, &m->all[partner], t->share / sums[partner]);
			balances[own].moved += moved;
			if (moved > balances[own].main_pair) {
				balances[own].main_pair = moved;
				unions[own]->main = t;
			}
		}
	}
	for (size_t i = 0; i < c->changes.n; i++)
		if (unions[i] && 2 * balances[i].moved >= fabs(m->all[i].growth))
			name_pair(m, &m->all[i], unions[i]->main);
	for (size_t i = 0; i < c->changes.n; i++)
		if (unions[i])
			balances[i].rest = test_time(n, &unions[i]->sum, 1);
	free(unions);
	return balances;
}

struct balance *find_moves(struct comparison *c, struct noise *n)
{
	struct mover m = {c, c->changes.at, .is_tied = mem_zero(c->changes.n, sizeof *m.is_tied),
			  .visited = mem_zero(c->graph.keys, sizeof *m.visited)};
	vec_each (f, c->changes) {
		if (leaning_of(f))
			tie_to_callers(&m, f);
		if (came_or_went(c, f))
			tie_to_replaced(&m, f);
	}
	vec_each (f, c->changes)
		if (came_or_went(c, f) && !m.is_tied[f - m.all])
			tie_to_sibling(&m, f);
	double *sums = share_losses(&m);
	struct balance *balances = weigh(&m, n, sums);
	free_all(sums, m.is_tied, m.visited, m.ties.at);
	map_destroy(&m.tied);
	return balances;
}
