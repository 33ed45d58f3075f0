/* The source of waits. The scheduler's figures say exactly how long each thread has run and has
 * queued for a CPU; the rest of the time it was blocked, and looks at random moments say where.
 * A thread that has not run since the last look is still where it was, so it costs one read. */
#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "record/waits/waits.h"
#include "util/progress.h"

enum {
	LOOK_EVERY_NS = 2000000,
	/* Looking takes one part in so many of a CPU; less where most of it finds threads idle. */
	LOOK_SHARE = 30,
	IDLE_LOOK_SHARE = 160,
	LONGEST_GAP_NS = 50000000,
	DORMANT_AFTER_NS = 100000000,
	BRIEF_RUN_NS = 500000,
	MANY_THREADS = 200,
	DORMANT_LOOKS = 12, /* each time; they take turns */
};

struct schedule {
	uint64_t run_ns, queued_ns, turns;
};

struct thread {
	pid_t pid, tid;
	int fd; /* its schedstat */
	uint64_t met_ns, looked_ns, moved_ns;
	struct schedule schedule;
	struct spot spot;        /* at the last look */
	struct spot last_spot;   /* the last that it was blocked at */
	int64_t blocked_ns;      /* not yet charged; the figures of a running thread lag */
	uint64_t queued_ns;      /* not yet charged: it goes to its next sample */
	struct spot last_sample; /* where it last ran */
	bool gone;
};

struct waits {
	struct source source;
	struct scene *scene;
	struct spotter spotter;
	VEC(struct thread) threads;
	struct map by_tid; /* 1 + index */
	size_t next_dormant;
	uint64_t looked_ns, cost_ns;
	int trouble; /* the errno with which a thread could not be watched */
	bool stopped;
};

static bool read_schedule(int fd, struct schedule *s)
{
	char text[96], *at = text;
	ssize_t n = pread(fd, text, sizeof text - 1, 0);
	text[MAX(n, 0)] = '\0';
	s->run_ns = strtoull(at, &at, 10);
	s->queued_ns = strtoull(at, &at, 10);
	s->turns = strtoull(at, &at, 10);
	return n > 0;
}

/* A new thread was born at some time since the last look. */
static void meet(void *listener, pid_t pid, pid_t tid)
{
	struct waits *w = listener;
	if (map_get(&w->by_tid, (uint64_t)tid, 0))
		return;
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/task/%d/schedstat", pid, tid);
	struct thread t = {pid, tid, open(path, O_RDONLY | O_CLOEXEC), .met_ns = monotonic_ns()};
	if (t.fd < 0) {
		w->trouble = kill(tid, 0) == 0 ? errno : w->trouble;
		return;
	}
	read_schedule(t.fd, &t.schedule);
	t.looked_ns = t.moved_ns = t.met_ns;
	uint64_t age_ns = w->looked_ns ? (t.met_ns - w->looked_ns) / 2 : 0;
	t.blocked_ns = (int64_t)(age_ns - MIN(t.schedule.run_ns + t.schedule.queued_ns, age_ns));
	vec_push(w->threads, t);
	*map_slot(&w->by_tid, (uint64_t)tid, 0) = (uint32_t)w->threads.n;
}

/* ---- Charging ---- */

static uint64_t key_of(const struct waits *w, const struct thread *t, pid_t id)
{
	return tasks_key(&w->scene->tasks, (uint64_t)id, t->met_ns);
}

static void charge(struct waits *w, const struct thread *t, struct spot spot, uint64_t ns,
		   uint64_t samples)
{
	struct profile *p = w->scene->profile;
	struct context who = {key_of(w, t, t->pid), key_of(w, t, t->tid), PROF_NONE, spot.state,
			      spot.program};
	if (!ns || tasks_was_paused(&w->scene->tasks, who.pid))
		return;
	profile_add_wait(p, spot.stack, profile_context(p, who),
			 (struct cost){ns, .samples = samples});
}

