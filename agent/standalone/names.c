/* Reading a symbol table with libc alone, which is all that libprof may need. prof prefers the
 * file itself while that is there, so these names need not follow all of its rules. */
#include "agent/standalone/names.h"

#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/map.h"
#include "util/monbuild.h"

struct table {
	ElfW(Sym) * symbols;
	char *names;
	size_t n, names_size;
};

/* The function that holds an address, and the last MARK in it before the address. */
struct holder {
	const ElfW(Sym) * function, *mark;
	const char *source; /* of the mark, or else of the function; "" unless that is local */
};

/* From malloc, with a NUL added; or NULL. */
static void *read_part(int fd, uint64_t file_off, uint64_t size)
{
	struct stat st;
	char *bytes =
		fstat(fd, &st) == 0 && size <= (uint64_t)st.st_size ? calloc(size + 1, 1) : NULL;
	if (bytes && pread(fd, bytes, size, (off_t)file_off) == (ssize_t)size)
		return bytes;
	free(bytes);
	return NULL;
}

static struct table read_table(int fd)
{
	ElfW(Ehdr) head;
	if (pread(fd, &head, sizeof head, 0) != sizeof head)
		return (struct table){0};
	ElfW(Shdr) *all = read_part(fd, head.e_shoff, head.e_shnum * sizeof *all), *best = NULL;
	for (size_t i = 0; all && i < head.e_shnum; i++)
		if (all[i].sh_type == SHT_SYMTAB || (all[i].sh_type == SHT_DYNSYM && !best))
			best = &all[i];
	struct table t = {0};
	if (best && best->sh_link < head.e_shnum) {
		t.names_size = all[best->sh_link].sh_size;
		t.names = read_part(fd, all[best->sh_link].sh_offset, t.names_size);
		t.symbols = read_part(fd, best->sh_offset, best->sh_size);
		t.n = t.names && t.symbols ? best->sh_size / sizeof *t.symbols : 0;
	}
	free(all);
	return t;
}

static const char *name_of(const struct table *t, const ElfW(Sym) * s)
{
	return s->st_name < t->names_size ? t->names + s->st_name : "";
}

static bool is_local(const ElfW(Sym) * s)
{
	return ELF64_ST_BIND(s->st_info) == STB_LOCAL;
}

/* Whether s names an address better than than does. Of two nested functions the inner wins; of two
 * names for one function, the one that a caller would use. */
static bool is_better(const struct table *t, const ElfW(Sym) * s, const ElfW(Sym) * than)
{
	if (!than || s->st_value != than->st_value)
		return !than || s->st_value > than->st_value;
	if (is_local(s) != is_local(than))
		return is_local(than);
	return strspn(name_of(t, s), "_") < strspn(name_of(t, than), "_");
}

static void find_functions(const struct table *t, const uint64_t *addrs, struct holder *h, size_t n)
{
	const char *source = "";
	for (const ElfW(Sym) *s = t->symbols; s < t->symbols + t->n; s++) {
		if (ELF64_ST_TYPE(s->st_info) == STT_FILE)
			source = name_of(t, s);
		if (ELF64_ST_TYPE(s->st_info) != STT_FUNC || s->st_shndx == SHN_UNDEF)
			continue;
		for (size_t i = bisect(addr, addrs, n, *addr < s->st_value);
		     i < n && addrs[i] - s->st_value < s->st_size; i++)
			if (is_better(t, s, h[i].function))
				h[i] = (struct holder){s, NULL, is_local(s) ? source : ""};
	}
}

static void find_marks(const struct table *t, const uint64_t *addrs, struct holder *h, size_t n)
{
	const char *source = "";
	for (const ElfW(Sym) *s = t->symbols; s < t->symbols + t->n; s++) {
		if (ELF64_ST_TYPE(s->st_info) == STT_FILE)
			source = name_of(t, s);
		if (s->st_size || strncmp(name_of(t, s), "M.", 2) != 0)
			continue;
		for (size_t i = bisect(addr, addrs, n, *addr < s->st_value);
		     i < n && h[i].function && h[i].function->st_value <= s->st_value; i++)
			if (is_better(t, s, h[i].mark))
				h[i] = (struct holder){h[i].function, s, source};
	}
}

static int compare_addrs(const void *left, const void *right)
{
	return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

uint64_t prof_put_names(FILE *body, int fd, uint64_t *addrs, size_t n)
{
	struct holder *h = n ? calloc(n, sizeof *h) : NULL;
	if (!h)
		return 0;
	qsort(addrs, n, sizeof *addrs, compare_addrs);
	struct table t = read_table(fd);
	if (t.n) {
		find_functions(&t, addrs, h, n);
		find_marks(&t, addrs, h, n);
	}
	uint64_t written = 0;
	for (size_t i = 0; i < n; i++) {
		const ElfW(Sym) *f = h[i].function, *s = h[i].mark ? h[i].mark : f;
		if (!f || (i && f == h[i - 1].function && h[i].mark == h[i - 1].mark))
			continue;
		ProfSymbol symbol = {s->st_value, f->st_value + f->st_size - s->st_value,
				     is_local(s) ? PROF_SYMBOL_LOCAL : 0};
		fwrite(&symbol, sizeof symbol, 1, body);
		mon_put_string(body, name_of(&t, s));
		mon_put_string(body, h[i].source);
		written++;
	}
	free(t.symbols);
	free(t.names);
	free(h);
	return written;
}
