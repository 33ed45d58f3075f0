/* The header of a perf.data, its table of events, and the "features" after its records.
 *
 *	"PERFILE2"; u64 header size (16 in pipe mode, which ends here); u64 size of an event;
 *	(u64 offset, u64 size) of the events, the records and an unused table; 256 feature bits */
#include <elf.h>
#include <inttypes.h>
#include <time.h>

#include "read/perf/data.h"
#include "util/text.h"

enum { PIPE_HEADER_BYTES = 16, HEADER_BYTES = 104, FIRST_ATTR_BYTES = 64, SECTION_BYTES = 16 };
enum {
	LIMIT_EVENTS = 4096,
	DEFAULT_MAX_CHAIN = 127,
	UPDATE_NAME = 2,
	MISC_BUILD_ID_SIZE = 1 << 15
};
enum { ATTR_INHERIT = 1, ATTR_FREQ = 10, ATTR_SAMPLE_ID_ALL = 18, ATTR_USE_CLOCKID = 25 };
enum {
	FEATURE_BUILD_ID = 2,
	FEATURE_ARCH = 6,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_STAT = 19,
	FEATURE_CLOCK_DATA = 29,
};

void perf_header_destroy(struct perf_header *h)
{
	free(h->events.at);
	map_destroy(&h->by_id);
}

/* ---- Events ---- */

/* For a file that was cut before the names that perf stores. */
static const char *usual_name(struct profile *p, uint32_t type, uint64_t config)
{
	static const char *const names[][7] = {
		[PERF_TYPE_HARDWARE] = {"cycles", "instructions", "cache-references",
					"cache-misses", "branches", "branch-misses", "bus-cycles"},
		[PERF_TYPE_SOFTWARE] = {"cpu-clock", "task-clock", "page-faults",
					"context-switches", "cpu-migrations", "minor-faults",
					"major-faults"},
	};
	if (type < COUNT_OF(names) && config < COUNT_OF(names[0]))
		return names[type][config];
	return arena_printf(&p->arena, "event-%" PRIu32 "-%#" PRIx64, type, config);
}

/* A big-endian compiler fills a word's bit-fields from the top. */
static bool has_flag(const struct cursor *c, uint64_t flags, unsigned bit)
{
	return flags >> (c->big_endian ? 63 - bit : bit) & 1;
}

/* Fields past the end of an old, shorter attr read as zero, which is what they mean. */
static struct perf_event decode_attr(struct profile *p, struct cursor c)
{
	uint32_t type = cur_u32(&c);
	cur_u32(&c);
	uint64_t config = cur_u64(&c);
	/* The upper half then says which kind of core. */
	bool is_hybrid = (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE) && config >> 32;
	struct perf_event event = {
		.name = usual_name(p, type, is_hybrid ? (uint32_t)config : config),
		.period = cur_u64(&c)};
	event.hybrid_config = is_hybrid ? ((uint64_t)type << 32 | (uint32_t)config) + 1 : 0;
	event.layout.sample_type = cur_u64(&c);
	event.layout.read_format = cur_u64(&c);
	uint64_t flags = cur_u64(&c);
	cur_seek(&c, 72);
	event.layout.branch_sample_type = cur_u64(&c);
	event.layout.regs_user = cur_u64(&c);
	cur_u32(&c);
	event.monotonic = cur_u32(&c) == CLOCK_MONOTONIC && has_flag(&c, flags, ATTR_USE_CLOCKID);
	cur_seek(&c, 108);
	event.max_chain = cur_u16(&c);
	if (!event.max_chain)
		event.max_chain = DEFAULT_MAX_CHAIN;

	event.layout.sample_id_all = has_flag(&c, flags, ATTR_SAMPLE_ID_ALL);
	event.is_inherited = has_flag(&c, flags, ATTR_INHERIT);
	event.is_clock = type == PERF_TYPE_SOFTWARE && config <= PERF_COUNT_SW_TASK_CLOCK;
	event.is_dummy = type == PERF_TYPE_SOFTWARE && config == PERF_COUNT_SW_DUMMY;
	/* The kernel turns a clock's frequency into a period; for other events it keeps adjusting.
	 */
	if (has_flag(&c, flags, ATTR_FREQ))
		event.period = event.is_clock && event.period ? NS_PER_SECOND / event.period : 0;
	return event;
}

static bool add_event(struct perf_header *h, struct cursor attr, struct cursor ids,
		      uint64_t file_off)
{
	struct profile *p = h->tasks->profile;
	if (attr.size < FIRST_ATTR_BYTES)
		return malformed(h->file, file_off, p->error,
				 "an event's description is too short");
	if (h->events.n == LIMIT_EVENTS)
		return malformed(h->file, file_off, p->error, "more than the limit of %d events",
				 LIMIT_EVENTS);
	vec_push(h->events, decode_attr(p, attr));
	while (cur_left(&ids) >= 8)
		*map_slot(&h->by_id, cur_u64(&ids), 0) = (uint32_t)h->events.n;
	return true;
}

