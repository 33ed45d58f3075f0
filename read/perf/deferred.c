/* Since Linux 6.19 the user part of a call chain may come in a later record. The sample's own chain
 * then ends with a marker and a cookie, which that record repeats. */
#include "read/perf/data.h"

#define DEFERRED_MARKER ((uint64_t)-640)

enum { MAX_HELD = 1 << 16 };

struct held_sample {
	struct perf_sample sample;
	uint64_t weight, cookie;
	uint8_t *chain; /* without the marker and the cookie */
	event_id event;
};

static void charge(struct perf_deferred *d, struct held_sample *h, struct cursor rest)
{
	size_t own = h->sample.chain.size, size = own + (rest.size ? 8 + rest.size : 0);
	bool big_endian = h->sample.chain.big_endian;
	h->chain = mem_resize(h->chain, size, 1);
	if (rest.size) {
		uint64_t marker =
			big_endian ? htobe64(PERF_CONTEXT_USER) : htole64(PERF_CONTEXT_USER);
		memcpy(mempcpy(h->chain + own, &marker, sizeof marker), rest.bytes, rest.size);
	}
	h->sample.chain = cur_make(h->chain, size, big_endian);
	profile_use_event(d->tasks->profile, h->event);
	perf_charge(d->tasks, &h->sample, h->weight);
	free(h->chain);
}

static void charge_all(struct perf_deferred *d)
{
	vec_each (h, d->held)
		charge(d, h, (struct cursor){0});
	d->held.n = 0;
}

void perf_deferred_finish(struct perf_deferred *d)
{
	charge_all(d);
	free(d->held.at);
}

bool perf_deferred_hold(struct perf_deferred *d, const struct perf_sample *s, uint64_t weight)
{
	if (s->chain.size < 16)
		return false;
	struct cursor end = s->chain;
	cur_seek(&end, s->chain.size - 16);
	if (cur_u64(&end) != DEFERRED_MARKER)
		return false;
	struct held_sample h = {*s, weight, cur_u64(&end), mem_zero(s->chain.size, 1),
				d->tasks->profile->event};
	h.sample.chain.size -= 16;
	h.sample.stack.size = h.sample.regs_mask = 0;
	memcpy(h.chain, s->chain.bytes, h.sample.chain.size);
	if (d->held.n == MAX_HELD)
		charge_all(d);
	vec_push(d->held, h);
	return true;
}

/* A sample's user stack comes soon after it, so only the latest held samples are searched. */
bool perf_deferred_take(struct perf_deferred *d, const struct perf_record *r)
{
	enum { SEARCHED = 1024 };
	struct cursor c = perf_body(r);
	uint64_t cookie = cur_u64(&c), n = cur_u64(&c);
	if (cur_failed(&c) || n > cur_left(&c) / 8)
		return false;
	struct cursor chain = cur_part(&c, n * 8);
	size_t kept = d->held.n - MIN(d->held.n, SEARCHED);
	for (size_t i = kept; i < d->held.n; i++) {
		if (d->held.at[i].cookie == cookie)
			charge(d, &d->held.at[i], chain);
		else
			d->held.at[kept++] = d->held.at[i];
	}
	d->held.n = kept;
	return true;
}
