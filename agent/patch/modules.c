/* Following the loader's modules, and getting each its patch.
 *
 * Those that the process starts with are patched before any constructor runs. Later ones are found
 * by a hook in the function that the loader calls for debuggers, once it has mapped a module and
 * before any of that runs. The loader's lock keeps those visits apart. */
#ifdef __x86_64__
#include <sched.h>

#include <sys/mman.h>

#include "agent/patch/patch.h"

enum { MAX_PATCHED = 4096 };

static struct patched modules[MAX_PATCHED];
static _Atomic size_t nmodules;

/* The counters that each patch has been given. A module that is loaded again gets the same ones,
 * and the same id for its stubs if they are at the same address. */
static struct counter_range {
	const struct patch *patch;
	uint32_t first_counter, stubs_id;
	uintptr_t stubs;
} ranges[MAX_PATCHED];
static size_t nranges;
static uint32_t counters_used;
static bool running;
static bool yielded;      /* the program has taken %gs, so nothing more is counted */
static bool has_clone;    /* two tasks count in the same counters */
static bool armed = true; /* the stubs count */
/* Held to make, remove or change stubs, which moncontrol does outside the loader's lock. */
static atomic_flag changing = ATOMIC_FLAG_INIT;

static void begin_change(void)
{
	while (atomic_flag_test_and_set(&changing))
		sys(SYS_sched_yield);
}

static void end_change(void)
{
	atomic_flag_clear(&changing);
}

const struct patched *prof_patched_at(uintptr_t addr, bool pads, const struct way_back **way)
{
	enum { PAD_BYTES = 5 };
	for (const struct patched *m = modules; m < modules + nmodules; m++) {
		uintptr_t stubs = m->stubs;
		const struct patch *p = m->patch;
		if (!stubs || !p)
			continue;
		bool in_stubs = addr - stubs < p->bytes[PART_STUBS];
		enum part part = in_stubs ? PART_WAYS : PART_PADS;
		uintptr_t at = addr - (in_stubs ? stubs : m->info.dlpi_addr);
		if (!in_stubs && (!pads || at > INT32_MAX))
			continue;
		*way = find_way(patch_part(p, part), p->bytes[part] / sizeof **way, at);
		if (*way && (in_stubs || at - (*way)->at < PAD_BYTES))
			return m;
	}
	return NULL;
}

uint32_t prof_stubs_at(uintptr_t addr)
{
	for (const struct patched *m = modules; m < modules + nmodules; m++) {
		uintptr_t stubs = m->stubs;
		const struct patch *p = m->patch;
		if (stubs && p && addr - stubs < p->bytes[PART_STUBS])
			return m->stubs_id;
	}
	return 0;
}

/* ---- Telling ---- */

static void tell(const struct patched *m, struct stubs_note facts)
{
	struct stubs_note *note = prof_note(NOTE_STUBS, sizeof *note);
	if (!note) {
		prof_process.control->counts_spoilt = true;
		return;
	}
	facts.note = note->note;
	facts.module = m->module;
	*note = facts;
	prof_post(&note->note);
}

static void refuse(struct patched *m, enum patch_outcome outcome)
{
	m->patch = NULL;
	tell(m, (struct stubs_note){.outcome = outcome});
}

/* ---- Applying ---- */

static void arm(const struct patched *m, bool on)
{
	if (!prof_stubs_arm(m, on))
		tell(m, (struct stubs_note){.outcome = PATCH_FORBIDDEN});
}

static struct counter_range *range_for(const struct patch *patch, struct stubs_note *facts)
{
	for (struct counter_range *t = ranges; t < ranges + nranges; t++)
		if (t->patch == patch)
			return t;
	uint32_t counters = patch->bytes[PART_COUNTERS] / sizeof(uint32_t);
	bool fits = counters <= MAX_COUNTERS - counters_used;
	/* An arc needs its function's number only for a shortcut. */
	if (nranges == MAX_PATCHED || (!fits && uses_register()))
		return NULL;
	ranges[nranges] = (struct counter_range){patch, .first_counter = counters_used};
	counters_used = fits ? counters_used + counters : MAX_COUNTERS;
	facts->takes_counters = uses_register();
	return &ranges[nranges++];
}

/* Notes where the module's code is. This is done once, since another thread's dlclose may later
 * unmap the headers. */
static void find_code(struct patched *m)
{
	m->code_start = m->code_end = m->writable_start = m->writable_end = 0;
	each_segment (h, m) {
		if (!(h->p_flags & PF_X))
			continue;
		m->code_start = m->code_end ? m->code_start : h->p_vaddr;
		m->code_end = h->p_vaddr + h->p_filesz;
	}
}

