/* A breakpoint may be hit only as often as its buffer has room, and the kernel then turns it off.
 * So no call goes unseen while it is on, and a function that is called very often costs little. */
#include "record/source/perf/breakpoints.h"

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/progress.h"
#include "util/text.h"

enum {
	PER_THREAD = 3, /* of the CPU's four */
	MOST_BREAKPOINTS = 64,
	CALLS_KEPT = 8,
	HITS_HELD = 32,
	LEAST_HIT_BYTES = 1 << 13,
	MOST_HIT_BYTES = 1 << 16,    /* no record is longer */
	HIT_HEAD_BYTES = 512,        /* all but the stack */
	SAVED_REGISTER_BYTES = 1024, /* the part of a frame, below its CFA, that may hold them */
	LEAST_USES = 4, /* a breakpoint that ran out after fewer samples is not set again at once */
	RETRY_NS = 100000000,
};

/* A copy of the stack above a frame, which was made between two times. */
struct call {
	uint64_t cfa, began_ns, made_ns;
	uint64_t used_ns;
	struct snapshot callers;
	uint8_t *bytes;
};

struct breakpoint {
	pid_t tid;
	uint64_t function;
	struct ring ring;
	size_t hit_bytes;
	uint64_t allowed, taken; /* numbers of hits */
	uint64_t last;           /* the hit that may have turned it off; or 0 */
	uint64_t used_ns, uses;
	struct call calls[CALLS_KEPT]; /* the latest at each address */
	struct call check;             /* a later copy of one of those */
};

/* ---- Copies ---- */

static void read_call(struct call *c, pid_t tid, uint64_t cfa)
{
	uint64_t lowest = cfa - SAVED_REGISTER_BYTES;
	size_t most = SAVED_REGISTER_BYTES + MOST_HIT_BYTES;
	*c = (struct call){cfa, monotonic_ns(), .bytes = mem_resize(c->bytes, most, 1)};
	c->callers = (struct snapshot){OWN_MACHINE, .stack = c->bytes};
	c->callers.stack_size = proc_read_memory(tid, lowest, c->bytes, most);
	snapshot_set_stack_pointer(&c->callers, lowest);
	c->used_ns = c->made_ns = monotonic_ns();
}

/* The call at that address, or else the one that has been of no use for longest. */
static struct call *place_for(struct breakpoint *b, uint64_t cfa)
{
	struct call *oldest = b->calls;
	for (struct call *c = b->calls; c < b->calls + CALLS_KEPT; c++) {
		if (c->cfa == cfa)
			return c;
		oldest = c->used_ns < oldest->used_ns ? c : oldest;
	}
	return oldest;
}

static bool keep_hit(struct breakpoint *b, const struct perf_sample *s)
{
	struct snapshot snap;
	if (!perf_snapshot(s, OWN_MACHINE, &snap))
		return false;
	/* On x86 the call has pushed a return address. */
	uint64_t pushed = snap.machine == EM_X86_64 ? 8 : snap.machine == EM_386 ? 4 : 0;
	uint64_t cfa = snapshot_stack_pointer(&snap) + pushed;
	struct call *c = place_for(b, cfa);
	*c = (struct call){cfa,     s->time, s->time,
			   s->time, snap,    mem_resize(c->bytes, snap.stack_size, 1)};
	c->callers.stack = memcpy(c->bytes, snap.stack, snap.stack_size);
	return true;
}

/* ---- The kernel's part ---- */

static int open_breakpoint(const struct events *v, pid_t tid, uint64_t addr, size_t hit_bytes)
{
	struct perf_event_attr attr = v->attr;
	attr.type = PERF_TYPE_BREAKPOINT;
	attr.config = 0;
	attr.bp_type = HW_BREAKPOINT_X;
	attr.bp_addr = addr;
	attr.bp_len = OWN_MACHINE == EM_AARCH64 ? HW_BREAKPOINT_LEN_4 : sizeof(long);
	attr.sample_period = attr.exclude_kernel = attr.exclude_callchain_user = 1;
	attr.sample_stack_user = (uint32_t)(hit_bytes - HIT_HEAD_BYTES);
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
	int fd = open_breakpoint(v, 0, (uintptr_t)watched, LEAST_HIT_BYTES);
	if (fd < 0)
		return false;
	bool works = ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) == 0 && watched(fd) == 1;
	close(fd);
	return works;
}

