/* Reading /proc, whose files are specified in proc(5). */
#include "record/process/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "perf/perf.h"
#include "util/progress.h"
#include "util/text.h"

_Thread_local char proc_path[64];

int proc_open(pid_t id, const char *file)
{
	return open(PROC_PATH("%d/task/%d/%s", id, id, file), O_RDONLY | O_CLOEXEC);
}

bool proc_reread(int fd, char *text, size_t size)
{
	ssize_t n = pread(fd, text, size - 1, 0);
	text[MAX(n, 0)] = '\0';
	return n > 0;
}

bool proc_read_text(pid_t id, const char *file, char *text, size_t size)
{
	int fd = proc_open(id, file);
	if (fd < 0)
		return false;
	bool ok = proc_reread(fd, text, size);
	close(fd);
	return ok;
}

enum proc_word proc_search(pid_t pid, const char *file, const char *word)
{
	FILE *f = fopen(PROC_PATH("%d/%s", pid, file), "re");
	enum proc_word result = PROC_UNREADABLE;
	char *item = NULL;
	for (size_t room = 0; f && result != PROC_HAS_WORD && getdelim(&item, &room, '\0', f) > 0;)
		result = strstr(item, word) ? PROC_HAS_WORD : PROC_LACKS_WORD;
	free(item);
	if (f)
		fclose(f);
	return result;
}

size_t proc_read_memory(pid_t id, uint64_t addr, void *to, size_t size)
{
	ssize_t n = process_vm_readv(id, &(struct iovec){to, size}, 1,
				     &(struct iovec){(void *)(uintptr_t)addr, size}, 1, 0);
	/* A sandbox may refuse that call and allow the file, which is slower. */
	if (n < 0 && (errno == EPERM || errno == ENOSYS)) {
		int fd = proc_open(id, "mem");
		if (fd < 0)
			return 0;
		n = pread(fd, to, size, (off_t)addr);
		close(fd);
	}
	return (size_t)MAX(n, 0);
}

/* The last number on the line that starts with label; 0 if there is none. */
static long last_number(const char *text, const char *label)
{
	char *at = strstr(text, label);
	long number = 0;
	for (at = at ? at + strlen(label) : NULL; at && *at == '\t';)
		number = strtol(at + 1, &at, 10);
	return number;
}

bool proc_identity(pid_t id, struct proc_identity *who)
{
	char text[4096];
	if (!proc_read_text(id, "status", text, sizeof text))
		return false;
	*who = (struct proc_identity){
		(pid_t)last_number(text, "\nTgid:"), (pid_t)last_number(text, "\nPPid:"),
		(pid_t)last_number(text, "\nNStgid:"), (uid_t)last_number(text, "\nUid:"),
		(pid_t)last_number(text, "\nTracerPid:")};
	return who->pid;
}

bool proc_read_schedule(int fd, struct schedule *s)
{
	char text[96], *at = text;
	if (!proc_reread(fd, text, sizeof text))
		return false;
	s->run_ns = strtoull(at, &at, 10);
	s->queued_ns = strtoull(at, &at, 10);
	s->turns = strtoull(at, &at, 10);
	return true;
}

void proc_read_switches(int status_fd, struct schedule *s)
{
	char text[8192];
	if (!proc_reread(status_fd, text, sizeof text))
		return;
	s->waits = (uint64_t)last_number(text, "\nvoluntary_ctxt_switches:");
	s->preemptions = (uint64_t)last_number(text, "\nnonvoluntary_ctxt_switches:");
}

static uint64_t ticks_to_ns(uint64_t ticks)
{
	return ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

/* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
static bool parse_status(const char *text, struct proc_status *status)
{
	enum {
		PARENT = 4,
		FLAGS = 9,
		MINOR,
		MAJOR = 12,
		USER = 14,
		SYSTEM,
		THREADS = 20,
		START = 22
	};
	const char *name = strchr(text, '('), *after = strrchr(text, ')');
	if (!name || !after || strlen(after) < 5)
		return false;
	uint64_t field[START + 1];
	char *at = (char *)after + 3;
	for (int i = PARENT; i <= START; i++)
		field[i] = strtoull(at, &at, 10);
	*status = (struct proc_status){
		.state = after[2],
		.flags = (uint32_t)field[FLAGS],
		.parent = (pid_t)field[PARENT],
		.threads = field[THREADS],
		.start_ticks = field[START],
		.own = {{ticks_to_ns(field[USER]), ticks_to_ns(field[SYSTEM]), field[MINOR],
			 field[MAJOR]}},
		.children = {{ticks_to_ns(field[USER + 2]), ticks_to_ns(field[SYSTEM + 2]),
			      field[MINOR + 1], field[MAJOR + 1]}},
	};
	snprintf(status->name, sizeof status->name, "%.*s", (int)(after - name - 1), name + 1);
	return true;
}

bool proc_status(pid_t id, struct proc_status *status)
{
	char text[512];
	return proc_read_text(id, "stat", text, sizeof text) && parse_status(text, status);
}

bool proc_account(pid_t pid, struct proc_status *status)
{
	char text[512];
	if (!proc_read_text(pid, "../../stat", text, sizeof text) || !parse_status(text, status))
		return false;
	/* The stat file has only hundredths of a second, so the process's CPU clock is read too. */
	clockid_t clock;
	struct timespec used;
	uint64_t *own = status->own.value;
	if (clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
		own[PROC_USER_NS] =
			MAX(timespec_ns(used), own[PROC_SYSTEM_NS]) - own[PROC_SYSTEM_NS];
	return true;
}

uint64_t proc_start_unix_ns(const struct proc_status *status)
{
	return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) +
	       ticks_to_ns(status->start_ticks);
}

