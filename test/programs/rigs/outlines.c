/* Checks that the outlines which are kept for beginnings agree with Zydis on every instruction. The
 * bytes are random, but from few values, so that most beginnings recur with other numbers. */
#include <stdio.h>

#include "arch/x86_64/survey.h"

static const uint8_t common[] = {0x00, 0x04, 0x05, 0x0F, 0x1F, 0x24, 0x44, 0x48, 0x62,
				 0x64, 0x65, 0x66, 0x67, 0x81, 0x8B, 0x8F, 0xA1, 0xB8,
				 0xC4, 0xC5, 0xC7, 0xC8, 0xE8, 0xEB, 0xF0, 0xF3, 0xFF};

static bool agrees(struct outlines *t, const uint8_t *bytes, size_t size, size_t *valid)
{
	ZydisDecodedInstruction in;
	struct outlined i;
	bool is_valid =
		ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&t->decoder, NULL, bytes, size, &in));
	if (outlines_decode(t, bytes, size, 0x1000, &i) != is_valid)
		return false;
	*valid += is_valid;
	bool refers = is_valid && (is_direct_branch(&in) || is_rip_relative(&in));
	return !is_valid || (i.o.length == in.length && i.o.mnemonic == in.mnemonic &&
			     displacement_of(&i) == (uint64_t)in.raw.disp.value &&
			     immediate_of(&i) == in.raw.imm[0].value.u &&
			     refers == ((i.o.is & (IS_DIRECT | IS_RIP_RELATIVE)) != 0) &&
			     (!refers || referent_of(&i) == target_of(&in, 0x1000)));
}

int main(void)
{
	enum { TRIALS = 300000 };
	struct outlines *t = outlines_create();
	size_t valid = 0;
	srandom(1);
	for (int trial = 0; trial < TRIALS; trial++) {
		uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
		for (size_t at = 0; at < sizeof bytes; at++)
			bytes[at] =
				random() % 4 ? common[random() % sizeof common] : (uint8_t)random();
		size_t size = trial % 4 ? sizeof bytes : (size_t)random() % sizeof bytes;
		if (!agrees(t, bytes, size, &valid)) {
			printf("trial %d differs\n", trial);
			return 1;
		}
	}
	outlines_destroy(t);
	return valid < TRIALS / 2;
}
