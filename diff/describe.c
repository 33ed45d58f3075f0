/* A comparison in words and rounded figures, for the outputs that people read. */
#include <math.h>

#include "diff/print.h"
#include "util/text.h"

#define UNEQUAL 1.25 /* of the lengths of a pair */

const char *const verdict_names[] = {"slower",      "more-calls", "new",  "gone",
				     "fewer-calls", "faster",     "same", "moved"};

bool is_listed(const struct comparison *c, const struct change *change)
{
	return change->significant || c->limits->all;
}

bool is_shown(const struct comparison *c, const struct change *change)
{
	return is_listed(c, change) && !change->is_trivial;
}

/* A proven speed-up is the news, even if some function might be slower. */
static bool is_in_doubt(const struct comparison *c)
{
	return c->whole.runs_needed || (c->undecided && c->whole.verdict != FASTER && !c->faster);
}

enum tone tone_of(const struct comparison *c, const struct change *change)
{
	if (!change)
		return has_regression(c) ? TONE_WORSE
		       : is_in_doubt(c)  ? TONE_DOUBTFUL
					 : TONE_BETTER;
	if (change->regression)
		return TONE_WORSE;
	if (change->verdict == SAME || change->verdict == MOVED || change->explained_by)
		return TONE_PLAIN;
	return change->verdict < GONE ? TONE_DOUBTFUL : TONE_BETTER;
}

static bool is_time(const struct comparison *c)
{
	return c->unit && strcmp(c->unit, "seconds") == 0;
}

static const char *plural(size_t n)
{
	return n == 1 ? "" : "s";
}

