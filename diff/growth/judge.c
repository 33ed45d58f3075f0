/* Which growth fails, and which sizes would settle what these cannot. */
#include <math.h>

#include "diff/growth/growth.h"

enum { MOST_DOUBLINGS = 20, WIDEST_RATIO = 8, ADVISED_SIZES = 4 };

static bool outgrew_size(const struct points *p)
{
	return p->at[p->n - 1].value / p->at[p->n - 1].size > p->at[0].value / p->at[0].size;
}

static bool fit_trend(const struct sweep *s, uint32_t function, enum kind kind, bool inclusive,
		      double limit, struct trend *t)
{
	struct points points;
	if (!sweep_points(s, function, kind, inclusive, &points))
		return false;
	*t = (struct trend){function, kind, .value = points.at[points.n - 1].value,
			    .base_exponent = NAN, .is_sum = inclusive};
	t->shape = shape_of(&points, limit, &t->curve);
	/* Time that is steep at both of the last stages may be a power that a cache has bent. */
	if (t->shape == SHAPE_STEP && !t->curve.fits && t->curve.low > limit && kind == KIND_COST &&
	    s->periods[kind])
		t->shape = SHAPE_UNSURE;
	/* Among many functions some look steep by chance. There is only one whole, so it is a
	 * suspect as soon as it outgrew the size and its best curve is past the limit. */
	if (function == WHOLE && t->shape == SHAPE_WITHIN && t->curve.fits &&
	    known_exponent(&t->curve) > limit && outgrew_size(&points))
		t->shape = SHAPE_UNSURE;
	return true;
}

/* Only growth that looks like a power is carried on. The rest is taken to be at most linear. */
double projection(const struct trend *t, double steepest)
{
	double exponent = t->shape >= SHAPE_UNSURE ? fmin(t->curve.exponent, steepest)
			  : t->shape == SHAPE_STEP ? 1
						   : fmin(t->curve.exponent, 1);
	return t->value + fmin(t->curve.rise, t->value) * (pow(PROJECTION, exponent) - 1);
}

/* The projected shares that are shown, which add up to 100. A suspect's exponent is rough, so it is
 * carried on no more steeply than the steepest that is proven, if any is. Returns their
 * denominator. */
static double project_shares(struct trend *whole, struct trend *end)
{
	double steepest = 0, all = 0;
	for (struct trend *t = whole; t < end; t++)
		if (t->shape == SHAPE_POWER)
			steepest = fmax(steepest, t->curve.exponent);
	steepest = steepest ? steepest : INFINITY;
	for (struct trend *t = whole + 1; t < end; t++)
		all += projection(t, steepest);
	for (struct trend *t = whole; t < end; t++)
		t->projected = t == whole ? 100 : 100 * projection(t, steepest) / all;
	return all;
}

/* A figure's weight is its projected share if no other suspect grows, so that what is only
 * suspected cannot crowd out what is proven. */
static void set_shares(struct growth *g, size_t first)
{
	struct trend *whole = &g->trends.at[first], *end = g->trends.at + g->trends.n;
	double all = 0;
	for (struct trend *t = whole + 1; t < end; t++)
		all += t->shape == SHAPE_UNSURE ? t->value : projection(t, INFINITY);
	for (struct trend *t = whole; t < end; t++) {
		double own = projection(t, INFINITY),
		       total = t->shape == SHAPE_UNSURE ? all - t->value + own : all;
		t->share = 100 * t->value / whole->value;
		t->weight = t == whole ? 100 : 100 * own / total;
		/* A step is worth a row if it would matter as the start of a square. */
		t->matters = (t->shape == SHAPE_STEP ? t->share * PROJECTION : t->weight) >=
			     g->limits->min_percent;
	}
	g->projected[whole->kind] = project_shares(whole, end);
}

/* For its weight, the rest of the time is taken to be linear. */
static void set_share_of_sum(struct growth *g, struct trend *t, double whole)
{
	double own = projection(t, INFINITY);
	t->share = 100 * t->value / whole;
	t->weight = 100 * own / (own + PROJECTION * fmax(0, whole - t->value));
	t->projected = fmin(t->weight, 100 * own / g->projected[KIND_COST]);
	t->matters = t->weight >= g->limits->min_percent;
}

static bool is_suspect(const struct trend *t)
{
	return t->shape >= SHAPE_UNSURE;
}

/* The largest suspect of the base among the functions that are gone. It stands in for each function
 * that the base lacks, since growth can be renamed, inlined or split off. */
