/* The buffer through which the kernel hands over a perf event's records. */
#ifndef RECORD_RING_H
#define RECORD_RING_H

#include "read/perf/perf.h"

struct ring {
	int fd;
	struct perf_event_mmap_page *control; /* NULL unless mapped */
	size_t bytes;                         /* a power of two */
};

bool ring_map(struct ring *r, size_t bytes);
void ring_unmap(struct ring *r);
/* Moves all its records to the queue. */
void ring_drain(struct ring *r, const struct perf_layout *layout, struct perf_queue *queue);

#endif
