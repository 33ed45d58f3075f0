/* Choosing the blocks to track, and logging their lives. It uses no floating point, which would
 * change the program's exception flags. */
#include <sys/mman.h>

#include "agent/heap/heap.h"

enum {
	REGION_BYTES = (1 << REGION_SHIFT >> GRANULE_SHIFT) / 8,
	LONGEST_STRIDE = 1 << 30,
	BATCH_EVENTS = HEAP_LOG_EVENTS / 4, /* prof-record is woken when so many are unread */
	/* However little a caller allocates beside the others, its strides are at most these parts
	 * of its own bytes so far. */
	BLOCKS_FOR_CALLER = 64,
	STACKS_FOR_CALLER = 2,
	LEAST_LENGTHS =
		512, /* make a stride: about one block in so many is tracked, however small */
	/* One huge block must not make the sampling sparse, so it adds at most this, and a part of
	 * what recent_bytes already is. */
	SURE_GROWTH_BYTES = 1 << 16,
	GROWTH_PART = 32,
};

_Atomic uint64_t *_Atomic prof_heap_regions[REGIONS];

static uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static uint64_t most(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* From 0 up to limit - 1; 0 if limit is 0. */
static uint64_t random_below(uint64_t limit)
{
	uint64_t x = prof_heap_self.random += HASH_MULTIPLIER;
	x = (x ^ x >> 32) * 0xD6E8FEB86659FD93;
	x = (x ^ x >> 32) * 0xD6E8FEB86659FD93;
	return (uint64_t)((unsigned __int128)x * limit >> 64);
}

/* ---- The log ---- */

static void miss_events(void)
{
	prof_process.control->heap_missed |= HEAP_MISSED_EVENTS;
}

static bool has_missed_events(void)
{
	return prof_process.control->heap_missed & HEAP_MISSED_EVENTS;
}

void prof_heap_open_log(void)
{
	if (prof_gate.heap_log || has_missed_events())
		return;
	struct heap_log_note *log = prof_note(NOTE_HEAP_LOG, sizeof *log), *none = NULL;
	if (!log)
		miss_events();
	else if (atomic_compare_exchange_strong(&prof_gate.heap_log, &none, log))
		prof_post(&log->note);
	else
		prof_free_note(&log->note, log->note.next, sizeof *log);
}

/* Returns the next event, with its stamp in *stamp; NULL if prof-record no longer reads them. */
static struct heap_event *claim_event(struct heap_log_note *log, uint32_t *stamp)
{
	uint32_t number = log->claimed++;
	if (number - log->taken == BATCH_EVENTS)
		prof_ring();
	for (uint32_t taken; (int32_t)(number - (taken = log->taken)) >= HEAP_LOG_EVENTS;) {
		if (!prof_await(&log->taken, taken)) {
			miss_events();
			prof_gate.heap_log = NULL;
			return NULL;
		}
	}
	*stamp = number + 1;
	return &log->events[number % HEAP_LOG_EVENTS];
}

/* ---- The set of tracked blocks ---- */

static bool mark(uintptr_t address)
{
	_Atomic uint64_t *_Atomic *region = &prof_heap_regions[region_of(address)];
	_Atomic uint64_t *words = *region, *fresh = words ? NULL : prof_map(REGION_BYTES);
	if (!words && !fresh) {
		miss_events();
		return false;
	}
	if (fresh)
		sys(SYS_madvise, fresh, REGION_BYTES, MADV_NOHUGEPAGE);
	if (fresh && !atomic_compare_exchange_strong(region, &words, fresh))
		sys(SYS_munmap, fresh, REGION_BYTES);
	(*region)[word_of(address)] |= bit_of(address);
	return true;
}

/* A child inherits the set but not the log. prof-record ignores the release of a block that a
 * process did not allocate. */
void prof_heap_change(uintptr_t address, enum heap_change change)
{
	if (change == HEAP_STAYED)
		mark(address);
	else
		prof_heap_regions[region_of(address)][word_of(address)] &= ~bit_of(address);
	struct heap_log_note *log = prof_gate.heap_log;
	uint32_t stamp;
	struct heap_event *event = log ? claim_event(log, &stamp) : NULL;
	if (!event)
		return;
	event->change = change;
	event->address = address;
	atomic_store_explicit(&event->stamp, stamp, memory_order_release);
}

/* ---- Sampling ---- */

/* Passes the points that the last block held, and returns the length of their strata. */
static uint64_t pass_points(struct caller *c)
{
	uint64_t weight = 0;
	while (c->to_point < 0) {
		uint64_t offset = random_below(c->stride);
		weight += c->stratum;
		c->to_point += (int64_t)(c->after_point + offset);
		c->stratum = c->stride;
		c->after_point = c->stride - offset;
	}
	return weight;
}

/* Copies the stack of a tracked block, if chance has it so. Returns its ticket, or 0. */
ALWAYS_INLINE uint32_t sample_stack(const struct heap_log_note *log, size_t slot, uint64_t weight,
				    uint64_t own)
{
	const struct heap_thinning *t = &log->thinning[slot];
	uint64_t recent = atomic_load_explicit(&log->recent_bytes, memory_order_relaxed);
	uint64_t plain = least(recent / HEAP_STACKS * prof_heap_stack_cost() << t->plain % 32,
			       own / STACKS_FOR_CALLER);
	uint64_t fine = least(most(log->fine_stride, HEAP_FINEST_STRIDE) << t->fine % 32, plain);
	if (random_below(fine) >= weight)
		return 0;
	fine = most(fine, weight);
	plain = most(plain, weight);
	return prof_heap_post_stack(fine, random_below(plain) < fine ? plain : 0);
}

void prof_heap_sample(struct caller *c, uintptr_t address, size_t size, uintptr_t frame)
{
	struct heap_log_note *log = prof_gate.heap_log;
	uint64_t weight = c->to_point < 0 ? pass_points(c) : sampled_size(size);
	if (sampled_size(size) < c->least_length)
		weight = weight * sampled_size(size) / c->least_length;
	if (!log) {
		c->stride = LONGEST_STRIDE;
		return;
	}
	uint64_t recent = atomic_load_explicit(&log->recent_bytes, memory_order_relaxed);
	uint64_t own = c->counter->bytes + c->counter->count;
	c->stride = 1 + least(least(recent / HEAP_BLOCKS, own / BLOCKS_FOR_CALLER), LONGEST_STRIDE);
	c->least_length = (uint32_t)(1 + c->stride / LEAST_LENGTHS);
	if (!weight || !mark(address))
		return;
	atomic_store_explicit(&log->recent_bytes,
			      recent + least(weight, SURE_GROWTH_BYTES + recent / GROWTH_PART),
			      memory_order_relaxed);

	uint16_t depth = (uint16_t)(frame / 16);
	uint32_t ticket = sample_stack(log, heap_group_slot(c->id, depth), weight, own), stamp;
	struct heap_event *event = claim_event(log, &stamp);
	if (!event)
		return;
	event->change = HEAP_ALLOCATED;
	event->address = address;
	event->depth = depth;
	event->size = size;
	event->weight = weight;
	event->counter = c->id;
	event->ticket = ticket;
	atomic_store_explicit(&event->stamp, stamp, memory_order_release);
}
