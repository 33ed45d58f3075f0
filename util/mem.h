/* Allocation, arenas and growing arrays. Running out of memory ends the process. */
#ifndef UTIL_MEM_H
#define UTIL_MEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for qsort. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static inline double square(double x)
{
	return x * x;
}

/* The exit status for running out of memory; each command has its own. */
extern int mem_exit_status;
_Noreturn void mem_exhausted(void);

/* Keeps spare room in the heap, so that large arrays lie side by side and share huge pages. */
void mem_expect_much(void);

/* These never return NULL, even for no bytes. Release with free(). */
void *mem_zero(size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_resize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *mem_printf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
/* open_memstream and its fclose, after which *text is to be freed. */
FILE *mem_open(char **text, size_t *size) __attribute__((returns_nonnull));
void mem_close(FILE *stream);

/* Calls release on each of the remaining arguments, which are of the given type. */
#define release_each(type, release, ...)                                                           \
	do {                                                                                       \
		type all_[] = {__VA_ARGS__};                                                       \
		for (size_t i_ = 0; i_ < COUNT_OF(all_); i_++)                                     \
			release(all_[i_]);                                                         \
	} while (0)
#define free_all(...) release_each(void *, free, __VA_ARGS__)

/* Zeroed memory that is released all at once. A zeroed arena is an empty one. */
struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left;
};

void *arena_alloc(struct arena *a, size_t size) __attribute__((returns_nonnull));
/* A NUL-terminated copy of length bytes. */
char *arena_text(struct arena *a, const void *bytes, size_t length);
char *arena_string(struct arena *a, const char *s);
char *arena_printf(struct arena *a, const char *format, ...) __attribute__((format(printf, 2, 3)));
void arena_destroy(struct arena *a);

/* A growing array. A zeroed one is empty; release it with free(v.at). */
#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *at;                                                                          \
		size_t n, room;                                                                    \
	}

typedef VEC(const char *) string_list;

/* Makes room for one more element after the first n. */
static inline void *vec_grow(void *at, size_t n, size_t *room, size_t size)
{
	if (at && n < *room)
		return at;
	*room = MAX(MAX(8, n + 1), *room * 2);
	return mem_resize(at, *room, size);
}

/* Appends a value, which must not itself push to v. Pointers into v do not survive. */
#define vec_push(v, ...)                                                                           \
	do {                                                                                       \
		(v).at = vec_grow((v).at, (v).n, &(v).room, sizeof(__typeof__(*(v).at)));          \
		(v).at[(v).n] = (__VA_ARGS__);                                                     \
		(v).n++;                                                                           \
	} while (0)

#define vec_insert(v, i, value)                                                                    \
	do {                                                                                       \
		vec_push(v, value);                                                                \
		memmove((v).at + (i) + 1, (v).at + (i), ((v).n - 1 - (i)) * sizeof(value));        \
		(v).at[i] = (value);                                                               \
	} while (0)

/* Makes room for more elements at once, to spare a large array being copied as it grows. */
#define vec_reserve(v, more)                                                                       \
	((v).at = vec_grow((v).at, (v).n + (more), &(v).room, sizeof(__typeof__(*(v).at))))

#define vec_each(item, v)                                                                          \
	for (__typeof__(*(v).at) *item = (v).at; (item) && (item) < (v).at + (v).n; (item)++)

/* The first element for which fits, an expression of the pointer item, is true; or NULL. */
#define vec_find(item, v, fits) find_among(item, (v).at, (v).n, fits)
#define array_find(item, array, fits) find_among(item, array, COUNT_OF(array), fits)
#define find_among(item, first, n, fits)                                                           \
	({                                                                                         \
		__typeof__(&*(first)) item = (first);                                              \
		size_t left_ = (n);                                                                \
		for (; left_ && !(fits); left_--)                                                  \
			(item)++;                                                                  \
		left_ ? (item) : NULL;                                                             \
	})

/* The sum of term, an expression of the pointer item, over the elements. */
#define vec_sum(type, item, v, term)                                                               \
	({                                                                                         \
		type sum_ = 0;                                                                     \
		vec_each (item, v)                                                                 \
			sum_ += (term);                                                            \
		sum_;                                                                              \
	})

/* A pointer to element i. If v is too short, it is first extended with zeroed elements. */
#define vec_reach(v, i)                                                                            \
	({                                                                                         \
		while ((v).n <= (i))                                                               \
			vec_push(v, (__typeof__(*(v).at)){0});                                     \
		&(v).at[i];                                                                        \
	})

/* Drops the elements for which stays, an expression of the pointer item, is false. */
#define vec_keep(item, v, stays)                                                                   \
	do {                                                                                       \
		size_t kept_ = 0;                                                                  \
		vec_each (item, v)                                                                 \
			if (stays)                                                                 \
				(v).at[kept_++] = *(item);                                         \
		(v).n = kept_;                                                                     \
	} while (0)

/* qsort, which must not be given the null pointer of an empty array. */
#define vec_sort(v, compare) ((v).n ? qsort((v).at, (v).n, sizeof *(v).at, compare) : (void)0)

#endif
