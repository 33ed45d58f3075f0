/* An open-addressing hash map, interned strings and a radix sort. */
#include "util/map.h"

#include <zlib.h>

/* The entries lie in the order of their arrival, and only the small table of cells is scattered, so
 * that a large map mostly stays in the cache. A cell is 0 if it is free. Otherwise its low bits,
 * those of room - 1, are 1 + an entry's index, and the rest are bits of that entry's hash. */
struct map_entry {
	uint64_t a, b;
	uint32_t value, hash;
};

static uint32_t hash_key(uint64_t a, uint64_t b)
{
	uint64_t hash = a * HASH_MULTIPLIER;
	hash = (hash ^ (hash >> 32) ^ b) * 0xD6E8FEB86659FD93;
	return (uint32_t)((hash ^ (hash >> 32)) * 0xD6E8FEB86659FD93 >> 32);
}

static struct map_entry *entry_in(const struct map *m, uint32_t cell)
{
	return &m->entries[(cell & (m->room - 1)) - 1];
}

/* The key's cell, or else the free one that it would take. */
static inline uint32_t *probe(const struct map *m, uint64_t a, uint64_t b, uint32_t hash)
{
	for (size_t i = hash;; i++) {
		uint32_t *cell = &m->cells[i & (m->room - 1)];
		if (!*cell || ((*cell ^ hash) < m->room && entry_in(m, *cell)->a == a &&
			       entry_in(m, *cell)->b == b))
			return cell;
	}
}

static uint32_t cell_for(const struct map *m, const struct map_entry *entry)
{
	return (uint32_t)((entry->hash & ~(m->room - 1)) | (size_t)(entry - m->entries + 1));
}

/* Gives a free cell to an entry that has none. */
static void place(struct map *m, const struct map_entry *entry)
{
	size_t i = entry->hash;
	while (m->cells[i & (m->room - 1)])
		i++;
	m->cells[i & (m->room - 1)] = cell_for(m, entry);
}

static void grow(struct map *m)
{
	if (m->room > UINT32_MAX)
		mem_exhausted();
	m->room = m->room ? m->room * 2 : 16;
	free(m->cells);
	m->entries = mem_resize(m->entries, m->room / 2, sizeof *m->entries);
	m->cells = mem_zero(m->room, sizeof *m->cells);
	for (size_t i = 0; i < m->n; i++)
		place(m, &m->entries[i]);
}

uint32_t map_get(const struct map *m, uint64_t a, uint64_t b)
{
	uint32_t cell = m->room ? *probe(m, a, b, hash_key(a, b)) : 0;
	return cell ? entry_in(m, cell)->value : 0;
}

uint32_t *map_slot(struct map *m, uint64_t a, uint64_t b)
{
	if (m->n >= m->room / 2)
		grow(m);
	uint32_t hash = hash_key(a, b), *cell = probe(m, a, b, hash);
	if (*cell)
		return &entry_in(m, *cell)->value;
	struct map_entry *entry = &m->entries[m->n++];
	*entry = (struct map_entry){a, b, .hash = hash};
	*cell = cell_for(m, entry);
	return &entry->value;
}

uint32_t map_remove(struct map *m, uint64_t a, uint64_t b)
{
	uint32_t *cell = m->room ? probe(m, a, b, hash_key(a, b)) : NULL;
	if (!cell || !*cell)
		return 0;
	struct map_entry *entry = entry_in(m, *cell), *last = &m->entries[--m->n];
	uint32_t value = entry->value;
	*cell = 0;
	/* The cells that follow may have been pushed past this one, so they are placed again. */
	for (size_t i = (size_t)(cell - m->cells) + 1; *(cell = &m->cells[i & (m->room - 1)]);
	     i++) {
		const struct map_entry *moved = entry_in(m, *cell);
		*cell = 0;
		place(m, moved);
	}
	if (entry != last) {
		*entry = *last;
		*probe(m, last->a, last->b, last->hash) = cell_for(m, entry);
	}
	return value;
}

