/* Holds records until no earlier one can come, and hands them on in order of time. */
#include "perf/perf.h"

/* Past this the older half of the queue is delivered, which bounds a file with no rounds. */
enum { MAX_HELD_BYTES = 1 << 27 };

/* Delivers the first n of the sorted records, and moves the rest to the front. */
static void deliver(struct perf_queue *q, size_t n)
{
	size_t lowest = q->bytes.n;
	for (size_t i = 0; i < n; i++) {
		struct perf_record r =
			perf_record_at(q->bytes.at + q->waiting.at[i].value, q->big_endian);
		q->deliver(q->receiver, &r);
	}
	for (size_t i = n; i < q->waiting.n; i++)
		lowest = MIN(lowest, q->waiting.at[i].value);
	for (size_t i = n; i < q->waiting.n; i++)
		q->waiting.at[i - n] =
			(struct keyed){q->waiting.at[i].key, q->waiting.at[i].value - lowest};
	q->waiting.n -= n;
	q->bytes.n -= lowest;
	if (lowest)
		memmove(q->bytes.at, q->bytes.at + lowest, q->bytes.n);
}

void perf_queue_add(struct perf_queue *q, uint64_t time, const struct perf_record *r)
{
	vec_reserve(q->bytes, r->size);
	memcpy(q->bytes.at + q->bytes.n, r->bytes, r->size);
	vec_push(q->waiting, (struct keyed){time, q->bytes.n});
	q->bytes.n += r->size;
	q->latest = MAX(q->latest, time);
	if (q->bytes.n < MAX_HELD_BYTES)
		return;
	sort_keyed(q->waiting.at, q->waiting.n);
	deliver(q, q->waiting.n / 2);
	if (q->bytes.n > MAX_HELD_BYTES / 4 * 3)
		deliver(q, q->waiting.n);
}

void perf_queue_round(struct perf_queue *q)
{
	sort_keyed(q->waiting.at, q->waiting.n);
	deliver(q, vec_bisect(record, q->waiting, record->key <= q->settled));
	q->settled = q->latest;
}

void perf_queue_flush(struct perf_queue *q)
{
	sort_keyed(q->waiting.at, q->waiting.n);
	deliver(q, q->waiting.n);
}

void perf_queue_destroy(struct perf_queue *q)
{
	free(q->bytes.at);
	free(q->waiting.at);
}
