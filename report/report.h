/* A report: a selection from a profile, summed into rows for one view. It never changes once made.
 */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include "report/view.h"
#include "util/text.h"

#define NO_FUNCTION UINT32_MAX
#define NO_LOCATION UINT32_MAX
/* Of all CPU time, or all waiting: a line with less is not embedded in a page. */
#define HOT_LINE_SHARE 0.0005

/* A source line of a function. The first locations have no line: each stands for the function that
 * has the same index. There are others only if view_has_line_graph.
 */
struct location {
	uint32_t function, line;
	const char *file; /* or NULL */
	bool is_inlined;
	uint32_t outer; /* the earlier location at which this one was inlined, or NO_LOCATION */
};

/* Calls and measured weight between two functions. */
struct edge {
	uint32_t caller, callee; /* caller may be NO_FUNCTION */
	uint32_t location;       /* in the caller; or NO_FUNCTION */
	bool calls_known;
	uint64_t calls;
	uint64_t self, total; /* of the callee, when called from the caller */
	float self_variance, total_variance;
};

/* A call path, which is a node of the call tree. Its caller comes before it. Without stacks, all
 * are roots. */
struct path {
	uint32_t caller; /* index into report.paths, or NO_FUNCTION */
	uint32_t function, location;
	float variance;
	uint64_t weight; /* of the stacks that end here */
};

/* A row of --timeline. What led in it is the row of report.rows that has the same index. */
struct timeline_row {
	struct stretch stretch;
	uint64_t main, waited; /* the weights of those measures */
	uint64_t lead_of;      /* the weight of which the leader's is a part */
	const char *state;     /* if a wait leads, its kind; or NULL */
	uint64_t live_bytes;   /* the most heap that was live, in all tasks */
};

struct source_file {
	const char *path;
	char *text; /* NULL if it cannot be read */
};

struct report {
	const struct profile *profile; /* for modules, usage and losses */
	const struct selection *selection;
	const struct measure *measure; /* the one that is shown: its unit, period and tallies */
	const struct view *view;
	const char *function;       /* view.function, in the form that function_is takes */
	const struct frame *frames; /* by stack: the profile's, or what --mine leaves of them */
	struct arena arena;
	VEC(struct profrec) functions; /* unfiltered, by module and address */
	VEC(struct profrec) rows;      /* of the view; see also profrec_select */
	VEC(struct location) locations;
	VEC(struct edge) edges;
	VEC(struct path) paths;
	VEC(struct timeline_row) timeline;
	uint32_t *path_of;               /* by the profile's stack */
	uint32_t *function_of;           /* by site: an index into functions */
	bool *arc_counts;                /* by arc: whether it counts as a call of its callee */
	VEC(struct source_file) sources; /* to annotate or embed */
	struct cost all;
	/* Of the heap: what any row's own figure or total may lack, through unsampled callers. */
	double self_unseen, total_unseen;
	struct cost missed;    /* in no function */
	uint64_t zero_symbols; /* with neither time nor calls */
	uint64_t all_calls;
	bool has_sharers;
	VEC(const struct module *) modules; /* that have symbols or costs, by id */
};

/* The module of a row that stands for no code. */
extern const struct module no_module;

/* Borrows s and v. NULL if the profile lacks what the view needs. */
struct report *report_create(const struct selection *s, const struct view *v, struct error *e);
void report_destroy(struct report *r);
bool report_is_time(const struct report *r);
/* Whether the measure that is shown includes CPU time for which no samples were taken. */
bool report_lacks_clock(const struct report *r);
/* Whether a row's self and total are known. With no clock, only the kernel's accounts are. */
bool profrec_is_measured(const struct report *r, const struct profrec *row);
/* Whether the figures were counted, not sampled, and so are the same on every run. */
bool report_is_exact(const struct report *r);
/* Whether the measure that is shown has them. */
bool report_has_stacks(const struct report *r);
/* For the heap: how far a row's own figure, or its total, is from the truth at most, 19 times
 * in 20. */
double report_self_error(const struct report *r, const struct profrec *row);
double report_total_error(const struct report *r, const struct profrec *row);
/* A row's figure for a measure that is a column. */
uint64_t profrec_column(const struct profrec *row, enum measure_id id);
/* A weight in the measure's unit, and as a percentage of the whole. */
double report_units(const struct report *r, uint64_t weight);
double report_percent(const struct report *r, uint64_t weight);
/* A weight for people, with its unit if that is seconds or bytes. Returns text. */
const char *report_amount(const struct report *r, uint64_t weight, char text[NUMBER_MAX]);
/* A symbol's name as the view shows names; perhaps in the arena. */
const char *report_name(const struct report *r, struct arena *arena, const char *name);
/* The functions that share a row's code, in the arena; "" if there are none. */
const char *profrec_sharers(const struct report *r, const struct profrec *row, struct arena *arena);
/* Whether the row stands for frames that are missing from a stack. */
bool profrec_is_cut_marker(const struct profrec *row);
/* The link-time address of a row's function; 0 if it has none. */
uint64_t profrec_address(const struct profrec *row);

#endif
