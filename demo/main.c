/* A program to profile: one thread counts primes, through a shared library, while another looks
 * for the longest Collatz chain. */
#include <pthread.h>
#include <stdio.h>

#include "primes.h"

enum { LIMIT = 2000000 };

static __attribute__((noinline)) unsigned chain_length(unsigned long long n)
{
	unsigned length = 1;
	for (; n > 1; length++)
		n = n % 2 ? 3 * n + 1 : n / 2;
	return length;
}

static void *count_primes(void *result)
{
	for (unsigned n = 1; n <= LIMIT; n++)
		*(unsigned *)result += is_prime(n);
	return NULL;
}

int main(void)
{
	unsigned primes = 0, longest = 0;
	pthread_t counter;
	if (pthread_create(&counter, NULL, count_primes, &primes) != 0)
		return 1;
	for (unsigned n = 1; n <= LIMIT / 2; n++) {
		unsigned length = chain_length(n);
		longest = length > longest ? length : longest;
	}
	pthread_join(counter, NULL);
	printf("%u primes; the longest chain has %u terms\n", primes, longest);
}
