/* The perf clock: the kernel takes the samples, and this source reads its records.
 *
 * A thread's last part of a period is never sampled, which loses much of a short thread. So the
 * rest of its exact total goes to its last stack. If many threads end with no sample at all, the
 * rate is raised for a while. Fractions of a period are carried from one charge to the next, so the
 * profile holds only whole periods. */
#include <inttypes.h>
#include <unistd.h>

#include "record/source/perf/attach.h"
#include "record/source/perf/breakpoints.h"
#include "record/source/perf/drainer.h"
#include "record/source/perf/entry.h"
#include "record/source/perf/repair.h"
#include "util/progress.h"
#include "util/text.h"

enum {
	REVIEW_NS = 200000000,
	FOLLOW_EVERY_NS = 10000000,
	SHORTEST_PERIOD_NS = 40000,
	CROWDED_MAPPINGS = 16384, /* a process's maps are read each time that it gains so many */
};

struct thread {
	uint64_t key;
	uint64_t sampled_ns, in_kernel_ns;
	/* the sum, and the number, of its totals that have come: one for each CPU */
	uint64_t total_ns, totals;
	stack_id stack; /* of its last sample */
	context_id context;
	struct entries entries; /* only where the kernel is hidden */
	uint64_t born_ns, exited_ns;
	/* These are used only in a process's first thread, and cover the whole process. */
	uint64_t user_ns, system_ns, mapped;
};

/* Threads that ended lately. Brief ones are those shorter than a period. */
struct recent_threads {
	uint64_t sampled_ns, brief_ns, brief;
};

struct perfclock {
	struct source source;
	struct recording *rec;
	struct profile *profile;
	struct events events;
	struct drainer *drainer;
	struct perf_tasks processes;
	struct perf_queue queue;
	struct repair repair;
	struct breakpoints breakpoints;

	VEC(struct thread) threads;
	struct map thread_by_key;
	int64_t carry_ns;
	uint64_t ended_ns;     /* the CPU time of all the threads that have ended */
	uint64_t unsampled_ns; /* of threads that had no sample */
	struct recent_threads recent;
	uint64_t review_at_ns, follow_at_ns, followed_ns;
	uint64_t record_ns; /* the time of the record at hand */
	pid_list crowded;
	bool overflowed, throttled;
};

/* ---- Charging ---- */

static void charge(struct perfclock *c, stack_id stack, context_id context, uint64_t ns)
{
	int64_t period = (int64_t)c->profile->main.period;
	c->carry_ns += (int64_t)ns;
	if (c->carry_ns < period)
		return;
	uint64_t ticks = (uint64_t)(c->carry_ns / period);
	c->carry_ns %= period;
	recording_add_ticks(c->rec, stack, context, ticks, c->record_ns);
}

static uint64_t key_now(void *clock, uint64_t id)
{
	return tasks_key(&((struct perfclock *)clock)->rec->tasks, id, UINT64_MAX);
}

/* Whether anonymous memory that replaces a file's code is a copy of it, as on huge pages. For the
 * program it must be, as that is never unloaded. For a library, the rest of it must still be
 * mapped. */
static bool is_copied_text(struct perfclock *c, const struct space *s, const struct mapping *old)
{
	if (old->module->path == perf_process(&c->processes, s->pid)->program)
		return true;
	struct proc_maps maps = {0};
	proc_maps_read((pid_t)prof_task_id(s->pid), &maps);
	const struct proc_code *code = proc_maps_find(&maps, old->start);
	bool copied = code && code->host_path && starts_with(code->host_path, old->module->path);
	proc_maps_destroy(&maps);
	return copied;
}

/* Tells the sources of a load. The kernel also reports a change of protection as a mapping, and
 * that is no load. */
static void note_load(struct perfclock *c, const struct space *s, const struct mapping *map)
{
	const struct mapping *old = space_find(s, map->start);
	if (old && old->module == map->module)
		return;
	const struct perf_process *process = perf_process(&c->processes, s->pid);
	struct load load = {map->module,
			    process->just_execed ? map->module->path : process->program,
			    map->offset, c->record_ns, (pid_t)prof_task_id(s->pid)};
	TELL_SOURCES(c->rec, on_load, &load);
}

