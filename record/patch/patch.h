/* prof-record's side of counting calls by patching; record/patching.h has the scheme. */
#ifndef RECORD_PATCH_PATCH_H
#define RECORD_PATCH_PATCH_H

#include "debug/elffile.h"
#include "record/channel.h"
#include "record/cpu/planner.h"

/* ---- subject.c ---- */

/* Why nothing in the file may be patched; or NULL. */
const char *refusal_of(const struct elffile *f);
/* Fills in a zeroed subject from a module with its namelist, which is open as f. It borrows from
 * both. */
void subject_create(struct subject *s, const struct module *m, const struct elffile *f,
		    const struct counting *choice);
void subject_destroy(struct subject *s);
bool is_loader(const struct elffile *f);
bool is_chosen_module(const struct counting *choice, const struct module *m);

/* ---- pack.c ---- */

/* Plans a module's patch. The result is from malloc. */
struct patch *patch_create(struct module *m, const struct elffile *f,
			   const struct counting *choice);
size_t patch_size(const struct patch *p);

/* ---- cache.c ---- */

/* The same as patch_create, but kept between recordings where that is safe. */
struct patch *patch_get(struct module *m, const struct elffile *f, const struct counting *choice);

/* ---- plans.c ---- */

/* What was planned for one module. */
struct module_plan {
	struct detours in_stubs, in_module;
	struct module *module, *stubs;
	struct patch *patch; /* NULL if there is none */
	uint64_t link;       /* to its copy in the pool, or 0 */
	site_id *sites;      /* by counter, once needed */
	bool is_loader, applied;
};

struct plans {
	struct channel *channel;
	VEC(struct module_plan *) by_module; /* by id; NULL where there is none */
	struct detours in_agent;
};

void plans_begin(struct plans *all, struct channel *channel);
void plans_destroy(struct plans *all);
/* Makes it if need be. */
struct module_plan *plans_get(struct plans *all, struct module *m);
/* Tells the profile what has come of it in one process. */
void plan_report(struct plans *all, struct module_plan *plan, enum patch_outcome outcome);
/* Says why modules that ran have no counts. */
void plans_explain(struct plans *all);

/* ---- blocks.c ---- */

/* A module's place among a process's counters. */
struct tenancy {
	struct module_plan *plan;
	uint32_t id; /* of its stubs, as the channel knows them */
	uint32_t first_counter;
	uint32_t earlier; /* 1 + the index of the process's one before; or 0 */
};

struct blocks {
	struct channel *channel;
	VEC(struct tenancy) tenancies;
	struct map tenancy_by_id; /* 1 + index */
	VEC(struct block) all;
	uint64_t check_at_ns;
};

void blocks_add_tenancy(struct blocks *b, uint32_t earlier_id, struct tenancy t);
/* Forgets those that the channel has forgotten. */
void blocks_sweep_tenancies(struct blocks *b);
void blocks_add(struct blocks *b, const struct held_note *held);
/* Finds out which threads have ended. Take the notes between this and blocks_read. */
void blocks_check(struct blocks *b);
/* Adds to the profile the counts of the threads that have ended, or of all. */
void blocks_read(struct blocks *b, bool all);
void blocks_destroy(struct blocks *b);

#endif
