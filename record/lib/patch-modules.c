/* Following the loader's modules, and getting each its patch.
 *
 * Those that the process starts with are patched before any constructor runs. Later ones are found
 * by a hook in the function that the loader calls for debuggers, once it has mapped a module and
 * before any of that runs. The loader's lock keeps those visits apart. */
#ifdef __x86_64__
#include <linux/futex.h>

#include "record/lib/patch.h"

enum { MAX_PATCHED = 4096, WAIT_NS = 100000000, SILENT_WAITS = 20 };

static struct patched modules[MAX_PATCHED];
static _Atomic size_t nmodules;

/* A module that is loaded again gets its counters back, and its stubs' id if they lie as before. */
static struct tenant {
	const struct patch *patch;
	uint32_t first_counter, stubs_id;
	uintptr_t stubs;
} tenants[MAX_PATCHED];
static size_t ntenants;
static uint32_t counters_used;
static bool running;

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

static uint32_t stubs_at(uintptr_t addr)
{
	const struct way_back *way;
	const struct patched *m = prof_patched_at(addr, false, &way);
	return m ? m->stubs_id : 0;
}

/* ---- Asking ---- */

/* However long planning takes, prof-record's pulse shows that it is still there. */
static bool wait_for_answer(struct want_note *note)
{
	struct control *c = prof_process.control;
	for (int silent = 0; !note->answered;) {
		if (silent == SILENT_WAITS)
			c->closed = true;
		if (c->closed)
			return false;
		uint32_t pulse = c->pulse;
		sys(SYS_futex, &note->answered, FUTEX_WAIT, 0, &((struct timespec){0, WAIT_NS}));
		silent = pulse == c->pulse ? silent + 1 : 0;
	}
	return true;
}

