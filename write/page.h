/* What the HTML pages of prof and prof-diff share. */
#ifndef WRITE_PAGE_H
#define WRITE_PAGE_H

#include "report/report.h"

/* A page stays under 10 MB: this is what its rows or data may take. */
enum { PAGE_BUDGET = 7 << 20, PAGE_NAME_BYTES = 4096 };

/* Everything up to the body: the style, and a policy that lets the page load nothing. */
void page_start(FILE *out, const char *title);
/* Text for an element or a quoted attribute. */
void put_html(FILE *out, const char *text);
/* text, or if it is longer than so many bytes its start, in the arena. */
const char *page_clipped(struct arena *arena, const char *text, size_t bytes);
/* What a row that is no ordinary function stands for; "" for any other. */
const char *page_explanation(const char *name);

/* pagedata.c: the profile as the JSON that write/page/model.js reads. */
void put_page_data(FILE *out, const struct report *r);

#endif
