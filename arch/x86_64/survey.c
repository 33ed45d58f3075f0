/* One pass over all of a module's x86-64 code. Whatever might lead into a function is assumed
 * to. */
#include "arch/x86_64/watch.h"
#include "util/cursor.h"

enum { MAX_TABLE_ENTRIES = 1 << 16 };

/* The routine being decoded. */
struct pass {
	struct survey *survey;
	uint32_t index; /* NO_ROUTINE between them */
	uint64_t start, end;
	VEC(uint64_t) tables; /* addresses that it takes */
	uint64_t work_end;    /* of its last instruction that is no padding */
	bool jumps_indirectly, uses_gs, failed, is_final;
	VEC(struct branch) crossings; /* jumps from one routine to another, so far */
	uint64_t thread_start;        /* the routine whose callers get HOOK_THREAD, or 0 */
};

static struct machine_code rest_of(const struct machine_code *all, size_t n, uint64_t addr)
{
	for (const struct machine_code *c = all; n && c < all + n; c++)
		if (addr - c->addr < c->size)
			return (struct machine_code){c->layout, addr, c->bytes + (addr - c->addr),
						     c->size - (addr - c->addr)};
	return (struct machine_code){0};
}

struct machine_code code_at(const struct survey *v, uint64_t addr)
{
	return rest_of(v->binary->code.at, v->binary->code.n, addr);
}

struct machine_code constants_at(const struct survey *v, uint64_t addr)
{
	return rest_of(v->binary->constants.at, v->binary->constants.n, addr);
}

size_t routines_up_to(const struct binary *s, uint64_t addr)
{
	return vec_bisect(routine, s->routines, routine->addr <= addr);
}

uint32_t routine_at(const struct binary *s, uint64_t addr)
{
	size_t n = routines_up_to(s, addr);
	const struct routine *r = n ? &s->routines.at[n - 1] : NULL;
	return r && addr - r->addr < r->size ? (uint32_t)n - 1 : NO_ROUTINE;
}

static void note_call(struct pass *p, uint64_t target)
{
	struct binary *s = p->survey->binary;
	if (p->index == NO_ROUTINE)
		return;
	p->survey->traits[p->index].calls_itself_inside |= target > p->start && target < p->end;
	vec_each (hook, s->hooks)
		s->routines.at[p->index].has_hooks |= *hook == target;
	if (target && target == p->thread_start)
		s->routines.at[p->index].hook = HOOK_THREAD;
}

static void note_jump(struct pass *p, const struct outlined *i)
{
	struct survey *v = p->survey;
	uint64_t target = referent_of(i);
	if (target < v->low || target >= v->high)
		return;
	struct branch b = {(uint32_t)target, (uint32_t)(i->addr + i->o.length), p->index,
			   i->o.immediate_bytes};
	mark(v, target, MARK_JUMPED);
	if (marks_at(v, target) & MARK_HEAD)
		vec_push(v->branches, b);
	if (p->index == NO_ROUTINE || (target >= p->start && target < p->end))
		return;
	vec_push(p->crossings, b);
	uint32_t other = routine_at(v->binary, target);
	if (other != NO_ROUTINE) {
		v->traits[other].jumper = p->index + 1;
		v->traits[other].by_condition |= i->o.mnemonic != ZYDIS_MNEMONIC_JMP;
	}
}

/* It looks only at the displacement's last byte, and has no branch, as half of all code would take
 * it either way. */
static bool is_below_stack(const struct outlined *i)
{
	size_t last = MAX(i->o.displacement_at + i->o.displacement_bytes, 1) - 1;
	return ((i->o.is & IS_ON_STACK) != 0) & (i->bytes[last] >> 7);
}

static void note_operands(struct pass *p, const struct outlined *i)
{
	struct survey *v = p->survey;
	bool is_lea = i->o.mnemonic == ZYDIS_MNEMONIC_LEA;
	if (i->o.is & IS_RIP_RELATIVE) {
		uint64_t target = referent_of(i);
		/* Code that is read as data must stay as it is, even at a function's entry. */
		mark(v, target, MARK_TAKEN);
		mark(v, target + !is_lea, MARK_TAKEN);
		if (is_lea)
			vec_push(p->tables, target);
		else if (i->o.mnemonic == ZYDIS_MNEMONIC_CALL)
			note_call(p, target);
	} else if (!v->binary->layout->relocatable) {
		mark(v, immediate_of(i), MARK_TAKEN);
		mark(v, displacement_of(i), MARK_TAKEN);
	}
	if (is_below_stack(i) && p->index != NO_ROUTINE)
		v->traits[p->index].uses_red_zone = true;
	p->jumps_indirectly |= i->o.mnemonic == ZYDIS_MNEMONIC_JMP;
	p->uses_gs |= (i->o.is & USES_GS) != 0;
}

