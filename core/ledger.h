/* The inside of a ledger, which ledger.c keeps and heap.c turns into figures. */
#ifndef CORE_LEDGER_H
#define CORE_LEDGER_H

#include "core/heap.h"

struct estimate {
	double value, variance;
	double tracked; /* what the sampled blocks stand for as tracked blocks; at most value */
};

/* What a set of samples stands for. */
struct level {
	struct estimate bytes, blocks;
	uint64_t samples;
};

/* A level that rises and falls. at_peak is copied only when the level first changes after a peak,
 * so a new peak costs nothing. */
struct gauge {
	struct level now, at_peak;
	uint64_t peak; /* the number of the peak that at_peak is for */
};

/* All that some samples say. */
struct history {
	struct level allocated;
	struct gauge held;
};

/* Each link is 1 + an index, or 0. */
struct account {
	uint64_t key, count, bytes;
	site_id site;
	context_id context;
	uint32_t last_group;
};

/* The tracked blocks of one account at one depth. */
struct depth_group {
	uint32_t account, depth;
	uint32_t earlier, last_path;
	double most_bytes; /* that it has held */
	struct history tracked;
};

/* The samples of one group that have one stack. */
struct path {
	stack_id stack;
	uint32_t earlier;
	struct history sampled;
};

struct block {
	uint64_t address, size, weight, stack_weight;
	uint32_t group, path; /* links; a spare has no group */
	uint32_t next;        /* links the next in its chain, or the next spare */
};

struct ledger {
	struct profile *profile;
	VEC(struct account) accounts;
	VEC(struct depth_group) groups;
	VEC(struct path) paths;
	VEC(struct block) blocks;
	uint32_t first_spare, ntracked; /* of blocks */
	uint32_t *chains, chain_bits;   /* of blocks, by a hash of their address */
	struct map account_by_key, group_by_depth, path_by_stack; /* 1 + index */
	uint64_t live_bytes, lowest_bytes, highest_bytes, peak_bytes, peaks;
	VEC(struct block) moving; /* the latest that may be restored, in a ring */
	size_t moves;
};

#endif
