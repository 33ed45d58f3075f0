/* Choosing how to get from each x86-64 function to its stub, or that it cannot be done safely.
 *
 * In order of preference: a jump at the entry; a short jump to padding that holds the jump; a call
 * near the entry, aimed at the stub; and either jump with the function's own branches re-aimed. */
#include "arch/x86_64/stubs.h"

enum { MAX_BEFORE_CALL = 8, MAX_WHOLE_BYTES = 20, SHORT_REACH = 127 };

struct planner {
	struct survey survey;
	struct draft *draft;
	uint32_t index; /* of the routine at hand */
	const struct routine *routine;
	/* Padding as it was, to be given back if an attempt fails. */
	struct claim {
		struct traits *owner;
		uint32_t low, high;
	} claims[MAX_DIVERTED + 2];
	size_t nclaims;
};

static bool read_instruction(const struct planner *p, uint64_t addr, struct instruction *i)
{
	struct machine_code code = code_at(&p->survey, addr);
	uint64_t left = p->routine->addr + p->routine->size - addr;
	i->addr = addr;
	i->bytes = code.bytes;
	return left && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&p->survey.outlines->decoder,
								  NULL, code.bytes,
								  MIN(left, code.size), &i->in));
}

/* An indirect call must still find its endbr64. */
static uint64_t patch_point(const struct planner *p)
{
	struct instruction first;
	bool marked = read_instruction(p, p->routine->addr, &first) &&
		      first.in.mnemonic == ZYDIS_MNEMONIC_ENDBR64;
	return p->routine->addr + (marked ? first.in.length : 0);
}

/* Whether an instruction can run from a stub. A call cannot, as unwinders need its return address
 * in the function; nor a trap or system call, whose address a handler may check; nor a branch that
 * has no long form. */
static bool is_movable(const ZydisDecodedInstruction *in)
{
	ZydisInstructionCategory kind = in->meta.category;
	if (kind == ZYDIS_CATEGORY_CALL || kind == ZYDIS_CATEGORY_SYSCALL ||
	    kind == ZYDIS_CATEGORY_INTERRUPT || in->mnemonic == ZYDIS_MNEMONIC_UD2 ||
	    in->mnemonic == ZYDIS_MNEMONIC_UD1 || in->mnemonic == ZYDIS_MNEMONIC_HLT ||
	    (is_rip_relative(in) && in->address_width != 64))
		return false;
	bool is_condition = in->opcode_map == ZYDIS_OPCODE_MAP_0F || in->opcode >> 4 == 7;
	return !is_direct_branch(in) || in->mnemonic == ZYDIS_MNEMONIC_JMP || is_condition;
}

/* ---- Padding ---- */

static void claim(struct planner *p, struct traits *owner, uint32_t low, uint32_t high)
{
	p->claims[p->nclaims++] = (struct claim){owner, owner->pad_low, owner->pad_high};
	owner->pad_low = low;
	owner->pad_high = high;
}

static void give_back(struct planner *p)
{
	while (p->nclaims) {
		const struct claim *c = &p->claims[--p->nclaims];
		c->owner->pad_low = c->low;
		c->owner->pad_high = c->high;
	}
}

/* Claims padding with room for a jump, within reach of a short branch that ends at from. Returns
 * its address, or 0. */
static uint64_t claim_pad(struct planner *p, uint64_t from)
{
	const struct binary *s = p->survey.binary;
	size_t i = p->index;
	while (i && s->routines.at[i].addr + SHORT_REACH > from)
		i--;
	for (; i < s->routines.n && s->routines.at[i].addr < from + SHORT_REACH; i++) {
		struct traits *t = &p->survey.traits[i];
		uint32_t at = t->pad_high - JUMP_BYTES;
		if (t->pad_high >= t->pad_low + JUMP_BYTES && at + SHORT_REACH >= from &&
		    at <= from + SHORT_REACH) {
			claim(p, t, t->pad_low, at);
			return at;
		}
	}
	return 0;
}

/* ---- A jump at the entry ---- */

static uint64_t end_of(const struct displacement *m)
{
	const struct instruction *last = m->nmoved ? &m->moved[m->nmoved - 1] : NULL;
	return last ? last->addr + last->in.length : m->start;
}

static bool has_ended(const struct displacement *m)
{
	return m->nmoved && is_final(&m->moved[m->nmoved - 1].in);
}

