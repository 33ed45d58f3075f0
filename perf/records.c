/* The fields of perf records. Which of them a record has is chosen by its event's sample_type. */
#include <elf.h>

#include "perf/perf.h"

/* Newer than some of the kernel headers that prof builds with. */
#define BRANCH_HW_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)

/* What perf record asks for by default, with or without the period. The compiler makes a copy of
 * the decoding for it, which has few tests. */
#define USUAL_FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

static bool is_usual(uint64_t sample_type)
{
	return (sample_type & ~(uint64_t)PERF_SAMPLE_PERIOD) == USUAL_FIELDS;
}

/* A word of a record, given the fields between it and the record's start, or else its end. */
static inline uint64_t word_after(const struct perf_record *r, uint64_t fields, bool from_end)
{
	struct cursor c = perf_body(r);
	uint64_t bytes = 0;
	for (; fields; fields &= fields - 1)
		bytes += 8;
	cur_seek(&c, from_end ? c.size - bytes - 8 : bytes);
	return cur_u64(&c);
}

uint64_t perf_record_time(const struct perf_record *r, const struct perf_layout *l)
{
	uint64_t type = l->sample_type;
	if (r->type == PERF_RECORD_SAMPLE && is_usual(type))
		return word_after(r, PERF_SAMPLE_IP | PERF_SAMPLE_TID, false);
	if (!(type & PERF_SAMPLE_TIME))
		return 0;
	if (r->type == PERF_RECORD_SAMPLE)
		return word_after(
			r, type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID),
			false);
	type &= PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
	return l->sample_id_all ? word_after(r, type, true) : 0;
}

uint64_t perf_record_id(const struct perf_record *r, const struct perf_layout *l)
{
	uint64_t type = l->sample_type;
	bool sample = r->type == PERF_RECORD_SAMPLE;
	if (!(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) || (!sample && !l->sample_id_all))
		return 0;
	uint64_t between =
		sample ? PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
		       : PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	return word_after(r, type & PERF_SAMPLE_IDENTIFIER ? 0 : type & between, !sample);
}

static inline uint64_t optional(struct cursor *c, bool present, uint64_t otherwise)
{
	return present ? cur_u64(c) : otherwise;
}

/* A count, and that many items. The count is capped so that the product cannot wrap. */
static struct cursor array(struct cursor *c, uint64_t count, uint64_t item_bytes)
{
	return cur_part(c, MIN(count, UINT32_MAX) * item_bytes);
}

/* The counters of a group come out as one array: value, then id and losses if asked for. */
static struct cursor take_values(struct cursor *c, uint64_t format)
{
	uint64_t times = format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
	uint64_t times_bytes = 8ULL * (unsigned)__builtin_popcountll(times);
	uint64_t each =
		8 + 8ULL * (unsigned)__builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST));
	if (!(format & PERF_FORMAT_GROUP)) {
		cur_bytes(c, times_bytes + each);
		return (struct cursor){0};
	}
	uint64_t count = cur_u64(c);
	cur_bytes(c, times_bytes);
	return array(c, count, each);
}

