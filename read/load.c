/* Loading: recognising each input by its content, choosing the rules, and running the readers. */
#include <errno.h>
#include <unistd.h>

#include "core/events.h"
#include "read/jit/jit.h"
#include "read/read.h"
#include "util/progress.h"
#include "util/text.h"

/* The first whose probe agrees is taken, so the formats without a magic number come last. */
static const struct format formats[] = {
	{"mon", "Solaris or prof-record mon.out", false, versioned_probe, versioned_read, 0},
	{"gmon", "gmon.out", false, gmon_probe, gmon_read, 0},
	{"perf", "perf.data", false, perf_probe, perf_read, USES_EVENT | USES_KERNEL},
	{"perf", NULL, true, perf_directory_probe, perf_directory_read, USES_EVENT | USES_KERNEL},
	{"gprofng", "gprofng experiment", true, gprofng_probe, gprofng_read, 0},
	{"gprofng", NULL, false, gprofng_group_probe, gprofng_group_read, 0},
	{"qtrace", "Android emulator trace", true, qtrace_probe, qtrace_read,
	 USES_KERNEL | USES_TRACE},
	{"callgrind", "callgrind.out or cachegrind.out", false, callgrind_probe, callgrind_read,
	 USES_EVENT},
	{"old-mon", "old-style mon.out (of a 32-bit program)", false, oldstyle_probe, oldstyle_read,
	 0},
	{"old-gmon", "oldest BSD gmon.out", false, old_gmon_probe, gmon_read, 0},
};

struct source {
	struct input input;
	const struct format *format;
	uint32_t checksum; /* of a file that has the size of another */
	bool reopen;       /* closed between probing and reading, so that thousands can be summed */
};

struct loader {
	const struct places *places;
	const struct reading *reading;
	struct error *error;
	VEC(struct source) sources;
	struct path_list found;
	bool all_old, all_classic;
	unsigned detail;
	uint64_t first_period_ns; /* the Unix time of the earliest period of --every, or 0 */
};

#define GZIP_MAGIC "\x1F\x8B\x08"

static bool read_head(struct input *in, struct error *e)
{
	memset(in->head, 0, sizeof in->head);
	return file_read(&in->file, 0, in->head, MIN(in->file.size, sizeof in->head), e);
}

bool input_open(struct input *in, bool typed, struct error *e)
{
	const char *path = in->path;
	*in = (struct input){path, in->reading, in->program, .file = {.path = path, .fd = -1}};
	struct stat st;
	in->is_directory = stat(path, &st) == 0 && S_ISDIR(st.st_mode);
	if (in->is_directory)
		return true;
	if (!(typed ? file_open_stream : file_open)(&in->file, path, e))
		return false;
	if (read_head(in, e) && (memcmp(in->head, GZIP_MAGIC, strlen(GZIP_MAGIC)) != 0 ||
				 (file_spool(&in->file, e) && read_head(in, e))))
		return true;
	file_close(&in->file);
	return false;
}

bool input_open_part(struct file *f, const char *path, bool optional, struct error *e)
{
	struct error why = {0};
	if (file_open(f, path, &why))
		return true;
	if (!optional || errno != ENOENT)
		error_set(e, errno == ENOENT ? STATUS_MALFORMED : why.status, "%s", why.text);
	return false;
}

const char *input_command(struct profile *p, const struct reading *reading, const char *line)
{
	line += strspn(line, " \t");
	size_t length = reading->keep_arguments ? strlen(line) : strcspn(line, " \t\n");
	return profile_text(p, line, length);
}

static const struct format *recognise(const struct input *in)
{
	const struct reading *s = in->reading;
	for (const struct format *f = formats; f < formats + COUNT_OF(formats); f++) {
		if (f->directory != in->is_directory)
			continue;
		if (s->input_format && strcmp(s->input_format, f->name) != 0)
			continue;
		/* A directory of profiles is not one profile, whatever format they are said to
		 * have. */
		if ((s->input_format && !in->is_directory) || f->probe(in))
			return f;
	}
	return NULL;
}

enum origin { NO_PROFILE, RECORDED, OUR_EXPORT };

static enum origin origin_of(const char *path)
{
	static const char ours[] = "\ncreator: prof ";
	struct input in = {path, &(struct reading){0}, .program = ""};
	/* With no program, the formats without a magic number cannot match. */
	bool known = input_open(&in, false, NULL) && recognise(&in);
	file_close(&in.file);
	if (!known)
		return NO_PROFILE;
	return memmem(in.head, sizeof in.head, ours, strlen(ours)) ? OUR_EXPORT : RECORDED;
}

bool is_profile(const char *path)
{
	return origin_of(path) != NO_PROFILE;
}

bool is_recording(const char *path)
{
	return origin_of(path) == RECORDED;
}

