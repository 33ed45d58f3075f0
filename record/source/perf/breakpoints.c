/* A breakpoint may be hit only as often as its buffer has room, and the kernel then turns it off.
 * So no call goes unseen while it is on, and a function that is called very often costs little. */
#include "record/source/perf/breakpoints.h"

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/progress.h"

enum {
	PER_THREAD = 2, /* of the CPU's four, so that a debugger has some */
	MOST_BREAKPOINTS = 64,
	MOST_RING_BYTES = 1 << 21,
	HIT_BYTES = UINT16_MAX + 1,  /* no record is longer */
	SAVED_REGISTER_BYTES = 1024, /* the part of a frame, below its CFA, that may hold them */
	RETRY_NS = 100000000,
};

struct breakpoint {
	pid_t tid;
	uint64_t function;
	struct ring ring;
	uint64_t allowed, taken; /* numbers of hits */
	uint64_t last;           /* the hit that may have turned it off; or 0 */
	struct snapshot callers;
	uint64_t from_ns; /* callers holds for samples since then */
	uint8_t stack[UINT16_MAX];
};

static int open_breakpoint(const struct events *v, pid_t tid, uint64_t addr)
{
	struct perf_event_attr attr = v->attr;
	attr.type = PERF_TYPE_BREAKPOINT;
	attr.config = 0;
	attr.bp_type = HW_BREAKPOINT_X;
	attr.bp_addr = addr;
	attr.bp_len = OWN_MACHINE == EM_AARCH64 ? HW_BREAKPOINT_LEN_4 : sizeof(long);
	attr.sample_period = attr.exclude_kernel = 1;
	attr.enable_on_exec = attr.inherit = 0;
	return open_event(attr, tid, -1);
}

static uint64_t count_hits(int fd)
{
	uint64_t hits;
	return read(fd, &hits, sizeof hits) == sizeof hits ? hits : 0;
}

/* A virtual machine may accept a breakpoint and never report it, so one is tried on ourselves. */
static bool prove(const struct events *v)
{
	uint64_t (*volatile watched)(int) = count_hits;
	int fd = open_breakpoint(v, 0, (uintptr_t)watched);
	if (fd < 0)
		return false;
	bool works = ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) == 0 && watched(fd) == 1;
	close(fd);
	return works;
}

/* Allows as many hits as the buffer can take. If those allowed before have run out meanwhile, calls
 * may have gone unseen after the last of them. */
static void allow_hits(struct breakpoint *b)
{
	uint64_t before = b->allowed;
	b->allowed = b->taken + b->ring.bytes / HIT_BYTES;
	if (ioctl(b->ring.fd, PERF_EVENT_IOC_REFRESH, (int)(b->allowed - before)) != 0 ||
	    count_hits(b->ring.fd) >= before)
		b->last = before;
}

static void remove_breakpoint(struct breakpoints *bs, struct breakpoint *b)
{
	vec_keep(each, bs->all, *each != b);
	ring_unmap(&b->ring);
	close(b->ring.fd);
	free(b);
}

static bool set_breakpoint(struct breakpoints *bs, uint64_t function, uint64_t cfa)
{
	struct ring ring = {.fd = open_breakpoint(bs->events, bs->tid, function)};
	if (ring.fd < 0)
		return false;
	size_t bytes = MOST_RING_BYTES;
	while (bytes >= 2UL * HIT_BYTES && !ring_map(&ring, bytes))
		bytes /= 2;
	struct breakpoint *b = mem_zero(1, sizeof *b);
	b->tid = bs->tid;
	b->function = function;
	b->ring = ring;
	b->allowed = bytes / HIT_BYTES;
	vec_push(bs->all, b);
	if (!ring.control || ioctl(ring.fd, PERF_EVENT_IOC_REFRESH, (int)b->allowed) != 0) {
		remove_breakpoint(bs, b);
		return false;
	}
	uint64_t lowest = cfa - SAVED_REGISTER_BYTES;
	b->callers = (struct snapshot){OWN_MACHINE, .stack = b->stack};
	b->callers.stack_size = proc_read_memory(bs->tid, lowest, b->stack, sizeof b->stack);
	snapshot_set_stack_pointer(&b->callers, lowest);
	b->from_ns = monotonic_ns();
	return true;
}

static const struct snapshot *find(struct caller_finder *finder, uint64_t function, uint64_t cfa)
{
	struct breakpoints *bs = (struct breakpoints *)finder;
	struct breakpoint *oldest = NULL;
	size_t n = 0;
	vec_each (each, bs->all) {
		struct breakpoint *b = *each;
		if (b->tid == bs->tid && b->function == function)
			return bs->time_ns >= b->from_ns ? &b->callers : NULL;
		if (b->tid == bs->tid && !n++)
			oldest = b;
	}
	if (bs->time_ns < bs->retry_ns)
		return NULL;
	bs->are_proven = bs->are_proven || prove(bs->events);
	if (n == PER_THREAD)
		remove_breakpoint(bs, oldest);
	if (!bs->are_proven || bs->all.n == MOST_BREAKPOINTS ||
	    !set_breakpoint(bs, function, cfa) || n == PER_THREAD)
		bs->retry_ns = monotonic_ns() + RETRY_NS;
	return NULL;
}

/* Takes the hits up to the time of the sample at hand. False if the breakpoint is of no more use.
 */
static bool take_hits(const struct breakpoints *bs, struct breakpoint *b)
{
	uint8_t room[UINT16_MAX];
	uint64_t taken = b->taken;
	for (struct perf_record r; (r = ring_first(&b->ring, room)).size; ring_drop(&b->ring, &r)) {
		struct perf_sample s;
		if (r.type != PERF_RECORD_SAMPLE ||
		    !perf_decode_sample(&r, &bs->events->layout, &s))
			return false;
		if (s.time > bs->time_ns)
			break;
		if (++b->taken == (b->last ? b->last : b->allowed) ||
		    !perf_snapshot(&s, OWN_MACHINE, &b->callers))
			return false;
		b->callers.stack = memcpy(b->stack, s.stack.bytes, s.stack.size);
		b->from_ns = s.time;
	}
	if (b->taken > taken && !b->last)
		allow_hits(b);
	return true;
}

void breakpoints_begin(struct breakpoints *bs, const struct events *events)
{
	*bs = (struct breakpoints){{find}, .events = events};
}

void breakpoints_advance(struct breakpoints *bs, pid_t tid, uint64_t time_ns)
{
	bs->tid = tid;
	bs->time_ns = time_ns;
	for (size_t i = bs->all.n; i-- > 0;)
		if (bs->all.at[i]->tid == tid && !take_hits(bs, bs->all.at[i]))
			remove_breakpoint(bs, bs->all.at[i]);
}

void breakpoints_forget(struct breakpoints *bs, pid_t tid)
{
	for (size_t i = bs->all.n; i-- > 0;)
		if (bs->all.at[i]->tid == tid)
			remove_breakpoint(bs, bs->all.at[i]);
}

void breakpoints_destroy(struct breakpoints *bs)
{
	while (bs->all.n)
		remove_breakpoint(bs, bs->all.at[0]);
	free(bs->all.at);
}
