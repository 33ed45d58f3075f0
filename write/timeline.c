/* The text and the fields of --timeline. */
#include <math.h>

#include "report/names.h"
#include "write/fields.h"
#include "write/write.h"

enum { BAR_WIDTH = 24, LEAST_NAME_WIDTH = 20 };

static double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_SECOND;
}

/* How many CPUs were busy, on average; or for an event, its count in a second. */
static double rate_of(const struct report *r, const struct timeline_row *row)
{
	uint64_t ns = row->stretch.recorded_ns;
	return ns ? (double)row->main / (double)r->profile->main.scale / seconds(ns) : 0;
}

static double lead_percent(const struct timeline_row *row, const struct profrec *leader)
{
	return 100 * (double)leader->self.weight / (double)MAX(row->lead_of, 1);
}

/* Live bytes are kept only for all tasks together. */
static bool has_live_bytes(const struct report *r)
{
	return (r->profile->flags & PROF_HAS_HELD) && !r->selection->chosen &&
	       vec_find(row, r->timeline, row->live_bytes);
}

void timeline_fields(struct fields *f, const struct report *r, const struct profrec *leader)
{
	const struct measure *main = &r->profile->main;
	leader = leader ? leader : r->rows.at;
	const struct timeline_row *row = &r->timeline.at[leader - r->rows.at];
	bool recorded = row->stretch.recorded_ns, is_time = measure_is_time(main);
	double amount = (double)row->main / (double)main->scale;
	f->n = 0;
	add_real(f, "from_seconds", true, seconds(row->stretch.from_ns));
	add_real(f, "to_seconds", true, seconds(row->stretch.to_ns));
	add_real(f, "cpus", recorded && is_time, rate_of(r, row));
	add_real(f, "cpu_seconds", (recorded || row->main) && is_time, amount);
	if (!is_time) {
		add_real(f, "count", recorded || row->main, amount);
		add_text(f, "unit", main->unit);
	}
	if (r->profile->flags & PROF_HAS_WAITS)
		add_real(f, "wait_seconds", recorded || row->waited,
			 (double)row->waited / (double)main->scale);
	if (r->profile->flags & PROF_HAS_HELD)
		add_count(f, "live_bytes", recorded && has_live_bytes(r), row->live_bytes);
	add_text(f, "name", leader->name);
	add_text(f, "module", leader->module->path);
	add_text(f, "state", row->state ? row->state : "");
	add_real(f, "percent", leader->self.weight, lead_percent(row, leader));
}

/* The fewest that show every row's time in full, up to 3. */
static int decimals_for(const struct report *r)
{
	int decimals = 0;
	uint64_t step_ns = NS_PER_SECOND;
	vec_each (row, r->timeline)
		for (; decimals < 3 && row->stretch.from_ns % step_ns; step_ns /= 10)
			decimals++;
	return decimals;
}

static void put_leader(FILE *out, const struct report *r, const struct timeline_row *row, int used)
{
	const struct profrec *leader = &r->rows.at[row - r->timeline.at];
	if (!leader->self.weight) {
		fprintf(out, "%7s%s\n", "", row->stretch.recorded_ns ? "-" : "(not recorded)");
		return;
	}
	used += fprintf(out, "%4.0f%%  ", lead_percent(row, leader));
	struct arena arena = {0};
	const char *state = row->state ? arena_printf(&arena, " (waiting: %s)", row->state) : "";
	int room = MAX(r->view->width - used - visible_width(state), LEAST_NAME_WIDTH);
	put_visible(out, r->view->width ? fitted_name(&arena, leader->name, room) : leader->name);
	put_visible(out, state);
	fputc('\n', out);
	arena_destroy(&arena);
}

void write_timeline(FILE *out, const struct report *r)
{
	const struct measure *main = &r->profile->main;
	bool is_time = measure_is_time(main);
	bool has_live = has_live_bytes(r), draws_live = has_live && measure_is_heap(r->measure);
	double full = 0, most_live = 0;
	vec_each (row, r->timeline) {
		full = MAX(full, rate_of(r, row));
		most_live = MAX(most_live, (double)row->live_bytes);
	}
	/* A full bar is a whole number of CPUs. A sample more or less does not add one. */
	full = MAX(is_time ? ceil(full - 0.1) : full, 1);
	int rate_width = is_time ? 7 : 14, decimals = decimals_for(r);
	if (!view_has(r->view, OPT_NO_HEADING)) {
		if (!is_time) {
			fputs("Counting ", out);
			put_visible(out, main->unit);
			fputc('\n', out);
		}
		fprintf(out, "%9s%*s%s  %*s  Share  Leader\n", "Second", rate_width,
			is_time ? "CPUs" : "Count/s", has_live ? " Live heap" : "", BAR_WIDTH + 1,
			"");
	}
	vec_each (row, r->timeline) {
		char bar[BAR_WIDTH + 1] = "", rate[NUMBER_MAX] = "", live[NUMBER_MAX] = "";
		double part =
			draws_live ? (double)row->live_bytes / most_live : rate_of(r, row) / full;
		memset(bar, '#', (size_t)MIN(round(part * BAR_WIDTH), BAR_WIDTH));
		if (has_live && row->stretch.recorded_ns)
			format_bytes(live, (double)row->live_bytes);
		if (row->stretch.recorded_ns)
			format_fixed(rate, rate_of(r, row), is_time ? 2 : 0);
		int used = fprintf(out, "%9.*f%*s%*s  |%-*s| ", decimals,
				   seconds(row->stretch.from_ns), rate_width, rate,
				   has_live ? (int)strlen(" Live heap") : 0, live, BAR_WIDTH, bar);
		put_leader(out, r, row, used);
	}
}
