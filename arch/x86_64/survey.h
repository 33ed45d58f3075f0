/* What decoding all of a module shows: every way into the first bytes of its functions, and the
 * padding between them. */
#ifndef ARCH_X86_64_SURVEY_H
#define ARCH_X86_64_SURVEY_H

#include "arch/x86_64/outline.h"
#include "arch/x86_64/planner.h"

enum {
	JUMP_BYTES = 5,
	SHORT_JUMP_BYTES = 2,
	HEAD_BYTES = 48, /* the most of a function's start that a patch can concern */
};

/* What is known of an address. */
enum {
	MARK_HEAD = 1,
	MARK_CALLED = 2,
	MARK_TAKEN = 4,  /* something holds or computes it */
	MARK_TABLED = 8, /* a table of offsets leads there */
	MARK_JUMPED = 16,
	MARK_EDGE = 32, /* a routine or a section starts or ends there */
	MARK_LABEL = 64,
	MARK_KEEPS_FLAGS = 128, /* a caller tests the flags after calling it */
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
	bool returns, ends_finally, jumps_indirectly, calls_itself_inside;
	enum reason objection; /* why its bytes must not be changed; or REASON_NONE */
	uint32_t span_end; /* the routines from this one up to that index are all read as data */
};

/* What a routine does with an address in the module's code, or with that of its ELF header. */
struct use {
	uint32_t routine;
	enum use_kind {
		USE_READ,     /* or written */
		USE_MEASURED, /* it is subtracted from something, or rounded */
		USE_SPAN,     /* it is subtracted from end */
		USE_TAKEN,
		USE_NAMED, /* it is read by an instruction that holds its distance */
	} kind;
	uint64_t addr, end;
};

struct survey {
	struct binary *binary;
	struct outlines *outlines;
	uint64_t low, high; /* of all the code */
	uint8_t *marks;     /* for each of those addresses */
	struct traits *traits;
	VEC(struct branch) branches; /* by target, and then by address */
	VEC(struct use) uses;
	bool uses_gs;
};

void survey_create(struct survey *v, struct binary *s, struct outlines *known);
void survey_destroy(struct survey *v);
/* The code from addr to the end of its segment; of size 0 if there is none. */
struct machine_code code_at(const struct survey *v, uint64_t addr);
/* The same, of data that is never written. */
struct machine_code constants_at(const struct survey *v, uint64_t addr);
/* How many routines start at or before addr. */
size_t routines_up_to(const struct binary *s, uint64_t addr);
/* The index of the routine that holds addr, or NO_ROUTINE. */
uint32_t routine_at(const struct binary *s, uint64_t addr);
/* Sorts n items of size bytes by the 32-bit address that each starts with. Ties keep their order.
 */
void sort_by_address(void *items, size_t n, size_t size);
/* evidence.c: the last step of a survey, which sets the routines' objections. */
void survey_weigh(struct survey *v);

static inline void mark(struct survey *v, uint64_t addr, uint8_t marks)
{
	if (addr >= v->low && addr < v->high)
		v->marks[addr - v->low] |= marks;
}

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

/* Whether it puts an immediate of at least 16 bits in a register. */
static inline bool is_move_of_constant(const ZydisDecodedInstruction *in)
{
	return in->mnemonic == ZYDIS_MNEMONIC_MOV && (in->opcode & ~7) == 0xB8;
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
