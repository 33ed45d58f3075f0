/* long SAMPLES [SECONDS]: writes to standard output what the recorder saves of that many samples.
 * With SECONDS they fall at random times, and standard error has those of f0 from 64 s to 128 s. */
#include "save/save.h"

enum { FUNCTIONS = 1000, PERIOD_NS = 1000000 };

static void give_times(struct profile *p, uint64_t each, uint64_t seconds)
{
	uint64_t *counts = mem_zero(seconds, sizeof *counts), told = 0;
	timeline_open(p, 0, false);
	timeline_cover(p, 0, seconds * NS_PER_SECOND, 0);
	for (uint32_t tally = 0; tally < FUNCTIONS; tally++) {
		for (uint64_t i = 0; i < each; i++)
			counts[(uint64_t)random() % seconds]++;
		for (uint64_t at = 0; at < seconds; counts[at++] = 0) {
			struct tally_cost what = {tally,
						  {counts[at] * PERIOD_NS, .samples = counts[at]}};
			timeline_add(p, MEASURE_MAIN, what, at * NS_PER_SECOND, at * NS_PER_SECOND);
			told += tally == 0 && at >= 64 && at < 128 ? counts[at] : 0;
		}
	}
	fprintf(stderr, "%llu\n", (unsigned long long)told);
	free(counts);
}

int main(int argc, char **argv)
{
	uint64_t each = strtoull(argv[1], NULL, 10) / FUNCTIONS;
	struct error e = {0};
	struct profile *p = profile_create(&native_dialect, &(struct places){0},
					   DETAIL_TASKS | DETAIL_SLICES, &e);
	profile_measure(p, "", "seconds", NS_PER_SECOND, PERIOD_NS, "perf");
	for (int i = 0; i < FUNCTIONS; i++) {
		char name[16];
		snprintf(name, sizeof name, "f%d", i);
		profile_add(p, profile_push(p, 0, profile_named_site(p, "program", name, NULL, 0)),
			    0, (struct cost){each * PERIOD_NS, .samples = each});
	}
	if (argc > 2)
		give_times(p, each, strtoull(argv[2], NULL, 10));
	profile_finish(p);
	save_monout(stdout, p, true, NULL);
	profile_destroy(p);
	return (int)e.status;
}
