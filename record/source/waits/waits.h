/* Time off the CPU, seen from outside through /proc: no signal is sent, and no call interrupted. */
#ifndef RECORD_SOURCE_WAITS_WAITS_H
#define RECORD_SOURCE_WAITS_WAITS_H

#include "record/source/source.h"

/* Where a thread waits, and on what kind of thing. */
struct wait_place {
	stack_id stack; /* 0 if it is not waiting */
	const char *state, *program;
};

/* Whether a thread last left the CPU of its own accord, going by most of its switches since old. */
static inline bool schedule_last_waited(const struct schedule *old, const struct schedule *now,
					bool did_then)
{
	uint64_t waits = now->waits - old->waits, preemptions = now->preemptions - old->preemptions;
	return waits + preemptions ? waits > preemptions : did_then;
}

/* What the kernel tells of a blocked thread. */
struct blocked {
	long call;
	uint64_t arguments[3], sp, pc;
};

/* A place at which a thread has been seen blocked. */
struct known_wait {
	struct blocked at;
	uint64_t below_sp; /* the word under the stack, which the next call overwrites */
	stack_id whole;    /* with all the frames that were unwound */
	struct wait_place place;
};

/* What earlier looks have learnt of a thread. A zeroed one knows nothing. */
struct habits {
	struct known_wait waits[8]; /* the latest first */
	/* Its switches away from a CPU, less its turns on one, while it is off the CPU. */
	uint64_t balance;
	uint64_t refusals; /* looks in a row at which we had no right to trace it */
};

/* A thread's files in /proc, or -1 for each that is not open. */
struct thread_files {
	int schedule, status, syscall;
	int refusal; /* the errno with which the last could not be opened */
};

/* One look at a thread. */
struct look {
	uint64_t process; /* its key */
	pid_t tid;
	struct thread_files files;
	struct habits *habits;
	bool insists;             /* if the thread is running, it is watched for a moment */
	bool last_waited;         /* at the last look, it had last left the CPU of its own accord */
	struct schedule schedule; /* with the switches of the last look; it is brought up to date */
	uint64_t time_ns;         /* of that reading */
	struct watched *watched;  /* its process, once a stack has been unwound */
};

/* ---- inspect.c ---- */

struct inspector {
	struct recording *rec;
	VEC(struct watched) processes;
	struct map by_pid; /* 1 + index */
	uint8_t *stack;
	size_t stack_bytes;
	regex_t *wrappers, *static_wrappers;
	int refusal; /* the errno with which a thread was hidden from us */
};

void inspector_begin(struct inspector *s, struct recording *rec);
void inspector_destroy(struct inspector *s);
void inspector_renew(struct inspector *s);

/* Copies a thread's stack, and the word under it. Returns the size of the copy. */
size_t inspector_copy(struct inspector *s, pid_t tid, uint64_t sp, uint64_t *below_sp);
/* Unwinds the last copy from the registers in b. */
stack_id inspector_unwind(struct inspector *s, struct look *look, const struct blocked *b,
			  size_t copied);
/* The place that is charged for a wait whose stack this look has unwound. */
struct wait_place inspector_place(struct inspector *s, const struct look *look, stack_id whole,
				  const char *state);

/* ---- look.c ---- */

/* Where the thread is blocked, or is queueing for a CPU on its way out of a wait. */
struct wait_place look_for_wait(struct inspector *s, struct look *look);

/* ---- kinds.c ---- */

#define STATE_OTHER "other"

enum { NO_CALL = -1, UNKNOWN_CALL = -2 };

/* The state of a thread that is blocked in that system call, given its first three arguments. */
const char *kind_of_wait(pid_t tid, long call, const uint64_t *arguments);

#endif
