/* One process's gprofng experiment: a directory with log.xml, map.xml and files of packets. */
#ifndef READ_GPROFNG_EXPERIMENT_H
#define READ_GPROFNG_EXPERIMENT_H

#include "read/read.h"
#include "util/stream.h"

enum sample_field {
	FIELD_LWPID,
	FIELD_THRID,
	FIELD_CPUID,
	FIELD_TSTAMP,
	FIELD_FRINFO,
	FIELD_MSTATE,
	FIELD_NTICK,
	FIELD_HTYPE,
	FIELD_HSIZE,
	FIELD_HVADDR,
	FIELD_HOVADDR,
	FIELDS
};

/* One kind of data, as log.xml declares it. */
struct packet_layout {
	const char *file; /* NULL if it was not collected */
	uint64_t type;
	struct {
		uint32_t offset, size; /* size is 0 if the field is absent */
	} fields[FIELDS];
};

/* What packets of every kind have. */
struct observation {
	struct context who;
	uint64_t thread, frame;
	int64_t time;
};

/* Times are nanoseconds since the experiment began. */
struct period {
	int64_t from, until;
};

#define ALWAYS ((struct period){INT64_MIN, INT64_MAX})

/* Code that was at run-time addresses [map.start, map.end) for a while. */
struct region {
	struct mapping map; /* its module is filled in when it is first hit */
	struct period life;
	const char *path; /* of its file, or the module label of named code; else NULL */
	const char *name; /* of code with no file; else NULL */
	uint64_t method;  /* of compiled Java; else 0 */
	uint64_t reach;   /* the furthest end of this region and those that start before it */
	uint32_t order;   /* of two that are alive, the higher is the newer */
};

struct java_thread {
	struct period life;
	bool is_system;
	uint32_t earlier; /* 1 + index of the one before it with this tid */
};

struct java_method {
	const char *name;
	const char *native; /* how the symbol of its native code starts */
};

/* Words, innermost first, and then the stack that link names. */
struct stack_piece {
	size_t first, n; /* in experiment.words */
	uint64_t link;
	bool linked;
};

/* What one FRINFO stands for, and what it was last found to mean. */
struct frame_packet {
	uint64_t native_id, java_id;
	bool has_native, has_java;
	const char *state; /* OpenMP or MPI, or NULL */
	stack_id stack;
	struct period valid;
	bool has_method, cut, failed;
};

struct experiment {
	struct profile *profile;
	const char *path, *top; /* top is the founder's directory, which has the archives */
	struct arena arena;
	uint64_t steps_left; /* see experiment_spend */

	/* log.c */
	unsigned word;
	bool big_endian, is_java, has_microstates;
	uint64_t pid, start_ns, tick_ns;
	uint64_t end_ns; /* the latest time that is known, on the clock of start_ns */
	const struct reading *reading;
	const char *command;
	struct packet_layout clock, heap;
	VEC(struct java_thread) java_threads;
	struct map java_thread_by_tid;

	/* regions.c */
	VEC(struct region) regions; /* by start */
	VEC(struct located) located;
	struct map located_by_addr;

	/* frames.c */
	VEC(uint64_t) words;
	VEC(struct stack_piece) pieces;
	VEC(struct frame_packet) frames;
	struct map piece_by_id, frame_by_id;
	struct scratch *scratch;

	/* heap.c */
	VEC(struct heap_packet) heap_packets;

	/* java.c */
	VEC(struct java_method) methods;
	struct map method_by_id;
	const char *java_class; /* the latest */
};

struct located {
	site_id site;
	struct period valid;
};

/* ---- experiment.c. Every function that returns bool fails with the profile's error. ---- */

/* Opens one of its files. If that is optional and absent, fails with no error. */
bool experiment_open(struct experiment *x, const char *name, bool optional, struct file *f);
/* Shared stacks and overlapping regions let a few bytes ask for much work. Each byte of the
 * experiment earns some steps, and this fails when they are used up. */
bool experiment_spend(struct experiment *x, uint64_t steps);
/* Calls take for each packet, with a cursor that stands after its size and type. take returns
 * false if the packet is too short. */
bool experiment_packets(struct experiment *x, const char *name, bool optional,
			bool (*take)(struct experiment *x, unsigned type, struct cursor *c));

uint64_t packet_field(const struct packet_layout *l, struct cursor *c, enum sample_field which,
		      uint64_t otherwise);
struct observation experiment_observation(const struct experiment *x, const struct packet_layout *l,
					  struct cursor *c);

/* ---- xml.c ---- */

struct xml_reader {
	void *user;
	void (*start)(void *user, const char *element, const char **attributes);
	void (*end)(void *user, const char *element, const char *text); /* may be NULL */
};

bool xml_read(struct experiment *x, const char *name, const struct xml_reader *reader);
/* "" or 0 if it is absent. */
const char *xml_text(const char **attributes, const char *name);
uint64_t xml_number(const char **attributes, const char *name, int base);
int64_t xml_time_ns(const char **attributes);

bool log_read(struct experiment *x);
bool heap_read(struct experiment *x);
bool overview_read(struct experiment *x);

bool regions_read(struct experiment *x);
/* The site of a run-time address at a time. Narrows *valid to when that answer holds. */
site_id regions_site(struct experiment *x, uint64_t addr, int64_t time, struct period *valid);

bool frames_read(struct experiment *x);
/* The stack of a sample, and its OpenMP or MPI state. */
stack_id frames_stack(struct experiment *x, uint64_t frame_id, uint64_t tid, int64_t time,
		      const char **state);

#define JAVA_MODULE "[java]"
bool java_read(struct experiment *x);
/* NULL if the id is unknown. */
const struct java_method *java_method(const struct experiment *x, uint64_t id);
const struct java_thread *java_thread(struct experiment *x, uint64_t tid, int64_t time);

#endif
