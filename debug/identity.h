/* What an ELF file is, for those who need not open it. */
#ifndef DEBUG_IDENTITY_H
#define DEBUG_IDENTITY_H

#include "monv.h"
#include "util/error.h"
#include "util/mem.h"

#define VDSO_PATH "[vdso]"

/* What tells one build of a file from another. Unknown parts are zero. */
struct identity {
	uint8_t build_id[PROF_BUILD_ID_MAX];
	uint32_t build_id_size;
	uint64_t file_size, mtime_ns; /* compared only where there is no build id */
};

static inline bool identity_is_known(const struct identity *id)
{
	return id->build_id_size || id->file_size;
}

struct segment {
	uint64_t file_off, file_size, addr; /* addr is link-time */
	bool executable;
};

/* What the headers of an ELF file say. */
struct layout {
	struct identity identity;
	unsigned machine, word_bytes;
	bool big_endian, relocatable; /* relocatable: ET_DYN */
	bool executable;              /* ET_EXEC */
	uint64_t origin, end;         /* link-time: lowest read-only segment, highest end */
	uint64_t plt_addr, plt_size;  /* of the .plt section */
	struct segment *segments;
	size_t nsegments;
};

/* Reads the layout of an ELF file of the expected build, with its segments in the arena. */
bool layout_read(const char *path, const struct identity *expected, struct layout *l,
		 struct arena *arena, struct error *e);
/* These return false unless path is an ELF file. The layout has no segments. */
bool layout_of(const char *path, struct layout *l);
bool identity_of(const char *path, struct identity *id);
/* False only if they are known to be different builds. */
bool identity_fits(const struct identity *expected, const struct identity *found);
/* The build id in lower-case hexadecimal; "" if there is none. */
void identity_hex(const struct identity *id, char text[2 * PROF_BUILD_ID_MAX + 1]);

#endif
