/* Deciding which changes are real, and which of those fail the gate.
 *
 * A function's time varies for three reasons: sampling, noise of its own, and the speed of the
 * machine during the run, which all functions share. So a change is tested twice: in plain
 * seconds against all three, and against the rest of the program, where the third cancels. */
#include <math.h>

#include "diff/diff.h"

/* The chance of calling any change real when none is: for the functions together, and for the
 * whole. */
#define ALPHA 0.01
/* With one run a side these cannot be measured, so they are assumed, as standard deviations. */
#define ASSUMED_RUN_NOISE 0.07
#define ASSUMED_OWN_NOISE 0.025
/* With few runs a variance is uncertain, and is drawn toward a prior worth this many runs. */
#define PRIOR_RUN_NOISE 0.04
#define PRIOR_RUN_DF 1
#define PRIOR_OWN_DF 8
#define POWER_Z 0.84 /* "would probably have been found" is four times in five */
/* A function seen less often than this may have been missed on the other side. */
#define FEW_SAMPLES 5

struct reference {
	const struct change *change;
	double ratio, weight;
};

struct noise {
	struct comparison *comparison;
	double runs[SIDES], df;
	double per_mean; /* 1/n + 1/m: turns a run's variance into that of a difference of means */
	double period;   /* the coarser side's */
	double *speed[SIDES];                      /* each run's total, over its side's mean */
	double run_variance, run_df, own_variance; /* relative */
	double alpha, calls_alpha;                 /* for one test of one function */
	VEC(struct reference) references;          /* the functions that matter, by ratio */
	double interval_t[MAX_DF + 1], test_t[MAX_DF + 1]; /* by df, once needed */
};

/* A difference, with its variance. */
struct estimate {
	double value, variance, df;
};

static double square(double x)
{
	return x * x;
}

static double quantile(double *known, double p, double df)
{
	double *t = &known[(int)fmax(1, fmin(df, MAX_DF))];
	if (!*t)
		*t = student_quantile(p, df);
	return *t;
}

static double p_value(struct estimate e)
{
	/* Exact figures differ or they do not, give or take the rounding of their sums. */
	if (e.variance <= 0)
		return fabs(e.value) < 1e-12;
	return student_p(e.value / sqrt(e.variance), e.df);
}

static bool is_large(const struct comparison *c, const struct change *f)
{
	double share = c->limits->min_percent / 100;
	for (size_t side = 0; side < SIDES; side++)
		if (f->side[side].amount > 0 &&
		    f->side[side].amount >= share * c->whole.side[side].amount)
			return true;
	return false;
}

/* ---- Measuring the noise ---- */

/* The squared deviations of a function's runs, once each run's speed is taken out. */
static double scatter(const struct noise *n, const struct change *f, size_t side)
{
	double sum = 0;
	for (size_t run = 0; run < (size_t)n->runs[side]; run++)
		if (n->speed[side][run] > 0)
			sum += square(f->side[side].amounts[run] / n->speed[side][run] -
				      f->side[side].amount);
	return sum;
}

static double expected_variance(const struct noise *n, double amount)
{
	return n->period * amount + n->own_variance * square(amount);
}

/* How many times noisier than expected a function is; never less than once. */
static double dispersion(const struct noise *n, const struct change *f)
{
	double sum = PRIOR_OWN_DF;
	for (size_t side = 0; side < SIDES; side++) {
		double expected = expected_variance(n, f->side[side].amount);
		sum += expected > 0 ? scatter(n, f, side) / expected : 0;
	}
	return fmax(1, sum / (PRIOR_OWN_DF + n->df));
}

static void measure_runs(struct noise *n)
{
	struct comparison *c = n->comparison;
	double squares = 0;
	for (size_t side = 0; side < SIDES; side++) {
		const struct series *whole = &c->whole.side[side];
		n->runs[side] = (double)c->sides[side].runs.n;
		n->per_mean += 1 / n->runs[side];
		n->df += n->runs[side] - 1;
		n->speed[side] = arena_alloc(&c->arena, c->sides[side].runs.n * sizeof(double));
		for (size_t run = 0; run < c->sides[side].runs.n; run++) {
			n->period = fmax(n->period, c->sides[side].runs.at[run].period);
			n->speed[side][run] =
				whole->amount > 0 ? whole->amounts[run] / whole->amount : 1;
			squares += square(n->speed[side][run] - 1);
		}
	}
	bool exact = n->period == 0;
	n->run_df = n->df ? n->df + PRIOR_RUN_DF : MAX_DF;
	n->run_variance = exact ? 0 : square(ASSUMED_RUN_NOISE);
	if (n->df)
		n->run_variance = (squares + (exact ? 0 : PRIOR_RUN_DF * square(PRIOR_RUN_NOISE))) /
				  n->run_df;
}

