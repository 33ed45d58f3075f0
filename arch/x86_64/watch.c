/* What x86-64 code does with the addresses of code, besides calling them and passing them on. */
#include "arch/x86_64/watch.h"

#include "util/cursor.h"

enum {
	PATIENCE = 24,
	SOURCE = 6, /* %rsi and %rdi, the first two arguments */
	DESTINATION = 7,
	KEPT_BY_CALLS = 1 << 3 | 1 << 5 | 0xF << 12,
	ELF_HEADER_BYTES = 64,
	NO_REGISTER = REGISTERS,
};

static void use(struct watch *w, enum use_kind kind, uint64_t addr, uint64_t end)
{
	vec_push(w->survey->uses, (struct use){w->routine, kind, addr, end});
}

static bool is_code(const struct survey *v, uint64_t addr)
{
	return addr >= v->low && addr <= v->high;
}

static unsigned number_of(ZydisRegister reg)
{
	reg = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
	return reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15 ? reg - ZYDIS_REGISTER_RAX
								      : NO_REGISTER;
}

static unsigned register_in(const ZydisDecodedOperand *o)
{
	return o->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(o->reg.value) : NO_REGISTER;
}

static bool holds(const struct watch *w, unsigned reg)
{
	return w->holding >> reg & 1;
}

static void hold(struct watch *w, unsigned reg, uint64_t addr)
{
	if (reg == NO_REGISTER)
		return;
	w->held[reg] = addr;
	w->holding |= 1U << reg;
}

static void note_read(struct watch *w, unsigned reg)
{
	if (holds(w, reg))
		use(w, USE_READ, w->held[reg], 0);
}

/* In a program at a fixed address, any number may look like an address. Only likely ones are
 * believed. */
static bool is_likely_address(const struct survey *v, uint64_t number)
{
	return !v->binary->layout->relocatable && number &&
	       (number == v->binary->base || number == v->high ||
		(marks_at(v, number) & MARK_EDGE));
}

static void note_arithmetic(struct watch *w, const ZydisDecodedInstruction *in, uint64_t addr,
			    unsigned left, unsigned right)
{
	const struct binary *s = w->survey->binary;
	uint64_t in_slot = is_rip_relative(in) ? map_get(&s->slots, target_of(in, addr), 0) : 0;
	in_slot = is_code(w->survey, in_slot) ? in_slot : 0;
	uint64_t taken_away = holds(w, right) ? w->held[right]
			      : in_slot       ? in_slot
					      : in->raw.imm[0].value.u;
	if (in->mnemonic == ZYDIS_MNEMONIC_AND && holds(w, left) && in->raw.imm[0].size)
		use(w, USE_MEASURED, w->held[left], 0); /* as to find its page */
	if (in->mnemonic != ZYDIS_MNEMONIC_SUB ||
	    !(holds(w, right) || in_slot || is_likely_address(w->survey, taken_away)))
		return;
	if (holds(w, left))
		use(w, USE_SPAN, MIN(w->held[left], taken_away), MAX(w->held[left], taken_away));
	else
		use(w, USE_MEASURED, taken_away, 0);
}

/* Follows the addresses in registers through one instruction. Returns the register that is its
 * first operand, or NO_REGISTER. */
static unsigned follow(struct watch *w, const uint8_t *bytes, size_t length, uint64_t addr)
{
	ZydisDecodedInstruction in;
	ZydisDecodedOperand all[ZYDIS_MAX_OPERAND_COUNT];
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&w->survey->outlines->decoder, bytes, length, &in,
					       all)) ||
	    in.mnemonic == ZYDIS_MNEMONIC_NOP)
		return NO_REGISTER;
	unsigned left = in.operand_count_visible > 0 ? register_in(&all[0]) : NO_REGISTER;
	unsigned right = in.operand_count_visible > 1 ? register_in(&all[1]) : NO_REGISTER;
	bool copies = in.mnemonic == ZYDIS_MNEMONIC_MOV && holds(w, right);
	note_arithmetic(w, &in, addr, left, right);
	uint32_t written = 0;
	for (const ZydisDecodedOperand *o = all; o < all + in.operand_count; o++) {
		if (o->type == ZYDIS_OPERAND_TYPE_MEMORY && o->mem.type == ZYDIS_MEMOP_TYPE_MEM) {
			note_read(w, number_of(o->mem.base));
			note_read(w, number_of(o->mem.index));
		} else if (o->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) {
			written |= 1U << register_in(o);
		}
	}
	w->holding &= ~written;
	if (copies)
		hold(w, left, w->held[right]);
	return left;
}

/* Whether the constant word at the address constant holds the link-time address addr. Code that
 * uses both can work out where it was loaded, as a library that checks its own image does. */
static bool is_address_of(const struct survey *v, uint64_t constant, uint64_t addr)
{
	struct machine_code word = constants_at(v, constant);
	struct cursor c = cur_make(word.bytes, word.size, false);
	return constant % 8 == 0 && word.size >= 8 && cur_u64(&c) == addr;
}

