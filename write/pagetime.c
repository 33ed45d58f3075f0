/* The page's data about time: the CPU use of each thread for the strip, and the page's tallies by
 * slice, so that the reader can choose a stretch. Slices are joined into columns until that fits.
 */
#include <inttypes.h>

#include "util/text.h"
#include "write/page.h"
#include "write/pagefigures.h"

enum { TIME_BUDGET = 2 << 20, LEAST_COLUMNS = 4, NAMED_LANES = 6 };

struct columns {
	const struct figures *figures;
	const struct selection *selection;
	size_t slices, n;  /* in one column; and how many columns */
	struct map row_at; /* by stack, and context and kind: 1 + the row of data.tallies */
	uint64_t *weights; /* by that row, for the column at hand */
	size_t rows;
};

static struct stretch column_at(const struct columns *c, size_t i)
{
	const struct stretch *all = &c->selection->stretch;
	size_t first = all->first + i * c->slices;
	return stretch_of(&c->selection->profile->timeline, first,
			  MIN(first + c->slices, all->end));
}

/* Whether all of that kind's costs have a time. */
static bool is_timed(const struct profile *p, enum measure_id kind)
{
	return p->timeline.weight[kind] == p->measures[kind].weight;
}

static void add_weight(struct columns *c, enum measure_id kind, const struct tally *t,
		       uint64_t weight)
{
	uint32_t row = map_get(&c->row_at, t->stack, (uint64_t)t->context * MEASURES + kind);
	if (row)
		c->weights[row - 1] += weight;
}

static void sum_column(struct columns *c, struct stretch stretch)
{
	const struct profile *p = c->selection->profile;
	bool elapsed = c->selection->time == TIME_ELAPSED;
	cost_list list = {0};
	for (enum measure_id kind = MEASURE_MAIN; kind <= MEASURE_WAIT; kind++) {
		for (size_t i = stretch.first; i < stretch.end; i++) {
			selection_read_slice(c->selection, i, kind, elapsed && kind == MEASURE_MAIN,
					     &list);
			vec_each (entry, list)
				add_weight(c, kind, &p->measures[kind].tallies.at[entry->tally],
					   entry->cost.weight);
		}
	}
	if (elapsed)
		add_weight(c, MEASURE_MAIN, &(struct tally){.stack = p->idle_stack},
			   stretch_idle_ns(&stretch));
	free(list.at);
}

/* For each column, pairs of numbers: the step to the next row, and its weight. A negative weight
 * counts ticks. */
static void put_costs(FILE *out, struct columns *c)
{
	uint64_t tick = c->selection->profile->main.period;
	fprintf(out, "\"tick\": %" PRIu64 ", \"costs\": [", tick);
	for (size_t i = 0; i < c->n && ftell(out) <= TIME_BUDGET; i++) {
		sum_column(c, column_at(c, i));
		fputc('[', out);
		for (size_t row = 0, last = 0; row < c->rows; row++) {
			uint64_t weight = c->weights[row];
			if (!weight)
				continue;
			bool is_ticks = tick && weight % tick == 0;
			fprintf(out, "%zu,%s%" PRIu64 ",", row - last, is_ticks ? "-" : "",
				is_ticks ? weight / tick : weight);
			c->weights[last = row] = 0;
		}
		fputs("],\n", out);
	}
	fputs("],\n", out);
}

/* ---- The strip ---- */

