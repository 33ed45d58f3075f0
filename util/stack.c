/* A stack of our own, since a hard limit cannot be raised. */
#include "util/stack.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

#include "util/mem.h"

enum { USUAL_BYTES = 8 << 20, ENOUGH_BYTES = 2 << 20, GUARD_BYTES = 1 << 20 };

/* makecontext cannot pass pointers. */
static struct call {
	int (*run)(int argc, char **argv);
	int argc, status;
	char **argv;
} call;

static void make_call(void)
{
	call.status = call.run(call.argc, call.argv);
}

int with_ample_stack(int (*run)(int argc, char **argv), int argc, char **argv)
{
	pthread_attr_t threads;
	pthread_attr_init(&threads);
	pthread_attr_setstacksize(&threads, ENOUGH_BYTES);
	pthread_setattr_default_np(&threads);
	pthread_attr_destroy(&threads);

	struct rlimit limit;
	if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur >= ENOUGH_BYTES)
		return run(argc, argv);

	char *guard = mmap(NULL, GUARD_BYTES + USUAL_BYTES, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	if (guard == MAP_FAILED ||
	    mprotect(guard + GUARD_BYTES, USUAL_BYTES, PROT_READ | PROT_WRITE) != 0)
		mem_exhausted();
	static ucontext_t caller, callee;
	call = (struct call){run, argc, 0, argv};
	getcontext(&callee);
	callee.uc_stack = (stack_t){.ss_sp = guard + GUARD_BYTES, .ss_size = USUAL_BYTES};
	callee.uc_link = &caller;
	makecontext(&callee, make_call, 0);
	swapcontext(&caller, &callee);
	return call.status;
}
