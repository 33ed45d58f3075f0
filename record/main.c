/* prof-record: options, and finding the agents. */
#include <fcntl.h>
#include <unistd.h>

#include "arch/x86_64/code.h"
#include "debug/unwind.h"
#include "record/plan/plan.h"
#include "record/process/cpus.h"
#include "util/file.h"
#include "util/options.h"
#include "util/stack.h"
#include "util/text.h"

#define SEPARATOR ":::"

enum { MAX_STACK_BYTES = 61440, MAX_HZ = 100000, SHORTEST_PERIOD_NS = 50000000 };
/* The options that imply --calls share its bit. */
enum { OPT_CALLS = 1, OPT_STACKS = 2 };

struct options {
	struct command_line line;
	struct plan plan;
	const char *pairing; /* the option that gave the second side */
	uint64_t cpus;
};

static bool take_pairing(void *options, const struct option_use *use, struct error *e)
{
	struct options *o = options;
	if (o->pairing && strcmp(o->pairing, use->name) != 0)
		return fail(e, STATUS_CANNOT, "choose one of --together and --alternate");
	o->pairing = use->name;
	return true;
}

static bool take_repeat(void *options, const struct option_use *use, struct error *e)
{
	struct plan *plan = &((struct options *)options)->plan;
	plan->budget_ns = 0;
	plan->runs = MAX_RUNS;
	if (*use->value && strchr("smh", use->value[strlen(use->value) - 1]))
		return parse_duration(use->name, use->value, &plan->budget_ns, e);
	return parse_count(use->name, use->value, 1, MAX_RUNS, &plan->runs, e);
}

static bool take_sizes(void *options, const struct option_use *use, struct error *e)
{
	return sizes_parse(&((struct options *)options)->plan.sizes, use->name, use->value, e);
}

static bool note_pattern(void *options, const struct option_use *use, struct error *e)
{
	(void)e;
	struct options *o = options;
	struct counting *c = &o->plan.recipe.counting;
	c->patterns = arena_printf(&o->line.arena, "%s%c%zu:%s", c->patterns ? c->patterns : "",
				   (int)use->row->constant, strlen(use->value), use->value);
	return true;
}

static bool take_pids(void *options, const struct option_use *use, struct error *e)
{
	struct options *o = options;
	char *rest = arena_string(&o->line.arena, use->value);
	uint64_t pid;
	for (const char *word;
	     (word = strsep(&rest, ", \n")) && parse_count(use->name, word, 1, INT32_MAX, &pid, e);)
		vec_push(o->plan.pids, (pid_t)pid);
	return !e->status;
}

static void add_options(struct options *o)
{
	struct recipe *r = &o->plan.recipe;
	struct counting *c = &r->counting;
	const struct option_row rows[] = {
		{"-o, --output=FILE",
		 "the profile (mon.out); a directory with --repeat or --sizes (mon.runs) or --every (mon.periods)",
		 .text = &o->plan.sides[0].output},
		{"-p, --pid=PID[,PID...]", "attach to running processes, until they end or Ctrl-C",
		 .then = take_pids},
		{"--follow", "record until the command's last descendant ends", .flag = &r->follow},
		{"--delay=TIME", "leave out the start; a TIME is such as 5, 500ms or 2m",
		 .duration_ns = &r->delay_ns, .may_be_zero = true},
		{"--duration=TIME", "stop recording after that long; the program runs on",
		 .duration_ns = &r->duration_ns},
		{"--every=TIME", "write consecutive profiles", .duration_ns = &r->every_ns},
		{"--keep=N", "only the last N of those stay", .count = &r->keep, .low = 1,
		 .high = UINT32_MAX},
		{"--wall", "record waiting too, for prof --time=wait", .flag = &r->waits},
		{"--heap", "record allocations too, for prof --heap", .flag = &r->heap},
		{"--clock=auto|perf|timer",
		 "perf events, or timers inside the program where those are refused",
		 .choice = &r->clock},
		{"-F, --frequency=HZ",
		 "samples a second of CPU time (perf: 1000; 250 with -p, and 8000 with --together; timer: every tick)",
		 .count = &r->hz, .low = 1, .high = MAX_HZ},
		{"--calls[=counts|arcs]", "count the calls of every function; with arcs, by caller",
		 OPT_CALLS, .choice = &c->calls, .constant = CALLS_COUNTS},
		{"--calls-module=REGEX", NULL, OPT_CALLS, .regex = &c->modules},
		{"--calls-exclude-module=REGEX", "only in, or not in, those modules", OPT_CALLS,
		 .regex = &c->not_modules},
		{"--calls-match=REGEX", NULL, OPT_CALLS, .regex = &c->functions, .constant = 'x',
		 .then = note_pattern},
		{"--calls-exclude=REGEX", "only of, or not of, those functions", OPT_CALLS,
		 .regex = &c->not_functions, .constant = 'X', .then = note_pattern},
		{"--stacks", "record call stacks too", .bit = OPT_STACKS},
		{"--stack-bytes=N", "the most of a stack to copy for that (61440)",
		 .count = &r->stack_bytes, .low = 256, .high = MAX_STACK_BYTES},
		{"--repeat=N|TIME", "run N times, or for a time such as 60s, for prof-diff",
		 .then = take_repeat},
		{"--sizes=N,N,N...",
		 "run at each size, which replaces " SIZE_WORD " and is in " SIZE_VARIABLE
		 ", for prof-diff --growth",
		 .then = take_sizes},
		{"--together=DIR",
		 "share a CPU with a second command, given after " SEPARATOR
		 ", whose runs go in DIR: the sharpest comparison",
		 .text = &o->plan.sides[1].output, .then = take_pairing},
		{"--cpus=N", "how many CPUs they share (1)", .count = &o->cpus, .low = 1,
		 .high = MAX_CPUS},
		{"--alternate=DIR", "the same, but take turns", .text = &o->plan.sides[1].output,
		 .then = take_pairing},
		{"--keep-arguments", "store the command's arguments, which may hold a secret",
		 .flag = &r->keep_arguments},
		{"--omit-command", "do not store even the command's name",
		 .flag = &r->omit_command},
		{"-h, --help", .answer = ANSWER_HELP},
		{"-V, --version", "show the options, or the version", .answer = ANSWER_VERSION},
	};
	options_add(&o->line, rows, COUNT_OF(rows), o);
}

