/* --format=json, as doc/outputs.md specifies it. */
#include "write/fields.h"
#include "write/write.h"

enum { JSON_VERSION = 1 };

void put_json_members(FILE *out, const struct fields *f)
{
	for (const struct field *field = f->at; field < f->at + f->n; field++) {
		fprintf(out, "%s\"%s\": ", field == f->at ? "" : ", ", field->name);
		if (field->text)
			put_json(out, field->text);
		else
			fputs(*field->number ? field->number : "null", out);
	}
}

void put_json_fields(FILE *out, const struct fields *f)
{
	fputc('{', out);
	put_json_members(out, f);
	fputc('}', out);
}

void put_json_member(FILE *out, const char *name, const char *text)
{
	fprintf(out, "  \"%s\": ", name);
	if (text)
		put_json(out, text);
	else
		fputs("null", out);
	fputs(",\n", out);
}

void put_json_object(FILE *out, const char *name, const struct fields *f)
{
	fprintf(out, "  \"%s\": ", name);
	put_json_fields(out, f);
	fputs(",\n", out);
}

static void put_totals(FILE *out, const struct report *r)
{
	static const char *const losses[PROF_LOSSES] = {"samples", "calls", "cut_stacks",
							"failed_stacks"};
	const struct profile *p = r->profile;
	char period[NUMBER_MAX] = "null";
	if (r->measure->period)
		format_exact(period, report_units(r, r->measure->period));
	fprintf(out, "  \"period\": %s,\n", period);

	uint64_t used_ns = r->selection->is_cut ? PROF_NONE : profile_used_ns(p);
	struct fields f = {.n = 0};
	add_real(&f, "self", true, report_units(r, r->all.weight));
	add_real(&f, "unnamed", true, report_units(r, r->missed.weight));
	add_real(&f, "cpu_seconds_used", used_ns != PROF_NONE, (double)used_ns / 1e9);
	if (p->flags & PROF_HAS_WAITS)
		add_real(&f, "seconds_waited", true, report_units(r, r->selection->waited));
	add_count(&f, "samples", true, r->all.samples);
	add_count(&f, "calls", !r->selection->is_cut, r->all_calls);
	put_json_object(out, "totals", &f);
	f.n = 0;
	for (int i = 0; i < PROF_LOSSES; i++)
		add_count(&f, losses[i], true, p->lost[i]);
	put_json_object(out, "losses", &f);
}

static void put_stretch(FILE *out, const struct report *r)
{
	const struct timeline *t = &r->profile->timeline;
	const struct stretch *s = &r->selection->stretch;
	struct fields f = {.n = 0};
	add_real(&f, "from_seconds", true, (double)s->from_ns / 1e9);
	add_real(&f, "to_seconds", true, (double)s->to_ns / 1e9);
	add_real(&f, "slice_seconds", true, (double)t->width_ns / 1e9);
	add_real(&f, "end_seconds", true, (double)t->end_ns / 1e9);
	put_json_object(out, "stretch", &f);
}

void put_json_facts(FILE *out, const struct report *r)
{
	const struct profile *p = r->profile;
	put_json_member(out, "clock", p->clock);
	put_json_member(out, "unit", r->measure->unit);
	if (r->selection->is_cut || r->view->kind == VIEW_TIMELINE)
		put_stretch(out, r);
	if ((p->flags & PROF_HAS_WAITS) || r->selection->time == TIME_ELAPSED)
		put_json_member(out, "time", report_is_time(r) ? r->measure->name : NULL);
	if (measure_is_heap(r->measure))
		put_json_member(out, "heap", r->measure->name);
	put_totals(out, r);
}

static void put_summary(FILE *out, const struct report *r)
{
	const struct profile *p = r->profile;
	put_json_member(out, "rules", p->dialect->name);
	put_json_member(out, "command", p->command);
	put_json_facts(out, r);
	fputs("  \"warnings\": [", out);
	vec_each (warning, r->selection->warnings) {
		fputs(warning == r->selection->warnings.at ? "" : ", ", out);
		put_json(out, *warning);
	}
	fputs("],\n  \"modules\": [", out);
	vec_each (m, r->modules) {
		char hex[2 * PROF_BUILD_ID_MAX + 1];
		identity_hex(module_identity(*m), hex);
		fputs(m == r->modules.at ? "\n    " : ",\n    ", out);
		put_json_fields(out, &(struct fields){{{"path", (*m)->path, ""},
						       {"build_id", *hex ? hex : NULL, ""}},
						      2});
	}
	fputs("],\n  \"usage\": [", out);
	vec_each (u, p->usage) {
		struct fields f;
		usage_fields(&f, u);
		fputs(u == p->usage.at ? "\n    " : ",\n    ", out);
		put_json_fields(out, &f);
	}
	fputs("],\n", out);
}

void write_json(FILE *out, const struct report *r)
{
	fprintf(out, "{\n  \"format\": \"prof\",\n  \"version\": %d,\n", JSON_VERSION);
	put_summary(out, r);
	fputs("  \"rows\": [", out);
	for (size_t i = 0; i < r->rows.n && r->view->kind != VIEW_USAGE; i++) {
		struct fields f;
		row_fields(&f, r, &r->rows.at[i]);
		fputs(i ? ",\n    " : "\n    ", out);
		put_json_fields(out, &f);
	}
	fputs("]\n}\n", out);
}
