/* A trace of the QEMU-based Android emulator: a directory of qtrace.* files that together tell of
 * every basic block that a 32-bit ARM guest ran. Time is in simulated cycles. */
#ifndef READ_QTRACE_TRACE_H
#define READ_QTRACE_TRACE_H

#include "read/read.h"
#include "util/stream.h"

#define NEVER UINT64_MAX

/* ---- channel.c: one file of variable-length integers ---- */

struct channel {
	struct profile *profile;
	struct file file;
	struct stream in;
	uint64_t time; /* of the record that is next to be applied, or NEVER */
	bool exists, ran_out;
};

/* An optional file that is absent opens as an empty one. */
bool channel_open(struct channel *c, struct profile *p, const char *directory, const char *name,
		  bool optional);
void channel_close(struct channel *c);
uint64_t channel_unsigned(struct channel *c);
uint64_t channel_signed(struct channel *c);
const char *channel_string(struct channel *c);
/* Moves the channel's time on to a record that was just read. If that was the terminator, or not
 * whole, the time becomes NEVER instead, and the result is false. */
bool channel_advance(struct channel *c, uint64_t time_delta, bool is_terminator);
void channel_fault(struct channel *c, const char *cause);

/* ---- guest.c: the traced system's tasks, and what their addresses mean ---- */

struct code_symbol {
	uint64_t addr;
	const char *name;
};

/* An address space, with the symbols of its generated code. */
struct memory {
	struct space *space;
	VEC(struct code_symbol) symbols; /* by address */
};

struct task {
	uint64_t pid, tgid;
	struct memory *memory;
	VEC(site_id) methods; /* its stack; 0 for one that is native or has no name */
};

struct guest {
	struct profile *profile;
	const struct reading *reading;
	struct channel channel;
	uint64_t type; /* of the next record */
	VEC(struct task *) tasks;
	VEC(struct memory *) memories;
	struct map by_pid;
	struct task *current;
	context_id context; /* the current task's */
	struct module *kernel;
	uint64_t kernel_start, symbols;
};

bool guest_open(struct guest *g, struct profile *p, const struct input *in);
void guest_close(struct guest *g);
/* Applies the next record of qtrace.pid. */
void guest_step(struct guest *g);
struct task *guest_task(struct guest *g, uint64_t pid);
context_id guest_context(struct guest *g, const struct task *t);
/* What running a block at addr in the current task amounts to: its to is the block's site, and
 * its count is 1 if that may be a call. */
struct arc guest_entry(struct guest *g, uint32_t addr);

/* ---- methods.c: the interpreter's methods ---- */

struct methods {
	struct guest *guest;
	struct channel channel;
	uint32_t addr;
	uint64_t pid, kind;
	VEC(const char *) archives;
	VEC(struct dex_method) all;
	struct map by_offset; /* archive, offset -> 1 + index */
	struct map archive_of_module;
};

struct dex_method {
	const char *name, *file;
	uint32_t line;
};

/* Without --methods the channel stays empty. */
bool methods_open(struct methods *m, struct guest *g, const char *directory);
void methods_close(struct methods *m);
/* Applies the next record of qtrace.method. */
void methods_step(struct methods *m);

#endif
