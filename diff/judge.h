/* Policy: which real changes fail the gate, and in what order they are told. */
#ifndef DIFF_JUDGE_H
#define DIFF_JUDGE_H

#include "diff/noise.h"

/* What may come of where the linker put things, in percent of a function's time: for one whose own
 * address changed, and for any other. doc/benchmarks.md has the measurements. */
enum { SHIFTED_PERCENT = 50, LAYOUT_PERCENT = 10 };

/* judge.c. For inclusive amounts, own is the judged comparison of the same sides without them. */
void judge_changes(struct comparison *c, const struct comparison *own);
bool exceeds(double growth, double of, double percent);

/* moves.c: finds time that went from some functions to others, and judges each such group as one.
 */
void judge_moves(struct comparison *c, struct noise *n);

/* deepest.c: leaves out the callers whose inclusive change is that of a callee. */
void judge_inclusive(struct comparison *c, const struct comparison *own);

/* rank.c: sorts the changes, and counts them. */
void rank_changes(struct comparison *c);
bool has_regression(const struct comparison *c);

#endif
