/* keepers mixed: 16 functions in turn each keep 200,000 bytes through one wrapper, at one depth of
 * the stack, while ten times as much is allocated and freed.
 * keepers brief: holds 1 MB, and a million times a block of 64,000 bytes.
 * keepers rise: after those brief blocks, the same call holds 20,000 of 100 bytes.
 * keepers level: replaces 5000 blocks of 100 bytes at random.
 * keepers late: holds 10 MB for 0.2 s, while its parent is stopped. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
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
	} ways[] = {{"mixed", mixed},
		    {"brief", brief},
		    {"rise", rise},
		    {"level", level},
		    {"late", late}};
	for (size_t i = 0; argc > 1 && i < sizeof ways / sizeof *ways; i++)
		if (strcmp(argv[1], ways[i].name) == 0)
			ways[i].run();
}