static bool split_commands(struct options *o, char **words, struct error *e)
{
	while (*words && strcmp(*words, SEPARATOR) != 0)
		words++;
	if (!*words || !words[1] || words == o->plan.sides[0].argv)
		return fail(e, STATUS_CANNOT, "%s needs two commands, with " SEPARATOR " between",
			    o->pairing);
	*words = NULL;
	o->plan.nsides = 2;
	o->plan.sides[1].argv = words + 1;
	return true;
}

static bool check_target(const struct options *o, bool has_command, struct error *e)
{
	const struct recipe *r = &o->plan.recipe;
	bool attaches = o->plan.pids.n;
	const char *fault = NULL;
	if (attaches == has_command)
		fault = attaches
				? "give a command or -p, not both; --duration says how long to stay"
				: "no command to run";
	else if (o->plan.runs && (attaches || r->follow || r->every_ns))
		fault = "-p, --follow and --every are for one recording, not for repeated runs";
	else if (attaches && r->counting.calls)
		fault = "calls cannot be counted in a process that is already running";
	else if (attaches && r->heap)
		fault = "allocations cannot be counted in a process that is already running";
	else if (r->heap && (OWN_MACHINE == EM_NONE || sizeof(void *) != 8))
		fault = "allocations can be recorded only on x86-64 and aarch64";
	else if (attaches && r->clock == CLOCK_TIMER)
		fault = "-p needs the perf clock: the timer clock has to start with the program";
	else if (r->every_ns && r->every_ns < SHORTEST_PERIOD_NS)
		fault = "--every takes at least 50ms";
	else if (r->keep && !r->every_ns)
		fault = "--keep is for --every";
	else if (r->keep_arguments && r->omit_command)
		fault = "choose one of --keep-arguments and --omit-command";
	return !fault || fail(e, STATUS_CANNOT, "%s", fault);
}

