/* --format=callgrind, version 1, for KCachegrind and callgrind_annotate.
 *
 * A call's cost is its measured inclusive time: 0 without stacks. Those tools add up a function's
 * inclusive time from the calls into it, so a call to itself carries none. */
#include <inttypes.h>

#include "util/text.h"
#include "write/write.h"

/* Writes before, and then the number. There can be millions of lines, so printf is spared. */
static void put_count(FILE *out, const char *before, uint64_t value)
{
	char digits[NUMBER_MAX];
	fputs_unlocked(before, out);
	fwrite_unlocked(digits, 1, (size_t)format_count(digits, value), out);
}

/* new_name is NULL if the number has been used before. */
static void put_numbered(FILE *out, const char *key, uint32_t number, const char *new_name)
{
	fputs_unlocked(key, out);
	put_count(out, "=(", number);
	fputs_unlocked(new_name ? ") " : ")", out);
	if (new_name)
		put_visible(out, new_name);
	putc_unlocked('\n', out);
}

enum { OBJECTS, FILES, FUNCTIONS, KINDS };

struct exporter {
	const struct report *report;
	FILE *out;
	struct strings names[KINDS];
	uint32_t (*numbers)[KINDS];   /* by function: of its names, once they are written */
	const struct location **home; /* by function: its first line in its own file, or NULL */
	const char *file; /* of the lines being written; NULL if the function has no known file */
};

/* Each name is written as "(number) name" once, and by its number after that. Returns the number,
 * from 1. */
static uint32_t put_name(struct exporter *x, int kind, const char *key, const char *name)
{
	name = *name ? name : "???";
	size_t before = x->names[kind].all.n;
	uint32_t number = strings_number(&x->names[kind], name);
	put_numbered(x->out, key, number + 1, number == before ? name : NULL);
	return number + 1;
}

/* callgrind_annotate tells functions apart by file and name alone, so where the file is not known,
 * what stands for it includes the module's name. */
static uint32_t put_file(struct exporter *x, const char *key, const struct profrec *f,
			 const char *file)
{
	const char *source = f->nl ? f->nl->source : "", *module = base_name(f->module->path);
	char *made_up = mem_printf(*module ? "[%s]%s" : "%s%s", module, source);
	uint32_t number = put_name(x, FILES, key, file ? file : made_up);
	free(made_up);
	return number;
}

static struct location home_of(const struct exporter *x, uint32_t function)
{
	return function != NO_FUNCTION && x->home[function] ? *x->home[function]
							    : (struct location){0};
}

static void put_function(struct exporter *x, const char *const keys[KINDS], const struct profrec *f)
{
	uint32_t *numbers = x->numbers[MIN(f->function, x->report->functions.n)];
	if (numbers[FUNCTIONS]) {
		for (int kind = 0; kind < KINDS; kind++)
			put_numbered(x->out, keys[kind], numbers[kind], NULL);
		return;
	}
	numbers[OBJECTS] = put_name(x, OBJECTS, keys[OBJECTS], f->module->path);
	numbers[FILES] = put_file(x, keys[FILES], f, home_of(x, f->function).file);
	numbers[FUNCTIONS] = put_name(x, FUNCTIONS, keys[FUNCTIONS], f->name);
}

static void find_homes(struct exporter *x)
{
	x->home = mem_zero(x->report->functions.n, sizeof(struct location *));
	vec_each (location, x->report->locations) {
		const struct location **home = &x->home[location->function];
		if (location->file &&
		    (!*home || ((*home)->is_inlined && !location->is_inlined) ||
		     ((*home)->file == location->file && location->line < (*home)->line)))
			*home = location;
	}
}

static void put_call(struct exporter *x, const struct edge *e, uint32_t line)
{
	static const char *const called[KINDS] = {"cob", "cfi", "cfn"};
	/* callgrind_annotate shows a call only beside a line that has a cost. */
	put_count(x->out, "", line);
	fputs_unlocked(" 0\n", x->out);
	put_function(x, called, &x->report->functions.at[e->callee]);
	/* The format needs a count; a call that only stacks saw happened at least once. */
	put_count(x->out, "calls=", MAX(e->calls, 1));
	put_count(x->out, " ", home_of(x, e->callee).line);
	put_count(x->out, "\n", line);
	put_count(x->out, " ", e->caller == e->callee ? 0 : e->total);
	putc_unlocked('\n', x->out);
}

