/* A command as a target: starting it, passing signals to it, and waiting for it. */
#include <errno.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/protocol/protocol.h"
#include "core/profile.h"
#include "record/target/target.h"
#include "util/mem.h"
#include "util/progress.h"
#include "util/text.h"

struct command {
	struct target target;
	struct signals *signals;
	const char *name;
	bool first_ended;
	/* a socket that carries the invitation to the child, and a failed exec's errno back */
	int gate;
};

/* Adds an item to a variable that is a list with colons, before or after what it has. */
static void extend_variable(const char *name, const char *item, bool first)
{
	const char *old = getenv(name);
	if (old && *old)
		item = mem_printf("%s:%s", first ? item : old, first ? old : item);
	setenv(name, item, 1);
}

/* Removes from LD_PRELOAD the agent of a recording around this one, as a process has only one. */
static void drop_outer_agent(void)
{
	const char *old = getenv("LD_PRELOAD");
	if (!old || !getenv(CHANNEL_VARIABLE))
		return;
	char *rest = mem_printf("%s", old);
	unsetenv("LD_PRELOAD");
	for (const char *item; (item = strsep(&rest, ": "));)
		if (*item && !is_preloaded_agent(item))
			extend_variable("LD_PRELOAD", item, false);
}

static _Noreturn void become_command(const struct launch *l, const struct signals *s, int gate)
{
	struct invitation invitation;
	if (recv(gate, &invitation, sizeof invitation, 0) != sizeof invitation)
		_exit(EXIT_TROUBLE);
	drop_outer_agent();
	/* The agent for the heap must come before any allocator that is preloaded. */
	extend_variable("LD_PRELOAD", invitation.agent,
			strcmp(base_name(invitation.agent), AGENT_FOR_HEAP) == 0);
	extend_variable("ASAN_OPTIONS", ASAN_ALLOW_PRELOAD, true);
	setenv(CHANNEL_VARIABLE, invitation.address, 1);
	if (l->run) {
		setenv(SIDE_VARIABLE, mem_printf("%" PRIu64, l->side), 1);
		setenv(RUN_VARIABLE, mem_printf("%" PRIu64, l->run), 1);
	}
	if (l->size)
		setenv(SIZE_VARIABLE, mem_printf("%" PRIu64, l->size), 1);
	if (l->input_fd != STDIN_FILENO)
		dup2(l->input_fd, STDIN_FILENO);
	sigaction(SIGCHLD, &s->on_child, NULL);
	setrlimit(RLIMIT_NOFILE, &s->file_limit);
	sigprocmask(SIG_SETMASK, &s->mask, NULL);
	execvp(l->argv[0], l->argv);
	int cause = errno;
	send(gate, &cause, sizeof cause, MSG_NOSIGNAL);
	_exit(EXIT_CANNOT_RUN);
}

static void add_usage(struct target *t, const struct rusage *used)
{
	ProfUsage more = usage_from_rusage(0, 0, used);
	usage_add(&t->usage, &more);
}

static void finish(struct target *t)
{
	t->ended = t->has_usage = true;
	t->end_ns = monotonic_ns();
	t->usage.value[PROF_WALL_NS] = t->end_ns - t->start_ns;
}

/* The time for which the first thread neither ran nor was queued for a CPU. That is the command's
 * sleep only if no other task did much, as the kernel keeps no sum of the tasks' time in the queue.
 */
static uint64_t sleep_ns(const ProfUsage *usage, const char *schedstat)
{
	char *rest;
	uint64_t ran_ns = strtoull(schedstat, &rest, 10), queued_ns = strtoull(rest, NULL, 10);
	uint64_t used_ns = usage_cpu_ns(usage);
	uint64_t wall_ns = usage->value[PROF_WALL_NS];
	if (!ran_ns || used_ns > ran_ns + ran_ns / 32)
		return PROF_NONE;
	return wall_ns - MIN(used_ns + queued_ns, wall_ns);
}

