/* Preloaded in front of jemalloc, this has malloc_usable_size give the size that was asked for, as
 * DHAT's allocator does. That size is kept in a word at the block's end. */
#include <stdlib.h>

enum { MALLOCX_ZERO = 0x40 };

void *mallocx(size_t size, int flags);
void *rallocx(void *block, size_t size, int flags);
size_t sallocx(const void *block, int flags);

static size_t *size_of(void *block)
{
	return (size_t *)((char *)block + sallocx(block, 0)) - 1;
}

static void *resize(void *old, size_t size, int flags)
{
	size_t room = size + sizeof size;
	void *block = old ? rallocx(old, room, flags) : mallocx(room, flags);
	if (block)
		*size_of(block) = size;
	return block;
}

void *malloc(size_t size)
{
	return resize(NULL, size, 0);
}

void *calloc(size_t n, size_t size)
{
	return resize(NULL, n * size, MALLOCX_ZERO);
}

void *realloc(void *old, size_t size)
{
	return resize(old, size, 0);
}

size_t malloc_usable_size(void *block)
{
	return block ? *size_of(block) : 0;
}
