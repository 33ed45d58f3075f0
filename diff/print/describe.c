/* A comparison in words and rounded figures, for the outputs that people read. */
#include <math.h>

#include "diff/print/print.h"
#include "report/names.h"
#include "util/text.h"

const char *verdict_name(const struct comparison *c, enum verdict verdict)
{
	static const char *const names[] = {"slower", "more-calls", "new",   "gone",  "fewer-calls",
					    "faster", "same",       "moved", "unsure"};
	return !c->heap || (verdict != SLOWER && verdict != FASTER) ? names[verdict]
	       : verdict == SLOWER                                  ? "larger"
								    : "smaller";
}

bool is_used(const struct change *change)
{
	const struct series *s = change->side;
	return s[BASE].amount || s[NEW].amount || s[BASE].calls || s[NEW].calls;
}

bool is_listed(const struct comparison *c, const struct change *change)
{
	return change->significant || change->runs_needed || (c->limits->all && is_used(change));
}

bool is_shown(const struct comparison *c, const struct change *change)
{
	return is_listed(c, change) && !change->is_trivial;
}

static bool is_in_doubt(const struct comparison *c)
{
	return c->whole.runs_needed || c->waiting.runs_needed || c->undecided;
}

enum tone tone_of(const struct comparison *c, const struct change *change)
{
	if (!change)
		return has_regression(c)                              ? TONE_WORSE
		       : is_in_doubt(c) || c->whole.verdict == SLOWER ? TONE_DOUBTFUL
								      : TONE_BETTER;
	if (change->regression)
		return TONE_WORSE;
	if (change->verdict >= SAME || change->explained_by || change->excuse == BY_LAYOUT)
		return TONE_PLAIN;
	return change->verdict < GONE ? TONE_DOUBTFUL : TONE_BETTER;
}

bool is_time(const struct comparison *c)
{
	return c->unit && strcmp(c->unit, "seconds") == 0;
}

static bool is_bytes(const struct comparison *c)
{
	return measure_is_bytes(&empty_measures[c->heap]);
}

const char *amount_text(struct comparison *c, double amount)
{
	char text[NUMBER_MAX];
	if (is_bytes(c))
		format_bytes(text, amount);
	else
		snprintf(text, NUMBER_MAX, "%.*f", is_time(c) ? 3 : 0, amount);
	return arena_string(&c->arena, text);
}

static const char *plural(size_t n)
{
	return n == 1 ? "" : "s";
}

