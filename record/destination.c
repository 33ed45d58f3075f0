/* Saving a recording, so that nothing is lost whatever has become of its place. */
#include "record/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "save/save.h"

bool destination_prepare(struct destination *d, const char *path, struct error *e)
{
	*d = (struct destination){.path = path};
	/* A device or a pipe is opened only once. */
	if (outfile_is_stream(path))
		return true;
	struct outfile trial;
	if (!outfile_open(&trial, path, e))
		return false;
	outfile_discard(&trial);
	d->partial = mem_printf("%s.partial", path);
	return true;
}

void destination_destroy(struct destination *d)
{
	free(d->partial);
}

void destination_begin(struct destination *d)
{
	if (d->partial)
		unlink(d->partial);
}

static bool save(struct profile *p, const char *path, bool is_private, const char *note,
		 struct error *e)
{
	struct outfile out;
	if (!outfile_open(&out, path, e))
		return false;
	out.is_private = is_private;
	profile_finish(p);
	save_monout(out.stream, p, true, note);
	return outfile_commit(&out, e);
}

void destination_save_partial(struct destination *d, struct profile *p)
{
	if (!d->partial)
		return;
	struct error why = {0};
	bool saved = save(p, d->partial, true,
			  "this recording was not finished: it lacks its last moments", &why);
	d->has_partial |= saved;
	if (!saved && !d->warned)
		say("warning: %s; the command carries on, and its profile is kept in memory",
		    why.text);
	d->warned |= !saved;
}

/* Once we have been told to end, the wait for a FIFO's reader is short. *fd is then to be held
 * open, since closing it would show that reader the end of the file. */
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
	if (held >= 0)
		close(held);
	return saved;
}

static bool save_in(const char *folder, struct profile *p)
{
	if (!folder || !*folder)
		return false;
	char *path = mem_printf("%s/prof-XXXXXX.out", folder);
	int fd = mkostemps(path, strlen(".out"), O_CLOEXEC);
	struct error ignored = {0};
	bool saved = fd >= 0 && close(fd) == 0 && save(p, path, true, NULL, &ignored);
	if (saved)
		say("the profile is saved instead as %s", path);
	else if (fd >= 0)
		unlink(path);
	free(path);
	return saved;
}

bool destination_save(struct destination *d, struct profile *p, const struct signals *s)
{
	struct error why = *p->error;
	bool saved = !why.status && (d->partial ? save(p, d->path, false, NULL, &why)
						: save_to_stream(d->path, p, s, &why));
	vec_each (warning, p->warnings)
		say("warning: %s", *warning);
	if (!saved)
		say("%s", why.text);
	bool safe = saved ||
		    (!profile_failed(p) && (save_in(getenv("TMPDIR"), p) || save_in(P_tmpdir, p)));
	if (!d->partial || !d->has_partial)
		return saved;
	if (safe)
		unlink(d->partial);
	else if (access(d->partial, R_OK) == 0)
		say("the profile as last saved is in %s", d->partial);
	return saved;
}
