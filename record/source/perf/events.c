/* Opening the perf clock's events, within what the user may lock in memory. */
#include "record/source/perf/events.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	DEFAULT_HZ = 1000,
	/* The rate when attached. A timer that is due before the next tick is reprogrammed at each
	 * wake-up, which slows a busy server. */
	SERVICE_HZ = 250,
	DENSE_HZ = 8000,
	DENSE_STACKS_HZ = 2000,
	SPEED_UP = 8,
	/* When attaching, each thread gets a fast event and a buffer for totals only if threads
	 * times CPUs is at most this. */
	FEW_RUNNING = 64,
	RUNNING_TOTALS_BYTES = 1 << 14,
	MIN_FAST_PERIOD_NS = 100000,
	/* Every thread pays for every event. With up to FEW_CPUS, all the machine's CPUs are
	 * watched from the start. With more than MANY_CPUS, there is no fast event. */
	FEW_CPUS = 16,
	MANY_CPUS = 64,
	SAMPLE_RING_BYTES = 1 << 18,
	STACK_RING_BYTES = 1 << 22,
	TASK_RING_BYTES = 1 << 19,
	ALL_RINGS_BYTES = 1 << 26,
	SAFE_RING_BYTES = 1 << 15,
	/* A buffer must hold SAMPLES_HELD copies of the stack; or MIN_SAMPLES_HELD, if that lets
	 * each have USUAL_STACK_BYTES. */
	SAMPLES_HELD = 16,
	MIN_SAMPLES_HELD = 8,
	USUAL_STACK_BYTES = 16384,
	MIN_STACK_BYTES = 1024,
	SAMPLE_HEAD_BYTES = 512,
	TASK_RECORD_BYTES = 1024, /* with less room than this, a record may have been lost */
};

/* A thread can widen its affinity, and its cpuset can grow, so a small machine is watched whole. */
static cpu_mask choose_cpus(struct events *v)
{
	cpu_mask usual = {0}, all = {0};
	affinity_of(v->pid, &usual);
	for (long number = MIN(sysconf(_SC_NPROCESSORS_CONF), MAX_CPUS); number-- > 0;)
		CPU_SET_S((size_t)number, sizeof all, all.part);
	CPU_OR_S(sizeof all, all.part, all.part, usual.part);
	v->all_watched = count_cpus(&all) <= MAX(FEW_CPUS, count_cpus(&usual));
	return v->all_watched ? all : usual;
}

/* ---- The kinds of event ---- */

/* The value of a kernel.perf_event_* setting, or otherwise if it cannot be read. */
static long kernel_setting(const char *name, long otherwise)
{
	char path[64], text[32];
	snprintf(path, sizeof path, "/proc/sys/kernel/perf_event_%s", name);
	FILE *f = fopen(path, "re");
	long value = f && fgets(text, sizeof text, f) ? strtol(text, NULL, 10) : otherwise;
	if (f)
		fclose(f);
	return value;
}

/* The kernel lowers its limit where interrupts are slow, and drops the samples beyond it. It checks
 * tick by tick, so a rate needs some room below the limit. */
static uint64_t highest_hz(void)
{
	return (uint64_t)MAX(kernel_setting("max_sample_rate", INT_MAX) / 2, 1);
}

static uint64_t choose_hz(const struct events *v, const struct recipe *recipe)
{
	uint64_t hz = recipe->hz            ? recipe->hz
		      : v->attached         ? SERVICE_HZ
		      : !recipe->dense      ? DEFAULT_HZ
		      : recipe->stack_bytes ? DENSE_STACKS_HZ
					    : DENSE_HZ;
	return MIN(hz, highest_hz());
}