static struct trend find_gone(const struct growth *g, enum kind kind, bool inclusive)
{
	const struct sweep *base = &g->sides[BASE];
	struct trend gone = {0}, t;
	for (uint32_t i = WHOLE + 1; i < base->functions.n; i++)
		if (!sweep_find(&g->sides[NEW], &base->functions.at[i]) &&
		    fit_trend(base, i, kind, inclusive, g->limits->max_growth, &t) &&
		    is_suspect(&t) && t.value > gone.value)
			gone = t;
	return gone;
}

static bool base_had(const struct growth *g, struct trend *t, const struct trend *gone)
{
	const struct sweep *base = &g->sides[BASE];
	uint32_t same =
		t->function == WHOLE ? WHOLE : sweep_find(base, function_at(g, t->function));
	struct trend old = *gone;
	if ((same || t->function == WHOLE)
		    ? !fit_trend(base, same, t->kind, t->is_sum, g->limits->max_growth, &old)
		    : !old.value)
		return false;
	t->base_exponent = old.shape == SHAPE_STEP ? NAN : known_exponent(&old.curve);
	double doubt = hypot(t->curve.exponent - t->curve.low, old.curve.high - old.curve.exponent);
	return old.curve.low > 1 && old.shape != SHAPE_STEP &&
	       t->curve.exponent - old.curve.exponent <= doubt;
}

static void set_outcome(const struct growth *g, struct trend *t, const struct trend *gone)
{
	static const enum outcome outcomes[] = {WITHIN_LIMIT, STEP, UNDECIDED, TOO_FAST};
	bool is_old = g->sides[BASE].path && base_had(g, t, gone);
	t->outcome = is_old && is_suspect(t) ? AS_IN_BASE : outcomes[t->shape];
}

static void judge_kind(struct growth *g, enum kind kind)
{
	const struct sweep *new = &g->sides[NEW];
	size_t first = g->trends.n;
	struct trend trend, gone = find_gone(g, kind, false);
	for (uint32_t i = WHOLE; i < new->functions.n; i++)
		if (fit_trend(new, i, kind, false, g->limits->max_growth, &trend))
			vec_push(g->trends, trend);
	if (g->trends.n == first)
		return;
	set_shares(g, first);
	struct trend *whole = &g->trends.at[first];
	bool is_explained = false;
	for (struct trend *t = whole; t < g->trends.at + g->trends.n; t++) {
		set_outcome(g, t, &gone);
		if (t != whole && t->matters && t->shape != SHAPE_WITHIN &&
		    (t->shape >= whole->shape || t->share > 50))
			is_explained = true;
	}
	/* The whole speaks only for growth that is spread too thin to show in any function. */
	whole->matters = !is_explained || whole->shape == SHAPE_WITHIN;
}

/* Growth that is spread over a function's callees shows in its inclusive time. spread.c keeps
 * few of these sums. */
static void judge_sums(struct growth *g)
{
	const struct sweep *new = &g->sides[NEW];
	struct points whole;
	if (new->lacks_stacks || g->sides[BASE].lacks_stacks ||
	    !sweep_points(new, WHOLE, KIND_COST, false, &whole))
		return;
	struct trend t, gone = find_gone(g, KIND_COST, true);
	for (uint32_t i = WHOLE + 1; i < new->functions.n; i++) {
		if (!new->functions.at[i].is_caller ||
		    !fit_trend(new, i, KIND_COST, true, g->limits->max_growth, &t) ||
		    !is_suspect(&t))
			continue;
		set_share_of_sum(g, &t, whole.at[whole.n - 1].value);
		set_outcome(g, &t, &gone);
		vec_push(g->trends, t);
	}
}

/* What is proven first may be only a side effect, such as the collector's work on discarded copies.
 * So beside a failure, the function with most of the time is a suspect as soon as its growth is
 * nearer to the limit than to ordinary work. */
static void suspect_largest(struct growth *g)
{
	vec_each (t, g->trends) {
		if (t->kind != KIND_COST || t->function == WHOLE || t->share <= 50 ||
		    t->outcome != WITHIN_LIMIT)
			continue;
		struct points points = trend_points(g, t);
		if (t->curve.fits && t->curve.exponent > g->limits->max_growth - HEADROOM / 2 &&
		    t->curve.high > g->limits->max_growth && outgrew_size(&points))
			t->outcome = UNDECIDED;
	}
}

/* ---- Advice ---- */

/* Looks for the smallest sizes that would prove a figure with the curve's constant and exponent.
 * The figure's rise at the largest size is taken to grow as that size to the power of pace. */
