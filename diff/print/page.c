/* A comparison as one HTML page with no script: the verdict, the changes that matter, each drawn as
 * its interval, time that only moved, and the rest folded away. */
#include <math.h>

#include "diff/print/print.h"
#include "util/text.h"
#include "write/page.h"

enum section { MATTERS, HAS_MOVED, THE_REST, SECTIONS, NOT_SHOWN };
enum { ROW_BYTES = 900 /* besides its name */, ESCAPED_BYTES = 5, MOST_ROWS = 3000 };

const char *const tone_classes[] = {"", "worse", "tolerated", "better"};

struct page {
	FILE *out;
	struct comparison *comparison;
	double reach; /* of the widest interval in the table at hand, in percent */
	size_t bytes;
};

static enum section section_of(const struct comparison *c, const struct change *f)
{
	if (!is_shown(c, f))
		return is_used(f) ? THE_REST : NOT_SHOWN;
	if (f->verdict == MOVED)
		return HAS_MOVED;
	return f->significant || f->runs_needed ? MATTERS : THE_REST;
}

/* An interval is drawn in percent of the base, as it is written; so not for a function with no
 * base. */
static double percent_of_base(const struct change *f, double amount)
{
	return percent_of(amount, f->side[BASE].amount);
}

/* In whole percent, so that the axis is just what its heading says. */
static double reach_of(const struct comparison *c, enum section section)
{
	double reach = 0;
	vec_each (f, c->changes)
		if (c->unit && section_of(c, f) == section)
			reach = fmax(reach, percent_of_base(f, fmax(fabs(f->low), fabs(f->high))));
	return ceil(reach);
}

/* Where an amount lies along the drawing, from 0 to 100, with no change in the middle. */
static double position(const struct page *p, const struct change *f, double amount)
{
	return 50 + 50 * percent_of_base(f, amount) / p->reach;
}

static void put_interval(struct page *p, const struct change *f)
{
	double low = position(p, f, f->low), high = position(p, f, f->high);
	fputs("<td class=\"interval\" aria-hidden=\"true\">", p->out);
	if (f->side[BASE].amount > 0)
		fprintf(p->out,
			"<div><i style=\"left:%.1f%%;width:%.1f%%\"></i><b style=\"left:%.1f%%\"></b></div>",
			low, high - low, position(p, f, difference_of(f)));
	fputs("</td>", p->out);
}

static void put_headings(struct page *p)
{
	struct row_text headings = heading_row(p->comparison);
	fputs("<tr class=\"headings\"><th class=\"verdict\">Verdict</th><th class=\"name\">Name</th>",
	      p->out);
	for (int i = CELL_VERDICT + 1; i < CELLS; i++)
		if (headings.cells[i])
			fprintf(p->out, "<th>%s</th>", headings.cells[i]);
	if (p->reach > 0)
		fprintf(p->out,
			"<th class=\"interval\"><p><span>&minus;%.0f%%</span> 0 <span>+%.0f%%</span></p></th>",
			p->reach, p->reach);
	fputs("</tr>\n", p->out);
}

static void put_name(struct page *p, const char *name, const char *after)
{
	name = page_clipped(&p->comparison->arena, name, PAGE_NAME_BYTES);
	p->bytes += ESCAPED_BYTES * strlen(name);
	put_html(p->out, "", name, after);
}

