/* Loading one side of a comparison, two runs at a time. */
#include "diff/side.h"

#include <pthread.h>

#include "report/names.h"
#include "util/progress.h"
#include "util/text.h"

#define POSTED_SHARE 0.0005
enum { RUNS_FOR_GRAPH = 3 }; /* further runs would show few more links */
enum { LOADED_AT_ONCE = 2 };

bool is_ignored(const regex_t *ignore, const char *name)
{
	struct arena arena = {0};
	enum clone kind;
	bool found = regex_matches(ignore, name) ||
		     regex_matches(ignore, plain_name(&arena, lasting_name(&arena, name, &kind)));
	arena_destroy(&arena);
	return found;
}

static const char *keep(struct diff_side *side, const char *text)
{
	return text ? strings_add(&side->strings, text) : NULL;
}

static uint32_t account_of(struct diff_side *side, const struct entry *row, const regex_t *ignore)
{
	struct entry entry = *row;
	entry.module = keep(side, row->module);
	entry.source = keep(side, row->source);
	uint32_t *place =
		map_slot(&side->place_index, (uintptr_t)entry.module, (uintptr_t)entry.source);
	if (!*place)
		*place = (uint32_t)side->place_index.n;
	uint64_t name = strings_number(&side->strings, row->name);
	uint32_t *slot = map_slot(&side->account_index, name << 32 | *place, row->address);
	if (!*slot) {
		entry.name = side->strings.all.at[name];
		entry.amount = entry.total = entry.variance = entry.total_variance = 0;
		vec_push(side->accounts,
			 (struct account){entry,
					  .is_ignored = ignore && is_ignored(ignore, row->name)});
		*slot = (uint32_t)side->accounts.n;
	}
	return *slot - 1;
}

static void post(struct account *a, const struct entry *row, uint64_t run_bit)
{
	a->entry.amount += row->amount;
	a->entry.total += row->total;
	a->entry.variance += row->variance;
	a->entry.total_variance += row->total_variance;
	a->entry.calls_known |= row->calls_known;
	a->entry.is_accounted |= row->is_accounted;
	a->codes_differ |= a->entry.code && row->code && a->entry.code != row->code;
	a->entry.code = row->code ? row->code : a->entry.code;
	a->entry.build = a->entry.build == row->build ? row->build : 0;
	a->runs |= run_bit;
}

static bool is_same_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Runs list much the same rows in the same order, so the next few accounts, from first, are tried
 * before any look-up. */
static uint32_t account_near(struct diff_side *side, uint32_t first, const struct entry *row,
			     const regex_t *ignore)
{
	enum { TRIED = 4 };
	for (uint32_t i = first; i < MIN(side->accounts.n, first + TRIED); i++) {
		const struct entry *known = &side->accounts.at[i].entry;
		if (known->address == row->address && is_same_text(known->name, row->name) &&
		    is_same_text(known->module, row->module) &&
		    is_same_text(known->source, row->source))
			return i;
	}
	return account_of(side, row, ignore);
}

/* Saved text can have like rows in one run, so the calls of each account are first added up. */
static void add_entries(struct diff_side *side, const struct diff_run *run, const regex_t *ignore)
{
	uint32_t number = (uint32_t)side->runs.n - 1;
	struct run_summary *summary = &side->runs.at[number];
	double all = vec_sum(double, row, run->entries, row->amount);
	double *calls = mem_zero(side->accounts.n + run->entries.n, sizeof *calls);
	uint32_t next = 0;
	vec_each (row, run->entries) {
		uint32_t index = account_near(side, next, row, ignore);
		next = index + 1;
		struct account *a = &side->accounts.at[index];
		post(a, row, 1ULL << number % 64);
		calls[index] += (double)row->calls;
		summary->has_calls |= row->calls > 0;
		side->lacks_modules |= !row->module;
		if (row == run->entries.at || row->build != row[-1].build)
			*map_slot(&side->builds, row->build, 0) = row->build != 0;
		if (a->is_ignored)
			continue;
		if (MAX(row->amount, row->total) > POSTED_SHARE * all)
			vec_push(side->postings,
				 (struct posting){index, number, row->amount, row->total});
		summary->amount += row->is_overhead ? 0 : row->amount;
	}
	for (size_t i = 0; i < side->accounts.n; i++)
		if (calls[i] > 0)
			side->accounts.at[i].calls = moments_merge(
				side->accounts.at[i].calls, (struct moments){1, calls[i], 0});
	free(calls);
}

static void add_links(struct diff_side *side, const struct diff_run *run)
{
	vec_each (each, run->links) {
		struct link link = {keep(side, each->caller), keep(side, each->callee), .total = 0};
		vec_item_for(side->links, &side->link_index, (uintptr_t)link.caller,
			     (uintptr_t)link.callee, link)
			->total += each->total;
	}
}

static void add_steps(struct diff_side *side, const struct diff_run *run)
{
	uint32_t *merged = mem_zero(run->steps.n + 1, sizeof *merged);
	for (size_t i = 0; i < run->steps.n; i++) {
		const struct step *own = &run->steps.at[i];
		struct step step = {merged[own->caller], .name = keep(side, own->name)};
		merged[i + 1] = 1 + vec_index_for(side->steps, &side->step_index, step.caller,
						  (uintptr_t)step.name, step);
		side->steps.at[merged[i + 1] - 1].amount += own->amount;
	}
	free(merged);
}

static void add_codes(struct diff_side *side, const struct diff_run *run)
{
	vec_each (each, run->codes) {
		struct fingerprint code = {keep(side, each->function), each->hash};
		if (!(*map_slot(&side->code_index, (uintptr_t)code.function, code.hash))++)
			vec_push(side->codes, code);
	}
}

