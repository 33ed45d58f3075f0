/* The DWARF expressions of call-frame information, which libdw decodes but does not evaluate. */
#ifndef DEBUG_EXPRESSION_H
#define DEBUG_EXPRESSION_H

#include <elfutils/libdw.h>

#include "debug/unwind.h"

struct expression {
	const Dwarf_Op *ops;
	size_t n;
};

/* What an expression can see. */
struct frame_state {
	uint64_t regs[UNWIND_REGS], known, cfa;
	unsigned word_bytes;
	struct stack_copy copy;
	bool past_copy, below_copy; /* a read missed, and on which side */
};

bool frame_read(struct frame_state *f, uint64_t addr, uint64_t *value);
/* The number that e computes. */
bool expression_value(const struct expression *e, struct frame_state *f, uint64_t *value);
/* The word at the location that e describes. */
bool expression_fetch(const struct expression *e, struct frame_state *f, uint64_t *value);

#endif
