/* Modules, as prof-record is told of them. One is known by its place, name and build id, and is
 * announced when it is first met. */
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "agent/agent.h"
#include "agent/protocol/heap.h"

#pragma weak _r_debug

enum { KNOWN_SLOTS = 1 << 14, MAX_PROBES = 64, NEAR_TOP_WORDS = SAMPLE_REGS + 512 };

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
	/* For a module with no build id: when its file last changed, and the value of prof_unloads
	 * when that was checked. */
	_Atomic uint32_t unloads;
	_Atomic uint64_t changed_ns;
} * known; /* or NULL */

static struct object program;
static uint32_t program_id;
static uintptr_t vdso_start;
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
			    description + n->n_descsz <= end &&
			    after_prefix((const char *)(n + 1), "GNU")) {
				o->build_id = (const uint8_t *)description;
				o->build_id_size = n->n_descsz < PROF_BUILD_ID_MAX
							   ? n->n_descsz
							   : PROF_BUILD_ID_MAX;
				return;
			}
		}
	}
}

static char *put_number(char *at, uintptr_t value, unsigned base)
{
	uintptr_t place = 1;
	while (value / place >= base)
		place *= base;
	for (; place; place /= base)
		*at++ = "0123456789abcdef"[value / place % base];
	return at;
}

static bool read_link(const char *link, char path[PATH_MAX])
{
	return sys(SYS_readlinkat, AT_FDCWD, link, path, PATH_MAX - 1) > 0;
}

/* /proc/self shows no mappings once the first thread has ended, and thread-self has no map_files.
 */
static bool read_mapping_link(uintptr_t start, uintptr_t end, bool by_thread, char path[PATH_MAX])
{
	char link[80] = "/proc/self";
	const char *limit = link + sizeof link;
	char *at = by_thread ? put_number(link + strlen("/proc/"), (uintptr_t)sys(SYS_gettid), 10)
			     : link + strlen(link);
	at = put_number(append(at, limit, "/map_files/"), start, 16);
	*put_number(append(at, limit, "-"), end, 16) = '\0';
	return read_link(link, path);
}

/* The kernel's name for the first segment stays right after a chdir or a rename. */
static bool ask_kernel_for_path(const struct object *o, char path[PATH_MAX])
{
	uintptr_t round = prof_process.page_bytes - 1;
	for (const ElfW(Phdr) *h = o->headers; h && h < o->headers + o->nheaders; h++) {
		if (h->p_type != PT_LOAD)
			continue;
		uintptr_t start = (o->bias + h->p_vaddr) & ~round;
		uintptr_t end = (o->bias + h->p_vaddr + h->p_filesz + round) & ~round;
		return read_mapping_link(start, end, false, path) ||
		       read_mapping_link(start, end, true, path);
	}
	return false;
}

static void give_path(const char *name, struct module_note *note)
{
	char *path = note->path, *at = path;
	if (name[0] != '/' && sys(SYS_getcwd, path, PATH_MAX - 1) > 0)
		at = append(path + strlen(path), path + PATH_MAX, "/");
	append(at, path + PATH_MAX, name);
	note->flags |= MODULE_PATH_AS_GIVEN;
}

static void find_path(const struct object *o, struct module_note *note)
{
	if (o->start == vdso_start)
		append(note->path, note->path + PATH_MAX, "[vdso]");
	else if (!ask_kernel_for_path(o, note->path) &&
		 !(o == &program && read_link("/proc/self/exe", note->path)))
		give_path(o->name, note);
}

static uint32_t announce(const struct object *o, bool transient, uint32_t flags)
{
	struct module_note *note = prof_note(NOTE_MODULE, sizeof *note);
	if (!note)
		return 0;
	uint32_t id = ++prof_process.control->modules | (transient ? MODULE_TRANSIENT : 0);
	note->id = id;
	note->start = o->start;
	note->end = o->end;
	note->bias = o->bias;
	note->flags = flags;
	note->build_id_size = o->build_id_size;
	if (o->build_id)
		memcpy(note->build_id, o->build_id, o->build_id_size);
	find_path(o, note);
	prof_post(&note->note);
	return id;
}

static struct object describe(const struct dl_phdr_info *info, const char *name)
{
	struct object o = {name ? name : "", info->dlpi_addr,  UINTPTR_MAX, 0,
			   info->dlpi_phdr,  info->dlpi_phnum, NULL,        0};
	for (const ElfW(Phdr) *h = o.headers; h < o.headers + o.nheaders; h++) {
		uintptr_t start = o.bias + h->p_vaddr;
		if (h->p_type == PT_LOAD && start < o.start)
			o.start = start;
		if (h->p_type == PT_LOAD && start + h->p_memsz > o.end)
			o.end = start + h->p_memsz;
	}
	return o;
}

static int note_initial_object(struct dl_phdr_info *info, size_t size, void *unused)
{
	(void)size, (void)unused;
	if (!initial_objects++)
		program = describe(info, (const char *)LIBC(getauxval)(AT_EXECFN));
	return 0;
}

uint32_t prof_objects_announce(const struct dl_phdr_info *info, bool transient)
{
	struct object o = describe(info, info->dlpi_name);
	if (o.start == program.start)
		return program_id;
	find_build_id(&o);
	return announce(&o, transient, MODULE_IS_NEW);
}

void prof_objects_begin(void)
{
	prof_process.page_bytes = LIBC(getauxval)(AT_PAGESZ);
	vdso_start = LIBC(getauxval)(AT_SYSINFO_EHDR);
	LIBC(dl_iterate_phdr)(note_initial_object, NULL);
}

