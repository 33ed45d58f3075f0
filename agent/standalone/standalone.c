/* Writing mon.out at exit, for a program linked with -lprof and run without prof-record.
 * This is ordinary code: the program is over, and counting has stopped. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/standalone/names.h"
#include "util/monbuild.h"

/* Plug-ins can take turns at one address, so in the file each has addresses of its own. */
#define MOVED_BASE (1ULL << 62)
#define MOVED_SHIFT 36

static char directory[PATH_MAX]; /* PROFDIR, or "" */
static char program_name[NAME_MAX + 1];

bool prof_standalone_start(const char *program, const char *profdir)
{
	const char *slash = strrchr(program, '/');
	strncpy(program_name, slash ? slash + 1 : program, NAME_MAX);
	if (profdir)
		strncpy(directory, profdir, sizeof directory - 1);
	return !profdir || *profdir;
}

struct mon_writer {
	FILE *out;
	uint64_t *shifts; /* by module id: what to add to a run-time address */
	uint32_t nmodules;
	bool had_memory;
};

static const struct note *note_at(uint64_t link)
{
	return (const struct note *)(uintptr_t)link;
}

/* Returns how many link-time addresses of m this process's counters have, and stores as many as
 * there is room for. */
static size_t list_addresses(const struct module_note *m, uint64_t *to, size_t room)
{
	size_t n = 0;
	for (const struct note *each = note_at(prof_process.control->notes); each;
	     each = note_at(each->next)) {
		if (each->kind != NOTE_ARCS || each->process != prof_process.id)
			continue;
		const struct arcs_note *note = (const struct arcs_note *)each;
		for (const struct counter *c = note->counters; c < note->counters + note->head.used;
		     c++) {
			if (c->to_module == m->id && n++ < room)
				to[n - 1] = (c->to & ~COUNTER_DISARMED) - m->bias;
			if (c->from != COUNTER_SAMPLES && c->from_module == m->id && n++ < room)
				to[n - 1] = c->from - 1 - m->bias;
		}
	}
	return n;
}

