/* prof-diff: options, dispatch and exit status. */
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#include "diff/growth/growth.h"
#include "read/options.h"
#include "util/progress.h"
#include "util/stack.h"
#include "util/text.h"

enum { EXIT_REGRESSION = 1, EXIT_TROUBLE = 2 };

/* The options that suit only a comparison at one size, and those that suit only --growth. */
enum { OPT_ONE_SIZE = 1, OPT_GROWTH = 2 };

static const struct {
	void (*comparison)(FILE *, struct comparison *);
	void (*growth)(FILE *, struct growth *);
} printers[] = {
	{print_text, growth_print_text}, {print_tsv, growth_print_tsv},
	{print_json, growth_print_json}, {print_markdown, growth_print_markdown},
	{print_html, growth_print_html},
};
enum { COLOUR_AUTO, COLOUR_ALWAYS, COLOUR_NEVER };

struct options {
	struct command_line line;
	struct input_options input;
	enum statics statics;
	struct limits limits;
	struct diff_side sides[SIDES];
	const char *programs[SIDES], *output;
	const char *ignored; /* every --ignore, as one expression */
	unsigned format, colour;
	bool inclusive, only_mine, growth;
	regex_t *mine;
};

/* Each --ignore adds to those before it. */
static bool add_ignored(void *options, const struct option_use *use, struct error *e)
{
	struct options *o = options;
	o->ignored = o->ignored ? arena_printf(&o->line.arena, "%s|%s", o->ignored, use->value)
				: use->value;
	return parse_regex(use->name, o->ignored, &o->limits.ignore, e);
}

static bool take_program(void *options, const struct option_use *use, struct error *e)
{
	(void)e;
	struct options *o = options;
	o->programs[BASE] = o->programs[NEW] = use->value;
	return true;
}

static void add_options(struct options *o)
{
	struct limits *l = &o->limits;
	const struct option_row rows[] = {
		{"--max-time=PCT",
		 "tolerated growth in a function's time or heap figure, or the whole's (10)",
		 OPT_ONE_SIZE, .number = &l->max_time, .high = 1e12},
		{"--max-calls=PCT", "tolerated growth in a function's calls (5)", OPT_ONE_SIZE,
		 .number = &l->max_calls, .high = 1e12},
		{"--growth",
		 "fail what grows too fast in the runs of prof-record --sizes, unless it did in BASE",
		 .flag = &o->growth},
		{"--max-growth=POWER", "the tolerated power of the size (1.5)", OPT_GROWTH,
		 .number = &l->max_growth, .low = 0.5, .high = MAX_EXPONENT - 1},
		{"--min-percent=PCT",
		 "functions under that share of the time and of the calls never fail (1)",
		 .number = &l->min_percent, .high = 100},
		{"--total", "compare inclusive time, which needs stacks", OPT_ONE_SIZE,
		 .flag = &o->inclusive},
		{"--mine[=REGEX]",
		 "give other code's time to the nearest caller of your own, as prof does",
		 .flag = &o->only_mine, .regex = &o->mine},
		{"--any-status", "compare runs even if their commands ended differently",
		 .flag = &l->any_status},
		{"--ignore=REGEX", "leave these functions out", .regex = &l->ignore,
		 .then = add_ignored},
		{"--all", "also list what did not change", .flag = &l->all},
		{"-C", "show whole names, demangled", .flag = &l->demangle},
		{"--format=text|tsv|json|markdown|html", "how the comparison is written",
		 .choice = &o->format},
		{"--output=FILE", "write FILE, atomically", .text = &o->output},
		{"--color=auto|always|never", "whether the text is coloured", .choice = &o->colour},
		{"-h, --help", .answer = ANSWER_HELP},
		{"-V, --version", "show the options, or the version", .answer = ANSWER_VERSION},
		{.help = "Input:"},
		{"--base-program=FILE", .text = &o->programs[BASE]},
		{"--new-program=FILE", .text = &o->programs[NEW]},
		{"--program=FILE", "the program of one side or both, where a profile names none",
		 .then = take_program},
		{"-g", .choice = &o->statics, .constant = STATICS_SHOWN},
		{"-l", "list static functions, or fold each into the one before",
		 .choice = &o->statics, .constant = STATICS_FOLDED},
	};
	options_add(&o->line, rows, COUNT_OF(rows), o);
	input_options_add(&o->line, &o->input, 0, 0);
}

