/* Replaying standard input.
 *
 * A file is read again from where it stood. A pipe may be one that nobody means the command to
 * read: it may never end, or hold the lines of a shell's loop. So the runs are at first only shown
 * a copy of what waits in it, and it is drained once one of them takes some. */
#include "record/plan/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/file.h"

enum { BLOCK_BYTES = 1 << 16, SHOWN_BYTES = 4096, LOOK_MS = 2 };

static bool refuse(int cause, struct error *e)
{
	return fail(
		e, STATUS_CANNOT,
		"cannot give each run the same standard input: %s; have the command open a file",
		strerror(cause));
}

bool replay_open(struct replay *r, struct error *e)
{
	*r = (struct replay){INPUT_INHERITED, .stop_fd = -1};
	struct stat st;
	if (fstat(STDIN_FILENO, &st) != 0)
		return true;
	if (S_ISREG(st.st_mode) || S_ISBLK(st.st_mode)) {
		r->kind = INPUT_FILE;
		r->start = lseek(STDIN_FILENO, 0, SEEK_CUR);
	} else if (S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode)) {
		r->kind = S_ISFIFO(st.st_mode) ? INPUT_PIPE : INPUT_SOCKET;
		r->stop_fd = eventfd(0, EFD_CLOEXEC);
	}
	return r->kind < INPUT_PIPE || r->stop_fd >= 0 || refuse(errno, e);
}

void replay_close(struct replay *r)
{
	if (r->kept)
		fclose(r->kept);
	fd_close(&r->stop_fd);
}

bool replay_add(struct replay *r, int *fd, struct error *e)
{
	int ends[2] = {STDIN_FILENO, -1};
	bool ok = true;
	if (r->kind == INPUT_FILE) {
		/* Runs that go on at the same time each need a file position of their own. */
		if (r->nfeeds)
			ends[0] = open("/proc/self/fd/0", O_RDONLY | O_CLOEXEC);
		ok = ends[0] >= 0 && lseek(ends[0], r->start, SEEK_SET) >= 0;
	} else if (r->kind != INPUT_INHERITED) {
		ok = pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0;
	}
	r->feeds[r->nfeeds++] = (struct feed){ends[0], ends[1], 0};
	*fd = ends[0];
	return ok || refuse(errno, e);
}

/* ---- The feeder ---- */

static void show(struct replay *r, struct feed *f)
{
	char block[SHOWN_BYTES];
	ssize_t n = r->kind == INPUT_PIPE
			    ? tee(STDIN_FILENO, f->write_fd, sizeof block, SPLICE_F_NONBLOCK)
			    : recv(STDIN_FILENO, block, sizeof block, MSG_PEEK | MSG_DONTWAIT);
	if (n > 0 && r->kind == INPUT_SOCKET)
		n = write(f->write_fd, block, (size_t)n);
	if (n > 0)
		f->sent = n;
	else if (n == 0 || errno != EAGAIN)
		fd_close(&f->write_fd);
}

static bool has_taken(const struct feed *f)
{
	int waiting;
	return f->sent && ioctl(f->read_fd, FIONREAD, &waiting) == 0 && waiting < f->sent;
}

static void keep_more(struct replay *r)
{
	if (!r->kept && (r->kept = tmpfile()))
		fcntl(fileno(r->kept), F_SETFD, FD_CLOEXEC);
	char block[BLOCK_BYTES];
	ssize_t n = r->kept ? read(STDIN_FILENO, block, sizeof block) : -1;
	if (n < 0 && errno == EAGAIN)
		return;
	errno = n < 0 ? errno : ENOSPC;
	if (n < 0 || pwrite(fileno(r->kept), block, (size_t)n, r->size) != n)
		r->cause = errno;
	else
		r->size += n;
	r->ended = n == 0 || r->cause;
}

static void send_more(struct replay *r, struct feed *f)
{
	char block[BLOCK_BYTES];
	ssize_t n = pread(fileno(r->kept), block, sizeof block, f->sent);
	if (n > 0 && (n = write(f->write_fd, block, (size_t)n)) > 0)
		f->sent += n;
}

/* Waits until something can be done, and does it. False once the round is over. */
static bool feed_some(struct replay *r)
{
	enum { STOP, SOURCE, FEEDS };
	struct pollfd fds[FEEDS + MAX_AT_ONCE] = {{r->stop_fd, POLLIN, 0}, {-1, POLLIN, 0}};
	bool shown = false;
	for (size_t i = 0; i < r->nfeeds; i++) {
		struct feed *f = &r->feeds[i];
		if (r->ended && f->sent >= r->size)
			fd_close(&f->write_fd);
		fds[FEEDS + i] = (struct pollfd){f->sent < r->size ? f->write_fd : -1, POLLOUT, 0};
		if (f->write_fd >= 0 && f->sent >= r->size && (r->wanted || !f->sent))
			fds[SOURCE].fd = STDIN_FILENO;
		shown |= !r->wanted && f->sent;
	}
	poll(fds, FEEDS + r->nfeeds, shown ? LOOK_MS : -1);
	if (fds[STOP].revents)
		return false;
	if (fds[SOURCE].revents && r->wanted)
		keep_more(r);
	for (size_t i = 0; i < r->nfeeds; i++) {
		struct feed *f = &r->feeds[i];
		if (fds[FEEDS + i].revents)
			send_more(r, f);
		else if (fds[SOURCE].revents && !r->wanted && !f->sent && f->write_fd >= 0)
			show(r, f);
		r->wanted |= has_taken(f);
	}
	return true;
}

static void *feed(void *replay)
{
	while (feed_some(replay))
		;
	return NULL;
}

void replay_begin(struct replay *r)
{
	if (r->kind < INPUT_PIPE)
		return;
	int cause = pthread_create(&r->feeder, NULL, feed, r);
	r->feeding = !cause;
	for (size_t i = 0; cause && i < r->nfeeds; i++) {
		r->cause = cause;
		fd_close(&r->feeds[i].write_fd);
	}
}

bool replay_end(struct replay *r, struct error *e)
{
	if (r->feeding) {
		eventfd_write(r->stop_fd, 1);
		pthread_join(r->feeder, NULL);
		eventfd_read(r->stop_fd, &(eventfd_t){0});
		r->feeding = false;
	}
	while (r->nfeeds) {
		struct feed *f = &r->feeds[--r->nfeeds];
		if (f->read_fd != STDIN_FILENO)
			fd_close(&f->read_fd);
		fd_close(&f->write_fd);
	}
	return !r->cause || refuse(r->cause, e);
}
