/* The heap's figures in the file. */
#include <math.h>

#include "save/writer.h"

static uint64_t deviation(float variance)
{
	return (uint64_t)MIN(sqrt((double)variance) + 0.5, (double)INT64_MAX);
}

void put_heap(struct mon_writer *s, enum measure_id id, const struct keyed *tallies, size_t n)
{
	FILE *body = open_extension(s, PROF_EXT_HEAP, PROF_EXT_VER, id - FIRST_HEAP_MEASURE);
	mon_put_u64(body, n);
	ProfFrame last = {0};
	for (size_t i = 0; i < n; i++) {
		const struct tally *t = &s->selection->measures[id].tallies.at[tallies[i].value];
		ProfFrame frame = frame_of(s, t->stack);
		uint64_t numbers[] = {zigzag(frame.caller - last.caller),
				      zigzag(frame.pc - last.pc),
				      t->cost.weight,
				      t->cost.samples,
				      deviation(t->cost.variance),
				      deviation(t->cost.stack_variance)};
		for (size_t k = 0; k < COUNT_OF(numbers); k++)
			mon_put_leb(body, numbers[k]);
		last = frame;
	}
	close_extension(s);
}

/* They are those of all tasks together, so a choice of tasks leaves them out. */
static void put_live_bytes(struct mon_writer *s)
{
	const struct selection *chosen = s->selection;
	if (!(chosen->flags & PROF_HAS_HELD) || chosen->chosen || !chosen->stretch.end)
		return;
	FILE *body = open_extension(s, PROF_EXT_HEAP, PROF_EXT_VER, PROF_HEAP_SLICES);
	mon_put_u64(body, chosen->stretch.end);
	for (size_t i = 0; i < chosen->stretch.end; i++)
		mon_put_leb(body, slice_live_bytes(&s->profile->timeline.slices.at[i]));
	close_extension(s);
}

void put_heap_measures(struct mon_writer *s)
{
	put_live_bytes(s);
	for (enum measure_id id = FIRST_HEAP_MEASURE; id <= LAST_HEAP_MEASURE; id++)
		if (empty_measures[id].flag & s->selection->flags)
			put_heap(s, id, NULL, 0);
}
