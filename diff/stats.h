/* Statistics that know nothing of profiles. */
#ifndef DIFF_STATS_H
#define DIFF_STATS_H

#include "util/mem.h"

enum { MAX_DF = 200 }; /* beyond this it is the normal distribution, near enough */

/* The probability that Student's t with df degrees of freedom exceeds t in size. */
double student_p(double t, double df);
/* The t for which that is p. */
double student_quantile(double p, double df);

/* Running sums of n values. Equal values leave the scatter exactly 0. */
struct moments {
	double n, sum;
	double scatter; /* the sum of squared deviations from the mean */
};

/* Those of both sets of values together. */
struct moments moments_merge(struct moments a, struct moments b);
/* With zeros added, up to n values in all. */
struct moments moments_pad(struct moments m, double n);

#endif