/* Allows as many hits as the buffer can take. If those allowed before have run out meanwhile, calls
 * may have gone unseen after the last of them. */
static bool allow_hits(struct breakpoint *b)
{
	uint64_t before = b->allowed;
	b->allowed = b->taken + b->ring.bytes / b->hit_bytes - 1;
	bool is_on = ioctl(b->ring.fd, PERF_EVENT_IOC_REFRESH, (int)(b->allowed - before)) == 0;
	if (!is_on || count_hits(b->ring.fd) >= before)
		b->last = before;
	return is_on;
}

/* Takes the hits up to that time. False if the breakpoint is of no more use. */
static bool take_hits(struct breakpoint *b, const struct perf_layout *layout, uint64_t time_ns)
{
	uint8_t room[UINT16_MAX];
	uint64_t taken = b->taken;
	for (struct perf_record r; (r = ring_first(&b->ring, room)).size; ring_drop(&b->ring, &r)) {
		struct perf_sample s;
		if (r.type != PERF_RECORD_SAMPLE || !perf_decode_sample(&r, layout, &s))
			return false;
		if (s.time > time_ns)
			break;
		if (++b->taken == (b->last ? b->last : b->allowed) || !keep_hit(b, &s))
			return false;
	}
	if (b->taken > taken && !b->last)
		allow_hits(b);
	return true;
}

static void remove_breakpoint(struct breakpoints *bs, struct breakpoint *b)
{
	vec_keep(each, bs->all, *each != b);
	bs->checked = bs->checked == b ? NULL : bs->checked;
	ring_unmap(&b->ring);
	fd_close(&b->ring.fd);
	for (size_t i = 0; i < CALLS_KEPT; i++)
		free(b->calls[i].bytes);
	free_all(b->check.bytes, b);
}

/* Locked memory is scarce, so a hit has room for only half as much again as lies above the frame
 * now. */
static struct breakpoint *set_breakpoint(struct breakpoints *bs, pid_t tid, uint64_t function,
					 uint64_t cfa)
{
	struct breakpoint *b = mem_zero(1, sizeof *b);
	*b = (struct breakpoint){tid, function, .hit_bytes = LEAST_HIT_BYTES};
	vec_push(bs->all, b);
	read_call(&b->check, tid, cfa);
	while (b->hit_bytes < MIN(b->check.callers.stack_size / 2 * 3, MOST_HIT_BYTES))
		b->hit_bytes *= 2;
	b->check.cfa = 0;
	b->ring.fd = open_breakpoint(bs->events, tid, function, b->hit_bytes);
	for (size_t hits = HITS_HELD; hits >= 4 && !ring_map(&b->ring, hits * b->hit_bytes);)
		hits /= 2;
	if (b->ring.control && allow_hits(b))
		return b;
	remove_breakpoint(bs, b);
	return NULL;
}

/* ---- Finding callers ---- */

/* A debugger may want all the thread's breakpoints. Python's greenlets swap stacks in place. */
static bool may_set_breakpoint(struct breakpoints *bs, pid_t tid)
{
	struct proc_identity who;
	const struct space *space = perf_process(bs->tasks, bs->sample->pid)->space;
	bs->are_proven = bs->are_proven || prove(bs->events);
	return bs->are_proven && bs->all.n < MOST_BREAKPOINTS && proc_identity(tid, &who) &&
	       !who.tracer &&
	       !vec_find(map, space->mappings,
			 starts_with(base_name(map->module->path), "_greenlet"));
}

