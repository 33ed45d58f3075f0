/* libprof's parts, as they see each other. It is a guest in the program: the hooks and the signal
 * handler allocate only by system call, wait for nothing, and leave errno as they found it. */
#ifndef RECORD_LIB_GUEST_H
#define RECORD_LIB_GUEST_H

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/shared.h"

#pragma GCC visibility push(hidden)
#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* The libc function that a wrapper stands in front of. A static program has it by another name. */
#ifdef PROF_STATIC
#define NEXT(name)                                                                                 \
	__extension__({                                                                            \
		extern __typeof__(name) __##name __attribute__((visibility("default")));           \
		&__##name;                                                                         \
	})
#else
#define NEXT(name)                                                                                 \
	__extension__({                                                                            \
		static void *found;                                                                \
		(__typeof__(&name))prof_next(&found, #name);                                       \
	})
void *prof_next(void **found, const char *name);
#endif

/* ---- process.c ---- */

#if defined(__x86_64__) || defined(__i386__)
#define GATE_BYTES 4096
#else
#define GATE_BYTES 65536
#endif

/* A page that the kernel zeroes in a child, so that even a fork that bypasses libc is noticed
 * before the child counts anything in its parent's counters. */
extern struct gate {
	_Alignas(GATE_BYTES) _Atomic bool open; /* the hooks may use their fast path */
	bool same_process;
} prof_gate;
/* Profiling has begun and is not paused. The hooks read nothing else before that, since an
 * instrumented ifunc resolver runs before relocation and thread-local storage are ready. */
extern _Atomic bool prof_wanted;

extern struct process {
	struct control *control; /* NULL if profiling is off */
	bool recorded;           /* by prof-record; otherwise libprof writes the profile itself */
	bool was_paused;
	uint32_t id, pid;
	uint64_t start_ns;
	const char *variable; /* SHARED_VARIABLE=value */
} prof_process;

/* Makes this process a new one, if it is a child that does not know it yet. */
void prof_check_fork(void);
void prof_note_exit(void);
uint64_t prof_now_ns(void);

/* Between these, no signal is delivered and instrumented code that libprof calls is not counted.
 * prof_enter returns false, having changed nothing, if the thread is already inside. */
struct visit {
	uint64_t mask[2];
	int saved_errno;
};
bool prof_enter(struct visit *v);
void prof_leave(const struct visit *v);
#define KERNEL_SIGSET_BYTES (_NSIG / 8)

/* ---- pool.c ---- */

/* Zeroed private pages, or NULL. */
void *prof_map(size_t size);
/* The control block that value names, or NULL. */
struct control *prof_attach(const char *value);
/* A zeroed note of at least size bytes, or NULL. It is seen only once it is posted. */
void *prof_note(enum note_kind kind, size_t size);
void prof_post(struct note *note);

/* ---- thread.c ---- */

enum { FIRST_BUCKETS = 512 };

struct index {
	uint64_t mask, counters;
	uint64_t smaller; /* the address of the outgrown index, which a hook may still be reading */
	struct counter *buckets[];
};

/* Never unmapped, so that any thread may take away another's index. */
struct thread {
	struct index *_Atomic armed; /* what the hooks search: index, or an empty one */
	struct index *index, *first_index;
	uint32_t unloads_seen;
	struct arcs_note *arcs; /* being filled */

	uint32_t tid;
	int timer; /* the kernel's id, or -1 */
	uint64_t charged_ns;
	void *signal_stack;
	void *start, *argument; /* its start routine, if that is known */
	int exit_rounds;
	struct thread *next, *next_free;
};

extern struct thread prof_no_thread;
extern THREAD_LOCAL struct thread *prof_self;

void prof_threads_start(void);
/* This thread's record, made on first use; NULL without memory. Call inside prof_enter. */
struct thread *prof_thread(void);
void prof_threads_forked(void);
/* Sends a thread's next call, or every thread's, to the slow path. */
void prof_thread_disarm(struct thread *t);
void prof_threads_disarm(void);

/* ---- count.c ---- */

/* Adds to a counter, making it if need be. Call inside prof_enter. */
void prof_count(struct thread *t, uint64_t from, uint64_t to, uint64_t count);
/* The hooks' slow path. */
void prof_count_call(uint64_t from, uint64_t to);
/* Forgets t's counters. With retire, prof-record is told that they are final. */
void prof_counters_drop(struct thread *t, bool retire);
/* Around dlclose. */
void prof_unload_begin(void);
void prof_unload_end(void);
void prof_unloads_forked(void);
/* Between these no dlclose begins. The first returns false if one is already under way. */
bool prof_hold_modules(void);
void prof_release_modules(void);

/* ---- objects.c ---- */

void prof_objects_start(void);
/* The id of the module that holds a run-time address, announcing it if it is new; or 0. */
uint32_t prof_module_at(uint64_t addr);
/* The ids of the modules that any of n words points into. Returns how many. */
uint32_t prof_modules_of(const uintptr_t *words, size_t n, uint32_t ids[SAMPLE_MODULES]);

/* ---- timer.c ---- */

void prof_timer_install(void);
void prof_timer_unblock(void);
void prof_timer_start(struct thread *t);
void prof_timer_stop(struct thread *t);

/* ---- standalone.c ---- */

/* Decides where the profile goes. False if PROFDIR turns profiling off. */
bool prof_standalone_start(const char *program, const char *profdir);
void prof_standalone_write(void);

/* ---- wrap.c, in the shared library only ---- */

void prof_wrappers_start(void);

#pragma GCC visibility pop

#endif
