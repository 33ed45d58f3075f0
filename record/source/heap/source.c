/* The heap as a source: takes the agents' notes, and keeps a ledger for each process. A ledger goes
 * into the profile when its process has ended, or else in the process that saves. */
#include "core/stacks.h"
#include "record/source/heap/heap.h"
#include "util/progress.h"

enum {
	PACE_NS = 50000000,
	PACE_NS_PER_PROCESS = 200000, /* more, as each one's clock must be read */
	/* When more processes than this are busy, they share the samples of so many. */
	BUSY_PROCESSES = 4,
	IDLE_PARTS = 16,  /* an idle process still gets this part of the samples of a busy one */
	LARGE_PARTS = 16, /* a process with more than one part in so many has much of the heap */
};

struct heap {
	struct source source;
	struct profile *profile;
	struct channel *channel;
	struct sample_reader reader;
	VEC(struct heap_process *) processes;
	struct map process_by_image; /* 1 + index */
	struct heap_coverage coverage;
	struct heap_carry *carry; /* between renew and resume */
	struct stack_budget budget;
	uint64_t paced_ns;            /* the last call of pace */
	uint64_t read_ns, live_bytes; /* at the last reading, of the processes that were running */
};

static struct heap_process *process_of(struct heap *heap, const struct held_note *held)
{
	return *vec_item_for(heap->processes, &heap->process_by_image, held->image, 0,
			     heap_process_create(&heap->reader, &heap->budget, held->image));
}

/* ---- Notes ---- */

static bool take_start(struct source *s, const struct held_note *held)
{
	struct heap *heap = (struct heap *)s;
	uint32_t outcome = ((const struct heap_start_note *)held->note)->outcome;
	if (outcome == HEAP_COUNTED)
		profile_mark(heap->profile, PROF_HAS_HEAP | PROF_HAS_HELD);
	coverage_add_start(&heap->coverage, heap->channel->images.at[held->image].program, outcome);
	return false;
}

static bool take_counters(struct source *s, const struct held_note *held)
{
	struct heap_process *h = process_of((struct heap *)s, held);
	vec_push(h->blocks, (struct counter_block){.held = *held});
	h->had_ended = false;
	return true;
}

static bool take_log(struct source *s, const struct held_note *held)
{
	struct heap_process *h = process_of((struct heap *)s, held);
	if (h->log.note)
		return false;
	h->log = *held;
	h->had_ended = false;
	return true;
}

static bool take_stack(struct source *s, const struct held_note *held)
{
	return stacks_add(process_of((struct heap *)s, held), held);
}

static bool take_frame(struct source *s, const struct held_note *held)
{
	enum { DWARF_STACK_POINTER = 7 };
	struct heap *heap = (struct heap *)s;
	struct profile *p = heap->profile;
	struct heap_frame_note *note = held->note;
	const struct mapping *map = channel_module(heap->channel, note->module);
	struct inferred_frame frame = {0};
	if (map && map->module->kind == MODULE_FILE) {
		site_id call = profile_mapped_site(p, map, note->from - 1);
		frame = profile_infer_frame(p, p->sites.at[call].module, p->sites.at[call].addr);
	}
	note->frame_bytes =
		frame.is_known && frame.base == DWARF_STACK_POINTER ? (uint32_t)frame.offset : 0;
	note->answered = true;
	memory_wake(&note->answered);
	return true;
}

/* ---- The source ---- */

/* Puts the ledgers of finished processes into the profile. */
static void retire_processes(struct heap *heap)
{
	for (size_t i = heap->processes.n; i-- > 0;) {
		struct heap_process *h = heap->processes.at[i];
		if (!h->had_ended || h->blocks.n)
			continue;
		ledger_charge(h->ledger);
		heap->processes.at[i] = heap->processes.at[--heap->processes.n];
		*map_slot(&heap->process_by_image, heap->processes.at[i]->image, 0) =
			(uint32_t)i + 1;
		map_remove(&heap->process_by_image, h->image, 0);
		heap_process_destroy(h);
	}
}