static void charge_blocked(struct waits *w, struct thread *t, struct spot spot, int64_t ns,
			   uint64_t samples)
{
	ns = MAX(MIN(ns, t->blocked_ns), 0);
	t->blocked_ns -= ns;
	charge(w, t, spot, (uint64_t)ns, samples);
}

static void charge_queued(struct waits *w, struct thread *t, struct spot spot)
{
	if (!spot.stack)
		return;
	spot.state = STATE_QUEUED;
	charge(w, t, spot, t->queued_ns, 1);
	t->queued_ns = 0;
}

/* Where a thread ran is where it had been kept from running. */
static void take_sample(void *listener, stack_id stack, const struct context *who)
{
	struct waits *w = listener;
	uint32_t found = map_get(&w->by_tid, prof_task_id(who->tid), 0);
	if (!found)
		return;
	struct thread *t = &w->threads.at[found - 1];
	t->last_sample = (struct spot){stack, .program = who->program};
	charge_queued(w, t, t->last_sample);
}

/* Between two looks it may have moved at any time, so each of the two spots gets half. */
static void share_out(struct waits *w, struct thread *t, struct spot now, uint64_t gap_ns,
		      uint64_t ran_ns)
{
	if (t->spot.stack)
		charge_blocked(w, t, t->spot, now.stack ? t->blocked_ns / 2 : (int64_t)gap_ns / 2,
			       0);
	if (!now.stack)
		return;
	charge_blocked(w, t, now, t->blocked_ns, 1);
	/* One that did little more than wake was queued on its way out of a wait. */
	bool worked = !t->spot.stack || ran_ns > BRIEF_RUN_NS;
	charge_queued(w, t, worked && t->last_sample.stack ? t->last_sample : now);
	t->last_spot = now;
}

static void name(struct waits *w, const struct thread *t)
{
	struct profile *p = w->scene->profile;
	struct proc_status status;
	uint64_t key = key_of(w, t, t->tid);
	if ((w->scene->tasks.births_told && *profile_thread_name(p, key)) ||
	    !proc_status(t->tid, &status))
		return;
	profile_name_thread(p, key, status.name);
	if (t->tid == t->pid)
		profile_name_process(p, key, status.name);
}

static void look_at(struct waits *w, struct thread *t)
{
	struct schedule now, after;
	uint64_t now_ns = monotonic_ns(), gap_ns = now_ns - t->looked_ns;
	t->looked_ns = now_ns;
	t->gone = !read_schedule(t->fd, &now);
	if (t->gone) {
		t->blocked_ns += t->spot.stack ? (int64_t)gap_ns / 2 : 0;
		return;
	}
	uint64_t queued_ns = now.queued_ns - t->schedule.queued_ns;
	t->blocked_ns += (int64_t)(gap_ns - (now.run_ns - t->schedule.run_ns) - queued_ns);
	t->queued_ns += queued_ns;
	if (t->spot.stack && memcmp(&now, &t->schedule, sizeof now) == 0) {
		charge_blocked(w, t, t->spot, t->blocked_ns, 1);
		return;
	}
	struct spot spot = spotter_find(&w->spotter, key_of(w, t, t->pid), t->tid);
	/* If it has run meanwhile, the copy of its stack is not to be trusted. */
	if (spot.stack && (!read_schedule(t->fd, &after) || after.turns != now.turns))
		spot.stack = 0;
	if (spot.stack && spot.stack != t->last_spot.stack)
		name(w, t);
	share_out(w, t, spot, gap_ns, now.run_ns - t->schedule.run_ns);
	t->spot = spot;
	t->schedule = now;
	t->moved_ns = now_ns;
}

/* What is left of a thread that has ended goes to where it was last seen. One that was not seen
 * blocked has nothing left but what a hypervisor took, or is a zombie. */
static void settle(struct waits *w, struct thread *t)
{
	if (t->spot.stack)
		charge_blocked(w, t, t->spot, t->blocked_ns, 0);
	charge_queued(w, t, t->last_sample.stack ? t->last_sample : t->last_spot);
}

