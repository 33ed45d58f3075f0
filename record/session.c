/* The loop that every recording runs. */
#include "record/session.h"

#include <poll.h>
#include <time.h>

#include "record/books.h"
#include "record/destination.h"
#include "record/proc.h"
#include "util/progress.h"

enum { DRAIN_MS = 20, FIRST_SAVE_NS = 250000000, SAVE_EVERY_NS = 500000000 };

struct session {
	struct scene scene;
	struct target *target;
	source_list sources;
	struct invitation invitation;
	struct destination destination;
	struct error error;
	bool started, running;
	uint64_t start_unix_ns, save_at_ns;
};

#define TELL_SOURCES(session, what, ...)                                                           \
	vec_each (source, (session)->sources)                                                      \
		if ((*source)->kind->what)                                                         \
	(*source)->kind->what(*source, ##__VA_ARGS__)

struct session *session_create(const struct recipe *recipe, struct target *target,
			       const char *description, uint64_t pair, const char *output)
{
	static const struct places places = {.offline = true};
	static const struct detail detail = {.live = true, .exact_addresses = true};
	struct session *s = mem_zero(1, sizeof *s);
	struct profile *p = profile_create(&native_dialect, &places, detail, &s->error);
	s->target = target;
	s->scene = (struct scene){recipe, target, .profile = p};
	profile_set_command(p, description);
	profile_set_fact(p, PROF_FACT_PAIR, pair);
	profile_set_fact(p, PROF_FACT_END, PROF_END_UNFINISHED);
	if (recipe->stack_bytes)
		profile_mark(p, PROF_HAS_STACKS);
	if (destination_prepare(&s->destination, output, &s->error))
		sources_start(&s->scene, &s->sources, &s->invitation, &s->error);
	return s;
}

static void start(struct session *s)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	s->start_unix_ns = (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
	profile_set_boot_time(s->scene.profile, s->start_unix_ns - monotonic_ns());
	s->save_at_ns = monotonic_ns() + FIRST_SAVE_NS;
	s->started = s->running = s->target->kind->start(s->target, &s->invitation, &s->error);
	if (s->started)
		destination_begin(&s->destination);
}

static void step(struct session *s)
{
	s->target->kind->tend(s->target);
	TELL_SOURCES(s, drain);
	if (s->target->ended) {
		TELL_SOURCES(s, stop);
		s->running = false;
		return;
	}
	uint64_t now_ns = monotonic_ns();
	if (now_ns < s->save_at_ns)
		return;
	TELL_SOURCES(s, update);
	destination_save_partial(&s->destination, s->scene.profile);
	s->save_at_ns = next_look_ns(now_ns, SAVE_EVERY_NS);
}

/* False if no session is running. */
static bool wait_for_news(struct session *const *sessions, size_t n, const struct signals *signals,
			  int wait_ms)
{
	VEC(struct pollfd) fds = {0};
	for (size_t i = 0; i < n; i++)
		vec_each (source, sessions[i]->sources)
			if (sessions[i]->running)
				vec_push(fds, (struct pollfd){(*source)->fd, POLLIN, 0});
	bool running = fds.n;
	vec_push(fds, (struct pollfd){signals->fd, POLLIN, 0});
	if (running)
		poll(fds.at, fds.n, wait_ms);
	free(fds.at);
	return running;
}

void sessions_run(struct session *const *sessions, size_t n, struct signals *signals)
{
	bool ready = true;
	for (size_t i = 0; i < n; i++)
		ready &= !sessions[i]->error.status;
	for (size_t i = 0; ready && i < n; i++)
		start(sessions[i]);
	/* The first looks come sooner, so that even a brief program's files are seen in time. */
	for (int ms = 1; wait_for_news(sessions, n, signals, ms); ms = MIN(ms + 1, DRAIN_MS)) {
		for (struct arrival a; signals_next(signals, &a);)
			for (size_t i = 0; i < n; i++)
				sessions[i]->target->kind->signal(sessions[i]->target, a);
		for (size_t i = 0; i < n; i++)
			if (sessions[i]->running)
				step(sessions[i]);
	}
	/* One that ended the target may have come to it before it came to us. */
	for (struct arrival a; signals_next(signals, &a);)
		;
}

struct outcome session_finish(struct session *s, const struct signals *signals)
{
	struct outcome outcome = {s->target->status, s->target->killed_by, false};
	if (s->started) {
		uint64_t missing_ns = books_balance(&s->scene);
		TELL_SOURCES(s, explain, missing_ns);
		books_close(&s->scene, s->start_unix_ns);
		outcome.written = destination_save(&s->destination, s->scene.profile, signals);
	} else if (s->error.status) {
		say("%s", s->error.text);
	}
	if (!outcome.status && !outcome.written)
		outcome.status = EXIT_TROUBLE;

	while (s->sources.n--)
		s->sources.at[s->sources.n]->kind->destroy(s->sources.at[s->sources.n]);
	free(s->sources.at);
	s->target->kind->destroy(s->target);
	scene_destroy(&s->scene);
	destination_destroy(&s->destination);
	free(s);
	return outcome;
}
