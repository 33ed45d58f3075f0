/* prof: options, dispatch and exit status. */
#include <signal.h>
#include <unistd.h>

#include "read/options.h"
#include "read/read.h"
#include "save/save.h"
#include "util/progress.h"
#include "util/stack.h"
#include "util/terminal.h"
#include "util/text.h"
#include "write/write.h"

struct options {
	struct command_line line;
	struct input_options input;
	struct view view;
	string_list profiles;
	unsigned format; /* an index into writers */
	const struct writer *writer;
	const char *output, *sum;
	const char *order_flag; /* the last option that chose an order */
	unsigned views;         /* 1 << kind, for each view whose option was given */
	bool no_pager;
	bool only_version; /* -V is the whole command line */
};

/* --sum is checked as a format is, though it writes no report. */
static const struct writer sum_writer = {.form = FORM_PROFILE,
					 .takes = OPT_SHOW_STATICS | OPT_TIME | OPT_TASKS |
						  OPT_KEEP_ARGUMENTS,
					 .binary = true};

static bool note_order(void *options, const struct option_use *use, struct error *e)
{
	(void)use, (void)e;
	static const char *const flags[] = {"-t", "-c", "-n", "-a", "--sort=total"};
	_Static_assert(COUNT_OF(flags) == ORDERS, "a flag for each order");
	struct options *o = options;
	if (o->order_flag && o->order_flag != flags[o->view.order])
		say("warning: %s overrides %s", flags[o->view.order], o->order_flag);
	o->order_flag = flags[o->view.order];
	return true;
}

/* The values of --by that follow "program" are other forms of those before it. */
static bool take_grouping(void *options, const struct option_use *use, struct error *e)
{
	(void)e;
	static const enum by further[] = {BY_THREAD, BY_PROCESS, BY_THREAD, BY_STATE};
	struct view *v = &((struct options *)options)->view;
	v->lwps = strcmp(use->value, "lwp") == 0;
	v->unsplit = v->by >= BY_PROGRAM && !v->lwps;
	v->by = v->by <= BY_PROGRAM ? v->by : further[v->by - BY_PROGRAM - 1];
	return true;
}

/* What a message calls a view. */
static const char *view_name(struct options *o, enum view_kind kind)
{
	const char *option = view_rows[kind].option;
	return option ? arena_text(&o->line.arena, option, strcspn(option, "=["))
	       : o->view.by != BY_FUNCTION ? "that --by"
					   : "the flat profile";
}

static bool take_view(void *options, const struct option_use *use, struct error *e)
{
	struct options *o = options;
	struct view *v = &o->view;
	enum view_kind kind = use->row->constant;
	bool names_another = use->value && v->function && v->kind != kind;
	v->function = use->value ? use->value : v->function;
	o->views |= 1U << kind;
	for (kind = 0; kind < VIEW_KINDS && !names_another; kind++) {
		if (o->views == (view_rows[kind].joins ? view_rows[kind].joins : 1U << kind)) {
			v->kind = kind;
			return true;
		}
	}
	return fail(e, STATUS_CANNOT, "choose one of %s and %s", view_name(o, v->kind), use->name);
}

/* As in Solaris, -V prints on stderr, and a report follows if there is any other argument. */
static bool show_version(void *options, const struct option_use *use, struct error *e)
{
	(void)use, (void)e;
	struct options *o = options;
	fputs("prof " PROF_VERSION "\n", stderr);
	o->line.answered = o->only_version;
	return true;
}