static void put_header(FILE *out, const struct report *r)
{
	const struct profile *p = r->profile;
	bool ns = report_is_time(r) && r->measure->scale == NS_PER_SECOND;
	const char *event = ns ? "ns" : p->flags & PROF_HAS_TRACE ? "Cycles" : "Count";
	fputs("# callgrind format\nversion: 1\ncreator: prof " PROF_VERSION "\ncmd: ", out);
	put_visible(out, p->command           ? p->command
			 : p->catalog.program ? p->catalog.program->path
					      : "unknown");
	/* Without this, what was sampled would read back as exact. */
	if (r->measure->period && r->all.samples)
		fprintf(out, "\ndesc: Period: %" PRIu64, r->measure->period);
	else if (!report_is_exact(r))
		fprintf(out, "\ndesc: Mean period: %" PRIu64,
			r->measure->period ? r->measure->period
					   : MAX(r->all.weight / MAX(r->all.samples, 1), 1));
	fprintf(out, "\npositions: line\nevent: %s : ", event);
	if (r->measure->scale > 1)
		fprintf(out, "1/%" PRIu64 " ", r->measure->scale);
	put_visible(out, r->measure->unit);
	fprintf(out, "\nevents: %s\nsummary: %" PRIu64 "\n", event, r->all.weight);
}

/* What is to be written, sorted by function. A value is the index of a location that has a cost, or
 * the number of locations plus the index of an edge. */
static struct keyed *list_items(const struct report *r, const uint64_t *costs, size_t *n)
{
	struct keyed *items = mem_zero(r->locations.n + r->edges.n, sizeof *items);
	for (size_t i = 0; i < r->locations.n; i++)
		if (costs[i])
			items[(*n)++] = (struct keyed){r->locations.at[i].function, i};
	for (size_t i = 0; i < r->edges.n; i++)
		items[(*n)++] = (struct keyed){r->edges.at[i].caller, r->locations.n + i};
	sort_keyed(items, *n);
	return items;
}

void write_callgrind(FILE *out, const struct report *r)
{
	static const char *const own[KINDS] = {"ob", "fl", "fn"};
	const struct profrec unknown = {MARKER_UNKNOWN, &no_module, .function = NO_FUNCTION};
	struct exporter x = {r, .out = out};
	x.numbers = mem_zero(r->functions.n + 1, sizeof *x.numbers);
	find_homes(&x);
	uint64_t *costs = mem_zero(r->locations.n, sizeof *costs);
	vec_each (path, r->paths)
		costs[path->location] += path->weight;
	size_t n = 0;
	struct keyed *items = list_items(r, costs, &n);

	put_header(out, r);
	for (const struct keyed *item = items; item < items + n; item++) {
		const struct profrec *f =
			item->key == NO_FUNCTION ? &unknown : &r->functions.at[item->key];
		const struct edge *e = item->value < r->locations.n
					       ? NULL
					       : &r->edges.at[item->value - r->locations.n];
		uint64_t index = e ? e->location : item->value;
		struct location location =
			index == NO_FUNCTION ? (struct location){0} : r->locations.at[index];
		if (item == items || item->key != item[-1].key) {
			fputc('\n', out);
			put_function(&x, own, f);
			x.file = home_of(&x, f->function).file;
		}
		const char *file = location.file ? location.file : home_of(&x, f->function).file;
		if (file != x.file)
			put_file(&x, "fi", f, x.file = file);
		if (e)
			put_call(&x, e, location.line);
		else
			fprintf(out, "%" PRIu32 " %" PRIu64 "\n", location.line, costs[index]);
	}
	for (size_t i = 0; i < KINDS; i++)
		strings_destroy(&x.names[i]);
	free_all(items, costs, x.numbers, x.home);
}
