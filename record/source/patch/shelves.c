/* Patches, packed into sealed segments. A system has only a few thousand segments in all, and a
 * recording may meet as many modules. */
#include <sys/mman.h>
#include <unistd.h>

#include "record/source/patch/patch.h"

enum { FIRST_SHELF_BYTES = 1 << 20, MOST_DOUBLINGS = 5, ALIGNMENT = 8, POPULATE_FOR_WRITING = 23 };

static bool make_room(struct shelves *s, struct memory *m, size_t bytes)
{
	if (s->last.base && s->places < SHELF_PLACES && bytes <= s->size - s->used)
		return true;
	size_t size = MAX((size_t)FIRST_SHELF_BYTES << MIN(s->made, (size_t)MOST_DOUBLINGS),
			  sizeof(struct shelf) + bytes);
	struct sealed fresh = memory_seal(m, size);
	if (fresh.base)
		*s = (struct shelves){fresh, size, sizeof(struct shelf), s->made + 1, 0};
	return fresh.base;
}

struct shelf_place shelves_add(struct shelves *s, struct memory *m, const struct planned *planned)
{
	size_t bytes = patch_size(planned->patch, PART_COUNTED);
	size_t padded = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
	if (!make_room(s, m, padded))
		return (struct shelf_place){SEGMENT_REFUSED, 0};
	/* One call is quicker than a fault for each page. */
	size_t in_page = s->used % (size_t)getpagesize();
	madvise((char *)s->last.base + s->used - in_page, in_page + bytes, POPULATE_FOR_WRITING);
	memcpy((char *)s->last.base + s->used, planned->patch, bytes);
	struct shelved *place = &((struct shelf *)s->last.base)->places[s->places];
	place->owner = planned->owner;
	place->trusted_by_all = planned->owner == 0 || planned->owner == geteuid();
	place->offset = s->used;
	s->used += padded;
	return (struct shelf_place){s->last.id, s->places++};
}
