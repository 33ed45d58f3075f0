/* prof-record's parts. It runs the command (child.c), gathers into a profile what libprof sends
 * (guests.c) and what the kernel samples (perfclock.c), and writes that profile (session.c). */
#ifndef RECORD_RECORD_H
#define RECORD_RECORD_H

#include <signal.h>
#include <sys/resource.h>

#include "profv.h"

/* As env and timeout have them. */
enum { EXIT_TROUBLE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL = 128 };

enum clock { CLOCK_AUTO, CLOCK_PERF, CLOCK_TIMER };

struct plan {
	enum clock clock;
	uint64_t hz;          /* 0 for the clock's default */
	uint64_t stack_bytes; /* 0: no stacks */
	const char *library;  /* libprof.so, as LD_PRELOAD can name it */
};

/* ---- child.c ---- */

/* prof-record takes its signals from a descriptor, and the command gets them back as they were. */
struct signals {
	int fd;
	sigset_t mask;
	struct sigaction on_child;
	bool interrupted; /* one came that asks a program to end */
};

struct child {
	pid_t pid;
	int gate, verdict; /* pipes: to let it exec, and for exec's errno */
	bool ended;
	int status; /* as a shell would give it */
	bool killed;
	struct rusage usage;
	uint64_t start_ns, end_ns;
};

bool signals_take(struct signals *s, struct error *e);
/* Forks a child that waits before its exec, so that the clock can be attached to it. */
bool child_create(struct child *c, char *const *argv, const char *library, const char *variable,
		  const struct signals *s, struct error *e);
/* Lets it exec. On failure it has ended, with status 126 or 127. */
bool child_start(struct child *c, const char *name, struct error *e);
/* Ends a child that was never started. */
void child_abandon(struct child *c);
/* Passes on the signals that have come, and notices the child's end. */
void child_tend(struct child *c, struct signals *s);

/* ---- guests.c ---- */

/* moncontrol was called. */
struct pause {
	uint64_t pid, time_ns;
	bool paused;
};

struct guests *guests_create(struct profile *p, const struct plan *plan, struct error *e);
void guests_destroy(struct guests *g);
/* The value for SHARED_VARIABLE. */
const char *guests_variable(const struct guests *g);
/* Has libprof take samples, at about hz or else on every tick. Returns the true period. */
uint64_t guests_use_timer(struct guests *g, uint64_t hz);
/* Takes the notes and samples that have come. */
void guests_drain(struct guests *g);
/* Also brings the call counts up to date, and frees what ended processes left. */
void guests_harvest(struct guests *g);
/* Takes the oldest pause or resumption, if it is not later than time_ns. */
bool guests_next_pause(struct guests *g, uint64_t time_ns, struct pause *pause);
/* Whether libprof got into any process, and how many of those are still running. */
bool guests_seen(const struct guests *g);
size_t guests_running(const struct guests *g);

/* ---- perfclock.c ---- */

/* Attaches to a child that has not yet started; NULL if the kernel refuses. */
struct perfclock *perfclock_create(struct profile *p, const struct plan *plan, struct guests *g,
				   pid_t pid, struct error *e);
void perfclock_destroy(struct perfclock *c);
/* A descriptor that is readable when a buffer needs draining. */
int perfclock_fd(const struct perfclock *c);
/* With last, nothing is held back for ordering. */
void perfclock_drain(struct perfclock *c, bool last);
/* The jitdump that a process mapped, or NULL. */
const char *perfclock_jit_dump(struct perfclock *c, uint64_t pid);

/* ---- session.c ---- */

struct outcome {
	int status;
	bool written; /* there is a new profile */
	bool killed;  /* a signal ended the command */
};

/* Runs a command once and writes its profile. Prints its own warnings and errors. */
struct outcome record_once(const struct plan *plan, char *const *argv, const char *output,
			   struct signals *signals);

/* ---- repeat.c ---- */

struct side {
	char *const *argv;
	const char *directory;
};

/* Records each of n commands the given number of times, taking turns. Returns the exit status. */
int record_repeatedly(const struct plan *plan, const struct side *sides, size_t n, uint64_t runs,
		      struct signals *signals);

#endif
