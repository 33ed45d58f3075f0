/* --format=pprof: the gzipped Profile message of pprof's profile.proto.
 *
 * There is a location for each line of a function. Time is given by stack and thread; calls are
 * given by arc, as stacks of two frames, so pprof's flat figure for them is exact. */
#include <zlib.h>

#include "write/fields.h"
#include "write/write.h"

/* Field numbers. */
enum {
	SAMPLE_TYPE = 1,
	SAMPLE,
	MAPPING,
	LOCATION,
	FUNCTION,
	STRING_TABLE,
	PERIOD_TYPE = 11,
	PERIOD,
	COMMENT,
	DEFAULT_SAMPLE_TYPE
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum {
	MAPPING_ID = 1,
	MAPPING_START,
	MAPPING_LIMIT,
	MAPPING_OFFSET,
	MAPPING_FILE,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };

enum { WIRE_VARINT = 0, WIRE_BYTES = 2, MAX_VARINT_BYTES = 10, BLOCK_BYTES = 65536 };
/* Each module is shown at addresses of its own, since a profile may cover many processes. */
enum { MODULE_SHIFT = 44 };

typedef VEC(uint8_t) message;

struct encoder {
	const struct report *report;
	FILE *out;
	z_stream gzip;
	message profile;    /* what has yet to be compressed */
	message part, list; /* emptied as they are nested */
	struct strings strings;
	struct map mapped;  /* the modules that have a mapping */
	struct map written; /* the id of each function in each file */
	bool is_time;
};

static inline void put_varint(message *m, uint64_t value)
{
	vec_reserve(*m, MAX_VARINT_BYTES);
	uint8_t *at = m->at + m->n;
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	m->n = (size_t)(at - m->at);
}

static void put_number(message *m, unsigned field, uint64_t value)
{
	put_varint(m, field << 3 | WIRE_VARINT);
	put_varint(m, value);
}

static void put_bytes(message *m, unsigned field, const void *bytes, size_t n)
{
	put_varint(m, field << 3 | WIRE_BYTES);
	put_varint(m, n);
	vec_reserve(*m, n);
	if (n)
		memcpy(m->at + m->n, bytes, n);
	m->n += n;
}

static void nest(message *m, unsigned field, message *inner)
{
	put_bytes(m, field, inner->at, inner->n);
	inner->n = 0;
}

/* Compresses and writes e->profile, and empties it. flush is Z_NO_FLUSH, or at the end Z_FINISH. */
static void put_gzipped(struct encoder *e, int flush)
{
	if (e->profile.n > UINT32_MAX)
		mem_exhausted();
	e->gzip.next_in = e->profile.at;
	e->gzip.avail_in = (uInt)e->profile.n;
	uint8_t block[BLOCK_BYTES];
	do {
		e->gzip.next_out = block;
		e->gzip.avail_out = sizeof block;
		deflate(&e->gzip, flush);
		fwrite(block, 1, sizeof block - e->gzip.avail_out, e->out);
	} while (!e->gzip.avail_out);
	e->profile.n = 0;
}

/* A protobuf string must be UTF-8. */
static void put_string(struct encoder *e, message *m, unsigned field, const char *text)
{
	char *visible = visible_copy(text);
	put_number(m, field, strings_number(&e->strings, visible));
	free(visible);
}

static void put_type(struct encoder *e, unsigned field, const char *name, const char *unit)
{
	put_string(e, &e->part, TYPE_NAME, name);
	put_string(e, &e->part, TYPE_UNIT, unit);
	nest(&e->profile, field, &e->part);
}

/* Nanoseconds, or whole counts. */
static uint64_t value_of(const struct encoder *e, uint64_t weight)
{
	long double per_unit = e->is_time ? 1e9L : 1;
	return (uint64_t)MIN(weight * per_unit / e->report->measure->scale + 0.5L,
			     (long double)INT64_MAX);
}

/* The sample types of a heap profile: pprof's usual four, and the peak if that is shown. */
static const enum measure_id heap_types[] = {MEASURE_ALLOCATIONS, MEASURE_ALLOCATED_BYTES,
					     MEASURE_LIVE_BLOCKS, MEASURE_LIVE_BYTES,
					     MEASURE_PEAK_BYTES};

static size_t count_heap_types(const struct report *r)
{
	if (!(r->selection->flags & PROF_HAS_HELD))
		return 2;
	return COUNT_OF(heap_types) - (r->selection->shown_id != MEASURE_PEAK_BYTES);
}

static void put_heap_types(struct encoder *e)
{
	for (size_t i = 0; i < count_heap_types(e->report); i++) {
		const struct measure *m = &empty_measures[heap_types[i]];
		put_type(e, SAMPLE_TYPE, m->name, measure_is_bytes(m) ? "bytes" : "count");
	}
	put_type(e, PERIOD_TYPE, "space", "bytes");
}

static void put_types(struct encoder *e)
{
	const char *name = e->report->measure->name, *unit = e->is_time ? "nanoseconds" : "count";
	put_type(e, SAMPLE_TYPE, "samples", "count");
	put_type(e, SAMPLE_TYPE, "calls", "count");
	put_type(e, SAMPLE_TYPE, name, unit);
	put_type(e, PERIOD_TYPE, name, unit);
	put_number(&e->profile, PERIOD, MAX(value_of(e, e->report->measure->period), 1));
}

static void put_label(struct encoder *e, const char *key, const char *text)
{
	if (!text || !*text)
		return;
	put_string(e, &e->list, LABEL_KEY, key);
	put_string(e, &e->list, LABEL_TEXT, text);
	nest(&e->part, SAMPLE_LABEL, &e->list);
}

static void put_id(struct encoder *e, const char *key, uint64_t task)
{
	if (task == PROF_NONE)
		return;
	put_string(e, &e->list, LABEL_KEY, key);
	put_number(&e->list, LABEL_NUMBER, prof_task_id(task));
	nest(&e->part, SAMPLE_LABEL, &e->list);
}

/* The sample's locations, innermost first, are in e->list. */
static void put_sample(struct encoder *e, const uint64_t *values, size_t n, context_id context)
{
	nest(&e->part, SAMPLE_LOCATIONS, &e->list);
	for (size_t i = 0; i < n; i++)
		put_varint(&e->list, MIN(values[i], INT64_MAX));
	nest(&e->part, SAMPLE_VALUES, &e->list);
	const struct profile *p = e->report->profile;
	const struct context *who = &p->contexts.at[context];
	put_label(e, "thread", profile_thread_name(p, who->tid));
	put_label(e, "process", profile_process_name(p, who->pid));
	put_label(e, "state", who->state);
	put_id(e, "tid", who->tid);
	put_id(e, "pid", who->pid);
	nest(&e->profile, SAMPLE, &e->part);
	if (e->profile.n >= BLOCK_BYTES)
		put_gzipped(e, Z_NO_FLUSH);
}

static void put_locations(struct encoder *e, stack_id stack)
{
	const struct report *r = e->report;
	for (uint32_t at = r->path_of[stack]; at != NO_FUNCTION; at = r->paths.at[at].caller)
		put_varint(&e->list, r->paths.at[at].location + 1);
}

/* A sample has one value; pprof adds up those of one stack. */
static void put_heap_samples(struct encoder *e)
{
	size_t n = count_heap_types(e->report);
	for (size_t i = 0; i < n; i++) {
		vec_each (t, e->report->selection->measures[heap_types[i]].tallies) {
			uint64_t values[COUNT_OF(heap_types)] = {0};
			values[i] = t->cost.weight;
			put_locations(e, t->stack);
			put_sample(e, values, n, t->context);
		}
	}
}

static void put_samples(struct encoder *e)
{
	const struct report *r = e->report;
	vec_each (t, r->measure->tallies) {
		if (!t->cost.weight)
			continue;
		put_locations(e, t->stack);
		put_sample(e, (uint64_t[]){t->cost.samples, 0, value_of(e, t->cost.weight)}, 3,
			   t->context);
	}
	vec_each (edge, r->edges) {
		if (!edge->calls)
			continue;
		put_varint(&e->list, edge->callee + 1);
		if (edge->caller != NO_FUNCTION)
			put_varint(&e->list, edge->location + 1);
		put_sample(e, (uint64_t[]){0, edge->calls, 0}, 3, 0);
	}
}

static uint64_t module_base(const struct module *m)
{
	return (uint64_t)m->id << MODULE_SHIFT;
}

/* So that address - start + offset is the function's place in the file, where that is known. */
static uint64_t file_offset(const struct module *m, uint64_t link_addr)
{
	const struct segment *s = find_among(each, m->layout.segments, m->layout.nsegments,
					     link_addr - each->addr < each->file_size);
	return s ? link_addr - s->addr + s->file_off : link_addr;
}

static void put_mapping(struct encoder *e, const struct module *m)
{
	if ((*map_slot(&e->mapped, m->id, 0))++)
		return;
	char hex[2 * PROF_BUILD_ID_MAX + 1];
	identity_hex(module_identity(m), hex);
	put_number(&e->part, MAPPING_ID, m->id);
	put_number(&e->part, MAPPING_START, module_base(m));
	put_number(&e->part, MAPPING_LIMIT, module_base(m) + (1ULL << MODULE_SHIFT));
	put_string(e, &e->part, MAPPING_FILE, m->path);
	put_string(e, &e->part, MAPPING_BUILD_ID, hex);
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_LINES; field++)
		put_number(&e->part, field, true);
	nest(&e->profile, MAPPING, &e->part);
}

