/* A process in a container has its own pid, user and /tmp, and its side files go by those. */
#include "record/process/runtimes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "read/jit/jit.h"
#include "util/text.h"

/* Without the flag, Java's compilers use the frame pointer's register for anything. */
void runtimes_notice_module(struct profile *p, pid_t pid, const struct module *m)
{
	static const char flag[] = "+PreserveFramePointer";
	if (pid && strcmp(base_name(m->path), "libjvm.so") == 0 &&
	    proc_search(pid, "cmdline", flag) != PROC_HAS_WORD &&
	    proc_search(pid, "environ", flag) != PROC_HAS_WORD)
		profile_distrust_frames(p, (uint64_t)pid);
}

static void inspect_process(struct recording *rec, uint64_t key)
{
	struct task_facts *facts = tasks_facts(&rec->tasks, key);
	pid_t pid = (pid_t)prof_task_id(key);
	struct proc_identity who;
	struct proc_status status;
	if (facts->inspected)
		return;
	facts->inspected = true;
	/* An agent's pid may be that of another namespace. */
	if ((!rec->tasks.births_told && !proc_descends_from(pid, getpid())) ||
	    !proc_identity(pid, &who) || !proc_status(pid, &status))
		return;
	facts->own_pid = (uint64_t)who.own_pid;
	facts->user = who.user;
	facts->began_unix_ns = proc_start_unix_ns(&status);
	const char *path = PROC_PATH("%d/root/tmp", pid);
	if (!same_file(path, "/tmp"))
		facts->tmp_fd = MAX(open(path, O_PATH | O_CLOEXEC), 0);
}

void runtimes_inspect(struct recording *rec, size_t *sites_seen)
{
	const struct profile *p = rec->profile;
	while (*sites_seen + 1 < p->sites.n) {
		site_id site = (site_id)++ * sites_seen;
		const struct module *m = p->sites.at[site].module;
		if (m->kind == MODULE_ANONYMOUS && m->pid != PROF_NONE)
			inspect_process(rec, m->pid);
	}
}

static void find_side_files(struct recording *rec, uint64_t key, uint64_t start_unix_ns)
{
	struct profile *p = rec->profile;
	const struct task_facts *facts = tasks_facts(&rec->tasks, key);
	uint64_t pid = prof_task_id(key);
	struct jit_maker maker = {key, facts->own_pid ? facts->own_pid : pid, facts->user, "/tmp",
				  .since_unix_ns = start_unix_ns};
	if (rec->target->was_running && facts->began_unix_ns)
		maker.since_unix_ns = facts->began_unix_ns;
	if (facts->tmp_fd)
		maker.tmp = arena_printf(&p->arena, "/proc/self/fd/%d", facts->tmp_fd);
	/* If no mapping told where the dump is, try the working directory, where node writes it. */
	maker.dump = facts->jit_dump
			     ? facts->jit_dump
			     : arena_printf(&p->arena, "jit-%" PRIu64 ".dump", maker.own_pid);
	if (facts->tmp_fd && facts->jit_dump)
		maker.dump = starts_with(maker.dump, "/tmp/")
				     ? arena_printf(&p->arena, "%s%s", maker.tmp, maker.dump + 4)
				     : arena_printf(&p->arena, "%s/..%s", maker.tmp, maker.dump);
	jit_find_side_files(p, &maker);
}

void runtimes_name_code(struct recording *rec, uint64_t start_unix_ns)
{
	struct profile *p = rec->profile;
	vec_each (m, p->catalog.modules) {
		uint64_t key = (*m)->pid;
		/* Side files are named by pid, so they belong to the last process that had that
		 * pid. */
		if ((*m)->kind == MODULE_ANONYMOUS && key != PROF_NONE &&
		    key == tasks_key(&rec->tasks, prof_task_id(key), UINT64_MAX))
			find_side_files(rec, key, start_unix_ns);
	}
	jit_apply(p, NULL, 0);
}
