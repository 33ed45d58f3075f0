/* The text of -s, --usage, --uncounted and --shared. */
#include <inttypes.h>

#include "report/names.h"
#include "write/write.h"

enum { MANY_OLD_SLOTS = 250 };

static int summary_indent(const struct report *r)
{
	return r->view->radix ? 19 : 3;
}

static void summary_count(FILE *out, const struct report *r, const char *label, uint64_t value)
{
	fprintf(out, "%*s%-25s%7" PRIu64 "\n", summary_indent(r), "", label, value);
}

static void put_line(FILE *out, const struct report *r, const char *label, const char *text)
{
	if (!text)
		return;
	fprintf(out, "%*s%-25s%*s", summary_indent(r), "", label, MAX(7 - visible_width(text), 0),
		"");
	put_visible(out, text);
	fputc('\n', out);
}

static void summary_real(FILE *out, const struct report *r, const char *label, double value)
{
	fprintf(out, "%*s%-25s%7.3f\n", summary_indent(r), "", label, value);
}

/* ---- Resource usage: whole for --usage, and in brief for -s ---- */

static void write_one_usage(FILE *out, const struct report *r, const struct usage *u, size_t count)
{
	static const char *const labels[PROF_USAGE_FIELDS] = {
		"Wall seconds",         "User seconds",     "System seconds", "Minor faults",
		"Major faults",         "Input blocks",     "Output blocks",  "Voluntary switches",
		"Involuntary switches", "Peak memory (KB)", "Sleep seconds",
	};
	if (count > 1)
		fprintf(out, "%*sResource usage of %zu more %s", summary_indent(r), "", count,
			u->of.pid == PROF_NONE ? "runs" : "processes");
	else if (u->of.pid == PROF_NONE)
		fprintf(out, "%*sResource usage of the whole run", summary_indent(r), "");
	else
		fprintf(out, "%*sResource usage of process %" PRIu64, summary_indent(r), "",
			prof_task_id(u->of.pid));
	fputs(*u->name ? ": " : "", out);
	put_visible(out, u->name);
	fputc('\n', out);
	for (size_t i = 0; i < PROF_USAGE_FIELDS; i++) {
		uint64_t value = u->of.value[i];
		if (value != PROF_NONE && ends_with(labels[i], "seconds"))
			summary_real(out, r, labels[i], (double)value / 1e9);
		else if (value != PROF_NONE)
			summary_count(out, r, labels[i], value);
	}
}

void write_usage(FILE *out, const struct report *r)
{
	vec_each (u, r->profile->usage) {
		if (u != r->profile->usage.at)
			fputc('\n', out);
		write_one_usage(out, r, u, 1);
	}
}

struct usage_sum {
	struct usage usage;
	size_t count;
};

static void add_usage(struct usage_sum *sum, struct usage_sum more)
{
	sum->count += more.count;
	usage_add(&sum->usage.of, &more.usage.of);
}

static int compare_sums(const void *left, const void *right)
{
	const ProfUsage *a = &((const struct usage_sum *)left)->usage.of,
			*b = &((const struct usage_sum *)right)->usage.of;
	int order = ORDER(b->pid == PROF_NONE, a->pid == PROF_NONE);
	return order ? order
		     : ORDER(b->value[PROF_USER_NS] + b->value[PROF_SYSTEM_NS],
			     a->value[PROF_USER_NS] + a->value[PROF_SYSTEM_NS]);
}

/* Past the first few, records are summed by program; and past the busiest programs, all together.
 */
