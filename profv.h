/* Solaris prof's own model: namelists, modules in address spaces, and the profrec, a row.
 * symtab.c and modules.c implement it; core/profile.h builds the profile on it. */
#ifndef PROFV_H
#define PROFV_H

#include "debug/search.h"
#include "util/file.h"

/* Input past one of these is refused. doc/limits.md lists them for users. */
enum {
	LIMIT_NAME_BYTES = 1 << 20,
	LIMIT_MODULES = 1 << 17,
	LIMIT_SPACE_MAPPINGS = 1 << 17,
	LIMIT_ALL_MAPPINGS = 1 << 22,
};

/* Which symbols count, and how far each reaches. Others choose these; only symtab.c tests them. */
enum rules {
	RULES_NATIVE,  /* only inside a symbol's size */
	RULES_CLASSIC, /* Solaris, versioned files */
	RULES_OLD,     /* Solaris, old-style files */
	RULES_NEAREST, /* native symbols, each reaching to the next (gmon.out) */
	RULES_TRACE,   /* the emulator tools' choice of symbols, each reaching to the next */
};

/* These flags are never stored in a file. */
enum {
	NL_OVERHEAD = 1 << 16, /* a hook that counts calls, or another part of the profiler */
	NL_LABEL = 1 << 17,    /* it is not declared to be a function */
	NL_RESOLVER = 1 << 18, /* of an indirect function */
	NL_INLINED = 1 << 19,  /* it has no code of its own, and so no address */
};

struct nl {
	uint64_t value, size; /* link-time. Unless classic, size is how far the symbol reaches */
	const char *name;
	const char *source; /* the file of a local symbol, or "" */
	uint32_t flags;     /* PROF_SYMBOL_*, NL_* */
	uint32_t outer;     /* 1 + index of an earlier symbol that reaches over this one, or 0 */
};

enum module_kind {
	MODULE_FILE,      /* link-time addresses, named by a namelist */
	MODULE_NAMED,     /* functions that come with a name and no address */
	MODULE_ANONYMOUS, /* run-time addresses of one process, outside every file */
};

/* What a reader knows of a module's file. */
struct hints {
	const char *copies[2]; /* where else it may be: tried before its path, and after */
	const char *gap_name;  /* the row for what no symbol covers; by default <basename> */
	const char *warning;   /* one about it that does not start with its path */
	bool kernel;           /* in a trace, assembler labels count */
	bool fileless;         /* never look on disk: stored symbols are all there is */
	bool all_counted;      /* every call of its functions was counted */
	bool debug_only;       /* its debug file can name it without its own */
};

/* The functions of a module that were counted by patching. */
struct counted {
	uint64_t functions;
	uint64_t *bounds; /* link-time, rising: where each stretch of them starts, and ends */
	size_t n, room;
};

/* A function that a linker has folded into the one at value, as their code is the same. */
struct sharer {
	uint64_t value;
	const char *name;
	bool doubtful; /* it may be a mere alias */
};

struct module {
	struct catalog *catalog;
	uint32_t id; /* from 1, in order of appearance */
	enum module_kind kind;
	const char *path;         /* as the profile gives it */
	struct identity expected; /* a file that differs is never used */
	uint64_t pid;             /* MODULE_ANONYMOUS */
	enum rules rules;
	struct hints hints;
	struct counted counted;
	const struct detours *detours; /* see core/profile.h; or NULL */
	const struct module *host;     /* of one that names the functions inlined there; or NULL */

	bool sought;      /* module_find has run */
	const char *file; /* where it was found, or NULL */
	struct layout layout;
	uint64_t first_bias; /* run-time less link-time address, where it was first hit */
	bool hit;
	uint64_t highest_site; /* link-time: no indexed site of it has a higher address */
	/* What its sites' addresses are. They are file offsets where its file was not found. */
	bool has_offsets, has_link_addresses;
	uint64_t code_offset; /* ~ the lowest file offset that was mapped; 0 if none */

