/* Writes an input to disk, and takes it through a reader, the report and one of the writers. */
#include "test/fuzz/target.h"

#include <unistd.h>

#include "diff/print/print.h"
#include "read/read.h"
#include "save/save.h"
#include "write/write.h"

#define INPUT "input"

struct target {
	const char *name;
	const char *profile, *program, *format, *jit;
	const char *files[9]; /* if the input is a directory */
};

static const struct target targets[] = {
	{"mon", INPUT, .format = "mon"},
	{"old-mon", INPUT, "old32", .format = "old-mon"},
	{"gmon", INPUT, .format = "gmon"},
	{"perf", INPUT, .format = "perf"},
	{"gprofng", INPUT ".er",
	 .files = {"log.xml", "map.xml", "data.frameinfo", "profile", "jclasses", "overview",
		   "heaptrace"}},
	{"qtrace", INPUT ".trace",
	 .files = {"qtrace.static", "qtrace.bb", "qtrace.exc", "qtrace.pid", "qtrace.method",
		   "qtrace.dexlist", "qtrace.load", "qtrace.store"}},
	{"callgrind", INPUT, .format = "callgrind"},
	{"jit", "perf-pipe", .jit = INPUT},
	{"elf", "gmon", .program = INPUT},
	{"report", .profile = NULL},
	{"planner", .profile = NULL},
	{"memory", .profile = NULL},
};

static void write_file(const char *path, const uint8_t *data, size_t size)
{
	/* A file system may wait for the disk when a file is truncated and written again. */
	unlink(path);
	FILE *f = fopen(path, "w");
	if (!f || (size && fwrite(data, size, 1, f) != 1) || fclose(f) != 0)
		abort();
}

static void write_input(const struct target *t, const uint8_t *data, size_t size)
{
	if (!t->files[0])
		write_file(INPUT, data, size);
	else
		mkdir(t->profile, 0777);
	for (const char *const *name = t->files; *name; name++) {
		const uint8_t *end = size ? memmem(data, size, NEXT_FILE, strlen(NEXT_FILE)) : NULL;
		size_t length = end ? (size_t)(end - data) : size,
		       used = end ? length + strlen(NEXT_FILE) : size;
		char path[64];
		snprintf(path, sizeof path, "%s/%s", t->profile, *name);
		write_file(path, data, length);
		data += used;
		size -= used;
	}
}

/* Whatever can be read can be summed, and a sum must read back. */
static void check_sum(const struct profile *p)
{
	FILE *f = fopen("sum", "w");
	struct selection *whole = selection_create(p, &(struct choice){0}, p->error);
	save_selection(f, whole);
	selection_destroy(whole);
	fclose(f);
	struct error e = {0};
	const struct input_options s = {0};
	struct profile *again =
		profile_load((const char *[]){"sum"}, 1, &s.places, &s.reading, DETAIL_TASKS, &e);
	for (int id = 0; id < MEASURES; id++) {
		if (again && again->measures[id].weight == p->measures[id].weight)
			continue;
		fprintf(stderr, "the sum does not read back: %s\n", e.text);
		abort();
	}
	profile_destroy(again);
}

