/* Loading one side of a comparison: each profile becomes a report, and each report a run. */
#include "diff/diff.h"
#include "write/write.h"

static void take_report(struct diff_side *side, struct diff_run *run, const struct report *r)
{
	const struct profile *p = r->profile;
	struct strings *strings = &side->strings;
	side->is_solaris = !p->dialect->statics;
	run->unit = strings_add(strings, p->unit);
	run->period = report_units(r, p->period);
	if (r->all.samples && !p->period)
		run->period = report_units(r, r->all.weight) / (double)r->all.samples;
	run->program = p->catalog.program ? strings_add(strings, p->catalog.program->path) : NULL;
	vec_each (row, r->rows) {
		struct entry entry = {
			.name = strings_add(strings, row->name),
			.module = strings_add(strings, row->module->path),
			.source = strings_add(strings, row->nl ? row->nl->source : ""),
			.address = profrec_address(row),
			.amount = report_units(r, row->self.weight),
			.calls = row->calls,
			.calls_known = row->calls_known,
			.is_static = row->nl && (row->nl->flags & PROF_SYMBOL_LOCAL),
		};
		if (entry.amount || entry.calls)
			vec_push(run->entries, entry);
	}
}

static bool load_profile(struct diff_side *side, struct diff_run *run, const char *path,
			 const struct input_options *s, enum statics statics, struct error *e)
{
	const struct view view = {
		.statics = statics, .order = ORDER_NAME, .fold_clones = true, .plain = true};
	struct profile *p = profile_load(&path, 1, &s->places, &s->reading, view_detail(&view), e);
	struct report *r = p ? report_create(p, &view, e) : NULL;
	if (r) {
		vec_each (warning, p->warnings)
			say("warning: %s: %s", path, *warning);
		struct report *shown = profrec_select(r);
		take_report(side, run, shown);
		selection_destroy(shown);
	}
	report_destroy(r);
	profile_destroy(p);
	return r;
}

static bool load_run(struct diff_side *side, const char *path, const struct input_options *s,
		     enum statics statics, struct error *e)
{
	vec_push(side->runs, (struct diff_run){0});
	struct diff_run *run = &side->runs.at[side->runs.n - 1];
	struct stat st;
	if (is_profile(path) || (stat(path, &st) == 0 && S_ISDIR(st.st_mode)))
		return load_profile(side, run, path, s, statics, e);

	struct file f;
	if (!(path == side->path ? file_open_stream : file_open)(&f, path, e))
		return false;
	bool ok;
	if (saved_probe(&f)) {
		side->is_text = true;
		ok = saved_read(&f, run, &side->strings, e);
	} else {
		/* A pipe cannot be read twice, but our copy of it can. */
		char *copy = f.stat.st_nlink ? NULL : mem_printf("/proc/self/fd/%d", f.fd);
		ok = load_profile(side, run, copy ? copy : path, s, statics, e);
		free(copy);
	}
	file_close(&f);
	return ok;
}

bool side_load(struct diff_side *side, const struct input_options *s, enum statics statics,
	       struct error *e)
{
	struct stat st;
	if (stat(side->path, &st) != 0 || !S_ISDIR(st.st_mode) || is_profile(side->path))
		return load_run(side, side->path, s, statics, e);

	struct path_list list = {0};
	bool ok = list_directory(side->path, &list, e) &&
		  (list.paths.n ||
		   fail(e, STATUS_CANNOT, "%s: the directory holds no runs", side->path));
	vec_each (path, list.paths)
		ok = ok && load_run(side, *path, s, statics, e);
	path_list_destroy(&list);
	return ok;
}

void side_clear(struct diff_side *side)
{
	vec_each (run, side->runs)
		free(run->entries.at);
	free(side->runs.at);
	strings_destroy(&side->strings);
	*side = (struct diff_side){.path = side->path};
}
