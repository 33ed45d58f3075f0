/* The names are in UTC, so that they sort by time whatever the local clock does. */
#include "record/periods.h"

#include <errno.h>
#include <fnmatch.h>
#include <time.h>
#include <unistd.h>

#include "monv.h"
#include "util/file.h"
#include "util/text.h"

static struct path_list list_periods(const char *directory)
{
	struct path_list list = {0};
	struct error ignored = {0};
	list_directory(directory, &list, &ignored);
	size_t kept = 0;
	vec_each (path, list.paths)
		if (fnmatch("[0-9]???????T??????.???Z.out", base_name(*path), 0) == 0)
			list.paths.at[kept++] = *path;
	list.paths.n = kept;
	return list;
}

bool periods_open(const char *directory, struct error *e)
{
	if (mkdir(directory, 0777) != 0 && errno != EEXIST)
		return fail(e, STATUS_CANNOT, "%s: %s", directory, strerror(errno));
	struct path_list old = list_periods(directory);
	if (old.paths.n)
		say("warning: %s has %zu periods of an earlier recording, which the new ones join",
		    directory, old.paths.n);
	path_list_destroy(&old);
	return true;
}

char *periods_path(const char *directory, uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
	char stamp[32];
	strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S", gmtime(&seconds));
	return mem_printf("%s/%s.%03dZ.out", directory, stamp,
			  (int)(unix_ns % NS_PER_SECOND / 1000000));
}

void periods_trim(const char *directory, uint64_t keep)
{
	struct path_list list = list_periods(directory);
	for (size_t i = 0; i + keep < list.paths.n; i++)
		unlink(list.paths.at[i]);
	path_list_destroy(&list);
}
