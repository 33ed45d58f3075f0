/* A recording in progress: the profile, and what is known of the processes that fill it. */
#ifndef RECORD_RECORDING_H
#define RECORD_RECORDING_H

#include "core/profile.h"
#include "record/process/files.h"
#include "record/process/tasks.h"
#include "record/target/target.h"

/* Time in the kernel that no sample saw, but whose thread and outer frames are known. */
struct hidden_time {
	stack_id callers;
	struct context who;
	uint64_t ns;
};

struct recording {
	const struct recipe *recipe;
	struct target *target;
	struct profile *profile;
	struct tasks tasks;
	struct files files;
	struct channel *channel; /* NULL if the target has no agents, as after attaching */
	VEC(struct source *) sources;
	VEC(struct hidden_time) hidden;
	uint64_t stirred_ns; /* see recording_stir */
};

/* A cost that a source has measured. */
struct charge {
	enum measure_id measure;
	stack_id stack;
	context_id context;
	struct cost cost;
	uint64_t time_ns; /* CLOCK_MONOTONIC: the time of the sample, or when the cost ended */
	uint64_t span_ns; /* of any measure but the main: for how long before that it arose */
};

/* The kernel has mapped a file's code into a process. */
struct load {
	struct module *module;
	const char *program; /* the path of the process's program, or NULL */
	uint64_t file_off, time_ns;
	pid_t pid;
};

/* Gives the recording an empty profile, whose failures go to e. It borrows the rest. */
void recording_begin(struct recording *rec, const struct recipe *recipe, struct target *target,
		     struct error *e);
/* The sources must have been destroyed. */
void recording_destroy(struct recording *rec);
/* Adds a cost to the profile, and tells the sources. Every sample and wait comes this way. */
void recording_charge(struct recording *rec, struct charge charge);
/* The same, for a number of whole periods of CPU time. */
void recording_add_ticks(struct recording *rec, stack_id stack, context_id context, uint64_t ticks,
			 uint64_t time_ns);
/* Says that something is going on which must be followed closely, such as new tasks or files. */
void recording_stir(struct recording *rec);
/* The stack that has only a marker, such as MARKER_SYSTEM. */
stack_id recording_marker(struct recording *rec, const char *name);
/* Empties the profile for a new period. The sources must be up to date. */
void recording_renew(struct recording *rec);

#endif
