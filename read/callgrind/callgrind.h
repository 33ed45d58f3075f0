/* The state of reading one callgrind or cachegrind file, shared by this folder. */
#ifndef READ_CALLGRIND_CALLGRIND_H
#define READ_CALLGRIND_CALLGRIND_H

#include "core/events.h"
#include "read/read.h"

enum {
	LIMIT_COST_COLUMNS = 256,
	LIMIT_DERIVED_EVENTS = 64,
	LIMIT_FORMULA_BYTES = 4096,
	MAX_EVENTS = LIMIT_COST_COLUMNS + LIMIT_DERIVED_EVENTS,
	MAX_POSITIONS = 3
};

/* Who wrote the file. That decides how it must end, and what its names mean. */
enum producer {
	FROM_UNSTATED,
	FROM_CACHEGRIND, /* it has cmd:, and none of the lines that only callgrind's format has */
	FROM_CALLGRIND,
	FROM_PROF,
	FROM_OTHER,
};

/* Each kind has its own compressed ids. */
enum name_kind { NAME_OBJECT, NAME_FILE, NAME_FUNCTION };

/* Numbers in names.strings; 0 is unknown. */
struct function {
	uint32_t object, file, name;
};

struct names {
	struct strings strings;
	struct map ids;       /* (id, kind) to 1 + the name's number */
	struct map functions; /* to the site without a line */
	struct map lines;     /* (that site, file and line) to a site */
};

/* An event that an event: line defines. Its cost is the sum of each column times its factor. */
struct derived {
	const char *name, *formula;
	uint64_t factors[LIMIT_COST_COLUMNS];
};

/* A part's events are its columns of costs, and then the derived ones. */
struct events {
	const char *names[LIMIT_COST_COLUMNS];
	size_t columns;
	VEC(struct derived) derived;
	size_t n;             /* of both kinds */
	event_id first;       /* in the profile */
	const char *own_unit; /* in a file of prof's, the long name of its event */
	uint64_t period;      /* in a file of prof's, the weight of a sample; or 0 */
	bool period_varies;   /* and that is only the mean */
};

/* A header and the body after it. */
struct part {
	bool has_events, in_body, has_totals;
	bool in_command; /* an argument with a newline in it makes cmd: run on */
	uint64_t thread;
	context_id context;
	size_t positions, line_column; /* line_column is MAX_POSITIONS if there is none */
	uint64_t last[MAX_POSITIONS];  /* the positions of the last cost line */
	uint64_t weights[MAX_EVENTS];  /* of its self costs */
	const char *summary;
	size_t summary_line;
	bool summary_ended;
};

/* What the lines so far say about the next cost line. */
struct scope {
	uint32_t object, function_file, file; /* ob=; fl=; the latest of fl=, fi= and fe= */
	struct function function, callee;
	bool has_function_file; /* fl= is in use; until then fi= does its job */
	bool has_function, has_callee, has_callee_object, has_callee_file;
	site_id site;    /* of the function without a line, once it is needed */
	site_id call_to; /* after calls=, until its cost line */
	uint64_t call_count;
};

struct callgrind {
	struct profile *profile;
	const char *path;
	const struct reading *reading;
	size_t line;     /* from 1 */
	bool line_ended; /* with a newline */
	enum producer producer;
	bool extended; /* it has a line that cachegrind does not write */
	uint64_t pid;
	const char *program;
	uint64_t calls; /* all that the profile holds */
	struct events events;
	struct names names;
	struct part part;
	struct scope scope;
};

/* ---- callgrind.c ---- */

/* Fails with "path: line 7: cause" and STATUS_MALFORMED. */
#define bad_line(c, ...) (callgrind_fault(c, (c)->profile->error, __VA_ARGS__), error_false())
/* A fault that spoils only the part's event i, and so is reported only if that event is chosen. */
#define bad_event(c, i, ...)                                                                       \
	callgrind_fault(c, profile_event_fault((c)->profile, (c)->events.first + (event_id)(i)),   \
			__VA_ARGS__)
#define callgrind_fault(c, e, format, ...)                                                         \
	error_set(e, STATUS_MALFORMED, "%s: line %zu: %s" format, (c)->path, (c)->line,            \
		  (c)->line_ended ? "" : "cut short in mid-line: ", ##__VA_ARGS__)
/* Moves *at past a decimal or 0x number. Fails if there is none, or it needs over 64 bits. */
bool callgrind_number(struct callgrind *c, const char **at, uint64_t *value);
/* The same, for one that a blank or the line's end must follow. Moves past the blanks too. */
bool callgrind_field(struct callgrind *c, const char **at, uint64_t *value);

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline const char *skip_blanks(const char *at)
{
	while (is_blank(*at))
		at++;
	return at;
}

/* ---- header.c ---- */

/* Whether the line starts with one of the format's keys and a colon. */
bool header_is_known(const char *line);
/* Takes a "key: value" line. After a body, most keys start the next part. */
bool header_read(struct callgrind *c, const char *line);
void part_open(struct callgrind *c);
/* Ends the header, unless that is done. */
bool part_enter_body(struct callgrind *c);
/* Checks that the part is whole. */
bool part_close(struct callgrind *c);

/* ---- events.c ---- */

bool events_list(struct callgrind *c, const char *names);
bool events_define(struct callgrind *c, const char *definition);
/* Takes what follows "desc:". */
bool events_describe(struct callgrind *c, const char *text);
/* At the end of a header: sets the factors, and gives the profile the events. */
bool events_declare(struct callgrind *c);
/* Sets each event's weight from a list of costs. */
bool events_weigh(struct callgrind *c, const char *costs, uint64_t weights[MAX_EVENTS]);

/* ---- body.c ---- */

bool body_read_cost(struct callgrind *c, const char *line);
/* Takes a "key=value" line. */
bool body_read_spec(struct callgrind *c, const char *key, const char *value);

/* ---- names.c ---- */

/* The number of the name in "name", "(id) name" or "(id)". */
bool names_read(struct callgrind *c, enum name_kind kind, const char *text, uint32_t *number);
site_id names_function_site(struct callgrind *c, struct function f);
/* A line of f, whose own site is given. That site itself, if the line is unknown or unwanted. */
site_id names_line_site(struct callgrind *c, struct function f, site_id site, uint32_t file,
			uint64_t line);

#endif
