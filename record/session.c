/* The loop that every recording runs, and its window of time. */
#include "record/session.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "record/output/accounting.h"
#include "record/output/destination.h"
#include "record/output/fingerprints.h"
#include "record/process/runtimes.h"
#include "record/source/source.h"
#include "util/forks.h"
#include "util/progress.h"

enum { MS = 1000000, FIRST_SAVE_NS = 250 * MS, SAVE_EVERY_NS = 500 * MS };
/* Waking costs more than most drains do. So the wait between drains is a part of the time for which
 * nothing has stirred, within these bounds. */
enum { CALM_PARTS = 8, DRAIN_NS = 20 * MS, CALM_DRAIN_NS = 100 * MS };
/* The wait for the next save is as long as the run so far, and long enough for saving to take only
 * a hundredth of a CPU. But it stays within 2 s, if that leaves saving no more than half a CPU. */
enum { SAVE_SHARE = 100, STALEST_NS = 2000 * MS };

#define NEVER UINT64_MAX

struct session {
	struct recording rec;
	struct target *target;
	struct signals *signals;
	struct invitation invitation;
	struct destination destination;
	struct accounting accounting;
	struct balance balance; /* of what is being saved */
	pid_t saver;            /* or 0 */
	struct error error;
	bool started, running, is_recording;
	bool concluded, written, saving_period, lost_period;
	size_t sites_seen;  /* how many sites runtimes_inspect has checked */
	uint64_t update_ns; /* how long it last took to bring the profile up to date */
	uint64_t zero_ns;   /* time 0 of the profile */
	uint64_t open_at_ns, turn_at_ns, close_at_ns, save_at_ns;
};

struct session *session_create(const struct recipe *recipe, struct target *target,
			       const char *description, const char *output)
{
	struct session *s = mem_zero(1, sizeof *s);
	s->target = target;
	recording_begin(&s->rec, recipe, target, &s->error);
	struct profile *p = s->rec.profile;
	profile_set_command(p, description);
	if (destination_prepare(&s->destination, output, recipe, &s->error))
		sources_start(&s->rec, &s->invitation, &s->error);
	return s;
}

void session_set_fact(struct session *s, int fact, uint64_t value)
{
	profile_set_fact(s->rec.profile, fact, value);
}

/* ---- Saving ---- */

static void bring_up_to_date(struct session *s)
{
	uint64_t began_ns = monotonic_ns();
	TELL_SOURCES(&s->rec, update);
	runtimes_inspect(&s->rec, &s->sites_seen);
	s->balance = accounting_balance(&s->accounting, &s->rec);
	s->update_ns = monotonic_ns() - began_ns;
}

static bool save_partial(struct session *s)
{
	profile_set_fact(s->rec.profile, PROF_FACT_END, PROF_END_UNFINISHED);
	TELL_SOURCES(&s->rec, settle);
	accounting_close(&s->accounting, &s->balance, &s->rec);
	return destination_save_partial(&s->destination, s->rec.profile);
}

static bool save_whole(struct session *s)
{
	const struct target *t = s->target;
	struct profile *p = s->rec.profile;
	TELL_SOURCES(&s->rec, settle);
	TELL_SOURCES(&s->rec, explain, s->balance.missing_ns);
	accounting_close(&s->accounting, &s->balance, &s->rec);
	if (t->has_usage && !s->rec.recipe->every_ns)
		profile_set_fact(
			p, PROF_FACT_END,
			(uint64_t)(t->killed_by ? PROF_END_SIGNAL | t->killed_by : t->status));
	fingerprints_add(p);
	accounting_warn(&s->rec);
	if (!s->is_recording)
		warnings_say(&p->warnings);
	return destination_save(&s->destination, p, s->signals);
}

/* Saving while the recording goes on is done by a copy of this process, which can finish the
 * profile in any way, and take its time, without a sample being lost. No session's saver may be
 * running. False if there can be no fork just now. */
static bool start_saver(struct session *s, bool of_period)
{
	pid_t pid = fork_if_quiet();
	if (pid < 0)
		return false;
	if (pid == 0) {
		prctl(PR_SET_NAME, "prof-saver");
		_exit(!(of_period ? save_whole(s) : save_partial(s)));
	}
	s->signals->saver = s->saver = pid;
	s->saving_period = of_period;
	return true;
}

static void collect_saver(struct session *s, bool wait)
{
	int status;
	struct rusage used;
	if (!s->saver || wait4(s->saver, &status, wait ? 0 : WNOHANG, &used) != s->saver)
		return;
	s->signals->saver = s->saver = 0;
	ProfUsage usage = usage_from_rusage(0, 0, &used);
	uint64_t took_ns = usage_cpu_ns(&usage) + s->update_ns, now_ns = monotonic_ns();
	uint64_t wait_ns = MAX(took_ns * SAVE_SHARE, now_ns - s->target->start_ns);
	s->save_at_ns =
		now_ns + MAX(MIN(wait_ns, MAX(STALEST_NS, took_ns)), (uint64_t)SAVE_EVERY_NS);
	if (s->saving_period)
		s->lost_period |= status != 0;
	else
		s->destination.warned |= status != 0;
}

