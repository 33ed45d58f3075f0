/* prof-record's side of counting calls by patching; agent/protocol/patching.h has the scheme. */
#ifndef RECORD_SOURCE_PATCH_PATCH_H
#define RECORD_SOURCE_PATCH_PATCH_H

#include <pthread.h>

#include "arch/x86_64/planner.h"
#include "debug/elffile.h"
#include "record/channel/channel.h"

/* ---- functions.c ---- */

/* Why nothing in the file may be patched; or NULL. */
const char *refusal_of(const struct elffile *f);
/* Fills in a zeroed binary from a module with its namelist, which is open as f. It borrows from
 * both. */
void binary_create(struct binary *s, const struct module *m, const struct elffile *f,
		   const struct counting *choice);
void binary_destroy(struct binary *s);
bool is_loader(const struct elffile *f);
bool is_chosen_module(const struct counting *choice, const struct module *m);

/* ---- pack.c ---- */

/* Plans a module's patch. The result is from malloc. */
struct patch *patch_create(struct module *m, const struct elffile *f, const struct counting *choice,
			   struct outlines *known);
/* The bytes of its head, and of the parts before that one. */
size_t patch_size(const struct patch *p, enum part end);

/* ---- cache.c ---- */

/* The same as patch_create, but kept between recordings where that is safe. */
struct patch *patch_get(struct module *m, const struct elffile *f, const struct counting *choice,
			struct outlines *known);

/* ---- planning.c ---- */

struct planned {
	struct patch *patch; /* from malloc; or NULL, and then refusal says why */
	const char *refusal;
	uid_t owner; /* of the file */
	bool is_loader;
};

enum { MAX_PLANNERS = 8 };

/* The threads that plan. They touch nothing of the recording's, and exist only while some planning
 * has not been finished. */
struct planners {
	int done_fd; /* an eventfd, written when a planning is done */
	size_t unfinished, nthreads;
	pthread_t threads[MAX_PLANNERS];
	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t changed;
	VEC(struct planning *) waiting;
	bool dismissed;
};

void planners_begin(struct planners *all, int done_fd);
/* Waits for the plannings that have begun, and gives up the others. All must then be finished. */
void planners_dismiss(struct planners *all);
/* Has the patch planned of a module whose file has been found. */
struct planning *planning_start(struct planners *all, const struct module *m,
				const struct counting *choice);
bool planning_is_done(const struct planning *p);
/* Frees p, which is done or was given up. */
struct planned planning_finish(struct planners *all, struct planning *p);

/* ---- shelves.c ---- */

struct shelves {
	struct sealed last; /* the segment being filled */
	size_t size, used, made;
	uint32_t places;
};

/* Where an agent finds a patch. */
struct shelf_place {
	uint32_t shelf, place; /* shelf is SEGMENT_REFUSED if there is no patch to be found */
};

/* Copies a patch to where agents can read it, and only read it. */
struct shelf_place shelves_add(struct shelves *s, struct memory *m, const struct planned *planned);

/* ---- plans.c ---- */

/* What was planned for one module. */
struct module_plan {
	struct detours in_stubs, in_module;
	struct module *module, *stubs;
	struct patch *patch; /* NULL if there is none */
	struct shelf_place copy;
	struct planning *planning;  /* NULL once planning is over */
	enum patch_outcome failure; /* the first in any process; or PATCH_PLACED */
	site_id *sites;             /* by counter, once needed */
	const char *refusal;        /* why there is no patch; or NULL */
	bool asked;                 /* by an agent. Until then the profile is told nothing of it */
	bool is_loader, applied;
	bool needs_file; /* it is being planned, or its names are still to be loaded */
};

struct plans {
	struct channel *channel;
	VEC(struct module_plan *) by_module; /* by id; NULL where there is none */
	VEC(struct module_plan *) unfinished;
	struct planners planners;
	struct shelves shelves;
	struct detours in_agent;
};

/* done_fd is an eventfd, which is written when a plan is ready. */
void plans_begin(struct plans *all, struct channel *channel, int done_fd);
void plans_destroy(struct plans *all);
/* Takes in the plans that have become ready. */
void plans_collect(struct plans *all);
/* Starts to plan a module that an agent is likely to ask for, unless it has a plan already. */
struct module_plan *plans_foresee(struct plans *all, struct module *m);
/* The plan of a module that an agent has asked for. Its planning may only now have started. */
struct module_plan *plans_get(struct plans *all, struct module *m);
/* Tells the profile the outcome of a module's patch in one process. */
void plan_report(struct plans *all, struct module_plan *plan, enum patch_outcome outcome);
/* Withholds the calls of the functions that start between two link-time addresses. */
void plan_report_writable(struct plans *all, struct module_plan *plan, uint64_t start,
			  uint64_t end);
/* Says why modules that ran have no counts. */
void plans_explain(struct plans *all);

/* ---- clones.c ---- */

struct clones {
	struct channel *channel;
	uint64_t threads; /* that have started in processes with stubs, but for the first of each */
	VEC(struct new_thread {
		uint64_t key;
		uint64_t time_ns;
	})
	unnamed;             /* not yet in that number */
	struct map seen;     /* by id: those met in /proc */
	struct map children; /* by id, until its exec: the samples that it lacks to be a busy one */
	VEC(pid_t) busy_children;
	bool found; /* a busy child had no counters of its own */
};

/* As a source's on_birth, on_load, on_charge and on_process. */
void clones_note_birth(struct clones *s, const struct space *space, uint64_t key);
void clones_note_load(struct clones *s, const struct load *load);
void clones_note_charge(struct clones *s, const struct charge *charge);
void clones_note_process(struct clones *s, pid_t pid);
/* With all, it brings clones_found up to date. */
void clones_tend(struct clones *s, bool all);
/* Whether two tasks may have counted in the same counters at once. */
bool clones_found(const struct clones *s);
void clones_destroy(struct clones *s);

/* ---- blocks.c ---- */

/* The range of a process's counters that one module's stubs use. */
struct counter_range {
	struct module_plan *plan;
	uint32_t id;                         /* of its stubs, as the channel knows them */
	uint32_t first_counter, end_counter; /* blocks_add_range works out the end */
	uint32_t earlier; /* 1 + the index of the same process's previous range; or 0 */
};

struct blocks {
	struct channel *channel;
	VEC(struct counter_range) ranges;
	struct map range_by_id; /* 1 + index */
	VEC(struct block) all;
	uint64_t check_at_ns;
};

void blocks_add_range(struct blocks *b, uint32_t earlier_id, struct counter_range t);
/* Forgets the ranges whose stubs the channel has forgotten. */
void blocks_sweep_ranges(struct blocks *b);
void blocks_add(struct blocks *b, const struct held_note *held);
/* Finds out which threads have ended. Take the notes between this and blocks_read. */
void blocks_check(struct blocks *b);
/* Adds to the profile the counts of the threads that have ended, or of all. */
void blocks_read(struct blocks *b, bool all);
void blocks_destroy(struct blocks *b);

#endif