static bool apply(struct patched *m)
{
	struct stubs_note facts = {.earlier = prof_process.last_stubs, .outcome = PATCH_PLACED};
	struct counter_range *t = range_for(m->patch, &facts);
	if (!t) {
		refuse(m, PATCH_TOO_MANY);
		return false;
	}
	uintptr_t stubs = prof_stubs_create(m, t->first_counter);
	if (stubs != t->stubs || !t->stubs_id)
		t->stubs_id = ++prof_process.control->modules | (running ? MODULE_TRANSIENT : 0);
	t->stubs = facts.start = stubs;
	facts.end = stubs ? stubs + prof_stubs_bytes(m) : 0;
	facts.id = m->stubs_id = t->stubs_id;
	facts.first_counter = t->first_counter;
	prof_process.last_stubs = facts.takes_counters ? facts.id : facts.earlier;
	tell(m, facts);
	find_code(m);
	m->stubs = stubs;
	enum patch_outcome outcome = stubs ? prof_patch_apply(m, stubs) : PATCH_NO_MEMORY;
	tell(m, (struct stubs_note){.outcome = outcome});
	if (outcome != PATCH_APPLIED) {
		m->stubs = 0;
		if (stubs)
			prof_stubs_destroy(m, stubs);
		m->patch = NULL;
		return false;
	}
	if (has_clone)
		tell(m, (struct stubs_note){.outcome = PATCH_CLONED});
	if (!armed)
		arm(m, false);
	return true;
}

/* One thread cannot set another's register, so a pause changes the stubs that use it. */
static void follow_pause(void)
{
	if (!uses_register()) {
		prof_threads_disarm();
		return;
	}
	begin_change();
	bool on = prof_wanted && !yielded;
	for (struct patched *m = modules; on != armed && m < modules + nmodules; m++)
		if (m->stubs)
			arm(m, on);
	armed = on;
	end_change();
}

static void yield_register(void)
{
	if (!uses_register())
		return;
	begin_change();
	bool unused = true;
	for (struct patched *m = modules; !yielded && m < modules + nmodules; m++) {
		if (!m->stubs)
			continue;
		tell(m, (struct stubs_note){.outcome = PATCH_GAVE_UP});
		unused &= prof_stubs_arm(m, false);
	}
	if (!yielded)
		prof_counters_end(unused);
	yielded = true;
	armed = false;
	end_change();
}

void prof_yield_register(void)
{
	struct visit v;
	if (!running || !prof_enter(&v))
		return;
	prof_check_fork();
	yield_register();
	prof_leave(&v);
}

void prof_before_clone(unsigned long flags)
{
	struct visit v;
	if (!running || has_clone || (flags & (CLONE_VM | CLONE_VFORK)) != CLONE_VM ||
	    !prof_enter(&v))
		return;
	prof_check_fork();
	begin_change();
	has_clone = true;
	for (struct patched *m = modules; m < modules + nmodules; m++)
		if (m->stubs)
			tell(m, (struct stubs_note){.outcome = PATCH_CLONED});
	end_change();
	prof_leave(&v);
}

/* ---- Code that the program may rewrite ---- */

/* The addresses are link-time. */
static void note_writable(struct patched *m, uintptr_t start, uintptr_t end)
{
	struct visit v;
	if ((start >= m->writable_start && end <= m->writable_end) || !prof_enter(&v))
		return;
	prof_check_fork();
	tell(m, (struct stubs_note){.outcome = PATCH_WRITABLE, .start = start, .end = end});
	m->writable_start = start;
	m->writable_end = end;
	prof_leave(&v);
}

/* A program that hooks one of its own functions must first make the code writable, and may then
 * overwrite our jump to the stub. So prof-record is told which code that is. */
static int protect(void *addr, size_t size, int access)
{
	uintptr_t start = (uintptr_t)addr, end = (start + size + GATE_BYTES - 1) & -GATE_BYTES;
	for (struct patched *m = modules; (access & PROT_WRITE) && m < modules + nmodules; m++) {
		uintptr_t bias = m->info.dlpi_addr;
		if (m->stubs && start < bias + m->code_end && end > bias + m->code_start)
			note_writable(m, start > bias ? start - bias : 0, end - bias);
	}
	return NEXT(mprotect)(addr, size, access);
}

IN_PLACE_OF(mprotect, protect);

/* ---- Keeping up with the loader ---- */

static int meet(struct dl_phdr_info *info, size_t size, void *last)
{
	(void)size;
	size_t *at = last, n = nmodules;
	struct patched *unused = n < MAX_PATCHED ? &modules[n] : NULL;
	for (size_t step = 0; step < n; step++, ++*at) {
		struct patched *m = &modules[*at % n];
		if (m->info.dlpi_phdr == info->dlpi_phdr && m->info.dlpi_addr == info->dlpi_addr) {
			m->seen = true;
			return 0;
		}
		unused = m->info.dlpi_phdr ? unused : m;
	}
	if (unused) {
		unused->info.dlpi_addr = info->dlpi_addr;
		unused->info.dlpi_name = info->dlpi_name;
		unused->info.dlpi_phdr = info->dlpi_phdr;
		unused->info.dlpi_phnum = info->dlpi_phnum;
		unused->seen = true;
		nmodules += unused == &modules[n];
	}
	return 0;
}