static void identify(void *clock, const struct space *s, const struct perf_file *file,
		     struct mapping *map)
{
	struct perfclock *c = clock;
	map->module = files_module(&c->rec->files, (pid_t)prof_task_id(s->pid), file, map->start,
				   map->end);
	if (map->module) {
		note_load(c, s, map);
		return;
	}
	const struct mapping *ours =
		files_find_code(&c->rec->files, map->start, map->end, c->record_ns);
	const struct mapping *old = space_find(s, map->start);
	if (ours)
		*map = *ours;
	else if (*file->path && old && old->module->kind == MODULE_FILE &&
		 is_copied_text(c, s, &(struct mapping){map->start, .module = old->module}))
		map->end = map->start;
}

static struct thread *thread_of(struct perfclock *c, uint64_t key)
{
	return vec_item_for(c->threads, &c->thread_by_key, key, 0, (struct thread){.key = key});
}

/* A sample's stack in user code. Time in the kernel goes to the function that entered it; during
 * exec and exit there is none, and it goes to MARKER_SYSTEM. */
static stack_id user_stack(struct perfclock *c, struct perf_sample *s)
{
	struct snapshot snap;
	/* The kernel's chain is believed only as far as the copy of the stack bears it out. */
	s->chain.size = s->stack.size ? s->chain.size : 0;
	if (s->mode == PERF_RECORD_MISC_USER)
		return breakpoints_stack(&c->breakpoints, s);
	if (!perf_snapshot(s, OWN_MACHINE, &snap) ||
	    !space_find(perf_process(&c->processes, s->pid)->space, snap.pc))
		return recording_marker(c->rec, MARKER_SYSTEM);
	s->mode = PERF_RECORD_MISC_USER;
	s->ip = snap.pc;
	return breakpoints_stack(&c->breakpoints, s);
}

/* The kernel's copy of a stack stops at a page that has never been touched, as in a large array.
 * Reading such a page from outside gives it the shared page of zeros, and later copies go on. */
static void fill_stack_holes(const struct perfclock *c, const struct perf_sample *s)
{
	struct snapshot snap;
	size_t bytes = c->events.attr.sample_stack_user;
	if (s->stack.size + (size_t)getpagesize() > bytes || !perf_snapshot(s, OWN_MACHINE, &snap))
		return;
	void *copy = mem_zero(bytes, 1);
	proc_read_memory((pid_t)prof_task_id(s->tid), snapshot_stack_pointer(&snap), copy, bytes);
	free(copy);
}

static void take_sample(struct perfclock *c, const struct perf_record *r)
{
	struct perf_sample s;
	if (!perf_decode_sample(r, &c->events.layout, &s) || s.tid == PROF_NONE)
		return;
	s.pid = key_now(c, s.pid);
	s.tid = key_now(c, s.tid);
	struct thread *t = thread_of(c, s.tid);
	t->sampled_ns += s.period;
	t->in_kernel_ns += s.mode == PERF_RECORD_MISC_USER ? 0 : s.period;
	c->recent.sampled_ns += s.period;
	if (tasks_is_paused(&c->rec->tasks, s.pid, s.time))
		return;
	uint64_t cut = c->profile->lost[PROF_CUT_STACKS];
	t->stack = user_stack(c, &s);
	if (c->profile->lost[PROF_CUT_STACKS] != cut)
		fill_stack_holes(c, &s);
	t->context = perf_context(&c->processes, &s);
	if (c->events.attr.exclude_kernel && c->events.attr.sample_stack_user)
		entries_add(&t->entries, c->profile, t->stack, s.time);
	charge(c, t->stack, t->context, s.period);
}

/* As the kernel does, the exact total is split between user and system time by the samples. */
static void add_usage(struct perfclock *c, uint64_t pid, uint64_t total_ns, uint64_t system_ns,
		      uint64_t time_ns)
{
	struct thread *first = thread_of(c, pid);
	first->system_ns += system_ns;
	first->user_ns += total_ns - system_ns;
	struct task_facts *facts = tasks_facts(&c->rec->tasks, pid);
	if (c->events.attr.exclude_kernel)
		facts->hidden_ns = MAX(facts->hidden_ns, first->system_ns);
	facts->has_usage = first->born_ns;
	memset(&facts->usage, 0xFF, sizeof facts->usage);
	facts->usage.pid = pid;
	facts->usage.value[PROF_WALL_NS] = time_ns - MIN(first->born_ns, time_ns);
	facts->usage.value[PROF_USER_NS] = first->user_ns;
	facts->usage.value[PROF_SYSTEM_NS] = first->system_ns;
}