static int compare_references(const void *a, const void *b)
{
	return ORDER(((const struct reference *)a)->ratio, ((const struct reference *)b)->ratio);
}

static void measure_functions(struct noise *n)
{
	struct comparison *c = n->comparison;
	double tested = 0, excess = 0, weights = 0;
	vec_each (f, c->changes) {
		if (!is_large(c, f))
			continue;
		tested++;
		/* Weighted by size, as a small function's own noise is lost in its sampling error.
		 */
		for (size_t side = 0; side < SIDES; side++) {
			double amount = f->side[side].amount, df = n->runs[side] - 1;
			excess += amount > 0 ? scatter(n, f, side) / amount - df * n->period : 0;
			weights += df * amount;
		}
	}
	n->own_variance =
		fmax(weights > 0 ? excess / weights : 0, n->period ? square(ASSUMED_OWN_NOISE) : 0);
	n->alpha = ALPHA / (2 * fmax(tested, 1));

	vec_each (f, c->changes) {
		double before = f->side[BASE].amount, after = f->side[NEW].amount,
		       mean = (before + after) / 2;
		double variance = dispersion(n, f) * expected_variance(n, mean) * n->per_mean;
		if (is_large(c, f) && before > 0 && after > 0 && variance > 0)
			vec_push(n->references,
				 (struct reference){f, after / before, square(mean) / variance});
	}
	if (n->references.n)
		qsort(n->references.at, n->references.n, sizeof *n->references.at,
		      compare_references);
}

/* The ratio that the other functions share: their weighted median. False if there are none. */
static bool shared_ratio(const struct noise *n, const struct change *f, double *ratio,
			 double *variance)
{
	double all = 0, below = 0;
	vec_each (r, n->references)
		all += r->change == f ? 0 : r->weight;
	vec_each (r, n->references) {
		below += r->change == f ? 0 : r->weight;
		if (all > 0 && below >= all / 2) {
			*ratio = r->ratio;
			*variance = M_PI_2 / all;
			return true;
		}
	}
	return false;
}

/* ---- Testing time ---- */

/* The new amount less factor times the old, where factor has the given relative variance. */
static struct estimate difference(const struct noise *n, const struct change *f, double factor,
				  double factor_variance, double factor_df)
{
	double before = factor * f->side[BASE].amount, after = f->side[NEW].amount;
	double pooled =
		(n->runs[BASE] * before + n->runs[NEW] * after) / (n->runs[BASE] + n->runs[NEW]);
	double own =
		dispersion(n, f) * expected_variance(n, pooled) * n->per_mean * fmax(factor, 1);
	double own_df = n->df ? n->df + PRIOR_OWN_DF : MAX_DF,
	       shared = factor_variance * square(pooled);
	double spread = square(own) / own_df + square(shared) / factor_df;
	return (struct estimate){after - before, own + shared,
				 spread > 0 ? square(own + shared) / spread : MAX_DF};
}

struct finding {
	int direction;   /* of a real change; otherwise 0 */
	double value;    /* the change that the better test saw, at most the plain one */
	double smallest; /* that either test would probably find */
	double p;
	bool with_the_rest; /* it was compared with the other functions, and does not stand out */
};

/* Did the time change, beyond the factor that the calls explain? */
static struct finding test_time(struct noise *n, const struct change *f, double factor)
{
	struct estimate tests[2] = {
		difference(n, f, factor, n->run_variance * n->per_mean, n->run_df)};
	size_t ntests = 1;
	double ratio, variance;
	if (is_large(n->comparison, f) && shared_ratio(n, f, &ratio, &variance))
		tests[ntests++] = difference(n, f, factor * ratio, variance, MAX_DF);

