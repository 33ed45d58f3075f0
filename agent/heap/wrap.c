/* The wrappers of the allocator's functions. Only the outermost call of a thread is counted, and
 * only if it succeeds. A realloc is a release and a new allocation of the whole new size. */
#include <malloc.h>
#include <stdlib.h>
#include <unwind.h>

#include "agent/heap/heap.h"

/* Unwinders call this as an exception leaves a wrapper. */
__attribute__((visibility("hidden"), used)) _Unwind_Reason_Code prof_heap_personality(void)
{
	prof_heap_self.inside = 0;
	return _URC_CONTINUE_UNWIND;
}

#define MAY_THROW __asm__ volatile(".cfi_personality 0x1B, prof_heap_personality")
#define NEXT_OF(name) ((__typeof__(&name))next_function(ID_##name))
#define ENTER(name) ((__typeof__(&name))enter(ID_##name))

/* The function to call, after which leave must follow; or NULL if the call must only be passed on.
 */
ALWAYS_INLINE void *enter(enum function_id id)
{
	uintptr_t frame = (uintptr_t)__builtin_dwarf_cfa();
	void *next = prof_heap_counted[id];
	if (UNLIKELY(!next) || frame < prof_heap_self.inside)
		return NULL;
	prof_heap_self.inside = frame;
	return next;
}

#define ALLOCATES(name, parameters, arguments, size, before)                                       \
	EXPORT void *name parameters                                                               \
	{                                                                                          \
		__typeof__(&name) next = ENTER(name);                                              \
		if (!next)                                                                         \
			return NEXT_OF(name) arguments;                                            \
		before;                                                                            \
		return leave(next arguments, size);                                                \
	}

ALLOCATES(malloc, (size_t size), (size), size, )
ALLOCATES(calloc, (size_t n, size_t size), (n, size), (n * size), )
ALLOCATES(memalign, (size_t alignment, size_t size), (alignment, size), size, )
ALLOCATES(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size, )
ALLOCATES(valloc, (size_t size), (size), size, )
ALLOCATES(pvalloc, (size_t size), (size), size, )

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	__typeof__(&posix_memalign) next = ENTER(posix_memalign);
	if (!next)
		return NEXT_OF(posix_memalign)(block, alignment, size);
	int error = next(block, alignment, size);
	leave(error ? NULL : *block, size);
	return error;
}

#define COPIES_STRING(name, parameters, arguments)                                                 \
	EXPORT char *name parameters                                                               \
	{                                                                                          \
		__typeof__(&name) next = prof_heap_copies_strings ? ENTER(name) : NULL;            \
		if (!next)                                                                         \
			return NEXT_OF(name) arguments;                                            \
		char *copy = next arguments;                                                       \
		return leave(copy, copy ? strlen(copy) + 1 : 0);                                   \
	}

COPIES_STRING(strdup, (const char *s), (s))
COPIES_STRING(strndup, (const char *s, size_t most), (s, most))

/* A realloc to no bytes frees the block and returns NULL. Any other NULL is a failure. */
#define REALLOCATES(name, parameters, arguments, size, is_empty)                                   \
	EXPORT void *name parameters                                                               \
	{                                                                                          \
		bool was_tracked = is_tracked(old);                                                \
		if (UNLIKELY(was_tracked))                                                         \
			prof_heap_change((uintptr_t)old, HEAP_MOVING);                             \
		__typeof__(&name) next = ENTER(name);                                              \
		if (!next)                                                                         \
			return NEXT_OF(name) arguments;                                            \
		void *block = next arguments;                                                      \
		if (UNLIKELY(was_tracked && !block && !(is_empty)))                                \
			prof_heap_change((uintptr_t)old, HEAP_STAYED);                             \
		return leave(block, size);                                                         \
	}

REALLOCATES(realloc, (void *old, size_t size), (old, size), size, !size)
REALLOCATES(reallocarray, (void *old, size_t n, size_t size), (old, n, size), (n * size),
	    !n || !size)

/* Where one of these calls another, the block is no longer tracked by the second. The rare path is
 * apart, so that the usual one needs no frame. */
#define RELEASES(name, parameters, arguments)                                                      \
	EXPORT void name parameters;                                                               \
	static __attribute__((noinline)) void name##_slowly parameters                             \
	{                                                                                          \
		if (is_tracked(block))                                                             \
			prof_heap_change((uintptr_t)block, HEAP_FREED);                            \
		NEXT_OF(name) arguments;                                                           \
	}                                                                                          \
	EXPORT void name parameters                                                                \
	{                                                                                          \
		__typeof__(&name) next = prof_heap_next[ID_##name];                                \
		(UNLIKELY(!next || is_tracked(block)) ? name##_slowly : next) arguments;           \
	}

/* Every further argument of these functions is a size, an alignment or a reference: one word. */
#define RELEASES_1(name) RELEASES(name, (void *block), (block))
#define RELEASES_2(name) RELEASES(name, (void *block, size_t a), (block, a))
#define RELEASES_3(name) RELEASES(name, (void *block, size_t a, size_t b), (block, a, b))
#define NEW_1(name) ALLOCATES(name, (size_t size), (size), size, MAY_THROW)
#define NEW_2(name) ALLOCATES(name, (size_t size, size_t a), (size, a), size, MAY_THROW)
#define NEW_3(name)                                                                                \
	ALLOCATES(name, (size_t size, size_t a, size_t b), (size, a, b), size, MAY_THROW)

RELEASES_1(free)
RELEASES_2(free_sized)
RELEASES_3(free_aligned_sized)

#define WRAP_OPERATORS(n, d)                                                                       \
	NEW_1(_Zn##n##m)                                                                           \
	NEW_2(_Zn##n##mRKSt9nothrow_t)                                                             \
	NEW_2(_Zn##n##mSt11align_val_t)                                                            \
	NEW_3(_Zn##n##mSt11align_val_tRKSt9nothrow_t)                                              \
	RELEASES_1(_Zd##d##Pv)                                                                     \
	RELEASES_2(_Zd##d##Pvm)                                                                    \
	RELEASES_2(_Zd##d##PvRKSt9nothrow_t)                                                       \
	RELEASES_2(_Zd##d##PvSt11align_val_t)                                                      \
	RELEASES_3(_Zd##d##PvmSt11align_val_t)                                                     \
	RELEASES_3(_Zd##d##PvSt11align_val_tRKSt9nothrow_t)

WRAP_OPERATORS(w, l)
WRAP_OPERATORS(a, a)
