/* Libraries, plug-ins and trees of processes. Linked with a library built from plugin.c. */
#include <dlfcn.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "../truth.h"

WORKER(before_fork)
WORKER(in_child)
WORKER(after_exec)

void plugin_run(long ns, int times);
static char *child_argv[] = {"/proc/self/exe", "child", NULL};

static void library(void)
{
	plugin_run(150 * MS, 1000);
}

/* The plug-ins are found by RUNPATH, which only works if dlopen sees who its caller is. */
static void plugins(void)
{
	void *last = NULL;
	int same_place = 0;
	for (int i = 0; i < 10; i++) {
		void *handle = dlopen(i % 2 ? "beta.so" : "alpha.so", RTLD_NOW);
		REQUIRE(handle);
		void (*run)(long, int) = dlsym(handle, "plugin_run");
		REQUIRE(run);
		same_place += (void *)run == last;
		last = run;
		run(i % 2 ? 50 * MS : 25 * MS, i % 2 ? 300 : 7);
		dlclose(handle);
	}
	REQUIRE(same_place > 0);
}

static void killed_in_plugin(void)
{
	void (*run)(long, int) = dlsym(dlopen("alpha.so", RTLD_NOW), "plugin_run");
	run(0, 41);
	tell("alpha_work", (struct truth){42, 0, 0});
	raise(SIGKILL);
}

static void wait_for(pid_t pid)
{
	int status;
	REQUIRE(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0);
}

static void fork_with(pid_t (*how)(void), long ns)
{
	for (int i = 0; i < 100; i++)
		before_fork(i ? 0 : 100 * MS);
	for (int i = 0; i < 3; i++) {
		pid_t pid = how();
		if (pid == 0) {
			before_fork_truth = (struct truth){0};
			for (int k = 0; k < 100000; k++)
				before_fork(0);
			in_child(ns);
			TELL(before_fork);
			TELL(in_child);
			_exit(0);
		}
		for (int k = 0; k < 100000; k++)
			before_fork(0);
		wait_for(pid);
	}
	TELL(before_fork);
}

static void forks(void)
{
	fork_with(fork, 70 * MS);
}

pid_t _Fork(void) __attribute__((weak)); /* glibc 2.34 and later */

static void raw_forks(void)
{
	fork_with(_Fork, 70 * MS);
}

static void big_fork(void)
{
	size_t size = 8UL << 30;
	char *big = mmap(NULL, size, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	REQUIRE(big != MAP_FAILED);
	madvise(big, size, MADV_NOHUGEPAGE); /* or all of it would be filled */
	/* Copying these page tables takes the kernel longer than a tick. */
	for (size_t at = 0; at < size; at += 1 << 21)
		big[at] = 1;
	fork_with(fork, 0);
}

static void child(void)
{
	after_exec(60 * MS);
	TELL(after_exec);
}

static void spawns(void)
{
	char *bare[] = {NULL};
	pid_t pid = vfork(); /* NOLINT: the call under test */
	if (pid == 0) {
		execv(child_argv[0], child_argv);
		_exit(1);
	}
	wait_for(pid);
	REQUIRE(posix_spawn(&pid, child_argv[0], NULL, NULL, child_argv, environ) == 0);
	wait_for(pid);
	REQUIRE(posix_spawn(&pid, child_argv[0], NULL, NULL, child_argv, bare) == 0);
	wait_for(pid);
	execle("/no/such/program", "x", (char *)NULL, bare);
	before_fork(100 * MS);
	TELL(before_fork);
	tell("linked_work", (struct truth){1, 0, 0});
	execle(child_argv[0], "tree", "child", (char *)NULL, bare);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"library", library},
		{"plugins", plugins},
		{"killed-in-plugin", killed_in_plugin},
		{"fork", forks},
		{"raw-fork", raw_forks},
		{"big-fork", big_fork},
		{"child", child},
		{"spawn", spawns},
		{0},
	};
	return run_scenario(argv[argc - 1], scenarios);
}
