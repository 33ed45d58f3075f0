/* Fitting a constant and a power by weighted least squares, and telling a power from a step.
 * doc/prof-diff.md gives the rules and their reasons. */
#include "diff/growth/fit.h"

#include <math.h>

#include "diff/stats.h"

#define PROOF 3.0           /* standard errors */
#define STEEPEST_POWER 4.0  /* a steeper rise at the last size alone is a step */
#define CAPACITY_FACTOR 2.0 /* the most by which a table that doubles is ahead of its contents */
enum { EXPONENTS = 500, LEAST_WINDOW = 4 };

double rough_variance(struct roughness r, double mean, double runs)
{
	/* Two grains are added, since a count of 0 or 1 does not show that the rate is so low. */
	return r.grain / runs * (mean + 2 * r.grain / runs) + square(r.relative * mean);
}

double known_exponent(const struct curve *c)
{
	return c->low > 0 || c->high < MAX_EXPONENT ? c->exponent : NAN;
}

/* Sets the constant and the rise for the terms x, and returns the sum of squared errors. */
static double fit_terms(const struct point *p, const double *x, size_t n, struct curve *c)
{
	double w = 0, wx = 0, wy = 0, wxx = 0, wxy = 0, misfit = 0;
	for (size_t i = 0; i < n; i++) {
		double weight = 1 / p[i].variance;
		w += weight;
		wx += weight * x[i];
		wy += weight * p[i].value;
		wxx += weight * x[i] * x[i];
		wxy += weight * x[i] * p[i].value;
	}
	c->rise = fmax(0, (w * wxy - wx * wy) / (w * wxx - wx * wx));
	c->constant = (wy - c->rise * wx) / w;
	if (c->constant < 0) {
		c->constant = 0;
		c->rise = wxy / wxx;
	}
	for (size_t i = 0; i < n; i++)
		misfit += square(p[i].value - c->constant - c->rise * x[i]) / p[i].variance;
	return misfit;
}

/* Tries every exponent of a grid. Of those that fit equally well, as with two points, it takes the
 * lowest. */
static struct curve fit(const struct point *p, size_t n)
{
	const double step = MAX_EXPONENT / EXPONENTS;
	double x[PROF_MAX_SIZES], factor[PROF_MAX_SIZES], misfits[EXPONENTS], least = INFINITY;
	for (size_t i = 0; i < n; i++)
		x[i] = factor[i] = pow(p[i].size / p[n - 1].size, step);
	struct curve best = {0};
	for (int k = 0; k < EXPONENTS; k++) {
		struct curve c = {.exponent = (k + 1) * step};
		misfits[k] = fit_terms(p, x, n, &c);
		if (misfits[k] < least - 1e-9) {
			least = misfits[k];
			best = c;
		}
		for (size_t i = 0; i < n; i++)
			x[i] *= factor[i];
	}
	best.low = best.high = best.exponent;
	for (int k = 0; k < EXPONENTS; k++) {
		if (misfits[k] <= least + square(PROOF)) {
			best.low = fmin(best.low, k * step);
			best.high = fmax(best.high, fmin((k + 2) * step, MAX_EXPONENT));
		}
	}
	best.fits = least <= square(PROOF) + 2 * fmax(0, (double)n - LEAST_WINDOW);
	return best;
}

/* The exponent of the differences between three points, in which a constant of either sign
 * cancels. So work that begins at a threshold and is then linear has the exponent 1. */
static double local_exponent(const struct point *p)
{
	double first = p[1].value - p[0].value, second = p[2].value - p[1].value;
	double below = p[0].size / p[1].size, above = p[2].size / p[1].size;
	double low = 0, high = MAX_EXPONENT;
	while (second > 0 && high - low > 1e-3) {
		double middle = (low + high) / 2;
		if (second * (1 - pow(below, middle)) > first * (pow(above, middle) - 1))
			low = middle;
		else
			high = middle;
	}
	return second > 0 ? (low + high) / 2 : 0;
}

