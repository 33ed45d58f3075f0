/* The three kinds of side file.
 *
 * Both dumps are a header (u32 magic, version, size) and records (u32 type, size; u64 time), in
 * the writer's byte order. perf's is specified in Linux's jitdump-specification.txt, OProfile's in
 * its jitdump.h. A perf map is text: START SIZE NAME on each line, the numbers hexadecimal. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "read/jit/jit.h"
#include "util/stream.h"
#include "util/text.h"

#define PERF_MAGIC 0x4A695444U
#define OPROFILE_MAGIC 0x4F74496AU
/* V8 pads its header with this, and adds V8_LINE_BIAS to the addresses of its line records. */
#define V8_PADDING 0xDEADBEEFU

enum { PERF_LOAD, PERF_MOVE, PERF_LINES };
enum { OPROFILE_LOAD, OPROFILE_UNLOAD, OPROFILE_CLOSE, OPROFILE_LINES };
enum {
	RECORD_HEAD = 16,
	PERF_COUNTER_STAMPS = 1,
	V8_LINE_BIAS = 0x40,
	MAX_FIELD_BYTES = LIMIT_NAME_BYTES + 56, /* of a load; its code is not read */
	MAX_LINES_BYTES = 1 << 26,
};

struct parser {
	struct jit_file *jit;
	struct profile *profile;
	struct stream in;
	bool oprofile;
	unsigned word_bytes;
	uint64_t line_bias;
	bool unbiased;       /* a line has been seen within V8_LINE_BIAS of its code's start */
	struct map loads;    /* perf: index, OProfile: address -> 1 + the newest entry */
	VEC(uint32_t) older; /* OProfile: by entry, the one that was the newest before it */
	VEC(struct jit_line) lines; /* of the last line record, with addresses for offsets */
	uint64_t lines_for;
};

static bool has_magic(const uint8_t head[4], uint32_t magic, bool *big_endian)
{
	struct cursor c = cur_make(head, 4, false);
	uint32_t found = cur_u32(&c);
	*big_endian = found != magic;
	return found == magic || found == __builtin_bswap32(magic);
}

bool jit_is_side_file(const char *path, const uint8_t head[4])
{
	bool big_endian;
	return has_magic(head, PERF_MAGIC, &big_endian) ||
	       has_magic(head, OPROFILE_MAGIC, &big_endian) ||
	       (starts_with(base_name(path), "perf-") && ends_with(path, ".map"));
}

static void add_entry(struct parser *r, struct jit_entry entry, const char *name)
{
	if (name)
		entry.name = strings_number(&r->jit->strings, name);
	entry.size = MIN(entry.size, UINT64_MAX - entry.start);
	entry.until = UINT64_MAX;
	vec_push(r->jit->entries, entry);
}

/* ---- Line records. One that makes no sense is dropped, and spoils nothing else. ---- */

static void read_lines(struct parser *r, struct cursor *c)
{
	r->lines.n = 0;
	r->lines_for = cur_u64(c);
	uint64_t count = r->oprofile ? cur_u32(c) : cur_u64(c);
	cur_bytes(c, r->oprofile ? 4 : 0);
	bool sound = true;
	for (; count && sound; count--) {
		struct jit_line line = {.offset = cur_word(c, r->word_bytes) - r->line_bias};
		line.line = cur_u32(c);
		cur_bytes(c, r->oprofile ? 0 : 4);
		const char *file = cur_string(c);
		/* 0xFF stands for the name before; other bytes that cannot be shown are junk. */
		bool repeated = r->lines.n && strcmp(file, "\xFF") == 0;
		char *visible = visible_copy(file);
		sound = !cur_failed(c) && (repeated || (*file && strcmp(visible, file) == 0));
		free(visible);
		line.file = repeated ? r->lines.at[r->lines.n - 1].file
				     : strings_add(&r->jit->strings, file);
		vec_push(r->lines, line);
	}
	if (!sound || cur_left(c) >= 8)
		r->lines.n = 0;
}

/* LLVM adds what V8 does, but its dump bears no mark; so its first lines start just that far in. */
static void take_off_bias(struct parser *r, const struct jit_entry *entry)
{
	uint64_t lowest = UINT64_MAX, highest = 0;
	vec_each (line, r->lines) {
		lowest = MIN(lowest, line->offset - entry->start);
		highest = MAX(highest, line->offset - entry->start);
	}
	r->unbiased |= lowest < V8_LINE_BIAS;
	if (!r->unbiased && (lowest == V8_LINE_BIAS || highest >= entry->size))
		vec_each (line, r->lines)
			line->offset -= V8_LINE_BIAS;
}

