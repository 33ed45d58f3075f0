/* keepers mixed: 16 functions in turn each keep 200,000 bytes through one wrapper, at one depth of
 * the stack, while ten times as much is allocated and freed.
 * keepers brief: holds 1 MB, and a million times a block of 64,000 bytes.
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

FN void level(void)
{
	static void *held[5000];
	for (int i = 0; i < 5000000; i++) {
		void **place = &held[random() % 5000];
		free(*place);
		*place = malloc(100);
	}
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "brief") == 0) {
		brief();
		return 0;
	}
	if (argc == 2 && strcmp(argv[1], "level") == 0) {
		level();
		return 0;
	}
	if (argc == 2 && strcmp(argv[1], "mixed") == 0) {
		EACH(CALL)
		return 0;
	}
	/* The parent must still be running at the first block, to give the agent its memory. */
	wrapper(10000000);
	kill(getppid(), SIGSTOP);
	usleep(200000);
	free(last);
	wrapper(10000000);
	kill(getppid(), SIGCONT);
	return 0;
}
