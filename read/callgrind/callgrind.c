/* callgrind.out and cachegrind.out, as "Callgrind Format Specification" in Valgrind's manual has
 * them: recognising one, and handing each line to its reader.
 *
 * A file is a list of parts. Each has a header of "key: value" lines, and then a body, in which
 * "key=name" lines say where the cost lines after them belong. A cost line is its positions and
 * then a count for each event. doc/formats.md has the rules of the profile. */
#include "read/callgrind/callgrind.h"

#include <ctype.h>

#include "util/stream.h"
#include "util/text.h"

#define FORMAT_LINE "# callgrind format"
enum { PROBE_BYTES = 1 << 16 };

static bool opens_with_header(char *text)
{
	bool in_header = false;
	if (starts_with(text, "\xEF\xBB\xBF"))
		text += 3;
	for (const char *line; (line = strsep(&text, "\r\n"));) {
		line = skip_blanks(line);
		if (starts_with(line, FORMAT_LINE) || starts_with(line, "events:") ||
		    starts_with(line, "creator: callgrind") || starts_with(line, "desc: I1 cache:"))
			return true;
		if (!*line || *line == '#')
			continue;
		/* Later lines may be anything, as a command can hold newlines. */
		in_header |= header_is_known(line);
		if (!in_header)
			return false;
	}
	return false;
}

bool callgrind_probe(const struct input *in)
{
	char *text = (char *)file_load(&in->file, 0, MIN(in->file.size, PROBE_BYTES), NULL);
	bool found = text && opens_with_header(text);
	free(text);
	return found;
}

/* 16 for what is no digit. */
static unsigned digit_value(char c)
{
	if (is_digit(c))
		return (unsigned)(c - '0');
	unsigned letter = (unsigned)((c | 0x20) - 'a');
	return letter < 6 ? letter + 10 : 16;
}

static bool refuse_number(struct callgrind *c, const char *text)
{
	return *text ? bad_line(c, "expected a number at '%.40s'", text)
		     : bad_line(c, "a number is missing");
}

bool callgrind_number(struct callgrind *c, const char **at, uint64_t *value)
{
	bool hex = (*at)[0] == '0' && (*at)[1] == 'x';
	const char *first = hex ? *at + 2 : *at, *next = first;
	uint64_t base = hex ? 16 : 10, n = 0;
	for (unsigned digit; (digit = digit_value(*next)) < base; next++)
		if (__builtin_mul_overflow(n, base, &n) || __builtin_add_overflow(n, digit, &n))
			return bad_line(c, "a number needs more than 64 bits: '%.40s'", *at);
	if (next == first)
		return refuse_number(c, *at);
	*at = next;
	*value = n;
	return true;
}

bool callgrind_field(struct callgrind *c, const char **at, uint64_t *value)
{
	const char *start = *at;
	if (!callgrind_number(c, at, value))
		return false;
	if (**at && !is_blank(**at))
		return refuse_number(c, start);
	*at = skip_blanks(*at);
	return true;
}

static bool read_line(struct callgrind *c, char *line)
{
	while (is_blank(*line))
		line++;
	if (!*line || *line == '#') {
		c->extended |= starts_with(line, FORMAT_LINE);
		return true;
	}
	if (c->part.in_command && !header_is_known(line))
		return true;
	if (is_digit(*line) || *line == '+' || *line == '-' || *line == '*')
		return part_enter_body(c) && body_read_cost(c, line);
	if (c->scope.call_to)
		return bad_line(c, "calls= must be followed by a cost line");

	char *end = line;
	while (isalnum((unsigned char)*end))
		end++;
	if (end == line || (*end != ':' && *end != '='))
		return bad_line(c, "not a line of a callgrind file: '%.40s'", line);
	if (*end == ':')
		return header_read(c, line);
	*end = '\0';
	return part_enter_body(c) && body_read_spec(c, line, skip_blanks(end + 1));
}

static bool read_lines(struct callgrind *c, const struct file *f)
{
	struct stream in = stream_create(f, 0, f->size, false, c->profile->error);
	bool ok = true;
	for (char *line; ok && (line = stream_line(&in, LIMIT_NAME_BYTES, &c->line_ended));) {
		c->line++;
		ok = read_line(c, line) && !profile_failed(c->profile);
	}
	stream_destroy(&in);
	c->line_ended = true;
	if (c->scope.call_to)
		return bad_line(c, "cut short: calls= has no cost line");
	return !profile_failed(c->profile) && part_close(c);
}

bool callgrind_read(struct profile *p, const struct input *in)
{
	struct callgrind c = {p, in->path, in->reading, .pid = PROF_NONE, .program = ""};
	vec_each (arc, p->arcs)
		c.calls += arc->count;
	strings_add(&c.names.strings, "");
	part_open(&c);
	bool ok = read_lines(&c, &in->file);
	free(c.events.derived.at);
	strings_destroy(&c.names.strings);
	maps_destroy(&c.names.ids, &c.names.functions, &c.names.lines);
	return ok;
}
