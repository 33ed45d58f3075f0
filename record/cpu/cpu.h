/* Reading machine code. Only x86-64 is understood: for any other, these find nothing. */
#ifndef RECORD_CPU_CPU_H
#define RECORD_CPU_CPU_H

#include "debug/identity.h"

struct machine_code {
	const struct layout *layout; /* of the file that holds it */
	uint64_t addr;               /* link-time */
	const uint8_t *bytes;
	size_t size;
};

bool cpu_understands(const struct layout *layout);
/* A hash of a function's instructions, without what depends on where the linker put things. */
uint64_t cpu_fingerprint(struct machine_code function);
/* How far below its frame pointer a function has put the stack pointer by the end of code, not
 * counting arguments. False if it has none, or that varies. */
bool cpu_frame_bytes(struct machine_code code, uint32_t *bytes);
/* Searches from *offset on for bytes that read as a direct call or jump, and leaves *offset
 * at them. It is quick because it decodes nothing, so they may be part of other instructions. */
bool cpu_find_branch(struct machine_code code, size_t *offset, uint64_t *target);

#endif
