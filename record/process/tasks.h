/* The processes and threads of one recording: what one source learns of them and another needs.
 * An id comes round again, so each task has a key (see prof_task_key), which the profile uses. */
#ifndef RECORD_TASKS_H
#define RECORD_TASKS_H

#include <sys/types.h>

#include "monv.h"
#include "util/map.h"

struct birth {
	uint64_t time_ns;
	/* life counts the id's earlier owners. earlier is 1 + the index of the previous birth, or
	 * 0. */
	uint32_t life, earlier;
};

typedef VEC(struct birth) birth_list;

/* moncontrol was called. */
struct pause {
	uint64_t pid, time_ns;
	bool paused;
};

struct cpu_time {
	uint64_t all_ns, system_ns;
};

struct task_facts {
	uint64_t key;
	ProfUsage usage;
	bool has_usage;
	const char *jit_dump; /* the path of the jitdump file that it mapped, or NULL */
	uint64_t hidden_ns,
		/* its time in the kernel, if that is hidden: so far, and before this period */
		hidden_before_ns;
	/* Of a process that generates code; see runtimes.c. Each is 0 if it is not known. */
	bool inspected;
	uint64_t own_pid, began_unix_ns;
	uid_t user;
	int tmp_fd; /* its /tmp, if that is not ours */
};

/* A zeroed one is empty. */
struct tasks {
	/* Set if the kernel reports each task's birth. The reports are complete only up to
	 * told_until_ns. */
	bool births_told;
	uint64_t told_until_ns;
	bool kernel_hidden; /* time in the kernel is in no sample */
	size_t outliving;   /* processes still running when the target ended */
	/* The CPU time used during pauses, in this period. */
	struct cpu_time paused_time;
	bool paused_time_unknown;

	birth_list births;
	VEC(struct pause) pauses;
	size_t pauses_taken;
	VEC(struct task_facts) facts;
	struct map latest_birth, paused, paused_now, facts_by_key;
	/* keys found to have ended, in this period and in the last */
	struct map ended, ended_before;
};

void tasks_destroy(struct tasks *t);
/* Returns the new task's key. */
uint64_t tasks_born(struct tasks *t, uint64_t id, uint64_t time_ns);
/* The key of the task that had the id at that time. */
uint64_t tasks_key(const struct tasks *t, uint64_t id, uint64_t time_ns);
/* Whether tasks_key can yet answer for that time. */
bool tasks_known_at(const struct tasks *t, uint64_t time_ns);

bool tasks_has_birth(const struct tasks *t, uint64_t id);

/* A map_filter for keys. A task is forgotten a whole period after it was found to have ended, when
 * nothing more can be heard of it. */
map_filter tasks_stays;
void tasks_sweep(struct tasks *t);

/* The facts of a task, which start as zeros. The pointer is valid until the next call. */
struct task_facts *tasks_facts(struct tasks *t, uint64_t key);

/* Pauses are added, and asked for, in order of time. */
void tasks_add_pause(struct tasks *t, struct pause pause);
bool tasks_is_paused(struct tasks *t, uint64_t pid, uint64_t time_ns);
/* Whether a process is paused, going by the last pause that was added for its id. */
bool tasks_is_paused_now(const struct tasks *t, uint64_t id);

#endif