double percent_of(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

/* In percent of base, with so many decimals; or as an amount where there was none before. */
static const char *change_text(struct comparison *c, double change, double base, int decimals)
{
	if (base > 0)
		return arena_printf(&c->arena, "%+.*f%%", decimals, percent_of(change, base));
	return arena_printf(&c->arena, "%c%s", change < 0 ? '-' : '+',
			    amount_text(c, fabs(change)));
}

static const char *const heap_phrases[MEASURES] = {[MEASURE_ALLOCATED_BYTES] = " allocated",
						   [MEASURE_ALLOCATIONS] = " allocations",
						   [MEASURE_PEAK_BYTES] = " at the peak",
						   [MEASURE_LIVE_BYTES] = " live at the end"};

static const char *describe_whole(struct comparison *c)
{
	const struct change *w = &c->whole;
	const struct series *s = w->side;
	if (!c->unit)
		return arena_printf(&c->arena, "calls in all %.0f -> %.0f", s[BASE].calls,
				    s[NEW].calls);
	return arena_printf(&c->arena, "in all %s -> %s%s, %s (%s to %s)",
			    amount_text(c, s[BASE].amount), amount_text(c, s[NEW].amount),
			    is_time(c) ? " s"
			    : c->heap  ? heap_phrases[c->heap]
				       : "",
			    change_text(c, difference_of(w), s[BASE].amount, 1),
			    change_text(c, w->low, s[BASE].amount, 1),
			    change_text(c, w->high, s[BASE].amount, 1));
}

static const char *verdict_of(struct comparison *c)
{
	struct arena *a = &c->arena;
	const char *worse = verdict_name(c, SLOWER), *better = verdict_name(c, FASTER);
	if (c->regressions)
		return arena_printf(a, "Regression in %zu function%s", c->regressions,
				    plural(c->regressions));
	if (c->whole.regression)
		return c->whole.verdict == SLOWER
			       ? arena_printf(a, "Regression: %s throughout", worse)
			       : "Regression in the whole";
	if (c->waiting.regression)
		return "Regression: it waits longer";
	if (is_in_doubt(c))
		return "Cannot decide";
	if (c->priced)
		return arena_printf(a, "No regression, and %s, at a price in %zu function%s",
				    better, c->priced, plural(c->priced));
	if (c->whole.verdict == FASTER)
		return arena_printf(a, "No regression, and %s", better);
	if (c->whole.verdict == SLOWER)
		return arena_printf(a, "No regression, but %s within the limit", worse);
	return !c->moved ? "No regression"
	       : c->heap ? "No regression, but allocations moved"
			 : "No regression, but time moved";
}

static bool waits_longer(const struct comparison *c)
{
	return c->waiting.regression || c->waiting.runs_needed;
}

const char *headline(struct comparison *c)
{
	const double *s = c->elapsed;
	if (!c->waiting.significant && !waits_longer(c))
		return arena_printf(&c->arena, "%s: %s", verdict_of(c), describe_whole(c));
	return arena_printf(&c->arena, "%s: elapsed %.3f -> %.3f s, %+.1f%%; CPU time %s",
			    verdict_of(c), s[BASE], s[NEW], percent_of(s[NEW] - s[BASE], s[BASE]),
			    describe_whole(c));
}

static const char *describe_doubt(struct comparison *c)
{
	struct arena *a = &c->arena;
	unsigned runs = MAX(c->whole.runs_needed, c->waiting.runs_needed);
	if (runs && !c->regressions && c->heap)
		return arena_printf(
			a, " The whole looks larger: about %u runs a side would decide.", runs);
	if (runs && !c->regressions)
		return arena_printf(
			a,
			" The whole %s, but the machine may have been busy: about %u runs a side would decide.",
			c->whole.runs_needed ? "looks slower" : "seems to wait longer", runs);
	vec_each (f, c->changes)
		runs = MAX(runs, f->runs_needed);
	if (c->undecided)
		return arena_printf(
			a, " The %s may be %s or just noisy: about %u runs a side would decide.",
			c->undecided > 1 ? "undecided functions" : "undecided function",
			verdict_name(c, SLOWER), runs);
	if (c->runs_for_limit && !has_regression(c))
		return arena_printf(a, " To see %g%% in the whole would take about %u runs a side.",
				    c->limits->max_time, c->runs_for_limit);
	return "";
}

static bool has_estimates(const struct comparison *c)
{
	return vec_find(f, c->changes,
			f->called_by || f->side[BASE].variance + f->side[NEW].variance > 0);
}

static const char *describe_precision(struct comparison *c)
{
	struct arena *a = &c->arena;
	if (!c->unit)
		return "Only call counts could be compared.";
	if (c->heap && c->whole.smallest == 0 && has_estimates(c))
		return arena_printf(a,
				    "The whole is exact, and what rests on stacks is estimated.%s",
				    describe_doubt(c));
	if (c->whole.smallest == 0)
		return c->heap == MEASURE_LIVE_BYTES
			       ? "A few blocks that stay among very many brief ones can go unsampled."
			       : "There is no sampling error.";
	if (c->heap)
		return arena_printf(
			a, "The smallest change they could show is about %s%s in the whole.%s",
			amount_text(c, c->whole.smallest), is_bytes(c) ? "" : " allocations",
			describe_doubt(c));
	double whole = percent_of(c->whole.smallest, c->whole.side[BASE].amount);
	return arena_printf(a,
			    "The smallest change they could show is about %.*f%% of the whole, "
			    "or %.0f%% of a function that takes %.0f%% of it.%s",
			    whole < 2, whole, 100 * c->typical_smallest, 100 * TYPICAL_SHARE,
			    describe_doubt(c));
}

const char *sensitivity(struct comparison *c)
{
	size_t base = c->sides[BASE].runs.n, new = c->sides[NEW].runs.n;
	return arena_printf(&c->arena, "%zu run%s against %zu%s. %s", base, plural(base), new,
			    c->paired ? ", in pairs" : "", describe_precision(c));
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
			    "%zu more functions changed too little to matter%s; --all lists them.",
			    c->trivial, calls);
}

