/* A report saved as text, ours or Solaris prof's.
 *
 *	[address] percent seconds cumsecs [total [percent]] [instructions cycles] [calls [per call]]
 *name [address] calls name
 *
 * Solaris lets wide numbers touch, so they are told apart by their fixed decimals, not by blanks
 * or columns. */
#include <ctype.h>
#include <errno.h>
#include <math.h>

#include "diff/read/saved.h"
#include "util/text.h"
#include "write/write.h"

#define DIGITS "0123456789"

struct table {
	struct saved *saved;
	bool counts_only, has_total, has_cycles, whole_numbers;
	bool has_heading, has_addresses;
	VEC(unsigned long) module_ids; /* by entry; 0 if its name has no prefix */
	VEC(const char *) modules;     /* from the summary */
};

static char *skip_blanks(char *at)
{
	return at + strspn(at, " \t");
}

/* Reads digits and exactly that many decimals, whatever follows. NULL if they are not there. */
static char *read_fixed(char *at, size_t decimals, double *value)
{
	if (!at)
		return NULL;
	at = skip_blanks(at);
	size_t whole = strspn(at, DIGITS), length = whole + (decimals ? 1 + decimals : 0);
	if (!whole || whole > 20 ||
	    (decimals && (at[whole] != '.' || strspn(at + whole + 1, DIGITS) < decimals)))
		return NULL;
	char number[32] = "";
	*value = strtod(memcpy(number, at, length), NULL);
	return at + length;
}

static bool read_count(const char *digits, size_t length, uint64_t *count)
{
	char number[24] = "";
	if (!length || length >= sizeof number)
		return false;
	errno = 0;
	*count = strtoull(memcpy(number, digits, length), NULL, 10);
	return !errno;
}

/* Past a time per call, such as 0.1234 or 550., and the blank after it; or NULL. */
static char *skip_per_call(char *at)
{
	size_t whole = strspn(at, DIGITS);
	if (!whole || at[whole] != '.')
		return NULL;
	at += whole + 1 + strspn(at + whole + 1, DIGITS);
	return isblank((unsigned char)*at) ? at : NULL;
}

/* Where the count and the time per call touch, the split is the one whose product is the time. */
static size_t split_touching(char *at, size_t digits, double seconds)
{
	size_t best = 0;
	double least = INFINITY;
	for (size_t length = 1; length < digits; length++) {
		uint64_t calls;
		if (!read_count(at, length, &calls))
			break;
		double error = fabs((double)calls * strtod(at + length, NULL) / 1000 - seconds);
		if (error < least && error <= 0.01 + seconds / 1000) {
			least = error;
			best = length;
		}
	}
	return best;
}

/* Returns where the name starts, or NULL. Unknown calls are blank, and a name may be "1:init". */
static char *read_calls(char *at, struct entry *entry)
{
	char *start = skip_blanks(at);
	/* Solaris prof prints a count past 2^31 as negative. */
	bool wrapped = start[0] == '-' && isdigit((unsigned char)start[1]);
	start += wrapped;
	size_t digits = strspn(start, DIGITS);
	char *rest = skip_per_call(start);
	if (rest)
		digits = split_touching(start, digits, entry->amount);
	else if (digits && isblank((unsigned char)start[digits]))
		rest = skip_per_call(skip_blanks(start + digits));
	else
		return start - at >= 10 || *at == '\t' || !digits ? start : NULL;
	if (!read_count(start, digits, &entry->calls))
		return NULL;
	if (wrapped)
		entry->calls = (uint32_t)-entry->calls;
	entry->calls_known = true;
	/* Only a count of 0 goes without a time per call. */
	return rest ? rest : entry->calls ? NULL : start + digits;
}

static char *read_address(char *at, struct entry *entry)
{
	at = skip_blanks(at);
	size_t length = strspn(at, DIGITS "abcdef");
	if (!length || !isblank((unsigned char)at[length]))
		return at;
	/* Read as hexadecimal, octal addresses keep their order, which is all that they are for. */
	entry->address = strtoull(at, NULL, 16);
	return at + length;
}

