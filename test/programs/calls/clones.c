/* Tasks that libc does not make. "clones WAY" runs one beside the first thread. */
#include <linux/io_uring.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../truth.h"

#define THREAD (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD)

static _Alignas(16) char stack[65536];
static volatile int running = 1;
static long milliseconds;

APART long step(long x)
{
	for (int i = 0; i < 100; i++)
		__asm__ volatile("" : "+r"(x));
	return x;
}

static void work(void)
{
	struct timespec used;
	do {
		for (int i = 0; i < 10000; i++)
			step(i);
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	} while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds);
	running = 0;
}

/* Makes a system call whose child runs work and exits. */
static long spawn(long number, long first, long second)
{
	register void (*routine)(void) __asm__("r12") = work;
	__asm__ volatile("syscall; testq %%rax, %%rax; jnz 1f; andq $-16, %%rsp; call *%%r12\n"
			 "movl $60, %%eax; xorl %%edi, %%edi; syscall; 1:"
			 : "+a"(number)
			 : "D"(first), "S"(second), "r"(routine)
			 : "rcx", "r11", "memory");
	return number;
}

static void *nothing(void *unused)
{
	return unused;
}

/* Tasks that need no counters, or that are killed before they can claim them. */
static int harmless(void)
{
	struct io_uring_params ring = {.flags = IORING_SETUP_SQPOLL};
	syscall(SYS_io_uring_setup, 4, &ring);
	usleep(100000);
	for (int i = 0; i < 5; i++) {
		if (!vfork())                /* NOLINT */
			_exit((int)step(0)); /* NOLINT */
		wait(NULL);
	}
	pthread_t thread;
	for (int i = 0; i < 8; i++)
		pthread_create(&thread, NULL, nothing, NULL);
	_exit(0);
}

int main(int argc, char **argv)
{
	const char *way = argc > 1 ? argv[1] : "";
	long top = (long)(stack + sizeof stack);
	struct clone_args thread = {THREAD, .stack = (uintptr_t)stack, .stack_size = sizeof stack};
	milliseconds = strcmp(way, "brief") ? 80 : 0;
	if (!strcmp(way, "harmless"))
		return harmless();
	if (!strcmp(way, "process"))
		spawn(SYS_clone, CLONE_VM | SIGCHLD, top);
	else if (!strcmp(way, "fork"))
		spawn(SYS_fork, 0, 0);
	else if (spawn(SYS_clone3, (long)&thread, sizeof thread) < 0)
		spawn(SYS_clone, THREAD, top);
	step(0);
	while (wait(NULL) < 0 && running)
		usleep(1000);
}
