/* Unwind rules for an x86-64 function that has none, as hand-written code often has not. Every path
 * from its entry is followed, noting which registers point into the stack and where the caller's
 * registers are kept. Offsets are from the CFA: the stack pointer before the call. */
#include <Zydis/Zydis.h>

#include "arch/x86_64/code.h"

/* Registers go by their DWARF numbers. */
enum { BP = 6, SP = 7, KEPT_BY_CALLS = 1 << 3 | 1 << BP | 0xF << 12, MAX_OFFSET = 1 << 24 };

struct state {
	uint32_t on_stack, intact; /* a bit for each register */
	int32_t offset[INFERRED_REGS], saved[INFERRED_REGS];
};

struct search {
	struct machine_code code;
	VEC(struct state) states;
	uint32_t *state_at; /* by the offset of an instruction: 1 + index */
	VEC(size_t) waiting;
	/* some return finds the stack pointer as it was at the entry; some does not */
	bool returns, misreturns;
};

static int number_of(ZydisRegister reg)
{
	static const int low[] = {0, 2, 1, 3, SP, BP, 4, 5};
	int n = (int)ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg) -
		ZYDIS_REGISTER_RAX;
	return n < 0 || n >= INFERRED_REGS ? -1 : n < 8 ? low[n] : n;
}

static int whole_register(const ZydisDecodedOperand *o)
{
	return o->type == ZYDIS_OPERAND_TYPE_REGISTER && o->size == 64 ? number_of(o->reg.value)
								       : -1;
}

static bool has(uint32_t set, int reg)
{
	return reg >= 0 && set >> reg & 1;
}

static void lose(struct state *s, int reg)
{
	s->on_stack &= ~(1U << reg);
	s->intact &= ~(1U << reg);
	s->offset[reg] = 0;
}

/* to = from + plus */
static void move(struct state *s, int to, int from, int64_t plus)
{
	bool known = has(s->on_stack, from) && plus > -MAX_OFFSET && plus < MAX_OFFSET;
	int64_t offset = known ? s->offset[from] + plus : 0;
	lose(s, to);
	if (known && offset > -MAX_OFFSET && offset < MAX_OFFSET) {
		s->on_stack |= 1U << to;
		s->offset[to] = (int32_t)offset;
	}
}

/* The place on the stack at base + plus; or 0. */
static int32_t slot(const struct state *s, int base, int64_t plus)
{
	return has(s->on_stack, base) && plus > -MAX_OFFSET && plus < MAX_OFFSET
		       ? (int32_t)(s->offset[base] + plus)
		       : 0;
}

static void store(struct state *s, int reg, int32_t to)
{
	if (has(s->intact, reg) && !s->saved[reg])
		s->saved[reg] = to;
}

static void load(struct state *s, int reg, int32_t from)
{
	lose(s, reg);
	s->intact |= (uint32_t)(from && s->saved[reg] == from) << reg;
}

static void pop(struct state *s, int reg)
{
	int32_t top = slot(s, SP, 0);
	move(s, SP, SP, 8);
	load(s, reg, top);
}

