/* --format=folded: "outer;inner count", a line for each stack, as flame graph tools read it. */
#include <inttypes.h>

#include "util/text.h"
#include "write/write.h"

/* The weight that a count of 1 stands for: one sample if all weigh the same, and otherwise 1. */
static uint64_t unit_of(const struct report *r)
{
	uint64_t period = r->measure->period;
	return period && !vec_find(path, r->paths, path->weight % period) ? period : 1;
}

enum { MATCHES = 1, IN_MODULE = 2, EXCLUDED = 4, LISTED = 8 };

/* Returns those bits for each function. A stack is kept if some frame fits each pattern and none is
 * excluded; --top and --min-percent go by its innermost frame. */
static uint8_t *mark_functions(const struct report *r)
{
	const struct view *v = r->view;
	uint8_t *marks = mem_zero(r->functions.n, 1);
	vec_each (f, r->functions)
		marks[f->function] =
			(!v->match || regex_matches(v->match, f->name) ? MATCHES : 0) |
			(!v->module || regex_matches(v->module, f->module->path) ? IN_MODULE : 0) |
			(v->exclude && regex_matches(v->exclude, f->name) ? EXCLUDED : 0) |
			(!v->top && !v->min_percent ? LISTED : 0);
	vec_each (row, r->rows)
		marks[row->function] |= LISTED;
	return marks;
}

/* A frame of the stack in hand. */
struct level {
	uint32_t path;
	unsigned marks; /* of its function and its callers' */
	size_t end;     /* of its name and semicolon in the line */
};

/* The stack in hand and its text, of which the next stack keeps the callers that they share. */
struct line {
	VEC(struct level) levels; /* outermost first, and so by rising path */
	VEC(uint32_t) further;
	VEC(char) text;
	char **names; /* by function, escaped; NULL until it is needed */
};

static void push_level(struct line *l, const struct report *r, const uint8_t *marks, uint32_t path)
{
	uint32_t function = r->paths.at[path].function;
	if (!l->names[function])
		l->names[function] = visible_copy_except(r->functions.at[function].name, ";");
	struct level above = l->levels.n ? l->levels.at[l->levels.n - 1] : (struct level){0};
	size_t length = strlen(l->names[function]);
	l->text.n = above.end;
	vec_reserve(l->text, length);
	*(char *)mempcpy(l->text.at + above.end, l->names[function], length) = ';';
	vec_push(l->levels,
		 (struct level){path, above.marks | marks[function], above.end + length + 1});
}

static struct level move_to(struct line *l, const struct report *r, const uint8_t *marks,
			    uint32_t leaf)
{
	vec_push(l->further, leaf);
	for (uint32_t at = r->paths.at[leaf].caller;; at = r->paths.at[at].caller) {
		while (l->levels.n &&
		       (at == NO_FUNCTION || l->levels.at[l->levels.n - 1].path > at))
			l->levels.n--;
		if (at == NO_FUNCTION || (l->levels.n && l->levels.at[l->levels.n - 1].path == at))
			break;
		vec_push(l->further, at);
	}
	while (l->further.n)
		push_level(l, r, marks, l->further.at[--l->further.n]);
	return l->levels.at[l->levels.n - 1];
}

void write_folded(FILE *out, const struct report *r)
{
	uint64_t unit = unit_of(r);
	uint8_t *marks = mark_functions(r);
	struct line l = {.names = mem_zero(r->functions.n, sizeof *l.names)};
	vec_each (leaf, r->paths) {
		if (!leaf->weight || !(marks[leaf->function] & LISTED))
			continue;
		struct level last = move_to(&l, r, marks, (uint32_t)(leaf - r->paths.at));
		if (last.marks != (MATCHES | IN_MODULE | LISTED))
			continue;
		fwrite_unlocked(l.text.at, 1, last.end - 1, out);
		fprintf(out, " %" PRIu64 "\n", leaf->weight / unit);
	}
	for (size_t i = 0; i < r->functions.n; i++)
		free(l.names[i]);
	free_all(l.names, l.levels.at, l.further.at, l.text.at, marks);
}