static void attach_lines(struct parser *r, struct jit_entry *entry)
{
	if (!r->oprofile && !r->line_bias && r->lines_for == entry->start)
		take_off_bias(r, entry);
	size_t n = 0;
	struct keyed *order = mem_zero(r->lines.n, sizeof *order);
	for (size_t i = 0; r->lines_for == entry->start && i < r->lines.n; i++)
		if (r->lines.at[i].offset - entry->start < entry->size)
			order[n++] = (struct keyed){r->lines.at[i].offset - entry->start, i};
	sort_keyed(order, n);
	struct jit_line *lines = arena_alloc(&r->jit->arena, n * sizeof *lines);
	for (size_t i = 0; i < n; i++) {
		lines[i] = r->lines.at[order[i].value];
		lines[i].offset = order[i].key;
	}
	entry->lines = lines;
	entry->nlines = (uint32_t)n;
	r->lines.n = 0;
	free(order);
}

/* ---- Dumps. Each function returns false if the record is too short for its fields. ---- */

static bool perf_record(struct parser *r, uint32_t type, uint64_t time, struct cursor *c)
{
	struct jit_file *j = r->jit;
	if (type == PERF_LINES)
		read_lines(r, c);
	if (type != PERF_LOAD && type != PERF_MOVE)
		return true;
	cur_bytes(c, type == PERF_LOAD ? 16 : 24);
	struct jit_entry entry = {.start = cur_u64(c), .from = time};
	entry.size = cur_u64(c);
	uint64_t index = cur_u64(c);
	const char *name = type == PERF_LOAD ? cur_string(c) : NULL;
	if (cur_failed(c))
		return false;

	uint32_t *load = map_slot(&r->loads, index, 0);
	if (type == PERF_LOAD) {
		if (r->lines.n)
			attach_lines(r, &entry);
		add_entry(r, entry, name);
		*load = (uint32_t)j->entries.n;
	} else if (*load) {
		struct jit_entry moved = j->entries.at[*load - 1];
		moved.start = entry.start;
		moved.size = entry.size;
		moved.from = time;
		add_entry(r, moved, NULL);
	}
	return true;
}

static bool oprofile_record(struct parser *r, uint32_t type, uint64_t seconds, struct cursor *c)
{
	struct jit_file *j = r->jit;
	if (type == OPROFILE_CLOSE || type > OPROFILE_LINES)
		return true;
	struct cursor whole = *c;
	struct jit_entry entry = {.start = cur_u64(c), .from = seconds * NS_PER_SECOND};
	uint32_t *newest = map_slot(&r->loads, entry.start, 0);
	if (type == OPROFILE_LOAD) {
		cur_u64(c);
		entry.size = cur_u32(c);
		cur_u32(c);
		add_entry(r, entry, cur_string(c));
		vec_push(r->older, *newest);
		*newest = (uint32_t)j->entries.n;
	} else if (*newest && type == OPROFILE_UNLOAD) {
		j->entries.at[*newest - 1].until = entry.from + NS_PER_SECOND;
		*newest = r->older.at[*newest - 1];
	} else if (*newest) {
		read_lines(r, &whole);
		attach_lines(r, &j->entries.at[*newest - 1]);
	}
	return type == OPROFILE_LINES || !cur_failed(c);
}

static void read_oprofile_header(struct parser *r, struct cursor *c)
{
	/* 32-bit x86 has no padding before the time, which puts the target's name at 28. */
	cur_seek(c, 28);
	bool is_padded = c->big_endian || !cur_u8(c);
	cur_seek(c, is_padded ? 32 : 28);
	r->word_bytes = starts_with(cur_string(c), "elf64") ? 8 : 4;
	r->jit->clock = JIT_UNIX;
}

static bool read_header(struct parser *r)
{
	const struct file *f = r->in.file;
	struct cursor c = stream_peek(&r->in, 256);
	cur_u32(&c);
	uint32_t version = cur_u32(&c), size = cur_u32(&c);
	uint64_t flags = 0;
	if (r->oprofile) {
		read_oprofile_header(r, &c);
	} else {
		cur_u32(&c);
		r->line_bias = cur_u32(&c) == V8_PADDING ? V8_LINE_BIAS : 0;
		r->jit->pid = cur_u32(&c);
		cur_u64(&c);
		flags = cur_u64(&c);
		r->jit->clock = flags & PERF_COUNTER_STAMPS ? JIT_UNTIMED : JIT_MONOTONIC;
	}
	if (cur_failed(&c) || size < c.at || size > f->size)
		return malformed(f, 0, r->in.error,
				 "the header of the JIT dump is cut short or damaged");
	if (version != 1)
		return malformed(f, 4, r->in.error, "JIT dump version %" PRIu32 " is not supported",
				 version);
	if (flags & ~(uint64_t)PERF_COUNTER_STAMPS)
		return malformed(f, 32, r->in.error,
				 "JIT dump flags %#" PRIx64 " are not supported", flags);
	stream_skip(&r->in, size);
	return true;
}

