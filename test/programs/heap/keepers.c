/* keepers mixed: 16 functions in turn each keep 200,000 bytes through one wrapper, at one depth of
 * the stack, while ten times as much is allocated and freed.
 * keepers brief: holds 1 MB, and a million times a block of 64,000 bytes.
 * keepers rise: after those brief blocks, the same call holds 20,000 of 100 bytes.
 * keepers level: replaces 5000 blocks of 100 bytes at random.
 * keepers leave: 16 functions each keep only the last 500 of their 500,000 blocks of 1000 bytes.
 * keepers rare: through strdup, one function makes 8 blocks before a million others and 16 after.
 * keepers sizes: at one depth, one function makes 20 large blocks and another 20,000 small ones.
 * keepers drip: keeps one block in 100,000, after keeping 1 MB.
 * keepers spread: one function calls the wrapper from 256 places.
 * keepers outer: two functions in turn allocate much in a third, and one a little in the wrapper.
 * keepers apart: one function keeps 500,000 bytes; at another depth, one keeps 100,000 of 2 GB.
 * keepers seep: at one depth, one function frees 5 million blocks and another keeps 10,000.
 * keepers amount: keeps $BYTES, unless that is 0; with $THREAD, a second thread frees a block.
 * keepers wrapped: keeps $BYTES and one, through the wrapper.
 * keepers stall: 200 threads each hold 1000 bytes at a time, while its parent is stopped.
 * keepers late: holds 10 MB for 0.2 s, while its parent is stopped. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FN __attribute__((noinline))

static void *volatile last;

FN void wrapper(size_t size)
{
	last = malloc(size);
}

#define KEEPER(n)                                                                                  \
	FN void keeper##n(void)                                                                    \
	{                                                                                          \
		for (int i = 0; i < 2000; i++) {                                                   \
			wrapper(100);                                                              \
			free(malloc(1000 + n));                                                    \
		}                                                                                  \
	}
#define CALL(n) keeper##n();
#define EACH(X)                                                                                    \
	X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)

EACH(KEEPER)

FN void brief(void)
{
	wrapper(1000000);
	for (int i = 0; i < 1000000; i++)
		free(malloc(64000));
}

FN void rise(void)
{
	static void *held[20000];
	for (int i = 0; i < 1000000; i++) {
		wrapper(64000);
		free(last);
	}
	for (int i = 0; i < 20000; i++) {
		wrapper(100);
		held[i] = last;
	}
	for (int i = 0; i < 20000; i++)
		free(held[i]);
}

FN void level(void)
{
	static void *held[5000];
	for (int i = 0; i < 5000000; i++) {
		void **place = &held[random() % 5000];
		free(*place);
		*place = malloc(100);
	}
}

#define LEAVER(n)                                                                                  \
	FN void leaver##n(void)                                                                    \
	{                                                                                          \
		for (int i = 0; i < 500000; i++) {                                                 \
			last = malloc(1000);                                                       \
			if (i < 499500)                                                            \
				free(last);                                                        \
		}                                                                                  \
	}
#define CALL_LEAVER(n) leaver##n();

EACH(LEAVER)

FN void leave(void)
{
	wrapper(1000); /* a first block has a stack, so this function has a row */
	EACH(CALL_LEAVER)
	last = NULL;
}

FN void seldom(int times)
{
	for (int i = 0; i < times; i++)
		free(strdup("a few bytes"));
}

FN void often(void)
{
	for (int i = 0; i < 1000000; i++)
		free(strdup("a few bytes"));
}

static void rare(void)
{
	seldom(8);
	often();
	seldom(16);
}

#define MAKER(name, times, size)                                                                   \
	FN void name(void)                                                                         \
	{                                                                                          \
		for (int i = 0; i < (times); i++) {                                                \
			wrapper(size);                                                             \
			free(last);                                                                \
		}                                                                                  \
	}

MAKER(deeper, 1000000, 1000)
MAKER(large, 20, 100000000)
MAKER(small, 20000, 8)

FN void below(void)
{
	deeper();
	last = NULL;
}

