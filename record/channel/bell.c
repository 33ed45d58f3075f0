/* The bell, with which an agent wakes the recorder. It is a futex, which poll cannot wait for, so a
 * thread makes the source's descriptor readable whenever it rings. */
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/channel/channel.h"

enum { PULSE_NS = 50000000, LONGEST_WAIT_NS = 999000000 };

struct bell {
	struct source source;
	struct control *control;
	/* A patch can take long to plan, so with --calls the thread also keeps the pulse going. */
	bool keeps_pulse;
	pthread_t relay;
	_Atomic bool stopping;
};

static void *relay(void *bell)
{
	struct bell *b = bell;
	struct control *c = b->control;
	const struct timespec wait = {0, b->keeps_pulse ? PULSE_NS : LONGEST_WAIT_NS};
	for (uint32_t heard = 0; !b->stopping; c->pulse += b->keeps_pulse) {
		syscall(SYS_futex, &c->bell, FUTEX_WAIT, heard, &wait, NULL, 0);
		uint32_t rung = c->bell;
		if (rung != heard)
			eventfd_write(b->source.fd, 1);
		heard = rung;
	}
	return NULL;
}

static void drain(struct source *s)
{
	eventfd_read(s->fd, &(eventfd_t){0});
}

static void destroy(struct source *s)
{
	struct bell *b = (struct bell *)s;
	b->stopping = true;
	b->control->bell++;
	memory_wake(&b->control->bell);
	pthread_join(b->relay, NULL);
	close(s->fd);
	free(b);
}

struct source *bell_create(struct recording *rec, struct error *e)
{
	static const struct source_kind kind = {drain, .destroy = destroy};
	bool patches = rec->recipe->counting.calls;
	if (!rec->channel || (!patches && !rec->recipe->heap))
		return NULL;
	struct bell *b = mem_zero(1, sizeof *b);
	*b = (struct bell){{&kind, .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)},
			   rec->channel->memory.control,
			   .keeps_pulse = patches};
	int cause = b->source.fd < 0 ? errno : pthread_create(&b->relay, NULL, relay, b);
	if (!cause)
		return &b->source;
	error_set(e, STATUS_CANNOT, "cannot start a thread: %s", strerror(cause));
	close(b->source.fd);
	free(b);
	return NULL;
}
