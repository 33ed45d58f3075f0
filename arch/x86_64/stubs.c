/* The stubs' machine code. A stub uses no general register, since a compiler may keep values in any
 * of them across a call of a function that it knows. A thread's counters are reached through %gs,
 * which Linux programs leave alone. A stub for arcs instead saves the two registers that it needs,
 * and finds its counter by a shortcut; see struct shortcuts. */
#include "arch/x86_64/stubs.h"

#ifdef __x86_64__
#include <asm/prctl.h>
#endif
#include <sys/syscall.h>
#include <unistd.h>

enum {
	LINE_BYTES = 64,
	TRAP = 0xCC,
	CALL = 0xE8,
	JUMP = 0xE9,
	SHORT_JUMP = 0xEB,
	WORD = 8,
	NO_OP = 0x90,
	PUSH_RAX = 0x50,
	PUSH_RCX = 0x51,
	POP_RAX = 0x58,
	POP_RCX = 0x59,
	MISS_BYTES = 10,
	COUNT_BYTES = 10,
};

#define PUT(d, ...) put(d, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static uint32_t here(const struct draft *d)
{
	return (uint32_t)d->stubs.n;
}

static void put(struct draft *d, const uint8_t *bytes, size_t n)
{
	for (size_t i = 0; i < n; i++)
		vec_push(d->stubs, bytes[i]);
}

static void store(uint8_t *at, uint64_t value)
{
	for (int i = 0; i < 4; i++)
		at[i] = (uint8_t)(value >> 8 * i);
}

static void put_number(struct draft *d, uint64_t value)
{
	PUT(d, 0, 0, 0, 0);
	store(d->stubs.at + here(d) - 4, value);
}

static void put_distance_to_module(struct draft *d, uint64_t target)
{
	vec_push(d->aims, here(d));
	put_number(d, target - (here(d) + 4));
}

/* Records that the stub code written from now on stands for the function's code at origin. */
static void lead_back(struct draft *d, uint64_t origin, uint16_t pushed, uint8_t kind)
{
	const struct way_back *last = d->ways.n ? &d->ways.at[d->ways.n - 1] : NULL;
	if (last && last->kind == kind && last->pushed == pushed &&
	    way_origin(last, here(d)) == origin)
		return;
	vec_push(d->ways, (struct way_back){here(d), (uint32_t)origin, pushed, kind, 0});
}

void stubs_begin(struct draft *d)
{
	while (here(d) < HOOKS * WORD)
		PUT(d, 0);
}

/* Stubs lie end to end, to fill few cache lines and pages. This adds padding only if the size bytes
 * that start after the next skipped ones would otherwise take two lines where one will do. */
static void keep_in_one_line(struct draft *d, size_t skipped, size_t size)
{
	while (size <= LINE_BYTES && (here(d) + skipped) % LINE_BYTES + size > LINE_BYTES)
		PUT(d, TRAP);
}

static void call_hook(struct draft *d, enum hook hook)
{
	PUT(d, 0xFF, 0x15); /* call *slot(%rip) */
	put_number(d, (uint64_t)hook * WORD - (here(d) + 4));
}

static void put_counter_offset(struct draft *d)
{
	vec_push(d->counters, here(d));
	put_number(d, 0);
}

/* Where a probe goes when it misses. The hook knows the function by its own return address. The
 * distance of the last jump is left for put_probe. */
static void put_miss(struct draft *d)
{
	PUT(d, POP_RCX, POP_RAX);
	call_hook(d, HOOK_ARC);
	PUT(d, SHORT_JUMP, 0);
}

/* Counts an arc by its shortcut. The function's return address is on top of the stack. */
static void put_probe(struct draft *d, uint32_t miss)
{
	PUT(d, PUSH_RAX, PUSH_RCX);
	PUT(d, 0x0F, 0xB7, 0x4C, 0x24, 2 * WORD);         /* movzwl 16(%rsp), %ecx */
	PUT(d, 0x64, 0x48, 0x8B, 0x04, 0x25, 0, 0, 0, 0); /* movq %fs:self, %rax */
	PUT(d, 0x48, 0x8B, 0x40, THREAD_SHORTCUTS);       /* movq shortcuts(%rax), %rax */
	PUT(d, 0x48, 0x03, 0x84, 0xC8);                   /* addq entry(%rax,%rcx,8), %rax */
	put_counter_offset(d);
	PUT(d, 0x48, 0x8B, 0x4C, 0x24, 2 * WORD);                  /* movq 16(%rsp), %rcx */
	PUT(d, 0x48, 0x39, 0x48, offsetof(struct counter, from));  /* cmpq %rcx, from(%rax) */
	PUT(d, 0x75, (uint8_t)(miss - (here(d) + 2)));             /* jne miss */
	PUT(d, 0x48, 0xFF, 0x40, offsetof(struct counter, count)); /* incq count(%rax) */
	PUT(d, POP_RCX, POP_RAX);
	d->stubs.at[miss + MISS_BYTES - 1] = (uint8_t)(here(d) - (miss + MISS_BYTES));
}

