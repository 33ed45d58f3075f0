/* A running thread inherits no event, so each needs its own; and the kernel tells only of new
 * mappings, so those that are there are read from /proc. */
#include "record/source/perf/attach.h"

#include <errno.h>
#include <unistd.h>

enum { MOST_ROUNDS = 8 };

static void read_process(const struct attachment *a, pid_t pid, const pid_list *threads)
{
	struct profile *p = a->rec->profile;
	uint64_t key = (uint64_t)pid;
	struct proc_maps maps = {0};
	struct proc_status status;
	pid_t reader = pid;
	vec_each (tid, *threads) {
		if (proc_status(*tid, &status))
			profile_name_thread(p, (uint64_t)*tid, status.name);
		/* The maps of a first thread that has ended are empty, so the other threads are
		 * tried. */
		if (!maps.code.n)
			proc_maps_read(reader = *tid, &maps);
	}
	profile_name_process(p, key, profile_thread_name(p, key));
	uint64_t program = proc_program_inode(reader);
	struct perf_process *process = perf_process(a->processes, key);
	vec_each (code, maps.code) {
		struct mapping map = files_mapping(&a->rec->files, reader, code);
		if (map.module && proc_is_of_file(code, program)) {
			profile_set_program(p, map.module);
			process->program = map.module->path;
		}
		if (perf_is_jit_dump(code->path))
			process->jit_dump = profile_string(p, code->path);
		else
			space_map(process->space, map);
	}
	proc_maps_destroy(&maps);
}

static bool refuse(const struct member *m, int cause, struct error *e)
{
	struct proc_identity who;
	bool is_there = proc_identity(m->pid, &who);
	const char *why = strerror(cause);
	if (cause == ESRCH || !is_there)
		why = "it ended while we were attaching";
	else if (cause == EMFILE)
		why = "its threads need more open files than ulimit -n allows";
	else if ((cause == EACCES || cause == EPERM) && who.user != geteuid())
		why = "it is another user's; that needs root, or CAP_PERFMON and CAP_SYS_PTRACE";
	else if (cause == EACCES || cause == EPERM)
		why = "it has changed its user or has more privilege; that needs CAP_SYS_PTRACE";
	return fail(e, STATUS_CANNOT, "cannot attach to process %d (%s): %s", m->pid, m->last.name,
		    why);
}

/* Watches a process's threads, and returns how many were new. Sets *cause to an errno on failure,
 * or else to 0. */
static size_t attach_process(const struct attachment *a, pid_t pid, struct map *seen, int *cause)
{
	pid_list threads = {0};
	proc_add_threads(pid, &threads);
	bool is_new = !map_get(seen, (uint64_t)pid, 0);
	size_t added = 0;
	*cause = is_new ? ESRCH : 0;
	vec_each (tid, threads) {
		if ((*map_slot(seen, (uint64_t)*tid, 0))++ ||
		    tasks_has_birth(&a->rec->tasks, (uint64_t)*tid))
			continue;
		if (events_add_thread(a->events, *tid))
			added++;
		else if (errno != ESRCH)
			*cause = errno;
	}
	if (added && *cause == ESRCH)
		*cause = 0;
	if (added)
		read_process(a, pid, &threads);
	free(threads.at);
	return added;
}

size_t attach_count_threads(struct target *t)
{
	family_scan(&t->family);
	return vec_sum(size_t, m, t->family.members, m->last.threads);
}

/* A thread that starts meanwhile inherits its events if its creator was already watched. Otherwise
 * it is found in a later round. */
bool attach_all(const struct attachment *a, struct error *e)
{
	struct target *t = a->rec->target;
	struct map seen = {0};
	for (size_t round = 0, added = 1; added && round < MOST_ROUNDS && !e->status; round++) {
		added = 0;
		for (size_t i = 0; i < t->family.members.n && !e->status; i++) {
			const struct member *m = &t->family.members.at[i];
			int cause;
			struct error why = {0};
			a->catch_up(a->clock);
			added += attach_process(a, m->pid, &seen, &cause);
			if (cause && ((i < t->named && !round) || cause == EMFILE))
				refuse(m, cause, e);
			else if (cause && cause != ESRCH && !refuse(m, cause, &why))
				profile_warn(a->rec->profile, "%s", why.text);
		}
		added += family_scan(&t->family);
	}
	map_destroy(&seen);
	return !e->status;
}
