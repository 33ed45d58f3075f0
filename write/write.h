/* The outputs. Each prints a report to a stream, opens nothing and changes nothing; the caller
 * checks that the stream was written. */
#ifndef WRITE_WRITE_H
#define WRITE_WRITE_H

#include "profv.h"

#define PROF_VERSION "1.0.0"

struct writer {
	const char *name; /* for --format */
	void (*write)(FILE *out, const struct report *r);
	bool graph;  /* shows the whole profile with its edges and paths, not just the rows */
	bool binary; /* unfit for a terminal */
};

/* write/formats.c */
const struct writer *writer_find(const char *name, struct error *e);

void write_text(FILE *out, const struct report *r);
void write_tsv(FILE *out, const struct report *r);
void write_csv(FILE *out, const struct report *r);
void write_json(FILE *out, const struct report *r);
void write_html(FILE *out, const struct report *r);
void write_pprof(FILE *out, const struct report *r);
void write_folded(FILE *out, const struct report *r);
void write_callgrind(FILE *out, const struct report *r);
void write_dot(FILE *out, const struct report *r);

/* write/summary.c */
void write_summary(FILE *out, const struct report *r);
void write_usage(FILE *out, const struct report *r);
/* Solaris prints this one on stderr, also unasked when many counters are in use. */
void write_old_summary(FILE *out, const struct report *r);

/* write/annotate.c */
void write_annotated(FILE *out, const struct report *r);

/* write/monout.c: a finished profile as a self-contained mon.out. With ticks, samples of equal
 * weight go in standard buffers, which other tools can read. note, unless NULL, is stored
 * as one more warning. */
void write_monout(FILE *out, const struct profile *p, bool ticks, const char *note);

#endif
