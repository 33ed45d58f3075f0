/* perf.data: walks the records, inflating those of perf record -z, and charges the samples of each
 * event. doc/formats.md says what is supported. */
#include <inttypes.h>
#include <zstd.h>

#include "read/jit/jit.h"
#include "read/perf/data.h"
#include "read/read.h"
#include "util/stream.h"
#include "util/text.h"

enum {
	INFLATED_BYTES = 1 << 18, /* more than the largest record */
	LIMIT_INFLATION = 10000,  /* times the compressed bytes, beyond a first allowance */
	FIRST_ALLOWANCE = 1 << 24,
	MISC_LOST_BY_FILTER = 1 << 15,
};

struct reader {
	struct profile *profile;
	event_id first_event, end_event; /* in the profile; 0 until the first sample */
	uint64_t first_ns, last_ns;      /* the times of the samples, of any event; or 0 */
	struct perf_header header;
	struct perf_tasks tasks;
	struct perf_queue queue;
	struct perf_deferred deferred;
	uint64_t file_off;    /* of the record in hand */
	uint64_t lost[2];     /* as the kernel told it, and as perf summed it up afterwards */
	VEC(uint64_t) counts; /* of group members, as last read */
	struct map count_by_id;

	ZSTD_DStream *inflater;
	ZSTD_outBuffer inflated;
	uint64_t allowance;
};

bool perf_probe(const struct input *in)
{
	return !memcmp(in->head, "PERFILE2", 8) || !memcmp(in->head, "2ELIFREP", 8) ||
	       !memcmp(in->head, "PERFFILE", 8) || !memcmp(in->head, "ELIFFREP", 8);
}

/* ---- Events ---- */

/* A hybrid machine has an event for each kind of core: "cpu_atom/cycles/u" is a "cycles:u". */
static const char *name_on_any_core(struct profile *p, const struct perf_event *event)
{
	const char *inner = strchr(event->name, '/'), *end = strrchr(event->name, '/');
	if (inner == end || !(event->hybrid_config || starts_with(event->name, "cpu_")))
		return event->name;
	return profile_string(p, arena_printf(&p->arena, "%.*s%s%s", (int)(end - inner - 1),
					      inner + 1, end[1] ? ":" : "", end + 1));
}

/* Whether two events count the same thing, each on its own kind of core. */
static bool are_parts(const struct perf_event *a, const struct perf_event *b)
{
	return a != b && a->plain_name == b->plain_name && a->hybrid_config == b->hybrid_config &&
	       (a->hybrid_config || (a->plain_name != a->name && a->name != b->name));
}

static struct event_kind kind_of(struct profile *p, const struct perf_event *event,
				 const char *name)
{
	uint64_t type = event->layout.sample_type;
	return (struct event_kind){name,
				   event->plain_name,
				   event->is_clock ? profile_string(p, "seconds") : name,
				   event->is_clock ? NS_PER_SECOND : 1,
				   type & PERF_SAMPLE_READ ? 0 : event->period,
				   .is_sampled = true,
				   .is_part = event->whole,
				   .has_stacks =
					   type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)};
}

/* Gives the profile the file's events, with the sum of a hybrid machine's events before the first
 * of them. A dummy event only carries other records, and is left out unless there is no other. */
static bool declare_events(struct reader *r)
{
	struct profile *p = r->profile;
	const char *path = r->header.file->path;
	bool all_dummies = true;
	vec_each (event, r->header.events) {
		event->name = profile_string(p, event->name);
		event->plain_name = name_on_any_core(p, event);
		all_dummies &= event->is_dummy;
	}
	VEC(struct event_kind) kinds = {0};
	vec_each (event, r->header.events) {
		if (event->is_dummy && !all_dummies)
			continue;
		bool is_known_part = event->whole;
		vec_each (other, r->header.events)
			if (!is_known_part && other > event && are_parts(event, other))
				event->whole = other->whole = (uint32_t)kinds.n + 1;
		if (event->whole && !is_known_part) {
			vec_push(kinds, kind_of(p, event, event->plain_name));
			kinds.at[kinds.n - 1].is_part = false;
		}
		vec_push(kinds, kind_of(p, event, event->name));
		event->own = (uint32_t)kinds.n;
	}
	if (!kinds.n)
		return fail(p->error, STATUS_MALFORMED, "%s: it describes no event", path);
	r->first_event = profile_add_events(p, path, kinds.at, kinds.n);
	r->end_event = r->first_event + (event_id)kinds.n;
	free(kinds.at);
	return r->first_event;
}

