/* What decoding all of a module shows: every way into the first bytes of its functions, and the
 * padding between them. */
#ifndef RECORD_CPU_SURVEY_H
#define RECORD_CPU_SURVEY_H

#include <Zydis/Zydis.h>

#include "record/cpu/planner.h"

enum {
	JUMP_BYTES = 5,
	SHORT_JUMP_BYTES = 2,
	HEAD_BYTES = 48, /* no more of a function than this is ever of interest */
};

/* What is known of an address. */
enum {
	MARK_HEAD = 1,
	MARK_CALLED = 2,
	MARK_TAKEN = 4,  /* something holds or computes it */
	MARK_TABLED = 8, /* a table of offsets leads there */
	MARK_JUMPED = 16,
	MARK_FIXED = MARK_CALLED | MARK_TAKEN | MARK_TABLED, /* ways in that cannot be re-aimed */
};

/* A direct jump into some routine's head. */
struct branch {
	uint32_t to, end;
	uint32_t routine; /* that it is in, or NO_ROUTINE */
	uint8_t distance_bytes;
};

#define NO_ROUTINE UINT32_MAX

struct traits {
	uint32_t pad_low, pad_high; /* the free padding that follows it */
	uint32_t jumper;            /* 1 + another routine that jumps into it; or 0 */
	bool undecodable, by_condition, rejoins, uses_red_zone, loops_by_table;
};

struct survey {
	struct subject *subject;
	ZydisDecoder decoder;
	uint64_t low, high; /* of all the code */
	uint8_t *marks;     /* for each of those addresses */
	struct traits *traits;
	VEC(struct branch) branches; /* by target */
	bool uses_gs;
};

void survey_create(struct survey *v, struct subject *s);
void survey_destroy(struct survey *v);
/* The code from addr to the end of its segment; of size 0 if there is none. */
struct machine_code code_at(const struct survey *v, uint64_t addr);

static inline uint8_t marks_at(const struct survey *v, uint64_t addr)
{
	return addr >= v->low && addr < v->high ? v->marks[addr - v->low] : 0;
}

static inline bool is_direct_branch(const ZydisDecodedInstruction *in)
{
	return in->raw.imm[0].is_relative;
}

static inline bool is_rip_relative(const ZydisDecodedInstruction *in)
{
	return (in->attributes & ZYDIS_ATTRIB_HAS_MODRM) && in->raw.modrm.mod == 0 &&
	       in->raw.modrm.rm == 5 && in->raw.disp.size == 32;
}

/* What a relative instruction at addr refers to. */
static inline uint64_t target_of(const ZydisDecodedInstruction *in, uint64_t addr)
{
	return addr + in->length +
	       (uint64_t)(is_direct_branch(in) ? in->raw.imm[0].value.s : in->raw.disp.value);
}

/* Whether the next instruction is never reached from it. */
static inline bool is_final(const ZydisDecodedInstruction *in)
{
	return in->mnemonic == ZYDIS_MNEMONIC_JMP || in->mnemonic == ZYDIS_MNEMONIC_RET ||
	       in->mnemonic == ZYDIS_MNEMONIC_UD2 || in->mnemonic == ZYDIS_MNEMONIC_HLT;
}

#endif
