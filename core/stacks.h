/* Unwinding into a profile. */
#ifndef CORE_STACKS_H
#define CORE_STACKS_H

#include "core/profile.h"
#include "debug/unwind.h"

/* inference.c: the frame at an address in a named function that has no unwind rules. */
struct inferred_frame profile_infer_frame(struct profile *p, struct module *m, uint64_t link_addr);
/* As frame_bytes in struct unwind_client. */
int32_t module_frame_bytes(struct module *m, uint64_t start, uint64_t link_addr);

/* Always gives at least the sampled frame. A stack that outruns the copy gets MARKER_CUT as its
 * outermost frame, and one that cannot be followed MARKER_FAILED; both are counted as losses. */
stack_id profile_unwind(struct profile *p, const struct space *s, const struct snapshot *snap,
			uint64_t time_ns);

#endif
