/* Lets the program's own unwinder through a stub, which a signal may have interrupted. It asks the
 * loader for an address's unwind tables, and for a stub is given some that are made on the spot:
 * they say that it was "called" from the instruction that it stands for. */
#ifdef __x86_64__
#include "agent/patch/patch.h"

#include <dlfcn.h>

#if defined(VERSION_OF__dl_find_object) && defined(DLFO_STRUCT_HAS_EH_DBASE)

enum { SP = 7, RETURN_ADDRESS = 16, OMITTED = 0xFF };
enum { DEFINE_CFA = 0x0C, VALUE_IS = 0x16, CONSTANT_8 = 0x0E, SP_PLUS = 0x77 };

/* An .eh_frame_hdr with no index, and an .eh_frame with one entry. Addresses are absolute. */
struct __attribute__((packed, aligned(8))) tables {
	uint8_t version, encodings[3];
	const void *frames;
	uint32_t unused;

	uint32_t common_size, common_id;
	uint8_t common[16];

	uint32_t size, to_common;
	uint64_t start, length;
	uint8_t no_data, frame_rule[3], sp_rule[5], pc_rule[4];
	uint64_t pc;
	uint8_t padding[3];
	uint32_t end;
};

/* An unwinder tells frames apart by where they end, so this one is said to end a little higher. */
static void describe(struct tables *t, uintptr_t addr, uintptr_t origin, uint8_t pushed)
{
	enum { COMMON = offsetof(struct tables, common_size) };
	*t = (struct tables){
		.version = 1,
		.encodings = {0, OMITTED, OMITTED},
		.frames = (const char *)t + COMMON,
		.common_size = offsetof(struct tables, size) - offsetof(struct tables, common_id),
		/* With S, the next frame's address is that of an instruction, not one after it. */
		.common = {1, 'z', 'R', 'S', 0, 1, 0x78, RETURN_ADDRESS, 1, 0},
		.size = offsetof(struct tables, end) - offsetof(struct tables, to_common),
		.to_common = offsetof(struct tables, to_common) - COMMON,
		.start = addr,
		.length = 1,
		.frame_rule = {DEFINE_CFA, SP, (uint8_t)(pushed + 4)},
		.sp_rule = {VALUE_IS, SP, 2, SP_PLUS, pushed},
		.pc_rule = {VALUE_IS, RETURN_ADDRESS, 9, CONSTANT_8},
		.pc = origin,
	};
}

static int find_object(void *addr, struct dl_find_object *found)
{
	/* An unwinder is finished with one set of tables before it asks for the next. A second set
	 * is kept for a signal handler that unwinds in between. */
	static THREAD_LOCAL struct tables recent[2];
	static THREAD_LOCAL unsigned turn;
	const struct way_back *way;
	const struct patched *m = prof_patched_at((uintptr_t)addr, true, &way);
	if (!m)
		return LIBC(_dl_find_object)(addr, found);
	uintptr_t at = (uintptr_t)addr - m->stubs, origin = m->info.dlpi_addr + way_origin(way, at);
	if (LIBC(_dl_find_object)((void *)origin, found) != 0)
		return -1;
	struct tables *t = &recent[turn++ % 2];
	describe(t, (uintptr_t)addr, origin, (uint8_t)way_pushed(way, at));
	found->dlfo_map_start = addr;
	found->dlfo_map_end = (char *)addr + 1;
	found->dlfo_eh_frame = t;
	return 0;
}

IN_PLACE_OF(_dl_find_object, find_object);
#endif
#endif
