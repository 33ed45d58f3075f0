/* A report saved with --format=tsv or --format=csv. Columns are found by name. */
#include <ctype.h>
#include <errno.h>

#include "diff/read/saved.h"

enum {
	NAME,
	MODULE,
	SECONDS,
	CALLS,
	COUNT,
	UNIT,
	SAMPLES,
	SOURCE,
	ADDRESS,
	CYCLES,
	ERROR,
	MEASURE,
	KNOWN
};
enum { MAX_COLUMNS = 256 };

static const char *const column_names[KNOWN] = {"name",       "module", "self_seconds", "calls",
						"self_count", "unit",   "samples",      "source",
						"address",    "cycles", "self_error",   "measure"};

/* Without the blanks and quotes that a spreadsheet may have put around it. */
static char *bare(char *field)
{
	field += strspn(field, " ");
	size_t length = strlen(field);
	while (length && field[length - 1] == ' ')
		field[--length] = '\0';
	if (length < 2 || field[0] != '"' || field[length - 1] != '"')
		return field;
	char *to = field;
	for (size_t i = 1; i + 1 < length; i += 1 + (field[i] == '"' && field[i + 1] == '"'))
		*to++ = field[i];
	*to = '\0';
	return field;
}

/* Tabs if the header has any. A spreadsheet may have put semicolons for our commas. */
static char separator_of(const char *header)
{
	if (strchr(header, '\t'))
		return '\t';
	return strchr(header, ',') ? ',' : ';';
}

/* Cuts the next field off *rest, as strsep does. In CSV a separator between quotes is text. */
static char *next_field(char **rest, char separator)
{
	char *field = *rest, *end = field;
	if (!field)
		return NULL;
	for (bool quoted = false; *end && (quoted || *end != separator); end++)
		quoted ^= *end == '"' && separator != '\t';
	*rest = *end ? end + 1 : NULL;
	*end = '\0';
	return bare(field);
}

struct tsv {
	int meanings[MAX_COLUMNS]; /* of each column; KNOWN for one that is not */
	bool has[KNOWN + 1];
	size_t columns;
	char separator;
	double amount, samples;
};

static struct tsv read_header(const char *line)
{
	struct tsv t = {.separator = separator_of(line)};
	char *copy = mem_printf("%s", line), *rest = copy;
	for (char *field; t.columns < MAX_COLUMNS && (field = next_field(&rest, t.separator));) {
		int meaning = 0;
		while (meaning < KNOWN && strcasecmp(field, column_names[meaning]) != 0)
			meaning++;
		t.meanings[t.columns++] = meaning;
		t.has[meaning] = true;
	}
	free(copy);
	return t;
}

bool tsv_is_header(const char *line)
{
	struct tsv t = read_header(line);
	return t.has[NAME] && (t.has[SECONDS] || t.has[CALLS]);
}

/* An empty field is unknown, and reads as 0. */
static bool read_amount(const char *field, double *value)
{
	char *end;
	*value = strtod(field, &end);
	return !*end && *value >= 0 && *value < 1e30;
}

static bool read_whole(const char *field, uint64_t *value)
{
	char *end;
	errno = 0;
	*value = strtoull(field, &end, 10);
	return !*field || (isdigit((unsigned char)*field) && !*end && !errno);
}

/* Our CSV puts a quote mark before a text that a spreadsheet would run as a formula. */
static const char *read_text(struct saved *s, const struct tsv *t, char *field)
{
	if (t->separator == '\t')
		return saved_name(s, field, true);
	const char *first = field[0] == '\'' ? field + 1 + strspn(field + 1, " ") : "";
	return saved_name(s, field + (*first && strchr("=+-@", *first)), false);
}

/* Returns what is wrong with the line, or NULL. */
static const char *read_row(struct saved *s, struct tsv *t, char *line)
{
	char none[] = "", *fields[KNOWN + 1];
	for (size_t i = 0; i <= KNOWN; i++)
		fields[i] = none;
	/* Empty fields at the end may have gone with the trailing blanks. */
	size_t n = 0;
	for (char *field; (field = next_field(&line, t->separator)); n++) {
		if (n == t->columns)
			return "more fields than the header has";
		fields[t->meanings[n]] = field;
	}
	const char *amount = *fields[COUNT] ? fields[COUNT] : fields[SECONDS];
	if (!*fields[NAME] || (!*amount && !*fields[CALLS]))
		return "a row needs a name, and a time or calls";
	if (t->has[MODULE] && !*fields[MODULE] && strcasecmp(fields[NAME], "total") == 0)
		return "a row of totals would be counted as a function; remove it";
	struct entry entry = {.calls_known = *fields[CALLS]};
	uint64_t samples;
	double error;
	if (!read_amount(amount, &entry.amount) || !read_amount(fields[ERROR], &error) ||
	    !read_whole(fields[CALLS], &entry.calls) || !read_whole(fields[SAMPLES], &samples) ||
	    !read_whole(fields[ADDRESS], &entry.address))
		return "a number is not in plain digits with a decimal point";
	entry.name = read_text(s, t, fields[NAME]);
	entry.module = t->has[MODULE] ? read_text(s, t, fields[MODULE]) : NULL;
	entry.source = t->has[SOURCE] ? read_text(s, t, fields[SOURCE]) : NULL;
	if (*amount)
		s->run->unit = *fields[COUNT] ? read_text(s, t, fields[UNIT]) : "seconds";
	if (*fields[MEASURE])
		s->run->saved_measure = read_text(s, t, fields[MEASURE]);
	s->has_blank_time |= !*amount;
	entry.variance = error * error / 4;
	s->run->variance += entry.variance;
	samples = t->has[ERROR] ? 0 : samples; /* the heap's errors are given, and need no period */
	entry.is_accounted = !samples && *fields[SAMPLES];
	t->amount += samples ? entry.amount : 0;
	t->samples += (double)samples;
	if (entry.amount || entry.calls)
		vec_push(s->run->entries, entry);
	return NULL;
}

bool tsv_read(struct saved *s, size_t header)
{
	struct tsv t = read_header(s->lines.at[header]);
	for (size_t i = header + 1; i < s->lines.n; i++) {
		if (saved_is_noise(s, i))
			continue;
		char *copy = mem_printf("%s", s->lines.at[i]);
		const char *wrong = read_row(s, &t, copy);
		free(copy);
		if (wrong)
			return saved_fault(s, i, wrong);
	}
	s->run->may_be_zero = t.has[ERROR];
	if (!s->run->entries.n)
		s->run->unit = "seconds";
	bool is_exact = t.has[CYCLES] || (t.has[SAMPLES] && t.has[COUNT]);
	s->run->period = t.samples ? t.amount / t.samples : is_exact ? 0 : TEXT_PERIOD;
	return true;
}
