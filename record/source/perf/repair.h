/* Setting the processes' mappings right from /proc: after the kernel's records of them were lost,
 * and because it sends none when code is unmapped. */
#ifndef RECORD_SOURCE_PERF_REPAIR_H
#define RECORD_SOURCE_PERF_REPAIR_H

#include "perf/perf.h"
#include "record/process/proc.h"
#include "record/process/tasks.h"

struct process_maps {
	pid_t pid;
	char name[32];
	struct proc_maps maps;
};

/* A repair that is under way. Records are read some time after they were made, so what /proc said
 * is held until the records have caught up with it. A zeroed one has nothing to do. */
struct repair {
	uint64_t from_ns, until_ns; /* records between these are missing, unless from_ns is 0 */
	bool begun;
	VEC(struct process_maps) processes_now; /* as of until_ns */
	struct map by_pid;
};

/* Reads the mappings of processes from /proc, to be applied by repair_advance. If records may have
 * been lost since from_ns, the list must have every living process. With a from_ns of 0, only the
 * listed processes are set right. */
void repair_plan(struct repair *r, const pid_list *processes, uint64_t from_ns);
/* Call before each record. */
void repair_advance(struct repair *r, struct perf_tasks *t, const struct tasks *tasks,
		    uint64_t time_ns);
/* Call after a fork, since the child's next records may be among those lost. */
void repair_doubt(struct repair *r, struct perf_tasks *t, uint64_t key);
void repair_destroy(struct repair *r);

#endif
