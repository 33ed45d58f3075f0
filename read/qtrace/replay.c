/* qtrace.bb: a block delta, a time delta, a count of repeats and, if there are any, their period.
 *
 * A record's repeats fall between those of others, and a block costs the time to whichever runs
 * next, so the order matters. But the waiting repeats make a pattern that recurs after the least
 * common multiple of their periods. Where nothing intervenes for several such rounds, one round is
 * replayed and charged many times over; an inner loop within it is found in the same way. */
#include "read/qtrace/replay.h"

/* Repeats whose periods have no small common multiple can only be taken one by one. */
enum { STEPS_PER_RECORD = 1 << 12, MIN_ROUNDS = 3, MAX_BACK_OFF = 63 };
#ifndef FIRST_REPLAY_STEPS
#define FIRST_REPLAY_STEPS (1 << 26)
#endif

static void read_record(struct trace *t)
{
	struct channel *c = &t->records;
	uint64_t moved = channel_signed(c), delta = channel_unsigned(c),
		 repeats = channel_unsigned(c);
	uint64_t period = repeats ? channel_unsigned(c) : 0, span;
	t->block_number += moved;
	if (channel_advance(c, delta, !moved && !delta && !repeats) &&
	    t->block_number >= t->blocks.n) {
		profile_warn(
			t->profile,
			"%s: it runs a block that qtrace.static lacks, so that was cut short; using what is whole",
			c->file.path);
		c->time = NEVER;
	}
	if (c->time != NEVER &&
	    (repeats > UINT32_MAX || __builtin_mul_overflow(repeats + 1, period, &span) ||
	     span >= NEVER / 2 - c->time))
		channel_fault(c, "a block repeats too often or for too long");
	t->next = (struct future){c->time, period, repeats + 1, t->next.number + 1,
				  (uint32_t)t->block_number};
}

static bool is_before(const struct future *a, const struct future *b)
{
	return a->time != b->time ? a->time < b->time : a->number < b->number;
}

static void enqueue(struct trace *t, struct future f)
{
	if (t->nfutures == LIMIT_FUTURES) {
		channel_fault(&t->records,
			      "more than the limit of 1024 blocks are repeating at once");
		return;
	}
	size_t i = t->nfutures++;
	for (; i && is_before(&t->futures[i - 1], &f); i--)
		t->futures[i] = t->futures[i - 1];
	t->futures[i] = f;
	t->steps += (t->nfutures - i) / 16;
}

static uint64_t next_time(const struct trace *t)
{
	return t->nfutures ? MIN(t->futures[t->nfutures - 1].time, t->next.time) : t->next.time;
}

/* How many executions can pass before one that an exception cut. */
static uint64_t whole_executions(const struct trace *t)
{
	return t->exceptions.execution - t->executions - 1;
}

static void step(struct trace *t, uint64_t times)
{
	struct future f = t->next;
	bool from_file = f.time == next_time(t);
	if (from_file)
		read_record(t);
	else
		f = t->futures[--t->nfutures];
	/* With no period, all the repeats but the last take no time. */
	uint64_t instant = f.period || from_file ? 0 : MIN(f.left - 1, whole_executions(t));
	if (instant) {
		trace_execute(t, f.block, f.time, f.time, instant);
		f.left -= instant;
	}
	struct future again = {f.time + f.period, f.period, f.left - 1, f.number, f.block};
	if (again.left)
		enqueue(t, again);
	uint64_t end = next_time(t);
	trace_execute(t, f.block, f.time, end == NEVER ? f.time : end, times);
	if (++t->steps > FIRST_REPLAY_STEPS + STEPS_PER_RECORD * t->next.number)
		channel_fault(
			&t->records,
			"its repeats are so irregular that they pass the limit on replay steps");
}

/* The earliest n futures recur with this length, for this many whole rounds. */
struct pattern {
	size_t n;
	uint64_t length, rounds;
};

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;
		a = b;
		b = rest;
	}
	return a;
}

/* The pattern of the most futures that is worth taking in bulk before limit. */
static struct pattern find_pattern(const struct trace *t, uint64_t limit, uint64_t times)
{
	struct pattern best = {0};
	uint64_t start = next_time(t), length = 1, executions = 0,
		 allowed = whole_executions(t) / times;
	for (size_t n = 1; n <= t->nfutures && limit > start; n++) {
		const struct future *f = &t->futures[t->nfutures - n];
		if (f->time - start >= f->period)
			break;
		uint64_t factor = f->period / common_divisor(length, f->period);
		limit = MIN(limit, f->time + (f->left - 1) * f->period);
		if (__builtin_mul_overflow(length, factor, &length) ||
		    length > (limit - start) / MIN_ROUNDS ||
		    __builtin_mul_overflow(executions, factor, &executions) ||
		    __builtin_add_overflow(executions, length / f->period, &executions))
			break;
		uint64_t until = n < t->nfutures ? MIN(limit, f[-1].time) : limit;
		uint64_t rounds = MIN((until - start) / length, allowed / executions);
		if (rounds >= MIN_ROUNDS)
			best = (struct pattern){n, length, rounds};
	}
	return best;
}

static void replay_until(struct trace *t, uint64_t until, uint64_t times);

/* All rounds but the last, which is left so that each of them is followed by another. */
static void take_in_bulk(struct trace *t, struct pattern pattern, uint64_t times)
{
	replay_until(t, next_time(t) + pattern.length, times * (pattern.rounds - 1));
	uint64_t skipped = (pattern.rounds - 2) * pattern.length;
	for (struct future *f = t->futures + t->nfutures - pattern.n; f < t->futures + t->nfutures;
	     f++) {
		f->time += skipped;
		f->left -= skipped / f->period;
	}
}

static void replay_until(struct trace *t, uint64_t until, uint64_t times)
{
	while (next_time(t) < until && !profile_failed(t->profile)) {
		struct pattern pattern = {0};
		/* Looking costs as much as a step for each future, so it is done that seldom, and
		 * less often still while it finds nothing. */
		if (t->nfutures && t->patience++ >= t->nfutures + t->back_off) {
			t->patience = 0;
			pattern = find_pattern(
				t, MIN(MIN(until, t->next.time), trace_next_event(t)), times);
			t->back_off = pattern.n ? 0 : MIN(t->back_off + 1, MAX_BACK_OFF);
		}
		if (pattern.n)
			take_in_bulk(t, pattern, times);
		else
			step(t, times);
	}
}

bool trace_replay(struct trace *t)
{
	read_record(t);
	replay_until(t, NEVER, 1);
	return !profile_failed(t->profile);
}
