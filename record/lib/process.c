/* The life of a profiled process: start, fork, pause and exit. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "record/lib/guest.h"

#pragma GCC visibility push(default)
#include "record/lib/prof.h"
#pragma GCC visibility pop

struct gate prof_gate;
_Atomic bool prof_wanted;
struct process prof_process;
static THREAD_LOCAL bool inside;

uint64_t prof_now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The raw call, because libc's would not block the timer's signal. */
bool prof_enter(struct visit *v)
{
	static const uint64_t all[2] = {UINT64_MAX, UINT64_MAX};
	if (inside)
		return false;
	v->saved_errno = errno;
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, all, v->mask, KERNEL_SIGSET_BYTES);
	return inside = true;
}

void prof_leave(const struct visit *v)
{
	inside = false;
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, v->mask, NULL, KERNEL_SIGSET_BYTES);
	errno = v->saved_errno;
}

static void post_plain(enum note_kind kind)
{
	struct note *note = prof_process.recorded ? prof_note(kind, sizeof *note) : NULL;
	if (note)
		prof_post(note);
}

static void begin_process(bool forked)
{
	struct process *p = &prof_process;
	p->id = ++p->control->processes;
	p->pid = (uint32_t)syscall(SYS_getpid);
	p->start_ns = prof_now_ns();
	struct process_note *note = p->recorded ? prof_note(NOTE_PROCESS, sizeof *note) : NULL;
	if (note) {
		note->pid_namespace = own_pid_namespace();
		note->forked = forked;
		prctl(PR_GET_NAME, note->name);
		prof_post(&note->note);
	}
	if (!prof_wanted)
		post_plain(NOTE_PAUSE);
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
	begin_process(true);
}

static void in_child(void)
{
	struct visit v;
	if (!prof_enter(&v))
		return;
	/* Old kernels and emulators do not wipe the gate. */
	if (prof_process.pid != (uint32_t)syscall(SYS_getpid))
		prof_gate.open = prof_gate.same_process = false;
	prof_check_fork();
	prof_leave(&v);
}

void prof_note_exit(void)
{
	struct visit v;
	/* A vfork child runs in its parent's memory, and is not the process described here. */
	if (!prof_process.recorded || prof_process.pid != (uint32_t)syscall(SYS_getpid) ||
	    !prof_enter(&v))
		return;
	struct exit_note *note = prof_note(NOTE_EXIT, sizeof *note);
	if (note && getrusage(RUSAGE_SELF, &note->usage) == 0)
		prof_post(&note->note);
	prof_leave(&v);
}

static void set_running(bool running)
{
	struct visit v;
	if (!prof_process.control || !prof_enter(&v))
		return;
	prof_check_fork();
	if (atomic_exchange(&prof_wanted, running) != running)
		post_plain(running ? NOTE_RESUME : NOTE_PAUSE);
	prof_gate.open = running;
	prof_process.was_paused |= !running;
	prof_leave(&v);
}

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

/* getenv cannot be used yet. Returns the whole entry. */
static const char *find_variable(char **environment, const char *prefix)
{
	if (getauxval(AT_SECURE))
		return NULL;
	for (; environment && *environment; environment++)
		if (strncmp(*environment, prefix, strlen(prefix)) == 0)
			return *environment;
	return NULL;
}

static struct control *join_recorder(const char *entry)
{
	/* A copy, because programs overwrite their environment to set a title. */
	static char copy[64];
	prof_process.variable = strncpy(copy, entry, sizeof copy - 1);
	struct control *c = prof_attach(entry + sizeof SHARED_VARIABLE);
	prof_process.recorded = c;
	return c;
}

static struct control *go_alone(const char *program, const char *profdir_entry)
{
	if (!prof_standalone_start(program,
				   profdir_entry ? profdir_entry + sizeof "PROFDIR" : NULL))
		return NULL;
	struct control *c = prof_map(sizeof *c);
	if (c)
		c->tick_ns = c->period_ns = kernel_tick_ns();
	return c;
}

#ifdef PROF_STATIC
/* The lowest priority that is ours to use: it runs after the program's other destructors. */
static __attribute__((destructor(101))) void finish_static(void)
{
	finish(NULL);
}
#else
extern __attribute__((visibility("default"))) int __cxa_atexit(void (*)(void *), void *, void *);
#endif

/* The shared library is linked with -z initfirst: this runs before every other constructor,
 * libc's included, so that their calls are counted too. */
static __attribute__((constructor(101))) void start(int argc, char **argv, char **environment)
{
	struct visit v;
	prof_enter(&v);
#ifndef PROF_STATIC
	prof_wrappers_start();
#endif
	const char *entry = find_variable(environment, SHARED_VARIABLE "=");
	prof_process.control =
		entry ? join_recorder(entry)
		      : go_alone(argc > 0 ? argv[0] : "", find_variable(environment, "PROFDIR="));
	if (prof_process.control) {
		madvise(&prof_gate, sizeof prof_gate, MADV_WIPEONFORK);
		pthread_atfork(NULL, NULL, in_child);
#ifndef PROF_STATIC
		/* First in and tied to no library, so it runs after every destructor. */
		__cxa_atexit(finish, NULL, NULL);
#endif
		prof_threads_start();
		prof_timer_install();
		prof_wanted = true;
		begin_process(false);
		prof_objects_start();
	}
	prof_leave(&v);
	/* A thread's timer needs its signal let through, whatever the parent had blocked. */
	prof_timer_unblock();
}

EXPORT void moncontrol(int mode)
{
	set_running(mode);
}

EXPORT void monitor(int (*lowpc)(void), int (*highpc)(void), unsigned short *buffer, size_t bufsize,
		    size_t nfunc)
{
	(void)highpc, (void)buffer, (void)bufsize, (void)nfunc;
	set_running(lowpc);
	if (!lowpc && prof_process.control && !prof_process.recorded)
		prof_standalone_write();
}

/* The start-up code of a -p or -pg program calls these, to have libc write gmon.out. */
EXPORT void __monstartup(unsigned long low, unsigned long high)
{
	(void)low, (void)high;
}

EXPORT void monstartup(unsigned long low, unsigned long high)
	__attribute__((alias("__monstartup")));

EXPORT void _mcleanup(void)
{
}
