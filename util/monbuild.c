/* The bytes of mon.out's objects. */
#include "util/monbuild.h"

#include <stdlib.h>
#include <string.h>

void mon_put_padding(FILE *out, uint64_t size)
{
	static const char zeros[8];
	fwrite(zeros, 1, -size % 8, out);
}

void mon_put_header(FILE *out)
{
	ProfHeader header = {PROF_MAGIC, PROF_MAJOR_VERSION, PROF_MINOR_VERSION, sizeof header};
	fwrite(&header, sizeof header, 1, out);
}

void mon_put_u64(FILE *body, uint64_t value)
{
	fwrite_unlocked(&value, sizeof value, 1, body);
}

void mon_put_leb(FILE *body, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		putc_unlocked((uint8_t)(value | 0x80), body);
	putc_unlocked((uint8_t)value, body);
}

void mon_put_string(FILE *body, const char *s)
{
	fwrite_unlocked(s ? s : "", 1, s ? strlen(s) + 1 : 1, body);
}

void mon_start_extension(FILE *out, uint32_t kind, uint32_t version, uint64_t size)
{
	ProfExtension head = {{PROF_DUMMY_T, PROF_OBJECT_VER, sizeof head + size + -size % 8},
			      .kind = kind,
			      .version = version};
	memcpy(head.magic, PROF_EXT_MAGIC, sizeof head.magic);
	fwrite(&head, sizeof head, 1, out);
}

bool mon_open_extension(struct mon_object *o, uint32_t kind, uint32_t version)
{
	*o = (struct mon_object){0};
	o->body = open_memstream(&o->bytes, &o->size);
	if (o->body)
		mon_start_extension(o->body, kind, version, 0);
	return o->body;
}

bool mon_close(struct mon_object *o, FILE *out)
{
	bool ok = !ferror(o->body);
	ok = fclose(o->body) == 0 && ok && o->bytes;
	if (ok) {
		uint64_t size = o->size + -o->size % 8;
		memcpy(o->bytes + offsetof(ProfObject, size), &size, sizeof size);
		fwrite(o->bytes, 1, o->size, out);
		mon_put_padding(out, o->size);
	}
	free(o->bytes);
	return ok;
}

bool mon_put_extension(FILE *out, uint32_t kind, const void *fixed, size_t size,
		       const char *const *strings, size_t n)
{
	struct mon_object o;
	if (!mon_open_extension(&o, kind, PROF_EXT_VER))
		return false;
	if (size)
		fwrite(fixed, size, 1, o.body);
	for (size_t i = 0; i < n; i++)
		mon_put_string(o.body, strings[i]);
	return mon_close(&o, out);
}

void mon_start_buffer(FILE *out, uint64_t count)
{
	ProfBuffer b = {{PROF_BUFFER_T, PROF_OBJECT_VER, sizeof b + count * 8}, sizeof b, count};
	fwrite(&b, sizeof b, 1, out);
}

void mon_start_arcs(FILE *out, uint64_t count)
{
	ProfCallGraph g = {
		{PROF_CALLGRAPH_T, PROF_OBJECT_VER, sizeof g + count * sizeof(ProfFunction)},
		count ? sizeof g : 0};
	fwrite(&g, sizeof g, 1, out);
}

void mon_put_arc(FILE *out, uint64_t index, uint64_t count, ProfFunction arc)
{
	arc.next_to = index + 1 < count ? sizeof(ProfCallGraph) + (index + 1) * sizeof arc : 0;
	fwrite_unlocked(&arc, sizeof arc, 1, out);
}

void mon_put_module(FILE *out, const char *path, uint64_t start, uint64_t end)
{
	size_t fixed = sizeof(ProfModuleList) + sizeof(ProfModule), size = fixed + strlen(path) + 1;
	ProfModuleList list = {{PROF_MODULES_T, PROF_OBJECT_VER, size + -size % 8}, sizeof list};
	fwrite(&list, sizeof list, 1, out);
	fwrite(&(ProfModule){0, fixed, start, end}, sizeof(ProfModule), 1, out);
	mon_put_string(out, path);
	mon_put_padding(out, size);
}
