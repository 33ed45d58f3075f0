/* One side of a comparison. Its runs are added up as they are read, so that memory follows the
 * functions and hardly the runs. */
#ifndef DIFF_SIDE_H
#define DIFF_SIDE_H

#include "diff/read/run.h"
#include "diff/stats.h"

enum { BASE, NEW, SIDES };

/* The like rows of all the runs. */
struct account {
	struct entry entry; /* with the sums of amount and total */
	struct moments calls;
	uint64_t runs; /* that have it: a bit for each, which runs 64 apart share */
	bool is_ignored, codes_differ;
};

/* A row's amounts in one run, kept only if they are large enough for their scatter to matter. */
struct posting {
	uint32_t account, run;
	double amount, total;
};

struct run_summary {
	const char *path;
	const char *unit;
	double amount; /* of all that is not ignored or overhead */
	double period, variance, stack_period, self_unseen, total_unseen;
	uint64_t end, pair, size;
	struct seconds seconds;
	bool is_empty, has_calls, missed_heap;
};

struct diff_side {
	const char *path;
	const char *program; /* of the first run, or NULL */
	VEC(struct run_summary) runs;
	VEC(struct account) accounts;
	VEC(struct posting) postings;
	VEC(struct link) links; /* with the sums of their totals */
	VEC(struct step) steps; /* with the sums of their amounts */
	VEC(struct fingerprint) codes;
	bool is_text, is_solaris, lacks_stacks, lacks_modules, has_periods, has_timed_peak;
	struct map account_index, link_index, place_index, step_index, code_index;
	struct map builds;    /* the set of its entries' builds */
	struct map libraries; /* the names, by pointer, that debug information shows are not mine */
	struct strings strings, warnings;
};

/* Loads a profile, a saved report, or a directory of either. ignore may be NULL. */
bool side_load(struct diff_side *side, struct run_options o, const regex_t *ignore,
	       struct error *e);
/* Reads the first run again with its debug information, where it can, for the functions that were
 * inlined and for those that are not the user's own. */
void side_add_debug_info(struct diff_side *side, struct run_options o);
/* Leaves it empty, with its path. */
void side_clear(struct diff_side *side);

/* Whether --ignore matches a name, as it stands or demangled. */
bool is_ignored(const regex_t *ignore, const char *name);
/* Prints those of a run's warnings that are not yet in told, since runs tend to have the same ones.
 */
void warn_once(struct strings *told, const char *path, const struct diff_run *run);

#endif
