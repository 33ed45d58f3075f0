/* Naming the cause of growth from the call tree: the deepest function of the user's own through
 * which the growth comes, and not also the time that stayed as it was. */
#include <math.h>

#include "diff/judge.h"

#define WHOLE UINT32_MAX /* in the place of a key: the time of all functions */
/* Growth comes through a function if its own figure is right to within this part. */
#define MARGIN (1.0 / 3)

/* The part of some time that has a given function on its stack. */
struct passage {
	double amount[SIDES];
	double direct[SIDES]; /* the part of that in what it calls itself */
	double depth;         /* summed, by the new amount */
	size_t counted; /* 1 + the last node that was added, as a recursive function counts once */
};

struct tracer {
	struct comparison *comparison;
	const struct comparison *inclusive; /* its changes are in the same order */
	struct passage *through;            /* by key */
	struct passage all;
};

static double growth_of(const double *amount)
{
	return amount[NEW] - amount[BASE];
}

static void add_node(struct passage *p, const struct node *leaf, size_t number, uint32_t depth)
{
	if (p->counted == number)
		return;
	p->counted = number;
	p->amount[BASE] += leaf->own[BASE];
	p->amount[NEW] += leaf->own[NEW];
	p->depth += leaf->own[NEW] * depth;
}

/* Finds the passages of the own time of the function with that key. */
static void trace(struct tracer *t, uint32_t key)
{
	const struct comparison *c = t->comparison;
	const struct node *tree = c->graph.tree.at;
	memset(t->through, 0, c->graph.keys * sizeof *t->through);
	t->all = (struct passage){0};
	for (size_t leaf = 1; leaf <= c->graph.tree.n; leaf++) {
		const struct node *node = &tree[leaf - 1];
		const struct change *f = change_of(c, node->key);
		if (!f || f->is_overhead || (key != WHOLE && node->key != key) ||
		    node->own[BASE] + node->own[NEW] == 0)
			continue;
		add_node(&t->all, node, leaf, 0);
		for (int side = 0; node->caller && side < SIDES; side++)
			t->through[tree[node->caller - 1].key].direct[side] += node->own[side];
		for (size_t at = leaf; at; at = tree[at - 1].caller)
			add_node(&t->through[tree[at - 1].key], node, leaf, tree[at - 1].depth);
	}
}

static bool is_the_growth(const struct tracer *t, const double *amount)
{
	double growth = growth_of(t->all.amount);
	return growth > 0 && fabs(growth_of(amount) - growth) <= MARGIN * growth;
}

static bool carries_growth(const struct tracer *t, uint32_t key)
{
	return is_the_growth(t, t->through[key].amount);
}

/* Whether the rest of the time in wider is proven not to have grown as the part in narrower did. */
static bool singles_out(const struct tracer *t, const struct passage *narrower,
			const struct passage *wider)
{
	double before = wider->amount[BASE] - narrower->amount[BASE];
	double after = wider->amount[NEW] - narrower->amount[NEW];
	double if_even = before * wider->amount[NEW] / fmax(wider->amount[BASE], 1e-300);
	return after - before < (1 - MARGIN) * (if_even - before) && after >= 0 &&
	       is_beyond_sampling(t->comparison, after, if_even);
}

static struct change *inclusive_of(const struct tracer *t, const struct change *f)
{
	return &t->inclusive->changes.at[f - t->comparison->changes.at];
}

static bool has_grown(const struct tracer *t, const struct change *f)
{
	return inclusive_of(t, f)->leaning > 0;
}

/* The user's functions that carry the growth that was traced, deepest first. */
static size_t list_carriers(const struct tracer *t, struct keyed *found, bool only_grown)
{
	const struct comparison *c = t->comparison;
	size_t n = 0;
	for (uint32_t key = 0; key < c->graph.keys; key++) {
		const struct change *f = change_of(c, key);
		const struct passage *p = &t->through[key];
		if (f && f->is_mine && (!only_grown || has_grown(t, f)) && carries_growth(t, key))
			found[n++] = (struct keyed){
				~(uint64_t)(ldexp(p->depth / p->amount[NEW], 16)), key};
	}
	sort_keyed(found, n);
	return n;
}

/* The name of the one function whose own calls of the traced one carry its growth; or NULL. */
static const char *growing_caller(const struct tracer *t, uint32_t key)
{
	const struct comparison *c = t->comparison;
	const struct change *found = NULL;
	size_t n = 0;
	each_caller (call, &c->graph, key) {
		if (call->caller != key && is_the_growth(t, t->through[call->caller].direct)) {
			found = change_of(c, call->caller);
			n++;
		}
	}
	if (n != 1 || !found || !found->is_mine)
		return NULL;
	const double *direct = t->through[found->key].direct;
	/* It was picked for how it grew, so mere growth proves too little. */
	double least = direct[BASE] + MARGIN * growth_of(t->all.amount);
	return is_beyond_sampling(c, least, direct[NEW]) ? found->name : NULL;
}

/* Climbs from a function that grew. A caller is the better cause if the one below is not the
 * user's, or if it alone among the callers asks for more, or if its code changed and that of the
 * one below did not. The climb ends at code that changed. */
