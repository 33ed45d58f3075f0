/* The table of outputs, and the text one, which picks among the views. */
#include "write/write.h"

enum {
	OPTS_EXPORT = OPT_OUTPUT | OPTS_TIMED,
	OPTS_GRAPH = OPTS_EXPORT | OPTS_CHOOSING,
	OPTS_TABLE = OPTS_GRAPH | OPT_ADDRESSES | OPT_ZEROS | OPT_CYCLES,
};

const struct writer writers[] = {
	{"text", write_text, FORM_TEXT,
	 .takes = OPTS_TABLE | OPT_NO_HEADING | OPT_SUMMARY | OPT_UNIT,
	 /* Text is for the user's own eyes; every other output is made to be passed on. */
	 .implies = OPT_KEEP_ARGUMENTS},
	{"tsv", write_tsv, FORM_TABLE, .takes = OPTS_TABLE},
	{"csv", write_csv, FORM_TABLE, .takes = OPTS_TABLE},
	{"json", write_json, FORM_TABLE, .takes = OPTS_TABLE | OPT_SUMMARY | OPT_KEEP_ARGUMENTS},
	{"html", write_html, FORM_TREE,
	 .takes = OPTS_GRAPH | OPT_ZEROS | OPT_EMBED_SOURCE | OPT_KEEP_ARGUMENTS,
	 .implies = OPT_DEMANGLE | OPT_MARK_MINE | OPT_STRIP},
	{"pprof", write_pprof, FORM_LINE_CALLS, .takes = OPTS_EXPORT | OPT_KEEP_ARGUMENTS,
	 .binary = true},
	{"folded", write_folded, FORM_TREE, .takes = OPTS_GRAPH},
	{"callgrind", write_callgrind, FORM_LINE_GRAPH, .takes = OPTS_EXPORT | OPT_KEEP_ARGUMENTS},
	{"dot", write_dot, FORM_GRAPH, .takes = OPTS_GRAPH | OPT_ZEROS},
	{0},
};

static void write_rows(FILE *out, const struct report *r)
{
	profrec_print(out, r);
	if (view_has(r->view, OPT_SUMMARY) && r->profile->dialect->style != STYLE_OLD)
		write_summary(out, r);
	if (r->selection->waited && r->selection->time == TIME_CPU && r->view->kind != VIEW_COUNTS)
		fprintf(out, "\nThreads also waited for %.2f s; --time=wait shows where.\n",
			report_units(r, r->selection->waited));
	if (r->selection->idle_folded)
		fprintf(out,
			"\n" MARKER_IDLE_THREADS
			" is %zu thread%s that only waited; --by=thread shows where.\n",
			r->selection->idle_threads, r->selection->idle_threads == 1 ? "" : "s");
}

/* The views whose text is not a table of rows. */
static void (*const own_text[VIEW_KINDS])(FILE *, const struct report *) = {
	[VIEW_ANNOTATE] = write_annotated, [VIEW_TIMELINE] = write_timeline,
	[VIEW_USAGE] = write_usage,        [VIEW_UNCOUNTED] = write_uncounted,
	[VIEW_SHARED] = write_shared,
};

bool text_is_rows(const struct view *v)
{
	return v->form == FORM_TEXT && !own_text[v->kind];
}

void write_text(FILE *out, const struct report *r)
{
	(text_is_rows(r->view) ? write_rows : own_text[r->view->kind])(out, r);
}
