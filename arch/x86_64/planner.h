/* Planning a patch: from a module's bytes and its functions, to stubs and edits. */
#ifndef ARCH_X86_64_PLANNER_H
#define ARCH_X86_64_PLANNER_H

#include "agent/protocol/patching.h"
#include "arch/x86_64/code.h"

/* Why a function is not patched. */
enum reason {
	REASON_NONE,
	REASON_UNDECODABLE,
	REASON_TOO_SHORT,
	REASON_UNMOVABLE,
	REASON_BRANCHED_INTO,
	REASON_LOOPS,
	REASON_ODD_ENTRY,
	REASON_READ,
	REASON_RUNS_EARLY,
	REASON_REPLACED,
	REASON_FOREIGN,
	REASON_REWRITTEN,
	REASONS
};

/* A stretch of code with a symbol or unwind rules. */
struct routine {
	uint64_t addr, size; /* link-time */
	bool is_named;
	/* It is a label, or the cold part of a function. The planner may find more such. */
	bool is_part;
	bool wanted;       /* to be counted; the planner clears it if that is not done */
	bool is_described; /* it has unwind rules */
	bool is_loaders;   /* the loader is told to call it */
	bool has_hooks;    /* found by the planner: it counts its own calls */
	enum reason reason;
	/* The hook that its stub also calls; HOOK_ARC for none. HOOK_THREAD spreads to direct
	 * callers. */
	enum hook hook;
};

/* What a function of the C library does with the addresses that it is given. */
enum callee { CALLEE_UNKNOWN, CALLEE_READS, CALLEE_SAMPLES };

struct binary {
	const struct layout *layout;
	VEC(struct machine_code) code, data; /* its segments */
	VEC(struct routine) routines;        /* by address, without overlap, inside the code */
	VEC(uint64_t) pointers;              /* addresses that its data may hold */
	VEC(uint64_t) hooks;  /* functions that count their caller, and slots that point at such */
	VEC(uint64_t) labels; /* symbols of no type, which only assembler source has */
	VEC(struct machine_code) constants; /* the parts of its data that are never written */
	struct map slots;   /* by the address of a slot of the GOT, the address that it holds */
	struct map callees; /* enum callee, by the address of a PLT entry or of its slot */
	uint64_t base;      /* the link-time address of its ELF header */
	bool has_run;       /* its start-up code has already run when it is patched */
	bool arcs;
};

struct draft {
	uint32_t flags; /* PATCH_* */
	VEC(uint8_t) stubs;
	VEC(uint32_t) aims, counters, counted;
	VEC(struct edit) edits;
	VEC(struct way_back) ways, pads;
};

/* Addresses must be below this. */
#define MAX_PATCHED_ADDRESS (1ULL << 30)

/* Fills in a zeroed draft, and says in each routine what became of it. */
void arch_plan(struct binary *s, struct outlines *known, struct draft *d);
void draft_destroy(struct draft *d);

#endif