static void describe(struct events *v, const struct recipe *recipe)
{
	v->layout = (struct perf_layout){
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD,
		.regs_user = recipe->stack_bytes ? perf_unwind_regs(OWN_MACHINE)
						 : perf_pc_reg(OWN_MACHINE),
		.sample_id_all = true,
	};
	if (v->layout.regs_user)
		v->layout.sample_type |=
			PERF_SAMPLE_REGS_USER |
			(recipe->stack_bytes ? PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CALLCHAIN : 0);
	v->attr = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof v->attr,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = NS_PER_SECOND / choose_hz(v, recipe),
		.sample_type = v->layout.sample_type,
		.sample_regs_user = v->layout.regs_user,
		.sample_stack_user = (uint32_t)recipe->stack_bytes,
		.disabled = 1,
		.enable_on_exec = !v->attached,
		.inherit = !v->attached,
		.exclude_hv = 1,
		.exclude_callchain_kernel = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

int open_event(struct perf_event_attr attr, pid_t tid, int cpu)
{
	return (int)syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* The flag for build ids is newer than some of the headers that prof builds with, and a kernel that
 * does not know it has to do without. */
static int open_for_tasks(struct perf_event_attr attr, pid_t tid, int cpu)
{
	enum { BUILD_ID_BIT = 34 };
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.sample_period = 0;
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
	struct perf_event_attr flagged = attr;
	uint8_t *flags = (uint8_t *)(&flagged.read_format + 1);
	flags[BUILD_ID_BIT / 8] |=
		BYTE_ORDER == BIG_ENDIAN ? 0x80 >> BUILD_ID_BIT % 8 : 1 << BUILD_ID_BIT % 8;
	int fd = open_event(flagged, tid, cpu);
	return fd < 0 && errno == EINVAL ? open_event(attr, tid, cpu) : fd;
}

static int open_for_totals(struct perf_event_attr attr, pid_t tid, int cpu)
{
	attr.sample_period = 0;
	attr.inherit_stat = 1;
	return open_event(attr, tid, cpu);
}

static void unmap_cpu(struct cpu *cpu)
{
	ring_unmap(&cpu->tasks);
	ring_unmap(&cpu->samples);
	ring_unmap(&cpu->totals);
}

static void close_cpu(struct cpu *cpu)
{
	unmap_cpu(cpu);
	fd_close(&cpu->fast_fd);
	fd_close(&cpu->totals.fd);
	fd_close(&cpu->samples.fd);
	fd_close(&cpu->tasks.fd);
}

/* Opens the two events that every CPU has. */
static bool open_cpu(struct cpu *cpu, struct perf_event_attr attr, pid_t tid, int number)
{
	*cpu = (struct cpu){number, .tasks.fd = open_for_tasks(attr, tid, number),
			    .samples = {.fd = -1, .of_samples = true}, .totals.fd = -1,
			    .fast_fd = -1};
	if (cpu->tasks.fd >= 0)
		cpu->samples.fd = open_event(attr, tid, number);
	if (cpu->samples.fd < 0)
		close_cpu(cpu);
	return cpu->samples.fd >= 0;
}

static void close_cpus(struct events *v)
{
	vec_each (cpu, v->cpus)
		close_cpu(cpu);
	v->cpus.n = 0;
}

static bool open_cpus(struct events *v)
{
	struct perf_event_attr fast = v->attr;
	fast.sample_period /= SPEED_UP;
	fast.enable_on_exec = 0;
	for (int number = 0; number < MAX_CPUS; number++) {
		struct cpu cpu;
		if (!has_cpu(&v->watched, number))
			continue;
		if (!open_cpu(&cpu, v->attr, v->pid, number)) {
			if (errno == ENODEV) /* offline */
				continue;
			return false;
		}
		cpu.fast_fd = v->has_fast ? open_event(fast, v->pid, number) : -1;
		cpu.totals.fd = open_for_totals(v->attr, v->pid, number);
		vec_push(v->cpus, cpu);
		if (cpu.totals.fd < 0)
			return false;
	}
	v->totals_per_thread = v->cpus.n;
	return v->cpus.n;
}

/* ---- Their buffers ---- */

static bool map_cpu(const struct events *v, struct cpu *cpu)
{
	return ring_map(&cpu->samples, v->sample_bytes) && ring_map(&cpu->tasks, v->task_bytes) &&
	       (cpu->totals.fd < 0 ||
		ring_map(&cpu->totals, MAX(v->task_bytes / 4, (size_t)getpagesize())));
}

/* Other programs of the user may have locked some of the allowance, so the way to learn what is
 * left is to halve the sizes until all the buffers fit. */
static bool map_rings(struct events *v)
{
	size_t page = (size_t)getpagesize();
	v->sample_bytes = v->attr.sample_stack_user ? STACK_RING_BYTES : SAMPLE_RING_BYTES;
	for (; v->sample_bytes >= page; v->sample_bytes /= 2) {
		size_t share =
			v->attr.sample_stack_user ? v->sample_bytes / 4 : v->sample_bytes * 2;
		v->task_bytes = MAX(MIN(share, TASK_RING_BYTES), page);
		bool ok = (v->sample_bytes + v->task_bytes) * v->cpus.n <= ALL_RINGS_BYTES;
		vec_each (cpu, v->cpus)
			ok = ok && map_cpu(v, cpu);
		if (ok)
			return true;
		vec_each (cpu, v->cpus)
			unmap_cpu(cpu);
	}
	return false;
}

/* Shortens the copy of the stack until the buffers hold enough samples, or most would be lost.
 * False if it would be too short to use. */
static bool fit_stacks(struct events *v)
{
	size_t room =
		MAX(v->sample_bytes / SAMPLES_HELD,
		    MIN(v->sample_bytes / MIN_SAMPLES_HELD, USUAL_STACK_BYTES + SAMPLE_HEAD_BYTES));
	if (!v->attr.sample_stack_user || v->attr.sample_stack_user + SAMPLE_HEAD_BYTES <= room)
		return true;
	errno = ENOMEM;
	if (room < MIN_STACK_BYTES + SAMPLE_HEAD_BYTES)
		return false;
	v->attr.sample_stack_user = (uint32_t)(room - SAMPLE_HEAD_BYTES);
	close_cpus(v);
	return open_cpus(v) && map_rings(v);
}

static bool listen_to(const struct events *v, const struct ring *ring)
{
	/* Edge-triggered, because an event whose task has ended stays ready for ever. */
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};
	return ring->fd < 0 || epoll_ctl(v->epoll_fd, EPOLL_CTL_ADD, ring->fd, &event) == 0;
}

static bool redirect(int fd, const struct ring *to)
{
	return fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, to->fd) == 0;
}

