/* What /proc says of running processes. One that has ended, or is not ours to see, gives nothing.
 */
#ifndef RECORD_PROC_H
#define RECORD_PROC_H

#include <sys/types.h>

#include "util/mem.h"

struct proc_status {
	char name[32], state;
	pid_t parent;
};

bool proc_status(pid_t pid, struct proc_status *status);
bool proc_descends_from(pid_t pid, pid_t ancestor);

/* Release with free(list.at). */
typedef VEC(pid_t) pid_list;

/* Appends the living descendants of those in the list. */
void proc_add_descendants(pid_list *list);
void proc_add_threads(pid_t pid, pid_list *list);

/* One range of executable memory. */
struct proc_code {
	uint64_t start, end, file_off; /* run-time */
	const char *path;              /* "" if it has no file */
	bool deleted;                  /* path now leads to another file, or to none */
};

struct proc_maps {
	VEC(struct proc_code) code; /* by address */
	struct arena arena;
};

/* Fills in a zeroed maps, which must be destroyed either way. False if there is no code. */
bool proc_maps_read(pid_t pid, struct proc_maps *maps);
const struct proc_code *proc_maps_find(const struct proc_maps *maps, uint64_t addr);
void proc_maps_destroy(struct proc_maps *maps);

/* Paces a look that is repeated: it comes round after least_ns, or later if that is needed to keep
 * it to a hundredth of the time. Returns when the next one is due. */
uint64_t next_look_ns(uint64_t began_ns, uint64_t least_ns);

#endif
