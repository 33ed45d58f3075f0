/* Keeping the slices of time. See timeline.h. */
#include "core/profile.h"

/* A log is merged when it has doubled and grown by so many bytes more. */
enum { LOG_SLACK = 1024 };

void timeline_destroy(struct timeline *t)
{
	vec_each (slice, t->slices)
		for (int id = 0; id < MEASURES; id++)
			free(slice->logs[id].bytes);
	free_all(t->slices.at, t->steady.at, t->elapsed_ns.at, t->moments.waiting.at);
	maps_destroy(&t->latest_steady, &t->moments.load);
	*t = (struct timeline){0};
}

void timeline_open(struct profile *p, uint64_t zero_ns, bool in_order)
{
	struct timeline *t = &p->timeline;
	timeline_close(p);
	t->is_open = p->detail & DETAIL_SLICES;
	t->in_order = in_order;
	t->zero_ns = zero_ns;
}

void timeline_close(struct profile *p)
{
	elapsed_settle(&p->timeline);
	p->timeline.is_open = false;
}

void timeline_set_period(struct profile *p, uint64_t unix_ns)
{
	if (!p->timeline.period_unix_ns)
		p->timeline.period_unix_ns = unix_ns;
}

/* ---- Slices ---- */

static void absorb(const struct timeline *t, struct slice *slice, const struct slice *next)
{
	slice->recorded_ns += next->recorded_ns;
	slice->busy_ns += next->busy_ns;
	slice->used_ns += next->used_ns;
	for (int kind = 0; kind < UNSEEN_KINDS; kind++)
		slice->unseen_ns[kind] += next->unseen_ns[kind];
	slice->earlier_live_bytes = MAX(slice->earlier_live_bytes, next->earlier_live_bytes);
	slice->live_bytes = MAX(slice->live_bytes, next->live_bytes);
	for (int id = 0; id < MEASURES; id++)
		cost_log_absorb(&slice->logs[id], t->tick[id], next->logs[id], NULL);
}

void timeline_widen(struct timeline *t)
{
	for (size_t i = 0; i < t->slices.n; i++) {
		if (i % 2)
			absorb(t, &t->slices.at[i / 2], &t->slices.at[i]);
		else
			t->slices.at[i / 2] = t->slices.at[i];
	}
	t->slices.n = (t->slices.n + 1) / 2;
	t->width_ns *= 2;
}

static struct slice *slice_at(struct timeline *t, uint64_t time_ns)
{
	t->width_ns = MAX(t->width_ns, FIRST_SLICE_NS);
	while (time_ns / MAX_SLICES >= t->width_ns)
		timeline_widen(t);
	size_t index = time_ns / t->width_ns;
	while (t->slices.n <= index) {
		/* Little more will come for a slice that is well past. */
		for (int id = 0; t->slices.n >= 2 && id < MEASURES; id++)
			cost_log_merge(&t->slices.at[t->slices.n - 2].logs[id], t->tick[id]);
		vec_push(t->slices, (struct slice){0});
	}
	return &t->slices.at[index];
}

static void log_cost(struct profile *p, struct slice *slice, enum measure_id id,
		     struct tally_cost what)
{
	struct timeline *t = &p->timeline;
	struct cost_log *log = &slice->logs[id];
	if (!what.cost.weight && !what.cost.samples)
		return;
	if (!t->weight[id] && !t->tick[id])
		t->tick[id] = p->measures[id].period;
	t->weight[id] += what.cost.weight;
	cost_log_append(log, t->tick[id], what);
	if (log->size / 2 > log->merged_size + LOG_SLACK / 2)
		cost_log_merge(log, t->tick[id]);
}

/* ---- Steady waits ---- */

void timeline_add_steady(struct timeline *t, struct steady_wait wait)
{
	t->weight[MEASURE_WAIT] += wait.to_ns - wait.from_ns;
	vec_push(t->steady, wait);
	*map_slot(&t->latest_steady, wait.tally, 0) = (uint32_t)t->steady.n;
}

