/* A ledger turns one process's allocations and releases into the profile's heap measures.
 *
 * An account is one calling instruction in one thread, and has exact totals. Some or all of its
 * blocks are tracked, each with a weight: the bytes that it stands for. They give the account's
 * bytes at the process's peak and at the end. Some or all of those have a stack, with a weight of
 * its own, and the account's figures are shared among its stacks by these weights.
 *
 * Calls that come by different ways mostly differ in the depth of their stack, which is known for
 * every tracked block. So an account's blocks are first grouped by depth, and the few stacks only
 * have to share out each group. */
#ifndef CORE_HEAP_H
#define CORE_HEAP_H

#include "core/profile.h"

struct tracked_block {
	uint64_t size;
	uint64_t weight; /* its size, or 1 if that is 0, where nothing is sampled */
	uint32_t depth;  /* any number that is the same for calls with the same stack */
};

/* How the blocks of one account and depth have behaved. */
struct group_habit {
	double turnover;      /* their bytes, over the most that they held at once; at least 1 */
	uint64_t repeats;     /* how many stacks they have had, if all were the same; else 0 */
	bool may_leak_unseen; /* ever more of them are held, and few of those have a stack */
};

/* Borrows p. */
struct ledger *ledger_create(struct profile *p);
void ledger_destroy(struct ledger *l);

/* Opens the account with that key, unless there is one. Until then, calls that name the key do
 * nothing. */
void ledger_open(struct ledger *l, uint64_t key, site_id site);
/* Adds to an account's exact totals, and says whose it is. */
void ledger_count(struct ledger *l, uint64_t key, context_id context, uint64_t count,
		  uint64_t bytes);
/* A hint of two addresses that calls will name, so that their memory is fetched meanwhile. Call it
 * with each address first as later, and some calls on as soon. */
void ledger_expect(const struct ledger *l, uint64_t soon, uint64_t later);
/* A block that is still tracked at that address is taken to have been released. */
void ledger_allocate(struct ledger *l, uint64_t key, uint64_t address,
		     const struct tracked_block *block);
/* Gives a stack to the block that is tracked at that address, which must have none. Frames below
 * the account's site are dropped. peaks is what ledger_peaks was just before ledger_allocate. */
void ledger_add_stack(struct ledger *l, uint64_t address, stack_id stack, uint64_t weight,
		      uint64_t peaks);
struct group_habit ledger_habit(const struct ledger *l, uint64_t key, uint32_t depth);
/* Does nothing if no block is tracked there. With may_stay, ledger_restore can soon undo it. */
void ledger_release(struct ledger *l, uint64_t address, bool may_stay);
void ledger_restore(struct ledger *l, uint64_t address);
/* Says that up to so many threads have been held up, each at a tracked block, and may be again.
 * Their blocks would then be held together, as they are not otherwise. */
void ledger_note_stalled(struct ledger *l, uint32_t threads);
/* How many blocks are tracked now, and their weight, less any noise that takes it past the peak. */
size_t ledger_blocks(const struct ledger *l);
uint64_t ledger_live_bytes(const struct ledger *l);
/* The bytes at the peak so far, and how many moments have been the peak in turn. */
uint64_t ledger_peak_bytes(const struct ledger *l);
uint64_t ledger_peaks(const struct ledger *l);
/* The most that ledger_live_bytes has been since the last call of this. */
uint64_t ledger_take_highest(struct ledger *l);
/* Likewise, the fewest. */
uint64_t ledger_take_lowest(struct ledger *l);

/* Adds the figures to the profile, which can be done only once. The blocks that are still tracked
 * count as live. */
void ledger_charge(struct ledger *l);

/* A new period starts with the live blocks of the last. Call heap_carry_out before profile_renew.
 * Afterwards, replace each ledger with its ledger_renew, which destroys the old one. */
struct heap_carry *heap_carry_out(const struct profile *p);
struct ledger *ledger_renew(struct ledger *old, struct heap_carry *carry);
void heap_carry_destroy(struct heap_carry *carry);

/* Moves the heap figures of the functions in some modules to MARKER_WITHHELD. partial has a flag
 * for each module id. */
void profile_withhold_heap(struct profile *p, const bool *partial);
/* Takes out the figures of the peak and of what stays live. */
void profile_withhold_held(struct profile *p);

#endif
