/* baseline PROGRAM PROFILE: a flat profile by Solaris's method. Each buffer is sorted, and then
 * searched for the bounds of each function that it hits. Prints each function's count. */
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "monv.h"

struct function {
	uint64_t value, ticks;
	const char *name;
};

static int by_first_word(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static int by_ticks(const void *a, const void *b)
{
	return by_first_word(&((const struct function *)b)->ticks,
			     &((const struct function *)a)->ticks);
}

/* How many of n sorted words, stride bytes apart, are below key. */
static size_t below(const void *words, size_t n, size_t stride, uint64_t key)
{
	size_t low = 0;
	while (low < n) {
		size_t middle = (low + n) / 2;
		if (*(const uint64_t *)((const char *)words + middle * stride) < key)
			low = middle + 1;
		else
			n = middle;
	}
	return low;
}

static struct function *read_functions(const char *path, size_t *n)
{
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(open(path, O_RDONLY), ELF_C_READ, NULL);
	Elf_Scn *table = NULL;
	GElf_Shdr header = {0};
	while (header.sh_type != SHT_SYMTAB)
		if (!gelf_getshdr(table = elf_nextscn(elf, table), &header))
			exit(1);
	struct function *functions =
		calloc(header.sh_size / header.sh_entsize + 1, sizeof *functions);
	GElf_Sym s;
	for (int i = 0; gelf_getsym(elf_getdata(table, NULL), i, &s); i++)
		if (GELF_ST_TYPE(s.st_info) == STT_FUNC)
			functions[(*n)++] = (struct function){
				s.st_value, 0, elf_strptr(elf, header.sh_link, s.st_name)};
	qsort(functions, *n, sizeof *functions, by_first_word);
	functions[*n].value = UINT64_MAX;
	return functions;
}

int main(int argc, char **argv)
{
	FILE *in = argc == 3 ? fopen(argv[2], "r") : NULL;
	if (!in || fseek(in, sizeof(ProfHeader), SEEK_SET) != 0)
		return 1;
	size_t n = 0;
	struct function *functions = read_functions(argv[1], &n);
	static uint64_t pcs[PROF_BUFFER_SIZE];
	for (ProfBuffer head; fread(&head, sizeof head, 1, in) == 1;) {
		size_t count = fread(pcs, 8, head.count, in);
		qsort(pcs, count, 8, by_first_word);
		for (size_t i = 0; i < count;) {
			struct function *f =
				functions + below(functions, n, sizeof *f, pcs[i] + 1) - 1;
			size_t run = below(pcs + i, count - i, 8, f[1].value);
			f->ticks += run;
			i += run;
		}
	}
	qsort(functions, n, sizeof *functions, by_ticks);
	for (size_t i = 0; i < n && functions[i].ticks; i++)
		printf("%s %" PRIu64 "\n", functions[i].name, functions[i].ticks);
	free(functions);
}