static void reap(struct command *c, int options)
{
	struct target *t = &c->target;
	int status;
	struct rusage used;
	siginfo_t event = {0};
	if (c->first_ended ||
	    waitid(P_PID, (id_t)t->pid, &event, options | WEXITED | WNOWAIT) != 0 || !event.si_pid)
		return;
	char schedstat[96] = ""; /* it goes when the process is reaped */
	proc_read_text(t->pid, "schedstat", schedstat, sizeof schedstat);
	if (wait4(t->pid, &status, options, &used) != t->pid)
		return;
	if (WIFSTOPPED(status)) {
		signals_stop_with(c->signals, t->pid, WSTOPSIG(status));
		return;
	}
	c->first_ended = true;
	add_usage(t, &used);
	if (!t->family.adopts) {
		finish(t);
		t->usage.value[PROF_SLEEP_NS] = sleep_ns(&t->usage, schedstat);
	}
	t->killed_by = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	t->status = t->killed_by ? EXIT_SIGNAL + t->killed_by : WEXITSTATUS(status);
}

static bool start(struct target *t, const struct invitation *invitation, struct error *e)
{
	struct command *c = (struct command *)t;
	t->start_ns = monotonic_ns();
	int cause = 0;
	if (send(c->gate, invitation, sizeof *invitation, MSG_NOSIGNAL) < 0 ||
	    recv(c->gate, &cause, sizeof cause, 0) <= 0)
		return true;
	reap(c, 0);
	t->status = cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	return fail(e, STATUS_CANNOT, "cannot run %s: %s", c->name, strerror(cause));
}

/* Gives the command a signal that it would have had alone. One sent to our whole group has reached
 * it already, unless it has made a group of its own while we lead ours. Once its first process has
 * ended, a signal only ends the recording. */
static void pass_signal(struct target *t, struct arrival a)
{
	if (((struct command *)t)->first_ended)
		t->ended |= signals_asks_to_end(a.number);
	else if (!a.to_group)
		kill(t->pid, a.number);
	else if (getpgid(t->pid) == t->pid && getpgrp() == getpid())
		kill(-t->pid, a.number);
}

static bool reap_orphans(struct target *t)
{
	bool any = false;
	struct rusage used;
	vec_each (m, t->family.members) {
		if (m->pid != t->pid && wait4(m->pid, NULL, WNOHANG, &used) == m->pid) {
			add_usage(t, &used);
			any = true;
		}
	}
	return any;
}

static void tend(struct target *t)
{
	struct command *c = (struct command *)t;
	bool was_ended = c->first_ended;
	reap(c, WNOHANG | WUNTRACED);
	if (!t->family.adopts)
		return;
	family_look(&t->family);
	bool news = reap_orphans(t) || c->first_ended != was_ended;
	if (c->first_ended && family_has_ended(&t->family, news)) {
		reap_orphans(t);
		finish(t);
	}
}

static void destroy(struct target *t)
{
	struct command *c = (struct command *)t;
	shutdown(c->gate, SHUT_RDWR);
	close(c->gate);
	reap(c, 0);
	family_destroy(&t->family);
	free(c);
}

struct target *command_create(const struct launch *launch, struct signals *s, struct error *e)
{
	static const struct target_kind kind = {start, pass_signal, tend, destroy};
	int gate[2];
	/* A daemon then becomes our child, so that we learn of its end and its CPU time. */
	if (launch->follow)
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gate) == 0 ? fork() : -1;
	if (pid < 0) {
		error_set(e, STATUS_CANNOT, "cannot start a process: %s", strerror(errno));
		return NULL;
	}
	close(gate[pid != 0]);
	if (pid == 0)
		become_command(launch, s, gate[1]);
	signals_start_helper(s);
	struct command *c = mem_zero(1, sizeof *c);
	*c = (struct command){{&kind, .pid = pid}, s, launch->argv[0], .gate = gate[0]};
	family_begin(&c->target.family, s);
	c->target.family.adopts = launch->follow;
	family_add(&c->target.family, pid);
	return &c->target;
}
