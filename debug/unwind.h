/* Turns a thread's registers and a copy of the top of its stack into a call stack. */
#ifndef DEBUG_UNWIND_H
#define DEBUG_UNWIND_H

#include <elf.h>

#include "util/mem.h"

/* This machine, if its stacks can be unwound. */
#if defined(__x86_64__)
#define OWN_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_NONE
#endif

enum { UNWIND_REGS = 33 };

struct stack_copy {
	const uint8_t *bytes;
	uint64_t addr, size; /* run-time */
};

/* Where a frame's code is: in a file, by the caller's number for that, or with 0 in none. */
struct code_place {
	uint32_t file;
	uint64_t link_addr;
	uint32_t pushed; /* bytes on the stack that the rules for that address do not know of */
	bool frameless;  /* it keeps no frame pointer */
	bool trampoline; /* it only aligns the stack and makes one call */
	bool is_moved;   /* it runs in a patch's stub, away from its function */
};

struct snapshot;

/* Knows of the callers of calls that are under way, for stacks that outrun their copies. */
struct caller_finder {
	/* function and cfa are those of a frame. Returns the thread as it began that very call; or,
	 * with a pc of 0, a part of its stack at some time during the call; or NULL. */
	const struct snapshot *(*find)(struct caller_finder *f, uint64_t function, uint64_t cfa);
	bool is_checking; /* the sample has been unwound once already */
};

struct snapshot {
	unsigned machine; /* EM_X86_64, EM_386 or EM_AARCH64; any other fails to unwind */
	uint64_t pc;
	uint64_t regs[UNWIND_REGS]; /* by DWARF number */
	uint64_t known;             /* a bit for each */
	const uint8_t *stack;       /* from the stack pointer up */
	size_t stack_size;
	struct stack_copy outer; /* on a signal stack: of the stack that was interrupted, if any */
	bool is_blocked;         /* the thread is: only its pc and stack pointer are known */
	/* Return addresses that were found by following frame pointers, innermost first. */
	const uint64_t *chain;
	size_t chain_length;
	struct caller_finder *finder; /* or NULL */
};

/* 0 if the machine is not known. */
uint64_t snapshot_stack_pointer(const struct snapshot *snap);
void snapshot_set_stack_pointer(struct snapshot *snap, uint64_t sp);

enum { INFERRED_REGS = 16 };

/* An x86-64 frame, as its machine code shows it. Registers go by their DWARF numbers. */
struct inferred_frame {
	uint32_t is_known;
	uint32_t base; /* the CFA is this register plus offset */
	int32_t offset;
	uint32_t intact; /* a bit for each register that still has the caller's value */
	int32_t saved[INFERRED_REGS]; /* where each is kept, from the CFA; or 0 */
};

struct elffile;

struct unwind_client {
	/* Told of each frame, innermost first, by a run-time address inside its instruction. */
	struct code_place (*visit)(struct unwind_client *c, uint64_t addr);
	bool (*is_code)(struct unwind_client *c, uint64_t addr);
	bool (*open)(struct unwind_client *c, uint32_t file, struct elffile *f);
	/* Asked once for each address in a file that has no rule. */
	struct inferred_frame (*infer)(struct unwind_client *c, struct code_place place);
	/* How far at least the frame pointer is above the stack pointer there, in the function with
	 * that start; or -1. */
	int32_t (*frame_bytes)(struct unwind_client *c, struct code_place place, uint64_t start);
	/* Forgets the frames so far, as a walk of the stack begins. */
	void (*restart)(struct unwind_client *c);
};

enum { UNWIND_MAX_FRAMES = 2048 };
enum unwind_step { STEP_ON, STEP_END, STEP_CUT, STEP_FAILED };

struct unwinder *unwinder_create(void);
void unwinder_destroy(struct unwinder *u);
/* Frees the rule that is cached for each address. Files' tables stay, as a file may be gone.
 */
void unwinder_forget_rules(struct unwinder *u);

/* Always visits at least the sampled frame. Returns how the stack ended: STEP_CUT if it outran the
 * copy, and STEP_FAILED if it could not be followed. */
enum unwind_step unwind(struct unwinder *u, const struct snapshot *snap, struct unwind_client *c);

#endif
