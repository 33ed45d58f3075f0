/* Memory: the pool of notes, shared with prof-record if there is one, and private pages. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "record/lib/guest.h"

static char *_Atomic segments[POOL_SEGMENTS];

void *prof_map(size_t size)
{
	void *p = mmap(NULL, size, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	return p == MAP_FAILED ? NULL : p;
}

struct control *prof_attach(const char *value)
{
	/* Parsed by hand: strtoul needs libc's locale, which is not yet set up. */
	uint64_t numbers[2] = {0, 0};
	for (int i = 0; i < 2; i++, value += *value == ':')
		for (; *value >= '0' && *value <= '9'; value++)
			numbers[i] = numbers[i] * 10 + (uint64_t)(*value - '0');
	struct control *c = shmat((int)numbers[0], NULL, 0);
	if (c == (void *)-1)
		return NULL;
	/* prof-record may have ended, and its id passed to someone else. */
	if (c->version == SHARED_VERSION && c->token == numbers[1])
		return c;
	shmdt(c);
	return NULL;
}

static char *attach_segment(unsigned segment)
{
	char *base = segments[segment];
	if (base)
		return base;
	char *fresh = shmat(prof_process.control->segment_ids[segment], NULL, 0);
	if (fresh == (void *)-1)
		return NULL;
	madvise(fresh, pool_segment_bytes(segment), MADV_DONTDUMP);
	if (atomic_compare_exchange_strong(&segments[segment], &base, fresh))
		return fresh;
	shmdt(fresh);
	return base;
}

/* Until the note is posted, its next field holds its own link. */
static struct note *take_from_pool(size_t size)
{
	struct control *c = prof_process.control;
	for (unsigned segment = 0; segment < POOL_SEGMENTS; segment++) {
		uint64_t offset = atomic_fetch_add(&c->pool_used[segment], size);
		if (offset + size > pool_segment_bytes(segment))
			continue;
		char *base = attach_segment(segment);
		if (!base)
			return NULL;
		struct note *note = (struct note *)(base + offset);
		note->next = (uint64_t)(segment + 1) << LINK_SEGMENT_SHIFT | offset;
		return note;
	}
	return NULL;
}

void *prof_note(enum note_kind kind, size_t size)
{
	size_t page = (size_t)getpagesize();
	size = (size + page - 1) / page * page;
	struct note *note = prof_process.recorded ? take_from_pool(size) : prof_map(size);
	if (note)
		*note = (struct note){prof_process.recorded ? note->next : (uintptr_t)note,
				      prof_now_ns(),
				      kind,
				      (uint32_t)size,
				      prof_process.id,
				      prof_process.pid};
	return note;
}

void prof_post(struct note *note)
{
	_Atomic uint64_t *newest = &prof_process.control->notes;
	uint64_t link = note->next, before = *newest;
	do
		note->next = before;
	while (!atomic_compare_exchange_weak(newest, &before, link));
}
