/* The source of waits: looks at each thread at random moments, within a small share of a CPU. A
 * thread that has not run since the last look is still where it was, so it costs one read. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/source/waits/estimate.h"
#include "util/progress.h"

enum {
	LOOK_EVERY_NS = 2000000,
	/* Looking takes one part in so many of a CPU; less where most of it finds threads idle. */
	LOOK_SHARE = 20,
	IDLE_LOOK_SHARE = 160,
	LONGEST_GAP_NS = 50000000,
	DORMANT_AFTER_NS = 100000000,
	SHORT_TURN_NS = 300000,
	FEW_THREADS = 64, /* with more, each keeps only its schedstat open */
	MANY_THREADS = 200,
	DORMANT_LOOKS = 12, /* how many dormant threads each look checks; they take turns */
};

struct thread {
	pid_t pid, tid;
	struct thread_files files;
	uint64_t met_ns, moved_ns;
	struct estimate estimate;
	struct habits habits;
	bool has_switches; /* the estimate has their numbers, which are dear to read */
	bool gone;
};

struct waits {
	struct source source;
	struct recording *rec;
	struct inspector inspector;
	VEC(struct thread) threads;
	struct map by_tid; /* 1 + index */
	size_t next_dormant;
	uint64_t looked_ns, cost_ns;
	int trouble; /* the errno with which a thread could not be watched */
	bool stopped;
};

static void open_details(struct thread *t)
{
	if (t->files.status < 0)
		t->files.status = proc_open(t->tid, "status");
	if (t->files.syscall < 0) {
		t->files.syscall = proc_open(t->tid, "syscall");
		t->files.refusal = errno;
	}
}

static void close_details(struct thread *t)
{
	fd_close(&t->files.status);
	fd_close(&t->files.syscall);
}

static void thread_destroy(struct thread *t)
{
	estimate_destroy(&t->estimate);
	close_details(t);
	close(t->files.schedule);
}

/* Starts to watch a thread, unless it is known. If it is new since the last look, its birth is put
 * midway in the time in which that can have been. */
static void on_thread(struct source *source, pid_t pid, pid_t tid)
{
	struct waits *w = (struct waits *)source;
	if (map_get(&w->by_tid, (uint64_t)tid, 0))
		return;
	struct thread t = {pid,
			   tid,
			   {open(PROC_PATH("%d/task/%d/schedstat", pid, tid), O_RDONLY | O_CLOEXEC),
			    -1, .syscall = -1},
			   .met_ns = monotonic_ns()};
	if (t.files.schedule < 0) {
		w->trouble = kill(tid, 0) == 0 ? errno : w->trouble;
		return;
	}
	struct estimate *e = &t.estimate;
	*e = (struct estimate){w->rec, .looked_ns = t.moved_ns = t.met_ns};
	proc_read_schedule(t.files.schedule, &e->schedule);
	uint64_t gap_ns = w->looked_ns ? t.met_ns - w->looked_ns : 0;
	uint64_t busy_ns = e->schedule.run_ns + e->schedule.queued_ns;
	if (busy_ns < gap_ns) {
		e->looked_ns -= (busy_ns + gap_ns) / 2;
		e->schedule = (struct schedule){0};
		t.has_switches = true;
	}
	vec_push(w->threads, t);
	*map_slot(&w->by_tid, (uint64_t)tid, 0) = (uint32_t)w->threads.n;
}

/* ---- Looking ---- */

static uint64_t key_of(const struct waits *w, const struct thread *t, pid_t id)
{
	return tasks_key(&w->rec->tasks, (uint64_t)id, t->met_ns);
}

/* A thread's birth may be reported only after it was first seen, so its keys are looked up each
 * time. */
static struct estimate *estimate_of(const struct waits *w, struct thread *t)
{
	t->estimate.who =
		(struct context){key_of(w, t, t->pid), key_of(w, t, t->tid), .cpu = PROF_NONE};
	return &t->estimate;
}

