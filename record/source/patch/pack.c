/* A patch as one block of bytes, which can be cached and handed to the agent. */
#include "record/source/patch/patch.h"

typedef VEC(uint32_t) number_list;

static void push_pair(number_list *list, uint64_t first, uint64_t second)
{
	vec_push(*list, (uint32_t)first);
	vec_push(*list, (uint32_t)second);
}

static number_list list_left(const struct binary *s)
{
	number_list left = {0};
	vec_each (r, s->routines)
		if (r->reason && !r->is_part)
			push_pair(&left, r->addr, r->reason);
	return left;
}

static number_list list_ranges(const struct binary *s, const struct module *m)
{
	number_list ranges = {0};
	bool open = false;
	size_t at = 0;
	vec_each (nl, m->nl) {
		while (at < s->routines.n && s->routines.at[at].addr < nl->value)
			at++;
		bool counted = at < s->routines.n && s->routines.at[at].addr == nl->value &&
			       s->routines.at[at].wanted;
		if (counted && !open)
			push_pair(&ranges, nl->value, 0);
		if (counted)
			ranges.at[ranges.n - 1] = (uint32_t)nl->value + 1;
		open = counted;
	}
	return ranges;
}

size_t patch_size(const struct patch *p, enum part end)
{
	return (size_t)((const char *)patch_part(p, end) - (const char *)p);
}

#define BYTES_OF(v)                                                                                \
	{                                                                                          \
		(v).at, (v).n * sizeof *(v).at                                                     \
	}

struct patch *patch_create(struct module *m, const struct elffile *f, const struct counting *choice,
			   struct outlines *known)
{
	struct binary s;
	struct draft d = {0};
	namelist_load(m);
	binary_create(&s, m, f, choice);
	arch_plan(&s, known, &d);
	number_list ranges = list_ranges(&s, m), left = list_left(&s);
	const struct {
		const void *at;
		size_t size;
	} parts[PARTS] = {BYTES_OF(d.stubs),   BYTES_OF(d.aims), BYTES_OF(d.counters),
			  BYTES_OF(d.edits),   BYTES_OF(d.ways), BYTES_OF(d.pads),
			  BYTES_OF(d.counted), BYTES_OF(ranges), BYTES_OF(left)};
	struct patch head = {.flags = d.flags};
	size_t size = sizeof head;
	for (enum part i = 0; i < PARTS; i++) {
		head.bytes[i] = (uint32_t)parts[i].size;
		size += parts[i].size + 3;
	}
	struct patch *p = memcpy(mem_zero(1, size), &head, sizeof head);
	for (enum part i = 0; i < PARTS; i++)
		if (parts[i].size)
			memcpy((void *)patch_part(p, i), parts[i].at, parts[i].size);
	free(ranges.at);
	free(left.at);
	draft_destroy(&d);
	binary_destroy(&s);
	return p;
}
