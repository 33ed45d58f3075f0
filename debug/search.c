/* Finding the files that name a module's addresses: the module itself, and its debug file. */
#include "debug/search.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "debug/elffile.h"
#include "util/progress.h"
#include "util/text.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

const char *search_file(const struct places *places, const struct sought *s, struct layout *layout,
			struct arena *arena, struct warnings *w)
{
	/* The user's program is used for the main program, and for any file of its name or build.
	 */
	const char *given = places->program, *path = s->path;
	bool same_name = given && strcmp(base_name(given), base_name(path)) == 0;
	struct error why = {0};
	if ((same_name || s->is_program || s->expected->build_id_size) &&
	    layout_read(given, s->expected, layout, arena, &why))
		return given;
	if (same_name)
		warnings_add(w, "%s; it is not used", why.text);

	if (places->sysroot && strcmp(path, VDSO_PATH) != 0)
		path = arena_printf(arena, "%s%s%s", places->sysroot, *path == '/' ? "" : "/",
				    path);
	why.status = STATUS_OK;
	const char *tries[] = {s->copies[0], path, s->copies[1]};
	for (size_t i = 0; i < COUNT_OF(tries); i++)
		if (layout_read(tries[i], s->expected, layout, arena, i == 1 ? &why : NULL))
			return tries[i];

	/* With stored names a missing file is no loss, but a different one may surprise. */
	if (!s->has_names)
		warnings_add(w, "%s; its functions cannot be named", why.text);
	else if (why.status == STATUS_BAD_PROGRAM)
		warnings_add(w, "%s; using the names stored in the profile", why.text);
	return NULL;
}

/* What makes a debug file the right one: the build id, and a debug link's checksum. */
struct wanted {
	struct identity identity;
	const char *link;
	GElf_Word crc;
	struct arena paths;
};

static bool try_link(struct wanted *w, struct elffile *f, const char *root, const char *dir)
{
	const char *path = arena_printf(&w->paths, "%s%s/%s", root, dir, w->link);
	if (!elffile_open_build(f, path, &w->identity, NULL))
		return false;
	if (file_crc32(&f->file) == w->crc)
		return true;
	elffile_close(f);
	return false;
}

static bool try_debug_dir(struct wanted *w, struct elffile *f, const char *root,
			  const char *module_dir)
{
	char hex[2 * PROF_BUILD_ID_MAX + 1];
	identity_hex(&w->identity, hex);
	if (*hex &&
	    elffile_open_build(
		    f, arena_printf(&w->paths, "%s/.build-id/%.2s/%s.debug", root, hex, hex + 2),
		    &w->identity, NULL))
		return true;
	return w->link && (try_link(w, f, root, module_dir) || try_link(w, f, root, ""));
}

/* Looks in libdebuginfod's cache ourselves, as the library has no offline mode. */
static bool try_debuginfod_cache(const struct identity *id, struct elffile *f)
{
	static const char *const places[][2] = {{"DEBUGINFOD_CACHE_PATH", ""},
						{"XDG_CACHE_HOME", "/debuginfod_client"},
						{"HOME", "/.cache/debuginfod_client"}};
	char hex[2 * PROF_BUILD_ID_MAX + 1];
	identity_hex(id, hex);
	bool found = false;
	for (size_t i = 0; !found && i < COUNT_OF(places); i++) {
		const char *base = getenv(places[i][0]);
		char *path = base ? mem_printf("%s%s/%s/debuginfo", base, places[i][1], hex) : NULL;
		found = path && elffile_open_build(f, path, id, NULL);
		free(path);
	}
	return found;
}

/* Left to itself, libdebuginfod would wait three times 90 s for each module. */
void search_limit_waits(void)
{
	setenv("DEBUGINFOD_TIMEOUT", "15", 0);
	setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0);
}

