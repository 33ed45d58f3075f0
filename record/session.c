/* One recording, from starting the command to putting its profile in place. */
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "read/jit/jit.h"
#include "record/record.h"
#include "record/shared.h"
#include "util/progress.h"
#include "write/write.h"

enum {
	DRAIN_MS = 20,
	FIRST_SAVE_NS = 250000000,
	SAVE_EVERY_NS = 500000000,
	SAVE_COST_RATIO = 100, /* saving takes at most a hundredth of the time */
};

struct session {
	const struct plan *plan;
	const char *output;
	char *partial; /* where the profile so far is kept, or NULL */
	bool has_partial, warned_of_saving;
	struct profile *profile;
	struct guests *guests;
	struct perfclock *perf; /* NULL with the timer clock */
	struct child child;
	uint64_t start_unix_ns;
};

static bool choose_clock(struct session *s, struct error *e)
{
	const struct plan *plan = s->plan;
	struct error refusal = {0};
	if (plan->clock != CLOCK_TIMER)
		s->perf = perfclock_create(s->profile, plan, s->guests, s->child.pid, &refusal);
	if (s->perf)
		return true;
	if (plan->clock == CLOCK_PERF)
		return fail(e, STATUS_CANNOT, "%s; --clock=timer needs no privilege", refusal.text);
	uint64_t period_ns = guests_use_timer(s->guests, plan->hz);
	if (plan->hz && period_ns > NS_PER_SECOND / plan->hz * 5 / 4)
		say("warning: the timer clock delivers %" PRIu64
		    " samples a second here, not %" PRIu64,
		    (uint64_t)(NS_PER_SECOND / period_ns), plan->hz);
	return profile_measure(s->profile, s->output, "seconds", NS_PER_SECOND, period_ns, "timer");
}

static void drain(struct session *s, bool last)
{
	guests_drain(s->guests);
	if (s->perf)
		perfclock_drain(s->perf, last);
	else
		while (guests_next_pause(s->guests, UINT64_MAX, &(struct pause){0}))
			;
}

static bool save(struct session *s, const char *path, bool is_private, struct error *e)
{
	struct outfile out;
	if (!outfile_open(&out, path, e))
		return false;
	out.is_private = is_private;
	profile_finish(s->profile);
	write_monout(out.stream, s->profile, true);
	return outfile_commit(&out, e);
}

/* A whole profile, so that nothing special is needed to read it if prof-record is killed. */
static void save_partial(struct session *s)
{
	struct profile *p = s->profile;
	guests_harvest(s->guests);
	if (!s->partial)
		return;
	struct error why = {0};
	vec_push(p->warnings, "this recording was not finished: it lacks its last moments");
	size_t note = p->warnings.n - 1;
	bool saved = save(s, s->partial, true, &why);
	memmove(p->warnings.at + note, p->warnings.at + note + 1,
		(--p->warnings.n - note) * sizeof(char *));
	s->has_partial |= saved;
	if (!saved && !s->warned_of_saving)
		say("warning: %s; the command carries on, and its profile is kept in memory",
		    why.text);
	s->warned_of_saving |= !saved;
}

static void watch(struct session *s, struct signals *signals)
{
	struct pollfd fds[] = {{signals->fd, POLLIN, 0},
			       {s->perf ? perfclock_fd(s->perf) : -1, POLLIN, 0}};
	uint64_t save_at_ns = monotonic_ns() + FIRST_SAVE_NS;
	/* The first looks come sooner, so that even a brief program's files are seen in time. */
	for (int wait_ms = 1; !s->child.ended; wait_ms = MIN(wait_ms + 1, DRAIN_MS)) {
		poll(fds, COUNT_OF(fds), wait_ms);
		child_tend(&s->child, signals);
		drain(s, s->child.ended);
		uint64_t now_ns = monotonic_ns();
		if (now_ns < save_at_ns || s->child.ended)
			continue;
		save_partial(s);
		save_at_ns = monotonic_ns() +
			     MAX(SAVE_EVERY_NS, (monotonic_ns() - now_ns) * SAVE_COST_RATIO);
	}
	guests_harvest(s->guests);
}

/* ---- Closing the books ---- */

/* wait4's figures cover the command and every descendant that was waited for. */
static ProfUsage add_whole_usage(struct session *s)
{
	struct profile *p = s->profile;
	uint64_t pid = (uint64_t)s->child.pid;
	bool alone = true;
	vec_each (u, p->usage)
		alone &= u->of.pid == pid;
	vec_each (c, p->contexts)
		alone &= c->pid == pid || c->pid == PROF_NONE;
	if (alone)
		p->usage.n = 0;
	ProfUsage whole = usage_from_rusage(alone ? pid : PROF_NONE,
					    s->child.end_ns - s->child.start_ns, &s->child.usage);
	profile_add_usage(p, &whole, alone ? profile_process_name(p, pid) : "");
	struct usage added = p->usage.at[p->usage.n - 1];
	memmove(p->usage.at + 1, p->usage.at, (p->usage.n - 1) * sizeof added);
	p->usage.at[0] = added;
	return whole;
}

/* No clock sees a process being built or torn down, and perf may not show the kernel at all. */
static void add_hidden_system_time(struct session *s, const ProfUsage *whole)
{
	struct profile *p = s->profile;
	uint64_t system_ns = whole->value[PROF_SYSTEM_NS],
		 used_ns = whole->value[PROF_USER_NS] + system_ns;
	uint64_t known_ns = p->weight + p->lost[PROF_LOST_SAMPLES] * p->period;
	if (known_ns >= used_ns || (p->flags & PROF_WAS_PAUSED) || !p->weight)
		return;
	uint64_t periods = MIN(used_ns - known_ns, system_ns) / p->period,
		 pid = (uint64_t)s->child.pid;
	struct context who = {whole->pid, whole->pid == pid ? pid : PROF_NONE, PROF_NONE, NULL};
	if (periods)
		profile_add(p, profile_push(p, 0, profile_marker(p, MARKER_SYSTEM)),
			    profile_context(p, who),
			    (struct cost){periods * p->period, .samples = periods});
}