static const char *format_list(struct loader *l)
{
	const char *list = "";
	for (const struct format *f = formats; f < formats + COUNT_OF(formats); f++)
		if (f->description)
			list = arena_printf(&l->found.arena, "%s%s%s [%s]", list, *list ? ", " : "",
					    f->description, f->name);
	return list;
}

static bool refuse_unknown(struct loader *l, const struct input *in)
{
	const struct reading *s = l->reading;
	const char *program = in->program;
	if (!in->is_directory && jit_is_side_file(in->path, in->head))
		return fail(
			l->error, STATUS_CANNOT,
			"%s: a JIT's names, with no samples: add it to a profile with --jit=FILE",
			in->path);
	if (s->input_format)
		return fail(l->error, STATUS_CANNOT,
			    "%s: cannot be read as '%s'; the formats are %s", in->path,
			    s->input_format, format_list(l));
	return fail(l->error, STATUS_CANNOT, "%s: %s a profile of %s%s in a known format: %s",
		    in->path, in->is_directory || in->file.size ? "not" : "empty, so not", program,
		    access(program, R_OK) == 0 ? "" : " (which cannot be opened)", format_list(l));
}

static bool explain_missing(struct loader *l, const char *path, const struct error *why)
{
	const char *remedy = "";
	bool absent = access(path, F_OK) != 0 && errno == ENOENT;
	const char *partial = arena_printf(&l->found.arena, "%s.partial", path);
	if (absent && access(partial, R_OK) == 0)
		remedy = arena_printf(&l->found.arena,
				      "; an unfinished recording is there: try -m %s", partial);
	else if (absent && strcmp(base_name(path), "mon.out") == 0)
		remedy =
			access("gmon.out", R_OK) == 0
				? "; there is a gmon.out here: try -m gmon.out, or make a mon.out with "
				  "prof-record COMMAND"
				: "; make one with prof-record COMMAND";
	return fail(l->error, why->status, "%s%s", why->text, remedy);
}

static void add_source(struct loader *l, struct source source)
{
	const struct format *f = source.format;
	l->all_old &= f->read == oldstyle_read;
	l->all_classic &= f->read == versioned_read && (l->reading->rules == WANT_CLASSIC ||
							!versioned_is_extended(&source.input));
	uint64_t start_ns = f->read == versioned_read && (l->detail & DETAIL_SLICES)
				    ? versioned_period_start(&source.input)
				    : 0;
	if (start_ns && (!l->first_period_ns || start_ns < l->first_period_ns))
		l->first_period_ns = start_ns;
	/* The copy of a pipe or of a gzip file has no name to be opened by again. */
	source.reopen = source.input.file.stat.st_nlink > 0;
	if (source.reopen)
		file_close(&source.input.file);
	vec_push(l->sources, source);
}

static bool add_path(struct loader *l, const char *path, bool typed)
{
	struct source source = {.input = {path, l->reading, .program = places_program(l->places)}};
	struct error why = {0};
	if (!input_open(&source.input, typed, &why))
		return explain_missing(l, path, &why);
	source.format = recognise(&source.input);
	if (source.format) {
		add_source(l, source);
		return true;
	}
	file_close(&source.input.file);
	return refuse_unknown(l, &source.input);
}

static bool add_argument(struct loader *l, const char *path)
{
	struct input in = {path, l->reading, places_program(l->places), .is_directory = true};
	struct stat st;
	if (stat(path, &st) != 0 || !S_ISDIR(st.st_mode) || recognise(&in))
		return add_path(l, path, true);

	size_t first = l->found.paths.n;
	if (!list_directory(path, &l->found, l->error))
		return false;
	if (l->found.paths.n == first)
		return fail(l->error, STATUS_CANNOT, "%s: the directory holds no profiles", path);
	for (size_t i = first; i < l->found.paths.n; i++)
		if (!add_path(l, l->found.paths.at[i], false))
			return false;
	return true;
}

static bool check_options_used(const struct loader *l)
{
	const struct reading *s = l->reading;
	const struct {
		bool given;
		unsigned use;
		const char *text;
	} options[] = {
		{s->choice.event, USES_EVENT, "--event is for a perf.data or a callgrind file"},
		{s->kernel, USES_KERNEL, "--kernel is for a perf.data or an emulator trace"},
		{s->methods, USES_TRACE, "--methods is for an emulator trace"},
		{s->mhz > 0, USES_TRACE, "--mhz is for an emulator trace"},
	};
	unsigned used = 0;
	vec_each (source, l->sources)
		used |= source->format->uses;
	for (size_t i = 0; s->strict && i < COUNT_OF(options); i++)
		if (options[i].given && !(used & options[i].use))
			return fail(l->error, STATUS_CANNOT, "%s", options[i].text);
	return true;
}