static struct change *cause_of(struct tracer *t, struct change *f, struct change *of_whole,
			       struct keyed *carriers)
{
	trace(t, f->key);
	struct change *cause = f;
	/* The frames that led to hidden kernel time are not known, and the cause may be among them.
	 */
	size_t n = f->is_accounted ? 0 : list_carriers(t, carriers, !t->comparison->heap);
	for (size_t i = 0; i < n && !(cause->is_mine && cause->code == CODE_CHANGED); i++) {
		struct change *caller = change_of(t->comparison, (uint32_t)carriers[i].value);
		enum code code = t->comparison->graph.names[caller->key].code;
		bool is_better = !cause->is_mine || (caller == of_whole && cause == f) ||
				 (code == CODE_CHANGED && cause->code >= CODE_SAME) ||
				 singles_out(t, &t->through[caller->key], &t->through[cause->key]);
		/* Exact growth can be lost in the error of its cause's total. Those above are not
		 * to blame. */
		if (is_better && !has_grown(t, caller))
			break;
		cause = is_better ? caller : cause;
	}
	/* Nothing tells a wrapper of malloc from a function that is at fault itself. */
	if (t->comparison->heap && cause == f)
		f->called_by = growing_caller(t, f->key);
	return cause;
}

/* NULL unless the whole is slower, and in only one part of the program. */
static struct change *cause_of_whole(struct tracer *t, struct keyed *carriers)
{
	if (t->comparison->whole.verdict != SLOWER)
		return NULL;
	trace(t, WHOLE);
	if (!list_carriers(t, carriers, true) ||
	    !singles_out(t, &t->through[carriers->value], &t->all))
		return NULL;
	return change_of(t->comparison, (uint32_t)carriers->value);
}

/* A function that ends in a tail call is on none of its callee's stacks. This finds a new one whose
 * calls account for the extra calls of a function that carries the traced growth; or NULL. */
static struct change *new_tail_caller(const struct tracer *t)
{
	const struct comparison *c = t->comparison;
	for (uint32_t key = 0; key < c->graph.keys; key++) {
		const struct change *callee = change_of(c, key);
		if (!callee || callee->calls_direction <= 0 || !carries_growth(t, key))
			continue;
		double extra = callee->side[NEW].calls - callee->side[BASE].calls;
		each_caller (call, &c->graph, key) {
			struct change *f = change_of(c, call->caller);
			if (f && f->is_mine && f->verdict == IS_NEW && call->total[NEW] == 0 &&
			    fabs(f->side[NEW].calls - extra) <= MARGIN * extra)
				return f;
		}
	}
	return NULL;
}

/* The row has the function's names, which last as long as the comparison, and inclusive figures. */
static struct change lead_row(const struct change *f, const struct change *total, uint32_t lead)
{
	struct change row = {f->name,
			     f->module,
			     f->source,
			     f->key,
			     f->former_name,
			     .side = {total->side[BASE], total->side[NEW]},
			     .code = f->code,
			     .is_inclusive = true,
			     .low = total->low,
			     .high = total->high,
			     .smallest = total->smallest,
			     .growth = total->growth,
			     .direction = 1,
			     .verdict = total->verdict <= IS_NEW ? total->verdict : SLOWER,
			     .significant = true,
			     .regression = true,
			     .lead = lead,
			     .lead_impact = total->growth};
	row.side[BASE].amounts = row.side[NEW].amounts = NULL;
	return row;
}

void name_causes(struct comparison *c, const struct comparison *inclusive)
{
	struct tracer t = {c, inclusive, .through = mem_zero(c->graph.keys, sizeof *t.through)};
	struct keyed *carriers = mem_zero(c->graph.keys, sizeof *carriers);
	size_t n = c->changes.n;
	uint32_t *causes = mem_zero(n, sizeof *causes); /* by index: 1 + that of its cause */
	bool *leads = mem_zero(n, sizeof *leads);
	double *unseen = mem_zero(n, sizeof *unseen); /* the growth through a tail caller */

	/* A path can fail though its growth is spread thinly over the functions on it. */
	struct change *of_whole = cause_of_whole(&t, carriers);
	bool fails_itself =
		of_whole && (inclusive_of(&t, of_whole)->regression || c->whole.regression);
	struct change *tail_of_whole = fails_itself ? new_tail_caller(&t) : NULL;
	if (fails_itself)
		leads[of_whole - c->changes.at] = !of_whole->regression;
	vec_each (f, c->changes) {
		size_t i = (size_t)(f - c->changes.at);
		if (f->verdict > IS_NEW || !f->significant || f->is_overhead || !is_large(c, f))
			continue;
		size_t cause = (size_t)(cause_of(&t, f, fails_itself ? of_whole : NULL, carriers) -
					c->changes.at);
		struct change *tail = f->regression ? new_tail_caller(&t) : NULL;
		if (tail) {
			cause = (size_t)(tail - c->changes.at);
			unseen[cause] += f->growth;
			if (tail == tail_of_whole)
				leads[of_whole - c->changes.at] = false;
		}
		causes[i] = (uint32_t)cause + 1;
		leads[cause] |= f->regression && cause != i;
	}
	for (size_t i = 0; i < n; i++) {
		uint32_t lead = causes[i] && leads[i] ? (uint32_t)i + 1 : causes[i];
		if (lead && leads[lead - 1]) {
			c->changes.at[i].cause = c->changes.at[lead - 1].name;
			c->changes.at[i].lead = lead;
			c->changes.at[i].lead_impact =
				inclusive->changes.at[lead - 1].growth + unseen[lead - 1];
		}
	}
	for (uint32_t i = 0; i < n; i++) {
		struct change row = lead_row(&c->changes.at[i], &inclusive->changes.at[i], i + 1);
		if (leads[i] && unseen[i] > 0) {
			/* Its inclusive time is unknown, so its own row leads. */
			struct change *f = &c->changes.at[i];
			f->regression = f->significant = true;
			f->cause = NULL;
			f->lead = row.lead;
			f->lead_impact = row.lead_impact + unseen[i];
		} else if (leads[i]) {
			vec_push(c->changes, row);
		}
	}
	free_all(unseen, leads, causes, carriers, t.through);
}
