/* A comparison of two sides (side.h). They are checked (check.c), their functions are matched
 * (match.c), each match is judged (judge.h), and the result is printed (print.h).
 * doc/prof-diff.md states the method. */
#ifndef DIFF_DIFF_H
#define DIFF_DIFF_H

#include "diff/side.h"

struct limits {
	double max_time, max_calls; /* tolerated growth, in percent */
	double min_percent;         /* of all time, or of all calls: smaller functions never fail */
	double max_growth;          /* the tolerated exponent, under --growth */
	regex_t *ignore;
	bool any_status, demangle, all, colour;
};

enum verdict { SLOWER, MORE_CALLS, IS_NEW, GONE, FEWER_CALLS, FASTER, SAME, MOVED, UNSURE };
/* Why a real change does not count. */
enum excuse { NO_EXCUSE, BY_LAYOUT, AS_PRICE };

/* A function on one side. */
struct series {
	double amount, calls; /* means over the runs */
	double *amounts;      /* by run; NULL if they are too small to have been kept */
	double calls_scatter;
	double variance; /* of amount, where that is an estimate of the heap */
	bool present, calls_known;
};

enum code {
	CODE_UNKNOWN,
	CODE_CHANGED,
	CODE_SAME,      /* this and those below: the same instructions */
	CODE_SHIFTED,   /* at another address */
	CODE_SAME_FILE, /* both sides ran one build of its module */
};

/* A function, or the whole program, on both sides. */
struct change {
	/* What was measured: match.c and sums.c. */
	const char *name, *module, *source; /* the last two may be "" */
	uint32_t key;                       /* of its name, in the graph */
	const char *former_name;            /* if it was renamed; or NULL */
	struct series side[SIDES];
	enum code code;
	bool is_overhead, is_accounted, is_mine;
	bool is_inclusive; /* its amounts include its callees' */

	/* What is real: findings.c. */
	double low, high; /* the 95% interval of the change in amount */
	double smallest;  /* the least change in amount that would probably have been found */
	double growth;    /* in amount, less what the other functions share */
	double p;         /* the chance of such growth from noise, if nothing else were tested */
	double impact;    /* for putting the worst first */
	int direction;    /* of a change in amount that is beyond doubt; otherwise 0 */
	int leaning;      /* the same, for one that is only likely */
	int calls_direction;
	enum verdict verdict;
	bool significant;
	bool may_be_machine; /* with one run a side, it slowed only as the rest did */

	/* What it means: judge.h. */
	bool regression;
	enum excuse excuse;
	unsigned runs_needed; /* if it looks like a regression but may be noise; otherwise 0 */
	bool is_trivial;      /* it is not worth a row of its own for people */
	const char *moved_from, *moved_to; /* the main pair that it is part of, or NULL */
	uint32_t group;                    /* shared by the rows of that pair; or 0 */
	const char *changed_neighbour;     /* a caller or callee whose code changed; or NULL */
	const char *explained_by;          /* a callee that accounts for its inclusive change */
	const char *cause;     /* the function under whose inclusive row it is listed; or NULL */
	const char *called_by; /* with no cause: the caller that its heap grew through; or NULL */
	uint32_t lead;         /* shared by that row and those under it; or 0 */
	double lead_impact;    /* that row's impact; the function's own if it fails under none */
};

/* Who calls whom on either side, by the keys of names. */
struct call {
	uint32_t caller, callee;
	double total[SIDES]; /* means */
};

/* A node of the call tree of both sides. Its caller comes before it. */
struct node {
	uint32_t caller; /* 1 + an index, or 0 */
	uint32_t key, depth;
	double own[SIDES], total[SIDES]; /* means */
};

/* What is known of a name, even of one that has neither time nor calls. */
struct name {
	const char *text;
	uint32_t change; /* 1 + the index of the largest function of that name; or 0 */
	uint32_t first;  /* where its callers start in the calls, and so the last name's end */
	enum code code;
};

struct graph {
	VEC(struct call) calls; /* by callee */
	VEC(struct node) tree;  /* empty unless both sides have stacks */
	struct name *names;     /* by key */
	uint32_t keys;
};

struct comparison {
	const struct limits *limits;
	const struct diff_side *sides; /* SIDES of them */
	bool inclusive;                /* the functions' amounts include their callees' */
	struct arena arena;
	const char *unit; /* NULL if only calls can be compared */
	enum time time;
	enum measure_id heap; /* which of its measures is compared; or 0 */
	bool side_has_calls[SIDES], has_calls;
	bool paired; /* each run shared its time and CPUs with one of the other side */
	VEC(struct change) changes; /* worst first, once ranked */
	struct change whole;
	struct change waiting; /* the whole's elapsed time less its CPU time; absent if unknown */
	double elapsed[SIDES]; /* of a run that has its CPUs to itself */
	struct graph graph;

	double sample_variance;  /* of a difference of means, for each unit of amount */
	double typical_smallest; /* as a fraction, for a function of TYPICAL_SHARE */
	unsigned runs_for_limit; /* to see the tolerated growth in the whole; 0 if these can */
	size_t regressions, undecided, moved, priced, trivial;
};

#define TYPICAL_SHARE 0.05

#define each_caller(item, graph, key)                                                              \
	for (const struct call *item = (graph)->calls.at + (graph)->names[key].first;              \
	     (item) < (graph)->calls.at + (graph)->names[(key) + 1].first; (item)++)

static inline bool is_one_sided(const struct change *f)
{
	return !f->side[BASE].present || !f->side[NEW].present;
}

static inline double difference_of(const struct change *f)
{
	return f->side[NEW].amount - f->side[BASE].amount;
}

/* NULL if no function of that name has time or calls. */
static inline struct change *change_of(const struct comparison *c, uint32_t key)
{
	uint32_t change = c->graph.names[key].change;
	return change ? &c->changes.at[change - 1] : NULL;
}

/* check.c: finds what the sides have in common. Fails if they cannot be compared. */
bool check_sides(struct comparison *c, struct error *e);
/* Fails if the run was cut short, or ended otherwise than *first, which begins as NULL. */
bool check_end(const struct run_summary *run, const struct run_summary **first, struct error *e);
/* Warns if the runs that check_end passed had all failed alike. */
void warn_of_end(const struct run_summary *first);
/* Once judged: fails if a side did less only because its command failed. */
bool check_outcome(const struct comparison *c, struct error *e);

/* match.c: fills in the changes, unjudged, and the graph. */
void match_functions(struct comparison *c);
/* Makes change_of right again after the changes have been reordered. */
void index_changes(struct comparison *c);
void comparison_destroy(struct comparison *c);

#endif
