/* Finding the allocator behind the wrappers, and deciding whether its calls can be counted. */
#include <sys/mman.h>

#include "agent/heap/heap.h"

#define AS_ROW(name, stand_in) {#name, ID_##stand_in},
static const struct {
	char name[40]; /* not a pointer, as a wrapper may run before the agent is relocated */
	enum function_id stand_in;
} functions[] = {ALLOCATOR_FUNCTIONS(AS_ROW)};

void *prof_heap_next[ID_none], *prof_heap_counted[ID_none];
bool prof_heap_copies_strings;
static bool started;

static void *refuse(void)
{
	return NULL;
}

/* A function that no object had at the start may be in one that can be unloaded, so its address is
 * not kept. */
void *prof_heap_find_next(enum function_id id)
{
	prof_ready();
	void *next = prof_find_definition(functions[id].name, true).function;
	if (!started)
		prof_heap_next[id] = next;
	enum function_id other = functions[id].stand_in;
	return next ? next : other != ID_none ? prof_heap_next[other] : (void *)refuse;
}

bool prof_heap_is_operator_new(const struct link_map *object, uintptr_t addr)
{
	if (!prof_find_in(object, functions[ID__Znwm].name))
		return false;
	for (enum function_id id = 0; id < ID_none; id++)
		if (after_prefix(functions[id].name, "_Zn") &&
		    prof_function_holds(object, functions[id].name, addr))
			return true;
	return false;
}

/* A sanitizer judges an allocation by the function that asks for it, which must not be a wrapper.
 */
static enum heap_start examine(const struct link_map *allocator)
{
	for (enum function_id id = ID_malloc; id <= ID_realloc; id++)
		if (prof_find_definition(functions[id].name, false).function)
			return HEAP_OWN_MALLOC;
	return prof_find_in(allocator, "__interceptor_malloc") ? HEAP_SANITIZED : HEAP_COUNTED;
}

/* A wrapper with nothing behind it is withdrawn. Plug-ins that bring an operator new, perhaps each
 * its own, then bind as they do alone. */
static void start(void)
{
	for (enum function_id id = 0; id < ID_none; id++) {
		prof_heap_next[id] = prof_find_definition(functions[id].name, true).function;
		if (!prof_heap_next[id])
			prof_withdraw(functions[id].name);
	}
	started = true;
	const struct link_map *allocator = prof_find_definition("malloc", true).object;
	struct visit v;
	if (!allocator || !prof_process.recorded || !prof_enter(&v))
		return;
	enum heap_start outcome = examine(allocator);
	struct heap_start_note *note = prof_note(NOTE_HEAP_START, sizeof *note);
	if (note) {
		note->outcome = outcome;
		prof_post(&note->note);
	}
	void *copier = prof_heap_next[ID_strdup];
	prof_heap_copies_strings =
		copier == prof_find_in(allocator, "strdup") && copier != (void *)LIBC(strdup);
	prof_quick_clock = prof_find_definition("__vdso_clock_gettime", false).function;
	prof_heap_disarm();
	for (enum function_id id = 0; outcome == HEAP_COUNTED && id < ID_none; id++)
		prof_heap_counted[id] = prof_heap_next[id];
	prof_leave(&v);
}

static void forked(void)
{
	prof_gate.heap_log = NULL;
	prof_heap_disarm();
}

const struct heap_watcher prof_heap = {start, forked, prof_heap_disarm, prof_heap_drop};