/* Returns the row's name, or NULL if the line is no row. */
static char *read_row(const struct table *t, char *at, struct entry *entry)
{
	*entry = (struct entry){0};
	if (!t->counts_only || t->has_addresses)
		at = read_address(at, entry);
	if (t->counts_only) {
		at = skip_blanks(at);
		size_t digits = strspn(at, DIGITS);
		entry->calls_known = true;
		bool apart =
			starts_with(at + digits, t->has_heading ? " " : "  ") || at[digits] == '\t';
		return apart && read_count(at, digits, &entry->calls) ? skip_blanks(at + digits)
								      : NULL;
	}
	double ignored;
	size_t decimals = t->whole_numbers ? 0 : 2;
	at = read_fixed(read_fixed(read_fixed(at, 1, &ignored), decimals, &entry->amount), decimals,
			&ignored);
	char *after_total =
		at && isblank((unsigned char)*at) ? read_fixed(at, decimals, &ignored) : NULL;
	if (t->has_total ||
	    (!t->has_heading && after_total && isblank((unsigned char)*after_total)))
		at = after_total;
	/* Reports of release 1.0 lack this percentage. No count of calls has one decimal. */
	char *after_percent = at == after_total ? read_fixed(at, 1, &ignored) : NULL;
	if (after_percent && isblank((unsigned char)*after_percent))
		at = after_percent;
	if (t->has_cycles)
		at = read_fixed(read_fixed(at, 0, &ignored), 0, &ignored);
	at = at ? read_calls(at, entry) : NULL;
	return at && *skip_blanks(at) ? skip_blanks(at) : NULL;
}

/* As read_row, for a row whose three columns of time are blank. */
static char *read_untimed_row(const struct table *t, char *at, struct entry *entry)
{
	enum { TIME_COLUMNS_WIDTH = 22 };
	*entry = (struct entry){.calls_known = true};
	at = t->has_addresses ? read_address(at, entry) : at;
	char *calls = skip_blanks(at);
	size_t digits = strspn(calls, DIGITS);
	if (calls - at < TIME_COLUMNS_WIDTH || !starts_with(calls + digits, "  ") ||
	    !read_count(calls, digits, &entry->calls))
		return NULL;
	t->saved->has_blank_time = true;
	return skip_blanks(calls + digits);
}

static void add_row(struct table *t, struct entry entry, char *name)
{
	char *mark = strstr(name, SHARED_MARK);
	if (mark)
		*mark = '\0';
	size_t digits = strspn(name, DIGITS);
	bool has_id = digits && name[digits] == ':' && name[digits + 1];
	vec_push(t->module_ids, has_id ? strtoul(name, NULL, 10) : 0);
	entry.name = saved_name(t->saved, name + (has_id ? digits + 1 : 0), false);
	/* An old-style report shows every function's calls in this row. */
	if (!strcmp(entry.name, "mcount") || !strcmp(entry.name, "_mcount"))
		entry.calls = entry.calls_known = false;
	vec_push(t->saved->run->entries, entry);
}

/* Old-style -C puts the raw name, in brackets, on a line of its own; synonyms may follow it. */
static bool continue_row(struct table *t, char *line)
{
	struct diff_run *run = t->saved->run;
	char *close = strchr(line, ']');
	if (!run->entries.n || *skip_blanks(line) != '[' || !close || (close[1] && close[1] != ','))
		return false;
	struct entry *last = &run->entries.at[run->entries.n - 1];
	if (strlen(last->name) > LIMIT_NAME_BYTES / 16)
		return false;
	char *name = mem_printf("%s%s", last->name, close + 1);
	last->name = strings_add(&run->strings, name);
	free(name);
	return true;
}

static bool is_summary(char *line)
{
	char *text = skip_blanks(line);
	return starts_with(text, "Total Object Modules") ||
	       (isdigit((unsigned char)*text) && ends_with(text, " call counts used"));
}

static bool read_summary(struct table *t, size_t line)
{
	struct saved *s = t->saved;
	struct entry entry;
	for (; line < s->lines.n; line++) {
		char *text = skip_blanks(s->lines.at[line]), *end;
		if (!t->counts_only && read_row(t, text, &entry))
			return saved_fault(s, line, "a row after the summary");
		if (strtoul(text, &end, 10) != t->modules.n + 1 || !starts_with(end, ": `") ||
		    !ends_with(end, "'"))
			continue;
		end[strlen(end) - 1] = '\0';
		vec_push(t->modules, saved_name(s, end + 3, false));
	}
	return true;
}

