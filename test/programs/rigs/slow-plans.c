/* Preloaded into prof-record, this makes the planning of patches slow, by delaying the first making
 * of the cache's folder. */
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int mkdirat(int folder, const char *name, mode_t mode)
{
	static atomic_flag delayed = ATOMIC_FLAG_INIT;
	if (!atomic_flag_test_and_set(&delayed))
		usleep(750000);
	return (int)syscall(SYS_mkdirat, folder, name, mode);
}
