/* Unwinding into a profile. */
#ifndef CORE_STACKS_H
#define CORE_STACKS_H

#include "core/profile.h"
#include "debug/unwind.h"

/* Whoever can read machine code may work out the frames of functions that have no unwind rules. */
struct frame_inference {
	struct inferred_frame (*find)(struct frame_inference *inference, struct module *m,
				      const struct nl *function, uint64_t link_addr);
	/* As in struct unwind_client. */
	int32_t (*frame_bytes)(struct module *m, uint64_t start, uint64_t link_addr);
};

/* Borrows inference. */
void profile_infer_frames(struct profile *p, struct frame_inference *inference);

/* Always gives at least the sampled frame. A stack that outruns the copy gets MARKER_CUT as its
 * outermost frame, and one that cannot be followed MARKER_FAILED; both are counted as losses. */
stack_id profile_unwind(struct profile *p, const struct space *s, const struct snapshot *snap,
			uint64_t time_ns);

#endif