/* Stacks would show every call, those through pointers and between modules too. */
static bool may_have_moved(const struct comparison *c)
{
	double gained = 0, lost = 0;
	vec_each (f, c->changes) {
		gained += f->regression && f->direction > 0 ? f->growth : 0;
		lost += f->direction < 0 && !f->moved_to && !f->is_overhead &&
					f->code != CODE_SAME_FILE
				? -f->growth
				: 0;
	}
	return gained > 0 && 2 * lost > gained && !c->graph.tree.n;
}

const char *remarks(struct comparison *c)
{
	const struct {
		bool applies;
		const char *text;
	} all[] = {
		{waits_longer(c),
		 "To see where it waits, record both sides with --wall --stacks, taking "
		 "--alternate and not --together, and compare them with --time=wait."},
		{are_periods(c),
		 "These are stretches of a running program, which may have had more "
		 "or less to do in each."},
		{may_have_moved(c),
		 "Other functions lost as much, but no call is known to link them. "
		 "If the work only moved, recording with --stacks or building "
		 "with -g would show that."},
		{c->trivial, describe_trivial(c)},
	};
	const char *text = "";
	for (size_t i = 0; i < COUNT_OF(all); i++)
		if (all[i].applies)
			text = arena_printf(&c->arena, "%s%s%s", text, *text ? " " : "",
					    all[i].text);
	return text;
}

const char *shown_name(struct comparison *c, const char *name)
{
	return c->limits->demangle ? name : brief_name(&c->arena, name);
}

static const char *explanation(struct comparison *c, const struct change *f)
{
	struct arena *a = &c->arena;
	if (f->explained_by)
		return arena_printf(a, "  [through %s]", shown_name(c, f->explained_by));
	if (f->moved_to)
		return arena_printf(a, "  [%s \u2192 %s]", shown_name(c, f->moved_from),
				    shown_name(c, f->moved_to));
	if (f->former_name)
		return arena_printf(a, "  [was %s]", shown_name(c, f->former_name));
	/* Inclusive time can change through its callees, and any time through its calls. */
	if (c->heap || f->is_inclusive || (f->verdict != SLOWER && f->verdict != FASTER) ||
	    f->code < CODE_SAME)
		return "";
	if (f->changed_neighbour)
		return arena_printf(a, "  [same code, but %s changed]",
				    shown_name(c, f->changed_neighbour));
	return f->code == CODE_SHIFTED && f->excuse == BY_LAYOUT ? "  [same code, new address]"
								 : "  [same code]";
}

static bool is_program(const struct comparison *c, const char *module)
{
	return find_among(side, c->sides, SIDES,
			  side->program && strcmp(module, side->program) == 0);
}

/* A function's name, with what tells it from others and what explains it. The two programs' names
 * differ and say nothing. Any other comes after "in", so that a module called "new" does not read
 * as a verdict. */
