/* The table of views. doc/architecture.md has the steps to add one. */
#include "report/steps.h"

static const char *lacks_callers(const struct selection *s)
{
	return (s->flags & PROF_HAS_STACKS) || vec_find(arc, s->arcs, arc->from) ? NULL
	       : s->flags & PROF_MISSED_HOOKS
		       ? "callers; record with --stacks, or see the warning"
		       : "callers; build with -pg, or record with --stacks or --calls=arcs";
}

static const char *lacks_calls(const struct selection *s)
{
	return s->arcs.n ? NULL
	       : s->flags & PROF_MISSED_HOOKS
		       ? "call counts; the warning says why"
		       : "call counts; build the program with -pg, or record with --calls";
}

static const char *lacks_stacks(const struct selection *s)
{
	return s->flags & PROF_HAS_STACKS ? NULL
					  : "stacks, which a tree needs; record with --stacks";
}

static const char *lacks_slices(const struct selection *s)
{
	if (measure_is_heap(&s->shown) && (s->chosen || !(s->flags & PROF_HAS_HELD)))
		return s->chosen ? "live bytes over time for single threads or processes"
				 : "live bytes over time";
	return s->stretch.end ? NULL : LACKS_SLICES;
}

static const char *lacks_usage(const struct selection *s)
{
	return s->profile->usage.n ? NULL : "resource usage";
}

enum {
	OPTS_ROWS = OPTS_CHOOSING | OPT_ADDRESSES | OPT_NO_HEADING | OPT_SUMMARY,
	OPTS_TREE = OPTS_TIMED | OPT_MIN_PERCENT | OPT_NO_HEADING | OPT_SUMMARY,
};

const struct view_row view_rows[VIEW_KINDS] = {
	[VIEW_FLAT] = {.takes = OPTS_TIMED | OPTS_ROWS | OPT_ZEROS | OPT_UNIT | OPT_CYCLES |
				OPT_EMBED_SOURCE,
		       .richest = FORM_PROFILE,
		       .takes_by = true},
	[VIEW_CALLERS] = {"--callers=FUNCTION", "who calls it, how often and for how long",
			  OPTS_TIMED | OPTS_ROWS, .richest = FORM_TABLE, .order = ORDER_TOTAL,
			  .lacks = lacks_callers, .collect = collect_neighbours},
	[VIEW_CALLEES] = {"--callees=FUNCTION", "what it calls", OPTS_TIMED | OPTS_ROWS,
			  .richest = FORM_TABLE, .order = ORDER_TOTAL, .lacks = lacks_callers,
			  .collect = collect_neighbours},
	[VIEW_TREE] =
		{"--tree[=FUNCTION]",
		 "the call tree, or its part below FUNCTION; with --callers, all that lies above",
		 OPTS_TREE, .richest = FORM_TABLE, .is_listed = true, .lacks = lacks_stacks,
		 .collect = collect_tree},
	[VIEW_CALLER_TREE] = {"--tree", NULL, OPTS_TREE, .richest = FORM_TABLE, .is_listed = true,
			      .joins = 1 << VIEW_TREE | 1 << VIEW_CALLERS, .lacks = lacks_stacks,
			      .collect = collect_tree},
	[VIEW_TIMELINE] = {"--timeline", "how many CPUs were busy over time, and what led",
			   (OPTS_TIMED & ~OPT_TOTAL) | OPT_NO_HEADING, .richest = FORM_TABLE,
			   .detail = DETAIL_SLICES | DETAIL_TASKS, .is_listed = true,
			   .lacks = lacks_slices, .collect = collect_timeline},
	[VIEW_ANNOTATE] = {"--annotate=FUNCTION", "its source, with the time of each line",
			   OPTS_TIMED | OPT_ADDRESSES | OPT_NO_HEADING,
			   .text_refuses = OPT_ADDRESSES, .richest = FORM_TABLE, .by = BY_LINE,
			   .is_listed = true, .collect = collect_annotated},
	[VIEW_COUNTS] = {"--counts", "calls and names only, the same on every run",
			 OPTS_NAMING | OPTS_STATICS | OPTS_ROWS | OPT_TASKS, .richest = FORM_TABLE,
			 .takes_by = true, .order = ORDER_NAME, .lacks = lacks_calls},
	[VIEW_USAGE] = {"--usage", "the resource usage alone", .always_takes = OPT_KEEP_ARGUMENTS,
			.richest = FORM_TABLE, .lacks = lacks_usage},
	[VIEW_UNCOUNTED] = {"--uncounted", "the functions that --calls could not patch, and why",
			    .takes = OPT_MODULE | OPT_DEMANGLE},
	[VIEW_SHARED] = {"--shared", "the functions that a linker has folded into each row",
			 .takes = OPTS_NAMING | OPTS_STATICS | OPTS_CHOOSING | OPT_ZEROS |
				  OPT_TIME | OPT_TASKS},
};

