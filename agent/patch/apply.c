/* Applying one module's patch. No other thread can be in the module: it has just been loaded. */
#ifdef __x86_64__
#include <sys/mman.h>

#include "agent/patch/patch.h"

enum { PAGE = 4096, POPULATE_FOR_WRITING = 23 };
#define REACH (0x7FFFFFFFUL - (1UL << 20))

extern void prof_arc_hook(void), prof_thread_hook(void), prof_loader_hook(void);

#define each_of(type, item, m, part)                                                               \
	for (const type *item = patch_part((m)->patch, part),                                      \
			*end = item + (m)->patch->bytes[part] / sizeof *item;                      \
	     (item) < end; (item)++)

static uintptr_t page_above(uintptr_t addr)
{
	return (addr + PAGE - 1) & -PAGE;
}

static void add_to(void *at, uintptr_t more)
{
	uint32_t value;
	__builtin_memcpy(&value, at, sizeof value);
	value += (uint32_t)more;
	__builtin_memcpy(at, &value, sizeof value);
}

/* ---- The stubs ---- */

size_t prof_stubs_bytes(const struct patched *m)
{
	return page_above(m->patch->bytes[PART_STUBS]);
}

/* Maps size bytes near hint, within a jump's reach of low to high; or returns 0. An inaccessible
 * page on each side keeps the kernel from merging the stubs with other code. */
