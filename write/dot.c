/* --format=dot: the call graph for Graphviz, among the rows that the view selects. */
#include <inttypes.h>

#include "util/text.h"
#include "write/write.h"

enum { MAX_LABEL_BYTES = 1024 }; /* Graphviz cannot read a much longer string */

/* In a label a backslash starts an escape, and an ampersand an entity. */
static void put_label_text(FILE *out, const char *text)
{
	static const char *const escapes[BYTE_VALUES] = {
		['"'] = "\\\"", ['\\'] = "\\\\", ['&'] = "&amp;"};
	char *start = mem_printf("%.*s%s", MAX_LABEL_BYTES, text,
				 strlen(text) > MAX_LABEL_BYTES ? "..." : "");
	put_replaced(out, start, escapes);
	free(start);
}

static void put_weight(FILE *out, const struct report *r, const char *what, uint64_t weight)
{
	char text[NUMBER_MAX];
	fprintf(out, "%s%s", what, report_amount(r, weight, text));
	format_fixed(text, report_percent(r, weight), 1);
	fprintf(out, " (%s%%)", text);
}

static void put_node(FILE *out, const struct report *r, const struct profrec *f)
{
	fprintf(out, "\tf%" PRIu32 " [label=\"", f->function);
	put_label_text(out, f->name);
	if (profrec_is_measured(r, f))
		put_weight(out, r, "\\nself ", f->self.weight);
	if (profrec_is_measured(r, f) && report_has_stacks(r))
		put_weight(out, r, "\\ntotal ", f->total);
	if (f->calls_known)
		fprintf(out, "\\n%" PRIu64 " calls", f->calls);
	fprintf(out, "\", fillcolor=\"0.05 %.2f 1\"];\n",
		0.7 * report_percent(r, f->self.weight) / 100);
}

static void put_edge(FILE *out, const struct report *r, const struct edge *e)
{
	fprintf(out, "\tf%" PRIu32 " -> f%" PRIu32 " [label=\"", e->caller, e->callee);
	if (e->calls_known)
		fprintf(out, "%" PRIu64 " calls", e->calls);
	if (e->total)
		put_weight(out, r, e->calls_known ? "\\n" : "", e->total);
	char width[NUMBER_MAX];
	format_fixed(width, 1 + 4 * report_percent(r, e->total) / 100, 1);
	fprintf(out, "\", penwidth=%s];\n", width);
}

void write_dot(FILE *out, const struct report *r)
{
	fputs("digraph profile {\n"
	      "\tnode [shape=box, style=filled, fillcolor=white, fontname=\"sans-serif\"];\n"
	      "\tedge [fontname=\"sans-serif\", fontsize=10];\n",
	      out);
	bool *drawn = mem_zero(r->functions.n, sizeof *drawn);
	vec_each (row, r->rows) {
		put_node(out, r, row);
		drawn[row->function] = true;
	}
	vec_each (e, r->edges) {
		if (e->caller == NO_FUNCTION || !drawn[e->callee])
			continue;
		/* A caller that took no time and was not counted, as libc's of main, has no row. */
		const struct profrec *caller = &r->functions.at[e->caller];
		if (!drawn[e->caller] && !caller->self.weight && !caller->total && !caller->calls) {
			put_node(out, r, caller);
			drawn[e->caller] = true;
		}
		if (drawn[e->caller])
			put_edge(out, r, e);
	}
	fputs("}\n", out);
	free(drawn);
}
