/* Between match.c, which says what belongs together, and sums.c, which adds it up. */
#ifndef DIFF_SUMS_H
#define DIFF_SUMS_H

#include "diff/diff.h"
#include "report/names.h"

struct item {
	const struct account *account;
	const struct entry *entry; /* the account's */
	const char *name;          /* to show */
	uint32_t side, key;
	uint32_t module; /* the number of its key, or 0 if unknown */
	uint32_t group;  /* from 1 */
	enum clone clone;
};

typedef VEC(struct item) item_list;

/* Makes a change of each group, in order, and the whole. */
void sum_groups(struct comparison *c, const item_list *items, uint32_t groups);

#endif
