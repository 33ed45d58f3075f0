/* Deciding which routines can be patched without the program being able to tell.
 *
 * A program calls a compiled function and passes its address about, but never reads its bytes. So a
 * routine is changed only if it bears a compiler's marks, and the module's code does nothing else
 * with its address. Nothing here knows a program or a function by name. */
#include "arch/x86_64/survey.h"

/* Rules out any change to a routine's code or to the padding after it. */
static void protect(struct survey *v, size_t index, enum reason why)
{
	struct traits *t = &v->traits[index];
	t->objection = t->objection ? t->objection : why;
	t->pad_high = t->pad_low;
}

static void protect_span(struct survey *v, uint64_t low, uint64_t high)
{
	const struct binary *s = v->binary;
	size_t i = routines_up_to(s, low);
	if (i && low < MAX(s->routines.at[i - 1].addr + s->routines.at[i - 1].size,
			   v->traits[i - 1].pad_high))
		i--;
	/* Routines that an earlier span has protected are skipped in one step. */
	while (i < s->routines.n && s->routines.at[i].addr < high) {
		size_t next = MAX(i + 1, v->traits[i].span_end);
		protect(v, i, REASON_READ);
		v->traits[i].span_end = (uint32_t)MAX(next, routines_up_to(s, high - 1));
		i = next;
	}
}

static bool is_entry(const struct binary *s, uint64_t addr)
{
	uint32_t index = routine_at(s, addr);
	return index != NO_ROUTINE && s->routines.at[index].addr == addr;
}

/* ---- Addresses that are used as data's are ---- */

/* Whether addr is where some code ends and none begins, so that it can only serve as a limit. */
static bool is_limit(const struct survey *v, uint64_t addr)
{
	const struct binary *s = v->binary;
	size_t n = routines_up_to(s, addr);
	if (!n || routine_at(s, addr) != NO_ROUTINE)
		return false;
	return addr == s->routines.at[n - 1].addr + s->routines.at[n - 1].size ||
	       addr < v->traits[n - 1].pad_high || addr == v->high;
}

/* A function takes the addresses of its own labels, which may be in its cold part or at its end. */
static bool is_own_label(const struct survey *v, const struct use *u)
{
	const struct binary *s = v->binary;
	size_t n = routines_up_to(s, u->addr);
	if (!n || s->routines.at[n - 1].addr == u->addr)
		return n && s->routines.at[n - 1].is_part;
	const struct routine *r = &s->routines.at[n - 1];
	bool related = n - 1 == u->routine || r->is_part || s->routines.at[u->routine].is_part;
	return related && u->addr <= r->addr + r->size && u->addr != v->high;
}

/* Protects the code that one routine treats as data; uses are that routine's, sorted by address.
 * Two kinds of span are protected whole. One ends at a limit, and starts at an earlier address that
 * is read, or else at the address taken just before. The other runs from an address that is read to
 * the next one taken. */
static void weigh_uses(struct survey *v, const struct use *uses, size_t n)
{
	const struct binary *s = v->binary;
	const struct use *before = NULL, *read = NULL;
	for (const struct use *u = uses; u < uses + n; u++) {
		uint32_t index = routine_at(s, u->addr);
		if (u->kind == USE_SPAN) {
			protect_span(v, u->addr, u->end);
		} else if (u->kind == USE_NAMED) {
			/* Code that reads relative to itself may be a template, whose copy will
			 * have data there. */
			if (index != NO_ROUTINE || is_limit(v, u->addr))
				protect(v, u->routine, REASON_FOREIGN);
		} else if (u->kind == USE_READ && u->addr < v->low) {
			protect_span(v, 0, v->high);
		} else if (u->kind != USE_TAKEN && index != NO_ROUTINE) {
			protect(v, index, REASON_READ);
			read = read || u->kind != USE_READ || index == u->routine ? read : u;
		} else if (u->kind == USE_TAKEN && !is_own_label(v, u)) {
			if (index != NO_ROUTINE && !is_entry(s, u->addr))
				protect(v, index, REASON_READ);
			if (before && is_limit(v, u->addr))
				protect_span(v, read ? read->addr : before->addr, u->addr);
			else if (before && read && before->addr == read->addr)
				protect_span(v, read->addr, u->addr);
			before = index != NO_ROUTINE || u->addr <= v->low ? u : before;
		}
	}
}

static int compare_uses(const void *left, const void *right)
{
	const struct use *a = left, *b = right;
	return a->routine != b->routine ? ORDER(a->routine, b->routine)
	       : a->addr != b->addr     ? ORDER(a->addr, b->addr)
					: ORDER(a->kind, b->kind);
}

/* What cannot all be decoded may be data, so what it seems to do is not believed. */
static void weigh_all_uses(struct survey *v)
{
	struct use *uses = v->uses.at;
	vec_sort(v->uses, compare_uses);
	for (size_t first = 0, end = 0; first < v->uses.n; first = end) {
		while (end < v->uses.n && uses[end].routine == uses[first].routine)
			end++;
		if (!v->traits[uses[first].routine].undecodable)
			weigh_uses(v, uses + first, end - first);
	}
}

