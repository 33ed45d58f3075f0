/* Names for PLT stubs, which have no symbols. A stub jumps through a GOT slot, and the
 * relocation of that slot names the function. The stubs are decoded rather than counted, because
 * linkers differ in their order and size. */
#include "debug/plt.h"

#include "util/cursor.h"
#include "util/map.h"

struct slots {
	struct map index; /* link-time address of a slot -> 1 + index into targets */
	plt_stubs targets;
	uint64_t got; /* what %ebx holds in i386 position-independent code */
	struct string_table known;
};

static const char *name_in(const struct elffile *f, const struct string_table *known,
			   size_t section, size_t at)
{
	if (known->text && known->section == section)
		return at < known->size ? known->text + at : NULL;
	return elf_strptr(f->elf, section, at);
}

static void read_relocations(const struct elffile *f, Elf_Scn *section, const GElf_Shdr *header,
			     struct slots *slots)
{
	Elf_Scn *table = elf_getscn(f->elf, header->sh_link);
	GElf_Shdr table_header = {0};
	Elf_Data *symbols = gelf_getshdr(table, &table_header) ? elf_getdata(table, NULL) : NULL;
	Elf_Data *data = elf_getdata(section, NULL);
	for (int i = 0; data; i++) {
		GElf_Rela r = {0};
		GElf_Rel plain;
		if (header->sh_type == SHT_REL && gelf_getrel(data, i, &plain))
			r = (GElf_Rela){plain.r_offset, plain.r_info, 0};
		else if (header->sh_type == SHT_REL || !gelf_getrela(data, i, &r))
			break;

		const char *name = NULL;
		GElf_Sym symbol;
		uint64_t type = GELF_R_TYPE(r.r_info);
		if (GELF_R_SYM(r.r_info) &&
		    gelf_getsym(symbols, (int)GELF_R_SYM(r.r_info), &symbol))
			name = name_in(f, &slots->known, table_header.sh_link, symbol.st_name);
		if (name ? *name : type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
			vec_push(slots->targets,
				 (struct plt_stub){.target = name,
						   .resolver = (uint64_t)r.r_addend});
			*map_slot(&slots->index, r.r_offset, 0) = (uint32_t)slots->targets.n;
		}
	}
}

/* Each decoder gives the slot of the stub that starts at c, at link-time addr, or 0. */
static uint64_t x86_slot(struct cursor c, uint64_t addr, const struct slots *slots, bool wide)
{
	size_t start = c.at;
	if ((cur_u32(&c) | 0x01000000) != 0xFB1E0FF3) /* endbr64 or endbr32 */
		cur_seek(&c, start);
	uint8_t opcode = cur_u8(&c);
	if (opcode == 0xF2) /* bnd */
		opcode = cur_u8(&c);
	uint8_t form = cur_u8(&c);
	uint64_t operand = (uint64_t)(int32_t)cur_u32(&c);
	if (cur_failed(&c) || opcode != 0xFF)
		return 0;
	if (form == 0x25)
		return wide ? addr + (c.at - start) + operand : (uint32_t)operand;
	return form == 0xA3 && !wide ? (uint32_t)(slots->got + operand) : 0;
}

static uint64_t aarch64_slot(struct cursor c, uint64_t addr)
{
	uint32_t adrp = cur_u32(&c), ldr = cur_u32(&c);
	if ((adrp & 0x9F00001F) != 0x90000010 || (ldr & 0xFFC003FF) != 0xF9400211)
		return 0;
	uint64_t pages = (adrp >> 5 & 0x7FFFF) << 2 | (adrp >> 29 & 3);
	pages = (pages ^ 0x100000) - 0x100000;
	return (addr & ~0xFFFULL) + (pages << 12) + (uint64_t)(ldr >> 10 & 0xFFF) * 8;
}

static uint64_t arm_slot(struct cursor c, uint64_t addr)
{
	uint32_t high = cur_u32(&c), middle = cur_u32(&c), low = cur_u32(&c);
	if (high >> 8 != 0xE28FC6 || middle >> 8 != 0xE28CCA || low >> 12 != 0xE5BCF)
		return 0;
	return addr + 8 + ((high & 0xFF) << 20) + ((middle & 0xFF) << 12) + (low & 0xFFF);
}

static void find_stubs(plt_stubs *stubs, const struct elffile *f, const char *section_name,
		       const struct slots *slots)
{
	GElf_Shdr h;
	Elf_Data *data = elf_rawdata(elffile_section(f, section_name, &h), NULL);
	if (!data || !data->d_buf)
		return;
	unsigned machine = f->header.e_machine;
	bool x86 = machine == EM_X86_64 || machine == EM_386;
	size_t size = machine == EM_ARM ? 12 : 16;
	const uint8_t *bytes = data->d_buf;
	/* Short x86 stubs are a jump and a two-byte no-op. */
	if (x86 && data->d_size >= 8 && bytes[6] == 0x66 && bytes[7] == 0x90)
		size = 8;

	struct cursor c = cur_make(bytes, data->d_size, false);
	for (; cur_left(&c) >= size; cur_bytes(&c, x86 ? size : 4)) {
		uint64_t addr = h.sh_addr + c.at;
		uint64_t slot = x86                 ? x86_slot(c, addr, slots, machine == EM_X86_64)
				: machine == EM_ARM ? arm_slot(c, addr)
						    : aarch64_slot(c, addr);
		uint32_t found = map_get(&slots->index, slot, 0);
		if (!slot || !found)
			continue;
		const struct plt_stub *known = &slots->targets.at[found - 1];
		vec_push(*stubs, (struct plt_stub){addr, size, known->target, known->resolver});
	}
}

plt_stubs plt_find_stubs(const struct elffile *f, struct string_table known)
{
	plt_stubs stubs = {0};
	unsigned machine = f->header.e_machine;
	if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64 && machine != EM_ARM)
		return stubs;
	struct slots slots = {.known = known};
	GElf_Shdr h;
	if (elffile_section(f, ".got.plt", &h) || elffile_section(f, ".got", &h))
		slots.got = h.sh_addr;
	for (Elf_Scn *s = NULL; (s = elf_nextscn(f->elf, s)) && gelf_getshdr(s, &h);)
		if ((h.sh_type == SHT_RELA || h.sh_type == SHT_REL) && (h.sh_flags & SHF_ALLOC))
			read_relocations(f, s, &h, &slots);

	static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
	for (size_t i = 0; i < COUNT_OF(sections) && slots.targets.n; i++)
		find_stubs(&stubs, f, sections[i], &slots);
	map_destroy(&slots.index);
	free(slots.targets.at);
	return stubs;
}