/* All events keep their id in the same place. perf's own made-up records have the id 0. */
static inline struct perf_event *event_of(struct reader *r, const struct perf_record *record)
{
	struct perf_event *events = r->header.events.at;
	uint64_t id = r->header.events.n > 1 ? perf_record_id(record, &events->layout) : 0;
	uint32_t found = id ? map_get(&r->header.by_id, id, 0) : 1;
	return found ? &events[found - 1] : record->type == PERF_RECORD_SAMPLE ? NULL : events;
}

/* ---- Records in order of time ---- */

/* number is perf_event's own or whole. */
static inline void charge_number(struct reader *r, uint32_t number, const struct perf_sample *s,
				 uint64_t weight)
{
	profile_use_event(r->profile, r->first_event + number - 1);
	if (!s->chain.size || !perf_deferred_hold(&r->deferred, s, weight))
		perf_charge(&r->tasks, s, weight);
}

static inline void charge(struct reader *r, const struct perf_event *event,
			  const struct perf_sample *s, uint64_t weight)
{
	if (weight && event->own)
		charge_number(r, event->own, s, weight);
	if (weight && event->whole)
		charge_number(r, event->whole, s, weight);
}

/* A group's leader samples for all: each member's weight is how far its count has moved.
 * An inherited event has one id for all threads, but a count for each. */
static void charge_group(struct reader *r, const struct perf_event *leader,
			 const struct perf_sample *s)
{
	struct cursor values = s->values;
	uint64_t thread = leader->is_inherited ? s->tid : 0;
	while (cur_left(&values)) {
		uint64_t count = cur_u64(&values), id = cur_u64(&values);
		cur_bytes(&values, leader->layout.read_format & FORMAT_LOST ? 8 : 0);
		uint32_t member = map_get(&r->header.by_id, id, 0);
		if (!member)
			continue;
		uint64_t *last = vec_item_for(r->counts, &r->count_by_id, id, thread, 0);
		/* A count that has fallen is that of a new thread with an old one's id. */
		uint64_t weight = count >= *last ? count - *last : leader->is_inherited ? count : 0;
		*last = count;
		charge(r, &r->header.events.at[member - 1], s, weight);
	}
}

static bool take_sample(struct reader *r, const struct perf_record *record)
{
	const struct perf_event *event = event_of(r, record);
	struct perf_sample s;
	if (!event || !perf_decode_sample(record, &event->layout, &s))
		return false;
	if (!r->first_ns && s.time) {
		r->first_ns = s.time;
		perf_charge_batch(&r->tasks);
		for (event_id id = r->first_event; id < r->end_event; id++) {
			profile_use_event(r->profile, id);
			timeline_open(r->profile, s.time, true);
		}
	}
	r->last_ns = MAX(r->last_ns, s.time);
	r->tasks.monotonic = event->monotonic;
	r->tasks.max_chain = event->max_chain;
	if (s.values.size && (event->layout.read_format & PERF_FORMAT_ID))
		charge_group(r, event, &s);
	else
		charge(r, event, &s, s.period ? s.period : MAX(event->period, 1));
	return true;
}

static bool take_other(struct reader *r, const struct perf_record *record)
{
	perf_charge_batch(&r->tasks);
	struct cursor c = perf_body(record);
	if (record->type == PERF_RECORD_LOST) {
		cur_u64(&c);
		r->lost[0] += cur_u64(&c);
	} else if (record->type == PERF_RECORD_LOST_SAMPLES &&
		   !(record->misc & MISC_LOST_BY_FILTER)) {
		r->lost[1] += cur_u64(&c);
	}
	return record->type == RECORD_DEFERRED_CHAIN ? perf_deferred_take(&r->deferred, record)
						     : perf_tasks_follow(&r->tasks, record);
}

static void take_ordered(void *receiver, const struct perf_record *record)
{
	struct reader *r = receiver;
	if (profile_failed(r->profile))
		return;
	bool whole = record->type == PERF_RECORD_SAMPLE
			     ? (r->first_event || declare_events(r)) && take_sample(r, record)
			     : take_other(r, record);
	if (!whole)
		file_fault(r->header.file, r->file_off, r->profile->error,
			   "a record of type %" PRIu32
			   " at or before here is too short, or of no known event",
			   record->type);
}