/* A function has one file, so what it has inlined from another is a function of the same name. */
static uint32_t put_function(struct encoder *e, const struct profrec *f, const char *file)
{
	const struct module *m = f->module;
	uint32_t *slot = map_slot(&e->written, f->function, (uintptr_t)file);
	if (*slot)
		return *slot;
	uint32_t id = *slot = (uint32_t)e->written.n;
	put_number(&e->part, FUNCTION_ID, id);
	put_string(e, &e->part, FUNCTION_NAME, f->name);
	/* With no system name pprof leaves a name alone; otherwise it would cut <system> away. */
	if (f->nl && m->kind == MODULE_FILE)
		put_string(e, &e->part, FUNCTION_SYSTEM_NAME, f->nl->name);
	put_string(e, &e->part, FUNCTION_FILE, file ? file : f->nl ? f->nl->source : "");
	nest(&e->profile, FUNCTION, &e->part);
	return id;
}

static void put_location(struct encoder *e, const struct location *location)
{
	const struct profrec *f = &e->report->functions.at[location->function];
	const struct module *m = f->module;
	uint64_t function = put_function(e, f, location->file),
		 id = (uint64_t)(location - e->report->locations.at) + 1;
	put_number(&e->part, LOCATION_ID, id);
	put_number(&e->part, LOCATION_MAPPING, m->id);
	uint64_t offset =
		m->kind == MODULE_FILE ? file_offset(m, profrec_address(f)) : f->function + 1;
	put_number(&e->part, LOCATION_ADDRESS, module_base(m) + offset % (1ULL << MODULE_SHIFT));
	put_number(&e->list, LINE_FUNCTION, function);
	put_number(&e->list, LINE_NUMBER, location->line);
	nest(&e->part, LOCATION_LINE, &e->list);
	nest(&e->profile, LOCATION, &e->part);
}

