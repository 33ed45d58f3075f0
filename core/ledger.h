/* The inside of a ledger, which ledger.c keeps and heap.c turns into figures. */
#ifndef CORE_LEDGER_H
#define CORE_LEDGER_H

#include "core/heap.h"

/* What a set of samples stands for, in bytes or in blocks. */
struct estimate {
	double value, variance;
	double tracked; /* what the sampled blocks stand for as tracked blocks; at most value */
	uint64_t samples;
};

struct level {
	struct estimate bytes, blocks;
};

/* Bytes that rise and fall. at_peak is copied only when they first change after a peak, so a new
 * peak costs nothing. */
struct gauge {
	struct estimate now, at_peak;
	uint64_t peak; /* the number of the peak that at_peak is for */
};

/* All that some samples say. */
struct history {
	struct level allocated;
	struct gauge held;
	struct level live; /* filled in by ledger_charge */
};

/* Each link is 1 + an index, or 0. */
struct account {
	uint64_t key, count, bytes;
	uint64_t heaviest; /* the most that one of its samples has stood for, beyond itself */
	site_id site;
	context_id context;
	uint32_t last_group, last_block; /* the block that it sampled last, if that is still held */
};

/* The tracked blocks of one account at one depth. */
struct depth_group {
	uint64_t key; /* its account's */
	uint32_t account, depth;
	uint32_t earlier, last_path;
	double most_bytes;     /* that it has held */
	uint64_t most_samples; /* likewise */
	uint64_t rose_at;      /* how many samples it had had when it first held so many */
	uint64_t held_stacks;  /* how many of those that it holds have one */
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
	/* Links to its neighbours among its account's samples, while those are held. */
	uint32_t before, after;
};

/* Adds a sample of b with that weight. A block that had one chance in n of being sampled stands for
 * n blocks, with a variance of n(n - 1). */
static inline void add_bytes(struct estimate *e, const struct block *b, uint64_t weight, int sign)
{
	double size = (double)(int64_t)b->size, bytes = b->size ? (double)(int64_t)weight : 0;
	e->value += sign * bytes;
	e->variance += sign * bytes * MAX(bytes - size, 0);
	e->tracked += b->size ? sign * (double)(int64_t)b->weight : 0;
	e->samples += (uint64_t)sign;
}

static inline void add_sample(struct level *level, const struct block *b, uint64_t weight)
{
	double each = 1 / (double)(int64_t)MAX(b->size, 1), n = (double)(int64_t)weight * each;
	add_bytes(&level->bytes, b, weight, 1);
	level->blocks.value += n;
	level->blocks.variance += n * MAX(n - 1, 0);
	level->blocks.tracked += (double)(int64_t)b->weight * each;
	level->blocks.samples++;
}

/* Which moment is the peak. */
struct peak {
	uint64_t bytes;
	uint64_t sure_bytes;  /* the most that was held beyond what noise could explain */
	uint64_t maybe_bytes; /* the most that may have been held, by samples that lasted */
	double noise;         /* the variance of the live bytes */
	double lone_noise;    /* what that would be if no samples were in runs */
	double scatter;       /* the one over the other, at the peak */
	uint64_t newest;      /* the weight of the accounts' last_blocks */
	uint64_t heaviest;    /* the most that a sample has stood for */
	double holders_bytes; /* allocated by the accounts that hold a part of the peak */
	uint64_t stalled;     /* see ledger_note_stalled */
};

struct ledger {
	struct profile *profile;
	VEC(struct account) accounts;
	VEC(struct depth_group) groups;
	VEC(struct path) paths;
	VEC(struct block) blocks;
	uint32_t first_spare, ntracked; /* of blocks */
	uint32_t *chains, chain_bits;   /* of blocks, by a hash of their address */
	uint32_t recent_groups[256];    /* links, by a hash of key and depth */
	struct map account_by_key, group_by_depth, path_by_stack; /* 1 + index */
	uint64_t live_bytes, lowest_bytes, highest_bytes, peaks;
	struct peak peak;
	VEC(struct block) moving; /* the latest that may be restored, in a ring */
	size_t moves;
};

/* Call this for each block that stands for more than itself, once it is held or with sign -1 before
 * it goes. */
void peak_follow_runs(struct ledger *l, struct account *a, struct block *b, int sign);
/* Makes the present moment the peak, if more is surely held than ever before. */
void peak_consider(struct ledger *l);
/* The same, if more seems to be held. It is for a moment that the samples had no part in choosing.
 */
void peak_offer(struct ledger *l);
/* The variance of what an account held at the peak, with that of the choice of the moment. */
double peak_variance(const struct peak *peak, const struct account *a, struct estimate held);

#endif
