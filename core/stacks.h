/* Unwinding into a profile. */
#ifndef CORE_STACKS_H
#define CORE_STACKS_H

#include "core/profile.h"
#include "debug/unwind.h"

/* Always gives at least the sampled frame. A stack that outruns the copy gets MARKER_CUT as its
 * outermost frame, and one that cannot be followed MARKER_FAILED; both are counted as losses.
 * An unwinder serves one profile. */
stack_id profile_unwind(struct profile *p, struct unwinder *u, const struct space *s,
			const struct snapshot *snap, uint64_t time_ns);

#endif
