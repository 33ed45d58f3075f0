/* Loading one run: a profile becomes a report, and the report a run. */
#include "diff/read/saved.h"

#include "diff/stats.h"
#include "util/text.h"
#include "write/write.h"

static uint64_t build_of(const struct module *m)
{
	const struct identity *id = &m->expected;
	uint64_t hash = id->build_id_size || !id->mtime_ns ? 0 : id->mtime_ns ^ id->file_size << 32;
	for (size_t i = 0; i < id->build_id_size; i++)
		hash = hash * 257 + id->build_id[i];
	return hash;
}

/* Sets entry_of, by function, to 1 + the index of its entry. */
static void take_rows(struct diff_run *run, const struct report *r, uint32_t *entry_of)
{
	struct strings *strings = &run->strings;
	bool has_calls = !measure_is_heap(r->measure);
	const struct module *module = NULL;
	const char *path = NULL;
	uint64_t build = 0;
	vec_reserve(run->entries, r->rows.n);
	vec_each (row, r->rows) {
		if (!module || row->module != module) {
			module = row->module;
			path = strings_add(strings, module->path);
			build = build_of(module);
		}
		uint32_t flags = row->nl ? row->nl->flags : 0;
		/* Under --mine, the time is also that of code which the hash does not cover. */
		bool has_code = row->nl && !view_has(r->view, OPT_MINE);
		struct entry entry = {
			.name = arena_string(&strings->arena, row->name),
			.module = path,
			.source = strings_add(strings, row->nl ? row->nl->source : ""),
			.address = profrec_address(row),
			.code = has_code ? profile_fingerprint(r->profile, row->name) : 0,
			.build = build,
			.amount = report_units(r, row->self.weight),
			.total = view_has(r->view, OPT_TOTAL) ? report_units(r, row->total) : 0,
			.variance = square(report_self_error(r, row) / 2),
			.total_variance = square(report_total_error(r, row) / 2),
			.calls = has_calls ? row->calls : 0,
			.calls_known = has_calls && row->calls_known,
			.is_static = flags & PROF_SYMBOL_LOCAL,
			.is_mine = row->is_mine,
			.is_inlined = flags & NL_INLINED,
			.is_overhead = flags & NL_OVERHEAD,
			.is_accounted = row->self.weight && !row->self.samples,
		};
		if (!entry.amount && !entry.total && !entry.calls)
			continue;
		vec_push(run->entries, entry);
		if (row->function != NO_FUNCTION)
			entry_of[row->function] = (uint32_t)run->entries.n;
	}
}

static void add_link(struct diff_run *run, const char *caller, const char *callee, double total,
		     uint64_t calls)
{
	struct link link = {strings_add(&run->strings, caller), strings_add(&run->strings, callee),
			    total, calls};
	vec_push(run->links, link);
}

static void take_links(struct diff_run *run, const struct report *r)
{
	vec_each (call, r->profile->direct_calls)
		add_link(run, call->caller, call->callee, 0, 0);
	vec_each (edge, r->edges)
		if (edge->caller != NO_FUNCTION)
			add_link(run, r->functions.at[edge->caller].name,
				 r->functions.at[edge->callee].name, report_units(r, edge->total),
				 edge->calls);
}

static void take_steps(struct diff_run *run, const struct report *r, const uint32_t *entry_of)
{
	vec_each (path, r->paths) {
		struct step step = {
			path->caller == NO_FUNCTION ? 0 : path->caller + 1,
			strings_add(&run->strings, r->functions.at[path->function].name),
			report_units(r, path->weight), entry_of[path->function]};
		vec_push(run->steps, step);
	}
}

static void take_codes(struct diff_run *run, const struct profile *p)
{
	vec_each (code, p->fingerprints) {
		struct fingerprint kept = {strings_add(&run->strings, code->function), code->hash};
		vec_push(run->codes, kept);
	}
}

/* The first usage record of a recording is that of all its processes. */
static void take_seconds(struct diff_run *run, const struct report *r)
{
	const struct profile *p = r->profile;
	if (!p->usage.n || run->end == PROF_NONE || r->selection->time != TIME_CPU ||
	    r->selection->is_cut)
		return;
	const uint64_t *ns = p->usage.at[0].of.value;
	run->seconds = (struct seconds){
		ns[PROF_WALL_NS] == PROF_NONE ? -1 : (double)ns[PROF_WALL_NS] / NS_PER_SECOND,
		((double)ns[PROF_USER_NS] + (double)ns[PROF_SYSTEM_NS]) / NS_PER_SECOND,
		ns[PROF_SLEEP_NS] == PROF_NONE ? -1 : (double)ns[PROF_SLEEP_NS] / NS_PER_SECOND};
}

/* It says nothing of a command's end, and is not the work of libprof or of another tool. */
static bool is_period(const struct profile *p)
{
	return p->facts[PROF_FACT_END] == PROF_NONE && p->usage.n &&
	       (p->usage.at[0].of.pid == PROF_NONE || (p->clock && strcmp(p->clock, "perf") == 0));
}

/* A thread that only frees also decides when the peak comes. */
static bool threads_share_a_heap(const struct profile *p)
{
	struct map threads = {0}; /* by process: 1 + the first */
	bool found = false;
	vec_each (c, p->contexts) {
		if (c->tid == PROF_NONE)
			continue;
		uint32_t *first = map_slot(&threads, c->pid, 0), thread = (uint32_t)c->tid + 1;
		*first = *first ? *first : thread;
		found |= *first != thread;
	}
	map_destroy(&threads);
	return found;
}