static void drop_gone(struct waits *w)
{
	for (size_t i = w->threads.n; i-- > 0;) {
		struct thread *t = &w->threads.at[i];
		if (!t->gone)
			continue;
		settle(w, t);
		close(t->fd);
		*map_slot(&w->by_tid, (uint64_t)t->tid, 0) = 0;
		*t = w->threads.at[--w->threads.n];
		if (i < w->threads.n)
			*map_slot(&w->by_tid, (uint64_t)t->tid, 0) = (uint32_t)i + 1;
	}
}

/* ---- The source ---- */

static uint64_t own_cpu_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return timespec_ns(now);
}

static void look(struct source *source)
{
	struct waits *w = (struct waits *)source;
	family_look(&w->scene->target->family);
	uint64_t began_ns = own_cpu_ns(), now_ns = w->looked_ns = monotonic_ns();
	size_t n = w->threads.n, first = w->next_dormant, left = DORMANT_LOOKS;
	for (size_t i = 0; i < n; i++) {
		struct thread *t = &w->threads.at[(first + i) % n];
		bool dormant = t->spot.stack && t->moved_ns + DORMANT_AFTER_NS < now_ns;
		if (dormant && !left)
			continue;
		if (dormant && !--left)
			w->next_dormant = first + i + 1;
		look_at(w, t);
	}
	drop_gone(w);
	/* One look that had to load a library's names must not make a gap. */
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
	vec_each (t, w->threads)
		look_at(w, t);
	drop_gone(w);
}

static void stop(struct source *source)
{
	struct waits *w = (struct waits *)source;
	update(source);
	vec_each (t, w->threads)
		settle(w, t);
	w->stopped = true;
}

static bool is_watched(void *waits, uint64_t tid, uint32_t *index)
{
	(void)waits, (void)tid;
	return *index;
}

static void renew(struct source *source)
{
	struct waits *w = (struct waits *)source;
	spotter_renew(&w->spotter);
	map_keep(&w->by_tid, is_watched, w);
	vec_each (t, w->threads) {
		t->spot = t->last_spot = t->last_sample = (struct spot){0};
		t->blocked_ns = MIN(t->blocked_ns, LOOK_EVERY_NS);
	}
	source->look_at_ns = 0;
}

static void explain(struct source *source, uint64_t missing_ns)
{
	(void)missing_ns;
	struct waits *w = (struct waits *)source;
	if (w->spotter.refusal)
		profile_warn(w->scene->profile,
			     "some waits are " MARKER_UNKNOWN ": /proc/PID/syscall: %s; that needs "
			     "CAP_SYS_PTRACE, or kernel.yama.ptrace_scope=0 and the same user",
			     strerror(w->spotter.refusal));
	if (w->trouble)
		profile_warn(w->scene->profile, "the waits of some threads are missing: %s",
			     strerror(w->trouble));
}

static void destroy(struct source *source)
{
	struct waits *w = (struct waits *)source;
	w->scene->target->family.meet = NULL;
	w->scene->on_sample = NULL;
	vec_each (t, w->threads)
		close(t->fd);
	spotter_destroy(&w->spotter);
	map_destroy(&w->by_tid);
	free(w->threads.at);
	free(w);
}

struct source *waits_create(struct scene *scene, struct error *e)
{
	static const struct source_kind kind = {.look = look,
						.update = update,
						.renew = renew,
						.stop = stop,
						.explain = explain,
						.destroy = destroy};
	char text[96];
	if (!proc_read_text(getpid(), "schedstat", text, sizeof text)) {
		error_set(
			e, STATUS_CANNOT,
			"--wall needs /proc/PID/schedstat, which this kernel lacks (CONFIG_SCHED_INFO)");
		return NULL;
	}
	struct waits *w = mem_zero(1, sizeof *w);
	*w = (struct waits){{&kind, .fd = -1}, .scene = scene};
	spotter_begin(&w->spotter, scene);
	profile_mark(scene->profile, PROF_HAS_WAITS);
	scene->on_sample = take_sample;
	struct family *family = &scene->target->family;
	scene->listener = family->listener = w;
	family->meet = meet;
	family_scan(family);
	return &w->source;
}
