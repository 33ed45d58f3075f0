/* Names: their compression, what callgrind adds to them, and the sites that they stand for. */
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>

#include "read/callgrind/callgrind.h"
#include "util/text.h"

#define NO_NAME "???"
#define NO_OBJECT "(unknown)"

/* Whether a function's name could end after length > 0 bytes. */
static bool can_end(const char *name, size_t length)
{
	static const char *const endings[] = {") &",       ") &&",       ") const &", ") const &&",
					      "operator<", "operator<<", "operator&", "operator&&",
					      "operator+", "operator++", "operator,"};
	for (size_t i = 0; i < COUNT_OF(endings); i++) {
		size_t n = strlen(endings[i]);
		if (n <= length && memcmp(name + length - n, endings[i], n) == 0)
			return true;
	}
	return !strchr(" :&<([,+", name[length - 1]);
}

/* The length without the "'2" of a recursion level and the "'caller'caller" of --separate-callers.
 * The apostrophes of "<&'a T>" and "f::'lambda'()" stand where no name ends, and nothing follows
 * the one of "f'". */
static size_t function_length(const char *name)
{
	for (const char *at = name; (at = strchr(at, '\'')); at++) {
		if (at > name && can_end(name, (size_t)(at - name))) {
			if (at[1] && at[1] != '\'')
				return (size_t)(at - name);
			continue;
		}
		const char *closing = at + 1;
		while (isalnum((unsigned char)*closing) || *closing == '_' || *closing == '-')
			closing++;
		if (*closing == '\'')
			at = closing;
	}
	return strlen(name);
}

/* Callgrind names code without a symbol by its address, which the next build would not share. */
static bool is_address(const char *name)
{
	return starts_with(name, "0x") && !name[2 + strspn(name + 2, "0123456789abcdefABCDEF")];
}

static uint32_t function_number(struct callgrind *c, const char *text)
{
	bool has_suffixes = c->producer == FROM_CALLGRIND || c->producer == FROM_UNSTATED;
	char *name = mem_printf("%.*s", (int)(has_suffixes ? function_length(text) : strlen(text)),
				text);
	bool unknown = strcmp(name, NO_NAME) == 0 || is_address(name);
	uint32_t number = unknown ? 0 : strings_number(&c->names.strings, name);
	free(name);
	return number;
}

static uint32_t path_number(struct callgrind *c, enum name_kind kind, const char *path)
{
	/* prof's export writes a file as "[module]source". */
	if (kind == NAME_FILE && c->producer == FROM_PROF && *path == '[' && strchr(path, ']')) {
		path = strchr(path, ']');
		path += strspn(path, "]");
	}
	return strcmp(path, NO_NAME) == 0 ? 0 : strings_number(&c->names.strings, path);
}

bool names_read(struct callgrind *c, enum name_kind kind, const char *text, uint32_t *number)
{
	bool compressed = text[0] == '(' && is_digit(text[1]);
	uint64_t id = 0;
	if (compressed) {
		text++;
		if (!callgrind_number(c, &text, &id))
			return false;
		if (*text != ')')
			return bad_line(c, "a name's id has no closing parenthesis");
		text = skip_blanks(text + 1);
	}
	char unnamed[32];
	if (compressed && !*text && kind == NAME_OBJECT && !map_get(&c->names.ids, id, kind)) {
		snprintf(unnamed, sizeof unnamed, "(object %" PRIu64 ")", id);
		text = unnamed;
	}
	if (compressed && !*text) {
		uint32_t known = map_get(&c->names.ids, id, kind);
		if (!known)
			return bad_line(c, "the name (%" PRIu64 ") has not been defined", id);
		*number = known - 1;
		return true;
	}
	if (kind != NAME_FUNCTION && strlen(text) > PATH_MAX)
		return bad_line(c, "a path is longer than the limit of %d bytes", PATH_MAX);
	*number = kind == NAME_FUNCTION ? function_number(c, text) : path_number(c, kind, text);
	if (compressed)
		*map_slot(&c->names.ids, id, kind) = *number + 1;
	return true;
}

/* Cachegrind lists a function again under each file that was inlined into it, so there the file
 * tells no two functions apart. */
static uint32_t source_of(const struct callgrind *c, struct function f)
{
	return f.name && c->producer != FROM_CACHEGRIND ? f.file : 0;
}

static site_id make_site(struct callgrind *c, struct function f, const char *file, uint32_t line)
{
	struct profile *p = c->profile;
	const char **text = c->names.strings.all.at;
	const char *module = text[f.object];
	/* What has no module in prof's export is a marker. */
	if (!f.object && f.name && c->producer != FROM_PROF)
		module = NO_OBJECT;
	if (f.name)
		return profile_sourced_site(p, module, text[f.name], text[source_of(c, f)], file,
					    line);
	char *gap = f.object ? mem_printf("<%s>", base_name(module)) : NULL;
	site_id site = profile_named_site(p, module, gap ? gap : MARKER_UNKNOWN, file, line);
	free(gap);
	return site;
}

site_id names_function_site(struct callgrind *c, struct function f)
{
	site_id *known =
		map_slot(&c->names.functions, (uint64_t)f.object << 32 | source_of(c, f), f.name);
	if (!*known)
		*known = make_site(c, f, NULL, 0);
	return *known;
}

site_id names_line_site(struct callgrind *c, struct function f, site_id site, uint32_t file,
			uint64_t line)
{
	if (!(c->profile->detail & (DETAIL_LINES | DETAIL_ADDRESSES)) || !file || !line)
		return site;
	site_id *known = map_slot(&c->names.lines, site, (uint64_t)file << 32 | line);
	if (!*known)
		*known = make_site(c, f, c->names.strings.all.at[file], (uint32_t)line);
	return *known;
}
