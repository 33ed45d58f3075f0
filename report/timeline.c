/* --timeline: a row for each of some twenty stretches of time, with what led in it. */
#include "report/steps.h"

enum { MOST_ROWS = 24 };

/* What had the most of a measure in one stretch. */
struct lead {
	uint32_t function;
	const char *state;
	uint64_t weight, of;
};

static struct lead find_lead(const struct report *r, const struct stretch *stretch,
			     enum measure_id id, bool elapsed)
{
	const struct profile *p = r->profile;
	const struct selection *s = r->selection;
	struct lead best = {.function = NO_FUNCTION};
	VEC(struct lead) all = {0};
	vec_reserve(all, 0);
	struct map index = {0};
	cost_list list = {0};
	for (size_t i = stretch->first; i < stretch->end; i++) {
		selection_read_slice(s, i, id, elapsed, &list);
		vec_each (entry, list) {
			const struct tally *t = &p->measures[id].tallies.at[entry->tally];
			if (id == MEASURE_WAIT && s->idle && s->idle[t->context])
				continue;
			struct lead one = {r->function_of[r->frames[t->stack].site],
					   .state = id == MEASURE_WAIT
							    ? p->contexts.at[t->context].state
							    : NULL};
			vec_item_for(all, &index, one.function, (uintptr_t)one.state, one)
				->weight += entry->cost.weight;
			best.of += entry->cost.weight;
		}
	}
	vec_each (one, all)
		if (one->weight > best.weight)
			best = (struct lead){one->function, one->state, one->weight, best.of};
	free_all(list.at, all.at);
	map_destroy(&index);
	return best;
}

static uint64_t weight_in(const struct report *r, const struct stretch *stretch, enum measure_id id)
{
	uint64_t weight = 0;
	cost_list list = {0};
	for (size_t i = stretch->first; i < stretch->end; i++) {
		selection_read_slice(r->selection, i, id, false, &list);
		vec_each (entry, list)
			weight += entry->cost.weight;
	}
	free(list.at);
	return weight;
}

/* Unless the user chose a time, a wait leads where less than half a CPU was busy, and that wait
 * outweighs all the CPU time. */
static struct lead choose_lead(const struct report *r, const struct timeline_row *row)
{
	const struct selection *s = r->selection;
	if (s->time == TIME_WAIT)
		return find_lead(r, &row->stretch, s->shown_id, false);
	if (s->time != TIME_ELAPSED && s->measures[MEASURE_WAIT].weight &&
	    row->main < row->stretch.recorded_ns / 2) {
		struct lead wait = find_lead(r, &row->stretch, MEASURE_WAIT, false);
		if (wait.weight > row->main)
			return wait;
	}
	struct lead lead = find_lead(r, &row->stretch, MEASURE_MAIN, s->time == TIME_ELAPSED);
	if (s->time != TIME_ELAPSED || !selection_has(s, 0))
		return lead;
	uint64_t idle_ns = stretch_idle_ns(&row->stretch);
	lead.of += idle_ns;
	if (idle_ns > lead.weight)
		return (struct lead){r->function_of[r->frames[r->profile->idle_stack].site], NULL,
				     idle_ns, lead.of};
	return lead;
}

static void add_row(struct report *r, size_t first, size_t end)
{
	struct timeline_row row = {.stretch = stretch_of(&r->profile->timeline, first, end)};
	row.main = weight_in(r, &row.stretch, MEASURE_MAIN);
	row.waited = weight_in(r, &row.stretch, MEASURE_WAIT);
	for (size_t i = first; i < end; i++)
		row.live_bytes =
			MAX(row.live_bytes, slice_live_bytes(&r->profile->timeline.slices.at[i]));
	struct lead lead = choose_lead(r, &row);
	row.state = lead.state;
	row.lead_of = lead.of;
	struct profrec leader = {"", &no_module, .function = NO_FUNCTION};
	if (lead.function != NO_FUNCTION) {
		const struct profrec *f = &r->functions.at[lead.function];
		leader = (struct profrec){f->name, f->module, f->nl, .self.weight = lead.weight,
					  .function = f->function};
	}
	vec_push(r->timeline, row);
	vec_push(r->rows, leader);
}

bool collect_timeline(struct report *r, struct error *e)
{
	(void)e;
	const struct stretch *all = &r->selection->stretch;
	/* 1, 2, 3, 4, 6, 8, 12 and so on, so that the rows start at round times. */
	size_t slices = 1;
	while (slices * MOST_ROWS < all->end - all->first)
		slices += slices % 3 == 0 ? slices / 3 : MAX(slices / 2, 1);
	uint64_t width_ns = r->profile->timeline.width_ns;
	for (size_t first = all->first, end; first < all->end; first = end) {
		end = first + slices;
		/* A scrap at the end has too few samples for a row of its own. */
		if (end >= all->end || end * width_ns + slices * width_ns / 4 > all->to_ns)
			end = all->end;
		add_row(r, first, end);
	}
	return true;
}
