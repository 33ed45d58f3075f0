/* --repeat and --alternate: directories of runs, for prof-diff.
 *
 * New runs are hidden until the last has ended, and then replace all the old ones, so that a
 * directory never mixes two builds. */
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <unistd.h>

#include "read/read.h"
#include "record/record.h"
#include "util/text.h"

static char *run_path(const struct side *side, uint64_t run, bool hidden)
{
	return mem_printf("%s/%srun-%" PRIu64 ".out", side->directory, hidden ? "." : "", run + 1);
}

static bool publish(const struct side *side, uint64_t runs, struct error *e)
{
	struct path_list old = {0};
	bool ok = !runs || list_directory(side->directory, &old, e);
	vec_each (path, old.paths)
		if (fnmatch("run-[1-9]*.out", base_name(*path), 0) == 0)
			unlink(*path);
	path_list_destroy(&old);
	for (uint64_t run = 0; ok && run < runs; run++) {
		char *from = run_path(side, run, true), *to = run_path(side, run, false);
		ok = rename(from, to) == 0 || fail(e, STATUS_CANNOT, "%s: %s", to, strerror(errno));
		free(from);
		free(to);
	}
	return ok;
}

int record_repeatedly(const struct plan *plan, const struct side *sides, size_t n, uint64_t runs,
		      struct signals *signals)
{
	for (const struct side *side = sides; side < sides + n; side++) {
		if (mkdir(side->directory, 0777) != 0 && errno != EEXIST) {
			say("%s: %s", side->directory, strerror(errno));
			return EXIT_TROUBLE;
		}
	}
	int status = 0;
	uint64_t done[2] = {0, 0};
	for (uint64_t turn = 0; turn < runs * n; turn++) {
		/* ABBA ABBA: a steady drift, or a cost of going first, falls on both alike. */
		size_t which = n == 1 ? 0 : (turn + 1) / 2 % 2;
		char *path = run_path(&sides[which], done[which], true);
		struct outcome outcome = record_once(plan, sides[which].argv, path, signals);
		bool whole = outcome.written && !outcome.killed && !signals->interrupted;
		if (!whole)
			unlink(path);
		free(path);
		if (outcome.status || !whole)
			status = outcome.status ? outcome.status : EXIT_TROUBLE;
		if (!whole) {
			say("run %" PRIu64 " of %s did not finish; stopping", done[which] + 1,
			    sides[which].argv[0]);
			break;
		}
		done[which]++;
	}
	struct error e = {0};
	publish(&sides[0], done[0], &e);
	if (n > 1)
		publish(&sides[1], done[1], &e);
	if (e.status)
		say("%s", e.text);
	return e.status ? EXIT_TROUBLE : status;
}
