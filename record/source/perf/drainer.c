/* A thread that wakes whenever one of the kernel's buffers is half full. */
#include "record/source/perf/drainer.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "util/forks.h"

enum { MOST_HELD_BYTES = 1 << 25, FULL_PAUSE_US = 10000 };

struct drainer {
	struct events *events;
	struct perf_queue *queue;
	struct perf_queue held;
	pthread_mutex_t lock;
	pthread_t thread;
	int stop_fd;
};

static void *run(void *argument)
{
	struct drainer *drainer = argument;
	struct pollfd fds[] = {{drainer->stop_fd, POLLIN, 0},
			       {drainer->events->epoll_fd, POLLIN, 0}};
	while (poll(fds, COUNT_OF(fds), -1) < 0 || !fds[0].revents) {
		forks_hold();
		pthread_mutex_lock(&drainer->lock);
		bool has_room = drainer->held.bytes.n < MOST_HELD_BYTES;
		if (has_room)
			events_drain(drainer->events, &drainer->held);
		pthread_mutex_unlock(&drainer->lock);
		forks_release();
		if (!has_room)
			usleep(FULL_PAUSE_US);
	}
	return NULL;
}

static void pass_on(void *receiver, const struct perf_record *r)
{
	struct drainer *drainer = receiver;
	perf_queue_add(drainer->queue, perf_record_time(r, &drainer->events->layout), r);
}

struct drainer *drainer_create(struct events *events, struct perf_queue *queue)
{
	struct drainer *drainer = mem_zero(1, sizeof *drainer);
	*drainer = (struct drainer){events,
				    queue,
				    {pass_on, drainer, .big_endian = queue->big_endian},
				    PTHREAD_MUTEX_INITIALIZER,
				    .stop_fd = eventfd(0, EFD_CLOEXEC)};
	if (drainer->stop_fd >= 0 && pthread_create(&drainer->thread, NULL, run, drainer) == 0)
		return drainer;
	fd_close(&drainer->stop_fd);
	free(drainer);
	return NULL;
}

void drainer_destroy(struct drainer *drainer)
{
	if (!drainer)
		return;
	eventfd_write(drainer->stop_fd, 1);
	pthread_join(drainer->thread, NULL);
	close(drainer->stop_fd);
	perf_queue_destroy(&drainer->held);
	free(drainer);
}

void drainer_pause(struct drainer *drainer)
{
	if (!drainer)
		return;
	pthread_mutex_lock(&drainer->lock);
	perf_queue_flush(&drainer->held);
}

void drainer_resume(struct drainer *drainer)
{
	if (drainer)
		pthread_mutex_unlock(&drainer->lock);
}
