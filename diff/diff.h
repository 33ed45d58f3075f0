/* prof-diff's parts. Each side is loaded as runs (side.c, saved.c), their functions are matched
 * (match.c), each match is judged (judge.c, on stats.c), and the result is printed.
 * doc/prof-diff.md states the method. */
#ifndef DIFF_DIFF_H
#define DIFF_DIFF_H

#include "read/options.h"
#include "report/report.h"

enum { BASE, NEW, SIDES };

/* One row of one report. */
struct entry {
	const char *name;
	const char
		*module; /* its path, or a label that serves as one; NULL if the report omits it */
	const char *source; /* of a static: "" for any other; NULL if the report omits it */
	uint64_t address;   /* link-time; 0 if unknown */
	double amount;      /* self time, or whatever the unit is */
	uint64_t calls;
	bool calls_known;
	bool is_static; /* known only of a profile */
};

/* One report. */
struct diff_run {
	VEC(struct entry) entries;
	const char *unit;    /* "seconds", or what else is counted; NULL if there are only calls */
	double period;       /* the amount that one sample stands for; 0 if amounts are exact */
	const char *program; /* the module that is the program, or NULL */
};

struct diff_side {
	const char *path;
	VEC(struct diff_run) runs;
	struct strings strings; /* owns every string of the runs */
	bool is_text, is_solaris;
};

/* ---- side.c ---- */

/* Loads a profile, a saved report, or a directory of either. Prints the warnings. */
bool side_load(struct diff_side *side, const struct input_options *s, enum statics statics,
	       struct error *e);
/* Leaves it empty, with its path. */
void side_clear(struct diff_side *side);

/* ---- saved.c ---- */

/* Whether a file that is in no binary profile format should be read as a saved report. */
bool saved_probe(const struct file *f);
/* Fills in a zeroed run, with strings that live in strings. */
bool saved_read(const struct file *f, struct diff_run *run, struct strings *strings,
		struct error *e);

/* ---- The comparison ---- */

struct limits {
	double max_time, max_calls; /* tolerated growth, in percent */
	double min_percent;         /* of all time, or of all calls: smaller functions never fail */
	regex_t *ignore;
	bool demangle, all, colour;
};

enum verdict { SLOWER, MORE_CALLS, IS_NEW, GONE, FEWER_CALLS, FASTER, SAME };

/* A function on one side. */
struct series {
	double *amounts, *counts; /* by run */
	double amount, calls;     /* their means */
	bool present, calls_known;
};

/* A function, or the whole program, on both sides. */
struct change {
	const char *name, *module, *source; /* the last two may be "" */
	struct series side[SIDES];

	double low, high;     /* the 95% interval of the change in amount */
	double smallest;      /* the least change in amount that would probably have been found */
	double impact;        /* for putting the worst first */
	unsigned runs_needed; /* if it looks like a regression but may be noise; otherwise 0 */
	enum verdict verdict;
	bool significant, regression;
	bool gains_time;     /* a new function whose cost is beyond doubt */
	bool may_be_machine; /* with one run a side, it slowed only as the rest did */
};

struct comparison {
	const struct limits *limits;
	const struct diff_side *sides; /* SIDES of them */
	struct arena arena;
	const char *unit; /* NULL if only calls can be compared */
	bool side_has_calls[SIDES], has_calls;
	VEC(struct change) changes; /* worst first, once judged */
	struct change whole;
	double typical_smallest; /* as a fraction, for a function of TYPICAL_SHARE */
	unsigned runs_for_limit; /* to see the tolerated growth in the whole; 0 if these can */
	size_t regressions, undecided;
};

#define TYPICAL_SHARE 0.05

/* match.c: fills in c->changes, unjudged. Fails if the sides cannot be compared. */
bool match_functions(struct comparison *c, struct error *e);
/* judge.c */
void judge_changes(struct comparison *c);
bool has_regression(const struct comparison *c);

/* ---- stats.c ---- */

enum { MAX_DF = 200 }; /* beyond this it is the normal distribution, near enough */

/* The probability that Student's t with df degrees of freedom exceeds t in size. */
double student_p(double t, double df);
/* The t for which that is p. */
double student_quantile(double p, double df);

/* ---- describe.c: the words and figures that the outputs share ---- */

extern const char *const verdict_names[];
bool is_listed(const struct comparison *c, const struct change *change);
/* The sentences above and below the table, in the comparison's arena. Names never appear in them.
 */
const char *headline(struct comparison *c);
const char *sensitivity(struct comparison *c);

/* A function's name with what tells it from others, in the comparison's arena. */
const char *full_name(struct comparison *c, const struct change *change);

enum {
	CELL_VERDICT,
	CELL_BASE,
	CELL_NEW,
	CELL_CHANGE,
	CELL_INTERVAL,
	CELL_CALLS,
	CELL_PER_CALL,
	CELLS
};
struct cells {
	char at[CELLS][96];
};
/* A row for people to read; with no change, the headings. A column that says nothing is "". */
struct cells change_cells(const struct comparison *c, const struct change *change);

/* ---- print.c, page.c ---- */

void print_text(FILE *out, struct comparison *c);
void print_tsv(FILE *out, struct comparison *c);
void print_json(FILE *out, struct comparison *c);
void print_markdown(FILE *out, struct comparison *c);
void print_html(FILE *out, struct comparison *c);

#endif