static bool connect_cpu(const struct events *v, const struct cpu *cpu)
{
	return listen_to(v, &cpu->tasks) && listen_to(v, &cpu->samples) &&
	       listen_to(v, &cpu->totals) && redirect(cpu->fast_fd, &cpu->samples);
}

/* What to add to a refusal whose cause is in errno. A command needs none, as it can use the timer
 * clock. */
static const char *remedy(const struct events *v)
{
	if (!v->attached)
		return "";
	/* Debian's and Ubuntu's kernels have these levels, and there CAP_PERFMON is not enough. */
	if (errno == EACCES && kernel_setting("paranoid", 0) > 2)
		return "; -p needs root, or kernel.perf_event_paranoid at 2 or less";
	if (errno == EACCES)
		return "; -p needs a security policy that allows perf events";
	return errno == EPERM
		       ? "; -p needs a seccomp profile that allows that call"
		       : "; -p needs a kernel with perf events, and a sandbox that allows them";
}

/* A seccomp filter may answer the call by killing, as systemd's do, so a child tries it first. */
static bool call_is_fatal(const struct events *v)
{
	if (prctl(PR_GET_SECCOMP) <= 0)
		return false;
	int status = 0;
	pid_t child = fork();
	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0);
		open_event(v->attr, 0, -1);
		_exit(0);
	}
	return child > 0 && waitpid(child, &status, 0) == child && WIFSIGNALED(status);
}

bool events_open(struct events *v, const struct recipe *recipe, pid_t pid, size_t running,
		 bool *for_memory, struct error *e)
{
	*v = (struct events){pid, .epoll_fd = epoll_create1(EPOLL_CLOEXEC), .attached = running};
	describe(v, recipe);
	v->watched = choose_cpus(v);
	v->shortest_period_ns = NS_PER_SECOND / highest_hz();
	v->has_fast = v->attr.sample_period / SPEED_UP >=
			      MAX(MIN_FAST_PERIOD_NS, v->shortest_period_ns) &&
		      count_cpus(&v->watched) <= MANY_CPUS &&
		      running * (size_t)count_cpus(&v->watched) <= FEW_RUNNING;
	v->pid = running ? getpid() : pid;
	if (call_is_fatal(v)) {
		errno = EPERM;
		return fail(e, STATUS_CANNOT, "perf_event_open: a seccomp filter forbids it%s",
			    remedy(v));
	}
	/* An ordinary user may be refused the kernel's time. */
	bool opened = open_cpus(v);
	if (!opened && (errno == EACCES || errno == EPERM)) {
		v->attr.exclude_kernel = 1;
		opened = open_cpus(v);
	}
	if (!opened)
		return fail(e, STATUS_CANNOT, "perf_event_open: %s%s", strerror(errno), remedy(v));
	*for_memory = !map_rings(v) || !fit_stacks(v);
	if (*for_memory)
		return fail(e, STATUS_CANNOT,
			    "the perf clock's buffers for %d CPUs cannot be locked in memory (see "
			    "kernel.perf_event_mlock_kb and ulimit -l)",
			    count_cpus(&v->watched));
	v->cramped = v->sample_bytes < SAFE_RING_BYTES;

	bool ok = true;
	vec_each (cpu, v->cpus)
		ok = ok && connect_cpu(v, cpu);
	return ok || fail(e, STATUS_CANNOT, "perf_event_open's buffers: %s", strerror(errno));
}

void events_close(struct events *v)
{
	vec_each (cpu, v->others)
		close_cpu(cpu);
	close_cpus(v);
	fd_close(&v->epoll_fd);
	free(v->others.at);
	free(v->cpus.at);
}

/* ---- While the command runs ---- */

