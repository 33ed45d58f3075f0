/* A record for each thread, from its start to its end. Records are reused, never freed. */
#include <errno.h>
#include <pthread.h>
#include <threads.h>

#include "record/lib/guest.h"

/* An index of one empty bucket, in which every search fails. */
static union {
	struct index index;
	char bytes[sizeof(struct index) + sizeof(struct counter *)];
} empty;
struct thread prof_no_thread = {.armed = &empty.index};
THREAD_LOCAL struct thread *prof_self = &prof_no_thread;
static THREAD_LOCAL bool ended;

static struct thread *_Atomic all_threads;
static struct thread *_Atomic free_threads;
static atomic_flag popping = ATOMIC_FLAG_INIT;
static pthread_key_t exit_key;
static bool has_key;

/* Only one thread pops at a time, which keeps the list sound; another maps a new record rather
 * than wait. */
static struct thread *claim(void)
{
	struct thread *t = NULL;
	if (!atomic_flag_test_and_set(&popping)) {
		t = free_threads;
		while (t && !atomic_compare_exchange_weak(&free_threads, &t, t->next_free))
			;
		atomic_flag_clear(&popping);
	}
	if (t)
		return t;
	t = prof_map(sizeof *t + sizeof(struct index) + FIRST_BUCKETS * sizeof(struct counter *));
	if (!t)
		return NULL;
	t->armed = &empty.index;
	t->first_index = (struct index *)(t + 1);
	t->next = all_threads;
	while (!atomic_compare_exchange_weak(&all_threads, &t->next, t))
		;
	return t;
}

static void release(struct thread *t)
{
	t->start = NULL;
	t->next_free = free_threads;
	while (!atomic_compare_exchange_weak(&free_threads, &t->next_free, t))
		;
}

static void begin(struct thread *t)
{
	t->tid = (uint32_t)syscall(SYS_gettid);
	t->timer = -1;
	t->exit_rounds = 0;
	prof_self = t;
	/* After its last destructor nothing would stop a timer, so then it only counts calls. */
	if (!ended && has_key && pthread_setspecific(exit_key, t) == 0)
		prof_timer_start(t);
}

static void end(void *record)
{
	struct thread *t = record;
	/* Ask to be called again, so as to outlast the program's own destructors. */
	if (++t->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS && !pthread_setspecific(exit_key, t))
		return;
	struct visit v;
	if (!prof_gate.same_process || !prof_enter(&v))
		return;
	prof_timer_stop(t);
	prof_thread_disarm(t);
	prof_counters_drop(t, true);
	prof_self = &prof_no_thread;
	ended = true;
	release(t);
	prof_leave(&v);
}

void prof_threads_start(void)
{
	has_key = pthread_key_create(&exit_key, end) == 0;
}

struct thread *prof_thread(void)
{
	if (prof_self == &prof_no_thread) {
		struct thread *t = claim();
		if (!t)
			return NULL;
		begin(t);
	}
	return prof_self;
}

/* The other threads are gone, and this one's counters and timer were the parent's. */
void prof_threads_forked(void)
{
	struct thread *t = prof_self;
	atomic_flag_clear(&popping);
	all_threads = free_threads = NULL;
	prof_self = &prof_no_thread;
	if (t == &prof_no_thread)
		return;
	prof_thread_disarm(t);
	prof_counters_drop(t, false);
	t->next = NULL;
	all_threads = t;
	release(t);
}

void prof_thread_disarm(struct thread *t)
{
	t->armed = &empty.index;
}

void prof_threads_disarm(void)
{
	for (struct thread *t = all_threads; t; t = t->next)
		prof_thread_disarm(t);
}

/* ---- Wrappers, so that a thread is sampled from its first instruction ---- */

static void adopt(struct thread *t)
{
	struct visit v;
	if (!prof_enter(&v))
		return;
	/* An instrumented signal handler may have got in first. */
	if (prof_self == &prof_no_thread)
		begin(t);
	else
		release(t);
	prof_leave(&v);
}

/* Both end in a tail call, and so leave no frame in the program's stacks. */
static void *run_pthread(void *record)
{
	struct thread *t = record;
	void *(*start)(void *) = t->start, *argument = t->argument;
	adopt(t);
	return start(argument);
}

static int run_thrd(void *record)
{
	struct thread *t = record;
	thrd_start_t start = t->start;
	void *argument = t->argument;
	adopt(t);
	return start(argument);
}

static struct thread *prepare(void *start, void *argument)
{
	struct visit v;
	if (!prof_process.control || !prof_enter(&v))
		return NULL;
	prof_check_fork();
	struct thread *t = claim();
	if (t) {
		t->start = start;
		t->argument = argument;
	}
	prof_leave(&v);
	return t;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			  void *(*start)(void *), void *argument)
{
	struct thread *t = prepare(start, argument);
	int error =
		NEXT(pthread_create)(thread, attributes, t ? run_pthread : start, t ? t : argument);
	if (error && t)
		release(t);
	return error;
}

EXPORT int thrd_create(thrd_t *thread, thrd_start_t start, void *argument)
{
	struct thread *t = prepare(start, argument);
	int result = NEXT(thrd_create)(thread, t ? run_thrd : start, t ? t : argument);
	if (result != thrd_success && t)
		release(t);
	return result;
}
