/* The life of a profiled process: start, fork, pause and exit.
 *
 * The agent that is preloaded under the perf clock sleeps until a hook is called. Until then it
 * has made no system call, and taken neither memory nor anything of libc's. */
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "agent/agent.h"
#include "agent/protocol/kernel.h"

struct gate prof_gate;
struct process prof_process;
struct handover prof_successor;
static THREAD_LOCAL bool inside;
static bool started;

#ifdef PROF_PRELOAD
#pragma weak __environ
#endif
#ifdef PROF_STATIC
_Atomic bool prof_wanted;
#else
_Atomic bool prof_wanted = true;
#endif

extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);
extern int __cxa_atexit(void (*)(void *), void *, void *);

int (*prof_quick_clock)(clockid_t, struct timespec *);

uint64_t prof_clock_ns(clockid_t clock)
{
	struct timespec now = {0};
	if (prof_quick_clock)
		prof_quick_clock(clock, &now);
	else
		sys(SYS_clock_gettime, clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

bool prof_enter(struct visit *v)
{
	static const uint64_t all[2] = {UINT64_MAX, UINT64_MAX};
	if (inside)
		return false;
	if (v)
		sys(SYS_rt_sigprocmask, SIG_BLOCK, all, v->mask, KERNEL_SIGSET_BYTES);
	if (&prof_patcher)
		prof_patcher.hide(true);
	return inside = true;
}

void prof_leave(const struct visit *v)
{
	inside = false;
	if (&prof_patcher)
		prof_patcher.hide(false);
	if (v)
		sys(SYS_rt_sigprocmask, SIG_SETMASK, v->mask, NULL, KERNEL_SIGSET_BYTES);
}

static void post_pause(enum note_kind kind)
{
	struct pause_note *note = prof_process.recorded ? prof_note(kind, sizeof *note) : NULL;
	if (note) {
		sys(SYS_getrusage, RUSAGE_SELF, &note->usage);
		prof_post(&note->note);
	}
}

static void begin_process(bool forked)
{
	struct process *p = &prof_process;
	uint32_t parent = forked ? p->id : 0;
	p->id = ++p->control->processes;
	p->pid = (uint32_t)sys(SYS_getpid);
	p->start_ns = prof_clock_ns(CLOCK_MONOTONIC);
	struct process_note *note = p->recorded ? prof_note(NOTE_PROCESS, sizeof *note) : NULL;
	if (note) {
		sys(SYS_readlinkat, AT_FDCWD, PID_NAMESPACE_LINK, note->pid_namespace,
		    sizeof note->pid_namespace - 1);
		note->forked = forked;
		note->parent = parent;
		note->last_stubs = p->last_stubs;
		sys(SYS_prctl, PR_GET_NAME, note->name);
		prof_post(&note->note);
	}
	if (!prof_wanted)
		post_pause(NOTE_PAUSE);
	prof_gate.same_process = true;
	prof_thread();
	prof_gate.open = prof_wanted;
}

void prof_check_fork(void)
{
	if (prof_gate.same_process)
		return;
	prof_threads_forked();
	prof_unloads_forked();
	prof_timer_forked();
	if (&prof_heap)
		prof_heap.forked();
	begin_process(true);
	if (&prof_patcher)
		prof_patcher.forked();
}

void prof_in_child(void)
{
	struct visit v;
	if (!prof_process.control || !prof_enter(&v))
		return;
	/* Old kernels and emulators do not wipe the gate. */
	if (prof_process.pid != (uint32_t)sys(SYS_getpid))
		prof_gate.open = prof_gate.same_process = false;
	prof_check_fork();
	prof_leave(&v);
}

void prof_note_exit(void)
{
	struct visit v;
	/* A vfork child runs in its parent's memory, and is not the process described here. */
	if (!prof_process.recorded || prof_process.pid != (uint32_t)sys(SYS_getpid) ||
	    !prof_enter(&v))
		return;
	struct exit_note *note = prof_note(NOTE_EXIT, sizeof *note);
	if (note) {
		sys(SYS_getrusage, RUSAGE_SELF, &note->usage);
		prof_timer_totals(&note->timed_ns, &note->sampled_ns);
		prof_post(&note->note);
	}
	prof_leave(&v);
}

/* ---- Waking ---- */

static void begin_profiling(struct control *c)
{
	prof_process.control = c;
	prof_wanted = c;
	if (!c)
		return;
	prof_process.slots = c->slots;
	prof_process.slot_bytes = c->slot_bytes;
	prof_process.stack_bytes = c->stack_bytes;
	prof_process.calls = c->calls;
	sys(SYS_madvise, &prof_gate, sizeof prof_gate, MADV_WIPEONFORK);
	prof_timer_install();
	begin_process(false);
	prof_objects_announce_program();
}

bool prof_wake(void)
{
	enum { ASLEEP, AWAKE = -1 };
	/* While a thread is waking the agent, this holds its pid. A child that was forked meanwhile
	 * sees another's pid, and takes the work over. */
	static _Atomic long state;
	for (long seen; (seen = state) != AWAKE;) {
		long pid = sys(SYS_getpid);
		if (seen == pid || !atomic_compare_exchange_strong(&state, &seen, pid)) {
			sys(SYS_sched_yield);
			continue;
		}
		if (!prof_process.control) {
			struct control *c = *prof_process.variable ? prof_attach() : NULL;
			prof_process.recorded = c;
			begin_profiling(c);
		}
		state = AWAKE;
	}
	return prof_process.control;
}

/* Wakes the agent and has libc tell it of forks. That takes libc's locks, so this must not be
 * called from a hook or a signal handler. */
static void wake_fully(void)
{
	static atomic_flag watching_forks = ATOMIC_FLAG_INIT;
	struct visit v;
	if (!prof_ready() || !prof_enter(&v))
		return;
	bool awake = prof_wake();
	prof_leave(&v);
	if (!awake || atomic_flag_test_and_set(&watching_forks))
		return;
	__typeof__(&__register_atfork) at_fork = LIBC(__register_atfork);
	if (at_fork)
		at_fork(NULL, NULL, prof_in_child, NULL);
	/* A thread's timer needs its signal let through, whatever the parent had blocked. */
	prof_timer_unblock();
}

static void set_running(bool running)
{
	if (prof_successor.set_running) {
		prof_successor.set_running(running);
		return;
	}
	wake_fully();
	struct visit v;
	if (!prof_process.control || !prof_enter(&v))
		return;
	prof_check_fork();
	if (atomic_exchange(&prof_wanted, running) != running)
		post_pause(running ? NOTE_RESUME : NOTE_PAUSE);
	prof_gate.open = running;
	if (&prof_heap)
		prof_heap.disarm();
	prof_process.was_paused |= !running;
	if (&prof_patcher)
		prof_patcher.follow_pause();
	prof_leave(&v);
}

/* ---- Starting ---- */

/* getenv cannot be used yet. */
static const char *find_variable(char **environment, const char *prefix)
{
	__typeof__(&getauxval) auxiliary = LIBC(getauxval);
	const char *value = NULL;
	for (; auxiliary && environment && *environment && !value; environment++)
		value = after_prefix(*environment, prefix);
	return value && !auxiliary(AT_SECURE) ? value : NULL;
}

static void look_around(char **environment)
{
	struct process *p = &prof_process;
	started = true;
	const char *value = find_variable(environment, CHANNEL_VARIABLE "=");
	if (!value)
		return;
	/* A copy, because programs overwrite their environment to set a title. */
	const char *limit = p->variable + sizeof p->variable;
	append(append(p->variable, limit, CHANNEL_VARIABLE "="), limit, value);
	p->address = parse_address(value);
	prof_objects_begin();
}

/* The start-up code of a -p or -pg program calls these, to have libc write gmon.out. */
static void start_monitor(unsigned long low, unsigned long high)
{
	(void)low, (void)high;
	wake_fully();
}

static void end_monitor(void)
{
}

static void control_monitor(int mode)
{
	set_running(mode);
}

IN_PLACE_OF(__monstartup, start_monitor);
IN_PLACE_OF(monstartup, start_monitor);
IN_PLACE_OF(_mcleanup, end_monitor);
IN_PLACE_OF(moncontrol, control_monitor);

#ifdef PROF_PRELOAD

static void start(char **environment)
{
	if (started)
		return;
	look_around(environment);
	/* An agent that has the timer clock's wrappers wakes at once. */
	extern __attribute__((weak, visibility("hidden"))) const bool prof_wraps_threads;
	if (&prof_wraps_threads)
		wake_fully();
	struct visit v;
	if (&prof_patcher && prof_process.recorded && prof_process.calls && prof_enter(&v)) {
		prof_patcher.start();
		prof_leave(&v);
	}
	if (&prof_heap)
		prof_heap.start();
}

/* Only one object can be started first (-z initfirst), and an older libpthread claims that place.
 * Another constructor may then call a hook before ours has run, but libc has by then set
 * __environ. */
bool prof_ready(void)
{
	if (!started && &__environ && __environ)
		start(__environ);
	return started;
}

/* Linked with -z initfirst. Only glibc passes the arguments. */
static __attribute__((constructor)) void construct(int argc, char **argv, char **environment)
{
	(void)argc, (void)argv;
	start(LIBC(getauxval) ? environment : NULL);
}

static __attribute__((destructor)) void destruct(void)
{
	prof_note_exit();
}

/* The extra underscores make prof prefer the names mcount and __fentry__ for their rows. */
extern __attribute__((weak, visibility("hidden"))) void __prof_mcount(void), ___prof_fentry(void);
EXPORT const struct handover __libprof_preloaded = {
	PROTOCOL_VERSION, start, set_running, prof_count_quickly, {__prof_mcount, ___prof_fentry}};

#else

static void finish(void *unused)
{
	(void)unused;
	if (prof_process.recorded) {
		prof_note_exit();
	} else if (prof_process.control) {
		bool was_paused = prof_process.was_paused;
		set_running(false);
		prof_process.was_paused = was_paused;
		prof_standalone_write();
	}
}

static void go_alone(const char *program, const char *profdir)
{
	struct visit v;
	struct control *c = prof_standalone_start(program, profdir) ? prof_map(sizeof *c) : NULL;
	if (!c || !prof_enter(&v))
		return;
	struct timespec tick = {0};
	sys(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &tick);
	struct utsname system = {0};
	sys(SYS_uname, &system);
	c->tick_ns = kernel_tick_ns(&tick);
	c->period_ns = timer_can_interrupt(&system) ? 0 : c->tick_ns;
	prof_objects_begin();
	begin_profiling(c);
	prof_leave(&v);
}

#ifdef PROF_STATIC
/* The lowest priority that is ours to use: it runs after the program's other destructors. */
static __attribute__((destructor(101))) void finish_static(void)
{
	finish(NULL);
}
#endif

static void start(const char *program, char **environment)
{
	if (started)
		return;
	started = true;
	prof_wanted = false;
	extern EXPORT __attribute__((weak)) const struct handover __libprof_preloaded;
	if (&__libprof_preloaded && __libprof_preloaded.version == PROTOCOL_VERSION) {
		prof_successor = __libprof_preloaded;
		prof_successor.start(environment);
		return;
	}
	look_around(environment);
	if (!*prof_process.variable)
		go_alone(program, find_variable(environment, "PROFDIR="));
	wake_fully();
#ifndef PROF_STATIC
	/* Handlers run in reverse order, and this one is registered first and tied to no library.
	 * So it runs after every destructor. */
	if (prof_process.control)
		LIBC(__cxa_atexit)(finish, NULL, NULL);
#endif
}

/* As for the preloaded agent. */
bool prof_ready(void)
{
	if (!started && __environ)
		start(program_invocation_name, __environ);
	return started;
}

/* The shared library is linked with -z initfirst: this runs before every other constructor,
 * libc's included, so that their calls are counted too. */
static __attribute__((constructor(101))) void construct(int argc, char **argv, char **environment)
{
	start(argc > 0 ? argv[0] : "", environment);
}

EXPORT void monitor(int (*lowpc)(void), int (*highpc)(void), unsigned short *buffer, size_t bufsize,
		    size_t nfunc)
{
	(void)highpc, (void)buffer, (void)bufsize, (void)nfunc;
	set_running(lowpc);
	if (!lowpc && prof_process.control && !prof_process.recorded)
		prof_standalone_write();
}

#endif
