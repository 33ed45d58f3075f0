/* Allocates in the way that its argument names. Each function's figures are in record-heap.bats. */
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define FN __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))

void moncontrol(int mode);

static void *held[20000];
static volatile size_t too_many = SIZE_MAX / 2;
static char **arguments;

static void *aligned(void *block, size_t alignment)
{
	CHECK(block && (uintptr_t)block % alignment == 0);
	return block;
}

/* 9 allocations of 4500 bytes in all, of which 900 stay. */
FN void every_form(void)
{
	errno = 77;
	free(malloc(100));
	free(realloc(calloc(2, 100), 300));
	free(reallocarray(NULL, 4, 100));
	free(aligned(memalign(128, 500), 128));
	free(aligned(aligned_alloc(8, 600), 8));
	free(aligned(valloc(700), 4096));
	void *block;
	CHECK(posix_memalign(&block, 256, 800) == 0);
	free(aligned(block, 256));
	held[0] = malloc(900);
	CHECK(errno == 77 || arguments[2]); /* given for allocators that set it themselves */
	CHECK(!malloc(too_many) && errno == ENOMEM);
	CHECK(!realloc(held[0], too_many) && posix_memalign(&block, 3, 8) == EINVAL);
}

FN void copier(void)
{
	free(strdup(arguments[1]));
}

FN void small(void)
{
	for (int i = 0; i < 20000; i++)
		free(malloc(24));
}

FN void *wrapper(size_t size)
{
	return aligned(malloc(size), 8);
}

FN void churn(void)
{
	for (int i = 0; i < 60000; i++)
		free(wrapper(1000));
}

FN void hoard(void)
{
	for (int i = 0; i < 20000; i++)
		held[i] = wrapper(1000);
}

FN void leak(void)
{
	for (int i = 0; i < 10000; i++)
		CHECK(malloc(300));
}

static void forms(void)
{
	every_form();
	copier();
}

static void phases(void)
{
	churn();
	hoard();
	usleep(50000);
	for (int i = 0; i < 20000; i++)
		free(held[i]);
	leak();
	usleep(50000);
}

static void *work(void *unused)
{
	small();
	return unused;
}

static void *release(void *unused)
{
	for (int i = 0; i < 20000; i++)
		free(held[i]);
	return unused;
}

/* small runs 7 times, some of them in children that are forked while threads allocate. The blocks
 * of hoard are freed by another thread. */
static void family(void)
{
	pthread_t threads[4];
	hoard();
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, i ? work : release, NULL);
	for (int i = 0; i < 4; i++) {
		if (fork())
			continue;
		if (i == 0)
			execl(arguments[0], arguments[0], "small", NULL);
		small();
		_exit(0);
	}
	for (int i = 0, status; i < 4; i++)
		CHECK(pthread_join(threads[i], NULL) == 0 && wait(&status) > 0 && status == 0);
}

static void killed(void)
{
	small();
	leak();
	raise(SIGKILL);
}

static void service(void)
{
	for (int i = 0; i < 4; i++) {
		leak();
		small();
		usleep(100000);
	}
}

static void paused(void)
{
	for (int i = 0; i < 3; i++) {
		moncontrol(i != 1);
		small();
	}
}

/* After a calm spell, it logs more than the log holds. */
static void burst(void)
{
	usleep(1000000);
	phases();
}

static void first_call(void)
{
	free(wrapper(100));
}

/* Prints how much of a coroutine's stack an allocation from a new place takes. */
static void coroutine(void)
{
	static char stack[16384];
	static ucontext_t outer, inner;
	free(malloc(100));
	getcontext(&inner);
	inner.uc_stack = (stack_t){memset(stack, 1, sizeof stack), .ss_size = sizeof stack};
	inner.uc_link = &outer;
	makecontext(&inner, first_call, 0);
	swapcontext(&outer, &inner);
	size_t untouched = 0;
	while (stack[untouched] == 1)
		untouched++;
	printf("%zu\n", sizeof stack - untouched);
}

static void flags(void)
{
	feclearexcept(FE_ALL_EXCEPT);
	churn();
	CHECK(!fetestexcept(FE_ALL_EXCEPT));
}

/* Runs each plug-in in turn. They are likely to be loaded at one address. */
static void plugins(void)
{
	for (char **path = arguments + 2; *path; path++) {
		void *plugin = dlopen(*path, RTLD_NOW);
		CHECK(plugin);
		((void (*)(void))dlsym(plugin, "run"))();
		dlclose(plugin);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = {{"forms", forms},   {"small", small},     {"phases", phases},
		    {"family", family}, {"killed", killed},   {"service", service},
		    {"flags", flags},   {"plugins", plugins}, {"coroutine", coroutine},
		    {"paused", paused}, {"burst", burst}};
	arguments = argv;
	for (size_t i = 0; argc > 1 && i < sizeof ways / sizeof *ways; i++)
		if (strcmp(argv[1], ways[i].name) == 0)
			ways[i].run();
	puts("done");
}
