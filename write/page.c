/* The head of a page, and the words that both pages use. */
#include "write/page.h"

#include "report/names.h"
#include "util/text.h"

EMBED(page_style, "style.css");

void put_html(FILE *out, const char *before, const char *text, const char *after)
{
	static const char *const entities[BYTE_VALUES] = {['"'] = "&#34;",
							  ['&'] = "&#38;",
							  ['\''] = "&#39;",
							  ['<'] = "&#60;",
							  ['>'] = "&#62;"};
	fputs(before, out);
	put_replaced(out, text, entities);
	fputs(after, out);
}

void put_html_name(FILE *out, const char *before, const char *text, const char *after)
{
	struct arena arena = {0};
	put_html(out, before, page_clipped(&arena, text, PAGE_NAME_BYTES), after);
	arena_destroy(&arena);
}

void page_start(FILE *out, const char *title)
{
	fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n",
	      out);
	put_html(out, "<title>", title, "</title>\n");
	fprintf(out, "<style>\n%s</style>\n", page_style);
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
		 "CPU time that the kernel accounted for, but that no sample saw; or, for the heap, callers that no sample saw."},
		{MARKER_WITHHELD,
		 "Allocations by modules that also ran where they could not be counted."},
		{MARKER_UNKNOWN,
		 "Code outside every known file, such as a JIT's that left no names; or a wait whose place was not seen."},
		{MARKER_CUT,
		 "The outer callers are missing: the stack was deeper than the part that was copied, or could not be trusted further."},
		{MARKER_FAILED,
		 "The outer callers are missing: the code there has no unwind tables."},
		{MARKER_GAP,
		 "The functions between a thread's first function and the kernel, which an ordinary user may not sample."},
		{MARKER_IDLE, "The moments in which no thread was running."},
		{MARKER_IDLE_THREADS, "The waiting of the threads that did nothing else."},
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

/* --short-names has numbered the overloads already. */
const char *page_brief_name(const struct report *r, const struct profrec *f, struct arena *arena)
{
	return f->nl && !view_has(r->view, OPT_SHORT_NAMES) ? brief_name(arena, f->nl->name)
							    : f->name;
}

const struct page_measure page_measures[] = {
	{"cpu", "CPU", "of CPU time", 1 << MEASURE_MAIN, TIME_CPU},
	{"wait", "Waiting", "of waiting", 1 << MEASURE_WAIT, TIME_WAIT},
	{"wall", "Wall", "of wall time", 1 << MEASURE_MAIN | 1 << MEASURE_WAIT, TIME_WALL},
	{"elapsed", "Elapsed", "of elapsed time", 1 << MEASURE_MAIN, TIME_ELAPSED},
	{"bytes", "Allocated", "allocated (callers are estimated)",
	 .kinds = 1 << MEASURE_ALLOCATED_BYTES},
	{"count", "Allocations", "allocations (callers are estimated)",
	 .kinds = 1 << MEASURE_ALLOCATIONS},
	{"peak", "Peak", "held at each process's peak (estimated)",
	 .kinds = 1 << MEASURE_PEAK_BYTES},
	{"live", "Live", "not freed by the end (estimated)", .kinds = 1 << MEASURE_LIVE_BYTES},
	{0},
};

const struct page_measure *page_shown_measure(const struct report *r)
{
	for (const struct page_measure *m = page_measures; m->id; m++)
		if (measure_is_heap(r->measure) ? m->kinds == 1U << r->selection->shown_id
						: m->time == r->selection->time)
			return m;
	return page_measures;
}

const struct measure *page_kind(const struct report *r, enum measure_id id)
{
	const struct selection *s = r->selection;
	if (id == s->shown_id && s->time != TIME_WALL)
		return &s->shown;
	/* A page with stacks carries no measure that lacks them. */
	const struct measure *m = &s->measures[id];
	bool lacks_stacks = !measure_is_heap(m) && !(r->profile->flags & PROF_HAS_STACKS);
	if (id == MEASURE_LIVE_BLOCKS || (lacks_stacks && report_has_stacks(r)))
		return NULL;
	return s->time == TIME_ELAPSED || m->is_column ? NULL : m;
}

const char *page_phrase(const struct page_measure *m, const struct measure *kind)
{
	return measure_is_time(kind) || measure_is_heap(kind) ? m->phrase : kind->unit;
}
