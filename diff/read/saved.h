/* A saved report being read: its lines, and the two grammars, TSV or CSV (tsv.c) and text
 * (table.c). */
#ifndef DIFF_SAVED_H
#define DIFF_SAVED_H

#include "diff/read/run.h"

/* With nothing else to go by, a sample is taken to be the last digit that a report prints. */
#define TEXT_PERIOD 0.01

struct saved {
	const char *path;
	VEC(char *) lines; /* without line ends or trailing blanks; they may be changed */
	struct diff_run *run;
	struct error *error;
	bool has_blank_time; /* in a row that has calls */
};

/* Whether a file that is in no binary profile format should be read as a saved report. */
bool saved_probe(const struct file *f);
/* Fills in a zeroed run. */
bool saved_read(const struct file *f, struct diff_run *run, struct error *e);

/* Fails at a line, counted from 0. */
bool saved_fault(struct saved *s, size_t line, const char *cause);
/* Blank, or a prompt, a code fence or one of prof's warnings, caught along with the report. */
bool saved_is_noise(const struct saved *s, size_t line);
/* Undoes \xHH, and with letters also \t, \n, \r and \\, in place; then keeps the name. */
const char *saved_name(struct saved *s, char *text, bool letters);

bool tsv_is_header(const char *line);
bool tsv_read(struct saved *s, size_t header);
bool table_read(struct saved *s);

#endif
