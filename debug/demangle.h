/* Names as their programmers wrote them. */
#ifndef DEBUG_DEMANGLE_H
#define DEBUG_DEMANGLE_H

#include "util/mem.h"

/* name demangled into the arena, or name itself if it is not mangled, or is too long or too
 * explosive to demangle. With only_cxx, the names of other languages stay. */
const char *demangle(struct arena *arena, const char *name, bool only_cxx);

/* The same without parameters or template arguments; also of a name that is demangled already. */
const char *short_name(struct arena *arena, const char *name);

enum clone {
	CLONE_NONE,
	CLONE_COPY,  /* a specialised copy: entering it is a call of the function */
	CLONE_PART,  /* the body, split from a head that is often inlined */
	CLONE_PIECE, /* cold code or an OpenMP region: entering it is no call */
};

/* The length of a symbol's name without the compiler's clone suffixes, and their kind. */
size_t clone_stem(const char *name, enum clone *kind);

#endif