void prof_objects_announce_program(void)
{
	known = prof_map(KNOWN_SLOTS * sizeof *known);
	find_build_id(&program);
	program_id = announce(&program, false, MODULE_IS_PROGRAM);
}

void prof_objects_announce_private(const char *name, bool apart)
{
	struct visit v;
	if (!name || !prof_process.recorded || !prof_enter(&v))
		return;
	prof_process.control->heap_missed |= HEAP_MISSED_PLUGIN;
	struct module_note *note = prof_note(NOTE_PRIVATE, sizeof *note);
	if (note) {
		note->flags = apart ? MODULE_IS_APART : 0;
		give_path(name, note);
		prof_post(&note->note);
	}
	prof_leave(&v);
}

static bool is_initial(const struct link_map *map)
{
	const struct link_map *each = &_r_debug ? _r_debug.r_map : NULL;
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

/* Whether the file of a plug-in with no build id is still the one that a slot was announced for.
 * It can have been overwritten and loaded again only after a dlclose. */
static bool is_same_file(size_t slot, const struct link_map *map)
{
	uint32_t unloads = prof_unloads();
	if (known[slot].id && known[slot].unloads == unloads)
		return true;
	known[slot].unloads = unloads;
	if (is_initial(map))
		return true;
	struct stat st = {0};
#ifdef SYS_newfstatat
	sys(SYS_newfstatat, AT_FDCWD, map->l_name, &st, 0);
#endif
	uint64_t changed_ns =
		(uint64_t)st.st_ctim.tv_sec * NS_PER_SECOND + (uint64_t)st.st_ctim.tv_nsec;
	return atomic_exchange(&known[slot].changed_ns, changed_ns) == changed_ns;
}

static uint32_t identify(const struct loaded *found)
{
	const struct link_map *map = found->map;
	struct object o = {map->l_name, map->l_addr, found->start, found->end, NULL, 0, NULL, 0};
	const ElfW(Ehdr) *elf = (const ElfW(Ehdr) *)o.start;
	if (after_prefix((const char *)elf->e_ident, ELFMAG) &&
	    elf->e_phoff + elf->e_phnum * sizeof *o.headers <= prof_process.page_bytes) {
		o.headers = (const ElfW(Phdr) *)(o.start + elf->e_phoff);
		o.nheaders = elf->e_phnum;
	}
	find_build_id(&o);

	uint64_t key = mix(o.start * 31 + o.end, o.name, strlen(o.name));
	key = mix(key, o.build_id, o.build_id_size) | 1;
	for (size_t probe = 0; known && probe < MAX_PROBES; probe++) {
		size_t slot = ((key >> 24) + probe) % KNOWN_SLOTS;
		uint64_t there = known[slot].key;
		uint32_t id = known[slot].id;
		if (there == key && id && (o.build_id_size || is_same_file(slot, map)))
			return id;
		/* Two threads may both announce a module, which does no harm. */
		if (there == key ||
		    (!there && atomic_compare_exchange_strong(&known[slot].key, &there, key))) {
			if (!id && !o.build_id_size)
				is_same_file(slot, map);
			id = announce(&o, !is_initial(map), 0);
			known[slot].id = id;
			return id;
		}
	}
	return announce(&o, !is_initial(map), 0);
}

uint32_t prof_module_at(uint64_t addr)
{
	if (addr >= program.start && addr < program.end)
		return program_id;
	struct loaded found;
	uint32_t stubs = &prof_patcher ? prof_patcher.stubs_at((uintptr_t)addr) : 0;
	return stubs ? stubs : prof_loaded_at((uintptr_t)addr, &found) ? identify(&found) : 0;
}

static bool points_into(const struct loaded *object, const uintptr_t *words, size_t n)
{
	for (size_t i = 0; object->start < object->end && i < n; i++)
		if (words[i] - object->start < object->end - object->start)
			return true;
	return false;
}

uint32_t prof_modules_of(const uintptr_t *words, size_t n, uint32_t ids[SAMPLE_MODULES])
{
	/* A stale word may point into a module that another thread is about to unload. */
	bool transients_stay = prof_hold_modules(), is_quick = prof_loader_is_quick();
	struct {
		uintptr_t start, end;
	} seen[SAMPLE_MODULES] = {{program.start, program.end}};
	bool may_have_stubs = &prof_patcher && prof_process.calls;
	uint32_t nfound = 0;
	ids[nfound++] = program_id;
	for (const uintptr_t *word = words; word < words + n && nfound < SAMPLE_MODULES; word++) {
		/* Only the innermost frames can be in a stub. */
		uint32_t stubs = may_have_stubs && word < words + NEAR_TOP_WORDS
					 ? prof_patcher.stubs_at(*word)
					 : 0;
		if (stubs)
			ids[nfound++] = stubs;
		if (stubs || !is_quick || *word < 65536)
			continue;
		uint32_t i = 0;
		while (i < nfound && (*word < seen[i].start || *word >= seen[i].end))
			i++;
		struct loaded found;
		if (i == nfound && prof_loaded_at(*word, &found) &&
		    (transients_stay || is_initial(found.map))) {
			seen[nfound].start = found.start;
			seen[nfound].end = found.end;
			ids[nfound++] = identify(&found);
		}
	}
	/* Where asking about one address is slow, the loader's list is walked once for them all. */
	for (struct loader_walk w = {0};
	     !is_quick && nfound < SAMPLE_MODULES && prof_next_loaded(&w);)
		if (w.found.start != program.start && points_into(&w.found, words, n) &&
		    (transients_stay || is_initial(w.found.map)))
			ids[nfound++] = identify(&w.found);
	prof_release_modules();
	return nfound;
}