static void take_heap(struct diff_run *run, const struct report *r)
{
	run->variance = r->all.variance;
	run->stack_period = r->all.stack_variance / MAX((double)r->all.weight, 1);
	run->self_unseen = r->self_unseen;
	run->total_unseen = r->total_unseen;
	run->missed_heap = r->profile->flags & PROF_MISSED_HEAP;
	run->may_be_zero = !run->missed_heap;
}

static void take_report(struct diff_run *run, const struct report *r)
{
	const struct profile *p = r->profile;
	run->is_solaris = !p->dialect->statics;
	run->has_stacks = report_has_stacks(r);
	run->end = p->facts[PROF_FACT_END];
	run->pair = p->facts[PROF_FACT_PAIR];
	run->size = p->facts[PROF_FACT_SIZE];
	run->has_heap = p->flags & PROF_HAS_HEAP;
	run->unit = strings_add(&run->strings, r->measure->unit);
	run->period = report_units(r, r->measure->period);
	if (measure_is_heap(r->measure))
		take_heap(run, r);
	else if (!r->measure->period && !report_is_exact(r))
		run->period = report_units(r, r->all.weight) / (double)r->all.samples;
	if (p->catalog.program)
		run->program = strings_add(&run->strings, p->catalog.program->path);
	run->is_period = is_period(p);
	struct report *shown = profrec_select(r);
	uint32_t *entry_of = mem_zero(r->functions.n, sizeof *entry_of);
	take_rows(run, shown, entry_of);
	profrec_free(shown);
	take_links(run, r);
	take_codes(run, p);
	take_seconds(run, r);
	if (run->has_stacks)
		take_steps(run, r, entry_of);
	free(entry_of);
	if (report_lacks_clock(r))
		run_drop_times(run);
}

static bool load_profile(struct diff_run *run, const char *path, const struct run_options *o,
			 struct error *e)
{
	struct view view = {.statics = o->statics,
			    .order = ORDER_NAME,
			    .options = OPT_FOLD_CLONES | (o->only_mine ? OPT_MINE : 0) | o->splits,
			    .mine = o->mine,
			    .form = FORM_TABLE};
	bool is_peak = o->input.reading.choice.measure == MEASURE_PEAK_BYTES;
	unsigned detail = view_detail(&view) | (is_peak ? DETAIL_TASKS : 0) |
			  (o->debug_info ? DETAIL_ADDRESSES | DETAIL_LINES | DETAIL_INLININGS : 0);
	struct profile *p = profile_load(&path, 1, &o->input.places, &o->input.reading, detail, e);
	if (!p)
		return false;
	struct error lack = {0};
	struct selection *s = selection_create(p, &o->input.reading.choice, &lack);
	bool stacks = s && (s->flags & PROF_HAS_STACKS);
	view.options = stacks ? view.options | OPT_TOTAL | OPT_MARK_MINE : OPT_FOLD_CLONES;
	view.form = stacks || o->graph ? FORM_GRAPH : FORM_TABLE;
	struct report *r = s ? report_create(s, &view, &lack) : NULL;
	vec_each (warning, *(s ? &s->warnings : &p->warnings))
		warnings_add(&run->warnings, "%s", *warning);
	if (r) {
		run->stretch = s->is_cut ? s->stretch : run->stretch;
		take_report(run, r);
		run->has_timed_peak = is_peak && threads_share_a_heap(p);
	}
	report_destroy(r);
	selection_destroy(s);
	profile_destroy(p);
	return r || fail(e, lack.status, "%s: %s", path, lack.text);
}

/* A saved report names its measure only in its rows. Only what is live can well have none. */
static bool check_saved_heap(struct diff_run *run, const char *path, enum measure_id id,
			     struct error *e)
{
	const struct measure *asked = &empty_measures[id];
	run->may_be_zero &= id == MEASURE_LIVE_BYTES;
	if (run->may_be_zero && !run->entries.n)
		run->unit = asked->unit;
	return !measure_is_heap(asked) || !run->saved_measure ||
	       strcmp(run->saved_measure, asked->name) == 0 ||
	       fail(e, STATUS_CANNOT,
		    "%s: it was saved with another measure of the heap; give prof and prof-diff the same --heap",
		    path);
}

bool run_load(struct diff_run *run, const char *path, bool typed, const struct run_options *o,
	      struct error *e)
{
	*run = (struct diff_run){
		.end = PROF_NONE, .pair = PROF_NONE, .size = PROF_NONE, .seconds = {-1, -1, -1}};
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
		run->is_text && choice_is_cut(&o->input.reading.choice)
			? fail(e, STATUS_CANNOT,
			       "%s: a saved report has no slices of time, which --from and --to need",
			       path)
		: run->is_text ? saved_read(&f, run, e)
			       : load_profile(run, copy ? copy : path, o, e);
	if (ok && run->is_text)
		ok = check_saved_heap(run, path, o->input.reading.choice.measure, e);
	if (!ok && copy && starts_with(e->text, copy)) {
		struct error cause = *e;
		*e = (struct error){0};
		error_set(e, cause.status, "%s%s", path, cause.text + strlen(copy));
	}
	free(copy);
	file_close(&f);
	return ok;
}

void run_drop_times(struct diff_run *run)
{
	vec_keep(entry, run->entries, entry->calls);
	vec_each (entry, run->entries)
		entry->amount = entry->total = 0;
	vec_each (link, run->links)
		link->total = 0;
	run->steps.n = 0;
	run->unit = NULL;
}

void run_destroy(struct diff_run *run)
{
	free_all(run->entries.at, run->links.at, run->steps.at, run->codes.at);
	warnings_destroy(&run->warnings);
	strings_destroy(&run->strings);
}
