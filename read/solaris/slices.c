/* The extensions that hold slices of time. doc/mon-out.md specifies them. They are read only for a
 * view that needs them. */
#include <zlib.h>

#include "read/solaris/versioned.h"

enum { MOST_INFLATION = 1032 }; /* that deflate can reach */

struct place {
	uint32_t tally, elapsed_parts;
};

/* One measure's costs, being read. */
struct costs {
	struct versioned *file;
	enum measure_id id;
	uint64_t tick;
	struct cursor columns[PROF_SLICE_COLUMNS];
	VEC(struct place) places;
	VEC(struct keyed) counts; /* each place's count and index */
};

/* A period lies at its own time, counted from the first of the periods. A whole run starts at 0. */
static uint64_t offset_of(const struct versioned *v)
{
	uint64_t own = v->axis.period_unix_ns, first = v->profile->timeline.period_unix_ns;
	return MIN(own - MIN(first, own), LATEST_NS);
}

static struct slice *slice_of(const struct versioned *v, uint64_t index)
{
	return timeline_stored_slice(v->profile, offset_of(v) + index * v->axis.width_ns,
				     v->axis.width_ns, offset_of(v) + v->axis.end_ns);
}

bool slices_read_axis(struct versioned *v, struct cursor *c)
{
	ProfAxis *axis = &v->axis;
	if (axis->slices)
		return false;
	axis->period_unix_ns = cur_u64(c);
	axis->width_ns = cur_u64(c);
	axis->end_ns = cur_u64(c);
	axis->slices = cur_u64(c);
	if (!axis->width_ns || !axis->slices || axis->slices > cur_left(c) ||
	    axis->width_ns > 2 * LATEST_NS / axis->slices ||
	    axis->end_ns > axis->width_ns * axis->slices)
		return false;
	for (uint64_t i = 0; i < axis->slices && !cur_failed(c); i++) {
		struct slice *slice = slice_of(v, i);
		slice->recorded_ns += cur_leb(c);
		slice->busy_ns += cur_leb(c);
	}
	return true;
}

bool slices_read_live_bytes(struct versioned *v, struct cursor *c, uint64_t n)
{
	if (!(v->profile->detail & DETAIL_SLICES))
		return true;
	for (uint64_t i = 0; i < MIN(n, v->axis.slices); i++) {
		struct slice *slice = slice_of(v, i);
		uint64_t bytes = cur_leb(c);
		slice->live_bytes = MAX(slice->live_bytes, bytes);
	}
	return n == v->axis.slices;
}

static bool read_places(struct costs *r)
{
	struct versioned *v = r->file;
	struct profile *p = v->profile;
	struct cursor *columns = r->columns;
	for (ProfFrame frame = {0}; cur_left(&columns[PROF_SLICE_COUNTS]);) {
		uint64_t field[PROF_SLICE_SERIES];
		for (int i = 0; i < PROF_SLICE_SERIES; i++) {
			field[i] = cur_leb(&columns[i]);
			if (cur_failed(&columns[i]))
				return false;
		}
		frame.caller += unzigzag(field[PROF_SLICE_CALLERS]);
		frame.pc += unzigzag(field[PROF_SLICE_PCS]);
		uint64_t number = field[PROF_SLICE_CONTEXTS], parts = field[PROF_SLICE_ELAPSED];
		if (number > v->contexts.n || parts > PROF_ELAPSED_PARTS)
			return false;
		struct stored_context who = {.pid = PROF_NONE};
		who = number ? v->contexts.at[number - 1] : who;
		v->space->pid = who.pid;
		stack_id stack;
		if (!versioned_stack(v, frame, &stack))
			return false;
		size_t tally = profile_add_to(p, r->id, stack, who.context, (struct cost){0});
		vec_push(r->counts, (struct keyed){field[PROF_SLICE_COUNTS], r->places.n});
		vec_push(r->places, (struct place){(uint32_t)tally, (uint32_t)parts});
	}
	return true;
}

/* The slices cannot hold more than the tallies do. */
static bool add_cost(struct costs *r, struct place place, uint64_t slice, struct cost cost)
{
	struct profile *p = r->file->profile;
	if (cur_failed(&r->columns[PROF_SLICE_SERIES]) || slice >= r->file->axis.slices ||
	    cost.weight > p->measures[r->id].weight - p->timeline.weight[r->id])
		return false;
	timeline_add_stored(p, slice_of(r->file, slice), r->id,
			    (struct tally_cost){place.tally, cost},
			    cost.weight / PROF_ELAPSED_PARTS * place.elapsed_parts);
	return true;
}