/* The file that m was loaded from, or -1 if it is gone or has been rebuilt meanwhile. */
static int open_module(const struct module_note *m)
{
	char first_page[4096];
	int fd = open(m->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t n = pread(fd, first_page, sizeof first_page, 0);
	if (n > 0 && memmem(first_page, (size_t)n, m->build_id, m->build_id_size))
		return fd;
	if (fd >= 0)
		close(fd);
	return -1;
}

/* The body of m's extension. The number of symbols comes before them. */
static void put_names(struct mon_object *o, ProfModuleInfo *info, const struct module_note *m)
{
	char *symbols = NULL;
	size_t size = 0, n = list_addresses(m, NULL, 0);
	uint64_t *addrs = n ? calloc(n, sizeof *addrs) : NULL;
	int fd = addrs && m->path[0] != '[' ? open_module(m) : -1;
	FILE *list = fd >= 0 ? open_memstream(&symbols, &size) : NULL;
	if (list) {
		list_addresses(m, addrs, n);
		uint64_t count = prof_put_names(list, fd, addrs, n);
		info->symbols = fclose(list) == 0 ? count : 0;
	}
	fwrite(info, sizeof *info, 1, o->body);
	mon_put_string(o->body, m->path);
	mon_put_string(o->body, "");
	if (info->symbols)
		fwrite(symbols, 1, size, o->body);
	if (fd >= 0)
		close(fd);
	free(symbols);
	free(addrs);
}

static void put_module(struct mon_writer *s, const struct module_note *m)
{
	uint32_t id = m->id & ~MODULE_TRANSIENT;
	if (id > s->nmodules)
		return;
	if (m->id & MODULE_TRANSIENT)
		s->shifts[id] = MOVED_BASE + ((uint64_t)id << MOVED_SHIFT) - m->start;
	ProfModuleInfo info = {
		.start = m->start + s->shifts[id],
		.end = m->end + s->shifts[id],
		.origin = m->start - m->bias,
		.flags = PROF_MODULE_SPARE_NAMES |
			 ((m->flags & MODULE_IS_PROGRAM) ? PROF_MODULE_PROGRAM : 0),
		.build_id_size = m->build_id_size,
	};
	memcpy(info.build_id, m->build_id, sizeof info.build_id);
	struct stat st;
	if (stat(m->path, &st) == 0) {
		info.file_size = (uint64_t)st.st_size;
		info.mtime_ns =
			(uint64_t)st.st_mtim.tv_sec * 1000000000 + (uint64_t)st.st_mtim.tv_nsec;
	}
	struct mon_object o;
	bool opened = mon_open_extension(&o, PROF_EXT_MODULE, PROF_EXT_VER);
	if (opened)
		put_names(&o, &info, m);
	s->had_memory &= opened && mon_close(&o, s->out);
	if (m->path[0] != '[')
		mon_put_module(s->out, m->path, info.start, info.end);
}

static uint64_t file_address(const struct mon_writer *s, uint64_t addr, uint32_t module)
{
	module &= ~MODULE_TRANSIENT;
	return (addr & ~COUNTER_DISARMED) + (module <= s->nmodules ? s->shifts[module] : 0);
}

static void put_samples(struct mon_writer *s, uint64_t pc, uint64_t count)
{
	while (count) {
		uint64_t n = count < PROF_BUFFER_SIZE ? count : PROF_BUFFER_SIZE;
		mon_start_buffer(s->out, n);
		for (count -= n; n; n--)
			mon_put_u64(s->out, pc);
	}
}

static void put_counters(struct mon_writer *s, const struct arcs_note *note)
{
	char thread_name[TASK_NAME_BYTES + 1] = "";
	memcpy(thread_name, note->head.name, TASK_NAME_BYTES);
	s->had_memory &= mon_put_extension(
		s->out, PROF_EXT_CONTEXT,
		&(ProfContext){note->head.note.pid, note->head.tid, PROF_NONE}, sizeof(ProfContext),
		(const char *[]){"", program_name, thread_name}, 3);
	const struct counter *end = note->counters + note->head.used;
	uint64_t arcs = 0, written = 0;
	for (const struct counter *c = note->counters; c < end; c++) {
		if (c->from == COUNTER_SAMPLES)
			put_samples(s, file_address(s, c->to, c->to_module), c->count);
		else
			arcs++;
	}
	/* It is not known whose calls were lost, so no count can be relied on. */
	if (prof_process.control->lost[PROF_LOST_CALLS])
		return;
	mon_start_arcs(s->out, arcs);
	for (const struct counter *c = note->counters; c < end; c++)
		if (c->from != COUNTER_SAMPLES)
			mon_put_arc(
				s->out, written++, arcs,
				(ProfFunction){.frompc = file_address(s, c->from, c->from_module),
					       .topc = file_address(s, c->to, c->to_module),
					       .count = c->count});
}

static void put_description(struct mon_writer *s)
{
	const struct process *p = &prof_process;
	uint64_t flags = PROF_COMMAND_CHOSEN | (p->was_paused ? PROF_WAS_PAUSED : 0);
	const char *clock = p->control->period_ns ? "timer" : "none";
	ProfInfo info = {p->control->period_ns, 1000000000, flags, {0}};
	for (int i = 0; i < PROF_LOSSES; i++)
		info.lost[i] = p->control->lost[i];
	s->had_memory &= mon_put_extension(s->out, PROF_EXT_INFO, &info, sizeof info,
					   (const char *[]){"seconds", clock, program_name}, 3);
	struct rusage used;
	getrusage(RUSAGE_SELF, &used);
	ProfUsage usage =
		usage_from_rusage(p->pid, prof_clock_ns(CLOCK_MONOTONIC) - p->start_ns, &used);
	s->had_memory &= mon_put_extension(s->out, PROF_EXT_USAGE, &usage, sizeof usage,
					   (const char *[]){program_name}, 1);
}

static bool put_profile(FILE *out)
{
	uint64_t newest = prof_process.control->notes;
	struct mon_writer s = {out, NULL, prof_process.control->modules, true};
	s.shifts = calloc(s.nmodules + 1, sizeof *s.shifts);
	if (!s.shifts)
		return false;
	mon_put_header(out);
	put_description(&s);
	for (const struct note *n = note_at(newest); n; n = note_at(n->next))
		if (n->kind == NOTE_MODULE)
			put_module(&s, (const struct module_note *)n);
	mon_start_buffer(out, 0);
	mon_start_arcs(out, 0);
	/* Counters from before a fork are the parent's to write. */
	for (const struct note *n = note_at(newest); n; n = note_at(n->next))
		if (n->kind == NOTE_ARCS && n->process == prof_process.id)
			put_counters(&s, (const struct arcs_note *)n);
	free(s.shifts);
	return mon_put_extension(out, PROF_EXT_END, NULL, 0, NULL, 0) && s.had_memory &&
	       fflush(out) == 0 && !ferror(out);
}

/* Whether path holds something that is no mon.out, such as a file that the program has written. */
static bool is_taken(const char *path)
{
	struct stat st;
	if (stat(path, &st) != 0 || (S_ISREG(st.st_mode) && !st.st_size))
		return false;
	uint32_t magic = 0;
	int fd = S_ISREG(st.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	bool is_profile = fd >= 0 && read(fd, &magic, sizeof magic) == sizeof magic &&
			  (magic == PROF_MAGIC || __builtin_bswap32(magic) == PROF_MAGIC);
	if (fd >= 0)
		close(fd);
	return !is_profile;
}

void prof_standalone_write(void)
{
	int saved_errno = errno;
	/* Past a limit on file size, the write fails, and the program must not be killed for it. */
	struct sigaction before;
	sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &before);

	char path[PATH_MAX + NAME_MAX + 48] = "mon.out", temporary[PATH_MAX + 64];
	if (*directory)
		snprintf(path, sizeof path, "%s/%u.%s", directory, prof_process.pid, program_name);
	bool is_diverted = is_taken(path);
	if (is_diverted)
		snprintf(path + strlen(path), sizeof path - strlen(path), ".%u", prof_process.pid);
	snprintf(temporary, sizeof temporary, "%s/.mon.out.%u.%llx", *directory ? directory : ".",
		 prof_process.pid, (unsigned long long)prof_clock_ns(CLOCK_MONOTONIC));
	FILE *out = fopen(temporary, "wxe");
	bool ok = out && put_profile(out);
	ok = out && fclose(out) == 0 && ok;
	if (ok && is_diverted && is_taken(path)) {
		ok = false;
		errno = EEXIST;
	}
	ok = ok && rename(temporary, path) == 0;
	if (ok && is_diverted)
		dprintf(STDERR_FILENO,
			"libprof: another file has the profile's name, so it is saved as %s\n",
			path);
	if (!ok) {
		dprintf(STDERR_FILENO, "libprof: %s: cannot write: %s\n", path, strerror(errno));
		if (out)
			unlink(temporary);
	}
	if (ok && prof_process.control->lost[PROF_LOST_CALLS])
		dprintf(STDERR_FILENO,
			"libprof: %s: calls are left blank: there was no memory to count them all\n",
			path);
	if (ok && !prof_process.control->period_ns)
		dprintf(STDERR_FILENO,
			"libprof: %s: no function is timed: on this kernel the timer's signal can end "
			"a blocking call early; run the program under prof-record\n",
			path);
	sigaction(SIGXFSZ, &before, NULL);
	errno = saved_errno;
}
