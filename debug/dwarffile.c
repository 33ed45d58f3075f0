/* Compression with zstd, which libdw 0.188 lacks; dwz's supplementary file; and split units. */
#include "debug/dwarffile.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <zstd.h>

#include "util/text.h"

enum { COMPRESSED_WITH_ZSTD = 2, LIMIT_INFLATION = 1000, FIRST_ALLOWANCE = 1 << 20 };

/* libdw reads and inflates every section that it knows, so those of no use here are hidden. */
static bool is_unused(const char *name)
{
	static const char *const unused[] = {".debug_loc",     ".debug_loclists", ".debug_macro",
					     ".debug_macinfo", ".debug_frame",    ".debug_aranges",
					     ".debug_pubnames"};
	return array_find(each, unused, strcmp(name, *each) == 0);
}

/* Puts the inflated bytes where libdw will look for them. */
static const char *inflate(struct dwarffile *d, Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	GElf_Chdr packing;
	Elf_Data *raw = elf_rawdata(section, NULL), *data = elf_getdata(section, NULL);
	if (!raw || !data || !gelf_getchdr(section, &packing))
		return "it is damaged";
	if (packing.ch_type != COMPRESSED_WITH_ZSTD)
		return packing.ch_type == ELFCOMPRESS_ZLIB ? NULL : "its compression is unknown";
	if (packing.ch_size > FIRST_ALLOWANCE + LIMIT_INFLATION * raw->d_size)
		return "it inflates past the limit of 1000 times its size";
	size_t skip = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	void *bytes = arena_alloc(&d->arena, packing.ch_size);
	size_t size = ZSTD_decompress(bytes, packing.ch_size, (const char *)raw->d_buf + skip,
				      raw->d_size - skip);
	if (ZSTD_isError(size))
		return ZSTD_getErrorName(size);
	raw->d_buf = data->d_buf = bytes;
	raw->d_size = data->d_size = header->sh_size = size;
	raw->d_type = data->d_type = ELF_T_BYTE;
	header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	return NULL;
}

/* libdw 0.188 would read past the end of a last string that has no NUL. */
static const char *check_strings(Elf_Scn *section, GElf_Shdr *header)
{
	if ((header->sh_flags & SHF_COMPRESSED) &&
	    (elf_compress(section, 0, 0) < 0 || !gelf_getshdr(section, header)))
		return elf_errmsg(-1);
	const Elf_Data *data = elf_getdata(section, NULL);
	bool open = data && data->d_buf && data->d_size &&
		    ((const char *)data->d_buf)[data->d_size - 1];
	return open ? "its last string has no end" : NULL;
}

static Dwarf *begin(struct dwarffile *d, const struct elffile *f)
{
	size_t names;
	GElf_Shdr header;
	bool has_units = false;
	if (!f->elf || elf_getshdrstrndx(f->elf, &names) != 0)
		return NULL;
	for (Elf_Scn *s = NULL; (s = elf_nextscn(f->elf, s)) && gelf_getshdr(s, &header);) {
		const char *name = elf_strptr(f->elf, names, header.sh_name), *why = NULL;
		if (!name || !starts_with(name, ".debug_") || header.sh_type == SHT_NOBITS)
			continue;
		has_units |= strcmp(name, ".debug_info") == 0;
		if (is_unused(name))
			header.sh_type = SHT_NOBITS;
		else if (header.sh_flags & SHF_COMPRESSED)
			why = inflate(d, f->elf, s, &header);
		if (!why && ends_with(name, "_str") && gelf_update_shdr(s, &header))
			why = check_strings(s, &header);
		if (why) {
			d->trouble = arena_printf(&d->arena, "%s cannot be read: %s", name, why);
			return NULL;
		}
		gelf_update_shdr(s, &header);
	}
	Dwarf *dwarf = dwarf_begin_elf(f->elf, DWARF_C_READ, NULL);
	if (!dwarf && has_units)
		d->trouble =
			arena_printf(&d->arena, "its DWARF cannot be read: %s", dwarf_errmsg(-1));
	return dwarf;
}

/* Attaches dwz's supplementary file. libdw looks only beside d, and in the system's directory. */
static void add_supplement(struct dwarffile *d, const struct places *places, struct warnings *w)
{
	const char *name;
	const void *id_bytes;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(d->dwarf, &name, &id_bytes);
	if (size <= 0)
		return;
	struct identity id = {.build_id_size = (uint32_t)MIN(size, PROF_BUILD_ID_MAX)};
	memcpy(id.build_id, id_bytes, id.build_id_size);
	if (search_supplement_file(places, name, &id, &d->supplement_file, w))
		d->supplement = begin(d, &d->supplement_file);
	if (d->supplement)
		dwarf_setalt(d->dwarf, d->supplement);
	else if (!d->trouble && !dwarf_getalt(d->dwarf))
		d->trouble = arena_printf(&d->arena,
					  "a part of its DWARF is in %s, which is not there", name);
}

void dwarffile_open(struct dwarffile *d, const struct elffile *f, const struct places *places,
		    struct warnings *w)
{
	*d = (struct dwarffile){0};
	d->dwarf = begin(d, f);
	if (d->dwarf)
		add_supplement(d, places, w);
}

void dwarffile_close(struct dwarffile *d)
{
	dwarf_end(d->dwarf);
	dwarf_end(d->supplement);
	elffile_close(&d->supplement_file);
	arena_destroy(&d->arena);
}

Dwarf_Die dwarffile_full_unit(struct dwarffile *d, Dwarf_Die *unit)
{
	uint8_t type;
	Dwarf_Die split = {0};
	if (dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) != 0 ||
	    type != DW_UT_skeleton)
		return *unit;
	if (split.addr)
		return split;
	Dwarf_Attribute a;
	const char *name = dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &a));
	name = name ? name : dwarf_formstring(dwarf_attr(unit, DW_AT_GNU_dwo_name, &a));
	if (!d->trouble)
		d->trouble = arena_printf(
			&d->arena,
			"its inlined functions are described in %s, which is missing, of "
			"another build, or compressed with zstd (a .dwp package is not read)",
			name ? name : "a .dwo file");
	return *unit;
}
