/* The timer clock's limits, each with the sign by which it is known to have been met. */
#include "record/source/timer/gaps.h"

#include <unistd.h>

#include "debug/elffile.h"
#include "record/process/proc.h"
#include "util/progress.h"

enum { LOOK_EVERY_NS = 100000000 };

void timer_gaps_look(struct timer_gaps *g, const struct channel *c)
{
	uint64_t began_ns = monotonic_ns();
	if (began_ns < g->look_at_ns)
		return;
	pid_list processes = {0};
	vec_push(processes, c->rec->target->pid);
	/* The first look must not slow a brief command. */
	if (g->look_at_ns)
		proc_add_descendants(&processes);
	vec_each (pid, processes) {
		char path[PATH_MAX] = "";
		if (readlink(PROC_PATH("%d/exe", *pid), path, sizeof path - 1) > 0)
			strings_add(&g->programs, path);
	}
	free(processes.at);
	g->look_at_ns = next_look_ns(began_ns, LOOK_EVERY_NS);
}

void timer_gaps_destroy(struct timer_gaps *g)
{
	strings_destroy(&g->programs);
}

/* What keeps the agent out of a program, or from some of its threads; or NULL. */
static const char *obstacle_in(const struct elffile *f)
{
	GElf_Shdr header;
	const char *interpreter = elffile_interpreter(f);
	if (elffile_section(f, ".note.go.buildid", &header) ||
	    elffile_section(f, ".go.buildinfo", &header))
		return "a Go program, whose threads are not libc's";
	if (!interpreter)
		return "a static program, unless it links libprof.a";
	if (f->file.stat.st_mode & (S_ISUID | S_ISGID))
		return "a set-uid program";
	if ((f->header.e_ident[EI_CLASS] == ELFCLASS64) != (sizeof(void *) == 8))
		return "a program of another word size";
	return strstr(interpreter, "ld-musl") ? "a program with another C library" : NULL;
}

static bool name_programs(const struct timer_gaps *g, struct profile *p)
{
	bool named = false;
	vec_each (path, g->programs.all) {
		struct elffile f;
		const char *obstacle = elffile_open(&f, *path, NULL) ? obstacle_in(&f) : NULL;
		elffile_close(&f);
		if (obstacle)
			profile_warn(p, "%s: the timer clock cannot sample %s; --clock=perf can",
				     *path, obstacle);
		named |= obstacle != NULL;
	}
	return named;
}

void timer_gaps_explain(const struct timer_gaps *g, const struct channel *c, uint64_t missing_ns)
{
	struct profile *p = c->rec->profile;
	if (p->flags & PROF_LACKS_CLOCK)
		return;
	if (g->can_interrupt)
		profile_warn(p, "on this kernel the timer clock's signal can end a blocking call "
				"early, with EINTR; --clock=perf sends none");
	if (!c->images.n)
		profile_warn(p, "the profile is empty: the timer clock cannot enter a static or "
				"set-uid program; use --clock=perf or link libprof.a");
	if (g->in_handlers_ns)
		profile_warn(p,
			     "%.2f s is " MARKER_UNSAMPLED ": the timer clock does not interrupt "
			     "handlers on a small sigaltstack; --clock=perf samples them",
			     (double)g->in_handlers_ns / 1e9);
	if (p->flags & PROF_WAS_PAUSED)
		return;

	/* Each process leaves a part of a period unsampled, and brief ones may have no sample. */
	uint64_t slack_ns = c->timed_ns / 8 + (10 + c->images.n / 4) * p->main.period;
	bool in_step = MAX(c->timed_ns, c->sampled_ns) - MIN(c->timed_ns, c->sampled_ns) > slack_ns;
	if (in_step)
		profile_warn(
			p,
			"threads that used %.2f s were sampled for %.2f s: their work is in step "
			"with the kernel's tick, which drives the timer clock; use --clock=perf",
			(double)c->timed_ns / 1e9, (double)c->sampled_ns / 1e9);
	if (!missing_ns)
		return;
	bool named = name_programs(g, p), untimed = c->untimed_ns > missing_ns / 4;
	if (untimed)
		profile_warn(
			p,
			"%.2f s was used by threads that the timer clock cannot see: those that "
			"libc starts itself (SIGEV_THREAD), or a raw clone; use --clock=perf",
			(double)c->untimed_ns / 1e9);
	if (!named && !untimed && !in_step && c->images.n)
		profile_warn(
			p,
			"%.2f s has no sample: the timer clock misses processes that are brief, "
			"static or set-uid, threads that libc starts itself (SIGEV_THREAD), and "
			"work in step with the kernel's tick; use --clock=perf",
			(double)missing_ns / 1e9);
}