bool proc_descends_from(pid_t pid, pid_t ancestor)
{
	for (struct proc_status s; pid != ancestor; pid = s.parent)
		if (pid <= 1 || !proc_status(pid, &s))
			return false;
	return true;
}

bool proc_is_gone(pid_t id)
{
	return kill(id, 0) != 0 && errno == ESRCH;
}

static void add_numbered_entries(const char *directory, pid_list *list)
{
	DIR *d = opendir(directory);
	if (!d)
		return;
	for (struct dirent *entry; (entry = readdir(d));) {
		pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);
		if (number > 0)
			vec_push(*list, number);
	}
	closedir(d);
}

void proc_add_threads(pid_t pid, pid_list *list)
{
	add_numbered_entries(PROC_PATH("%d/task", pid), list);
}

void proc_add_descriptors(pid_t pid, pid_list *list)
{
	add_numbered_entries(PROC_PATH("%d/fd", pid), list);
}

/* Anonymous code between two parts of one file lies inside that file's image. */
static void note_file(struct proc_maps *maps, const struct proc_code *line)
{
	bool same = line->inode == maps->image_inode && line->file_off;
	for (size_t i = maps->after_image; same && i < maps->code.n; i++) {
		maps->code.at[i].host_path = arena_string(&maps->arena, line->path);
		maps->code.at[i].host_inode = line->inode;
	}
	if (!same)
		maps->image_start = line->start;
	maps->image_inode = line->inode;
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE   PATH" */
static void add_line(struct proc_maps *maps, char *at)
{
	struct proc_code code = {.start = strtoull(at, &at, 16)};
	code.end = strtoull(at + 1, &at, 16);
	if (strlen(at) < 6)
		return;
	bool executable = at[3] == 'x';
	code.file_off = strtoull(at + 6, &at, 16);
	at += strspn(at, " ");
	code.inode = strtoull(at + strcspn(at, " "), &at, 10);
	at += strspn(at, " ");
	at[strcspn(at, "\n")] = '\0';
	code.path = executable ? arena_string(&maps->arena, at) : at;
	code.deleted = code.path[perf_path_length(code.path)];
	bool has_file = code.inode && !starts_with(code.path, "/anon_hugepage");
	if (has_file)
		note_file(maps, &code);
	code.image_start = maps->image_start;
	if (executable)
		vec_push(maps->code, code);
	if (has_file)
		maps->after_image = maps->code.n;
}

bool proc_maps_read(pid_t pid, struct proc_maps *maps)
{
	char *line = NULL;
	FILE *f = fopen(PROC_PATH("%d/maps", pid), "re");
	if (!f)
		return false;
	for (size_t room = 0; getline(&line, &room, f) > 0;)
		add_line(maps, line);
	free(line);
	fclose(f);
	return maps->code.n;
}

const struct proc_code *proc_maps_find(const struct proc_maps *maps, uint64_t addr)
{
	size_t n = vec_bisect(code, maps->code, code->start <= addr);
	return n && addr < maps->code.at[n - 1].end ? &maps->code.at[n - 1] : NULL;
}

uint64_t proc_program_inode(pid_t id)
{
	struct stat st;
	return stat(PROC_PATH("%d/exe", id), &st) == 0 ? st.st_ino : 0;
}

bool proc_is_libc(const char *path)
{
	return starts_with(base_name(path), "libc.so") || starts_with(base_name(path), "libc-2.");
}

/* Only the lower half is compared, as overlayfs may put a number of its own in the upper. */
bool proc_is_of_file(const struct proc_code *code, uint64_t inode)
{
	return inode &&
	       (uint32_t)(code->host_path ? code->host_inode : code->inode) == (uint32_t)inode;
}

void proc_maps_destroy(struct proc_maps *maps)
{
	free(maps->code.at);
	arena_destroy(&maps->arena);
	*maps = (struct proc_maps){0};
}

uint64_t own_cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t next_look_ns(uint64_t began_ns, uint64_t least_ns)
{
	uint64_t now_ns = monotonic_ns();
	return now_ns + MAX(least_ns, (now_ns - began_ns) * 100);
}

uint64_t next_look_by_cpu_ns(uint64_t began_ns, uint64_t cpu_before_ns, uint64_t share,
			     uint64_t least_ns)
{
	return began_ns + MAX((own_cpu_ns() - cpu_before_ns) * share, least_ns);
}
