/* Callers are found in whole stacks, and not one call at a time. So a shared helper, recursion or
 * an interpreter's dispatch loop cannot lead the search onto a path that does not grow. */
#include "diff/growth/callers.h"

#include <math.h>

#include "diff/stats.h"

enum { MOST_RUNS = 3 /* of each size, since reading debug information is slow */ };
enum { LONGEST_CHAIN_OF_ARCS = 256 };
#define LEAST_RISE 2.0 /* standard errors, for a rise to name a caller */

/* What one function has of the rise that is being traced. */
struct vote {
	uint32_t function, voter; /* the node that last added to it, since a stack counts once */
	double amount, distances;
};

static void add_rise(struct rise *sum, struct rise part, double sign)
{
	sum->amount += sign * part.amount;
	sum->variance += sign * part.variance;
}

static uint32_t node_of(struct call_tree *tree, uint32_t caller, uint32_t function, bool is_inlined)
{
	if (!tree->nodes.n)
		vec_push(tree->nodes, (struct call_node){0});
	return vec_index_for(
		tree->nodes, &tree->index, caller, 2 * (uint64_t)function + is_inlined,
		(struct call_node){caller, .function = function, .is_inlined = is_inlined});
}

/* weight is the run's part in the rise, and is negative at the smallest size. */
static void add_stacks(struct call_tree *tree, struct sweep *s, const struct diff_run *run,
		       double weight)
{
	uint32_t *nodes = mem_zero(run->steps.n + 1, sizeof *nodes);
	for (size_t i = 0; i < run->steps.n; i++) {
		const struct step *step = &run->steps.at[i];
		const struct entry *row = step->entry ? &run->entries.at[step->entry - 1] : NULL;
		uint32_t node = nodes[step->caller];
		if (row && (!row->is_inlined || row->is_mine))
			node = node_of(tree, node, sweep_function(s, run, row), row->is_inlined);
		nodes[i + 1] = node;
		if (node)
			add_rise(&tree->nodes.at[node].own,
				 (struct rise){weight * step->amount,
					       square(weight) * run->period * step->amount},
				 1);
	}
	free(nodes);
}

/* Arcs have only names, so a function that shares its name with another gets no caller. */
static void add_arcs(struct call_tree *tree, const struct sweep *s, const struct diff_run *run,
		     double weight)
{
	vec_each (link, run->links) {
		uint32_t caller = sweep_named(s, link->caller),
			 callee = sweep_named(s, link->callee);
		if (!link->calls || !callee || callee == caller ||
		    s->functions.at[callee].is_shared)
			continue;
		uint32_t node = node_of(tree, node_of(tree, 0, caller, false), callee, false);
		tree->nodes.at[node].nearest.amount += weight * (double)link->calls;
	}
}

static void sum_nearest(struct call_tree *tree)
{
	struct call_node *nodes = tree->nodes.at;
	struct rise *beneath = mem_zero(tree->nodes.n, sizeof *beneath);
	for (size_t i = tree->nodes.n; i-- > 1;) {
		add_rise(&beneath[i], nodes[i].own, 1);
		add_rise(&beneath[nodes[i].caller], beneath[i], 1);
		add_rise(&nodes[i].nearest, beneath[i], 1);
		uint32_t outer = nodes[i].caller;
		while (outer && nodes[outer].function != nodes[i].function)
			outer = nodes[outer].caller;
		add_rise(&nodes[outer].nearest, beneath[i], -1);
	}
	free(beneath);
}

static bool add_size(struct callers *c, struct sweep *s, struct rung rung, double sign,
		     struct error *e)
{
	uint64_t wanted = MIN(rung.runs, MOST_RUNS), left = wanted;
	double weight = sign / (double)wanted;
	bool ok = true;
	vec_each (summary, s->runs) {
		if (!left || summary->size != rung.size)
			continue;
		left--;
		for (enum kind kind = KIND_COST; ok && kind < KINDS; kind++) {
			if (kind == KIND_HEAP && !s->units[kind])
				continue;
			struct diff_run run;
			ok = sweep_read(s, &run, summary->path, kind, OPT_INLINES, e);
			if (ok)
				add_stacks(&c->trees[kind], s, &run, weight);
			if (ok && kind == KIND_COST)
				add_arcs(&c->trees[KIND_CALLS], s, &run, weight);
			run_destroy(&run);
		}
	}
	return ok;
}

bool callers_load(struct callers *c, struct sweep *s, struct error *e)
{
	if (!add_size(c, s, s->rungs.at[0], -1, e) ||
	    !add_size(c, s, s->rungs.at[s->rungs.n - 1], 1, e))
		return false;
	c->votes = mem_zero(s->functions.n, sizeof *c->votes);
	for (enum kind kind = 0; kind < KINDS; kind++) {
		struct call_tree *tree = &c->trees[kind];
		tree->first_node = mem_zero(s->functions.n, sizeof *tree->first_node);
		for (uint32_t i = 1; i < tree->nodes.n; i++) {
			tree->nodes.at[i].next_alike = tree->first_node[tree->nodes.at[i].function];
			tree->first_node[tree->nodes.at[i].function] = i;
		}
		if (kind != KIND_CALLS)
			sum_nearest(tree);
	}
	return true;
}