static bool is_heading(char *line)
{
	const char *text = skip_blanks(line);
	if (starts_with(text, "%Total")) /* a tree, which read_heading refuses */
		return true;
	return strstr(text, "#Calls") &&
	       (starts_with(text, "%") || starts_with(text, "Address") ||
		starts_with(text, "#Calls") || starts_with(text, "Seconds"));
}

static bool read_heading(struct table *t, size_t line)
{
	struct saved *s = t->saved;
	const char *text = s->lines.at[line], *last = strstr(text, "/call");
	if (!strstr(text, "#Calls") ||
	    strcmp(skip_blanks(last ? (char *)last + 5 : strstr(text, "#Calls") + 6), "Name") != 0)
		return saved_fault(s, line, "not the heading of a plain flat profile");
	t->has_heading = true;
	t->has_addresses = strstr(text, "Address");
	t->counts_only = !last;
	t->has_total = strstr(text, "Total");
	t->has_cycles = strstr(text, "Cycles");
	if (!strstr(text, "%Count"))
		return true;
	size_t above = line;
	while (above > 0 && !*s->lines.at[above - 1])
		above--;
	if (!above || !starts_with(s->lines.at[above - 1], "Counting "))
		return saved_fault(s, line, "the line that says what was counted is missing");
	s->run->unit = saved_name(s, s->lines.at[above - 1] + strlen("Counting "), false);
	t->whole_numbers =
		line + 1 < s->lines.n && !read_row(t, s->lines.at[line + 1], &(struct entry){0});
	return true;
}

/* Two figures in a row at its start: no title, so if it cannot be read it is a damaged row. */
static bool looks_like_row(char *line)
{
	double ignored;
	char *at = read_fixed(read_address(line, &(struct entry){0}), 1, &ignored);
	return at && isblank((unsigned char)*at) && isdigit((unsigned char)*skip_blanks(at));
}

/* Where the rows begin: after the heading, or with no heading at the first of them. */
static bool find_start(struct table *t, size_t *start)
{
	struct saved *s = t->saved;
	for (*start = 0; *start < s->lines.n; ++*start)
		if (is_heading(s->lines.at[*start]))
			return read_heading(t, (*start)++);
	for (*start = 0; *start < s->lines.n; ++*start) {
		char *line = s->lines.at[*start];
		if (looks_like_row(line) || is_summary(line) ||
		    read_row(t, line, &(struct entry){0}))
			return true;
	}
	t->counts_only = true;
	for (*start = 0; *start < s->lines.n; ++*start)
		if (read_row(t, s->lines.at[*start], &(struct entry){0}))
			return true;
	return fail(s->error, STATUS_MALFORMED,
		    "%s: neither a profile nor a saved report: it has no heading and no rows",
		    s->path);
}

static bool read_rows(struct table *t, size_t line)
{
	struct saved *s = t->saved;
	for (; line < s->lines.n; line++) {
		char *text = s->lines.at[line];
		struct entry entry;
		char *name = read_row(t, text, &entry);
		name = name ? name : read_untimed_row(t, text, &entry);
		if (is_summary(text))
			return read_summary(t, line);
		if (name)
			add_row(t, entry, name);
		else if (!saved_is_noise(s, line) && !continue_row(t, text))
			return saved_fault(s, line,
					   is_heading(text) ? "a second report begins"
							    : "not a row of the table");
	}
	return true;
}

static void finish_run(struct table *t)
{
	struct diff_run *run = t->saved->run;
	double amount = 0;
	for (size_t i = 0; i < t->module_ids.n; i++) {
		unsigned long id = t->module_ids.at[i];
		if (id && id <= t->modules.n)
			run->entries.at[i].module = t->modules.at[id - 1];
		amount += run->entries.at[i].amount;
	}
	vec_keep(entry, run->entries, entry->amount || entry->calls);
	run->program = t->modules.n ? t->modules.at[0] : NULL;
	/* A count of events does not say how many samples it rests on: take a thousand. */
	run->period = run->unit ? amount / 1000 : TEXT_PERIOD;
	if (!run->unit && !t->counts_only)
		run->unit = "seconds";
}

bool table_read(struct saved *s)
{
	struct table t = {.saved = s};
	size_t start;
	bool ok = find_start(&t, &start) && read_rows(&t, start);
	if (ok)
		finish_run(&t);
	free_all(t.module_ids.at, t.modules.at);
	return ok;
}