static void tell(const struct patched *m, struct stubs_note facts)
{
	struct stubs_note *note = prof_note(NOTE_STUBS, sizeof *note);
	if (!note)
		return;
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

static void ask(struct patched *m)
{
	struct control *c = prof_process.control;
	struct want_note *note = prof_note(NOTE_WANT, sizeof *note);
	if (!note)
		return;
	uint64_t link = note->note.next;
	note->module = m->module;
	prof_post(&note->note);
	c->bell++;
	sys(SYS_futex, &c->bell, FUTEX_WAKE, 1);
	if (!wait_for_answer(note)) {
		refuse(m, PATCH_UNANSWERED);
		return;
	}
	m->patch = note->patch ? prof_pool_at(note->patch) : NULL;
	if (note->patch && !m->patch)
		refuse(m, PATCH_NO_MEMORY);
	prof_free_note(&note->note, link);
}

/* ---- Applying ---- */

static struct tenant *tenant_for(const struct patch *patch, struct stubs_note *facts)
{
	for (struct tenant *t = tenants; t < tenants + ntenants; t++)
		if (t->patch == patch)
			return t;
	uint32_t counters = patch->bytes[PART_COUNTERS] / sizeof(uint32_t);
	if (ntenants == MAX_PATCHED || counters > MAX_COUNTERS - counters_used)
		return NULL;
	tenants[ntenants] = (struct tenant){patch, .first_counter = counters_used};
	counters_used += counters;
	facts->takes_counters = true;
	return &tenants[ntenants++];
}

static bool apply(struct patched *m)
{
	struct stubs_note facts = {.earlier = prof_process.last_stubs, .outcome = PATCH_PLACED};
	struct tenant *t = tenant_for(m->patch, &facts);
	uintptr_t stubs = t ? prof_stubs_create(m, t->first_counter) : 0;
	if (t && (stubs != t->stubs || !t->stubs_id))
		t->stubs_id = ++prof_process.control->modules | (running ? MODULE_TRANSIENT : 0);
	if (t) {
		t->stubs = facts.start = stubs;
		facts.end = stubs ? stubs + prof_stubs_bytes(m) : 0;
		facts.id = m->stubs_id = t->stubs_id;
		facts.first_counter = t->first_counter;
		prof_process.last_stubs = facts.takes_counters ? facts.id : facts.earlier;
		tell(m, facts);
	}
	m->stubs = stubs;
	enum patch_outcome outcome = !t      ? PATCH_TOO_MANY
				     : stubs ? prof_patch_apply(m, stubs)
					     : PATCH_NO_MEMORY;
	tell(m, (struct stubs_note){.outcome = outcome});
	if (outcome == PATCH_APPLIED)
		return true;
	m->stubs = 0;
	if (stubs)
		prof_stubs_destroy(m, stubs);
	m->patch = NULL;
	return false;
}

static bool uses_register(void)
{
	return prof_process.control->calls == CALLS_COUNTS;
}

static void yield_register(void)
{
	if (!running || !uses_register())
		return;
	running = false;
	for (struct patched *m = modules; m < modules + nmodules; m++)
		if (m->stubs)
			prof_stubs_disarm(m);
	prof_counters_end();
	tell(modules, (struct stubs_note){.outcome = PATCH_GAVE_UP});
}

void prof_yield_register(void)
{
	struct visit v;
	if (!running || !prof_enter(&v))
		return;
	yield_register();
	prof_leave(&v);
}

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

/* Returns the flags of the patches that are waiting to be applied. */
static uint32_t look_for_changes(void)
{
	LIBC(dl_iterate_phdr)(meet, &(size_t){0});
	uint32_t flags = 0;
	for (struct patched *m = modules; m < modules + nmodules; m++) {
		if (m->seen && !m->module &&
		    (m->module = prof_objects_announce(&m->info, running))) {
			ask(m);
			flags |= m->patch ? m->patch->flags : 0;
		} else if (!m->seen && m->info.dlpi_phdr) {
			uintptr_t stubs = atomic_exchange(&m->stubs, 0);
			if (stubs)
				prof_stubs_destroy(m, stubs);
			m->info.dlpi_phdr = NULL;
			m->patch = NULL;
			m->module = 0;
		}
		m->seen = false;
	}
	return flags;
}

/* Of those that are waiting, the ones with all these flags. False if one fails. */
static bool apply_all(uint32_t flags)
{
	bool ok = true;
	for (struct patched *m = modules; m < modules + nmodules; m++)
		if (m->patch && !m->stubs && (m->patch->flags & flags) == flags &&
		    m->patch->bytes[PART_EDITS])
			ok &= apply(m);
	return ok;
}

static void refuse_all(enum patch_outcome outcome)
{
	for (struct patched *m = modules; m < modules + nmodules; m++)
		if (m->patch && !m->stubs && m->patch->bytes[PART_EDITS])
			refuse(m, outcome);
}

static void start(void)
{
	uint32_t flags = look_for_changes();
	if (uses_register() && (flags & PATCH_NEEDS_REGISTER))
		refuse_all(PATCH_REGISTER_TAKEN);
	else if (uses_register() && !prof_counters_begin())
		refuse_all(PATCH_NO_MEMORY);
	else if (uses_register() &&
		 (!(flags & PATCH_HAS_THREAD_HOOK) || !apply_all(PATCH_HAS_THREAD_HOOK)))
		refuse_all(PATCH_NO_THREAD_HOOK);
	else
		running = (apply_all(0), true);
}

_Static_assert(HOOK_THREAD == 1 && HOOK_LOADER == 2, "as in hook-x86_64.S");

void prof_patch_event(uint64_t hook)
{
	struct visit v;
	if (!running || !prof_enter(&v))
		return;
	prof_check_fork();
	if (hook == HOOK_THREAD) {
		prof_counters_claim();
	} else if ((look_for_changes() & PATCH_NEEDS_REGISTER) && uses_register()) {
		refuse_all(PATCH_REGISTER_TAKEN);
		yield_register();
	} else {
		apply_all(0);
	}
	prof_leave(&v);
}

const struct patcher prof_patcher = {start, prof_counters_forked, prof_counters_hide, stubs_at};
#endif
