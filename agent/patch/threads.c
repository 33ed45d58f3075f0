/* Each thread's counters for the stubs, which find them through %gs. A new thread or process
 * inherits that register, and so must claim counters of its own before it counts much. */
#ifdef __x86_64__
#include <asm/prctl.h>
#include <sched.h>
#include <stdarg.h>

#include "agent/patch/patch.h"

static void *_Atomic elsewhere; /* counters that nobody reads; NULL while none are in use */
static THREAD_LOCAL struct calls_note *own;

/* A sandbox may refuse to set the register, or only pretend to. */
static enum patch_outcome try_register(void *base)
{
	void *before = NULL, *after = NULL;
	if (sys(SYS_arch_prctl, ARCH_GET_GS, &before) == 0 && before)
		return PATCH_REGISTER_TAKEN;
	bool works = sys(SYS_arch_prctl, ARCH_SET_GS, base) == 0 &&
		     sys(SYS_arch_prctl, ARCH_GET_GS, &after) == 0 && after == base;
	sys(SYS_arch_prctl, ARCH_SET_GS, 0);
	return works ? PATCH_APPLIED : PATCH_NO_REGISTER;
}

static bool make_counters(void)
{
	return (own = prof_thread_note(NOTE_CALLS, CALLS_NOTE_BYTES, (uint32_t)sys(SYS_gettid)));
}

enum patch_outcome prof_counters_begin(void)
{
	void *unread = prof_map(CALLS_NOTE_BYTES);
	if (!unread)
		return PATCH_NO_MEMORY;
	enum patch_outcome outcome = try_register(unread);
	if (outcome == PATCH_APPLIED && !make_counters())
		outcome = PATCH_NO_MEMORY;
	if (outcome != PATCH_APPLIED) {
		sys(SYS_munmap, unread, CALLS_NOTE_BYTES);
		return outcome;
	}
	elsewhere = unread;
	prof_counters_hide(true);
	return outcome;
}

void prof_counters_end(bool unused)
{
	elsewhere = NULL;
	if (unused)
		sys(SYS_arch_prctl, ARCH_SET_GS, 0);
}

void prof_counters_claim(void)
{
	if (!own && elsewhere && !make_counters())
		prof_process.control->counts_spoilt = true;
}

void prof_counters_forked(void)
{
	own = NULL;
	prof_counters_claim();
}

void prof_counters_hide(bool hide)
{
	void *unread = elsewhere;
	/* A seccomp filter that was installed later may refuse this. The thread then shares
	 * counters with others, so the counts cannot be trusted. */
	if (unread && sys(SYS_arch_prctl, ARCH_SET_GS, hide || !own ? unread : own) != 0)
		prof_process.control->counts_spoilt = true;
}

/* ---- Ways to fork that run no handlers, and to take the register ---- */

extern pid_t _Fork(void);
extern int arch_prctl(int code, unsigned long value);

EXPORT pid_t _Fork(void)
{
	pid_t pid = NEXT(_Fork)();
	if (!pid)
		prof_in_child();
	return pid;
}

struct start {
	int (*routine)(void *);
	void *argument;
};

static int start_child(void *copied)
{
	const struct start *start = copied;
	prof_in_child();
	return start->routine(start->argument);
}

EXPORT int clone(int (*routine)(void *), void *stack, int flags, void *argument, ...)
{
	va_list rest;
	va_start(rest, argument);
	void *parent_tid = va_arg(rest, void *), *tls = va_arg(rest, void *),
	     *child_tid = va_arg(rest, void *);
	va_end(rest);
	/* The child's stack may be an array in our caller's frame, but is never in ours. */
	struct start start = {routine, argument};
	bool forks = routine && !(flags & (CLONE_VM | CLONE_SETTLS));
	prof_before_clone((unsigned)flags);
	return NEXT(clone)(forks ? start_child : routine, stack, flags, forks ? &start : argument,
			   parent_tid, tls, child_tid);
}

EXPORT int arch_prctl(int code, unsigned long value)
{
	if (code == ARCH_SET_GS)
		prof_yield_register();
	return NEXT(arch_prctl)(code, value);
}

EXPORT long syscall(long number, ...)
{
	va_list rest;
	va_start(rest, number);
	long a[6];
	for (int i = 0; i < 6; i++)
		a[i] = va_arg(rest, long);
	va_end(rest);
	if (number == SYS_arch_prctl && (int)a[0] == ARCH_SET_GS)
		prof_yield_register();
	enum { CLONE3 = 435 };
	if (number == SYS_clone)
		prof_before_clone((unsigned long)a[0]);
	long result = NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
	bool cloned = number == SYS_clone || number == CLONE3;
	if (!result &&
	    (number == SYS_fork ||
	     (cloned && !((number == CLONE3 ? *(long *)a[0] : a[0]) & (CLONE_VM | CLONE_SETTLS)))))
		prof_in_child();
	return result;
}
#endif
