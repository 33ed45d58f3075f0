/* The state shared by the parts of the versioned mon.out reader: profv.c walks the standard
 * objects, extension.c reads ours, and modlist.c applies Solaris's module rules. */
#ifndef READ_SOLARIS_VERSIONED_H
#define READ_SOLARIS_VERSIONED_H

#include "read/read.h"

struct stored_context {
	context_id context;
	uint64_t pid;
};

struct versioned {
	struct profile *profile;
	const struct reading *reading;
	const struct file *file;
	bool big_endian;
	uint64_t object_off; /* of the object being read */
	struct space *space;
	VEC(struct run) pending; /* sample buffers not yet bucketed */

	bool extended;          /* the file has our extensions, and they are being used */
	bool described, ended;  /* its first and last extensions have been seen */
	uint32_t kind, version; /* of the extension being read */
	uint64_t period, flags;
	uint64_t stackless; /* PROF_FACT_STACKLESS */
	context_id context;
	struct map named;                    /* pc -> the site of a function known only by name */
	VEC(stack_id) frames;                /* by number in the file, less one */
	VEC(stack_id) callers;               /* of the next buffer's samples */
	VEC(struct stored_context) contexts; /* by number in the file, less one */
	ProfAxis axis;
};

/* Fails at the object being read. */
#define fault(v, ...) malformed((v)->file, (v)->object_off, (v)->profile->error, __VA_ARGS__)

site_id versioned_site(struct versioned *v, uint64_t pc);
/* The stack that a stored frame ends. False if the file has no frame with its caller's number. */
bool versioned_stack(struct versioned *v, ProfFrame frame, stack_id *stack);
/* slices.c: the bodies of PROF_EXT_AXIS and PROF_EXT_SLICES. False if one is damaged. */
bool slices_read_axis(struct versioned *v, struct cursor *c);
bool slices_read_live_bytes(struct versioned *v, struct cursor *c, uint64_t n);
bool slices_read(struct versioned *v, struct cursor *c);
/* Reads a dummy object that has our magic; c is at its kind. */
bool extension_read(struct versioned *v, struct cursor *c);

/* Maps the program, and fails unless it is fit to be profiled. */
bool modlist_start(struct profile *p, struct space *s);
void modlist_apply(struct profile *p, struct space *s, const struct file *profile_file,
		   const char *path, uint64_t start, uint64_t end);

#endif
