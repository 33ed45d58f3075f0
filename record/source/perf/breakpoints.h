/* The callers of functions whose frames are so large that the kernel's copy of a stack ends too
 * soon.
 *
 * The rest of the stack cannot simply be read later, as the function may by then have returned and
 * been called from elsewhere. So the thread gets a hardware breakpoint at the function's start, at
 * which the kernel copies the stack as it does for a sample. The callers of a sample are those of
 * the last such copy. Until there is one the function has not been called again, so what is read
 * from the thread's memory is true. The program is sent no signal. */
#ifndef RECORD_SOURCE_PERF_BREAKPOINTS_H
#define RECORD_SOURCE_PERF_BREAKPOINTS_H

#include "record/source/perf/events.h"

struct breakpoints {
	struct caller_finder finder;
	const struct events *events;
	VEC(struct breakpoint *) all; /* oldest first */
	/* of the sample at hand */
	pid_t tid;
	uint64_t time_ns;
	uint64_t retry_ns; /* no breakpoint is set before this */
	bool are_proven;   /* breakpoints have been seen to work here */
};

/* Borrows events. */
void breakpoints_begin(struct breakpoints *bs, const struct events *events);
/* Call before each sample is unwound. */
void breakpoints_advance(struct breakpoints *bs, pid_t tid, uint64_t time_ns);
/* Call when a thread has ended. */
void breakpoints_forget(struct breakpoints *bs, pid_t tid);
void breakpoints_destroy(struct breakpoints *bs);

#endif
