/* For test programs that know their own truth. A function defined with WORKER counts its calls
 * and the thread CPU time that it burns; TELL prints those for the test to compare. */
#ifndef TRUTH_H
#define TRUTH_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif
#define UNCOUNTED __attribute__((no_instrument_function))
#define INLINE static inline __attribute__((always_inline)) UNCOUNTED
#define MS 1000000L
#define LEAST_STEP 150000L

#define REQUIRE(condition)                                                                         \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition);    \
			_exit(1);                                                                  \
		}                                                                                  \
	} while (0)

struct truth {
	long calls, ns;
	long switches; /* how often it lost its CPU, where threads compete for them */
};

INLINE long thread_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

INLINE long thread_switches(void)
{
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage); /* NOLINT(bugprone-signal-handler): a bare system call */
	return usage.ru_nivcsw + usage.ru_nvcsw;
}

INLINE void burn(struct truth *t, long ns)
{
	__atomic_fetch_add(&t->calls, 1, __ATOMIC_RELAXED);
	if (!ns)
		return;
	long switches = ns < 10 * MS ? -1 : thread_switches(), start = thread_ns(), now;
	/* Reading the clock is the kernel's work, not this function's, so it is done only a few
	 * times: each step covers about half of what is left. */
	for (long step = LEAST_STEP, done = 0;;) {
		for (long i = 0; i < step; i++)
			__asm__ volatile("");
		done += step;
		now = thread_ns();
		if (now - start >= ns)
			break;
		long per_us = done / ((now - start) / 1000 + 1);
		step = LEAST_STEP + per_us * (ns - (now - start)) / 2000;
		step = step < 4 * done ? step : 4 * done;
	}
	__atomic_fetch_add(&t->ns, now - start, __ATOMIC_RELAXED);
	if (switches >= 0)
		__atomic_fetch_add(&t->switches, thread_switches() - switches, __ATOMIC_RELAXED);
}

#define WORKER(name)                                                                               \
	static struct truth name##_truth;                                                          \
	APART void name(long ns)                                                                   \
	{                                                                                          \
		burn(&name##_truth, ns);                                                           \
	}

/* A time of 0 is not compared. Several processes' lines for one name add up. */
INLINE void tell(const char *name, struct truth t)
{
	dprintf(STDOUT_FILENO, "truth %s %ld %.4f %ld\n", name, t.calls, (double)t.ns / 1e9,
		t.switches);
}

#define TELL(name) tell(#name, name##_truth)

struct scenario {
	const char *name;
	void (*run)(void);
};

/* The list ends with an empty entry. */
INLINE int run_scenario(const char *name, const struct scenario *s)
{
	while (s->name && (!name || strcmp(s->name, name) != 0))
		s++;
	REQUIRE(s->name);
	s->run();
	return 0;
}

#endif
