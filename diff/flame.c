/* The new side's flame graph, for the page. Only a function whose own time changed beyond doubt has
 * a colour, so that noise and refactoring stay grey. */
#include "diff/print.h"
#include "report/names.h"
#include "util/text.h"
#include "write/page.h"

#define NARROWEST 0.002

enum { FRAME_HEIGHT = 22, MOST_FRAMES = 2500, LABEL_BYTES = 100 };

static bool is_coloured(const struct change *f)
{
	return f->significant && f->verdict != MOVED && !f->is_trivial && !f->explained_by &&
	       (f->direction || (f->regression && f->verdict == IS_NEW));
}

/* By function; NULL where there is none. */
static const struct change **find_changes(struct comparison *c, const struct report *r)
{
	struct strings keys = {0};
	VEC(const struct change *) coloured = {0};
	vec_each (f, c->changes)
		if (is_coloured(f) &&
		    strings_number(&keys, arena_printf(&c->arena, "%s\n%s\n%s", f->name,
						       base_name(f->module),
						       base_name(f->source))) == coloured.n)
			vec_push(coloured, f);
	const struct change **found = mem_zero(r->functions.n, sizeof(struct change *));
	for (size_t i = 0; coloured.n && i < r->functions.n; i++) {
		const struct profrec *f = &r->functions.at[i];
		enum clone kind;
		const char *name = plain_name(&c->arena, lasting_name(&c->arena, f->name, &kind));
		uint32_t number;
		if (strings_find(&keys,
				 arena_printf(&c->arena, "%s\n%s\n%s", name,
					      base_name(f->module->path),
					      f->nl ? base_name(f->nl->source) : ""),
				 &number))
			found[i] = coloured.at[number];
	}
	free(coloured.at);
	strings_destroy(&keys);
	return found;
}

struct box {
	uint64_t weight, left;
	uint64_t filled; /* by its callees so far */
	size_t depth;
};

static void put_frame(FILE *out, struct comparison *c, const char *raw_name, const struct box *b,
		      const struct change *change)
{
	const struct report *r = c->stacks;
	const char *name = page_clipped(&c->arena, plain_name(&c->arena, raw_name), LABEL_BYTES);
	double width = report_percent(r, b->weight);
	if (change)
		fprintf(out, "<a href=\"#f%zu\" class=\"frame %s\"",
			(size_t)(change - c->changes.at), tone_classes[tone_of(c, change)]);
	else
		fputs("<a class=\"frame dim\"", out);
	fprintf(out, " style=\"left:%.2f%%;width:%.2f%%;top:%zupx\" title=\"",
		report_percent(r, b->left), width, b->depth * FRAME_HEIGHT);
	put_html(out, name);
	fprintf(out, ": %.1f%%\"><span>", width);
	put_html(out, width > 1.5 ? name : "");
	fputs("</span>", out);
	if (width > 20)
		fprintf(out, "<small>%.1f%%</small>", width);
	fputs("</a>\n", out);
}

void print_flame(FILE *out, struct comparison *c)
{
	const struct report *r = c->stacks;
	if (!r || !r->all.weight) {
		if (c->unit)
			fputs("<p>Runs that are recorded with --stacks get a flame graph of the changes here.</p>\n",
			      out);
		return;
	}
	struct box *boxes = mem_zero(r->paths.n, sizeof *boxes), root = {0};
	for (size_t i = r->paths.n; i-- > 0;) {
		boxes[i].weight += r->paths.at[i].self.weight;
		if (r->paths.at[i].caller != NO_FUNCTION)
			boxes[r->paths.at[i].caller].weight += boxes[i].weight;
	}
	struct keyed *widest = mem_zero(r->paths.n, sizeof *widest);
	for (size_t i = 0; i < r->paths.n; i++)
		widest[i] = (struct keyed){~boxes[i].weight, i};
	sort_keyed(widest, r->paths.n);

	fputs("<h2>Where the new build's time goes</h2>\n<p>A frame has a colour only if its function "
	      "changed beyond doubt: red is a regression, amber is slower but tolerated, and green is "
	      "faster. The narrowest frames are left out.</p>\n<div id=\"frames\">\n",
	      out);
	const struct change **changes = find_changes(c, r);
	size_t deepest = 0;
	/* A caller is at least as wide as its callees, and comes before them. */
	for (size_t i = 0; i < MIN(r->paths.n, MOST_FRAMES); i++) {
		const struct path *path = &r->paths.at[widest[i].value];
		struct box *b = &boxes[widest[i].value],
			   *above = path->caller == NO_FUNCTION ? &root : &boxes[path->caller];
		if ((double)b->weight < NARROWEST * (double)r->all.weight)
			break;
		b->left = above->left + above->filled;
		b->depth = above->depth + (above != &root);
		above->filled += b->weight;
		deepest = MAX(deepest, b->depth);
		put_frame(out, c, r->functions.at[path->function].name, b, changes[path->function]);
	}
	fprintf(out, "<div style=\"height:%zupx\"></div></div>\n", (deepest + 1) * FRAME_HEIGHT);
	free(changes);
	free(widest);
	free(boxes);
}
