/* The reader's side of the ring buffer that perf_event_open(2) describes. */
#include "record/source/perf/ring.h"

#include <sys/mman.h>
#include <unistd.h>

bool ring_map(struct ring *r, size_t bytes)
{
	void *base = mmap(NULL, (size_t)getpagesize() + bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
			  r->fd, 0);
	r->control = base == MAP_FAILED ? NULL : base;
	r->bytes = bytes;
	return r->control;
}

void ring_unmap(struct ring *r)
{
	if (r->control)
		munmap(r->control, (size_t)getpagesize() + r->bytes);
	r->control = NULL;
}

/* Cuts the unused space out of a sample's copy of the stack; the result may be in room. The record
 * ends with the size of that space, the space itself, and how much of it was filled. */
static struct perf_record without_padding(struct perf_record r, const struct perf_layout *layout,
					  uint8_t room[UINT16_MAX])
{
	struct perf_sample s;
	if (r.type != PERF_RECORD_SAMPLE || !(layout->sample_type & PERF_SAMPLE_STACK_USER) ||
	    !perf_decode_sample(&r, layout, &s) || !s.stack.size)
		return r;
	uint64_t filled = s.stack.size & ~7ULL;
	size_t slice = (size_t)(s.stack.bytes - r.bytes);
	memmove(room, r.bytes, slice + filled);
	memcpy(room + slice - sizeof filled, &filled, sizeof filled);
	memcpy(room + slice + filled, &filled, sizeof filled);
	r.bytes = room;
	r.size = (uint16_t)(slice + filled + sizeof filled);
	memcpy(room + offsetof(struct perf_event_header, size), &r.size, sizeof r.size);
	return r;
}

/* The record at a position, whose size is 0 if there is none. One that wraps round is put in room.
 */
static struct perf_record record_at(const struct ring *r, uint64_t position, uint64_t head,
				    uint8_t room[UINT16_MAX])
{
	const uint8_t *data = (const uint8_t *)r->control + getpagesize();
	size_t at = position & (r->bytes - 1), before_end = r->bytes - at;
	struct perf_record record = perf_record_at(data + at, BYTE_ORDER == BIG_ENDIAN);
	if (record.size < PERF_RECORD_HEAD || record.size > head - position)
		return (struct perf_record){0};
	if (record.size > before_end) {
		memcpy(room, data + at, before_end);
		memcpy(room + before_end, data, record.size - before_end);
		record.bytes = room;
	}
	return record;
}

struct perf_record ring_first(const struct ring *r, uint8_t room[UINT16_MAX])
{
	return record_at(r, r->control->data_tail,
			 __atomic_load_n(&r->control->data_head, __ATOMIC_ACQUIRE), room);
}

void ring_drop(struct ring *r, const struct perf_record *first)
{
	__atomic_store_n(&r->control->data_tail, r->control->data_tail + first->size,
			 __ATOMIC_RELEASE);
}

struct drained ring_drain(struct ring *r, const struct perf_layout *layout,
			  struct perf_queue *queue)
{
	uint64_t head = __atomic_load_n(&r->control->data_head, __ATOMIC_ACQUIRE);
	uint8_t joined[UINT16_MAX];
	uint64_t first = r->control->data_tail, time_ns = 0;
	for (uint64_t tail = first; tail < head;) {
		struct perf_record record = record_at(r, tail, head, joined);
		if (!record.size)
			break;
		tail += record.size;
		record = without_padding(record, layout, joined);
		time_ns = perf_record_time(&record, layout);
		if (record.type != PERF_RECORD_LOST || r->of_samples)
			perf_queue_add(queue, time_ns, &record);
	}
	__atomic_store_n(&r->control->data_tail, head, __ATOMIC_RELEASE);
	head = __atomic_load_n(&r->control->data_head, __ATOMIC_ACQUIRE);
	return (struct drained){r->bytes - MIN(head - first, r->bytes), time_ns};
}