/* Starts a stub with the code that counts a call of r, and returns its entry. The function's return
 * address is above bytes up the stack. About rest bytes of the stub are to follow.
 *
 * A sample shows the instruction after the one that took the time, so the counting ends with an
 * instruction that takes none. */
static uint32_t put_counting(struct draft *d, const struct survey *v, const struct routine *r,
			     uint64_t origin, uint16_t pushed, uint32_t above, size_t rest)
{
	bool arcs = r->wanted && v->binary->arcs;
	uint16_t with_copy = above ? pushed + WORD : pushed;
	keep_in_one_line(d, arcs ? MISS_BYTES : 0, (arcs ? PROBE_BYTES : COUNT_BYTES) + rest);
	uint32_t miss = here(d);
	if (arcs) {
		lead_back(d, origin, with_copy, WAY_MISSES);
		put_miss(d);
	}
	uint32_t entry = here(d);
	if (!arcs || above || r->hook != HOOK_ARC)
		lead_back(d, origin, pushed, WAY_COUNTS);
	if (r->hook != HOOK_ARC) {
		call_hook(d, r->hook);
		d->flags |= 1U << r->hook;
	}
	if (!r->wanted)
		return entry;
	vec_push(d->counted, (uint32_t)r->addr);
	if (!arcs) {
		PUT(d, 0x65, 0x48, 0xFF, 0x04, 0x25); /* incq %gs:offset */
		put_counter_offset(d);
		PUT(d, NO_OP);
		return entry;
	}
	if (above) {
		PUT(d, 0xFF, 0xB4, 0x24); /* pushq above(%rsp) */
		put_number(d, above);
	}
	lead_back(d, origin, with_copy, WAY_PROBES);
	put_probe(d, miss);
	if (above)
		PUT(d, 0x48, 0x83, 0xC4, WORD); /* addq $8, %rsp */
	return entry;
}

/* ---- Edits ---- */

static struct edit *add_edit(struct draft *d, const struct survey *v, uint64_t at, uint8_t size)
{
	struct edit edit = {(uint32_t)at, .size = size};
	memcpy(edit.before, code_at(v, at).bytes, size);
	vec_push(d->edits, edit);
	return &d->edits.at[d->edits.n - 1];
}

static void aim(struct edit *edit, uint32_t stub)
{
	edit->aimed = true;
	store(edit->bytes + edit->size - 4, stub - (edit->at + edit->size));
}

static void add_jump(struct draft *d, const struct survey *v, uint64_t at, uint32_t stub)
{
	struct edit *edit = add_edit(d, v, at, JUMP_BYTES);
	edit->bytes[0] = JUMP;
	aim(edit, stub);
}

/* Aims the short branch in edit at pad, and puts there a long jump to the stub. */
static void add_pad(struct draft *d, const struct survey *v, struct edit *edit, uint64_t pad,
		    uint64_t origin, uint32_t stub)
{
	edit->bytes[edit->size - 1] = (uint8_t)(pad - (edit->at + edit->size));
	add_jump(d, v, pad, stub);
	vec_push(d->pads, (struct way_back){(uint32_t)pad, (uint32_t)origin, 0, WAY_JUMPS, 0});
}

/* ---- Displacing ---- */

size_t moved_at(const struct displacement *m, uint64_t addr)
{
	size_t i = 0;
	while (i < m->nmoved && m->moved[i].addr != MAX(addr, m->start))
		i++;
	return i;
}

static void copy_plain(struct draft *d, const struct instruction *from)
{
	const ZydisDecodedInstruction *in = &from->in;
	uint32_t start = here(d);
	put(d, from->bytes, in->length);
	if (!is_rip_relative(in))
		return;
	vec_push(d->aims, start + in->raw.disp.offset);
	store(d->stubs.at + start + in->raw.disp.offset, target_of(in, from->addr) - here(d));
}