/* ---- The window ---- */

static void begin_timeline(struct session *s, uint64_t zero_ns)
{
	struct profile *p = s->rec.profile;
	s->zero_ns = zero_ns;
	timeline_open(p, zero_ns, true);
	if (s->rec.recipe->every_ns)
		timeline_set_period(p, p->boot_unix_ns + zero_ns);
}

static void begin_period(struct session *s, bool kept, uint64_t zero_ns)
{
	accounting_turn(&s->accounting, &s->balance, &s->rec, kept);
	recording_renew(&s->rec);
	begin_timeline(s, zero_ns);
	s->sites_seen = 0;
	destination_begin(&s->destination, s->rec.profile->boot_unix_ns + monotonic_ns());
}

static void open_window(struct session *s)
{
	const struct recipe *recipe = s->rec.recipe;
	uint64_t now_ns = monotonic_ns();
	s->open_at_ns = NEVER;
	s->save_at_ns = now_ns + FIRST_SAVE_NS;
	s->turn_at_ns = recipe->every_ns ? s->zero_ns + recipe->every_ns : NEVER;
	s->close_at_ns = recipe->duration_ns ? now_ns + recipe->duration_ns : NEVER;
}

static void leave_out_so_far(struct session *s)
{
	bring_up_to_date(s);
	begin_period(s, false, s->target->start_ns + s->accounting.covered_ns);
}

/* If there can be no saver just now, the period goes on a little longer. */
static void turn_period(struct session *s)
{
	s->accounting.is_part = true;
	bring_up_to_date(s);
	if (!start_saver(s, true))
		return;
	/* A period counts its time from when it was due, so that the slices of all periods line up.
	 */
	begin_period(s, true, s->turn_at_ns);
	while (s->turn_at_ns <= monotonic_ns())
		s->turn_at_ns += s->rec.recipe->every_ns;
}

static void suggest_wall(const struct session *s)
{
	double wall = (double)s->balance.usage.value[PROF_WALL_NS] / 1e9;
	double cpu = (double)usage_cpu_ns(&s->balance.usage) / 1e9;
	/* The command may have waited for us, as it does while its patches are planned. */
	double unhindered = wall - (double)clock() / CLOCKS_PER_SEC;
	if (s->rec.recipe->gives_advice && !s->rec.recipe->waits && unhindered > 0.4 &&
	    cpu < unhindered / 10)
		say("only %.2f s of CPU time was used in %.2f s; --wall records the waiting too",
		    cpu, wall);
}

static void stop_recording(struct session *s)
{
	TELL_SOURCES(&s->rec, stop);
	s->is_recording = false;
	if (s->open_at_ns == NEVER)
		return;
	leave_out_so_far(s);
	profile_warn(s->rec.profile, "the profile is empty: the run ended within --delay");
}

static void conclude(struct session *s)
{
	runtimes_inspect(&s->rec, &s->sites_seen);
	s->balance = accounting_balance(&s->accounting, &s->rec);
	collect_saver(s, true);
	s->written = save_whole(s) && !s->lost_period;
	suggest_wall(s);
	sources_destroy(&s->rec);
	s->concluded = true;
}

static void keep_time(struct session *s)
{
	uint64_t now_ns = monotonic_ns();
	collect_saver(s, false);
	accounting_follow_kernel(&s->accounting, &s->rec);
	if (now_ns >= s->open_at_ns) {
		leave_out_so_far(s);
		open_window(s);
	} else if (now_ns >= s->close_at_ns) {
		stop_recording(s);
		conclude(s);
		s->running = !s->target->was_running;
	} else if (now_ns >= s->turn_at_ns && !s->signals->saver) {
		turn_period(s);
	} else if (now_ns >= s->save_at_ns && !s->signals->saver) {
		bring_up_to_date(s);
		s->save_at_ns = now_ns + SAVE_EVERY_NS;
		if (s->destination.partial)
			start_saver(s, false);
	}
}

/* ---- The loop ---- */

static void start(struct session *s, struct signals *signals)
{
	s->accounting.start_unix_ns = clock_ns(CLOCK_REALTIME);
	profile_set_boot_time(s->rec.profile, s->accounting.start_unix_ns - monotonic_ns());
	s->signals = signals;
	s->started = s->target->kind->start(s->target, &s->invitation, &s->error);
	s->running = s->is_recording = s->started;
	if (!s->started)
		return;
	destination_begin(&s->destination, s->accounting.start_unix_ns);
	begin_timeline(s, s->target->start_ns);
	s->open_at_ns = s->target->start_ns + s->rec.recipe->delay_ns;
	s->turn_at_ns = s->close_at_ns = s->save_at_ns = NEVER;
	if (s->target->was_running)
		leave_out_so_far(s);
	if (!s->rec.recipe->delay_ns)
		open_window(s);
}

