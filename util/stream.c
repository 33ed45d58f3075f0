/* The window behind a stream. */
#include "util/stream.h"

#include "util/mem.h"
#include "util/progress.h"
#include "util/text.h"

enum { WINDOW_BYTES = 1 << 18 };

struct stream stream_create(const struct file *f, uint64_t from, uint64_t end, bool big_endian,
			    struct error *e)
{
	end = MIN(end, f->size);
	return (struct stream){f, e, MIN(from, end), end, .big_endian = big_endian};
}

void stream_destroy(struct stream *s)
{
	free(s->window);
	s->window = NULL;
	s->held = s->room = 0;
}

bool stream_fill(struct stream *s, size_t n)
{
	size_t wanted = MIN(n + WINDOW_BYTES, stream_left(s));
	/* One byte more, for stream_line's NUL. */
	if (wanted >= s->room)
		s->window = mem_resize(s->window, s->room = wanted + 1, 1);
	progress_show("reading the profile", s->at, s->end);
	s->window_off = s->at;
	s->held = file_read(s->file, s->at, s->window, wanted, s->error) ? wanted : 0;
	if (!s->held)
		s->end = s->at;
	return s->held;
}

char *stream_line(struct stream *s, size_t limit, bool *ended)
{
	struct cursor c;
	const uint8_t *newline = NULL;
	for (size_t n = 256; !newline; n *= 4) {
		c = stream_peek(s, MIN(n, limit));
		newline = memchr(c.bytes, '\n', c.size);
		if (c.size < n)
			break;
	}
	size_t length = newline ? (size_t)(newline - c.bytes) : c.size;
	if (memchr(c.bytes, '\0', length))
		file_fault(s->file, s->at, s->error,
			   "a NUL byte: this is not text, or it is UTF-16");
	else if (length == limit)
		file_fault(s->file, s->at, s->error, "a line is longer than the limit of %zu bytes",
			   limit);
	else if (!newline && !s->at && length && memchr(c.bytes, '\r', length - 1))
		file_fault(s->file, s->at, s->error,
			   "its lines end in carriage returns alone; save it with newlines");
	if (!c.size || s->error->status)
		return NULL;

	char *line = (char *)s->window + (s->at - s->window_off);
	s->at += length + (newline != NULL);
	*ended = newline;
	while (length && strchr(" \t\r", line[length - 1]))
		length--;
	line[length] = '\0';
	return *line == '\xEF' && starts_with(line, "\xEF\xBB\xBF") ? line + 3 : line;
}
