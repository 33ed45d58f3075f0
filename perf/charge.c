/* Charging samples quickly. Most samples have no stack, are of a thread that was sampled lately,
 * and fall where one has fallen before. Two caches then spare all the look-ups. */
#include "core/events.h"
#include "perf/perf.h"

enum { THREAD_BITS = 8, PLACE_BITS = 16, BATCH = 32 };

/* Valid while epoch is 1 + that of the tasks. */
struct recent_thread {
	uint64_t pid, tid, cpu, epoch;
	const struct space *space;
	const struct mapping *map; /* of its last sample; or NULL */
	context_id context;
};

/* A place goes by its file and offset, and so is shared by all the processes that run the file. */
struct recent_place {
	uint64_t offset;
	uint32_t file;  /* a module's id; or for the kernel, the complement of its epoch */
	stack_id stack; /* 0 if it is not known yet */
	/* Samples that the profile does not have yet. Adding them up here spares each a visit to
	 * its frame and its tally, which are seldom in the CPU's cache. */
	context_id context;
	uint16_t event, samples;
	uint64_t weight;
};

/* A sample waits for a batch to fill, while its place is fetched from memory. */
struct waiting {
	struct recent_place *place;
	struct recent_place wanted; /* with the sample's own context, event and weight */
	uint64_t ip, pid, time;
	unsigned mode;
};

struct recent {
	struct recent_place places[1 << PLACE_BITS];
	struct recent_thread threads[1 << THREAD_BITS];
	struct waiting batch[BATCH];
	size_t waiting;
};

static void add_sample(struct profile *p, stack_id stack, context_id context, uint64_t weight,
		       uint64_t time)
{
	struct cost cost = {weight, .samples = 1};
	size_t tally = profile_add(p, stack, context, cost);
	timeline_add_sample(p, (struct tally_cost){(uint32_t)tally, cost}, time);
}

static void settle(struct profile *p, const struct recent_place *r)
{
	if (!r->samples)
		return;
	profile_use_event(p, r->event);
	profile_add(p, r->stack, r->context, (struct cost){r->weight, .samples = r->samples});
}

static void charge_waiting(struct perf_tasks *t, const struct waiting *w)
{
	struct profile *p = t->profile;
	struct recent_place *r = w->place;
	const struct recent_place *wanted = &w->wanted;
	bool is_known = r->offset == wanted->offset && r->file == wanted->file && r->stack;
	if (is_known && r->context == wanted->context && r->event == wanted->event &&
	    r->samples < UINT16_MAX && wanted->weight < UINT64_MAX / UINT16_MAX &&
	    !(p->detail & DETAIL_SLICES)) {
		r->weight += wanted->weight;
		r->samples++;
		return;
	}
	settle(p, r);
	profile_use_event(p, wanted->event);
	stack_id stack =
		is_known ? r->stack
			 : perf_stack(t, &(struct perf_sample){w->ip, w->pid, .mode = w->mode});
	*r = (struct recent_place){wanted->offset, wanted->file, stack, wanted->context,
				   .event = wanted->event};
	add_sample(p, stack, wanted->context, wanted->weight, w->time);
}

void perf_charge_batch(struct perf_tasks *t)
{
	if (!t->recent)
		return;
	event_id event = t->profile->event;
	for (size_t i = 0; i < t->recent->waiting; i++)
		charge_waiting(t, &t->recent->batch[i]);
	t->recent->waiting = 0;
	profile_use_event(t->profile, event);
}

void perf_charge_finish(struct perf_tasks *t)
{
	perf_charge_batch(t);
	for (size_t i = 0; t->recent && i < COUNT_OF(t->recent->places); i++)
		settle(t->profile, &t->recent->places[i]);
	free(t->recent);
	t->recent = NULL;
}

static struct recent_thread *thread_of(struct perf_tasks *t, const struct perf_sample *s)
{
	struct recent_thread *r = &t->recent->threads[(s->tid + (s->cpu << 22)) * HASH_MULTIPLIER >>
						      (64 - THREAD_BITS)];
	if (r->epoch != t->epoch + 1 || r->tid != s->tid || r->pid != s->pid || r->cpu != s->cpu)
		*r = (struct recent_thread){s->pid,
					    s->tid,
					    s->cpu,
					    t->epoch + 1,
					    perf_process(t, s->pid)->space,
					    .context = perf_context(t, s)};
	return r;
}

/* Sets the file and the offset. False for a sample that has no lasting place: generated code is
 * named by the time of each. */
static bool find_place(const struct perf_tasks *t, struct recent_thread *thread,
		       const struct perf_sample *s, struct recent_place *place)
{
	place->offset = s->ip;
	place->file = ~t->kernel_epoch;
	if (s->mode != PERF_RECORD_MISC_USER)
		return s->mode == PERF_RECORD_MISC_KERNEL;
	const struct mapping *map = thread->map;
	if (!map || s->ip - map->start >= map->end - map->start)
		map = thread->map = space_find(thread->space, s->ip);
	if (!map)
		return false;
	place->offset = s->ip - map->start + map->offset;
	place->file = map->module->id;
	return true;
}

void perf_charge(struct perf_tasks *t, const struct perf_sample *s, uint64_t weight)
{
	if (!t->recent)
		t->recent = mem_zero(1, sizeof *t->recent);
	struct recent_thread *thread = thread_of(t, s);
	struct waiting *w = &t->recent->batch[t->recent->waiting];
	if (s->chain.size || s->stack.size || !find_place(t, thread, s, &w->wanted)) {
		perf_charge_batch(t);
		add_sample(t->profile, perf_stack(t, s), thread->context, weight, s->time);
		return;
	}
	/* The instructions of a stretch of code get places in a row, and so never collide. */
	uint64_t stretch = (w->wanted.offset >> PLACE_BITS << 20) + w->wanted.file;
	w->place = &t->recent->places[(w->wanted.offset + (stretch * HASH_MULTIPLIER >> 32)) %
				      COUNT_OF(t->recent->places)];
	__builtin_prefetch(w->place, 1);
	w->wanted.context = thread->context;
	w->wanted.event = (uint16_t)t->profile->event;
	w->wanted.weight = weight;
	w->ip = s->ip;
	w->pid = s->pid;
	w->time = s->time;
	w->mode = s->mode;
	if (++t->recent->waiting == BATCH)
		perf_charge_batch(t);
}
