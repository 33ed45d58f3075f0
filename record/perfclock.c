/* The perf clock: task-clock events that the command's whole tree inherits, drained from outside.
 *
 * A thread's last part of a period is never sampled, which loses much of a short thread. So one
 * more event only counts, and reports each thread's exact total as it ends; the rest goes to the
 * thread's last stack. If many threads end with no sample at all, the rate is raised for a while.
 * Time passes through one carry, so that the profile holds only whole ticks. */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "read/perf/perf.h"
#include "record/record.h"
#include "record/ring.h"
#include "util/progress.h"

enum {
	DEFAULT_HZ = 1000,
	SPEED_UP = 8,
	MIN_FAST_PERIOD_NS = 100000,
	REVIEW_NS = 200000000,
	RING_BYTES = 1 << 18,
	STACK_RING_BYTES = 1 << 22,
	TOTALS_RING_BYTES = 1 << 16,
};

struct cpu {
	struct ring ring; /* its event samples at the usual rate */
	int fast_fd;      /* the same at SPEED_UP times the rate, or -1 */
	/* Totals are written from whichever CPU a thread ends on. Among the samples they could
	 * collide with this CPU's own writing, which the kernel does not lock against. */
	struct ring totals;
};

struct thread {
	uint64_t sampled_ns, total_ns;
	size_t totals;  /* one comes for each CPU */
	stack_id stack; /* of its last sample */
	context_id context;
};

struct perfclock {
	struct profile *profile;
	struct guests *guests;
	pid_t pid;
	struct perf_event_attr attr;
	struct perf_layout layout;
	VEC(struct cpu) cpus;
	int epoll_fd;

	struct perf_tasks tasks;
	struct perf_queue queue;
	VEC(struct thread) threads;
	struct map thread_by_tid, paused;
	int64_t carry_ns;
	uint64_t ended_ns; /* the totals so far */

	bool fast;
	uint64_t review_at_ns, recent_ns, recent_brief_ns;
};

/* ---- Charging ---- */

static void charge(struct perfclock *c, stack_id stack, context_id context, uint64_t ns)
{
	int64_t period = (int64_t)c->profile->period;
	c->carry_ns += (int64_t)ns;
	if (c->carry_ns < period)
		return;
	uint64_t ticks = (uint64_t)(c->carry_ns / period);
	c->carry_ns %= period;
	profile_add(c->profile, stack, context,
		    (struct cost){ticks * c->profile->period, .samples = ticks});
}

static stack_id marker(struct perfclock *c, const char *name)
{
	return profile_push(c->profile, 0, profile_marker(c->profile, name));
}

static struct thread *thread_of(struct perfclock *c, uint64_t tid)
{
	uint32_t *slot = map_slot(&c->thread_by_tid, tid, 0);
	if (!*slot) {
		vec_push(c->threads, (struct thread){0});
		*slot = (uint32_t)c->threads.n;
	}
	return &c->threads.at[*slot - 1];
}

static bool is_paused(struct perfclock *c, uint64_t pid, uint64_t time_ns)
{
	for (struct pause pause; guests_next_pause(c->guests, time_ns, &pause);)
		*map_slot(&c->paused, pause.pid, 0) = pause.paused;
	return map_get(&c->paused, pid, 0);
}

/* Time in the kernel goes to the function that entered it. In exec and exit there is none. */
static stack_id user_stack(struct perfclock *c, struct perf_sample *s)
{
	struct snapshot snap;
	if (s->mode == PERF_RECORD_MISC_USER)
		return perf_stack(&c->tasks, s);
	if (!perf_snapshot(s, OWN_MACHINE, &snap) ||
	    !space_find(perf_process(&c->tasks, s->pid)->space, snap.pc))
		return marker(c, MARKER_SYSTEM);
	s->mode = PERF_RECORD_MISC_USER;
	s->ip = snap.pc;
	return perf_stack(&c->tasks, s);
}

static void take_sample(struct perfclock *c, const struct perf_record *r)
{
	struct perf_sample s;
	if (!perf_decode_sample(r, &c->layout, &s) || s.tid == PROF_NONE)
		return;
	struct thread *t = thread_of(c, s.tid);
	t->sampled_ns += s.period;
	c->recent_ns += s.period;
	if (is_paused(c, s.pid, s.time))
		return;
	t->stack = user_stack(c, &s);
	t->context = perf_context(&c->tasks, &s);
	charge(c, t->stack, t->context, s.period);
}

