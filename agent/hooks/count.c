/* Call counters: each thread's hash index, and the slow path that makes a counter.
 *
 * Only its thread writes a counter, with one instruction that a signal cannot split. The slow
 * path runs with signals blocked. Counters never move and an outgrown index stays mapped, so a
 * hook that a handler interrupted can carry on: at worst it misses and takes the slow path. */
#include "agent/agent.h"
#include "agent/hooks/hook.h"

#if __SIZEOF_POINTER__ == 8
_Static_assert(offsetof(struct thread, armed) == 0 && offsetof(struct gate, open) == 0 &&
		       offsetof(struct thread, quick) == THREAD_QUICK &&
		       offsetof(struct thread, quick_mask) == THREAD_QUICK_MASK &&
		       offsetof(struct index, mask) == INDEX_MASK &&
		       offsetof(struct index, buckets) == INDEX_BUCKETS &&
		       offsetof(struct counter, to) == COUNTER_TO &&
		       offsetof(struct counter, from) == COUNTER_FROM &&
		       offsetof(struct counter, count) == COUNTER_COUNT &&
		       offsetof(struct handover, hooks) == SUCCESSOR_HOOKS,
	       "the hooks' offsets");
#endif

static _Atomic uint32_t unloading; /* calls of dlclose under way */
static _Atomic uint32_t unloads;   /* changes as each dlclose begins and ends */
static _Atomic uint32_t holders;   /* signal handlers that are looking at modules */

static struct counter **bucket_of(struct index *index, uint64_t from, uint64_t to)
{
	return &index->buckets[((to * HASH_TO >> HASH_SHIFT) + from) & index->mask];
}

static void start_index(struct index *zeroed, uint64_t buckets)
{
	zeroed->mask = buckets - 1;
	zeroed->buckets[0] = &zeroed->stopper;
}

static void link_counter(struct index *index, struct counter *c)
{
	struct counter **bucket = bucket_of(index, c->from, c->to & ~COUNTER_DISARMED);
	while (*bucket)
		bucket++;
	*bucket = c;
	index->counters++;
}

static struct counter **end_of_buckets(struct index *index)
{
	return (struct counter **)((char *)index + index_bytes(index->mask + 1));
}

static bool grow_index(struct thread *t)
{
	uint64_t buckets = (t->index->mask + 1) * 4;
	struct index *larger = prof_map(index_bytes(buckets));
	if (!larger)
		return false;
	start_index(larger, buckets);
	larger->smaller = (uintptr_t)t->index;
	for (struct counter **c = t->index->buckets + 1; c < end_of_buckets(t->index); c++)
		if (*c)
			link_counter(larger, *c);
	t->index = larger;
	return true;
}

/* After a dlclose, an address may belong to another module. Counters in modules that can go are
 * made unmatchable, until the slow path finds that their module is still the one there. */
static void disarm_transients(struct thread *t)
{
	for (struct counter **c = t->index->buckets; c < end_of_buckets(t->index); c++) {
		if (*c && (((*c)->to_module | (*c)->from_module) & MODULE_TRANSIENT)) {
			(*c)->to |= COUNTER_DISARMED;
			t->has_shortcuts = false;
		}
	}
}

static struct counter *find_counter(struct thread *t, uint64_t from, uint64_t to)
{
	/* A return address may be the first byte after its module's code. */
	uint32_t to_module = prof_module_at(to);
	uint32_t from_module = from && from != COUNTER_SAMPLES ? prof_module_at(from - 1) : 0;
	for (struct counter **at = bucket_of(t->index, from, to), *c; (c = *at); at++)
		if ((c->to & ~COUNTER_DISARMED) == to && c->from == from &&
		    c->to_module == to_module && c->from_module == from_module)
			return c;

	struct arcs_note *note = prof_room_in(&t->arcs, NOTE_ARCS, t->tid);
	if (!note || (t->index->counters > t->index->mask / 2 && !grow_index(t)))
		return NULL;
	struct counter *c = &note->counters[t->arcs.used];
	*c = (struct counter){to, from, 0, to_module, from_module};
	note->head.used = ++t->arcs.used;
	link_counter(t->index, c);
	return c;
}

