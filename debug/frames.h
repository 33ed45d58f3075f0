/* The stretches of code that .eh_frame describes, which even a stripped file has. */
#ifndef DEBUG_FRAMES_H
#define DEBUG_FRAMES_H

#include "debug/elffile.h"

struct described {
	uint64_t addr, size; /* link-time */
	bool is_entered;     /* it starts as a function does, with only a return address stacked */
};

/* Release with free(list.at). */
typedef VEC(struct described) described_list;

/* By address. For little-endian files; is_entered is known only on x86-64. */
described_list frames_find(const struct elffile *f);

#endif
