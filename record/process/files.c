/* An open file keeps its file system from being unmounted, so only files with no name left are held
 * open. Any other that is not at its path is reached through /proc, and its symbols are loaded at
 * once, while the process is still there. */
#include "record/process/files.h"

#include <fcntl.h>
#include <unistd.h>

#include "record/process/runtimes.h"
#include "util/progress.h"
#include "util/text.h"

enum { MOST_HELD = 512, PROC_PATH_BYTES = 4200, MOST_SUMMED_BYTES = 1 << 24 };

struct sighting {
	pid_t pid;
	uint64_t start, end; /* run-time */
};

struct file_history {
	struct sighting first, last;
	bool settled; /* the file is at its path, or is held open */
	/* Of a file with no build id: when its inode last changed, or 0; and its content's CRC. */
	uint64_t changed_ns;
	uint32_t checksum;
};

/* One search for a file. Where there is no build id, the inode tells the right file. */
struct file_search {
	struct files *files;
	struct perf_file wanted;
	char path[PROC_PATH_BYTES]; /* where it was found */
	bool settled;
};

static bool is_here(struct file_search *h)
{
	struct stat st;
	struct identity id;
	const struct perf_file *wanted = &h->wanted;
	if (stat(h->path, &st) != 0 || !S_ISREG(st.st_mode))
		return false;
	/* Only the lower half is compared, as overlayfs may put a number of its own in the
	 * upper. */
	if (!wanted->id.build_id_size && wanted->inode &&
	    (uint32_t)wanted->inode != (uint32_t)st.st_ino)
		return false;
	if (!identity_of(h->path, &id) || !identity_fits(&wanted->id, &id))
		return false;
	h->wanted.id = id;
	return true;
}

#define IS_AT(h, ...) (snprintf((h)->path, sizeof(h)->path, __VA_ARGS__), is_here(h))

static bool hold(struct file_search *h, int fd)
{
	if (fd < 0)
		return false;
	vec_push(h->files->held, fd);
	snprintf(h->path, sizeof h->path, "/proc/self/fd/%d", fd);
	return h->settled = true;
}

static bool is_open_in(struct file_search *h, pid_t pid)
{
	pid_list fds = {0};
	proc_add_descriptors(pid, &fds);
	bool found = false;
	for (size_t i = 0; !found && i < fds.n; i++)
		found = IS_AT(h, "/proc/%d/fd/%d", pid, fds.at[i]);
	free(fds.at);
	return found;
}

static bool is_salvaged(struct file_search *h, pid_t pid, const struct proc_code *code)
{
	int fd = h->files->held.n < MOST_HELD ? salvage_module(pid, code->image_start) : -1;
	h->wanted.inode = 0;
	if (!h->wanted.id.build_id_size)
		h->wanted.id = (struct identity){0};
	if (fd >= 0 && IS_AT(h, "/proc/self/fd/%d", fd))
		return hold(h, fd);
	fd_close(&fd);
	return false;
}

/* Looks for the file through the process: its mapping, its program, its descriptors, and at last
 * its memory. The first needs privilege. */
static bool is_with_process(struct file_search *h, const struct sighting *s)
{
	struct proc_maps maps = {0};
	proc_maps_read(s->pid, &maps);
	const struct proc_code *code = vec_find(
		each, maps.code, each->inode && each->start < s->end && each->end > s->start);
	if (code && !h->wanted.inode)
		h->wanted.inode = code->inode;
	bool found =
		code && (IS_AT(h, "/proc/%d/map_files/%llx-%llx", s->pid,
			       (unsigned long long)code->start, (unsigned long long)code->end) ||
			 IS_AT(h, "/proc/%d/exe", s->pid) || is_open_in(h, s->pid));
	if (found && code->deleted && h->files->held.n < MOST_HELD)
		hold(h, open(h->path, O_RDONLY | O_CLOEXEC));
	found = found || (code && is_salvaged(h, s->pid, code));
	proc_maps_destroy(&maps);
	return found;
}

/* Looks at the path, under the process's root, and then through the process. With nothing to
 * identify the file by, it is first identified under the process's root. */
static bool find(struct file_search *h, const struct sighting *s, bool deleted)
{
	const char *path = h->wanted.path;
	const struct perf_file *w = &h->wanted;
	bool certain = identity_is_known(&w->id) || w->inode;
	if (!certain && !deleted && s->pid)
		IS_AT(h, "/proc/%d/root%s", s->pid, path);
	if ((certain || !deleted) && IS_AT(h, "%s", path))
		return h->settled = true;
	return s->pid && (((certain || !deleted) && IS_AT(h, "/proc/%d/root%s", s->pid, path)) ||
			  is_with_process(h, s));
}

static struct file_history *history_of(struct files *f, const struct module *m)
{
	return vec_reach(f->known, m->id);
}

/* Finds a module's file again when its first sample comes, as it may have gone since it was
 * mapped. */
static void fetch(void *files, struct module *m)
{
	struct file_history w = *history_of(files, m);
	struct file_search h = {.files = files, .wanted = {.path = m->path, .id = m->expected}};
	if (identity_is_known(&m->expected) && m->path[0] == '/' &&
	    (find(&h, &w.last, false) || find(&h, &w.first, false)))
		module_move(m, h.path);
}