void callers_destroy(struct callers *c)
{
	for (struct call_tree *tree = c->trees; tree < c->trees + KINDS; tree++) {
		free_all(tree->nodes.at, tree->first_node);
		map_destroy(&tree->index);
	}
	free(c->votes);
}

/* ---- Finding the functions that have most of a rise ---- */

struct poll {
	struct vote *votes;
	VEC(uint32_t) functions; /* that have votes */
	struct rise whole;
};

static void add_vote(struct poll *p, uint32_t function, uint32_t voter, double amount,
		     double distance)
{
	struct vote *vote = &p->votes[function];
	if (vote->voter == voter)
		return;
	if (!vote->voter)
		vec_push(p->functions, function);
	*vote = (struct vote){function, voter, vote->amount + amount,
			      vote->distances + amount * distance};
}

static int by_distance(const void *first, const void *second)
{
	const struct vote *a = first, *b = second;
	int order = ORDER(a->distances / a->amount, b->distances / b->amount);
	return order ? order : ORDER(a->function, b->function);
}

/* Leaves in p->functions, for the caller to free, those with over half the whole, nearest first. */
static void close_poll(struct poll *p)
{
	bool is_clear = p->whole.amount > LEAST_RISE * sqrt(fmax(p->whole.variance, 0));
	struct vote *winners = mem_zero(p->functions.n, sizeof *winners);
	size_t n = 0;
	vec_each (function, p->functions) {
		if (is_clear && 2 * p->votes[*function].amount > p->whole.amount)
			winners[n++] = p->votes[*function];
		p->votes[*function] = (struct vote){0};
	}
	qsort(winners, n, sizeof *winners, by_distance);
	for (p->functions.n = 0; p->functions.n < n; p->functions.n++)
		p->functions.at[p->functions.n] = winners[p->functions.n].function;
	free(winners);
}

static struct poll poll_callers(struct callers *c, const struct sweep *s, uint32_t function,
				enum kind kind)
{
	const struct call_node *nodes = c->trees[kind].nodes.at;
	struct poll p = {.votes = c->votes};
	for (uint32_t i = c->trees[kind].first_node[function]; i; i = nodes[i].next_alike) {
		add_rise(&p.whole, nodes[i].nearest, 1);
		double distance = 0;
		for (uint32_t at = nodes[i].caller; at; at = nodes[at].caller)
			if (nodes[at].function != function &&
			    s->functions.at[nodes[at].function].is_caller)
				add_vote(&p, nodes[at].function, i, nodes[i].nearest.amount,
					 ++distance);
	}
	close_poll(&p);
	return p;
}

struct chain callers_of(struct callers *c, const struct sweep *s, uint32_t function, enum kind kind,
			struct arena *arena)
{
	/* Where a kind has no callers of its own, as for calls without arcs, another's tell. */
	if (!c->trees[kind].nodes.n)
		kind = kind == KIND_COST ? KIND_CALLS : KIND_COST;
	struct poll p = poll_callers(c, s, function, kind);
	while (kind == KIND_CALLS && p.functions.n && p.functions.n < LONGEST_CHAIN_OF_ARCS) {
		struct poll next = poll_callers(c, s, p.functions.at[p.functions.n - 1], kind);
		uint32_t caller = next.functions.n ? next.functions.at[0] : function;
		free(next.functions.at);
		if (caller == function ||
		    chain_has((struct chain){p.functions.at, p.functions.n}, caller))
			break;
		vec_push(p.functions, caller);
	}
	uint32_t *kept = arena_alloc(arena, p.functions.n * sizeof *kept);
	for (size_t i = 0; i < p.functions.n; i++)
		kept[i] = p.functions.at[i];
	free(p.functions.at);
	return (struct chain){kept, p.functions.n};
}

uint32_t inlined_in(struct callers *c, uint32_t function, enum kind kind)
{
	const struct call_node *nodes = c->trees[kind].nodes.at;
	struct poll p = {.votes = c->votes};
	for (uint32_t i = 1; i < c->trees[kind].nodes.n; i++) {
		uint32_t host = i;
		while (nodes[host].is_inlined)
			host = nodes[host].caller;
		if (nodes[host].function != function)
			continue;
		add_rise(&p.whole, nodes[i].own, 1);
		double distance = 0;
		for (uint32_t at = i; at != host; at = nodes[at].caller)
			add_vote(&p, nodes[at].function, i, nodes[i].own.amount, ++distance);
	}
	close_poll(&p);
	uint32_t innermost =
		p.functions.n && p.functions.at[0] != function ? p.functions.at[0] : WHOLE;
	free(p.functions.at);
	return innermost;
}

bool chain_has(struct chain chain, uint32_t function)
{
	return vec_find(each, chain, *each == function);
}
