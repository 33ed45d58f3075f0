/* The profile: what readers and the recorder fill in, and reports are made from.
 *
 * A reader describes address spaces and turns each raw address into a site, a place in a module.
 * It chains sites into stacks and charges costs and calls to them. Sites get their names in
 * profile_finish. doc/architecture.md has the reasons. */
#ifndef CORE_PROFILE_H
#define CORE_PROFILE_H

#include "core/dialect.h"
#include "core/timeline.h"

enum {
	LIMIT_STACK_DEPTH = 1 << 14,
	/* Not a refusal: further samples in generated code are named without their time. */
	LIMIT_TIMED_SITES = 1 << 18,
};

struct site {
	struct module *module;
	uint64_t addr;       /* link-time; run-time if anonymous; index into nl if named */
	uint64_t time_ns;    /* anonymous sites: when it was sampled (CLOCK_MONOTONIC), or 0 */
	const struct nl *nl; /* after profile_finish; NULL where no symbol covers it */
	const char *file;    /* with line, the source position, or NULL */
	const char *inlined; /* the innermost function inlined there, or NULL */
	uint32_t line;
	site_id outer;  /* with DETAIL_OUTER_LINES, of inlined code: the line of nl that it stands
			   for */
	stack_id alone; /* the stack of just this site, once there is one */
	uint32_t function_file; /* for profile_function_file: 1 + the number of a string, or 0 */
};

struct frame {
	stack_id caller;
	site_id site;
	uint32_t depth;
	uint32_t first_tally; /* 1 + index in the main measure; it spares most stacks a look-up */
};

/* Who ran a sample. Unknown numbers are PROF_NONE. */
struct context {
	uint64_t pid, tid, cpu;
	const char *state;   /* or NULL */
	const char *program; /* its path, or NULL */
};

#define STATE_RUNNING "running"
#define STATE_QUEUED "wait-cpu"

struct arc {
	site_id from, to; /* from is inside the calling instruction, or 0 */
	context_id context;
	bool entry_only; /* a call only if to turns out to be a function's first address */
	uint64_t count;
};

typedef VEC(struct arc) arc_list;

struct usage {
	ProfUsage of; /* unknown values are PROF_NONE */
	const char *name;
};

/* A file in which a runtime named its generated code. */
struct side_file {
	const char *path;
	uint64_t pid; /* PROF_NONE: the user gave it, for whichever process it fits */
};

/* Facts about machine code. They go by the names of functions; clone suffixes mean nothing. */
struct fingerprint {
	const char *function;
	uint64_t hash; /* equal for equal instructions, wherever they lie; 0 if inputs disagree */
};

struct direct_call {
	const char *caller, *callee;
};

/* A function, or with the address PROF_NONE a whole module, that has no counts. */
struct uncounted {
	struct module *module;
	uint64_t addr;    /* link-time */
	const char *name; /* "" if it has none */
	const char *reason;
	bool withheld; /* some of its calls may have been counted, and those must not be shown */
};

/* While recording: the program's instruction that an address in the recorder's stubs stands for. */
struct detour {
	struct module *module; /* NULL if it stands for nothing */
	uint64_t addr;         /* link-time */
	uint32_t pushed;       /* bytes that the stub has added to the stack at this point */
	bool is_counting;      /* its time is the profiler's own */
};

struct detours {
	/* Fills in d for link-time address addr. False if addr is in no stub. */
	bool (*find)(const struct detours *detours, uint64_t addr, struct detour *d);
};

/* What a profile keeps apart or finds out, beyond each function's cost. Each takes time or memory,
 * so a view asks only for those that it needs: see view_detail. */
enum detail {
	DETAIL_TASKS = 1 << 0,        /* processes, threads and CPUs stay apart */
	DETAIL_LWPS = 1 << 1,         /* a gprofng sample's thread is its LWP */
	DETAIL_ADDRESSES = 1 << 2,    /* addresses stay apart even within one function */
	DETAIL_STATICS = 1 << 3,      /* local symbols are listed even for a Solaris file */
	DETAIL_ALL_SYMBOLS = 1 << 4,  /* whole namelists, even where stored symbols would do */
	DETAIL_UNNAMED = 1 << 5,      /* a function with no symbol is named by its address */
	DETAIL_FOLD_REGIONS = 1 << 6, /* an OpenMP region counts as the function that starts it */
	DETAIL_LIVE = 1 << 7,         /* files may change, so a namelist loads at its first hit */
	DETAIL_LINES = 1 << 8, /* the source position of each site, which the rest need too */
	DETAIL_LINE_WARNINGS = 1 << 9, /* a warning for each module whose lines cannot be read */
	DETAIL_LINE_BOUNDS = 1 << 10,  /* sites for the first and last line of each function */
	DETAIL_INLININGS = 1 << 11,    /* a direct call for each function inlined at a site */
	DETAIL_INLINES = 1 << 12,      /* a frame for each function inlined at a site */
	DETAIL_OUTER_LINES = 1 << 13,  /* a site for the line at which code was inlined */
	/* Where there are stacks, DETAIL_LINES for the program alone. */
	DETAIL_PROGRAM_LINES = 1 << 14,
	DETAIL_SLICES = 1 << 20, /* the timeline */
};

