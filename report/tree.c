/* --tree: the call tree as rows, each before those below it.
 *
 * Recursion is folded: where a stack comes back to a function that is already on its branch, it
 * goes on from that function's row. So no time counts twice, and a row's total is never less than
 * the sum of those directly below it. */
#include "report/steps.h"

/* Of the tree's own total, unless --min-percent is given. */
#define LEAST_SHARE 0.01
#define SMALL_BRANCHES "<small-branches>"

struct branch {
	uint64_t self, samples, total;
	float self_variance, total_variance;
	uint32_t function;
	uint32_t parent, first_child, next_sibling; /* indexes; 0 for none */
	bool is_recursive;
};

struct tree {
	struct report *report;
	VEC(struct branch) branches; /* the first holds the roots; a parent comes before a child */
	struct map index;            /* by parent and function */
	uint64_t *samples;           /* by path */
	bool *is_root;               /* by function */
	uint32_t at;                 /* the branch in hand */
	uint32_t *open; /* by function: its branch, if that is the one in hand or above it; or 0 */
	VEC(uint32_t) way;
	double least; /* the total that a branch needs in order to be shown */
};

/* As in profile_push, a branch that directly follows its parent is not in the index. */
static uint32_t child_of(struct tree *t, uint32_t parent, uint32_t function)
{
	uint32_t next = parent + 1, fresh = 0;
	if (next < t->branches.n && t->branches.at[next].parent == parent &&
	    t->branches.at[next].function == function)
		return next;
	uint32_t *slot = next == t->branches.n ? &fresh : map_slot(&t->index, parent, function);
	if (!*slot) {
		*slot = (uint32_t)t->branches.n;
		vec_push(t->branches, (struct branch){.function = function, .parent = parent});
	}
	return *slot;
}

static void move_to(struct tree *t, uint32_t branch)
{
	const struct branch *all = t->branches.at;
	uint32_t common = branch;
	while (t->at != common) {
		if (t->at < common) {
			common = all[common].parent;
		} else {
			t->open[all[t->at].function] = 0;
			t->at = all[t->at].parent;
		}
	}
	for (t->at = branch; branch != common; branch = all[branch].parent)
		t->open[all[branch].function] = branch;
}

/* Moves on to a stack's next function. What comes before the first root is passed over. */
static void descend(struct tree *t, uint32_t function)
{
	if (t->open[function]) {
		move_to(t, t->open[function]);
		t->branches.at[t->at].is_recursive = true;
	} else if (t->at || t->is_root[function]) {
		t->at = t->open[function] = child_of(t, t->at, function);
	}
}

static void add_self(struct tree *t, uint32_t branch, uint32_t path)
{
	t->branches.at[branch].self += t->report->paths.at[path].weight;
	t->branches.at[branch].self_variance += t->report->paths.at[path].variance;
	t->branches.at[branch].samples += t->samples[path];
}

static void add_total(struct branch *b, uint64_t weight, float variance)
{
	b->total += weight;
	b->total_variance += variance;
}

/* A path is followed only once: a stack goes on from the branch that its callers have led to. */
static void add_downward(struct tree *t)
{
	const struct report *r = t->report;
	uint32_t *branch_of = mem_zero(r->paths.n, sizeof *branch_of); /* 1 + the index */
	vec_each (leaf, r->paths) {
		if (!leaf->weight)
			continue;
		uint32_t path = (uint32_t)(leaf - r->paths.at);
		for (; path != NO_FUNCTION && !branch_of[path]; path = r->paths.at[path].caller)
			vec_push(t->way, path);
		move_to(t, path == NO_FUNCTION ? 0 : branch_of[path] - 1);
		while (t->way.n) {
			path = t->way.at[--t->way.n];
			descend(t, r->paths.at[path].function);
			branch_of[path] = t->at + 1;
		}
		add_self(t, t->at, (uint32_t)(leaf - r->paths.at));
		if (t->at)
			add_total(&t->branches.at[t->at], leaf->weight, leaf->variance);
	}
	free(branch_of);
}

/* A stack starts at its outermost root. A row's own time is the part of the root's own time that
 * came through it. */