static void settle(struct perfclock *c, uint64_t pid, uint64_t tid, uint64_t total_ns,
		   uint64_t time_ns)
{
	struct thread *t = thread_of(c, tid), was = *t;
	t->sampled_ns = t->in_kernel_ns = t->total_ns = t->totals = t->stack = 0;
	t->entries = (struct entries){0};
	uint64_t period = MAX(c->profile->main.period, 1);
	c->ended_ns += total_ns;
	c->recent.brief += total_ns < period;
	c->recent.brief_ns += total_ns < period ? total_ns : 0;

	/* Only a part of a period is charged here. Whole periods that are missing were hidden in
	 * the kernel, lost, or stolen by a hypervisor, and output/accounting.c deals with those. */
	bool hidden = c->events.attr.exclude_kernel;
	uint64_t rest = total_ns - MIN(was.sampled_ns, total_ns);
	uint64_t tail = hidden ? rest % period : MIN(rest, period * c->events.cpus.n);
	double in_kernel = (double)was.in_kernel_ns / (double)MAX(was.sampled_ns, 1);
	add_usage(c, pid, total_ns, hidden ? rest - tail : (uint64_t)((double)total_ns * in_kernel),
		  time_ns);
	if (tasks_is_paused(&c->rec->tasks, pid, time_ns))
		return;
	if (was.stack && !(c->profile->flags & PROF_WAS_PAUSED)) {
		struct hidden_time all = {0, c->profile->contexts.at[was.context], rest - tail};
		all.who.cpu = PROF_NONE;
		entries_place(&was.entries, c->rec, all, time_ns - MIN(was.born_ns, time_ns));
	}
	/* Threads that take turns on a CPU can hand a part of a period to each other. */
	if (total_ns < was.sampled_ns) {
		c->carry_ns -= (int64_t)MIN(was.sampled_ns - total_ns, period);
	} else if (was.stack) {
		charge(c, was.stack, was.context, tail);
	} else {
		c->unsampled_ns += tail;
		struct perf_sample who = {.pid = pid, .tid = tid, .cpu = PROF_NONE};
		charge(c, recording_marker(c->rec, MARKER_UNSAMPLED),
		       perf_context(&c->processes, &who), tail);
	}
}

static void take_task_record(struct perfclock *c, const struct perf_record *r, uint64_t time_ns)
{
	struct cursor body = perf_body(r);
	uint64_t pid = cur_u32(&body), second = cur_u32(&body), born = cur_u32(&body);
	if (r->type == PERF_RECORD_FORK) {
		uint64_t key = tasks_born(&c->rec->tasks, born, time_ns);
		thread_of(c, key)->born_ns = time_ns;
	} else if (r->type == PERF_RECORD_EXIT) {
		thread_of(c, key_now(c, born))->exited_ns = time_ns;
		breakpoints_forget(&c->breakpoints, (pid_t)born);
	}
	perf_tasks_follow(&c->processes, r);
	if (r->type == PERF_RECORD_FORK)
		TELL_SOURCES(c->rec, on_birth, perf_process(&c->processes, key_now(c, pid))->space,
			     key_now(c, born));
	if (r->type == PERF_RECORD_FORK && pid != second) {
		c->rec->target->family.is_childless = false;
		repair_doubt(&c->repair, &c->processes, key_now(c, pid));
	}
	if (r->type == PERF_RECORD_MMAP2 &&
	    ++thread_of(c, key_now(c, pid))->mapped % CROWDED_MAPPINGS == 0)
		vec_push(c->crowded, (pid_t)pid);
}

