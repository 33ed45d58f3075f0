/* Decoding a great deal of x86-64 code quickly. The bytes before an instruction's displacement and
 * immediate decide all else about it, and a module has few different ones. So Zydis is asked once
 * for each such beginning, and an outline of its answer is kept. */
#ifndef ARCH_X86_64_OUTLINE_H
#define ARCH_X86_64_OUTLINE_H

#include <Zydis/Zydis.h>

#include "arch/x86_64/code.h"

/* What an instruction is or does. */
enum {
	IS_DIRECT = 1 << 0, /* its immediate is the distance to where it branches */
	IS_RIP_RELATIVE = 1 << 1,
	IS_BRANCH = 1 << 2,   /* of any kind, calls and returns included */
	IS_FINAL = 1 << 3,    /* the next instruction is never reached from it */
	IS_FILLER = 1 << 4,   /* a no-op or a trap, as in padding */
	IS_ON_STACK = 1 << 5, /* it has a displacement from %rsp */
	IS_SIGNED = 1 << 6,   /* its immediate is */
	USES_GS = 1 << 7,
	MOVES_CONSTANT = 1 << 8, /* it puts an immediate of at least 16 bits in a register */
	TESTS_FLAGS = 1 << 9,
	WRITES_FLAGS = 1 << 10,
	HAS_FS_PREFIX = 1 << 11,
};

struct outline {
	uint16_t mnemonic, is;
	uint8_t length; /* 0 if the bytes are no instruction */
	uint8_t displacement_at, displacement_bytes, immediate_at, immediate_bytes;
	uint8_t destination; /* the number of the register, with MOVES_CONSTANT */
};

/* One instruction in its place. */
struct outlined {
	struct outline o;
	const uint8_t *bytes;
	uint64_t addr;
};

enum { FIRST_OUTLINE = 0x8000 };

/* A tree with a level for each byte of a beginning. A cell is 0 if its byte has not been met there.
 * Otherwise it is the index of the next node, or FIRST_OUTLINE + the index of an outline. */
struct outlines {
	ZydisDecoder decoder;
	VEC(struct outline_node { uint16_t cells[256]; }) nodes;
	VEC(struct outline) all;
	struct map index; /* by an outline's bytes, its cell */
};

/* Asks Zydis about the instruction at bytes, and keeps the answer if there is room. */
struct outline outlines_learn(struct outlines *t, const uint8_t *bytes, size_t size);

/* Decodes the instruction at addr. False if there is none that ends within size bytes. */
static inline bool outlines_decode(struct outlines *t, const uint8_t *bytes, size_t size,
				   uint64_t addr, struct outlined *i)
{
	size_t cell = 0, n = 0;
	do {
		if (n == size)
			return false;
		cell = t->nodes.at[cell].cells[bytes[n++]];
	} while (cell && cell < FIRST_OUTLINE);
	i->o = cell ? t->all.at[cell - FIRST_OUTLINE] : outlines_learn(t, bytes, size);
	i->bytes = bytes;
	i->addr = addr;
	return i->o.length && i->o.length <= size;
}

/* The little-endian number in n bytes, where n is 0, 1, 2, 4 or 8. */
static inline uint64_t number_in(const uint8_t *b, size_t n, bool is_signed)
{
	if (n < 4) {
		uint16_t two = n == 2 ? (uint16_t)(b[0] | b[1] << 8) : n ? b[0] : 0;
		return !is_signed ? two : (uint64_t)(n == 2 ? (int16_t)two : (int8_t)two);
	}
	uint32_t low = b[0] | b[1] << 8 | b[2] << 16 | (uint32_t)b[3] << 24;
	if (n == 4)
		return is_signed ? (uint64_t)(int32_t)low : low;
	return low | (uint64_t)(b[4] | b[5] << 8 | b[6] << 16 | (uint32_t)b[7] << 24) << 32;
}

/* These two give 0 where the instruction has none. */
static inline uint64_t displacement_of(const struct outlined *i)
{
	return number_in(i->bytes + i->o.displacement_at, i->o.displacement_bytes, true);
}

static inline uint64_t immediate_of(const struct outlined *i)
{
	return number_in(i->bytes + i->o.immediate_at, i->o.immediate_bytes, i->o.is & IS_SIGNED);
}

/* What an instruction with IS_DIRECT or IS_RIP_RELATIVE refers to. */
static inline uint64_t referent_of(const struct outlined *i)
{
	return i->addr + i->o.length + (i->o.is & IS_DIRECT ? immediate_of(i) : displacement_of(i));
}

#endif
