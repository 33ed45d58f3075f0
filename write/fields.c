/* The columns of the TSV, CSV and JSON outputs. Programs find them by name, so a name that has
 * been released stays. */
#include "write/fields.h"

struct field *add_text(struct fields *f, const char *name, const char *text)
{
	struct field *field = &f->at[f->n++];
	field->name = name;
	field->text = text;
	field->number[0] = '\0';
	return field;
}

void add_count(struct fields *f, const char *name, bool known, uint64_t value)
{
	struct field *field = add_text(f, name, NULL);
	if (known)
		format_count(field->number, value);
}

void add_real(struct fields *f, const char *name, bool known, double value)
{
	struct field *field = add_text(f, name, NULL);
	if (known)
		format_exact(field->number, value);
}

static void add_group(struct fields *f, enum by by, const struct group *g)
{
	bool known = g->number != PROF_NONE;
	if (by == BY_THREAD || by == BY_PROCESS) {
		add_count(f, by == BY_THREAD ? "thread" : "process", known,
			  prof_task_id(g->number));
		add_text(f, by == BY_THREAD ? "thread_name" : "process_name", g->text);
	} else if (by == BY_CPU) {
		add_count(f, "cpu", known, g->number);
	} else if (by == BY_LINE) {
		add_text(f, "file", g->text);
		add_count(f, "line", known, g->number);
		add_text(f, "inlined", g->inlined ? g->inlined : "");
	} else if (by == BY_STATE) {
		add_text(f, "state", g->text);
	}
}

void row_fields(struct fields *f, const struct report *r, const struct profrec *row)
{
	static const struct group no_group = {.text = ""};
	static const struct profrec no_row = {"", &no_module, .group = &no_group};
	const struct profile *p = r->profile;
	const struct view *v = r->view;
	bool time = report_is_time(r), stacks = report_has_stacks(r);
	bool whole = !view_splits_by_stack(v),
	     weighed = v->kind != VIEW_COUNTS && (whole || stacks);
	if (v->kind == VIEW_TIMELINE) {
		timeline_fields(f, r, row);
		return;
	}
	if (!row)
		row = &no_row;

	bool timed = time && profrec_is_measured(r, row);
	f->n = 0;
	add_text(f, "name", row->name);
	add_text(f, "module", row->module->path);
	add_real(f, "self_seconds", weighed && timed, report_units(r, row->self.weight));
	add_count(f, "calls", row->calls_known, row->calls);
	if (stacks && v->kind != VIEW_COUNTS)
		add_real(f, "total_seconds", timed, report_units(r, row->total));
	if (!time && v->kind != VIEW_COUNTS) {
		add_real(f, "self_count", weighed, report_units(r, row->self.weight));
		if (stacks)
			add_real(f, "total_count", true, report_units(r, row->total));
		add_text(f, "unit", r->measure->unit);
	}
	if (measure_is_heap(r->measure)) {
		add_text(f, "measure", r->measure->name);
		add_count(f, "self_error", true, (uint64_t)report_self_error(r, row));
		add_count(f, "total_error", true, (uint64_t)report_total_error(r, row));
	}
	if ((p->flags & PROF_HAS_TRACE) && v->kind != VIEW_COUNTS) {
		add_count(f, "instructions", whole, profrec_column(row, MEASURE_INSTRUCTIONS));
		add_count(f, "cycles", whole, row->self.weight);
	}
	if ((p->flags & PROF_HAS_ACCESSES) && v->kind != VIEW_COUNTS) {
		add_count(f, "loads", whole, profrec_column(row, MEASURE_LOADS));
		add_count(f, "stores", whole, profrec_column(row, MEASURE_STORES));
	}
	if (view_is_tree(v)) {
		add_count(f, "depth", true, row->depth);
		add_count(f, "recursive", true, row->is_recursive);
	}
	if (row->group)
		add_group(f, v->by, row->group);
	if (v->kind != VIEW_COUNTS)
		add_count(f, "samples", whole && r->all.samples, row->self.samples);
	add_text(f, "source", row->nl ? row->nl->source : "");
	if (v->radix)
		add_count(f, "address",
			  row->nl && row->module->kind == MODULE_FILE &&
				  !(row->nl->flags & NL_INLINED),
			  profrec_address(row));
	if (r->has_sharers)
		add_count(f, "shared_with", row->nl,
			  row->nl ? module_sharers(row->module, row->nl, NULL) : 0);
}

void usage_fields(struct fields *f, const struct usage *u)
{
	static const char *const names[PROF_USAGE_FIELDS] = {
		"elapsed_seconds",      "user_seconds",   "system_seconds", "minor_faults",
		"major_faults",         "input_blocks",   "output_blocks",  "voluntary_switches",
		"involuntary_switches", "peak_kilobytes", "sleep_seconds",
	};
	f->n = 0;
	add_count(f, "process", u->of.pid != PROF_NONE, prof_task_id(u->of.pid));
	add_text(f, "name", u->name);
	for (size_t i = 0; i < PROF_USAGE_FIELDS; i++) {
		uint64_t value = u->of.value[i];
		if (ends_with(names[i], "_seconds"))
			add_real(f, names[i], value != PROF_NONE, (double)value / 1e9);
		else
			add_count(f, names[i], value != PROF_NONE, value);
	}
}
