/* Starting the command, passing signals to it, and waiting for it. */
#include <errno.h>
#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/record.h"
#include "record/shared.h"
#include "util/progress.h"

bool signals_take(struct signals *s, struct error *e)
{
	sigset_t all;
	sigfillset(&all);
	static const int own[] = {SIGTTIN, SIGTTOU};
	for (size_t i = 0; i < COUNT_OF(own); i++)
		sigdelset(&all, own[i]);
	/* With SIGCHLD ignored there would be no status to wait for. */
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &s->on_child);
	sigprocmask(SIG_BLOCK, &all, &s->mask);
	s->fd = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
	return s->fd >= 0 || fail(e, STATUS_CANNOT, "signalfd: %s", strerror(errno));
}

/* Adds an item to a variable that is a list with colons, before or after what it has. */
static void extend_variable(const char *name, const char *item, bool first)
{
	const char *old = getenv(name);
	if (old && *old)
		item = mem_printf("%s:%s", first ? item : old, first ? old : item);
	setenv(name, item, 1);
}

static _Noreturn void become_command(char *const *argv, const char *library, const char *variable,
				     const struct signals *s, int gate, int verdict)
{
	extend_variable("LD_PRELOAD", library, false);
	/* AddressSanitizer otherwise refuses to start behind any preloaded library. */
	extend_variable("ASAN_OPTIONS", "verify_asan_link_order=0", true);
	setenv(SHARED_VARIABLE, variable, 1);
	char go;
	if (read(gate, &go, 1) == 1) {
		sigaction(SIGCHLD, &s->on_child, NULL);
		sigprocmask(SIG_SETMASK, &s->mask, NULL);
		execvp(argv[0], argv);
		int cause = errno;
		if (write(verdict, &cause, sizeof cause) < 0)
			_exit(EXIT_CANNOT_RUN);
	}
	_exit(EXIT_TROUBLE);
}

bool child_create(struct child *c, char *const *argv, const char *library, const char *variable,
		  const struct signals *s, struct error *e)
{
	int gate[2], verdict[2];
	if (pipe2(gate, O_CLOEXEC) != 0 || pipe2(verdict, O_CLOEXEC) != 0)
		return fail(e, STATUS_CANNOT, "pipe: %s", strerror(errno));
	*c = (struct child){.pid = fork(), .gate = gate[1], .verdict = verdict[0]};
	if (c->pid < 0)
		return fail(e, STATUS_CANNOT, "fork: %s", strerror(errno));
	if (c->pid == 0) {
		close(gate[1]);
		become_command(argv, library, variable, s, gate[0], verdict[1]);
	}
	close(gate[0]);
	close(verdict[1]);
	return true;
}

static void reap(struct child *c, int options)
{
	int status;
	if (c->ended || wait4(c->pid, &status, options, &c->usage) != c->pid)
		return;
	c->ended = true;
	c->end_ns = monotonic_ns();
	c->killed = WIFSIGNALED(status);
	c->status = c->killed ? EXIT_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

bool child_start(struct child *c, const char *name, struct error *e)
{
	c->start_ns = monotonic_ns();
	int cause = 0;
	bool failed = write(c->gate, "", 1) == 1 && read(c->verdict, &cause, sizeof cause) > 0;
	close(c->gate);
	close(c->verdict);
	if (!failed)
		return true;
	reap(c, 0);
	c->status = cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	return fail(e, STATUS_CANNOT, "cannot run %s: %s", name, strerror(cause));
}

void child_abandon(struct child *c)
{
	close(c->gate);
	close(c->verdict);
	reap(c, 0);
}

/* What a terminal sends goes to the whole process group, so the command has it already. The
 * exception is a hang-up, which only a session's leader is told of. */
static bool is_for_the_command(const struct signalfd_siginfo *info)
{
	if (info->ssi_code == SI_KERNEL)
		return info->ssi_signo == SIGALRM ||
		       (info->ssi_signo == SIGHUP && getsid(0) == getpid());
	return info->ssi_code <= 0 && (pid_t)info->ssi_pid != getpid();
}

static void stop_as_asked(void)
{
	sigset_t stop;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	raise(SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	sigprocmask(SIG_BLOCK, &stop, NULL);
}

void child_tend(struct child *c, struct signals *s)
{
	struct signalfd_siginfo info;
	while (read(s->fd, &info, sizeof info) == sizeof info) {
		int number = (int)info.ssi_signo;
		if (is_for_the_command(&info))
			kill(c->pid, number);
		if (number == SIGTSTP)
			stop_as_asked();
		s->interrupted |= number == SIGINT || number == SIGTERM || number == SIGQUIT;
	}
	reap(c, WNOHANG);
}
