/* floor FILE: adds up the words of a file, which is the least that a report of it can cost. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static uint64_t block[8192];
	int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;
	uint64_t sum = 0;
	ssize_t n;
	while ((n = read(fd, block, sizeof block)) > 0)
		for (size_t i = 0; i < (size_t)n / sizeof *block; i++)
			sum += block[i];
	printf("%llu\n", (unsigned long long)sum);
	return n < 0;
}
