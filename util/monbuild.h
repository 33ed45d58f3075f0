/* Building the objects of a mon.out, in the writer's own byte order. Shared with libprof, so it
 * uses libc alone. */
#ifndef UTIL_MONBUILD_H
#define UTIL_MONBUILD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "monv.h"

void mon_put_header(FILE *out);

/* An extension being gathered in memory, because its size comes first. Write its fields to body. */
struct mon_object {
	FILE *body;
	char *bytes;
	size_t size;
};

/* Each returns false if memory runs out; after a failed open, do not close. */
bool mon_open_extension(struct mon_object *o, uint32_t kind, uint32_t version);
bool mon_close(struct mon_object *o, FILE *out);

/* For an extension whose size is known beforehand: its size bytes of fields go between these. */
void mon_start_extension(FILE *out, uint32_t kind, uint32_t version, uint64_t size);
void mon_put_padding(FILE *out, uint64_t size);

void mon_put_u64(FILE *body, uint64_t value);
void mon_put_leb(FILE *body, uint64_t value);
void mon_put_string(FILE *body, const char *s);
/* A whole extension: fixed bytes, then n strings. */
bool mon_put_extension(FILE *out, uint32_t kind, const void *fixed, size_t size,
		       const char *const *strings, size_t n);

/* The fixed part of a sample buffer; count pcs must follow. */
void mon_start_buffer(FILE *out, uint64_t count);
/* The fixed part of a call graph; then each of its count arcs, in turn. Every arc heads a chain
 * of its own, because Solaris prof counts only heads. */
void mon_start_arcs(FILE *out, uint64_t count);
void mon_put_arc(FILE *out, uint64_t index, uint64_t count, ProfFunction arc);
/* A module list of one entry. */
void mon_put_module(FILE *out, const char *path, uint64_t start, uint64_t end);

#endif
