/* Rows and usage records as named fields, for the outputs that programs read. */
#ifndef WRITE_FIELDS_H
#define WRITE_FIELDS_H

#include "report/report.h"
#include "util/text.h"

enum { MAX_FIELDS = 32 };

struct field {
	const char *name;
	const char *text;        /* a name, to be escaped; or NULL for a number */
	char number[NUMBER_MAX]; /* "" if it is not known */
};

struct fields {
	struct field at[MAX_FIELDS];
	size_t n;
};

struct field *add_text(struct fields *f, const char *name, const char *text);
void add_count(struct fields *f, const char *name, bool known, uint64_t value);
void add_real(struct fields *f, const char *name, bool known, double value);

/* Every row of a report has the same fields; a NULL row gives their names alone. */
void row_fields(struct fields *f, const struct report *r, const struct profrec *row);
/* write/timeline.c: row_fields, for that view. */
void timeline_fields(struct fields *f, const struct report *r, const struct profrec *leader);
void usage_fields(struct fields *f, const struct usage *u);

/* write/delimited.c: a line of the fields' names, or of their values. */
void put_tsv_fields(FILE *out, const struct fields *f, bool header);

/* write/json.c: an object, on one line. */
void put_json_fields(FILE *out, const struct fields *f);
/* The same without its braces. */
void put_json_members(FILE *out, const struct fields *f);
/* A string member, or null, on a line of its own with a comma. */
void put_json_member(FILE *out, const char *name, const char *text);
/* Likewise, a member that is an object. */
void put_json_object(FILE *out, const char *name, const struct fields *f);
/* The members that say what was measured, and how much, each followed by a comma. */
void put_json_facts(FILE *out, const struct report *r);

#endif