/* The bytes that an (offset, size) pair at c points to, in memory that the caller frees. */
static uint8_t *load_section(const struct perf_header *h, struct cursor *c, struct cursor *section,
			     struct error *e)
{
	uint64_t offset = cur_u64(c), size = cur_u64(c);
	uint8_t *bytes = file_load(h->file, offset, size, e);
	*section = cur_make(bytes, bytes ? size : 0, h->big_endian);
	return bytes;
}

static bool read_events(struct perf_header *h, struct cursor *header, uint64_t each)
{
	struct error *e = h->tasks->profile->error;
	if (each < FIRST_ATTR_BYTES + SECTION_BYTES)
		return malformed(h->file, 16, e, "an event's description is too short");
	struct cursor table, ids;
	uint8_t *bytes = load_section(h, header, &table, e);
	for (uint64_t id_bytes = 0; !e->status && cur_left(&table) >= each;) {
		struct cursor attr = cur_part(&table, each - SECTION_BYTES);
		uint8_t *loaded = load_section(h, &table, &ids, e);
		id_bytes += ids.size;
		if (id_bytes > h->file->size)
			file_fault(h->file, 24, e, "the events' lists of ids overlap");
		else if (loaded)
			add_event(h, attr, ids, 24);
		free(loaded);
	}
	free(bytes);
	return !e->status;
}

/* ---- Features. A damaged one leaves its cursor failed. ---- */

/* A u32 size, and a string padded to it. */
static const char *sized_string(struct cursor *c)
{
	struct cursor part = cur_part(c, cur_u32(c));
	const char *text = cur_string(&part);
	c->failed |= cur_failed(&part);
	return text;
}

static bool read_build_id(struct perf_header *h, const struct perf_record *r)
{
	struct cursor c = perf_body(r);
	struct identity id = {0};
	cur_u32(&c);
	cur_copy(&c, id.build_id, 20);
	uint8_t size = cur_u8(&c);
	id.build_id_size = r->misc & MISC_BUILD_ID_SIZE ? MIN(size, 20) : 20;
	memset(id.build_id + id.build_id_size, 0, 20 - id.build_id_size);
	cur_bytes(&c, 3);
	const char *path = cur_string(&c);
	unsigned mode = r->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	/* The kernel is listed under the path of its ELF file, if perf found one. */
	if (mode == PERF_RECORD_MISC_KERNEL && path[0] == '/' && !strstr(base_name(path), ".ko"))
		path = PERF_KERNEL;
	if (mode <= PERF_RECORD_MISC_USER)
		perf_tasks_identify(h->tasks, path, &id);
	return !cur_failed(&c);
}

static void read_build_ids(struct perf_header *h, struct cursor *c)
{
	while (cur_left(c)) {
		const uint8_t *head = cur_bytes(c, PERF_RECORD_HEAD);
		if (!head)
			return;
		struct perf_record r = perf_record_at(head, c->big_endian);
		if (!cur_bytes(c, r.size - (uint64_t)PERF_RECORD_HEAD) || !read_build_id(h, &r))
			c->failed = true;
	}
}

static void read_event_names(struct perf_header *h, struct cursor *c)
{
	uint32_t count = cur_u32(c), attr_bytes = cur_u32(c);
	for (size_t i = 0; i < MIN(count, h->events.n); i++) {
		cur_bytes(c, attr_bytes);
		uint64_t nids = cur_u32(c);
		const char *name = sized_string(c);
		cur_bytes(c, 8 * nids);
		if (*name)
			h->events.at[i].name = profile_string(h->tasks->profile, name);
	}
}

/* The stored command is perf's own, which says nothing without its arguments. */
static void read_command(const struct perf_header *h, struct cursor *c)
{
	char command[4096] = "";
	uint32_t count = cur_u32(c);
	for (size_t used = 0; count && used + 1 < sizeof command && !cur_failed(c);
	     count--, used = strlen(command))
		snprintf(command + used, sizeof command - used, "%s%s", used ? " " : "",
			 sized_string(c));
	if (h->keep_command)
		profile_set_command(h->tasks->profile, command);
}

static void read_clock(struct perf_header *h, struct cursor *c)
{
	cur_u32(c);
	uint32_t clock = cur_u32(c);
	h->start_unix_ns = cur_u64(c);
	uint64_t start_ns = cur_u64(c);
	if (clock == CLOCK_MONOTONIC)
		profile_set_boot_time(h->tasks->profile, h->start_unix_ns - start_ns);
}

static unsigned machine_named(const char *arch)
{
	if (strcmp(arch, "x86_64") == 0 || (arch[0] == 'i' && ends_with(arch, "86")))
		return EM_X86_64;
	return strcmp(arch, "aarch64") == 0 || strcmp(arch, "arm64") == 0 ? EM_AARCH64 : EM_NONE;
}

