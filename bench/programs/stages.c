/* Stands in for Duktape's measuring of a string, in stages that a build can refactor. EXTRA adds
 * real work to the function that gains by the refactoring. */
#include <stddef.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif
#define INLINE static inline __attribute__((always_inline))

enum { AS_IT_WAS, INLINED, SPLIT, MOVED_TO_CALLER, INLINED_ONCE };

#ifndef REFACTORING
#define REFACTORING AS_IT_WAS
#endif
#ifndef EXTRA
#define EXTRA 0
#endif

/* Each step waits for the last, so that its speed is the same wherever it is put. */
INLINE size_t hash(const unsigned char *text, size_t n, int passes)
{
	size_t sum = 0;
	for (int pass = 0; pass < passes; pass++)
		for (size_t i = 0; i < n / 4; i++)
			sum = sum * sum + text[i];
	__asm__ volatile("" : "+r"(sum));
	return sum;
}

APART void parse_rest(const unsigned char *text, size_t n)
{
	hash(text, n, 1 + EXTRA);
}

APART void parse(const unsigned char *text, size_t n)
{
	hash(text, n, REFACTORING == SPLIT || REFACTORING == MOVED_TO_CALLER ? 1 : 2);
	if (REFACTORING == SPLIT)
		parse_rest(text, n);
}

INLINE void call_parse(const unsigned char *text, size_t n, int inlined)
{
	if (inlined || REFACTORING == MOVED_TO_CALLER)
		hash(text, n, (inlined ? 2 : 1) + EXTRA);
	if (!inlined)
		parse(text, n);
}

APART void check(const unsigned char *text, size_t n)
{
	call_parse(text, n, REFACTORING == INLINED);
	hash(text, n, 1);
}

APART void handle(const unsigned char *text, size_t n)
{
	call_parse(text, n, REFACTORING == INLINED || REFACTORING == INLINED_ONCE);
	check(text, n);
	hash(text, n, 1);
}