void files_begin(struct files *f, struct profile *p)
{
	*f = (struct files){.profile = p};
	catalog_set_fetcher(&p->catalog, fetch, f);
}

void files_destroy(struct files *f)
{
	vec_each (fd, f->held)
		close(*fd);
	free_all(f->held.at, f->known.at, f->added.at);
	map_destroy(&f->added_index);
}

/* A module whose file was not found in time has file offsets for addresses, and must stay without a
 * file. A later mapping of that file gets a twin of the module. */
static struct module *module_of(struct files *f, const struct perf_file *file)
{
	struct module *m = module_get(&f->profile->catalog, file->path, &file->id);
	return m->sought && !m->file ? module_twin(m) : m;
}

static struct module *special_module(struct files *f, const char *path)
{
	struct module *m = module_get(&f->profile->catalog, path, NULL);
	module_hint(m, (struct hints){.fileless = !m->expected.build_id_size});
	return m;
}

/* Whether the file at path, which has the size and time of m's, has changed since it was last
 * mapped. A file too large to sum quickly counts as changed if its inode has changed at all. */
static bool is_overwritten(struct files *f, const struct module *m, const char *path)
{
	struct file file;
	if (!file_open(&file, path, &(struct error){0}))
		return false;
	struct file_history *w = history_of(f, m), before = *w;
	w->changed_ns = timespec_ns(file.stat.st_ctim);
	if (w->changed_ns != before.changed_ns)
		w->checksum = file.size <= MOST_SUMMED_BYTES ? file_crc32(&file) : w->checksum + 1;
	file_close(&file);
	return before.changed_ns && w->checksum != before.checksum;
}

static struct module *look_for(struct files *f, struct perf_file file, struct sighting s,
			       bool deleted)
{
	struct module *m = file.id.build_id_size ? module_of(f, &file) : NULL;
	if (m && history_of(f, m)->settled)
		return m;
	struct file_search h = {.files = f, .wanted = file};
	bool found = find(&h, &s, deleted);
	if (!m && !found && perf_is_anonymous(file.path))
		return NULL;
	/* A lost file with no build id gets an identity that no other file at its path will
	 * match. */
	if (!m && !found)
		h.wanted.id = (struct identity){.file_size = 1, .mtime_ns = file.inode};
	m = m ? m : module_of(f, &h.wanted);
	while (found && !h.wanted.id.build_id_size && is_overwritten(f, m, h.path)) {
		module_retire(m);
		m = module_of(f, &h.wanted);
	}
	history_of(f, m)->settled |= h.settled;
	if (found && strcmp(h.path, m->path) != 0) {
		module_move(m, h.path);
		namelist_load(m);
	}
	return m;
}

struct module *files_module(struct files *f, pid_t pid, const struct perf_file *file,
			    uint64_t start, uint64_t end)
{
	if (perf_is_anonymous(file->path) && !starts_with(file->path, "/memfd:"))
		return NULL;
	if (file->path[0] == '[')
		return special_module(f, file->path);
	size_t length = perf_path_length(file->path);
	bool deleted = file->path[length];
	char *path = mem_printf("%.*s", (int)length, file->path);
	struct sighting s = {pid, start, end};
	struct module *m = look_for(f, (struct perf_file){path, file->id, file->inode}, s, deleted);
	free(path);
	if (!m)
		return NULL;
	struct file_history *w = history_of(f, m);
	w->first = w->first.pid ? w->first : s;
	w->last = s;
	runtimes_notice_module(f->profile, pid, m);
	return m;
}

struct mapping files_mapping(struct files *f, pid_t pid, const struct proc_code *code)
{
	struct mapping map = {code->start, code->end, .offset = code->file_off};
	struct perf_file file = {.path = code->path, .inode = code->inode};
	map.module = files_module(f, pid, &file, code->start, code->end);
	if (map.module || !code->host_path)
		return map;
	/* This anonymous code lies inside a file's image, so it is a copy of its text, as on huge
	 * pages. */
	file = (struct perf_file){.path = code->host_path, .inode = code->host_inode};
	struct module *host = files_module(f, pid, &file, code->start, code->end);
	if (!host || !module_find(host))
		return map;
	map.offset = code->start - code->image_start + host->layout.origin;
	map.module = map.offset < host->layout.end ? host : NULL;
	map.linked = true;
	return map;
}

/* ---- Code that an agent adds ---- */

struct added_code {
	struct mapping map;
	uint64_t time_ns;
	uint32_t earlier; /* 1 + the index of what was there before; or 0 */
};

void files_add_code(struct files *f, struct mapping map, uint64_t time_ns)
{
	uint32_t *latest = map_slot(&f->added_index, map.start, map.end);
	if (*latest && f->added.at[*latest - 1].map.module == map.module)
		return;
	vec_push(f->added, (struct added_code){map, time_ns, *latest});
	*latest = (uint32_t)f->added.n;
}

void files_forget_code(struct files *f)
{
	f->added.n = 0;
	map_destroy(&f->added_index);
}

const struct mapping *files_find_code(const struct files *f, uint64_t start, uint64_t end,
				      uint64_t time_ns)
{
	uint32_t at = map_get(&f->added_index, start, end);
	while (at && f->added.at[at - 1].earlier && f->added.at[at - 1].time_ns > time_ns)
		at = f->added.at[at - 1].earlier;
	return at ? &f->added.at[at - 1].map : NULL;
}