/* A switch in position-independent code is a table of offsets from the table itself. Its length is
 * not known, so it is read for as long as it leads to code. */
static void read_table(struct pass *p, uint64_t table)
{
	struct survey *v = p->survey;
	struct machine_code rest = rest_of(v->binary->data.at, v->binary->data.n, table);
	rest = rest.size ? rest : code_at(v, table);
	struct cursor c = cur_make(rest.bytes ? rest.bytes : (const uint8_t *)"", rest.size, false);
	for (size_t i = 0; i < MAX_TABLE_ENTRIES && cur_left(&c) >= 4; i++) {
		uint64_t target = table + (uint64_t)(int32_t)cur_u32(&c);
		bool own = target >= p->start && target <= p->end;
		uint32_t other = own ? p->index : routine_at(v->binary, target);
		if (!own && (other == NO_ROUTINE || (v->binary->routines.at[other].is_named &&
						     !v->binary->routines.at[other].is_part)))
			return;
		mark(v, target, MARK_TABLED);
		if (target == p->start && p->index != NO_ROUTINE)
			v->traits[p->index].loops_by_table = true;
	}
}

static void decode(struct pass *p, uint32_t index, uint64_t start, uint64_t end)
{
	struct survey *v = p->survey;
	struct machine_code code = code_at(v, start);
	p->index = index;
	p->start = start;
	p->end = end;
	p->tables.n = 0;
	p->jumps_indirectly = p->uses_gs = p->failed = p->is_final = false;
	struct watch watch = {v, .routine = index};
	size_t size = MIN(code.size, end - start);
	for (size_t at = 0; at < size;) {
		struct outlined i;
		if (!outlines_decode(v->outlines, code.bytes + at, size - at, start + at, &i)) {
			p->failed = true;
			at++;
			continue;
		}
		if (!(i.o.is & IS_DIRECT)) {
			note_operands(p, &i);
		} else if (i.o.mnemonic == ZYDIS_MNEMONIC_CALL) {
			mark(v, referent_of(&i), MARK_CALLED);
			note_call(p, referent_of(&i));
		} else {
			note_jump(p, &i);
		}
		if (index != NO_ROUTINE) {
			if (is_worth_watching(&watch, &i.o))
				watch_instruction(&watch, &i);
			v->traits[index].returns |= i.o.mnemonic == ZYDIS_MNEMONIC_RET;
		}
		at += i.o.length;
		if (!(i.o.is & IS_FILLER)) {
			p->is_final = i.o.is & IS_FINAL;
			p->work_end = start + at;
		}
	}
	for (size_t i = 0; p->jumps_indirectly && i < p->tables.n; i++)
		read_table(p, p->tables.at[i]);
}

/* Whether the bytes are only padding: no-ops or traps, or between sections zeros. */
static bool is_padding(const struct survey *v, uint64_t start, uint64_t end)
{
	struct machine_code code = code_at(v, start);
	struct outlined i;
	if (!code.bytes || end - start > code.size)
		return false;
	while (end > start && !code.bytes[end - start - 1] && !code.bytes[0])
		end--;
	for (size_t at = 0; at < end - start; at += i.o.length)
		if (!outlines_decode(v->outlines, code.bytes + at, end - start - at, start + at,
				     &i) ||
		    !(i.o.is & IS_FILLER))
			return false;
	return true;
}

/* What lies between routines may be code without a name, and jump into them. */
static void decode_between(struct pass *p, uint64_t start, uint64_t end)
{
	vec_each (code, p->survey->binary->code)
		if (MAX(start, code->addr) < MIN(end, code->addr + code->size))
			decode(p, NO_ROUTINE, MAX(start, code->addr),
			       MIN(end, code->addr + code->size));
}

