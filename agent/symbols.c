/* Finding functions in the loader's list of objects. dlsym would tie us to a libc, may allocate,
 * and cannot be called after vfork or before libc has started. */
#include <link.h>
#include <sys/mman.h>

#include "agent/agent.h"

enum { VERSION_HIDDEN = 0x8000 };

/* glibc has _r_debug, and musl has _dl_debug_addr. */
#pragma weak _r_debug
extern struct r_debug *_dl_debug_addr __attribute__((weak));

struct symbols {
	const ElfW(Sym) * table;
	const char *names;
	const ElfW(Half) * versions;
	const uint32_t *gnu_hash;
	const Elf_Symndx *hash;
	bool any_version; /* a search also finds symbols that are not the default version */
};

static const struct link_map *first_object(void)
{
	return &_r_debug ? _r_debug.r_map : &_dl_debug_addr ? _dl_debug_addr->r_map : NULL;
}

static struct symbols symbols_of(const struct link_map *object)
{
	struct symbols s = {0};
	/* Some loaders relocate the entries, and some do not. One that has been relocated lies on
	 * the same side of l_addr as l_ld does. That is below l_addr if the object was linked
	 * higher than it is loaded, as gVisor's vDSO is. */
	bool lies_below = (uintptr_t)object->l_ld < object->l_addr;
	for (const ElfW(Dyn) *d = object->l_ld; d && d->d_tag; d++) {
		uintptr_t addr = d->d_un.d_ptr;
		bool relocated = (addr < object->l_addr) == lies_below;
		const void *at = (const void *)(relocated ? addr : addr + object->l_addr);
		if (d->d_tag == DT_SYMTAB)
			s.table = at;
		else if (d->d_tag == DT_STRTAB)
			s.names = at;
		else if (d->d_tag == DT_VERSYM)
			s.versions = at;
		else if (d->d_tag == DT_GNU_HASH)
			s.gnu_hash = at;
		else if (d->d_tag == DT_HASH)
			s.hash = at;
	}
	return s;
}

static bool defines(const struct symbols *s, size_t i, const char *name)
{
	const char *rest = after_prefix(s->names + s->table[i].st_name, name);
	unsigned type = ELF64_ST_TYPE(s->table[i].st_info);
	return rest && !*rest && s->table[i].st_shndx != SHN_UNDEF &&
	       (type == STT_FUNC || type == STT_GNU_IFUNC) &&
	       (s->any_version || !s->versions || !(s->versions[i] & VERSION_HIDDEN));
}

/* The table is: buckets, first hashed symbol, words of filter, a shift; the filter; the buckets;
 * and a hash for each symbol, whose low bit ends a bucket. */
static size_t find_hashed(const struct symbols *s, const char *name)
{
	uint32_t hash = 5381, nbuckets = s->gnu_hash[0], first = s->gnu_hash[1];
	for (const char *c = name; *c; c++)
		hash = hash * 33 + (unsigned char)*c;
	const uint32_t *buckets = s->gnu_hash + 4 + s->gnu_hash[2] * (sizeof(ElfW(Addr)) / 4);
	for (uint32_t i = nbuckets ? buckets[hash % nbuckets] : 0; i; i++) {
		if (defines(s, i, name))
			return i;
		if (buckets[nbuckets + i - first] & 1)
			break;
	}
	return 0;
}

static const ElfW(Sym) *
	symbol_in(const struct link_map *object, const char *name, bool any_version)
{
	struct symbols s = symbols_of(object);
	s.any_version = any_version;
	if (!s.table || !s.names)
		return NULL;
	size_t found = s.gnu_hash ? find_hashed(&s, name) : 0;
	for (size_t i = 1; !s.gnu_hash && s.hash && !found && i < s.hash[1]; i++)
		found = defines(&s, i, name) ? i : 0;
	return found ? &s.table[found] : NULL;
}

static void *function_of(const struct link_map *object, const ElfW(Sym) * symbol)
{
	void *function = symbol ? (void *)(object->l_addr + symbol->st_value) : NULL;
	if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC)
		return function;
	return ((void *(*)(unsigned long))function)(0);
}

void *prof_find_in(const struct link_map *object, const char *name)
{
	return function_of(object, symbol_in(object, name, false));
}

static const struct link_map *own_object(void)
{
	const struct link_map *object = first_object();
	while (object && object->l_ld != _DYNAMIC)
		object = object->l_next;
	return object;
}

const char *prof_own_path(void)
{
	const struct link_map *own = own_object();
	return own ? own->l_name : "";
}

void *prof_find_in_libc(const char *name)
{
	void *found = NULL;
	for (const struct link_map *each = first_object(); each && !found; each = each->l_next) {
		const char *file = each->l_name;
		for (const char *c = file; *c; c++)
			file = *c == '/' ? c + 1 : file;
		if (after_prefix(file, "libc.so") || after_prefix(file, "libc-2.") ||
		    after_prefix(file, "libpthread.so"))
			found = prof_find_in(each, name);
	}
	return found;
}

void *prof_find_next(const char *name)
{
	void *found = NULL;
	for (const struct link_map *each = own_object(); !found && each && (each = each->l_next);)
		found = prof_find_in(each, name);
	/* A libprof.so that a library brought in comes after libc. */
	return found ? found : prof_find_in_libc(name);
}

struct definition prof_find_definition(const char *name, bool after)
{
	const struct link_map *own = own_object();
	for (const struct link_map *each = after && own ? own->l_next : first_object();
	     each && each != own; each = each->l_next) {
		void *found = function_of(each, symbol_in(each, name, true));
		if (found)
			return (struct definition){found, each};
	}
	return (struct definition){NULL, NULL};
}

bool prof_function_holds(const struct link_map *object, const char *name, uintptr_t addr)
{
	const ElfW(Sym) *symbol = symbol_in(object, name, true);
	return symbol && addr - (object->l_addr + symbol->st_value) < symbol->st_size;
}

/* The loader ignores a symbol with no value. The table is on pages that hold no code. */
void prof_withdraw(const char *name)
{
	const struct link_map *own = own_object();
	ElfW(Sym) *symbol = own ? (ElfW(Sym) *)symbol_in(own, name, false) : NULL;
	size_t bytes = prof_process.page_bytes;
	uintptr_t page = symbol && bytes ? (uintptr_t)&symbol->st_value & ~(bytes - 1) : 0;
	if (!page || sys(SYS_mprotect, page, bytes, PROT_READ | PROT_WRITE) != 0)
		return;
	symbol->st_value = 0;
	sys(SYS_mprotect, page, bytes, PROT_READ);
}
