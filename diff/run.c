/* Loading one run: a profile becomes a report, and the report a run. */
#include "diff/saved.h"
#include "util/text.h"
#include "write/write.h"

static void take_rows(struct diff_run *run, const struct report *r)
{
	struct strings *strings = &run->strings;
	vec_each (row, r->rows) {
		uint32_t flags = row->nl ? row->nl->flags : 0;
		struct entry entry = {
			.name = strings_add(strings, row->name),
			.module = strings_add(strings, row->module->path),
			.source = strings_add(strings, row->nl ? row->nl->source : ""),
			.address = profrec_address(row),
			.code = profrec_fingerprint(r, row),
			.amount = report_units(r, row->self.weight),
			.total = r->view->total ? report_units(r, row->total) : 0,
			.calls = row->calls,
			.calls_known = row->calls_known,
			.is_static = flags & PROF_SYMBOL_LOCAL,
			.is_overhead = flags & NL_OVERHEAD,
			.is_accounted = row->self.weight && !row->self.samples,
		};
		if (entry.amount || entry.total || entry.calls)
			vec_push(run->entries, entry);
	}
}

static void add_link(struct diff_run *run, const char *caller, const char *callee, double total)
{
	struct link link = {strings_add(&run->strings, caller), strings_add(&run->strings, callee),
			    total};
	vec_push(run->links, link);
}

static void take_links(struct diff_run *run, const struct report *r)
{
	vec_each (call, r->profile->direct_calls)
		add_link(run, call->caller, call->callee, 0);
	vec_each (edge, r->edges)
		if (edge->caller != NO_FUNCTION)
			add_link(run, r->functions.at[edge->caller].name,
				 r->functions.at[edge->callee].name, report_units(r, edge->total));
}

static void take_report(struct diff_run *run, const struct report *r)
{
	const struct profile *p = r->profile;
	run->is_solaris = !p->dialect->statics;
	run->has_stacks = p->flags & PROF_HAS_STACKS;
	run->end = p->facts[PROF_FACT_END];
	run->pair = p->facts[PROF_FACT_PAIR];
	run->unit = strings_add(&run->strings, p->unit);
	run->period = report_units(r, p->period);
	if (r->all.samples && !p->period)
		run->period = report_units(r, r->all.weight) / (double)r->all.samples;
	if (p->catalog.program)
		run->program = strings_add(&run->strings, p->catalog.program->path);
	struct report *shown = profrec_select(r);
	take_rows(run, shown);
	selection_destroy(shown);
	take_links(run, r);
}

static bool load_profile(struct diff_run *run, const char *path, const struct run_options *o,
			 struct error *e)
{
	struct view view = {.statics = o->statics,
			    .order = ORDER_NAME,
			    .fold_clones = true,
			    .plain = true,
			    .graph = o->graph};
	struct detail detail = view_detail(&view);
	detail.merge_tasks = true;
	detail.exact_addresses = detail.lines = detail.inlinings = o->inlinings;
	struct profile *p = profile_load(&path, 1, &o->input.places, &o->input.reading, detail, e);
	view.total = p && o->inclusive && (p->flags & PROF_HAS_STACKS);
	struct report *r = p ? report_create(p, &view, e) : NULL;
	if (r) {
		vec_each (warning, p->warnings)
			warnings_add(&run->warnings, "%s", *warning);
		take_report(run, r);
	}
	report_destroy(r);
	profile_destroy(p);
	return r;
}

bool run_load(struct diff_run *run, const char *path, bool typed, const struct run_options *o,
	      struct error *e)
{
	*run = (struct diff_run){.end = PROF_NONE, .pair = PROF_NONE};
	struct stat st;
	if (is_profile(path) || (stat(path, &st) == 0 && S_ISDIR(st.st_mode)))
		return load_profile(run, path, o, e);

	struct file f;
	if (!(typed ? file_open_stream : file_open)(&f, path, e))
		return false;
	/* A pipe cannot be read twice, but our copy of it can. */
	char *copy = f.stat.st_nlink ? NULL : mem_printf("/proc/self/fd/%d", f.fd);
	run->is_text = saved_probe(&f) && !(copy && is_profile(copy));
	bool ok =
		run->is_text ? saved_read(&f, run, e) : load_profile(run, copy ? copy : path, o, e);
	if (!ok && copy && starts_with(e->text, copy)) {
		struct error cause = *e;
		*e = (struct error){0};
		error_set(e, cause.status, "%s%s", path, cause.text + strlen(copy));
	}
	free(copy);
	file_close(&f);
	return ok;
}

void run_destroy(struct diff_run *run)
{
	free(run->entries.at);
	free(run->links.at);
	warnings_destroy(&run->warnings);
	strings_destroy(&run->strings);
}
