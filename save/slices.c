/* The slices of time in the file: the axis, and each measure's costs. */
#include <zlib.h>

#include "save/writer.h"

static bool is_kept(const struct mon_writer *s, enum measure_id id, uint32_t tally)
{
	return selection_has(s->selection, s->profile->measures[id].tallies.at[tally].context);
}

/* Of the chosen tasks alone. */
static uint64_t busy_ns(const struct mon_writer *s, size_t slice, cost_list *list)
{
	if (!s->selection->chosen)
		return s->profile->timeline.slices.at[slice].busy_ns;
	selection_read_slice(s->selection, slice, MEASURE_MAIN, true, list);
	return vec_sum(uint64_t, entry, *list, entry->cost.weight);
}

size_t put_axis(struct mon_writer *s)
{
	const struct timeline *t = &s->profile->timeline;
	const struct stretch *stretch = &s->selection->stretch;
	if (!stretch->end)
		return 0;
	check(mon_open_extension(&s->object, PROF_EXT_AXIS, PROF_EXT_VER));
	FILE *body = s->object.body;
	fwrite(&(ProfAxis){t->period_unix_ns, t->width_ns, stretch->to_ns, stretch->end},
	       sizeof(ProfAxis), 1, body);
	cost_list list = {0};
	for (size_t i = 0; i < stretch->end; i++) {
		mon_put_leb(body, i < stretch->first ? 0 : t->slices.at[i].recorded_ns);
		mon_put_leb(body, i < stretch->first ? 0 : busy_ns(s, i, &list));
	}
	free(list.at);
	close_extension(s);
	return s->object.size;
}

/* ---- A measure's costs ---- */

/* A tally's costs through time. Those that are not whole ticks are uneven. */
struct series {
	uint64_t samples, last_weight;
	size_t at;                           /* where its next byte goes */
	uint32_t entries, last_slice, place; /* the last is its number in the file, from 0 */
	bool is_uneven, has_steady;
};

struct measure_writer {
	const struct mon_writer *file;
	enum measure_id id;
	struct series *series;    /* by tally */
	VEC(struct keyed) places; /* the values are the tallies that have a cost in some slice */
	uint8_t *bytes;           /* of all the series; NULL while they are only measured */
};

typedef void visitor(struct measure_writer *w, struct series *series, uint32_t slice,
		     struct cost cost);

static void visit_costs(struct measure_writer *w, visitor *visit)
{
	const struct timeline *t = &w->file->profile->timeline;
	const struct stretch *stretch = &w->file->selection->stretch;
	cost_list list = {0};
	for (size_t i = stretch->first; i < stretch->end; i++) {
		cost_log_read(&t->slices.at[i].logs[w->id], t->tick[w->id], &list);
		vec_each (entry, list)
			if (is_kept(w->file, w->id, entry->tally))
				visit(w, &w->series[entry->tally], (uint32_t)i, entry->cost);
	}
	free(list.at);
}

static void count_cost(struct measure_writer *w, struct series *series, uint32_t slice,
		       struct cost cost)
{
	(void)slice;
	series->samples += cost.samples;
	series->entries++;
	series->is_uneven |= cost.samples > UINT32_MAX ||
			     !cost_is_ticks(cost, w->file->profile->timeline.tick[w->id]);
}

static uint64_t count_of(const struct series *series)
{
	return series->is_uneven ? 2ULL * series->entries + 1 : 2 * series->samples;
}

static void put_number(struct measure_writer *w, struct series *series, uint64_t value)
{
	uint8_t unused[LONGEST_LEB];
	series->at += leb_encode(w->bytes ? w->bytes + series->at : unused, value);
}

/* Each form leaves small numbers, of which neighbouring series have much the same ones. */
static void put_cost(struct measure_writer *w, struct series *series, uint32_t slice,
		     struct cost cost)
{
	uint64_t mean = series->samples / w->file->selection->stretch.end;
	if (series->is_uneven) {
		put_number(w, series, slice - series->last_slice);
		put_number(w, series, zigzag(cost.weight - series->last_weight));
		put_number(w, series, cost.samples);
	} else if (mean) {
		for (uint32_t i = series->last_slice; i <= slice; i++)
			put_number(w, series, zigzag((i == slice ? cost.samples : 0) - mean));
		slice++;
	} else {
		for (uint64_t i = 0; i < cost.samples; i++)
			put_number(w, series, i ? 0 : slice - series->last_slice);
	}
	series->last_slice = slice;
	series->last_weight = cost.weight;
}

static uint64_t field_of(const struct measure_writer *w, enum prof_slice_column column,
			 uint64_t tally)
{
	const struct profile *p = w->file->profile;
	const struct tally *t = &p->measures[w->id].tallies.at[tally];
	switch (column) {
	case PROF_SLICE_CALLERS:
		return frame_of(w->file, t->stack).caller;
	case PROF_SLICE_PCS:
		return frame_of(w->file, t->stack).pc;
	case PROF_SLICE_CONTEXTS:
		return w->file->context_number[t->context];
	case PROF_SLICE_ELAPSED:
		return w->id != MEASURE_MAIN
			       ? 0
			       : (uint64_t)(elapsed_part(p, (uint32_t)tally) * PROF_ELAPSED_PARTS +
					    0.5);
	default:
		return count_of(&w->series[tally]);
	}
}

