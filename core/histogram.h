/* For formats that give ranges of addresses, or buffers of plain pcs. */
#ifndef CORE_HISTOGRAM_H
#define CORE_HISTOGRAM_H

#include "core/profile.h"

/* As profile_module_site, but unless exact addresses are asked for, all of a function's share one
 * site. Loads the namelist. */
site_id profile_coarse_site(struct profile *p, struct module *m, uint64_t link_addr);
/* Shares cost among the functions that link-time [low, high) overlaps. */
void profile_add_range(struct profile *p, struct module *m, uint64_t low, uint64_t high,
		       struct cost cost);
/* glibc knows a callee by the link-time address to which mcount returns. If only some of those now
 * follow a call, the program has been rebuilt since, and its functions have moved. */
bool program_has_moved(struct module *m, const uint64_t *callees, size_t n);

/* Adds the runs' samples, each of PROF_TICK_NS, by way of space_bucket. */
bool profile_add_runs(struct profile *p, const struct space *s, const struct file *f,
		      bool big_endian, const struct run *runs, size_t nruns);
/* Moves what was bucketed into the tallies. profile_finish does this. */
void profile_flush_buckets(struct profile *p);

/* ---- Old-style Solaris files ---- */

/* Before the namelist is loaded. Of old, the range and the number of slots are used. */
void old_set_range(struct profile *p, struct old_style old);

/* The weight of one tick: Solaris shares a bucket out in 65536ths. */
#define OLD_TICK 65536ULL

/* sums has n + 1 entries: sums[i] is the total of the buckets before i. */
void old_add_histogram(struct profile *p, struct module *m, const uint64_t *sums, size_t n);
/* The counters in use, each a pc and a count. Sorts them. */
void old_add_counters(struct profile *p, struct module *m, struct keyed *counters, size_t n);

#endif