/* Whether the figure alone, with no constant taken off, outgrows the limit between two sizes. */
static bool has_leap(const struct point *p, size_t n, double limit)
{
	for (size_t i = 1; i < n; i++) {
		double allowed = pow(p[i].size / p[i - 1].size, limit);
		if (p[i].value - allowed * p[i - 1].value >
		    PROOF * sqrt(p[i].variance + square(allowed) * p[i - 1].variance))
			return true;
	}
	return false;
}

/* Whether a curve looks past the limit, and is proven to be past ordinary work. */
static bool is_steep(struct curve c, double limit)
{
	return c.exponent > limit && c.low > limit - HEADROOM;
}

static enum shape shape_of_fitted(const struct point *p, size_t n, double limit, struct curve c)
{
	if (!is_steep(c, limit))
		return SHAPE_WITHIN;
	if (!is_steep(fit(p, n - 1), limit))
		return c.exponent > fmax(STEEPEST_POWER, limit + 1) ? SHAPE_STEP : SHAPE_UNSURE;
	/* Work that begins at a threshold can pass for a power at the two sizes that follow. */
	bool is_seen_thrice = p[n - 3].value > PROOF * sqrt(p[n - 3].variance);
	double past_ordinary = pow(p[n - 1].size / p[0].size, c.exponent - (limit - HEADROOM));
	bool is_proven = c.low > limit && local_exponent(p + n - 3) > limit && is_seen_thrice &&
			 past_ordinary > CAPACITY_FACTOR;
	return is_proven ? SHAPE_POWER : SHAPE_UNSURE;
}

/* No one curve fits. A threshold steepens at most two neighbouring stages, and the exponent then
 * falls. So three steep stages are growth all the same, such as a sum of unlike powers or an
 * exponential, unless one more fall like the last would bring them within the limit. */
static enum shape shape_of_unfitted(const struct point *p, size_t n, double limit, struct curve *c)
{
	double last = local_exponent(p + n - 3);
	double before = n > 3 ? local_exponent(p + n - 4) : 0;
	*c = (struct curve){.rise = p[n - 1].value,
			    .exponent = last,
			    .low = fmin(last, before),
			    .high = fmax(last, before)};
	bool stays_steep = fmin(last, 2 * last - before) > limit;
	if (stays_steep && before > limit && has_leap(p + n - 3, 3, limit) &&
	    (has_leap(p + n - 4, 2, limit) || (n > 4 && local_exponent(p + n - 5) > limit)))
		return SHAPE_POWER;
	if (has_leap(p, n, limit))
		return SHAPE_STEP;
	return last > limit && before > limit - HEADROOM ? SHAPE_UNSURE : SHAPE_WITHIN;
}

enum shape shape_of(const struct points *points, double limit, struct curve *curve)
{
	/* Lower terms fade as the size grows, so the smallest sizes are left out until a curve
	 * fits.
	 */
	const struct point *p = points->at;
	size_t n = points->n;
	for (*curve = fit(p, n); !curve->fits && n > LEAST_WINDOW;)
		*curve = fit(++p, --n);
	if (!curve->fits)
		return shape_of_unfitted(points->at, points->n, limit, curve);
	enum shape shape = shape_of_fitted(p, n, limit, *curve);
	bool leapt_earlier = has_leap(points->at, points->n - n + 1, limit);
	return shape == SHAPE_WITHIN && leapt_earlier ? SHAPE_STEP : shape;
}

bool would_prove(struct points sizes, struct curve curve, struct roughness r, double limit)
{
	for (struct point *p = sizes.at; p < sizes.at + sizes.n; p++) {
		p->value = curve.constant +
			   curve.rise * pow(p->size / sizes.at[sizes.n - 1].size, curve.exponent);
		p->variance = rough_variance(r, p->value, 1);
	}
	return shape_of(&sizes, limit, &curve) == SHAPE_POWER;
}