void warn_once(struct strings *told, const char *path, const struct diff_run *run)
{
	vec_each (warning, run->warnings) {
		size_t known = told->all.n;
		if (strings_number(told, *warning) == known)
			say("warning: %s: %s", path, *warning);
	}
	char *note =
		mem_printf("using the stretch from %.3f s to %.3f s",
			   (double)run->stretch.from_ns / 1e9, (double)run->stretch.to_ns / 1e9);
	size_t known = told->all.n;
	if (run->stretch.end && strings_number(told, note) == known)
		say("%s: %s", path, note);
	free(note);
}

/* A run on its way into a side. */
struct loading {
	const char *path;
	bool typed;
	struct run_options options;
	struct diff_run run;
	struct error error;
	bool ok, has_thread;
	pthread_t thread;
};

static void *load(void *loading)
{
	struct loading *l = loading;
	l->ok = run_load(&l->run, l->path, l->typed, &l->options, &l->error);
	return NULL;
}

/* A lone run needs no thread, and without one it can show its progress. */
static void start_loading(struct loading *l, bool is_alone)
{
	l->has_thread = !is_alone && pthread_create(&l->thread, NULL, load, l) == 0;
	if (!l->has_thread)
		load(l);
}

static bool add_run(struct diff_side *side, const struct loading *l, const regex_t *ignore,
		    struct error *e)
{
	const struct diff_run *run = &l->run;
	const char *path = l->path, *needs_stacks = l->options.needs_stacks;
	bool ok = (l->ok || fail(e, l->error.status, "%s", l->error.text)) &&
		  (!needs_stacks || run->has_stacks ||
		   fail(e, STATUS_CANNOT, "%s: has no stacks, which %s needs; record with --stacks",
			path, needs_stacks));
	warn_once(&side->warnings, path, run);
	if (!ok)
		return false;
	struct run_summary summary = {keep(side, path),
				      keep(side, run->unit),
				      .period = run->period,
				      .end = run->end,
				      .pair = run->pair,
				      .size = run->size,
				      .seconds = run->seconds,
				      .variance = run->variance,
				      .stack_period = run->stack_period,
				      .self_unseen = run->self_unseen,
				      .total_unseen = run->total_unseen,
				      .missed_heap = run->missed_heap,
				      .is_empty = !run->entries.n && !run->may_be_zero};
	if (!side->runs.n)
		side->program = keep(side, run->program);
	vec_push(side->runs, summary);
	side->is_text |= run->is_text;
	side->is_solaris |= run->is_solaris;
	side->lacks_stacks |= !run->has_stacks;
	side->has_periods |= run->is_period;
	side->has_timed_peak |= run->has_timed_peak;
	add_entries(side, run, ignore);
	add_links(side, run);
	add_steps(side, run);
	add_codes(side, run);
	return true;
}

/* Loading takes nearly all the time, so the next runs are loaded while one is added. */
static bool add_runs(struct diff_side *side, const char *const *paths, size_t n,
		     struct run_options o, const regex_t *ignore, struct error *e)
{
	struct loading loadings[LOADED_AT_ONCE] = {0};
	bool ok = true;
	search_limit_waits();
	for (size_t i = 0; i < n + LOADED_AT_ONCE; i++) {
		struct loading *l = &loadings[i % LOADED_AT_ONCE];
		if (l->has_thread)
			pthread_join(l->thread, NULL);
		struct loading done = *l;
		o.graph = i < RUNS_FOR_GRAPH;
		*l = (struct loading){0};
		if (ok && i < n) {
			*l = (struct loading){paths[i], paths[i] == side->path, .options = o};
			start_loading(l, n == 1);
		}
		ok = ok && (!done.path || add_run(side, &done, ignore, e));
		run_destroy(&done.run);
		progress_show("reading runs", side->runs.n, n);
	}
	return ok;
}

bool side_load(struct diff_side *side, struct run_options o, const regex_t *ignore, struct error *e)
{
	struct stat st;
	if (stat(side->path, &st) != 0 || !S_ISDIR(st.st_mode) || is_profile(side->path))
		return add_runs(side, &side->path, 1, o, ignore, e);

	struct path_list list = {0};
	bool ok = list_directory(side->path, &list, e) &&
		  (list.paths.n ||
		   fail(e, STATUS_CANNOT, "%s: the directory holds no runs", side->path)) &&
		  add_runs(side, list.paths.at, list.paths.n, o, ignore, e);
	path_list_destroy(&list);
	return ok;
}

void side_add_debug_info(struct diff_side *side, struct run_options o)
{
	struct diff_run run;
	struct error ignored = {0};
	o.debug_info = true;
	if (run_load(&run, side->runs.at[0].path, false, &o, &ignored)) {
		vec_each (link, run.links)
			link->total = 0; /* this run's was added when it was first read */
		add_links(side, &run);
		vec_each (row, run.entries)
			if (!row->is_mine)
				*map_slot(&side->libraries, (uintptr_t)keep(side, row->name), 0) =
					1;
	}
	run_destroy(&run);
}

void side_clear(struct diff_side *side)
{
	free_all(side->runs.at, side->accounts.at, side->postings.at, side->links.at,
		 side->steps.at, side->codes.at);
	maps_destroy(&side->account_index, &side->link_index, &side->place_index, &side->step_index,
		     &side->code_index, &side->builds, &side->libraries);
	strings_destroy(&side->strings);
	strings_destroy(&side->warnings);
	*side = (struct diff_side){.path = side->path};
}