/* ---- Records in the file's order ---- */

/* Moves c past its next record. False if that is not there whole. */
static inline bool next_record(struct reader *r, struct cursor *c, struct perf_record *record)
{
	if (cur_left(c) < PERF_RECORD_HEAD || r->profile->error->status)
		return false;
	*record = perf_record_at(c->bytes + c->at, c->big_endian);
	if (record->size < PERF_RECORD_HEAD)
		return malformed(r->header.file, r->file_off, r->profile->error,
				 "a record has the impossible size %u", record->size);
	return record->size <= cur_left(c) && cur_bytes(c, record->size);
}

static void take_record(struct reader *r, const struct perf_record *record)
{
	if (record->type < RECORD_ATTR) {
		const struct perf_event *event = r->header.events.n ? event_of(r, record) : NULL;
		uint64_t time = event ? perf_record_time(record, &event->layout) : 0;
		if (time && time != UINT64_MAX)
			perf_queue_add(&r->queue, time, record);
		else
			take_ordered(r, record);
	} else if (record->type == RECORD_FINISHED_ROUND) {
		perf_queue_round(&r->queue);
	} else if (record->type == RECORD_AUXTRACE || record->type == RECORD_AUXTRACE_INFO) {
		file_fault(
			r->header.file, r->file_off, r->profile->error,
			"hardware traces are not supported; perf inject --itrace turns one into samples");
	} else {
		perf_header_follow(&r->header, record, r->file_off);
	}
}

/* The compressed records make one stream, and a record inside it may span two of them. */
static void inflate(struct reader *r, const struct perf_record *record)
{
	struct error *e = r->profile->error;
	struct cursor body = perf_body(record);
	if (record->type == RECORD_COMPRESSED2)
		body = cur_part(&body, cur_u64(&body));
	if (!r->inflater) {
		r->inflated =
			(ZSTD_outBuffer){mem_resize(NULL, INFLATED_BYTES, 1), INFLATED_BYTES, 0};
		if (!(r->inflater = ZSTD_createDStream()))
			mem_exhausted();
	}
	ZSTD_inBuffer in = {body.bytes, body.size, 0};
	r->allowance += (uint64_t)LIMIT_INFLATION * in.size;
	for (bool full = true; !e->status && (full || in.pos < in.size);) {
		size_t result = ZSTD_decompressStream(r->inflater, &r->inflated, &in);
		if (ZSTD_isError(result))
			file_fault(r->header.file, r->file_off, e, "damaged compressed data: %s",
				   ZSTD_getErrorName(result));
		full = r->inflated.pos == r->inflated.size;
		struct cursor c = cur_make(r->inflated.dst, r->inflated.pos, r->header.big_endian);
		for (struct perf_record inner; next_record(r, &c, &inner);)
			take_record(r, &inner);
		r->inflated.pos -= c.at;
		memmove(r->inflated.dst, c.bytes + c.at, r->inflated.pos);
		if (__builtin_sub_overflow(r->allowance, c.at, &r->allowance))
			file_fault(r->header.file, r->file_off, e,
				   "it inflates past the limit of %d times its size",
				   LIMIT_INFLATION);
	}
}

static void read_records(struct reader *r)
{
	struct perf_header *h = &r->header;
	struct error *e = r->profile->error;
	struct stream in = stream_create(h->file, h->data_off, h->data_end, h->big_endian, e);
	for (;;) {
		r->file_off = in.at;
		struct cursor c = stream_peek(&in, UINT16_MAX);
		struct perf_record record;
		if (!next_record(r, &c, &record))
			break;
		stream_skip(&in, record.size);
		c = perf_body(&record);
		if (record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2)
			inflate(r, &record);
		else if (record.type == RECORD_TRACING_DATA)
			stream_skip(&in, cur_u32(&c));
		else
			take_record(r, &record);
	}
	if (stream_left(&in) && h->data_end < h->file->size)
		file_fault(h->file, r->file_off, e, "a record runs past the end of the records");
	h->cut |= stream_left(&in) || r->inflated.pos;
	stream_destroy(&in);
	perf_queue_flush(&r->queue);
	perf_deferred_finish(&r->deferred);
	perf_charge_finish(&r->tasks);
}

