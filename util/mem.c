/* Allocation, arenas and growing arrays. */
#include "util/mem.h"

#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	BLOCK_BYTES = 64 * 1024,
	ALIGNMENT = 8,
	HUGE_PAGE_BYTES = 2 << 20,
	SPARE_HEAP_BYTES = 48 << 20
};

struct arena_block {
	struct arena_block *next;
	_Alignas(ALIGNMENT) char bytes[];
};

int mem_exit_status = 4;

void mem_exhausted(void)
{
	fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
	_exit(mem_exit_status);
}

void mem_expect_much(void)
{
	mallopt(M_TOP_PAD, SPARE_HEAP_BYTES);
}

/* With small pages, faults would be a quarter of the time of a large report. */
static void *checked(void *p, size_t bytes)
{
	if (!p)
		mem_exhausted();
	if (bytes >= HUGE_PAGE_BYTES) {
		size_t before = (uintptr_t)p % (size_t)getpagesize();
		/* A block's ends fill no huge page, unless the heap that follows is advised too. */
		size_t size = malloc_usable_size(p), to_break = (uintptr_t)sbrk(0) - (uintptr_t)p;
		size = to_break - size <= SPARE_HEAP_BYTES ? to_break : size;
		madvise((char *)p - before, before + size, MADV_HUGEPAGE);
	}
	return p;
}

void *mem_zero(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1), count * size);
}

void *mem_resize(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ? count : 1, size ? size : 1), count * size);
}

static __attribute__((format(printf, 1, 0))) char *format_text(const char *format, va_list args)
{
	char *text;
	if (vasprintf(&text, format, args) < 0)
		mem_exhausted();
	return text;
}

char *mem_printf(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *text = format_text(format, args);
	va_end(args);
	return text;
}

static char *add_block(struct arena *a, size_t size)
{
	struct arena_block *block = mem_zero(1, sizeof *block + size);
	block->next = a->blocks;
	a->blocks = block;
	return block->bytes;
}

void *arena_alloc(struct arena *a, size_t size)
{
	if (size > SIZE_MAX / 2)
		mem_exhausted();
	size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
	if (size > BLOCK_BYTES / 4)
		return add_block(a, size);
	if (size >= a->left) {
		a->next = add_block(a, BLOCK_BYTES);
		a->left = BLOCK_BYTES;
	}
	a->next += size;
	a->left -= size;
	return a->next - size;
}

char *arena_text(struct arena *a, const void *bytes, size_t length)
{
	char *copy = arena_alloc(a, length + 1);
	if (length)
		memcpy(copy, bytes, length);
	return copy;
}

char *arena_string(struct arena *a, const char *s)
{
	return arena_text(a, s, strlen(s));
}

char *arena_printf(struct arena *a, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *text = format_text(format, args);
	va_end(args);
	char *copy = arena_string(a, text);
	free(text);
	return copy;
}

void arena_destroy(struct arena *a)
{
	while (a->blocks) {
		struct arena_block *next = a->blocks->next;
		free(a->blocks);
		a->blocks = next;
	}
	*a = (struct arena){0};
}

FILE *mem_open(char **text, size_t *size)
{
	FILE *stream = open_memstream(text, size);
	if (!stream)
		mem_exhausted();
	return stream;
}

void mem_close(FILE *stream)
{
	if (ferror(stream) || fclose(stream) != 0)
		mem_exhausted();
}