/* Gives each of the busiest tasks a lane, and returns the lane of each task, from malloc. */
static uint32_t *put_lane_names(FILE *out, const struct columns *c, size_t *lanes)
{
	const struct figures *f = c->figures;
	const struct profile *p = c->selection->profile;
	struct keyed *order = mem_zero(f->tasks.n, sizeof *order);
	for (size_t i = 0; i < f->tasks.n; i++)
		order[i] = (struct keyed){UINT64_MAX, i};
	cost_list list = {0};
	for (size_t i = c->selection->stretch.first; i < c->selection->stretch.end; i++) {
		selection_read_slice(c->selection, i, MEASURE_MAIN, false, &list);
		vec_each (entry, list)
			order[f->task_of[p->main.tallies.at[entry->tally].context]].key -=
				entry->cost.weight;
	}
	free(list.at);
	sort_keyed(order, f->tasks.n);
	uint32_t *lane_of = mem_zero(f->tasks.n, sizeof *lane_of);
	struct arena arena = {0};
	fputs("\"lanes\": [", out);
	for (*lanes = 0; *lanes < f->tasks.n && order[*lanes].key != UINT64_MAX; ++*lanes) {
		uint64_t tid = f->tasks.at[order[*lanes].value]->tid;
		const char *name = page_clipped(&arena, profile_thread_name(p, tid), 64);
		lane_of[order[*lanes].value] = (uint32_t)MIN(*lanes, NAMED_LANES);
		if (*lanes > NAMED_LANES)
			continue;
		put_json(out, *lanes == NAMED_LANES ? "other threads"
			      : tid == PROF_NONE    ? "(no thread)"
						    : arena_printf(&arena, "%" PRIu64 " %s",
								   prof_task_id(tid), name));
		fputc(',', out);
	}
	fputs("],\n", out);
	*lanes = MIN(*lanes, NAMED_LANES + 1);
	arena_destroy(&arena);
	free(order);
	return lane_of;
}

/* For each column: its start and end, the seconds recorded, and each lane's use in the main unit.
 */
static void put_strip(FILE *out, const struct columns *c)
{
	const struct profile *p = c->selection->profile;
	size_t lanes;
	uint32_t *lane_of = put_lane_names(out, c, &lanes);
	cost_list list = {0};
	fprintf(out, "\"isCpu\": %d, \"columns\": [", measure_is_time(&p->main));
	for (size_t i = 0; i < c->n; i++) {
		struct stretch stretch = column_at(c, i);
		uint64_t used[NAMED_LANES + 1] = {0};
		for (size_t slice = stretch.first; slice < stretch.end; slice++) {
			selection_read_slice(c->selection, slice, MEASURE_MAIN, false, &list);
			vec_each (entry, list) {
				context_id context = p->main.tallies.at[entry->tally].context;
				used[lane_of[c->figures->task_of[context]]] += entry->cost.weight;
			}
		}
		fprintf(out, "[%.12g,%.12g,%.6g", (double)stretch.from_ns / 1e9,
			(double)stretch.to_ns / 1e9, (double)stretch.recorded_ns / 1e9);
		for (size_t lane = 0; lane < lanes; lane++)
			fprintf(out, ",%.4g", (double)used[lane] / (double)p->main.scale);
		fputs("],", out);
	}
	fputs("],\n", out);
	free(list.at);
	free(lane_of);
}

/* False if the costs are too large, and nothing was written. */
static bool try_columns(FILE *out, struct columns *c)
{
	char *text;
	size_t size;
	FILE *trial = mem_open(&text, &size);
	put_costs(trial, c);
	mem_close(trial);
	if (size <= TIME_BUDGET) {
		fprintf(out, "\"slices\": {\"kinds\": [%d,%d],\n%s", MEASURE_MAIN, MEASURE_WAIT,
			text);
		put_strip(out, c);
		fputs("},\n", out);
	}
	free(text);
	return size <= TIME_BUDGET;
}

void put_page_time(FILE *out, const struct figures *f)
{
	const struct selection *s = f->report->selection;
	size_t slices = s->stretch.end - s->stretch.first;
	if (slices < LEAST_COLUMNS || !is_timed(s->profile, MEASURE_MAIN) ||
	    !is_timed(s->profile, MEASURE_WAIT))
		return;
	struct columns c = {f, s, .slices = 1, .n = slices};
	vec_each (t, f->tallies) {
		*map_slot(&c.row_at, t->stack, (uint64_t)t->context * MEASURES + t->kind) =
			t->row + 1;
		c.rows = MAX(c.rows, t->row + 1);
	}
	c.weights = mem_zero(c.rows, sizeof *c.weights);
	while (c.n >= LEAST_COLUMNS && !try_columns(out, &c)) {
		c.slices *= 2;
		c.n = (c.n + 1) / 2;
	}
	free(c.weights);
	map_destroy(&c.row_at);
}
