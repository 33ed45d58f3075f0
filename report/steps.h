/* The steps of report_create. Only report/ uses them. */
#ifndef REPORT_STEPS_H
#define REPORT_STEPS_H

#include "report/report.h"

/* report/report.c: makes the rows the functions, split as view.by says. */
void collect_rows(struct report *r);
/* Whether s can be split as by says: that it has thread ids, or source lines, and so on. */
bool can_group(const struct selection *s, enum by by);

/* report/functions.c: fills in report.functions, without costs, and its function_of and arc_counts.
 */
void collect_functions(struct report *r);

/* report/naming.c: gives the functions the form of name that the view asks for. */
void name_functions(struct report *r);
/* Sets report.function. Fails, and suggests names, if the view's word means no function. */
bool find_function(struct report *r, struct error *e);
/* Whether a word means this function: it is the function's name, raw, demangled or short, or it
 * starts with "::" and is the end of its brief name. */
bool function_is(const struct profrec *function, const char *word);

/* report/graph.c: fills in the report's locations and paths, and its edges if the view needs
 * them. chosen is NULL, or marks the functions whose edges must be timed. */
void collect_graph(struct report *r, const bool *chosen);
/* Makes the rows the callers or callees that the view asks for. */
bool collect_neighbours(struct report *r, struct error *e);

/* report/timeline.c: fills in report.timeline, and makes the rows what led in each of those. */
bool collect_timeline(struct report *r, struct error *e);

/* report/tree.c */
bool collect_tree(struct report *r, struct error *e);

/* report/mine.c: sets each function's is_mine. */
void mark_mine(struct report *r);
/* Takes all other functions out of the stacks that have one of the user's own, so that their time
 * falls to the nearest such caller, and stops counting their calls. Other stacks stay whole. */
void keep_mine(struct report *r);

/* report/errors.c: sets report.self_unseen and total_unseen. */
void find_unseen(struct report *r);
/* What a tally adds to the variance of the row that has it as its own. */
float self_variance(const struct report *r, const struct tally *t);

/* report/sources.c: keeps the rows of the function to annotate, by file and line, and for the text
 * reads those files. */
bool collect_annotated(struct report *r, struct error *e);
/* Reads the files that have hot lines. */
void collect_hot_sources(struct report *r);

#endif
