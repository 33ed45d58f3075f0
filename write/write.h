/* The outputs. Each prints a report to a stream, opens nothing and changes nothing; the caller
 * checks that the stream was written. */
#ifndef WRITE_WRITE_H
#define WRITE_WRITE_H

#include "report/report.h"
#include "util/version.h"

/* After a name in the text, where a linker has folded other functions into it. */
#define SHARED_MARK " (shared with "

struct writer {
	const char *name; /* for --format */
	void (*write)(FILE *out, const struct report *r);
	enum form form;
	unsigned takes;   /* the OPT_* that it has a use for */
	unsigned implies; /* those that hold without being given */
	bool binary;      /* unfit for a terminal */
};

/* output.c: the report with just the rows that its view shows, in their order. This is what the
 * writers take. It borrows whole. */
struct report *profrec_select(const struct report *whole);
void profrec_free(struct report *r);
/* The flat profile. */
void profrec_print(FILE *out, const struct report *r);

/* write/formats.c */
/* The formats, text first, up to a row with no name. */
extern const struct writer writers[];
/* Whether v is printed as text, by profrec_print. */
bool text_is_rows(const struct view *v);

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
void write_uncounted(FILE *out, const struct report *r);
void write_shared(FILE *out, const struct report *r);
void write_usage(FILE *out, const struct report *r);
/* The summary of an old-style file. As in Solaris, it goes to stderr, and is printed even without
 * -s when many call counters are in use. */
void write_old_summary(FILE *out, const struct report *r);

/* write/advice.c: the unit in which the time per call shows digits; and hints, on stderr. */
enum per_call readable_unit(const struct report *r);
void write_advice(const struct report *r);

/* write/timeline.c */
void write_timeline(FILE *out, const struct report *r);

/* write/annotate.c */
void write_annotated(FILE *out, const struct report *r);

#endif
