/* Opening ELF files, and what their headers say. */
#include "debug/elffile.h"

#include <elfutils/libdwelf.h>
#include <link.h>
#include <lzma.h>
#include <sys/auxv.h>

#include "util/progress.h"

enum { LIMIT_MINIDEBUG_BYTES = 1 << 28 };

static bool check_header(struct elffile *f)
{
	if (f->elf && elf_kind(f->elf) == ELF_K_ELF && gelf_getehdr(f->elf, &f->header))
		return true;
	elffile_close(f);
	return false;
}

/* Takes over image, which came from malloc, even on failure. */
static bool open_image(struct elffile *f, void *image, size_t size)
{
	elf_version(EV_CURRENT);
	*f = (struct elffile){.elf = elf_memory(image, size), .image = image};
	return check_header(f);
}

static bool open_vdso(struct elffile *f)
{
	const ElfW(Ehdr) *vdso = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
	if (!vdso)
		return false;
	/* The section headers come last. */
	size_t size = vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize;
	return open_image(f, memcpy(mem_zero(size, 1), vdso, size), size);
}

bool elffile_open(struct elffile *f, const char *path, struct error *e)
{
	*f = (struct elffile){0};
	if (strcmp(path, VDSO_PATH) == 0)
		return open_vdso(f) || fail(e, STATUS_CANNOT, "%s: this system has none", path);
	if (!file_open(&f->file, path, e))
		return false;
	elf_version(EV_CURRENT);
	f->elf = elf_begin(f->file.fd, ELF_C_READ, NULL);
	return check_header(f) || fail(e, STATUS_BAD_PROGRAM, "%s: not an ELF file", path);
}

