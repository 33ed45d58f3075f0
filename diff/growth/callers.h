/* The callers through which a function's figure grows. */
#ifndef DIFF_GROWTH_CALLERS_H
#define DIFF_GROWTH_CALLERS_H

#include "diff/growth/sweep.h"

/* How much a figure rose from the smallest size to the largest. The cost of starting cancels. */
struct rise {
	double amount, variance;
};

struct call_node {
	uint32_t caller, next_alike; /* indexes; the next is a node of the same function */
	uint32_t function;
	bool is_inlined;
	struct rise own;     /* of the stacks that end here */
	struct rise nearest; /* of the stacks in which this is the function's innermost node */
};

/* Node 0 is the root, and a caller comes before its callees. The tree of calls is made of arcs, so
 * it has only two levels. */
struct call_tree {
	VEC(struct call_node) nodes;
	struct map index;
	uint32_t *first_node; /* by function */
};

/* Functions, the nearest first. */
struct chain {
	const uint32_t *at;
	size_t n;
};

struct callers {
	struct call_tree trees[KINDS];
	struct vote *votes; /* scratch, by function */
};

/* Reads runs of the smallest and the largest size again, and adds their inlined functions to the
 * sweep's functions. c must be destroyed either way. */
bool callers_load(struct callers *c, struct sweep *s, struct error *e);
void callers_destroy(struct callers *c);
/* The functions through which most of the figure's rise comes. */
struct chain callers_of(struct callers *c, const struct sweep *s, uint32_t function, enum kind kind,
			struct arena *arena);
/* The innermost of the user's inlined functions that has most of the rise in the function's own
 * figure; or WHOLE. */
uint32_t inlined_in(struct callers *c, uint32_t function, enum kind kind);
bool chain_has(struct chain chain, uint32_t function);

#endif