/* Anyone may read this. Only core/ changes it, and nothing does after profile_load. */
struct profile {
	const struct dialect *dialect;
	unsigned detail; /* of enum detail */
	struct error *error;
	struct warnings warnings;
	struct arena arena;
	struct strings strings;
	struct catalog catalog;
	VEC(struct inferred_stretch) inferred;
	struct map inferred_index; /* by function and module: 1 + the index of its first stretch */
	struct unwinder *unwinder; /* NULL until a stack is unwound, and once finished */

	union {
		struct measure measures[MEASURES];
		struct measure main; /* short for measures[MEASURE_MAIN] */
	};
	struct timeline timeline;
	VEC(struct event) events; /* see core/events.h */
	event_id event;           /* the one in use, or 0 */
	stack_id idle_stack;      /* a marker's, to which a selection can charge idle time; or 0 */
	const char *clock;        /* what took the samples, or NULL */
	const char *command;      /* what was run, or NULL */
	uint64_t flags;           /* PROF_HAS_*, PROF_WAS_PAUSED */
	uint64_t lost[PROF_LOSSES];
	bool lines_unreadable; /* a module's line tables cannot be read; a warning says why */
	uint64_t boot_unix_ns; /* the Unix time of CLOCK_MONOTONIC's zero, or 0 */

	VEC(struct site) sites;
	VEC(struct frame) frames;
	VEC(struct context) contexts;
	arc_list arcs;
	VEC(struct usage) usage;
	VEC(struct side_file) side_files;
	VEC(struct fingerprint) fingerprints;
	VEC(struct direct_call) direct_calls;
	VEC(struct uncounted) uncounted;
	uint64_t stacked_weight;    /* of the main measure, from inputs that have stacks */
	size_t heap_inputs;         /* how many inputs have heap figures */
	uint64_t facts[PROF_FACTS]; /* PROF_NONE where unknown */

	struct map site_index, timed_index, name_index, frame_index, context_index, arc_index,
		task_names, frameless, trampoline_pages, code_index, uncounted_index, event_index;
	VEC(site_id) unindexed; /* the sites that site_index has yet to get */
	struct map started;     /* by the number of a string: 1 if a process ran that program */
};

/* Input past a limit sets *e, and later calls are harmless; check profile_failed in loops. */
struct profile *profile_create(const struct dialect *dialect, const struct places *places,
			       unsigned detail, struct error *e);
void profile_destroy(struct profile *p);
/* Empties a live profile for its next period, so that no site, stack or context is valid. Only what
 * is known of files, and the names of the tasks that are left, stays. */
void profile_renew(struct profile *p, map_filter *is_living, void *asker);

/* The innermost site of a stack. */
static inline const struct site *stack_site(const struct profile *p, stack_id stack)
{
	return &p->sites.at[p->frames.at[stack].site];
}

/* Whether a site is the marker with that name, such as MARKER_UNSAMPLED. */
static inline bool site_is_marker(const struct site *s, const char *name)
{
	return s->module->kind == MODULE_NAMED && !*s->module->path &&
	       strcmp(s->module->nl.at[s->addr].name, name) == 0;
}

static inline bool profile_failed(const struct profile *p)
{
	return p->error->status != STATUS_OK;
}

#define profile_warn(p, ...) warnings_add(&(p)->warnings, __VA_ARGS__)
/* A lasting copy of s; equal strings give one pointer. */
const char *profile_string(struct profile *p, const char *s);
/* The same for at most length bytes of s. */
const char *profile_text(struct profile *p, const char *s, size_t length);

/* Gives the main measure its unit, which waits share. Each input calls this before it adds a cost.
 * Fails if an earlier input had another unit. Time is ("seconds", NS_PER_SECOND). period is the
 * weight of one sample, or 0 if that varies. */
bool profile_measure(struct profile *p, const char *path, const char *unit, uint64_t scale,
		     uint64_t period, const char *clock);
