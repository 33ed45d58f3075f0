/* Loading a sweep, a run at a time. */
#include "diff/growth/sweep.h"

#include <math.h>

#include "util/text.h"

/* Exact counts stray from a curve as the input does. Time also bends as the data outgrows each
 * cache, and with the machine's speed in each run. */
#define EXACT_ROUGHNESS 0.02
#define SAMPLED_ROUGHNESS 0.1
enum { INCLUSIVE_COST = KINDS, FIGURES }; /* a function has a figure of each kind, and this one */

static const char *const starting_functions[] = {"_start",
						 "__libc_start_main",
						 "__libc_start_main_impl",
						 "__libc_start_call_main",
						 "clone",
						 "__clone",
						 "clone3",
						 "__clone3",
						 "start_thread"};

static uint64_t key_of(const struct sweep *s, const char *first, const char *second)
{
	uint32_t a, b;
	return strings_find(&s->strings, first, &a) && strings_find(&s->strings, second, &b)
		       ? (uint64_t)a << 32 | b
		       : UINT64_MAX;
}

uint32_t sweep_named(const struct sweep *s, const char *name)
{
	return map_get(&s->name_index, key_of(s, name, name), 0);
}

uint32_t sweep_find(const struct sweep *s, const struct swept_function *other)
{
	uint32_t same = map_get(&s->function_index, key_of(s, other->name, other->name),
				key_of(s, other->place, other->source));
	return same ? same : sweep_named(s, other->name);
}

/* Nameless code is <module+0xADDRESS> if it is one function, and <module> if it is many. */
static bool is_nameless(const char *name)
{
	return *name == '<' && ends_with(name, ">");
}

static bool is_caller(const char *name)
{
	return !array_find(start, starting_functions, strcmp(name, *start) == 0) &&
	       (!is_nameless(name) || strstr(name, "+0x"));
}

uint32_t sweep_function(struct sweep *s, const struct diff_run *run, const struct entry *row)
{
	struct strings *kept = &s->strings;
	struct swept_function function = {
		strings_add(kept, row->name), strings_add(kept, row->module),
		strings_add(kept, row->source),
		.place = strings_add(kept,
				     row->module == run->program ? "" : base_name(row->module))};
	uint64_t name = key_of(s, function.name, function.name);
	uint32_t *slot =
		map_slot(&s->function_index, name, key_of(s, function.place, function.source));
	if (*slot)
		return *slot;
	*slot = (uint32_t)s->functions.n;
	uint32_t *namesake = map_slot(&s->name_index, name, 0);
	if (!*namesake)
		*namesake = *slot;
	else if (!row->is_inlined)
		s->functions.at[*namesake].is_shared = true;
	function.is_foreign = run->has_stacks && !row->is_mine;
	function.is_nameless = is_nameless(function.name);
	function.is_caller = is_caller(function.name);
	vec_push(s->functions, function);
	return *slot;
}

static void add_figure(struct sweep *s, uint32_t function, unsigned figure, uint64_t size,
		       double value, double variance)
{
	if (value <= 0)
		return;
	struct cell *cell =
		vec_item_for(s->cells, &s->cell_index, (uint64_t)function * FIGURES + figure, size,
			     (struct cell){0});
	double before = cell->run == s->runs.n ? cell->latest : 0;
	cell->run = s->runs.n;
	cell->latest = before + value;
	cell->sum += value;
	cell->squares += square(cell->latest) - square(before);
	cell->variance += variance;
}

/* A kind is judged only if every run has it. */
static void note_unit(struct sweep *s, enum kind kind, const char *unit, double period)
{
	unit = unit ? strings_add(&s->strings, unit) : NULL;
	if (s->runs.n > 1 && s->units[kind] != unit) {
		if (s->units[kind])
			say("warning: %s: only some runs have %s, so those are not judged", s->path,
			    s->units[kind]);
		unit = NULL;
	}
	s->units[kind] = unit;
	s->periods[kind] = fmax(s->periods[kind], period);
}

static bool is_left_out(const struct entry *row, const regex_t *ignore)
{
	return row->is_overhead || (ignore && is_ignored(ignore, row->name));
}

/* The run's own totals would not do, since they have the time of the rows that are left out. */
static void add_inclusive(struct sweep *s, const struct diff_run *run, const regex_t *ignore)
{
	struct tally {
		bool is_left_out;
		const struct step *leaf; /* that last added to it, since a stack counts once */
		double amount;
	} *tallies = mem_zero(run->entries.n + 1, sizeof *tallies);
	for (size_t i = 0; i < run->entries.n; i++)
		tallies[i + 1].is_left_out = is_left_out(&run->entries.at[i], ignore);
	vec_each (leaf, run->steps) {
		if (!leaf->amount || tallies[leaf->entry].is_left_out)
			continue;
		for (const struct step *at = leaf; at;
		     at = at->caller ? &run->steps.at[at->caller - 1] : NULL) {
			struct tally *tally = &tallies[at->entry];
			tally->amount += tally->leaf == leaf ? 0 : leaf->amount;
			tally->leaf = leaf;
		}
	}
	for (size_t i = 0; i < run->entries.n; i++)
		if (!tallies[i + 1].is_left_out)
			add_figure(s, sweep_function(s, run, &run->entries.at[i]), INCLUSIVE_COST,
				   run->size, tallies[i + 1].amount, 0);
	free(tallies);
}

