/* --format=html: the files of write/page/, embedded at build time, around the report as JSON. */
#include <inttypes.h>

#include "write/fields.h"
#include "write/page.h"
#include "write/write.h"

#define EMBED(symbol, path)                                                                        \
	__asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol          \
		":\n.incbin \"" path "\"\n.byte 0\n.popsection");                                  \
	extern const char symbol[]

EMBED(page_style, "write/page/style.css");
EMBED(page_body, "write/page/body.html");
EMBED(page_model, "write/page/model.js");
EMBED(page_table, "write/page/table.js");
EMBED(page_flame, "write/page/flame.js");
EMBED(page_main, "write/page/main.js");

void put_html(FILE *out, const char *text)
{
	char *visible = visible_copy(text);
	for (const char *c = visible; *c; c++) {
		if (strchr("<>&\"'", *c))
			fprintf(out, "&#%d;", *c);
		else
			putc_unlocked(*c, out);
	}
	free(visible);
}

void page_start(FILE *out, const char *title)
{
	fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>",
	      out);
	put_html(out, title);
	fprintf(out, "</title>\n<style>\n%s</style>\n", page_style);
}

/* The tables are arrays of arrays, to keep a large page small. model.js names the columns. */
static void put_figures(FILE *out, const struct profrec *row)
{
	fprintf(out, "%" PRIu64 ",%" PRIu64 ",", row->self.weight, row->total);
	if (row->calls_known)
		fprintf(out, "%" PRIu64 "],\n", row->calls);
	else
		fputs("null],\n", out);
}

static void put_functions(FILE *out, const struct report *r)
{
	fputs("\"paths\": [\"\",", out);
	vec_each (m, r->profile->catalog.modules) {
		put_json(out, (*m)->path);
		fputc(',', out);
	}
	fputs("],\n\"functions\": [", out);
	vec_each (f, r->functions) {
		fputc('[', out);
		put_json(out, f->name);
		fprintf(out, ",%" PRIu32 ",", f->module->id);
		put_figures(out, f);
	}
	fputs("],\n\"shown\": [", out);
	vec_each (row, r->rows)
		fprintf(out, "%" PRIu32 ",", row->function);
	fputs("],\n\"threads\": [", out);
	vec_each (row, r->by_thread) {
		fprintf(out, "[%" PRId64 ",", (int64_t)prof_task_id(row->group->number));
		put_json(out, row->group->text);
		fprintf(out, ",%" PRIu32 ",", row->function);
		put_figures(out, row);
	}
	fputs("],\n", out);
}

static void put_graph(FILE *out, const struct report *r)
{
	fputs("\"edges\": [", out);
	vec_each (e, r->edges) {
		fprintf(out, "[%" PRId32 ",%" PRIu32 ",", (int32_t)e->caller, e->callee);
		put_figures(out, &(struct profrec){.self.weight = e->self,
						   .total = e->total,
						   .calls = e->calls,
						   .calls_known = e->calls_known});
	}
	fputs("],\n\"tree\": [", out);
	if (r->profile->flags & PROF_HAS_STACKS)
		vec_each (path, r->paths)
			fprintf(out, "[%" PRId32 ",%" PRIu32 ",%" PRIu64 "],",
				(int32_t)path->caller, path->function, path->self.weight);
	fputs("],\n", out);
}

void write_html(FILE *out, const struct report *r)
{
	const struct profile *p = r->profile;
	page_start(out, p->command           ? p->command
			: p->catalog.program ? p->catalog.program->path
					     : "prof");
	fprintf(out, "%s<script>\n\"use strict\";\nconst data = {\n", page_body);
	put_json_summary(out, r);
	put_functions(out, r);
	put_graph(out, r);
	fprintf(out, "\"scale\": %" PRIu64 ",\n\"stacks\": %s,\n\"order\": %d\n};\n", p->scale,
		p->flags & PROF_HAS_STACKS ? "true" : "false", (int)r->view->order);
	fprintf(out, "%s%s%s%s</script>\n</html>\n", page_model, page_table, page_flame, page_main);
}
