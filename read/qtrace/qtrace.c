/* The emulator's trace: its blocks, and what each execution of one is charged.
 *
 * qtrace.static, little-endian: an 88-byte header with an identifier (zero until post_trace has
 * run) and a u32 version; then for each block u64 number, u32 address, u32 count, and that many
 * u32 slots. doc/formats.md has the rules of the profile. */
#include <inttypes.h>

#include "read/qtrace/replay.h"

#define IDENTIFIER "qemu_trace_file"
#define STOP_INSTRUCTION 0xE6C00110U
enum { HEADER_BYTES = 88, BLOCK_HEAD = 16, MAX_SLOTS = 512, DEFAULT_HZ = 200000000 };

bool qtrace_probe(const struct input *in)
{
	return directory_has(in->path, "qtrace.static") || directory_has(in->path, "qtrace.bb");
}

static bool read_static_header(struct channel *c)
{
	static const char zeros[sizeof IDENTIFIER];
	struct cursor head = stream_take(&c->in, HEADER_BYTES);
	const uint8_t *identifier = cur_bytes(&head, sizeof IDENTIFIER);
	uint32_t version = cur_u32(&head);
	if (head.size < HEADER_BYTES || (memcmp(identifier, IDENTIFIER, sizeof zeros) != 0 &&
					 memcmp(identifier, zeros, sizeof zeros) != 0))
		return malformed(&c->file, 0, c->profile->error,
				 "the header is cut short, or not a trace's");
	return version == 1 || version == 2 ||
	       malformed(&c->file, 16, c->profile->error,
			 "trace version %" PRIu32 " is not supported", version);
}

static bool read_blocks(struct trace *t, const char *directory)
{
	struct channel c;
	bool ok = channel_open(&c, t->profile, directory, "qtrace.static", false) &&
		  read_static_header(&c);
	uint32_t until_stop = 0;
	while (ok && stream_left(&c.in)) {
		uint64_t file_off = c.in.at;
		struct cursor head = stream_take(&c.in, BLOCK_HEAD);
		uint64_t number = cur_u64(&head);
		struct block block = {.addr = cur_u32(&head) & ~1U};
		block.slots = cur_u32(&head);
		if (!cur_failed(&head) && (number != t->blocks.n || block.slots > MAX_SLOTS))
			ok = malformed(&c.file, file_off, t->profile->error,
				       "block %zu has a wrong number or too many instructions",
				       t->blocks.n);
		if (!ok ||
		    (c.ran_out = cur_failed(&head) || 4ULL * block.slots > stream_left(&c.in)))
			break;
		struct cursor slots = stream_take(&c.in, 4ULL * block.slots);
		for (until_stop = 0;
		     until_stop < block.slots && cur_u32(&slots) != STOP_INSTRUCTION;)
			until_stop++;
		vec_push(t->blocks, block);
	}
	/* As post_trace does: nothing ran after the instruction that stops the emulator. */
	if (t->blocks.n && until_stop < t->blocks.at[t->blocks.n - 1].slots)
		t->blocks.at[t->blocks.n - 1].slots = until_stop + 1;
	if (ok)
		channel_advance(&c, 0, true);
	channel_close(&c);
	return ok;
}

/* Time delta, pc, execution delta, target, block, start time, slots. Of several for one execution
 * the first counts. */
static void read_exception(struct trace *t)
{
	struct exceptions *x = &t->exceptions;
	while (x->execution <= t->executions) {
		uint64_t fields[7], any = 0;
		for (size_t i = 0; i < COUNT_OF(fields); i++)
			any |= fields[i] = channel_unsigned(&x->channel);
		bool more = channel_advance(&x->channel, fields[0], !any);
		x->execution =
			more && fields[2] < NEVER - x->execution ? x->execution + fields[2] : NEVER;
		x->slots = fields[6];
	}
}

/* Address delta, time delta. */
static void read_access(struct channel *c)
{
	uint64_t moved = channel_signed(c), delta = channel_unsigned(c);
	channel_advance(c, delta, !moved && !delta);
}

static uint64_t accesses_until(struct channel *c, uint64_t time)
{
	uint64_t n = 0;
	for (; c->time <= time; n++)
		read_access(c);
	return n;
}

uint64_t trace_next_event(const struct trace *t)
{
	return MIN(MIN(t->guest.channel.time, t->methods.channel.time),
		   MIN(t->accesses[0].time, t->accesses[1].time));
}

static void catch_up(struct trace *t, uint64_t time)
{
	for (; MIN(t->guest.channel.time, t->methods.channel.time) <= time; t->epoch++) {
		if (t->guest.channel.time <= t->methods.channel.time)
			guest_step(&t->guest);
		else
			methods_step(&t->methods);
	}
}