static void report_on(const struct target *t, unsigned choice, FILE *out)
{
	/* Text has two chances, and the row that ends the table stands for --sum. */
	unsigned formats = 1;
	while (writers[formats - 1].name)
		formats++;
	const struct writer *writer = &writers[MAX(choice % (formats + 1), 1) - 1];
	writer = writer->name ? writer : NULL;
	struct error e = {0};
	choice /= formats + 1;
	bool flag = choice & 1, other = choice & 2;
	struct view v = {.form = writer ? writer->form : FORM_PROFILE,
			 .order = (enum order)(choice / 4 % 4),
			 .options = OPT_SUMMARY | (flag ? OPT_DEMANGLE : 0) |
				    (other ? OPT_FOLD_CLONES | OPT_ZEROS : 0)};
	v.by = v.form >= FORM_TREE ? BY_FUNCTION : (enum by)(choice / 16 % (BY_PROGRAM + 1));
	choice /= 16 * (BY_PROGRAM + 1);
	v.unsplit = v.by == BY_PROGRAM;
	v.options |= (flag && (choice & 1) ? OPT_SHORT_NAMES : 0) |
		     (choice & 2 ? OPT_INLINES | OPT_UNNAMED : 0);
	if (v.form == FORM_TEXT && v.by == BY_FUNCTION && (choice & 4))
		v.kind = VIEW_SHARED;
	else if (v.form <= FORM_TABLE && v.by == BY_FUNCTION && (choice & 16))
		v.kind = VIEW_TREE;
	v.options |= choice & 32 ? OPT_MINE : writer ? writer->implies & OPT_MARK_MINE : 0;
	v.width = flag ? 60 : 0;
	struct input_options s = {.places = {.program = t->program, .sysroot = "."},
				  .reading = {.input_format = t->format,
					      .methods = flag && t->files[0],
					      .needs_native = !writer || view_has(&v, OPT_INLINES),
					      .choice.time = choice & 8 ? TIME_ANY : TIME_DEFAULT}};
	if (v.form == FORM_TEXT && v.by == BY_FUNCTION && !(choice & 4) && other)
		v.kind = VIEW_TIMELINE;
	if (choice & 8 && flag)
		s.reading.choice = (struct choice){.time = choice & 1 ? TIME_ELAPSED : TIME_WAIT,
						   .to_ns = choice & 2 ? NS_PER_SECOND : 0,
						   .folds_idle = true};
	if (t->jit)
		vec_push(s.reading.jit_files, t->jit);
	struct profile *p =
		profile_load(&t->profile, 1, &s.places, &s.reading, view_detail(&v), &e);
	struct selection *part = p ? selection_create(p, &s.reading.choice, &e) : NULL;
	struct report *r = part && writer ? report_create(part, &v, &e) : NULL;
	struct report *shown = r ? profrec_select(r) : NULL;
	if (shown)
		writer->write(out, shown);
	else if (p && !writer && (part || !p->events.n))
		check_sum(part ? part->profile : p);
	profrec_free(shown);
	report_destroy(r);
	selection_destroy(part);
	profile_destroy(p);
	input_options_destroy(&s);
}

static void compare_report(FILE *out)
{
	struct error e = {0};
	struct diff_side sides[SIDES] = {{.path = INPUT}, {.path = "report-text"}};
	const struct limits limits = {10, 5, 1, .all = true, .demangle = true};
	struct comparison c = {&limits, .sides = sides};
	const struct run_options o = {.statics = STATICS_SHOWN};
	if (side_load(&sides[BASE], o, NULL, &e) && side_load(&sides[NEW], o, NULL, &e) &&
	    check_sides(&c, &e)) {
		c = judge(&c, false);
		print_text(out, &c);
		print_json(out, &c);
		print_html(out, &c);
	}
	comparison_destroy(&c);
	side_clear(&sides[BASE]);
	side_clear(&sides[NEW]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *name = getenv("FUZZ_TARGET");
	const struct target *t = targets;
	while (t < targets + COUNT_OF(targets) && (!name || strcmp(t->name, name) != 0))
		t++;
	FILE *out = fopen("/dev/null", "w");
	if (t == targets + COUNT_OF(targets) || !out)
		abort();
	/* The options come from the input's own bytes, so that a reproducer needs nothing else. */
	unsigned choice = 0;
	for (size_t i = 0; i < size; i++)
		choice = choice * 31 + data[i];
	write_input(t, data, size);
	if (t->profile)
		report_on(t, choice, out);
	else if (strcmp(t->name, "planner") == 0)
		fuzz_planner(INPUT, choice);
	else if (strcmp(t->name, "memory") == 0)
		fuzz_memory(data, size, out);
	else
		compare_report(out);
	fclose(out);
	return 0;
}
