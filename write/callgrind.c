/* --format=callgrind, version 1, for KCachegrind and callgrind_annotate.
 *
 * A call's cost is its measured inclusive time: 0 without stacks. Those tools add up a function's
 * inclusive time from the calls into it, so a call to itself carries none. */
#include <inttypes.h>

#include "util/text.h"
#include "write/write.h"

/* Each name is written as "(number) name" once, and by its number after that. */
struct names {
	struct strings known;
	FILE *out;
};

static void put_name(struct names *names, const char *key, const char *name)
{
	size_t before = names->known.all.n;
	uint32_t number = strings_number(&names->known, *name ? name : "???");
	fprintf(names->out, "%s=(%" PRIu32 ")", key, number + 1);
	if (number == before) {
		fputc(' ', names->out);
		put_visible(names->out, *name ? name : "???");
	}
	fputc('\n', names->out);
}

enum { OBJECTS, FILES, FUNCTIONS, KINDS };

/* callgrind_annotate tells functions apart by file and name alone, so the file includes the
 * module's name. */
static void put_function(struct names *names, const char *const keys[KINDS],
			 const struct profrec *f)
{
	const char *source = f->nl ? f->nl->source : "", *module = base_name(f->module->path);
	char *file = mem_printf(*module ? "[%s]%s" : "%s%s", module, source);
	put_name(&names[OBJECTS], keys[OBJECTS], f->module->path);
	put_name(&names[FILES], keys[FILES], file);
	put_name(&names[FUNCTIONS], keys[FUNCTIONS], f->name);
	free(file);
}

static void put_header(FILE *out, const struct report *r)
{
	const struct profile *p = r->profile;
	bool ns = profile_is_time(p) && p->scale == NS_PER_SECOND;
	const char *event = ns ? "ns" : p->flags & PROF_HAS_TRACE ? "Cycles" : "Count";
	fputs("# callgrind format\nversion: 1\ncreator: prof " PROF_VERSION "\ncmd: ", out);
	put_visible(out, p->command           ? p->command
			 : p->catalog.program ? p->catalog.program->path
					      : "unknown");
	fprintf(out, "\npositions: line\nevent: %s : ", event);
	if (p->scale > 1)
		fprintf(out, "1/%" PRIu64 " ", p->scale);
	put_visible(out, p->unit);
	fprintf(out, "\nevents: %s\nsummary: %" PRIu64 "\n", event, r->all.weight);
}

void write_callgrind(FILE *out, const struct report *r)
{
	static const char *const own[KINDS] = {"ob", "fl", "fn"}, *const called[KINDS] = {
									  "cob", "cfi", "cfn"};
	struct names names[KINDS] = {{.out = out}, {.out = out}, {.out = out}};
	struct keyed *edges = mem_zero(r->edges.n, sizeof *edges);
	for (size_t i = 0; i < r->edges.n; i++)
		edges[i] = (struct keyed){r->edges.at[i].caller, i};
	sort_keyed(edges, r->edges.n);

	put_header(out, r);
	static const struct module nowhere = {.path = ""};
	const struct profrec unknown = {MARKER_UNKNOWN, &nowhere, .function = NO_FUNCTION};
	for (size_t i = 0, next = 0; i <= r->functions.n; i++) {
		const struct profrec *f = i < r->functions.n ? &r->functions.at[i] : &unknown;
		if (!f->self.weight && !(next < r->edges.n && edges[next].key == f->function))
			continue;
		fputc('\n', out);
		put_function(names, own, f);
		fprintf(out, "0 %" PRIu64 "\n", f->self.weight);
		for (; next < r->edges.n && edges[next].key == f->function; next++) {
			const struct edge *e = &r->edges.at[edges[next].value];
			put_function(names, called, &r->functions.at[e->callee]);
			/* The format needs a count; a call that only stacks saw happened at least
			 * once. */
			fprintf(out, "calls=%" PRIu64 " 0\n0 %" PRIu64 "\n", MAX(e->calls, 1),
				e->caller == e->callee ? 0 : e->total);
		}
	}
	for (size_t i = 0; i < KINDS; i++)
		strings_destroy(&names[i].known);
	free(edges);
}
