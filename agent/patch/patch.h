/* The parts of the agent that apply patches; agent/protocol/patching.h has the scheme. For x86-64.
 */
#ifndef AGENT_PATCH_PATCH_H
#define AGENT_PATCH_PATCH_H

#include "agent/agent.h"
#include "agent/protocol/patching.h"

#pragma GCC visibility push(hidden)

/* A module that the loader has mapped. */
struct patched {
	struct dl_phdr_info info;
	uint32_t module;            /* its id; 0 in a free place */
	const struct patch *patch;  /* NULL if there is none */
	struct want_note *question; /* while is_new; NULL if it could not be asked or answered */
	uint64_t question_link;
	uint32_t stubs_id;
	_Atomic uintptr_t stubs;        /* run-time; 0 until it is applied */
	uintptr_t code_start, code_end; /* link-time */
	uintptr_t writable_start,
		writable_end; /* link-time: the code that the program last made writable */
	bool seen, is_new;
};

#define each_segment(h, m)                                                                         \
	for (const ElfW(Phdr) *h = (m)->info.dlpi_phdr;                                            \
	     (h) < (m)->info.dlpi_phdr + (m)->info.dlpi_phnum; (h)++)                              \
		if ((h)->p_type == PT_LOAD)

/* Whether the stubs count through %gs. Otherwise they count arcs. */
static inline bool uses_register(void)
{
	return prof_process.calls == CALLS_COUNTS;
}

/* ---- modules.c ---- */

/* The module whose stubs hold a run-time address, or with pads also whose padding leads to them;
 * and the way back from there. NULL if there is none. Safe in a signal handler. */
const struct patched *prof_patched_at(uintptr_t addr, bool pads, const struct way_back **way);
/* The id of the stubs that hold a run-time address, or 0. It too is safe in a signal handler. */
uint32_t prof_stubs_at(uintptr_t addr);
/* The hooks for new threads and for the loader come here, with every signal blocked. */
void prof_patch_event(uint64_t hook);
/* Stops counting, because the program wants %gs, through which the stubs reach their counters. */
void prof_yield_register(void);
/* The program is about to clone with those flags. A task that runs beside its maker, in the same
 * memory, shares its counters; each can then lose the other's calls, so the counts are given up. */
void prof_before_clone(unsigned long flags);

/* ---- fetch.c ---- */

/* These three are called in turn for a new module, and by one thread at a time. prof-record plans
 * the patches that have been asked for side by side. */
void prof_patch_ask(struct patched *m);
/* Waits for the answer. Sets m->patch, to NULL if there is none. Returns PATCH_PLACED, or what went
 * wrong. */
enum patch_outcome prof_patch_fetch(struct patched *m);
/* Waits until prof-record no longer needs m's file. */
void prof_patch_finish(struct patched *m);

/* ---- apply.c ---- */

/* Copies the stubs to near the module, not yet executable. 0 if there is no room. */
uintptr_t prof_stubs_create(const struct patched *m, uint32_t first_counter);
void prof_stubs_destroy(const struct patched *m, uintptr_t stubs);
size_t prof_stubs_bytes(const struct patched *m);
/* Either changes all that the patch says, or nothing. */
enum patch_outcome prof_patch_apply(const struct patched *m, uintptr_t stubs);
/* Turns the counting in m's stubs on or off. False if the system forbids the change. */
bool prof_stubs_arm(const struct patched *m, bool on);

/* ---- shortcuts.c ---- */

/* Call before any stub that counts arcs can run. False without memory. */
bool prof_shortcuts_begin(void);
/* Completes a probe, given its place in PART_COUNTERS. With MAX_COUNTERS as the function's number,
 * the probe always misses. */
void prof_shortcuts_link(char *number_at, uint32_t number);
/* Lets the stub at to count t's calls from that address in c by itself. */
void prof_shortcuts_add(struct thread *t, uint64_t from, uint64_t to, const struct counter *c);

/* ---- threads.c ---- */

/* From now on each thread has counters. Returns PATCH_APPLIED, or what stands in the way. Call
 * these inside prof_enter. */
enum patch_outcome prof_counters_begin(void);
/* Stops giving threads counters. unused says that no stub reads %gs any more, so this thread's %gs
 * can be cleared. */
void prof_counters_end(bool unused);
/* Gives this thread counters of its own, unless it has them. */
void prof_counters_claim(void);
void prof_counters_forked(void);
/* With hide, sends this thread's counts to counters that nobody reads, so that the agent's own
 * calls of libc are not counted. */
void prof_counters_hide(bool hide);

#pragma GCC visibility pop

#endif