/* A thread that has all its breakpoints gives up only one that has not been needed lately. */
static struct breakpoint *breakpoint_at(struct breakpoints *bs, uint64_t function, uint64_t cfa)
{
	pid_t tid = (pid_t)prof_task_id(bs->sample->tid);
	struct breakpoint *idlest = NULL;
	size_t n = 0;
	vec_each (b, bs->all) {
		if ((*b)->tid == tid && (*b)->function == function)
			return *b;
		if ((*b)->tid == tid && (!n++ || (*b)->used_ns < idlest->used_ns))
			idlest = *b;
	}
	uint64_t time_ns = bs->sample->time;
	if (time_ns < bs->retry_ns || (n == PER_THREAD && time_ns < idlest->used_ns + RETRY_NS))
		return NULL;
	if (n == PER_THREAD)
		remove_breakpoint(bs, idlest);
	struct breakpoint *b =
		may_set_breakpoint(bs, tid) ? set_breakpoint(bs, tid, function, cfa) : NULL;
	if (!b)
		bs->retry_ns = monotonic_ns() + RETRY_NS;
	return b;
}

static const struct snapshot *find(struct caller_finder *finder, uint64_t function, uint64_t cfa)
{
	struct breakpoints *bs = (struct breakpoints *)finder;
	struct breakpoint *b = breakpoint_at(bs, function, cfa);
	if (!b)
		return NULL;
	uint64_t time_ns = b->used_ns = bs->sample->time;
	struct call *c = place_for(b, cfa), *check = &b->check;
	if (c->cfa != cfa && c->used_ns < time_ns)
		read_call(c, b->tid, cfa);
	if (c->cfa != cfa || time_ns < c->made_ns)
		return NULL;
	c->used_ns = time_ns;
	b->uses++;
	if (bs->finder.is_checking)
		return bs->checked == b && check->cfa == cfa ? &check->callers : &c->callers;
	if (check->made_ns <= time_ns && !bs->checked) {
		if (check->cfa == cfa && check->began_ns >= c->made_ns && check->callers.stack_size)
			bs->checked = b;
		else
			read_call(check, b->tid, cfa);
	}
	return &c->callers;
}

/* Coroutines that swap stacks in place change a frame's callers with no call. So now and then a
 * sample is unwound again, from a copy that was read later in the same call. */
static bool passes_check(struct breakpoints *bs, stack_id stack)
{
	bs->finder.is_checking = true;
	bool agrees = perf_stack(bs->tasks, bs->sample) == stack;
	bs->finder.is_checking = false;
	return agrees;
}

stack_id breakpoints_stack(struct breakpoints *bs, const struct perf_sample *s)
{
	struct profile *p = bs->tasks->profile;
	bs->sample = s;
	bs->checked = NULL;
	for (size_t i = bs->all.n; i-- > 0;) {
		struct breakpoint *b = bs->all.at[i];
		if ((uint64_t)b->tid != prof_task_id(s->tid) ||
		    take_hits(b, &bs->events->layout, s->time))
			continue;
		if (b->uses < LEAST_USES)
			bs->retry_ns = monotonic_ns() + RETRY_NS;
		remove_breakpoint(bs, b);
	}
	uint64_t cut = p->lost[PROF_CUT_STACKS];
	stack_id stack = perf_stack(bs->tasks, s);
	if (bs->checked && p->lost[PROF_CUT_STACKS] == cut && !passes_check(bs, stack)) {
		breakpoints_destroy(bs);
		bs->tasks->finder = NULL;
		profile_warn(
			p,
			"a thread swaps its stacks in place, so stacks are cut at very large frames; "
			"a few from before this was noticed may have the wrong callers");
		return perf_stack(bs->tasks, s);
	}
	if (bs->checked)
		bs->checked->check.cfa = 0;
	return stack;
}

void breakpoints_begin(struct breakpoints *bs, const struct events *events,
		       struct perf_tasks *tasks)
{
	*bs = (struct breakpoints){{.find = find}, events, .tasks = tasks};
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
	memset(&bs->all, 0, sizeof bs->all);
}
