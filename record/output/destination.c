/* Saving a recording, so that nothing is lost whatever has become of its place. */
#include "record/output/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

#include "record/output/own.h"
#include "record/output/periods.h"
#include "save/save.h"
#include "util/text.h"

bool destination_prepare(struct destination *d, const char *path, const struct recipe *recipe,
			 struct error *e)
{
	*d = (struct destination){recipe->every_ns ? path : NULL, recipe->keep,
				  .path = mem_printf("%s", path)};
	if (getrandom(&d->spare_id, sizeof d->spare_id, GRND_NONBLOCK) < 0)
		d->spare_id = (uint64_t)getpid();
	if (d->directory && !periods_open(path, e))
		return false;
	/* A device or a pipe is opened only once. */
	if (!d->directory && outfile_is_stream(path))
		return true;
	d->partial = mem_printf("%s%s.partial", path, d->directory ? "/" : "");
	struct outfile trial;
	if (!own_check_replaceable(path, e) || !own_check_replaceable(d->partial, e) ||
	    !outfile_open(&trial, d->directory ? d->partial : path, e))
		return false;
	outfile_discard(&trial);
	return true;
}

void destination_destroy(struct destination *d)
{
	free(d->partial);
	free(d->path);
}

void destination_begin(struct destination *d, uint64_t unix_ns)
{
	if (d->partial)
		own_remove(d->partial);
	if (d->directory) {
		free(d->path);
		d->path = periods_path(d->directory, unix_ns);
	}
}

static bool save(struct profile *p, const char *path, bool is_private, const char *note,
		 struct error *e)
{
	struct outfile out;
	if (!(is_private ? outfile_replace : outfile_open)(&out, path, e))
		return false;
	/* The command may have written a file of its own there. */
	if (out.target && !own_check_replaceable(path, e)) {
		outfile_discard(&out);
		return false;
	}
	out.is_private = is_private;
	enum { BUFFER_BYTES = 1 << 17 };
	char *buffer = mem_resize(NULL, BUFFER_BYTES, 1);
	if (out.temporary)
		setvbuf(out.stream, buffer, _IOFBF, BUFFER_BYTES);
	save_monout(out.stream, p, true, note);
	bool saved = outfile_commit(&out, e);
	free(buffer);
	return saved;
}

bool destination_save_partial(struct destination *d, struct profile *p)
{
	struct error why = {0};
	bool saved = save(p, d->partial, true,
			  "this recording was not finished: it lacks its last moments", &why);
	if (!saved && !d->warned)
		say("warning: %s; the command carries on, and its profile is kept in memory",
		    why.text);
	return saved;
}

/* Waits briefly for a FIFO's reader, for when we have been told to end. The caller must hold *fd
 * open while it writes, since closing it would show the reader the end of the file. */
static bool has_reader(const char *path, int *fd, struct error *e)
{
	enum { TRIES = 100, WAIT_US = 10000 };
	for (int i = 0; i < TRIES; i++, usleep(WAIT_US))
		if ((*fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC)) >= 0 || errno != ENXIO)
			return true;
	return fail(e, STATUS_CANNOT, "%s: nobody is reading it", path);
}

static bool save_to_stream(const char *path, struct profile *p, const struct signals *s,
			   struct error *e)
{
	int held = -1;
	struct stat st;
	if (s->interrupted && stat(path, &st) == 0 && S_ISFIFO(st.st_mode) &&
	    !has_reader(path, &held, e))
		return false;
	signals_let_through(s, true);
	bool saved = save(p, path, false, NULL, e);
	signals_let_through(s, false);
	fd_close(&held);
	return saved;
}

/* The path of a new, empty file in folder; or NULL. */
static char *spare_file(const char *folder)
{
	char *path = mem_printf("%s/prof-XXXXXX.out", folder);
	int fd = mkostemps(path, strlen(".out"), O_CLOEXEC);
	if (fd >= 0 && close(fd) == 0)
		return path;
	free(path);
	return NULL;
}

/* Makes the directory if need be. Other users can write beside it, so one that exists must be
 * ours. */
static bool is_private_directory(const char *path)
{
	struct stat st;
	mkdir(path, 0700);
	return lstat(path, &st) == 0 && S_ISDIR(st.st_mode) && st.st_uid == geteuid();
}

/* Periods get a directory in folder, so that they can be read together, and --keep bounds them. */
static bool save_in(const struct destination *d, const char *folder, struct profile *p)
{
	if (!folder || !*folder)
		return false;
	char *periods = mem_printf("%s/prof-%016" PRIx64 ".periods", folder, d->spare_id);
	char *path = !d->directory ? spare_file(folder)
		     : is_private_directory(periods)
			     ? mem_printf("%s/%s", periods, base_name(d->path))
			     : NULL;
	bool saved = path && save(p, path, true, NULL, NULL);
	if (saved)
		say("the profile is saved instead as %s", path);
	else if (path)
		unlink(path);
	if (saved && d->keep)
		periods_trim(periods, d->keep);
	free(periods);
	free(path);
	return saved;
}

bool destination_save(struct destination *d, struct profile *p, const struct signals *s)
{
	struct error why = *p->error;
	bool saved = !why.status && (d->partial ? save(p, d->path, false, NULL, &why)
						: save_to_stream(d->path, p, s, &why));
	if (saved && d->keep)
		periods_trim(d->directory, d->keep);
	if (!saved)
		say("%s", why.text);
	bool safe = saved || (!profile_failed(p) &&
			      (save_in(d, getenv("TMPDIR"), p) || save_in(d, P_tmpdir, p)));
	if (!d->partial)
		return saved;
	if (safe)
		own_remove(d->partial);
	else if (access(d->partial, R_OK) == 0)
		say("the profile as last saved is in %s", d->partial);
	return saved;
}
