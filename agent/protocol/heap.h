/* What the agent tells prof-record for --heap. There are three levels, each rarer and dearer:
 *
 *  - every allocation is added to its thread's counter for the calling instruction;
 *  - some blocks are tracked: their allocation and their release are events in the process's log;
 *  - some tracked blocks also have a copy of the stack, in a note.
 *
 * A tracked block has a weight: the bytes that it stands for. Both choices are random, chiefly by
 * bytes, and are made so that the expected weight of any block is its size. A stride is the mean
 * number of bytes from one choice to the next. It depends only on earlier blocks, so it can change
 * freely. */
#ifndef AGENT_PROTOCOL_HEAP_H
#define AGENT_PROTOCOL_HEAP_H

#include "agent/protocol/protocol.h"
#include "util/map.h"

enum heap_start {
	HEAP_COUNTED,
	HEAP_OWN_MALLOC, /* the program's malloc comes before the agent's */
	HEAP_SANITIZED,
};

/* Posted after each exec. */
struct heap_start_note {
	struct note note;
	uint32_t outcome; /* enum heap_start */
};

/* Bits of control.heap_missed. */
enum {
	HEAP_MISSED_COUNTS = 1, /* a thread had no memory for counters */
	HEAP_MISSED_EVENTS = 2, /* a log lacks events */
	HEAP_MISSED_PLUGIN = 4, /* a plug-in binds straight to libc's allocator */
};

struct heap_counter {
	uint64_t count, bytes;
	uint64_t from;   /* the run-time return address of the call */
	uint32_t module; /* of from */
	uint32_t id;     /* unique in the process */
};

_Static_assert(sizeof(struct heap_counter) == sizeof(struct counter), "as counters_in takes it");

struct heap_counters_note {
	struct thread_note head;
	_Alignas(32) struct heap_counter counters[];
};

/* Asks how far a function's return address lies above that of a call that it makes. The agent frees
 * it once it is answered. */
struct heap_frame_note {
	struct note note;
	uint64_t from; /* the run-time return address of the call */
	uint32_t module;
	uint32_t frame_bytes;      /* 0 if that is not known, or varies */
	_Atomic uint32_t answered; /* a futex */
};

enum heap_change {
	HEAP_ALLOCATED,
	HEAP_FREED,
	HEAP_MOVING, /* freed by a realloc, unless HEAP_STAYED follows */
	HEAP_STAYED,
};

struct heap_event {
	_Atomic uint32_t stamp; /* 1 + its number in the log; written last */
	uint16_t change;        /* enum heap_change */
	uint16_t depth;         /* of HEAP_ALLOCATED: some bits of the stack pointer */
	uint64_t address;
	/* The rest is for HEAP_ALLOCATED. */
	uint64_t size, weight;
	uint32_t counter; /* its id */
	uint32_t ticket;  /* of the note that has its stack, which was posted earlier; or 0 */
};

enum {
	HEAP_LOG_EVENTS = 1 << 15,
	/* The plain stride of stacks is recent_bytes / HEAP_STACKS, and the stride of tracked
	 * blocks is recent_bytes / HEAP_BLOCKS. */
	HEAP_STACKS = 512,
	HEAP_BLOCKS = 16384,
	HEAP_STACK_BYTES = 61440,
	HEAP_FINEST_STRIDE = 256, /* the least value of fine_stride */
	HEAP_GROUP_BITS = 14,
};

/* How many times each stride of stacks is doubled for a group: the blocks that have one counter and
 * one depth. */
struct heap_thinning {
	volatile uint8_t plain, fine;
};

/* A group's place in thinning. Groups may share one. */
static inline size_t heap_group_slot(uint32_t counter, uint16_t depth)
{
	return ((uint64_t)counter << 16 | depth) * HASH_MULTIPLIER >> (64 - HEAP_GROUP_BITS);
}

/* A process's events, in a ring. A release is logged before the block is freed, so it comes before
 * any new use of the address. An agent that finds the ring full waits. */
struct heap_log_note {
	struct note note;
	_Alignas(64) _Atomic uint32_t claimed; /* the number of the next event */
	/* The agent adds the weight of each tracked block, and prof-record makes the sum decay. So
	 * sampling starts dense, and then settles at a steady number of samples a second. */
	_Atomic uint64_t recent_bytes;
	_Alignas(64) _Atomic uint32_t taken; /* how many events prof-record has read; a futex */
	/* Stacks at the plain stride serve every measure. For the peak and what stays live,
	 * prof-record asks for more, at this stride. */
	_Atomic uint32_t fine_stride;
	_Alignas(64) struct heap_thinning thinning[1 << HEAP_GROUP_BITS];
	struct heap_event events[HEAP_LOG_EVENTS];
};

/* A struct sample_stack follows. Its innermost frames are the agent's own. */
struct heap_stack_note {
	struct note note;
	uint32_t ticket, tid;
	uint64_t weight;       /* the bytes that this stack stands for */
	uint64_t plain_weight; /* the same among those of the plain stride; 0 if it is not one */
	uint64_t pc;
	uint32_t module; /* of pc */
};

#endif
