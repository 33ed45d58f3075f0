/* The model, and the interface between prof's parts: readers -> profile -> report -> writers.
 *
 * A reader describes address spaces and turns each raw address into a site, a place in a module.
 * It chains sites into stacks and charges costs and calls to them. Sites get their names in
 * profile_finish; report_create then sums them into rows. doc/architecture.md has the reasons. */
#ifndef PROFV_H
#define PROFV_H

#include <regex.h>

#include "monv.h"
#include "util/error.h"
#include "util/file.h"
#include "util/map.h"
#include "util/mem.h"

#define NS_PER_SECOND 1000000000ULL

/* Input past one of these is refused. doc/limits.md lists them for users. */
enum {
	LIMIT_NAME_BYTES = 1 << 20,
	LIMIT_STACK_DEPTH = 1 << 14,
	LIMIT_MODULES = 1 << 17,
	LIMIT_SPACE_MAPPINGS = 1 << 17,
	LIMIT_ALL_MAPPINGS = 1 << 22,
	/* Not a refusal: further samples in generated code are named without their time. */
	LIMIT_TIMED_SITES = 1 << 18,
};

/* Indexes into the profile's tables; 0 is "none" in each. */
typedef uint32_t site_id, stack_id, context_id;

/* ---- Modules and namelists (modules.c, symtab.c) ---- */

/* Which symbols count, and how far each reaches. */
enum rules {
	RULES_NATIVE,  /* only inside a symbol's size */
	RULES_CLASSIC, /* Solaris, versioned files */
	RULES_OLD,     /* Solaris, old-style files */
	RULES_NEAREST, /* native symbols, each reaching to the next (gmon.out) */
	RULES_TRACE,   /* the emulator tools' choice of symbols, each reaching to the next */
};

struct nl {
	uint64_t value, size; /* link-time. Unless classic, size is how far the symbol reaches */
	const char *name;
	const char *source; /* the file of a local symbol, or "" */
	uint32_t flags;     /* PROF_SYMBOL_* */
	uint32_t outer;     /* 1 + index of an earlier symbol that reaches over this one, or 0 */
};

/* What tells one build of a file from another. Unknown parts are zero. */
struct identity {
	uint8_t build_id[PROF_BUILD_ID_MAX];
	uint32_t build_id_size;
	uint64_t file_size, mtime_ns; /* compared only where there is no build id */
};

struct segment {
	uint64_t file_off, file_size, addr; /* addr is link-time */
	bool executable;
};

/* What the headers of an ELF file say. */
struct layout {
	struct identity identity;
	unsigned machine, word_bytes;
	bool big_endian, relocatable; /* relocatable: ET_DYN */
	bool executable;              /* ET_EXEC */
	uint64_t origin, end;         /* link-time: lowest read-only segment, highest end */
	uint64_t plt_addr, plt_size;  /* of the .plt section */
	struct segment *segments;
	size_t nsegments;
};

enum module_kind {
	MODULE_FILE,      /* link-time addresses, named by a namelist */
	MODULE_NAMED,     /* functions that come with a name and no address */
	MODULE_ANONYMOUS, /* run-time addresses of one process, outside every file */
};

struct module {
	uint32_t id; /* from 1, in order of appearance */
	enum module_kind kind;
	const char *path;         /* as the profile gives it */
	struct identity expected; /* a file that differs is never used */
	uint64_t pid;             /* MODULE_ANONYMOUS */

	/* A reader may set these before the module's first use. */
	enum rules rules;
	const char *copies[2]; /* where else the file may be: tried before path, and after it */
	const char *gap_name;  /* the row for what no symbol covers; by default <basename> */
	bool kernel;           /* under RULES_TRACE, assembler labels count */
	bool fileless;         /* never look on disk: stored symbols are all there is */

	bool sought;      /* module_find has run */
	const char *file; /* where it was found, or NULL */
	struct layout layout;
	uint64_t first_bias; /* run-time less link-time address, where it was first hit */
	bool hit;

