/* Growth as one HTML page with no script: the table, and a log-log plot for each kind of figure. */
#include <math.h>

#include "diff/growth/growth.h"
#include "util/text.h"
#include "write/page.h"

enum { WIDTH = 480, HEIGHT = 300, LEFT = 72, RIGHT = 36, TOP = 12, BOTTOM = 28 };
enum { MOST_ROWS = 150 /* with two long names each, the page still keeps to its budget */ };
enum { LABEL_WIDTH = 64, MOST_GRID_LINES = 8 };

/* The first is for the whole. Each line has its own dashes too, for those who cannot tell hues. */
static const struct pen {
	const char *colour, *dashes;
} pens[] = {{"faint", "none"},
	    {"worse", "none"},
	    {"accent", "9 3"},
	    {"found", "5 3"},
	    {"better", "9 3 2 3"}},
  limit_pen = {"ink", "2 4"};

struct plot {
	FILE *out;
	struct points lines[COUNT_OF(pens)];
	uint32_t functions[COUNT_OF(pens)];
	size_t n;
	double left, right, bottom, top; /* the logarithms at the edges */
};

static double x_of(const struct plot *p, double size)
{
	return LEFT +
	       (WIDTH - LEFT - RIGHT) * (log10(size) - p->left) / fmax(p->right - p->left, 1e-15);
}

static double y_of(const struct plot *p, double value)
{
	return TOP + (HEIGHT - TOP - BOTTOM) * (p->top - log10(value)) / (p->top - p->bottom);
}

static void add_line(struct plot *p, const struct growth *g, uint32_t function, enum kind kind)
{
	struct points *line = &p->lines[p->n];
	if (!sweep_points(&g->sides[NEW], function, kind, false, line))
		return;
	p->functions[p->n++] = function;
	p->left = log10(line->at[0].size);
	p->right = log10(line->at[line->n - 1].size);
	for (const struct point *at = line->at; at < line->at + line->n; at++) {
		if (at->value > 0) {
			p->bottom = fmin(p->bottom, floor(log10(at->value)));
			p->top = fmax(p->top, floor(log10(at->value)) + 1);
		}
	}
}

static void put_axes(struct plot *p)
{
	int stride = (int)ceil((p->top - p->bottom) / MOST_GRID_LINES);
	for (int power = (int)p->bottom; power <= (int)p->top; power += stride) {
		double y = y_of(p, pow(10, power));
		fprintf(p->out,
			"<path d=\"M%d %.1fH%d\" style=\"stroke:var(--rule)\"/>"
			"<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g</text>\n",
			LEFT, y, WIDTH - RIGHT, LEFT - 8, y + 4, pow(10, power));
	}
	double free_below = INFINITY;
	for (size_t i = p->lines[0].n; i--;) {
		double size = p->lines[0].at[i].size, x = x_of(p, size);
		if (x > free_below)
			continue;
		fprintf(p->out, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%.0f</text>\n", x,
			HEIGHT - 8, size);
		free_below = x - LABEL_WIDTH;
	}
}

static void begin_path(FILE *out, const struct pen *pen)
{
	fprintf(out,
		"<path style=\"fill:none;stroke:var(--%s);stroke-width:2;stroke-dasharray:%s\" d=\"",
		pen->colour, pen->dashes);
}

/* A figure of 0 has no place on the axis, and breaks the line. */
static void put_line(struct plot *p, const struct points *line, const struct pen *pen)
{
	const struct point *end = line->at + line->n;
	begin_path(p->out, pen);
	for (const struct point *at = line->at; at < end; at++)
		if (at->value > 0)
			fprintf(p->out, "%c%.1f %.1f",
				at > line->at && at[-1].value > 0 ? 'L' : 'M', x_of(p, at->size),
				y_of(p, at->value));
	fputs("\"/>\n", p->out);
	for (const struct point *at = line->at; at < end; at++)
		if (at->value > 0)
			fprintf(p->out,
				"<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3.5\" style=\"fill:var(--%s)\">"
				"<title>%.9g at %.0f</title></circle>\n",
				x_of(p, at->size), y_of(p, at->value), pen->colour, at->value,
				at->size);
}

/* The slope of the limit, through the whole's last point. */
static void put_limit(struct plot *p, double limit)
{
	const struct point *last = &p->lines[0].at[p->lines[0].n - 1];
	double decades = fmin(p->right - p->left, (log10(last->value) - p->bottom) / limit);
	begin_path(p->out, &limit_pen);
	fprintf(p->out, "M%.1f %.1fL%.1f %.1f\"/>\n", x_of(p, last->size), y_of(p, last->value),
		x_of(p, last->size / pow(10, decades)),
		y_of(p, last->value / pow(10, decades * limit)));
}

