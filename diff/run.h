/* One run: the little of a report that a comparison needs. */
#ifndef DIFF_RUN_H
#define DIFF_RUN_H

#include "read/options.h"
#include "report/report.h"

/* One row. */
struct entry {
	const char *name;
	const char *module; /* its path, or a label; NULL if the report omits it */
	const char *source; /* of a static: "" for any other; NULL if the report omits it */
	uint64_t address;   /* link-time; 0 if unknown */
	uint64_t code;      /* the fingerprint of its instructions; 0 if unknown */
	double amount;      /* self time, or whatever the unit is */
	double total;       /* with its callees', if that was asked for */
	uint64_t calls;
	bool calls_known;
	bool is_static;    /* known only of a profile */
	bool is_overhead;  /* the profiler's own */
	bool is_accounted; /* its amount rests on no samples */
};

/* One function calls, or has inlined, another. */
struct link {
	const char *caller, *callee;
	double total; /* of the callee when called from there, where stacks tell */
};

/* A zeroed run is an empty one. */
struct diff_run {
	VEC(struct entry) entries;
	VEC(struct link) links;
	const char *unit;    /* "seconds", or what else is counted; NULL if there are only calls */
	double period;       /* the amount that one sample stands for; 0 if amounts are exact */
	const char *program; /* the module that is the program, or NULL */
	uint64_t end, pair;  /* PROF_FACT_END and PROF_FACT_PAIR */
	bool is_text, is_solaris, has_stacks;
	struct warnings warnings;
	struct strings strings;
};

struct run_options {
	struct input_options input;
	enum statics statics;
	bool inclusive;
	bool graph;     /* take links from stacks and arcs too */
	bool inlinings; /* and from debug information, which is slow */
};

/* Reads a profile or a saved report. Only what the user typed may be a pipe. The run must be
 * destroyed either way. */
bool run_load(struct diff_run *run, const char *path, bool typed, const struct run_options *o,
	      struct error *e);
void run_destroy(struct diff_run *run);

#endif