static void note_data(struct watch *w, uint64_t addr)
{
	enum { NEAR = 256 };
	const struct binary *s = w->survey->binary;
	for (size_t i = 0; s->layout->relocatable && i < MIN(w->nrecent, COUNT_OF(w->recent));
	     i++) {
		uint64_t other = w->recent[i];
		if (addr - other + NEAR < 2 * NEAR && (is_address_of(w->survey, addr, other) ||
						       is_address_of(w->survey, other, addr)))
			use(w, USE_READ, s->base, 0);
	}
	w->recent[w->nrecent++ % COUNT_OF(w->recent)] = addr;
}

/* Notes the use of any address that the instruction itself holds. Returns true, and sets *taken, if
 * it takes an address of code, directly or from a slot of the GOT. */
static bool takes_address(struct watch *w, const struct outlined *i, uint64_t *taken)
{
	const struct survey *v = w->survey;
	const struct binary *s = v->binary;
	if (!(i->o.is & IS_RIP_RELATIVE)) {
		*taken = i->o.mnemonic == ZYDIS_MNEMONIC_MOV ? immediate_of(i) : 0;
		return is_likely_address(v, *taken);
	}
	*taken = referent_of(i);
	bool in_image = is_code(v, *taken) || *taken - s->base < ELF_HEADER_BYTES;
	if (in_image && i->o.mnemonic == ZYDIS_MNEMONIC_LEA)
		return true;
	if (in_image) {
		use(w, USE_READ, *taken, 0);
		use(w, USE_NAMED, *taken, 0);
		return false;
	}
	note_data(w, *taken);
	*taken = i->o.is & IS_BRANCH ? 0 : map_get(&s->slots, *taken, 0);
	return *taken && is_code(v, *taken);
}

/* A call that is passed a routine's address, and then exactly its size, treats it as data. */
static void note_sized_arguments(struct watch *w)
{
	static const uint8_t arguments[] = {DESTINATION, SOURCE, 2, 1, 8, 9};
	const struct binary *s = w->survey->binary;
	for (const uint8_t *reg = arguments; reg + 1 < arguments + sizeof arguments; reg++) {
		uint32_t size = w->numbers[reg[1]];
		uint32_t index = size && holds(w, *reg) ? routine_at(s, w->held[*reg]) : NO_ROUTINE;
		if (index != NO_ROUTINE && s->routines.at[index].size == size)
			use(w, USE_MEASURED, w->held[*reg], 0);
	}
}

static void note_call(struct watch *w, uint64_t target)
{
	enum callee kind = w->holding ? map_get(&w->survey->binary->callees, target, 0) : 0;
	if (kind == CALLEE_READS) {
		note_read(w, SOURCE);
		note_read(w, DESTINATION);
	} else if (kind == CALLEE_SAMPLES) {
		while (w->survey->uses.n &&
		       w->survey->uses.at[w->survey->uses.n - 1].routine == w->routine)
			w->survey->uses.n--;
	}
	if (w->holding)
		note_sized_arguments(w);
	memset(w->numbers, 0, sizeof w->numbers);
	w->holding &= KEPT_BY_CALLS;
}

/* Marks a callee whose caller tests the flags after the call. The calling convention forbids that,
 * but a compiler's own helpers may keep the flags. */
static void note_flags(struct watch *w, const struct outline *o)
{
	if (o->is & TESTS_FLAGS)
		mark(w->survey, w->callee, MARK_KEEPS_FLAGS);
	if ((o->is & (WRITES_FLAGS | IS_FINAL)) || o->mnemonic == ZYDIS_MNEMONIC_CALL)
		w->callee = 0;
}

void watch_instruction(struct watch *w, const struct outlined *i)
{
	const struct outline *o = &i->o;
	if (w->callee)
		note_flags(w, o);
	uint64_t taken;
	bool takes = !(o->is & IS_DIRECT) && takes_address(w, i, &taken);
	unsigned reg = takes || w->holding ? follow(w, i->bytes, o->length, i->addr) : NO_REGISTER;
	if (takes) {
		use(w, USE_TAKEN, taken, 0);
		if (o->mnemonic == ZYDIS_MNEMONIC_MOV || o->mnemonic == ZYDIS_MNEMONIC_LEA)
			hold(w, reg, taken);
		w->patience = PATIENCE;
	}
	if (o->is & MOVES_CONSTANT)
		w->numbers[o->destination] = (uint32_t)immediate_of(i);
	bool is_call = o->mnemonic == ZYDIS_MNEMONIC_CALL;
	if (is_call || o->mnemonic == ZYDIS_MNEMONIC_JMP)
		note_call(w, o->is & (IS_DIRECT | IS_RIP_RELATIVE) ? referent_of(i) : 0);
	if (is_call && (o->is & IS_DIRECT))
		w->callee = referent_of(i);
	if (w->holding && ((o->is & IS_FINAL) || !w->patience--))
		w->holding = 0;
}