/* In the method view a function loses time to the methods, so its calls would mislead. */
static void interpret(struct trace *t, struct block *b)
{
	struct profile *p = t->profile;
	const struct task *task = t->guest.current;
	site_id method = task->methods.n ? task->methods.at[task->methods.n - 1] : 0;
	struct arc entry = method ? (struct arc){.to = method} : guest_entry(&t->guest, b->addr);
	b->epoch = t->epoch;
	b->stack = profile_push(p, 0, entry.to);
	b->cycles = (uint32_t)profile_add(p, b->stack, t->guest.context, (struct cost){0});
	b->instructions = (uint32_t)profile_add_to(p, MEASURE_INSTRUCTIONS, b->stack,
						   t->guest.context, (struct cost){0});
	b->arc = 0;
	if (entry.count && !t->guest.reading->methods)
		b->arc =
			1 + (uint32_t)profile_add_arc(p, (struct arc){0, entry.to, t->guest.context,
								      entry.entry_only, 0});
}

static void charge_accesses(struct trace *t, stack_id stack, context_id context, uint64_t until)
{
	profile_add_count(t->profile, MEASURE_LOADS, stack, context,
			  accesses_until(&t->accesses[0], until));
	profile_add_count(t->profile, MEASURE_STORES, stack, context,
			  accesses_until(&t->accesses[1], until));
}

void trace_execute(struct trace *t, uint32_t block, uint64_t start, uint64_t end, uint64_t times)
{
	struct block *b = &t->blocks.at[block];
	catch_up(t, start);
	t->executions += times;
	uint64_t slots = b->slots;
	if (t->executions >= t->exceptions.execution) {
		slots = MIN(slots, t->exceptions.slots);
		read_exception(t);
	}
	/* Block 0 only marks the end. */
	if (!block)
		return;
	if (b->epoch != t->epoch)
		interpret(t, b);
	profile_add_again(t->profile, MEASURE_MAIN, b->cycles,
			  (struct cost){.weight = (end - start) * times});
	profile_add_again(t->profile, MEASURE_INSTRUCTIONS, b->instructions,
			  (struct cost){.weight = slots * times});
	/* An access is stamped after its instruction, so one at end still belongs here. */
	if (MIN(t->accesses[0].time, t->accesses[1].time) <= end)
		charge_accesses(t, b->stack, t->guest.context, end);
	if (b->arc)
		profile_add_calls(t->profile, b->arc - 1, times);
}

static bool open_channels(struct trace *t, const struct input *in)
{
	const char *directory = in->path;
	struct profile *p = t->profile;
	if (!guest_open(&t->guest, p, in) || !methods_open(&t->methods, &t->guest, directory) ||
	    !channel_open(&t->records, p, directory, "qtrace.bb", false) ||
	    !channel_open(&t->exceptions.channel, p, directory, "qtrace.exc", false))
		return false;
	read_exception(t);
	for (size_t i = 0; i < COUNT_OF(t->accesses); i++) {
		if (!channel_open(&t->accesses[i], p, directory, i ? "qtrace.store" : "qtrace.load",
				  true))
			return false;
		read_access(&t->accesses[i]);
		if (t->accesses[i].time != NEVER)
			profile_mark(p, PROF_HAS_ACCESSES);
	}
	return true;
}

/* Records after the last block can still name a task, and accesses there belong to no function. */
static void conclude(struct trace *t)
{
	struct profile *p = t->profile;
	while (t->guest.channel.time != NEVER)
		guest_step(&t->guest);
	if (MIN(t->accesses[0].time, t->accesses[1].time) == NEVER)
		return;
	stack_id unknown = profile_push(p, 0, profile_marker(p, MARKER_UNKNOWN));
	profile_add(p, unknown, 0, (struct cost){0});
	charge_accesses(t, unknown, 0, NEVER - 1);
}

bool qtrace_read(struct profile *p, const struct input *in)
{
	struct trace *t = mem_zero(1, sizeof *t);
	t->profile = p;
	t->epoch = 1;
	profile_mark(p, PROF_HAS_TRACE);
	uint64_t hz = in->reading->mhz > 0 ? (uint64_t)(in->reading->mhz * 1e6 + 0.5) : DEFAULT_HZ;
	if (profile_measure(p, in->path, "seconds", hz, 0, "emulated cycles") &&
	    read_blocks(t, in->path) && open_channels(t, in) && trace_replay(t))
		conclude(t);
	release_each(struct channel *, channel_close, &t->records, &t->exceptions.channel,
		     &t->accesses[0], &t->accesses[1]);
	methods_close(&t->methods);
	guest_close(&t->guest);
	free(t->blocks.at);
	free(t);
	return !profile_failed(p);
}
