/* Reading machine code. Only x86-64 is understood: for any other, these find nothing. */
#ifndef RECORD_CPU_CPU_H
#define RECORD_CPU_CPU_H

#include "debug/identity.h"
#include "debug/unwind.h"
#include "util/map.h"

struct machine_code {
	const struct layout *layout; /* of the file that holds it */
	uint64_t addr;               /* link-time */
	const uint8_t *bytes;
	size_t size;
};

bool arch_understands(const struct layout *layout);
/* Whether this system lets a process set the register through which stubs reach their counters. */
bool arch_has_counter_register(void);
/* What has been learnt of instructions so far, which makes more code quick to decode. */
struct outlines *outlines_create(void);
void outlines_destroy(struct outlines *t);
/* A hash of a function's instructions, without what depends on where the linker put things. */
uint64_t arch_fingerprint(struct outlines *known, struct machine_code function);
/* Decodes the first instruction, and returns its length, which is at least 1. Sets *target to the
 * address that it takes, calls or makes a long jump to, or else to 0. */
size_t arch_reference(struct machine_code code, uint64_t *target);
enum { LONGEST_HOOK_CALL = 6 };
/* Whether code of that size ends with a call in either form by which a function calls mcount. */
bool arch_ends_with_hook_call(struct machine_code code);
/* How far below its frame pointer a function has put the stack pointer by the end of
 * code, not counting arguments. -1 if it has no frame pointer, or the distance varies. */
int32_t arch_frame_bytes(struct machine_code code);

/* A function's frame from a link-time address until the next stretch. */
struct inferred_stretch {
	uint64_t addr;
	struct inferred_frame frame;
};

typedef VEC(struct inferred_stretch) inferred_list;

/* In order of address. Release with free(list.at). */
inferred_list arch_infer_frames(struct machine_code function);

enum { LONGEST_BRANCH = 5, BRANCH_BLOCK = 64 };
/* Finds all that reads as a direct call or jump and starts in the first searched bytes of code.
 * Stores each one's target and address in found, and returns how many. Nothing is decoded, for
 * speed, so some may be parts of other instructions.
 *
 * searched is a multiple of BRANCH_BLOCK, and may pass the code's end. That many bytes and
 * LONGEST_BRANCH more must be readable, and found needs room for searched entries. */
size_t arch_find_branches(struct machine_code code, size_t searched, struct keyed *found);

#endif