static void add_report_options(struct options *o)
{
	struct view *v = &o->view;
	const struct option_row rows[] = {
		{"-m PATH", "the profile (mon.out); several, or a directory, are added up",
		 .texts = &o->profiles},
		{"-t", NULL, OPT_FILTER, .choice = &v->order, .constant = ORDER_TIME,
		 .then = note_order},
		{"-c", NULL, OPT_FILTER, .choice = &v->order, .constant = ORDER_CALLS,
		 .then = note_order},
		{"-n", NULL, OPT_FILTER, .choice = &v->order, .constant = ORDER_NAME,
		 .then = note_order},
		{"-a", "sort by time (the default), calls, name or address", OPT_FILTER,
		 .choice = &v->order, .constant = ORDER_ADDRESS, .then = note_order},
		{"--sort=time|calls|name|address|total", "the same, or by inclusive time",
		 OPT_FILTER, .choice = &v->order, .then = note_order},
		{"-x", NULL, OPT_ADDRESSES, .choice = &v->radix, .constant = 16},
		{"-o", "show addresses, in hexadecimal or octal", OPT_ADDRESSES,
		 .choice = &v->radix, .constant = 8},
		{"-g", NULL, OPT_SHOW_STATICS, .choice = &v->statics, .constant = STATICS_SHOWN},
		{"-l", "list static functions, or fold each into the one before", OPT_FOLD_STATICS,
		 .choice = &v->statics, .constant = STATICS_FOLDED},
		{"-C", "demangle names", .bit = OPT_DEMANGLE},
		{"--short-names", "and leave out parameters and template arguments",
		 .bit = OPT_SHORT_NAMES},
		{"-z", "also list functions with no time and no calls", .bit = OPT_ZEROS},
		{"-h", "leave out the heading", .bit = OPT_NO_HEADING},
		{"-s", "add a summary", .bit = OPT_SUMMARY},
		{"-V", "show the version, and go on", .then = show_version},
		{.help = "Rows and columns:"},
		{"--top=N", NULL, OPT_FILTER, .count = &v->top, .low = 1, .high = UINT32_MAX},
		{"--min-percent=P", "only the first N rows, or those of P% or more",
		 OPT_MIN_PERCENT, .number = &v->min_percent, .high = 100},
		{"--match=REGEX", NULL, OPT_FILTER, .regex = &v->match},
		{"--exclude=REGEX", NULL, OPT_FILTER, .regex = &v->exclude},
		{"--module=REGEX", "choose rows by name or by module", OPT_MODULE,
		 .regex = &v->module},
		{"--total", "add inclusive time, where there are stacks", .bit = OPT_TOTAL},
		{"--mine[=REGEX]",
		 "give other code's time to the nearest caller of your own; REGEX chooses those by name or module",
		 OPT_MINE, .regex = &v->mine},
		{"--fold-clones", "add f.cold, f.part.0 and the like to f", .bit = OPT_FOLD_CLONES},
		{"--inlines", "give each inlined function a row (needs -g)", .bit = OPT_INLINES},
		{"--unnamed", "give each function of stripped code a row", .bit = OPT_UNNAMED},
		{"--unit=s|ms|us|ns", "of the time per call", OPT_UNIT,
		 .choice = &v->per_call_unit},
		{"--cycles", "add a trace's instructions and cycles", .bit = OPT_CYCLES},
		{.help = "Views:"},
		{"--by=function|module|thread|process|cpu|line|state|program|lwp|process-totals|thread-totals|state-totals",
		 "split the rows; module, program and the totals have one row for each", OPT_OUTPUT,
		 .choice = &v->by, .then = take_grouping},
	};
	options_add(&o->line, rows, COUNT_OF(rows), o);
	for (unsigned kind = VIEW_FLAT + 1; kind < VIEW_KINDS; kind++)
		if (!view_rows[kind].joins)
			options_add(&o->line,
				    &(struct option_row){view_rows[kind].option,
							 view_rows[kind].help, OPT_OUTPUT,
							 .constant = kind, .then = take_view},
				    1, o);
}

static void add_file_options(struct options *o)
{
	const char *formats = "--format";
	for (const struct writer *w = writers; w->name; w++)
		formats = arena_printf(&o->line.arena, "%s%c%s", formats, w == writers ? '=' : '|',
				       w->name);
	const struct option_row rows[] = {
		{.help = "Output:"},
		{formats, "how the report is written", OPT_OUTPUT, .choice = &o->format},
		{"--embed-source", "put the hot source lines in the HTML page",
		 .bit = OPT_EMBED_SOURCE},
		{"--keep-arguments", "pass on the arguments that another profiler stored",
		 .bit = OPT_KEEP_ARGUMENTS},
		{"--output=FILE", "write FILE, atomically", OPT_OUTPUT, .text = &o->output},
		{"--sum=FILE", "write the inputs' sum as one self-contained profile",
		 .text = &o->sum},
		{"--no-pager", "print a long report straight to the terminal",
		 .flag = &o->no_pager},
		{"--help", .answer = ANSWER_HELP},
		{"--version", "show the options, or the version", .answer = ANSWER_VERSION},
		{.help = "Input:"},
	};
	options_add(&o->line, rows, COUNT_OF(rows), o);
	input_options_add(&o->line, &o->input, OPT_TIME, OPT_TASKS);
}

static bool refuse_in_format(struct options *o, const char *option, struct error *e)
{
	return fail(e, STATUS_CANNOT, "%s does not apply to %s%s", option,
		    o->sum ? "--sum" : "--format=", o->sum ? "" : o->writer->name);
}

/* The one place that refuses what does not go together: an option that neither takes effect in
 * the view and the format nor asks for what is so anyway, or a view that the format cannot hold. */
