/* The part of the agent that stands in front of the allocator; agent/protocol/heap.h has the
 * scheme. This header has the two paths that every allocation and release takes. They write nothing
 * that another thread uses. */
#ifndef AGENT_HEAP_HEAP_H
#define AGENT_HEAP_HEAP_H

#include "agent/agent.h"
#include "agent/protocol/heap.h"

#pragma GCC visibility push(hidden)

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* ---- next.c ---- */

/* The functions that are wrapped, with the one that stands in if no object defines them. */
#define ALLOCATOR_FUNCTIONS(X)                                                                     \
	X(malloc, none)                                                                            \
	X(free, none)                                                                              \
	X(calloc, none)                                                                            \
	X(realloc, none)                                                                           \
	X(reallocarray, none)                                                                      \
	X(memalign, none)                                                                          \
	X(posix_memalign, none)                                                                    \
	X(aligned_alloc, memalign)                                                                 \
	X(valloc, none)                                                                            \
	X(pvalloc, none)                                                                           \
	X(strdup, none)                                                                            \
	X(strndup, none)                                                                           \
	X(free_sized, free)                                                                        \
	X(free_aligned_sized, free)                                                                \
	OPERATORS(X, w, l)                                                                         \
	OPERATORS(X, a, a)

/* The forms of operator new and operator delete, for objects (w, l) or for arrays (a, a). */
#define OPERATORS(X, n, d)                                                                         \
	X(_Zn##n##m, malloc)                                                                       \
	X(_Zn##n##mRKSt9nothrow_t, malloc)                                                         \
	X(_Zn##n##mSt11align_val_t, none)                                                          \
	X(_Zn##n##mSt11align_val_tRKSt9nothrow_t, none)                                            \
	X(_Zd##d##Pv, free)                                                                        \
	X(_Zd##d##Pvm, free)                                                                       \
	X(_Zd##d##PvRKSt9nothrow_t, free)                                                          \
	X(_Zd##d##PvSt11align_val_t, free)                                                         \
	X(_Zd##d##PvmSt11align_val_t, free)                                                        \
	X(_Zd##d##PvSt11align_val_tRKSt9nothrow_t, free)

#define AS_ID(name, stand_in) ID_##name,
enum function_id { ALLOCATOR_FUNCTIONS(AS_ID) ID_none };

extern void *prof_heap_next[ID_none];
/* The same, once allocations are counted. Until then, and where they cannot be, these are NULL and
 * each wrapper is a tail call. */
extern void *prof_heap_counted[ID_none];
/* The allocator has a strdup that does not call malloc. */
extern bool prof_heap_copies_strings;

void *prof_heap_find_next(enum function_id id);
/* Whether addr is in a form of operator new that the object exports. */
bool prof_heap_is_operator_new(const struct link_map *object, uintptr_t addr);

/* The function that the program would have called without the agent. */
ALWAYS_INLINE void *next_function(enum function_id id)
{
	void *next = prof_heap_next[id];
	return UNLIKELY(!next) ? prof_heap_find_next(id) : next;
}

/* ---- count.c ---- */

/* A thread's private state for one calling instruction. */
struct caller {
	_Alignas(64) uintptr_t from; /* 0 in an empty bucket */
	struct heap_counter *counter;
	uint64_t stride; /* a block of at least this size is always tracked */
	/* Smaller blocks are laid end to end, and the line is cut into strata. A block is tracked
	 * if it holds a stratum's random point, and then weighs as much as that stratum. */
	int64_t to_point;
	uint64_t stratum, after_point;
	/* A block takes at least this much of the line, and weighs less in proportion. So small
	 * blocks are sampled even where large ones have made the stride long. */
	uint32_t least_length;
	uint32_t module, id; /* copies, since others can write to the counter */
	uint32_t skip; /* unless 0, the call counts for the return address that is this much higher
			*/
};

extern THREAD_LOCAL struct heap_self {
	/* While a wrapper waits for the allocator, the address of its frame; else 0. Calls from
	 * deeper frames are the allocator's own. */
	uintptr_t inside;
	uint64_t epoch; /* callers can be used while this equals prof_gate.heap_epoch */
	struct caller *callers;
	uint32_t mask; /* for the offset of a bucket */
	uint64_t random;
} prof_heap_self;

/* All that leave does, for any case. frame is the wrapper's, and from is its return address. */
void *prof_heap_leave(void *block, size_t size, uintptr_t from, uintptr_t frame);
/* Where this thread's record keeps what stack.c has learnt; NULL if it has no record. Call inside
 * prof_enter. */
struct scanned **prof_heap_scanned(void);
void prof_heap_drop(struct thread *t, bool retire);
/* Sends every thread's next allocation to the slow path. */
void prof_heap_disarm(void);
/* Calls work inside prof_enter, and on x86-64 on a stack of the agent's own. It does nothing if the
 * thread is inside already. */
void prof_heap_visit(void (*work)(void *), void *argument);

/* ---- through.c ---- */

/* The value for a new caller's skip. Call inside prof_enter. */
uint32_t prof_heap_frame_to_skip(uintptr_t from, uint32_t module);

/* ---- track.c ---- */

/* The tracked blocks are a set of bits, one for each 8 bytes, in a table for each region of
 * addresses that has had such a block. */
enum { GRANULE_SHIFT = 3, REGION_SHIFT = 28, REGIONS = 1 << (47 - REGION_SHIFT) };
extern _Atomic uint64_t *_Atomic prof_heap_regions[REGIONS];

/* Gives the process a log if it has none. Call inside prof_enter. */
void prof_heap_open_log(void);
/* The caller's sampling has come due, at this block. frame is the wrapper's. */
void prof_heap_sample(struct caller *c, uintptr_t address, size_t size, uintptr_t frame);
/* Logs what has become of a tracked block. */
void prof_heap_change(uintptr_t address, enum heap_change change);

/* ---- stack.c ---- */

/* Posts a copy of this thread's stack. Returns its ticket, or 0. */
uint32_t prof_heap_post_stack(uint64_t weight, uint64_t plain_weight);
/* How many times dearer than a shallow stack the recent copies were; at least 1. */
uint64_t prof_heap_stack_cost(void);

/* ---- The hot paths ---- */

/* The offset in bytes of the first bucket to try, before the mask. The multiplier is cut to fit in
 * an instruction. */
ALWAYS_INLINE uint32_t first_bucket(uintptr_t from)
{
	return (uint32_t)(from * (-HASH_MULTIPLIER >> 32 | 1) >> 18);
}

ALWAYS_INLINE struct caller *bucket_at(struct caller *callers, uint32_t offset)
{
	return (struct caller *)((char *)callers + offset);
}

ALWAYS_INLINE int64_t length_of(const struct caller *c, size_t size)
{
	return (int64_t)(size > c->least_length ? size : c->least_length);
}

ALWAYS_INLINE bool is_armed(void)
{
	return prof_heap_self.epoch ==
	       atomic_load_explicit(&prof_gate.heap_epoch, memory_order_relaxed);
}

/* An empty block is sampled as if it had one byte. */
ALWAYS_INLINE uint64_t sampled_size(size_t size)
{
	return size + !size;
}

/* Ends a wrapper's work, and returns block. The usual case is done here, and needs few registers.
 */
ALWAYS_INLINE void *leave(void *block, size_t size)
{
	struct heap_self *self = &prof_heap_self;
	uintptr_t from = (uintptr_t)__builtin_return_address(0);
	if (!UNLIKELY(!block || !is_armed())) {
		struct caller *c = bucket_at(self->callers, first_bucket(from) & self->mask);
		if (!UNLIKELY(c->from != from || c->skip || size >= c->stride ||
			      length_of(c, size) > c->to_point)) {
			c->to_point -= length_of(c, size);
			c->counter->count++;
			__asm__(""); /* or the two sums become a longer vector operation */
			c->counter->bytes += size;
			self->inside = 0;
			return block;
		}
	}
	return prof_heap_leave(block, size, from, (uintptr_t)__builtin_dwarf_cfa());
}

ALWAYS_INLINE size_t region_of(uintptr_t address)
{
	return (address >> REGION_SHIFT) % REGIONS;
}

ALWAYS_INLINE size_t word_of(uintptr_t address)
{
	return (address % (1 << REGION_SHIFT) >> GRANULE_SHIFT) / 64;
}

ALWAYS_INLINE uint64_t bit_of(uintptr_t address)
{
	return 1ULL << (address >> GRANULE_SHIFT) % 64;
}

ALWAYS_INLINE bool is_tracked(const void *block)
{
	uintptr_t address = (uintptr_t)block;
	_Atomic uint64_t *words =
		atomic_load_explicit(&prof_heap_regions[region_of(address)], memory_order_relaxed);
	return words && (atomic_load_explicit(&words[word_of(address)], memory_order_relaxed) &
			 bit_of(address));
}

#pragma GCC visibility pop

#endif
