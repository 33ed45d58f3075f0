/* What the user asked to see, and the table of views, which says what each needs and takes. */
#ifndef REPORT_VIEW_H
#define REPORT_VIEW_H

#include <regex.h>

#include "core/selection.h"

/* The options that only some views or formats have a use for. Options that always go together
 * share a bit. */
enum {
	OPT_OUTPUT = 1 << 0, /* --format, --output, and the choice of a view */
	OPT_FILTER = 1 << 1, /* the order of the rows, and which of them are shown */
	OPT_MODULE = 1 << 2,
	OPT_DEMANGLE = 1 << 3,
	OPT_SHORT_NAMES = 1 << 4,
	OPT_FOLD_CLONES = 1 << 5,
	OPT_UNNAMED = 1 << 6,
	OPT_INLINES = 1 << 7,
	OPT_SHOW_STATICS = 1 << 8,
	OPT_FOLD_STATICS = 1 << 9,
	OPT_ADDRESSES = 1 << 10,
	OPT_ZEROS = 1 << 11,
	OPT_NO_HEADING = 1 << 12,
	OPT_SUMMARY = 1 << 13,
	OPT_UNIT = 1 << 14,
	OPT_CYCLES = 1 << 15,
	OPT_TOTAL = 1 << 16,
	OPT_EMBED_SOURCE = 1 << 17,
	OPT_TIME = 1 << 18,
	OPT_TASKS = 1 << 19,
	OPT_KEEP_ARGUMENTS = 1 << 20,
	OPT_MIN_PERCENT = 1 << 21,
	OPT_MINE = 1 << 22,
	OPT_MARK_MINE = 1 << 23,   /* only implied: set profrec.is_mine, and move no time */
	OPT_RAW_MATCHES = 1 << 24, /* only implied: patterns also apply to mangled names */
	OPT_STRIP = 1 << 25,       /* only implied: the output shows the run over time */

	OPTS_CHOOSING = OPT_FILTER | OPT_MODULE | OPT_MIN_PERCENT,
	OPTS_STATICS = OPT_SHOW_STATICS | OPT_FOLD_STATICS,
	OPTS_NAMING = OPT_DEMANGLE | OPT_SHORT_NAMES | OPT_FOLD_CLONES | OPT_UNNAMED,
	/* What every report of time by function takes, in every format. */
	OPTS_TIMED = OPTS_NAMING | OPTS_STATICS | OPT_INLINES | OPT_TOTAL | OPT_TIME | OPT_TASKS |
		     OPT_MINE,
};

/* What a format needs of a report. Each form has all that those before it have. */
enum form {
	FORM_TEXT,       /* the rows, with the figures that the user asked for */
	FORM_TABLE,      /* the rows, with every figure */
	FORM_TREE,       /* the call tree too */
	FORM_GRAPH,      /* the call tree and the call graph */
	FORM_LINE_GRAPH, /* those, with a function's source lines apart */
	FORM_LINE_CALLS, /* the same, but the graph has only counted calls, and no times */
	FORM_PROFILE,    /* the profile itself, for --sum */
};

enum view_kind {
	VIEW_FLAT,
	VIEW_CALLERS,
	VIEW_CALLEES,
	VIEW_TREE,
	VIEW_CALLER_TREE,
	VIEW_TIMELINE,
	VIEW_ANNOTATE,
	VIEW_COUNTS,
	VIEW_USAGE,
	VIEW_UNCOUNTED,
	VIEW_SHARED,
	VIEW_KINDS
};

enum order { ORDER_TIME, ORDER_CALLS, ORDER_NAME, ORDER_ADDRESS, ORDER_TOTAL, ORDERS };
enum by { BY_FUNCTION, BY_MODULE, BY_THREAD, BY_PROCESS, BY_CPU, BY_LINE, BY_STATE, BY_PROGRAM };
enum statics { STATICS_DEFAULT, STATICS_SHOWN, STATICS_FOLDED };
enum per_call { PER_CALL_S, PER_CALL_MS, PER_CALL_US, PER_CALL_NS };

/* A zeroed view is the flat profile, as text. */
struct view {
	enum view_kind kind;
	enum form form;
	unsigned options;     /* the OPT_* that were given, or that those imply */
	const char *function; /* the user's word for the one that the view is about; or NULL */
	enum by by;
	bool lwps;     /* under BY_THREAD, a gprofng sample's thread is its LWP */
	bool unsplit;  /* a row is a whole group, not one function of it */
	bool terminal; /* the output goes to one */
	int width;     /* to which lines of text are shortened; or 0 */
	enum order order;
	enum statics statics;
	unsigned radix; /* of the address column: 0, 8 or 16 */
	enum per_call per_call_unit;
	regex_t *match, *exclude, *module;
	regex_t *mine; /* which functions are the user's own; NULL for the default rule */
	uint64_t top;  /* 0 for all */
	double min_percent;
};

struct report;

struct view_row {
	const char *option, *help;           /* as util/options.h has them */
	unsigned takes;                      /* OPT_*, so far as the format takes them too */
	unsigned always_takes, text_refuses; /* exceptions to that */
	enum form richest;                   /* the last form that it can be written in */
	bool takes_by;                       /* --by can split its rows */
	enum by by;                          /* how they are split otherwise */
	enum order order;                    /* the default */
	unsigned detail;                     /* the DETAIL_* that it needs */
	bool is_listed; /* collect gives just the rows to show, in their order */
	unsigned joins; /* unless 0, it has no option but those of these views together: 1 << kind
			   each */
	/* Completes "the profile has no", or returns NULL if the profile has what the view needs.
	 */
	const char *(*lacks)(const struct selection *s);
	/* Fills in report.rows. NULL: a row for each function, split as view.by says. */
	bool (*collect)(struct report *r, struct error *e);
};

extern const struct view_row view_rows[VIEW_KINDS];

/* The OPT_* that v has a use for, in a format that takes format_takes. */
unsigned view_takes(const struct view *v, unsigned format_takes);
/* The DETAIL_* that a profile must be loaded with for v. */
unsigned view_detail(const struct view *v);
/* Completes "the profile has no", or returns NULL if s has all that v needs. */
const char *view_lacks(const struct view *v, const struct selection *s);

/* Whether any of those OPT_* holds. */
static inline bool view_has(const struct view *v, unsigned options)
{
	return v->options & options;
}

static inline bool view_is_filtered(const struct view *v)
{
	return v->top || v->min_percent || v->match || v->exclude || v->module;
}

/* Whether its rows are the callers or the callees of a function. */
static inline bool view_is_neighbours(const struct view *v)
{
	return v->kind == VIEW_CALLERS || v->kind == VIEW_CALLEES;
}

static inline bool view_is_tree(const struct view *v)
{
	return v->kind == VIEW_TREE || v->kind == VIEW_CALLER_TREE;
}

/* Whether a row has only the part of a function's cost that came by certain calls. */
static inline bool view_splits_by_stack(const struct view *v)
{
	return view_is_neighbours(v) || view_is_tree(v);
}

/* Whether the report's graph keeps a function's source lines apart. */
static inline bool view_has_line_graph(const struct view *v)
{
	return v->form == FORM_LINE_GRAPH || v->form == FORM_LINE_CALLS ||
	       view_has(v, OPT_EMBED_SOURCE);
}

#endif
