/* The rules of unwinding, which rules.c finds and unwind.c follows. */
#ifndef DEBUG_RULES_H
#define DEBUG_RULES_H

#include "debug/expression.h"
#include "debug/unwind.h"
#include "util/map.h"

struct machine {
	unsigned elf, word_bytes, sp, fp, nregs;
	uint64_t address_mask; /* aarch64 may sign a return address in its top bits */
};

/* How to get the caller's registers at one address. A register with no ops is unchanged. */
struct rule {
	struct expression cfa;
	unsigned return_reg, nsaved;
	bool outermost, signal_frame, is_measured;
	int32_t frame_bytes; /* the client's, once it is measured */
	uint64_t lost;       /* a bit for each of the caller's registers that cannot be had */
	struct saved {
		unsigned reg;
		struct expression where;
	} saved[];
};

struct unwinder {
	struct unwind_client *client;
	struct arena arena;
	VEC(struct tables) tables; /* by file */
	VEC(struct rule *) rules;
	struct map rule_index; /* place, machine -> 1 + index */
};

/* NULL if the file has no rule for that place, and the client can infer none. */
struct rule *rule_at(struct unwinder *u, struct code_place place, const struct machine *mach);
/* The link address at which .eh_frame's description of a place starts, or 0. */
uint64_t rules_function_start(struct unwinder *u, struct code_place place);

#endif
