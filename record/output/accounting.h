/* Making a recording, or one period of it, add up to the CPU time that the kernel accounted for. */
#ifndef RECORD_OUTPUT_ACCOUNTING_H
#define RECORD_OUTPUT_ACCOUNTING_H

#include "record/recording.h"

/* What earlier periods carry over to the next. It is all zeros for the first. */
struct accounting {
	ProfUsage before;   /* the target's usage when this period began */
	int64_t carried_ns; /* CPU time that was used, but is in no profile yet */
	uint64_t system_ns; /* time in the kernel that no profile has been credited with */
	bool is_part;       /* the period is not the whole of the target's life */
	uint64_t start_unix_ns;
	/* What the timeline has been told. Wall times count from the target's start, and CPU times
	 * from this period's. */
	uint64_t covered_ns, used_ns;
	struct {
		uint64_t wall_ns, ns;
	} unseen[UNSEEN_KINDS];
	uint64_t follow_at_ns;
};

/* How a period's samples compare with the CPU time that was used. */
struct balance {
	ProfUsage so_far, usage;  /* since the target began; in this period */
	struct cpu_time recorded; /* the part of usage that was outside pauses */
	uint64_t hidden_ns, lost_ns;
	/* The time that is neither hidden in the kernel nor in lost samples. missing_ns is the
	 * same, or 0 if chance could explain it. */
	uint64_t rest_ns, missing_ns;
};

/* Also tells the timeline of the time since the last balance. */
struct balance accounting_balance(struct accounting *a, struct recording *rec);
/* Where the kernel's time is in no sample, tells the timeline when that time arises. It is quick,
 * and does nothing if it was called lately. */
void accounting_follow_kernel(struct accounting *a, struct recording *rec);
/* Begins the next period. If this one is not kept, as with --delay, nothing is carried over. */
void accounting_turn(struct accounting *a, const struct balance *b, struct recording *rec,
		     bool kept);
/* Adds the unsampled time, the resource usage and the names of generated code, and finishes the
 * profile. */
void accounting_close(const struct accounting *a, const struct balance *b, struct recording *rec);
/* Warns of what a finished recording lacks. */
void accounting_warn(const struct recording *rec);

#endif
