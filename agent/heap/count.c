/* Each thread's counters of allocations, and the slow path that makes one. */
#include "agent/heap/heap.h"

enum { FIRST_CALLERS = 64 };
/* Set in an entry's from while its module may have been replaced, so that no wrapper matches it. */
#define DISARMED ((uintptr_t)1 << 63)

/* It stays with the thread's record when that passes to another thread. */
struct heap_thread {
	struct caller first_callers[FIRST_CALLERS];
	struct caller *callers; /* at most half full; NULL until the thread allocates */
	size_t buckets, ncallers;
	uint32_t unloads_seen;
	struct thread_notes notes;
	struct scanned *scanned; /* or NULL */
};

THREAD_LOCAL struct heap_self prof_heap_self = {.epoch = UINT64_MAX};

void prof_heap_disarm(void)
{
	static _Atomic uint64_t epochs;
	prof_gate.heap_epoch = ++epochs;
}

#ifdef __x86_64__
/* Called from prof_heap_visit, which is in assembler. */
__attribute__((visibility("hidden"))) void prof_heap_visit_masked(void (*work)(void *),
								  void *argument)
{
	struct visit *v = NULL;
#else
void prof_heap_visit(void (*work)(void *), void *argument)
{
	struct visit *v = &(struct visit){0};
#endif
	if (!prof_enter(v))
		return;
	work(argument);
	prof_leave(v);
}

static uint32_t mask_of(const struct heap_thread *h)
{
	return (uint32_t)((h->buckets - 1) * sizeof(struct caller));
}

/* The entry with that address and module, or else the empty bucket where it belongs. */
static struct caller *bucket_for(const struct heap_thread *h, uintptr_t from, uint32_t module)
{
	for (uint32_t offset = first_bucket(from);; offset += sizeof(struct caller)) {
		struct caller *c = bucket_at(h->callers, offset & mask_of(h));
		if (!c->from || ((c->from & ~DISARMED) == from && c->module == module))
			return c;
	}
}

static void unmap_callers(struct heap_thread *h, struct caller *callers, size_t buckets)
{
	if (callers && callers != h->first_callers)
		sys(SYS_munmap, callers, buckets * sizeof *callers);
}

static bool make_room_for_caller(struct heap_thread *h)
{
	if (h->ncallers < h->buckets / 2)
		return true;
	struct caller *old = h->callers, *larger = prof_map(4 * h->buckets * sizeof *larger);
	if (!larger)
		return false;
	size_t n = h->buckets;
	h->callers = larger;
	h->buckets *= 4;
	for (const struct caller *c = old; c < old + n; c++)
		if (c->from)
			*bucket_for(h, c->from & ~DISARMED, c->module) = *c;
	unmap_callers(h, old, n);
	return true;
}

static struct caller *caller_at(struct heap_thread *h, uint32_t tid, uintptr_t from)
{
	static _Atomic uint32_t ids;
	/* A return address may be the first byte after its module's code. */
	uint32_t module = prof_module_at(from - 1);
	struct caller *c = bucket_for(h, from, module);
	if (!c->from) {
		struct heap_counters_note *note = prof_room_in(&h->notes, NOTE_HEAP_COUNTERS, tid);
		if (!note || !make_room_for_caller(h))
			return NULL;
		c = bucket_for(h, from, module);
		*c = (struct caller){.counter = &note->counters[h->notes.used], .module = module};
		c->id = ++ids;
		c->skip = prof_heap_frame_to_skip(from, module);
		*c->counter = (struct heap_counter){.from = from, module, c->id};
		note->head.used = ++h->notes.used;
		h->ncallers++;
	}
	c->from = from;
	return c;
}

/* After a dlclose, an address may belong to another module. */
static void disarm_transients(struct heap_thread *h)
{
	uint32_t unloads = prof_unloads();
	for (size_t i = 0; unloads != h->unloads_seen && i < h->buckets; i++)
		if (h->callers[i].module & MODULE_TRANSIENT)
			h->callers[i].from |= DISARMED;
	h->unloads_seen = unloads;
}

struct search {
	uintptr_t from;
	struct caller *found;
};

static void search_slowly(void *search)
{
	struct search *s = search;
	prof_check_fork();
	prof_heap_open_log();
	/* A pause shuts the gate and then changes the epoch. */
	uint64_t epoch = prof_gate.heap_epoch;
	if (!prof_gate.open)
		return;
	struct thread *t = prof_thread();
	struct heap_thread *h = !t ? NULL : t->heap ? t->heap : (t->heap = prof_map(sizeof *h));
	if (h && !h->callers) {
		h->callers = memset(h->first_callers, 0, sizeof h->first_callers);
		h->buckets = FIRST_CALLERS;
		prof_heap_self.random = prof_clock_ns(CLOCK_MONOTONIC) ^ (uint64_t)t->tid << 32;
	}
	if (h) {
		disarm_transients(h);
		s->found = caller_at(h, t->tid, s->from);
		prof_heap_self.callers = h->callers;
		prof_heap_self.mask = mask_of(h);
		prof_heap_self.epoch = epoch;
	}
	if (!s->found)
		prof_process.control->heap_missed |= HEAP_MISSED_COUNTS;
}

/* This thread's entry for a return address, made if need be. NULL if the call is not to be counted.
 */
static struct caller *find_caller(uintptr_t from)
{
	const struct heap_self *self = &prof_heap_self;
	for (uint32_t offset = first_bucket(from); is_armed(); offset += sizeof(struct caller)) {
		struct caller *c = bucket_at(self->callers, offset & self->mask);
		if (c->from == from)
			return c;
		if (!c->from)
			break;
	}
	struct search s = {from, NULL};
	if (prof_wanted)
		prof_heap_visit(search_slowly, &s);
	return s.found;
}

void *prof_heap_leave(void *block, size_t size, uintptr_t from, uintptr_t frame)
{
	struct caller *c = block ? find_caller(from) : NULL;
	for (uintptr_t slot = frame - sizeof from; c && c->skip;)
		c = find_caller(*(const uintptr_t *)(slot += c->skip));
	if (c) {
		c->counter->count++;
		c->counter->bytes += size;
		if (sampled_size(size) >= c->stride || (c->to_point -= length_of(c, size)) < 0)
			prof_heap_sample(c, (uintptr_t)block, size, frame);
	}
	prof_heap_self.inside = 0;
	return block;
}

struct scanned **prof_heap_scanned(void)
{
	return prof_self->heap ? &prof_self->heap->scanned : NULL;
}

void prof_heap_drop(struct thread *t, bool retire)
{
	struct heap_thread *h = t->heap;
	prof_heap_self.epoch = UINT64_MAX;
	if (!h)
		return;
	prof_drop_notes(&h->notes, t == prof_self, retire);
	unmap_callers(h, h->callers, h->buckets);
	h->callers = NULL;
	h->ncallers = 0;
}
