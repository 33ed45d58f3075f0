/* The buffer through which the kernel hands over a perf event's records. */
#ifndef RECORD_PERF_RING_H
#define RECORD_PERF_RING_H

#include "perf/perf.h"

struct ring {
	int fd;
	struct perf_event_mmap_page *control; /* NULL unless mapped */
	bool of_samples;
	size_t bytes; /* a power of two */
};

bool ring_map(struct ring *r, size_t bytes);
void ring_unmap(struct ring *r);
/* The oldest record, which stays in the buffer and may have been copied to room. Its size is 0 if
 * there is none. */
struct perf_record ring_first(const struct ring *r, uint8_t room[UINT16_MAX]);
void ring_drop(struct ring *r, const struct perf_record *first);

struct drained {
	size_t room;      /* the room that was left in the buffer at its fullest */
	uint64_t last_ns; /* the time of its last record */
};

/* Moves all of a buffer's records to the queue. The kernel's reports of lost records are passed on
 * only from a buffer of samples. */
struct drained ring_drain(struct ring *r, const struct perf_layout *layout,
			  struct perf_queue *queue);

#endif
