/* --format=tsv and --format=csv: a header line, then a line for each row or usage record. */
#include "write/fields.h"
#include "write/write.h"

struct syntax {
	char separator;
	const char *line_end;
	void (*put_text)(FILE *out, const char *text);
};

/* RFC 4180. A spreadsheet runs a cell that starts with one of =+-@, unless a quote mark leads. */
static void put_csv(FILE *out, const char *text)
{
	static const char *const doubled[BYTE_VALUES] = {['"'] = "\"\""};
	char first = text[strspn(text, " ")];
	bool formula = first && strchr("=+-@", first);
	bool quoted = formula || strpbrk(text, ",;\" ");
	if (quoted)
		fputs(formula ? "\"'" : "\"", out);
	put_replaced(out, text, doubled);
	if (quoted)
		fputc('"', out);
}

static void put_line(FILE *out, const struct syntax *d, const struct fields *f, bool header)
{
	for (const struct field *field = f->at; field < f->at + f->n; field++) {
		if (field > f->at)
			putc_unlocked(d->separator, out);
		if (header || !field->text)
			fputs_unlocked(header ? field->name : field->number, out);
		else
			d->put_text(out, field->text);
	}
	fputs_unlocked(d->line_end, out);
}

static void write_delimited(FILE *out, const struct report *r, const struct syntax *d)
{
	struct fields f;
	if (r->view->kind == VIEW_USAGE) {
		vec_each (u, r->profile->usage) {
			usage_fields(&f, u);
			if (u == r->profile->usage.at)
				put_line(out, d, &f, true);
			put_line(out, d, &f, false);
		}
		return;
	}
	row_fields(&f, r, NULL);
	put_line(out, d, &f, true);
	vec_each (row, r->rows) {
		row_fields(&f, r, row);
		put_line(out, d, &f, false);
	}
}

static const struct syntax tsv = {'\t', "\n", put_tsv};

void put_tsv_fields(FILE *out, const struct fields *f, bool header)
{
	put_line(out, &tsv, f, header);
}

void write_tsv(FILE *out, const struct report *r)
{
	write_delimited(out, r, &tsv);
}

void write_csv(FILE *out, const struct report *r)
{
	write_delimited(out, r, &(struct syntax){',', "\r\n", put_csv});
}