	VEC(struct nl) stored;      /* symbols that came with the profile */
	VEC(struct sharer) sharers; /* by value */
	bool loaded;                /* the namelist below is ready */
	VEC(struct nl) nl;          /* by value */
	uint64_t *values;           /* nl[i].value, for locate */
	uint32_t
		*marks; /* by index in nl, for the core's use; or NULL. A new namelist drops them */
	size_t table_entries; /* in the ELF symbol table, whether they qualify or not */
	uint64_t end_symbol;  /* the value of _end, or 0 */
	/* What follows from its rules. */
	bool sizeless;     /* a symbol takes samples up to the next, whatever its size */
	bool has_synonyms; /* and symbols at one address are all kept */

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
	struct catalog *catalog;
	uint64_t pid; /* or PROF_NONE */
	VEC(struct mapping) mappings;
	bool released;
};

/* The figures of an old-style file's summary, and the range that its symbols must lie in. */
struct old_style {
	uint64_t low, high, scale, slots, slots_used;
};

/* All the modules and spaces of one profile. */
struct catalog {
	const struct places *places;
	struct error *error; /* set when a limit is passed */
	struct warnings *warnings;
	enum rules rules; /* a module's, unless its reader chooses others */
	bool statics;     /* local symbols count, where the rules leave that open */
	bool unnamed;     /* a function with no symbol is named by its address */
	bool live;        /* files may soon change, so each is identified when it is first met */
	struct old_style old;
	/* If set, called before a module's file is sought, to say where else it may be. */
	void (*fetch)(void *fetcher, struct module *m);
	void *fetcher;

	struct module *program; /* or NULL */
	VEC(struct module *) modules;
	VEC(struct module *) spare; /* anonymous ones that no process has now */
	VEC(struct space *) spaces;
	size_t mappings; /* in all spaces */
	struct map index, stored_index, sharer_index;
	struct strings strings;
	struct arena arena;
};

/* ---- modules.c ---- */

/* The index of the first of n sorted addresses that is at or above key; n if there is none. */
size_t locate(const uint64_t *addrs, size_t n, uint64_t key);

void catalog_destroy(struct catalog *c);
void catalog_set_fetcher(struct catalog *c, void (*fetch)(void *, struct module *), void *fetcher);
/* Frees the spaces that were released, and takes back every anonymous module. */
void catalog_sweep(struct catalog *c);
/* The one module with this path and identity (NULL if unknown). Opens no file unless live. */
struct module *module_get(struct catalog *c, const char *path, const struct identity *expected);
/* A second module for the same file. */
struct module *module_twin(const struct module *m);
/* m's file has been overwritten by one of the same size and time. m keeps the names that it has,
 * but no file passes for it any more, and module_get gives a new module. */
void module_retire(struct module *m);
/* m's file is not to be trusted, so its functions stay unnamed. */
void module_disown(struct module *m);
/* Whether m's file, whose build the profile does not record, changed after the profile. */
bool module_is_newer(const struct module *m, const struct file *profile);
struct module *module_intern(struct catalog *c, enum module_kind kind, const char *path,
			     uint64_t detail);
/* Merges hints into m's. NULL strings and false flags change nothing. */
void module_hint(struct module *m, struct hints hints);
/* Records where m was loaded, as run-time less link-time address. The first value stays. */
void module_note_bias(struct module *m, uint64_t bias);
/* m's identity: as the profile gives it, or if that is incomplete as m's file has it. */
const struct identity *module_identity(const struct module *m);
/* The link-time address of run-time addr; the file offset if the file cannot be found. */
uint64_t mapping_link_address(const struct mapping *map, uint64_t addr);

/* Spaces belong to the catalog. parent, which may be NULL, gives the first mappings. */
struct space *space_create(struct catalog *c, uint64_t pid, const struct space *parent);
/* Unmaps everything, and releases the memory. */
void space_clear(struct space *s);
/* Clears a space that will not be used again, so that catalog_sweep can free it. */
void space_release(struct space *s);
/* Replaces whatever it overlaps. A NULL module only unmaps. */
void space_map(struct space *s, struct mapping map);
/* The mapping that holds addr, or NULL. Valid until s changes. */
const struct mapping *space_find(const struct space *s, uint64_t addr);

