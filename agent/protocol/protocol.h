/* What the agent, inside a profiled process, shares with prof-record.
 *
 * Everything lives in System V shared memory, which needs no descriptor, no path and no disk, is
 * kept across fork, and outlasts a process however it dies. Nobody ever waits for an agent, so one
 * may be killed at any instruction. There are two channels:
 *
 *  - notes: blocks from a pool, pushed on a list. They tell of a process or a
 *    module, or hold a thread's call counters, which prof-record reads in place and then frees;
 *  - slots: fixed places for the timer clock's samples, claimed, filled and marked ready.
 *
 * Any recorded process can scribble on all of this, so prof-record trusts none of it, and an agent
 * keeps no pointer or bound here. */
#ifndef RECORD_SHARED_H
#define RECORD_SHARED_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

#include "monv.h"

/* Holds a struct address, as decimal numbers with colons between. */
#define CHANNEL_VARIABLE "PROF_RECORD"
/* Changes with this file, so that a program linked with an older libprof.a stays out. */
#define PROTOCOL_VERSION 6
/* AddressSanitizer otherwise refuses to start behind any preloaded library. */
#define ASAN_ALLOW_PRELOAD "verify_asan_link_order=0"
/* Its target tells whether two processes mean the same by a pid. */
#define PID_NAMESPACE_LINK "/proc/self/ns/pid"

enum {
	CHANNEL_VARIABLE_BYTES = 96,
	/* Each pool segment is made, and attached, only when the pool has nearly reached it. Strict
	 * overcommit and a limit on address space both charge for all of a segment. */
	POOL_SEGMENTS = sizeof(void *) == 8 ? 72 : 16,
	POOL_USUAL_SHIFT = 24,
	POOL_FIRST_SHIFT = 18,
	MIN_NOTE_ORDER = 8, /* a note's size is a power of two */
	MAX_NOTE_ORDER = 22,
	MAX_SLOTS = 16384,
	TASK_NAME_BYTES = 16,
	NAMESPACE_BYTES = 32,
	SAMPLE_REGS = 33,
	SAMPLE_MODULES = 64,
};

/* How an agent finds its recording. The shared memory belongs to one user. A process that has
 * become another user sends a struct knock, with the secret token, to the datagram socket called
 * the door; prof-record then gives that user access. */
struct address {
	uint64_t segment, token, door;
};

static inline struct address parse_address(const char *text)
{
	uint64_t numbers[3] = {0, 0, 0};
	for (int i = 0; i < 3; i++, text += *text == ':')
		for (; *text >= '0' && *text <= '9'; text++)
			numbers[i] = numbers[i] * 10 + (uint64_t)(*text - '0');
	return (struct address){numbers[0], numbers[1], numbers[2]};
}

struct knock {
	uint64_t token, user, group;
};

/* Fills in the door's address, and returns its size. The name is abstract, so it goes when
 * prof-record does. */
static inline socklen_t door_name(const struct address *a, struct sockaddr_un *name)
{
	static const char stem[] = "\0prof-record-";
	*name = (struct sockaddr_un){.sun_family = AF_UNIX};
	size_t n = 0;
	for (; n < sizeof stem - 1; n++)
		name->sun_path[n] = stem[n];
	for (int shift = 60; shift >= 0; shift -= 4)
		name->sun_path[n++] = "0123456789abcdef"[a->door >> shift & 15];
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + n);
}

/* Segments grow fourfold up to the usual size, and after that every eighth one doubles. */
static inline uint64_t pool_segment_bytes(unsigned segment)
{
	unsigned shift = POOL_FIRST_SHIFT + 2 * segment;
	return 1ULL << (shift < POOL_USUAL_SHIFT ? shift : POOL_USUAL_SHIFT + segment / 8);
}

/* In place of a segment's id. */
#define SEGMENT_REFUSED UINT32_MAX
#define SEGMENT_TO_COME (UINT32_MAX - 1)

/* A sealed segment is one that only prof-record can write. Its size, which nobody can change, is
 * odd; that of every other segment of prof-record's is even. */
