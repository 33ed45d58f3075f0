/* A sweep: a directory of runs at several sizes, as each function's figures by size. */
#ifndef DIFF_GROWTH_SWEEP_H
#define DIFF_GROWTH_SWEEP_H

#include "diff/diff.h"
#include "diff/growth/fit.h"

/* In the order in which a report prefers them. */
enum kind { KIND_CALLS, KIND_COST /* time, or what else the profile counts */, KIND_HEAP, KINDS };

#define WHOLE_NAME "<whole program>"
enum { WHOLE = 0 }; /* the index of the function that has the sums of all the others */

/* The whole program counts as one of these. */
struct swept_function {
	const char *name, *module, *source;
	const char *place; /* the file name of its module, or "" for the program */
	bool is_foreign;   /* known not to be the user's own */
	bool is_nameless;  /* code with no symbol, or a row such as <system> */
	bool is_caller;    /* one function, and not the start of every program or thread */
	bool is_shared;    /* another function has its name */
	bool is_accounted;
	bool lacks_calls; /* in some run they were not counted */
};

/* A function's figure of one kind at one size, summed over the runs. */
struct cell {
	double sum, squares, variance;
	double latest; /* in run number run */
	size_t run;
};

struct rung {
	uint64_t size, runs;
};

struct sweep {
	const char *path, *program;
	struct run_options options;
	bool lacks_stacks;      /* in some run */
	VEC(struct rung) rungs; /* by rising size */
	VEC(struct run_summary) runs;
	VEC(struct swept_function) functions;
	VEC(struct cell) cells;
	const char *units[KINDS]; /* NULL for a kind that some run lacks */
	double periods[KINDS];    /* 0 if the figures are exact */
	struct map function_index, name_index, cell_index;
	struct strings strings, warnings;
};

/* The sweep must be destroyed either way. */
bool sweep_load(struct sweep *s, const char *path, struct run_options o, const regex_t *ignore,
		struct error *e);
void sweep_destroy(struct sweep *s);
struct roughness sweep_roughness(const struct sweep *s, uint32_t function, enum kind kind);
/* False if the figure is unknown, or is 0 at the largest size. Only KIND_COST has an inclusive
 * figure, which is with the function's callees. */
bool sweep_points(const struct sweep *s, uint32_t function, enum kind kind, bool inclusive,
		  struct points *points);
/* Loads one run for KIND_HEAP, or else for the other kinds. splits adds to those of the sweep's
 * options. The run must be destroyed either way. */
bool sweep_read(const struct sweep *s, struct diff_run *run, const char *path, enum kind kind,
		unsigned splits, struct error *e);
/* The function of a row, which is added if it is new. */
uint32_t sweep_function(struct sweep *s, const struct diff_run *run, const struct entry *row);
/* A function of that name, or WHOLE. */
uint32_t sweep_named(const struct sweep *s, const char *name);
/* The index in s of a function of another sweep; WHOLE if there is none. */
uint32_t sweep_find(const struct sweep *s, const struct swept_function *other);

#endif
