/* Making an ELF file again from what a process has mapped of it. Section headers are never mapped,
 * so those that lead to the exported names, the unwind tables and the build id are made anew. */
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/process/files.h"

enum { MAX_HEADERS = 64, MAX_DYNAMIC = 256, MAX_BYTES = 1 << 28 };
enum {
	SYMBOLS = 1,
	NAMES,
	SECTION_NAMES,
	FRAMES,
	FIRST_NOTE,
	MAX_SECTIONS = FIRST_NOTE + MAX_HEADERS
};

struct mapped_elf {
	pid_t pid;
	uint64_t bias, size;
	ElfW(Ehdr) head;
	ElfW(Phdr) parts[MAX_HEADERS];
	ElfW(Shdr) sections[MAX_SECTIONS];
};

#define each_part(part, w, kind)                                                                   \
	for (const ElfW(Phdr) *part = (w)->parts; (part) < (w)->parts + (w)->head.e_phnum;         \
	     (part)++)                                                                             \
		if ((part)->p_type == (kind))

static bool copy(const struct mapped_elf *w, uint64_t addr, void *to, size_t size)
{
	return proc_read_memory(w->pid, addr, to, size) == size;
}

static bool read_headers(struct mapped_elf *w, uint64_t addr)
{
	if (!copy(w, addr, &w->head, sizeof w->head) || memcmp(w->head.e_ident, ELFMAG, SELFMAG) ||
	    w->head.e_phentsize != sizeof *w->parts || w->head.e_phnum > MAX_HEADERS ||
	    !copy(w, addr + w->head.e_phoff, w->parts, w->head.e_phnum * sizeof *w->parts))
		return false;
	each_part (part, w, PT_LOAD) {
		if (part->p_offset > MAX_BYTES || part->p_filesz > MAX_BYTES)
			return false;
		if (!part->p_offset)
			w->bias = addr - part->p_vaddr;
		w->size = MAX(w->size, (part->p_offset + part->p_filesz + 7) & ~7ULL);
	}
	return w->size >= sizeof w->head;
}

/* Some loaders add the bias to the dynamic section's addresses, and some do not. */
static uint64_t offset_of(const struct mapped_elf *w, uint64_t addr)
{
	addr -= addr >= w->bias ? w->bias : 0;
	each_part (part, w, PT_LOAD)
		if (addr - part->p_vaddr < part->p_filesz)
			return addr - part->p_vaddr + part->p_offset;
	return 0;
}

/* Nothing gives the number of dynamic symbols, so they are taken to reach to the next table. */
static void describe_symbols(struct mapped_elf *w)
{
	ElfW(Dyn) all[MAX_DYNAMIC + 1] = {0};
	each_part (part, w, PT_DYNAMIC)
		copy(w, w->bias + part->p_vaddr, all,
		     MIN(part->p_filesz, MAX_DYNAMIC * sizeof *all));
	ElfW(Shdr) *symbols = &w->sections[SYMBOLS], *names = &w->sections[NAMES];
	*symbols = (ElfW(Shdr)){.sh_type = SHT_DYNSYM,
				.sh_link = NAMES,
				.sh_addralign = 8,
				.sh_entsize = sizeof(ElfW(Sym))};
	names->sh_type = SHT_STRTAB;
	for (const ElfW(Dyn) *d = all; d->d_tag; d++) {
		if (d->d_tag == DT_SYMTAB || d->d_tag == DT_STRTAB)
			(d->d_tag == DT_SYMTAB ? symbols : names)->sh_offset =
				offset_of(w, d->d_un.d_ptr);
		if (d->d_tag == DT_STRSZ)
			names->sh_size = d->d_un.d_val;
	}
	for (const ElfW(Dyn) *d = all; d->d_tag; d++) {
		uint64_t gap = offset_of(w, d->d_un.d_ptr) - symbols->sh_offset;
		bool is_table = d->d_tag == DT_STRTAB || d->d_tag == DT_VERSYM ||
				d->d_tag == DT_GNU_HASH || d->d_tag == DT_HASH ||
				d->d_tag == DT_VERNEED || d->d_tag == DT_VERDEF;
		if (is_table && gap < w->size && (!symbols->sh_size || gap < symbols->sh_size))
			symbols->sh_size = gap - gap % symbols->sh_entsize;
	}
}

/* The unwind tables' index says where they start. They have an end mark of their own. */
static void describe_frames(struct mapped_elf *w)
{
	enum { RELATIVE_4_BYTES = 0x1B };
	struct {
		uint8_t version, encodings[3];
		int32_t distance;
	} index = {0};
	uint64_t addr = 0;
	each_part (part, w, PT_GNU_EH_FRAME)
		if (copy(w, w->bias + part->p_vaddr, &index, sizeof index) &&
		    index.encodings[0] == RELATIVE_4_BYTES)
			addr = part->p_vaddr + 4 + (uint64_t)index.distance;
	each_part (part, w, PT_LOAD)
		if (addr && addr - part->p_vaddr < part->p_filesz)
			w->sections[FRAMES] =
				(ElfW(Shdr)){.sh_name = 1,
					     .sh_type = SHT_PROGBITS,
					     .sh_addr = addr,
					     .sh_offset = addr - part->p_vaddr + part->p_offset,
					     .sh_size = part->p_filesz - (addr - part->p_vaddr)};
}

int salvage_module(pid_t pid, uint64_t addr)
{
	struct mapped_elf w = {.pid = pid};
	if (!read_headers(&w, addr))
		return -1;
	describe_symbols(&w);
	describe_frames(&w);
	static const char names[16] = "\0.eh_frame";
	w.sections[SECTION_NAMES] =
		(ElfW(Shdr)){.sh_type = SHT_STRTAB, .sh_offset = w.size, .sh_size = sizeof names};
	w.size += sizeof names;
	w.head.e_shnum = FIRST_NOTE;
	each_part (part, &w, PT_NOTE)
		w.sections[w.head.e_shnum++] = (ElfW(Shdr)){.sh_type = SHT_NOTE,
							    .sh_offset = part->p_offset,
							    .sh_size = part->p_filesz,
							    .sh_addralign = part->p_align};
	w.head.e_shoff = w.size;
	w.head.e_shentsize = sizeof *w.sections;
	w.head.e_shstrndx = SECTION_NAMES;

	size_t size = w.size + w.head.e_shnum * sizeof *w.sections;
	uint8_t *image = mem_zero(size, 1);
	bool ok = true;
	each_part (part, &w, PT_LOAD)
		ok &= (part->p_flags & PF_W) ||
		      copy(&w, w.bias + part->p_vaddr, image + part->p_offset, part->p_filesz);
	memcpy(image, &w.head, sizeof w.head);
	memcpy(image + w.size - sizeof names, names, sizeof names);
	memcpy(image + w.size, w.sections, size - w.size);
	int fd = ok ? memfd_create("salvaged", MFD_CLOEXEC) : -1;
	if (fd >= 0 && write(fd, image, size) != (ssize_t)size)
		fd_close(&fd);
	free(image);
	return fd;
}
