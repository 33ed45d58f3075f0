/* What the HTML pages of prof and prof-diff share. */
#ifndef WRITE_PAGE_H
#define WRITE_PAGE_H

#include "report/report.h"

/* A page stays under 10 MB: this is what its rows or data may take. */
enum { PAGE_BUDGET = 7 << 20, PAGE_NAME_BYTES = 4096 };

/* Makes one string of the program from a list of files in write/page/. */
#define EMBED(symbol, names)                                                                       \
	__asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol          \
		":\n.irp name, " names                                                             \
		"\n.incbin \"write/page/\\name\"\n.endr\n.byte 0\n.popsection");                   \
	extern const char symbol[]

/* Everything up to the body: the style, and a policy that lets the page load nothing. */
void page_start(FILE *out, const char *title);
/* Escapes text, for an element or a quoted attribute, and writes it between two bits of markup. */
void put_html(FILE *out, const char *before, const char *text, const char *after);
/* The same, with text clipped to PAGE_NAME_BYTES. */
void put_html_name(FILE *out, const char *before, const char *text, const char *after);
/* text, or if it is longer than so many bytes its start, in the arena. */
const char *page_clipped(struct arena *arena, const char *text, size_t bytes);
/* What a row that is no ordinary function stands for; "" for any other. */
const char *page_explanation(const char *name);
/* The name that a profile's page shows for a function, until the reader asks for the full one. */
const char *page_brief_name(const struct report *r, const struct profrec *f, struct arena *arena);

/* A measure that the reader of a profile's page can choose. */
struct page_measure {
	const char *id, *title;
	const char *phrase; /* follows an amount of time */
	unsigned kinds;     /* a bit for each measure_id that it adds up; they have one unit */
	enum time time;     /* of the reports whose pages open with it */
};

/* The last has no id. */
extern const struct page_measure page_measures[];
const struct page_measure *page_shown_measure(const struct report *r);
/* The measure that the page shows as id, or NULL if it has none. A page of elapsed time shows that
 * as MEASURE_MAIN, and nothing else. */
const struct measure *page_kind(const struct report *r, enum measure_id id);
/* What follows an amount of m, where kind is one of its kinds. */
const char *page_phrase(const struct page_measure *m, const struct measure *kind);

/* pagedata.c: the profile as the JSON that write/page/model.js reads. */
void put_page_data(FILE *out, const struct report *r);

#endif
