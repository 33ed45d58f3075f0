/* Choosing the moment of a ledger's peak.
 *
 * The highest of many estimates is the one with the most noise in it: a brief block that happens to
 * be tracked stands for a whole stride, however little is really held. So the peak is the moment
 * at which the most is held after a margin for noise is taken off. */
#include <math.h>

#include "core/ledger.h"

/* The margin is so many standard deviations, but no more than so many samples. A wider one would
 * pass over a true peak that has enough samples to be measured. */
enum { MARGIN_DEVIATIONS = 4, MARGIN_SAMPLES = 16 };
/* A rise of less than so many strides may leave no sign. */
enum { UNSEEN_SAMPLES = 2 };

static double variance_of(const struct block *b)
{
	return (double)(int64_t)b->weight * (double)(int64_t)(b->weight - b->size);
}

/* An account is sampled once in each stride. So a run of its samples that are all held is uncertain
 * only at its end, and adds no more noise than a lone sample does. */
void peak_follow_runs(struct ledger *l, struct account *a, struct block *b, int sign)
{
	struct peak *peak = &l->peak;
	uint32_t link = (uint32_t)(b - l->blocks.at + 1);
	if (sign > 0) {
		b->before = a->last_block;
		b->after = 0;
		a->last_block = link;
		peak->newest += b->weight - (b->before ? l->blocks.at[b->before - 1].weight : 0);
		peak->heaviest = MAX(peak->heaviest, b->weight);
		a->heaviest = MAX(a->heaviest, b->weight - b->size);
	} else if (a->last_block == link) {
		a->last_block = 0;
		peak->newest -= b->weight;
	}
	peak->lone_noise += sign * variance_of(b);
	if (b->before) {
		l->blocks.at[b->before - 1].after = sign > 0 ? link : 0;
		peak->noise -= sign * variance_of(&l->blocks.at[b->before - 1]);
	}
	if (b->after)
		l->blocks.at[b->after - 1].before = 0;
	else
		peak->noise += sign * variance_of(b);
}

static void set_peak(struct ledger *l)
{
	l->peak.bytes = l->live_bytes;
	l->peak.scatter = MIN(MAX(l->peak.noise, 0) / MAX(l->peak.lone_noise, 1), 1);
	l->peaks++;
}

void peak_consider(struct ledger *l)
{
	struct peak *peak = &l->peak;
	double deviation = sqrt(MAX(peak->noise, 0));
	uint64_t lasting = l->live_bytes - peak->newest;
	if (lasting > peak->bytes)
		peak->maybe_bytes = MAX(peak->maybe_bytes, lasting + (uint64_t)deviation);
	double margin = MIN(MARGIN_DEVIATIONS * deviation, MARGIN_SAMPLES * (double)peak->heaviest);
	margin += (double)MIN(peak->newest, peak->stalled * peak->heaviest);
	if (margin < (double)(l->live_bytes - peak->sure_bytes)) {
		peak->sure_bytes = l->live_bytes - (uint64_t)margin;
		set_peak(l);
	}
}

void ledger_note_stalled(struct ledger *l, uint32_t threads)
{
	l->peak.stalled = MAX(l->peak.stalled, threads);
}

void peak_offer(struct ledger *l)
{
	if (l->live_bytes > l->peak.bytes)
		set_peak(l);
}

/* The choice can err both ways. Blocks that were replaced n times gave n estimates, and the highest
 * of those is about sqrt(2 ln n) deviations too high. And a higher moment may have been passed over
 * as noise, or have come and gone between samples. An error is two deviations. */
double peak_variance(const struct peak *peak, const struct account *a, struct estimate held)
{
	double turnover = MAX((double)a->bytes / MAX(held.value, 1), 1);
	double passed = (double)(peak->maybe_bytes - MIN(peak->bytes, peak->maybe_bytes));
	double missed = MAX(passed, UNSEEN_SAMPLES * (double)peak->heaviest);
	return held.variance * (1 + peak->scatter * log(turnover) / 2) +
	       missed * missed / 4 * (double)a->bytes / MAX(peak->holders_bytes, 1);
}
