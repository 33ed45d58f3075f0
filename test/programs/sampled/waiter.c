/* Ways of waiting that are easy to charge to the wrong function. A scenario prints the wall time of
 * its functions, by their own clocks. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "../truth.h"

void moncontrol(int mode);

enum { PAGE = 4096, FILE_PAGES = 2048 };

static long lasting_ns = 600 * MS;
static struct truth work_truth;
static int file;
static char *block, *mapped;

INLINE long wall_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* Repeats the body for at least ns. */
#define TIMED(name, body)                                                                          \
	static long name##_ns;                                                                     \
	APART void name(long ns)                                                                   \
	{                                                                                          \
		long start = wall_ns();                                                            \
		do {                                                                               \
			body;                                                                      \
		} while (wall_ns() < start + ns);                                                  \
		name##_ns += wall_ns() - start;                                                    \
	}
#define SAY(name) printf(#name " %.4f\n", (double)name##_ns / 1e9)

INLINE void fault_in(long page)
{
	madvise(mapped + page * PAGE, PAGE, MADV_DONTNEED);
	posix_fadvise(file, page * PAGE, PAGE, POSIX_FADV_DONTNEED);
	__asm__ volatile("" : : "r"(mapped[page * PAGE]) : "memory");
}

TIMED(blink, usleep(10))
TIMED(doze, usleep(100))
TIMED(snooze, usleep(2000))
TIMED(nap, usleep((useconds_t)(ns / 1000)))
TIMED(work, burn(&work_truth, ns))
TIMED(fetch, REQUIRE(pread(file, block, PAGE, random() % FILE_PAGES * PAGE) == PAGE))
TIMED(fault, fault_in(random() % FILE_PAGES))

static void brief(void)
{
	prctl(PR_SET_TIMERSLACK, 1);
	for (long end = wall_ns() + lasting_ns; wall_ns() < end;) {
		blink(100 * MS);
		nap(50 * MS);
	}
	SAY(blink), SAY(nap);
}

static void in_turn(void)
{
	for (long end = wall_ns() + lasting_ns; wall_ns() < end;) {
		doze(200 * MS);
		snooze(200 * MS);
	}
	SAY(doze), SAY(snooze);
}

static void alternate(void)
{
	for (long end = wall_ns() + lasting_ns; wall_ns() < end;) {
		nap(10 * MS);
		work(10 * MS);
	}
	SAY(nap), SAY(work);
}

/* The current folder must be on a disk. */
static void mixed(void)
{
	file = open("pages", O_RDONLY | O_DIRECT);
	block = aligned_alloc(PAGE, PAGE);
	mapped = mmap(NULL, (size_t)FILE_PAGES * PAGE, PROT_READ, MAP_SHARED, file, 0);
	REQUIRE(mapped != MAP_FAILED &&
		madvise(mapped, (size_t)FILE_PAGES * PAGE, MADV_RANDOM) == 0);
	for (long end = wall_ns() + lasting_ns; wall_ns() < end;) {
		fetch(30 * MS);
		nap(20 * MS);
		fault(30 * MS);
	}
	SAY(fetch), SAY(nap), SAY(fault);
}

static void spend_in_kernel(long ns)
{
	static char bytes[1 << 16];
	int fd = open("/dev/urandom", O_RDONLY);
	for (long end = thread_ns() + ns; thread_ns() < end;)
		REQUIRE(read(fd, bytes, sizeof bytes) > 0);
}

static void *use_kernel(void *unused)
{
	spend_in_kernel(100 * MS);
	return unused;
}

static void late_kernel(void)
{
	pthread_t thread;
	work(5 * MS);
	nap(450 * MS);
	REQUIRE(pthread_create(&thread, NULL, use_kernel, NULL) == 0 &&
		pthread_join(thread, NULL) == 0);
}

static void *work_around_kernel(void *unused)
{
	for (int i = 0; i < 5; i++) {
		work(10 * MS);
		spend_in_kernel(20 * MS);
		work(10 * MS);
	}
	return unused;
}

static void kernel_between(void)
{
	pthread_t thread;
	REQUIRE(pthread_create(&thread, NULL, work_around_kernel, NULL) == 0 &&
		pthread_join(thread, NULL) == 0);
}

static void kernel_in_turn(void)
{
	work(10 * MS); /* only what lies between two samples is placed */
	kernel_between();
	work_around_kernel(NULL);
}

#ifdef __x86_64__
long evaluate(void) __asm__("_PyEval_EvalFrameDefault");
void run_script(void) __asm__("Py_RunMain");

APART long evaluate(void)
{
	return (long)work_around_kernel(NULL) + 1;
}

/* Calls evaluate through a trampoline, as Python does with -X perf. */
APART void run_script(void)
{
	static const unsigned char code[] = {0x48, 0x83, 0xEC, 0x08, 0xFF, 0xD7,
					     0x48, 0x83, 0xC4, 0x08, 0xC3};
	void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(page, code, sizeof code);
	REQUIRE(mprotect(page, PAGE, PROT_READ | PROT_EXEC) == 0);
	REQUIRE(((long (*)(long (*)(void)))page)(evaluate) == 1);
}
#else
#define run_script NULL
#endif

static void paused(void)
{
	moncontrol(0);
	usleep(200000);
	spend_in_kernel(100 * MS);
	moncontrol(1);
	nap(100 * MS);
	spend_in_kernel(100 * MS);
	work(20 * MS);
	SAY(nap);
}

static void restarted(void)
{
	pid_t child = fork();
	if (!child)
		_exit(poll(NULL, 0, 300));
	usleep(20000);
	kill(child, SIGSTOP);
	waitpid(child, NULL, WUNTRACED);
	kill(child, SIGCONT);
	wait(NULL);
}

static void *run_again(void *unused)
{
	usleep(10000);
	execl("/proc/self/exe", "waiter", "one-nap", (char *)NULL);
	return unused;
}

static void exec_from_thread(void)
{
	pthread_t thread;
	work(50 * MS);
	pthread_create(&thread, NULL, run_again, NULL);
	pause();
}

static void one_nap(void)
{
	nap(150 * MS);
	SAY(nap);
}

int main(int argc, char **argv)
{
	if (argc > 2)
		lasting_ns = (long)(strtod(argv[2], NULL) * 1e9);
	return run_scenario(argv[1], (const struct scenario[]){{"brief", brief},
							       {"in-turn", in_turn},
							       {"alternate", alternate},
							       {"mixed", mixed},
							       {"paused", paused},
							       {"late-kernel", late_kernel},
							       {"kernel-between", kernel_between},
							       {"kernel-in-turn", kernel_in_turn},
							       {"script", run_script},
							       {"restarted", restarted},
							       {"exec", exec_from_thread},
							       {"one-nap", one_nap},
							       {0}});
}
