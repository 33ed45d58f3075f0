/* The names are in UTC, so that they sort by time whatever the local clock does. */
#include "record/output/periods.h"

#include <errno.h>
#include <fnmatch.h>
#include <time.h>
#include <unistd.h>

#include "monv.h"
#include "record/output/own.h"

static bool is_period_name(const char *name)
{
	return fnmatch("[0-9]???????T??????.???Z.out", name, 0) == 0;
}

bool periods_open(const char *directory, struct error *e)
{
	if (mkdir(directory, 0777) != 0 && errno != EEXIST)
		return system_fault(directory, e);
	if (!own_check_directory(directory, is_period_name, e))
		return false;
	struct path_list old = own_list(directory, is_period_name);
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
	struct path_list list = own_list(directory, is_period_name);
	for (size_t i = 0; i + keep < list.paths.n; i++)
		unlink(list.paths.at[i]);
	path_list_destroy(&list);
}