/* The same, with the unit, scale and period of input. Its strings are from profile_string. */
bool profile_join_unit(struct profile *p, const char *path, const struct measure *input,
		       const char *clock);
/* Adds PROF_HAS_* or PROF_WAS_PAUSED. */
void profile_mark(struct profile *p, uint64_t flags);
void profile_add_heap_input(struct profile *p);
void profile_lose(struct profile *p, int kind, uint64_t count);
void profile_set_fact(struct profile *p, int fact, uint64_t value);
/* Each of these three keeps the first value that it is given. */
void profile_set_command(struct profile *p, const char *command);
void profile_set_program(struct profile *p, struct module *m);
void profile_set_boot_time(struct profile *p, uint64_t unix_ns);
/* For formats that name no program: the one the user gave, or a.out, as the program.
 * NULL, with p->error set, if it cannot be opened (STATUS_CANNOT) or is not ELF. */
struct module *profile_open_program(struct profile *p);

/* The site of run-time address addr now. time_ns (or 0) matters only outside every file. */
site_id profile_site(struct profile *p, const struct space *s, uint64_t addr, uint64_t time_ns);
/* As profile_site, through a mapping that the reader has chosen itself. */
site_id profile_mapped_site(struct profile *p, const struct mapping *map, uint64_t addr);
site_id profile_module_site(struct profile *p, struct module *m, uint64_t link_addr);
/* Makes a site with no look-up, for a caller that will not ask for that address again. */
site_id profile_new_site(struct profile *p, struct module *m, uint64_t link_addr);
/* The site of a function known only by name, in a module that is only a label. file may be NULL. */
site_id profile_named_site(struct profile *p, const char *module, const char *name,
			   const char *file, uint32_t line);
/* As profile_named_site; source, the defining file or "", tells functions of one name apart. */
site_id profile_sourced_site(struct profile *p, const char *module, const char *name,
			     const char *source, const char *file, uint32_t line);
/* A function that has only been inlined in host, as a site that is not yet in the profile. */
struct site profile_inlined_function(struct profile *p, struct module *host, const char *name,
				     const char *source);
/* The site of a row that is not a function, such as MARKER_SYSTEM. */
site_id profile_marker(struct profile *p, const char *name);
#define MARKER_UNKNOWN "<unknown>"
#define MARKER_SYSTEM "<system>"
#define MARKER_UNSAMPLED "<unsampled>"
#define MARKER_COUNTING "mcount"
/* For functions whose allocations were counted only in part. */
#define MARKER_WITHHELD "<withheld>"
#define MARKER_CUT "<truncated-stack>"
#define MARKER_FAILED "<unwind-failed>"
/* Stands for frames in the middle of a stack that are not known. */
#define MARKER_GAP "<unseen-frames>"
#define MARKER_IDLE "<idle>"
#define MARKER_IDLE_THREADS "<idle-threads>"

/* The stack of site called from caller, which is 0 for an outermost or only frame. */
stack_id profile_push(struct profile *p, stack_id caller, site_id site);
/* The stack of n >= 1 sites, innermost first. */
stack_id profile_stack(struct profile *p, const site_id *sites, size_t n);

/* Stops unwinding at the process's generated code, which keeps no frame pointers. */
void profile_distrust_frames(struct profile *p, uint64_t pid);

context_id profile_context(struct profile *p, struct context c);
/* The last name given wins. */
void profile_name_process(struct profile *p, uint64_t pid, const char *name);
void profile_name_thread(struct profile *p, uint64_t tid, const char *name);
/* "" if there is none. */
const char *profile_process_name(const struct profile *p, uint64_t pid);
const char *profile_thread_name(const struct profile *p, uint64_t tid);

/* Charges a cost to a measure. Returns the tally's index, for profile_add_again. */
size_t profile_add_to(struct profile *p, enum measure_id id, stack_id stack, context_id context,
		      struct cost cost);

static inline size_t profile_add(struct profile *p, stack_id stack, context_id context,
				 struct cost cost)
{
	return profile_add_to(p, MEASURE_MAIN, stack, context, cost);
}

/* For an exact measure. A count of 0 makes no tally. */
static inline void profile_add_count(struct profile *p, enum measure_id id, stack_id stack,
				     context_id context, uint64_t count)
{
	if (count)
		profile_add_to(p, id, stack, context, (struct cost){.weight = count});
}