static void write_brief_usage(FILE *out, const struct report *r)
{
	enum { FEW_RECORDS = 5, FEW_PROGRAMS = 8 };
	VEC(struct usage_sum) sums = {0};
	struct map index = {0};
	vec_each (u, r->profile->usage) {
		uint32_t *slot = map_slot(&index, (uintptr_t)u->name, u->of.pid == PROF_NONE);
		if (u < r->profile->usage.at + FEW_RECORDS) {
			fputc('\n', out);
			write_one_usage(out, r, u, 1);
		} else if (*slot && sums.n) {
			add_usage(&sums.at[*slot - 1], (struct usage_sum){*u, 1});
		} else {
			vec_push(sums, (struct usage_sum){*u, 1});
			*slot = (uint32_t)sums.n;
		}
	}
	vec_sort(sums, compare_sums);
	for (; sums.n > FEW_PROGRAMS + 1; sums.at[FEW_PROGRAMS].usage.name = "other programs")
		add_usage(&sums.at[FEW_PROGRAMS], sums.at[--sums.n]);
	vec_each (sum, sums) {
		fputc('\n', out);
		write_one_usage(out, r, &sum->usage, sum->count);
	}
	free(sums.at);
	map_destroy(&index);
}

/* ---- The summary ---- */

static void write_patching(FILE *out, const struct report *r)
{
	const struct profile *p = r->profile;
	uint64_t counted = vec_sum(uint64_t, m, p->catalog.modules, (*m)->counted.functions);
	uint64_t modules = vec_sum(uint64_t, u, p->uncounted, u->addr == PROF_NONE);
	if (!counted && !p->uncounted.n)
		return;
	summary_count(out, r, "Functions counted", counted);
	summary_count(out, r, "Functions not counted", p->uncounted.n - modules);
	summary_count(out, r, "Modules not counted", modules);
}

static void write_heap(FILE *out, const struct report *r)
{
	static const char *const labels[] = {"Bytes allocated", "Allocations",
					     "Peak bytes (estimated)", "Live bytes (estimated)"};
	for (size_t i = 0; i < COUNT_OF(labels); i++) {
		const struct measure *m = &r->selection->measures[FIRST_HEAP_MEASURE + i];
		if (m->flag & r->selection->flags)
			summary_count(out, r, labels[i], m->weight);
	}
}

static void write_recording(FILE *out, const struct report *r)
{
	static const char *const losses[PROF_LOSSES] = {"Lost samples", "Lost calls", "Cut stacks",
							"Failed stacks"};
	const struct profile *p = r->profile;
	fputc('\n', out);
	put_line(out, r, "Command", p->command);
	put_line(out, r, "Clock", p->clock);
	if (r->selection->is_cut) {
		summary_real(out, r, "From second", (double)r->selection->stretch.from_ns / 1e9);
		summary_real(out, r, "To second", (double)r->selection->stretch.to_ns / 1e9);
	}
	if (p->flags & PROF_HAS_TRACE) {
		summary_count(out, r, "Instructions",
			      r->selection->measures[MEASURE_INSTRUCTIONS].weight);
		summary_count(out, r, "Cycles", r->all.weight);
		summary_count(out, r, "Cycles a second", r->measure->scale);
	}
	if (p->flags & PROF_HAS_ACCESSES) {
		summary_count(out, r, "Loads", r->selection->measures[MEASURE_LOADS].weight);
		summary_count(out, r, "Stores", r->selection->measures[MEASURE_STORES].weight);
	}
	if (report_is_time(r)) {
		if (r->measure->period)
			summary_real(out, r, "Sample period (msec)",
				     report_units(r, r->measure->period) * 1000);
		if (r->selection->time != TIME_WAIT)
			summary_real(
				out, r, "CPU seconds sampled",
				report_units(r, profile_sampled(
							p, &r->selection->measures[MEASURE_MAIN])));
		if (p->flags & PROF_HAS_WAITS)
			summary_real(out, r, "Seconds waited",
				     report_units(r, r->selection->waited));
		if (profile_used_ns(p) != PROF_NONE && !r->selection->is_cut)
			summary_real(out, r, "CPU seconds used", (double)profile_used_ns(p) / 1e9);
	} else {
		put_line(out, r, "Unit", r->measure->unit);
	}
	for (int i = 0; i < PROF_LOSSES; i++)
		if (p->lost[i] || i == PROF_LOST_SAMPLES)
			summary_count(out, r, losses[i], p->lost[i]);
	write_heap(out, r);
	write_patching(out, r);
	write_brief_usage(out, r);
}

