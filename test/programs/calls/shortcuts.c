/* Arcs that are busy enough for their stubs to count them without the hook. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#include "../truth.h"

APART long leaf(long x)
{
	return x * 1001;
}

/* It starts with a call, at which it is counted. */
APART long wrap(long x)
{
	return leaf(x) + 1;
}

/* The return addresses in these have the same low 16 bits, so they want the same shortcut. */
#define RIVAL(name)                                                                                \
	APART __attribute__((aligned(65536))) long name(long (*callee)(long))                      \
	{                                                                                          \
		return callee(1) + 1;                                                              \
	}
RIVAL(left)
RIVAL(right)

static void interrupt(int signal)
{
	(void)signal;
	right(leaf);
}

static void rivals(void)
{
	signal(SIGUSR1, interrupt);
	for (int i = 0; i < 5000; i++) {
		left(leaf);
		left(wrap);
		right(wrap);
		right(wrap);
		if (i % 2)
			raise(SIGUSR1);
	}
}

enum { MARK_RAX = 0x1111, MARK_RCX = 0x2222, TRAP_FLAG = 0x100 };
static long (*stepped)(long);
static greg_t entry_sp;
static int at_entry, wrong;

static void on_step(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info;
	const greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
	const char *pc = (const char *)regs[REG_RIP];
	Dl_info here, program;
	wrong += !dladdr(pc, &here) || !dladdr(&wrong, &program) ||
		 here.dli_fbase != program.dli_fbase;
	wrong += regs[REG_RCX] != MARK_RCX;
	if (pc != (const char *)stepped)
		return;
	entry_sp = at_entry++ ? entry_sp : regs[REG_RSP];
	wrong += regs[REG_RAX] != MARK_RAX || regs[REG_RSP] != entry_sp;
}

/* Calls stepped, with those flags set meanwhile. */
static APART void call_marked(long flags)
{
	long rax = MARK_RAX, rcx = MARK_RCX;
	__asm__ volatile("subq $128, %%rsp; pushfq; pushfq; orq %2, (%%rsp); popfq\n"
			 "call *%3; popfq; addq $128, %%rsp"
			 : "+a"(rax), "+c"(rcx)
			 : "r"(flags), "r"(stepped)
			 : "rdi", "memory", "cc");
}

/* Takes a signal at every instruction of a call, before the arc has a shortcut and after. */
static void step_through(long (*function)(long))
{
	stepped = function;
	for (int i = 0; i < 200; i++) {
		at_entry = 0;
		call_marked(i % 100 == 10 ? TRAP_FLAG : 0);
		wrong += i % 100 == 10 && !at_entry;
	}
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "rivals")) {
		rivals();
		return 0;
	}
	sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO},
		  NULL);
	step_through(leaf);
	step_through(wrap);
	printf("%d wrong\n", wrong);
}
