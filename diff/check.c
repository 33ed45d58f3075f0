/* Whether two sides can be compared at all. Each of these would otherwise pass the gate. */
#include <inttypes.h>

#include "diff/diff.h"

/* What the runs have in common: a unit, call counts, or both. */
static bool find_measures(struct comparison *c, struct error *e)
{
	const struct diff_side *sides = c->sides, *measured = sides;
	bool all_timed = true;
	for (const struct diff_side *side = sides; side < sides + SIDES; side++) {
		size_t counted = 0;
		vec_each (run, side->runs) {
			if (c->unit && run->unit && strcmp(c->unit, run->unit) != 0)
				return fail(e, STATUS_CANNOT,
					    "cannot compare the %s of %s with the %s of %s",
					    c->unit, measured->path, run->unit, side->path);
			if (run->unit) {
				c->unit = run->unit;
				measured = side;
			}
			all_timed &= run->unit != NULL;
			counted += run->has_calls;
		}
		c->side_has_calls[side - sides] = counted == side->runs.n;
	}
	if (!all_timed)
		c->unit = NULL;
	c->has_calls = c->side_has_calls[BASE] && c->side_has_calls[NEW];
	if (c->unit || c->has_calls)
		return true;
	return fail(e, STATUS_CANNOT,
		    "cannot compare %s with %s: one has only call counts, and the other none",
		    sides[BASE].path, sides[NEW].path);
}

/* Runs that are often too brief for a sample are so on both sides. */
static bool check_not_empty(const struct comparison *c, struct error *e)
{
	size_t empty[SIDES] = {0};
	for (size_t side = 0; side < SIDES; side++)
		vec_each (run, c->sides[side].runs)
			empty[side] += run->is_empty;
	for (size_t side = 0; side < SIDES; side++)
		if (empty[side] == c->sides[side].runs.n || (empty[side] && !empty[!side]))
			return fail(
				e, STATUS_CANNOT,
				"%s: a run has neither time nor calls, so there is nothing to compare",
				c->sides[side].path);
	return true;
}

static const char *describe_end(struct arena *arena, const struct run_summary *run)
{
	if (run->end == PROF_END_UNFINISHED)
		return arena_printf(arena, "%s is an unfinished recording", run->path);
	return arena_printf(arena, "the command of %s %s %" PRIu64, run->path,
			    run->end & PROF_END_SIGNAL ? "was killed by signal"
						       : "ended with status",
			    run->end & ~(uint64_t)PROF_END_SIGNAL);
}

bool check_end(const struct run_summary *run, const struct run_summary **first, struct error *e)
{
	if (run->end == PROF_NONE)
		return true;
	*first = *first ? *first : run;
	struct arena arena = {0};
	if (run->end & (PROF_END_UNFINISHED | PROF_END_SIGNAL))
		error_set(e, STATUS_CANNOT, "%s; --any-status compares it all the same",
			  describe_end(&arena, run));
	else if (run->end != (*first)->end)
		error_set(e, STATUS_CANNOT, "%s, but %s; --any-status compares them all the same",
			  describe_end(&arena, run), describe_end(&arena, *first));
	arena_destroy(&arena);
	return !e->status;
}

void warn_of_end(const struct run_summary *first)
{
	struct arena arena = {0};
	if (first && first->end)
		say("warning: %s", describe_end(&arena, first));
	arena_destroy(&arena);
}

static bool check_ends(const struct comparison *c, struct error *e)
{
	const struct run_summary *first = NULL;
	for (size_t side = 0; side < SIDES; side++)
		vec_each (run, c->sides[side].runs)
			if (!check_end(run, &first, e))
				return false;
	warn_of_end(first);
	return true;
}

/* Runs of several sizes would pass for noisy ones, among which no change shows. */
static bool check_one_size(const struct comparison *c, struct error *e)
{
	for (const struct diff_side *side = c->sides; side < c->sides + SIDES; side++)
		if (vec_find(run, side->runs, run->size != side->runs.at->size))
			return fail(e, STATUS_CANNOT,
				    "%s: its runs have different sizes, which is for --growth",
				    side->path);
	return true;
}

/* A side whose allocations were not all seen would seem to have fewer. */
static bool check_heap(const struct comparison *c, struct error *e)
{
	for (size_t side = 0; side < SIDES; side++) {
		const struct run_summary *run =
			vec_find(each, c->sides[side].runs, each->missed_heap);
		const struct run_summary *other = c->sides[!side].runs.at;
		if (run && !other->missed_heap && !c->sides[!side].is_text)
			return fail(
				e, STATUS_CANNOT,
				"%s lacks some allocations, as its warning says, but %s does not",
				run->path, other->path);
	}
	return !c->heap || (c->unit && strcmp(c->unit, empty_measures[c->heap].unit) == 0) ||
	       fail(e, STATUS_CANNOT, "the saved reports were not made with that --heap");
}

static bool are_pairs(const struct diff_side *sides)
{
	bool paired = sides[BASE].runs.n == sides[NEW].runs.n;
	for (size_t i = 0; paired && i < sides[BASE].runs.n; i++)
		paired = (sides[BASE].runs.at[i].pair ^ sides[NEW].runs.at[i].pair) == 1;
	return paired;
}

bool check_sides(struct comparison *c, struct error *e)
{
	c->paired = are_pairs(c->sides);
	return check_one_size(c, e) && (c->limits->any_status || check_ends(c, e)) &&
	       check_not_empty(c, e) && find_measures(c, e) && check_heap(c, e);
}

/* Saved text and other tools' profiles do not say how the command ended, and some commands always
 * end with a failure. So beside those, a failure is trouble only if the run also fell short. */
bool check_outcome(const struct comparison *c, struct error *e)
{
	const struct series *whole = c->whole.side;
	for (size_t side = 0; side < SIDES && !c->limits->any_status; side++) {
		const struct run_summary *run = c->sides[side].runs.at;
		bool less_time = c->whole.direction == (side == NEW ? -1 : 1);
		bool fewer_calls =
			c->has_calls &&
			whole[side].calls * (1 + c->limits->max_calls / 100) < whole[!side].calls;
		if (!run->end || run->end == PROF_NONE ||
		    c->sides[!side].runs.at->end != PROF_NONE || !(less_time || fewer_calls))
			continue;
		struct arena arena = {0};
		error_set(e, STATUS_CANNOT,
			  "%s, and did less than %s; --any-status compares them all the same",
			  describe_end(&arena, run), c->sides[!side].path);
		arena_destroy(&arena);
		return false;
	}
	return true;
}