static void take_record(void *receiver, const struct perf_record *r)
{
	struct perfclock *c = receiver;
	struct cursor body = perf_body(r);
	uint64_t time_ns = c->record_ns = perf_record_time(r, &c->events.layout);
	repair_advance(&c->repair, &c->processes, &c->rec->tasks, time_ns);
	if (r->type == PERF_RECORD_SAMPLE) {
		take_sample(c, r);
	} else if (r->type == PERF_RECORD_READ) {
		uint64_t pid = key_now(c, cur_u32(&body)), tid = key_now(c, cur_u32(&body));
		struct thread *t = thread_of(c, tid);
		t->total_ns += cur_u64(&body);
		if (tid == (uint64_t)c->events.pid && !c->events.attached)
			t->born_ns = c->rec->target->start_ns;
		if (++t->totals == c->events.totals_per_thread)
			settle(c, pid, tid, t->total_ns, time_ns);
	} else if (r->type == PERF_RECORD_LOST) {
		cur_u64(&body);
		profile_lose(c->profile, PROF_LOST_SAMPLES, cur_u64(&body));
	} else if (r->type == PERF_RECORD_THROTTLE) {
		c->throttled = true;
	} else {
		take_task_record(c, r, time_ns);
	}
}

/* ---- Keeping up with the command ---- */

/* Samples at the fast rate while brief threads use a sixteenth of the time, and a few periods in
 * all. They then get a few samples each. The fast period varies, so that those do not always fall
 * at the same points. */
static void review_rate(struct perfclock *c)
{
	uint64_t now_ns = monotonic_ns(), period = c->profile->main.period;
	struct recent_threads r = c->recent;
	bool many = r.brief_ns > 2 * period && r.brief_ns > r.sampled_ns / 16;
	if (many != c->events.is_fast && (many || now_ns > c->review_at_ns))
		events_hurry(&c->events, many);
	if (many) {
		uint64_t longest =
			MAX(MIN(r.brief_ns / r.brief / 3, period / 6), SHORTEST_PERIOD_NS);
		events_set_fast_period(&c->events, longest - now_ns % (longest / 3));
	}
	if (now_ns > c->review_at_ns) {
		c->review_at_ns = now_ns + REVIEW_NS;
		c->recent = (struct recent_threads){0};
	}
}

/* The target's processes: those known to be alive, which may have lost their parents, and all their
 * descendants in /proc. */
static pid_list living_processes(const struct perfclock *c)
{
	pid_list list = {0};
	vec_push(list, c->rec->target->pid);
	vec_each (m, c->rec->target->family.members)
		if (c->rec->target->was_running && m->pid != c->rec->target->pid)
			vec_push(list, m->pid);
	vec_each (process, c->processes.processes) {
		uint64_t key = process->space->pid;
		if (process->threads && process->space->mappings.n &&
		    key != (uint64_t)c->rec->target->pid)
			vec_push(list, (pid_t)prof_task_id(key));
	}
	proc_add_descendants(&list);
	return list;
}

static void follow_to_other_cpus(struct perfclock *c)
{
	uint64_t began_ns = monotonic_ns();
	if (c->events.all_watched || began_ns < c->follow_at_ns)
		return;
	pid_list processes = living_processes(c), threads = {0};
	vec_each (pid, processes)
		proc_add_threads(*pid, &threads);
	c->follow_at_ns = next_look_ns(began_ns, FOLLOW_EVERY_NS);
	if (events_follow(&c->events, &threads))
		repair_plan(&c->repair, &processes, c->followed_ns);
	c->followed_ns = began_ns;
	free(threads.at);
	free(processes.at);
}

static void take_from_kernel(struct perfclock *c)
{
	events_drain(&c->events, &c->queue);
	if (c->events.overflow_ns) {
		pid_list processes = living_processes(c);
		repair_plan(&c->repair, &processes, c->events.overflow_ns);
		free(processes.at);
		c->events.overflow_ns = 0;
		c->overflowed = true;
		c->rec->target->family.is_childless = false;
	}
}

static void take_round(struct perfclock *c)
{
	drainer_pause(c->drainer);
	take_from_kernel(c);
	follow_to_other_cpus(c);
	if (c->events.tasks_changed || c->events.is_fast || !c->events.all_watched || c->drainer)
		recording_stir(c->rec);
	c->events.tasks_changed = false;
	drainer_resume(c->drainer);
	c->rec->tasks.told_until_ns = c->queue.settled;
	perf_queue_round(&c->queue);
	/* A record made some time before this drain will have come by the next, even if no later
	 * record shows that. */
	c->queue.settled = MAX(c->queue.settled, monotonic_ns() - NS_PER_SECOND / 10);
	if (c->crowded.n)
		repair_plan(&c->repair, &c->crowded, 0);
	c->crowded.n = 0;
	if (c->events.has_fast)
		review_rate(c);
}