	VEC(struct nl) stored; /* symbols that came with the profile */
	bool listed;           /* a kernel: its list of symbols has been stored */
	bool loaded;           /* the namelist below is ready */
	VEC(struct nl) nl;     /* by value */
	uint64_t *values;      /* nl[i].value, for locate */
	site_id *coarse_sites; /* by index in nl, or NULL */
	size_t table_entries;  /* in the ELF symbol table, whether they qualify or not */
	uint64_t end_symbol;   /* the value of _end, or 0 */

	struct buckets *buckets; /* modules.c: the tally of plain sample buffers */
};

/* Run-time addresses [start, end) show module from offset on. */
struct mapping {
	uint64_t start, end;
	uint64_t offset; /* a file offset, or if linked a link-time address */
	bool linked;
	struct module *module;
};

/* The mappings of one process at one moment, in order and without overlap. */
struct space {
	uint64_t pid; /* or PROF_NONE */
	VEC(struct mapping) mappings;
};

/* ---- The profile (core/profile.c) ---- */

struct site {
	struct module *module;
	uint64_t addr;       /* link-time; run-time if anonymous; index into nl if named */
	uint64_t time_ns;    /* anonymous sites: when it was sampled (CLOCK_MONOTONIC), or 0 */
	const struct nl *nl; /* after profile_finish; NULL where no symbol covers it */
	const char *file;    /* with line, the source position, or NULL */
	const char *inlined; /* the innermost function inlined there, or NULL */
	uint32_t line;
	stack_id alone; /* the stack of just this site, once there is one */
};

struct frame {
	stack_id caller;
	site_id site;
	uint32_t depth;
	uint32_t first_tally; /* 1 + index, to spare most stacks a hash look-up */
};

/* Who ran a sample. Unknown numbers are PROF_NONE. */
struct context {
	uint64_t pid, tid, cpu;
	const char *state; /* or NULL */
};

struct cost {
	uint64_t weight;  /* in the profile's unit and scale; for a trace, cycles */
	uint64_t samples; /* how many observations the weight rests on; 0 if it is exact */
	uint64_t instructions, loads, stores;
};

struct tally {
	stack_id stack;
	context_id context;
	struct cost cost;
};

struct arc {
	site_id from, to; /* from is inside the calling instruction, or 0 */
	context_id context;
	bool entry_only; /* a call only if to turns out to be a function's first address */
	uint64_t count;
};

struct usage {
	ProfUsage of; /* unknown values are PROF_NONE */
	const char *name;
};

/* A file in which a runtime named its generated code. */
struct side_file {
	const char *path;
	uint64_t pid; /* PROF_NONE: the user gave it, for whichever process it fits */
};

enum statics { STATICS_DEFAULT, STATICS_SHOWN, STATICS_FOLDED };

/* What the user said about finding and reading the inputs. Strings are borrowed, or NULL. */
struct settings {
	const char *program, *sysroot, *kernel, *event, *input_format;
	VEC(const char *) debug_dirs;
	VEC(const char *) jit_files;
	bool force_classic, force_native;
	enum statics statics;
	bool lwps;            /* a gprofng sample's thread is its LWP */
	bool all_states;      /* and it counts even if that was not on a CPU */
	bool methods;         /* the method view of a trace */
	uint64_t clock_hz;    /* of a traced CPU; 0 for the default */
	bool exact_addresses; /* keep addresses apart even within one function */
	bool merge_tasks;     /* do not keep processes, threads and CPUs apart */
	bool all_symbols;     /* load whole namelists even where stored symbols would do */
	bool lines;           /* find each site's source position */
	bool line_bounds;     /* and add sites for the first and last line of each function */
	bool live;            /* files may soon change: load each namelist at its first hit */
};

/* The figures of an old-style file's summary, and the range that its symbols must lie in. */
struct old_style {
	uint64_t low, high, scale, slots, slots_used;
};

struct profile {
	const struct settings *settings;
	enum rules rules; /* RULES_NATIVE, RULES_CLASSIC or RULES_OLD */
	struct error *error;
	struct arena arena;
	struct strings strings;

