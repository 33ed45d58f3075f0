/* One run: the little of a report that a comparison needs. */
#ifndef DIFF_RUN_H
#define DIFF_RUN_H

#include "read/options.h"
#include "report/report.h"

/* The kernel's accounting of time is itself sampled, by its tick, at worst this often. */
#define ACCOUNTING_PERIOD 0.01

/* One row. */
struct entry {
	const char *name;
	const char *module; /* its path, or a label; NULL if the report omits it */
	const char *source; /* of a static: "" for any other; NULL if the report omits it */
	uint64_t address;   /* link-time; 0 if unknown */
	uint64_t code;      /* the fingerprint of its instructions; 0 if unknown */
	uint64_t build;     /* a hash of what identifies its module's file; 0 if unknown */
	double amount;      /* self time, or whatever the unit is */
	double total;       /* with its callees', where there are stacks */
	double variance, total_variance; /* of those, where they are estimates of the heap */
	uint64_t calls;
	bool calls_known;
	bool is_static;    /* known only of a profile */
	bool is_mine;      /* see report/mine.c */
	bool is_inlined;   /* only under OPT_INLINES */
	bool is_overhead;  /* the profiler's own */
	bool is_accounted; /* its amount rests on no samples */
};

/* One function calls, or has inlined, another. */
struct link {
	const char *caller, *callee;
	double total;   /* of the callee when called from there, where stacks tell */
	uint64_t calls; /* where arcs tell */
};

/* A node of the call tree. Its caller comes before it. */
struct step {
	uint32_t caller; /* 1 + an index, or 0 */
	const char *name;
	double amount;  /* of the stacks that end here */
	uint32_t entry; /* 1 + the index of its function in the run's entries, or 0 */
};

/* A whole run's seconds, from the kernel's accounting. Each is negative if it is unknown. */
struct seconds {
	double elapsed, cpu;
	double asleep; /* neither running nor queued for a CPU */
};

/* A zeroed run is an empty one. */
struct diff_run {
	VEC(struct entry) entries;
	VEC(struct link) links;
	VEC(struct step) steps;
	VEC(struct fingerprint) codes; /* also of callers that have no entry */
	struct seconds seconds;
	const char *unit; /* "seconds", or what else is counted; NULL if there are only calls */
	double period;    /* the amount that one sample stands for; 0 if amounts are exact */
	/* Of the heap: the variance of the whole, and the amount that a stack stands for. */
	double variance, stack_period;
	double self_unseen, total_unseen; /* as in struct report */
	const char *saved_measure;        /* of a saved report of the heap, its name; or NULL */
	bool missed_heap;
	bool may_be_zero;    /* having no entries is a figure, and no sign of a failed recording */
	bool has_timed_peak; /* it is the peak of several threads, which depends on their timing */
	const char *program; /* the module that is the program, or NULL */
	uint64_t end, pair;  /* PROF_FACT_END and PROF_FACT_PAIR */
	uint64_t size;       /* PROF_FACT_SIZE */
	bool is_text, is_solaris, has_stacks, has_heap;
	bool is_period; /* a stretch of a program's life, in which it did an unknown amount of work
			 */
	struct stretch stretch; /* that --from and --to chose; or zeros */
	struct warnings warnings;
	struct strings strings;
};

struct run_options {
	struct input_options input;
	enum statics statics;
	const char *needs_stacks; /* the option that does, or NULL */
	bool only_mine;           /* as --mine has it */
	regex_t *mine;            /* its pattern, or NULL */
	unsigned splits;          /* OPT_UNNAMED and OPT_INLINES, which give more code a row */
	bool graph;               /* take links from arcs too; those of stacks are always taken */
	bool debug_info;          /* find inlined functions and sources, which is slow */
};

/* Reads a profile or a saved report. Only what the user typed may be a pipe. The run must be
 * destroyed either way. */
bool run_load(struct diff_run *run, const char *path, bool typed, const struct run_options *o,
	      struct error *e);
/* Leaves only the calls of a run whose functions were not timed. */
void run_drop_times(struct diff_run *run);
void run_destroy(struct diff_run *run);

#endif
