/* --format=html. The heading and the leading rows are plain HTML, for viewers that block scripts;
 * the scripts of write/page/ put the whole profile in their place. */
#include <inttypes.h>

#include "write/page.h"
#include "write/write.h"

EMBED(page_body, "body.html");
/* In the order in which they run. */
EMBED(page_scripts,
      "words.js, model.js, selection.js, strip.js, search.js, address.js, table.js, flame.js, panel.js, main.js");

enum { PLAIN_ROWS = 40 };

static void put_heading(FILE *out, const struct report *r, const char *title)
{
	put_html(out, "<header><h1 tabindex=\"0\">", title, "</h1>\n");
	char amount[NUMBER_MAX];
	fprintf(out, "<p id=\"totals\">%s", report_amount(r, r->all.weight, amount));
	put_html(out, " ", page_phrase(page_shown_measure(r), r->measure), "</p>\n");
	fputs("<ul id=\"warnings\" tabindex=\"0\">", out);
	if (view_is_filtered(r->view))
		fputs("<li id=\"filtered\">This page is filtered: only some functions are listed. Totals "
		      "and the flame graph are those of the whole profile.</li>",
		      out);
	if (r->selection->is_cut)
		fprintf(out,
			"<li id=\"stretch\">This is only the stretch from %.3f s to %.3f s of the run.</li>",
			(double)r->selection->stretch.from_ns / 1e9,
			(double)r->selection->stretch.to_ns / 1e9);
	vec_each (warning, r->selection->warnings)
		put_html(out, "<li>", *warning, "</li>");
	fputs("</ul></header>\n", out);
}

static void put_plain_row(FILE *out, const struct report *r, const struct profrec *row,
			  struct arena *arena)
{
	char amount[NUMBER_MAX];
	if (profrec_is_measured(r, row))
		fprintf(out, "<tr><td>%.1f%%</td><td>%s", report_percent(r, row->self.weight),
			report_amount(r, row->self.weight, amount));
	else
		fputs("<tr><td></td><td>", out);
	if (r->all_calls)
		fprintf(out, row->calls_known ? "</td><td>%" PRIu64 : "</td><td>", row->calls);
	put_html_name(out, "</td><td class=\"name\">", page_brief_name(r, row, arena), " ");
	const char *note = page_explanation(row->name);
	if (!*note)
		note = arena_printf(arena, "%s %s", base_name(row->module->path),
				    row->nl ? row->nl->source : "");
	put_html_name(out, "<small>", note, "</small></td></tr>\n");
}

static void put_plain(FILE *out, const struct report *r, struct arena *arena)
{
	fprintf(out,
		"<main id=\"plain\"><table><tr><th>Share</th><th>Self</th>%s<th class=\"name\">Name</th></tr>\n",
		r->all_calls ? "<th>Calls</th>" : "");
	for (size_t i = 0; i < MIN(r->rows.n, PLAIN_ROWS); i++)
		put_plain_row(out, r, &r->rows.at[i], arena);
	fputs("</table><p>Scripts are blocked here, so these are only the leading rows. Download the "
	      "page to search it, and for callers and the flame graph.</p></main>\n",
	      out);
}

void write_html(FILE *out, const struct report *r)
{
	const struct profile *p = r->profile;
	struct arena arena = {0};
	const char *title = p->command           ? p->command
			    : p->catalog.program ? p->catalog.program->path
						 : "prof";
	title = page_clipped(&arena, title, PAGE_NAME_BYTES);
	page_start(out, title);
	put_heading(out, r, title);
	put_plain(out, r, &arena);
	fprintf(out, "%s<script>\n\"use strict\";\nconst data = {\n", page_body);
	put_page_data(out, r);
	fprintf(out, "};\n%s</script>\n</html>\n", page_scripts);
	arena_destroy(&arena);
}
