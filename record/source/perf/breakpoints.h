/* The callers of functions whose frames are so large that the kernel's copy of a stack ends too
 * soon.
 *
 * The rest of the stack cannot simply be read later, as the function may by then have returned and
 * been called from elsewhere. So the thread gets a hardware breakpoint at the function's start, at
 * which the kernel copies the stack as it does for a sample. The callers of a frame are those of
 * the last such copy at that frame's address. Until the next, the call is the same one, so what is
 * read from the thread's memory is true too. The program is sent no signal. */
#ifndef RECORD_SOURCE_PERF_BREAKPOINTS_H
#define RECORD_SOURCE_PERF_BREAKPOINTS_H

#include "record/source/perf/events.h"

struct breakpoints {
	struct caller_finder finder;
	const struct events *events;
	struct perf_tasks *tasks;
	VEC(struct breakpoint *) all;
	const struct perf_sample *sample; /* the one at hand */
	struct breakpoint *checked;       /* whose check that sample can make; or NULL */
	uint64_t retry_ns;                /* no breakpoint is set before this */
	bool are_proven;                  /* breakpoints have been seen to work here */
};

/* Borrows both. */
void breakpoints_begin(struct breakpoints *bs, const struct events *events,
		       struct perf_tasks *tasks);
/* As perf_stack. Samples must come in order of time. */
stack_id breakpoints_stack(struct breakpoints *bs, const struct perf_sample *s);
/* Call when a thread has ended. */
void breakpoints_forget(struct breakpoints *bs, pid_t tid);
void breakpoints_destroy(struct breakpoints *bs);

#endif