/* Copies a branch in its long form. Returns true if it leads into the overwritten code, in which
 * case the caller must fill in the distance. */
static bool copy_branch(struct draft *d, const struct displacement *m,
			const struct instruction *from)
{
	uint64_t target = target_of(&from->in, from->addr);
	if (from->in.mnemonic == ZYDIS_MNEMONIC_JMP)
		PUT(d, JUMP);
	else
		PUT(d, 0x0F, 0x80 | (from->in.opcode & 0x0F));
	bool inner = target >= m->routine->addr && target < m->start + m->covered;
	if (inner)
		put_number(d, 0);
	else
		put_distance_to_module(d, target);
	return inner;
}

/* Copies the displaced instructions. Sets copies[i] to the offset of each copy, and copies[nmoved]
 * to where the last ends. */
static void copy_moved(struct draft *d, const struct displacement *m, uint32_t *copies)
{
	bool inner[MAX_DISPLACED] = {false};
	for (size_t i = 0; i < m->nmoved; i++) {
		const struct instruction *from = &m->moved[i];
		copies[i] = here(d);
		lead_back(d, from->addr, 0, WAY_COPIES);
		if (is_direct_branch(&from->in))
			inner[i] = copy_branch(d, m, from);
		else
			copy_plain(d, from);
	}
	copies[m->nmoved] = here(d);
	for (size_t i = 0; i < m->nmoved; i++) {
		if (!inner[i])
			continue;
		size_t to = moved_at(m, target_of(&m->moved[i].in, m->moved[i].addr));
		store(d->stubs.at + copies[i + 1] - 4, copies[to] - copies[i + 1]);
	}
	const struct instruction *last = &m->moved[m->nmoved - 1];
	if (is_final(&last->in))
		return;
	lead_back(d, last->addr + last->in.length, 0, WAY_COPIES);
	PUT(d, JUMP);
	put_distance_to_module(d, last->addr + last->in.length);
}

static size_t bytes_of_copies(const struct displacement *m)
{
	size_t bytes = is_final(&m->moved[m->nmoved - 1].in) ? 0 : JUMP_BYTES;
	for (const struct instruction *i = m->moved; i < m->moved + m->nmoved; i++)
		bytes += is_direct_branch(&i->in) ? JUMP_BYTES + !is_final(&i->in) : i->in.length;
	return bytes;
}

void stubs_displace(struct draft *d, const struct survey *v, const struct displacement *m)
{
	uint32_t stub = put_counting(d, v, m->routine, m->start, 0, 0, bytes_of_copies(m));
	uint32_t copies[MAX_DISPLACED + 1];
	copy_moved(d, m, copies);
	if (m->pad) {
		struct edit *edit = add_edit(d, v, m->start, SHORT_JUMP_BYTES);
		edit->bytes[0] = SHORT_JUMP;
		add_pad(d, v, edit, m->pad, m->start, stub);
	} else {
		add_jump(d, v, m->start, stub);
	}
	for (const struct diversion *x = m->diverted; x < m->diverted + m->ndiverted; x++) {
		const struct branch *b = &x->branch;
		struct edit *edit = add_edit(d, v, b->end - b->distance_bytes, b->distance_bytes);
		if (x->pad)
			add_pad(d, v, edit, x->pad, b->to, copies[moved_at(m, b->to)]);
		else
			aim(edit, copies[moved_at(m, b->to)]);
	}
}

void stubs_intercept(struct draft *d, const struct survey *v, const struct routine *r,
		     const struct instruction *call, uint32_t depth)
{
	enum { HARMLESS_PREFIX = 0x67 };
	uint32_t stub = put_counting(d, v, r, call->addr, WORD, depth + WORD, call->in.length);
	lead_back(d, call->addr, WORD, WAY_JUMPS);
	if (is_direct_branch(&call->in))
		PUT(d, JUMP);
	else
		PUT(d, 0xFF, 0x25); /* jmp *slot(%rip) */
	put_distance_to_module(d, target_of(&call->in, call->addr));

	struct edit *edit = add_edit(d, v, call->addr, call->in.length);
	edit->bytes[0] = HARMLESS_PREFIX;
	edit->bytes[edit->size - JUMP_BYTES] = CALL;
	aim(edit, stub);
}

bool arch_has_counter_register(void)
{
#ifdef __x86_64__
	return syscall(SYS_arch_prctl, ARCH_SET_GS, 0L) == 0;
#else
	return false;
#endif
}