static void put_key(FILE *out, const struct pen *pen, const char *name)
{
	fputs("<div class=\"name\" style=\"overflow-wrap:anywhere\">"
	      "<svg width=\"32\" height=\"10\" aria-hidden=\"true\">",
	      out);
	begin_path(out, pen);
	put_html_name(out, "M0 5H32\"/></svg> ", name, "</div>\n");
}

static void put_plot(FILE *out, struct growth *g, enum kind kind)
{
	struct plot p = {out, .bottom = INFINITY, .top = -INFINITY};
	add_line(&p, g, WHOLE, kind);
	if (!p.n)
		return;
	vec_each (t, g->trends)
		if (t->kind == kind && t->function != WHOLE && !t->is_sum && p.n < COUNT_OF(pens))
			add_line(&p, g, t->function, kind);
	fprintf(out, "<figure style=\"margin:12px 0;flex:0 1 %dpx;min-width:0\">", WIDTH);
	put_html_name(out, "<h2 style=\"font-size:15px\">", g->sides[NEW].units[kind],
		      " by size</h2>\n");
	fprintf(out,
		"<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"Both axes are "
		"logarithmic, so a steeper line is a higher power\" style=\"fill:var(--faint);font-size:12px\">\n",
		WIDTH, HEIGHT);
	put_axes(&p);
	put_limit(&p, g->limits->max_growth);
	for (size_t i = 0; i < p.n; i++)
		put_line(&p, &p.lines[i], &pens[i]);
	fputs("</svg><figcaption>\n", out);
	for (size_t i = 0; i < p.n; i++)
		put_key(out, &pens[i], growth_name(g, p.functions[i]));
	put_key(out, &limit_pen,
		arena_printf(&g->arena, "the slope of the limit, n^%g", g->limits->max_growth));
	fputs("</figcaption></figure>\n", out);
}

static void put_row(FILE *out, const struct row_text *row, const struct row_text *headings)
{
	const char *tag = row == headings ? "th" : "td",
		   *end_tag = row == headings ? "</th>" : "</td>";
	fprintf(out, "<tr class=\"%s\"><%s class=\"verdict\">%s</%s><%s class=\"name\">",
		row == headings ? "headings" : tone_classes[row->tone], tag, row->cells[0], tag,
		tag);
	put_html_name(out, row->is_beneath ? "\u2514 " : "", row->name, "");
	if (*row->called_by)
		put_html_name(out, "<small>called by ", row->called_by, "</small>");
	fputs(end_tag, out);
	for (int i = 1; i < CELLS; i++) {
		if (row->cells[i]) {
			fprintf(out, "<%s data-label=\"%s\">", tag, headings->cells[i]);
			put_html_name(out, "", row->cells[i], end_tag);
		}
	}
	fputs("</tr>\n", out);
}

void growth_print_html(FILE *out, struct growth *g)
{
	const struct sweep *s = &g->sides[NEW];
	const char *summary = page_clipped(&g->arena, growth_summary(g), PAGE_NAME_BYTES);
	page_start(out, summary);
	fprintf(out, "<header><h1 class=\"%s\">", tone_classes[growth_tone(g)]);
	put_html(out, "", summary, "</h1>\n");
	put_html_name(out, "<p>", s->program ? base_name(s->program) : s->path,
		      "</p></header>\n<main>\n");
	size_t n;
	const struct row_text *rows = growth_table(g, &n);
	fputs(n ? "<table class=\"changes\">\n" : "", out);
	for (size_t i = 0; i < MIN(n, MOST_ROWS); i++)
		put_row(out, &rows[i], rows);
	put_html_name(out, n ? "</table>\n<p>" : "<p>", growth_remarks(g), "");
	if (n > MOST_ROWS)
		fprintf(out, " %zu lesser rows are left out; --format=tsv has them.",
			n - MOST_ROWS);
	fputs("</p>\n<div style=\"display:flex;flex-wrap:wrap;gap:0 24px\">\n", out);
	for (enum kind kind = 0; kind < KINDS; kind++)
		if (g->is_judged[kind])
			put_plot(out, g, kind);
	fputs("</div>\n</main>\n</html>\n", out);
}