static bool parse_options(struct options *o, int argc, char **argv, struct error *e)
{
	o->line = (struct command_line){
		.name = "prof-record",
		.usage = "usage: prof-record [options] [--] COMMAND [ARGUMENT...]\n"
			 "       prof-record [options] -p PID[,PID...]\n",
		.about =
			"Runs COMMAND and writes a profile of it and its children: CPU time for any\n"
			"program, and exact call counts with --calls, or for code built with -p or -pg.\n"
			"The exit status is the command's, or 128 plus the signal that killed it; 125 if\n"
			"prof-record fails, 126 if the command cannot be run, 127 if it is not found.\n",
		.examples =
			"Examples:\n"
			"  prof-record --calls ./a.out && prof\n"
			"  prof-record --stacks make -j4 && prof --total\n"
			"  prof-record -p $(pidof -s nginx) --duration=5 --wall && prof --time=wall\n"
			"  prof-record --repeat=60s -o base --together=new ./old data " SEPARATOR
			" ./new data\n",
		.runs_command = true};
	add_options(o);
	if (!options_parse(&o->line, argc, argv, e))
		return false;
	if (o->line.answered)
		return true;
	struct recipe *r = &o->plan.recipe;
	if ((o->line.bits & OPT_CALLS) && !r->counting.calls)
		r->counting.calls = arch_has_counter_register() ? CALLS_COUNTS : CALLS_ARCS;
	r->stacks_go_on = (o->line.bits & OPT_STACKS) && !r->stack_bytes;
	if (r->stacks_go_on)
		r->stack_bytes = MAX_STACK_BYTES;
	if ((o->pairing || o->plan.sizes.n) && !o->plan.runs)
		o->plan.runs = 1;
	if (!check_target(o, o->line.operands[0], e))
		return false;
	r->gives_advice = !o->plan.runs && !r->every_ns;
	if (r->stack_bytes && OWN_MACHINE == EM_NONE)
		return fail(e, STATUS_CANNOT, "stacks can be recorded only on x86-64 and aarch64");
	r->stack_bytes -= r->stack_bytes % 8;
	r->dense = o->pairing && strcmp(o->pairing, "--together") == 0;
	if (r->dense)
		o->plan.cpus = MAX(o->cpus, 1);
	else if (o->cpus)
		return fail(e, STATUS_CANNOT, "--cpus is for --together");
	if (!o->plan.sides[0].output)
		o->plan.sides[0].output = o->plan.runs  ? "mon.runs"
					  : r->every_ns ? "mon.periods"
							: "mon.out";
	o->plan.sides[0].argv = o->line.operands;
	return !o->plan.sides[1].output || split_commands(o, o->line.operands, e);
}

/* Beside prof-record, as in the build, or where installation puts them: so the tree can move. */
static char *find_agents(struct error *e)
{
	char *self = realpath("/proc/self/exe", NULL), *found = NULL;
	static const char *const places[] = {".", LIBDIR_FROM_BINDIR};
	for (size_t i = 0; self && !found && i < COUNT_OF(places); i++) {
		char *path = mem_printf("%.*s%s", (int)(base_name(self) - self), self, places[i]);
		if (directory_has(path, AGENT_FOR_HOOKS) && directory_has(path, AGENT_FOR_TIMER))
			found = realpath(path, NULL);
		free(path);
	}
	if (!found)
		error_set(e, STATUS_CANNOT,
			  "cannot find " AGENT_FOR_HOOKS " and " AGENT_FOR_TIMER
			  " beside %s or in " LIBDIR_FROM_BINDIR,
			  self ? self : "prof-record (is /proc mounted?)");
	free(self);
	if (!found || !strpbrk(found, " :$"))
		return found;
	/* These characters mean something in LD_PRELOAD, so the folder is named through a
	 * descriptor. */
	char *alias = mem_printf("/proc/%d/fd/%d", getpid(), open(found, O_RDONLY | O_CLOEXEC));
	free(found);
	return alias;
}

/* Our own files must not take the place of a standard stream that was closed. */
static void reserve_standard_streams(void)
{
	int fd;
	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	fd_close(&fd);
}

static int run_command_line(int argc, char **argv)
{
	mem_exit_status = EXIT_TROUBLE;
	static struct options o = {.plan.nsides = 1}; /* its patterns last as long as we do */
	struct error e = {0};
	if (!parse_options(&o, argc, argv, &e)) {
		options_complain(&o.line, &e);
		return EXIT_TROUBLE;
	}
	if (o.line.answered)
		return fflush(stdout) != 0 || ferror(stdout) ? EXIT_TROUBLE : 0;

	reserve_standard_streams();
	struct signals signals;
	char *agents = find_agents(&e);
	o.plan.recipe.agents = agents;
	if (!agents || !signals_take(&signals, argv, &e)) {
		say("%s", e.text);
		free(agents);
		return EXIT_TROUBLE;
	}
	struct outcome outcome = plan_run(&o.plan, &signals);
	signals_finish(&signals);
	free(agents);
	/* A shell goes on with its loop after Ctrl-C unless its child died of that. */
	if (outcome.killed_by == SIGINT && signals.job_interrupted)
		signals_raise(SIGINT);
	return outcome.status;
}

int main(int argc, char **argv)
{
	return with_ample_stack(run_command_line, argc, argv);
}
