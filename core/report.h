/* The steps of report_create, and what they pass to each other. */
#ifndef CORE_REPORT_H
#define CORE_REPORT_H

#include "profv.h"

struct builder {
	struct report *report;
	const struct profile *profile;
	const struct view *view;
	uint32_t *function_of; /* by site: an index into report.functions */
	bool *arc_counts;      /* by arc: whether it is a call of its site's function */
};

/* core/functions.c: fills in report.functions, without costs, and the two arrays above. */
void collect_functions(struct builder *b);
/* Whether the user's word for a function, raw, demangled or without parameters, means this one. */
bool function_is(struct report *r, const struct profrec *function, const char *word);

/* core/graph.c */
void collect_graph(struct builder *b);
/* Makes the rows the callers or callees that the view asks for. */
void collect_neighbours(struct builder *b);

/* core/sources.c: reads the files that the rows lie in. */
bool collect_sources(struct report *r, struct error *e);

#endif
