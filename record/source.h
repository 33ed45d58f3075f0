/* A source brings one kind of fact into the profile. */
#ifndef RECORD_SOURCE_H
#define RECORD_SOURCE_H

#include "core/profile.h"
#include "record/target.h"
#include "record/tasks.h"

/* What a session's sources share. */
struct scene {
	const struct recipe *recipe;
	const struct target *target;
	struct profile *profile;
	struct tasks tasks;
};

struct source {
	const struct source_kind *kind;
	int fd; /* readable when it needs draining; or -1 */
};

/* Any of these but destroy may be NULL. */
struct source_kind {
	/* Takes what has come. It is called every few milliseconds, so it must be quick. */
	void (*drain)(struct source *s);
	/* Brings the profile wholly up to date, for saving. */
	void (*update)(struct source *s);
	/* The target has ended: nothing more is held back. */
	void (*stop)(struct source *s);
	/* Warns of what it could not see. missing_ns of the CPU time used has no sample. */
	void (*explain)(struct source *s, uint64_t missing_ns);
	void (*destroy)(struct source *s);
};

/* In the order in which they are to be drained, and the reverse of that for destroying them. */
typedef VEC(struct source *) source_list;

/* sources.c: starts those that the recipe asks for, on a target that has not yet started. Those in
 * the list must be destroyed even on failure. */
bool sources_start(struct scene *scene, source_list *list, struct invitation *invitation,
		   struct error *e);

/* The kinds. */
struct channel;
/* NULL if the kernel refuses. *for_memory is set if only locked memory was lacking. */
struct source *perfclock_create(struct scene *scene, bool *for_memory, struct error *e);
struct source *timerclock_create(struct scene *scene, struct channel *channel);
struct source *counters_create(struct scene *scene, struct channel *channel);

#endif
