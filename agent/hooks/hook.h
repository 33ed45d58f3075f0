/* What the hooks in assembler must agree on with count.c, which checks it. */
#ifndef RECORD_LIB_HOOK_H
#define RECORD_LIB_HOOK_H

/* The search for a counter starts at bucket ((to * HASH_TO >> HASH_SHIFT) + from) & mask, and ends
 * at the next empty one. */
#define HASH_TO 0x2545F491
#define HASH_SHIFT 16

/* An arc is given a shortcut when the stubs' hook finds that its count, modulo SHORTCUT_EVERY, is
 * SHORTCUT_FIRST. So a rare arc never needs one, and a busy arc soon wins back one that it has
 * lost. */
#define SHORTCUT_FIRST 63
#define SHORTCUT_EVERY 1024

#define THREAD_QUICK 8
#define THREAD_QUICK_MASK 16
#define INDEX_MASK 0
#define INDEX_BUCKETS 64
#define COUNTER_TO 0
#define COUNTER_FROM 8
#define COUNTER_COUNT 16
#define SUCCESSOR_HOOKS 32

#ifdef __ASSEMBLER__
/* clang-format off */
/* As in agent.h. */
#ifdef PROF_PRELOAD
#include "versions.h"
.macro	IN_PLACE_OF name, function, version
	.globl	___prof_as_\name
	.set	___prof_as_\name, \function
	.symver	___prof_as_\name, \name\()@\version
.endm
#else
.macro	IN_PLACE_OF name, function, version
	.globl	\name
	.ifnc	\name, \function
	.set	\name, \function
	.endif
.endm
#endif

/* A name by which the agent's C can reach a hook. */
.macro	HIDDEN_ALIAS name, function
	.globl	\name
	.hidden	\name
	.set	\name, \function
.endm
/* clang-format on */
#endif

#endif
