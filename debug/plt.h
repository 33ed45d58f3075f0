/* PLT stubs, which have no symbols. */
#ifndef DEBUG_PLT_H
#define DEBUG_PLT_H

#include "debug/elffile.h"

struct plt_stub {
	uint64_t addr, size; /* link-time */
	const char *target;  /* lives as long as the file is open; NULL for an ifunc's stub */
	uint64_t resolver;   /* that ifunc's link-time address */
};

/* Release with free(stubs.at). */
typedef VEC(struct plt_stub) plt_stubs;

/* known is a table of f's that the caller has already read, or is zeroed. */
plt_stubs plt_find_stubs(const struct elffile *f, struct string_table known);

#endif