static inline void profile_add_again(struct profile *p, enum measure_id id, size_t tally,
				     struct cost cost)
{
	struct measure *m = &p->measures[id];
	if (__builtin_add_overflow(m->weight, cost.weight, &m->weight))
		error_set(p->error, STATUS_MALFORMED, "the %s add up to more than 2^64",
			  id == MEASURE_WAIT ? "waits" : "samples");
	cost_add(&m->tallies.at[tally].cost, &cost);
}

/* Returns the arc's index in p->arcs. */
size_t profile_add_arc(struct profile *p, struct arc arc);

static inline void profile_add_calls(struct profile *p, size_t arc, uint64_t count)
{
	p->arcs.at[arc].count += count;
}

/* Records how much of one input's weight came with stacks, so that a sum of inputs with and without
 * them can say what its inclusive figures leave out. weight_before is the main measure's weight
 * before the input was read, and stackless is the part of the input that has no stacks. */
void profile_count_stacked(struct profile *p, uint64_t weight_before, uint64_t stackless);
/* Adds more to sum; the peak is the larger. A figure that either record lacks stays unknown. */
void usage_add(ProfUsage *sum, const ProfUsage *more);
void profile_add_usage(struct profile *p, const ProfUsage *usage, const char *name);
void profile_add_side_file(struct profile *p, const char *path, uint64_t pid);
void profile_add_fingerprint(struct profile *p, const char *function, uint64_t hash);
/* The hash of a function's code, or 0 if that is not known. */
uint64_t profile_fingerprint(const struct profile *p, const char *function);
void profile_add_direct_call(struct profile *p, const char *caller, const char *callee);

/* core/counted.c. Ranges are link-time, and come in rising order. */
void module_set_counted(struct module *m, uint64_t functions);
void profile_add_counted_range(struct profile *p, struct module *m, uint64_t low, uint64_t high);
void profile_add_uncounted(struct profile *p, struct module *m, uint64_t link_addr,
			   const char *name, const char *reason);
/* Gives up the counts of the function that starts at link_addr, or with PROF_NONE of all in m,
 * since some calls were missed. They are blank, also in any sum, and the reason is listed. */
void profile_withhold_calls(struct profile *p, struct module *m, uint64_t link_addr,
			    const char *name, const char *reason);
/* nl is NULL for code that no symbol covers. */
bool profile_withholds_calls(const struct profile *p, const struct module *m, const struct nl *nl);
/* Whether every call of nl was counted, so that having no arc means 0 calls. */
bool module_counts_calls(const struct module *m, const struct nl *nl);
/* Borrows detours. From now on an address in m's stubs gets the site that it stands for. */
void module_set_detours(struct module *m, const struct detours *detours);
bool mapping_detour(const struct mapping *map, uint64_t addr, struct detour *d);

/* core/redirect.c: moves all that is charged to each site i over to site to[i]. */
void profile_redirect_sites(struct profile *p, const site_id *to);
/* Rebuilds every stack, outermost frame first. push gets a frame's new caller and old site, and
 * returns the stack that replaces the frame. */
void profile_rebuild_stacks(struct profile *p, stack_id (*push)(void *, stack_id, site_id),
			    void *pusher);

/* core/finish.c: names every site. May be repeated as a live profile grows. */
void profile_finish(struct profile *p);
/* core/positions.c: whether m is the program, or one that it started from outside the folders of
 * the system and of toolchains, as a wrapper such as env or cargo does. */
bool profile_is_user_program(const struct profile *p, const struct module *m);
/* The source file that defines a site's function, whatever is inlined at the
 * site; NULL if it is not known. */
const char *profile_function_file(const struct profile *p, site_id site);
/* A site's symbol before the profile is finished, for rules that depend on it; or NULL. */
const struct nl *site_symbol(struct profile *p, site_id site);
/* The CPU time that the usage records account for, or PROF_NONE. */
uint64_t profile_used_ns(const struct profile *p);
/* Of a finished profile: m's weight in stacks whose outer frames are not known. */
uint64_t profile_cut_weight(const struct profile *p, const struct measure *m);
/* Whether it stands for allocations of which no stack was taken at all. */
bool stack_is_callerless(const struct profile *p, stack_id stack);
/* The weight of m that was really sampled: all but that of MARKER_UNSAMPLED. */
uint64_t profile_sampled(const struct profile *p, const struct measure *m);
/* Warns if the samples cover much less than the CPU time used. */
void profile_check_coverage(struct profile *p);
/* Warns if m's file, whose build the profile does not record, changed after the profile. */
void profile_check_age(struct profile *p, const struct module *m, const struct file *profile);
/* Warns if the program that the user gave is none of the profile's modules. */
void profile_check_program(struct profile *p);

#endif
