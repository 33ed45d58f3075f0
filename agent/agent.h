/* The agent is what runs inside a profiled process. This header joins its parts.
 *
 * The same sources make libprof, which a program links, and the objects that prof-record preloads
 * (PROF_PRELOAD), which need no libc. The hooks and the signal handler allocate only by system
 * call, and leave errno alone. */
#ifndef AGENT_AGENT_H
#define AGENT_AGENT_H

#include <link.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include "agent/protocol/protocol.h"
#include "agent/sys.h"

#pragma GCC visibility push(hidden)
#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define KERNEL_SIGSET_BYTES (_NSIG / 8)

/* Exports a function that takes the place of one of libc's. Preloaded, it bears libc's version and
 * no default one, so that it answers only those who asked for libc's: a program's own function of
 * that name, or another C library's, never binds to it. */
#ifdef PROF_PRELOAD
#include "versions.h"
#define QUOTE(text) #text
#define QUOTED(macro) QUOTE(macro)
#define IN_PLACE_OF(name, function)                                                                \
	EXPORT __typeof__(function) ___prof_as_##name __attribute__((alias(#function)));           \
	__asm__(".symver ___prof_as_" #name ", " #name "@" QUOTED(VERSION_OF_##name))
#else
#define IN_PLACE_OF(name, function)                                                                \
	EXPORT __typeof__(function) name __attribute__((alias(#function)))
#endif

/* ---- symbols.c ---- */

/* NEXT is the function that a wrapper stands in front of. LIBC is libc's own, past any sanitizer.
 * Either is NULL if no loaded object has it. */
#ifdef PROF_STATIC
#define NEXT(name)                                                                                 \
	__extension__({                                                                            \
		extern __typeof__(name) __##name __attribute__((visibility("default")));           \
		&__##name;                                                                         \
	})
#define LIBC(name) __extension__({ &name; })
#else
#define FOUND_BY(find, name)                                                                       \
	__extension__({                                                                            \
		static void *found;                                                                \
		(__typeof__(&name))(found ? found : (found = find(#name)));                        \
	})
#define NEXT(name) FOUND_BY(prof_find_next, name)
#define LIBC(name) FOUND_BY(prof_find_in_libc, name)
void *prof_find_next(const char *name);
void *prof_find_in_libc(const char *name);
/* The path by which the loader loaded this agent. */
const char *prof_own_path(void);

struct definition {
	void *function; /* NULL if there is none */
	const struct link_map *object;
};

/* The first definition, of any version, in the objects after the agent or else in those before. */
struct definition prof_find_definition(const char *name, bool after);
void *prof_find_in(const struct link_map *object, const char *name);
bool prof_function_holds(const struct link_map *object, const char *name, uintptr_t addr);
/* Makes the loader pass over one of the agent's exports from now on. */
void prof_withdraw(const char *name);
#endif

/* What follows prefix in s, or NULL if s does not start with it. */
static inline const char *after_prefix(const char *s, const char *prefix)
{
	for (; *prefix; prefix++, s++)
		if (*s != *prefix)
			return NULL;
	return s;
}

/* Copies s to at, cutting it short to end before limit. Returns where its NUL is. */
static inline char *append(char *at, const char *limit, const char *s)
{
	while (*s && at + 1 < limit)
		*at++ = *s++;
	*at = '\0';
	return at;
}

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
	_Atomic uint64_t heap_epoch; /* see struct heap_self */
	struct heap_log_note *_Atomic heap_log;
} prof_gate;
/* Whether the hooks may use their slow path. They read nothing but the gate before this, since an
 * instrumented ifunc resolver runs before relocation and thread-local storage are ready. */
extern _Atomic bool prof_wanted;

extern struct process {
	struct control *control; /* NULL while the agent sleeps, or if profiling is off */
	/* prof-record is recording; otherwise libprof writes the profile itself */
	bool recorded;
	bool was_paused;
	uint32_t id, pid;
	uint32_t last_stubs; /* see stubs_note */
	uint64_t start_ns;
	size_t page_bytes;
	uint32_t slots, slot_bytes, stack_bytes,
		calls;                         /* copies, since others can write to control */
	char variable[CHANNEL_VARIABLE_BYTES]; /* CHANNEL_VARIABLE=value, or "" */
	struct address address;
} prof_process;

/* Whether the loader has got far enough for prof_enter to be called. */
bool prof_ready(void);
/* Joins the recording, if that has not yet been tried. Call inside prof_enter. */
bool prof_wake(void);
/* If this process is a child of a fork that the agent has not yet noticed, gives it an id and
 * counters of its own. Call inside prof_enter. */
void prof_check_fork(void);
/* The same, from outside prof_enter, just after a fork. */
void prof_in_child(void);
void prof_note_exit(void);
/* The vDSO's clock_gettime, once a part that reads the clock often has found it; or NULL. */
extern int (*prof_quick_clock)(clockid_t, struct timespec *);
/* 0 if the clock cannot be read. */
uint64_t prof_clock_ns(clockid_t clock);

/* Between these, no signal is delivered and instrumented code that the agent calls is not counted.
 * prof_enter returns false, having changed nothing, if the thread is already inside. A caller that
 * has itself blocked every signal passes NULL to both. */
struct visit {
	uint64_t mask[2];
};
bool prof_enter(struct visit *v);
void prof_leave(const struct visit *v);

/* A process has one agent. Where one was preloaded, libprof.so hands everything over to it. */
struct handover {
	uint32_t version; /* PROTOCOL_VERSION */
	void (*start)(char **environment);
	void (*set_running)(bool running);
	void (*count)(uint64_t from, uint64_t to);
	void (*hooks[2])(void); /* mcount and __fentry__, where there are such */
};
extern struct handover prof_successor; /* zeros if there is none */

/* Only the object that is preloaded for --calls has this; elsewhere its address is NULL. */
struct thread;
extern __attribute__((weak)) const struct patcher {
	void (*start)(void);
	void (*forked)(void);
	void (*hide)(bool inside);
	void (*follow_pause)(void);           /* prof_wanted has changed */
	uint32_t (*stubs_at)(uintptr_t addr); /* the id of the stubs that hold addr, or 0 */
	void (*add_shortcut)(struct thread *t, uint64_t from, uint64_t to, const struct counter *c);
} prof_patcher __attribute__((visibility("hidden")));

/* Only the object that is preloaded for --heap has this. */
extern __attribute__((weak)) const struct heap_watcher {
	void (*start)(void);
	void (*forked)(void);
	void (*disarm)(void); /* sends each thread's next allocation to the slow path */
	void (*drop)(struct thread *t, bool retire); /* as prof_counters_drop */
} prof_heap __attribute__((visibility("hidden")));

/* ---- pool.c ---- */

/* Zeroed private pages, or NULL. */
void *prof_map(size_t size);
/* The control block at prof_process.address, or NULL. */
struct control *prof_attach(void);
/* A zeroed note of at least size bytes, or NULL. It is seen only once it is posted. */
void *prof_note(enum note_kind kind, size_t size);
void prof_post(struct note *note);
void prof_free_note(struct note *note, uint64_t link, size_t least);

enum { MAX_THREAD_NOTES = 256 };

/* The notes that hold one kind of a thread's counters. */
struct thread_notes {
	uint32_t n, used, room; /* the last two are of the last note's counters */
	struct thread_note *all[MAX_THREAD_NOTES];
};

/* Posts a note for a thread's counters. NULL if there is no memory. */
void *prof_thread_note(enum note_kind kind, size_t size, uint32_t tid);
/* The last note, if it has room for a counter, or else a new one; or NULL. */
void *prof_room_in(struct thread_notes *notes, enum note_kind kind, uint32_t tid);
/* Forgets the notes, which are this thread's if is_own. With retire, prof-record is told that their
 * counters are final. */
void prof_drop_notes(struct thread_notes *notes, bool is_own, bool retire);
/* Wakes prof-record. */
void prof_ring(void);
/* Wakes prof-record, and waits until *word is no longer equal to unanswered. False if prof-record
 * has gone. */
bool prof_await(_Atomic uint32_t *word, uint32_t unanswered);
/* Attaches a segment for reading; NULL unless this recording's prof-record has sealed it. */
const void *prof_attach_sealed(uint32_t id);

/* ---- thread.c ---- */

enum { FIRST_BUCKETS = 512 };

struct index {
	uint64_t mask, counters;
	uint64_t smaller; /* the address of the outgrown index, which a hook may still be reading */
	struct counter stopper; /* fills the first bucket, and matches no call */
	_Alignas(64) struct counter *buckets[];
};

/* The size of an index. It is kept at most half full, and has half as many buckets again at its
 * end, so that no search needs to wrap round. */
static inline size_t index_bytes(uint64_t buckets)
{
	return sizeof(struct index) + (buckets + buckets / 2 + 2) * sizeof(struct counter *);
}

/* The agent's record of a thread. It is never unmapped, so any thread may safely disarm
 * another's. */
struct thread {
	_Alignas(struct index) struct index
		*_Atomic armed; /* what the hooks search: index, or an empty one */
	/* The hooks first try a single bucket, through these. Any thread may zero the mask, after
	 * which that try finds only the stopper, and fails. */
	struct index *quick;
	_Atomic uint64_t quick_mask;
	/* What the stubs probe: shortcuts, or the empty table of prof_no_thread. */
	struct shortcuts *_Atomic armed_shortcuts;
	struct shortcuts *shortcuts; /* or NULL */
	bool has_shortcuts;          /* otherwise the entries in that table are out of date */
	struct index *index, *first_index;
	uint32_t unloads_seen;

	uint32_t tid;
	int timer; /* the kernel's id, or -1 */
	uint64_t charged_ns, user_ns;
	void *signal_stack;
	stack_t stand_in_for;   /* the program's signal stack, while signal_stack has its place */
	void *start, *argument; /* its start routine, if that is known */
	uintptr_t start_frame;  /* an address in the frame that called that routine; or 0 */
	int exit_rounds;
	struct heap_thread *heap; /* or NULL */
	struct thread *next, *next_free;
	struct thread_notes arcs;
};

extern struct thread prof_no_thread;
extern THREAD_LOCAL struct thread *prof_self;
extern struct thread *_Atomic prof_threads;

/* This thread's record, made on first use; NULL without memory. Call inside prof_enter. */
struct thread *prof_thread(void);
/* A record for a thread that is about to start, or NULL. The new thread passes it to
 * prof_thread_adopt; if no thread starts, pass it to prof_thread_abandon. */
struct thread *prof_thread_prepare(void *start, void *argument);
void prof_thread_adopt(struct thread *t);
void prof_thread_abandon(struct thread *t);
/* Includes this thread in control's number of threads, which libc may have made unknown to
 * prof_thread_prepare. Call inside prof_enter. */
void prof_thread_own_up(void);
void prof_threads_forked(void);
/* Sends a thread's next call, or every thread's, to the slow path. */
void prof_thread_disarm(struct thread *t);
void prof_threads_disarm(void);

/* ---- hooks/count.c ---- */

/* Adds to a counter, making it if need be. Call inside prof_enter. */
void prof_count(struct thread *t, uint64_t from, uint64_t to, uint64_t count);
/* The hooks' slow path. On x86-64 it is in assembler, and calls prof_count_masked on a stack of the
 * agent's own, with every signal blocked. */
void prof_count_call(uint64_t from, uint64_t to);
void prof_count_masked(uint64_t from, uint64_t to);
/* Counts one call, by the fast path if it can. It is the C form of the hooks in assembler. */
void prof_count_quickly(uint64_t from, uint64_t to);
/* Disarms t and forgets its counters. With retire, prof-record is told that they are final. */
void prof_counters_drop(struct thread *t, bool retire);
/* Around dlclose. */
void prof_unload_begin(void);
void prof_unload_end(void);
void prof_unloads_forked(void);
/* A number that changes with each dlclose. */
uint32_t prof_unloads(void);
/* Between these two calls no dlclose begins. The first returns false if one is already under way,
 * and must be paired with the second either way. */
bool prof_hold_modules(void);
void prof_release_modules(void);

/* ---- objects.c ---- */

/* Learns which objects the process started with. It makes no system call. */
void prof_objects_begin(void);
void prof_objects_announce_program(void);
/* Announces an object that the loader may not yet have finished with. Returns its id, or 0. */
uint32_t prof_objects_announce(const struct dl_phdr_info *info, bool transient);
/* Tells prof-record of a plug-in whose hooks will bind to libc's, and so go uncounted. apart says
 * that it goes to another of the loader's namespaces. */
void prof_objects_announce_private(const char *name, bool apart);
/* The id of the module that holds a run-time address, announcing it if it is new; or 0. */
uint32_t prof_module_at(uint64_t addr);
/* The ids of the modules that any of n words points into. Returns how many. */
uint32_t prof_modules_of(const uintptr_t *words, size_t n, uint32_t ids[SAMPLE_MODULES]);

/* ---- loader.c ---- */

struct loaded {
	const struct link_map *map;
	uintptr_t start, end; /* run-time */
};

/* The object that the loader has put at addr. Safe in a signal handler. */
bool prof_loaded_at(uintptr_t addr, struct loaded *found);
struct loader_walk {
	struct loaded found; /* empty for a program that is not position-independent */
	const struct link_map *next;
	size_t steps;
};

/* Steps a zeroed walk through the loader's objects. It too is safe in a signal handler. */
bool prof_next_loaded(struct loader_walk *w);
/* Whether prof_loaded_at works without system calls. */
bool prof_loader_is_quick(void);
/* Copies from this process, stopping where memory ends instead of faulting. Returns how much. */
size_t prof_peek(void *to, uintptr_t from, size_t n);

/* ---- timer.c ---- */

/* The signal that glibc keeps for pthread_cancel. */
enum { TIMER_SIGNAL = 32 };

void prof_timer_install(void);
bool prof_timer_installed(void);
/* Puts our handler back in front, if libc has set its own. */
void prof_timer_reclaim(void);
void prof_timer_unblock(void);
void prof_timer_start(struct thread *t);
void prof_timer_stop(struct thread *t);
/* Call with true just before an exec, and with false if it fails. It is safe after vfork. */
void prof_timer_hold(bool held);
void prof_timer_forked(void);
/* The CPU time of all threads that have had a timer, and how much of it was sampled. */
void prof_timer_totals(uint64_t *used_ns, uint64_t *sampled_ns);

/* ---- sample.c ---- */

/* Records that t has used that many periods of CPU time at place. If place is NULL, the time is
 * reported as unsampled. */
void prof_sample(struct thread *t, uint32_t periods, const ucontext_t *place);

/* ---- sigstack.c ---- */

/* Some of the program's handlers run with TIMER_SIGNAL blocked. */
extern _Atomic bool prof_handlers_shielded;
void prof_signal_stack_lend(struct thread *t);
bool prof_signal_stack_is_lent(const struct thread *t, const stack_t *s);
void prof_signal_stack_take_back(struct thread *t);

/* ---- standalone/standalone.c, in libprof only ---- */

/* Decides where the profile goes. False if PROFDIR turns profiling off. */
bool prof_standalone_start(const char *program, const char *profdir);
void prof_standalone_write(void);

#pragma GCC visibility pop

#endif
