/* The progress line. Its state is global because the terminal is. */
#include "util/progress.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { FIRST_NS = 500000000, EVERY_NS = 100000000 };

static _Thread_local uint64_t due_ns; /* 0 when off */
static bool on_screen;

uint64_t timespec_ns(struct timespec t)
{
	return (uint64_t)t.tv_sec * 1000000000 + (uint64_t)t.tv_nsec;
}

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now = {0};
	clock_gettime(clock, &now);
	return timespec_ns(now);
}

void progress_enable(void)
{
	if (isatty(STDERR_FILENO))
		due_ns = monotonic_ns() + FIRST_NS;
}

void progress_show(const char *what, uint64_t done, uint64_t total)
{
	if (!due_ns || monotonic_ns() < due_ns)
		return;
	due_ns = monotonic_ns() + EVERY_NS;
	on_screen = true;
	fprintf(stderr, "\r\033[K%s: %s", program_invocation_short_name, what);
	if (total)
		fprintf(stderr, " %.0f%%", 100.0 * (double)done / (double)total);
}

void progress_clear(void)
{
	if (on_screen)
		fputs("\r\033[K", stderr);
	on_screen = false;
}

void progress_disable(void)
{
	progress_clear();
	due_ns = 0;
}