static void note_dumps(struct perfclock *c)
{
	vec_each (process, c->processes.processes)
		if (process->jit_dump)
			tasks_facts(&c->rec->tasks, process->space->pid)->jit_dump =
				process->jit_dump;
}

/* The queue holds records back for one round, to sort them, so it takes two to deliver them all. */
static void update(struct source *source)
{
	struct perfclock *c = (struct perfclock *)source;
	take_round(c);
	take_round(c);
	note_dumps(c);
}

/* A stack stays cut until its breakpoint is set, so those samples are not held back. But the record
 * of a patch's stubs must wait for the agent's note of them. */
static void drain(struct source *source)
{
	struct perfclock *c = (struct perfclock *)source;
	take_round(c);
	if (c->processes.finder && !c->rec->recipe->counting.calls)
		take_round(c);
}

static void renew(struct source *source)
{
	struct perfclock *c = (struct perfclock *)source;
	vec_keep_indexed(t, c->threads, &c->thread_by_key, t->key,
			 tasks_stays(&c->rec->tasks, t->key, NULL));
	vec_each (t, c->threads) {
		t->stack = 0;
		t->entries = (struct entries){0};
	}
	perf_tasks_sweep(&c->processes, tasks_stays, &c->rec->tasks);
	c->unsampled_ns = c->overflowed = c->throttled = 0;
}

/* The kernel reports no total for the thread that ends with the events that we opened. That total
 * is their count, which covers all threads, less those that have ended. The first thread starts
 * with them, but the kernel may exchange them with another's when the two take turns on a CPU. */
static void settle_holder(struct perfclock *c, uint64_t pid)
{
	const struct target *target = c->rec->target;
	struct tasks *tasks = &c->rec->tasks;
	struct thread *first = thread_of(c, pid), *holder = NULL;
	first->born_ns = tasks->outliving ? 0 : target->start_ns;
	size_t unsettled = 0;
	vec_each (t, c->threads)
		if (t->stack && t->exited_ns && !unsettled++)
			holder = t;
	uint64_t all_ns = events_total_ns(&c->events), rest_ns = all_ns - MIN(c->ended_ns, all_ns);
	if (first->stack) {
		settle(c, pid, pid, rest_ns, target->end_ns);
	} else if (unsettled == 1 && !tasks->outliving) {
		c->record_ns = holder->exited_ns; /* which dates the charge */
		settle(c, c->profile->contexts.at[holder->context].pid, holder->key, rest_ns,
		       holder->exited_ns);
	} else {
		tasks_facts(tasks, pid)->has_usage = false;
	}
}

static void stop(struct source *source)
{
	struct perfclock *c = (struct perfclock *)source;
	struct tasks *tasks = &c->rec->tasks;
	drainer_pause(c->drainer);
	take_from_kernel(c);
	drainer_resume(c->drainer);
	perf_queue_flush(&c->queue);
	tasks->told_until_ns = UINT64_MAX;
	note_dumps(c);
	if (!c->rec->target->has_usage)
		return;

	uint64_t pid = (uint64_t)c->events.pid;
	vec_each (process, c->processes.processes) {
		uint64_t key = process->space->pid;
		struct proc_status status;
		tasks->outliving += process->threads && key != pid &&
				    proc_status((pid_t)prof_task_id(key), &status) &&
				    status.state != 'Z';
	}
	settle_holder(c, pid);
}