static void advise(struct growth *g, struct curve curve, double pace, struct roughness roughness)
{
	const struct sweep *s = &g->sides[NEW];
	double top = (double)s->rungs.at[s->rungs.n - 1].size;
	bool is_narrow = top < (double)s->rungs.at[0].size * (1 << (ADVISED_SIZES - 1));
	for (int doublings = !is_narrow; doublings <= MOST_DOUBLINGS; doublings++) {
		struct curve larger = curve;
		larger.rise *= exp2(doublings * pace);
		for (int ratio = 2; ratio <= WIDEST_RATIO; ratio *= 2) {
			struct points sizes = {.n = ADVISED_SIZES};
			for (int i = 0; i < ADVISED_SIZES; i++)
				sizes.at[i].size = floor(ldexp(top, doublings) /
							 pow(ratio, ADVISED_SIZES - 1 - i));
			if (sizes.at[0].size >= 1 &&
			    would_prove(sizes, larger, roughness, g->limits->max_growth)) {
				g->advised = sizes;
				return;
			}
		}
	}
}

/* Asks whether these runs would have caught a function that had all of the whole's rise, and was
 * past the limit by as much as a square is past the default. */
static void check_sight(struct growth *g, enum kind kind)
{
	const struct sweep *s = &g->sides[NEW];
	struct roughness roughness = sweep_roughness(s, WHOLE, kind);
	struct points points;
	sweep_points(s, WHOLE, kind, false, &points);
	double rise = points.at[points.n - 1].value - points.at[0].value;
	struct curve curve = {.rise = fmax(rise, roughness.grain),
			      .exponent = g->limits->max_growth + 0.5};
	roughness.grain /= (double)s->rungs.at[0].runs;
	g->is_blind[kind] = !would_prove(points, curve, roughness, g->limits->max_growth);
	if (g->is_blind[kind] && (kind == KIND_COST || !g->advised.n))
		advise(g, curve, 1, roughness);
}

static bool load_sides(struct growth *g, const char *const *paths,
		       const struct run_options *options, struct error *e)
{
	const struct run_summary *first = NULL;
	for (size_t side = paths[BASE] ? BASE : NEW; side < SIDES; side++) {
		/* An address does not identify a function in another build. */
		struct run_options o = options[side];
		o.splits = paths[BASE] ? 0 : OPT_UNNAMED;
		if (!sweep_load(&g->sides[side], paths[side], o, g->limits->ignore, e))
			return false;
		vec_each (run, g->sides[side].runs)
			if (!g->limits->any_status && !check_end(run, &first, e))
				return false;
	}
	warn_of_end(first);
	return true;
}

/* Leaving out a kind that only the base lacks would pass any growth of that kind. */
static bool choose_kinds(struct growth *g, struct error *e)
{
	const struct sweep *base = &g->sides[BASE], *new = &g->sides[NEW];
	bool any = false;
	for (enum kind kind = 0; kind < KINDS; kind++) {
		const char *unit = new->units[kind], *old = base->path ? base->units[kind] : unit;
		if (unit && (!old || strcmp(unit, old) != 0))
			return fail(e, STATUS_CANNOT,
				    "%s has %s and %s has none; record both alike", new->path, unit,
				    base->path);
		g->is_judged[kind] = unit;
		any |= g->is_judged[kind];
	}
	return any || fail(e, STATUS_CANNOT, "%s: the runs have no figure in common", new->path);
}

bool growth_judge(struct growth *g, const char *base, const char *new,
		  const struct run_options *options, struct error *e)
{
	if (!load_sides(g, (const char *[]){base, new}, options, e) || !choose_kinds(g, e))
		return false;
	for (enum kind kind = 0; kind < KINDS; kind++) {
		if (g->is_judged[kind]) {
			judge_kind(g, kind);
			check_sight(g, kind);
		}
	}
	judge_sums(g);
	if (leader(g, TOO_FAST))
		suspect_largest(g);
	if (!growth_arrange(g, e))
		return false;
	const struct trend *suspect = chief_suspect(g);
	if (suspect) {
		/* A square is likelier than a power just past the limit, and the sizes that would
		 * prove such a power would make a square run for hours. */
		struct curve curve = suspect->curve;
		curve.exponent =
			fmax(curve.exponent, fmin(curve.high, g->limits->max_growth + HEADROOM));
		g->advised.n = 0;
		advise(g, curve, curve.exponent,
		       sweep_roughness(&g->sides[NEW], suspect->function, suspect->kind));
	}
	return true;
}

void growth_destroy(struct growth *g)
{
	sweep_destroy(&g->sides[BASE]);
	sweep_destroy(&g->sides[NEW]);
	free(g->trends.at);
	arena_destroy(&g->arena);
}
