/* jclasses: the names of Java methods. After 24 bytes, a class packet has its name and source
 * file; a method packet, whose id is at 16, has its name and descriptor, and belongs to the class
 * before it. Strings are padded to 4 bytes. */
#include <ctype.h>

#include "read/gprofng/experiment.h"

enum { PACKET_CLASS = 0x0A03, PACKET_METHOD = 0x0B03 };

/* Writes the type that a descriptor starts with as Java source has it, and returns the rest. */
static const char *put_type(FILE *out, const char *d)
{
	static const char letters[] = "BCDFIJSZV";
	static const char *const names[] = {"byte", "char",  "double",  "float", "int",
					    "long", "short", "boolean", "void"};
	size_t dimensions = strspn(d, "[");
	d += dimensions;
	if (*d == 'L') {
		for (d++; *d && *d != ';'; d++)
			fputc(*d == '/' ? '.' : *d, out);
	} else if (*d) {
		const char *letter = strchr(letters, *d);
		fputs(letter ? names[letter - letters] : "?", out);
	}
	while (dimensions--)
		fputs("[]", out);
	return *d ? d + 1 : d;
}

/* The JNI specification's mangling, for ASCII. */
static void put_mangled(FILE *out, const char *name)
{
	for (; *name && *name != ';'; name++) {
		if (*name == '/' || *name == '_')
			fputs(*name == '/' ? "_" : "_1", out);
		else if (isalnum((unsigned char)*name))
			fputc(*name, out);
		else
			fprintf(out, "_0%04x", (unsigned char)*name);
	}
}

static void add_method(struct experiment *x, uint64_t id, const char *name, const char *descriptor)
{
	char *text;
	size_t size;
	FILE *out = mem_open(&text, &size);
	put_type(out, x->java_class);
	fprintf(out, ".%s(", name);
	for (const char *first = descriptor + (*descriptor == '('), *d = first; *d && *d != ')';) {
		fputs(d == first ? "" : ", ", out);
		d = put_type(out, d);
	}
	fprintf(out, ")%cJava_", '\0');
	put_mangled(out, x->java_class + (*x->java_class == 'L'));
	fputc('_', out);
	put_mangled(out, name);
	mem_close(out);
	const char *both = arena_text(&x->arena, text, size);
	vec_push(x->methods, (struct java_method){both, both + strlen(both) + 1});
	*map_slot(&x->method_by_id, id, 0) = (uint32_t)x->methods.n;
	experiment_spend(x, 16 * size);
	free(text);
}

static bool take_packet(struct experiment *x, unsigned type, struct cursor *c)
{
	if (type != PACKET_CLASS && type != PACKET_METHOD)
		return true;
	cur_seek(c, 16);
	uint64_t id = cur_u64(c);
	const char *name = cur_string(c);
	cur_bytes(c, -c->at & 3);
	if (type == PACKET_CLASS)
		x->java_class = arena_string(&x->arena, name);
	else
		add_method(x, id, name, cur_string(c));
	return !cur_failed(c);
}

bool java_read(struct experiment *x)
{
	x->java_class = "";
	return experiment_packets(x, "jclasses", true, take_packet);
}

const struct java_method *java_method(const struct experiment *x, uint64_t id)
{
	uint32_t found = id ? map_get(&x->method_by_id, id, 0) : 0;
	return found ? &x->methods.at[found - 1] : NULL;
}

const struct java_thread *java_thread(struct experiment *x, uint64_t tid, int64_t time)
{
	for (uint32_t i = map_get(&x->java_thread_by_tid, tid, 0); i && experiment_spend(x, 1);) {
		const struct java_thread *t = &x->java_threads.at[i - 1];
		if (t->life.from <= time && time < t->life.until)
			return t;
		i = t->earlier;
	}
	return NULL;
}