static bool has_died(pid_t pid)
{
	struct proc_status status;
	return proc_status(pid, &status) ? status.state == 'Z' && status.threads <= 1
					 : proc_is_gone(pid);
}

/* The channel is slow to notice the end of a process that was killed, and does not until it is
 * reaped. So the kernel is asked about each that holds a large part of the heap beside others. */
static bool is_running(const struct heap *heap, struct heap_process *h, uint64_t all_bytes)
{
	const struct image *image = &heap->channel->images.at[h->image];
	uint64_t bytes = ledger_live_bytes(h->ledger);
	if (image->exiting || image->ended)
		return false;
	if (!h->has_died && image->checkable && heap->processes.n > 1 &&
	    bytes > all_bytes / LARGE_PARTS)
		h->has_died = has_died((pid_t)image->pid);
	return !h->has_died;
}

/* What the processes held together is known only as finely as the readings are frequent. They may
 * have been at their highest at different moments since the last reading, so only one's highest
 * counts, on top of what the others held throughout. */
static void note_live_bytes(struct heap *heap, uint64_t now_ns)
{
	if (heap->live_bytes)
		timeline_hold(heap->profile, heap->read_ns, now_ns, heap->live_bytes);
	uint64_t all = 0, throughout = 0, rise = 0, rise_ns = now_ns;
	vec_each (h, heap->processes)
		all += (*h)->has_died ? 0 : ledger_live_bytes((*h)->ledger);
	heap->live_bytes = 0;
	vec_each (h, heap->processes) {
		struct ledger *l = (*h)->ledger;
		bool runs = is_running(heap, *h, all);
		struct heap_swing s = heap_process_take_swing(*h, now_ns);
		uint64_t base = runs ? s.lowest : 0;
		throughout += base;
		/* What a process held at its end counts only in the reading that finds it gone. */
		if ((runs || !(*h)->was_gone || s.highest > s.lowest) && s.highest - base > rise) {
			rise = s.highest - base;
			rise_ns = s.highest_ns;
		}
		(*h)->was_gone = !runs;
		heap->live_bytes += runs ? ledger_live_bytes(l) : 0;
	}
	timeline_hold(heap->profile, rise_ns, rise_ns, throughout + rise);
	timeline_hold(heap->profile, now_ns, now_ns, heap->live_bytes);
	heap->read_ns = now_ns;
}

/* How many CPUs a process has kept busy in the last elapsed_ns; 1 if that cannot be known. */
static double cpus_of(struct heap_process *h, uint64_t elapsed_ns)
{
	const struct image *image = &h->channel->images.at[h->image];
	clockid_t clock;
	struct timespec used;
	if (!image->checkable || clock_getcpuclockid((pid_t)image->pid, &clock) != 0 ||
	    clock_gettime(clock, &used) != 0)
		return 1;
	uint64_t before_ns = h->cpu_ns;
	h->cpu_ns = timespec_ns(used);
	return (double)(h->cpu_ns - MIN(before_ns, h->cpu_ns)) / (double)elapsed_ns;
}

/* Samples are earned by CPU time, so that they cost the same share of it on a busy machine.
 * The threads of a process share what one of them would earn. */
static void pace(struct heap *heap, uint64_t now_ns)
{
	uint64_t elapsed_ns = now_ns - heap->paced_ns;
	if (elapsed_ns < PACE_NS + heap->processes.n * PACE_NS_PER_PROCESS)
		return;
	heap->paced_ns = now_ns;
	double seconds = (double)elapsed_ns / NS_PER_SECOND, least = 1.0 / IDLE_PARTS, busy = 0;
	vec_each (h, heap->processes) {
		(*h)->cpus = cpus_of(*h, elapsed_ns);
		busy += MIN((*h)->cpus, 1);
	}
	double crowding = MAX(busy / BUSY_PROCESSES, 1);
	vec_each (h, heap->processes)
		heap_process_decay(*h, seconds * MAX((*h)->cpus, least),
				   1 / MAX((*h)->cpus, 1) / crowding);
	stack_budget_repay(&heap->budget, seconds * MAX(busy / crowding, least));
}

