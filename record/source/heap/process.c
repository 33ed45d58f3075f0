/* Reading one process's counters and log into its ledger. Whatever is read from the shared memory
 * is copied first and checked after. */
#include <math.h>

#include "record/source/heap/heap.h"
#include "util/progress.h"

enum {
	/* A thread may be stopped, or gone, between claiming an event and writing it. The others
	 * are kept waiting for this long at most. */
	STUCK_NS = 1000000000,
	/* With more tracked blocks than this, sampling stays sparse enough for their number to grow
	 * only with the logarithm of the heap. */
	MANY_BLOCKS = 2 * HEAP_BLOCKS,
	/* Once sampling has settled, so many blocks are tracked in a second, and one more for every
	 * so many allocations. */
	BLOCKS_PER_SECOND = 16384,
	ALLOCATIONS_PER_BLOCK = 128,
	AHEAD = 8, /* events: reading so many takes about as long as a fetch from memory */
};

struct heap_process *heap_process_create(struct sample_reader *reader, struct stack_budget *budget,
					 size_t image)
{
	struct channel *c = reader->channel;
	struct heap_process *h = mem_zero(1, sizeof *h);
	*h = (struct heap_process){c, image, reader, budget,
				   .ledger = ledger_create(c->rec->profile)};
	return h;
}

void heap_process_destroy(struct heap_process *h)
{
	if (h->log.note && h->had_ended) {
		size_t written = MIN(MAX(h->claimed, h->taken), HEAP_LOG_EVENTS);
		memory_free_part_used(&h->channel->memory, &h->log,
				      offsetof(struct heap_log_note, events) +
					      written * sizeof(struct heap_event));
	}
	vec_each (b, h->blocks)
		free(b->taken.at);
	free(h->blocks.at);
	stacks_destroy(h);
	ledger_destroy(h->ledger);
	free(h);
}

/* ---- Counters ---- */

/* Opens an account for each new counter, unless it must wait for its module's note. */
static void open_accounts(struct heap_process *h, struct counter_block *b)
{
	struct profile *p = h->channel->rec->profile;
	const struct heap_counters_note *note = b->held.note;
	size_t used = note->head.used;
	for (; b->opened < MIN(used, counters_in(b->held.head.size)); b->opened++) {
		struct heap_counter c =
			b->opened < b->taken.n ? b->taken.at[b->opened] : note->counters[b->opened];
		const struct mapping *map = channel_module(h->channel, c.module);
		if (c.module && !map && !b->is_final)
			return;
		struct space nothing = {.pid = b->held.head.pid};
		ledger_open(h->ledger, c.id,
			    map ? profile_mapped_site(p, map, c.from - 1)
				: profile_site(p, &nothing, c.from - 1, 0));
		if (b->opened == b->taken.n)
			vec_push(b->taken, (struct heap_counter){.from = c.from, c.module, c.id});
	}
}

/* Adds a block's new counts to the ledger. False if its thread's key is not yet known. */
static bool read_counts(struct heap_process *h, struct counter_block *b)
{
	const struct heap_counters_note *note = b->held.note;
	context_id context;
	if (!channel_context(h->channel, &b->held, &context))
		return false;
	for (size_t i = 0; i < b->opened; i++) {
		struct heap_counter *t = &b->taken.at[i];
		uint64_t count = __atomic_load_n(&note->counters[i].count, __ATOMIC_RELAXED);
		uint64_t bytes = __atomic_load_n(&note->counters[i].bytes, __ATOMIC_RELAXED);
		ledger_count(h->ledger, t->id, context, count - t->count, bytes - t->bytes);
		t->count = count;
		t->bytes = bytes;
	}
	return true;
}

static void read_blocks(struct heap_process *h, bool read_all)
{
	size_t kept = 0;
	vec_each (b, h->blocks) {
		if ((b->is_final || read_all) && read_counts(h, b) && b->is_final) {
			memory_free_note(&h->channel->memory, &b->held);
			free(b->taken.at);
		} else {
			h->blocks.at[kept++] = *b;
		}
	}
	h->blocks.n = kept;
}

/* ---- Levels ---- */

/* Notes that the events so far had happened by time_ns. Only an event with a stack has a time, and
 * its level is taken to last until the next. That goes straight to the timeline, which therefore
 * has it however late the reading comes. */