/* Time in a CPU's queue is charged to the place of the thread's next sample of CPU time. */
static void on_charge(struct source *source, const struct charge *c)
{
	struct waits *w = (struct waits *)source;
	struct context who = w->rec->profile->contexts.at[c->context];
	uint32_t found = c->measure == MEASURE_MAIN && c->cost.samples
				 ? map_get(&w->by_tid, prof_task_id(who.tid), 0)
				 : 0;
	if (found)
		estimate_add_sample(estimate_of(w, &w->threads.at[found - 1]), c->time_ns,
				    c->cost.weight,
				    (struct wait_place){c->stack, .program = who.program});
}

static void name(struct waits *w, const struct thread *t)
{
	struct profile *p = w->rec->profile;
	struct proc_status status;
	uint64_t key = key_of(w, t, t->tid);
	if ((w->rec->tasks.births_told && *profile_thread_name(p, key)) ||
	    !proc_status(t->tid, &status))
		return;
	profile_name_thread(p, key, status.name);
	if (t->tid == t->pid)
		profile_name_process(p, key, status.name);
}

static void look_at(struct waits *w, struct thread *t)
{
	struct estimate *e = estimate_of(w, t);
	struct schedule now = e->schedule;
	t->gone = !proc_read_schedule(t->files.schedule, &now);
	uint64_t now_ns = monotonic_ns();
	if (tasks_is_paused_now(&w->rec->tasks, (uint64_t)t->pid)) {
		open_details(t);
		proc_read_switches(t->files.status, &now);
		estimate_skip(e, now_ns, now);
	} else if (estimate_is_still(e, &now)) {
		/* A thread that has ended is taken to have done so midway through the gap. */
		estimate_add_still(e, now_ns - (t->gone ? (now_ns - e->looked_ns) / 2 : 0));
	} else if (!t->gone) {
		open_details(t);
		struct look look = {e->who.pid,
				    t->tid,
				    t->files,
				    &t->habits,
				    estimate_lacks_sightings(e),
				    e->last_waited,
				    now,
				    .time_ns = now_ns};
		struct wait_place place = look_for_wait(&w->inspector, &look);
		if (!t->has_switches) {
			e->schedule.waits = look.schedule.waits;
			e->schedule.preemptions = look.schedule.preemptions;
			t->has_switches = true;
		}
		if (place.stack && place.stack != e->last_place.stack)
			name(w, t);
		estimate_add_look(e, look.time_ns, look.schedule, place);
		t->moved_ns = look.time_ns;
	}
	if (w->threads.n > FEW_THREADS)
		close_details(t);
}

static void drop_gone(struct waits *w)
{
	for (size_t i = w->threads.n; i-- > 0;) {
		struct thread *t = &w->threads.at[i];
		if (!t->gone)
			continue;
		estimate_finish(&t->estimate);
		thread_destroy(t);
		map_remove(&w->by_tid, (uint64_t)t->tid, 0);
		*t = w->threads.at[--w->threads.n];
		if (i < w->threads.n)
			*map_slot(&w->by_tid, (uint64_t)t->tid, 0) = (uint32_t)i + 1;
	}
}

/* ---- The source ---- */

/* On a busy machine a look comes late, and tends to come when the thread has just left the CPU.
 * From Linux 6.12, a task that asks for short turns gets them sooner. 0 restores the usual length,
 * which matters because a command that is started later would inherit it. A seccomp filter may
 * answer the call by killing. */
static void ask_for_turns_of(uint64_t ns)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t turn_ns, deadline_ns, period_ns;
	} how = {0};
	if (prctl(PR_GET_SECCOMP) > 0 || syscall(SYS_sched_getattr, 0, &how, sizeof how, 0) != 0 ||
	    how.policy != SCHED_OTHER)
		return;
	how.turn_ns = ns;
	syscall(SYS_sched_setattr, 0, &how, 0);
}

