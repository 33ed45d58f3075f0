/* The timer clock, as a source: takes the samples that the agents leave in their slots. */
#include <inttypes.h>

#include "agent/protocol/kernel.h"
#include "record/channel/samples.h"
#include "record/source/timer/gaps.h"

enum { MAX_SAMPLE_PERIODS = 1 << 20 };

struct timerclock {
	struct source source;
	struct profile *profile;
	struct channel *channel;
	struct sample_reader reader;
	struct timer_gaps gaps;
	struct ready {
		uint16_t slot, more;
	} ready[MAX_SLOTS]; /* the slots that one drain takes */
};

static const struct sample *sample_in(const struct channel *channel, uint32_t slot)
{
	return (const struct sample *)(channel->memory.control->slot_memory +
				       (size_t)slot * channel->slot_bytes);
}

/* How many of the next slots the sample in a slot has taken too. */
static uint16_t more_slots(const struct channel *channel, uint32_t slot)
{
	const struct sample_stack *stack = (const void *)(sample_in(channel, slot) + 1);
	uint64_t more = channel->stack_bytes ? stack->more_slots : 0;
	return (uint16_t)MIN(more, channel->slots - slot - 1);
}

static void take_sample(struct timerclock *c, struct ready ready)
{
	const struct sample *slot = sample_in(c->channel, ready.slot);
	struct sample s = *slot;
	c->reader.stack_bytes = c->channel->stack_bytes * (1 + ready.more);
	struct charge at = sample_locate(&c->reader, &s, (const struct sample_stack *)(slot + 1));
	uint64_t periods = MIN(s.periods, MAX_SAMPLE_PERIODS);
	c->gaps.in_handlers_ns += s.pc ? 0 : periods * c->profile->main.period;
	recording_add_ticks(c->channel->rec, at.stack, at.context, periods, at.time_ns);
}

/* A process that was killed as it filled a slot never marks it ready. */
static void free_if_abandoned(struct timerclock *c, _Atomic uint32_t *state, uint32_t seen)
{
	const struct image *writer = channel_find_image(c->channel, seen - SLOT_BUSY);
	if (writer && writer->ended && atomic_compare_exchange_strong(state, &seen, SLOT_FREE))
		profile_lose(c->profile, PROF_LOST_SAMPLES, 1);
}

static void drain(struct source *source)
{
	struct timerclock *c = (struct timerclock *)source;
	struct channel *channel = c->channel;
	struct control *control = channel->memory.control;
	recording_stir(channel->rec);
	/* The slots are checked before the notes are taken, since a sample's modules are announced
	 * before its slot is ready. */
	struct ready *ready = c->ready;
	size_t n = 0;
	for (uint32_t slot = 0; slot < channel->slots; slot++) {
		uint32_t state = control->slot_state[slot];
		if (state == SLOT_READY) {
			ready[n] = (struct ready){(uint16_t)slot, more_slots(channel, slot)};
			slot += ready[n++].more;
		} else if (state != SLOT_FREE) {
			free_if_abandoned(c, &control->slot_state[slot], state);
		}
	}
	channel_take_notes(channel);
	for (size_t i = 0; i < n; i++) {
		take_sample(c, ready[i]);
		for (uint32_t slot = ready[i].slot; slot <= ready[i].slot + ready[i].more; slot++)
			control->slot_state[slot] = SLOT_FREE;
	}
	if (c->profile->lost[PROF_CUT_STACKS])
		control->more_slots = recipe_stack_copies(channel->rec->recipe) - 1;
	control->next_slot = 0;
	timer_gaps_look(&c->gaps, channel);
}

static void renew(struct source *source)
{
	struct timerclock *c = (struct timerclock *)source;
	sample_reader_clear(&c->reader);
	c->gaps.in_handlers_ns = 0;
}

static void explain(struct source *source, uint64_t missing_ns)
{
	struct timerclock *c = (struct timerclock *)source;
	timer_gaps_explain(&c->gaps, c->channel, missing_ns);
}

static void destroy(struct source *source)
{
	struct timerclock *c = (struct timerclock *)source;
	sample_reader_clear(&c->reader);
	timer_gaps_destroy(&c->gaps);
	free(c);
}

struct source *timerclock_create(struct recording *rec, struct error *e)
{
	static const struct source_kind kind = {
		drain, NULL, drain, renew, drain, explain, .destroy = destroy};
	(void)e;
	struct channel *channel = rec->channel;
	if (!channel || !channel->slots)
		return NULL;
	struct timespec resolution = {0};
	clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
	uint64_t tick_ns = kernel_tick_ns(&resolution), hz = rec->recipe->hz;
	uint64_t ticks = hz ? (NS_PER_SECOND / hz + tick_ns / 2) / tick_ns : 1;
	uint64_t period_ns = MAX(ticks, 1) * tick_ns;
	channel->memory.control->tick_ns = tick_ns;
	struct utsname system = {0};
	uname(&system);
	bool can_interrupt = timer_can_interrupt(&system);
	channel->memory.control->timer_can_interrupt = can_interrupt;
	bool samples = rec->recipe->clock == CLOCK_TIMER || !can_interrupt;
	channel->memory.control->period_ns = samples ? period_ns : 0;
	if (samples && hz && period_ns > NS_PER_SECOND / hz * 5 / 4)
		say("warning: the timer clock delivers %" PRIu64
		    " samples a second here, not %" PRIu64,
		    (uint64_t)(NS_PER_SECOND / period_ns), hz);
	profile_measure(rec->profile, "", "seconds", NS_PER_SECOND, period_ns,
			samples ? "timer" : "none");

	struct timerclock *c = mem_zero(1, sizeof *c);
	c->source = (struct source){&kind, .fd = -1};
	c->profile = rec->profile;
	c->channel = channel;
	c->gaps.can_interrupt = can_interrupt;
	c->reader.channel = channel;
	return &c->source;
}
