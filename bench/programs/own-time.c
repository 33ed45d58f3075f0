/* Linked into a program, this writes its CPU seconds to the file that OWN_TIME names. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static __attribute__((destructor)) void write_own_time(void)
{
	struct timespec used;
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	const char *path = getenv("OWN_TIME");
	FILE *out = path ? fopen(path, "w") : NULL;
	if (!out)
		return;
	fprintf(out, "%f\n", (double)used.tv_sec + (double)used.tv_nsec / 1e9);
	fclose(out);
}
