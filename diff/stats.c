/* Student's t distribution, and running sums. */
#include "diff/stats.h"

#include <math.h>

/* For whole degrees of freedom the distribution is a finite series in the cosine of
 * atan(t / sqrt(df)). Rounding df down errs on the side of caution. */
double student_p(double t, double df)
{
	int n = (int)fmax(1, fmin(df, MAX_DF));
	double angle = atan(fabs(t) / sqrt(n)), c = cos(angle);
	double sum = 0, term = n % 2 ? c : 1;
	for (int power = n % 2; power <= n - 2; power += 2) {
		sum += term;
		term *= c * c * (power + 1) / (power + 2);
	}
	double inside = n % 2 ? (angle + sin(angle) * sum) * M_2_PI : sin(angle) * sum;
	return fmax(0, 1 - inside);
}

double student_quantile(double p, double df)
{
	double low = 0, high = M_PI_2;
	for (int step = 0; step < 40; step++) {
		double middle = (low + high) / 2;
		if (student_p(tan(middle), df) > p)
			low = middle;
		else
			high = middle;
	}
	return tan(high);
}

struct moments moments_merge(struct moments a, struct moments b)
{
	if (a.n <= 0 || b.n <= 0)
		return a.n > 0 ? a : b;
	double between = square(a.sum / a.n - b.sum / b.n) * a.n * b.n / (a.n + b.n);
	return (struct moments){a.n + b.n, a.sum + b.sum, a.scatter + b.scatter + between};
}

struct moments moments_pad(struct moments m, double n)
{
	return moments_merge(m, (struct moments){.n = n - m.n});
}
