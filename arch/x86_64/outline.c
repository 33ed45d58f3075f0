/* Outlining what Zydis has decoded, and growing the tree of outlines. */
#include "arch/x86_64/survey.h"

enum {
	MAX_NODES = 1 << 14, /* data among the code would make the tree grow without end */
	MAX_OUTLINES = UINT16_MAX - FIRST_OUTLINE,
	MOST_REFUSED_BYTES = 4,
	SP_NUMBER = 4,
	HAS_SIB = 4,
	NO_MEMORY = 3,
	FS_PREFIX = 0x64,
	STATUS_FLAGS = ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF |
		       ZYDIS_CPUFLAG_OF,
};

struct outlines *outlines_create(void)
{
	struct outlines *t = mem_zero(1, sizeof *t);
	ZydisDecoderInit(&t->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	vec_push(t->nodes, (struct outline_node){0});
	return t;
}

void outlines_destroy(struct outlines *t)
{
	free(t->nodes.at);
	free(t->all.at);
	map_destroy(&t->index);
	free(t);
}

/* A repeated comparison tests only what it has itself written. */
static bool tests_flags(const ZydisDecodedInstruction *in)
{
	return in->meta.category != ZYDIS_CATEGORY_STRINGOP && in->cpu_flags &&
	       (in->cpu_flags->tested & STATUS_FLAGS);
}

static bool writes_flags(const ZydisDecodedInstruction *in)
{
	const ZydisAccessedFlags *flags = in->cpu_flags;
	return flags &&
	       ((flags->modified | flags->set_0 | flags->set_1 | flags->undefined) & STATUS_FLAGS);
}

static struct outline outline_of(const ZydisDecodedInstruction *in, const uint8_t *bytes)
{
	bool on_stack = in->raw.modrm.mod != NO_MEMORY && in->raw.modrm.rm == HAS_SIB &&
			in->raw.sib.base == SP_NUMBER && in->raw.disp.size;
	bool uses_gs = (in->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS) ||
		       in->mnemonic == ZYDIS_MNEMONIC_WRGSBASE;
	bool has_fs = memchr(bytes, FS_PREFIX, in->raw.prefix_count);
	bool is_filler = in->mnemonic == ZYDIS_MNEMONIC_NOP || in->mnemonic == ZYDIS_MNEMONIC_INT3;
	return (struct outline){
		.mnemonic = in->mnemonic,
		.is = IS_DIRECT * is_direct_branch(in) | IS_RIP_RELATIVE * is_rip_relative(in) |
		      IS_BRANCH * (in->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE) |
		      IS_FINAL * is_final(in) | IS_FILLER * is_filler | IS_ON_STACK * on_stack |
		      IS_SIGNED * in->raw.imm[0].is_signed | USES_GS * uses_gs |
		      MOVES_CONSTANT * is_move_of_constant(in) | TESTS_FLAGS * tests_flags(in) |
		      WRITES_FLAGS * writes_flags(in) | HAS_FS_PREFIX * has_fs,
		.length = in->length,
		.displacement_at = in->raw.disp.offset,
		.displacement_bytes = in->raw.disp.size / 8,
		.immediate_at = in->raw.imm[0].offset,
		.immediate_bytes = in->raw.imm[0].size / 8,
		.destination = is_move_of_constant(in) ? (in->opcode & 7) | in->raw.rex.B << 3 : 0,
	};
}

/* How many of an instruction's bytes decide its outline. In 3DNow! the opcode comes last. */
static size_t deciding_bytes(const ZydisDecodedInstruction *in)
{
	return in->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW ? in->length
	       : in->raw.disp.size                              ? in->raw.disp.offset
	       : in->raw.imm[0].size                            ? in->raw.imm[0].offset
								: in->length;
}

/* How many bytes are enough for Zydis to refuse them, whatever follows; or 0 if it takes many. */
static size_t refused_bytes(const struct outlines *t, const uint8_t *bytes, size_t size)
{
	ZydisDecodedInstruction in;
	for (size_t n = 1; n <= MIN(size, MOST_REFUSED_BYTES); n++)
		if (ZydisDecoderDecodeInstruction(&t->decoder, NULL, bytes, n, &in) !=
		    ZYDIS_STATUS_NO_MORE_DATA)
			return n;
	return 0;
}

static uint16_t cell_for(struct outlines *t, struct outline o)
{
	uint64_t key[2] = {0};
	_Static_assert(sizeof o == 10, "an outline has no padding, and fits in a key");
	memcpy(key, &o, sizeof o);
	uint32_t *cell = map_slot(&t->index, key[0], key[1]);
	if (!*cell) {
		*cell = FIRST_OUTLINE + (uint32_t)t->all.n;
		vec_push(t->all, o);
	}
	return (uint16_t)*cell;
}

static void keep(struct outlines *t, const uint8_t *beginning, size_t n, struct outline o)
{
	size_t node = 0;
	for (; n > 1 && node < FIRST_OUTLINE; n--, beginning++) {
		if (!t->nodes.at[node].cells[*beginning]) {
			if (t->nodes.n == MAX_NODES)
				return;
			t->nodes.at[node].cells[*beginning] = (uint16_t)t->nodes.n;
			vec_push(t->nodes, (struct outline_node){0});
		}
		node = t->nodes.at[node].cells[*beginning];
	}
	if (n && node < FIRST_OUTLINE && t->all.n < MAX_OUTLINES)
		t->nodes.at[node].cells[*beginning] = cell_for(t, o);
}

struct outline outlines_learn(struct outlines *t, const uint8_t *bytes, size_t size)
{
	ZydisDecodedInstruction in;
	bool is_valid =
		ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&t->decoder, NULL, bytes, size, &in));
	struct outline o = is_valid ? outline_of(&in, bytes) : (struct outline){0};
	keep(t, bytes, is_valid ? deciding_bytes(&in) : refused_bytes(t, bytes, size), o);
	return o;
}
