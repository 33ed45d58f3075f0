/* samples COUNT FUNCTIONS >mon.out 2>truth: writes a Solaris profile whose samples are spread
 * log-uniformly over functions of 64 bytes from 0x401000, and prints each function's count.
 * Popularity has nothing to do with address. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "monv.h"

enum { TEXT = 0x401000, FUNCTION_BYTES = 64, SCATTER = 7919 };

int main(int argc, char **argv)
{
	if (argc != 3)
		return 1;
	uint64_t left = strtoull(argv[1], NULL, 10), functions = strtoull(argv[2], NULL, 10);
	uint64_t *counts = calloc(functions, sizeof *counts);
	static uint64_t pcs[PROF_BUFFER_SIZE];
	fwrite(&(ProfHeader){PROF_MAGIC, 1, 0, sizeof(ProfHeader)}, sizeof(ProfHeader), 1, stdout);
	for (double span = log((double)functions + 1); left;) {
		uint64_t n = left < PROF_BUFFER_SIZE ? left : PROF_BUFFER_SIZE;
		for (uint64_t i = 0; i < n; i++) {
			uint64_t function = (uint64_t)exp(drand48() * span) * SCATTER % functions;
			counts[function]++;
			pcs[i] = TEXT + function * FUNCTION_BYTES +
				 (uint64_t)lrand48() % FUNCTION_BYTES;
		}
		ProfBuffer head = {{PROF_BUFFER_T, 1, sizeof head + 8 * n}, sizeof head, n};
		fwrite(&head, sizeof head, 1, stdout);
		fwrite(pcs, 8, n, stdout);
		left -= n;
	}
	fwrite(&(ProfCallGraph){{PROF_CALLGRAPH_T, 1, sizeof(ProfCallGraph)}, 0},
	       sizeof(ProfCallGraph), 1, stdout);
	setvbuf(stderr, NULL, _IOFBF, BUFSIZ);
	for (uint64_t i = 0; i < functions; i++)
		if (counts[i])
			fprintf(stderr, "f%" PRIu64 " %" PRIu64 "\n", i, counts[i]);
	free(counts);
}
