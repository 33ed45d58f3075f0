/* Measuring the noise, and testing differences against it. */
#include "diff/noise.h"

#include <math.h>

/* With one run a side these cannot be measured, so they are assumed, as standard deviations. */
#define ASSUMED_RUN_NOISE 0.07
#define ASSUMED_PAIR_NOISE 0.02
#define ASSUMED_OWN_NOISE 0.025
/* With few runs a variance is uncertain, and is drawn toward a prior worth this many runs. */
#define PRIOR_RUN_NOISE 0.04
#define PRIOR_PAIR_NOISE 0.007
#define PRIOR_RUN_DF 1
#define PRIOR_OWN_DF 8
#define POWER_Z 0.84 /* "would probably have been found" is four times in five */

/* A difference, with its variance. */
struct estimate {
	double value, variance, df;
};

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

bool is_large(const struct comparison *c, const struct change *f)
{
	double share = c->limits->min_percent / 100;
	for (size_t side = 0; side < SIDES; side++)
		if (f->side[side].amount > 0 &&
		    f->side[side].amount >= share * c->whole.side[side].amount)
			return true;
	return false;
}

/* ---- Measuring ---- */

static double period_of(const struct noise *n, const struct change *f)
{
	return f->is_accounted && n->period ? fmax(n->period, ACCOUNTING_PERIOD) : n->period;
}

static double expected_variance(const struct noise *n, double period, double amount)
{
	return period * amount + n->own_variance * square(amount);
}

/* How far a run lies from the mean, once its speed is taken out, over the root of that mean. So
 * sampling alone gives it a variance of one period. */
static double deviation(const struct noise *n, const struct change *f, size_t side, size_t run)
{
	const struct series *s = &f->side[side];
	double speed = n->speed[side][run];
	return s->amounts && s->amount > 0 && speed > 0
		       ? (s->amounts[run] / speed - s->amount) / sqrt(s->amount)
		       : 0;
}

/* The sum of those squared, which has n->df degrees of freedom. What a pair shares is no noise. */
static double scatter(const struct noise *n, const struct change *f)
{
	const struct series *s = f->side;
	double sum = 0;
	if (n->comparison->paired) {
		double sides = fmax(1, (s[BASE].amounts != NULL) + (s[NEW].amounts != NULL));
		for (size_t run = 0; run < (size_t)n->runs[BASE]; run++)
			sum += square(deviation(n, f, NEW, run) - deviation(n, f, BASE, run)) /
			       sides;
		return sum;
	}
	for (size_t side = 0; side < SIDES; side++)
		for (size_t run = 0; s[side].amounts && run < (size_t)n->runs[side]; run++)
			sum += square(deviation(n, f, side, run));
	return sum;
}

static double mean_amount(const struct change *f)
{
	return (f->side[BASE].amount + f->side[NEW].amount) / 2;
}

/* How many times noisier than expected a function is; never less than once. */
static double dispersion(const struct noise *n, const struct change *f)
{
	double expected = period_of(n, f) + n->own_variance * mean_amount(f);
	double seen = expected > 0 ? scatter(n, f) / expected : 0;
	return fmax(1, (PRIOR_OWN_DF + seen) / (PRIOR_OWN_DF + n->df));
}

static void measure_runs(struct noise *n)
{
	const struct comparison *c = n->comparison;
	double squares = 0;
	for (size_t side = 0; side < SIDES; side++) {
		const struct series *whole = &c->whole.side[side];
		n->runs[side] = (double)c->sides[side].runs.n;
		n->per_mean += 1 / n->runs[side];
		n->df += n->runs[side] - 1;
		n->speed[side] = mem_zero(c->sides[side].runs.n, sizeof(double));
		for (size_t run = 0; run < c->sides[side].runs.n; run++) {
			n->period = fmax(n->period, c->sides[side].runs.at[run].period);
			n->speed[side][run] =
				whole->amount > 0 ? whole->amounts[run] / whole->amount : 1;
			squares += square(n->speed[side][run] - 1);
		}
	}
	if (c->paired) {
		n->df /= 2;
		squares = 0;
		for (size_t run = 0; run < c->sides[BASE].runs.n; run++)
			squares += square(n->speed[NEW][run] - n->speed[BASE][run]) / 2;
	}
	double prior = c->paired ? PRIOR_PAIR_NOISE : PRIOR_RUN_NOISE;
	double assumed = c->paired ? ASSUMED_PAIR_NOISE : ASSUMED_RUN_NOISE;
	if (n->period == 0 && !c->sides[BASE].has_timed_peak && !c->sides[NEW].has_timed_peak)
		prior = assumed = 0;
	n->run_df = n->df ? n->df + PRIOR_RUN_DF : MAX_DF;
	n->run_variance =
		n->df ? (squares + PRIOR_RUN_DF * square(prior)) / n->run_df : square(assumed);
}

