/* What libprof, inside each profiled process, shares with prof-record.
 *
 * Everything lives in System V shared memory, which needs no descriptor, no path and no disk, is
 * kept across fork, and outlasts a process however it dies. Nobody ever waits for anybody, so a
 * writer may be killed at any instruction. There are two channels:
 *
 *  - notes: blocks of whole pages from a pool, pushed on a list. They tell of a process or a
 *    module, or hold a thread's call counters, which prof-record reads in place;
 *  - slots: fixed places for the timer clock's samples, claimed, filled and marked ready.
 *
 * The program can scribble on all of this, so prof-record trusts none of it. */
#ifndef RECORD_SHARED_H
#define RECORD_SHARED_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "monv.h"

/* Holds "segment id:token". */
#define SHARED_VARIABLE "PROF_RECORD"
/* Changes with this file, so that a program linked with an older libprof.a stays out. */
#define SHARED_VERSION 1

enum {
	/* Each pool segment is four times the one before, and is attached only when reached, so
	 * that a program under ulimit -v pays only for what it uses. */
	POOL_SEGMENTS = sizeof(void *) == 8 ? 8 : 4,
	POOL_FIRST_SHIFT = 22,
	LINK_SEGMENT_SHIFT = 48, /* a link is (1 + segment) << this, plus an offset */
	MAX_SLOTS = 16384,
	TASK_NAME_BYTES = 16,
	SAMPLE_REGS = 33,
	SAMPLE_MODULES = 64,
};

static inline uint64_t pool_segment_bytes(unsigned segment)
{
	return 1ULL << (POOL_FIRST_SHIFT + 2 * segment);
}

enum { SLOT_FREE, SLOT_BUSY, SLOT_READY };

struct control {
	uint32_t version;
	int32_t segment_ids[POOL_SEGMENTS]; /* -1 where there is none */
	uint64_t token;
	uint64_t pid_namespace;      /* prof-record's */
	uint64_t tick_ns, period_ns; /* period_ns is 0 unless the timer clock is in use */
	uint32_t stack_bytes;        /* 0: no stacks */
	uint32_t slots, slot_bytes;
	char library[PATH_MAX]; /* as named in LD_PRELOAD */

	_Atomic uint64_t pool_used[POOL_SEGMENTS];
	_Atomic uint64_t notes;              /* link to the newest that prof-record has not taken */
	_Atomic uint32_t processes, modules; /* ids given out so far */
	_Atomic uint64_t lost[PROF_LOSSES];
	/* prof-record resets this to 0 as it empties them, so that few slots are ever touched. */
	_Atomic uint32_t next_slot;
	_Atomic uint8_t slot_state[MAX_SLOTS];
	_Alignas(64) unsigned char slot_memory[];
};

enum note_kind { NOTE_PROCESS = 1, NOTE_MODULE, NOTE_ARCS, NOTE_PAUSE, NOTE_RESUME, NOTE_EXIT };

struct note {
	uint64_t next;    /* link to the one before */
	uint64_t time_ns; /* CLOCK_MONOTONIC */
	uint32_t kind, size;
	uint32_t process; /* a new id after each fork and exec */
	uint32_t pid;
};

struct process_note {
	struct note note;
	uint64_t pid_namespace; /* 0 if unknown */
	bool forked;            /* otherwise, after an exec */
	char name[TASK_NAME_BYTES];
};

struct exit_note {
	struct note note;
	struct rusage usage;
};

/* Set in the id of a module that dlclose can remove. Id 0 is no module. */
#define MODULE_TRANSIENT 0x80000000U

struct module_note {
	struct note note;
	uint64_t start, end; /* run-time */
	uint64_t bias;       /* run-time less link-time address */
	uint32_t id, is_program;
	uint32_t build_id_size;
	uint8_t build_id[PROF_BUILD_ID_MAX];
	char path[PATH_MAX];
};

/* Set in to while the hook must not match the counter, as its module may have been replaced. */
#define COUNTER_DISARMED (1ULL << 63)
/* In from: the counter holds samples, not calls. Only where there is no prof-record. */
#define COUNTER_SAMPLES UINT64_MAX

/* The hooks in assembler know this layout. Addresses are run-time return addresses. */
struct counter {
	uint64_t to, from, count;
	struct counter *next; /* in its bucket; means nothing to prof-record */
	uint32_t to_module, from_module;
};

/* Counters of one thread, which alone writes them: that is why no call is ever lost. */
struct arcs_note {
	struct note note;
	struct arcs_note *full; /* the thread's one before; means nothing to prof-record */
	uint32_t tid;
	_Atomic uint32_t used;
	_Atomic bool retired; /* the thread has ended */
	char name[TASK_NAME_BYTES];
	struct counter counters[];
};

struct sample {
	uint64_t pc, time_ns;
	uint32_t process, pid, tid, cpu;
	uint32_t periods; /* its weight */
	uint32_t module;  /* of pc */
	char name[TASK_NAME_BYTES];
};

/* Follows the sample in its slot when stacks are wanted. */
struct sample_stack {
	uint32_t modules[SAMPLE_MODULES]; /* all that a register or a word of the stack points into
					   */
	uint32_t nmodules, size;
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

/* CPU timers expire only on the kernel's tick, which is the coarse clock's resolution. */
static inline uint64_t kernel_tick_ns(void)
{
	struct timespec tick;
	bool known = clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0 && tick.tv_nsec >= 1000000;
	return known ? (uint64_t)tick.tv_nsec : PROF_TICK_NS;
}

/* Tells whether two processes mean the same by a pid. 0 if unknown. */
static inline uint64_t own_pid_namespace(void)
{
	struct stat st;
	return stat("/proc/self/ns/pid", &st) == 0 ? st.st_ino : 0;
}

#endif