static bool check_options(struct options *o, struct error *e)
{
	struct view *v = &o->view;
	const struct view_row *row = &view_rows[v->kind];
	if (v->by != BY_FUNCTION && !row->takes_by)
		return fail(e, STATUS_CANNOT, "choose one of --by and %s", view_name(o, v->kind));
	v->by = row->takes_by ? v->by : row->by;
	if (v->form > (v->by == row->by ? row->richest : FORM_TABLE))
		return refuse_in_format(o, v->kind ? view_name(o, v->kind) : "--by", e);
	vec_each (use, o->line.uses) {
		if (use->row->bit & ~view_takes(v, ~0U))
			return fail(e, STATUS_CANNOT, "%s does not apply to %s", use->name,
				    view_name(o, v->kind));
		if (use->row->bit & ~view_takes(v, o->writer->takes))
			return refuse_in_format(o, use->name, e);
	}
	if (o->sum && o->input.reading.choice.measure)
		return refuse_in_format(o, "--heap", e);
	if (o->sum && o->input.reading.choice.time == TIME_ELAPSED)
		return refuse_in_format(o, "--time=elapsed", e);
	if (o->writer->write == write_folded && o->order_flag && !v->top && !v->min_percent)
		return fail(e, STATUS_CANNOT, "%s applies to --format=folded only with --top",
			    o->order_flag);
	return true;
}

/* Fills in the defaults, and what one option implies of another. */
static void complete_options(struct options *o)
{
	struct view *v = &o->view;
	struct reading *reading = &o->input.reading;
	if (!o->profiles.n)
		vec_push(o->profiles, "mon.out");
	v->options = o->line.bits | o->writer->implies | (v->order == ORDER_TOTAL ? OPT_TOTAL : 0) |
		     (o->line.bits & OPT_SHORT_NAMES ? OPT_DEMANGLE : 0);
	if (!o->order_flag)
		v->order = view_rows[v->kind].order;
	if (v->by == BY_STATE && !reading->choice.time)
		reading->choice.time = TIME_ANY;
	/* Whoever asks about threads, or exports them, gets each thread's waits. */
	reading->choice.folds_idle =
		v->kind == VIEW_FLAT && v->form <= FORM_TABLE &&
		(v->by == BY_FUNCTION || v->by == BY_MODULE || v->by == BY_LINE) &&
		!reading->choice.tasks[CHOSEN_THREADS].text;
	reading->needs_native =
		o->sum || view_has(v, OPT_INLINES | OPT_UNNAMED) || v->kind == VIEW_SHARED;
	reading->keep_arguments = view_has(v, OPT_KEEP_ARGUMENTS);
	reading->strict = true;
}

static bool parse_options(struct options *o, int argc, char **argv, struct error *e)
{
	o->line = (struct command_line){
		.name = "prof",
		.usage =
			"usage: prof [-ChsVz] [-a|-c|-n|-t] [-o|-x] [-g|-l] [-m profile] [program]\n",
		.about =
			"Prints the flat profile of a program: the time and calls of each function.\n",
		.examples =
			"Examples:\n"
			"  cc -O2 prog.c && prof-record --calls ./a.out && prof -g -m mon.out a.out\n"
			"  prof --top=10 --unit=ns\n"
			"  prof -m perf.data --by=thread\n"
			"  prof --format=html --output=profile.html\n"};
	o->only_version = argc == 2 && strcmp(argv[1], "-V") == 0;
	add_report_options(o);
	add_file_options(o);
	if (!options_parse(&o->line, argc, argv, e))
		return false;
	if (o->line.answered)
		return true;
	char **operands = o->line.operands;
	if (operands[0] && operands[1])
		return fail(e, STATUS_CANNOT, "more than one program: %s", operands[1]);
	o->input.places.program = operands[0];
	o->writer = o->sum ? &sum_writer : &writers[o->format];
	o->view.form = o->writer->form;
	if (!check_options(o, e))
		return false;
	complete_options(o);
	return true;
}

/* Writes the report's text to the terminal, through a pager if it is long. */
static void write_paged(FILE *terminal, const struct report *r)
{
	char *text;
	size_t size;
	FILE *out = mem_open(&text, &size);
	write_text(out, r);
	mem_close(out);
	if (!terminal_page(text, size))
		fwrite(text, 1, size, terminal);
	free(text);
}

