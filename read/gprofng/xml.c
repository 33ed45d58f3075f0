/* log.xml and map.xml, through expat. They are not quite XML: they have no root, are padded with
 * NULs, may stop anywhere, and hold paths as raw bytes. So expat is given a root and no NULs, and
 * told that the text is Latin-1, which any bytes are; its strings are then turned back. */
#include <expat.h>

#include "read/gprofng/experiment.h"

/* Expat 2.9 added XML_GetCurrentLineNumber64, and deprecated the older function. */
#if XML_MAJOR_VERSION == 2 && XML_MINOR_VERSION < 9
#define XML_GetCurrentLineNumber64 XML_GetCurrentLineNumber
#endif

enum { MAX_ATTRIBUTES = 32, MAX_TEXT_BYTES = 8192, LIMIT_NESTING = 64, CHUNK_BYTES = 1 << 16 };

struct parse {
	const struct xml_reader *reader;
	XML_Parser parser;
	char text[MAX_TEXT_BYTES + 1];
	size_t length;
	int depth;
};

/* Undoes expat's UTF-8, in place. */
static char *to_bytes(char *text)
{
	char *to = text;
	for (const unsigned char *from = (unsigned char *)text; *from; from++) {
		bool wide = (*from & 0xFE) == 0xC2 && from[1];
		*to++ = (char)(wide ? *from << 6 | (from[1] & 0x3F) : *from);
		from += wide;
	}
	*to = '\0';
	return text;
}

static void on_start(void *user, const char *element, const char **attributes)
{
	struct parse *x = user;
	if (++x->depth > LIMIT_NESTING)
		XML_StopParser(x->parser, XML_FALSE);
	char *copies[2 * MAX_ATTRIBUTES + 1] = {NULL};
	for (size_t i = 0; i + 1 < COUNT_OF(copies) && attributes[i]; i++)
		copies[i] = to_bytes(mem_printf("%s", attributes[i]));
	x->length = 0;
	x->reader->start(x->reader->user, element, (const char **)copies);
	for (size_t i = 0; copies[i]; i++)
		free(copies[i]);
}

static void on_text(void *user, const char *text, int length)
{
	struct parse *x = user;
	size_t n = MIN((size_t)length, MAX_TEXT_BYTES - x->length);
	memcpy(x->text + x->length, text, n);
	x->length += n;
}

static void on_end(void *user, const char *element)
{
	struct parse *x = user;
	x->depth--;
	x->text[x->length] = '\0';
	x->length = 0;
	if (x->reader->end)
		x->reader->end(x->reader->user, element, to_bytes(x->text));
}

static bool feed(XML_Parser parser, struct stream *in)
{
	struct cursor head = stream_peek(in, 256);
	const uint8_t *start = memchr(head.bytes, '<', MIN(head.size, 4));
	const uint8_t *end = memmem(head.bytes, head.size, "?>", 2);
	if (start && end && start[1] == '?')
		stream_skip(in, (size_t)(end + 2 - head.bytes));
	bool ok = XML_Parse(parser, "<root>", 6, XML_FALSE);
	while (ok && stream_left(in)) {
		struct cursor c = stream_take(in, CHUNK_BYTES);
		char chunk[CHUNK_BYTES];
		int n = 0;
		for (size_t i = 0; i < c.size; i++)
			if (c.bytes[i])
				chunk[n++] = (char)c.bytes[i];
		ok = XML_Parse(parser, chunk, n, XML_FALSE);
	}
	return ok && XML_Parse(parser, "", 0, XML_TRUE);
}

bool xml_read(struct experiment *x, const char *name, const struct xml_reader *reader)
{
	struct profile *p = x->profile;
	struct file f;
	if (!experiment_open(x, name, false, &f))
		return false;
	struct parse parse = {reader, .parser = XML_ParserCreate("ISO-8859-1")};
	if (!parse.parser)
		mem_exhausted();
	XML_SetUserData(parse.parser, &parse);
	XML_SetElementHandler(parse.parser, on_start, on_end);
	XML_SetCharacterDataHandler(parse.parser, on_text);
	struct stream in = stream_create(&f, 0, f.size, false, p->error);
	enum XML_Error code =
		feed(parse.parser, &in) ? XML_ERROR_NONE : XML_GetErrorCode(parse.parser);
	if (code == XML_ERROR_ABORTED)
		error_set(p->error, STATUS_MALFORMED,
			  "%s: elements are nested past the limit of %d", f.path, LIMIT_NESTING);
	else if (code == XML_ERROR_UNCLOSED_TOKEN ||
		 (code == XML_ERROR_NO_ELEMENTS && parse.depth > 1))
		profile_warn(p, "%s: cut short; using what is whole", f.path);
	else if (code != XML_ERROR_NONE && code != XML_ERROR_NO_ELEMENTS)
		error_set(p->error, STATUS_MALFORMED, "%s: line %lu: %s", f.path,
			  (unsigned long)XML_GetCurrentLineNumber64(parse.parser),
			  XML_ErrorString(code));
	XML_ParserFree(parse.parser);
	stream_destroy(&in);
	file_close(&f);
	return !profile_failed(p);
}

const char *xml_text(const char **attributes, const char *name)
{
	for (; *attributes; attributes += 2)
		if (strcmp(*attributes, name) == 0)
			return attributes[1];
	return "";
}

uint64_t xml_number(const char **attributes, const char *name, int base)
{
	return strtoull(xml_text(attributes, name), NULL, base);
}

int64_t xml_time_ns(const char **attributes)
{
	char *rest;
	uint64_t seconds = strtoull(xml_text(attributes, "tstamp"), &rest, 10);
	uint64_t ns = seconds * NS_PER_SECOND + (*rest == '.' ? strtoull(rest + 1, NULL, 10) : 0);
	return (int64_t)MIN(ns, INT64_MAX - 1);
}
