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

/* False for most instructions, with which watch_instruction would do nothing. */
static inline bool is_worth_watching(const struct watch *w, const struct outline *o)
{
	bool may_hold_address = o->immediate_bytes && !w->survey->binary->layout->relocatable;
	return (o->is & (IS_DIRECT | IS_BRANCH | IS_RIP_RELATIVE | MOVES_CONSTANT)) | w->holding |
	       w->callee | may_hold_address;
}

/* Adds to the survey's uses and marks. */
void watch_instruction(struct watch *w, const struct outlined *i);

#endif