void map_keep(struct map *m, map_filter *stays, void *asker)
{
	struct map old = *m;
	*m = (struct map){0};
	for (struct map_entry *e = old.entries; e && e < old.entries + old.n; e++)
		if (e->value && stays(asker, e->a, &e->value))
			*map_slot(m, e->a, e->b) = e->value;
	map_destroy(&old);
}

void map_destroy(struct map *m)
{
	free(m->entries);
	free(m->cells);
	*m = (struct map){0};
}

static uint64_t hash_text(const char *text, size_t length)
{
	const Bytef *bytes = (const Bytef *)text;
	return (uint64_t)crc32_z(0, bytes, length) << 32 | adler32_z(1, bytes, length);
}

bool strings_find(const struct strings *s, const char *text, uint32_t *number)
{
	uint64_t hash = hash_text(text, strlen(text));
	for (uint64_t attempt = 0; (*number = map_get(&s->index, hash, attempt)); attempt++)
		if (strcmp(s->all.at[--*number], text) == 0)
			return true;
	return false;
}

uint32_t strings_number(struct strings *s, const char *text)
{
	if (!*text && s->empty)
		return s->empty - 1;
	size_t length = strlen(text);
	uint64_t hash = hash_text(text, length);
	for (uint64_t attempt = 0;; attempt++) {
		uint32_t *slot = map_slot(&s->index, hash, attempt);
		if (!*slot) {
			vec_push(s->all, arena_text(&s->arena, text, length));
			*slot = (uint32_t)s->all.n;
			s->empty = length ? s->empty : *slot;
			return *slot - 1;
		}
		if (strcmp(s->all.at[*slot - 1], text) == 0)
			return *slot - 1;
	}
}

const char *strings_add(struct strings *s, const char *text)
{
	uint32_t number = strings_number(s, text);
	return s->all.at[number];
}

void strings_destroy(struct strings *s)
{
	map_destroy(&s->index);
	free(s->all.at);
	arena_destroy(&s->arena);
	*s = (struct strings){0};
}

/* Where the rising run that starts at first ends. */
static size_t run_end(const struct keyed *items, size_t first, size_t n)
{
	while (++first < n && items[first - 1].key <= items[first].key)
		;
	return MIN(first, n);
}

/* Merges each rising run in turn into those before it. */
static void merge_runs(struct keyed *items, size_t n)
{
	struct keyed *later = mem_resize(NULL, n, sizeof *later);
	for (size_t done = run_end(items, 0, n), end; done < n; done = end) {
		end = run_end(items, done, n);
		memcpy(later, items + done, (end - done) * sizeof *later);
		for (size_t i = done, k = end - done; k > 0;) {
			bool is_earlier = i && items[i - 1].key > later[k - 1].key;
			items[i + k - 1] = *(is_earlier ? &items[i - 1] : &later[k - 1]);
			i -= is_earlier;
			k -= !is_earlier;
		}
	}
	free(later);
}

void sort_keyed(struct keyed *items, size_t n)
{
	enum { FEW_RUNS = 4 }; /* as in the records of a few CPUs */
	uint64_t varying = 0;
	size_t runs = 1;
	for (size_t i = 1; i < n; i++) {
		varying |= items[i].key ^ items[0].key;
		runs += items[i - 1].key > items[i].key;
	}
	if (runs <= FEW_RUNS) {
		if (runs > 1)
			merge_runs(items, n);
		return;
	}

	struct keyed *spare = mem_resize(NULL, n, sizeof *spare), *from = items, *to = spare;
	for (unsigned shift = 0; shift < 64; shift += 8) {
		if (!(uint8_t)(varying >> shift))
			continue;
		size_t next[257] = {0};
		for (size_t i = 0; i < n; i++)
			next[(uint8_t)(from[i].key >> shift) + 1]++;
		for (size_t digit = 1; digit < 256; digit++)
			next[digit] += next[digit - 1];
		for (size_t i = 0; i < n; i++)
			to[next[(uint8_t)(from[i].key >> shift)]++] = from[i];
		struct keyed *emptied = from;
		from = to;
		to = emptied;
	}
	if (from != items)
		memcpy(items, from, n * sizeof *items);
	free(spare);
}

int compare_keys(const void *a, const void *b)
{
	return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}
