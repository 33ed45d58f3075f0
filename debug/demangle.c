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
static char *expand(const char *name, bool only_cxx, int dropped)
{
	bool cxx = starts_with(name, "_Z") || starts_with(name, "_GLOBAL_");
	if (only_cxx && !cxx)
		return NULL;
	if (cxx || starts_with(name, "_R")) {
		int options = (OPTIONS & ~dropped) | (cxx ? DMGL_NO_RECURSE_LIMIT : 0);
		return has_modest_output(name, options) ? cplus_demangle(name, options) : NULL;
	}
	if (starts_with(name, "_D"))
		return is_modest_d(name) ? cplus_demangle(name, OPTIONS & ~dropped) : NULL;
	const char *separator = starts_with(name, "__") ? strstr(name + 2, "_MOD_") : NULL;
	if (separator && separator > name + 2 && separator[5])
		return mem_printf("%.*s::%s", (int)(separator - name - 2), name + 2, separator + 5);
	return NULL;
}

static const char *demangle_with(struct arena *arena, const char *name, bool only_cxx, int dropped)
{
	size_t length = strcspn(name, "@"); /* before a version, or @plt */
	if (name[0] != '_' || length > MAX_INPUT)
		return name;
	char *stem = mem_printf("%.*s", (int)length, name);
	char *text = expand(stem, only_cxx, dropped);
	if (text && strlen(text) <= MAX_OUTPUT)
		name = arena_printf(arena, "%s%s", text, name + length);
	free(text);
	free(stem);
	return name;
}

const char *demangle(struct arena *arena, const char *name, bool only_cxx)
{
	return demangle_with(arena, name, only_cxx, 0);
}

/* How much of the text is an operator's name, whose brackets open nothing. */
static size_t operator_length(const char *text)
{
	if (!starts_with(text, "operator"))
		return 0;
	const char *sign = text + strlen("operator");
	size_t length = starts_with(sign, "()") ? 2 : strspn(sign, "<>=-*");
	return (size_t)(sign - text) + length;
}

/* Rust's <T as Trait> and <impl ...> say whose the function is, and stay. */
static bool opens_arguments(const char *name, const char *at)
{
	if (at == name || (*at != '<' && *at != '('))
		return false;
	if (*at == '(')
		return !strchr(":< .", at[-1]);
	return !strchr("<&", at[-1]) && !starts_with(at, "<impl ");
}

static const char *past_brackets(const char *at)
{
	int depth = 0;
	do {
		depth += (*at == '<' || *at == '(') - ((*at == '>' && at[-1] != '-') || *at == ')');
		at += MAX(operator_length(at), 1);
	} while (*at && depth > 0);
	return at;
}

const char *short_name(struct arena *arena, const char *name)
{
	enum clone kind;
	size_t stem = clone_stem(name, &kind);
	const char *suffix = name + stem;
	const char *plain = demangle_with(arena, *suffix ? arena_text(arena, name, stem) : name,
					  false, DMGL_PARAMS);
	char *result = arena_alloc(arena, strlen(plain) + strlen(suffix) + 1), *to = result;
	for (const char *at = plain; *at;) {
		if (opens_arguments(plain, at)) {
			while (to > result && (to[-1] == ':' || to[-1] == ' '))
				to--;
			at = past_brackets(at);
			continue;
		}
		size_t length = MAX(operator_length(at), 1);
		to = mempcpy(to, at, length);
		at += length;
	}
	memcpy(to, suffix, strlen(suffix) + 1);
	return result;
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
		{".omp_outlined", CLONE_PIECE}, {".omp_outlined_debug__", CLONE_PIECE},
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