static bool check_options(const struct options *o, struct error *e)
{
	vec_each (use, o->line.uses)
		if (use->row->bit & (o->growth ? OPT_ONE_SIZE : OPT_GROWTH))
			return fail(e, STATUS_CANNOT, "%s %s --growth", use->name,
				    o->growth ? "does not go with" : "is for");
	return !o->growth || !choice_is_cut(&o->input.reading.choice) ||
	       fail(e, STATUS_CANNOT, "--growth needs whole runs, not --from or --to");
}

static bool parse_options(struct options *o, int argc, char **argv, struct error *e)
{
	o->line = (struct command_line){
		.name = "prof-diff",
		.usage = "usage: prof-diff [options] BASE NEW\n"
			 "       prof-diff --growth [options] [BASE] RUNS\n",
		.about =
			"Says what really changed between two builds. Each side is a profile, a directory\n"
			"of runs, or a saved report. Exits with 0 for no regression, 1 for a regression,\n"
			"and 2 for trouble.\n",
		.examples =
			"Examples:\n"
			"  prof-record --repeat=60s -o base --together=new ./old data ::: ./new data\n"
			"  prof-diff base new\n"
			"  prof-record --calls --sizes=1000,2000,4000,8000 -o runs ./a.out {size}\n"
			"  prof-diff --growth runs\n"
			"  prof --counts | prof-diff counts.txt -\n"};
	add_options(o);
	if (!options_parse(&o->line, argc, argv, e))
		return false;
	if (o->line.answered)
		return true;
	ptrdiff_t given = argv + argc - o->line.operands;
	if (given != SIDES && !(o->growth && given == 1))
		return fail(e, STATUS_CANNOT, "%s",
			    o->growth ? "--growth takes one directory of runs, or two"
				      : "two sides are needed, BASE and NEW");
	o->sides[BASE].path = given == SIDES ? o->line.operands[BASE] : NULL;
	o->sides[NEW].path = o->line.operands[given - 1];
	return check_options(o, e);
}

static struct run_options run_options(const struct options *o, size_t side, enum statics statics)
{
	struct run_options r = {o->input, statics, .only_mine = o->only_mine, .mine = o->mine};
	r.needs_stacks = o->only_mine ? "--mine" : o->inclusive ? "--total" : NULL;
	r.input.places.program = o->programs[side];
	return r;
}

static bool load(struct options *o, size_t side, enum statics statics, struct error *e)
{
	side_clear(&o->sides[side]);
	return side_load(&o->sides[side], run_options(o, side, statics), o->limits.ignore, e);
}

/* Whether a saved report names any static function of the other side's profile. */
static bool lists_statics(const struct diff_side *text, const struct diff_side *profile)
{
	return vec_find(account, profile->accounts,
			account->entry.is_static &&
				strings_has(&text->strings, account->entry.name));
}

/* Statics are listed even for Solaris files, unless the other side is a report made without -g. */
static bool load_sides(struct options *o, struct error *e)
{
	const char *paths[SIDES] = {o->sides[BASE].path, o->sides[NEW].path};
	if (!input_options_spare(&o->input, paths, SIDES, o->output, e))
		return false;
	if (same_file(paths[BASE], paths[NEW]))
		say("warning: both sides are %s, so nothing can differ", paths[BASE]);
	enum statics asked = o->statics;
	for (size_t side = 0; side < SIDES; side++)
		if (!load(o, side, asked == STATICS_DEFAULT ? STATICS_SHOWN : asked, e))
			return false;
	for (size_t side = 0; side < SIDES && asked == STATICS_DEFAULT; side++)
		if (o->sides[side].is_solaris && o->sides[!side].is_text &&
		    !lists_statics(&o->sides[!side], &o->sides[side]))
			return load(o, side, STATICS_DEFAULT, e);
	return true;
}

