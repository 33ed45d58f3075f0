/* The memory that prof-record shares with the agents; agent/protocol/protocol.h has the protocol.
 */
#ifndef RECORD_CHANNEL_MEMORY_H
#define RECORD_CHANNEL_MEMORY_H

#include "agent/protocol/protocol.h"
#include "util/file.h"

struct sealed {
	uint32_t id;
	void *base;
};

struct memory {
	struct control *control;
	struct address address;
	int door; /* readable when a process knocks; or -1 */
	/* Our own copies, as the program can change those in control. */
	uint32_t segment_ids[POOL_SEGMENTS];
	char *segments[POOL_SEGMENTS];
	uint64_t pool_bytes; /* the size of the pool's segments so far */
	VEC(struct sealed) sealed;
};

/* The control block is followed by slot_bytes for samples. */
bool memory_create(struct memory *m, size_t slot_bytes, struct error *e);
void memory_destroy(struct memory *m);
/* Makes the segments that the pool will soon need, and lets in the users who have knocked. */
void memory_tend(struct memory *m);
/* A zeroed segment that agents can only read. It lasts as long as m. base is NULL on failure. */
struct sealed memory_seal(struct memory *m, size_t size);
/* Wakes the agents that wait on a word of the memory. */
void memory_wake(_Atomic uint32_t *word);

/* A note that has been taken off the list, with a checked copy of its head. */
struct held_note {
	void *note;
	uint64_t link;
	struct note head;
	size_t image; /* the index of its writer among the channel's images */
};

/* False unless a note of some known kind lies at link, wholly within the pool. */
bool memory_take_note(const struct memory *m, uint64_t link, struct held_note *held);
/* Zeroes a note, and returns it to the pool. */
void memory_free_note(struct memory *m, const struct held_note *held);
/* The same, for a note of which only the first used bytes can have been written. */
void memory_free_part_used(struct memory *m, const struct held_note *held, size_t used);

#endif
