/* The kernel's perf records, as both perf.data and prof-record's perf clock bring them.
 * They are specified in perf_event_open(2). */
#ifndef PERF_PERF_H
#define PERF_PERF_H

#include <linux/perf_event.h>

#include "core/stacks.h"
#include "util/cursor.h"

/* ---- records.c: decoding ---- */

/* The parts of a perf_event_attr that decide what its records hold. */
struct perf_layout {
	uint64_t sample_type, read_format, branch_sample_type, regs_user;
	bool sample_id_all;
};

struct perf_record {
	const uint8_t *bytes; /* its head, then its body */
	uint32_t type;
	uint16_t misc, size;
	bool big_endian;
};

/* Fields that the layout lacks are PROF_NONE, or for time and period 0, or cursors of size 0. */
struct perf_sample {
	uint64_t ip, pid, tid, cpu, time, period;
	unsigned mode; /* PERF_RECORD_MISC_USER and so on */
	struct cursor values, chain, regs, stack;
	uint64_t regs_abi, regs_mask;
};

enum { PERF_RECORD_HEAD = 8 };
/* Of read_format. It is newer than some of the kernel headers that prof builds with. */
#define FORMAT_LOST (1U << 4)

/* The record whose head is at bytes. The caller checks its size before using its body. */
static inline struct perf_record perf_record_at(const uint8_t *bytes, bool big_endian)
{
	struct cursor c = cur_make(bytes, PERF_RECORD_HEAD, big_endian);
	struct perf_record r = {bytes, cur_u32(&c), .big_endian = big_endian};
	r.misc = cur_u16(&c);
	r.size = cur_u16(&c);
	return r;
}

static inline struct cursor perf_body(const struct perf_record *r)
{
	return cur_make(r->bytes + PERF_RECORD_HEAD, r->size - (size_t)PERF_RECORD_HEAD,
			r->big_endian);
}

/* Its time, or its event's id; 0 if it has none. */
uint64_t perf_record_time(const struct perf_record *r, const struct perf_layout *l);
uint64_t perf_record_id(const struct perf_record *r, const struct perf_layout *l);
/* False if the record is too short for the layout. */
bool perf_decode_sample(const struct perf_record *r, const struct perf_layout *l,
			struct perf_sample *s);
/* The user-level registers and stack. False if the sample has no user-level pc. */
bool perf_snapshot(const struct perf_sample *s, unsigned machine, struct snapshot *snap);
/* The registers that unwinding needs, as a sample_regs_user; and the pc alone. */
uint64_t perf_unwind_regs(unsigned machine);
uint64_t perf_pc_reg(unsigned machine);

/* ---- queue.c: each CPU's records come in order of time; this merges them ---- */

struct perf_queue {
	void (*deliver)(void *receiver, const struct perf_record *r);
	void *receiver;
	bool big_endian;
	VEC(uint8_t) bytes;
	VEC(struct keyed) waiting; /* time, offset in bytes */
	uint64_t latest, settled;
};

/* Copies the record. */
void perf_queue_add(struct perf_queue *q, uint64_t time, const struct perf_record *r);
/* Every buffer has been visited once more, so all that is older than the last visit has come. */
void perf_queue_round(struct perf_queue *q);
void perf_queue_flush(struct perf_queue *q);
void perf_queue_destroy(struct perf_queue *q);

/* ---- tasks.c: processes and their mappings over time ---- */

struct perf_process {
	struct space *space;
	const char *jit_dump; /* the one it mapped, or NULL */
	const char *program;  /* its path, or NULL */
	uint64_t threads;     /* alive; 0 if its start was not seen */
	bool just_execed;     /* its next mapping is its program */
};

/* What a record says of a file that was mapped. Unknown parts are zero. */
struct perf_file {
	const char *path;
	struct identity id;
	uint64_t inode;
};

struct perf_tasks {
	struct profile *profile;
	unsigned machine;        /* EM_*, for unwinding */
	uint64_t max_chain;      /* a call chain this long was cut */
	bool monotonic;          /* the samples' times are CLOCK_MONOTONIC */
	bool lossy;              /* records were lost, so threads cannot be counted */
	const char *kernel_file; /* its ELF file, if the user gave one */
	/* If set, gives the key by which the profile knows the task that now has an id. */
	uint64_t (*key_of)(void *keeper, uint64_t id);
	/* If set, it is what gives a mapping its module, or none. */
	void (*identify)(void *keeper, const struct space *s, const struct perf_file *file,
			 struct mapping *map);
	void *keeper;
	struct caller_finder *finder; /* or NULL */
	VEC(struct perf_process) processes;
	VEC(struct identity) identities;
	struct map by_pid, identity_by_path;
	struct perf_kernel *kernel;
	struct recent *recent; /* for perf_charge */
	uint64_t epoch;        /* changes whenever a process or its mappings may have */
	uint32_t kernel_epoch; /* changes with the kernel's mappings */
};

void perf_tasks_destroy(struct perf_tasks *t);
/* The build of a file, for mappings that do not say. */
void perf_tasks_identify(struct perf_tasks *t, const char *path, const struct identity *id);
/* Follows MMAP, MMAP2, COMM, FORK, EXIT and LOST, and ignores the rest. False if one is too short.
 */
bool perf_tasks_follow(struct perf_tasks *t, const struct perf_record *r);
/* Maps code of a process. map has no module yet. */
void perf_tasks_map(struct perf_tasks *t, uint64_t pid, const struct perf_file *file,
		    struct mapping map);
/* Whether the kernel's name for a mapping is one for memory with no file. */
bool perf_is_anonymous(const char *path);
/* The length of a mapping's path, without the " (deleted)" that the kernel may have added. */
size_t perf_path_length(const char *path);
bool perf_is_jit_dump(const char *path);
/* Forgets the processes that do not stay. */
void perf_tasks_sweep(struct perf_tasks *t, map_filter *stays, void *asker);
struct perf_process *perf_process(struct perf_tasks *t, uint64_t pid);
context_id perf_context(struct perf_tasks *t, const struct perf_sample *s);
/* From the sample's call chain, its copy of the stack, or its ip alone. */
stack_id perf_stack(struct perf_tasks *t, const struct perf_sample *s);

/* charge.c: adds a sample to the main measure, at the latest in perf_charge_finish. */
void perf_charge(struct perf_tasks *t, const struct perf_sample *s, uint64_t weight);
/* Is due before the mappings change, and before a timeline opens. */
void perf_charge_batch(struct perf_tasks *t);
void perf_charge_finish(struct perf_tasks *t);

/* ---- kernel.c ---- */

struct perf_kernel *perf_kernel_create(struct profile *p, const char *file);
/* Gives the profile the symbols that were being read meanwhile. */
void perf_kernel_destroy(struct perf_kernel *k);
/* map has the record's fields and no module yet. */
void perf_kernel_map(struct perf_kernel *k, const char *name, struct mapping map,
		     const struct identity *id);
site_id perf_kernel_site(struct perf_kernel *k, uint64_t addr);

#define PERF_KERNEL "[kernel.kallsyms]"

/* Where perf keeps its copy of a file that it has seen, or NULL. leaf is "elf", say. */
const char *perf_cached_copy(struct profile *p, const struct identity *id, const char *leaf);

#endif