/* ---- The shape of one routine ---- */

static bool decode_at(const struct survey *v, uint64_t addr, uint64_t end, struct outlined *i)
{
	struct machine_code code = code_at(v, addr);
	return addr < end &&
	       outlines_decode(v->outlines, code.bytes, MIN(code.size, end - addr), addr, i);
}

/* Whether the code at start is room kept for a tracer or a live patch: no-ops that do not align a
 * loop, or a jump over some no-ops. */
static bool is_sled(const struct survey *v, uint64_t start, uint64_t end)
{
	struct outlined i;
	uint64_t at = start, skips_to = 0;
	if (decode_at(v, at, end, &i) && i.o.mnemonic == ZYDIS_MNEMONIC_JMP &&
	    (i.o.is & IS_DIRECT) && i.o.length == SHORT_JUMP_BYTES) {
		skips_to = referent_of(&i);
		at += i.o.length;
	}
	while (at != skips_to && decode_at(v, at, end, &i) && i.o.mnemonic == ZYDIS_MNEMONIC_NOP)
		at += i.o.length;
	return at >= start + JUMP_BYTES &&
	       (skips_to ? at == skips_to : !(marks_at(v, at) & MARK_JUMPED));
}

/* Whether the code at an entry tests flags that it has not set. Counting changes the flags, and no
 * compiled function expects anything of them. */
static bool expects_flags(const struct survey *v, uint64_t at, uint64_t end)
{
	enum { LOOK_AHEAD = 16 };
	struct outlined i;
	for (int n = 0; n < LOOK_AHEAD && decode_at(v, at, end, &i); n++, at += i.o.length) {
		if (i.o.is & TESTS_FLAGS)
			return true;
		if ((i.o.is & (IS_FINAL | WRITES_FLAGS)) || i.o.mnemonic == ZYDIS_MNEMONIC_CALL)
			break;
	}
	return false;
}

static void weigh_shape(struct survey *v, size_t index)
{
	const struct routine *r = &v->binary->routines.at[index];
	const struct traits *t = &v->traits[index];
	uint64_t at = r->addr, end = r->addr + r->size;
	struct outlined i;
	if (decode_at(v, at, end, &i) && i.o.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
		at += i.o.length;
	if (is_sled(v, at, end)) {
		protect(v, index, REASON_REWRITTEN);
		if (index) /* the room may begin before the entry */
			v->traits[index - 1].pad_high = t[-1].pad_low;
	}
	/* This looks like an entry of a runtime's own linkage table, which the runtime finds from a
	 * return address and reads. */
	if (decode_at(v, at, end, &i) && i.o.mnemonic == ZYDIS_MNEMONIC_JMP &&
	    (i.o.is & IS_RIP_RELATIVE) && (!r->is_described || at + i.o.length < end))
		protect(v, index, REASON_FOREIGN);
	if ((marks_at(v, r->addr) & marks_at(v, end) & MARK_TAKEN) && !is_entry(v->binary, end) &&
	    t->ends_finally && !t->jumps_indirectly)
		protect(v, index, REASON_READ);
	bool keeps_flags = t->returns && (marks_at(v, r->addr) & MARK_KEEPS_FLAGS);
	if (!r->is_part && (t->calls_itself_inside || keeps_flags || expects_flags(v, at, end)))
		protect(v, index, REASON_ODD_ENTRY);
}

/* ---- Code without unwind rules ---- */

/* The ABI has compilers write unwind rules. If most of a module lacks them, its compiler was told
 * to leave them out, so their absence is no sign of hand-written code. */
static bool was_built_without_rules(const struct binary *s)
{
	uint64_t bytes[2] = {0};
	vec_each (r, s->routines)
		bytes[r->is_described] += r->is_loaders ? 0 : r->size;
	return bytes[false] > 4 * bytes[true];
}

static bool is_vouched_for(const struct routine *r)
{
	return r->is_described || r->is_loaders;
}

/* Consecutive routines without unwind rules may be one block of foreign code, all of it reached
 * from any one address. So if one of them is suspect, all are protected. */
static void weigh_undescribed(struct survey *v)
{
	const struct binary *s = v->binary;
	uint8_t telling = MARK_LABEL | (was_built_without_rules(s) ? 0 : MARK_TAKEN);
	for (size_t first = 0, end; first < s->routines.n; first = end + 1) {
		bool foreign = false;
		for (end = first; end < s->routines.n && !is_vouched_for(&s->routines.at[end]);
		     end++) {
			const struct routine *r = &s->routines.at[end];
			foreign |= v->traits[end].undecodable;
			for (uint64_t at = r->addr; !foreign && at < r->addr + r->size; at++)
				foreign = marks_at(v, at) & telling;
		}
		for (size_t i = first; foreign && i < end; i++)
			protect(v, i, REASON_FOREIGN);
	}
}

void survey_weigh(struct survey *v)
{
	if (!v->binary->has_run)
		weigh_all_uses(v);
	for (size_t i = 0; i < v->binary->routines.n; i++)
		weigh_shape(v, i);
	weigh_undescribed(v);
}
