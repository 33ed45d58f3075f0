/* The kernel tells the perf clock of each time that a module is loaded, and an agent announces each
 * that it patches, so the two numbers must agree. No pids are compared: an agent's may be those of
 * another namespace. For call hooks the agent announces only what is called; there it is enough
 * that every run of the programs that load the module had an agent. */
#include "record/channel/uncounted.h"

#include <sys/stat.h>

#include "util/progress.h"
#include "util/text.h"

enum {
	STARTING_NS = 500000000, /* a living process has this long to announce what it has loaded */
	LOOK_EVERY_NS = 15000000,
	LOOK_SHARE = 50, /* looks take at most one part in so many of a CPU */
};

struct module_loads {
	uint64_t file_off; /* the mapping at this offset stands for one load of the module */
	uint64_t loads;
	uint32_t program; /* 1 + its index among the programs, if it has run as one */
	bool seen_uncounted;
};

void uncounted_destroy(struct uncounted_runs *s)
{
	free_all(s->loads.at, s->processes.at, s->modules.at, s->programs.at);
	maps_destroy(&s->program_by_path, &s->loaded_by);
}

static struct module_loads *loads_of(struct uncounted_runs *s, const struct module *m)
{
	return vec_reach(s->modules, m->id);
}

void uncounted_add(struct uncounted_runs *s, const struct module *m)
{
	loads_of(s, m)->seen_uncounted = true;
}

/* ---- From the perf clock ---- */

static void take_load(struct uncounted_runs *s, const struct load *load)
{
	struct module_loads *known = loads_of(s, load->module);
	if (known->loads && known->file_off != load->file_off)
		return;
	known->file_off = load->file_off;
	known->loads++;
	uint32_t *number = map_slot(&s->program_by_path, (uintptr_t)load->program, 0);
	bool is_program = load->program == load->module->path;
	/* A path stands for the build that was last run from it. */
	if (is_program && !known->program) {
		vec_push(s->programs, (struct program_loads){.module = load->module});
		known->program = (uint32_t)s->programs.n;
	}
	if (is_program)
		*number = known->program;
	if (!*number)
		return;
	s->programs.at[*number - 1].runs += is_program;
	s->programs.at[*number - 1].runs_with_agent += is_preloaded_agent(load->module->path);
	*map_slot(&s->loaded_by, load->module->id, *number) = true;
}

void uncounted_take_loads(struct uncounted_runs *s, bool thorough)
{
	uint64_t now_ns = monotonic_ns();
	size_t kept = 0;
	vec_each (load, s->loads) {
		if (load->time_ns + STARTING_NS < now_ns || (thorough && proc_is_gone(load->pid)))
			take_load(s, load);
		else
			s->loads.at[kept++] = *load;
	}
	s->loads.n = kept;
}

/* ---- From /proc ---- */

static bool has_left_our_namespace(pid_t pid)
{
	struct stat its, ours;
	return stat(PROC_PATH("%d/ns/ipc", pid), &its) == 0 &&
	       stat("/proc/self/ns/ipc", &ours) == 0 && its.st_ino != ours.st_ino;
}

/* Whether a process runs with no agent that can reach us. The loader maps preloaded objects before
 * libc, so one that has no libc yet may still get an agent. One that has just ended, and so has no
 * maps to show the shared memory, is given the benefit of the doubt. */
static bool lacks_agent(pid_t pid, const struct proc_maps *maps)
{
	bool has_agent = false, has_libc = false;
	vec_each (code, maps->code) {
		has_agent |= starts_with(base_name(code->path), "libprof");
		has_libc |= proc_is_libc(code->path);
	}
	return has_libc && (!has_agent || has_left_our_namespace(pid)) &&
	       proc_search(pid, "maps", " /SYSV") == PROC_LACKS_WORD;
}

static void look_at_process(struct uncounted_runs *s, pid_t pid)
{
	struct proc_maps maps = {0};
	struct map copies = {0};
	bool agentless = proc_maps_read(pid, &maps) && lacks_agent(pid, &maps);
	vec_each (code, maps.code) {
		if (!code->inode ||
		    !(agentless || (*map_slot(&copies, code->inode, code->file_off))++))
			continue;
		struct module *m = files_mapping(&s->channel->rec->files, pid, code).module;
		if (m)
			uncounted_add(s, m);
	}
	map_destroy(&copies);
	proc_maps_destroy(&maps);
}

/* Reading all of /proc is slow, so it is done only after some task has been born. It is then done
 * twice, since a task has its id a little before /proc shows it. */
static void find_processes(struct uncounted_runs *s, const struct target *t)
{
	pid_t newest = family_newest_id(&t->family);
	bool is_quiet = newest && newest == s->newest_id;
	if (is_quiet && s->is_list_whole)
		return;
	s->newest_id = newest;
	s->is_list_whole = is_quiet;
	s->processes.n = 0;
	vec_push(s->processes, t->pid);
	proc_add_descendants(&s->processes);
}

void uncounted_look(struct uncounted_runs *s)
{
	uint64_t began_ns = monotonic_ns();
	const struct recording *rec = s->channel->rec;
	if (rec->tasks.births_told || began_ns < s->look_at_ns)
		return;
	uint64_t used_ns = own_cpu_ns();
	find_processes(s, rec->target);
	vec_each (pid, s->processes) {
		look_at_process(s, *pid);
		TELL_SOURCES(rec, on_process, *pid);
	}
	/* The first look meets all of /proc for the first time, so it is no guide to the next. */
	s->look_at_ns = next_look_by_cpu_ns(began_ns, used_ns, s->look_at_ns ? LOOK_SHARE : 0,
					    LOOK_EVERY_NS);
}

/* ---- The verdict ---- */

static uint64_t announcements(const struct uncounted_runs *s, const struct module *m, uint32_t flag)
{
	return map_get(&s->channel->announcements, m->id, flag);
}

/* Whether some run of a program had no agent. A program with hooks of its own always wakes its
 * agent, which announces it. Any other may leave the agent asleep, so loading the agent is
 * enough. */
static bool ran_without_agent(const struct uncounted_runs *s, const struct program_loads *program,
			      bool has_hooks)
{
	uint64_t entered = announcements(s, program->module, MODULE_IS_PROGRAM);
	return program->runs >
	       (has_hooks && entered ? entered : MAX(entered, program->runs_with_agent));
}

bool uncounted_was_seen(const struct uncounted_runs *s, const struct module *m)
{
	return m->id < s->modules.n && s->modules.at[m->id].seen_uncounted;
}

bool uncounted_is_loaded_by(const struct uncounted_runs *s, const struct module *m,
			    const struct program_loads *program)
{
	return map_get(&s->loaded_by, m->id, (size_t)(program - s->programs.at) + 1);
}

bool uncounted_has(const struct uncounted_runs *s, const struct module *m)
{
	struct module_loads known =
		m->id < s->modules.n ? s->modules.at[m->id] : (struct module_loads){0};
	if (known.seen_uncounted)
		return true;
	if (m->counted.functions)
		return known.loads >
		       announcements(s, m, MODULE_IS_NEW) + announcements(s, m, MODULE_IS_PROGRAM);
	return vec_find(each, s->programs,
			uncounted_is_loaded_by(s, m, each) &&
				ran_without_agent(s, each, each->module == m));
}
