/* The words and figures that the outputs of --growth share. */
#include <inttypes.h>
#include <math.h>

#include "diff/growth/growth.h"
#include "report/names.h"
#include "util/text.h"

const char *const outcome_names[] = {"too-fast", "unsure", "as-in-base", "step", "within"};
static const enum tone outcome_tones[] = {TONE_WORSE, TONE_DOUBTFUL, TONE_PLAIN, TONE_PLAIN,
					  TONE_PLAIN};

const char *growth_name(struct growth *g, uint32_t function)
{
	const char *name = function_at(g, function)->name;
	return g->limits->demangle ? plain_name(&g->arena, name) : brief_name(&g->arena, name);
}

static const char *row_name(struct growth *g, const struct trend *t)
{
	const char *name = growth_name(g, t->function);
	return t->inlined ? arena_printf(&g->arena, "%s (inlined in %s)",
					 growth_name(g, t->inlined), name)
			  : name;
}

/* "" if no caller is known, or if the row of the cause says as much. */
static const char *caller_text(struct growth *g, const struct trend *t)
{
	for (size_t i = 0; i < t->callers.n && t->callers.at[i] != t->cause; i++) {
		if (t->callers.at[i] != t->called_by)
			continue;
		const char *name = growth_name(g, t->called_by);
		return t->through ? arena_printf(&g->arena, "%s through %s", name,
						 growth_name(g, t->through))
				  : name;
	}
	return "";
}

/* An address alone would tell the reader nothing. */
static const char *headline_name(struct growth *g, const struct trend *t)
{
	const char *caller = function_at(g, t->function)->is_nameless ? caller_text(g, t) : "";
	return *caller ? arena_printf(&g->arena, "%s (called by %s)", row_name(g, t), caller)
		       : row_name(g, t);
}

static bool has_unit(const struct growth *g, enum kind kind, const char *unit)
{
	return strcmp(g->sides[NEW].units[kind], unit) == 0;
}

static const char *kind_name(const struct growth *g, enum kind kind)
{
	return has_unit(g, kind, "seconds") ? "time" : g->sides[NEW].units[kind];
}

static const char *figure_text(struct growth *g, enum kind kind, double value)
{
	char number[NUMBER_MAX];
	if (has_unit(g, kind, "seconds"))
		return arena_printf(&g->arena, "%.3f s", value);
	if (has_unit(g, kind, "bytes"))
		format_bytes(number, value);
	else
		format_fixed(number, value, 0);
	return arena_string(&g->arena, number);
}

const char *sizes_text(struct growth *g, const struct points *sizes)
{
	const char *text = "";
	for (size_t i = 0; i < sizes->n; i++)
		text = arena_printf(&g->arena, "%s%s%.0f", text, i ? "," : "", sizes->at[i].size);
	return text;
}

static const char *power_text(struct growth *g, double exponent)
{
	return isnan(exponent) ? "-"
			       : arena_printf(&g->arena, "n^%.1f%s", exponent,
					      exponent > MAX_EXPONENT - 0.01 ? "+" : "");
}

/* A step has no exponent, and nor has a figure that is too small to show one. */
static const char *growth_text(struct growth *g, const struct trend *t)
{
	return power_text(g, t->shape == SHAPE_STEP ? NAN : known_exponent(&t->curve));
}

/* Such as "calls and time": the kinds that were judged, and are blind or are not. */
static const char *kinds_text(struct growth *g, bool blind)
{
	const char *text = "";
	for (enum kind kind = 0; kind < KINDS; kind++)
		if (g->is_judged[kind] && g->is_blind[kind] == blind)
			text = arena_printf(&g->arena, "%s%s%s", text, *text ? " or " : "",
					    kind_name(g, kind));
	return text;
}

bool growth_is_undecided(const struct growth *g)
{
	bool sees = false;
	for (enum kind kind = 0; kind < KINDS; kind++)
		sees |= g->is_judged[kind] && !g->is_blind[kind];
	return !leader(g, TOO_FAST) && (leader(g, UNDECIDED) || !sees);
}

enum tone growth_tone(const struct growth *g)
{
	return leader(g, TOO_FAST)      ? TONE_WORSE
	       : growth_is_undecided(g) ? TONE_DOUBTFUL
					: TONE_PLAIN;
}