static double percent_of(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

static const char *describe_whole(struct comparison *c)
{
	const struct change *w = &c->whole;
	const struct series *s = w->side;
	if (!c->unit)
		return arena_printf(&c->arena, "calls in all %.0f -> %.0f", s[BASE].calls,
				    s[NEW].calls);
	int decimals = is_time(c) ? 3 : 0;
	return arena_printf(
		&c->arena, "in all %.*f -> %.*f%s, %+.1f%% (%+.1f%% to %+.1f%%)", decimals,
		s[BASE].amount, decimals, s[NEW].amount, is_time(c) ? " s" : "",
		percent_of(s[NEW].amount - s[BASE].amount, s[BASE].amount),
		percent_of(w->low, s[BASE].amount), percent_of(w->high, s[BASE].amount));
}

const char *headline(struct comparison *c)
{
	struct arena *a = &c->arena;
	const char *verdict = "No regression";
	if (c->regressions)
		verdict = arena_printf(a, "Regression in %zu function%s", c->regressions,
				       plural(c->regressions));
	else if (c->whole.regression)
		verdict = "Regression: slower throughout";
	else if (is_in_doubt(c))
		verdict = "Cannot decide";
	else if (c->whole.verdict == FASTER)
		verdict = "No regression, and faster";
	else if (c->faster)
		verdict = arena_printf(a, "No regression, and faster in %zu function%s", c->faster,
				       plural(c->faster));
	else if (c->moved)
		verdict = "No regression, but time moved";
	return arena_printf(a, "%s: %s", verdict, describe_whole(c));
}

static const char *describe_doubt(struct comparison *c)
{
	struct arena *a = &c->arena;
	unsigned runs = c->whole.runs_needed;
	if (runs && !c->regressions)
		return arena_printf(
			a,
			" The whole looks slower, but so can a busy machine: about %u runs a side would decide.",
			runs);
	vec_each (f, c->changes)
		runs = MAX(runs, f->runs_needed);
	if (c->undecided)
		return arena_printf(
			a,
			" %zu function%s may be slower or just noisy (--all shows which): about %u runs a side would decide.",
			c->undecided, plural(c->undecided), runs);
	if (c->runs_for_limit && !c->regressions && !c->whole.regression)
		return arena_printf(a, " To see %g%% in the whole would take about %u runs a side.",
				    c->limits->max_time, c->runs_for_limit);
	return "";
}

const char *sensitivity(struct comparison *c)
{
	size_t base = c->sides[BASE].runs.n, new = c->sides[NEW].runs.n;
	const char *runs = arena_printf(&c->arena, "%zu run%s against %zu%s.", base, plural(base),
					new, c->paired ? ", in pairs" : "");
	double whole = percent_of(c->whole.smallest, c->whole.side[BASE].amount);
	if (!c->unit)
		return arena_printf(&c->arena, "%s Only call counts could be compared.", runs);
	if (c->whole.smallest == 0)
		return arena_printf(&c->arena, "%s There is no sampling error.", runs);
	return arena_printf(
		&c->arena,
		"%s The smallest change they could show is about %.*f%% of the whole, or %.0f%% of a "
		"function that takes %.0f%% of it.%s",
		runs, whole < 2, whole, 100 * c->typical_smallest, 100 * TYPICAL_SHARE,
		describe_doubt(c));
}

static const char *describe_trivial(struct comparison *c)
{
	double more = 0, fewer = 0;
	vec_each (f, c->changes) {
		double growth = f->is_trivial ? f->side[NEW].calls - f->side[BASE].calls : 0;
		more += fmax(growth, 0);
		fewer += fmax(-growth, 0);
	}
	const char *calls = c->has_calls ? arena_printf(&c->arena, " (%.0f calls more, %.0f fewer)",
							more, fewer)
					 : "";
	return arena_printf(&c->arena,
			    " %zu more functions changed too little to matter%s; --all lists them.",
			    c->trivial, calls);
}

const char *remarks(struct comparison *c)
{
	double base = c->whole.side[BASE].amount, new = c->whole.side[NEW].amount;
	const char *all = arena_printf(
		&c->arena, "%s%s%s", c->trivial ? describe_trivial(c) : "",
		c->may_have_moved
			? " Other functions lost as much, but no call is known to link them. "
			  "If the work only moved, recording with --stacks or building "
			  "with -g would show that."
			: "",
		c->paired && fmax(base, new) > UNEQUAL * fmin(base, new)
			? " The longer command ran partly alone, so take small changes with care, or "
			  "use --alternate."
			: "");
	return all + (*all == ' ');
}

static const char *explanation(struct comparison *c, const struct change *f)
{
	if (f->explained_by)
		return arena_printf(&c->arena, "  [through %s]", f->explained_by);
	if (f->moved_to)
		return arena_printf(&c->arena, "  [%s \u2192 %s]", f->moved_from, f->moved_to);
	/* Inclusive time can change through its callees, and any time through its calls. */
	if (c->inclusive || (f->verdict != SLOWER && f->verdict != FASTER) || f->code < CODE_SAME)
		return "";
	return f->code == CODE_SAME ? "  [same code]" : "  [same code, new address]";
}

const char *full_name(struct comparison *c, const struct change *change)
{
	if (!*change->module || change->name[0] == '<')
		return arena_printf(&c->arena, "%s%s", change->name, explanation(c, change));
	return arena_printf(&c->arena, "%s (%s%s%s)%s", change->name, base_name(change->module),
			    *change->source ? ", " : "", base_name(change->source),
			    explanation(c, change));
}

#define CELL(cells, column, ...) snprintf((cells).at[column], sizeof(cells).at[column], __VA_ARGS__)

static struct cells headings(const struct comparison *c)
{
	struct cells cells = {{"Verdict"}};
	if (c->unit) {
		CELL(cells, CELL_BASE, "%s", is_time(c) ? "Base s" : "Base");
		CELL(cells, CELL_NEW, "%s", is_time(c) ? "New s" : "New");
		CELL(cells, CELL_CHANGE, "Change");
		CELL(cells, CELL_INTERVAL, "95%% interval");
	}
	if (c->side_has_calls[BASE] || c->side_has_calls[NEW]) {
		CELL(cells, CELL_CALLS, "Calls");
		CELL(cells, CELL_PER_CALL, "%s", c->unit ? "Per call" : "");
	}
	return cells;
}

static void describe_calls(const struct comparison *c, const struct series *s, char calls[32],
			   char per_call[32])
{
	static const char *const units[] = {"s", "ms", "us", "ns"};
	snprintf(calls, 32, s->calls_known ? "%.0f" : "-", s->calls);
	double each = s->calls > 0 ? s->amount / s->calls : 0;
	size_t unit = 0;
	for (; is_time(c) && each < 1 && unit + 1 < COUNT_OF(units); unit++)
		each *= 1000;
	snprintf(per_call, 32,
		 each <= 0    ? "-"
		 : each < 100 ? "%.3g%s"
			      : "%.0f%s",
		 each, is_time(c) ? units[unit] : "");
}

struct cells change_cells(const struct comparison *c, const struct change *change)
{
	struct cells cells = headings(c);
	if (!change)
		return cells;
	const struct series *s = change->side;
	bool tolerated = !change->regression && !change->explained_by &&
			 (change->verdict == SLOWER || change->verdict == MORE_CALLS);
	CELL(cells, CELL_VERDICT, "%s%s", verdict_names[change->verdict],
	     tolerated             ? " (tolerated)"
	     : change->runs_needed ? " (undecided)"
				   : "");

	double base = s[BASE].amount, growth = s[NEW].amount - base;
	int decimals = is_time(c) ? 3 : 0;
	if (c->unit) {
		CELL(cells, CELL_BASE, "%.*f", decimals, base);
		CELL(cells, CELL_NEW, "%.*f", decimals, s[NEW].amount);
	}
	if (c->unit && base > 0) {
		CELL(cells, CELL_CHANGE, "%+.1f%%", percent_of(growth, base));
		CELL(cells, CELL_INTERVAL, "%+.0f%% to %+.0f%%", percent_of(change->low, base),
		     percent_of(change->high, base));
	} else if (c->unit) {
		CELL(cells, CELL_CHANGE, "%+.*f", decimals, growth);
		CELL(cells, CELL_INTERVAL, "%+.*f to %+.*f", decimals, fabs(change->low), decimals,
		     change->high);
	}

	char calls[SIDES][32], per_call[SIDES][32];
	for (size_t side = 0; side < SIDES; side++)
		describe_calls(c, &s[side], calls[side], per_call[side]);
	bool known = s[BASE].calls_known || s[NEW].calls_known;
	if (*cells.at[CELL_CALLS])
		CELL(cells, CELL_CALLS, known ? "%s -> %s" : "-", calls[BASE], calls[NEW]);
	if (*cells.at[CELL_PER_CALL])
		CELL(cells, CELL_PER_CALL, known ? "%s -> %s" : "-", per_call[BASE], per_call[NEW]);
	return cells;
}
