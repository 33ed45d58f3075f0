/* The timer clock: a CPU timer for each thread, and the handler that takes its samples.
 *
 * The signal is the one that glibc keeps for pthread_cancel. A program cannot block, catch or wait
 * for it through libc, so threads that mask everything are sampled, and SIGPROF stays its own.
 * The kernel raises a CPU timer only on the way back to user mode, so no call sees EINTR, and exec
 * deletes the timers with any signal they have pending. */
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <ucontext.h>

#include "record/lib/guest.h"

enum {
	TIMER_SIGNAL = 32,
	/* Large, as the program's own SA_ONSTACK handlers will use it too. Most is never touched.
	 */
	SIGNAL_STACK_BYTES = 256 * 1024,
	ROUTINES = 61,
	MAX_CORRECTION = 4, /* periods added to one sample */
};

/* The kernel's struct sigaction, of which only the first field need be understood. */
struct raw_action {
	void (*handler)(int, siginfo_t *, void *);
	uint64_t rest[7];
};

static struct raw_action our_action, libc_action;

/* A tick hits a short thread by chance. As each ends, the difference between its CPU time and its
 * samples is kept by start routine, and later samples of such threads make that good. */
static _Atomic int64_t owed_ns[ROUTINES];

static _Atomic int64_t *owed_to(const struct thread *t)
{
	return &owed_ns[(uintptr_t)t->start / 16 % ROUTINES];
}

static uint32_t weigh(struct thread *t, int overruns)
{
	int64_t period_ns = (int64_t)prof_process.control->period_ns,
		periods = 1 + (int64_t)overruns;
	t->charged_ns += (uint64_t)(periods * period_ns);
	if (!t->start || prof_process.was_paused)
		return (uint32_t)periods;
	int64_t correction = *owed_to(t) / period_ns;
	correction = correction < -1               ? -1
		     : correction > MAX_CORRECTION ? MAX_CORRECTION
						   : correction;
	*owed_to(t) -= correction * period_ns;
	return (uint32_t)(periods + correction);
}

static uint64_t interrupted_pc(const mcontext_t *m)
{
#if defined(__x86_64__)
	return (uint64_t)m->gregs[REG_RIP];
#elif defined(__i386__)
	return (uint32_t)m->gregs[REG_EIP];
#elif defined(__aarch64__)
	return m->pc;
#elif defined(__arm__)
	return m->arm_pc;
#elif defined(__riscv)
	return m->__gregs[REG_PC];
#elif defined(__powerpc64__)
	return m->gp_regs[32];
#elif defined(__s390__)
	return m->psw.addr;
#elif defined(__loongarch__)
	return m->__pc;
#else
#error "libprof does not know where this machine keeps the pc of a signal"
#endif
}

/* Fills in the registers by DWARF number. Returns the stack pointer; 0 on other machines. */
static uintptr_t copy_registers(struct sample_stack *s, const mcontext_t *m)
{
#if defined(__x86_64__)
	static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
				    REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
				    REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
	for (size_t i = 0; i < sizeof order / sizeof *order; i++)
		s->regs[i] = (uint64_t)m->gregs[order[i]];
	s->known = (1U << sizeof order / sizeof *order) - 1;
	return s->regs[7];
#elif defined(__aarch64__)
	memcpy(s->regs, m->regs, sizeof m->regs);
	s->known = UINT32_MAX;
	return s->regs[31] = m->sp;
#else
	(void)m;
	return s->known = 0;
#endif
}

/* Unwinding here could hang or crash, so prof-record does it, on a copy. The kernel makes the
 * copy, because it stops at the end of the stack instead of faulting. */
static void copy_stack(struct sample_stack *s, const mcontext_t *m)
{
	uintptr_t sp = copy_registers(s, m);
	struct iovec to = {s->bytes, prof_process.control->stack_bytes},
		     from = {(void *)sp, to.iov_len};
	long copied = sp ? syscall(SYS_process_vm_readv, prof_self->tid, &to, 1, &from, 1, 0) : 0;
	s->size = copied > 0 ? (uint32_t)copied : 0;
	/* The registers come just before the bytes, and one of them may be the return address. */
	size_t words = (sizeof s->regs + s->size) / sizeof(uintptr_t);
	s->nmodules = prof_modules_of((const uintptr_t *)s->regs, words, s->modules);
}

static void send_sample(const struct thread *t, uint32_t periods, const mcontext_t *m)
{
	struct control *c = prof_process.control;
	for (uint32_t slot; c->next_slot < c->slots && (slot = c->next_slot++) < c->slots;) {
		if (!atomic_compare_exchange_strong(&c->slot_state[slot], &(uint8_t){SLOT_FREE},
						    SLOT_BUSY))
			continue;
		struct sample *s = (struct sample *)(c->slot_memory + (size_t)slot * c->slot_bytes);
		uint64_t pc = interrupted_pc(m);
		*s = (struct sample){pc,
				     prof_now_ns(),
				     prof_process.id,
				     prof_process.pid,
				     t->tid,
				     (uint32_t)sched_getcpu(),
				     periods,
				     prof_module_at(pc),
				     ""};
		prctl(PR_GET_NAME, s->name);
		if (c->stack_bytes)
			copy_stack((struct sample_stack *)(s + 1), m);
		c->slot_state[slot] = SLOT_READY;
		return;
	}
	c->lost[PROF_LOST_SAMPLES] += periods;
}

