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
	uint8_t zero; /* in place of padding, which would carry a byte of prof-record's stack */
};

enum {
	WAY_COUNTS, /* counting code; all of it stands for the one instruction at origin */
	WAY_PROBES, /* the same, for the probe of an arc's shortcut */
	WAY_MISSES, /* the same, for where a probe goes if it finds none */
	WAY_JUMPS,  /* it too stands for one instruction, but its time is the function's own */
	WAY_COPIES, /* a copy of the code from origin onwards, byte for byte */
};

/* A thread's cache of its arcs' counters. A stub probes the entry at its function's number plus the
 * low 16 bits of its return address, and counts there if the counter has that return address. The
 * entry's place then proves that the function is the same too. Otherwise the stub calls the hook.
 */
struct shortcuts {
	struct counter stopper; /* where an empty entry leads; its caller is NO_ADDRESS */
	/* Each is a counter's distance from the start of this structure. */
	_Alignas(4096) intptr_t entries[MAX_COUNTERS + UINT16_MAX];
};

/* No address, nor a word that is likely to stand in the place of one. */
#define NO_ADDRESS 0xA5C3A5C3A5C3A5C3

/* A probe starts by pushing %rax and %rcx, and ends by popping them. The code for a miss pops them
 * too, calls the hook, and takes a short jump to the probe's end. */
enum {
	PROBE_SELF_AT = 12,  /* where it has the offset of the agent's thread-local record */
	PROBE_ENTRY_AT = 24, /* where it has the offset of its function's first entry */
	PROBE_BYTES = 45,
	THREAD_SHORTCUTS = 24, /* where the thread's record points at its shortcuts */
};

/* The parts of a patch follow its head in this order, each padded to four bytes. The agent needs
 * only those before PART_COUNTED. */
enum part {
	PART_STUBS,
	PART_AIMS,     /* uint32_t: where the stubs have a distance to the module */
	PART_COUNTERS, /* uint32_t: where the stubs have the offset of each counter, or entry */
	PART_EDITS,    /* by address */
	PART_WAYS,     /* struct way_back, for the stubs, by at */
	PART_PADS,     /* the same, for each jump that was put in the module's padding */
	PART_COUNTED,  /* uint32_t: each counter's function */
	PART_RANGES,   /* pairs of uint32_t, between which every symbol is counted */
	PART_LEFT,     /* pairs of uint32_t: a function that is left alone, and why */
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

/* How many of %rax and %rcx, in that order, the stub has pushed before it runs the code at at. */
static inline unsigned way_saved(const struct way_back *way, uint64_t at)
{
	uint64_t done = at - way->at, left = way->kind == WAY_PROBES ? PROBE_BYTES : 2;
	if ((way->kind != WAY_PROBES && way->kind != WAY_MISSES) || done >= left)
		return 0;
	return left - done == 1 ? 1 : way->kind == WAY_PROBES && done < 2 ? (unsigned)done : 2;
}

/* The bytes that the stub has on the stack there, beyond the function's. */
static inline uint16_t way_pushed(const struct way_back *way, uint64_t at)
{
	return (uint16_t)(way->pushed + way_saved(way, at) * sizeof(uint64_t));
}

#endif
