/* allocations THREADS COUNT WORK: each thread replaces COUNT blocks of 16 to 271 bytes, from 16
 * places, among 4096 that it holds. It does WORK steps of arithmetic for each. Several
 * threads each take a CPU of their own, wherever the process was started. */
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>

enum { HELD = 4096, MOST_THREADS = 16 };

static long count, work;

#define PLACE(n)                                                                                   \
	static __attribute__((noinline)) char *place##n(size_t size)                               \
	{                                                                                          \
		char *block = malloc(size);                                                        \
		*block = n;                                                                        \
		return block;                                                                      \
	}
#define NAME(n) place##n,
#define EACH(X)                                                                                    \
	X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)

EACH(PLACE)

static void *run(void *unused)
{
	static char *(*const places[])(size_t) = {EACH(NAME)};
	char **held = calloc(HELD, sizeof *held);
	uint64_t x = 1;
	for (long i = 0; i < count; i++) {
		for (long k = 0; k <= work; k++)
			x = (x ^ x >> 29) * 6364136223846793005 + 1;
		free(held[x >> 52]);
		held[x >> 52] = places[i % 16](16 + (x >> 40 & 255));
	}
	for (int i = 0; i < HELD; i++)
		free(held[i]);
	free(held);
	return unused;
}

static int move_to(pthread_t thread, int cpu)
{
	cpu_set_t set;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return pthread_setaffinity_np(thread, sizeof set, &set) == 0;
}

int main(int argc, char **argv)
{
	int n = argc == 4 ? atoi(argv[1]) : 0;
	if (n < 1 || n > MOST_THREADS)
		return 2;
	count = atol(argv[2]);
	work = atol(argv[3]);
	pthread_t threads[MOST_THREADS];
	for (int i = 0, cpu = 0; i < n; i++) {
		pthread_create(&threads[i], NULL, run, NULL);
		while (n > 1 && cpu < CPU_SETSIZE && !move_to(threads[i], cpu++))
			;
	}
	for (int i = 0; i < n; i++)
		pthread_join(threads[i], NULL);
}