static void explain(struct source *source, uint64_t missing_ns)
{
	struct perfclock *c = (struct perfclock *)source;
	const struct events *v = &c->events;
	struct profile *p = c->profile;
	const char *remedy = "raise kernel.perf_event_mlock_kb or ulimit -l";
	if (v->attr.sample_stack_user < c->rec->recipe->stack_bytes && p->lost[PROF_CUT_STACKS])
		profile_warn(p,
			     "only %" PRIu32
			     " bytes of each stack were copied, as the buffers of %zu "
			     "CPUs must fit in locked memory; %s",
			     v->attr.sample_stack_user, v->cpus.n, remedy);
	else if (v->cramped)
		profile_warn(p, "the buffers of %zu CPUs had only %zu KB of locked memory each; %s",
			     v->cpus.n, v->sample_bytes / 1024, remedy);
	if (c->overflowed)
		profile_warn(
			p, "records of mappings were lost, as they came faster than they could be "
			   "taken; names were recovered from /proc for processes that were still "
			   "running, and other samples are " MARKER_UNKNOWN);
	if (c->throttled && missing_ns)
		profile_warn(p,
			     "%.2f s is " MARKER_UNSAMPLED ": the kernel held sampling back, at "
			     "kernel.perf_event_max_sample_rate; try a lower rate with -F",
			     (double)missing_ns / 1e9);
	else if (missing_ns && !v->all_watched)
		profile_warn(p,
			     "%.2f s is " MARKER_UNSAMPLED
			     ": threads ran on CPUs outside the command's "
			     "first affinity before those were watched",
			     (double)missing_ns / 1e9);
	if (c->unsampled_ns > p->main.weight / 10 + 20 * p->main.period)
		profile_warn(p,
			     "%.2f s is " MARKER_UNSAMPLED
			     ": it was used by threads or processes too "
			     "brief for a sample; try a higher rate with -F",
			     (double)c->unsampled_ns / 1e9);
}

static void destroy(struct source *source)
{
	struct perfclock *c = (struct perfclock *)source;
	drainer_destroy(c->drainer);
	events_close(&c->events);
	repair_destroy(&c->repair);
	breakpoints_destroy(&c->breakpoints);
	perf_queue_destroy(&c->queue);
	perf_tasks_destroy(&c->processes);
	map_destroy(&c->thread_by_key);
	free_all(c->threads.at, c->crowded.at, c);
}

static struct source *open_clock(struct recording *rec, bool *for_memory, struct error *e)
{
	static const struct source_kind kind = {
		drain, NULL, update, renew, stop, explain, .destroy = destroy};
	struct profile *p = rec->profile;
	struct perfclock *c = mem_zero(1, sizeof *c);
	*c = (struct perfclock){{&kind, .fd = -1}, rec, p, .followed_ns = monotonic_ns()};
	c->processes = (struct perf_tasks){p,
					   OWN_MACHINE,
					   .max_chain = UINT64_MAX,
					   .monotonic = true,
					   .key_of = key_now,
					   .identify = identify,
					   .keeper = c};
	c->queue = (struct perf_queue){take_record, c, .big_endian = BYTE_ORDER == BIG_ENDIAN};
	struct target *t = rec->target;
	size_t running = t->was_running ? MAX(attach_count_threads(t), 1) : 0;
	if (!events_open(&c->events, rec->recipe, t->pid, running, for_memory, e)) {
		destroy(&c->source);
		return NULL;
	}
	breakpoints_begin(&c->breakpoints, &c->events, &c->processes);
	c->processes.finder = rec->recipe->stacks_go_on ? &c->breakpoints.finder : NULL;
	rec->tasks.births_told = true;
	t->family.is_childless = !running && c->events.all_watched;
	rec->tasks.kernel_hidden = c->events.attr.exclude_kernel;
	profile_measure(p, "", "seconds", NS_PER_SECOND, c->events.attr.sample_period, "perf");
	if (!running)
		tasks_born(&rec->tasks, (uint64_t)t->pid, 0);
	struct attachment a = {rec, &c->events, &c->processes, update, &c->source};
	if (running && !attach_all(&a, e)) {
		destroy(&c->source);
		return NULL;
	}
	c->drainer = rec->recipe->stack_bytes ? drainer_create(&c->events, &c->queue) : NULL;
	c->source.fd = c->drainer ? -1 : c->events.epoll_fd;
	return &c->source;
}

/* Where the kernel refuses, a command can be sampled by the timer clock instead. */
struct source *perfclock_create(struct recording *rec, struct error *e)
{
	bool for_memory = false;
	if (rec->target->was_running)
		return open_clock(rec, &for_memory, e);
	if (rec->recipe->clock == CLOCK_TIMER)
		return NULL;
	struct error refusal = {0};
	struct source *s = open_clock(rec, &for_memory, &refusal);
	if (!s && rec->recipe->clock == CLOCK_PERF)
		error_set(e, STATUS_CANNOT, "%s; --clock=timer needs no privilege", refusal.text);
	else if (for_memory)
		profile_warn(rec->profile, "%s; the timer clock is used instead", refusal.text);
	return s;
}