/* Takes a wait that continues a steady one, or is long enough to begin one. */
static bool take_as_steady(struct timeline *t, struct steady_wait wait)
{
	enum { FEWEST_SLICES = 8 };
	uint32_t latest = map_get(&t->latest_steady, wait.tally, 0);
	if (latest && t->steady.at[latest - 1].to_ns == wait.from_ns) {
		t->steady.at[latest - 1].to_ns = wait.to_ns;
		t->weight[MEASURE_WAIT] += wait.to_ns - wait.from_ns;
	} else if ((wait.to_ns - wait.from_ns) / FEWEST_SLICES >= t->width_ns) {
		timeline_add_steady(t, wait);
	} else {
		return false;
	}
	return true;
}

struct steady_wait timeline_clip(const struct timeline *t, struct steady_wait wait, size_t first,
				 size_t end)
{
	wait.from_ns = MAX(wait.from_ns, first * t->width_ns);
	wait.to_ns = MAX(MIN(wait.to_ns, end * t->width_ns), wait.from_ns);
	return wait;
}

void timeline_read(const struct timeline *t, size_t slice, enum measure_id id, cost_list *list)
{
	cost_log_read(&t->slices.at[slice].logs[id], t->tick[id], list);
	if (id != MEASURE_WAIT)
		return;
	vec_each (wait, t->steady) {
		struct steady_wait part = timeline_clip(t, *wait, slice, slice + 1);
		if (part.to_ns > part.from_ns)
			vec_push(*list, (struct tally_cost){part.tally,
							    {.weight = part.to_ns - part.from_ns}});
	}
	cost_list_merge(list);
}

/* ---- Costs with times ---- */

static uint64_t on_axis(const struct timeline *t, uint64_t clock_ns)
{
	return MIN(clock_ns - MIN(t->zero_ns, clock_ns), LATEST_NS);
}

static uint64_t part_of(uint64_t whole, uint64_t part, uint64_t of)
{
	double share = (double)whole * ((double)part / (double)MAX(of, 1));
	return part >= of || share >= (double)whole ? whole : (uint64_t)share;
}

/* Where the slice that holds from_ns ends, or to_ns if that is sooner. */
static uint64_t next_edge(const struct timeline *t, uint64_t from_ns, uint64_t to_ns)
{
	return MIN(from_ns - from_ns % t->width_ns + t->width_ns, to_ns);
}

void timeline_hold(struct profile *p, uint64_t from_ns, uint64_t to_ns, uint64_t bytes)
{
	struct timeline *t = &p->timeline;
	if (!t->is_open)
		return;
	struct slice *last = slice_at(t, on_axis(t, to_ns));
	for (size_t i = on_axis(t, from_ns) / t->width_ns; i <= (size_t)(last - t->slices.at); i++)
		t->slices.at[i].live_bytes = MAX(t->slices.at[i].live_bytes, bytes);
}

void timeline_next_heap(struct profile *p)
{
	vec_each (slice, p->timeline.slices) {
		slice->earlier_live_bytes += slice->live_bytes;
		slice->live_bytes = 0;
	}
}

void timeline_cover(struct profile *p, uint64_t from_ns, uint64_t to_ns, uint64_t used_ns)
{
	struct timeline *t = &p->timeline;
	from_ns = on_axis(t, from_ns);
	to_ns = on_axis(t, to_ns);
	if (!t->is_open || to_ns <= from_ns)
		return;
	slice_at(t, to_ns - 1);
	t->end_ns = MAX(t->end_ns, to_ns);
	for (uint64_t edge_ns; from_ns < to_ns; from_ns = edge_ns) {
		edge_ns = next_edge(t, from_ns, to_ns);
		struct slice *slice = slice_at(t, from_ns);
		uint64_t part = part_of(used_ns, edge_ns - from_ns, to_ns - from_ns);
		slice->recorded_ns += edge_ns - from_ns;
		slice->used_ns += part;
		used_ns -= part;
	}
}