static inline uint64_t sealed_bytes(uint64_t least)
{
	return least | 1;
}

/* A link names a place in the pool, and is never 0. The head of a free list counts its changes in
 * the bits above, so that a taker who was overtaken notices. */
#define LINK_OFFSET_BITS 32
#define LINK_MASK ((1ULL << (LINK_OFFSET_BITS + 7)) - 1)

static inline uint64_t make_link(unsigned segment, uint64_t offset)
{
	return (uint64_t)(segment + 1) << LINK_OFFSET_BITS | offset;
}

static inline unsigned link_segment(uint64_t link)
{
	return (unsigned)((link & LINK_MASK) >> LINK_OFFSET_BITS) - 1;
}

static inline uint64_t link_offset(uint64_t link)
{
	return link & ((1ULL << LINK_OFFSET_BITS) - 1);
}

static inline uint64_t next_head(uint64_t head, uint64_t link)
{
	return ((head | LINK_MASK) + 1) | (link & LINK_MASK);
}

static inline unsigned note_order(size_t bytes)
{
	unsigned order = MIN_NOTE_ORDER;
	while ((size_t)1 << order < bytes)
		order++;
	return order;
}

/* A slot that is being filled has the state SLOT_BUSY plus the id of the process that fills it. */
enum { SLOT_FREE, SLOT_READY, SLOT_BUSY };

enum calls { CALLS_UNPATCHED, CALLS_COUNTS, CALLS_ARCS };

struct control {
	uint32_t version;
	_Atomic uint32_t segment_ids[POOL_SEGMENTS]; /* each a futex */
	uint64_t token;
	uint64_t tick_ns, period_ns;  /* period_ns is 0 unless the timer clock is in use */
	uint64_t timer_can_interrupt; /* 0 or 1; see kernel.h */
	uint32_t stack_bytes;         /* 0: no stacks */
	uint32_t slots, slot_bytes;
	_Atomic uint32_t more_slots; /* that a sample should take after its own, for its stack */
	uint32_t calls;              /* enum calls */

	/* An agent increments bell, a futex, to have prof-record answer or read at once.
	 * prof-record keeps incrementing pulse, to show that it is alive. */
	_Atomic uint32_t bell, pulse;
	_Atomic bool closed; /* nobody will answer */
	/* Set if a thread has no counters, or an agent could not report on a module's patch. */
	_Atomic uint8_t counts_spoilt;
	_Atomic uint8_t heap_missed; /* HEAP_MISSED_* */

	_Atomic uint64_t pool_used[POOL_SEGMENTS];
	_Atomic uint64_t free_notes[MAX_NOTE_ORDER + 1]; /* zeroed, but for their links */
	_Atomic uint64_t notes;              /* link to the newest that prof-record has not taken */
	_Atomic uint32_t processes, modules; /* ids given out so far */
	/* The threads that libc has made or is making, in all processes; first threads apart. */
	_Atomic uint64_t threads;
	_Atomic uint64_t lost[PROF_LOSSES];
	/* The next slot to try. prof-record resets it after emptying the slots, so that few are
	 * touched. */
	_Atomic uint32_t next_slot;
	_Atomic uint32_t slot_state[MAX_SLOTS];
	_Alignas(64) unsigned char slot_memory[];
};

enum note_kind {
	NOTE_PROCESS = 1,
	NOTE_MODULE,
	NOTE_ARCS,
	NOTE_PAUSE,
	NOTE_RESUME,
	NOTE_EXIT,
	NOTE_PRIVATE, /* a module_note with just the path of a plug-in that binds to libc's hooks */
	NOTE_WANT,
	NOTE_STUBS,
	NOTE_CALLS,
	NOTE_HEAP_START, /* these five are in heap.h */
	NOTE_HEAP_COUNTERS,
	NOTE_HEAP_LOG,
	NOTE_HEAP_STACK,
	NOTE_HEAP_FRAME,
	NOTE_KINDS
};

struct note {
	uint64_t next;    /* link to the one before */
	uint64_t time_ns; /* CLOCK_MONOTONIC */
	uint32_t kind, size;
	uint32_t process; /* a new id after each fork and exec */
	uint32_t pid;
};

