/* Demangling through libiberty, guarded against names that would exhaust it. */
#include "debug/demangle.h"

#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "util/text.h"

enum {
	OPTIONS = DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO | DMGL_DLANG,
	MAX_INPUT = 8192,
	MAX_OUTPUT = 65536,
	/* The D demangler cannot be stopped part way, and each back reference can multiply its
	 * output, so those names are limited beforehand. */
	MAX_D_INPUT = 1024,
	MAX_D_REFERENCES = 20,
};

struct gauge {
	size_t length;
	jmp_buf too_long;
};

static void measure(const char *text, size_t length, void *argument)
{
	struct gauge *g = argument;
	(void)text;
	g->length += length;
	if (g->length > MAX_OUTPUT)
		longjmp(g->too_long, 1);
}

/* The callback forms keep their state on the stack, so jumping out of them loses nothing. */
static bool has_modest_output(const char *name, int options)
{
	struct gauge g = {0};
	if (setjmp(g.too_long))
		return false;
	return rust_demangle_callback(name, OPTIONS, measure, &g) ||
	       cplus_demangle_v3_callback(name, options, measure, &g);
}

static bool is_modest_d(const char *name)
{
	size_t references = 0;
	for (const char *c = name; *c; c++)
		references += *c == 'Q';
	return strlen(name) <= MAX_D_INPUT && references <= MAX_D_REFERENCES;
}

/* Returns memory from malloc, or NULL. */
static char *expand(const char *name, bool only_cxx)
{
	bool cxx = starts_with(name, "_Z") || starts_with(name, "_GLOBAL_");
	if (only_cxx && !cxx)
		return NULL;
	if (cxx || starts_with(name, "_R")) {
		int options = OPTIONS | (cxx ? DMGL_NO_RECURSE_LIMIT : 0);
		return has_modest_output(name, options) ? cplus_demangle(name, options) : NULL;
	}
	if (starts_with(name, "_D"))
		return is_modest_d(name) ? cplus_demangle(name, OPTIONS) : NULL;
	const char *separator = starts_with(name, "__") ? strstr(name + 2, "_MOD_") : NULL;
	if (separator && separator > name + 2 && separator[5])
		return mem_printf("%.*s::%s", (int)(separator - name - 2), name + 2, separator + 5);
	return NULL;
}

const char *demangle(struct arena *arena, const char *name, bool only_cxx)
{
	size_t length = strcspn(name, "@"); /* before a version, or @plt */
	if (name[0] != '_' || length > MAX_INPUT)
		return name;
	char *stem = mem_printf("%.*s", (int)length, name);
	char *text = expand(stem, only_cxx);
	if (text && strlen(text) <= MAX_OUTPUT)
		name = arena_printf(arena, "%s%s", text, name + length);
	free(text);
	free(stem);
	return name;
}

size_t clone_stem(const char *name, enum clone *kind)
{
	static const struct {
		const char *suffix;
		enum clone kind;
	} known[] = {
		{".isra", CLONE_COPY},          {".constprop", CLONE_COPY},
		{".lto_priv", CLONE_COPY},      {".llvm", CLONE_COPY},
		{".__uniq", CLONE_COPY},        {".specialized", CLONE_COPY},
		{".localalias", CLONE_COPY},    {".mark", CLONE_COPY},
		{".part", CLONE_PART},          {".cold", CLONE_PIECE},
		{"._omp_fn", CLONE_PIECE},      {"._omp_cpyfn", CLONE_PIECE},
		{".omp_outlined", CLONE_PIECE},
	};
	*kind = CLONE_NONE;
	size_t stem = strlen(name);
	/* Take suffixes off the end: each is a known word, and perhaps a number. */
	for (size_t end = stem; end > 0;) {
		const char *dot = memrchr(name, '.', end);
		if (!dot || dot == name)
			break;
		size_t length = (size_t)(name + end - dot);
		bool is_number = length > 1 && strspn(dot + 1, "0123456789") >= length - 1;
		if (is_number && end != stem)
			break;
		end -= length;
		for (size_t i = 0; i < COUNT_OF(known); i++) {
			if (strlen(known[i].suffix) == length &&
			    !memcmp(dot, known[i].suffix, length)) {
				*kind = MAX(*kind, known[i].kind);
				stem = end;
			}
		}
		if (!is_number && stem != end)
			break;
	}
	return stem;
}
