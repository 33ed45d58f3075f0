/* A hash map from a pair of numbers to an index, a set of strings, and a sort by number. */
#ifndef UTIL_MAP_H
#define UTIL_MAP_H

#include "util/mem.h"

/* 2^64 over the golden ratio. Multiplying by it spreads any change over the high bits. */
#define HASH_MULTIPLIER 0x9E3779B97F4A7C15

/* A zeroed map is an empty one. The value 0 means "absent". */
struct map {
	struct map_entry *entries;
	uint32_t *cells;
	size_t n, room; /* of entries, and of cells */
};

uint32_t map_get(const struct map *m, uint64_t a, uint64_t b);
/* Where the key's value is kept: 0 for a new key. Valid until the next map_slot on m. */
uint32_t *map_slot(struct map *m, uint64_t a, uint64_t b);
/* Takes out a key, and returns its value. */
uint32_t map_remove(struct map *m, uint64_t a, uint64_t b);
/* Says whether an entry stays, and may change its value. */
typedef bool map_filter(void *asker, uint64_t a, uint32_t *value);
void map_keep(struct map *m, map_filter *stays, void *asker);
void map_destroy(struct map *m);
#define maps_destroy(...) release_each(struct map *, map_destroy, __VA_ARGS__)

/* For a growing array v whose elements are found through a map, which holds 1 + their indexes:
 * the index of the element with the key (a, b). For a new key the last argument is evaluated and
 * appended; it must not itself add to v or to the map. */
#define vec_index_for(v, map, a, b, ...)                                                           \
	({                                                                                         \
		uint32_t *slot_ = map_slot(map, a, b);                                             \
		if (!*slot_) {                                                                     \
			vec_push(v, __VA_ARGS__);                                                  \
			*slot_ = (uint32_t)(v).n;                                                  \
		}                                                                                  \
		*slot_ - 1;                                                                        \
	})
/* Likewise, but gives a pointer to the element. */
#define vec_item_for(v, ...)                                                                       \
	({                                                                                         \
		uint32_t index_ = vec_index_for(v, __VA_ARGS__);                                   \
		&(v).at[index_];                                                                   \
	})

/* As vec_keep, for such an array. key is an expression of item, and the key's second part is 0. */
#define vec_keep_indexed(item, v, map, key, stays)                                                 \
	do {                                                                                       \
		vec_keep(item, v, stays);                                                          \
		map_destroy(map);                                                                  \
		vec_each (item, v)                                                                 \
			*map_slot(map, key, 0) = (uint32_t)((item) - (v).at) + 1;                  \
	} while (0)

/* Equal strings get one pointer, which can then serve as a key. A zeroed set is empty. */
struct strings {
	struct map index;
	VEC(const char *) all;
	struct arena arena;
	uint32_t empty; /* 1 + the number of "", which is asked for most; or 0 */
};

const char *strings_add(struct strings *s, const char *text);
/* As strings_add, but gives a number: 0, 1, 2, ... in order of first appearance, an index into
 * s->all. */
uint32_t strings_number(struct strings *s, const char *text);
/* Looks up the number of text without adding it; false if it is not in the set. */
bool strings_find(const struct strings *s, const char *text, uint32_t *number);
#define strings_has(s, text) strings_find(s, text, &(uint32_t){0})
void strings_destroy(struct strings *s);

struct keyed {
	uint64_t key, value;
};

/* By rising key; equal keys keep their order. Linear time. */
void sort_keyed(struct keyed *items, size_t n);
/* A (key, index) pair for each element of v, sorted by sort_keyed; free it. key is an expression
 * of the pointer item. */
#define vec_order(item, v, key)                                                                    \
	({                                                                                         \
		struct keyed *order_ = mem_resize(NULL, (v).n, sizeof *order_);                    \
		for (size_t i_ = 0; i_ < (v).n; i_++) {                                            \
			const __typeof__(*(v).at) *item = &(v).at[i_];                             \
			order_[i_] = (struct keyed){key, i_};                                      \
		}                                                                                  \
		sort_keyed(order_, (v).n);                                                         \
		order_;                                                                            \
	})

/* For qsort, of items that start with a uint64_t key. */
int compare_keys(const void *a, const void *b);

/* A binary search: the number of elements for which holds, an expression of the pointer item, is
 * true. Those must all come before the others. */
#define vec_bisect(item, v, holds) bisect(item, (v).at, (v).n, holds)
#define bisect(item, first, n, holds)                                                              \
	({                                                                                         \
		size_t low_ = 0;                                                                   \
		for (size_t high_ = (n); low_ < high_;) {                                          \
			size_t middle_ = (low_ + high_) / 2;                                       \
			const __typeof__(*(first)) *item = (first) + middle_;                      \
			if (holds)                                                                 \
				low_ = middle_ + 1;                                                \
			else                                                                       \
				high_ = middle_;                                                   \
		}                                                                                  \
		low_;                                                                              \
	})

#endif