static int compare_references(const void *a, const void *b)
{
	return ORDER(((const struct reference *)a)->ratio, ((const struct reference *)b)->ratio);
}

static void measure_functions(struct noise *n)
{
	const struct comparison *c = n->comparison;
	double tested = 0, excess = 0, weights = 0, varying = 0;
	vec_each (f, c->changes) {
		varying += f->side[BASE].calls_scatter > 0 || f->side[NEW].calls_scatter > 0;
		tested += is_large(c, f);
		/* Weighted by size, as a small function's own noise is lost in its sampling error.
		 */
		if (is_large(c, f) && f->side[BASE].amounts && f->side[NEW].amounts) {
			excess += scatter(n, f) - n->df * period_of(n, f);
			weights += n->df * mean_amount(f);
		}
	}
	n->own_variance =
		fmax(weights > 0 ? excess / weights : 0, n->period ? square(ASSUMED_OWN_NOISE) : 0);
	n->alpha = ALPHA / (2 * fmax(tested, 1));
	n->calls_alpha = ALPHA / fmax(varying, 1);

	vec_each (f, c->changes) {
		double before = f->side[BASE].amount, after = f->side[NEW].amount;
		if (!is_large(c, f) || !f->side[BASE].amounts || before <= 0 || after <= 0)
			continue;
		double variance = dispersion(n, f) * n->per_mean *
				  expected_variance(n, period_of(n, f), mean_amount(f));
		if (variance > 0)
			vec_push(n->references,
				 (struct reference){f, after / before,
						    square(mean_amount(f)) / variance});
	}
	vec_sort(n->references, compare_references);
}

void noise_measure(struct noise *n, const struct comparison *c)
{
	*n = (struct noise){.comparison = c};
	measure_runs(n);
	measure_functions(n);
}

void noise_destroy(struct noise *n)
{
	free_all(n->speed[BASE], n->speed[NEW], n->references.at);
}

/* ---- Testing ---- */

static double weight_beside(const struct reference *r, const struct change *f)
{
	return r->change == f || r->change->moved_to ? 0 : r->weight;
}

/* The ratio that the other functions share: their weighted median. False if there are none. */
static bool shared_ratio(const struct noise *n, const struct change *f, double *ratio,
			 double *variance)
{
	double all = vec_sum(double, r, n->references, weight_beside(r, f)), below = 0;
	vec_each (r, n->references) {
		below += weight_beside(r, f);
		if (all > 0 && below >= all / 2) {
			*ratio = r->ratio;
			*variance = M_PI_2 / all;
			return true;
		}
	}
	return false;
}

/* The new amount less factor times the old, where factor has the given relative variance. */
static struct estimate difference(const struct noise *n, const struct change *f, double factor,
				  double factor_variance, double factor_df)
{
	double before = factor * f->side[BASE].amount, after = f->side[NEW].amount;
	double pooled =
		(n->runs[BASE] * before + n->runs[NEW] * after) / (n->runs[BASE] + n->runs[NEW]);
	double own = dispersion(n, f) * expected_variance(n, period_of(n, f), pooled) *
		     n->per_mean * fmax(factor, 1);
	own += square(factor) * f->side[BASE].variance + f->side[NEW].variance;
	double own_df = n->df ? n->df + PRIOR_OWN_DF : MAX_DF,
	       shared = factor_variance * square(pooled);
	double spread = square(own) / own_df + square(shared) / factor_df;
	return (struct estimate){after - before, own + shared,
				 spread > 0 ? square(own + shared) / spread : MAX_DF};
}

static struct finding start_finding(struct noise *n, struct estimate plain, double before)
{
	double half = quantile(n->interval_t, LIKELY, plain.df) * sqrt(plain.variance);
	return (struct finding){.value = plain.value,
				.low = fmax(plain.value - half, -before),
				.high = plain.value + half,
				.smallest = INFINITY,
				.p = 1};
}