/* What each value of --by needs of a profile. */
static const struct {
	unsigned detail;
	const char *lack;
} groupings[] = {
	[BY_THREAD] = {DETAIL_TASKS, "thread ids"},
	[BY_PROCESS] = {DETAIL_TASKS, "process ids"},
	[BY_CPU] = {DETAIL_TASKS, "CPU numbers"},
	[BY_LINE] = {DETAIL_ADDRESSES | DETAIL_LINES | DETAIL_LINE_WARNINGS,
		     "line information: that needs the profiled files, built with -g"},
	[BY_STATE] = {0, "thread states; record with --wall"},
	[BY_PROGRAM] = {DETAIL_TASKS, "names of processes"},
};

/* What each option needs of a profile. */
static const struct {
	unsigned option, detail;
	enum measure_id measure;
} option_needs[] = {
	{OPT_ZEROS, .detail = DETAIL_ALL_SYMBOLS},
	{OPT_UNNAMED, .detail = DETAIL_UNNAMED | DETAIL_ADDRESSES},
	{OPT_FOLD_CLONES, .detail = DETAIL_FOLD_REGIONS},
	{OPT_EMBED_SOURCE, .detail = DETAIL_LINE_WARNINGS | DETAIL_OUTER_LINES},
	{OPT_INLINES, .detail = DETAIL_INLINES | DETAIL_ALL_SYMBOLS | DETAIL_ADDRESSES |
				DETAIL_LINES | DETAIL_LINE_WARNINGS},
	{OPT_MINE | OPT_MARK_MINE, .detail = DETAIL_PROGRAM_LINES},
	{OPT_STRIP, .detail = DETAIL_SLICES},
	{OPT_CYCLES, .measure = MEASURE_INSTRUCTIONS},
};

unsigned view_takes(const struct view *v, unsigned format_takes)
{
	const struct view_row *row = &view_rows[v->kind];
	unsigned takes = (row->takes | OPT_OUTPUT | OPT_KEEP_ARGUMENTS) & format_takes;
	if (v->form == FORM_TEXT)
		takes &= ~row->text_refuses;
	if (v->by != row->by)
		takes &= ~(unsigned)(OPT_ZEROS | OPT_EMBED_SOURCE);
	if (v->unsplit || v->by == BY_MODULE) /* its rows are not functions */
		takes &= ~(unsigned)(OPTS_NAMING | OPT_INLINES | OPT_ADDRESSES);
	return takes | row->always_takes;
}

unsigned view_detail(const struct view *v)
{
	if (v->form == FORM_PROFILE)
		return DETAIL_TASKS | DETAIL_ADDRESSES | DETAIL_SLICES;
	unsigned detail =
		view_rows[v->kind].detail | groupings[v->by].detail |
		(v->statics == STATICS_SHOWN ? DETAIL_STATICS : 0) | (v->lwps ? DETAIL_LWPS : 0) |
		(v->form >= FORM_TREE ? DETAIL_TASKS : 0) |
		(view_has_line_graph(v) ? DETAIL_ADDRESSES | DETAIL_LINES : 0) |
		(v->kind == VIEW_ANNOTATE && v->form == FORM_TEXT ? DETAIL_LINE_BOUNDS : 0);
	for (size_t i = 0; i < COUNT_OF(option_needs); i++)
		detail |= view_has(v, option_needs[i].option) ? option_needs[i].detail : 0;
	return detail;
}

const char *view_lacks(const struct view *v, const struct selection *s)
{
	if (groupings[v->by].lack && !can_group(s, v->by))
		return v->by == BY_LINE && s->profile->lines_unreadable
			       ? "line information that can be read; the warning says why"
			       : groupings[v->by].lack;
	if (view_has(v, OPT_TOTAL) && !(s->flags & PROF_HAS_STACKS))
		return "stacks, which inclusive time needs; record with --stacks";
	/* The heap always has stacks, but a timeline's leaders are those of time. */
	const unsigned flags = v->kind == VIEW_TIMELINE ? s->profile->flags : s->flags;
	if (view_has(v, OPT_MINE) && !(flags & PROF_HAS_STACKS))
		return "stacks, which --mine needs; record with --stacks";
	for (size_t i = 0; i < COUNT_OF(option_needs); i++) {
		const struct measure *m = &s->measures[option_needs[i].measure];
		if (view_has(v, option_needs[i].option) && (m->flag & ~s->flags))
			return m->lack;
	}
	return view_rows[v->kind].lacks ? view_rows[v->kind].lacks(s) : NULL;
}
