/* Finding a process's descendants among all that /proc lists. Reading a process's parent is slow,
 * so the answer is kept from one listing to the next. It holds for as long as both processes are
 * listed with the same inode numbers, which a new process with an old id does not get. */
#include <dirent.h>

#include "record/process/proc.h"
#include "util/map.h"

struct listed {
	pid_t pid, parent; /* -1 if that is not known */
	uint64_t inode;
};
typedef VEC(struct listed) listing;

static listing list_processes(void)
{
	static struct map known; /* by pid and inode: 1 + the parent */
	struct map stayed = {0};
	listing all = {0};
	DIR *d = opendir("/proc");
	for (struct dirent *entry; d && (entry = readdir(d));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		uint32_t found = map_get(&known, (uint64_t)pid, entry->d_ino);
		if (pid > 0)
			vec_push(all, (struct listed){pid, (pid_t)found - 1, entry->d_ino});
		if (found)
			*map_slot(&stayed, (uint64_t)pid, 0) = 1;
	}
	if (d)
		closedir(d);
	map_destroy(&known);
	vec_each (l, all) {
		struct proc_status status;
		if (l->parent && !map_get(&stayed, (uint64_t)l->parent, 0))
			l->parent = proc_status(l->pid, &status) ? status.parent : -1;
		*map_slot(&known, (uint64_t)l->pid, l->inode) = (uint32_t)(l->parent + 1);
	}
	map_destroy(&stayed);
	return all;
}

void proc_add_descendants(pid_list *list)
{
	listing all = list_processes();
	struct map added = {0};
	vec_each (pid, *list)
		*map_slot(&added, (uint64_t)*pid, 0) = 1;
	/* Children mostly come after their parents, so few rounds are needed. */
	for (size_t before = 0; before != list->n;) {
		before = list->n;
		vec_each (l, all)
			if (map_get(&added, (uint64_t)l->parent, 0) &&
			    !(*map_slot(&added, (uint64_t)l->pid, 0))++)
				vec_push(*list, l->pid);
	}
	map_destroy(&added);
	free(all.at);
}
