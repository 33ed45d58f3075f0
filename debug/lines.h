/* Source positions and inlined functions. */
#ifndef DEBUG_LINES_H
#define DEBUG_LINES_H

#include "debug/elffile.h"
#include "util/map.h"

struct position {
	uint64_t addr;                         /* link-time */
	uint64_t function_addr, function_size; /* of what holds it, for bounds; the size may be 0 */
	/* The answer. Each is NULL or 0 where it is not known. */
	const char *file, *inlined; /* inlined is the innermost function inlined there */
	uint32_t line;
};

struct inlining {
	size_t position; /* an index into the query's */
	const char *function;
};

struct line_query {
	struct position *at; /* by address */
	size_t n;
	bool has_code_at_zero;
	bool wants_bounds;
	VEC(struct position) bounds; /* the first and last line of each of those functions */
	bool wants_inlinings;
	VEC(struct inlining) inlinings; /* at any depth; one position of each inlined range */
	struct strings strings;         /* owns the answers' */
};

/* Answers the query from a file's DWARF. False if it has none. */
bool lines_find(const struct elffile *f, struct line_query *q);

#endif