static void add_figures(struct sweep *s, const struct diff_run *run, enum kind kind,
			const regex_t *ignore)
{
	bool calls = kind == KIND_CALLS, any = !calls;
	vec_each (row, run->entries) {
		if (is_left_out(row, ignore))
			continue;
		uint32_t index = sweep_function(s, run, row);
		struct swept_function *function = &s->functions.at[index];
		function->is_foreign |= run->has_stacks && !row->is_mine;
		function->is_accounted |= kind == KIND_COST && row->is_accounted;
		function->lacks_calls |= calls && !row->calls_known;
		double value = calls ? (double)row->calls : row->amount;
		add_figure(s, index, kind, run->size, value, calls ? 0 : row->variance);
		add_figure(s, WHOLE, kind, run->size, value, calls ? 0 : row->variance);
		any |= value > 0;
	}
	note_unit(s, kind, !any ? NULL : calls ? "calls" : run->unit, calls ? 0 : run->period);
}

static bool add_rung(struct sweep *s, const char *path, uint64_t size, struct error *e)
{
	if (!size || size == PROF_NONE)
		return fail(e, STATUS_CANNOT, "%s: has no size; record with prof-record --sizes",
			    path);
	vec_each (rung, s->rungs)
		if (rung->size == size)
			return ++rung->runs;
	vec_push(s->rungs, (struct rung){size, 1});
	vec_sort(s->rungs, compare_keys);
	return s->rungs.n <= PROF_MAX_SIZES ||
	       fail(e, STATUS_CANNOT, "%s: has more than %d sizes", s->path, PROF_MAX_SIZES);
}

/* The heap's measure is bytes, unless the user chose another. */
bool sweep_read(const struct sweep *s, struct diff_run *run, const char *path, enum kind kind,
		unsigned splits, struct error *e)
{
	struct run_options o = s->options;
	struct choice *choice = &o.input.reading.choice;
	if (kind == KIND_HEAP) {
		choice->measure = choice->measure ? choice->measure : MEASURE_ALLOCATED_BYTES;
		choice->time = TIME_DEFAULT;
	} else {
		choice->measure = MEASURE_MAIN;
	}
	o.graph = true;
	o.splits |= splits;
	return run_load(run, path, false, &o, e);
}

static bool add_run(struct sweep *s, const char *path, const regex_t *ignore, struct error *e)
{
	const struct run_options *o = &s->options;
	struct diff_run run;
	bool ok = sweep_read(s, &run, path, KIND_COST, 0, e) && add_rung(s, path, run.size, e) &&
		  (!o->needs_stacks || run.has_stacks ||
		   fail(e, STATUS_CANNOT, "%s: has no stacks, which %s needs; record with --stacks",
			path, o->needs_stacks));
	warn_once(&s->warnings, path, &run);
	if (ok) {
		vec_push(s->runs, (struct run_summary){strings_add(&s->strings, path),
						       .end = run.end, .size = run.size});
		s->program = run.program ? strings_add(&s->strings, run.program) : s->program;
		s->lacks_stacks |= !run.has_stacks;
		add_figures(s, &run, KIND_CALLS, ignore);
		add_figures(s, &run, KIND_COST, ignore);
		add_inclusive(s, &run, ignore);
	}
	if (ok && (o->input.reading.choice.measure || run.has_heap)) {
		run_destroy(&run);
		if ((ok = sweep_read(s, &run, path, KIND_HEAP, 0, e)))
			add_figures(s, &run, KIND_HEAP, ignore);
	} else if (ok) {
		note_unit(s, KIND_HEAP, NULL, 0);
	}
	run_destroy(&run);
	return ok;
}

bool sweep_load(struct sweep *s, const char *path, struct run_options o, const regex_t *ignore,
		struct error *e)
{
	*s = (struct sweep){.path = path, .options = o};
	vec_push(s->functions, (struct swept_function){WHOLE_NAME, "", "", .place = ""});
	struct path_list list = {0};
	bool ok = list_directory(path, &list, e);
	vec_each (run, list.paths)
		ok = ok && add_run(s, *run, ignore, e);
	path_list_destroy(&list);
	return ok && (s->rungs.n >= PROF_MIN_SIZES ||
		      fail(e, STATUS_CANNOT, "%s: growth needs runs at %d sizes, and it has %zu",
			   path, PROF_MIN_SIZES, s->rungs.n));
}

void sweep_destroy(struct sweep *s)
{
	free_all(s->rungs.at, s->runs.at, s->functions.at, s->cells.at);
	maps_destroy(&s->function_index, &s->name_index, &s->cell_index);
	strings_destroy(&s->strings);
	strings_destroy(&s->warnings);
}

struct roughness sweep_roughness(const struct sweep *s, uint32_t function, enum kind kind)
{
	if (kind != KIND_COST || !s->periods[kind])
		return (struct roughness){1, EXACT_ROUGHNESS};
	double least = s->functions.at[function].is_accounted ? ACCOUNTING_PERIOD : 0;
	return (struct roughness){fmax(s->periods[kind], least), SAMPLED_ROUGHNESS};
}

bool sweep_points(const struct sweep *s, uint32_t function, enum kind kind, bool inclusive,
		  struct points *points)
{
	if (!s->units[kind] || (kind == KIND_CALLS && s->functions.at[function].lacks_calls))
		return false;
	struct roughness roughness = sweep_roughness(s, function, kind);
	uint64_t figure = (uint64_t)function * FIGURES + (inclusive ? INCLUSIVE_COST : kind);
	points->n = 0;
	vec_each (rung, s->rungs) {
		uint32_t slot = map_get(&s->cell_index, figure, rung->size);
		struct cell cell = slot ? s->cells.at[slot - 1] : (struct cell){0};
		double runs = (double)rung->runs, mean = cell.sum / runs;
		double assumed =
			rough_variance(roughness, mean, runs) + cell.variance / square(runs);
		double measured = runs > 1 ? (cell.squares / runs - square(mean)) / (runs - 1) : 0;
		points->at[points->n++] =
			(struct point){(double)rung->size, mean, fmax(assumed, measured)};
	}
	return points->at[points->n - 1].value > 0;
}