bool elffile_open_build(struct elffile *f, const char *path, const struct identity *expected,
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

bool elffile_open_minidebug(const struct elffile *main, struct elffile *f)
{
	*f = (struct elffile){0};
	GElf_Shdr header;
	Elf_Data *data = elf_rawdata(elffile_section(main, ".gnu_debugdata", &header), NULL);
	if (!data || !data->d_buf)
		return false;
	for (size_t room = 1 << 20; room <= LIMIT_MINIDEBUG_BYTES; room *= 4) {
		uint8_t *image = mem_resize(NULL, room, 1);
		uint64_t memory = LIMIT_MINIDEBUG_BYTES;
		size_t used = 0, size = 0;
		lzma_ret result = lzma_stream_buffer_decode(&memory, 0, NULL, data->d_buf, &used,
							    data->d_size, image, &size, room);
		if (result == LZMA_OK)
			return open_image(f, image, size);
		free(image);
		if (result != LZMA_BUF_ERROR)
			break;
	}
	return false;
}

void elffile_close(struct elffile *f)
{
	elf_end(f->elf);
	if (f->file.path)
		file_close(&f->file);
	free(f->image);
	*f = (struct elffile){0};
}

void elffile_close_fd(struct elffile *f)
{
	elf_cntl(f->elf, ELF_C_FDDONE);
	if (f->file.path)
		file_close(&f->file);
}

void elffile_identity(const struct elffile *f, struct identity *id)
{
	*id = (struct identity){.file_size = f->file.size,
				.mtime_ns = timespec_ns(f->file.stat.st_mtim)};
	const void *bytes;
	ssize_t size = dwelf_elf_gnu_build_id(f->elf, &bytes);
	if (size > 0) {
		id->build_id_size = (uint32_t)MIN(size, PROF_BUILD_ID_MAX);
		memcpy(id->build_id, bytes, id->build_id_size);
	}
}

void elffile_layout(const struct elffile *f, struct layout *l, struct arena *arena)
{
	*l = (struct layout){
		.machine = f->header.e_machine,
		.word_bytes = f->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4,
		.big_endian = f->header.e_ident[EI_DATA] == ELFDATA2MSB,
		.relocatable = f->header.e_type == ET_DYN,
		.executable = f->header.e_type == ET_EXEC,
		.origin = UINT64_MAX,
	};
	elffile_identity(f, &l->identity);
	GElf_Shdr plt;
	if (elffile_section(f, ".plt", &plt)) {
		l->plt_addr = plt.sh_addr;
		l->plt_size = plt.sh_size;
	}

	size_t n;
	if (elf_getphdrnum(f->elf, &n) != 0)
		n = 0;
	l->segments = arena_alloc(arena, n * sizeof *l->segments);
	for (size_t i = 0; i < n; i++) {
		GElf_Phdr h;
		if (!gelf_getphdr(f->elf, (int)i, &h) || h.p_type != PT_LOAD)
			continue;
		l->segments[l->nsegments++] =
			(struct segment){h.p_offset, h.p_filesz, h.p_vaddr, h.p_flags & PF_X};
		if (!(h.p_flags & PF_W))
			l->origin = MIN(l->origin, h.p_vaddr);
		l->end = MAX(l->end, h.p_vaddr + h.p_memsz);
	}
	if (l->origin == UINT64_MAX)
		l->origin = 0;
}

const uint8_t *elffile_code(const struct elffile *f, const struct layout *l, uint64_t addr,
			    size_t size)
{
	for (const struct segment *s = l->segments; s < l->segments + l->nsegments; s++) {
		Elf_Data *data = addr - s->addr < s->file_size
					 ? elf_getdata_rawchunk(
						   f->elf, (int64_t)(addr - s->addr + s->file_off),
						   size, ELF_T_BYTE)
					 : NULL;
		if (data)
			return data->d_buf;
	}
	return NULL;
}

Elf_Scn *elffile_section(const struct elffile *f, const char *name, GElf_Shdr *header)
{
	size_t names;
	if (elf_getshdrstrndx(f->elf, &names) != 0)
		return NULL;
	for (Elf_Scn *s = NULL; (s = elf_nextscn(f->elf, s)) && gelf_getshdr(s, header);) {
		const char *found = elf_strptr(f->elf, names, header->sh_name);
		if (found && strcmp(found, name) == 0)
			return s;
	}
	return NULL;
}

Elf_Scn *elffile_section_of_type(const struct elffile *f, unsigned type, GElf_Shdr *header)
{
	for (Elf_Scn *s = NULL; (s = elf_nextscn(f->elf, s)) && gelf_getshdr(s, header);)
		if (header->sh_type == type)
			return s;
	return NULL;
}

/* A file's are read straight into place, since they can be tens of megabytes. */
struct string_table elffile_strings(const struct elffile *f, size_t section, struct arena *arena)
{
	GElf_Shdr h;
	if (!gelf_getshdr(elf_getscn(f->elf, section), &h) || h.sh_type == SHT_NOBITS || !h.sh_size)
		return (struct string_table){.section = section};
	if (f->image) {
		Elf_Data *data = elf_rawdata(elf_getscn(f->elf, section), NULL);
		bool has_bytes = data && data->d_buf;
		return (struct string_table){
			has_bytes ? arena_text(arena, data->d_buf, data->d_size) : NULL,
			has_bytes ? data->d_size : 0, section};
	}
	char *text = h.sh_size <= f->file.size ? arena_alloc(arena, h.sh_size + 1) : NULL;
	if (!text || !file_read(&f->file, h.sh_offset, text, h.sh_size, &(struct error){0}))
		return (struct string_table){.section = section};
	return (struct string_table){text, h.sh_size, section};
}

static bool find_defined(const struct elffile *f, unsigned type, const char *name, uint64_t *value)
{
	GElf_Shdr header = {0};
	Elf_Data *data = elf_getdata(elffile_section_of_type(f, type, &header), NULL);
	GElf_Sym symbol;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *found = elf_strptr(f->elf, header.sh_link, symbol.st_name);
		if (found && symbol.st_shndx != SHN_UNDEF && strcmp(found, name) == 0) {
			*value = symbol.st_value;
			return true;
		}
	}
	return false;
}

