/* The costs of a measure's tallies in one slice of time, at about two bytes each. */
#ifndef CORE_COSTLOG_H
#define CORE_COSTLOG_H

#include "core/measure.h"
#include "util/cursor.h"

struct tally_cost {
	uint32_t tally; /* an index into the measure's tallies */
	struct cost cost;
};

typedef VEC(struct tally_cost) cost_list;

/* Leaves each tally in the list once, in rising order. */
void cost_list_merge(cost_list *list);

/* A zeroed log is empty; release it with free(bytes). A tally may be in it many times. */
struct cost_log {
	uint8_t *bytes;
	uint32_t size, room;
	uint32_t merged_size; /* its size when it last had each tally once */
	uint32_t last_tally;
};

enum { LONGEST_LEB = 10 };

/* Writes an unsigned LEB128 number, and returns its length. */
static inline size_t leb_encode(uint8_t *to, uint64_t value)
{
	size_t n = 0;
	for (; value >= 0x80; value >>= 7)
		to[n++] = (uint8_t)(value | 0x80);
	to[n++] = (uint8_t)value;
	return n;
}

/* Whether each of its samples weighs one tick. */
static inline bool cost_is_ticks(struct cost cost, uint64_t tick)
{
	uint64_t weight;
	return !__builtin_mul_overflow(cost.samples, tick, &weight) && weight == cost.weight;
}

/* In all of these, tick is the usual weight of a sample, or 0. It stays the same for one log. */
void cost_log_append(struct cost_log *log, uint64_t tick, struct tally_cost entry);
/* Makes *list the log's costs: each tally once, in rising order. */
void cost_log_read(const struct cost_log *log, uint64_t tick, cost_list *list);
/* Adds up the entries of each tally, and gives back spare memory. */
void cost_log_merge(struct cost_log *log, uint64_t tick);
/* Merges other into log, and frees other. Unless to is NULL, other's tally i becomes to[i]. */
void cost_log_absorb(struct cost_log *log, uint64_t tick, struct cost_log other,
		     const uint32_t *to);

#endif