static bool write_report(struct options *o, const struct selection *s, struct outfile *out,
			 struct error *e)
{
	struct view *v = &o->view;
	/* Solaris's reports, and all that programs read, are the same on a terminal as in a pipe.
	 */
	bool is_for_reader =
		v->terminal && v->form == FORM_TEXT && s->profile->dialect->style == STYLE_OWN;
	if (is_for_reader && !(o->line.bits & OPT_DEMANGLE)) {
		v->options |= view_has(v, OPT_SHORT_NAMES) ? 0 : OPT_DEMANGLE | OPT_RAW_MATCHES;
		v->width = terminal_width();
	}
	struct report *whole = report_create(s, v, e);
	if (!whole)
		return false;
	struct report *r = profrec_select(whole);
	progress_clear();
	vec_each (source, r->sources) {
		if (source->text)
			say("opened the source file %s", source->path);
		if (out->target && same_file(out->target, source->path))
			error_set(e, STATUS_CANNOT,
				  "%s: it is a source file, so it is not replaced", out->path);
	}
	if (is_for_reader && !view_has(v, OPT_UNIT))
		v->per_call_unit = readable_unit(r);
	if (is_for_reader && !o->no_pager && !o->output)
		write_paged(out->stream, r);
	else
		o->writer->write(out->stream, r);
	bool ok = !e->status && outfile_commit(out, e);
	if (ok) {
		write_old_summary(stderr, r);
		write_advice(r);
	}
	profrec_free(r);
	report_destroy(whole);
	return ok;
}

/* A sum replaces only a mon.out. That may be one of its inputs, if the sum holds all of it and it
 * is not among the files of a directory, where each new sum would count the others again. */
static bool check_sum_file(const struct options *o, struct error *e)
{
	enum content content = file_content(o->sum);
	if (content == CONTENT_NONE || outfile_is_stream(o->sum))
		return true;
	if (content != CONTENT_MON)
		return fail(e, STATUS_CANNOT, "%s: not a mon.out, so it is not replaced", o->sum);
	const struct choice *c = &o->input.reading.choice;
	bool is_whole = !c->time && !choice_needs_tasks(c) && !choice_is_cut(c);
	vec_each (input, o->profiles)
		if (input_holds(*input, o->sum) && !(is_whole && same_file(*input, o->sum)))
			return fail(e, STATUS_CANNOT,
				    "%s: it is one of the inputs, so it is not replaced", o->sum);
	return true;
}

static bool run(struct options *o, struct error *e)
{
	if (o->sum ? !check_sum_file(o, e)
		   : !input_options_spare(&o->input, o->profiles.at, o->profiles.n, o->output, e))
		return false;
	struct profile *p = profile_load(o->profiles.at, o->profiles.n, &o->input.places,
					 &o->input.reading, view_detail(&o->view), e);
	if (!p)
		return false;
	struct selection *s = selection_create(p, &o->input.reading.choice, e);
	if (!s) {
		warnings_say(&p->warnings);
		profile_destroy(p);
		return false;
	}
	if (!o->sum)
		selection_check_stacks(s);
	if (o->view.kind == VIEW_TIMELINE)
		selection_check_slices(s);
	warnings_say(&s->warnings);
	if (s->is_cut)
		say("using the stretch from %.3f s to %.3f s, of %.3f s",
		    (double)s->stretch.from_ns / 1e9, (double)s->stretch.to_ns / 1e9,
		    (double)s->profile->timeline.end_ns / 1e9);

	struct outfile out;
	bool ok = outfile_open(&out, o->sum ? o->sum : o->output, e);
	o->view.terminal = ok && isatty(fileno(out.stream));
	if (o->view.terminal && o->writer->binary)
		ok = fail(e, STATUS_CANNOT,
			  "binary output is not written to a terminal; use --output=FILE");
	if (ok && o->sum) {
		save_selection(out.stream, s);
		ok = outfile_commit(&out, e);
	} else if (ok) {
		ok = write_report(o, s, &out, e);
	}
	progress_clear();
	outfile_discard(&out);
	selection_destroy(s);
	profile_destroy(p);
	return ok;
}

static int run_command_line(int argc, char **argv)
{
	/* Both then show as failed writes: the first is passed over, the second reported. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	progress_enable();
	mem_expect_much();

	struct error e = {0};
	struct options o = {.view.per_call_unit = PER_CALL_MS};
	struct outfile out;
	if (!parse_options(&o, argc, argv, &e)) {
		options_complain(&o.line, &e);
		e.status = STATUS_CANNOT;
	} else if (!(o.line.answered ? outfile_open(&out, NULL, &e) && outfile_commit(&out, &e)
				     : run(&o, &e))) {
		say("%s", e.text);
	}
	release_each(regex_t *, regex_destroy, o.view.match, o.view.exclude, o.view.module,
		     o.view.mine);
	input_options_destroy(&o.input);
	free(o.profiles.at);
	options_destroy(&o.line);
	return (int)e.status;
}

int main(int argc, char **argv)
{
	return with_ample_stack(run_command_line, argc, argv);
}