static bool read_feature(struct perf_header *h, uint64_t feature, struct cursor c,
			 uint64_t file_off)
{
	struct profile *p = h->tasks->profile;
	if (feature == FEATURE_STAT)
		return fail(p->error, STATUS_MALFORMED,
			    "%s: perf stat's counts are not supported: they hold no samples",
			    h->file->path);
	if (feature == FEATURE_BUILD_ID)
		read_build_ids(h, &c);
	else if (feature == FEATURE_ARCH)
		h->tasks->machine = machine_named(sized_string(&c));
	else if (feature == FEATURE_CMDLINE)
		read_command(h, &c);
	else if (feature == FEATURE_EVENT_DESC)
		read_event_names(h, &c);
	else if (feature == FEATURE_CLOCK_DATA)
		read_clock(h, &c);
	return !cur_failed(&c) ||
	       malformed(h->file, file_off, p->error, "feature %" PRIu64 " is damaged", feature);
}

/* After the records stands an (offset, size) pair for each feature bit that is set. */
static bool read_features(struct perf_header *h, uint64_t bits)
{
	uint8_t pairs[64 * SECTION_BYTES];
	struct cursor table =
		cur_make(pairs, SECTION_BYTES * (size_t)__builtin_popcountll(bits), h->big_endian);
	struct error missing = {0};
	bool ok = true;
	file_read(h->file, h->data_end, pairs, table.size, &missing);
	for (; ok && bits && !missing.status; bits &= bits - 1) {
		struct cursor section;
		uint8_t *bytes = load_section(h, &table, &section, &missing);
		ok = !bytes ||
		     read_feature(h, (unsigned)__builtin_ctzll(bits), section, h->data_end);
		free(bytes);
	}
	h->cut |= missing.status != STATUS_OK;
	return ok;
}

bool perf_header_read(struct perf_header *h)
{
	const struct file *f = h->file;
	struct error *e = h->tasks->profile->error;
	uint8_t bytes[HEADER_BYTES] = {0};
	if (!file_read(f, 0, bytes, MIN(f->size, sizeof bytes), e))
		return false;
	h->big_endian = memcmp(bytes, "2ELIFREP", 8) == 0;
	if (memcmp(bytes, "PERFFILE", 8) == 0 || memcmp(bytes, "ELIFFREP", 8) == 0)
		return malformed(
			f, 0, e,
			"this is version 1 of perf.data, from before Linux 3.4; only version 2 is supported");
	if (!h->big_endian && memcmp(bytes, "PERFILE2", 8) != 0)
		return malformed(f, 0, e,
				 "only version 2 of perf.data is supported, and this is not it");
	struct cursor c = cur_make(bytes, sizeof bytes, h->big_endian);
	cur_u64(&c);
	uint64_t size = cur_u64(&c);
	h->data_off = size;
	h->data_end = f->size;
	if (size > f->size || (size != PIPE_HEADER_BYTES && size < HEADER_BYTES))
		return malformed(f, 8, e, "the header is cut short or damaged");
	if (size == PIPE_HEADER_BYTES)
		return true;

	if (!read_events(h, &c, cur_u64(&c)))
		return false;
	h->data_off = cur_u64(&c);
	size = cur_u64(&c);
	if (h->data_off > f->size || h->data_off < HEADER_BYTES)
		return malformed(f, 40, e, "the records are said to start outside the file");
	/* perf fills in the size only when it ends in good order. */
	h->cut = !size || size > f->size - h->data_off;
	if (h->cut)
		return true;
	h->data_end = h->data_off + size;
	cur_bytes(&c, SECTION_BYTES);
	return read_features(h, cur_u64(&c));
}

bool perf_header_follow(struct perf_header *h, const struct perf_record *r, uint64_t file_off)
{
	struct profile *p = h->tasks->profile;
	struct cursor c = perf_body(r);
	if (r->type == RECORD_ATTR) {
		struct cursor size = c;
		cur_u32(&size);
		struct cursor attr = cur_part(&c, cur_u32(&size));
		return add_event(h, attr, c, file_off);
	}
	if (r->type == RECORD_FEATURE) {
		uint64_t feature = cur_u64(&c);
		return read_feature(h, feature, c, file_off);
	}
	if (r->type == RECORD_EVENT_UPDATE && cur_u64(&c) == UPDATE_NAME) {
		uint32_t event = map_get(&h->by_id, cur_u64(&c), 0);
		const char *name = cur_string(&c);
		if (event && *name)
			h->events.at[event - 1].name = profile_string(p, name);
	}
	return r->type != RECORD_BUILD_ID || read_build_id(h, r) ||
	       malformed(h->file, file_off, p->error, "a build id record is damaged");
}
