/* Counting calls by patching, as prof-record and the agent both see it.
 *
 * The agent asks for each module's patch, and waits. prof-record plans it, and answers with its
 * place in memory that only prof-record can write. The agent copies the stubs to somewhere near the
 * module, and overwrites each function's entry with a jump to its stub. A stub counts, runs the
 * instructions that were displaced, and jumps back. */
#ifndef AGENT_PROTOCOL_PATCHING_H
#define AGENT_PROTOCOL_PATCHING_H

#include "agent/protocol/protocol.h"

/* The stubs open with the addresses of the agent's hooks, in this order. */
enum hook { HOOK_ARC, HOOK_THREAD, HOOK_LOADER, HOOKS };

enum {
	PATCH_HAS_THREAD_HOOK = 1 << HOOK_THREAD,
	PATCH_HAS_LOADER_HOOK = 1 << HOOK_LOADER,
	PATCH_NEEDS_REGISTER = 1 << HOOKS, /* the module itself uses %gs, which the counters need */
};

/* A change to the module's code. Addresses are link-time, as if the stubs were linked at 0. */
struct edit {
	uint32_t at;
	uint8_t size;
	bool aimed; /* its last four bytes are a distance to the stubs */
	uint8_t bytes[7], before[7];
};

/* Leads from a stub back to its function: the code from offset at onwards stands for the function's
 * instruction at the link-time address origin. */
struct way_back {
	uint32_t at, origin;
	uint16_t pushed; /* bytes that the stub has on the stack here, beyond the function's */
	uint8_t kind;
};

enum {
	WAY_COUNTS, /* counting code; all of it stands for the one instruction at origin */
	WAY_JUMPS,  /* the same, but its time is the function's own */
	WAY_COPIES, /* a copy of the code from origin onwards, byte for byte */
};

/* The parts of a patch follow its head in this order, each padded to four bytes. The agent needs
 * only those before PART_COUNTED. */
enum part {
	PART_STUBS,
	PART_AIMS,     /* uint32_t: where the stubs have a distance to the module */
	PART_COUNTERS, /* uint32_t: where the stubs have the offset of each counter */
	PART_EDITS, /* by address */
	PART_WAYS,    /* struct way_back, for the stubs, by at */
	PART_PADS,    /* the same, for each jump that was put in the module's padding */
	PART_COUNTED, /* uint32_t: each counter's function */
	PART_RANGES,  /* pairs of uint32_t, between which every symbol is counted */
	PART_LEFT,    /* pairs of uint32_t: a function that is left alone, and why */
	PARTS
};

struct patch {
	uint32_t flags, bytes[PARTS];
};

enum { SHELF_PLACES = 256 };

/* The start of a sealed segment that holds patches. Any process can forge an answer or a module's
 * note, so the agent takes a patch only from here, and only if it trusts the owner of the file from
 * which that was planned. */
struct shelf {
	struct shelved {
		_Atomic uint64_t offset; /* of the patch in the segment; 0 in an empty place */
		uint32_t owner;
		bool trusted_by_all; /* the owner is root, or prof-record's own user */
	} places[SHELF_PLACES];
};

static inline const void *patch_part(const struct patch *p, enum part part)
{
	const char *at = (const char *)(p + 1);
	for (enum part before = 0; before < part; before++)
		at += (p->bytes[before] + 3) & ~3U;
	return at;
}

/* The last of the n ways that starts at or before at; or NULL. */
static inline const struct way_back *find_way(const struct way_back *ways, size_t n, uint64_t at)
{
	size_t low = 0;
	for (size_t high = n; low < high;) {
		size_t middle = (low + high) / 2;
		if (ways[middle].at <= at)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &ways[low - 1] : NULL;
}

static inline uint64_t way_origin(const struct way_back *way, uint64_t at)
{
	return way->origin + (way->kind == WAY_COPIES ? at - way->at : 0);
}

#endif