static void read_processes(struct heap *heap, bool read_all)
{
	vec_each (h, heap->processes)
		heap_process_peek(*h);
	channel_take_notes(heap->channel);
	const struct target *t = heap->channel->rec->target;
	uint64_t now_ns = monotonic_ns(),
		 in_run_ns = t->ended ? MIN(now_ns, t->end_ns - 1) : now_ns;
	vec_each (h, heap->processes)
		heap_process_read(*h, read_all, in_run_ns);
	note_live_bytes(heap, in_run_ns);
	retire_processes(heap);
	pace(heap, now_ns);
}

static void drain(struct source *s)
{
	struct heap *heap = (struct heap *)s;
	uncounted_take_loads(&heap->coverage.runs, false);
	uncounted_look(&heap->coverage.runs);
	if (heap->processes.n > 1) /* what they hold together is known only at readings */
		recording_stir(heap->channel->rec);
	read_processes(heap, false);
}

/* The first reading may bring a process's log, whose events only the second can take. */
static void update(struct source *s)
{
	struct heap *heap = (struct heap *)s;
	uncounted_take_loads(&heap->coverage.runs, true);
	read_processes(heap, false);
	read_processes(heap, true);
}

static void on_load(struct source *s, const struct load *load)
{
	vec_push(((struct heap *)s)->coverage.runs.loads, *load);
}

static void settle(struct source *s)
{
	struct heap *heap = (struct heap *)s;
	vec_each (h, heap->processes)
		ledger_charge((*h)->ledger);
	coverage_explain(&heap->coverage);
}

static void renew(struct source *s)
{
	struct heap *heap = (struct heap *)s;
	sample_reader_clear(&heap->reader);
	heap->carry = heap_carry_out(heap->profile);
}

static void resume(struct source *s)
{
	struct heap *heap = (struct heap *)s;
	vec_each (h, heap->processes)
		heap_process_renew(*h, heap->carry);
	heap_carry_destroy(heap->carry);
}

static void destroy(struct source *s)
{
	struct heap *heap = (struct heap *)s;
	vec_each (h, heap->processes)
		heap_process_destroy(*h);
	free(heap->processes.at);
	map_destroy(&heap->process_by_image);
	sample_reader_clear(&heap->reader);
	coverage_destroy(&heap->coverage);
	free(heap);
}

struct source *heap_create(struct recording *rec, struct error *e)
{
	static const struct source_kind kind = {drain,
						NULL,
						update,
						renew,
						update,
						.destroy = destroy,
						.resume = resume,
						.settle = settle,
						.on_load = on_load};
	(void)e;
	struct channel *c = rec->channel;
	if (!c || !rec->recipe->heap)
		return NULL;
	struct heap *heap = mem_zero(1, sizeof *heap);
	struct source *s = &heap->source;
	*s = (struct source){&kind, .fd = -1};
	heap->profile = rec->profile;
	heap->paced_ns = monotonic_ns();
	heap->channel = heap->reader.channel = heap->coverage.runs.channel = c;
	channel_subscribe(c, NOTE_HEAP_START, sizeof(struct heap_start_note), s, take_start);
	channel_subscribe(c, NOTE_HEAP_COUNTERS, sizeof(struct heap_counters_note), s,
			  take_counters);
	channel_subscribe(c, NOTE_HEAP_FRAME, sizeof(struct heap_frame_note), s, take_frame);
	channel_subscribe(c, NOTE_HEAP_LOG, sizeof(struct heap_log_note), s, take_log);
	channel_subscribe(c, NOTE_HEAP_STACK,
			  sizeof(struct heap_stack_note) + sizeof(struct sample_stack), s,
			  take_stack);
	return s;
}