static void settle(struct perfclock *c, uint64_t pid, uint64_t tid, uint64_t time_ns)
{
	struct thread *t = thread_of(c, tid), was = *t;
	uint64_t period = MAX(c->profile->period, 1), total_ns = t->total_ns;
	*t = (struct thread){0};
	c->ended_ns += total_ns;
	if (total_ns < period)
		c->recent_brief_ns += total_ns;
	if (is_paused(c, pid, time_ns))
		return;
	/* Threads that take turns on a CPU can hand a part of a period to each other. */
	if (total_ns < was.sampled_ns) {
		c->carry_ns -= (int64_t)MIN(was.sampled_ns - total_ns, period);
		return;
	}
	/* Whole periods that are missing were hidden in the kernel, lost, or stolen by a
	 * hypervisor. The session settles the kernel's share at the end, from the resource usage.
	 */
	uint64_t rest = total_ns - was.sampled_ns;
	uint64_t tail = c->attr.exclude_kernel ? rest % period : MIN(rest, period * c->cpus.n);
	context_id who = profile_context(c->profile, (struct context){pid, tid, PROF_NONE, NULL});
	charge(c, was.stack ? was.stack : marker(c, MARKER_UNSAMPLED),
	       was.stack ? was.context : who, tail);
}

static void take_record(void *receiver, const struct perf_record *r)
{
	struct perfclock *c = receiver;
	struct cursor body = perf_body(r);
	if (r->type == PERF_RECORD_SAMPLE) {
		take_sample(c, r);
	} else if (r->type == PERF_RECORD_READ) {
		uint64_t pid = cur_u32(&body), tid = cur_u32(&body);
		struct thread *t = thread_of(c, tid);
		t->total_ns += cur_u64(&body);
		if (++t->totals == c->cpus.n)
			settle(c, pid, tid, perf_record_time(r, &c->layout));
	} else if (r->type == PERF_RECORD_LOST) {
		cur_u64(&body);
		c->profile->lost[PROF_LOST_SAMPLES] += cur_u64(&body);
	}
	perf_tasks_follow(&c->tasks, r);
}

/* Fast while threads shorter than a period have a tenth of the time, and a few periods in all. */
static void review_rate(struct perfclock *c)
{
	uint64_t now_ns = monotonic_ns();
	bool many = c->recent_brief_ns > 2 * c->profile->period &&
		    c->recent_brief_ns > c->recent_ns / 10;
	if (many != c->fast && (many || now_ns > c->review_at_ns)) {
		c->fast = many;
		vec_each (cpu, c->cpus) {
			if (cpu->fast_fd < 0)
				continue;
			ioctl(many ? cpu->ring.fd : cpu->fast_fd, PERF_EVENT_IOC_DISABLE, 0);
			ioctl(many ? cpu->fast_fd : cpu->ring.fd, PERF_EVENT_IOC_ENABLE, 0);
		}
	}
	if (now_ns > c->review_at_ns) {
		c->review_at_ns = now_ns + REVIEW_NS;
		c->recent_ns = c->recent_brief_ns = 0;
	}
}

/* Its total is not reported, but the events' own counts are those of all threads. */
static void settle_first_thread(struct perfclock *c)
{
	uint64_t all_ns = 0, pid = (uint64_t)c->pid;
	vec_each (cpu, c->cpus) {
		uint64_t ns;
		if (read(cpu->totals.fd, &ns, sizeof ns) == sizeof ns)
			all_ns += ns;
	}
	struct thread *t = thread_of(c, pid);
	t->total_ns = all_ns - MIN(c->ended_ns, all_ns);
	if (t->stack)
		settle(c, pid, pid, UINT64_MAX);
}

void perfclock_drain(struct perfclock *c, bool last)
{
	struct epoll_event events[64];
	epoll_wait(c->epoll_fd, events, COUNT_OF(events), 0);
	vec_each (cpu, c->cpus) {
		ring_drain(&cpu->ring, &c->layout, &c->queue);
		ring_drain(&cpu->totals, &c->layout, &c->queue);
	}
	if (!last) {
		perf_queue_round(&c->queue);
		review_rate(c);
		return;
	}
	perf_queue_flush(&c->queue);
	settle_first_thread(c);
}

/* ---- Opening the events ---- */

