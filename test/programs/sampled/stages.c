/* stages N: calls linear() N times, and then quadratic() N * N times. At 200 the two stages take
 * equally long. It makes no system call meanwhile. */
#include "../truth.h"

APART void linear(void)
{
	for (int i = 0; i < 1000000; i++)
		__asm__ volatile("");
}

APART void quadratic(void)
{
	for (int i = 0; i < 5000; i++)
		__asm__ volatile("");
}

int main(int argc, char **argv)
{
	long n = strtol(argv[argc - 1], NULL, 10);
	for (long i = 0; i < n; i++)
		linear();
	for (long i = 0; i < n * n; i++)
		quadratic();
}
