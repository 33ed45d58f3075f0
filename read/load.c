/* Loading: recognising each input by its content, choosing the rules, and running the readers. */
#include <errno.h>
#include <unistd.h>

#include "read/jit/jit.h"
#include "read/read.h"
#include "util/progress.h"
#include "util/text.h"

/* The first whose probe agrees is taken, so the formats without a magic number come last. */
static const struct format formats[] = {
	{"mon", "Solaris or prof-record mon.out", false, versioned_probe, versioned_read},
	{"gmon", "gmon.out", false, gmon_probe, gmon_read},
	{"perf", "perf.data", false, perf_probe, perf_read},
	{"perf", NULL, true, perf_directory_probe, perf_directory_read},
	{"gprofng", "gprofng experiment", true, gprofng_probe, gprofng_read},
	{"gprofng", NULL, false, gprofng_group_probe, gprofng_group_read},
	{"qtrace", "Android emulator trace", true, qtrace_probe, qtrace_read},
	{"old-mon", "old-style mon.out (of a 32-bit program)", false, oldstyle_probe,
	 oldstyle_read},
	{"old-gmon", "oldest BSD gmon.out", false, old_gmon_probe, gmon_read},
};

struct source {
	struct input input;
	const struct format *format;
	bool reopen; /* closed between probing and reading, so that thousands can be summed */
};

struct loader {
	const struct settings *settings;
	struct error *error;
	VEC(struct source) sources;
	struct path_list found;
	bool all_old, all_classic;
};

bool input_open(struct input *in, const char *path, bool typed, struct error *e)
{
	*in = (struct input){.path = path, .file = {.path = path, .fd = -1}};
	struct stat st;
	in->is_directory = stat(path, &st) == 0 && S_ISDIR(st.st_mode);
	if (in->is_directory)
		return true;
	if (!(typed ? file_open_stream : file_open)(&in->file, path, e))
		return false;
	if (file_read(&in->file, 0, in->head, MIN(in->file.size, sizeof in->head), e))
		return true;
	file_close(&in->file);
	return false;
}

static const struct format *recognise(const struct input *in, const struct settings *s)
{
	for (const struct format *f = formats; f < formats + COUNT_OF(formats); f++) {
		if (f->directory != in->is_directory)
			continue;
		if (s->input_format && strcmp(s->input_format, f->name) != 0)
			continue;
		/* A directory of profiles is not one profile, whatever format they are said to
		 * have. */
		if ((s->input_format && !in->is_directory) || f->probe(in, s))
			return f;
	}
	return NULL;
}

bool is_profile(const char *path)
{
	struct input in;
	struct error ignored = {0};
	/* With no program, the formats without a magic number cannot match. */
	bool known = input_open(&in, path, false, &ignored) &&
		     recognise(&in, &(struct settings){.program = ""});
	file_close(&in.file);
	return known;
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
	const struct settings *s = l->settings;
	const char *program = s->program ? s->program : "a.out";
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
	bool absent = errno == ENOENT;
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
	l->all_classic &= f->read == versioned_read &&
			  (l->settings->force_classic || !versioned_is_extended(&source.input));
	/* The copy of a pipe has no name to be opened by again. */
	source.reopen = source.input.file.stat.st_nlink > 0;
	if (source.reopen)
		file_close(&source.input.file);
	vec_push(l->sources, source);
}

static bool add_path(struct loader *l, const char *path, bool typed)
{
	struct source source = {0};
	struct error why = {0};
	if (!input_open(&source.input, path, typed, &why))
		return explain_missing(l, path, &why);
	source.format = recognise(&source.input, l->settings);
	if (source.format) {
		add_source(l, source);
		return true;
	}
	file_close(&source.input.file);
	return refuse_unknown(l, &source.input);
}

static bool add_argument(struct loader *l, const char *path)
{
	struct input in = {.path = path, .is_directory = true};
	struct stat st;
	if (stat(path, &st) != 0 || !S_ISDIR(st.st_mode) || recognise(&in, l->settings))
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

static bool choose_rules(const struct loader *l, enum rules *rules)
{
	const struct settings *s = l->settings;
	*rules = RULES_NATIVE;
	if (!s->force_native && !s->jit_files.n && (l->all_old || l->all_classic))
		*rules = l->all_old ? RULES_OLD : RULES_CLASSIC;
	if (s->force_classic && *rules == RULES_NATIVE)
		return fail(
			l->error, STATUS_CANNOT,
			"--rules=classic is for mon.out files of one layout, without --jit or --sum");
	return true;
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
	vec_each (source, l->sources) {
		struct input *in = &source->input;
		progress_show("reading profiles", (size_t)(source - l->sources.at), l->sources.n);
		if (source->reopen && !file_open(&in->file, in->path, l->error))
			return false;
		bool ok = source->format->read(p, in) && !profile_failed(p);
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
	if (!p->settings->program)
		return true;
	if (file_open(&f, p->settings->program, &why)) {
		file_close(&f);
		return true;
	}
	if (!p->stored_index.n)
		return fail(p->error, why.status, "%s", why.text);
	profile_warn(p, "%s; it is not used", why.text);
	return true;
}

struct profile *profile_load(const char *const *paths, size_t n, const struct settings *s,
			     struct error *e)
{
	struct loader l = {.settings = s, .error = e, .all_old = true, .all_classic = true};
	bool ok = true;
	for (size_t i = 0; ok && i < n; i++)
		ok = add_argument(&l, paths[i]);

	enum rules rules;
	struct profile *p = ok && choose_rules(&l, &rules) ? profile_create(s, rules, e) : NULL;
	if (p && read_sources(&l, p) && check_program(p) && jit_apply(p)) {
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