static void name_generated_code(struct session *s)
{
	struct profile *p = s->profile;
	for (size_t i = 0; i < p->modules.n; i++) {
		uint64_t pid = p->modules.at[i]->pid;
		if (p->modules.at[i]->kind != MODULE_ANONYMOUS || pid == PROF_NONE)
			continue;
		const char *dump = s->perf ? perfclock_jit_dump(s->perf, pid) : NULL;
		/* Without the perf clock no mapping tells where a dump is: node's is where it ran.
		 */
		const char *here = arena_printf(&p->arena, "jit-%" PRIu64 ".dump", pid);
		jit_find_side_files(p, pid, dump ? dump : here, s->start_unix_ns);
	}
	jit_apply(p);
}

static void warn_of_gaps(struct session *s)
{
	struct profile *p = s->profile;
	if (!s->perf && !guests_seen(s->guests))
		profile_warn(
			p,
			"the profile is empty: the timer clock needs libprof, which cannot be "
			"loaded into a static or set-uid program; use --clock=perf or link libprof.a");
	else if (!p->weight && !p->arcs.n && (p->flags & PROF_WAS_PAUSED))
		profile_warn(p, "the profile is empty: the program turned profiling off");
	else if (!p->weight && !p->arcs.n)
		profile_warn(p,
			     "the profile is empty: the command used %.1f ms of CPU time, with a "
			     "sample due every %.1f ms, and has no code built with -p",
			     (double)profile_used_ns(p) / 1e6, (double)p->period / 1e6);
	profile_check_coverage(p);
	if (p->lost[PROF_LOST_SAMPLES])
		profile_warn(p, "%" PRIu64 " samples were lost; try a lower rate with -F",
			     p->lost[PROF_LOST_SAMPLES]);
	if (p->lost[PROF_LOST_CALLS])
		profile_warn(p, "%" PRIu64 " calls were not counted, for want of memory",
			     p->lost[PROF_LOST_CALLS]);
	if (guests_running(s->guests))
		profile_warn(
			p,
			"%zu of the command's processes outlived it, and are recorded only until it ended",
			guests_running(s->guests));
}

static bool conclude(struct session *s, struct error *e)
{
	ProfUsage whole = add_whole_usage(s);
	add_hidden_system_time(s, &whole);
	name_generated_code(s);
	warn_of_gaps(s);
	bool saved = !profile_failed(s->profile) && save(s, s->output, false, e);
	vec_each (warning, s->profile->warnings)
		say("warning: %s", *warning);
	if (saved && s->has_partial)
		unlink(s->partial);
	else if (s->has_partial)
		say("the profile as last saved is in %s", s->partial);
	return saved;
}

/* ---- Setting up ---- */

/* Better to fail now than after an hour's run. A device or a pipe is opened only once. */
static bool prepare_output(struct session *s, struct error *e)
{
	struct stat st;
	if (stat(s->output, &st) == 0 && !S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode))
		return true;
	struct outfile trial;
	if (!outfile_open(&trial, s->output, e))
		return false;
	outfile_discard(&trial);
	s->partial = mem_printf("%s.partial", s->output);
	return true;
}

static void describe(struct session *s, char *const *argv)
{
	enum { MAX_COMMAND_BYTES = 4096 };
	struct profile *p = s->profile;
	char command[MAX_COMMAND_BYTES] = "";
	for (size_t used = 0; *argv && used + 1 < sizeof command; used = strlen(command))
		snprintf(command + used, sizeof command - used, "%s%s", used ? " " : "", *argv++);
	p->command = profile_string(p, command);
	if (s->plan->stack_bytes)
		p->flags |= PROF_HAS_STACKS;
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	s->start_unix_ns = (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
	p->boot_unix_ns = s->start_unix_ns - monotonic_ns();
}

static struct outcome run(struct session *s, char *const *argv, struct signals *signals,
			  struct error *e)
{
	const struct outcome trouble = {.status = EXIT_TROUBLE};
	if (!prepare_output(s, e) || !(s->guests = guests_create(s->profile, s->plan, e)) ||
	    !child_create(&s->child, argv, s->plan->library, guests_variable(s->guests), signals,
			  e))
		return trouble;
	if (!choose_clock(s, e)) {
		child_abandon(&s->child);
		return trouble;
	}
	describe(s, argv);
	if (!child_start(&s->child, argv[0], e))
		return (struct outcome){.status = s->child.status};
	watch(s, signals);
	bool written = conclude(s, e);
	return (struct outcome){s->child.status || written ? s->child.status : EXIT_TROUBLE,
				written, s->child.killed};
}

struct outcome record_once(const struct plan *plan, char *const *argv, const char *output,
			   struct signals *signals)
{
	struct error e = {0};
	const struct settings settings = {.live = true, .exact_addresses = true};
	struct session s = {plan, output, .profile = profile_create(&settings, RULES_NATIVE, &e)};
	struct outcome outcome = run(&s, argv, signals, &e);
	if (e.status)
		say("%s", e.text);
	perfclock_destroy(s.perf);
	guests_destroy(s.guests);
	profile_destroy(s.profile);
	free(s.partial);
	return outcome;
}
