/* Bounds how much of a thread's hidden kernel time lay within its entry functions.
 *
 * The C library calls main, or a thread's start routine, only once, and so does Python's Py_RunMain
 * a script. So such a function was on the stack for all the time between two samples that both have
 * it. The same cannot be known of any deeper function, which may have returned and been called
 * again. */
#ifndef RECORD_SOURCE_PERF_ENTRY_H
#define RECORD_SOURCE_PERF_ENTRY_H

#include "record/recording.h"

struct entry_function {
	stack_id caller;       /* 0 if a stack shows no entry function */
	struct module *module; /* NULL if it has no symbol; its caller then stands for it */
	uint64_t addr;
};

struct entry_span {
	struct entry_function last;  /* of the last sample that had one */
	struct entry_function usual; /* of most of the time */
	uint64_t last_ns;
	uint64_t within_ns; /* the thread spent at least this much elapsed time in usual */
};

/* A zeroed one has seen no sample. */
struct entries {
	struct entry_span thread, script;
};

void entries_add(struct entries *e, struct profile *p, stack_id stack, uint64_t time_ns);
/* Of the hidden time of a thread that lived for life_ns, adds to rec->hidden the parts that must
 * have been in its entry functions. */
void entries_place(const struct entries *e, struct recording *rec, struct hidden_time all,
		   uint64_t life_ns);

#endif