static bool read_uneven(struct costs *r, struct place place, uint64_t entries)
{
	struct cursor *c = &r->columns[PROF_SLICE_SERIES];
	struct cost cost = {0};
	for (uint64_t slice = 0; entries > 0; entries--) {
		slice += cur_leb(c);
		cost.weight += unzigzag(cur_leb(c));
		cost.samples = cur_leb(c);
		if (!add_cost(r, place, slice, cost))
			return false;
	}
	return true;
}

static bool read_ticks(struct costs *r, struct place place, uint64_t samples)
{
	struct cursor *c = &r->columns[PROF_SLICE_SERIES];
	uint64_t mean = samples / r->file->axis.slices;
	for (uint64_t slice = 0; samples > 0; slice += mean > 0) {
		uint64_t number = cur_leb(c);
		struct cost cost = {.samples = mean ? mean + unzigzag(number) : 1};
		slice += mean ? 0 : number;
		if (cost.samples > samples ||
		    __builtin_mul_overflow(cost.samples, r->tick, &cost.weight) ||
		    !add_cost(r, place, slice, cost))
			return false;
		samples -= cost.samples;
	}
	return true;
}

static bool read_series(struct costs *r)
{
	sort_keyed(r->counts.at, r->counts.n);
	vec_each (count, r->counts)
		if (!(count->key % 2 ? read_uneven : read_ticks)(r, r->places.at[count->value],
								 count->key / 2))
			return false;
	return true;
}

static bool read_steady(struct costs *r, struct cursor *c)
{
	struct profile *p = r->file->profile;
	uint64_t end_ns = r->file->axis.width_ns * r->file->axis.slices;
	while (r->id == MEASURE_WAIT && cur_left(c) >= 3) {
		uint64_t place = cur_leb(c), from_ns = cur_leb(c), ns = cur_leb(c);
		if (!ns) /* padding */
			break;
		if (cur_failed(c) || place >= r->places.n || from_ns > end_ns ||
		    ns > end_ns - from_ns ||
		    ns > p->measures[r->id].weight - p->timeline.weight[r->id])
			return false;
		from_ns += offset_of(r->file);
		timeline_stored_slice(p, from_ns + ns - 1, 0, 0);
		timeline_add_steady(&p->timeline, (struct steady_wait){r->places.at[place].tally,
								       from_ns, from_ns + ns});
	}
	return true;
}

/* The column's bytes, which go in *bytes, are from malloc. */
static bool inflate_column(struct cursor *c, struct cursor *column, Bytef **bytes)
{
	uint64_t size = cur_leb(c), deflated_size = cur_leb(c);
	const uint8_t *deflated = cur_bytes(c, deflated_size);
	if (!deflated || size / MOST_INFLATION > deflated_size)
		return false;
	uLongf inflated = size;
	*bytes = mem_resize(NULL, size, 1);
	bool ok = uncompress(*bytes, &inflated, deflated, deflated_size) == Z_OK;
	*column = cur_make(*bytes, inflated, false);
	return ok;
}

bool slices_read(struct versioned *v, struct cursor *c)
{
	struct costs r = {v, .tick = cur_u64(c)};
	const char *name = cur_string(c);
	r.id = *name ? MEASURE_MAIN + 1 : MEASURE_MAIN;
	while (*name && r.id < MEASURES && strcmp(empty_measures[r.id].name, name) != 0)
		r.id++;
	if (r.id == MEASURES) /* a later release's */
		return true;
	Bytef *bytes[PROF_SLICE_COLUMNS] = {0};
	bool ok = v->axis.slices;
	for (int i = 0; i < PROF_SLICE_COLUMNS; i++)
		ok = ok && inflate_column(c, &r.columns[i], &bytes[i]);
	ok = ok && read_places(&r) && read_series(&r) && read_steady(&r, c);
	for (int i = 0; i < PROF_SLICE_COLUMNS; i++)
		free(bytes[i]);
	free(r.places.at);
	free(r.counts.at);
	return ok;
}
