/* Noticing a task that the program made with a system call of its own. No agent has given it
 * counters, so it counts in its maker's, and each can lose the other's calls.
 *
 * Threads are only counted: there must be no more than the agents know of. That needs no ids, which
 * may be another namespace's. A child that no agent announced may come from vfork, which is
 * harmless as its maker waits; so a child is taken for a clone only once it has run for longer than
 * it takes to prepare an exec. */
#include <sys/stat.h>

#include "record/process/proc.h"
#include "record/source/patch/patch.h"
#include "util/progress.h"
#include "util/text.h"

enum {
	BUSY_SAMPLES = 3,
	BUSY_NS = 20000000, /* in /proc, which has only hundredths of a second */
};

/* The kernel's own threads for io_uring run none of the program's code. */
static bool is_kernel_worker(const char *name)
{
	return starts_with(name, "iou-");
}

static const struct image *image_of(const struct channel *c, pid_t pid)
{
	uint32_t found = map_get(&c->image_by_pid, (uint64_t)pid, 0);
	return found ? &c->images.at[found - 1] : NULL;
}

/* An agent in another pid namespace announces its process under another id. */
static void judge_busy_child(struct clones *s, pid_t pid)
{
	channel_take_notes(s->channel);
	const struct channel *c = s->channel;
	for (size_t i = c->images.n; i-- > 0;)
		if (c->images.at[i].pid == (uint32_t)pid && c->images.at[i].parent)
			return;
	s->found |= c->namespaces.all.n == 1;
}

/* ---- From the perf clock ---- */

static bool has_stubs(const struct space *space)
{
	return vec_find(map, space->mappings,
			map->module->kind == MODULE_NAMED && map->module->detours);
}

void clones_note_birth(struct clones *s, const struct space *space, uint64_t key)
{
	if (!has_stubs(space))
		return;
	if (key == space->pid)
		*map_slot(&s->children, prof_task_id(key), 0) = BUSY_SAMPLES;
	else
		vec_push(s->unnamed, (struct new_thread){key, monotonic_ns()});
}

void clones_note_load(struct clones *s, const struct load *load)
{
	if (load->program == load->module->path)
		map_remove(&s->children, (uint64_t)load->pid, 0);
}

/* A child of vfork can spend long in the kernel, and that time goes to libc or to the agent. */
void clones_note_charge(struct clones *s, const struct charge *charge)
{
	const struct profile *p = s->channel->rec->profile;
	uint64_t pid = prof_task_id(p->contexts.at[charge->context].pid);
	if (charge->measure != MEASURE_MAIN || !map_get(&s->children, pid, 0))
		return;
	const struct module *m = stack_site(p, charge->stack)->module;
	if (m->counted.functions && !proc_is_libc(m->path) && !--*map_slot(&s->children, pid, 0))
		vec_push(s->busy_children, (pid_t)pid);
}

/* Counts the threads that were born before that time, which have had time to name themselves. */
static void count_threads(struct clones *s, uint64_t before_ns)
{
	const struct profile *p = s->channel->rec->profile;
	vec_each (t, s->unnamed)
		s->threads +=
			t->time_ns < before_ns && !is_kernel_worker(profile_thread_name(p, t->key));
	vec_keep(t, s->unnamed, t->time_ns >= before_ns);
}

/* ---- From /proc, which misses brief tasks ---- */

/* False too if the process has since called exec, and has no agent now. */
static bool has_agent(const struct channel *c, pid_t pid)
{
	const struct image *image = image_of(c, pid);
	struct stat st;
	return image && !image->ended && image->program && stat(image->program, &st) == 0 &&
	       st.st_ino == proc_program_inode(pid);
}

void clones_note_process(struct clones *s, pid_t pid)
{
	struct proc_status status;
	if (!proc_status(pid, &status))
		return;
	if ((status.flags & PROC_FORKED_ONLY) && status.own.value[PROC_USER_NS] >= BUSY_NS &&
	    !image_of(s->channel, pid) && has_agent(s->channel, status.parent))
		judge_busy_child(s, pid);
	pid_list threads = {0};
	if (status.threads > 1)
		proc_add_threads(pid, &threads);
	bool is_counted = threads.n && has_agent(s->channel, pid);
	vec_each (tid, threads)
		if (is_counted && *tid != pid && !(*map_slot(&s->seen, (uint64_t)*tid, 0))++)
			s->threads += proc_status(*tid, &status) && !(status.flags & PROC_WORKER);
	free(threads.at);
}

/* ---- The verdict ---- */

void clones_tend(struct clones *s, bool all)
{
	count_threads(s, all ? UINT64_MAX : monotonic_ns() - NS_PER_SECOND);
	while (s->busy_children.n)
		judge_busy_child(s, s->busy_children.at[--s->busy_children.n]);
}

bool clones_found(const struct clones *s)
{
	return s->found || s->threads > s->channel->memory.control->threads;
}

void clones_destroy(struct clones *s)
{
	free_all(s->unnamed.at, s->busy_children.at);
	maps_destroy(&s->children, &s->seen);
}