static void look(struct source *source)
{
	struct waits *w = (struct waits *)source;
	if (!w->looked_ns)
		ask_for_turns_of(SHORT_TURN_NS);
	recording_stir(w->rec);
	family_look(&w->rec->target->family);
	uint64_t began_ns = own_cpu_ns(), now_ns = w->looked_ns = monotonic_ns();
	size_t n = w->threads.n, first = w->next_dormant, left = DORMANT_LOOKS;
	for (size_t i = 0; i < n; i++) {
		struct thread *t = &w->threads.at[(first + i) % n];
		bool dormant = t->estimate.place.stack && t->moved_ns + DORMANT_AFTER_NS < now_ns;
		if (dormant && !left)
			continue;
		if (dormant && !--left)
			w->next_dormant = first + i + 1;
		look_at(w, t);
	}
	drop_gone(w);
	/* The cost is capped, so that one look that had to load a library's names does not delay
	 * the next. */
	uint64_t cost_ns =
		MIN(own_cpu_ns() - began_ns, 4 * w->cost_ns + LOOK_EVERY_NS / LOOK_SHARE);
	w->cost_ns = (7 * w->cost_ns + cost_ns) / 8;
	uint64_t gap_ns =
		MIN(MAX(w->cost_ns * (n > MANY_THREADS && !left ? IDLE_LOOK_SHARE : LOOK_SHARE),
			LOOK_EVERY_NS),
		    MAX(w->cost_ns * 8, LONGEST_GAP_NS));
	source->look_at_ns = monotonic_ns() + gap_ns / 2 + (uint64_t)random() % gap_ns;
}

static void update(struct source *source)
{
	struct waits *w = (struct waits *)source;
	if (w->stopped || !w->looked_ns)
		return;
	vec_each (t, w->threads) {
		look_at(w, t);
		estimate_update(&t->estimate);
	}
	drop_gone(w);
}

static void stop(struct source *source)
{
	struct waits *w = (struct waits *)source;
	update(source);
	vec_each (t, w->threads)
		estimate_finish(&t->estimate);
	w->stopped = true;
	ask_for_turns_of(0);
}

static void renew(struct source *source)
{
	struct waits *w = (struct waits *)source;
	inspector_renew(&w->inspector);
	vec_each (t, w->threads) {
		estimate_renew(&t->estimate);
		t->habits = (struct habits){0};
		/* The time that attaching took is not recorded. */
		struct schedule now = {0};
		if (!w->looked_ns && proc_read_schedule(t->files.schedule, &now))
			estimate_skip(&t->estimate, monotonic_ns(), now);
	}
	source->look_at_ns = 0;
}

static void explain(struct source *source, uint64_t missing_ns)
{
	(void)missing_ns;
	struct waits *w = (struct waits *)source;
	if (w->inspector.refusal)
		profile_warn(w->rec->profile,
			     "some waits are " MARKER_UNKNOWN
			     ": a thread cannot be inspected: %s; that needs "
			     "CAP_SYS_PTRACE, or kernel.yama.ptrace_scope=0 and the same user",
			     strerror(w->inspector.refusal));
	if (w->trouble)
		profile_warn(w->rec->profile, "the waits of some threads are missing: %s",
			     strerror(w->trouble));
}

static void destroy(struct source *source)
{
	struct waits *w = (struct waits *)source;
	vec_each (t, w->threads)
		thread_destroy(t);
	inspector_destroy(&w->inspector);
	map_destroy(&w->by_tid);
	free(w->threads.at);
	free(w);
}

struct source *waits_create(struct recording *rec, struct error *e)
{
	static const struct source_kind kind = {.look = look,
						.update = update,
						.renew = renew,
						.stop = stop,
						.explain = explain,
						.destroy = destroy,
						.on_charge = on_charge,
						.on_thread = on_thread};
	if (!rec->recipe->waits)
		return NULL;
	char text[96];
	if (!proc_read_text(getpid(), "schedstat", text, sizeof text)) {
		error_set(
			e, STATUS_CANNOT,
			"--wall needs /proc/PID/schedstat, which this kernel lacks (CONFIG_SCHED_INFO)");
		return NULL;
	}
	struct waits *w = mem_zero(1, sizeof *w);
	*w = (struct waits){{&kind, .fd = -1}, .rec = rec};
	inspector_begin(&w->inspector, rec);
	profile_mark(rec->profile, PROF_HAS_WAITS);
	return &w->source;
}
