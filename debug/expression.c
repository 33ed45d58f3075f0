/* A stack machine for the operations that compilers and linkers put in call-frame information:
 * for signal frames, realigned stacks and PLT stubs. Any other makes the unwinding fail. */
#include "debug/expression.h"

#include <dwarf.h>

#include "util/cursor.h"

enum { MAX_OPERANDS = 16 };

bool frame_read(struct frame_state *f, uint64_t addr, uint64_t *value)
{
	struct cursor c = cur_make(f->copy.bytes, f->copy.size, false);
	cur_seek(&c, addr - f->copy.addr);
	*value = cur_word(&c, f->word_bytes);
	if (cur_failed(&c))
		*(addr < f->copy.addr ? &f->below_copy : &f->past_copy) = true;
	return !cur_failed(&c);
}

static bool from_register(const struct frame_state *f, uint64_t reg, uint64_t offset,
			  uint64_t *value)
{
	if (reg >= UNWIND_REGS || !(f->known >> reg & 1))
		return false;
	*value = f->regs[reg] + offset;
	return true;
}

/* An operation that takes nothing from the stack. */
static bool operand(const Dwarf_Op *op, const struct frame_state *f, uint64_t *value)
{
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return from_register(f, op->atom - (unsigned)DW_OP_breg0, op->number, value);
	if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx)
		return from_register(f, op->number, op->atom == DW_OP_bregx ? op->number2 : 0,
				     value);
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		*value = op->atom - (unsigned)DW_OP_lit0;
	else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		*value = op->number;
	else if (op->atom == DW_OP_call_frame_cfa)
		*value = f->cfa;
	else
		return false;
	return true;
}

static bool combine(unsigned atom, uint64_t *a, uint64_t b)
{
	switch (atom) {
	case DW_OP_plus:
		*a += b;
		return true;
	case DW_OP_minus:
		*a -= b;
		return true;
	case DW_OP_mul:
		*a *= b;
		return true;
	case DW_OP_and:
		*a &= b;
		return true;
	case DW_OP_shl:
		*a <<= b & 63;
		return true;
	case DW_OP_ge:
		*a = (int64_t)*a >= (int64_t)b;
		return true;
	default:
		return false;
	}
}

bool expression_value(const struct expression *e, struct frame_state *f, uint64_t *value)
{
	if (e->n == 1 && operand(e->ops, f, value))
		return true;
	uint64_t stack[MAX_OPERANDS] = {0};
	size_t n = 0;
	for (const Dwarf_Op *op = e->ops; op < e->ops + e->n; op++) {
		if (n < MAX_OPERANDS && operand(op, f, &stack[n]))
			n++;
		else if (n && op->atom == DW_OP_plus_uconst)
			stack[n - 1] += op->number;
		else if (n > 1 && combine(op->atom, &stack[n - 2], stack[n - 1]))
			n--;
		else if (op->atom != DW_OP_stack_value &&
			 !(n && op->atom == DW_OP_deref &&
			   frame_read(f, stack[n - 1], &stack[n - 1])))
			return false;
	}
	*value = n ? stack[n - 1] : 0;
	return n;
}

bool expression_fetch(const struct expression *e, struct frame_state *f, uint64_t *value)
{
	/* Nearly every register is saved at a fixed distance from the CFA. */
	if (e->n == 2 && e->ops[0].atom == DW_OP_call_frame_cfa &&
	    e->ops[1].atom == DW_OP_plus_uconst)
		return frame_read(f, f->cfa + e->ops[1].number, value);
	unsigned last = e->ops[e->n - 1].atom;
	return expression_value(e, f, value) &&
	       (last == DW_OP_stack_value || last == DW_OP_regx || frame_read(f, *value, value));
}
