/* A step of profile_finish. */
#ifndef CORE_POSITIONS_H
#define CORE_POSITIONS_H

#include "core/profile.h"

/* The sites must have their symbols. */
void profile_find_positions(struct profile *p);

#endif
