/* Which module holds an address, at this very moment.
 *
 * dlopen is not wrapped, as that would change which RUNPATH it searches. Instead the question goes
 * to _dl_find_object, the one loader call that takes no lock and is safe in a signal handler.
 * A module is known by its place, name and build id, and is announced when it is first met. */
#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#include "record/lib/guest.h"

enum { KNOWN_SLOTS = 1 << 14, MAX_PROBES = 64 };

struct object {
	const char *name;
	uintptr_t bias, start, end; /* run-time */
	const ElfW(Phdr) * headers; /* NULL if they are not mapped */
	size_t nheaders;
	const uint8_t *build_id;
	uint32_t build_id_size;
};

static struct {
	_Atomic uint64_t key;
	_Atomic uint32_t id;
} known[KNOWN_SLOTS];

static struct object program;
static uint32_t program_id;
static size_t initial_objects; /* the head of the loader's list, which is never unloaded */

static void find_build_id(struct object *o)
{
	for (const ElfW(Phdr) *h = o->headers; h && h < o->headers + o->nheaders; h++) {
		uintptr_t at = o->bias + h->p_vaddr, end = at + h->p_memsz;
		if (h->p_type != PT_NOTE || at < o->start || end > o->end)
			continue;
		uintptr_t round = h->p_align == 8 ? 7 : 3;
		while (at + sizeof(ElfW(Nhdr)) <= end) {
			const ElfW(Nhdr) *n = (const ElfW(Nhdr) *)at;
			uintptr_t description = (at + sizeof *n + n->n_namesz + round) & ~round;
			at = (description + n->n_descsz + round) & ~round;
			if (n->n_type == NT_GNU_BUILD_ID && n->n_namesz == 4 &&
			    description + n->n_descsz <= end && memcmp(n + 1, "GNU", 4) == 0) {
				o->build_id = (const uint8_t *)description;
				o->build_id_size = n->n_descsz < PROF_BUILD_ID_MAX
							   ? n->n_descsz
							   : PROF_BUILD_ID_MAX;
				return;
			}
		}
	}
}

static char *put_hex(char *at, uintptr_t value)
{
	if (value > 15)
		at = put_hex(at, value >> 4);
	*at = "0123456789abcdef"[value & 15];
	return at + 1;
}

/* The kernel's name for the first segment stays right after a chdir or a rename. */
static bool ask_kernel_for_path(const struct object *o, char path[PATH_MAX])
{
	uintptr_t round = (uintptr_t)getpagesize() - 1;
	for (const ElfW(Phdr) *h = o->headers; h && h < o->headers + o->nheaders; h++) {
		if (h->p_type != PT_LOAD)
			continue;
		char link[64] = "/proc/self/map_files/";
		char *at = put_hex(link + strlen(link), (o->bias + h->p_vaddr) & ~round);
		*at++ = '-';
		put_hex(at, (o->bias + h->p_vaddr + h->p_filesz + round) & ~round);
		return readlink(link, path, PATH_MAX - 1) > 0;
	}
	return false;
}

static void find_path(const struct object *o, char path[PATH_MAX])
{
	const char *name = o->name;
	if (o->start == getauxval(AT_SYSINFO_EHDR))
		name = "[vdso]";
	else if (ask_kernel_for_path(o, path) ||
		 (o == &program && readlink("/proc/self/exe", path, PATH_MAX - 1) > 0))
		return;
	else if (name[0] != '/' && syscall(SYS_getcwd, path, PATH_MAX - 1) > 0)
		path[strlen(path)] = '/';
	strncat(path, name, PATH_MAX - 1 - strlen(path));
}

static uint32_t announce(const struct object *o, bool transient)
{
	struct module_note *note = prof_note(NOTE_MODULE, sizeof *note);
	if (!note)
		return 0;
	uint32_t id = ++prof_process.control->modules | (transient ? MODULE_TRANSIENT : 0);
	note->id = id;
	note->start = o->start;
	note->end = o->end;
	note->bias = o->bias;
	note->is_program = o == &program;
	note->build_id_size = o->build_id_size;
	if (o->build_id)
		memcpy(note->build_id, o->build_id, o->build_id_size);
	find_path(o, note->path);
	prof_post(&note->note);
	return id;
}