void write_pprof(FILE *out, const struct report *r)
{
	struct encoder e = {.report = r, .out = out, .is_time = report_is_time(r)};
	enum { GZIP_WINDOW_BITS = 15 + 16, MEMORY_LEVEL = 8 };
	if (deflateInit2(&e.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		mem_exhausted();
	strings_add(&e.strings, "");
	(measure_is_heap(r->measure) ? put_heap_types : put_types)(&e);
	put_string(&e, &e.profile, DEFAULT_SAMPLE_TYPE, r->measure->name);
	if (r->profile->command)
		put_string(&e, &e.profile, COMMENT, r->profile->command);
	(measure_is_heap(r->measure) ? put_heap_samples : put_samples)(&e);
	/* The first mapping is taken for the program's. */
	if (r->profile->catalog.program)
		put_mapping(&e, r->profile->catalog.program);
	vec_each (f, r->functions)
		put_mapping(&e, f->module);
	vec_each (location, r->locations)
		put_location(&e, location);
	vec_each (text, e.strings.all)
		put_bytes(&e.profile, STRING_TABLE, *text, strlen(*text));
	put_gzipped(&e, Z_FINISH);
	deflateEnd(&e.gzip);
	free_all(e.profile.at, e.part.at, e.list.at);
	maps_destroy(&e.mapped, &e.written);
	strings_destroy(&e.strings);
}
