/* --format=folded: "outer;inner count", a line for each stack, as flame graph tools read it. */
#include <inttypes.h>

#include "util/text.h"
#include "write/write.h"

/* Samples, where they are all of one weight; otherwise the weight itself. */
static uint64_t unit_of(const struct report *r)
{
	uint64_t period = r->profile->period;
	vec_each (path, r->paths)
		if (period && path->self.weight % period)
			return 1;
	return period ? period : 1;
}

void write_folded(FILE *out, const struct report *r)
{
	uint64_t unit = unit_of(r);
	VEC(const char *) names = {0};
	for (uint32_t leaf = 0; leaf < r->paths.n; leaf++) {
		uint64_t weight = r->paths.at[leaf].self.weight;
		if (!weight)
			continue;
		for (uint32_t at = leaf; at != NO_FUNCTION; at = r->paths.at[at].caller)
			vec_push(names, r->functions.at[r->paths.at[at].function].name);
		while (names.n > 0) {
			put_visible_except(out, names.at[--names.n], ";");
			putc_unlocked(names.n ? ';' : ' ', out);
		}
		fprintf(out, "%" PRIu64 "\n", weight / unit);
	}
	free(names.at);
}
