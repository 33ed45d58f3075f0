/* Preloaded into a program that is not position-independent, this gives the program's own anonymous
 * mappings the same addresses in every run, whatever else has been mapped. */
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	static uintptr_t next = 1ULL << 35;
	if (!at && (flags & MAP_ANONYMOUS) && (uintptr_t)__builtin_return_address(0) < UINT32_MAX) {
		at = (void *)next;
		next += (size + 4095) & ~4095UL;
	}
	return (void *)syscall(SYS_mmap, at, size, protection, flags, fd, offset);
}
