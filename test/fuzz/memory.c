/* Plays recorded processes that write what they like to the shared memory. The input is a list of
 * steps: notes and samples that are nearly right, so as to reach far; damage to any byte; and the
 * recorder's own turns at reading. */
#include <unistd.h>

#include "agent/protocol/heap.h"
#include "record/channel/channel.h"
#include "save/save.h"
#include "test/fuzz/target.h"
#include "util/cursor.h"

enum { MOST_STEPS = 256, NEAR_BYTES = 1 << 14 };

struct play {
	struct cursor input;
	struct recording rec;
	struct channel *channel;
	struct note *last;         /* the one posted most lately */
	struct heap_log_note *log; /* the same; or NULL */
};

/* Mostly one of a few, so that notes refer to each other. */
static uint32_t an_id(struct play *p)
{
	uint8_t byte = cur_u8(&p->input);
	return byte < 240 ? byte % 4U : cur_u32(&p->input);
}

static uint64_t an_address(struct play *p)
{
	uint8_t byte = cur_u8(&p->input);
	return byte < 240 ? byte * 16U : cur_u64(&p->input);
}

static void fill_module(struct play *p, struct module_note *m)
{
	static const char *const paths[] = {"code.so", "a.out", "[vdso]", "", "/memfd:x", "."};
	m->id = an_id(p);
	m->flags = cur_u8(&p->input);
	m->bias = m->start = an_address(p);
	m->end = m->start + an_address(p);
	const char *path = paths[cur_u8(&p->input) % COUNT_OF(paths)];
	memcpy(m->path, path, strlen(path) + 1);
}

static void fill_heap_counters(struct play *p, struct heap_counters_note *n)
{
	n->head.used = an_id(p);
	n->head.retired = (uint8_t)an_id(p);
	for (struct heap_counter *c = n->counters; c < n->counters + 2; c++) {
		c->count = an_address(p);
		c->bytes = an_address(p);
		c->from = an_address(p);
		c->module = an_id(p);
		c->id = an_id(p);
	}
}

static void fill_stack(struct play *p, struct sample_stack *stack)
{
	stack->modules[0] = an_id(p);
	stack->nmodules = an_id(p);
	stack->size = (uint32_t)an_address(p);
	stack->outer_size = an_address(p);
	stack->more_slots = stack->outer_size % 5 ? 0 : stack->outer_size;
	stack->known = UINT64_MAX;
}

static void fill_heap_stack(struct play *p, struct heap_stack_note *n)
{
	n->ticket = an_id(p);
	n->weight = an_address(p);
	n->plain_weight = n->weight % 2 ? 0 : n->weight;
	n->pc = an_address(p);
	n->module = an_id(p);
	fill_stack(p, (struct sample_stack *)(n + 1));
}

static void fill_body(struct play *p, void *note, uint32_t kind)
{
	if (kind == NOTE_MODULE || kind == NOTE_PRIVATE) {
		fill_module(p, note);
	} else if (kind == NOTE_PROCESS) {
		struct process_note *n = note;
		n->parent = an_id(p);
		n->last_stubs = an_id(p);
		n->pid_namespace[0] = (char)an_id(p);
	} else if (kind == NOTE_ARCS) {
		struct arcs_note *n = note;
		n->head.used = an_id(p);
		n->head.retired = (uint8_t)an_id(p);
		for (struct counter *c = n->counters; c < n->counters + 2; c++) {
			c->to = an_address(p);
			c->from = an_address(p);
			c->count = an_address(p);
			c->to_module = an_id(p);
		}
	} else if (kind == NOTE_WANT) {
		((struct want_note *)note)->module = an_id(p);
	} else if (kind == NOTE_STUBS) {
		struct stubs_note *n = note;
		n->module = an_id(p);
		n->outcome = an_id(p);
		n->id = an_id(p);
		n->earlier = an_id(p);
		n->first_counter = an_id(p);
		n->takes_counters = (uint8_t)an_id(p);
		n->start = an_address(p);
		n->end = an_address(p);
	} else if (kind == NOTE_CALLS) {
		((struct calls_note *)note)->counters[an_id(p) % MAX_COUNTERS] = an_address(p);
	} else if (kind == NOTE_HEAP_START) {
		((struct heap_start_note *)note)->outcome = an_id(p);
	} else if (kind == NOTE_HEAP_COUNTERS) {
		fill_heap_counters(p, note);
	} else if (kind == NOTE_HEAP_STACK) {
		fill_heap_stack(p, note);
	} else if (kind == NOTE_HEAP_FRAME) {
		((struct heap_frame_note *)note)->module = an_id(p);
		((struct heap_frame_note *)note)->from = an_address(p);
	} else if (kind == NOTE_HEAP_LOG) {
		p->log = note;
	}
}