/* The CPU time that was used in a slice from from_ns on. */
static uint64_t used_since(const struct timeline *t, size_t slice, uint64_t from_ns)
{
	uint64_t end_ns = MIN((slice + 1) * t->width_ns, t->end_ns);
	return part_of(t->slices.at[slice].used_ns, end_ns - MIN(from_ns, end_ns),
		       t->slices.at[slice].recorded_ns);
}

void timeline_note_unseen(struct profile *p, enum unseen kind, uint64_t from_ns, uint64_t ns)
{
	struct timeline *t = &p->timeline;
	if (!t->is_open || !t->slices.n)
		return;
	from_ns = on_axis(t, from_ns);
	uint64_t all_ns = 0;
	for (size_t i = from_ns / t->width_ns; i < t->slices.n; i++)
		all_ns += used_since(t, i, from_ns);
	for (size_t i = from_ns / t->width_ns; all_ns && i < t->slices.n; i++)
		t->slices.at[i].unseen_ns[kind] += part_of(ns, used_since(t, i, from_ns), all_ns);
}

void timeline_add(struct profile *p, enum measure_id id, struct tally_cost what, uint64_t from_ns,
		  uint64_t to_ns)
{
	struct timeline *t = &p->timeline;
	if (!t->is_open)
		return;
	from_ns = on_axis(t, from_ns);
	to_ns = MAX(on_axis(t, to_ns), from_ns + 1);
	slice_at(t, to_ns - 1);
	if (id == MEASURE_WAIT && what.cost.weight == to_ns - from_ns &&
	    take_as_steady(t, (struct steady_wait){what.tally, from_ns, to_ns})) {
		what.cost.weight = 0;
		from_ns = to_ns - 1;
	}
	const struct cost all = what.cost;
	uint64_t period = p->measures[id].period;
	bool is_ticks = period && all.weight == all.samples * period;
	struct cost done = {0};
	for (uint64_t at_ns = from_ns, edge_ns; at_ns < to_ns; at_ns = edge_ns) {
		edge_ns = next_edge(t, at_ns, to_ns);
		struct cost due = {
			part_of(all.weight, edge_ns - from_ns, to_ns - from_ns),
			.samples = part_of(all.samples, edge_ns - from_ns, to_ns - from_ns)};
		due.weight = is_ticks ? due.samples * period : due.weight;
		what.cost = (struct cost){due.weight - done.weight,
					  .samples = due.samples - done.samples};
		log_cost(p, slice_at(t, at_ns), id, what);
		done = due;
	}
}

void timeline_add_sample(struct profile *p, struct tally_cost what, uint64_t time_ns)
{
	struct timeline *t = &p->timeline;
	if (!t->is_open)
		return;
	if (!measure_is_time(&p->main)) {
		timeline_add(p, MEASURE_MAIN, what, time_ns, time_ns);
		return;
	}
	/* A sample of several ticks stands for the last of them; the others came before. */
	uint64_t ticks = MAX(what.cost.samples, 1), tick_ns = what.cost.weight / ticks;
	uint64_t earlier_ns = MIN(what.cost.weight - tick_ns, time_ns);
	timeline_add(p, MEASURE_MAIN, what, time_ns - earlier_ns, time_ns + 1);
	slice_at(t, on_axis(t, time_ns));
	enum { MOST_PARTS = 8 };
	uint64_t parts = MIN(ticks, MOST_PARTS);
	what.cost.weight /= parts;
	for (uint64_t i = 0; i < parts; i++)
		elapsed_add_sample(p, what,
				   on_axis(t, time_ns - MIN(i * what.cost.weight, time_ns)));
}

