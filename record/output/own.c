/* A file is ours by its content; its name alone proves nothing. */
#include "record/output/own.h"

#include <unistd.h>

#include "util/text.h"

bool own_check_replaceable(const char *path, struct error *e)
{
	return file_content(path) <= CONTENT_MON ||
	       fail(e, STATUS_CANNOT,
		    "%s: not a profile of ours, so it is not replaced; remove it, or choose another "
		    "name with -o",
		    path);
}

bool own_remove(const char *path)
{
	return file_content(path) != CONTENT_MON || unlink(path) == 0;
}

static bool is_own(const char *path, own_name_test *fits)
{
	return fits(base_name(path)) && file_content(path) == CONTENT_MON;
}

struct path_list own_list(const char *directory, own_name_test *fits)
{
	struct path_list list = {0};
	list_directory(directory, &list, NULL);
	vec_keep(path, list.paths, is_own(*path, fits));
	return list;
}

bool own_check_directory(const char *directory, own_name_test *fits, struct error *e)
{
	struct path_list list = {0};
	bool ok = list_directory(directory, &list, e);
	/* Another recording may have removed a file of its own since the listing. */
	vec_each (path, list.paths)
		if (ok && !is_own(*path, fits) && access(*path, F_OK) == 0)
			ok = fail(e, STATUS_CANNOT,
				  "%s also holds %s; the profiles need a directory to themselves",
				  directory, base_name(*path));
	path_list_destroy(&list);
	return ok;
}