static void sizes(void)
{
	below();
	large();
	small();
	last = NULL;
}

FN void drip(void)
{
	wrapper(1000000);
	for (int i = 1; i <= 1000000; i++) {
		wrapper(1000);
		if (i % 100000)
			free(last);
	}
}

#define ONE_CALL(n) wrapper(20000);
#define SIXTEEN_CALLS EACH(ONE_CALL)
#define FOUR(calls) calls calls calls calls

FN void spread(void)
{
	FOUR(FOUR(SIXTEEN_CALLS))
	last = NULL;
}

FN void filler(void)
{
	last = malloc(1000);
	free(last);
}

FN void inner(void)
{
	filler();
	wrapper(1);
	free(last);
}

FN void sibling(void)
{
	filler();
	last = NULL;
}

FN void outer(void)
{
	for (int turn = 0; turn < 200000; turn++) {
		inner();
		sibling();
	}
}

FN void table(void)
{
	wrapper(500000);
	last = NULL;
}

FN void item(int i)
{
	volatile char deep[256] = {0};
	wrapper(1000 + (size_t)deep[0]);
	if (i % 20000)
		free(last);
}

static void apart(void)
{
	table();
	for (int i = 1; i <= 2000000; i++)
		item(i);
}

FN void passing(void)
{
	wrapper(640);
	free(last);
}

FN void seeping(void)
{
	wrapper(64);
	last = NULL;
}

static void seep(void)
{
	for (int i = 1; i <= 5000000; i++) {
		passing();
		if (i % 500 == 0)
			seeping();
	}
}

/* It takes long enough to be sampled. */
static void *visit(void *block)
{
	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 20;)
		for (volatile int i = 0; i < 100000; i++) {
		}
	free(block);
	return NULL;
}

static size_t asked_bytes(void)
{
	const char *text = getenv("BYTES");
	return text ? strtoul(text, NULL, 10) : 0;
}

FN void amount(void)
{
	size_t bytes = asked_bytes();
	pthread_t thread;
	if (getenv("THREAD") && pthread_create(&thread, NULL, visit, malloc(1)) == 0)
		pthread_join(thread, NULL);
	last = bytes ? malloc(bytes) : NULL;
}

FN void wrapped(void)
{
	wrapper(asked_bytes() + 1);
	last = NULL;
}

enum { THREADS = 200 };
static pthread_barrier_t together;
static _Atomic int stops;

FN void *churn(void *unused)
{
	/* After so many, a tracked block stands for hundreds, and few get a stack. */
	for (int i = 0; i < 200000; i++)
		free(malloc(1000));
	pthread_barrier_wait(&together);
	pthread_barrier_wait(&together);
	while (!stops)
		free(malloc(1000));
	return unused;
}

static void stall(void)
{
	pthread_t threads[THREADS];
	wrapper(1000000);
	pthread_barrier_init(&together, NULL, THREADS + 1);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, churn, NULL);
	pthread_barrier_wait(&together);
	usleep(200000); /* for the parent to catch up */
	kill(getppid(), SIGSTOP);
	pthread_barrier_wait(&together);
	usleep(500000);
	stops = 1;
	kill(getppid(), SIGCONT);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void mixed(void)
{
	EACH(CALL)
}

static void late(void)
{
	/* The parent must still be running at the first block, to give the agent its memory. */
	wrapper(10000000);
	kill(getppid(), SIGSTOP);
	usleep(200000);
	free(last);
	wrapper(10000000);
	kill(getppid(), SIGCONT);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = {{"mixed", mixed},   {"brief", brief},     {"rise", rise},   {"level", level},
		    {"leave", leave},   {"rare", rare},       {"sizes", sizes}, {"drip", drip},
		    {"spread", spread}, {"outer", outer},     {"apart", apart}, {"seep", seep},
		    {"amount", amount}, {"wrapped", wrapped}, {"stall", stall}, {"late", late}};
	for (size_t i = 0; argc > 1 && i < sizeof ways / sizeof *ways; i++)
		if (strcmp(argv[1], ways[i].name) == 0)
			ways[i].run();
}
