/* Names that can be compared between reports. */
#include "report/names.h"

const char *lasting_name(struct arena *arena, const char *name, enum clone *kind)
{
	const char *clone = strstr(name, " [clone .");
	size_t length = clone_stem(name, kind);
	if (clone) {
		length = (size_t)(clone - name);
		clone_stem(arena_printf(arena, "f%.*s", (int)strcspn(clone + 8, "]"), clone + 8),
			   kind);
	}
	if (length > 19 && strncmp(name + length - 19, "::h", 3) == 0 &&
	    strspn(name + length - 16, "0123456789abcdef") >= 16)
		length -= 19;
	return name[length] ? arena_text(arena, name, length) : name;
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char *plain_name(struct arena *arena, const char *name)
{
	enum { MAX_SYNONYMS = 64 };
	const char *synonyms[MAX_SYNONYMS], *start = name;
	size_t n = 0;
	int depth = 0;
	for (const char *c = name; *c && n + 1 < MAX_SYNONYMS; c++) {
		depth += (*c == '(' || *c == '<') - (*c == ')' || *c == '>');
		if (depth == 0 && c[0] == ',' && c[1] == ' ') {
			synonyms[n++] = demangle(
				arena, arena_text(arena, start, (size_t)(c - start)), false);
			start = c + 2;
		}
	}
	synonyms[n++] = demangle(arena, start, false);
	qsort(synonyms, n, sizeof *synonyms, compare_texts);
	name = synonyms[0];
	for (size_t i = 1; i < n; i++)
		name = arena_printf(arena, "%s, %s", name, synonyms[i]);
	return name;
}
