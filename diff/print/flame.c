/* The new side's flame graph, for the page. A frame has a colour only on a path along which a real
 * change came, so that noise, refactoring and a function's other callers stay grey. */
#include <math.h>

#include "diff/print/print.h"
#include "write/page.h"

#define NARROWEST 0.002

enum { FRAME_HEIGHT = 22, MOST_FRAMES = 2500, LABEL_BYTES = 150 };

struct box {
	double left, filled;         /* filled by its callees so far */
	const struct change *change; /* that gives it its colour; or NULL */
};

static bool follows(const struct comparison *c, const double amount[SIDES], const struct change *f)
{
	return exceeds((amount[NEW] - amount[BASE]) * f->direction, amount[BASE],
		       c->limits->max_time) &&
	       is_beyond_sampling(c, amount[BASE], amount[NEW]);
}

/* A change starts in the frames of its function that share it, and spreads to their callers for as
 * long as they show it too. */
static void colour(const struct comparison *c, struct box *boxes)
{
	for (size_t i = c->graph.tree.n; i-- > 0;) {
		const struct node *node = &c->graph.tree.at[i];
		const struct change *f = change_of(c, node->key);
		if (f && tone_of(c, f) != TONE_PLAIN && !f->is_trivial && !f->is_overhead &&
		    follows(c, f->is_inclusive ? node->total : node->own, f))
			boxes[i].change = f;
		const struct change *own = boxes[i].change;
		struct box *above = node->caller ? &boxes[node->caller - 1] : NULL;
		/* The changes are ranked, so the first is the worst. */
		if (own && above && (!above->change || own < above->change) &&
		    follows(c, c->graph.tree.at[node->caller - 1].total, own))
			above->change = own;
	}
}

/* The end of a long name, which is the function's own part. */
static const char *label_of(struct comparison *c, const struct node *node)
{
	const char *name = shown_name(c, c->graph.names[node->key].text);
	size_t length = strlen(name);
	if (length <= LABEL_BYTES)
		return name;
	for (name += length - LABEL_BYTES; (*name & 0xC0) == 0x80;)
		name++;
	return arena_printf(&c->arena, "\u2026%s", name);
}

/* The style shows a frame's caption while it has the pointer or the focus, which a touch gives it.
 */
static void put_frame(FILE *out, struct comparison *c, const struct node *node, const struct box *b,
		      double all)
{
	const char *name = label_of(c, node);
	double width = 100 * node->total[NEW] / all;
	const char *figures =
		arena_printf(&c->arena, "%s \u2192 %s%s", amount_text(c, node->total[BASE]),
			     amount_text(c, node->total[NEW]), is_time(c) ? " s" : "");
	fprintf(out,
		"<div tabindex=\"0\" class=\"frame %s\" style=\"left:%.2f%%;width:%.2f%%;top:%upx\">",
		b->change ? tone_classes[tone_of(c, b->change)] : "dim", 100 * b->left / all, width,
		node->depth * FRAME_HEIGHT);
	put_html(out, "<span class=\"end\"><bdi dir=\"ltr\">", width > 2.5 ? name : "",
		 "</bdi></span>");
	if (width > 20)
		fprintf(out, "<small>%s</small>", figures);
	put_html(out, "<p>", name, ": ");
	fputs(figures, out);
	if (b->change)
		fprintf(out, " <a class=\"link\" href=\"#f%zu\">Go to the change</a>",
			(size_t)(b->change - c->changes.at));
	fputs("</p></div>\n", out);
}

void print_flame(FILE *out, struct comparison *c)
{
	const struct node *tree = c->graph.tree.at;
	size_t n = c->graph.tree.n;
	double all = vec_sum(double, node, c->graph.tree, node->own[NEW]);
	if (all <= 0) {
		if (c->unit)
			fputs("<p>Runs that are recorded with --stacks get a flame graph of the changes here.</p>\n",
			      out);
		return;
	}
	struct box *boxes = mem_zero(n, sizeof *boxes), root = {0};
	struct keyed *widest =
		vec_order(node, c->graph.tree, ~(uint64_t)ldexp(node->total[NEW] / all, 40));
	colour(c, boxes);

	fprintf(out,
		"<h2>Where the new build's %s goes</h2>\n<p>Each frame has its inclusive figure on "
		"both sides. A path has a colour only if a proven change came along it: red is a "
		"regression, amber is %s but tolerated, and green is %s. The narrowest frames are "
		"left out. Point at a frame, touch it or tab to it for its name and figures.</p>\n"
		"<div id=\"frames\" class=\"compared\">\n",
		c->heap ? "memory" : "time", verdict_name(c, SLOWER), verdict_name(c, FASTER));
	uint32_t deepest = 0;
	/* A caller is at least as wide as its callees, and comes before them. */
	for (size_t i = 0;
	     i < MIN(n, MOST_FRAMES) && tree[widest[i].value].total[NEW] >= NARROWEST * all; i++) {
		const struct node *node = &tree[widest[i].value];
		struct box *b = &boxes[widest[i].value],
			   *above = node->caller ? &boxes[node->caller - 1] : &root;
		b->left = above->left + above->filled;
		above->filled += node->total[NEW];
		deepest = MAX(deepest, node->depth);
		put_frame(out, c, node, b, all);
	}
	fprintf(out, "<div style=\"height:%upx\"></div></div>\n", (deepest + 1) * FRAME_HEIGHT);
	free_all(widest, boxes);
}
