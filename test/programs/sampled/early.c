/* Works, lets a second thread work and end, and sleeps for half a second. Prints when the sleep
 * ended, in seconds from the start of main. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

void *early(void *unused)
{
	for (volatile int i = 0; i < 5000000; i++)
		;
	return unused;
}

int main(void)
{
	double start = now();
	for (volatile int i = 0; i < 3000000; i++)
		;
	pthread_t thread;
	pthread_create(&thread, NULL, early, NULL);
	pthread_join(thread, NULL);
	usleep(500000);
	printf("%f\n", now() - start);
}
