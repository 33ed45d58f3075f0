/* Getting a module's patch from prof-record. The question and the answer pass through memory that
 * every recorded process can write, so neither is believed; see struct shelf. */
#ifdef __x86_64__
#include <fcntl.h>
#include <sys/stat.h>

#include "agent/patch/patch.h"

enum { MAX_SHELVES = 256 };

static const struct shelf *shelf_with(uint32_t id)
{
	static struct {
		uint32_t id;
		const struct shelf *shelf;
	} attached[MAX_SHELVES];
	for (size_t i = 0; i < MAX_SHELVES; i++) {
		if (!attached[i].shelf) {
			attached[i].id = id;
			return attached[i].shelf = prof_attach_sealed(id);
		}
		if (attached[i].id == id)
			return attached[i].shelf;
	}
	return NULL;
}

/* Whoever owns the module's own file could put code into this process anyway. */
static bool trusts_owner(const struct patched *m, const struct shelved *place)
{
	struct stat own = {0};
	const char *name = m->info.dlpi_name;
	return place->trusted_by_all || place->owner == (uint32_t)sys(SYS_geteuid) ||
	       (sys(SYS_newfstatat, AT_FDCWD, name && *name ? name : "/proc/self/exe", &own, 0) ==
			0 &&
		own.st_uid == place->owner);
}

void prof_patch_ask(struct patched *m)
{
	struct want_note *note = m->question = prof_note(NOTE_WANT, sizeof *note);
	if (!note)
		return;
	m->question_link = note->note.next;
	note->module = m->module;
	prof_post(&note->note);
}

enum patch_outcome prof_patch_fetch(struct patched *m)
{
	struct want_note *note = m->question;
	m->patch = NULL;
	if (!note)
		return PATCH_NO_MEMORY;
	if (!prof_await(&note->answered, UNANSWERED)) {
		m->question = NULL;
		return PATCH_UNANSWERED;
	}
	uint32_t id = __atomic_load_n(&note->shelf, __ATOMIC_RELAXED);
	uint32_t number = __atomic_load_n(&note->place, __ATOMIC_RELAXED);
	if (id == SEGMENT_REFUSED)
		return PATCH_PLACED;
	const struct shelf *shelf = shelf_with(id);
	const struct shelved *place =
		shelf && number < SHELF_PLACES ? &shelf->places[number] : NULL;
	if (!place || !place->offset || !trusts_owner(m, place))
		return PATCH_UNTRUSTED;
	m->patch = (const struct patch *)((const char *)shelf + place->offset);
	return PATCH_PLACED;
}

void prof_patch_finish(struct patched *m)
{
	if (m->question && prof_await(&m->question->answered, ANSWERED_IN_PART))
		prof_free_note(&m->question->note, m->question_link, sizeof *m->question);
	m->question = NULL;
}
#endif
