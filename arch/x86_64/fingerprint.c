/* Fingerprints and direct calls of x86-64 code. */
#include <elf.h>
#include <endian.h>
#include <string.h>

#include "arch/x86_64/survey.h"

/* 0xE9 is the long jump. */
enum { CALL_OPCODE = 0xE8, NO_BRANCH = 0xEA, SHORT_JUMP_OPCODE = 0xEB };

bool arch_understands(const struct layout *layout)
{
	return layout->machine == EM_X86_64;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * HASH_MULTIPLIER;
	return hash ^ hash >> 32;
}

/* Only a program that is linked for one place has addresses as plain numbers. */
static uint64_t unless_address(const struct layout *l, uint64_t value)
{
	return !l->relocatable && value >= l->origin && value <= l->end ? 0 : value;
}

static uint64_t mix_instruction(uint64_t hash, const struct layout *l, const struct outlined *i)
{
	const struct outline *o = &i->o;
	size_t before_numbers = o->displacement_bytes ? o->displacement_at
				: o->immediate_bytes  ? o->immediate_at
						      : o->length;
	hash = mix(hash, o->mnemonic);
	for (size_t at = 0; at < before_numbers; at++)
		hash = mix(hash, i->bytes[at]);
	/* The distance to some data, and the offset of a thread's variable, depend on the linker.
	 */
	if (o->displacement_bytes && !(o->is & (IS_RIP_RELATIVE | HAS_FS_PREFIX)))
		hash = mix(hash, unless_address(l, displacement_of(i)));
	if (o->immediate_bytes && !(o->is & IS_DIRECT))
		hash = mix(hash, unless_address(l, immediate_of(i)));
	bool has_second = o->immediate_bytes && o->immediate_at + o->immediate_bytes < o->length;
	return has_second ? mix(hash, unless_address(l, i->bytes[o->length - 1])) : hash;
}

uint64_t arch_fingerprint(struct outlines *known, struct machine_code function)
{
	uint64_t hash = 1;
	for (size_t at = 0; at < function.size;) {
		struct outlined i;
		if (!outlines_decode(known, function.bytes + at, function.size - at,
				     function.addr + at, &i)) {
			hash = mix(hash, function.bytes[at++]);
			continue;
		}
		at += i.o.length;
		if (i.o.mnemonic != ZYDIS_MNEMONIC_NOP) /* padding */
			hash = mix_instruction(hash, function.layout, &i);
	}
	return hash;
}

size_t arch_reference(struct machine_code code, uint64_t *target)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecodedInstruction in;
	*target = 0;
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code.bytes, code.size, &in)))
		return 1;
	bool leaves = in.mnemonic == ZYDIS_MNEMONIC_CALL || in.mnemonic == ZYDIS_MNEMONIC_JMP;
	if (leaves ? in.raw.imm[0].size == 32
		   : in.mnemonic == ZYDIS_MNEMONIC_LEA && is_rip_relative(&in))
		*target = target_of(&in, code.addr);
	else if (is_move_of_constant(&in))
		*target = in.raw.imm[0].value.u;
	return in.length;
}

bool arch_ends_with_hook_call(struct machine_code code)
{
	return code.bytes[1] == CALL_OPCODE || memcmp(code.bytes, "\xFF\x15", 2) == 0;
}

/* A bit for each of 64 bytes that is 0xE8 to 0xEB. They are too dense and irregular for a branch on
 * each byte. */
static uint64_t branch_opcodes(const uint8_t *bytes)
{
	const uint64_t each = 0x0101010101010101, gather = 0x0102040810204080;
	uint64_t bits = 0;
	for (int i = 0; i < BRANCH_BLOCK; i += 8) {
		uint64_t word;
		memcpy(&word, bytes + i, sizeof word);
		uint64_t differing = (le64toh(word) ^ each * CALL_OPCODE) >> 2 & each * 0x3F;
		uint64_t equal = ~(differing + each * 0x3F) >> 6 & each;
		bits |= (equal * gather >> 56) << i;
	}
	return bits;
}

size_t arch_find_branches(struct machine_code code, size_t searched, struct keyed *found)
{
	size_t n = 0, kept = 0;
	for (size_t at = 0; at < searched; at += BRANCH_BLOCK)
		for (uint64_t bits = branch_opcodes(code.bytes + at); bits; bits &= bits - 1)
			found[n++].value = at + (size_t)__builtin_ctzll(bits);
	for (size_t i = 0; i < n; i++) {
		size_t at = found[i].value;
		uint8_t opcode = code.bytes[at];
		uint32_t operand;
		memcpy(&operand, code.bytes + at + 1, sizeof operand);
		operand = le32toh(operand);
		bool is_short = opcode == SHORT_JUMP_OPCODE;
		size_t end = at + (is_short ? 2 : LONGEST_BRANCH);
		int64_t distance = is_short ? (int8_t)operand : (int32_t)operand;
		found[kept] = (struct keyed){code.addr + end + (uint64_t)distance, code.addr + at};
		kept += opcode != NO_BRANCH && end <= code.size;
	}
	return kept;
}