void write_summary(FILE *out, const struct report *r)
{
	const struct profile *p = r->profile;
	bool hint = r->missed.samples && !p->catalog.statics;
	fputs("\n\n", out);
	summary_count(out, r, "Total Object Modules", r->modules.n);
	summary_count(out, r, "Qualified Symbols", r->rows.n);
	/* Stored symbols are only those that were hit. */
	if (!p->catalog.stored_index.n)
		summary_count(out, r, "Symbols with zero usage", r->zero_symbols);
	if (!(p->flags & PROF_HAS_TRACE)) {
		summary_count(out, r, "Total pc-hits", r->all.samples);
		summary_count(out, r, "Accounted pc-hits", r->all.samples - r->missed.samples);
		summary_count(out, r, hint ? "Missed pc-hits (try -g)" : "Missed pc-hits",
			      r->missed.samples);
	}

	fprintf(out, "\n%*sModule info\n", summary_indent(r), "");
	for (size_t i = 0; i < r->modules.n; i++) {
		fprintf(out, "%*s%zu: `", summary_indent(r) + 3, "", i + 1);
		if (p->dialect->style == STYLE_OWN || r->view->terminal)
			put_visible(out, r->modules.at[i]->path);
		else
			fputs(r->modules.at[i]->path, out);
		fputs("'\n", out);
	}
	if (p->dialect->extensions)
		write_recording(out, r);
}

void write_old_summary(FILE *out, const struct report *r)
{
	const struct profile *p = r->profile;
	if (p->dialect->style != STYLE_OLD ||
	    (!view_has(r->view, OPT_SUMMARY) && p->catalog.old.slots_used <= MANY_OLD_SLOTS))
		return;
	size_t qualified = p->catalog.program->nl.n, printed = 0;
	vec_each (row, r->rows) {
		uint64_t value = profrec_address(row);
		printed += locate(p->catalog.program->values, qualified, value + 1) -
			   locate(p->catalog.program->values, qualified, value);
	}
	fprintf(out, "%5" PRIu64 "/%" PRIu64 " call counts used\n", p->catalog.old.slots_used,
		p->catalog.old.slots);
	fprintf(out, "%5zu/%zu symbols qualified", qualified, p->catalog.program->table_entries);
	if (printed < qualified)
		fprintf(out, ", %zu had zero time and zero call-counts", qualified - printed);
	fprintf(out, "\n%#" PRIx64 " scale factor\n", p->catalog.old.scale);
}

/* ---- --uncounted and --shared ---- */

static void put_three(FILE *out, const char *first, const char *second, const char *third)
{
	const char *fields[] = {first, second, third};
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		put_tsv(out, fields[i]);
		fputc(i + 1 < COUNT_OF(fields) ? '\t' : '\n', out);
	}
}

void write_uncounted(FILE *out, const struct report *r)
{
	struct arena arena = {0};
	vec_each (u, r->profile->uncounted) {
		const struct view *v = r->view;
		const char *name = u->addr == PROF_NONE ? "*"
				   : !*u->name          ? arena_printf(&arena, "%#" PRIx64, u->addr)
				   : view_has(v, OPT_DEMANGLE) ? plain_name(&arena, u->name)
							       : u->name;
		if (v->module && !regex_matches(v->module, u->module->path))
			continue;
		put_three(out, name, u->module->path, u->reason);
	}
	arena_destroy(&arena);
}

void write_shared(FILE *out, const struct report *r)
{
	struct arena arena = {0};
	vec_each (row, r->rows) {
		const struct sharer *all;
		size_t n = row->nl ? module_sharers(row->module, row->nl, &all) : 0;
		for (size_t i = 0; i < n; i++)
			put_three(out, row->name, row->module->path,
				  report_name(r, &arena, all[i].name));
	}
	arena_destroy(&arena);
}
