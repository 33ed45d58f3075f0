/* The copies of stacks: which of them are unwound, and how many the agents are asked for.
 *
 * Most copies are taken only in case their block is held at the peak or at the end. So a copy waits
 * until its block is freed or the reading is over, and is dropped if it has turned out useless. */
#include <math.h>

#include "record/source/heap/heap.h"

enum { BY_TICKET, BY_ADDRESS, MOST_WAITING = 1 << 16 };

/* The budget's unit is what it costs to copy a shallow stack. */
enum {
	BYTES_PER_UNIT = 16384,
	UNWINDING_UNITS = 4,
	FREE_UNITS = 98304,      /* so many may be spent at once */
	UNITS_PER_SECOND = 4096, /* so many come back for a second of the programs' CPU time */
	HALVING_UNITS = 16384,   /* each so many more in debt halve the stacks that are asked for */
	MOST_DEBT = FREE_UNITS + 12 * HALVING_UNITS,
	PEAK_STACKS = 16384, /* with no debt, the finest stride is this part of the peak so far */
	MOST_THINNING = 31,
	SAFE_THINNING =
		2, /* for a group whose stacks have all been the same, whatever its turnover */
};

enum { HEAD_BYTES = sizeof(struct heap_stack_note) + sizeof(struct sample_stack) };

/* ---- The budget ---- */

void stack_budget_repay(struct stack_budget *b, double cpu_seconds)
{
	double debt = b->debt - cpu_seconds * UNITS_PER_SECOND;
	b->debt = MIN(MAX(debt, 0), MOST_DEBT);
}

void stacks_ask(struct heap_process *h)
{
	struct heap_log_note *log = h->log.note;
	double stride = MAX((double)ledger_peak_bytes(h->ledger) / PEAK_STACKS, HEAP_FINEST_STRIDE);
	double thrift = exp2(MAX(h->budget->debt - FREE_UNITS, 0) / HALVING_UNITS);
	if (log)
		log->fine_stride = (uint32_t)MIN(stride * thrift, UINT32_MAX);
}

/* For a given number of stacks, the variance of what is held is least when each group's stride goes
 * as the square root of its turnover. A group whose stacks have all been the same needs fewer
 * still. If its blocks stay it gets only a little fewer, as a new caller may then add much to the
 * peak before it is noticed. A group that may leak is not thinned until that has been explained.
 */
static void thin_group(struct heap_process *h, uint32_t counter, uint16_t depth)
{
	enum { TELLING_REPEATS = 16 }; /* after so many, half as many stacks will do */
	struct group_habit habit = ledger_habit(h->ledger, counter, depth);
	double told = (double)habit.repeats / TELLING_REPEATS, sameness = 1 + told * told;
	double fine = MIN(sameness * sqrt(habit.turnover),
			  MIN(sameness, 1 << SAFE_THINNING) * habit.turnover * habit.turnover);
	struct heap_log_note *log = h->log.note;
	struct heap_thinning *t = &log->thinning[heap_group_slot(counter, depth)];
	t->plain = (uint8_t)MIN(ilogb(sameness), SAFE_THINNING);
	t->fine = habit.may_leak_unseen ? 0 : (uint8_t)MIN(ilogb(fine), MOST_THINNING);
}

/* ---- Copies ---- */

static const struct sample_stack *copy_in(const struct held_note *held)
{
	return (const struct sample_stack *)((const struct heap_stack_note *)held->note + 1);
}

/* Most blocks have no stack, and the sieve says so sooner than the index. */
static size_t sieve_bit(const struct heap_process *h, uint64_t address)
{
	return (address * HASH_MULTIPLIER >> 48) % (8 * sizeof h->stack_sieve);
}

bool stacks_add(struct heap_process *h, const struct held_note *held)
{
	struct waiting_stack s = {*held, *(const struct heap_stack_note *)held->note,
				  .bytes = copy_in(held)->size};
	if (h->stacks.n == MOST_WAITING || map_get(&h->stack_index, s.note.ticket, BY_TICKET))
		return false;
	s.bytes = MIN(s.bytes, held->head.size - HEAD_BYTES);
	h->budget->debt += 1 + (double)s.bytes / BYTES_PER_UNIT;
	vec_push(h->stacks, s);
	*map_slot(&h->stack_index, s.note.ticket, BY_TICKET) = (uint32_t)h->stacks.n;
	return true;
}

uint64_t stacks_match(struct heap_process *h, const struct heap_event *event)
{
	uint32_t found = event->ticket ? map_remove(&h->stack_index, event->ticket, BY_TICKET) : 0;
	if (!found)
		return 0;
	struct waiting_stack *s = &h->stacks.at[found - 1];
	s->is_matched = true;
	s->address = event->address;
	s->peaks = ledger_peaks(h->ledger);
	*map_slot(&h->stack_index, s->address, BY_ADDRESS) = found;
	size_t bit = sieve_bit(h, s->address);
	h->stack_sieve[bit / 8] |= 1 << bit % 8;
	thin_group(h, event->counter, event->depth);
	return s->held.head.time_ns;
}

/* Gives the stack to its block with that weight, unless that is 0, and frees the note. */
static void finish(struct heap_process *h, struct waiting_stack *s, uint64_t weight)
{
	if (weight) {
		struct sample at = {s->note.pc, 0, s->held.head.process, s->held.head.pid,
				    .module = s->note.module};
		h->reader->stack_bytes = s->held.head.size - HEAD_BYTES;
		ledger_add_stack(h->ledger, s->address,
				 sample_stack(h->reader, &at, copy_in(&s->held)),
				 weight % MOST_BLOCK_BYTES, s->peaks);
		h->budget->debt += UNWINDING_UNITS;
	}
	memory_free_part_used(&h->channel->memory, &s->held, HEAD_BYTES + s->bytes);
	s->held.note = NULL;
}

void stacks_before_release(struct heap_process *h, uint64_t address)
{
	size_t bit = sieve_bit(h, address);
	if (!(h->stack_sieve[bit / 8] >> bit % 8 & 1))
		return;
	uint32_t found = map_get(&h->stack_index, address, BY_ADDRESS);
	struct waiting_stack *s = found ? &h->stacks.at[found - 1] : NULL;
	if (s && s->held.note)
		finish(h, s,
		       s->peaks == ledger_peaks(h->ledger) ? s->note.plain_weight : s->note.weight);
}

void stacks_settle(struct heap_process *h)
{
	vec_each (s, h->stacks)
		if (s->held.note && s->is_matched)
			finish(h, s, s->note.weight);
	vec_keep_indexed(s, h->stacks, &h->stack_index, s->note.ticket, s->held.note);
	memset(h->stack_sieve, 0, sizeof h->stack_sieve);
}

void stacks_destroy(struct heap_process *h)
{
	vec_each (s, h->stacks)
		if (h->had_ended)
			finish(h, s, 0);
	free(h->stacks.at);
	map_destroy(&h->stack_index);
}
