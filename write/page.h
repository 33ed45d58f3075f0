/* What the HTML pages of prof and prof-diff share. */
#ifndef WRITE_PAGE_H
#define WRITE_PAGE_H

#include <stdio.h>

/* Everything up to the body: the style, and a policy that lets the page load nothing. */
void page_start(FILE *out, const char *title);
/* Text for an element or a quoted attribute. */
void put_html(FILE *out, const char *text);

#endif
