/* Attribution for old-style Solaris files, whose range and scale are in p->old. */
#ifndef CORE_HISTOGRAM_H
#define CORE_HISTOGRAM_H

#include "profv.h"

/* The weight of one tick: Solaris shares a bucket out in 65536ths. */
#define OLD_TICK 65536ULL

/* sums has n + 1 entries: sums[i] is the total of the buckets before i. */
void old_add_histogram(struct profile *p, struct module *m, const uint64_t *sums, size_t n);
/* Each counter is a pc and a count. Sorts them. */
void old_add_counters(struct profile *p, struct module *m, struct keyed *counters, size_t n);

#endif