static void forget(struct patched *m)
{
	begin_change();
	uintptr_t stubs = atomic_exchange(&m->stubs, 0);
	if (stubs)
		prof_stubs_destroy(m, stubs);
	m->info.dlpi_phdr = NULL;
	m->patch = NULL;
	m->module = 0;
	end_change();
}

/* Returns the flags of the patches that are waiting to be applied. All new modules are announced
 * before the first wait, or prof-record would take the others for ones that run uncounted. */
static uint32_t look_for_changes(void)
{
	LIBC(dl_iterate_phdr)(meet, &(size_t){0});
	for (struct patched *m = modules; m < modules + nmodules; m++) {
		m->is_new = m->seen && !m->module;
		if (m->is_new && !(m->module = prof_objects_announce(&m->info, running)))
			prof_process.control->counts_spoilt = true;
		m->is_new &= m->module != 0;
		if (m->is_new)
			prof_patch_ask(m);
		if (!m->seen && m->info.dlpi_phdr)
			forget(m);
		m->seen = false;
	}
	uint32_t flags = 0;
	for (struct patched *m = modules; m < modules + nmodules; m++) {
		enum patch_outcome outcome = m->is_new ? prof_patch_fetch(m) : PATCH_PLACED;
		if (outcome != PATCH_PLACED)
			refuse(m, outcome);
		flags |= m->is_new && m->patch ? m->patch->flags : 0;
	}
	return flags;
}

static void finish_changes(void)
{
	for (struct patched *m = modules; m < modules + nmodules; m++)
		if (m->is_new)
			prof_patch_finish(m);
}

/* Applies each waiting patch that has all these flags. False if any of them fails. */
static bool apply_all(uint32_t flags)
{
	bool ok = true;
	begin_change();
	for (struct patched *m = modules; m < modules + nmodules; m++)
		if (m->patch && !m->stubs && (m->patch->flags & flags) == flags &&
		    m->patch->bytes[PART_EDITS])
			ok &= apply(m);
	end_change();
	return ok;
}

static void refuse_all(enum patch_outcome outcome)
{
	for (struct patched *m = modules; m < modules + nmodules; m++)
		if (m->patch && !m->stubs && m->patch->bytes[PART_EDITS])
			refuse(m, outcome);
}

/* Tries all that the counters depend on, before any stub can run. */
static enum patch_outcome prepare_counters(uint32_t flags)
{
	if (flags & PATCH_NEEDS_REGISTER)
		return PATCH_REGISTER_TAKEN;
	if (!(flags & PATCH_HAS_THREAD_HOOK))
		return PATCH_NO_THREAD_HOOK;
	enum patch_outcome outcome = prof_counters_begin();
	return outcome != PATCH_APPLIED || apply_all(PATCH_HAS_THREAD_HOOK) ? outcome
									    : PATCH_NO_THREAD_HOOK;
}

static void start(void)
{
	uint32_t flags = look_for_changes();
	enum patch_outcome outcome = uses_register()          ? prepare_counters(flags)
				     : prof_shortcuts_begin() ? PATCH_APPLIED
							      : PATCH_NO_MEMORY;
	if (outcome == PATCH_APPLIED)
		apply_all(0);
	else
		refuse_all(outcome);
	finish_changes();
	running = outcome == PATCH_APPLIED;
}

static void follow_loader(void)
{
	if (((look_for_changes() & PATCH_NEEDS_REGISTER) && uses_register()) || yielded) {
		refuse_all(PATCH_GAVE_UP);
		yield_register();
	} else {
		apply_all(0);
	}
	finish_changes();
}

/* The thread that was changing stubs, if one was, is not in this process. */
static void forked(void)
{
	end_change();
	prof_counters_forked();
}

_Static_assert(HOOK_THREAD == 1 && HOOK_LOADER == 2, "as in hooks/x86_64.S");

void prof_patch_event(uint64_t hook)
{
	if (!running || !prof_enter(NULL))
		return;
	prof_check_fork();
	if (hook == HOOK_THREAD) {
		prof_thread_own_up();
		prof_counters_claim();
	} else {
		follow_loader();
	}
	prof_leave(NULL);
}

const struct patcher prof_patcher = {start,        forked,        prof_counters_hide,
				     follow_pause, prof_stubs_at, prof_shortcuts_add};
#endif
