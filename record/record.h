/* What all of prof-record's parts share. A plan (plan/plan.h) runs sessions (session.h). A
 * session's sources (source/source.h) add what they see of its target (target/target.h) to a
 * recording (recording.h). */
#ifndef RECORD_RECORD_H
#define RECORD_RECORD_H

#include <regex.h>

#include "agent/protocol/protocol.h"
#include "util/agents.h"

/* As env and timeout have them. */
enum { EXIT_TROUBLE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL = 128 };

enum clock { CLOCK_AUTO, CLOCK_PERF, CLOCK_TIMER };

/* Which calls to count by patching. Each pattern may be NULL. */
struct counting {
	enum calls calls;
	regex_t *modules, *not_modules, *functions, *not_functions;
	/* the patterns for functions, as text for the key of a cached patch */
	const char *patterns;
};

/* How to record. */
struct recipe {
	enum clock clock;
	uint64_t hz;          /* 0 for the clock's default */
	bool dense;           /* a higher default is wanted, where the clock has one */
	uint64_t stack_bytes; /* 0: no stacks */
	bool stacks_go_on;    /* more of a stack may be read, where that is too little */
	struct counting counting;
	bool waits, heap, follow;
	/* The window. Each is 0 if it was not asked for; keep is a number of periods. */
	uint64_t delay_ns, duration_ns, every_ns, keep;
	bool keep_arguments, omit_command, gives_advice;
	const char *agents; /* the folder of the objects to preload, as LD_PRELOAD can name it */
};

/* How many times stack_bytes a source may copy, where no limit of the kernel's stands in the way.
 */
static inline uint32_t recipe_stack_copies(const struct recipe *r)
{
	return r->stacks_go_on ? 3 : 1;
}

static inline uint64_t usage_cpu_ns(const ProfUsage *usage)
{
	return usage->value[PROF_USER_NS] + usage->value[PROF_SYSTEM_NS];
}

#define SIDE_VARIABLE "PROF_SIDE"
#define RUN_VARIABLE "PROF_RUN"
#define SIZE_VARIABLE "PROF_SIZE"

#endif