static void sort_places(struct measure_writer *w, enum prof_slice_column column)
{
	vec_each (place, w->places)
		place->key = field_of(w, column, place->value);
	sort_keyed(w->places.at, w->places.n);
}

/* Counts of samples are noise, in which a search for repeats only costs time and space. */
static void put_deflated(FILE *body, uint8_t *bytes, size_t size, bool is_noise)
{
	enum { WINDOW_BITS = 14, MEMORY_LEVEL = 7 };
	z_stream z = {0};
	check(size < UINT32_MAX / 2 &&
	      deflateInit2(&z, Z_BEST_SPEED, Z_DEFLATED, WINDOW_BITS, MEMORY_LEVEL,
			   is_noise ? Z_RLE : Z_DEFAULT_STRATEGY) == Z_OK);
	z.next_in = bytes;
	z.avail_in = (uInt)size;
	z.avail_out = (uInt)deflateBound(&z, size);
	uint8_t *deflated = z.next_out = mem_resize(NULL, z.avail_out, 1);
	check(deflate(&z, Z_FINISH) == Z_STREAM_END);
	mon_put_leb(body, size);
	mon_put_leb(body, z.total_out);
	fwrite(deflated, z.total_out, 1, body);
	deflateEnd(&z);
	free(deflated);
}

static void put_places(FILE *body, struct measure_writer *w)
{
	for (int column = PROF_SLICE_CONTEXTS; column >= 0; column--)
		sort_places(w, column);
	for (uint32_t i = 0; i < w->places.n; i++)
		w->series[w->places.at[i].value].place = i;
	uint8_t *bytes = mem_resize(NULL, w->places.n, LONGEST_LEB);
	for (int column = 0; column < PROF_SLICE_SERIES; column++) {
		size_t size = 0;
		uint64_t last = 0;
		vec_each (place, w->places) {
			uint64_t value = field_of(w, column, place->value);
			size += leb_encode(bytes + size,
					   column <= PROF_SLICE_PCS ? zigzag(value - last) : value);
			last = value;
		}
		put_deflated(body, bytes, size, column != PROF_SLICE_CONTEXTS);
	}
	free(bytes);
}

/* The costs are kept by slice and stored by place, so one pass finds each series' size, and the
 * next fills it in. */
static void put_series(FILE *body, struct measure_writer *w)
{
	sort_places(w, PROF_SLICE_COUNTS);
	visit_costs(w, put_cost);
	size_t size = 0;
	vec_each (place, w->places) {
		struct series *series = &w->series[place->value];
		size_t start = size;
		size += series->at;
		series->at = start;
		series->last_weight = series->last_slice = 0;
	}
	w->bytes = mem_resize(NULL, size, 1);
	visit_costs(w, put_cost);
	put_deflated(body, w->bytes, size,
		     w->id == MEASURE_MAIN && w->file->profile->timeline.tick[w->id]);
	free(w->bytes);
}

/* Without a body, only marks the tallies that have a steady wait to write. */
static void put_steady(FILE *body, struct measure_writer *w)
{
	const struct timeline *t = &w->file->profile->timeline;
	const struct stretch *stretch = &w->file->selection->stretch;
	for (size_t i = 0; w->id == MEASURE_WAIT && i < t->steady.n; i++) {
		struct steady_wait wait =
			timeline_clip(t, t->steady.at[i], stretch->first, stretch->end);
		if (wait.to_ns == wait.from_ns || !is_kept(w->file, w->id, wait.tally))
			continue;
		w->series[wait.tally].has_steady = true;
		if (!body)
			continue;
		mon_put_leb(body, w->series[wait.tally].place);
		mon_put_leb(body, wait.from_ns);
		mon_put_leb(body, wait.to_ns - wait.from_ns);
	}
}

static size_t put_measure(struct mon_writer *s, enum measure_id id)
{
	size_t tallies = s->profile->measures[id].tallies.n;
	struct measure_writer w = {s, id, .series = mem_zero(tallies, sizeof *w.series)};
	visit_costs(&w, count_cost);
	put_steady(NULL, &w);
	for (size_t i = 0; i < tallies; i++)
		if (w.series[i].entries || w.series[i].has_steady)
			vec_push(w.places, (struct keyed){.value = i});
	FILE *body =
		open_extension(s, PROF_EXT_SLICES, PROF_EXT_VER, s->profile->timeline.tick[id]);
	mon_put_string(body, empty_measures[id].name);
	put_places(body, &w);
	put_series(body, &w);
	put_steady(body, &w);
	free(w.places.at);
	free(w.series);
	close_extension(s);
	return s->object.size;
}

size_t put_slices(struct mon_writer *s)
{
	size_t size = 0;
	for (enum measure_id id = 0; id < MEASURES; id++)
		if (s->profile->timeline.weight[id] && s->selection->measures[id].weight)
			size += put_measure(s, id);
	return size;
}
