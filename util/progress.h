/* A line on stderr that shows how long work is going. */
#ifndef UTIL_PROGRESS_H
#define UTIL_PROGRESS_H

#include <stdint.h>
#include <time.h>

/* Turns the line on for this thread, if stderr is a terminal. It appears only after half a second.
 */
void progress_enable(void);
/* Cheap enough to call once a block of input. A total of 0 means unknown. */
void progress_show(const char *what, uint64_t done, uint64_t total);
void progress_clear(void);
/* Clears the line, and turns it off. */
void progress_disable(void);

/* 0 if the clock cannot be read. */
uint64_t clock_ns(clockid_t clock);
#define monotonic_ns() clock_ns(CLOCK_MONOTONIC)
uint64_t timespec_ns(struct timespec t);

#endif
