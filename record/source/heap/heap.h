/* The source for --heap. agent/protocol/heap.h says what the agents send. */
#ifndef RECORD_SOURCE_HEAP_HEAP_H
#define RECORD_SOURCE_HEAP_HEAP_H

#include "agent/protocol/heap.h"
#include "core/heap.h"
#include "record/channel/samples.h"
#include "record/channel/uncounted.h"

#define MOST_BLOCK_BYTES (1ULL << 48)

/* ---- process.c ---- */

/* A note of a thread's counters, and how much of each is in the ledger already. */
struct counter_block {
	struct held_note held;
	VEC(struct heap_counter) taken;
	size_t opened; /* how many have their accounts in this period */
	bool is_final;
};

/* A copy of a stack that has not been unwound. */
struct waiting_stack {
	struct held_note held;       /* its note is NULL once it is done with */
	struct heap_stack_note note; /* a private copy */
	uint32_t bytes;
	bool is_matched;         /* its event has been read */
	uint64_t address, peaks; /* of its block, and ledger_peaks before that came */
};

/* What all processes' stacks have cost. */
struct stack_budget {
	double debt;
};

/* The least and the most that a process held between two readings, and when it held the most. */
struct heap_swing {
	uint64_t lowest, highest, highest_ns;
};

/* The heap of one image. */
struct heap_process {
	struct channel *channel;
	size_t image;
	struct sample_reader *reader;
	struct stack_budget *budget;
	struct ledger *ledger;
	VEC(struct counter_block) blocks;
	struct held_note log; /* its note is NULL until that comes */
	uint32_t taken;       /* the number of the next event */
	uint32_t claimed;     /* as it was before the channel's notes were last taken */
	bool had_ended;       /* by then */
	bool has_died;        /* the kernel said so, whether or not the channel knows */
	bool was_gone;        /* at the last reading for the timeline */
	uint64_t stuck_ns;    /* since when the next event has been claimed but unwritten; or 0 */
	uint64_t dated_ns,
		dated_bytes; /* the time of this reading's latest stack, and the level; or 0 */
	struct heap_swing swing;
	uint64_t cpu_ns;    /* that it had used when it was last paced */
	double cpus;        /* that it kept busy in the time before that */
	double allocations; /* about how many it has made since */
	VEC(struct waiting_stack) stacks;
	struct map stack_index;    /* by ticket, and by address: 1 + index */
	uint8_t stack_sieve[1024]; /* a bit for the hash of each address in that index */
};

/* Borrows reader and budget. */
struct heap_process *heap_process_create(struct sample_reader *reader, struct stack_budget *budget,
					 size_t image);
/* Frees its notes too, if the image has ended. */
void heap_process_destroy(struct heap_process *h);
/* Call this, then channel_take_notes, and then heap_process_read: all that an event refers to was
 * posted before it. */
void heap_process_peek(struct heap_process *h);
/* Reads the new events, and the counters of finished threads or with read_all of every thread. */
void heap_process_read(struct heap_process *h, bool read_all, uint64_t now_ns);
/* The swing since the last call. */
struct heap_swing heap_process_take_swing(struct heap_process *h, uint64_t now_ns);
/* Makes the agent's sampling denser, by that part of what the process has earned: with so much CPU
 * time, and with its allocations since the last call. */
void heap_process_decay(struct heap_process *h, double seconds, double part);
/* Follows profile_renew. */
void heap_process_renew(struct heap_process *h, struct heap_carry *carry);

/* ---- stacks.c ---- */

void stack_budget_repay(struct stack_budget *b, double cpu_seconds);
/* Asks the agent for enough stacks to divide the peak finely, or for fewer if the budget is spent.
 */
void stacks_ask(struct heap_process *h);
/* False if the note is not kept. */
bool stacks_add(struct heap_process *h, const struct held_note *held);
/* Call just before the ledger gets an allocation. Returns the time of its stack, or 0 if it has
 * none. */
uint64_t stacks_match(struct heap_process *h, const struct heap_event *event);
/* Call before the block at that address, if there is one, leaves the ledger. */
void stacks_before_release(struct heap_process *h, uint64_t address);
/* Ends a reading: every block that is still tracked gets its stack. */
void stacks_settle(struct heap_process *h);
void stacks_destroy(struct heap_process *h);

/* ---- unseen.c ---- */

/* Which programs' allocations were counted, and which were not. */
struct heap_coverage {
	struct uncounted_runs runs;
	VEC(struct heap_program) programs;
};

void coverage_add_start(struct heap_coverage *c, const char *program, enum heap_start outcome);
/* Withholds the figures that are only a part, and warns of all that was not seen. */
void coverage_explain(struct heap_coverage *c);
void coverage_destroy(struct heap_coverage *c);

#endif