static enum reason take_instructions(struct planner *p, struct displacement *m)
{
	while (end_of(m) < m->start + m->covered && !has_ended(m)) {
		if (!read_instruction(p, end_of(m), &m->moved[m->nmoved]))
			return REASON_TOO_SHORT;
		if (!is_movable(&m->moved[m->nmoved++].in))
			return REASON_UNMOVABLE;
	}
	/* What follows a return is free only if it is padding. */
	struct traits *t = &p->survey.traits[p->index];
	uint64_t end = m->start + m->covered;
	if (end_of(m) >= end)
		return REASON_NONE;
	if (t->pad_low != end_of(m) || t->pad_high < end)
		return REASON_TOO_SHORT;
	claim(p, t, (uint32_t)end, t->pad_high);
	return REASON_NONE;
}

/* Moves more instructions if a return or a jump is near, since the stub then needs no jump back. */
static void take_to_the_end(const struct planner *p, struct displacement *m)
{
	size_t needed = m->nmoved;
	while (!has_ended(m) && m->nmoved < MAX_DISPLACED) {
		struct instruction *i = &m->moved[m->nmoved];
		if (!read_instruction(p, end_of(m), i) || !is_movable(&i->in) ||
		    i->addr + i->in.length > m->start + MAX_WHOLE_BYTES ||
		    (is_direct_branch(&i->in) && !is_final(&i->in)))
			break;
		m->nmoved++;
	}
	if (!has_ended(m))
		m->nmoved = needed;
}

/* The branch after b, or the first if b is NULL, that leads into the routine below end; or NULL. */
static const struct branch *next_branch(const struct planner *p, const struct branch *b,
					uint64_t end)
{
	const struct survey *v = &p->survey;
	size_t i = b ? (size_t)(b - v->branches.at) + 1
		     : vec_bisect(each, v->branches, each->to < p->routine->addr);
	return i < v->branches.n && v->branches.at[i].to < end ? &v->branches.at[i] : NULL;
}

/* A jump to the entry is a loop if it is the function's own, and otherwise a tail call. */
static bool is_own(const struct planner *p, const struct branch *b)
{
	return b->routine == p->index ||
	       (b->routine != NO_ROUTINE && p->survey.binary->routines.at[b->routine].is_part &&
		p->survey.traits[b->routine].jumper == p->index + 1);
}

static enum reason divert_branches(struct planner *p, struct displacement *m, bool may_divert)
{
	for (const struct branch *b = NULL; (b = next_branch(p, b, m->start + m->covered));) {
		if (b->to <= m->start && !is_own(p, b))
			continue;
		enum reason why = b->to <= m->start ? REASON_LOOPS : REASON_BRANCHED_INTO;
		if (!is_own(p, b) || p->survey.traits[b->routine].objection ||
		    moved_at(m, b->to) == m->nmoved)
			return why;
		if (b->end > m->start && b->end <= end_of(m))
			continue;
		bool is_short = b->distance_bytes == 1;
		if (!may_divert || m->ndiverted == MAX_DIVERTED || b->distance_bytes == 2)
			return why;
		struct diversion x = {*b, is_short ? claim_pad(p, b->end) : 0};
		if (is_short && !x.pad)
			return why;
		m->diverted[m->ndiverted++] = x;
	}
	return REASON_NONE;
}

/* Whether some way in that cannot be re-aimed leads between the routine's entry and end. */
static bool is_entered_inside(const struct planner *p, uint64_t end)
{
	for (uint64_t at = p->routine->addr + 1; at < end; at++)
		if (marks_at(&p->survey, at) & MARK_FIXED)
			return true;
	return false;
}

static enum reason try_jump(struct planner *p, uint64_t bytes, bool may_divert)
{
	struct displacement m;
	m.routine = p->routine;
	m.start = patch_point(p);
	m.covered = bytes;
	m.pad = m.nmoved = m.ndiverted = p->nclaims = 0;
	enum reason why = take_instructions(p, &m);
	if (!why && is_entered_inside(p, m.start + bytes))
		why = REASON_BRANCHED_INTO;
	if (!why)
		why = divert_branches(p, &m, may_divert);
	if (!why && bytes < JUMP_BYTES && !(m.pad = claim_pad(p, m.start + bytes)))
		why = REASON_TOO_SHORT;
	if (why) {
		give_back(p);
		return why;
	}
	take_to_the_end(p, &m);
	stubs_displace(p->draft, &p->survey, &m);
	return REASON_NONE;
}

/* ---- A call near the entry ---- */

/* Adds to *depth what the instruction pushes. False if it branches, or changes the stack pointer in
 * another way. */
