/* What /proc says of running processes. One that has ended, or is not ours to see, gives nothing.
 */
#ifndef RECORD_PROC_H
#define RECORD_PROC_H

#include <sys/types.h>

#include "util/mem.h"

/* "/proc/" and the formatted rest, which must be short. The text lasts until the next use. */
#define PROC_PATH(...) (snprintf(proc_path, sizeof proc_path, "/proc/" __VA_ARGS__), proc_path)
extern _Thread_local char proc_path[64];

/* In the order of PROF_USER_NS and those after it. */
enum { PROC_USER_NS, PROC_SYSTEM_NS, PROC_MINOR_FAULTS, PROC_MAJOR_FAULTS, PROC_USES };

struct proc_use {
	uint64_t value[PROC_USES];
};

/* Among the kernel's flags of a task. */
enum {
	PROC_FORKED_ONLY = 0x40,    /* it has not called exec */
	PROC_WORKER = 0x10 | 0x4000 /* it is a thread of the kernel's, for io_uring or vhost */
};

struct proc_status {
	char name[32], state;
	uint32_t flags;
	pid_t parent;
	uint64_t threads, start_ticks;
	struct proc_use own, children; /* the children are those that it has waited for */
};

/* Of the process that a thread belongs to. */
struct proc_identity {
	pid_t pid, parent;
	pid_t own_pid; /* in its own namespace */
	uid_t user;
	pid_t tracer; /* or 0 */
};

/* The scheduler's figures for a thread. */
struct schedule {
	uint64_t run_ns, queued_ns, turns; /* turns: how often it has been given a CPU */
	/* how often it has given up a CPU, and been taken off one */
	uint64_t waits, preemptions;
};

/* Opens, or reads as text, a file of /proc/ID/task/ID. On failure errno says why. */
int proc_open(pid_t id, const char *file);
bool proc_reread(int fd, char *text, size_t size);
bool proc_read_text(pid_t id, const char *file, char *text, size_t size);
/* Looks for a word in a file of /proc/PID, of any length. An empty file counts as unreadable. */
enum proc_word { PROC_UNREADABLE, PROC_LACKS_WORD, PROC_HAS_WORD };
enum proc_word proc_search(pid_t pid, const char *file, const char *word);
/* Copies from another process's memory. Returns how many bytes could be read. */
size_t proc_read_memory(pid_t id, uint64_t addr, void *to, size_t size);
/* proc_read_schedule fills in the first three figures, from an open "schedstat". proc_read_switches
 * fills in the other two, from an open "status", and costs more. */
bool proc_read_schedule(int fd, struct schedule *s);
void proc_read_switches(int status_fd, struct schedule *s);
bool proc_identity(pid_t id, struct proc_identity *who);
/* proc_status describes one thread. proc_account describes a whole process, and is slower. */
bool proc_status(pid_t id, struct proc_status *status);
bool proc_account(pid_t pid, struct proc_status *status);
uint64_t proc_start_unix_ns(const struct proc_status *status);
bool proc_descends_from(pid_t pid, pid_t ancestor);
/* Whether no task has the id. One that has ended keeps its id until it is reaped. */
bool proc_is_gone(pid_t id);

/* Release with free(list.at). */
typedef VEC(pid_t) pid_list;

/* Appends the living descendants of those in the list. Only the main thread may call it. */
void proc_add_descendants(pid_list *list);
void proc_add_threads(pid_t pid, pid_list *list);
void proc_add_descriptors(pid_t pid, pid_list *list);

/* One range of executable memory. */
struct proc_code {
	uint64_t start, end, file_off; /* run-time */
	const char *path;              /* "" if it has no file */
	bool deleted;                  /* path now leads to another file, or to none */
	uint64_t inode, image_start;   /* image_start: where its file's first byte is mapped */
	/* For code with no file: the file that is mapped on both sides of it, or NULL. */
	const char *host_path;
	uint64_t host_inode;
};

struct proc_maps {
	VEC(struct proc_code) code; /* by address */
	struct arena arena;
	uint64_t image_start, image_inode; /* of the last file that was read */
	size_t after_image;                /* an index into code */
};

/* Fills in a zeroed maps, which must be destroyed either way. False if there is no code. */
bool proc_maps_read(pid_t pid, struct proc_maps *maps);
const struct proc_code *proc_maps_find(const struct proc_maps *maps, uint64_t addr);
void proc_maps_destroy(struct proc_maps *maps);
/* The inode of the program that a task runs; 0 if that cannot be told. */
uint64_t proc_program_inode(pid_t id);
bool proc_is_of_file(const struct proc_code *code, uint64_t inode);
/* Whether the path is that of glibc. */
bool proc_is_libc(const char *path);

/* The CPU time of the calling thread. */
uint64_t own_cpu_ns(void);
/* When a repeated check that began at began_ns is next due: after least_ns, or later if that is
 * needed to keep it to a hundredth of the time. */
uint64_t next_look_ns(uint64_t began_ns, uint64_t least_ns);
/* Paces a look by the CPU time that it has taken since own_cpu_ns gave cpu_before_ns, to one part
 * in share of a CPU. By the wall clock, a busy machine would leave long gaps between looks. */
uint64_t next_look_by_cpu_ns(uint64_t began_ns, uint64_t cpu_before_ns, uint64_t share,
			     uint64_t least_ns);

#endif
