/* A comparison as one HTML page, with each change drawn as its interval. It has no script. */
#include <math.h>

#include "diff/print.h"
#include "write/page.h"

/* Where a change lies along the drawing, in percent, with no change in the middle. */
static double position(double change, double reach)
{
	return 50 + 50 * change / reach;
}

static void put_row(FILE *out, struct comparison *c, const struct change *change, double reach)
{
	static const char *const kinds[] = {"", "worse", "tolerated", "better"};
	const char *tag = change ? "td" : "th", *kind = change ? kinds[tone_of(c, change)] : "";
	struct cells cells = change_cells(c, change);
	fprintf(out, "<tr class=\"%s\"><%s class=\"verdict\">%s</%s><%s class=\"name\">", kind, tag,
		cells.at[CELL_VERDICT], tag, tag);
	put_html(out, change ? full_name(c, change) : "Name");
	fprintf(out, "</%s>", tag);
	for (int i = CELL_VERDICT + 1; i < CELLS; i++) {
		if (!*cells.at[i])
			continue;
		fprintf(out, "<%s>", tag);
		put_html(out, cells.at[i]);
		fprintf(out, "</%s>", tag);
	}
	if (change && reach > 0)
		fprintf(out,
			"<td class=\"interval\" aria-hidden=\"true\"><div><i style=\"left:%.1f%%;width:%.1f%%\"></i>"
			"<b style=\"left:%.1f%%\"></b></div></td>",
			position(change->low, reach), 50 * (change->high - change->low) / reach,
			position(change->side[NEW].amount - change->side[BASE].amount, reach));
	else if (reach > 0)
		fputs("<th class=\"interval\">less &larr; 0 &rarr; more</th>", out);
	fputs("</tr>\n", out);
}

void print_html(FILE *out, struct comparison *c)
{
	page_start(out, "prof-diff");
	fprintf(out, "<header><h1 class=\"%s\">", has_regression(c) ? "worse" : "");
	put_html(out, headline(c));
	fputs("</h1><p>", out);
	put_html(out, c->sides[BASE].path);
	fputs(" &rarr; ", out);
	put_html(out, c->sides[NEW].path);
	fputs("</p><p>", out);
	put_html(out, sensitivity(c));
	if (*remarks(c))
		fputs("</p><p>", out);
	put_html(out, remarks(c));
	fputs("</p></header>\n<main><table class=\"changes\">\n", out);

	double reach = 0;
	size_t listed = 0;
	vec_each (change, c->changes)
		if (is_shown(c, change) && ++listed)
			reach = fmax(reach, fmax(fabs(change->low), fabs(change->high)));
	if (listed)
		put_row(out, c, NULL, reach);
	vec_each (change, c->changes)
		if (is_shown(c, change))
			put_row(out, c, change, reach);
	fputs("</table></main>\n</html>\n", out);
}
