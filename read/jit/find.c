/* Where runtimes leave their side files. /tmp is everyone's and pids come round again, so a file
 * counts only if it is the user's own and was written during the run. */
#include <inttypes.h>
#include <unistd.h>

#include "read/jit/jit.h"
#include "util/progress.h"

/* File times come from a coarse clock, and some file systems keep only seconds. */
#define CLOCK_SLACK_NS NS_PER_SECOND

static void consider(struct profile *p, const char *path, const struct jit_maker *maker)
{
	uint64_t pid = maker->key;
	struct stat st;
	if (lstat(path, &st) != 0 ||
	    vec_find(known, p->side_files, known->pid == pid && strcmp(known->path, path) == 0))
		return;
	if (!S_ISREG(st.st_mode))
		profile_warn(p, "%s: not a regular file, so it is not used", path);
	else if (st.st_uid != geteuid() && st.st_uid != 0 && st.st_uid != maker->user)
		profile_warn(p, "%s: another user's, so it is not used; --jit=FILE would take it",
			     path);
	else if (timespec_ns(st.st_mtim) + CLOCK_SLACK_NS < maker->since_unix_ns)
		profile_warn(p, "%s: older than the run, so it is not used", path);
	else
		profile_add_side_file(p, path, pid);
}

void jit_find_side_files(struct profile *p, const struct jit_maker *maker)
{
	/* The last file to name an address wins, so the map, which has no times, comes first. */
	const char *const places[][3] = {
		{maker->tmp, "perf-", "map"},
		{"/var/lib/oprofile", "jitdump/", "dump"},
		{maker->tmp, ".oprofile/jitdump/", "dump"},
		{maker->tmp, "jit-", "dump"},
	};
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		char path[96];
		snprintf(path, sizeof path, "%s/%s%" PRIu64 ".%s", places[i][0], places[i][1],
			 maker->own_pid, places[i][2]);
		consider(p, path, maker);
	}
	if (maker->dump)
		consider(p, maker->dump, maker);
}