struct process_note {
	struct note note;
	char pid_namespace[NAMESPACE_BYTES]; /* "" if unknown */
	uint8_t forked;                      /* otherwise, after an exec */
	char name[TASK_NAME_BYTES];
	uint32_t last_stubs; /* see stubs_note */
	uint32_t parent;     /* the process that it was forked from, whose modules it has; or 0 */
};

/* Of NOTE_PAUSE and NOTE_RESUME. */
struct pause_note {
	struct note note;
	struct rusage usage;
};

struct exit_note {
	struct note note;
	struct rusage usage;
	uint64_t timed_ns, sampled_ns; /* used by threads that had a timer; covered by samples */
};

/* Set in the id of a module that dlclose can remove. Id 0 is no module. */
#define MODULE_TRANSIENT 0x80000000U

enum {
	MODULE_IS_PROGRAM = 1,
	MODULE_IS_NEW = 2,        /* it has just been loaded, and its patch will be asked for */
	MODULE_IS_APART = 4,      /* with NOTE_PRIVATE: dlmopen put it in another namespace */
	MODULE_PATH_AS_GIVEN = 8, /* the path is as the program gave it, and may have links */
};

struct module_note {
	struct note note;
	uint64_t start, end; /* run-time */
	uint64_t bias;       /* run-time less link-time address */
	uint32_t id, flags;
	uint32_t build_id_size;
	uint8_t build_id[PROF_BUILD_ID_MAX];
	char path[PATH_MAX];
};

/* Set in a counter's to field while its module may have been replaced, so that no hook matches
 * it. */
#define COUNTER_DISARMED (1ULL << 63)
/* In a counter's from field: it holds samples, not calls. Used only without prof-record. */
#define COUNTER_SAMPLES UINT64_MAX

/* The hooks in assembler know this layout. Addresses are run-time return addresses. */
struct counter {
	uint64_t to, from, count;
	uint32_t to_module, from_module;
};

/* Heads counters of one thread, which alone writes them: that is why no count is ever lost. */
struct thread_note {
	struct note note;
	uint32_t tid;
	_Atomic uint32_t used;
	_Atomic uint8_t retired; /* the thread has ended */
	char name[TASK_NAME_BYTES];
};

struct arcs_note {
	struct thread_note head;
	_Alignas(32) struct counter counters[];
};

/* How many counters fit in a note of that size. The heap's are as large as these. */
static inline size_t counters_in(size_t note_bytes)
{
	return (note_bytes - sizeof(struct arcs_note)) / sizeof(struct counter);
}

enum {
	UNANSWERED,
	ANSWERED,
	/* The patch may be applied, but prof-record is still reading the module's file. The program
	 * must not go on yet, as it might remove or overwrite that. */
	ANSWERED_IN_PART,
};

/* Asks for a module's patch; see patching.h. The agent frees it once it is ANSWERED. */
struct want_note {
	struct note note;
	uint32_t module;
	_Atomic uint32_t answered; /* a futex */
	uint32_t shelf,
		place; /* a sealed segment or SEGMENT_REFUSED, and the patch's number there */
};

enum patch_outcome {
	PATCH_PLACED, /* its stubs have a place, and another outcome follows */
	PATCH_APPLIED,
	PATCH_FORBIDDEN,
	PATCH_MISFITS,
	PATCH_NO_MEMORY,
	PATCH_TOO_MANY,
	PATCH_UNANSWERED,
	PATCH_REGISTER_TAKEN,
	PATCH_NO_THREAD_HOOK,
	PATCH_GAVE_UP,
	PATCH_NO_REGISTER,
	PATCH_UNTRUSTED,
	PATCH_CLONED,
	PATCH_WRITABLE, /* the program may rewrite the code between two link-time addresses */
	PATCH_OUTCOMES
};

/* Reports on a module's patch. A module's stubs have an id, as modules do. Stubs that were given
 * counters form a chain through earlier, from the process's last_stubs; a forked child inherits
 * it. */
