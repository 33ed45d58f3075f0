/* Stands in for a service. Each scenario prints what its own clocks measured. */
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "../truth.h"

WORKER(warm_up)
WORKER(serve)

static long seconds_ns = 1000 * MS;

INLINE long wall_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* Works until the file "stop" is there. */
static void *keep_serving(void *unused)
{
	for (long end = wall_ns() + 60000 * MS; access("stop", F_OK) != 0 && wall_ns() < end;)
		serve(2 * MS);
	return unused;
}

static void in_thread(void *(*run)(void *))
{
	pthread_t thread;
	REQUIRE(pthread_create(&thread, NULL, run, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void steady(void)
{
	dprintf(STDOUT_FILENO, "ready\n");
	in_thread(keep_serving);
}

/* Its child does the work, and once "go" is there, a new grandchild does. */
static void family(void)
{
	if (fork() == 0) {
		dprintf(STDOUT_FILENO, "ready\n");
		while (access("go", F_OK) != 0)
			warm_up(2 * MS);
		if (fork() == 0) {
			serve(300 * MS);
			TELL(serve);
		}
	}
	wait(NULL);
}

static void phases(void)
{
	long start = wall_ns();
	while (wall_ns() < start + 300 * MS)
		warm_up(MS);
	while (wall_ns() < start + 1000 * MS)
		serve(MS);
	TELL(warm_up);
	TELL(serve);
}

static void daemonic(void)
{
	REQUIRE(daemon(1, 1) == 0 && daemon(1, 1) == 0);
	usleep(200000);
	serve(300 * MS);
	TELL(serve);
}

static void *serve_briefly(void *unused)
{
	serve(MS / 2);
	return unused;
}

static void churn(void)
{
	for (long end = wall_ns() + seconds_ns; wall_ns() < end;) {
		in_thread(serve_briefly);
		if (fork() == 0) {
			warm_up(MS / 2);
			execl("/bin/true", "true", (char *)NULL);
		}
		wait(NULL);
	}
	struct rusage own, children;
	getrusage(RUSAGE_SELF, &own);
	getrusage(RUSAGE_CHILDREN, &children);
	struct timeval parts[] = {own.ru_utime, own.ru_stime, children.ru_utime, children.ru_stime};
	double used = 0;
	for (int i = 0; i < 4; i++)
		used += (double)parts[i].tv_sec + (double)parts[i].tv_usec / 1e6;
	printf("%.4f\n", used);
}

/* ---- Waiting ---- */

#define TIMED(name, body)                                                                          \
	static long name##_ns;                                                                     \
	APART void name(void)                                                                      \
	{                                                                                          \
		long start = wall_ns();                                                            \
		body;                                                                              \
		__atomic_fetch_add(&name##_ns, wall_ns() - start, __ATOMIC_RELAXED);               \
	}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int ends[2];
static long end_ns;
static struct truth work_truth;

TIMED(nap, usleep(25000))
TIMED(hold, usleep(35000))
TIMED(queue_up, pthread_mutex_lock(&lock))
TIMED(take, REQUIRE(read(ends[0], &(char){0}, 1) >= 0))
TIMED(watch, poll(NULL, 0, 45))
TIMED(work, burn(&work_truth, 20 * MS))

static void *contend(void *unused)
{
	pthread_setname_np(pthread_self(), "pool");
	while (wall_ns() < end_ns) {
		queue_up();
		hold();
		pthread_mutex_unlock(&lock);
		usleep(100);
	}
	return unused;
}

static void *consume(void *unused)
{
	while (wall_ns() < end_ns)
		take();
	return unused;
}

static void waits(void)
{
	REQUIRE(pipe(ends) == 0);
	end_ns = wall_ns() + seconds_ns;
	pthread_t threads[3];
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, i ? contend : consume, NULL);
	while (wall_ns() < end_ns) {
		nap();
		work();
		watch();
		REQUIRE(write(ends[1], "", 1) == 1);
	}
	close(ends[1]);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
#define SAY(name) printf(#name " %.4f\n", (double)name##_ns / 1e9)
	SAY(nap), SAY(hold), SAY(queue_up), SAY(take), SAY(watch), SAY(work);
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

static void pool(void)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for Yama, where there is one */
	pthread_t thread;
	for (int i = 0; i < 1000; i++)
		REQUIRE(pthread_create(&thread, NULL, idle, NULL) == 0);
	dprintf(STDOUT_FILENO, "ready\n");
	for (long end = wall_ns() + seconds_ns; wall_ns() < end;)
		nap();
}

int main(int argc, char **argv)
{
	if (argc > 2)
		seconds_ns = (long)(strtod(argv[2], NULL) * 1e9);
	return run_scenario(argv[1], (const struct scenario[]){{"steady", steady},
							       {"family", family},
							       {"phases", phases},
							       {"daemon", daemonic},
							       {"churn", churn},
							       {"waits", waits},
							       {"pool", pool},
							       {0}});
}
