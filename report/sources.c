/* The source files of an annotated function, or of a page's hot lines. */
#include "report/steps.h"

enum { LIMIT_SOURCE_BYTES = 64 << 20 };

static char *read_source(const struct report *r, const char *path, struct error *why)
{
	const char *sysroot = r->profile->catalog.places->sysroot;
	char *rooted = mem_printf("%s/%s", sysroot ? sysroot : "", path);
	struct file f;
	char *text = NULL;
	if ((sysroot && file_open(&f, rooted, NULL)) || file_open(&f, path, why)) {
		if (f.size > LIMIT_SOURCE_BYTES)
			error_set(why, STATUS_CANNOT, "%s: larger than the limit of %d bytes",
				  f.path, LIMIT_SOURCE_BYTES);
		else
			text = (char *)file_load(&f, 0, f.size, why);
		file_close(&f);
	}
	free(rooted);
	return text;
}

static int compare_lines(const void *left, const void *right)
{
	const struct profrec *a = left, *b = right;
	int order = strcmp(a->group->text, b->group->text);
	if (!order)
		order = ORDER(a->group->number, b->group->number);
	if (!order)
		order = ORDER(a->function, b->function);
	return order ? order
		     : strcmp(a->group->inlined ? a->group->inlined : "",
			      b->group->inlined ? b->group->inlined : "");
}

bool collect_annotated(struct report *r, struct error *e)
{
	collect_rows(r);
	vec_keep(row, r->rows, function_is(row, r->function));
	vec_sort(r->rows, compare_lines);
	if (r->view->form != FORM_TEXT)
		return true;

	struct error why = {0};
	bool any = false;
	vec_each (row, r->rows) {
		/* Paths are interned, and the rows are in order of file. */
		const char *path = row->group->text;
		if (!*path || (r->sources.n && r->sources.at[r->sources.n - 1].path == path))
			continue;
		char *text = read_source(r, path, &why);
		vec_push(r->sources, (struct source_file){path, text});
		any |= text != NULL;
	}
	if (!r->sources.n)
		return fail(e, STATUS_CANNOT, "%s has no line information; build it with -g",
			    r->view->function);
	return any ||
	       fail(e, STATUS_CANNOT, "cannot read the source of %s: %s; --by=line needs none",
		    r->view->function, why.text);
}

/* A line counts with all that it called and all that was inlined there. */
static void read_hot_files(struct report *r, const struct measure *m)
{
	uint64_t *totals = mem_zero(r->paths.n, sizeof *totals),
		 *weights = mem_zero(r->locations.n, sizeof *weights);
	vec_each (t, m->tallies)
		totals[r->path_of[t->stack]] += t->cost.weight;
	for (size_t i = r->paths.n; i-- > 0;) {
		const struct path *path = &r->paths.at[i];
		if (path->caller != NO_FUNCTION)
			totals[path->caller] += totals[i];
		for (uint32_t at = path->location; at != NO_LOCATION;
		     at = r->locations.at[at].outer)
			weights[at] += totals[i];
	}
	free(totals);
	vec_each (location, r->locations) {
		uint64_t weight = weights[location - r->locations.at];
		bool is_hot = location->file && weight &&
			      (double)weight >= HOT_LINE_SHARE * (double)m->weight;
		if (is_hot && !vec_find(source, r->sources, source->path == location->file))
			vec_push(r->sources,
				 (struct source_file){location->file,
						      read_source(r, location->file, NULL)});
	}
	free(weights);
}

void collect_hot_sources(struct report *r)
{
	for (int id = 0; id < MEASURES; id++)
		if (!r->selection->measures[id].is_column)
			read_hot_files(r, &r->selection->measures[id]);
}