	double plain = tests[0].value;
	struct finding found = {.value = plain, .smallest = INFINITY, .p = 1};
	for (const struct estimate *e = tests; e < tests + ntests; e++) {
		double error = sqrt(e->variance);
		found.smallest = fmin(found.smallest,
				      (quantile(n->test_t, n->alpha, e->df) + POWER_Z) * error);
		/* When the rest changed and this did not, it differs from the rest but is the same.
		 */
		bool moved = e == tests || (plain * e->value > 0 && fabs(plain) > 2 * error);
		double p = moved ? p_value(*e) : 1;
		found.with_the_rest = e != tests && p >= n->alpha;
		if (p < found.p && found.p >= n->alpha) {
			found.p = p;
			found.value = fabs(e->value) < fabs(plain) ? e->value : plain;
		}
	}
	if (found.p < n->alpha && (is_large(n->comparison, f) || n->period == 0))
		found.direction = ORDER(plain, 0);
	return found;
}

static unsigned runs_to_see(const struct noise *n, double change, double smallest)
{
	double now = 2 / n->per_mean;
	return (unsigned)fmin(9999, fmax(fmax(now + 1, 3), ceil(now * square(smallest / change))));
}

static void set_interval(struct noise *n, struct change *f, struct estimate e)
{
	double half = quantile(n->interval_t, 0.05, e.df) * sqrt(e.variance);
	f->low = fmax(e.value - half, -f->side[BASE].amount);
	f->high = e.value + half;
}

/* ---- Testing calls ---- */

/* Calls have no sampling error: they are noisy only if they differ between runs of one side. */
static int test_calls(const struct noise *n, const struct change *f)
{
	const struct series *s = f->side;
	if (!s[BASE].calls_known || !s[NEW].calls_known || s[BASE].calls == s[NEW].calls)
		return 0;
	double squares = 0;
	for (size_t side = 0; side < SIDES; side++)
		for (size_t run = 0; run < (size_t)n->runs[side]; run++)
			squares += square(s[side].counts[run] - s[side].calls);
	struct estimate e = {s[NEW].calls - s[BASE].calls,
			     n->df ? squares / n->df * n->per_mean : 0, n->df};
	return p_value(e) < n->calls_alpha ? ORDER(e.value, 0) : 0;
}

static void count_varying_calls(struct noise *n)
{
	double varying = 0;
	vec_each (f, n->comparison->changes)
		varying += f->side[BASE].counts[0] != f->side[BASE].calls ||
			   f->side[NEW].counts[0] != f->side[NEW].calls;
	n->calls_alpha = ALPHA / fmax(varying, 1);
}

/* ---- Verdicts ---- */

static bool exceeds(double growth, double of, double percent)
{
	return growth > of * percent / 100 * (1 + 1e-9);
}

/* The time that counting calls takes is the profiler's, and no fault of the program. */
static bool is_hook(const struct change *f)
{
	static const char *const hooks[] = {"mcount", "_mcount", "__mcount_internal", "__fentry__",
					    "__cyg_profile_func_enter"};
	for (size_t i = 0; i < COUNT_OF(hooks); i++)
		if (strcmp(f->name, hooks[i]) == 0)
			return true;
	return false;
}

static void judge_one_sided(const struct noise *n, struct change *f, struct finding time)
{
	const struct series *s = &f->side[f->side[NEW].present];
	double samples =
		n->period ? s->amount * n->runs[f->side[NEW].present] / n->period : INFINITY;
	f->significant = time.direction || (n->comparison->has_calls && s->calls > 0);
	if (f->significant || samples >= FEW_SAMPLES)
		f->verdict = f->side[NEW].present ? IS_NEW : GONE;
	f->gains_time = time.direction > 0 && is_large(n->comparison, f) && !is_hook(f);
}

static void judge_function(struct noise *n, struct change *f)
{
	const struct comparison *c = n->comparison;
	const struct limits *limits = c->limits;
	const struct series *before = &f->side[BASE], *after = &f->side[NEW];
	struct finding time = test_time(n, f, 1);
	set_interval(n, f, difference(n, f, 1, n->run_variance * n->per_mean, n->run_df));
	f->smallest = time.smallest;
	f->impact = c->unit ? time.value : after->calls - before->calls;
	if (!before->present || !after->present) {
		judge_one_sided(n, f, time);
		return;
	}

	int calls = test_calls(n, f);
	double calls_ratio = calls && before->calls > 0 ? after->calls / before->calls : 1;
	if (time.direction &&
	    (calls != time.direction || test_time(n, f, calls_ratio).direction == calls))
		f->verdict = time.direction > 0 ? SLOWER : FASTER;
	else if (calls)
		f->verdict = calls > 0 ? MORE_CALLS : FEWER_CALLS;
	f->significant = f->verdict != SAME;
	if (c->unit && (f->verdict == MORE_CALLS || f->verdict == FEWER_CALLS))
		f->impact = (calls_ratio - 1) * before->amount;

	if (is_hook(f))
		return;
	bool too_slow = is_large(c, f) && exceeds(time.value, before->amount, limits->max_time);
	bool calls_matter = is_large(c, f) ||
			    after->calls >= limits->min_percent / 100 * c->whole.side[NEW].calls;
	bool too_many = calls > 0 && calls_matter &&
			exceeds(after->calls - before->calls, before->calls, limits->max_calls);
	f->regression = (time.direction > 0 && too_slow) || too_many;
	f->may_be_machine = !n->df && time.with_the_rest && !too_many;
	/* Suspect: it would pass as real if it were the only function tested. */
	if (!f->significant && too_slow && time.p < ALPHA)
		f->runs_needed = runs_to_see(n, time.value, time.smallest);
}