struct finding test_time(struct noise *n, const struct change *f, double factor)
{
	struct estimate tests[2] = {
		difference(n, f, factor, n->run_variance * n->per_mean, n->run_df)};
	size_t ntests = 1;
	double ratio, variance;
	/* Time alone has a factor that all functions share: the speed of the machine. */
	if (!n->comparison->heap && is_large(n->comparison, f) &&
	    shared_ratio(n, f, &ratio, &variance))
		tests[ntests++] = difference(n, f, factor * ratio, variance, MAX_DF);

	double plain = tests[0].value;
	struct finding found = start_finding(n, tests[0], f->side[BASE].amount);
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
	bool is_exact = n->period == 0 && f->side[BASE].variance + f->side[NEW].variance == 0;
	if (found.p < n->alpha && (is_large(n->comparison, f) || is_exact))
		found.direction = ORDER(plain, 0);
	return found;
}

/* A figure of the whole program has one test. */
static struct finding test_alone(struct noise *n, struct estimate e, double before)
{
	struct finding found = start_finding(n, e, before);
	found.smallest = (student_quantile(ALPHA, e.df) + POWER_Z) * sqrt(e.variance);
	found.p = p_value(e);
	found.direction = found.p < ALPHA ? ORDER(e.value, 0) : 0;
	return found;
}

struct finding test_whole(struct noise *n)
{
	const struct change *w = &n->comparison->whole;
	/* Runs that were measured to vary have their sampling error in that already. Pairs are our
	 * own recordings, whose clock misses at most a period of a thread's total. */
	double least = n->period * (n->comparison->paired ? n->period : mean_amount(w));
	least += (w->side[BASE].variance + w->side[NEW].variance) / n->per_mean;
	double variance = fmax(n->run_variance * square(mean_amount(w)), least);
	return test_alone(n, (struct estimate){difference_of(w), variance * n->per_mean, n->run_df},
			  w->side[BASE].amount);
}

/* Nothing can be assumed of how waits vary, so one run a side proves nothing. */
struct finding test_waiting(struct noise *n)
{
	const struct comparison *c = n->comparison;
	const struct series *s = c->waiting.side;
	double squares = 0;
	for (size_t side = 0; side < SIDES; side++) {
		for (size_t run = 0; run < c->sides[side].runs.n; run++) {
			double apart = s[side].amounts[run] - s[side].amount;
			squares +=
				c->paired
					? square(apart - s[!side].amounts[run] + s[!side].amount) /
						  4
					: square(apart);
		}
	}
	double variance = fmax(squares / fmax(n->df, 1), square(ACCOUNTING_PERIOD));
	struct estimate e = {difference_of(&c->waiting), variance * n->per_mean, n->df};
	struct finding found = test_alone(n, e, INFINITY);
	found.direction = n->df ? found.direction : 0;
	found.p = n->df ? found.p : erfc(fabs(e.value) / sqrt(2 * e.variance));
	return found;
}

/* Calls have no sampling error: they are noisy only if they differ between runs of one side. */
int test_calls(const struct noise *n, const struct change *f)
{
	const struct series *s = f->side;
	if (!s[BASE].calls_known || !s[NEW].calls_known || s[BASE].calls == s[NEW].calls)
		return 0;
	double df = n->runs[BASE] + n->runs[NEW] - 2;
	double squares = s[BASE].calls_scatter + s[NEW].calls_scatter;
	struct estimate e = {s[NEW].calls - s[BASE].calls, df ? squares / df * n->per_mean : 0, df};
	return p_value(e) < n->calls_alpha ? ORDER(e.value, 0) : 0;
}

double smallest_in(struct noise *n, double amount)
{
	return (quantile(n->test_t, n->alpha, n->df ? n->df + PRIOR_OWN_DF : MAX_DF) + POWER_Z) *
	       sqrt(expected_variance(n, n->period, amount) * n->per_mean);
}

unsigned runs_to_see(const struct noise *n, double change, double smallest)
{
	double now = 2 / n->per_mean;
	return (unsigned)fmin(9999, fmax(fmax(now + 1, 3), ceil(now * square(smallest / change))));
}
