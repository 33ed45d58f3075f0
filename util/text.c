/* Escaping names, formatting numbers and parsing option values. */
#include "util/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <wchar.h>

#include "util/mem.h"

/* Decodes in UTF-8 whatever the user's locale, so that output never depends on it.
 * Returns the character's length, or 0 if s does not start with one. */
static size_t decode(const char *s, wchar_t *c)
{
	static locale_t utf8;
	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	locale_t before = uselocale(utf8);
	size_t length = mbrtowc(c, s, 4, &(mbstate_t){0});
	uselocale(before);
	return length <= 4 && *c <= 0x10FFFF ? length : 0;
}

/* The length of the character at s, or 0 if it must be escaped. */
static size_t harmless_length(const char *s)
{
	unsigned char first = (unsigned char)*s;
	if (first < 0x80)
		return first >= ' ' && first != 0x7F;
	wchar_t c = 0;
	size_t length = decode(s, &c);
	bool reorders_text = (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
	return c < 0xA0 || reorders_text ? 0 : length;
}

void put_visible_except(FILE *out, const char *s, const char *also)
{
	while (*s) {
		const char *end = s;
		for (size_t n; (n = harmless_length(end)) && !(*also && strchr(also, *end));)
			end += n;
		fwrite_unlocked(s, 1, (size_t)(end - s), out);
		if (*end)
			fprintf(out, "\\x%02x", (unsigned char)*end++);
		s = end;
	}
}

void put_visible(FILE *out, const char *s)
{
	put_visible_except(out, s, "");
}

char *visible_copy_except(const char *s, const char *also)
{
	const char *end = s;
	for (size_t n; (n = harmless_length(end));)
		end += n;
	size_t length = (size_t)(end - s);
	if (!*end && !strpbrk(s, also))
		return memcpy(mem_resize(NULL, length + 1, 1), s, length + 1);
	char *text;
	FILE *memory = mem_open(&text, &length);
	put_visible_except(memory, s, also);
	mem_close(memory);
	return text;
}

char *visible_copy(const char *s)
{
	return visible_copy_except(s, "");
}

void put_replaced(FILE *out, const char *s, const char *const replacements[BYTE_VALUES])
{
	char *visible = visible_copy(s);
	for (const unsigned char *c = (unsigned char *)visible; *c; c++)
		replacements[*c] ? fputs_unlocked(replacements[*c], out) : putc_unlocked(*c, out);
	free(visible);
}

int visible_width(const char *s)
{
	int width = 0;
	while (*s) {
		size_t length = harmless_length(s);
		width += length ? 1 : 4;
		s += length ? length : 1;
	}
	return width;
}

void put_tsv(FILE *out, const char *s)
{
	static const char special[] = "\t\n\r\\", letter[] = "tnr\\";
	for (; *s; s++) {
		unsigned char c = (unsigned char)*s;
		if (c >= ' ' && c < 0x7F && c != '\\') {
			putc_unlocked(c, out);
			continue;
		}
		const char *found = strchr(special, c);
		size_t length = harmless_length(s);
		if (found) {
			fprintf(out, "\\%c", letter[found - special]);
		} else if (length) {
			fwrite_unlocked(s, 1, length, out);
			s += length - 1;
		} else {
			fprintf(out, "\\x%02x", c);
		}
	}
}

void put_json(FILE *out, const char *s)
{
	putc_unlocked('"', out);
	while (*s) {
		wchar_t c = (unsigned char)*s;
		size_t length = c < 0x80 ? 1 : decode(s, &c);
		if (!length)
			fprintf(out, "\\\\x%02x", (unsigned char)*s);
		else if (c == '"' || c == '\\')
			fprintf(out, "\\%c", *s);
		else if (c == '<' || !harmless_length(s))
			fprintf(out, "\\u%04x", (unsigned)c);
		else
			fwrite_unlocked(s, 1, length, out);
		s += length ? length : 1;
	}
	putc_unlocked('"', out);
}

/* Writes value with a point before its last decimals digits. */
static int format_scaled(char *text, uint64_t value, int decimals)
{
	char digits[NUMBER_MAX];
	char *end = digits + sizeof digits, *at = end;
	for (int place = 0; value || place <= decimals; place++, value /= 10) {
		if (decimals && place == decimals)
			*--at = '.';
		*--at = (char)('0' + value % 10);
	}
	memcpy(text, at, (size_t)(end - at));
	text[end - at] = '\0';
	return (int)(end - at);
}

int format_bytes(char text[NUMBER_MAX], double bytes)
{
	static const char *const units[] = {"B", "KB", "MB", "GB", "TB", "PB", "EB"};
	size_t unit = 0;
	for (; MAX(bytes, -bytes) >= (unit ? 999.95 : 999.5) && unit + 1 < COUNT_OF(units); unit++)
		bytes /= 1000;
	return snprintf(text, NUMBER_MAX, "%.*f %s", unit > 0, bytes, units[unit]);
}

int format_count(char text[NUMBER_MAX], uint64_t value)
{
	return format_scaled(text, value, 0);
}

/* printf's exact decimal conversion would be a third of the time of a large report. It is needed
 * only near a tie, where the error of the multiplication could change the rounding. */
int format_fixed(char text[NUMBER_MAX], double value, int decimals)
{
	static const double power[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
	double scaled = value * power[decimals];
	if (scaled >= 0 && scaled < 1e12) {
		uint64_t whole = (uint64_t)scaled;
		double fraction = scaled - (double)whole;
		if (fraction < 0.499 || fraction > 0.501)
			return format_scaled(text, whole + (fraction > 0.5), decimals);
	}
	int length = snprintf(text, NUMBER_MAX, "%.*f", decimals, value);
	return MIN(length, NUMBER_MAX - 1);
}

int format_exact(char text[NUMBER_MAX], double value)
{
	int length = format_fixed(text, value, 9);
	if (strtod(text, NULL) != value)
		return snprintf(text, NUMBER_MAX, "%.17g", value);
	while (text[length - 1] == '0')
		length--;
	length -= text[length - 1] == '.';
	text[length] = '\0';
	return length;
}

const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

bool starts_with(const char *s, const char *prefix)
{
	return strncmp(s, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *s, const char *suffix)
{
	size_t length = strlen(s), tail = strlen(suffix);
	return length >= tail && strcmp(s + length - tail, suffix) == 0;
}

bool parse_number(const char *option, const char *text, double low, double high, double *value,
		  struct error *e)
{
	char *end;
	*value = strtod(text, &end);
	if (end != text && !*end && *value >= low && *value <= high)
		return true;
	return fail(e, STATUS_CANNOT, "%s takes a number from %g to %g, not '%s'", option, low,
		    high, text);
}

bool parse_count(const char *option, const char *text, uint64_t low, uint64_t high, uint64_t *value,
		 struct error *e)
{
	char *end;
	errno = 0;
	*value = strtoull(text, &end, 10);
	if (isdigit((unsigned char)*text) && !*end && !errno && *value >= low && *value <= high)
		return true;
	return fail(e, STATUS_CANNOT,
		    "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", option,
		    low, high, text);
}

bool parse_duration(const char *option, const char *text, uint64_t *ns, struct error *e)
{
	static const struct {
		const char *name;
		double ns;
	} units[] = {{"", 1e9}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}};
	char *end;
	double number = strtod(text, &end);
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		double value = number * units[i].ns;
		if (strcmp(end, units[i].name) == 0 && value >= 1 && value < 1e18) {
			*ns = (uint64_t)value;
			return true;
		}
	}
	return fail(e, STATUS_CANNOT, "%s takes a time such as 500ms, 30s or 2m, not '%s'", option,
		    text);
}

bool parse_choice(const char *option, const char *text, const char *choices, int *position,
		  struct error *e)
{
	const char *at = choices;
	for (int i = 0; *at; i++) {
		size_t length = strcspn(at, "|");
		if (strlen(text) == length && memcmp(at, text, length) == 0) {
			*position = i;
			return true;
		}
		at += length + (at[length] == '|');
	}
	return fail(e, STATUS_CANNOT, "%s takes %s, not '%s'", option, choices, text);
}

bool parse_regex(const char *option, const char *text, regex_t **regex, struct error *e)
{
	regex_t *compiled = mem_zero(1, sizeof *compiled);
	int code = regcomp(compiled, text, REG_EXTENDED | REG_NOSUB);
	if (code) {
		char why[128];
		regerror(code, compiled, why, sizeof why);
		free(compiled);
		return fail(e, STATUS_CANNOT, "%s: bad regular expression '%s': %s", option, text,
			    why);
	}
	regex_destroy(*regex);
	*regex = compiled;
	return true;
}

bool regex_matches(const regex_t *regex, const char *s)
{
	return regexec(regex, s, 0, NULL, 0) == 0;
}

void regex_destroy(regex_t *regex)
{
	if (regex)
		regfree(regex);
	free(regex);
}
