/* libdw walks the entries of .eh_frame; their addresses are decoded here. The encodings are in the
 * Linux Standard Base, under "Exception Frames". */
#include "debug/frames.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "util/cursor.h"
#include "util/map.h"

/* What a common information entry (CIE) says of the frame descriptions that use it. */
enum { USABLE = 1, PLAIN_START = 2 };

static bool only_padding(const uint8_t *from, const uint8_t *end)
{
	while (from < end && *from == DW_CFA_nop)
		from++;
	return from == end;
}

static uint32_t read_common(const Dwarf_CIE *cie)
{
	/* The frame ends 8 bytes above the stack pointer, with the return address. */
	static const uint8_t on_entry[] = {DW_CFA_def_cfa, 7, 8, DW_CFA_offset | 16, 1};
	const char *letters = cie->augmentation, *r = strchr(letters, 'R');
	size_t n = cie->augmentation_data_size;
	/* The encoding of addresses is the last of the data wherever it is given. */
	if (letters[0] != 'z' || !r || strpbrk(r, "PL") || !n ||
	    cie->augmentation_data[n - 1] != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
		return 0;
	const uint8_t *rules = cie->initial_instructions, *end = cie->initial_instructions_end;
	bool plain = !strchr(letters, 'S') && (size_t)(end - rules) >= sizeof on_entry &&
		     memcmp(rules, on_entry, sizeof on_entry) == 0 &&
		     only_padding(rules + sizeof on_entry, end);
	return USABLE | (plain ? PLAIN_START : 0);
}

/* Whether the first rules hold only from some later instruction on. */
static bool starts_unchanged(struct cursor *c)
{
	uint8_t op = cur_left(c) ? cur_u8(c) : DW_CFA_nop;
	return op == DW_CFA_nop || (op > DW_CFA_advance_loc && op < DW_CFA_offset) ||
	       (op >= DW_CFA_advance_loc1 && op <= DW_CFA_advance_loc4);
}

described_list frames_find(const struct elffile *f)
{
	described_list list = {0};
	GElf_Shdr header;
	Elf_Data *data = elf_rawdata(elffile_section(f, ".eh_frame", &header), NULL);
	struct map common = {0};
	Dwarf_CFI_Entry entry;
	for (Dwarf_Off at = 0, next;
	     data && data->d_buf &&
	     !dwarf_next_cfi(f->header.e_ident, data, true, at, &next, &entry);
	     at = next) {
		if (dwarf_cfi_cie_p(&entry)) {
			*map_slot(&common, at, 0) = read_common(&entry.cie);
			continue;
		}
		uint32_t kind = map_get(&common, entry.fde.CIE_pointer, 0);
		const uint8_t *start = entry.fde.start;
		struct cursor c = cur_make(start, (size_t)(entry.fde.end - start), false);
		struct described d = {.addr = header.sh_addr +
					      (uint64_t)(start - (const uint8_t *)data->d_buf)};
		d.addr += (uint64_t)(int32_t)cur_u32(&c);
		d.size = cur_u32(&c);
		cur_bytes(&c, cur_leb(&c));
		d.is_entered = (kind & PLAIN_START) && starts_unchanged(&c);
		if ((kind & USABLE) && d.size && !cur_failed(&c))
			vec_push(list, d);
	}
	map_destroy(&common);
	vec_sort(list, compare_keys);
	return list;
}
