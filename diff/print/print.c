/* A comparison as text, Markdown, TSV or JSON. --growth prints its tables with the same code. */
#include "diff/print/print.h"
#include "write/fields.h"

enum { JSON_VERSION = 1, MAX_MARKDOWN_ROWS = 100 /* a comment on a pull request has a limit */ };

void put_coloured(FILE *out, const struct limits *limits, enum tone tone, int width,
		  const char *text)
{
	static const char *const colours[] = {"", "\033[31m", "\033[33m", "\033[32m"};
	bool on = limits->colour && tone != TONE_PLAIN;
	fprintf(out, "%s%-*s%s", on ? colours[tone] : "", width, text, on ? "\033[0m" : "");
}

void put_text_table(FILE *out, const struct limits *limits, const struct row_text *rows, size_t n)
{
	if (n < 2)
		return;
	fputc('\n', out);
	int widths[CELLS] = {0};
	for (const struct row_text *row = rows; row < rows + n; row++)
		for (int i = 0; i < CELLS; i++)
			widths[i] =
				MAX(widths[i], row->cells[i] ? visible_width(row->cells[i]) : 0);
	for (const struct row_text *row = rows; row < rows + n; row++) {
		put_coloured(out, limits, row->tone, widths[0], row->cells[0]);
		for (int i = 1; i < CELLS; i++) {
			if (row->cells[i]) {
				fprintf(out, "%*s", 2 + widths[i] - visible_width(row->cells[i]),
					"");
				put_visible(out, row->cells[i]);
			}
		}
		fputs(row->is_beneath ? "  \u2514 " : "  ", out);
		put_visible(out, row->name);
		fputs(*row->called_by ? ", called by " : "", out);
		put_visible(out, row->called_by);
		fputc('\n', out);
	}
	fputc('\n', out);
}

/* In a code span nothing is markup, a link or a mention. What could end the span or the cell
 * is written as \xHH. */
void put_markdown_name(FILE *out, const char *name)
{
	fputs("` ", out);
	put_visible_except(out, name, "`|");
	fputs(" `", out);
}

/* A unit comes from the profile, so even the words around a name may hold markup. */
void put_markdown_words(FILE *out, const char *words)
{
	put_visible_except(out, words, "`|<[*@");
}

static void put_markdown_row(FILE *out, const struct row_text *row, bool is_heading)
{
	const char *strong = row->tone == TONE_WORSE ? "**" : "";
	fprintf(out, "| %s%s%s | %s", strong, row->cells[0], strong,
		row->is_beneath ? "\u2514 " : "");
	(is_heading ? put_markdown_words : put_markdown_name)(out, row->name);
	if (*row->called_by) {
		fputs(", called by ", out);
		put_markdown_name(out, row->called_by);
	}
	for (int i = 1; i < CELLS; i++) {
		if (row->cells[i]) {
			fputs(" | ", out);
			put_markdown_words(out, row->cells[i]);
		}
	}
	fputs(is_heading ? " |\n|---|---|" : " |", out);
	for (int i = 1; is_heading && i < CELLS; i++)
		fputs(row->cells[i] ? "--:|" : "", out);
	fputc('\n', out);
}

void put_markdown_table(FILE *out, const struct row_text *rows, size_t n)
{
	if (n < 2)
		return;
	for (size_t i = 0; i < n; i++)
		put_markdown_row(out, &rows[i], i == 0);
	fputc('\n', out);
}

typedef VEC(struct row_text) row_list;

/* The headings, and a row for each change that is shown. */
static row_list list_rows(struct comparison *c)
{
	row_list rows = {0};
	vec_push(rows, heading_row(c));
	vec_each (change, c->changes)
		if (is_shown(c, change))
			vec_push(rows, change_row(c, change));
	return rows;
}

void print_text(FILE *out, struct comparison *c)
{
	put_coloured(out, c->limits, tone_of(c, NULL), 0, headline(c));
	fputc('\n', out);
	row_list rows = list_rows(c);
	put_text_table(out, c->limits, rows.at, rows.n);
	free(rows.at);
	if (*remarks(c))
		fprintf(out, "%s\n", remarks(c));
	fprintf(out, "%s\n", sensitivity(c));
}

