/* Finding the modules that ran where no agent counted their calls: in a process that has no agent,
 * or as a second copy that dlmopen made. Their counts from elsewhere are only a part. */
#ifndef RECORD_CHANNEL_UNCOUNTED_H
#define RECORD_CHANNEL_UNCOUNTED_H

#include "record/channel/channel.h"

struct program_loads {
	const struct module *module;
	uint64_t runs, runs_with_agent;
};

struct uncounted_runs {
	struct channel *channel;
	VEC(struct load) loads;           /* reported by the kernel, and not yet counted */
	VEC(struct module_loads) modules; /* by id */
	VEC(struct program_loads) programs;
	struct map program_by_path; /* 1 + index */
	struct map loaded_by;       /* a set, by module id and 1 + the index of a program */
	uint64_t look_at_ns;
	pid_list processes; /* the target's, as last found in /proc */
	pid_t newest_id;    /* on the machine, before that */
	bool is_list_whole; /* they were found again after the birth of newest_id */
};

void uncounted_destroy(struct uncounted_runs *s);
/* Counts the loads that an agent has had time to announce. With thorough, it also counts the latest
 * loads of processes that have ended. Take the channel's notes after this. */
void uncounted_take_loads(struct uncounted_runs *s, bool thorough);
/* Checks the processes in /proc now and then, and tells the sources of each, unless the kernel
 * reports their loads. */
void uncounted_look(struct uncounted_runs *s);
/* m is known to have run uncounted. */
void uncounted_add(struct uncounted_runs *s, const struct module *m);
/* Whether m, which has counts, has also run uncounted. */
bool uncounted_has(const struct uncounted_runs *s, const struct module *m);
/* The two kinds of evidence for that: m was found in a process with no agent, or the kernel said
 * that one of s->programs loaded it. */
bool uncounted_was_seen(const struct uncounted_runs *s, const struct module *m);
bool uncounted_is_loaded_by(const struct uncounted_runs *s, const struct module *m,
			    const struct program_loads *program);

#endif
