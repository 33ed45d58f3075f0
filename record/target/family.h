/* Some processes and all their descendants, as /proc shows them, and the CPU time they have used.
 */
#ifndef RECORD_TARGET_FAMILY_H
#define RECORD_TARGET_FAMILY_H

#include "monv.h"
#include "record/process/proc.h"
#include "record/target/signals.h"
#include "util/map.h"

struct member {
	pid_t pid;
	struct proc_status last;
};

struct family {
	const struct signals *signals; /* knows our own helpers, which are never members */
	/* we are the subreaper, so our other children are orphaned members */
	bool adopts;
	bool is_childless;          /* the kernel reports new processes, and has reported none */
	VEC(struct member) members; /* parents first */
	struct map is_member;
	size_t living; /* how many members were alive when they were last counted */
	/* If set, told of each thread that is found, perhaps many times. */
	void (*on_thread)(void *receiver, pid_t pid, pid_t tid);
	void *receiver;

	struct proc_use gone; /* used by members that have ended and are in no parent's figures */
	pid_t newest_id;
	bool has_births; /* some task on the machine has been born since the last scan */
	int newest_fd;
	uint64_t scan_at_ns, count_at_ns;
};

void family_begin(struct family *f, const struct signals *signals);
void family_destroy(struct family *f);
/* False if there is no such process, or it is a member already. */
bool family_add(struct family *f, pid_t pid);
/* The id of the last task that was born on the machine; 0 if that cannot be known. */
pid_t family_newest_id(const struct family *f);
/* Looks through all of /proc. Returns how many processes were new. */
size_t family_scan(struct family *f);
/* Adds the descendants that were born lately. It is quick enough to be called all the time. */
void family_look(struct family *f);
/* Drops the members that have ended. Returns what all members have ever used, with no wall time. */
ProfUsage family_count(struct family *f);
/* Whether every member has ended. Unless now is set, that may be noticed a little late. */
bool family_has_ended(struct family *f, bool now);

#endif