/* A function that was only renamed, or moved, is a new one and a gone one of equal cost. */
static void judge_new_functions(const struct noise *n)
{
	const struct comparison *c = n->comparison;
	double gained = 0, lost = 0;
	vec_each (f, c->changes) {
		gained += f->side[BASE].present ? 0 : f->side[NEW].amount;
		lost += f->side[NEW].present ? 0 : f->side[BASE].amount;
	}
	double variance =
		(n->period * (gained + lost) / 2 + n->run_variance * square(lost)) * n->per_mean;
	if (gained - lost > 3 * sqrt(variance) && exceeds(gained - lost, lost, c->limits->max_time))
		vec_each (f, c->changes)
			f->regression |= f->gains_time;
}

/* A program that became slower throughout has no function that stands out from the rest. */
static void judge_whole(struct noise *n)
{
	struct comparison *c = n->comparison;
	struct change *w = &c->whole;
	double before = w->side[BASE].amount, after = w->side[NEW].amount,
	       mean = (before + after) / 2;
	/* Runs that were measured to vary have their sampling error in that already. */
	double variance = fmax(n->run_variance * square(mean), n->period * mean);
	struct estimate e = {after - before, variance * n->per_mean, n->run_df};
	set_interval(n, w, e);
	w->smallest = (student_quantile(ALPHA, e.df) + POWER_Z) * sqrt(e.variance);
	w->significant = p_value(e) < ALPHA;
	if (w->significant)
		w->verdict = e.value > 0 ? SLOWER : FASTER;
	bool too_slow = exceeds(e.value, before, c->limits->max_time);
	w->regression = w->significant && too_slow;
	if (!w->significant && too_slow)
		w->runs_needed = runs_to_see(n, e.value, w->smallest);

	double typical = TYPICAL_SHARE * mean;
	if (typical <= 0)
		return;
	c->typical_smallest =
		(quantile(n->test_t, n->alpha, n->df ? n->df + PRIOR_OWN_DF : MAX_DF) + POWER_Z) *
		sqrt(expected_variance(n, typical) * n->per_mean) / typical;
	double tolerated = c->limits->max_time / 100 * before;
	if (tolerated > 0 && w->smallest > tolerated)
		c->runs_for_limit = runs_to_see(n, tolerated, w->smallest);
}

static int rank_of(const struct change *f)
{
	return f->regression ? f->may_be_machine : f->runs_needed ? 2 : f->significant ? 3 : 4;
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	const int orders[] = {
		ORDER(rank_of(a), rank_of(b)),
		ORDER(b->impact, a->impact),
		ORDER(b->side[NEW].calls - b->side[BASE].calls,
		      a->side[NEW].calls - a->side[BASE].calls),
		strcmp(a->name, b->name),
		strcmp(a->module, b->module),
		strcmp(a->source, b->source),
	};
	for (size_t i = 0; i < COUNT_OF(orders); i++)
		if (orders[i])
			return orders[i];
	return ORDER(b->side[BASE].amount, a->side[BASE].amount);
}

void judge_changes(struct comparison *c)
{
	struct noise n = {.comparison = c};
	measure_runs(&n);
	measure_functions(&n);
	count_varying_calls(&n);
	vec_each (f, c->changes)
		judge_function(&n, f);
	judge_new_functions(&n);
	judge_whole(&n);
	free(n.references.at);

	if (c->changes.n)
		qsort(c->changes.at, c->changes.n, sizeof *c->changes.at, compare_changes);
	vec_each (f, c->changes) {
		c->regressions += f->regression;
		c->undecided += f->runs_needed > 0;
	}
}

bool has_regression(const struct comparison *c)
{
	return c->regressions || c->whole.regression;
}
