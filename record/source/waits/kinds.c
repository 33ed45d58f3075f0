/* What a system call waits for. */
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/source/waits/waits.h"

#define DISK "disk"
#define STREAM "pipe-or-socket"

/* Each list ends with -1. Newer machines lack the calls that have a newer form. */
#ifdef SYS_poll
#define OLD(...) __VA_ARGS__,
#else
#define OLD(...)
#endif
#define CALLS(...) ((const long[]){__VA_ARGS__, -1})

/* These have one number on every machine, and are newer than some headers. */
enum { IO_URING_ENTER = 426, CLONE3 = 435, EPOLL_PWAIT2 = 441, FUTEX_WAITV = 449 };

static const struct {
	const char *state; /* NULL: it depends on the descriptor */
	const long *calls;
} kinds[] = {
	{"lock", CALLS(SYS_futex, FUTEX_WAITV, SYS_flock, SYS_fcntl, SYS_semop, SYS_semtimedop)},
	{"sleep", CALLS(OLD(SYS_pause) SYS_nanosleep, SYS_clock_nanosleep, SYS_rt_sigsuspend,
			SYS_rt_sigtimedwait)},
	{"poll", CALLS(OLD(SYS_poll, SYS_select, SYS_epoll_wait) SYS_ppoll, SYS_pselect6,
		       SYS_epoll_pwait, EPOLL_PWAIT2, IO_URING_ENTER)},
	{"child", CALLS(OLD(SYS_vfork) SYS_wait4, SYS_waitid, SYS_clone, CLONE3)},
	{STREAM, CALLS(SYS_accept, SYS_accept4, SYS_connect, SYS_recvfrom, SYS_recvmsg,
		       SYS_recvmmsg, SYS_sendto, SYS_sendmsg, SYS_sendmmsg)},
	{DISK,
	 CALLS(OLD(SYS_open, SYS_stat, SYS_lstat, SYS_unlink, SYS_rename, SYS_mkdir) SYS_fsync,
	       SYS_fdatasync, SYS_sync, SYS_syncfs, SYS_sync_file_range, SYS_msync, SYS_openat,
	       SYS_statx, SYS_newfstatat, SYS_getdents64, SYS_unlinkat, SYS_renameat2, SYS_mkdirat,
	       SYS_ftruncate, SYS_fallocate, SYS_io_getevents, SYS_copy_file_range, SYS_execve)},
	{NULL, CALLS(SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64,
		     SYS_preadv, SYS_pwritev, SYS_preadv2, SYS_pwritev2, SYS_sendfile, SYS_splice)},
};

static const char *kind_of_descriptor(pid_t tid, int fd)
{
	const char *path = PROC_PATH("%d/fd/%d", tid, fd);
	/* A file system that hangs must not hang us too. */
	struct statx st;
	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &st) != 0)
		return STATE_OTHER;
	if (S_ISFIFO(st.stx_mode) || S_ISSOCK(st.stx_mode))
		return STREAM;
	return S_ISREG(st.stx_mode) || S_ISBLK(st.stx_mode) ? DISK : STATE_OTHER;
}

/* A call that a stop has interrupted goes on as restart_syscall, so its kind is taken from the
 * kernel function in which it waits. */
static const char *kind_of_restarted(pid_t tid)
{
	char function[64] = "";
	proc_read_text(tid, "wchan", function, sizeof function);
	return strstr(function, "poll")    ? "poll"
	       : strstr(function, "futex") ? "lock"
	       : strstr(function, "sleep") ? "sleep"
					   : STATE_OTHER;
}

/* glibc's pthread_join waits on a shared futex that holds the other thread's id, which the kernel
 * clears when that thread ends. A contended mutex holds 2, or an id with FUTEX_WAITERS set. This
 * needs no names, which the C library's inner functions often lack. */
static bool is_join(pid_t tid, const uint64_t *arguments)
{
	uint32_t operation = (uint32_t)arguments[1] & ~(uint32_t)FUTEX_CLOCK_REALTIME;
	uint32_t value = (uint32_t)arguments[2];
	if ((operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET) || value <= 2)
		return false;
	return access(PROC_PATH("%d/task/%u", tid, value), F_OK) == 0;
}

const char *kind_of_wait(pid_t tid, long call, const uint64_t *arguments)
{
	if (call == SYS_futex && is_join(tid, arguments))
		return "child";
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		for (const long *each = kinds[i].calls; *each >= 0; each++)
			if (*each == call)
				return kinds[i].state ? kinds[i].state
						      : kind_of_descriptor(tid, (int)arguments[0]);
	if (call == SYS_restart_syscall)
		return kind_of_restarted(tid);
	struct proc_status status;
	if (!proc_status(tid, &status))
		return STATE_OTHER;
	if (status.state == 'T' || status.state == 't')
		return "stopped";
	/* Outside a call it is a page fault, which may be over by now. */
	return status.state == 'D' || (call == NO_CALL && status.state == 'R') ? DISK : STATE_OTHER;
}