static const char *full_name(struct comparison *c, const struct change *change)
{
	const char *module = is_program(c, change->module) || change->name[0] == '<'
				     ? ""
				     : base_name(change->module);
	const char *source = base_name(change->source);
	const char *place = *module || *source
				    ? arena_printf(&c->arena, " (in %s%s%s)", module,
						   *module && *source ? ", " : "", source)
				    : "";
	return arena_printf(&c->arena, "%s%s%s%s", change->cause ? "\u2514 " : "",
			    shown_name(c, change->name), place, explanation(c, change));
}

struct row_text heading_row(const struct comparison *c)
{
	struct row_text row = {{"Verdict"}, "Name", .called_by = ""};
	if (c->unit) {
		row.cells[CELL_KIND] = is_time(c) ? "Time" : is_bytes(c) ? "Bytes" : "Count";
		row.cells[CELL_BASE] = is_time(c) ? "Base s" : "Base";
		row.cells[CELL_NEW] = is_time(c) ? "New s" : "New";
		row.cells[CELL_CHANGE] = "Change";
		row.cells[CELL_INTERVAL] = "95% interval";
	}
	if (c->side_has_calls[BASE] || c->side_has_calls[NEW]) {
		row.cells[CELL_CALLS] = "Calls";
		row.cells[CELL_PER_CALL] = c->unit ? "Per call" : NULL;
	}
	return row;
}

static const char *calls_text(struct comparison *c, const struct series *s)
{
	return s->calls_known ? arena_printf(&c->arena, "%.0f", s->calls) : "-";
}

static const char *per_call_text(struct comparison *c, const struct series *s)
{
	static const char *const units[] = {"s", "ms", "us", "ns"};
	double each = s->calls > 0 ? s->amount / s->calls : 0;
	if (each <= 0)
		return "-";
	size_t unit = 0;
	for (; is_time(c) && each < 1 && unit + 1 < COUNT_OF(units); unit++)
		each *= 1000;
	return arena_printf(&c->arena, each < 100 ? "%.3g%s" : "%.0f%s", each,
			    is_time(c) ? units[unit] : "");
}

static const char *verdict_text(struct comparison *c, const struct change *f)
{
	if (f->excuse == BY_LAYOUT)
		return "layout";
	bool tolerated = !f->regression && !f->explained_by && f->verdict <= MORE_CALLS;
	return arena_printf(&c->arena, "%s%s", verdict_name(c, f->verdict),
			    f->excuse == AS_PRICE ? " (price)"
			    : f->runs_needed      ? " (undecided)"
			    : tolerated           ? " (tolerated)"
						  : "");
}

struct row_text change_row(struct comparison *c, const struct change *f)
{
	struct arena *a = &c->arena;
	const struct series *s = f->side;
	struct row_text row = {{verdict_text(c, f)},
			       full_name(c, f),
			       f->called_by ? shown_name(c, f->called_by) : "",
			       .tone = tone_of(c, f)};
	double base = s[BASE].amount;
	if (c->unit) {
		row.cells[CELL_KIND] = f->is_inclusive ? "inclusive" : "own";
		row.cells[CELL_BASE] = amount_text(c, base);
		row.cells[CELL_NEW] = amount_text(c, s[NEW].amount);
		row.cells[CELL_CHANGE] = change_text(c, difference_of(f), base, 1);
		row.cells[CELL_INTERVAL] =
			arena_printf(a, "%s to %s", change_text(c, f->low, base, 0),
				     change_text(c, f->high, base, 0));
	}

	struct row_text headings = heading_row(c);
	const char *format = s[BASE].calls_known || s[NEW].calls_known ? "%s -> %s" : "-";
	if (headings.cells[CELL_CALLS])
		row.cells[CELL_CALLS] =
			arena_printf(a, format, calls_text(c, &s[BASE]), calls_text(c, &s[NEW]));
	if (headings.cells[CELL_PER_CALL])
		row.cells[CELL_PER_CALL] = arena_printf(a, format, per_call_text(c, &s[BASE]),
							per_call_text(c, &s[NEW]));
	return row;
}
