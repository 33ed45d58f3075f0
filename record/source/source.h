/* A source brings one kind of fact into a recording. Each has a folder here and a row in table.c,
 * and includes no other: what one learns and another needs passes through the recording. */
#ifndef RECORD_SOURCE_SOURCE_H
#define RECORD_SOURCE_SOURCE_H

#include "record/recording.h"

/* The first member of each source's own state. */
struct source {
	const struct source_kind *kind;
	int fd; /* readable when the source needs draining; or -1 */
	uint64_t look_at_ns;
};

/* Any of these but destroy may be NULL. */
struct source_kind {
	/* Takes what has come. It is called every 20 ms, so it must be quick. While nothing calls
	 * recording_stir, that time grows to 100 ms. */
	void (*drain)(struct source *s);
	/* Called at look_at_ns, which it must set again. */
	void (*look)(struct source *s);
	/* Brings the profile wholly up to date, for saving. */
	void (*update)(struct source *s);
	/* The profile is about to be emptied for a new period. The source must forget every site,
	 * stack and context that it holds, and the tasks that have ended. */
	void (*renew)(struct source *s);
	/* The recording has ended, so all that was held back must go into the profile. */
	void (*stop)(struct source *s);
	/* Warns of what the source could not see. missing_ns is the CPU time that has no sample. */
	void (*explain)(struct source *s, uint64_t missing_ns);
	void (*destroy)(struct source *s);
	/* The profile has been emptied, and the source can put back what outlasts a period. */
	void (*resume)(struct source *s);
	/* The profile is about to be saved, and this process will add no more to it. The source can
	 * now add figures that it would later have had to take back. */
	void (*settle)(struct source *s);

	/* Some source has added a cost to the profile. */
	void (*on_charge)(struct source *s, const struct charge *charge);
	/* The kernel has reported that a file's code was mapped. */
	void (*on_load)(struct source *s, const struct load *load);
	/* The kernel has reported a new task, with that key, in that address space. */
	void (*on_birth)(struct source *s, const struct space *space, uint64_t key);
	/* The kernel reports no births, and a process of the target was found in /proc. */
	void (*on_process)(struct source *s, pid_t pid);
	/* A thread of the target was found in /proc. One thread may be reported many times. */
	void (*on_thread)(struct source *s, pid_t pid, pid_t tid);
};

/* Calls that member of each source that has it, in the order of rec->sources. */
#define TELL_SOURCES(rec, what, ...)                                                               \
	vec_each (source, (rec)->sources)                                                          \
		if ((*source)->kind->what)                                                         \
	(*source)->kind->what(*source, ##__VA_ARGS__)

/* Starts the sources that the recipe asks for, before the target starts, and fills in what a
 * command needs to load their agent. Call sources_destroy even on failure. */
bool sources_start(struct recording *rec, struct invitation *invitation, struct error *e);
void sources_destroy(struct recording *rec);

/* Returns NULL if the recording has no use for this source, or on failure, which sets e. */
typedef struct source *source_create(struct recording *rec, struct error *e);
source_create perfclock_create, channel_create, bell_create, timerclock_create, counters_create,
	patching_create, heap_create, waits_create;

#endif
