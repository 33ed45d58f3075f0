/* Patches kept between recordings, by build id. They become code in other programs, so the folder
 * is used only if it is this user's alone. Any trouble with it just means planning afresh. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <unistd.h>
#include <zlib.h>

#include "record/source/patch/patch.h"
#include "util/progress.h"

enum {
	/* A smaller program is soon planned, and often rebuilt. Libraries of any size are kept, as
	 * a program may load hundreds. */
	LEAST_PROGRAM_BYTES = 1 << 16,
	MAX_PATCH_BYTES = 1 << 28,
	KEPT_SECONDS = 30 * 24 * 3600, /* since it was last used */
};

static bool is_ours_alone(int fd)
{
	struct stat st;
	return fstat(fd, &st) == 0 && st.st_uid == geteuid() && !(st.st_mode & (S_IWGRP | S_IWOTH));
}

/* Opens the cache's folder; -1 if there is none that is safe. Nothing is made in another user's
 * home, as under sudo. */
static int open_folder(void)
{
	const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	bool given = base && *base == '/';
	int fd = open(given ? base : home ? home : "", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	static const char *const steps[] = {".cache", "prof"};
	for (size_t i = given; fd >= 0 && i < COUNT_OF(steps); i++) {
		struct stat st;
		int parent = fd;
		if (fstat(parent, &st) == 0 && (st.st_uid == geteuid() || (st.st_mode & S_ISVTX)))
			mkdirat(parent, steps[i], 0700);
		fd = openat(parent, steps[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		close(parent);
	}
	if (fd < 0 || is_ours_alone(fd))
		return fd;
	close(fd);
	return -1;
}

/* The name of a module's cached patch; from malloc. Besides the build id it covers all else that
 * the patch depends on: prof-record's own build, the debug file that was found, and the options. */
static char *name_for(const struct module *m, const struct elffile *f,
		      const struct counting *choice)
{
	struct elffile debug;
	module_open_debug(m, f, &debug);
	uint64_t debug_bytes = debug.file.size;
	elffile_close(&debug);
	struct stat own = {0};
	stat("/proc/self/exe", &own);
	const struct identity *id = &m->layout.identity;
	char hex[2 * PROF_BUILD_ID_MAX + 1];
	identity_hex(id, hex);
	char *rest =
		mem_printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %d %d %s",
			   (uint64_t)own.st_size, timespec_ns(own.st_mtim), id->file_size,
			   id->mtime_ns, debug_bytes, choice->calls, is_chosen_module(choice, m),
			   choice->patterns ? choice->patterns : "");
	const Bytef *bytes = (const Bytef *)rest;
	char *name = mem_printf("%s-%08lx%08lx.patch", hex, crc32_z(0, bytes, strlen(rest)),
				adler32_z(1, bytes, strlen(rest)));
	free(rest);
	return name;
}

/* The file is the patch and then its CRC. */
static struct patch *load(int folder, const char *name)
{
	struct file f = {
		name, .fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
	if (f.fd < 0)
		return NULL;
	uint8_t *bytes = NULL;
	if (is_ours_alone(f.fd) && fstat(f.fd, &f.stat) == 0 && f.stat.st_size <= MAX_PATCH_BYTES) {
		f.size = (uint64_t)f.stat.st_size;
		bytes = f.size > sizeof(struct patch) + 4 ? file_load(&f, 0, f.size, NULL) : NULL;
	}
	uint32_t sum = bytes ? (uint32_t)crc32_z(0, bytes, f.size - sizeof sum) : 0;
	if (bytes && memcmp(bytes + f.size - sizeof sum, &sum, sizeof sum) == 0) {
		futimens(f.fd, NULL);
	} else {
		free(bytes);
		bytes = NULL;
	}
	close(f.fd);
	return (struct patch *)bytes;
}

/* Whether an entry of the folder is a patch, by its name and its CRC. */
static bool is_cached_patch(int folder, const char *name)
{
	int length = 0;
	sscanf(name, "%*[0-9a-f]-%*16[0-9a-f].patch%n", &length);
	struct patch *p = length ? load(folder, name) : NULL;
	bool is_whole = p;
	free(p);
	return is_whole;
}

static void remove_unused(int folder)
{
	DIR *list = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	struct stat st;
	for (const struct dirent *each; list && (each = readdir(list));)
		if (fstatat(folder, each->d_name, &st, 0) == 0 &&
		    st.st_mtime + KEPT_SECONDS < time(NULL) &&
		    is_cached_patch(folder, each->d_name))
			unlinkat(folder, each->d_name, 0);
	if (list)
		closedir(list);
}

static void save(int folder, const char *name, const struct patch *p)
{
	char *temporary = mem_printf("%s.%d", name, getpid());
	int fd = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	size_t size = patch_size(p, PARTS);
	uint32_t sum = (uint32_t)crc32_z(0, (const Bytef *)p, size);
	if (fd >= 0) {
		bool whole = write(fd, p, size) == (ssize_t)size &&
			     write(fd, &sum, sizeof sum) == sizeof sum;
		if (close(fd) != 0 || !whole || renameat(folder, temporary, folder, name) != 0)
			unlinkat(folder, temporary, 0);
	}
	free(temporary);
	static atomic_flag swept = ATOMIC_FLAG_INIT;
	if (!atomic_flag_test_and_set(&swept))
		remove_unused(folder);
}

struct patch *patch_get(struct module *m, const struct elffile *f, const struct counting *choice,
			struct outlines *known)
{
	int folder = m->layout.identity.build_id_size ? open_folder() : -1;
	if (folder < 0)
		return patch_create(m, f, choice, known);
	char *name = name_for(m, f, choice);
	struct patch *p = load(folder, name);
	if (!p) {
		p = patch_create(m, f, choice, known);
		if (f->file.size >= LEAST_PROGRAM_BYTES || !elffile_interpreter(f))
			save(folder, name, p);
	}
	free(name);
	close(folder);
	return p;
}
