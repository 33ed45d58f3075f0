/* The sums of a report by which pagedata.c decides what is large enough to keep. */
#ifndef WRITE_PAGEFIGURES_H
#define WRITE_PAGEFIGURES_H

#include "report/report.h"

/* A weight for each measure. The page calls the index a kind. */
struct amounts {
	uint64_t of[MEASURES];
};

/* A tally of any measure. */
struct page_tally {
	uint32_t path, task;
	const char *state; /* or "" */
	enum measure_id kind;
	uint64_t weight;
	stack_id stack;
	context_id context;
	uint32_t row; /* of the page's tallies, once those are made */
};

/* A line's figures include those of the lines that were inlined there. */
struct line_amounts {
	struct amounts self;
	struct amounts given; /* to a line of the user's own, by the other code that it called */
};

struct figures {
	const struct report *report;
	struct arena arena;
	VEC(struct page_tally) tallies;
	VEC(const struct context *) tasks; /* a thread in one program */
	uint32_t *task_of;                 /* by context */
	uint32_t *mine_of; /* by path: it or its nearest caller of the user's own, or NO_FUNCTION */
	struct amounts all, *of_task;
	struct amounts *of_function; /* inclusive */
	double *share_of;            /* by path: its largest inclusive share of any measure */
	struct line_amounts *of_location;
	bool *listed;        /* by function */
	const char **briefs; /* by function */
};

struct figures figures_create(const struct report *r);
void figures_destroy(struct figures *f);

/* pagetime.c: the member "slices" of the page's data, if the profile has enough of them. */
void put_page_time(FILE *out, const struct figures *f);

#endif