#ifdef __x86_64__
/* qemu-user 7 enters a handler with its stack misaligned. */
__attribute__((force_align_arg_pointer))
#endif
static void
on_signal(int signal, siginfo_t *info, void *context)
{
	ucontext_t *interrupted = context;
	if (info->si_code != SI_TIMER) {
		/* A cancellation, which may unwind from here and never return. */
		syscall(SYS_rt_sigprocmask, SIG_SETMASK, &interrupted->uc_sigmask, NULL,
			KERNEL_SIGSET_BYTES);
		if ((uintptr_t)libc_action.handler > (uintptr_t)SIG_IGN)
			libc_action.handler(signal, info, context);
		return;
	}
	struct thread *t = prof_self;
	struct visit v;
	if (t == &prof_no_thread || !prof_wanted || !prof_enter(&v))
		return;
	uint32_t periods = weigh(t, info->si_overrun);
	if (periods && prof_process.recorded)
		send_sample(t, periods, &interrupted->uc_mcontext);
	else if (periods)
		prof_count(t, COUNTER_SAMPLES, interrupted_pc(&interrupted->uc_mcontext), periods);
	prof_leave(&v);
}

static long raw_sigaction(int signal, const struct raw_action *action, struct raw_action *old)
{
	return syscall(SYS_rt_sigaction, signal, action, old, KERNEL_SIGSET_BYTES);
}

/* libc refuses to set this signal's action, so it prepares one for another, which is moved. */
void prof_timer_install(void)
{
	struct sigaction action = {.sa_sigaction = on_signal,
				   .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
	sigfillset(&action.sa_mask);
	struct raw_action borrowed;
	if (!prof_process.control->period_ns || raw_sigaction(SIGVTALRM, NULL, &borrowed) != 0 ||
	    sigaction(SIGVTALRM, &action, NULL) != 0)
		return;
	raw_sigaction(SIGVTALRM, &borrowed, &our_action);
	if (raw_sigaction(TIMER_SIGNAL, &our_action, &libc_action) != 0)
		our_action.handler = NULL;
}

void prof_timer_unblock(void)
{
	unsigned long mask[4] = {1UL << (TIMER_SIGNAL - 1)};
	if (our_action.handler)
		syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, mask, NULL, KERNEL_SIGSET_BYTES);
}

/* libc sets its own handler at the first cancellation. It ignores timers; ours goes back in front.
 */
EXPORT int pthread_cancel(pthread_t thread)
{
	int error = NEXT(pthread_cancel)(thread);
	struct raw_action now;
	if (our_action.handler && raw_sigaction(TIMER_SIGNAL, NULL, &now) == 0 &&
	    now.handler != our_action.handler) {
		libc_action.handler = now.handler;
		raw_sigaction(TIMER_SIGNAL, &our_action, NULL);
	}
	return error;
}

/* A signal frame takes kilobytes, which a small stack or a coroutine may not have. */
static void set_signal_stack(struct thread *t)
{
	stack_t now;
	if (sigaltstack(NULL, &now) != 0 || !(now.ss_flags & SS_DISABLE))
		return;
	if (!t->signal_stack)
		t->signal_stack = prof_map(SIGNAL_STACK_BYTES);
	if (t->signal_stack)
		sigaltstack(&(stack_t){.ss_sp = t->signal_stack, .ss_size = SIGNAL_STACK_BYTES},
			    NULL);
}

static struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
}

void prof_timer_start(struct thread *t)
{
	const struct control *c = prof_process.control;
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TIMER_SIGNAL};
	event._sigev_un._tid = (pid_t)t->tid;
	if (!our_action.handler ||
	    syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &t->timer) != 0)
		return;
	set_signal_stack(t);
	t->charged_ns = 0;
	/* The first tick must be able to count, or short threads would never be seen. */
	uint64_t skipped_ticks =
		(prof_now_ns() * 0x9E3779B97F4A7C15 >> 32) % (c->period_ns / c->tick_ns);
	struct itimerspec when = {timespec_of(c->period_ns),
				  timespec_of(skipped_ticks * c->tick_ns + 1)};
	syscall(SYS_timer_settime, t->timer, 0, &when, NULL);
}

void prof_timer_stop(struct thread *t)
{
	if (t->timer < 0)
		return;
	syscall(SYS_timer_delete, t->timer);
	struct timespec used;
	if (t->start && clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used) == 0)
		*owed_to(t) +=
			(int64_t)used.tv_sec * 1000000000 + used.tv_nsec - (int64_t)t->charged_ns;
	/* The record, and its signal stack, are about to pass to another thread. */
	stack_t now;
	if (sigaltstack(NULL, &now) == 0 && now.ss_sp == t->signal_stack)
		sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}