static int survey(struct dl_phdr_info *info, size_t size, void *unused)
{
	(void)size, (void)unused;
	if (initial_objects++)
		return 0;
	const char *name = (const char *)getauxval(AT_EXECFN);
	program = (struct object){name ? name : "", info->dlpi_addr,  UINTPTR_MAX, 0,
				  info->dlpi_phdr,  info->dlpi_phnum, NULL,        0};
	for (const ElfW(Phdr) *h = program.headers; h < program.headers + program.nheaders; h++) {
		uintptr_t start = program.bias + h->p_vaddr;
		if (h->p_type == PT_LOAD && start < program.start)
			program.start = start;
		if (h->p_type == PT_LOAD && start + h->p_memsz > program.end)
			program.end = start + h->p_memsz;
	}
	return 0;
}

void prof_objects_start(void)
{
	dl_iterate_phdr(survey, NULL);
	find_build_id(&program);
	program_id = announce(&program, false);
}

static bool is_initial(const struct link_map *map)
{
	const struct link_map *each = _r_debug.r_map;
	for (size_t i = 0; each; each = each->l_next)
		if (each == map || ++i == initial_objects)
			break;
	return each == map;
}

static uint64_t mix(uint64_t hash, const void *bytes, size_t n)
{
	for (size_t i = 0; i < n; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001B3;
	return hash;
}

static uint32_t identify(const struct dl_find_object *found)
{
	const struct link_map *map = found->dlfo_link_map;
	struct object o = {map->l_name,
			   map->l_addr,
			   (uintptr_t)found->dlfo_map_start,
			   (uintptr_t)found->dlfo_map_end,
			   NULL,
			   0,
			   NULL,
			   0};
	const ElfW(Ehdr) *elf = found->dlfo_map_start;
	if (memcmp(elf->e_ident, ELFMAG, SELFMAG) == 0 &&
	    elf->e_phoff + elf->e_phnum * sizeof *o.headers <= (size_t)getpagesize()) {
		o.headers = (const ElfW(Phdr) *)(o.start + elf->e_phoff);
		o.nheaders = elf->e_phnum;
	}
	find_build_id(&o);

	uint64_t key = mix(o.start * 31 + o.end, o.name, strlen(o.name));
	key = mix(key, o.build_id, o.build_id_size) | 1;
	for (size_t probe = 0; probe < MAX_PROBES; probe++) {
		size_t slot = ((key >> 24) + probe) % KNOWN_SLOTS;
		uint64_t there = known[slot].key;
		uint32_t id = known[slot].id;
		if (there == key && id)
			return id;
		/* Two threads may both announce a module, which does no harm. */
		if (there == key ||
		    (!there && atomic_compare_exchange_strong(&known[slot].key, &there, key))) {
			id = announce(&o, !is_initial(map));
			known[slot].id = id;
			return id;
		}
	}
	return announce(&o, !is_initial(map));
}

uint32_t prof_module_at(uint64_t addr)
{
	if (addr >= program.start && addr < program.end)
		return program_id;
	struct dl_find_object found;
	return _dl_find_object((void *)(uintptr_t)addr, &found) == 0 ? identify(&found) : 0;
}

uint32_t prof_modules_of(const uintptr_t *words, size_t n, uint32_t ids[SAMPLE_MODULES])
{
	/* A stale word may point into a module that another thread is about to unload. */
	bool transients_stay = prof_hold_modules();
	const struct link_map *maps[SAMPLE_MODULES] = {NULL};
	uint32_t nfound = 0;
	ids[nfound++] = program_id;
	for (const uintptr_t *word = words; word < words + n && nfound < SAMPLE_MODULES; word++) {
		struct dl_find_object found;
		if (*word < 65536 || (*word >= program.start && *word < program.end) ||
		    _dl_find_object((void *)*word, &found) != 0)
			continue;
		uint32_t i = 1;
		while (i < nfound && maps[i] != found.dlfo_link_map)
			i++;
		if (i == nfound && (transients_stay || is_initial(found.dlfo_link_map))) {
			maps[nfound] = found.dlfo_link_map;
			ids[nfound++] = identify(&found);
		}
	}
	prof_release_modules();
	return nfound;
}