	const char *unit;    /* "seconds", or what else is counted */
	uint64_t scale;      /* weight per unit */
	uint64_t period;     /* the weight of one sample; 0 if that varies */
	const char *clock;   /* what took the samples, or NULL */
	const char *command; /* what was run, or NULL */
	uint64_t flags;      /* PROF_HAS_*, PROF_WAS_PAUSED */
	uint64_t lost[PROF_LOSSES];
	uint64_t boot_unix_ns; /* the Unix time of CLOCK_MONOTONIC's zero, or 0 */
	struct old_style old;

	struct module *program; /* or NULL */
	VEC(struct module *) modules;
	VEC(struct space *) spaces;
	size_t mappings; /* in all spaces */
	VEC(struct site) sites;
	VEC(struct frame) frames;
	VEC(struct context) contexts;
	VEC(struct tally) tallies;
	VEC(struct arc) arcs;
	VEC(struct usage) usage;
	VEC(struct side_file) side_files;
	VEC(const char *) warnings;
	uint64_t weight; /* of all tallies */

	struct map module_index, site_index, timed_index, name_index, frame_index, context_index,
		tally_index, arc_index, stored_index, task_names, warned;
};

/* A limit that is passed sets *e, and later calls are harmless; check profile_failed in loops. */
struct profile *profile_create(const struct settings *s, enum rules rules, struct error *e);
void profile_destroy(struct profile *p);

static inline bool profile_failed(const struct profile *p)
{
	return p->error->status != STATUS_OK;
}

