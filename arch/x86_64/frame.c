/* The size of an x86-64 function's frame, from its first instructions. */
#include <Zydis/Zydis.h>

#include "arch/x86_64/code.h"

enum { MAX_FRAME_BYTES = 1 << 24 };

static bool is_register(const ZydisDecodedOperand *o, ZydisRegister reg)
{
	return o->type == ZYDIS_OPERAND_TYPE_REGISTER && o->reg.value == reg;
}

int32_t arch_frame_bytes(struct machine_code code)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecodedInstruction in;
	ZydisDecodedOperand o[ZYDIS_MAX_OPERAND_COUNT];
	bool framed = false, in_prologue = true;
	int64_t size = 0;
	for (size_t at = 0;
	     at < code.size && ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.bytes + at,
								   code.size - at, &in, o));
	     at += in.length) {
		bool sets_sp =
			in.operand_count_visible == 2 && is_register(&o[0], ZYDIS_REGISTER_RSP);
		bool subtracts = sets_sp && in.mnemonic == ZYDIS_MNEMONIC_SUB;
		if (!framed)
			framed = in.mnemonic == ZYDIS_MNEMONIC_MOV &&
				 is_register(&o[0], ZYDIS_REGISTER_RBP) &&
				 is_register(&o[1], ZYDIS_REGISTER_RSP);
		else if (subtracts && o[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return -1; /* alloca */
		else if (in.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
			in_prologue = false;
		else if (in_prologue && in.mnemonic == ZYDIS_MNEMONIC_PUSH)
			size += 8;
		else if (in_prologue && sets_sp && (subtracts || in.mnemonic == ZYDIS_MNEMONIC_ADD))
			size += subtracts ? o[1].imm.value.s : -o[1].imm.value.s;
	}
	return framed && size >= 0 && size < MAX_FRAME_BYTES ? (int32_t)size : -1;
}