static void decode_all(struct pass *p)
{
	struct survey *v = p->survey;
	const struct binary *s = v->binary;
	decode_between(p, v->low, s->routines.n ? s->routines.at[0].addr : v->high);
	for (uint32_t i = 0; i < s->routines.n; i++) {
		struct routine *r = &s->routines.at[i];
		uint64_t end = r->addr + r->size,
			 next = i + 1 < s->routines.n ? r[1].addr : v->high;
		decode(p, i, r->addr, end);
		v->traits[i].undecodable = p->failed;
		v->traits[i].ends_finally = p->is_final;
		v->traits[i].jumps_indirectly = p->jumps_indirectly;
		v->uses_gs |= p->uses_gs && !p->failed && !r->is_part;
		if (!is_padding(v, end, next)) {
			decode_between(p, end, next);
		} else if (p->is_final && !p->failed) {
			/* A symbol with no size of its own reaches over its padding. */
			r->size = p->work_end - r->addr;
			v->traits[i].pad_low = (uint32_t)p->work_end;
			v->traits[i].pad_high = (uint32_t)next;
		}
	}
}

/* Marks the unnamed routines that are really cold parts of other functions. Their unwind rules may
 * look like a function's, so they are told by how they are entered and left. */
static void find_parts(struct pass *p)
{
	struct survey *v = p->survey;
	struct binary *s = v->binary;
	vec_each (b, p->crossings) {
		uint32_t other = routine_at(s, b->to);
		v->traits[b->routine].rejoins |= other != NO_ROUTINE &&
						 !s->routines.at[other].is_part &&
						 b->to != s->routines.at[other].addr;
	}
	for (size_t i = 0; i < s->routines.n; i++) {
		struct routine *r = &s->routines.at[i];
		const struct traits *t = &v->traits[i];
		uint8_t marks = marks_at(v, r->addr);
		bool by_jump =
			t->by_condition || t->rejoins || t->uses_red_zone || (marks & MARK_TABLED);
		if (!r->is_named && !(marks & MARK_CALLED))
			r->is_part |= marks & MARK_TAKEN ? t->rejoins && t->jumper : by_jump;
	}
}

static void trim_padding(struct survey *v)
{
	for (struct traits *t = v->traits; t < v->traits + v->binary->routines.n; t++)
		for (uint32_t at = t->pad_low; at < t->pad_high; at++)
			if (marks_at(v, at) & (MARK_FIXED | MARK_JUMPED))
				t->pad_high = at;
}

void sort_by_address(void *items, size_t n, size_t size)
{
	struct keyed *order = mem_resize(NULL, n, sizeof *order);
	uint8_t *copy = mem_resize(NULL, n, size);
	for (size_t i = 0; i < n; i++) {
		memcpy(copy + i * size, (uint8_t *)items + i * size, size);
		order[i] = (struct keyed){*(uint32_t *)((uint8_t *)items + i * size), i};
	}
	sort_keyed(order, n);
	for (size_t i = 0; i < n; i++)
		memcpy((uint8_t *)items + i * size, copy + order[i].value * size, size);
	free(copy);
	free(order);
}

void survey_create(struct survey *v, struct binary *s, struct outlines *known)
{
	*v = (struct survey){s, known, .low = UINT64_MAX};
	vec_each (code, s->code) {
		v->low = MIN(v->low, code->addr);
		v->high = MAX(v->high, code->addr + code->size);
	}
	v->low = MIN(v->low, v->high);
	v->marks = mem_zero(v->high - v->low, 1);
	v->traits = mem_zero(s->routines.n, sizeof *v->traits);
	struct pass p = {.survey = v};
	vec_each (r, s->routines) {
		for (uint64_t at = 0; at < MIN(r->size, HEAD_BYTES); at++)
			mark(v, r->addr + at, MARK_HEAD);
		mark(v, r->addr, MARK_EDGE);
		mark(v, r->addr + r->size, MARK_EDGE);
		p.thread_start = r->hook == HOOK_THREAD ? r->addr : p.thread_start;
	}
	vec_each (pointer, s->pointers)
		mark(v, *pointer, MARK_TAKEN);
	vec_each (label, s->labels)
		mark(v, *label, MARK_LABEL);
	vec_each (code, s->code)
		mark(v, code->addr, MARK_EDGE);
	decode_all(&p);
	find_parts(&p);
	survey_weigh(v);
	trim_padding(v);
	sort_by_address(v->branches.at, v->branches.n, sizeof *v->branches.at);
	free(p.tables.at);
	free(p.crossings.at);
}

void survey_destroy(struct survey *v)
{
	free_all(v->marks, v->traits, v->branches.at, v->uses.at);
}
