/* Warnings, kept for main to print. */
#ifndef UTIL_WARNINGS_H
#define UTIL_WARNINGS_H

#include "util/map.h"

/* In order, without repeats; past a limit the rest are left out. A zeroed list is empty. */
struct warnings {
	const char **at;
	size_t n;
	struct strings texts;
};

void warnings_add(struct warnings *w, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void warnings_say(const struct warnings *w);
void warnings_destroy(struct warnings *w);

#endif