static void execute(struct state *s, const ZydisDecodedInstruction *in,
		    const ZydisDecodedOperand *o)
{
	ZydisMnemonic what = in->mnemonic;
	int first = whole_register(&o[0]), second = whole_register(&o[1]), base = -1;
	const ZydisDecodedOperand *memory = &o[o[0].type != ZYDIS_OPERAND_TYPE_MEMORY];
	if (memory->type == ZYDIS_OPERAND_TYPE_MEMORY && memory->mem.index == ZYDIS_REGISTER_NONE)
		base = number_of(memory->mem.base);
	int64_t plus = base >= 0 ? memory->mem.disp.value : 0;
	bool adds = what == ZYDIS_MNEMONIC_ADD || what == ZYDIS_MNEMONIC_SUB;
	if (what == ZYDIS_MNEMONIC_PUSH && in->operand_width == 64) {
		move(s, SP, SP, -8);
		store(s, first, slot(s, SP, 0));
	} else if (what == ZYDIS_MNEMONIC_POP && first >= 0) {
		pop(s, first);
	} else if (what == ZYDIS_MNEMONIC_LEAVE) {
		move(s, SP, BP, 0);
		pop(s, BP);
	} else if (what == ZYDIS_MNEMONIC_MOV && first >= 0 && second >= 0) {
		move(s, first, second, 0);
	} else if (what == ZYDIS_MNEMONIC_MOV && first >= 0) {
		load(s, first, slot(s, base, plus));
	} else if (what == ZYDIS_MNEMONIC_MOV && second >= 0) {
		store(s, second, slot(s, base, plus));
	} else if (what == ZYDIS_MNEMONIC_LEA && first >= 0) {
		move(s, first, base, plus);
	} else if (adds && first >= 0 && o[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		move(s, first, first,
		     what == ZYDIS_MNEMONIC_ADD ? o[1].imm.value.s : -o[1].imm.value.s);
	} else if (what == ZYDIS_MNEMONIC_CALL) {
		for (int reg = 0; reg < INFERRED_REGS; reg++)
			if (!has(KEPT_BY_CALLS | 1 << SP, reg))
				lose(s, reg);
	} else {
		for (const ZydisDecodedOperand *each = o; each < o + in->operand_count; each++) {
			int reg = each->type == ZYDIS_OPERAND_TYPE_REGISTER
					  ? number_of(each->reg.value)
					  : -1;
			if (reg >= 0 && (each->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
				lose(s, reg);
		}
	}
}

/* Only what holds on every path to an instruction is kept. */
static void reach(struct search *x, size_t at, struct state s)
{
	if (at >= x->code.size)
		return;
	if (x->states.n && x->state_at[at]) {
		const struct state *old = &x->states.at[x->state_at[at] - 1];
		s.intact &= old->intact;
		for (int reg = 0; reg < INFERRED_REGS; reg++) {
			if (!has(old->on_stack & s.on_stack, reg) ||
			    old->offset[reg] != s.offset[reg]) {
				s.on_stack &= ~(1U << reg);
				s.offset[reg] = 0;
			}
			s.saved[reg] = s.saved[reg] == old->saved[reg] ? s.saved[reg] : 0;
		}
		if (memcmp(&s, old, sizeof s) == 0)
			return;
	}
	if (!x->states.n || memcmp(&s, &x->states.at[x->states.n - 1], sizeof s) != 0)
		vec_push(x->states, s);
	x->state_at[at] = (uint32_t)x->states.n;
	vec_push(x->waiting, at);
}

/* Returns the instruction's length. */
static size_t step(struct search *x, const ZydisDecoder *decoder, size_t at)
{
	ZydisDecodedInstruction in;
	ZydisDecodedOperand o[ZYDIS_MAX_OPERAND_COUNT] = {0};
	struct state s = x->states.at[x->state_at[at] - 1];
	if (!ZYAN_SUCCESS(
		    ZydisDecoderDecodeFull(decoder, x->code.bytes + at, x->code.size - at, &in, o)))
		return 0;
	ZydisInstructionCategory kind = in.meta.category;
	if (kind == ZYDIS_CATEGORY_RET) {
		x->returns |= slot(&s, SP, 0) == -8;
		x->misreturns |= has(s.on_stack, SP) && s.offset[SP] != -8;
		return in.length;
	}
	execute(&s, &in, o);
	if ((kind == ZYDIS_CATEGORY_COND_BR || kind == ZYDIS_CATEGORY_UNCOND_BR) &&
	    o[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		reach(x, at + in.length + (size_t)o[0].imm.value.s, s);
	if (kind != ZYDIS_CATEGORY_UNCOND_BR && in.mnemonic != ZYDIS_MNEMONIC_UD2)
		reach(x, at + in.length, s);
	return in.length;
}

static struct inferred_frame frame_of(const struct state *s)
{
	uint32_t bases = has(s->on_stack, SP) ? 1 << SP : s->on_stack & KEPT_BY_CALLS;
	if (!bases)
		return (struct inferred_frame){0};
	int base = __builtin_ctz(bases);
	struct inferred_frame f = {true, (uint32_t)base, -s->offset[base], s->intact, {0}};
	memcpy(f.saved, s->saved, sizeof f.saved);
	return f;
}

inferred_list arch_infer_frames(struct machine_code function)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	struct search x = {function, .state_at = mem_zero(function.size, sizeof *x.state_at)};
	uint8_t *length = mem_zero(function.size, 1);
	reach(&x, 0, (struct state){1 << SP, KEPT_BY_CALLS, {[SP] = -8}, {0}});
	while (x.waiting.n) {
		size_t at = x.waiting.at[--x.waiting.n];
		length[at] = (uint8_t)step(&x, &decoder, at);
	}
	/* A symbol whose code does not return as a function does is no function's entry. */
	inferred_list list = {0};
	for (size_t at = 0; x.returns && !x.misreturns && at < function.size;
	     at += MAX(length[at], 1)) {
		struct inferred_frame f = length[at] ? frame_of(&x.states.at[x.state_at[at] - 1])
						     : (struct inferred_frame){0};
		if (!list.n || memcmp(&f, &list.at[list.n - 1].frame, sizeof f) != 0)
			vec_push(list, (struct inferred_stretch){function.addr + at, f});
	}
	free_all(length, x.state_at, x.states.at, x.waiting.at);
	return list;
}
