/* calls THREADS ROUNDS: each thread, two at a time, calls three tiny functions, ROUNDS times over.
 */
#include <pthread.h>
#include <stdlib.h>

#define TINY(name)                                                                                 \
	__attribute__((noinline)) long name(long x)                                                \
	{                                                                                          \
		__asm__ volatile("" : "+r"(x));                                                    \
		return x + 1;                                                                      \
	}
TINY(first)
TINY(second)
TINY(third)

static void *loop(void *rounds)
{
	for (long i = 0, n = (long)rounds; i < n; i++)
		third(second(first(i)));
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 1;
	pthread_t threads[2];
	for (long left = strtol(argv[1], NULL, 10); left > 0; left -= 2) {
		for (int i = 0; i < 2 && i < left; i++)
			if (pthread_create(&threads[i], NULL, loop,
					   (void *)strtol(argv[2], NULL, 10)) != 0)
				return 1;
		for (int i = 0; i < 2 && i < left; i++)
			pthread_join(threads[i], NULL);
	}
}