/* Keeps a warning for main to print. Repeats are dropped. */
void profile_warn(struct profile *p, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* A lasting copy of s; equal strings give one pointer. */
const char *profile_string(struct profile *p, const char *s);

/* Each input calls this before it adds a cost. Fails if an earlier input had another unit.
 * Time is ("seconds", NS_PER_SECOND). period is the weight of one sample, or 0 if that varies. */
bool profile_measure(struct profile *p, const char *path, const char *unit, uint64_t scale,
		     uint64_t period, const char *clock);
bool profile_is_time(const struct profile *p);

/* The site of run-time address addr now. time_ns (or 0) matters only outside every file. */
site_id profile_site(struct profile *p, const struct space *s, uint64_t addr, uint64_t time_ns);
/* The same through a mapping that the reader has chosen itself. */
site_id profile_mapped_site(struct profile *p, const struct mapping *map, uint64_t addr);
site_id profile_module_site(struct profile *p, struct module *m, uint64_t link_addr);
/* The same with no look-up, for a caller that will not ask for that address again. */
site_id profile_new_site(struct profile *p, struct module *m, uint64_t link_addr);
/* The link-time address of run-time addr; the file offset if the file cannot be found. */
uint64_t mapping_link_address(struct profile *p, const struct mapping *map, uint64_t addr);
/* The site of a function known by name alone, in a module that is only a label. file may be NULL.
 */
site_id profile_named_site(struct profile *p, const char *module, const char *name,
			   const char *file, uint32_t line);
/* A row for what is no function, such as MARKER_SYSTEM. */
site_id profile_marker(struct profile *p, const char *name);
#define MARKER_UNKNOWN "<unknown>"
#define MARKER_SYSTEM "<system>"
#define MARKER_UNSAMPLED "<unsampled>"
#define MARKER_CUT "<truncated-stack>"
#define MARKER_FAILED "<unwind-failed>"

/* The stack of site called from caller, which is 0 for an outermost or only frame. */
stack_id profile_push(struct profile *p, stack_id caller, site_id site);
/* The stack of n >= 1 sites, innermost first. */
stack_id profile_stack(struct profile *p, const site_id *sites, size_t n);

context_id profile_context(struct profile *p, struct context c);
/* The last name given wins. */
void profile_name_process(struct profile *p, uint64_t pid, const char *name);
void profile_name_thread(struct profile *p, uint64_t tid, const char *name);
/* "" if there is none. */
const char *profile_process_name(const struct profile *p, uint64_t pid);
const char *profile_thread_name(const struct profile *p, uint64_t tid);

static inline void cost_add(struct cost *to, const struct cost *more)
{
	to->weight += more->weight;
	to->samples += more->samples;
	to->instructions += more->instructions;
	to->loads += more->loads;
	to->stores += more->stores;
}

/* Returns the tally's index, with which more can be added to it. */
size_t profile_add(struct profile *p, stack_id stack, context_id context, struct cost cost);

static inline void profile_add_again(struct profile *p, size_t tally, struct cost cost)
{
	if (__builtin_add_overflow(p->weight, cost.weight, &p->weight))
		error_set(p->error, STATUS_MALFORMED, "the samples add up to more than 2^64");
	cost_add(&p->tallies.at[tally].cost, &cost);
}

/* Returns the arc's index in p->arcs. */
size_t profile_add_arc(struct profile *p, struct arc arc);
void profile_add_usage(struct profile *p, const ProfUsage *usage, const char *name);
void profile_add_side_file(struct profile *p, const char *path, uint64_t pid);

/* core/histogram.c. As profile_module_site, but unless the settings ask for exact addresses all
 * of a function's share one site. Loads the namelist. */
site_id profile_coarse_site(struct profile *p, struct module *m, uint64_t link_addr);
/* Shares cost among the functions that link-time [low, high) overlaps. */
void profile_add_range(struct profile *p, struct module *m, uint64_t low, uint64_t high,
		       struct cost cost);

/* core/redirect.c: moves all that is charged to each site i over to site to[i]. */
void profile_redirect_sites(struct profile *p, const site_id *to);

/* core/finish.c: names every site. May be repeated as a live profile grows. */
void profile_finish(struct profile *p);
/* A site's symbol before the profile is finished, for rules that depend on it; or NULL. */
const struct nl *site_symbol(struct profile *p, site_id site);
/* The CPU time that the usage records account for, or PROF_NONE. */
uint64_t profile_used_ns(const struct profile *p);
/* The weight that was really sampled: all but MARKER_UNSAMPLED. */
uint64_t profile_sampled(const struct profile *p);
/* Warns if the samples cover much less than the CPU time used. */
void profile_check_coverage(struct profile *p);

/* ---- modules.c ---- */

/* The index of the first of n sorted addresses that is at or above key; n if there is none. */
size_t locate(const uint64_t *addrs, size_t n, uint64_t key);

/* The one module with this path and identity (NULL if unknown). Opens no file unless live. */
struct module *module_get(struct profile *p, const char *path, const struct identity *expected);
struct module *module_intern(struct profile *p, enum module_kind kind, const char *path,
			     uint64_t detail);
void module_destroy(struct module *m);
/* That of the file that was found, or else what the profile says. */
const struct identity *module_identity(const struct module *m);
/* Keeps a symbol that came with the profile, unless m has one at that address. */
void module_store_symbol(struct profile *p, struct module *m, struct nl nl);

/* Spaces belong to the profile. parent, which may be NULL, gives the first mappings. */
struct space *space_create(struct profile *p, uint64_t pid, const struct space *parent);
/* Unmaps everything, and releases the memory. */
void space_clear(struct profile *p, struct space *s);
/* Replaces whatever it overlaps. A NULL module only unmaps. */
void space_map(struct profile *p, struct space *s, struct mapping map);
/* The mapping that holds addr, or NULL. Valid until s changes. */
const struct mapping *space_find(const struct space *s, uint64_t addr);

/* Plain 8-byte pcs in a file, each a sample of PROF_TICK_NS. */
struct run {
	uint64_t file_off, count;
};

/* Buckets the runs into the modules of s, whose mappings must all be linked. */
bool space_bucket(struct profile *p, const struct space *s, const struct file *f, bool big_endian,
		  const struct run *runs, size_t nruns);
/* Moves what space_bucket counted into the profile's tallies. */
void modules_flush(struct profile *p);

/* ---- debug/search.c: finding a module's file ---- */

/* Sets m->file and m->layout, once. Returns whether there is a usable file; warns if not. */
bool module_find(struct profile *p, struct module *m);
/* Warns if m's file, whose build the profile does not record, changed after the profile. */
void module_check_age(struct profile *p, const struct module *m, const struct file *profile);
/* Warns if the program that the user gave is none of the profile's modules. */
void profile_check_program(struct profile *p);
/* For formats that name no program: the one the user gave, or a.out, as p->program.
 * NULL, with p->error set, if it cannot be opened (STATUS_CANNOT) or is not ELF. */
struct module *profile_open_program(struct profile *p);

/* ---- symtab.c ---- */

/* Builds m's namelist, once, from its file and its stored symbols. It may come out empty.
 * Returns whether the file had a symbol table. */
bool namelist_load(struct profile *p, struct module *m);
/* Builds it from the stored symbols alone, leaving namelist_load still to do. */
void namelist_from_stored(struct module *m);
/* The function that contains link-time address addr by m's rules, or NULL in a gap.
 * The result lives as long as the module's namelist. */
const struct nl *nllookup(const struct module *m, uint64_t addr);

/* ---- The report (core/report.c, output.c) ---- */

enum order { ORDER_TIME, ORDER_CALLS, ORDER_NAME, ORDER_ADDRESS, ORDER_TOTAL };
enum by { BY_FUNCTION, BY_MODULE, BY_THREAD, BY_PROCESS, BY_CPU, BY_LINE, BY_STATE };
enum per_call { PER_CALL_S, PER_CALL_MS, PER_CALL_US, PER_CALL_NS };

/* What the user asked to see. */
struct view {
	enum order order;
	enum by by;
	int radix; /* of the address column: 0, 8 or 16 */
	bool zeros, no_heading, summary, demangle, fold_clones, total, counts, usage;
	bool cycles;   /* a trace's own figures, as text columns */
	bool graph;    /* the writer needs edges and paths */
	bool plain;    /* the writer is not the text one: it shows every figure, and bare names */
	bool terminal; /* even classic output must escape control characters */
	const char *callers, *callees, *annotate;
	regex_t *match, *exclude, *module;
	uint64_t top; /* 0 for all */
	double min_percent;
	enum per_call per_call_unit;
};

/* The value of a row's --by column. */
struct group {
	uint64_t number;  /* thread, process, cpu or line; PROF_NONE if unknown */
	const char *text; /* the task's name, the file or the state; "" if unknown */
	const char *inlined;
};

/* One row. */
struct profrec {
	const char *name; /* as printed */
	const struct module *module;
	const struct nl *nl; /* NULL for what no symbol covers */
	const struct group *group;
	struct cost self;
	uint64_t total; /* inclusive weight, where there are stacks */
	uint64_t calls;
	uint32_t function; /* index into report.functions */
	bool calls_known;
};

#define NO_FUNCTION UINT32_MAX

/* Calls and measured weight between two functions. */
struct edge {
	uint32_t caller, callee; /* caller may be NO_FUNCTION */
	uint64_t calls;
	uint64_t self, total; /* of the callee, when called from the caller */
	bool calls_known;
};

/* A node of the call tree; its caller comes before it. Without stacks, all are roots. */
struct path {
	uint32_t caller; /* index into report.paths, or NO_FUNCTION */
	uint32_t function;
	struct cost self;
};

struct source_file {
	const char *path;
	char *text; /* NULL if it cannot be read */
};

struct report {
	const struct profile *profile; /* for units, modules, usage and losses */
	const struct view *view;
	struct arena arena;
	VEC(struct profrec) functions; /* unfiltered, by module and address */
	VEC(struct profrec) rows;      /* what the view selects, in its order */
	VEC(struct edge) edges;
	VEC(struct path) paths;
	VEC(struct profrec) by_thread;   /* for view->graph, where threads are known */
	VEC(struct source_file) sources; /* for view->annotate */
	struct cost all;
	struct cost missed;    /* in no function */
	uint64_t zero_symbols; /* with neither time nor calls */
	uint64_t all_calls;
	VEC(const struct module *) modules; /* those worth listing, by id */
};

/* Borrows p, which must be finished, and v. NULL if the profile lacks what the view needs. */
struct report *report_create(const struct profile *p, const struct view *v, struct error *e);
void report_destroy(struct report *r);
/* A weight in the profile's unit, and as a percentage of the whole. */
double report_units(const struct report *r, uint64_t weight);
double report_percent(const struct report *r, uint64_t weight);
/* The link-time address of a row's function; 0 if it has none. */
uint64_t profrec_address(const struct profrec *row);

/* output.c: filters and sorts r->rows as the view asks, and prints them as the flat profile. */
void profrec_select(struct report *r);
void profrec_print(FILE *out, const struct report *r);

#endif