static int open_event(const struct perfclock *c, struct perf_event_attr attr, int cpu)
{
	return (int)syscall(SYS_perf_event_open, &attr, c->pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* The same clock and record layout, with no records about processes. */
static struct perf_event_attr quiet_attr(const struct perfclock *c)
{
	struct perf_event_attr attr = c->attr;
	attr.mmap = attr.mmap2 = attr.build_id = attr.comm = attr.comm_exec = attr.task = 0;
	return attr;
}

/* An ordinary user may be refused the kernel's time, and an old kernel knows no build ids. */
static int open_sampler(struct perfclock *c, int cpu)
{
	for (;;) {
		int fd = open_event(c, c->attr, cpu);
		if (fd < 0 && (errno == EACCES || errno == EPERM) && !c->attr.exclude_kernel)
			c->attr.exclude_kernel = 1;
		else if (fd < 0 && errno == EINVAL && c->attr.build_id)
			c->attr.build_id = 0;
		else
			return fd;
	}
}

static bool open_events(struct perfclock *c, bool with_fast)
{
	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
		int fd = open_sampler(c, cpu);
		if (fd < 0 && errno == ENODEV) /* offline */
			continue;
		if (fd < 0)
			return false;
		struct perf_event_attr fast = quiet_attr(c), counter = fast;
		fast.sample_period /= SPEED_UP;
		fast.enable_on_exec = 0;
		counter.sample_period = 0;
		counter.inherit_stat = 1;
		struct cpu events = {{.fd = fd},
				     with_fast ? open_event(c, fast, cpu) : -1,
				     {.fd = open_event(c, counter, cpu)}};
		vec_push(c->cpus, events);
		if (events.totals.fd < 0)
			return false;
	}
	return c->cpus.n;
}

static void unmap_rings(struct perfclock *c)
{
	vec_each (cpu, c->cpus) {
		ring_unmap(&cpu->ring);
		ring_unmap(&cpu->totals);
	}
}

/* How much may be locked in memory is not told, so the size is halved until all buffers fit. */
static bool map_rings(struct perfclock *c, size_t bytes)
{
	for (; bytes >= (size_t)getpagesize(); bytes /= 2) {
		unmap_rings(c);
		bool ok = true;
		vec_each (cpu, c->cpus)
			ok = ok && ring_map(&cpu->ring, bytes) &&
			     ring_map(&cpu->totals, MIN(bytes, TOTALS_RING_BYTES));
		if (ok)
			return true;
	}
	return false;
}

static bool watch_cpu(struct perfclock *c, const struct cpu *cpu)
{
	/* Edge-triggered, because an event whose task has ended stays ready for ever. */
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};
	return epoll_ctl(c->epoll_fd, EPOLL_CTL_ADD, cpu->ring.fd, &event) == 0 &&
	       epoll_ctl(c->epoll_fd, EPOLL_CTL_ADD, cpu->totals.fd, &event) == 0 &&
	       (cpu->fast_fd < 0 ||
		ioctl(cpu->fast_fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->ring.fd) == 0);
}

static void describe_events(struct perfclock *c, const struct plan *plan)
{
	c->layout = (struct perf_layout){
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD,
		.regs_user = plan->stack_bytes ? perf_unwind_regs(OWN_MACHINE)
					       : perf_pc_reg(OWN_MACHINE),
		.sample_id_all = true,
	};
	if (c->layout.regs_user)
		c->layout.sample_type |=
			PERF_SAMPLE_REGS_USER | (plan->stack_bytes ? PERF_SAMPLE_STACK_USER : 0);
	c->attr = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof c->attr,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = NS_PER_SECOND / (plan->hz ? plan->hz : DEFAULT_HZ),
		.sample_type = c->layout.sample_type,
		.sample_regs_user = c->layout.regs_user,
		.sample_stack_user = (uint32_t)plan->stack_bytes,
		.disabled = 1,
		.enable_on_exec = 1,
		.inherit = 1,
		.exclude_hv = 1,
		.mmap = 1,
		.mmap2 = 1,
		.build_id = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

struct perfclock *perfclock_create(struct profile *p, const struct plan *plan, struct guests *g,
				   pid_t pid, struct error *e)
{
	struct perfclock *c = mem_zero(1, sizeof *c);
	*c = (struct perfclock){p, g, pid, .epoll_fd = epoll_create1(EPOLL_CLOEXEC)};
	c->tasks = (struct perf_tasks){p, OWN_MACHINE, .max_chain = UINT64_MAX, .monotonic = true};
	c->queue = (struct perf_queue){take_record, c, .big_endian = BYTE_ORDER == BIG_ENDIAN};
	describe_events(c, plan);

	bool with_fast =
		!plan->stack_bytes && c->attr.sample_period / SPEED_UP >= MIN_FAST_PERIOD_NS;
	const char *step = "perf_event_open";
	bool ok = open_events(c, with_fast);
	if (ok)
		step = "mapping the buffers of perf_event_open";
	ok = ok && map_rings(c, plan->stack_bytes ? STACK_RING_BYTES : RING_BYTES);
	vec_each (cpu, c->cpus)
		ok = ok && watch_cpu(c, cpu);
	if (ok && profile_measure(p, "", "seconds", NS_PER_SECOND, c->attr.sample_period, "perf"))
		return c;
	error_set(e, STATUS_CANNOT, "%s: %s", step, strerror(errno));
	perfclock_destroy(c);
	return NULL;
}

static void close_open(int fd)
{
	if (fd >= 0)
		close(fd);
}

void perfclock_destroy(struct perfclock *c)
{
	if (!c)
		return;
	unmap_rings(c);
	vec_each (cpu, c->cpus) {
		close_open(cpu->fast_fd);
		close_open(cpu->totals.fd);
		close(cpu->ring.fd);
	}
	close_open(c->epoll_fd);
	perf_queue_destroy(&c->queue);
	perf_tasks_destroy(&c->tasks);
	map_destroy(&c->thread_by_tid);
	map_destroy(&c->paused);
	free(c->threads.at);
	free(c->cpus.at);
	free(c);
}

int perfclock_fd(const struct perfclock *c)
{
	return c->epoll_fd;
}

const char *perfclock_jit_dump(struct perfclock *c, uint64_t pid)
{
	return perf_process(&c->tasks, pid)->jit_dump;
}