void timeline_add_unseen(struct profile *p, enum unseen kind, struct tally_cost what)
{
	struct timeline *t = &p->timeline;
	if (!t->is_open)
		return;
	elapsed_settle(t);
	uint64_t unseen_ns = 0, recorded_ns = 0, left_ns = what.cost.weight;
	vec_each (slice, t->slices) {
		unseen_ns += slice->unseen_ns[kind];
		recorded_ns += slice->recorded_ns;
	}
	uint64_t of = unseen_ns ? unseen_ns : recorded_ns;
	vec_each (slice, t->slices) {
		uint64_t share = unseen_ns ? slice->unseen_ns[kind] : slice->recorded_ns;
		what.cost.weight = part_of(left_ns, share, of);
		left_ns -= what.cost.weight;
		of -= share;
		/* It is taken to have run when nothing else did, so far as there was such time. */
		uint64_t idle_ns = slice->recorded_ns - MIN(slice->busy_ns, slice->recorded_ns);
		uint64_t elapsed_ns = MIN(what.cost.weight, idle_ns);
		slice->busy_ns += elapsed_ns;
		timeline_add_stored(p, slice, MEASURE_MAIN, what, elapsed_ns);
	}
}

/* ---- Costs that are in slices already ---- */

struct slice *timeline_stored_slice(struct profile *p, uint64_t from_ns, uint64_t width_ns,
				    uint64_t end_ns)
{
	struct timeline *t = &p->timeline;
	t->end_ns = MAX(t->end_ns, end_ns);
	t->width_ns = MAX(t->width_ns, FIRST_SLICE_NS);
	while (t->width_ns < width_ns)
		timeline_widen(t);
	return slice_at(t, from_ns + width_ns / 2);
}

void timeline_add_stored(struct profile *p, struct slice *slice, enum measure_id id,
			 struct tally_cost what, uint64_t elapsed_ns)
{
	log_cost(p, slice, id, what);
	if (id == MEASURE_MAIN)
		elapsed_add(&p->timeline, what.tally, elapsed_ns);
}

void timeline_add_other(struct profile *p, const struct timeline *other, uint32_t first_tally)
{
	cost_list list = {0};
	for (size_t i = 0; i < other->slices.n; i++) {
		const struct slice *from = &other->slices.at[i];
		struct slice *slice = timeline_stored_slice(p, i * other->width_ns, other->width_ns,
							    other->end_ns);
		slice->recorded_ns += from->recorded_ns;
		slice->busy_ns += from->busy_ns;
		slice->live_bytes = MAX(slice->live_bytes, slice_live_bytes(from));
		for (enum measure_id id = 0; id < MEASURES; id++) {
			timeline_read(other, i, id, &list);
			vec_each (entry, list) {
				entry->tally += id == MEASURE_MAIN ? first_tally : 0;
				log_cost(p, slice, id, *entry);
			}
		}
	}
	for (uint32_t i = 0; i < other->elapsed_ns.n; i++)
		elapsed_add(&p->timeline, first_tally + i, other->elapsed_ns.at[i]);
	free(list.at);
}

void timeline_renumber(struct profile *p, enum measure_id id, const uint32_t *to)
{
	struct timeline *t = &p->timeline;
	vec_each (slice, t->slices) {
		struct cost_log old = slice->logs[id];
		slice->logs[id] = (struct cost_log){0};
		cost_log_absorb(&slice->logs[id], t->tick[id], old, to);
	}
	for (size_t i = 0; id == MEASURE_WAIT && i < t->steady.n; i++)
		t->steady.at[i].tally = to[t->steady.at[i].tally];
	map_destroy(&t->latest_steady);
	if (id != MEASURE_MAIN)
		return;
	elapsed_settle(t);
	__typeof__(t->elapsed_ns) old = t->elapsed_ns;
	memset(&t->elapsed_ns, 0, sizeof t->elapsed_ns);
	for (size_t i = 0; i < old.n; i++)
		elapsed_add(t, to[i], old.at[i]);
	free(old.at);
}