static void step(struct session *s)
{
	s->target->kind->tend(s->target);
	TELL_SOURCES(&s->rec, drain);
	s->running = !s->target->ended;
	if (!s->is_recording)
		return;
	runtimes_inspect(&s->rec, &s->sites_seen);
	if (s->running)
		keep_time(s);
	else
		stop_recording(s);
}

/* Lets the sources look when they want to. Returns when one next does, or else until_ns. */
static uint64_t let_sources_look(struct session *s, uint64_t until_ns)
{
	vec_each (source, s->rec.sources) {
		if (!(*source)->kind->look)
			continue;
		if (monotonic_ns() >= (*source)->look_at_ns)
			(*source)->kind->look(*source);
		until_ns = MIN(until_ns, (*source)->look_at_ns);
	}
	return until_ns;
}

/* When the session needs its next step, which is at least least_ns from now unless its window opens
 * or closes sooner. */
static uint64_t next_step_ns(const struct session *s, uint64_t least_ns)
{
	uint64_t now_ns = monotonic_ns();
	bool is_polled = s->target->was_running || s->target->family.adopts;
	uint64_t calm_ns = is_polled ? 0 : now_ns - MAX(s->rec.stirred_ns, s->target->start_ns);
	uint64_t at_ns = MIN(now_ns + MIN(calm_ns / CALM_PARTS, CALM_DRAIN_NS),
			     MIN(s->turn_at_ns, s->save_at_ns));
	return MIN(MAX(at_ns, now_ns + least_ns), MIN(s->open_at_ns, s->close_at_ns));
}

/* False if no session is running. */
static bool wait_for_news(struct session *const *sessions, size_t n, const struct signals *signals,
			  uint64_t least_ns)
{
	VEC(struct pollfd) fds = {0};
	bool running = false;
	uint64_t until_ns = monotonic_ns() + CALM_DRAIN_NS;
	for (struct session *const *s = sessions; s < sessions + n; s++) {
		running |= (*s)->running;
		if (!(*s)->is_recording)
			continue;
		until_ns = MIN(until_ns, next_step_ns(*s, least_ns));
		vec_each (source, (*s)->rec.sources)
			vec_push(fds, (struct pollfd){(*source)->fd, POLLIN, 0});
	}
	vec_push(fds, (struct pollfd){signals->fd, POLLIN, 0});
	for (bool news = !running; !news;) {
		uint64_t wake_ns = until_ns;
		for (size_t i = 0; i < n; i++)
			if (sessions[i]->is_recording)
				wake_ns = let_sources_look(sessions[i], wake_ns);
		uint64_t now_ns = monotonic_ns();
		struct timespec wait = {0, (long)(wake_ns - MIN(now_ns, wake_ns))};
		news = ppoll(fds.at, fds.n, &wait, NULL) != 0 || wake_ns == until_ns;
	}
	free(fds.at);
	return running;
}

void sessions_run(struct session *const *sessions, size_t n, struct signals *signals)
{
	bool ready = true;
	for (size_t i = 0; i < n; i++)
		ready &= !sessions[i]->error.status;
	for (size_t i = 0; ready && i < n; i++)
		start(sessions[i], signals);
	/* The first looks come sooner, so that even a brief program's files are seen in time. */
	for (uint64_t ns = MS; wait_for_news(sessions, n, signals, ns);
	     ns = MIN(ns + MS, DRAIN_NS)) {
		for (struct arrival a; signals_next(signals, &a);)
			for (size_t i = 0; i < n; i++)
				sessions[i]->target->kind->signal(sessions[i]->target, a);
		for (size_t i = 0; i < n; i++)
			if (sessions[i]->running)
				step(sessions[i]);
	}
	/* The signal that ended the target may have reached us only afterwards, and must still be
	 * noted. */
	for (struct arrival a; signals_next(signals, &a);)
		;
}

struct outcome session_finish(struct session *s)
{
	if (s->started && !s->concluded)
		conclude(s);
	else if (!s->started && s->error.status)
		say("%s", s->error.text);
	struct outcome outcome = {s->target->status, s->target->killed_by, s->written};
	if (!outcome.status && !outcome.written)
		outcome.status = EXIT_TROUBLE;

	sources_destroy(&s->rec);
	s->target->kind->destroy(s->target);
	recording_destroy(&s->rec);
	destination_destroy(&s->destination);
	free(s);
	return outcome;
}
