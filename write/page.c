/* The head of a page, and the words that both pages use. */
#include "write/page.h"

#include "util/text.h"
#include "write/embed.h"

EMBED(page_style, "write/page/style.css");

void put_html(FILE *out, const char *text)
{
	char *visible = visible_copy(text);
	for (const char *c = visible; *c; c++) {
		if (strchr("<>&\"'", *c))
			fprintf(out, "&#%d;", *c);
		else
			putc_unlocked(*c, out);
	}
	free(visible);
}

void page_start(FILE *out, const char *title)
{
	fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>",
	      out);
	put_html(out, title);
	fprintf(out, "</title>\n<style>\n%s</style>\n", page_style);
}

const char *page_clipped(struct arena *arena, const char *text, size_t bytes)
{
	if (strnlen(text, bytes + 1) <= bytes)
		return text;
	while (bytes && (text[bytes] & 0xC0) == 0x80)
		bytes--;
	return arena_printf(arena, "%.*s\u2026", (int)bytes, text);
}

const char *page_explanation(const char *name)
{
	static const char *const markers[][2] = {
		{MARKER_SYSTEM,
		 "Time in the kernel that no function can be blamed for, such as starting and ending processes."},
		{MARKER_UNSAMPLED,
		 "CPU time that the kernel accounted for, but that no sample saw."},
		{MARKER_UNKNOWN,
		 "Code outside every known file, such as a JIT's that left no names."},
		{MARKER_CUT,
		 "The outer callers are missing: the stack was deeper than the part that was copied, or could not be trusted further."},
		{MARKER_FAILED,
		 "The outer callers are missing: the code there has no unwind tables."},
		{"<vdso>", "The kernel's code inside each process, mostly for reading clocks."},
	};
	for (size_t i = 0; i < COUNT_OF(markers); i++)
		if (strcmp(name, markers[i][0]) == 0)
			return markers[i][1];
	if (nl_flags_for(name) & NL_OVERHEAD)
		return "The profiler's own cost of counting calls. The program does not pay it otherwise.";
	if (ends_with(name, "@plt"))
		return "The stub through which a function of another module is called.";
	if (name[0] != '<' || !ends_with(name, ">") || strpbrk(name + 1, "<:/ "))
		return "";
	return strstr(name, "+0x")
		       ? "A function with no symbol, named by its module and address."
		       : "All the code of this module that has no symbol. Its debug package has the "
			 "names; prof --unnamed gives each function a row.";
}
