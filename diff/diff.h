/* A comparison of two sides (side.h). They are checked (check.c), their functions are matched
 * (match.c), each match is judged (judge.h), and the result is printed (print.h).
 * doc/prof-diff.md states the method. */
#ifndef DIFF_DIFF_H
#define DIFF_DIFF_H

#include "diff/side.h"

struct limits {
	double max_time, max_calls; /* tolerated growth, in percent */
	double min_percent;         /* of all time, or of all calls: smaller functions never fail */
	regex_t *ignore;
	bool any_status, demangle, all, colour;
};

enum verdict { SLOWER, MORE_CALLS, IS_NEW, GONE, FEWER_CALLS, FASTER, SAME, MOVED };

/* A function on one side. */
struct series {
	double amount, calls; /* means over the runs */
	double *amounts;      /* by run; NULL if they are too small to have been kept */
	double calls_scatter;
	bool present, calls_known;
};

enum code { CODE_UNKNOWN, CODE_CHANGED, CODE_SAME, CODE_SHIFTED /* the same, elsewhere */ };

/* A function, or the whole program, on both sides. */
struct change {
	const char *name, *module, *source; /* the last two may be "" */
	uint32_t key;                       /* of its name, in the graph */
	struct series side[SIDES];
	enum code code;
	bool is_overhead, is_accounted;

	double low, high;     /* the 95% interval of the change in amount */
	double smallest;      /* the least change in amount that would probably have been found */
	double growth;        /* in amount, less what the other functions share */
	double impact;        /* for putting the worst first */
	unsigned runs_needed; /* if it looks like a regression but may be noise; otherwise 0 */
	enum verdict verdict;
	int direction; /* of a change in amount that is beyond doubt; otherwise 0 */
	int leaning;   /* the same, for one that is only likely */
	bool significant, regression;
	bool is_trivial;     /* a change of calls that is not worth a row of its own */
	bool may_be_machine; /* with one run a side, it slowed only as the rest did */
	uint32_t group;      /* of functions among which time moved; or 0 */
	const char *moved_from, *moved_to; /* the main pair that it is part of, or NULL */
	const char *explained_by;          /* a callee that accounts for its inclusive change */
};

/* Who calls whom on either side, by the keys of names. */
struct call {
	uint32_t caller, callee;
	double total[SIDES]; /* means */
};

struct graph {
	VEC(struct call) calls; /* by callee */
	uint32_t *first;        /* by key: where its callers start, and so the last key's end */
	uint32_t *change;       /* by key: 1 + the index of the largest with that name; or 0 */
	uint32_t keys;
};

struct comparison {
	const struct limits *limits;
	const struct diff_side *sides; /* SIDES of them */
	bool inclusive;                /* the functions' amounts include their callees' */
	struct arena arena;
	const char *unit; /* NULL if only calls can be compared */
	enum time time;
	const struct report *stacks; /* the sum of the new side, for the page; or NULL */
	bool side_has_calls[SIDES], has_calls;
	bool paired; /* each run shared its time and CPUs with one of the other side */
	VEC(struct change) changes; /* worst first, once ranked */
	struct change whole;
	struct graph graph; /* valid until they are ranked */

	double typical_smallest; /* as a fraction, for a function of TYPICAL_SHARE */
	unsigned runs_for_limit; /* to see the tolerated growth in the whole; 0 if these can */
	bool may_have_moved; /* a regression could be moved time, which the profiles cannot tell */
	size_t regressions, undecided, moved, faster, trivial;
};

#define TYPICAL_SHARE 0.05

#define each_caller(item, graph, key)                                                              \
	for (const struct call *item = (graph)->calls.at + (graph)->first[key];                    \
	     (item) < (graph)->calls.at + (graph)->first[(key) + 1]; (item)++)

/* NULL if no function of that name has time or calls. */
static inline struct change *change_of(const struct comparison *c, uint32_t key)
{
	return c->graph.change[key] ? &c->changes.at[c->graph.change[key] - 1] : NULL;
}

/* check.c: finds what the sides have in common. Fails if they cannot be compared. */
bool check_sides(struct comparison *c, struct error *e);
/* Once judged: fails if a side did less only because its command failed. */
bool check_outcome(const struct comparison *c, struct error *e);

/* match.c: fills in the changes, unjudged, and the graph. */
void match_functions(struct comparison *c);
void comparison_destroy(struct comparison *c);

#endif
