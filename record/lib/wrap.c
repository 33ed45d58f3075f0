/* The shared library's wrappers around dlclose, _exit and the exec family. The last keep a child
 * in the recording when it is given an environment of its own. All are safe after vfork. */
#include <dlfcn.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "record/lib/guest.h"

#define PRELOAD "LD_PRELOAD="
enum { MAX_REPAIRED = 16384 }; /* entries, or bytes of LD_PRELOAD: the copies are on the stack */

void *prof_next(void **found, const char *name)
{
	if (!*found)
		*found = dlsym(RTLD_NEXT, name);
	return *found;
}

/* Looked up at the start, because dlsym cannot be called where these can. */
static struct {
	__typeof__(&execve) execve;
	__typeof__(&execvpe) execvpe;
	__typeof__(&fexecve) fexecve;
} next;

void prof_wrappers_start(void)
{
	next.execve = NEXT(execve);
	next.execvpe = NEXT(execvpe);
	next.fexecve = NEXT(fexecve);
}

EXPORT int dlclose(void *handle)
{
	prof_unload_begin();
	int result = NEXT(dlclose)(handle);
	prof_unload_end();
	return result;
}

EXPORT void _exit(int status)
{
	prof_note_exit();
	for (;;)
		syscall(SYS_exit_group, status);
}

EXPORT void _Exit(int status)
{
	_exit(status);
}

struct launch {
	enum { BY_PATH, BY_SEARCH, BY_DESCRIPTOR, BY_SPAWN } how;
	const char *path;
	int fd;
	char *const *argv;
	__typeof__(&posix_spawn) spawn;
	pid_t *pid;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
};

static int launch_as_given(const struct launch *l, char *const *environment)
{
	switch (l->how) {
	case BY_PATH:
		return next.execve(l->path, l->argv, environment);
	case BY_SEARCH:
		return next.execvpe(l->path, l->argv, environment);
	case BY_DESCRIPTOR:
		return next.fexecve(l->fd, l->argv, environment);
	default:
		return l->spawn(l->pid, l->path, l->actions, l->attributes, l->argv, environment);
	}
}

static int launch(const struct launch *l, char *const *environment)
{
	if (!next.execve)
		prof_wrappers_start();
	if (!prof_process.recorded)
		return launch_as_given(l, environment);

	const char *library = prof_process.control->library, *preload = NULL;
	bool has_variable = false;
	size_t n = 0;
	for (; environment && environment[n]; n++) {
		if (strncmp(environment[n], PRELOAD, strlen(PRELOAD)) == 0)
			preload = environment[n];
		has_variable |=
			!strncmp(environment[n], SHARED_VARIABLE "=", sizeof SHARED_VARIABLE);
	}
	bool has_library = preload && strstr(preload, library);
	if ((has_variable && has_library) || n > MAX_REPAIRED ||
	    (preload && strlen(preload) > MAX_REPAIRED))
		return launch_as_given(l, environment);

	char both[(preload ? strlen(preload) : sizeof PRELOAD) + strlen(library) + 2];
	char *end = stpcpy(both, preload ? preload : PRELOAD);
	if (!has_library)
		stpcpy(preload ? stpcpy(end, ":") : end, library);
	char *repaired[n + 3];
	size_t kept = 0;
	for (size_t i = 0; i < n; i++)
		if (environment[i] != preload)
			repaired[kept++] = environment[i];
	repaired[kept++] = both;
	if (!has_variable)
		repaired[kept++] = (char *)prof_process.variable;
	repaired[kept] = NULL;
	return launch_as_given(l, repaired);
}

EXPORT int execve(const char *path, char *const argv[], char *const environment[])
{
	return launch(&(struct launch){BY_PATH, path, .argv = argv}, environment);
}

EXPORT int execv(const char *path, char *const argv[])
{
	return launch(&(struct launch){BY_PATH, path, .argv = argv}, environ);
}

EXPORT int execvpe(const char *file, char *const argv[], char *const environment[])
{
	return launch(&(struct launch){BY_SEARCH, file, .argv = argv}, environment);
}

EXPORT int execvp(const char *file, char *const argv[])
{
	return launch(&(struct launch){BY_SEARCH, file, .argv = argv}, environ);
}

EXPORT int fexecve(int fd, char *const argv[], char *const environment[])
{
	return launch(&(struct launch){BY_DESCRIPTOR, .fd = fd, .argv = argv}, environment);
}

/* execle is the one of the list forms that is given an environment. */
EXPORT int execle(const char *path, const char *first, ...)
{
	va_list rest;
	size_t n = 1;
	va_start(rest, first);
	while (va_arg(rest, char *))
		n++;
	char *const *environment = va_arg(rest, char *const *);
	va_end(rest);

	char *argv[n + 1];
	argv[0] = (char *)first;
	va_start(rest, first);
	for (size_t i = 1; i <= n; i++)
		argv[i] = va_arg(rest, char *);
	va_end(rest);
	return launch(&(struct launch){BY_PATH, path, .argv = argv}, environment);
}

EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
		       const posix_spawnattr_t *attributes, char *const argv[],
		       char *const environment[])
{
	struct launch l = {BY_SPAWN, path, -1, argv, NEXT(posix_spawn), pid, actions, attributes};
	return launch(&l, environment);
}

EXPORT int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
			const posix_spawnattr_t *attributes, char *const argv[],
			char *const environment[])
{
	struct launch l = {BY_SPAWN, file, -1, argv, NEXT(posix_spawnp), pid, actions, attributes};
	return launch(&l, environment);
}