void events_drain(struct events *v, struct perf_queue *queue)
{
	struct epoll_event ready[64];
	epoll_wait(v->epoll_fd, ready, COUNT_OF(ready), 0);
	vec_each (cpu, v->cpus) {
		/* The kernel tells of a loss only with its next record, which may be long in
		 * coming. */
		struct drained d = ring_drain(&cpu->tasks, &v->layout, queue);
		v->tasks_changed |= d.room < cpu->tasks.bytes;
		if (d.room < TASK_RECORD_BYTES && (!v->overflow_ns || d.last_ns < v->overflow_ns))
			v->overflow_ns = d.last_ns;
		ring_drain(&cpu->samples, &v->layout, queue);
		if (cpu->totals.control)
			ring_drain(&cpu->totals, &v->layout, queue);
	}
	for (size_t i = 0; v->has_fast && i < v->others.n; i++)
		if (v->others.at[i].totals.control)
			ring_drain(&v->others.at[i].totals, &v->layout, queue);
}

void events_hurry(struct events *v, bool fast)
{
	v->is_fast = fast;
	vec_each (cpu, *(v->attached ? &v->others : &v->cpus)) {
		if (cpu->fast_fd < 0)
			continue;
		ioctl(fast ? cpu->samples.fd : cpu->fast_fd, PERF_EVENT_IOC_DISABLE, 0);
		ioctl(fast ? cpu->fast_fd : cpu->samples.fd, PERF_EVENT_IOC_ENABLE, 0);
	}
}

void events_set_fast_period(struct events *v, uint64_t period_ns)
{
	period_ns = MAX(period_ns, v->shortest_period_ns);
	vec_each (cpu, *(v->attached ? &v->others : &v->cpus))
		if (cpu->fast_fd >= 0)
			ioctl(cpu->fast_fd, PERF_EVENT_IOC_PERIOD, &period_ns);
}

/* Threads that are running inherit nothing more, so each gets events of its own. */
static struct perf_event_attr for_running(const struct events *v)
{
	struct perf_event_attr attr = v->attr;
	attr.disabled = attr.enable_on_exec = 0;
	attr.inherit = 1;
	return attr;
}

static void add_other(struct events *v, struct cpu other, const struct cpu *to)
{
	redirect(other.tasks.fd, &to->tasks);
	redirect(other.samples.fd, &to->samples);
	redirect(other.fast_fd, &to->samples);
	vec_push(v->others, other);
}

static void open_for_brief_threads(struct events *v, struct cpu *cpu, pid_t tid)
{
	struct perf_event_attr fast = for_running(v);
	fast.sample_period /= SPEED_UP;
	fast.disabled = 1;
	cpu->fast_fd = open_event(fast, tid, cpu->number);
	cpu->totals.fd = open_for_totals(for_running(v), tid, cpu->number);
	if (cpu->totals.fd >= 0 &&
	    ring_map(&cpu->totals, MAX(RUNNING_TOTALS_BYTES, (size_t)getpagesize())))
		listen_to(v, &cpu->totals);
}

bool events_add_thread(struct events *v, pid_t tid)
{
	vec_each (cpu, v->cpus) {
		struct cpu other;
		if (!open_cpu(&other, for_running(v), tid, cpu->number))
			return false;
		if (v->has_fast)
			open_for_brief_threads(v, &other, tid);
		add_other(v, other, cpu);
	}
	return true;
}

static bool watch_late(struct events *v, int number, const pid_list *threads)
{
	struct perf_event_attr attr = for_running(v);
	struct cpu first = {.number = -1}, more;
	vec_each (tid, *threads) {
		if (!open_cpu(&more, attr, *tid, number))
			continue;
		if (first.number >= 0) {
			add_other(v, more, &first);
		} else if (map_cpu(v, &more) && connect_cpu(v, &more)) {
			first = more;
		} else {
			close_cpu(&more);
			break;
		}
	}
	if (first.number >= 0)
		vec_push(v->cpus, first);
	return first.number >= 0;
}

bool events_follow(struct events *v, const pid_list *threads)
{
	cpu_mask wanted = {0}, one;
	vec_each (tid, *threads)
		if (affinity_of(*tid, &one))
			CPU_OR_S(sizeof wanted, wanted.part, wanted.part, one.part);
	bool added = false;
	for (int number = 0; number < MAX_CPUS; number++) {
		if (!has_cpu(&wanted, number) || has_cpu(&v->watched, number) ||
		    !watch_late(v, number, threads))
			continue;
		CPU_SET_S((size_t)number, sizeof v->watched, v->watched.part);
		added = true;
	}
	return added;
}

uint64_t events_total_ns(const struct events *v)
{
	uint64_t all_ns = 0, ns;
	vec_each (cpu, v->cpus)
		if (read(cpu->totals.fd, &ns, sizeof ns) == sizeof ns)
			all_ns += ns;
	return all_ns;
}