static bool read_dump(struct parser *r)
{
	if (!read_header(r))
		return false;
	while (stream_left(&r->in)) {
		struct cursor c = stream_peek(&r->in, RECORD_HEAD);
		uint32_t type = cur_u32(&c), size = cur_u32(&c);
		uint64_t time = cur_u64(&c);
		/* OProfile's writer leaves the size 0 until it has written the record. */
		if (cur_failed(&c) || size < RECORD_HEAD || size > stream_left(&r->in)) {
			profile_warn(r->profile,
				     "%s: cut short at offset %#" PRIx64 "; using what is whole",
				     r->in.file->path, r->in.at);
			break;
		}
		bool is_lines =
			type == (r->oprofile ? (uint32_t)OPROFILE_LINES : (uint32_t)PERF_LINES);
		c = stream_peek(&r->in, MIN(size, is_lines ? MAX_LINES_BYTES : MAX_FIELD_BYTES));
		cur_bytes(&c, RECORD_HEAD);
		if (!(r->oprofile ? oprofile_record : perf_record)(r, type, time, &c))
			return malformed(r->in.file, r->in.at, r->in.error,
					 "a record of type %" PRIu32
					 " is too short for its fields, or "
					 "its name is longer than the limit of %d bytes",
					 type, LIMIT_NAME_BYTES);
		stream_skip(&r->in, size);
	}
	return !r->in.error->status;
}

/* ---- Maps ---- */

static bool take_hexadecimal(char **text, uint64_t *value)
{
	*text += strspn(*text, " \t");
	errno = 0;
	bool digits = isxdigit((unsigned char)**text);
	*value = strtoull(*text, text, 16);
	return digits && !errno && isblank((unsigned char)**text);
}

static bool read_map(struct parser *r)
{
	const char *path = r->in.file->path;
	bool ended;
	char *line;
	size_t odd = 0, first_odd = 0;
	for (size_t number = 1; (line = stream_line(&r->in, LIMIT_NAME_BYTES, &ended)); number++) {
		struct jit_entry entry = {0};
		if (!*line)
			continue;
		if (!ended && (r->jit->entries.n || isxdigit((unsigned char)*line)))
			profile_warn(
				r->profile,
				"%s: line %zu has no newline, so it may be cut short; it is not used",
				path, number);
		else if (take_hexadecimal(&line, &entry.start) &&
			 take_hexadecimal(&line, &entry.size))
			add_entry(r, entry, line + 1);
		else if (!odd++)
			first_odd = number;
	}
	if (odd && !r->jit->entries.n)
		return fail(
			r->in.error, STATUS_MALFORMED,
			"%s: line %zu: not a perf map's START SIZE NAME, and the file is no JIT dump",
			path, first_odd);
	if (odd)
		profile_warn(
			r->profile,
			"%s: line %zu: not a perf map's START SIZE NAME; %zu such lines are not used",
			path, first_odd, odd);
	return !r->in.error->status;
}

/* perf-PID.map, jit-PID.dump or PID.dump */
static uint64_t pid_in_name(const char *path)
{
	const char *digits = strpbrk(base_name(path), "0123456789");
	char *end;
	uint64_t pid = digits ? strtoull(digits, &end, 10) : 0;
	return digits && (strcmp(end, ".map") == 0 || strcmp(end, ".dump") == 0) ? pid : PROF_NONE;
}

bool jit_parse(struct jit_file *j, const char *path, struct profile *p, struct error *e)
{
	struct file f;
	if (!file_open(&f, path, e))
		return false;
	j->pid = pid_in_name(path);
	struct parser r = {j, p, stream_create(&f, 0, f.size, false, e), .word_bytes = 8};
	struct cursor head = stream_peek(&r.in, 4);
	r.oprofile = head.size == 4 && has_magic(head.bytes, OPROFILE_MAGIC, &r.in.big_endian);
	bool is_dump = r.oprofile ||
		       (head.size == 4 && has_magic(head.bytes, PERF_MAGIC, &r.in.big_endian));
	bool ok = is_dump ? read_dump(&r) : read_map(&r);
	stream_destroy(&r.in);
	free_all(r.older.at, r.lines.at);
	map_destroy(&r.loads);
	file_close(&f);
	return ok;
}

void jit_file_destroy(struct jit_file *j)
{
	free(j->entries.at);
	strings_destroy(&j->strings);
	arena_destroy(&j->arena);
}
