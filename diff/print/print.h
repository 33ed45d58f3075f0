/* A ranked comparison, as each kind of output. */
#ifndef DIFF_PRINT_H
#define DIFF_PRINT_H

#include "diff/judge.h"

/* ---- describe.c: the words and figures that the outputs share ---- */

const char *verdict_name(const struct comparison *c, enum verdict verdict);
bool is_time(const struct comparison *c);
/* An amount in the comparison's unit, which is named only if it is bytes; in its arena. */
const char *amount_text(struct comparison *c, double amount);
/* 0 if whole is. */
double percent_of(double part, double whole);
/* A function that is only ever a caller has no figure of its own. */
bool is_used(const struct change *change);
/* Whether it has a row: in the outputs for programs, and in those for people. */
bool is_listed(const struct comparison *c, const struct change *change);
bool is_shown(const struct comparison *c, const struct change *change);
enum tone { TONE_PLAIN, TONE_WORSE, TONE_DOUBTFUL, TONE_BETTER };
/* With no change, that of the headline. */
enum tone tone_of(const struct comparison *c, const struct change *change);
/* The sentences above and below the table, in the comparison's arena. Names never appear in them.
 */
const char *headline(struct comparison *c);
const char *sensitivity(struct comparison *c);
/* What else the reader should know, before the last; "" if there is nothing. */
const char *remarks(struct comparison *c);

/* A name for people: brief, unless whole names were asked for. */
const char *shown_name(struct comparison *c, const char *name);

enum {
	CELL_VERDICT,
	CELL_KIND, /* own or inclusive */
	CELL_BASE,
	CELL_NEW,
	CELL_CHANGE,
	CELL_INTERVAL,
	CELL_CALLS,
	CELL_PER_CALL,
	CELLS
};
/* A row of a table for people. The first cell is the verdict; --growth has its own after that. */
struct row_text {
	const char *cells[CELLS];     /* NULL for a column that is left out */
	const char *name, *called_by; /* called_by may be "" */
	enum tone tone;
	bool is_beneath;
};
struct row_text heading_row(const struct comparison *c);
/* Its texts are in the comparison's arena. */
struct row_text change_row(struct comparison *c, const struct change *change);

/* ---- print.c, page.c, flame.c ---- */

void print_text(FILE *out, struct comparison *c);
void print_tsv(FILE *out, struct comparison *c);
void print_json(FILE *out, struct comparison *c);
void print_markdown(FILE *out, struct comparison *c);
void print_html(FILE *out, struct comparison *c);
void print_flame(FILE *out, struct comparison *c);
/* Pads text to the width. */
void put_coloured(FILE *out, const struct limits *limits, enum tone tone, int width,
		  const char *text);
void put_markdown_name(FILE *out, const char *name);
void put_markdown_words(FILE *out, const char *words);
/* The first row has the headings. With no other row, these print nothing. */
void put_text_table(FILE *out, const struct limits *limits, const struct row_text *rows, size_t n);
void put_markdown_table(FILE *out, const struct row_text *rows, size_t n);
/* By tone. */
extern const char *const tone_classes[];

#endif
