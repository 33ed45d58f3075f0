/* Watching, during the survey, what a module's code does with the addresses of code. evidence.c
 * draws the conclusions. */
#ifndef ARCH_X86_64_WATCH_H
#define ARCH_X86_64_WATCH_H

#include "arch/x86_64/survey.h"

enum { REGISTERS = 16 };

/* The state of one pass through a routine. Branches are not followed, so what a register holds is
 * known only until the next jump or return. */
struct watch {
	struct survey *survey;
	uint32_t routine;
	uint32_t holding; /* a bit for each register whose place in held is valid */
	uint64_t held[REGISTERS];
	unsigned patience;  /* instructions left until the held addresses are forgotten */
	uint64_t callee;    /* of the last call, until the flags are written; or 0 */
	uint64_t recent[4]; /* data that the last few instructions referred to */
	unsigned nrecent;
	uint32_t numbers[REGISTERS]; /* the constant last put in each, since the last call */
};

/* Adds to the survey's uses and marks. */
void watch_instruction(struct watch *w, const struct outlined *i);

#endif
