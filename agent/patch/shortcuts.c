/* Each thread's table of shortcuts, by which a stub counts an arc without calling the hook; see
 * struct shortcuts. Only its thread writes a table, with every signal blocked. */
#ifdef __x86_64__
#include <sys/mman.h>

#include "agent/patch/patch.h"

/* Maps an empty table, in place of old unless that is NULL. A table is never unmapped, since a stub
 * that a signal has interrupted may still read it. */
static struct shortcuts *map_table(struct shortcuts *old)
{
	struct shortcuts *table = sys_address(
		sys(SYS_mmap, old, sizeof *table, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (old ? MAP_FIXED : 0), -1, 0));
	if (!table)
		return NULL;
	table->stopper.from = NO_ADDRESS;
	/* However a child was forked, it must not follow these to its parent's counters. */
	sys(SYS_madvise, table->entries, sizeof table->entries, MADV_WIPEONFORK);
	sys(SYS_madvise, table->entries, sizeof table->entries, MADV_NOHUGEPAGE);
	return table;
}

bool prof_shortcuts_begin(void)
{
	prof_no_thread.armed_shortcuts = map_table(NULL);
	prof_threads_disarm();
	return prof_no_thread.armed_shortcuts;
}

void prof_shortcuts_link(char *number_at, uint32_t number)
{
	uint32_t entry = offsetof(struct shortcuts, entries) + number * sizeof(intptr_t);
	uintptr_t thread_pointer;
	__asm__("movq %%fs:0, %0" : "=r"(thread_pointer));
	uint32_t self = (uint32_t)((uintptr_t)&prof_self - thread_pointer);
	__builtin_memcpy(number_at, &entry, sizeof entry);
	__builtin_memcpy(number_at - PROBE_ENTRY_AT + PROBE_SELF_AT, &self, sizeof self);
}

/* The number of the function whose stub the hook returns to; MAX_COUNTERS if it has none. */
static uint32_t number_of(uintptr_t to)
{
	enum { SHORT_JUMP_BYTES = 2 };
	if (!prof_stubs_at(to))
		return MAX_COUNTERS;
	const uint8_t *jump = (const uint8_t *)to;
	const uint8_t *probe = jump + SHORT_JUMP_BYTES + jump[1] - PROBE_BYTES;
	uint32_t entry;
	__builtin_memcpy(&entry, probe + PROBE_ENTRY_AT, sizeof entry);
	return (entry - offsetof(struct shortcuts, entries)) / sizeof(intptr_t);
}

void prof_shortcuts_add(struct thread *t, uint64_t from, uint64_t to, const struct counter *c)
{
	uint32_t number = number_of(to);
	if (number >= MAX_COUNTERS)
		return;
	if (!t->has_shortcuts)
		t->has_shortcuts = (t->shortcuts = map_table(t->shortcuts));
	if (t->has_shortcuts)
		t->shortcuts->entries[number + (uint16_t)from] =
			(intptr_t)c - (intptr_t)t->shortcuts;
}

_Static_assert(offsetof(struct thread, armed_shortcuts) == THREAD_SHORTCUTS, "as in the stubs");
#endif