static void put_row(struct page *p, const struct change *change)
{
	struct comparison *c = p->comparison;
	FILE *out = p->out;
	size_t number = (size_t)(change - c->changes.at);
	struct change unpaired = *change;
	unpaired.moved_to = change->verdict == MOVED ? NULL : change->moved_to;
	struct row_text row = change_row(c, &unpaired), headings = heading_row(c);
	fprintf(out,
		"<tr id=\"f%zu\" class=\"%s\"><td class=\"verdict\">%s</td><td class=\"name\"><a href=\"#f%zu\">",
		number, tone_classes[row.tone], row.cells[CELL_VERDICT], number);
	put_name(p, row.name, "</a>");
	if (*page_explanation(change->name))
		fprintf(out, "<small>%s</small>", page_explanation(change->name));
	if (*row.called_by) {
		fputs("<small>called by ", out);
		put_name(p, row.called_by, "</small>");
	}
	fputs("</td>", out);
	for (int i = CELL_VERDICT + 1; i < CELLS; i++) {
		if (!headings.cells[i])
			continue;
		fprintf(out, "<td data-label=\"%s\">", headings.cells[i]);
		put_html(out, "", row.cells[i], "</td>");
	}
	if (p->reach > 0)
		put_interval(p, change);
	fputs("</tr>\n", out);
	p->bytes += ROW_BYTES;
}

/* The rows of one move are together, and its main pair heads them. */
static void put_pair(struct page *p, const struct change *f)
{
	fputs("<tr class=\"pair\"><td class=\"name\" colspan=\"10\">", p->out);
	put_name(p, shown_name(p->comparison, f->moved_from), " &rarr; ");
	put_name(p, shown_name(p->comparison, f->moved_to), "</td></tr>\n");
}

static void put_table(struct page *p, enum section section)
{
	struct comparison *c = p->comparison;
	size_t left_out = 0, rows = 0;
	uint32_t group = 0;
	p->reach = reach_of(c, section);
	fputs("<table class=\"changes\">\n", p->out);
	put_headings(p);
	vec_each (change, c->changes) {
		if (section_of(c, change) != section)
			continue;
		if (p->bytes > PAGE_BUDGET / 2 || rows++ >= MOST_ROWS) {
			left_out++;
			continue;
		}
		if (section == HAS_MOVED && change->group != group)
			put_pair(p, change);
		group = change->group;
		put_row(p, change);
	}
	fputs("</table>\n", p->out);
	if (left_out)
		fprintf(p->out,
			"<p>%zu lesser rows are left out, to keep this page small; --format=tsv has them.</p>\n",
			left_out);
}

void print_html(FILE *out, struct comparison *c)
{
	struct page p = {.out = out, .comparison = c};
	size_t counts[NOT_SHOWN + 1] = {0};
	vec_each (change, c->changes)
		counts[section_of(c, change)]++;

	const struct diff_side *new = &c->sides[NEW];
	const char *program = base_name(new->program ? new->program : new->path);
	program = page_clipped(&c->arena, *program ? program : new->path, PAGE_NAME_BYTES);
	page_start(out, arena_printf(&c->arena, "%s: %s", program, headline(c)));
	fprintf(out, "<header><h1 class=\"%s\">", tone_classes[tone_of(c, NULL)]);
	put_html(out, "", headline(c), "</h1>\n");
	const char *time = c->time == TIME_WAIT      ? ", in time waited"
			   : c->time == TIME_ELAPSED ? ", in elapsed time"
			   : c->time == TIME_WALL    ? ", in wall time"
						     : "";
	const char *compared =
		arena_printf(&c->arena, "%s%s%s \u2192 %s%s", new->program ? program : "",
			     new->program ? ": " : "", c->sides[BASE].path, new->path, time);
	put_html(out, "<p>", compared, "</p>\n</header>\n<main>\n");
	if (counts[MATTERS])
		put_table(&p, MATTERS);
	if (counts[HAS_MOVED]) {
		fputs("<h2>Time that only moved</h2>\n<p>It went from one function to another, as when one "
		      "is inlined or split. Together they did not grow.</p>\n",
		      out);
		put_table(&p, HAS_MOVED);
	}
	if (counts[THE_REST]) {
		fprintf(out,
			"<details><summary>Functions that are unchanged, or have next to no time: %zu</summary>\n",
			counts[THE_REST]);
		put_table(&p, THE_REST);
		fputs("</details>\n", out);
	}
	put_html(out, "<p>", remarks(c), "</p>\n");
	put_html(out, "<p>", sensitivity(c), "</p>\n");
	print_flame(out, c);
	fputs("</main>\n</html>\n", out);
}