bool elffile_symbol_value(const struct elffile *f, const char *name, uint64_t *value)
{
	return find_defined(f, SHT_SYMTAB, name, value);
}

uint64_t elffile_export(const struct elffile *f, const char *name)
{
	uint64_t value = 0;
	find_defined(f, SHT_DYNSYM, name, &value);
	return value;
}

bool elffile_imports_versioned(const struct elffile *f, const char *const *names)
{
	GElf_Shdr header = {0};
	Elf_Data *versions = elf_getdata(elffile_section_of_type(f, SHT_GNU_versym, &header), NULL);
	Elf_Data *data = elf_getdata(elffile_section_of_type(f, SHT_DYNSYM, &header), NULL);
	GElf_Sym symbol;
	GElf_Versym version;
	for (int i = 0; gelf_getsym(data, i, &symbol) && gelf_getversym(versions, i, &version);
	     i++) {
		if (symbol.st_shndx != SHN_UNDEF || version <= VER_NDX_GLOBAL)
			continue;
		const char *found = elf_strptr(f->elf, header.sh_link, symbol.st_name);
		for (const char *const *name = names; found && *name; name++)
			if (strcmp(found, *name) == 0)
				return true;
	}
	return false;
}

const char *elffile_first_used(const struct elffile *f, const char *const *names, size_t n)
{
	GElf_Shdr header = {0};
	Elf_Scn *table = elffile_section_of_type(f, SHT_SYMTAB, &header);
	Elf_Data *data =
		elf_getdata(table ? table : elffile_section_of_type(f, SHT_DYNSYM, &header), NULL);
	GElf_Sym symbol;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *found = elf_strptr(f->elf, header.sh_link, symbol.st_name);
		for (size_t k = 0; found && GELF_ST_BIND(symbol.st_info) != STB_WEAK && k < n; k++)
			if (strcmp(found, names[k]) == 0)
				return names[k];
	}
	return NULL;
}

const char *elffile_interpreter(const struct elffile *f)
{
	GElf_Phdr h;
	for (int i = 0; gelf_getphdr(f->elf, i, &h); i++) {
		if (h.p_type != PT_INTERP)
			continue;
		Elf_Data *data =
			elf_getdata_rawchunk(f->elf, (int64_t)h.p_offset, h.p_filesz, ELF_T_BYTE);
		return data && memchr(data->d_buf, '\0', data->d_size) ? data->d_buf : "";
	}
	return NULL;
}

bool layout_read(const char *path, const struct identity *expected, struct layout *l,
		 struct arena *arena, struct error *e)
{
	struct elffile f;
	if (!path || !elffile_open_build(&f, path, expected, e))
		return false;
	elffile_layout(&f, l, arena);
	elffile_close(&f);
	return true;
}

bool layout_of(const char *path, struct layout *l)
{
	struct arena segments = {0};
	bool ok = layout_read(path, &(struct identity){0}, l, &segments, NULL);
	arena_destroy(&segments);
	l->segments = NULL;
	l->nsegments = 0;
	return ok;
}

bool identity_of(const char *path, struct identity *id)
{
	struct layout l;
	if (!layout_of(path, &l))
		return false;
	*id = l.identity;
	return true;
}

bool identity_fits(const struct identity *expected, const struct identity *found)
{
	/* perf keeps only the first 20 bytes of an id, and pads a shorter one with zeros. */
	if (expected->build_id_size)
		return memcmp(expected->build_id, found->build_id,
			      MAX(expected->build_id_size, 20)) == 0;
	return !expected->file_size ||
	       (expected->file_size == found->file_size && expected->mtime_ns == found->mtime_ns);
}

void identity_hex(const struct identity *id, char text[2 * PROF_BUILD_ID_MAX + 1])
{
	text[0] = '\0';
	for (size_t i = 0; i < id->build_id_size; i++)
		snprintf(text + 2 * i, 3, "%02x", id->build_id[i]);
}
