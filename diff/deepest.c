/* Inclusive time. When a function slows, so do all its callers; only the deepest is worth naming.
 */
#include <math.h>

#include "diff/judge.h"

/* What a function's callees account for. */
struct share {
	double growth, largest;
	uint32_t deepest; /* 1 + the index of the function that is named in its place; or 0 */
};

/* A function that is new or took over work has callees that are no slower for that. */
static void take_own_verdicts(struct comparison *c, const struct comparison *own,
			      const bool *is_cause)
{
	for (size_t i = 0; i < c->changes.n; i++) {
		struct change *f = &c->changes.at[i];
		const struct change *self = &own->changes.at[i];
		if (is_one_sided(f)) {
			f->regression = self->regression || is_cause[i];
			f->runs_needed = self->runs_needed;
		}
		if (self->verdict == MOVED) {
			f->verdict = MOVED;
			f->significant = true;
			f->regression = false;
			f->runs_needed = self->runs_needed;
			f->impact = self->impact;
			f->group = self->group;
		}
		if (self->called_by)
			f->called_by = arena_string(&c->arena, self->called_by);
		if (self->moved_to) {
			f->moved_from = arena_string(&c->arena, self->moved_from);
			f->moved_to = arena_string(&c->arena, self->moved_to);
		}
	}
}

static int severity(const struct change *f)
{
	return f->regression || f->excuse ? 2 : f->significant || f->runs_needed;
}

static uint32_t deepest_of(const struct share *shares, uint32_t i)
{
	while (shares[i].deepest)
		i = shares[i].deepest - 1;
	return i;
}

/* A callee stands in for its caller only if the verdict is no milder for that. In a cycle of calls
 * the last one is left, as all its callees lead back to it. */
static void explain(struct comparison *c, struct share *shares, uint32_t i,
		    const struct keyed *calls, size_t n)
{
	const struct change *f = &c->changes.at[i];
	struct share share = {0};
	for (const struct keyed *k = calls; k < calls + n; k++) {
		const struct call *call = &c->graph.calls.at[k->value];
		const struct change *callee = change_of(c, call->callee);
		if (!callee || callee->leaning != f->leaning)
			continue;
		uint32_t deepest = deepest_of(shares, (uint32_t)(callee - c->changes.at));
		const struct change *named = &c->changes.at[deepest];
		double growth = (call->total[NEW] - call->total[BASE]) * f->leaning;
		if (deepest == i || named->verdict == MOVED || severity(named) < severity(f))
			continue;
		share.growth += growth;
		if (growth > share.largest)
			share = (struct share){share.growth, growth, deepest + 1};
	}
	if (2 * share.growth > fabs(f->growth))
		shares[i] = share;
}

static bool may_be_explained(const struct change *f, const struct change *self)
{
	bool by_time = f->verdict == SLOWER || f->verdict == FASTER || f->runs_needed;
	return by_time && f->verdict != MOVED && !self->regression && self->direction != f->leaning;
}

/* The deepest function to allocate is often a wrapper, so a caller that is a cause stays. Returns
 * an array from malloc, by index. */
static bool *find_causes(const struct comparison *own)
{
	bool *is_cause = mem_zero(own->changes.n, sizeof *is_cause);
	vec_each (f, own->changes)
		if (own->heap && f->lead)
			is_cause[f->lead - 1] = true;
	return is_cause;
}

void judge_inclusive(struct comparison *c, const struct comparison *own)
{
	bool *is_cause = find_causes(own);
	take_own_verdicts(c, own, is_cause);
	const struct graph *g = &c->graph;
	struct keyed *by_caller = vec_order(call, g->calls, call->caller);

	struct share *shares = mem_zero(c->changes.n, sizeof *shares);
	for (size_t first = 0, end = 0; first < g->calls.n; first = end) {
		while (end < g->calls.n && by_caller[end].key == by_caller[first].key)
			end++;
		const struct change *self = change_of(own, (uint32_t)by_caller[first].key);
		uint32_t i = self ? (uint32_t)(self - own->changes.at) : 0;
		if (self && may_be_explained(&c->changes.at[i], self) && !is_cause[i])
			explain(c, shares, i, by_caller + first, end - first);
	}
	for (uint32_t i = 0; i < c->changes.n; i++) {
		struct change *f = &c->changes.at[i];
		if (!shares[i].deepest)
			continue;
		f->explained_by = c->changes.at[deepest_of(shares, i)].name;
		f->significant = f->regression = false;
		f->runs_needed = 0;
		f->excuse = NO_EXCUSE;
	}
	free_all(shares, by_caller, is_cause);
}