void prof_count(struct thread *t, uint64_t from, uint64_t to, uint64_t count)
{
	if (!t->index) {
		t->index = memset(t->first_index, 0, index_bytes(FIRST_BUCKETS));
		start_index(t->index, FIRST_BUCKETS);
	}
	uint32_t seen = unloads;
	if (t->unloads_seen != seen)
		disarm_transients(t);
	t->unloads_seen = seen;

	struct counter *c = find_counter(t, from, to);
	if (c) {
		c->to = to;
		if (&prof_patcher && c->count % SHORTCUT_EVERY == SHORTCUT_FIRST)
			prof_patcher.add_shortcut(t, from, to, c);
		c->count += count;
	} else {
		prof_process.control
			->lost[from == COUNTER_SAMPLES ? PROF_LOST_SAMPLES : PROF_LOST_CALLS] +=
			count;
	}
	/* Arm first and check after, so that a dlclose or a pause that begins meanwhile is not
	 * missed. */
	t->armed = t->quick = t->index;
	t->quick_mask = t->index->mask;
	t->armed_shortcuts = t->has_shortcuts ? t->shortcuts : prof_no_thread.armed_shortcuts;
	if (unloading || unloads != seen || !prof_wanted)
		prof_thread_disarm(t);
}

static void count_slowly(uint64_t from, uint64_t to, struct visit *v)
{
	bool ready = prof_ready();
	if (prof_successor.count)
		prof_successor.count(from, to);
	if (!ready || prof_successor.count || !prof_enter(v))
		return;
	if (prof_wake()) {
		prof_check_fork();
		struct thread *t = prof_thread();
		if (t)
			prof_count(t, from, to, 1);
		else
			prof_process.control->lost[PROF_LOST_CALLS]++;
	}
	prof_leave(v);
}

#ifdef __x86_64__
void prof_count_masked(uint64_t from, uint64_t to)
{
	count_slowly(from, to, NULL);
}
#else
void prof_count_call(uint64_t from, uint64_t to)
{
	count_slowly(from, to, &(struct visit){0});
}
#endif

void prof_counters_drop(struct thread *t, bool retire)
{
	prof_thread_disarm(t);
	if (&prof_heap)
		prof_heap.drop(t, retire);
	prof_drop_notes(&t->arcs, t == prof_self, retire);
	t->quick = prof_no_thread.quick;
	while (t->index && t->index != t->first_index) {
		struct index *smaller = (struct index *)(uintptr_t)t->index->smaller;
		sys(SYS_munmap, t->index, index_bytes(t->index->mask + 1));
		t->index = smaller;
	}
	t->index = NULL;
	t->has_shortcuts = false;
}

void prof_unload_begin(void)
{
	unloading++;
	unloads++;
	prof_threads_disarm();
	while (holders && prof_gate.same_process)
		sys(SYS_sched_yield);
}

void prof_unload_end(void)
{
	unloads++;
	if (unloading)
		unloading--;
	if (&prof_heap)
		prof_heap.disarm();
}

uint32_t prof_unloads(void)
{
	return unloads;
}

void prof_unloads_forked(void)
{
	unloading = holders = 0;
}

bool prof_hold_modules(void)
{
	holders++;
	return !unloading;
}

void prof_release_modules(void)
{
	holders--;
}

static inline __attribute__((always_inline)) void count_quickly(uint64_t from, uint64_t to)
{
	if (prof_gate.open) {
		for (struct counter **at = bucket_of(prof_self->armed, from, to), *c; (c = *at);
		     at++) {
			if (c->to == to && c->from == from) {
				__atomic_fetch_add(&c->count, 1, __ATOMIC_RELAXED);
				return;
			}
		}
	}
	if (prof_wanted)
		prof_count_call(from, to);
	else if (prof_successor.count)
		prof_successor.count(from, to);
}

void prof_count_quickly(uint64_t from, uint64_t to)
{
	count_quickly(from, to);
}

/* -finstrument-functions, the route for machines without a hook in assembler. MARK comes here
 * with no function, and is counted where it returns to. */
static void ___prof_enter(void *function, void *call_site)
{
	count_quickly((uintptr_t)call_site,
		      (uintptr_t)(function ? function : __builtin_return_address(0)));
}

IN_PLACE_OF(__cyg_profile_func_enter, ___prof_enter);

#ifdef PROF_PRELOAD
/* A local name with no version, for its row in a report. */
__asm__(".set __cyg_profile_func_enter, ___prof_enter");
#else
/* Defined so that a static link does not pull in libc's pair. */
EXPORT void __cyg_profile_func_exit(void *function, void *call_site)
{
	(void)function, (void)call_site;
}
#endif
