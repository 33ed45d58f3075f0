/* For finish.c: what only a module's file can say of its symbols. */
#ifndef CORE_SHARED_H
#define CORE_SHARED_H

#include "core/profile.h"

/* Of the names that share a function's address, drops those that DWARF shows to be mere aliases. */
void profile_check_sharers(struct profile *p);
/* Whether it is an OpenMP region that clang has named after no function. */
bool is_nameless_region(const struct nl *nl);
/* Gives the sites in those to the functions that start them. */
void profile_fold_regions(struct profile *p);

#endif
