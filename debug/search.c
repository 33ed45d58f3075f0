/* Finding the files that name a module's addresses: the module itself, and its debug file. */
#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <unistd.h>
#include <zlib.h>

#include "debug/elffile.h"
#include "util/text.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"
enum { LIMIT_MINIDEBUG_BYTES = 1 << 28 };

static bool open_build(struct elffile *f, const char *path, const struct identity *expected,
		       struct error *e)
{
	if (!elffile_open(f, path, e))
		return false;
	struct identity found;
	elffile_identity(f, &found);
	if (identity_fits(expected, &found))
		return true;
	elffile_close(f);
	return fail(e, STATUS_BAD_PROGRAM, "%s: not the build that was profiled (its %s differs)",
		    path, expected->build_id_size ? "build id" : "size or time");
}

static bool try_file(struct profile *p, struct module *m, const char *path, struct error *e)
{
	struct elffile f;
	if (!path || !open_build(&f, path, &m->expected, e))
		return false;
	m->file = path;
	elffile_layout(&f, &m->layout, &p->arena);
	elffile_close(&f);
	return true;
}

/* The program argument stands for a module with its build id, name or part in the run. */
static bool try_program_argument(struct profile *p, struct module *m)
{
	const char *given = p->settings->program;
	if (!given)
		return false;
	bool same_name = strcmp(base_name(given), base_name(m->path)) == 0;
	if (!same_name && m != p->program && !m->expected.build_id_size)
		return false;
	struct error why = {0};
	if (try_file(p, m, given, &why))
		return true;
	if (same_name)
		profile_warn(p, "%s; it is not used", why.text);
	return false;
}

bool module_find(struct profile *p, struct module *m)
{
	if (m->sought || m->fileless || m->kind != MODULE_FILE)
		return m->file;
	m->sought = true;

	const char *sysroot = p->settings->sysroot, *path = m->path;
	if (sysroot && strcmp(path, VDSO_PATH) != 0)
		path = arena_printf(&p->arena, "%s%s%s", sysroot, *path == '/' ? "" : "/", path);
	struct error why = {0}, ignored = {0};
	if (try_program_argument(p, m) || try_file(p, m, m->copies[0], &ignored) ||
	    try_file(p, m, path, &why) || try_file(p, m, m->copies[1], &ignored))
		return true;

	/* With stored names a missing file is no loss, but a different one may surprise. */
	if (!m->stored.n)
		profile_warn(p, "%s; its functions cannot be named", why.text);
	else if (why.status == STATUS_BAD_PROGRAM)
		profile_warn(p, "%s; using the names stored in the profile", why.text);
	return false;
}

void module_check_age(struct profile *p, const struct module *m, const struct file *profile)
{
	/* Files that were copied together can be stamped in either order. */
	enum { COPYING_SECONDS = 2 };
	if (m->file && !m->expected.build_id_size && !m->expected.file_size &&
	    m->layout.identity.mtime_ns / NS_PER_SECOND >
		    (uint64_t)profile->stat.st_mtim.tv_sec + COPYING_SECONDS)
		profile_warn(p, "%s: newer than %s; if it was rebuilt, the names are wrong",
			     m->file, profile->path);
}

void profile_check_program(struct profile *p)
{
	const char *given = p->settings->program;
	struct identity id;
	if (!given || p->rules != RULES_NATIVE || !identity_of(given, &id))
		return;
	vec_each (each, p->modules) {
		const struct module *m = *each;
		bool identified = m->expected.build_id_size || m->expected.file_size;
		if (m == p->program && !identified)
			return;
		if (strcmp(base_name(m->path), base_name(given)) == 0 ||
		    (identified && identity_fits(&m->expected, &id)))
			return;
	}
	profile_warn(p, "%s: not a build that this profile has seen; it is not used", given);
}

struct module *profile_open_program(struct profile *p)
{
	const char *path = p->settings->program ? p->settings->program : "a.out";
	struct module *m = module_get(p, path, NULL);
	if (!m->file && !try_file(p, m, m->path, p->error))
		return NULL;
	m->sought = true;
	p->program = m;
	return m;
}

bool module_open(struct profile *p, struct module *m, struct elffile *f)
{
	*f = (struct elffile){0};
	struct error ignored = {0};
	return module_find(p, m) && open_build(f, m->file, &m->layout.identity, &ignored);
}