struct stubs_note {
	struct note note;
	uint32_t module, outcome;
	uint64_t start, end; /* run-time */
	uint32_t id, earlier, first_counter;
	uint8_t takes_counters;
};

/* A thread's counters for the stubs. Only the pages that are touched take memory. */
struct calls_note {
	struct thread_note head; /* it is never retired, and does not say how many are used */
	_Alignas(64) uint64_t counters[];
};

enum {
	CALLS_NOTE_BYTES = 1 << MAX_NOTE_ORDER,
	MAX_COUNTERS = (CALLS_NOTE_BYTES - sizeof(struct calls_note)) / sizeof(uint64_t),
};

/* Returns a link to size fresh bytes, or 0. Sizes are multiples of the smallest note's. */
static inline uint64_t pool_take(struct control *c, uint64_t size)
{
	for (unsigned segment = 0; segment < POOL_SEGMENTS; segment++) {
		uint64_t room = pool_segment_bytes(segment);
		bool may_fit = size <= room && c->pool_used[segment] <= room - size;
		uint64_t offset = may_fit ? atomic_fetch_add(&c->pool_used[segment], size) : room;
		if (offset + size <= room)
			return make_link(segment, offset);
	}
	return 0;
}

/* Puts a note on the free list. It must have been zeroed, and lie at link. */
static inline void pool_give_back(struct control *c, struct note *note, uint64_t link, size_t size)
{
	_Atomic uint64_t *head = &c->free_notes[note_order(size)];
	uint64_t seen = *head;
	do
		note->next = seen & LINK_MASK;
	while (!atomic_compare_exchange_weak(head, &seen, next_head(seen, link)));
}

struct sample {
	uint64_t pc, time_ns; /* pc is 0 for time whose place is not known */
	uint32_t process, pid, tid, cpu;
	uint32_t periods; /* its weight */
	uint32_t module;  /* of pc */
	char name[TASK_NAME_BYTES];
};

/* Follows the sample in its slot when stacks are wanted. */
struct sample_stack {
	/* the ids of all that a register or a stack word points into */
	uint32_t modules[SAMPLE_MODULES];
	uint32_t nmodules, size;
	uint64_t more_slots; /* into which the bytes may run on */
	/* On a signal stack, those bytes are followed by some of the stack that was interrupted. */
	uint64_t outer_addr, outer_size;
	uint64_t known;
	uint64_t regs[SAMPLE_REGS]; /* by DWARF number */
	unsigned char bytes[];
};

static inline ProfUsage usage_from_rusage(uint64_t pid, uint64_t wall_ns, const struct rusage *r)
{
	return (ProfUsage){pid,
			   {
				   [PROF_WALL_NS] = wall_ns,
				   [PROF_USER_NS] = (uint64_t)r->ru_utime.tv_sec * 1000000000 +
						    (uint64_t)r->ru_utime.tv_usec * 1000,
				   [PROF_SYSTEM_NS] = (uint64_t)r->ru_stime.tv_sec * 1000000000 +
						      (uint64_t)r->ru_stime.tv_usec * 1000,
				   [PROF_MINOR_FAULTS] = (uint64_t)r->ru_minflt,
				   [PROF_MAJOR_FAULTS] = (uint64_t)r->ru_majflt,
				   [PROF_INPUT_BLOCKS] = (uint64_t)r->ru_inblock,
				   [PROF_OUTPUT_BLOCKS] = (uint64_t)r->ru_oublock,
				   [PROF_VOLUNTARY_SWITCHES] = (uint64_t)r->ru_nvcsw,
				   [PROF_INVOLUNTARY_SWITCHES] = (uint64_t)r->ru_nivcsw,
				   [PROF_PEAK_KB] = (uint64_t)r->ru_maxrss,
				   [PROF_SLEEP_NS] = PROF_NONE,
			   }};
}

/* CPU timers expire only on the kernel's tick, which is the resolution of CLOCK_MONOTONIC_COARSE.
 */
static inline uint64_t kernel_tick_ns(const struct timespec *resolution)
{
	return resolution->tv_nsec >= 1000000 ? (uint64_t)resolution->tv_nsec : PROF_TICK_NS;
}

#endif