static void find_side_files(struct reader *r)
{
	struct profile *p = r->profile;
	const char *path = r->header.file->path;
	for (size_t i = 0; i < p->catalog.modules.n; i++) {
		uint64_t pid = p->catalog.modules.at[i]->pid;
		if (p->catalog.modules.at[i]->kind != MODULE_ANONYMOUS ||
		    !map_get(&r->tasks.by_pid, pid, 0) || pid == PROF_NONE)
			continue;
		/* A dump that is no longer where it was mapped may have moved along with the
		 * profile. */
		const char *dump = perf_process(&r->tasks, pid)->jit_dump;
		struct stat st;
		if (dump && stat(dump, &st) != 0)
			dump = arena_printf(&p->arena, "%.*s%s", (int)(base_name(path) - path),
					    path, base_name(dump));
		jit_find_side_files(
			p, &(struct jit_maker){pid, pid, 0, "/tmp", dump, r->header.start_unix_ns});
	}
}

/* With no build id to go by, a file that has changed where it was mapped is not trusted. A copy,
 * which the user has pointed to, may be newer only for being a copy. */
static void check_age(struct reader *r, struct module *m)
{
	struct profile *p = r->profile;
	if (!module_is_newer(m, r->header.file) || strcmp(m->file, m->path) != 0 ||
	    p->catalog.places->program == m->file) {
		profile_check_age(p, m, r->header.file);
		return;
	}
	profile_warn(p,
		     "%s: newer than %s, which has no build id for it, so its functions are not "
		     "named; if it is the same build, give --sysroot=/",
		     m->file, r->header.file->path);
	module_disown(m);
}

static void conclude(struct reader *r)
{
	struct profile *p = r->profile;
	const char *path = r->header.file->path;
	uint64_t lost = MAX(r->lost[0], r->lost[1]);
	for (event_id id = r->first_event; id < r->end_event; id++) {
		profile_use_event(p, id);
		timeline_cover(p, r->first_ns, r->last_ns + 1, 0);
	}
	profile_use_event(p, 0);
	profile_lose(p, PROF_LOST_SAMPLES, lost);
	if (lost)
		profile_warn(p, "%s: %" PRIu64 " records were lost while it was recorded", path,
			     lost);
	if (r->header.cut)
		profile_warn(p, "%s: cut short; using what is whole", path);
	vec_each (m, p->catalog.modules)
		check_age(r, *m);
	find_side_files(r);
}

bool perf_read(struct profile *p, const struct input *in)
{
	struct reader r = {
		.profile = p,
		.header = {&r.tasks, &in->file, .keep_command = in->reading->keep_arguments},
		.tasks = {p, OWN_MACHINE, .kernel_file = in->reading->kernel},
		.deferred.tasks = &r.tasks,
		.allowance = FIRST_ALLOWANCE};
	if (perf_header_read(&r.header)) {
		r.queue = (struct perf_queue){take_ordered, &r, .big_endian = r.header.big_endian};
		read_records(&r);
	}
	if (!profile_failed(p) && (r.first_event || declare_events(&r)))
		conclude(&r);
	ZSTD_freeDStream(r.inflater);
	free_all(r.inflated.dst, r.counts.at);
	map_destroy(&r.count_by_id);
	perf_queue_destroy(&r.queue);
	perf_header_destroy(&r.header);
	perf_tasks_destroy(&r.tasks);
	return !profile_failed(p);
}

/* ---- The directories of perf record --kcore and --threads ---- */

bool perf_directory_probe(const struct input *in)
{
	char *path = mem_printf("%s/data", in->path);
	struct input data = {path, .reading = in->reading};
	bool found = input_open(&data, false, NULL) && perf_probe(&data);
	file_close(&data.file);
	free(path);
	return found;
}

bool perf_directory_read(struct profile *p, const struct input *in)
{
	if (directory_has(in->path, "data.0"))
		return fail(p->error, STATUS_MALFORMED,
			    "%s: the split files of perf record --threads are not supported",
			    in->path);
	struct input data = {arena_printf(&p->arena, "%s/data", in->path), .reading = in->reading};
	bool ok = input_open(&data, false, p->error) && perf_read(p, &data);
	file_close(&data.file);
	return ok;
}
