/* What the parts of save/ share while a file is written. */
#ifndef SAVE_WRITER_H
#define SAVE_WRITER_H

#include "save/save.h"
#include "util/monbuild.h"

#define NAMED_BASE (3ULL << 61) /* of sites that have only a name */

/* Where a module lies in the file's one address space. */
struct placement {
	const struct module *module; /* NULL if it is not in the file */
	uint64_t origin, last;       /* link-time */
	uint64_t start;              /* run-time, in the file */
	bool placed;
	bool *symbol_hit;
};

struct mon_writer {
	FILE *out;
	const struct profile *profile;
	const struct selection *selection;
	const struct measure *main; /* the selection's */
	struct mon_object object;   /* the extension that is open */
	bool ticks, is_long;
	struct placement *places; /* by module id */
	VEC(struct placement *) files;
	uint64_t *pcs;            /* by site */
	uint32_t *context_number; /* by context: its place among those in the file, from 1 */
	uint32_t *frame_number;   /* by stack: its number in the file, if it calls another */
};

static inline void check(bool had_memory)
{
	if (!had_memory)
		mem_exhausted();
}

/* Starts an extension whose first field is a number, and returns the stream for the rest. */
static inline FILE *open_extension(struct mon_writer *s, uint32_t kind, uint32_t version,
				   uint64_t first)
{
	check(mon_open_extension(&s->object, kind, version));
	mon_put_u64(s->object.body, first);
	return s->object.body;
}

static inline void close_extension(struct mon_writer *s)
{
	check(mon_close(&s->object, s->out));
}

static inline ProfFrame frame_of(const struct mon_writer *s, stack_id stack)
{
	const struct frame *f = &s->profile->frames.at[stack];
	return (ProfFrame){s->frame_number[f->caller], s->pcs[f->site]};
}

/* slices.c. The slices come after the contexts and frames, to which they refer. Each returns the
 * number of bytes that it wrote, less any padding. */
size_t put_axis(struct mon_writer *s);
size_t put_slices(struct mon_writer *s);

/* heap.c. A list with no tallies says that the profile has the measure, so each has one of those.
 * The values of tallies are indexes. */
void put_heap_measures(struct mon_writer *s);
void put_heap(struct mon_writer *s, enum measure_id id, const struct keyed *tallies, size_t n);

/* addresses.c: fills in places, files and pcs. */
void assign_addresses(struct mon_writer *s);

/* module.c: all that the file says of one module. */
void put_placement(struct mon_writer *s, const struct placement *place);

#endif
