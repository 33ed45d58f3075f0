/* Reading regular files and replacing files atomically. */
#include "util/file.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include "monv.h"
#include "util/text.h"

bool system_fault(const char *path, struct error *e)
{
	int cause = errno;
	error_set(e, STATUS_CANNOT, "%s: %s", path, strerror(cause));
	errno = cause;
	return false;
}

static bool check_regular(struct file *f, struct error *e)
{
	f->size = (uint64_t)f->stat.st_size;
	if (S_ISREG(f->stat.st_mode))
		return true;
	error_set(e, STATUS_CANNOT, "%s: not a regular file", f->path);
	errno = EINVAL;
	return false;
}

bool file_open(struct file *f, const char *path, struct error *e)
{
	*f = (struct file){.path = path, .fd = -1};
	/* Look first: merely opening some devices has effects. */
	if (stat(path, &f->stat) != 0)
		return system_fault(path, e);
	if (!check_regular(f, e))
		return false;
	f->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (f->fd < 0)
		return system_fault(path, e);
	if (fstat(f->fd, &f->stat) == 0 ? check_regular(f, e) : system_fault(path, e))
		return true;
	file_close(f);
	return false;
}

bool file_spool(struct file *f, struct error *e)
{
	if (f->is_spooled)
		return true;
	f->is_spooled = true;
	gzFile from = gzdopen(f->fd, "r");
	if (!from)
		return system_fault(f->path, e);
	FILE *copy = tmpfile();
	char block[65536];
	f->size = f->stat.st_nlink = 0;
	for (int n; copy && !ferror(copy) && (n = gzread(from, block, sizeof block)) > 0;)
		f->size += fwrite(block, 1, (size_t)n, copy);
	int state;
	gzerror(from, &state);
	f->fd = copy && state == Z_OK && fflush(copy) == 0 && !ferror(copy) ? dup(fileno(copy))
									    : -1;
	if (state == Z_ERRNO)
		system_fault(f->path, e);
	else if (state != Z_OK)
		error_set(e, STATUS_MALFORMED, "%s: its gzip data is %s", f->path,
			  state == Z_BUF_ERROR ? "cut short" : "damaged");
	else if (f->fd < 0)
		error_set(e, STATUS_CANNOT, "%s: cannot copy it into " P_tmpdir ": %s", f->path,
			  strerror(errno));
	gzclose(from);
	if (copy)
		fclose(copy);
	return f->fd >= 0;
}

bool file_open_stream(struct file *f, const char *path, struct error *e)
{
	*f = (struct file){.path = path};
	if (strcmp(path, "-") == 0)
		f->fd = dup(STDIN_FILENO);
	else if (stat(path, &f->stat) != 0 || !S_ISFIFO(f->stat.st_mode))
		return file_open(f, path, e);
	/* Opened without waiting, a FIFO that has no writer reads as empty. */
	else if ((f->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) >= 0)
		fcntl(f->fd, F_SETFL, 0);
	return file_spool(f, e) && (fstat(f->fd, &f->stat) == 0 || system_fault(path, e));
}

void fd_close(int *fd)
{
	int cause = errno;
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = cause;
}

void file_close(struct file *f)
{
	fd_close(&f->fd);
}

uint32_t file_crc32(const struct file *f)
{
	uint8_t block[65536];
	uLong sum = 0;
	for (uint64_t at = 0; at < f->size; at += sizeof block) {
		size_t n = MIN(sizeof block, f->size - at);
		if (!file_read(f, at, block, n, NULL))
			break;
		sum = crc32_z(sum, block, n);
	}
	return (uint32_t)sum;
}

static bool check_extent(const struct file *f, uint64_t offset, uint64_t n, struct error *e)
{
	uint64_t left = offset < f->size ? f->size - offset : 0;
	if (n <= left)
		return true;
	return malformed(f, offset, e, "cut short: %" PRIu64 " bytes needed, %" PRIu64 " remain", n,
			 left);
}

bool file_read(const struct file *f, uint64_t offset, void *to, size_t n, struct error *e)
{
	if (!check_extent(f, offset, n, e))
		return false;
	for (size_t done = 0; done < n;) {
		ssize_t got = pread(f->fd, (char *)to + done, n - done, (off_t)(offset + done));
		if (got < 0)
			return system_fault(f->path, e);
		if (got == 0)
			return malformed(f, offset + done, e, "the file shrank while being read");
		done += (size_t)got;
	}
	return true;
}

uint8_t *file_load(const struct file *f, uint64_t offset, uint64_t n, struct error *e)
{
	if (!check_extent(f, offset, n, e))
		return NULL;
	uint8_t *bytes = mem_resize(NULL, n + 1, 1);
	bytes[n] = 0;
	if (file_read(f, offset, bytes, n, e))
		return bytes;
	free(bytes);
	return NULL;
}

bool same_file(const char *a, const char *b)
{
	struct stat one, other;
	return stat(a, &one) == 0 && stat(b, &other) == 0 && one.st_dev == other.st_dev &&
	       one.st_ino == other.st_ino;
}