static void add_upward(struct tree *t)
{
	const struct report *r = t->report;
	uint32_t *root_of = mem_zero(r->paths.n, sizeof *root_of); /* by path: a path */
	for (uint32_t i = 0; i < r->paths.n; i++) {
		const struct path *leaf = &r->paths.at[i];
		uint32_t root = leaf->caller == NO_FUNCTION ? NO_FUNCTION : root_of[leaf->caller];
		root = root_of[i] = root == NO_FUNCTION && t->is_root[leaf->function] ? i : root;
		if (root == NO_FUNCTION || !leaf->weight)
			continue;
		move_to(t, 0);
		for (uint32_t path = root; path != NO_FUNCTION; path = r->paths.at[path].caller)
			descend(t, r->paths.at[path].function);
		add_total(&t->branches.at[t->at], leaf->weight, leaf->variance);
		for (uint32_t at = t->at; at && leaf->function == r->paths.at[root].function;
		     at = t->branches.at[at].parent)
			add_self(t, at, i);
	}
	free(root_of);
}

/* Links each branch's children, the largest first. */
static void link_children(struct tree *t)
{
	struct keyed *order = vec_order(branch, t->branches, ~branch->total);
	/* The branch that holds the roots has the largest total, so it comes first. */
	for (size_t i = t->branches.n - 1; i > 0; i--) {
		struct branch *child = &t->branches.at[order[i].value];
		child->next_sibling = t->branches.at[child->parent].first_child;
		t->branches.at[child->parent].first_child = (uint32_t)order[i].value;
	}
	free(order);
}

/* Children that are too small to be shown share a row, if together they are not. */
static void list_children(struct tree *t, uint32_t parent, uint16_t depth)
{
	struct profrec small = {SMALL_BRANCHES, &no_module, .function = NO_FUNCTION,
				.depth = depth};
	for (uint32_t at = t->branches.at[parent].first_child; at;
	     at = t->branches.at[at].next_sibling) {
		const struct branch *b = &t->branches.at[at];
		const struct profrec *f = &t->report->functions.at[b->function];
		struct cost self = {b->self, .samples = b->samples};
		if ((double)b->total >= t->least) {
			vec_push(t->report->rows,
				 (struct profrec){f->name, f->module, f->nl, .self = self,
						  .total = b->total,
						  .self_variance = b->self_variance,
						  .total_variance = b->total_variance,
						  .function = b->function,
						  .is_recursive = b->is_recursive, .depth = depth});
			list_children(t, at, depth + 1);
		} else {
			small.total += b->total;
			small.self_variance += b->self_variance;
			small.total_variance += b->total_variance;
			cost_add(&small.self, &self);
		}
	}
	if (small.total && (double)small.total >= t->least)
		vec_push(t->report->rows, small);
}

bool collect_tree(struct report *r, struct error *e)
{
	(void)e;
	collect_graph(r, NULL);
	struct tree t = {r, .is_root = mem_zero(r->functions.n, sizeof *t.is_root),
			 .open = mem_zero(r->functions.n, sizeof *t.open)};
	vec_each (f, r->functions)
		t.is_root[f->function] = !r->function || function_is(f, r->function);
	t.samples = mem_zero(r->paths.n, sizeof *t.samples);
	vec_each (tally, r->measure->tallies)
		t.samples[r->path_of[tally->stack]] += tally->cost.samples;
	vec_push(t.branches, (struct branch){0});
	(r->view->kind == VIEW_CALLER_TREE ? add_upward : add_downward)(&t);
	free(t.samples);
	for (const struct branch *b = &t.branches.at[t.branches.n - 1]; b > t.branches.at; b--)
		add_total(&t.branches.at[b->parent], b->total, b->total_variance);
	link_children(&t);
	t.least = view_has(r->view, OPT_MIN_PERCENT)
			  ? r->view->min_percent * (double)r->all.weight / 100
			  : LEAST_SHARE * (double)t.branches.at[0].total;
	list_children(&t, 0, 0);
	free_all(t.branches.at, t.is_root, t.open, t.way.at);
	map_destroy(&t.index);
	return true;
}
