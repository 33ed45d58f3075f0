/* Rows and usage records as named fields, for the outputs that programs read. */
#ifndef WRITE_FIELDS_H
#define WRITE_FIELDS_H

#include "profv.h"
#include "util/text.h"

enum { MAX_FIELDS = 24 };

struct field {
	const char *name;
	const char *text;        /* a name, to be escaped; or NULL for a number */
	char number[NUMBER_MAX]; /* "" if it is not known */
};

struct fields {
	struct field at[MAX_FIELDS];
	size_t n;
};

/* Every row of a report has the same fields; a NULL row gives their names alone. */
void row_fields(struct fields *f, const struct report *r, const struct profrec *row);
void usage_fields(struct fields *f, const struct usage *u);

extern const char *const loss_names[PROF_LOSSES];

/* write/json.c: an object, on one line. */
void put_json_fields(FILE *out, const struct fields *f);
/* The members that describe the whole profile, each followed by a comma. */
void put_json_summary(FILE *out, const struct report *r);

#endif