enum content file_content(const char *path)
{
	struct stat st;
	if (stat(path, &st) != 0 || !S_ISREG(st.st_mode) || !st.st_size)
		return CONTENT_NONE;
	struct file f;
	uint32_t magic = 0;
	if (file_open(&f, path, NULL))
		file_read(&f, 0, &magic, sizeof magic, NULL);
	file_close(&f);
	if (magic == PROF_MAGIC || __builtin_bswap32(magic) == PROF_MAGIC)
		return CONTENT_MON;
	return memcmp(&magic, ELFMAG, SELFMAG) == 0 ? CONTENT_ELF : CONTENT_OTHER;
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

bool list_directory(const char *path, struct path_list *list, struct error *e)
{
	struct dirent **entries;
	int n = scandir(path, &entries, is_visible, versionsort);
	if (n < 0)
		return system_fault(path, e);
	for (int i = 0; i < n; i++) {
		vec_push(list->paths,
			 arena_printf(&list->arena, "%s%s%s", path, ends_with(path, "/") ? "" : "/",
				      entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
	return true;
}

void path_list_destroy(struct path_list *list)
{
	free(list->paths.at);
	arena_destroy(&list->arena);
}

bool directory_has(const char *directory, const char *name)
{
	char *path = mem_printf("%s/%s", directory, name);
	bool found = access(path, F_OK) == 0;
	free(path);
	return found;
}

/* A descriptor of ours for the file at path, if replacing that file would cut off its writer; or
 * -1. A path such as /dev/stdout is a link, and means the descriptor whatever its mode. */
static int descriptor_for(const char *path, const struct stat *file)
{
	struct stat st;
	bool is_link = lstat(path, &st) == 0 && S_ISLNK(st.st_mode);
	DIR *open_ones = opendir("/proc/self/fd");
	int found = -1;
	for (struct dirent *entry; open_ones && found < 0 && (entry = readdir(open_ones));) {
		int fd = (int)strtol(entry->d_name, NULL, 10), flags = fcntl(fd, F_GETFL);
		if (fstat(fd, &st) == 0 && st.st_dev == file->st_dev && st.st_ino == file->st_ino &&
		    (flags & O_ACCMODE) != O_RDONLY && (is_link || (flags & O_APPEND)))
			found = fd;
	}
	if (open_ones)
		closedir(open_ones);
	return found;
}

bool outfile_is_stream(const char *path)
{
	struct stat st;
	return stat(path, &st) == 0 && !S_ISDIR(st.st_mode) &&
	       (!S_ISREG(st.st_mode) || descriptor_for(path, &st) >= 0);
}

bool outfile_open(struct outfile *o, const char *path, struct error *e)
{
	*o = (struct outfile){.stream = stdout, .path = "standard output"};
	if (!path)
		return true;
	o->path = path;
	struct stat old;
	bool exists = stat(path, &old) == 0;
	int own = exists ? descriptor_for(path, &old) : -1;
	if (own >= 0 || (exists && !S_ISREG(old.st_mode))) {
		o->stream =
			own >= 0 ? fdopen(fcntl(own, F_DUPFD_CLOEXEC, 0), "w") : fopen(path, "we");
		return o->stream || system_fault(path, e);
	}
	return outfile_replace(o, path, e);
}

bool outfile_replace(struct outfile *o, const char *path, struct error *e)
{
	*o = (struct outfile){.path = path};
	/* Replace what a symbolic link points to, not the link. */
	o->target = realpath(path, NULL);
	if (!o->target)
		o->target = mem_printf("%s", path);
	o->temporary = mem_printf("%.*s.%s.XXXXXX", (int)(base_name(o->target) - o->target),
				  o->target, base_name(o->target));
	int fd = mkostemp(o->temporary, O_CLOEXEC);
	o->stream = fd < 0 ? NULL : fdopen(fd, "w");
	if (o->stream)
		return true;
	system_fault(path, e);
	outfile_discard(o);
	return false;
}

/* The mode of the file being replaced, or else what creating it would have given. */
static mode_t final_mode(const char *path)
{
	struct stat old;
	if (stat(path, &old) == 0)
		return old.st_mode & 0777;
	mode_t mask = umask(0);
	umask(mask);
	return 0666 & ~mask;
}

bool outfile_commit(struct outfile *o, struct error *e)
{
	bool ok = fflush(o->stream) == 0 && !ferror(o->stream);
	if (ok && o->temporary) {
		if (!o->is_private)
			fchmod(fileno(o->stream), final_mode(o->target));
		ok = fclose(o->stream) == 0 && rename(o->temporary, o->target) == 0;
		o->stream = NULL;
	}
	/* A reader that has gone away, as head does, wanted no more. */
	ok = ok || errno == EPIPE ||
	     fail(e, STATUS_CANNOT, "%s: cannot write: %s", o->path, strerror(errno));
	if (ok) {
		free(o->temporary);
		o->temporary = NULL;
	}
	outfile_discard(o);
	return ok;
}

void outfile_discard(struct outfile *o)
{
	if (o->stream && o->stream != stdout)
		fclose(o->stream);
	if (o->temporary)
		unlink(o->temporary);
	free(o->temporary);
	free(o->target);
	*o = (struct outfile){0};
}
