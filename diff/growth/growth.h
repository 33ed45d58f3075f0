/* prof-diff --growth. sweep.c loads the runs, fit.c finds each figure's shape, judge.c applies the
 * policy, callers.c traces growth up the stacks, spread.c names growth that no one function has,
 * arrange.c puts each cause above what it calls, and words.c, print.c and page.c write the result.
 */
#ifndef DIFF_GROWTH_GROWTH_H
#define DIFF_GROWTH_GROWTH_H

#include "diff/growth/callers.h"
#include "diff/print/print.h"

enum { PROJECTION = 10 }; /* shares are projected to so many times the largest size */

/* The worst comes first. */
enum outcome { TOO_FAST, UNDECIDED, AS_IN_BASE, STEP, WITHIN_LIMIT };

/* What orders the causes: each is of a cause together with the rows beneath it. */
struct rank {
	enum outcome outcome;
	double cost, weight;
};

/* One figure of one function. */
struct trend {
	uint32_t function;
	enum kind kind;
	enum shape shape;
	enum outcome outcome;
	struct curve curve;
	double value;            /* at the largest size */
	double share, projected; /* in percent of all of its kind */
	double base_exponent;    /* NAN if there is no base, or the base tells nothing */
	bool matters;            /* it is large enough to be judged, and is no other row's repeat */
	/* Its figure is the time of the function with its callees, or the calls in the failing rows
	 * that stand beneath it. */
	bool is_sum;
	struct chain callers;
	/* Each of these is a function, or WHOLE if there is none. */
	uint32_t called_by;
	uint32_t through; /* of nameless code: the nearest named caller, unless that is called_by */
	uint32_t inlined; /* of those inlined in it, the one with most of the growth */
	uint32_t cause;   /* the one that it stands beneath */
	double cost, weight; /* its projected time and share, which order the rows of a cause */
	struct rank rank;
	bool is_shown; /* in the table for people */
};

struct growth {
	const struct limits *limits;
	struct sweep sides[SIDES]; /* the base is zeroed if there is none */
	VEC(struct trend) trends;
	double projected[KINDS]; /* the sum of the functions' projected figures */
	bool is_judged[KINDS];
	bool is_blind[KINDS];  /* at these sizes, not even the whole could be proven too fast */
	struct points advised; /* sizes that would settle what is open; or none */
	struct arena arena;
};

/* base is NULL if there is none. g must be destroyed either way. */
bool growth_judge(struct growth *g, const char *base, const char *new,
		  const struct run_options *options, struct error *e);
void growth_destroy(struct growth *g);
bool growth_arrange(struct growth *g, struct error *e);
/* The figure at PROJECTION times the largest size, with an exponent of at most steepest. */
double projection(const struct trend *t, double steepest);
/* The figure at each size; none if t is zeroed and the runs have no calls. */
struct points trend_points(const struct growth *g, const struct trend *t);

static inline const struct swept_function *function_at(const struct growth *g, uint32_t index)
{
	return &g->sides[NEW].functions.at[index];
}

static inline bool is_notable(const struct trend *t)
{
	return t->matters && t->outcome != WITHIN_LIMIT;
}

static inline bool is_time_sum(const struct trend *t)
{
	return t->is_sum && t->kind == KIND_COST;
}

static inline bool is_failure(const struct trend *t)
{
	return t->matters && t->outcome == TOO_FAST;
}

/* The first notable row that has that outcome; or NULL. */
static inline const struct trend *leader(const struct growth *g, enum outcome outcome)
{
	return vec_find(t, g->trends, is_notable(t) && t->outcome == outcome);
}

/* The first row, if it is only suspected; or NULL. */
static inline const struct trend *chief_suspect(const struct growth *g)
{
	return leader(g, UNDECIDED) == g->trends.at ? g->trends.at : NULL;
}

/* ---- spread.c ---- */

/* The function's time at the largest size. */
double last_time(const struct growth *g, uint32_t function, bool inclusive);
/* Takes away the row of a function's own time if that is only suspected. */
void drop_suspect(struct growth *g, uint32_t function);
/* Keeps only the innermost proven sums of time, and only where no function's own row will do. The
 * notable rows must have their callers. */
void growth_choose_time_sums(struct growth *g);

/* ---- words.c. The strings are in the arena of g. ---- */

extern const char *const outcome_names[];

/* A sentence with a function's name in it, which each output escapes in its own way. */
struct sentence {
	const char *before, *name, *after; /* name may be "" */
};

bool growth_is_undecided(const struct growth *g);
enum tone growth_tone(const struct growth *g);
struct sentence growth_headline(struct growth *g);
const char *growth_summary(struct growth *g);
/* What follows the table. It has no names. */
const char *growth_remarks(struct growth *g);
const char *growth_name(struct growth *g, uint32_t function);
const char *sizes_text(struct growth *g, const struct points *sizes);
/* The table for people. Its first row has the headings; *n is 0 if there is no other. */
struct row_text *growth_table(struct growth *g, size_t *n);

/* ---- print.c, page.c ---- */

void growth_print_text(FILE *out, struct growth *g);
void growth_print_tsv(FILE *out, struct growth *g);
void growth_print_json(FILE *out, struct growth *g);
void growth_print_markdown(FILE *out, struct growth *g);
void growth_print_html(FILE *out, struct growth *g);

#endif
