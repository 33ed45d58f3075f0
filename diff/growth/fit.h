/* How one figure grows with the size. This knows nothing of profiles. */
#ifndef DIFF_GROWTH_FIT_H
#define DIFF_GROWTH_FIT_H

#include <stdbool.h>
#include <stddef.h>

#include "monv.h"

#define MAX_EXPONENT 10.0 /* anything steeper is given this */
/* Ordinary work is taken to be this far below the limit: linear, when the limit is 1.5. */
#define HEADROOM 0.5

struct point {
	double size, value, variance;
};

/* By rising size. */
struct points {
	struct point at[PROF_MAX_SIZES];
	size_t n;
};

/* How far a figure strays from a smooth curve. */
struct roughness {
	double grain;    /* what one sample or event stands for; repeats average this error away */
	double relative; /* a deviation, as a fraction of the figure; repeats do not lessen it */
};

/* constant + rise * (size / the largest size) ^ exponent, where no term is negative. */
struct curve {
	double constant, rise, exponent;
	double low, high; /* the exponents that the points allow */
	bool fits;        /* it passes the points within their errors */
};

enum shape {
	SHAPE_WITHIN, /* no sign of growth past the limit */
	SHAPE_STEP,   /* past the limit in one place, as at a threshold */
	SHAPE_UNSURE,
	SHAPE_POWER, /* proven to be past the limit, and to stay so */
};

/* The variance of the mean of so many runs. */
double rough_variance(struct roughness r, double mean, double runs);
/* NAN if the points allow every exponent. */
double known_exponent(const struct curve *c);
/* Needs three points. *curve describes the largest sizes. */
enum shape shape_of(const struct points *points, double limit, struct curve *curve);
/* Whether one run at each of these sizes would prove a figure that follows the curve to be past the
 * limit. */
bool would_prove(struct points sizes, struct curve curve, struct roughness r, double limit);

#endif
