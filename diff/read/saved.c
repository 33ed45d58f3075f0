/* Saved reports as people save them: splitting the lines, and choosing the grammar. */
#include "diff/read/saved.h"

#include <ctype.h>

#include "util/text.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
enum { LIMIT_REPORT_BYTES = 1 << 30 };

static bool is_utf16(const void *start)
{
	return memcmp(start, "\xFF\xFE", 2) == 0 || memcmp(start, "\xFE\xFF", 2) == 0;
}

bool saved_probe(const struct file *f)
{
	char start[4096] = "";
	size_t n = MIN(f->size, sizeof start);
	return file_read(f, 0, start, n, NULL) && (!memchr(start, 0, n) || is_utf16(start));
}

bool saved_fault(struct saved *s, size_t line, const char *cause)
{
	return fail(s->error, STATUS_MALFORMED, "%s: line %zu: %s: %.100s", s->path, line + 1,
		    cause, s->lines.at[line]);
}

bool saved_is_noise(const struct saved *s, size_t line)
{
	const char *text = s->lines.at[line];
	if (!*text || starts_with(text, "prof: ") || starts_with(text, "```") ||
	    starts_with(text, "Threads also waited ") ||
	    starts_with(text, MARKER_IDLE_THREADS " is "))
		return true;
	for (size_t later = line + 1; later < s->lines.n; later++)
		if (*s->lines.at[later])
			return false;
	return !isspace((unsigned char)*text) && !strchr(text, '\t') &&
	       strchr("$#%", text[strlen(text) - 1]);
}

const char *saved_name(struct saved *s, char *text, bool letters)
{
	static const char letter[] = "tnr\\", meaning[] = "\t\n\r\\";
	char *to = text;
	for (const char *from = text; *from; from++) {
		const char *found =
			letters && from[0] == '\\' && from[1] ? strchr(letter, from[1]) : NULL;
		if (found) {
			*to++ = meaning[found - letter];
			from++;
		} else if (starts_with(from, "\\x") && isxdigit((unsigned char)from[2]) &&
			   isxdigit((unsigned char)from[3])) {
			*to++ = (char)strtol((char[]){from[2], from[3], '\0'}, NULL, 16);
			from += 3;
		} else {
			*to++ = *from;
		}
	}
	*to = '\0';
	return strings_add(&s->run->strings, text);
}

static void split_lines(struct saved *s, char *text)
{
	const char *line_end = strchr(text, '\n') ? "\n" : "\r";
	if (starts_with(text, BYTE_ORDER_MARK))
		text += strlen(BYTE_ORDER_MARK);
	for (char *line; (line = strsep(&text, line_end));) {
		size_t length = strlen(line);
		while (length && isspace((unsigned char)line[length - 1]))
			line[--length] = '\0';
		vec_push(s->lines, line);
	}
}

static bool read_lines(struct saved *s)
{
	for (size_t i = 0; i < s->lines.n; i++) {
		if (tsv_is_header(s->lines.at[i]))
			return tsv_read(s, i);
		for (enum measure_id id = FIRST_HEAP_MEASURE; id <= LAST_HEAP_MEASURE; id++)
			if (starts_with(s->lines.at[i], empty_measures[id].title) &&
			    i + 1 < s->lines.n &&
			    strstr(s->lines.at[i + 1],
				   strcmp(empty_measures[id].unit, "bytes") ? "%Count" : "%Bytes"))
				return saved_fault(
					s, i,
					"the heap's text is not read back; save with --format=tsv");
		if (strstr(s->lines.at[i], "self_seconds"))
			return saved_fault(s, i,
					   strchr(s->lines.at[i], '{') ||
							   strstr(s->lines.at[i], "\":")
						   ? "JSON is not read back; save with --format=tsv"
						   : "the header has no column \"name\"");
	}
	return table_read(s);
}

/* A report of a recording with no clock has time only in the rows from the kernel's accounts. */
static bool lacks_clock(const struct saved *s)
{
	bool shows_lack = s->has_blank_time;
	vec_each (entry, s->run->entries) {
		if (strcmp(entry->name, MARKER_UNSAMPLED) == 0)
			shows_lack = true;
		else if (entry->amount && strcmp(entry->name, MARKER_SYSTEM) != 0)
			return false;
	}
	return shows_lack && s->run->unit && strcmp(s->run->unit, "seconds") == 0;
}

bool saved_read(const struct file *f, struct diff_run *run, struct error *e)
{
	if (f->size > LIMIT_REPORT_BYTES)
		return fail(e, STATUS_MALFORMED, "%s: a saved report is limited to %d bytes",
			    f->path, LIMIT_REPORT_BYTES);
	char *text = (char *)file_load(f, 0, f->size, e);
	if (!text)
		return false;
	struct saved s = {.path = f->path, .run = run, .error = e};
	if (f->size >= 2 && is_utf16(text)) {
		error_set(e, STATUS_MALFORMED, "%s: the text is UTF-16; save it as UTF-8", f->path);
	} else if (strlen(text) < f->size) {
		file_fault(f, strlen(text), e, "a NUL byte in what should be text");
	} else {
		split_lines(&s, text);
		if (read_lines(&s) && lacks_clock(&s))
			run_drop_times(run);
		vec_each (entry, run->entries)
			entry->is_overhead = nl_flags_for(entry->name) & NL_OVERHEAD;
	}
	free_all(s.lines.at, text);
	return e->status == STATUS_OK;
}
