/* Turns a thread's registers and a copy of the top of its stack into a call stack. */
#ifndef DEBUG_UNWIND_H
#define DEBUG_UNWIND_H

#include <elf.h>

#include "profv.h"

/* This machine, if its stacks can be unwound. */
#if defined(__x86_64__)
#define OWN_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_NONE
#endif

enum { UNWIND_REGS = 33 };

struct stack_copy {
	const uint8_t *bytes;
	uint64_t addr, size; /* run-time */
};

struct snapshot {
	unsigned machine; /* EM_X86_64, EM_386 or EM_AARCH64; any other fails to unwind */
	uint64_t pc;
	uint64_t regs[UNWIND_REGS]; /* by DWARF number */
	uint64_t known;             /* a bit for each */
	const uint8_t *stack;       /* from the stack pointer up */
	size_t stack_size;
	struct stack_copy outer; /* on a signal stack: of the stack that was interrupted, if any */
};

struct unwinder *unwinder_create(struct profile *p);
void unwinder_destroy(struct unwinder *u);

/* Always gives at least the sampled frame. A stack that outruns the copy gets MARKER_CUT as its
 * outermost frame, and one that cannot be followed MARKER_FAILED; both are counted as losses. */
stack_id unwind(struct unwinder *u, const struct space *s, const struct snapshot *snap,
		uint64_t time_ns);

#endif