/* What makes a debug file the right one: the build id, and a debug link's checksum. */
struct wanted {
	struct identity identity;
	const char *link;
	GElf_Word crc;
};

static bool has_crc(const struct file *f, GElf_Word crc)
{
	uint8_t block[65536];
	uLong sum = 0;
	struct error ignored = {0};
	for (uint64_t at = 0; at < f->size; at += sizeof block) {
		size_t n = MIN(sizeof block, f->size - at);
		if (!file_read(f, at, block, n, &ignored))
			return false;
		sum = crc32_z(sum, block, n);
	}
	return sum == crc;
}

static bool try_link(struct profile *p, const struct wanted *w, struct elffile *f, const char *root,
		     const char *dir)
{
	struct error ignored = {0};
	const char *path = arena_printf(&p->arena, "%s%s/%s", root, dir, w->link);
	if (!open_build(f, path, &w->identity, &ignored))
		return false;
	if (has_crc(&f->file, w->crc))
		return true;
	elffile_close(f);
	return false;
}

static bool try_debug_dir(struct profile *p, const struct wanted *w, struct elffile *f,
			  const char *root, const char *module_dir)
{
	char hex[2 * PROF_BUILD_ID_MAX + 1];
	identity_hex(&w->identity, hex);
	struct error ignored = {0};
	if (*hex &&
	    open_build(f, arena_printf(&p->arena, "%s/.build-id/%.2s/%s.debug", root, hex, hex + 2),
		       &w->identity, &ignored))
		return true;
	return w->link && (try_link(p, w, f, root, module_dir) || try_link(p, w, f, root, ""));
}

/* libdebuginfod brings some thirty libraries with it, so it is loaded only when asked for. */
static bool try_debuginfod(struct profile *p, const struct identity *id, struct elffile *f)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	if (!urls || !*urls || !id->build_id_size || p->settings->live)
		return false;
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
	if (!library) {
		profile_warn(p, "DEBUGINFOD_URLS is set, but %s", dlerror());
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
	int fd = find(client, id->build_id, (int)id->build_id_size, &path);
	end(client);
	if (fd < 0)
		return false;
	close(fd);
	struct error ignored = {0};
	bool found = open_build(f, profile_string(p, path), id, &ignored);
	free(path);
	return found;
}

static const char *directory_of(struct profile *p, const char *path)
{
	size_t length = (size_t)(base_name(path) - path);
	return length ? arena_text(&p->arena, path, length - 1) : ".";
}

bool module_open_debug(struct profile *p, const struct module *m, const struct elffile *main,
		       struct elffile *f)
{
	*f = (struct elffile){0};
	if (m->fileless)
		return false;
	struct wanted w = {.identity = main->elf ? m->layout.identity : m->expected};
	w.identity.file_size = 0;
	if (main->elf)
		w.link = dwelf_elf_gnu_debuglink(main->elf, &w.crc);

	const char *dir = directory_of(p, m->path), *sysroot = p->settings->sysroot;
	vec_each (root, p->settings->debug_dirs)
		if (try_debug_dir(p, &w, f, *root, dir))
			return true;
	const char *system = arena_printf(&p->arena, "%s" SYSTEM_DEBUG_DIR, sysroot ? sysroot : "");
	if (try_debug_dir(p, &w, f, system, dir))
		return true;
	if (w.link) {
		const char *beside = directory_of(p, m->file);
		if (try_link(p, &w, f, beside, "") || try_link(p, &w, f, beside, "/.debug"))
			return true;
	}
	return try_debuginfod(p, &w.identity, f);
}

bool elffile_open_minidebug(const struct elffile *main, struct elffile *f)
{
	*f = (struct elffile){0};
	GElf_Shdr header;
	Elf_Scn *section = elffile_section(main, ".gnu_debugdata", &header);
	Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
	if (!data || !data->d_buf)
		return false;
	for (size_t room = 1 << 20; room <= LIMIT_MINIDEBUG_BYTES; room *= 4) {
		uint8_t *image = mem_resize(NULL, room, 1);
		uint64_t memory = LIMIT_MINIDEBUG_BYTES;
		size_t used = 0, size = 0;
		lzma_ret result = lzma_stream_buffer_decode(&memory, 0, NULL, data->d_buf, &used,
							    data->d_size, image, &size, room);
		if (result == LZMA_OK)
			return elffile_adopt(f, image, size);
		free(image);
		if (result != LZMA_BUF_ERROR)
			break;
	}
	return false;
}