static void post_note(struct play *p)
{
	struct memory *m = &p->channel->memory;
	uint32_t kind = 1 + cur_u8(&p->input) % (NOTE_KINDS - 1);
	uint32_t size = kind == NOTE_CALLS || kind == NOTE_HEAP_LOG
				? CALLS_NOTE_BYTES
				: 1U << note_order(sizeof(struct module_note));
	uint64_t link = pool_take(m->control, size);
	unsigned segment = link_segment(link);
	if (!link || !m->segments[segment] || link_offset(link) % 64 ||
	    link_offset(link) + size > pool_segment_bytes(segment))
		return;
	p->last = (struct note *)(m->segments[segment] + link_offset(link));
	*p->last =
		(struct note){m->control->notes, .kind = kind, .size = size, .process = an_id(p)};
	p->last->pid = an_id(p);
	fill_body(p, p->last, kind);
	m->control->notes = link;
}

static void post_sample(struct play *p)
{
	const struct channel *c = p->channel;
	uint32_t slot = an_id(p) % c->slots;
	struct sample *s =
		(struct sample *)(c->memory.control->slot_memory + (size_t)slot * c->slot_bytes);
	struct sample_stack *stack = (struct sample_stack *)(s + 1);
	s->pc = an_address(p);
	s->process = an_id(p);
	s->module = an_id(p);
	s->periods = an_id(p);
	fill_stack(p, stack);
	c->memory.control->slot_state[slot] = an_id(p);
}

static void post_event(struct play *p)
{
	if (!p->log)
		return;
	uint32_t number = p->log->claimed++;
	struct heap_event *event = &p->log->events[number % HEAP_LOG_EVENTS];
	event->change = an_id(p);
	event->address = an_id(p);
	event->size = an_address(p);
	event->weight = an_address(p);
	event->counter = an_id(p);
	event->ticket = an_id(p);
	event->depth = (uint16_t)(event->size % 2);
	event->stamp = number + (cur_u8(&p->input) < 240);
}

static void damage(struct play *p)
{
	const struct memory *m = &p->channel->memory;
	const struct {
		void *base;
		size_t size;
	} areas[] = {{m->control, offsetof(struct control, slot_state)},
		     {m->control->slot_memory, NEAR_BYTES},
		     {m->segments[0], NEAR_BYTES},
		     {p->last, 1 << MIN_NOTE_ORDER}};
	size_t area = cur_u8(&p->input) % COUNT_OF(areas);
	size_t at = cur_u16(&p->input) % (areas[area].size - sizeof(uint64_t));
	size_t n = 1 + cur_u8(&p->input) % sizeof(uint64_t);
	if (areas[area].base)
		cur_copy(&p->input, (char *)areas[area].base + at, n);
}

static void drain(struct play *p)
{
	TELL_SOURCES(&p->rec, drain);
}

static void turn_period(struct play *p)
{
	TELL_SOURCES(&p->rec, update);
	recording_renew(&p->rec);
}

void fuzz_memory(const uint8_t *data, size_t size, FILE *out)
{
	static void (*const steps[])(struct play *) = {
		post_note, post_note, post_note,   post_note,  post_sample,
		damage,    drain,     turn_period, post_event, post_event};
	static const struct recipe recipe = {CLOCK_TIMER, .stack_bytes = 512, .heap = true,
					     .agents = "", .counting.calls = CALLS_COUNTS};
	struct error e = {0};
	struct target target = {.pid = getpid()};
	struct play p = {.input = cur_make(data, size, false)};
	recording_begin(&p.rec, &recipe, &target, &e);
	struct invitation invitation;
	if (!sources_start(&p.rec, &invitation, &e))
		abort();
	p.channel = p.rec.channel;

	for (size_t i = 0; i < MOST_STEPS && !cur_failed(&p.input); i++)
		steps[cur_u8(&p.input) % COUNT_OF(steps)](&p);

	TELL_SOURCES(&p.rec, stop);
	TELL_SOURCES(&p.rec, settle);
	TELL_SOURCES(&p.rec, explain, 0);
	profile_finish(p.rec.profile);
	/* A process may spoil the figures, but not the whole recording. */
	if (profile_failed(p.rec.profile))
		abort();
	save_monout(out, p.rec.profile, false, NULL);
	sources_destroy(&p.rec);
	recording_destroy(&p.rec);
}