static const struct dialect *choose_dialect(const struct loader *l)
{
	const struct reading *s = l->reading;
	if (s->rules != WANT_NATIVE && !s->needs_native && !s->jit_files.n &&
	    (l->all_old || l->all_classic))
		return l->all_old ? &old_dialect : &classic_dialect;
	if (s->rules != WANT_CLASSIC)
		return &native_dialect;
	error_set(
		l->error, STATUS_CANNOT,
		"--rules=classic is for mon.out files of one layout, without --jit, --sum, --inlines or --unnamed");
	return NULL;
}

static int compare_sources(const void *left, const void *right)
{
	const struct source *a = left, *b = right;
	int order = ORDER(b->input.file.size, a->input.file.size);
	if (!order)
		order = ORDER(a->checksum, b->checksum);
	return order ? order : strcmp(a->input.path, b->input.path);
}

static uint32_t checksum_of(const struct source *source)
{
	struct file f = source->input.file;
	if (source->input.is_directory || (source->reopen && !file_open(&f, f.path, NULL)))
		return 0;
	uint32_t sum = file_crc32(&f);
	if (source->reopen)
		file_close(&f);
	return sum;
}

/* Modules are numbered, and ties settled, in order of appearance. So that a sum does not depend on
 * the order of its arguments, they are read in an order that follows from their content. */
static void sort_sources(struct loader *l)
{
	struct source *all = l->sources.at;
	size_t n = l->sources.n;
	if (n < 2)
		return;
	qsort(all, n, sizeof *all, compare_sources);
	for (size_t i = 0; i < n; i++) {
		uint64_t size = all[i].input.file.size;
		if ((i && all[i - 1].input.file.size == size) ||
		    (i + 1 < n && all[i + 1].input.file.size == size))
			all[i].checksum = checksum_of(&all[i]);
	}
	qsort(all, n, sizeof *all, compare_sources);
}

/* The core does not know which file passed one of its limits. */
static void name_the_file(struct error *e, const char *path)
{
	struct error cause = *e;
	if (cause.status != STATUS_MALFORMED || strstr(cause.text, ": "))
		return;
	e->status = STATUS_OK;
	error_set(e, cause.status, "%s: %s", path, cause.text);
}

static bool read_sources(struct loader *l, struct profile *p)
{
	timeline_set_period(p, l->first_period_ns);
	vec_each (source, l->sources) {
		struct input *in = &source->input;
		progress_show("reading profiles", (size_t)(source - l->sources.at), l->sources.n);
		if (source->reopen && !file_open(&in->file, in->path, l->error))
			return false;
		bool ok = source->format->read(p, in) && !profile_failed(p);
		profile_end_input(p);
		file_close(&in->file);
		if (!ok) {
			name_the_file(l->error, in->path);
			return false;
		}
	}
	return true;
}

/* A mistyped program must not pass in silence. Stored names make up for a deleted one. */
static bool check_program(struct profile *p)
{
	struct file f;
	struct error why = {0};
	if (!p->catalog.places->program)
		return true;
	if (file_open(&f, p->catalog.places->program, &why)) {
		file_close(&f);
		return true;
	}
	if (!p->catalog.stored_index.n)
		return fail(p->error, why.status, "%s", why.text);
	profile_warn(p, "%s; it is not used", why.text);
	return true;
}

struct profile *profile_load(const char *const *paths, size_t n, const struct places *places,
			     const struct reading *reading, unsigned detail, struct error *e)
{
	detail |= choice_detail(&reading->choice) | (reading->jit_files.n ? DETAIL_ADDRESSES : 0);
	struct loader l = {places,          reading, e, .all_old = true, .all_classic = true,
			   .detail = detail};
	/* A pattern after -m that matches two files would leave the second as the program. */
	bool ok = !places->program || file_content(places->program) == CONTENT_ELF ||
		  !is_profile(places->program) ||
		  fail(e, STATUS_CANNOT, "%s: a profile, not a program; put -m before each profile",
		       places->program);
	for (size_t i = 0; ok && i < n; i++)
		ok = add_argument(&l, paths[i]);
	sort_sources(&l);

	const struct dialect *dialect = ok && check_options_used(&l) ? choose_dialect(&l) : NULL;
	struct profile *p = dialect ? profile_create(dialect, places, detail, e) : NULL;
	if (p && read_sources(&l, p) && check_program(p) &&
	    jit_apply(p, reading->jit_files.at, reading->jit_files.n)) {
		choice_prepare(&reading->choice, p);
		profile_finish(p);
		profile_check_coverage(p);
		profile_check_program(p);
	}
	vec_each (source, l.sources)
		file_close(&source->input.file);
	free(l.sources.at);
	path_list_destroy(&l.found);
	if (e->status == STATUS_OK)
		return p;
	profile_destroy(p);
	return NULL;
}
