/* Wrappers for the timer clock, so that a thread is sampled from its first instruction, and goes on
 * being sampled after a cancellation. */
#include <pthread.h>
#include <threads.h>

#include "agent/agent.h"
#include "agent/handlers.h"

__attribute__((visibility("hidden"))) const bool prof_wraps_threads = true;

/* Both end in a tail call, and so leave no frame in the program's stacks. */
static void *run_pthread(void *record)
{
	struct thread *t = record;
	void *(*start)(void *) = t->start, *argument = t->argument;
	prof_thread_adopt(t);
	return start(argument);
}

static int run_thrd(void *record)
{
	struct thread *t = record;
	thrd_start_t start = t->start;
	void *argument = t->argument;
	prof_thread_adopt(t);
	return start(argument);
}

/* Before glibc 2.34 these are in libpthread, which the program may not have loaded. */
EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			  void *(*start)(void *), void *argument)
{
	__typeof__(&pthread_create) next = NEXT(pthread_create);
	struct thread *t = prof_thread_prepare(start, argument);
	int error =
		next ? next(thread, attributes, t ? run_pthread : start, t ? t : argument) : ENOSYS;
	if (error && t)
		prof_thread_abandon(t);
	return error;
}

EXPORT int thrd_create(thrd_t *thread, thrd_start_t start, void *argument)
{
	__typeof__(&thrd_create) next = NEXT(thrd_create);
	struct thread *t = prof_thread_prepare(start, argument);
	int result = next ? next(thread, t ? run_thrd : start, t ? t : argument) : thrd_error;
	if (result != thrd_success && t)
		prof_thread_abandon(t);
	return result;
}

EXPORT int pthread_cancel(pthread_t thread)
{
	__typeof__(&pthread_cancel) next = NEXT(pthread_cancel);
	if (prof_handler_front_libc && !prof_timer_installed())
		prof_handler_front_libc();
	int error = next ? next(thread) : ESRCH;
	prof_timer_reclaim();
	return error;
}