static bool follow(const struct planner *p, const struct instruction *i, uint32_t *depth)
{
	ZydisDecodedInstruction in;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecoderDecodeFull(&p->survey.outlines->decoder, i->bytes, i->in.length, &in, operands);
	if (in.mnemonic == ZYDIS_MNEMONIC_PUSH && in.operand_width == 64) {
		*depth += 8;
		return true;
	}
	for (const ZydisDecodedOperand *o = operands; o < operands + in.operand_count; o++) {
		if (o->type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    !(o->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) ||
		    ZydisRegisterGetLargestEnclosing(in.machine_mode, o->reg.value) !=
			    ZYDIS_REGISTER_RSP)
			continue;
		*depth += (uint32_t)in.raw.imm[0].value.s;
		return in.mnemonic == ZYDIS_MNEMONIC_SUB && in.raw.imm[0].value.s > 0;
	}
	return is_movable(&in) && !is_direct_branch(&in) && !is_final(&in);
}

/* Whether the callee is a routine that must not be changed. Such a one may read the call
 * instruction, or expect something of the flags. */
static bool calls_what_is_left(const struct planner *p, const struct instruction *call)
{
	uint32_t callee = routine_at(p->survey.binary, target_of(&call->in, call->addr));
	return callee != NO_ROUTINE && p->survey.traits[callee].objection;
}

static bool try_call(struct planner *p)
{
	struct instruction i;
	uint32_t depth = 0;
	uint64_t at = p->routine->addr;
	for (int n = 0; n < MAX_BEFORE_CALL && read_instruction(p, at, &i); n++) {
		at += i.in.length;
		if (i.in.mnemonic != ZYDIS_MNEMONIC_CALL) {
			if (!follow(p, &i, &depth))
				return false;
			continue;
		}
		bool is_plain =
			is_direct_branch(&i.in)
				? i.in.length <= JUMP_BYTES + 1 && i.in.raw.imm[0].size == 32
				: is_rip_relative(&i.in) && i.in.length == JUMP_BYTES + 1 &&
					  i.in.raw.modrm.reg == 2;
		if (!is_plain || calls_what_is_left(p, &i) || at > p->routine->addr + HEAD_BYTES ||
		    is_entered_inside(p, at))
			return false;
		for (const struct branch *b = NULL; (b = next_branch(p, b, at));)
			if (b->to != p->routine->addr || is_own(p, b))
				return false;
		stubs_intercept(p->draft, &p->survey, p->routine, &i, depth);
		return true;
	}
	return false;
}

/* ---- All the functions ---- */

static enum reason check_routine(const struct planner *p)
{
	const struct traits *t = &p->survey.traits[p->index];
	if (t->undecodable)
		return REASON_UNDECODABLE;
	if (t->objection)
		return t->objection;
	return t->loops_by_table ? REASON_LOOPS : REASON_NONE;
}

static bool try_otherwise(struct planner *p)
{
	return try_call(p) || !try_jump(p, SHORT_JUMP_BYTES, false) ||
	       !try_jump(p, JUMP_BYTES, true) || !try_jump(p, SHORT_JUMP_BYTES, true);
}

/* Short functions take the padding that follows them before any is used for others. */
void arch_plan(struct binary *s, struct outlines *known, struct draft *d)
{
	struct planner p = {.draft = d};
	survey_create(&p.survey, s, known);
	stubs_begin(d);
	VEC(uint32_t) harder = {0};
	for (p.index = 0; p.index < s->routines.n; p.index++) {
		struct routine *r = &s->routines.at[p.index];
		p.routine = r;
		r->wanted &= !r->is_part && !r->has_hooks;
		r->reason = r->wanted ? r->reason : REASON_NONE;
		if (r->reason || (!r->wanted && r->hook == HOOK_ARC))
			continue;
		r->reason = check_routine(&p);
		if (!r->reason && (r->reason = try_jump(&p, JUMP_BYTES, false)))
			vec_push(harder, p.index);
	}
	vec_each (index, harder) {
		struct routine *r = &s->routines.at[p.index = *index];
		p.routine = r;
		if (try_otherwise(&p))
			r->reason = REASON_NONE;
	}
	vec_each (r, s->routines)
		r->wanted &= !r->reason;
	sort_by_address(d->edits.at, d->edits.n, sizeof *d->edits.at);
	sort_by_address(d->pads.at, d->pads.n, sizeof *d->pads.at);
	d->flags |= p.survey.uses_gs ? PATCH_NEEDS_REGISTER : 0;
	free(harder.at);
	survey_destroy(&p.survey);
}

void draft_destroy(struct draft *d)
{
	free_all(d->stubs.at, d->aims.at, d->counters.at, d->counted.at, d->edits.at, d->ways.at,
		 d->pads.at);
}