struct sentence growth_headline(struct growth *g)
{
	struct arena *a = &g->arena;
	const char *limit = arena_printf(a, " (limit %g)", g->limits->max_growth);
	const struct trend *t = leader(g, TOO_FAST) ? leader(g, TOO_FAST) : leader(g, UNDECIDED);
	if (t) {
		bool fails = t->outcome == TOO_FAST;
		return (struct sentence){
			arena_printf(a, "%s: %s %s ", fails ? "Grows too fast" : "Cannot decide",
				     kind_name(g, t->kind), t->is_sum ? "beneath" : "of"),
			headline_name(g, t),
			arena_printf(a, "%s as %s%s", fails ? "," : " may grow", growth_text(g, t),
				     limit)};
	}
	if (growth_is_undecided(g))
		return (struct sentence){"Cannot decide: these sizes are too small or too close",
					 "", limit};
	const char *blind = kinds_text(g, true);
	return (struct sentence){
		arena_printf(a, "%sNo %sgrowth past the limit in %s",
			     *blind ? arena_printf(a, "Cannot decide for %s. ", blind) : "",
			     g->sides[BASE].path ? "new " : "", kinds_text(g, false)),
		"", limit};
}

const char *growth_summary(struct growth *g)
{
	struct sentence s = growth_headline(g);
	return arena_printf(&g->arena, "%s%s%s", s.before, s.name, s.after);
}

static const char *advice(struct growth *g)
{
	struct arena *a = &g->arena;
	const char *sizes = sizes_text(g, &g->advised), *blind = kinds_text(g, true);
	if (leader(g, TOO_FAST))
		return chief_suspect(g) && *sizes
			       ? arena_printf(
					 a,
					 " The first row is not proven, but has most of the %s; "
					 "--sizes=%s should settle it.",
					 kind_name(g, KIND_COST), sizes)
			       : "";
	if (!*sizes)
		return chief_suspect(g) ? " It is so near the limit that no sizes would tell." : "";
	if (growth_is_undecided(g))
		return arena_printf(a, " --sizes=%s should settle it.", sizes);
	return arena_printf(a, " There is too little %s to judge; --sizes=%s should have enough.",
			    blind, sizes);
}

const char *growth_remarks(struct growth *g)
{
	static const char addresses[] = " For the names of functions that have only an address, "
					"install their debug package or set DEBUGINFOD_URLS.";
	static const char steps[] = " A step is a leap in one place, as at a threshold, and does "
				    "not fail; a larger size would show whether it goes on.";
	bool has_step = false, has_address = false;
	size_t left_out = 0;
	vec_each (t, g->trends) {
		const struct swept_function *function = function_at(g, t->function);
		has_step |= t->is_shown && t->outcome == STEP;
		has_address |= t->is_shown && function->is_nameless && function->is_caller;
		left_out += is_notable(t) && !t->is_shown;
	}
	struct arena *a = &g->arena;
	const struct sweep *s = &g->sides[NEW];
	return arena_printf(a, "From %zu runs at %zu sizes, %" PRIu64 " to %" PRIu64 ".%s%s%s%s",
			    s->runs.n, s->rungs.n, s->rungs.at[0].size,
			    s->rungs.at[s->rungs.n - 1].size, advice(g),
			    has_address ? addresses : "", has_step ? steps : "",
			    left_out ? arena_printf(a, " --all lists %zu more.", left_out) : "");
}

static const char *percent_text(struct growth *g, double percent)
{
	return arena_printf(&g->arena, "%.*f%%", percent < 9.95, percent);
}

struct row_text *growth_table(struct growth *g, size_t *n)
{
	struct arena *a = &g->arena;
	const struct sweep *s = &g->sides[NEW];
	uint64_t top = s->rungs.at[s->rungs.n - 1].size;
	bool has_base = g->sides[BASE].path;
	struct row_text *rows = arena_alloc(a, (g->trends.n + 1) * sizeof *rows), *row = rows;
	*row++ = (struct row_text){{"Verdict", "Growth", has_base ? "Base" : NULL, "Of",
				    arena_printf(a, "At %" PRIu64, top), "Share",
				    arena_printf(a, "At %.0f", (double)top * PROJECTION)},
				   "Name",
				   .called_by = ""};
	vec_each (t, g->trends)
		if (t->is_shown)
			*row++ = (struct row_text){
				{outcome_names[t->outcome], growth_text(g, t),
				 has_base ? power_text(g, t->base_exponent) : NULL,
				 arena_printf(a, "%s%s", kind_name(g, t->kind),
					      t->is_sum ? " beneath" : ""),
				 figure_text(g, t->kind, t->value), percent_text(g, t->share),
				 percent_text(g, t->projected)},
				row_name(g, t),
				caller_text(g, t),
				t->matters ? outcome_tones[t->outcome] : TONE_PLAIN,
				t->cause};
	*n = row - rows > 1 ? (size_t)(row - rows) : 0;
	return rows;
}