void print_markdown(FILE *out, struct comparison *c)
{
	fprintf(out, "**%s**\n\n", headline(c));
	row_list rows = list_rows(c);
	size_t shown = c->limits->all ? rows.n : MIN(rows.n, 1 + MAX_MARKDOWN_ROWS);
	put_markdown_table(out, rows.at, shown);
	free(rows.at);
	if (*remarks(c))
		fprintf(out, "%s\n\n", remarks(c));
	if (shown < rows.n)
		fprintf(out, "%zu lesser changes are left out. ", rows.n - shown);
	fprintf(out, "%s\n", sensitivity(c));
}

static void change_fields(struct fields *f, const struct comparison *c, const struct change *change)
{
	static const char *const seconds[] = {"base_seconds", "new_seconds"};
	static const char *const counts[] = {"base_count", "new_count"};
	static const char *const calls[] = {"base_calls", "new_calls"};
	static const char *const per_call[] = {"base_per_call", "new_per_call"};
	static const char *const excuses[] = {"", "layout", "price"};
	const struct series *s = change->side;
	bool time = !c->unit || is_time(c);
	f->n = 0;
	add_text(f, "name", change->name);
	add_text(f, "verdict", verdict_name(c, change->verdict));
	add_text(f, "module", change->module);
	add_text(f, "source", change->source);
	add_count(f, "regression", true, change->regression);
	for (size_t side = 0; side < SIDES; side++)
		add_real(f, time ? seconds[side] : counts[side], c->unit, s[side].amount);
	add_real(f, "change", c->unit, difference_of(change));
	add_real(f, "change_low", c->unit, change->low);
	add_real(f, "change_high", c->unit, change->high);
	for (size_t side = 0; side < SIDES; side++)
		add_real(f, calls[side], s[side].calls_known, s[side].calls);
	for (size_t side = 0; side < SIDES; side++)
		add_real(f, per_call[side], c->unit && s[side].calls > 0,
			 s[side].amount / MAX(s[side].calls, 1e-9));
	add_real(f, "smallest_change", c->unit, change->smallest);
	add_count(f, "runs_needed", change->runs_needed, change->runs_needed);
	add_text(f, "moved_from", change->moved_from ? change->moved_from : "");
	add_text(f, "moved_to", change->moved_to ? change->moved_to : "");
	add_count(f, "same_code", change->code != CODE_UNKNOWN, change->code >= CODE_SAME);
	add_text(f, "explained_by", change->explained_by ? change->explained_by : "");
	add_count(f, "inclusive", c->unit, change->is_inclusive);
	add_text(f, "cause", change->cause ? change->cause : "");
	add_text(f, "excuse", excuses[change->excuse]);
	add_text(f, "former_name", change->former_name ? change->former_name : "");
	if (c->heap)
		add_text(f, "called_by", change->called_by ? change->called_by : "");
}

void print_tsv(FILE *out, struct comparison *c)
{
	struct fields f;
	change_fields(&f, c, &c->whole);
	put_tsv_fields(out, &f, true);
	vec_each (change, c->changes) {
		if (!is_listed(c, change))
			continue;
		change_fields(&f, c, change);
		put_tsv_fields(out, &f, false);
	}
}

void print_json(FILE *out, struct comparison *c)
{
	fprintf(out, "{\n  \"format\": \"prof-diff\",\n  \"version\": %d,\n  \"regression\": %s,\n",
		JSON_VERSION, has_regression(c) ? "true" : "false");
	put_json_member(out, "summary", headline(c));
	put_json_member(out, "sensitivity", sensitivity(c));
	put_json_member(out, "remarks", remarks(c));
	put_json_member(out, "unit", c->unit);
	fprintf(out, "  \"paired\": %s,\n  \"inclusive\": %s,\n", c->paired ? "true" : "false",
		c->inclusive ? "true" : "false");
	fprintf(out, "  \"base_runs\": %zu,\n  \"new_runs\": %zu,\n", c->sides[BASE].runs.n,
		c->sides[NEW].runs.n);
	struct fields f;
	change_fields(&f, c, &c->whole);
	put_json_object(out, "whole", &f);
	bool timed = c->waiting.side[BASE].present;
	f.n = 0;
	add_count(&f, "regression", timed, c->waiting.regression);
	add_real(&f, "base_seconds", timed, c->elapsed[BASE]);
	add_real(&f, "new_seconds", timed, c->elapsed[NEW]);
	put_json_object(out, "elapsed", &f);
	fputs("  \"functions\": [", out);
	const char *separator = "\n    ";
	vec_each (change, c->changes) {
		if (!is_listed(c, change))
			continue;
		change_fields(&f, c, change);
		fputs(separator, out);
		put_json_fields(out, &f);
		separator = ",\n    ";
	}
	fputs("]\n}\n", out);
}