static bool take_variable_fields(struct cursor rest, const struct perf_layout *l,
				 struct perf_sample *s)
{
	struct cursor *c = &rest;
	uint64_t type = l->sample_type;
	if (type & PERF_SAMPLE_READ)
		s->values = take_values(c, l->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		s->chain = array(c, cur_u64(c), 8);
	if (type & PERF_SAMPLE_RAW)
		cur_bytes(c, cur_u32(c));
	if (type & PERF_SAMPLE_BRANCH_STACK) {
		uint64_t count = cur_u64(c);
		optional(c, l->branch_sample_type & BRANCH_HW_INDEX, 0);
		array(c, count, l->branch_sample_type & BRANCH_COUNTERS ? 32 : 24);
	}
	s->regs_abi = optional(c, type & PERF_SAMPLE_REGS_USER, 0);
	s->regs_mask = s->regs_abi ? l->regs_user : 0;
	s->regs = array(c, (unsigned)__builtin_popcountll(s->regs_mask), 8);
	s->stack = cur_part(c, optional(c, type & PERF_SAMPLE_STACK_USER, 0));
	uint64_t filled = optional(c, s->stack.size, 0);
	s->stack.size = MIN(s->stack.size, filled);
	return !cur_failed(c);
}

static inline __attribute__((always_inline)) bool decode(const struct perf_record *r,
							 const struct perf_layout *l, uint64_t type,
							 struct perf_sample *s)
{
	struct cursor c = perf_body(r);
	s->pid = s->tid = s->cpu = PROF_NONE;
	s->values.size = s->chain.size = s->stack.size = s->regs_mask = s->regs_abi = 0;
	s->mode = r->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	optional(&c, type & PERF_SAMPLE_IDENTIFIER, 0);
	s->ip = optional(&c, type & PERF_SAMPLE_IP, PROF_NONE);
	if (type & PERF_SAMPLE_TID) {
		/* A task that is being torn down shows as -1, which widens to PROF_NONE. */
		s->pid = (uint64_t)(int32_t)cur_u32(&c);
		s->tid = (uint64_t)(int32_t)cur_u32(&c);
	}
	s->time = optional(&c, type & PERF_SAMPLE_TIME, 0);
	optional(&c, type & PERF_SAMPLE_ADDR, 0);
	optional(&c, type & PERF_SAMPLE_ID, 0);
	optional(&c, type & PERF_SAMPLE_STREAM_ID, 0);
	if (type & PERF_SAMPLE_CPU) {
		s->cpu = cur_u32(&c);
		cur_u32(&c);
	}
	s->period = optional(&c, type & PERF_SAMPLE_PERIOD, 0);
	if (type & (PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER))
		return take_variable_fields(c, l, s);
	return !cur_failed(&c);
}

bool perf_decode_sample(const struct perf_record *r, const struct perf_layout *l,
			struct perf_sample *s)
{
	uint64_t type = l->sample_type;
	if (is_usual(type) && !r->big_endian)
		return decode(r, l, USUAL_FIELDS | (type & PERF_SAMPLE_PERIOD), s);
	return decode(r, l, type, s);
}

/* ---- Registers. perf's numbers are those of each machine's asm/perf_regs.h. ---- */

enum { X86_PC = 8, X86_R8 = 16, AARCH64_PC = 32, NO_REG = -1 };

static int dwarf_number(unsigned machine, unsigned reg)
{
	static const int x86_64[] = {0, 3, 2, 1, 4, 5, 6, 7, 16},
			 x86_32[] = {0, 3, 1, 2, 6, 7, 5, 4, 8};
	if (machine == EM_AARCH64)
		return reg <= AARCH64_PC ? (int)reg : NO_REG;
	if (reg <= X86_PC)
		return machine == EM_X86_64 ? x86_64[reg] : x86_32[reg];
	return machine == EM_X86_64 && reg >= X86_R8 && reg < X86_R8 + 8 ? (int)reg - 8 : NO_REG;
}

uint64_t perf_pc_reg(unsigned machine)
{
	if (machine == EM_AARCH64)
		return 1ULL << AARCH64_PC;
	return machine == EM_X86_64 || machine == EM_386 ? 1ULL << X86_PC : 0;
}

uint64_t perf_unwind_regs(unsigned machine)
{
	uint64_t mask = 0;
	for (unsigned reg = 0; perf_pc_reg(machine) && reg < 64; reg++)
		mask |= (uint64_t)(dwarf_number(machine, reg) != NO_REG) << reg;
	return mask;
}

bool perf_snapshot(const struct perf_sample *s, unsigned machine, struct snapshot *snap)
{
	if (s->regs_abi == PERF_SAMPLE_REGS_ABI_32)
		machine = machine == EM_AARCH64 || !perf_pc_reg(machine) ? EM_NONE : EM_386;
	if (!(s->regs_mask & perf_pc_reg(machine)))
		return false;
	*snap = (struct snapshot){
		.machine = machine, .stack = s->stack.bytes, .stack_size = s->stack.size};
	struct cursor c = s->regs;
	for (uint64_t left = s->regs_mask; left; left &= left - 1) {
		unsigned reg = (unsigned)__builtin_ctzll(left);
		uint64_t value = cur_u64(&c);
		int number = dwarf_number(machine, reg);
		if (1ULL << reg == perf_pc_reg(machine))
			snap->pc = value;
		if (number != NO_REG) {
			snap->regs[number] = value;
			snap->known |= 1ULL << number;
		}
	}
	return true;
}
