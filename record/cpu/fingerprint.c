/* Fingerprints and direct calls of x86-64 code. */
#include <Zydis/Zydis.h>
#include <elf.h>

#include "record/cpu/cpu.h"
#include "util/cursor.h"

enum { CALL_OPCODE = 0xE8, JUMP_OPCODE = 0xE9, SHORT_JUMP_OPCODE = 0xEB };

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

bool cpu_find_branch(struct machine_code code, size_t *offset, uint64_t *target)
{
	for (size_t at = *offset; at < code.size; at++) {
		uint8_t opcode = code.bytes[at];
		if (opcode != CALL_OPCODE && opcode != JUMP_OPCODE && opcode != SHORT_JUMP_OPCODE)
			continue;
		struct cursor c = cur_make(code.bytes + at + 1, code.size - at - 1, false);
		int64_t distance = opcode == SHORT_JUMP_OPCODE ? (int64_t)(cur_u8(&c) ^ 0x80) - 0x80
							       : (int32_t)cur_u32(&c);
		*target = code.addr + at + 1 + c.at + (uint64_t)distance;
		*offset = at;
		return !cur_failed(&c);
	}
	return false;
}