static void date_events(struct heap_process *h, uint64_t time_ns, uint64_t bytes_from_then)
{
	uint64_t lowest = ledger_take_lowest(h->ledger), highest = ledger_take_highest(h->ledger);
	if (highest >= h->swing.highest) {
		h->swing.highest = highest;
		h->swing.highest_ns = time_ns;
	}
	h->swing.lowest = MIN(h->swing.lowest, lowest);
	struct profile *p = h->channel->rec->profile;
	if (h->dated_bytes) {
		timeline_hold(p, MIN(h->dated_ns, time_ns), time_ns, h->dated_bytes);
		timeline_hold(p, time_ns, time_ns, highest);
	}
	h->dated_ns = time_ns;
	h->dated_bytes = bytes_from_then;
}

struct heap_swing heap_process_take_swing(struct heap_process *h, uint64_t now_ns)
{
	date_events(h, now_ns, 0);
	struct heap_swing swing = h->swing;
	h->swing = (struct heap_swing){.lowest = UINT64_MAX};
	return swing;
}

/* ---- Events ---- */

static void take_event(struct heap_process *h, const struct heap_event *event, uint64_t now_ns)
{
	stacks_before_release(h, event->address);
	if (event->change == HEAP_ALLOCATED) {
		uint64_t time_ns = stacks_match(h, event);
		ledger_allocate(h->ledger, event->counter, event->address,
				&(struct tracked_block){event->size % MOST_BLOCK_BYTES,
							event->weight % MOST_BLOCK_BYTES,
							event->depth});
		h->allocations += (double)event->weight / (double)MAX(event->size, 1);
		if (time_ns)
			date_events(h, MIN(time_ns, now_ns), ledger_live_bytes(h->ledger));
	} else if (event->change == HEAP_STAYED) {
		ledger_restore(h->ledger, event->address);
	} else {
		ledger_release(h->ledger, event->address, event->change == HEAP_MOVING);
	}
}

/* Whether to pass over the next event, which has not been written. */
static bool gives_up_on_event(struct heap_process *h)
{
	uint64_t now_ns = monotonic_ns();
	h->stuck_ns = h->stuck_ns ? h->stuck_ns : now_ns;
	return h->had_ended || now_ns - h->stuck_ns > STUCK_NS;
}

static void read_events(struct heap_process *h, uint64_t now_ns)
{
	struct heap_log_note *log = h->log.note;
	size_t n = 0;
	for (; log && h->taken != h->claimed && n < HEAP_LOG_EVENTS; h->taken++, n++) {
		const struct heap_event *event = &log->events[h->taken % HEAP_LOG_EVENTS];
		__builtin_prefetch(&log->events[(h->taken + 4 * AHEAD) % HEAP_LOG_EVENTS]);
		ledger_expect(h->ledger, log->events[(h->taken + AHEAD) % HEAP_LOG_EVENTS].address,
			      log->events[(h->taken + 2 * AHEAD) % HEAP_LOG_EVENTS].address);
		if (event->stamp == h->taken + 1) {
			struct heap_event copy = *event;
			take_event(h, &copy, now_ns);
		} else if (!gives_up_on_event(h)) {
			break;
		}
		h->stuck_ns = 0;
	}
	if (log && log->claimed - log->taken >= HEAP_LOG_EVENTS)
		ledger_note_stalled(h->ledger, (uint32_t)h->blocks.n);
	if (n) {
		log->taken = h->taken;
		memory_wake(&log->taken);
	}
}

void heap_process_peek(struct heap_process *h)
{
	h->had_ended = h->channel->images.at[h->image].ended;
	vec_each (b, h->blocks)
		b->is_final = h->had_ended || ((struct thread_note *)b->held.note)->retired;
	h->claimed = h->log.note ? ((struct heap_log_note *)h->log.note)->claimed : 0;
}

void heap_process_read(struct heap_process *h, bool read_all, uint64_t now_ns)
{
	vec_each (b, h->blocks)
		open_accounts(h, b);
	read_events(h, now_ns);
	stacks_settle(h);
	stacks_ask(h);
	read_blocks(h, read_all);
}

void heap_process_decay(struct heap_process *h, double seconds, double part)
{
	double blocks =
		part * (seconds * BLOCKS_PER_SECOND + h->allocations / ALLOCATIONS_PER_BLOCK);
	h->allocations = 0;
	struct heap_log_note *log = h->log.note;
	uint64_t recent = log ? log->recent_bytes % MOST_BLOCK_BYTES : 0;
	if (log &&
	    (ledger_blocks(h->ledger) < MANY_BLOCKS || recent > ledger_live_bytes(h->ledger)))
		log->recent_bytes = (uint64_t)((double)recent * exp(-blocks / HEAP_BLOCKS));
}

void heap_process_renew(struct heap_process *h, struct heap_carry *carry)
{
	h->ledger = ledger_renew(h->ledger, carry);
	vec_each (b, h->blocks)
		b->opened = 0;
}