/* Debug information is slow to read, and can change only a verdict that is not a plain pass. */
static struct comparison judge_sides(struct options *o, const struct comparison *checked)
{
	struct comparison c = judge(checked, o->inclusive);
	if (!c.unit || !(has_regression(&c) || c.undecided))
		return c;
	comparison_destroy(&c);
	for (size_t side = 0; side < SIDES; side++)
		if (!o->sides[side].is_text)
			side_add_debug_info(&o->sides[side], run_options(o, side, STATICS_SHOWN));
	return judge(checked, o->inclusive);
}

/* Prints c, or if that is NULL, g. */
static bool print(struct options *o, struct comparison *c, struct growth *g, struct error *e)
{
	struct outfile out;
	if (!outfile_open(&out, o->output, e))
		return false;
	const char *no_colour = getenv("NO_COLOR");
	o->limits.colour = o->colour == COLOUR_ALWAYS ||
			   (o->colour == COLOUR_AUTO && isatty(fileno(out.stream)) &&
			    !(no_colour && *no_colour));
	progress_clear();
	if (c)
		printers[o->format].comparison(out.stream, c);
	else
		printers[o->format].growth(out.stream, g);
	return outfile_commit(&out, e);
}

static int compare(struct options *o, struct error *e)
{
	struct comparison checked = {.limits = &o->limits, .sides = o->sides}, c = {0};
	checked.heap = o->input.reading.choice.measure;
	checked.time = o->input.reading.choice.time;
	bool ok = load_sides(o, e) && check_sides(&checked, e);
	if (ok) {
		c = judge_sides(o, &checked);
		ok = check_outcome(&c, e) && print(o, &c, NULL, e);
	}
	int status = !ok ? EXIT_TROUBLE : has_regression(&c) ? EXIT_REGRESSION : 0;
	comparison_destroy(&c);
	return status;
}

static int judge_growth(struct options *o, struct error *e)
{
	const char *base = o->sides[BASE].path, *paths[SIDES] = {o->sides[NEW].path, base};
	enum statics statics = o->statics == STATICS_DEFAULT ? STATICS_SHOWN : o->statics;
	struct run_options options[SIDES] = {run_options(o, BASE, statics),
					     run_options(o, NEW, statics)};
	struct growth g = {.limits = &o->limits};
	bool ok = input_options_spare(&o->input, paths, base ? SIDES : 1, o->output, e) &&
		  growth_judge(&g, base, o->sides[NEW].path, options, e) && print(o, NULL, &g, e);
	int status = !ok ? EXIT_TROUBLE : leader(&g, TOO_FAST) ? EXIT_REGRESSION : 0;
	growth_destroy(&g);
	return status;
}

static int run_command_line(int argc, char **argv)
{
	mem_exit_status = EXIT_TROUBLE;
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	progress_enable();
	/* Each run needs the memory that the last one freed; from the kernel it would be faulted in
	 * again. glibc takes no higher threshold for mapping. */
	mallopt(M_MMAP_THRESHOLD, 32 << 20);
	mallopt(M_TRIM_THRESHOLD, 1 << 30);
	mallopt(M_ARENA_MAX, 1);

	struct options o = {
		.limits = {.max_time = 10, .max_calls = 5, .min_percent = 1, .max_growth = 1.5}};
	struct error e = {0};
	bool parsed = parse_options(&o, argc, argv, &e);
	int status = !parsed            ? EXIT_TROUBLE
		     : !o.line.answered ? (o.growth ? judge_growth : compare)(&o, &e)
		     : fflush(stdout)   ? EXIT_TROUBLE
					: 0;
	if (!parsed)
		options_complain(&o.line, &e);
	else if (e.status)
		say("%s", e.text);
	side_clear(&o.sides[BASE]);
	side_clear(&o.sides[NEW]);
	regex_destroy(o.limits.ignore);
	regex_destroy(o.mine);
	options_destroy(&o.line);
	input_options_destroy(&o.input);
	return status;
}

int main(int argc, char **argv)
{
	return with_ample_stack(run_command_line, argc, argv);
}
