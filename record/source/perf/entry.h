/* Bounds how much of a thread's hidden kernel time lay within its entry function.
 *
 * The C library calls main, or a thread's start routine, only once. So that function was on the
 * stack for all the time between two samples that both have it. The same cannot be known of any
 * deeper function, which may have returned and been called again. */
#ifndef RECORD_SOURCE_PERF_ENTRY_H
#define RECORD_SOURCE_PERF_ENTRY_H

#include "core/profile.h"

struct entry_function {
	stack_id caller;       /* 0 if a stack shows no entry function */
	struct module *module; /* NULL if it has no symbol; its caller then stands for it */
	uint64_t addr;
};

/* A zeroed one has seen no sample. */
struct entry_span {
	struct entry_function last,
		usual; /* of the last sample that had one; of most of the time */
	uint64_t last_ns;
	uint64_t within_ns; /* the thread spent at least this much elapsed time in usual */
};

void entry_span_add(struct entry_span *s, struct profile *p, stack_id stack, uint64_t time_ns);
/* How much of hidden_ns must have been in the entry function, in a thread that lived for life_ns.
 */
uint64_t entry_span_least(const struct entry_span *s, uint64_t hidden_ns, uint64_t life_ns);
/* The stack for that time, if there is any: the entry function, and MARKER_GAP below it. */
stack_id entry_span_stack(const struct entry_span *s, struct profile *p);

#endif