/* Plain 8-byte pcs in a file, each one sample. */
struct run {
	uint64_t file_off, count;
};

/* Buckets the runs into the modules of s, whose mappings must all be linked. Returns how many
 * samples are in none. */
uint64_t space_bucket(const struct space *s, const struct file *f, bool big_endian,
		      const struct run *runs, size_t nruns);
/* Empties m's buckets into n pairs of link-time address and samples, by address; from malloc. */
struct keyed *module_take_hits(struct module *m, size_t *n);

/* ---- symtab.c ---- */

/* Sets m->file and m->layout, once. Returns whether there is a usable file; warns if not. */
bool module_find(struct module *m);
/* Says that a live module's file is now at path. Not for use after module_find has failed. */
void module_move(struct module *m, const char *path);
/* module_find for the file at m->path and no other. Failure sets the catalog's error. */
bool module_require(struct module *m);
/* Each fails quietly, and opens only the build that the profile saw. m's own file, if it has one,
 * is open as main. */
bool module_open(struct module *m, struct elffile *f);
bool module_open_debug(const struct module *m, const struct elffile *main, struct elffile *f);
/* Looks for the debug file of a module whose own file is missing. True if it is found and has one
 * code segment; *code_addr is then the link-time address of that segment's first page. */
bool module_find_debug_only(struct module *m, uint64_t *code_addr);

/* Has no effect once the namelist is loaded. */
void namelist_choose_rules(struct module *m, enum rules rules);
/* Keeps a symbol that came with the profile, and a copy of its name, unless m has one at that
 * address. */
void namelist_store(struct module *m, struct nl nl);
/* As namelist_store with no check or copy, for a list that has one symbol for each address. */
void namelist_store_new(struct module *m, struct nl nl);
/* Builds m's namelist, once, from its file and its stored symbols. It may come out empty.
 * Returns whether the file had a symbol table. */
bool namelist_load(struct module *m);
/* Builds m's namelist from its stored symbols alone. A later namelist_load still reads the file. */
void namelist_from_stored(struct module *m);
/* The function that contains link-time address addr by m's rules, or NULL in a gap.
 * The result lives as long as the module's namelist. */
const struct nl *nllookup(const struct module *m, uint64_t addr);
/* How many other functions have nl's code. first, unless NULL, is set to them. */
size_t module_sharers(const struct module *m, const struct nl *nl, const struct sharer **first);
/* Records a folded function, unless m already has it. */
void module_add_sharer(struct module *m, struct sharer sharer);
/* Whether a call to addr counts, where nl is what nllookup gave for it. */
bool nl_takes_call(const struct module *m, const struct nl *nl, uint64_t addr);
/* NL_OVERHEAD or 0, for a function known only by its name. */
uint32_t nl_flags_for(const char *name);

/* ---- Rows ---- */

struct cost {
	uint64_t weight;  /* in the measure's unit and scale; for a trace, cycles */
	uint64_t samples; /* how many observations the weight rests on; 0 if it is exact */
	/* Of the heap's estimates, and otherwise 0: how uncertain the weight is for its innermost
	 * function, and how much more for the rest of its stack. */
	float variance, stack_variance;
};

static inline void cost_add(struct cost *to, const struct cost *more)
{
	to->weight += more->weight;
	to->samples += more->samples;
	to->variance += more->variance;
	to->stack_variance += more->stack_variance;
}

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
	uint64_t *columns; /* by measure_id, for the measures that are columns; NULL if all are 0 */
	uint64_t total;    /* inclusive weight, where there are stacks */
	float self_variance, total_variance; /* of the heap's estimates */
	uint64_t calls;
	uint32_t function; /* index into report.functions */
	bool calls_known;  /* otherwise calls is 0, and means nothing */
	bool is_mine : 1;  /* one of the user's own functions, if the view asks which they are */
	bool is_recursive : 1; /* in a call tree, further calls of it were folded into this row */
	uint16_t depth;        /* in a call tree; 0 for a root */
};

#endif
