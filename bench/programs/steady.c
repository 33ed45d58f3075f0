/* Two seconds or so of arithmetic, which little but interrupts can slow. Prints its own time. */
#include <stdio.h>
#include <time.h>

int main(void)
{
	struct timespec start, end;
	clock_gettime(CLOCK_MONOTONIC, &start);
	unsigned long x = 1;
	for (long i = 0; i < 2000000000; i++) {
		x = x * 6364136223846793005UL + 1;
		__asm__ volatile("" : "+r"(x));
	}
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%f\n",
	       (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
}
