/* Putting a set of runs in place. */
#include "record/output/runs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "record/output/own.h"

static char *run_path(const char *directory, uint64_t run)
{
	return mem_printf("%s/run-%" PRIu64 ".out", directory, run + 1);
}

static bool is_run_name(const char *name)
{
	int length = 0;
	sscanf(name, "run-%*[0-9].out%n", &length);
	return length && !name[length];
}

bool runs_prepare(const char *const *directories, size_t n, struct error *e)
{
	for (size_t i = 0; i < n; i++)
		if (mkdir(directories[i], 0777) != 0 && errno != EEXIST)
			return system_fault(directories[i], e);
	if (n > 1 && same_file(directories[0], directories[1]))
		return fail(e, STATUS_CANNOT, "the two commands need a directory each");
	for (size_t i = 0; i < n; i++)
		if (!own_check_directory(directories[i], is_run_name, e))
			return false;
	return true;
}

bool runs_open(struct runs *r, const char *directory, struct error *e)
{
	*r = (struct runs){directory, mem_printf("%s/.new-XXXXXX", directory), 0};
	if (mkdtemp(r->waiting))
		return true;
	system_fault(directory, e);
	free(r->waiting);
	return false;
}

char *runs_next_path(const struct runs *r)
{
	return run_path(r->waiting, r->done);
}

static bool remove_runs(const char *directory, struct error *e)
{
	struct path_list list = own_list(directory, is_run_name);
	bool ok = true;
	vec_each (path, list.paths)
		if (unlink(*path) != 0)
			ok = system_fault(*path, e);
	path_list_destroy(&list);
	return ok;
}

void runs_close(struct runs *r)
{
	if (r->done && access(r->waiting, F_OK) == 0)
		say("the new runs are in %s", r->waiting);
	else if (remove_runs(r->waiting, NULL))
		rmdir(r->waiting);
	free(r->waiting);
}

/* A file of the user's may have taken the name of a new run while the commands ran. */
static void check_names_free(const struct runs *r, struct error *e)
{
	for (uint64_t run = 0; !e->status && run < r->done; run++) {
		char *path = run_path(r->directory, run);
		own_check_replaceable(path, e);
		free(path);
	}
}

static void move_in(struct runs *r, struct error *e)
{
	for (uint64_t run = 0; !e->status && run < r->done; run++) {
		char *from = run_path(r->waiting, run), *to = run_path(r->directory, run);
		if (rename(from, to) != 0)
			system_fault(to, e);
		free(from);
		free(to);
	}
	if (!e->status)
		r->done = 0;
}

/* Locks the directories, as another recording may be about to publish too. Both lock in order of
 * inode, so they cannot deadlock. Where a file system has no locks, publishing goes on without. */
static void lock_all(const struct runs *sides, size_t n, int *fds)
{
	struct stat st[2] = {0};
	for (size_t i = 0; i < n; i++)
		if ((fds[i] = open(sides[i].directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0)
			fstat(fds[i], &st[i]);
	size_t first = n > 1 && st[1].st_ino < st[0].st_ino;
	flock(fds[first], LOCK_EX);
	if (n > 1 && st[0].st_ino != st[1].st_ino)
		flock(fds[!first], LOCK_EX);
}

bool runs_publish(struct runs *sides, size_t n, struct error *e)
{
	if (!sides[0].done || !sides[n - 1].done) {
		sides[0].done = sides[n - 1].done = 0;
		return true;
	}
	int locks[2] = {-1, -1};
	lock_all(sides, n, locks);
	for (size_t i = 0; i < n; i++)
		check_names_free(&sides[i], e);
	/* All the old runs are removed first, so that being killed here cannot leave old beside
	 * new. */
	for (size_t i = 0; i < n && !e->status; i++)
		remove_runs(sides[i].directory, e);
	for (size_t i = 0; i < n; i++)
		move_in(&sides[i], e);
	for (size_t i = 0; i < n; i++)
		fd_close(&locks[i]);
	return !e->status;
}
