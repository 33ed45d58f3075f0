/* Growth as text, Markdown, TSV or JSON. */
#include <math.h>

#include "diff/growth/growth.h"
#include "write/fields.h"

enum { JSON_VERSION = 1 };

void growth_print_text(FILE *out, struct growth *g)
{
	char *summary = visible_copy(growth_summary(g));
	put_coloured(out, g->limits, growth_tone(g), 0, summary);
	free(summary);
	size_t n;
	const struct row_text *rows = growth_table(g, &n);
	fputc('\n', out);
	put_text_table(out, g->limits, rows, n);
	put_visible(out, growth_remarks(g));
	fputc('\n', out);
}

void growth_print_markdown(FILE *out, struct growth *g)
{
	struct sentence headline = growth_headline(g);
	fputs("**", out);
	put_markdown_words(out, headline.before);
	if (*headline.name)
		put_markdown_name(out, headline.name);
	fprintf(out, "%s**\n\n", headline.after);
	size_t n;
	const struct row_text *rows = growth_table(g, &n);
	put_markdown_table(out, rows, n);
	put_markdown_words(out, growth_remarks(g));
	fputc('\n', out);
}

static const char *name_or_nothing(const struct growth *g, uint32_t function)
{
	return function == WHOLE ? "" : function_at(g, function)->name;
}

/* The figure at each size, with commas between. */
static const char *values_text(struct growth *g, const struct trend *t)
{
	struct points points = trend_points(g, t);
	const char *text = "";
	for (size_t i = 0; i < points.n; i++)
		text = arena_printf(&g->arena, "%s%s%.15g", text, i ? "," : "", points.at[i].value);
	return text;
}

static void trend_fields(struct fields *f, struct growth *g, const struct trend *t)
{
	const struct swept_function *function = function_at(g, t->function);
	const char *unit = g->sides[NEW].units[t->kind];
	bool has_exponent = t->shape != SHAPE_STEP && !isnan(known_exponent(&t->curve));
	f->n = 0;
	add_text(f, "name", function->name);
	add_text(f, "verdict", outcome_names[t->outcome]);
	add_text(f, "module", function->module);
	add_text(f, "source", function->source);
	add_count(f, "regression", true, is_failure(t));
	add_text(f, "unit", unit ? unit : "");
	add_real(f, "exponent", has_exponent, round(100 * t->curve.exponent) / 100);
	add_real(f, "exponent_low", has_exponent, round(100 * t->curve.low) / 100);
	add_real(f, "exponent_high", has_exponent, round(100 * t->curve.high) / 100);
	add_real(f, "base_exponent", !isnan(t->base_exponent), round(100 * t->base_exponent) / 100);
	add_real(f, "value", true, t->value);
	add_real(f, "percent", true, t->share);
	add_real(f, "projected_percent", true, t->projected);
	add_count(f, "inclusive", true, t->is_sum);
	add_text(f, "called_by", name_or_nothing(g, t->called_by));
	add_text(f, "cause", name_or_nothing(g, t->cause));
	add_text(f, "through", name_or_nothing(g, t->through));
	add_text(f, "inlined", name_or_nothing(g, t->inlined));
}

static const char *own_sizes(struct growth *g)
{
	struct points sizes = {0};
	vec_each (rung, g->sides[NEW].rungs)
		sizes.at[sizes.n++].size = (double)rung->size;
	return sizes_text(g, &sizes);
}

void growth_print_tsv(FILE *out, struct growth *g)
{
	const char *sizes = own_sizes(g);
	const struct trend none = {0};
	for (size_t i = 0; i <= g->trends.n; i++) {
		const struct trend *t = i ? &g->trends.at[i - 1] : &none;
		if (i && !g->limits->all && !is_notable(t))
			break;
		struct fields f;
		trend_fields(&f, g, t);
		add_text(&f, "sizes", sizes);
		add_text(&f, "values", values_text(g, t));
		put_tsv_fields(out, &f, i == 0);
	}
}

void growth_print_json(FILE *out, struct growth *g)
{
	fprintf(out,
		"{\n  \"format\": \"prof-diff-growth\",\n  \"version\": %d,\n  \"regression\": %s,\n"
		"  \"undecided\": %s,\n  \"limit\": %g,\n",
		JSON_VERSION, leader(g, TOO_FAST) ? "true" : "false",
		growth_is_undecided(g) ? "true" : "false", g->limits->max_growth);
	put_json_member(out, "summary", growth_summary(g));
	put_json_member(out, "remarks", growth_remarks(g));
	fprintf(out, "  \"sizes\": [%s],\n  \"advised_sizes\": [%s],\n  \"functions\": [",
		own_sizes(g), sizes_text(g, &g->advised));
	const char *separator = "\n    ";
	vec_each (t, g->trends) {
		if (!g->limits->all && !is_notable(t))
			break;
		struct fields f;
		trend_fields(&f, g, t);
		fprintf(out, "%s{", separator);
		put_json_members(out, &f);
		fprintf(out, ", \"values\": [%s]}", values_text(g, t));
		separator = ",\n    ";
	}
	fputs("]\n}\n", out);
}