/* libdebuginfod brings some thirty libraries with it, so it is loaded only when asked for. */
static bool ask_debuginfod(const struct identity *id, struct elffile *f, struct warnings *w)
{
	/* A server that has kept us waiting in vain is not asked again. */
	static bool given_up;
	if (given_up)
		return try_debuginfod_cache(id, f);
	search_limit_waits();
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
	if (!library) {
		warnings_add(w, "DEBUGINFOD_URLS is set, but %s", dlerror());
		return false;
	}
	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	int (*find)(void *, const uint8_t *, int, char **) =
		dlsym(library, "debuginfod_find_debuginfo");
	void (*end)(void *) = dlsym(library, "debuginfod_end");
	void *client = begin && find && end ? begin() : NULL;
	if (!client)
		return false;
	char *path = NULL;
	progress_show("asking debuginfod", 0, 0);
	uint64_t asked_ns = monotonic_ns();
	int fd = find(client, id->build_id, (int)id->build_id_size, &path);
	end(client);
	if (fd < 0 && fd != -ENOENT) {
		given_up = fd == -ETIME || monotonic_ns() - asked_ns > 2 * NS_PER_SECOND;
		warnings_add(w, "debuginfod failed, so some names may be missing: %s",
			     fd == -ETIME
				     ? "no answer in time; DEBUGINFOD_TIMEOUT=SECONDS waits longer"
				     : strerror(-fd));
	}
	if (fd < 0)
		return false;
	close(fd);
	bool found = elffile_open_build(f, path, id, NULL);
	free(path);
	return found;
}

/* One thread asks at a time, so that a file is fetched once, and a dead server waited for once. */
static bool try_debuginfod(const struct identity *id, struct elffile *f, struct warnings *w)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	const char *urls = getenv("DEBUGINFOD_URLS");
	if (!urls || !*urls || !id->build_id_size)
		return false;
	pthread_mutex_lock(&lock);
	bool found = ask_debuginfod(id, f, w);
	pthread_mutex_unlock(&lock);
	return found;
}

static const char *directory_of(struct wanted *w, const char *path)
{
	size_t length = (size_t)(base_name(path) - path);
	return length ? arena_text(&w->paths, path, length - 1) : ".";
}

static bool try_locally(const struct places *places, struct wanted *w, const char *path,
			const char *found, struct elffile *f)
{
	const char *dir = directory_of(w, path);
	vec_each (root, places->debug_dirs)
		if (try_debug_dir(w, f, *root, dir))
			return true;
	const char *system = arena_printf(&w->paths, "%s" SYSTEM_DEBUG_DIR,
					  places->sysroot ? places->sysroot : "");
	if (try_debug_dir(w, f, system, dir))
		return true;
	return w->link && (try_link(w, f, directory_of(w, found), "") ||
			   try_link(w, f, directory_of(w, found), "/.debug"));
}

bool search_debug_file(const struct places *places, const struct sought *s, const char *found,
		       const struct elffile *main, struct elffile *f, struct warnings *warnings)
{
	*f = (struct elffile){0};
	struct wanted w = {.identity = *s->expected};
	if (main->elf) {
		elffile_identity(main, &w.identity);
		w.link = dwelf_elf_gnu_debuglink(main->elf, &w.crc);
	}
	w.identity.file_size = 0;
	bool opened = try_locally(places, &w, s->path, found, f) ||
		      (!places->offline && try_debuginfod(&w.identity, f, warnings));
	if (opened)
		f->file.path = s->path;
	arena_destroy(&w.paths);
	return opened;
}

/* A debug directory stands for the system's, so the file may be at any tail of its path there. */
bool search_supplement_file(const struct places *places, const char *path,
			    const struct identity *id, struct elffile *f, struct warnings *warnings)
{
	struct wanted w = {.identity = *id};
	const char *sysroot = places->sysroot ? places->sysroot : "";
	bool opened =
		elffile_open_build(f, arena_printf(&w.paths, "%s%s", sysroot, path), id, NULL);
	const char *whole = arena_printf(&w.paths, "/%s", path);
	vec_each (root, places->debug_dirs)
		for (const char *tail = whole; tail && !opened; tail = strchr(tail + 1, '/'))
			opened = elffile_open_build(f, arena_printf(&w.paths, "%s%s", *root, tail),
						    id, NULL);
	opened = opened || try_locally(places, &w, path, NULL, f) ||
		 (!places->offline && try_debuginfod(id, f, warnings));
	if (opened)
		f->file.path = path;
	arena_destroy(&w.paths);
	return opened;
}
