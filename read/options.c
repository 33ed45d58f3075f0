/* The options that fill in struct input_options. */
#include "read/options.h"

#include <errno.h>

#include "util/text.h"

/* A mistyped path would otherwise just leave functions unnamed. */
static bool check_exists(void *options, const struct option_use *use, struct error *e)
{
	(void)options;
	struct stat st;
	return stat(use->value, &st) == 0 ||
	       fail(e, STATUS_CANNOT, "%s: %s: %s", use->name, use->value, strerror(errno));
}

static bool take_tasks(void *options, const struct option_use *use, struct error *e)
{
	struct input_options *o = options;
	struct task_pattern *pattern = &o->reading.choice.tasks[use->row->constant];
	if (pattern->text)
		return fail(e, STATUS_CANNOT,
			    "%s is given once: join ids with a comma, names with |", use->name);
	pattern->text = use->value;
	return !use->value[strspn(use->value, "0123456789,")] ||
	       parse_regex(use->name, use->value, &pattern->names, e);
}

static bool take_heap(void *options, const struct option_use *use, struct error *e)
{
	(void)e;
	if (!use->value)
		((struct input_options *)options)->reading.choice.measure = MEASURE_ALLOCATED_BYTES;
	return true;
}

void input_options_add(struct command_line *c, struct input_options *o, unsigned time,
		       unsigned tasks)
{
	struct reading *r = &o->reading;
	const struct option_row rows[] = {
		{"--time=cpu|wait|wall|elapsed",
		 "which time is measured; waits need prof-record --wall", time,
		 .choice = &r->choice.time, .constant = TIME_CPU},
		{"--from=TIME", NULL, time, .flag = &r->choice.has_from,
		 .duration_ns = &r->choice.from_ns, .may_be_zero = true},
		{"--to=TIME", "only that stretch of the run, such as 1.5s or 2m from its start",
		 time, .duration_ns = &r->choice.to_ns},
		{"--heap[=bytes|count|peak|live]",
		 "measure bytes allocated, allocations, or bytes held at the peak or the end; these need prof-record --heap",
		 time, .choice = &r->choice.measure, .constant = MEASURE_ALLOCATED_BYTES,
		 .then = take_heap},
		{"--thread=WHICH", NULL, tasks, .constant = CHOSEN_THREADS, .then = take_tasks},
		{"--process=WHICH", "only those: ids with commas, or a REGEX for names", tasks,
		 .constant = CHOSEN_PROCESSES, .then = take_tasks},
		{"--not-thread=WHICH", NULL, tasks, .constant = SHUNNED_THREADS,
		 .then = take_tasks},
		{"--not-process=WHICH", "all but those", tasks, .constant = SHUNNED_PROCESSES,
		 .then = take_tasks},
		{"--sysroot=DIR", "find the profiled files under DIR", .text = &o->places.sysroot,
		 .then = check_exists},
		{"--debug-dir=DIR", "look for debug files in DIR too",
		 .texts = &o->places.debug_dirs, .then = check_exists},
		{"--kernel=FILE", "the kernel's ELF file, for a trace or perf.data",
		 .text = &r->kernel, .then = check_exists},
		{"--jit=FILE", "name generated code from a jitdump or perf map",
		 .texts = &r->jit_files},
		{"--event=NAME", "which event of a perf.data or callgrind file",
		 .text = &r->choice.event},
		{"--methods", "a trace's interpreted methods", .flag = &r->methods},
		{"--mhz=N", "a traced CPU's clock rate (200)", .number = &r->mhz, .low = 0.001,
		 .high = 1e6},
		{"--input-format=NAME", "do not recognise the input by its content",
		 .text = &r->input_format},
		{"--rules=classic|native", "Solaris's report rules, or ours, for a mon.out",
		 .choice = &r->rules, .constant = WANT_CLASSIC},
	};
	options_add(c, rows, COUNT_OF(rows), o);
}

bool input_holds(const char *input, const char *path)
{
	char *real = realpath(path, NULL);
	char *parent = real && *base_name(real) != '.'
			       ? mem_printf("%.*s", (int)(base_name(real) - real), real)
			       : NULL;
	bool found = same_file(path, strcmp(input, "-") == 0 ? "/dev/stdin" : input) ||
		     (parent && same_file(parent, input));
	free(parent);
	free(real);
	return found;
}

bool input_options_spare(const struct input_options *o, const char *const *inputs, size_t n,
			 const char *output, struct error *e)
{
	enum content content = output ? file_content(output) : CONTENT_NONE;
	if (content == CONTENT_NONE || outfile_is_stream(output))
		return true;
	bool is_read = o->reading.kernel && same_file(output, o->reading.kernel);
	for (size_t i = 0; i < n; i++)
		is_read |= input_holds(inputs[i], output);
	vec_each (path, o->reading.jit_files)
		is_read |= same_file(output, *path);
	const char *what = is_read                                          ? "one of the inputs"
			   : content == CONTENT_MON || is_recording(output) ? "a profile"
			   : content == CONTENT_ELF                         ? "a program or library"
									    : NULL;
	return !what || fail(e, STATUS_CANNOT, "%s: it is %s, so it is not replaced", output, what);
}

void input_options_destroy(struct input_options *o)
{
	for (size_t i = 0; i < TASK_PATTERNS; i++)
		regex_destroy(o->reading.choice.tasks[i].names);
	free(o->places.debug_dirs.at);
	free(o->reading.jit_files.at);
}
