/* prof-record's end of the memory that it shares with the agents. The channel keeps track of their
 * processes and modules, and hands every other note to the source that has subscribed to its
 * kind. */
#ifndef RECORD_CHANNEL_CHANNEL_H
#define RECORD_CHANNEL_CHANNEL_H

#include "record/channel/memory.h"
#include "record/source/source.h"

/* A process between one fork or exec and the next. */
struct image {
	uint32_t pid;
	uint32_t id, parent; /* as the agents number them */
	const char *program; /* its path, or NULL */
	bool ended_before;   /* it had ended by the last change of period */
	bool needed;
	uint64_t key; /* PROF_NONE until its birth is known */
	uint64_t began_ns, process_began_ns;
	char name[TASK_NAME_BYTES + 1];
	bool checkable; /* it is in our pid namespace, so we can notice its end */
	bool exiting, ended;
	uint32_t last_stubs; /* see stubs_note */
	ProfUsage usage;     /* once it is exiting */
	bool paused;
	struct cpu_time paused_at; /* its CPU time when settle_pause last looked */
};

struct announced {
	uint32_t id, by; /* by: the id of an image */
	struct mapping map;
	uint64_t time_ns;
};

/* Takes a note for the source that subscribed to its kind. Returns true to keep the note, which the
 * source must then see freed; otherwise the channel frees it. Any process can write to the note
 * meanwhile, so each field must be copied before it is checked. */
typedef bool note_taker(struct source *s, const struct held_note *held);

struct subscription {
	struct source *source;
	note_taker *take;
	size_t least_bytes;
};

struct channel {
	struct source source;
	struct recording *rec;
	struct memory memory;
	struct subscription subscriptions[NOTE_KINDS];
	uint32_t slots, slot_bytes, stack_bytes;

	VEC(struct image) images;
	/* By module id and one of MODULE_IS_*: how many of its notes have had that flag. */
	struct map announcements;
	/* Sums over the processes that have exited: the CPU time of threads with no timer, that of
	 * threads with one, and how much of the latter was sampled. */
	uint64_t untimed_ns, timed_ns, sampled_ns;

	VEC(size_t) running; /* indexes into images */
	VEC(size_t) spare;   /* indexes of forgotten images, free for reuse */
	VEC(struct announced) modules;
	struct map image_by_id, image_by_pid, module_by_id; /* 1 + index */
	struct strings namespaces;                          /* the first is ours */
	uint64_t check_at_ns;
};

/* Has each note of one kind go to take. Notes of less than least_bytes are ignored. */
void channel_subscribe(struct channel *c, enum note_kind kind, size_t least_bytes, struct source *s,
		       note_taker *take);
/* The value for CHANNEL_VARIABLE. */
void channel_address(const struct channel *c, char *text, size_t size);
void channel_take_notes(struct channel *c);
/* The index in images of the image with that id. It is added if its own note has not yet come. */
size_t channel_image(struct channel *c, uint32_t id, uint32_t pid);
/* The key of a process, or of one of its threads; PROF_NONE if that cannot yet be told. */
uint64_t channel_process_key(struct channel *c, size_t image);
uint64_t channel_thread_key(struct channel *c, size_t image, uint32_t tid, uint64_t time_ns);
/* Sets *context for a thread_note, and names its thread. False if its key is not yet known. */
bool channel_context(struct channel *c, const struct held_note *held, context_id *context);
/* Copies a module_note, with its path made real. Returns whether the path was one that the program
 * gave, and leads to a file. */
bool channel_read_module(const struct held_note *held, struct module_note *note);
void channel_add_module(struct channel *c, const struct note *head, uint32_t id,
			struct mapping map);
/* NULL if no process has that id, or if it has been forgotten. */
struct image *channel_find_image(const struct channel *c, uint32_t id);
/* NULL if that module has not been announced. */
const struct mapping *channel_module(const struct channel *c, uint32_t id);
void channel_name_thread(struct channel *c, uint64_t key, const char name[TASK_NAME_BYTES]);

#endif
