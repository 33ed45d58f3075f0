/* A record for each thread, from its start to its end. Records are reused, never freed. */
#include <pthread.h>

#include "agent/agent.h"

/* An index of one empty bucket, in which every search fails. */
static union {
	struct index index;
	char bytes[sizeof(struct index) + sizeof(struct counter *)];
} empty;
struct thread prof_no_thread = {.armed = &empty.index, .quick = &empty.index};
THREAD_LOCAL struct thread *prof_self = &prof_no_thread;
static THREAD_LOCAL bool ended;
static THREAD_LOCAL bool is_numbered; /* control's number of threads includes this one */

struct thread *_Atomic prof_threads;
static struct thread *_Atomic free_threads;
/* Records of threads that counted calls after their last destructors, and may still be running. */
static struct thread *_Atomic lingering;
static atomic_flag popping = ATOMIC_FLAG_INIT;

static void push(struct thread *_Atomic *list, struct thread *t)
{
	t->next_free = *list;
	while (!atomic_compare_exchange_weak(list, &t->next_free, t))
		;
}

static void release(struct thread *t)
{
	t->start = NULL;
	push(&free_threads, t);
}

static void release_the_dead(void)
{
	for (struct thread *t = atomic_exchange(&lingering, NULL), *next; t; t = next) {
		next = t->next_free;
		if (sys(SYS_tgkill, prof_process.pid, t->tid, 0) != -ESRCH) {
			push(&lingering, t);
			continue;
		}
		prof_counters_drop(t, true);
		release(t);
	}
}

/* Only one thread pops at a time, which keeps the list sound; another maps a new record rather
 * than wait. */
static struct thread *claim(void)
{
	struct thread *t = NULL;
	release_the_dead();
	if (!atomic_flag_test_and_set(&popping)) {
		t = free_threads;
		while (t && !atomic_compare_exchange_weak(&free_threads, &t, t->next_free))
			;
		atomic_flag_clear(&popping);
	}
	if (t)
		return t;
	t = prof_map(sizeof *t + index_bytes(FIRST_BUCKETS));
	if (!t)
		return NULL;
	t->quick = &empty.index;
	prof_thread_disarm(t);
	t->timer = -1;
	t->first_index = (struct index *)(t + 1);
	t->next = prof_threads;
	while (!atomic_compare_exchange_weak(&prof_threads, &t->next, t))
		;
	return t;
}

static bool watch_for_end(struct thread *t);

static void begin(struct thread *t)
{
	t->tid = (uint32_t)sys(SYS_gettid);
	t->timer = -1;
	t->exit_rounds = 0;
	t->start_frame = 0;
	prof_self = t;
	/* Nothing would stop a timer that starts after the thread's last destructor, so such a
	 * thread only counts calls. */
	if (!ended && (watch_for_end(t) || t->tid == prof_process.pid))
		prof_timer_start(t);
	if (ended)
		push(&lingering, t);
}

static void end(void *record)
{
	struct thread *t = record;
	/* Ask to be called again, so as to outlast the program's own destructors. */
	if (++t->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS && watch_for_end(t))
		return;
	struct visit v;
	if (!prof_gate.same_process || !prof_enter(&v))
		return;
	prof_timer_stop(t);
	prof_counters_drop(t, true);
	prof_self = &prof_no_thread;
	ended = true;
	release(t);
	prof_leave(&v);
}

/* The key is made when first needed, as an older libpthread may be loaded late. Setting one of
 * the first few needs no memory, and so is safe in a hook. */
static bool watch_for_end(struct thread *t)
{
	enum { NO_KEY = -1, KEYS_WITHOUT_MALLOC = 32 };
	static _Atomic int key = NO_KEY;
	__typeof__(&pthread_key_create) create = LIBC(pthread_key_create);
	pthread_key_t fresh;
	if (key == NO_KEY && create && create(&fresh, end) == 0 &&
	    !atomic_compare_exchange_strong(&key, &(int){NO_KEY}, (int)fresh))
		LIBC(pthread_key_delete)(fresh);
	return key != NO_KEY && (key < KEYS_WITHOUT_MALLOC || t->start) &&
	       LIBC(pthread_setspecific)((pthread_key_t)key, t) == 0;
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
	prof_threads = free_threads = lingering = NULL;
	prof_self = &prof_no_thread;
	if (t == &prof_no_thread)
		return;
	prof_counters_drop(t, false);
	t->next = NULL;
	prof_threads = t;
	release(t);
}

void prof_thread_disarm(struct thread *t)
{
	t->quick_mask = 0;
	t->armed = &empty.index;
	t->armed_shortcuts = prof_no_thread.armed_shortcuts;
}

void prof_threads_disarm(void)
{
	for (struct thread *t = prof_threads; t; t = t->next)
		prof_thread_disarm(t);
}

void prof_thread_own_up(void)
{
	if (!is_numbered && (uint32_t)sys(SYS_gettid) != prof_process.pid)
		prof_process.control->threads++;
	is_numbered = true;
}

void prof_thread_abandon(struct thread *t)
{
	prof_process.control->threads--;
	release(t);
}

void prof_thread_adopt(struct thread *t)
{
	struct visit v;
	if (!prof_enter(&v))
		return;
	/* prof_thread_prepare has numbered this thread already, in case it never got to run. */
	if (is_numbered)
		prof_process.control->threads--;
	is_numbered = true;
	/* A counted signal handler, or libc's own start of the thread, may have got in first. */
	if (prof_self == &prof_no_thread) {
		begin(t);
	} else {
		prof_self->start = t->start;
		release(t);
	}
	prof_self->start_frame = (uintptr_t)__builtin_dwarf_cfa();
	prof_leave(&v);
}

struct thread *prof_thread_prepare(void *start, void *argument)
{
	struct visit v;
	if (!prof_process.control || !prof_enter(&v))
		return NULL;
	prof_check_fork();
	if (!prof_threads || !prof_threads->next)
		prof_timer_reclaim();
	struct thread *t = claim();
	if (t) {
		t->start = start;
		t->argument = argument;
		prof_process.control->threads++;
	}
	prof_leave(&v);
	return t;
}
