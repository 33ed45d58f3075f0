/* Fingerprints and direct calls of x86-64 code. */
#include <Zydis/Zydis.h>
#include <elf.h>
#include <endian.h>
#include <string.h>

#include "record/cpu/cpu.h"

/* 0xE9 is the long jump. */
enum { CALL_OPCODE = 0xE8, NO_BRANCH = 0xEA, SHORT_JUMP_OPCODE = 0xEB };

bool cpu_understands(const struct layout *layout)
{
	return layout->machine == EM_X86_64;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9E3779B97F4A7C15;
	return hash ^ hash >> 32;
}

/* Only a program that is linked for one place has addresses as plain numbers. */
static uint64_t unless_address(const struct layout *l, uint64_t value)
{
	return !l->relocatable && value >= l->origin && value <= l->end ? 0 : value;
}

static uint64_t mix_operand(uint64_t hash, const struct layout *l, const ZydisDecodedOperand *o)
{
	hash = mix(hash, o->size);
	if (o->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return mix(hash, o->reg.value);
	if (o->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return o->imm.is_relative ? hash : mix(hash, unless_address(l, o->imm.value.u));
	if (o->type != ZYDIS_OPERAND_TYPE_MEMORY)
		return hash;
	hash = mix(mix(mix(hash, o->mem.base), o->mem.index), o->mem.scale);
	bool placed = o->mem.base == ZYDIS_REGISTER_RIP || o->mem.segment == ZYDIS_REGISTER_FS;
	return placed ? hash : mix(hash, unless_address(l, (uint64_t)o->mem.disp.value));
}

uint64_t cpu_fingerprint(struct machine_code function)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	uint64_t hash = 1;
	for (size_t at = 0; at < function.size;) {
		ZydisDecodedInstruction in;
		ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
		if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, function.bytes + at,
						       function.size - at, &in, operands))) {
			hash = mix(hash, function.bytes[at++]);
			continue;
		}
		at += in.length;
		if (in.mnemonic == ZYDIS_MNEMONIC_NOP) /* padding */
			continue;
		hash = mix(mix(hash, in.mnemonic), in.attributes);
		for (size_t i = 0; i < in.operand_count_visible; i++)
			hash = mix_operand(hash, function.layout, &operands[i]);
	}
	return hash;
}

/* The opcodes are too dense and irregular for a branch on each byte. */
size_t cpu_find_branches(struct machine_code code, size_t searched, struct keyed *found)
{
	enum { OPCODES_MASK = 0xFC };
	size_t n = 0, kept = 0;
	for (size_t at = 0; at < searched; at++) {
		found[n].value = at;
		n += (code.bytes[at] & OPCODES_MASK) == CALL_OPCODE;
	}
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