static uintptr_t try_place(uintptr_t hint, size_t size, uintptr_t low, uintptr_t high)
{
	uintptr_t at = (uintptr_t)sys_address(sys(SYS_mmap, hint, size + 2 * PAGE, PROT_NONE,
						  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	if (at && at + size < low + REACH && at + REACH > high &&
	    sys(SYS_mprotect, at + PAGE, size, PROT_READ | PROT_WRITE) == 0)
		return at + PAGE;
	if (at)
		sys(SYS_munmap, at, size + 2 * PAGE);
	return 0;
}

/* The run-time end of what the stubs lead to or read, which need not be all the module's data. */
static uintptr_t end_of_aims(const struct patched *m)
{
	enum { LONGEST_INSTRUCTION = 15 };
	const char *stubs = patch_part(m->patch, PART_STUBS);
	uint64_t last = 0;
	each_segment (h, m)
		if ((h->p_flags & PF_X) && h->p_vaddr + h->p_memsz > last)
			last = h->p_vaddr + h->p_memsz;
	each_of (uint32_t, at, m, PART_AIMS) {
		uint32_t distance;
		__builtin_memcpy(&distance, stubs + *at, sizeof distance);
		uint32_t target = distance + *at + LONGEST_INSTRUCTION;
		last = target > last ? target : last;
	}
	return m->info.dlpi_addr + last;
}

/* Finds a place for the stubs. Below the module is best; above it they go as far off as they can,
 * so that a program's heap has room to grow. */
static uintptr_t find_room(const struct patched *m, size_t size)
{
	enum { LOWEST = 1 << 16, STEP = 1 << 25 };
	uintptr_t low = UINTPTR_MAX, high = 0, whole = size + 2 * PAGE;
	each_segment (h, m) {
		uintptr_t start = m->info.dlpi_addr + h->p_vaddr;
		low = start < low ? start & -PAGE : low;
		high = start + h->p_memsz > high ? start + h->p_memsz : high;
	}
	if (high - low > REACH / 2 && end_of_aims(m) < high)
		high = end_of_aims(m);
	uintptr_t at = 0;
	for (uintptr_t gap = whole; !at && gap < REACH && gap + LOWEST < low; gap += STEP)
		at = try_place(low - gap, size, low, high);
	for (uintptr_t gap = REACH - whole - PAGE; !at && gap > STEP; gap -= STEP)
		at = try_place((low + gap) & -PAGE, size, low, high);
	return at;
}

uintptr_t prof_stubs_create(const struct patched *m, uint32_t first_counter)
{
	char *stubs = (char *)find_room(m, prof_stubs_bytes(m));
	if (!stubs)
		return 0;
	sys(SYS_madvise, stubs, prof_stubs_bytes(m), POPULATE_FOR_WRITING);
	void *to = stubs;
	const void *from = patch_part(m->patch, PART_STUBS);
	size_t n = m->patch->bytes[PART_STUBS];
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(n) : : "memory");

	void (**hooks)(void) = (void (**)(void))stubs;
	hooks[HOOK_ARC] = prof_arc_hook;
	hooks[HOOK_THREAD] = prof_thread_hook;
	hooks[HOOK_LOADER] = prof_loader_hook;
	each_of (uint32_t, at, m, PART_AIMS)
		add_to(stubs + *at, m->info.dlpi_addr - (uintptr_t)stubs);
	each_of (uint32_t, at, m, PART_COUNTERS) {
		if (uses_register())
			add_to(stubs + *at, offsetof(struct calls_note, counters) +
						    first_counter * sizeof(uint64_t));
		else
			prof_shortcuts_link(stubs + *at, first_counter);
		first_counter += first_counter < MAX_COUNTERS;
	}
	return (uintptr_t)stubs;
}

void prof_stubs_destroy(const struct patched *m, uintptr_t stubs)
{
	sys(SYS_munmap, stubs - PAGE, prof_stubs_bytes(m) + 2 * PAGE);
}

/* Other threads may be running the stubs, so each stub is changed by a single store. */
bool prof_stubs_arm(const struct patched *m, bool on)
{
	enum { BEFORE_OFFSET = 5, SKIP_THE_REST = 0x07EB };
	const char *planned = patch_part(m->patch, PART_STUBS);
	if (!m->patch->bytes[PART_COUNTERS])
		return true;
	if (sys(SYS_mprotect, m->stubs, prof_stubs_bytes(m), PROT_READ | PROT_WRITE | PROT_EXEC))
		return false;
	uintptr_t stubs = m->stubs;
	each_of (uint32_t, at, m, PART_COUNTERS) {
		uint16_t start = SKIP_THE_REST;
		if (on)
			__builtin_memcpy(&start, planned + *at - BEFORE_OFFSET, sizeof start);
		*(volatile uint16_t *)(stubs + *at - BEFORE_OFFSET) = start;
	}
	sys(SYS_mprotect, stubs, prof_stubs_bytes(m), PROT_READ | PROT_EXEC);
	return true;
}

/* ---- The module ---- */

/* Makes the module's code writable, or restores its protection. The code stays executable
 * throughout, so a system that forbids writable code refuses before anything has changed. */
static bool let_write(const struct patched *m, bool on)
{
	bool ok = true;
	each_segment (h, m) {
		uintptr_t start = m->info.dlpi_addr + h->p_vaddr, first = start & -PAGE;
		size_t size = page_above(start + h->p_filesz) - first;
		int usual = PROT_EXEC | (h->p_flags & PF_R ? PROT_READ : 0) |
			    (h->p_flags & PF_W ? PROT_WRITE : 0);
		if (!(h->p_flags & PF_X))
			continue;
		ok &= sys(SYS_mprotect, first, size, on ? usual | PROT_READ | PROT_WRITE : usual) ==
		      0;
	}
	return ok;
}

static bool is_in_code(const struct patched *m, const struct edit *e)
{
	each_segment (h, m)
		if ((h->p_flags & PF_X) && e->at >= h->p_vaddr &&
		    e->at + e->size <= h->p_vaddr + h->p_filesz)
			return true;
	return false;
}

/* Has the kernel copy the pages that the edits from e on will change, which is quicker for several
 * at once. It stops at a page that stays as it is, or while the first are still in the cache.
 * Returns the link-time end of the pages. */
static uintptr_t copy_pages(const struct patched *m, const struct edit *e, const struct edit *end)
{
	enum { MOST_BYTES = 32 * PAGE };
	uintptr_t low = e->at & -PAGE, high = low + PAGE;
	for (; e < end && e->at < high + PAGE && high - low < MOST_BYTES; e++)
		high = e->at < high ? high : high + PAGE;
	if (high - low > PAGE)
		sys(SYS_madvise, m->info.dlpi_addr + low, high - low, POPULATE_FOR_WRITING);
	return high;
}

static void put_bytes(const struct patched *m, const struct edit *e, const uint8_t *bytes)
{
	volatile uint8_t *code = (uint8_t *)(m->info.dlpi_addr + e->at);
	for (size_t i = 0; i < e->size; i++)
		code[i] = bytes[i];
}

/* Whether the code in memory is what the edit was planned for. A debugger's breakpoint, or another
 * tool's patch, may have changed it. */
static bool is_as_planned(const struct patched *m, const struct edit *e)
{
	const uint8_t *code = (const uint8_t *)(m->info.dlpi_addr + e->at);
	if (e->size > sizeof e->bytes || !is_in_code(m, e))
		return false;
	for (size_t i = 0; i < e->size; i++)
		if (code[i] != e->before[i])
			return false;
	return true;
}

/* If one edit does not fit, those before it are undone. */
static bool make_edits(const struct patched *m, uintptr_t stubs)
{
	uintptr_t copied = 0;
	each_of (struct edit, e, m, PART_EDITS) {
		if (e->at >= copied && is_in_code(m, e))
			copied = copy_pages(m, e, end);
		if (!is_as_planned(m, e)) {
			for (const struct edit *made = patch_part(m->patch, PART_EDITS); made < e;
			     made++)
				put_bytes(m, made, made->before);
			return false;
		}
		put_bytes(m, e, e->bytes);
		if (e->aimed)
			add_to((void *)(m->info.dlpi_addr + e->at + e->size - 4),
			       stubs - m->info.dlpi_addr);
	}
	return true;
}

enum patch_outcome prof_patch_apply(const struct patched *m, uintptr_t stubs)
{
	bool allowed = sys(SYS_mprotect, stubs, prof_stubs_bytes(m), PROT_READ | PROT_EXEC) == 0 &&
		       let_write(m, true);
	enum patch_outcome outcome = !allowed               ? PATCH_FORBIDDEN
				     : make_edits(m, stubs) ? PATCH_APPLIED
							    : PATCH_MISFITS;
	let_write(m, false);
	return outcome;
}
#endif
