/* Where recursion starts in a call tree. An inclusive figure counts a stack once however often a
 * function recurs on it, so it is the sum of all that lies below the function's outermost nodes.
 * That takes one pass, where following each stack would take as many as the stacks are deep. */
#include "report/outermost.h"

#include "util/mem.h"

bool *find_outermost(const struct tree_node *nodes, size_t n, size_t keys)
{
	struct {
		uint32_t next_child, sibling; /* 1 + an index, or 0 */
	} *links = mem_zero(n, sizeof *links);
	for (uint32_t i = 0; i < n; i++) {
		if (nodes[i].caller == NO_CALLER)
			continue;
		links[i].sibling = links[nodes[i].caller].next_child;
		links[nodes[i].caller].next_child = i + 1;
	}
	bool *outermost = mem_zero(n, sizeof *outermost),
	     *is_open = mem_zero(keys, sizeof *is_open);
	for (uint32_t root = 0; root < n; root++) {
		for (uint32_t at = root; nodes[root].caller == NO_CALLER && at != NO_CALLER;) {
			/* A node is met on the way down, and again after each of its children. */
			outermost[at] |= !is_open[nodes[at].key];
			uint32_t child = links[at].next_child;
			is_open[nodes[at].key] = child || !outermost[at];
			if (child)
				links[at].next_child = links[child - 1].sibling;
			at = child ? child - 1 : nodes[at].caller;
		}
	}
	free_all(is_open, links);
	return outermost;
}
