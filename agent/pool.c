/* Memory: the pool of notes, shared with prof-record if there is one, and private pages. */
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>

#include "agent/agent.h"

enum { DOOR_TRIES = 2000, DOOR_WAIT_NS = 1000000, WAIT_NS = 100000000, SILENT_WAITS = 20 };

static char *_Atomic segments[POOL_SEGMENTS];

void *prof_map(size_t size)
{
#ifdef SYS_mmap2
	long number = SYS_mmap2;
#else
	long number = SYS_mmap;
#endif
	return sys_address(sys(number, NULL, size, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

/* Asks prof-record to give the memory to the user that this process has become. */
static bool knock(void)
{
	const struct address *a = &prof_process.address;
	struct sockaddr_un door;
	socklen_t size = door_name(a, &door);
	long fd = sys(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return false;
	struct knock message = {a->token, (uint64_t)sys(SYS_geteuid), (uint64_t)sys(SYS_getegid)};
	long sent = sys(SYS_sendto, fd, &message, sizeof message, 0, &door, size);
	sys(SYS_close, fd);
	return sent > 0 || sent == -EAGAIN;
}

/* Makes a system call on a shared segment. If this user is refused, it asks prof-record for access
 * and tries again. */
static long use_segment(long number, long id, long second, long third)
{
	long result = sys(number, id, second, third);
	for (int i = 0; result == -EACCES && i < DOOR_TRIES && knock(); i++) {
		sys(SYS_nanosleep, &((struct timespec){0, DOOR_WAIT_NS}), NULL);
		result = sys(number, id, second, third);
	}
	return result;
}

static void *attach(long id)
{
	return sys_address(use_segment(SYS_shmat, id, 0, 0));
}

/* The segment is attached before it is checked, so that its id cannot pass to another meanwhile. */
const void *prof_attach_sealed(uint32_t id)
{
	void *base = sys_address(use_segment(SYS_shmat, id, 0, SHM_RDONLY));
	struct shmid_ds its = {0}, control = {0};
	if (!base ||
	    (use_segment(SYS_shmctl, id, IPC_STAT, (long)&its) == 0 &&
	     use_segment(SYS_shmctl, (long)prof_process.address.segment, IPC_STAT,
			 (long)&control) == 0 &&
	     its.shm_segsz == sealed_bytes(its.shm_segsz) &&
	     its.shm_perm.cuid == control.shm_perm.cuid && its.shm_cpid == control.shm_cpid))
		return base;
	sys(SYS_shmdt, base);
	return NULL;
}

void prof_ring(void)
{
	prof_process.control->bell++;
	sys(SYS_futex, &prof_process.control->bell, FUTEX_WAKE, 1);
}

/* The wait has no limit while prof-record's pulse keeps changing, since a large patch is slow to
 * plan. */
bool prof_await(_Atomic uint32_t *word, uint32_t unanswered)
{
	struct control *c = prof_process.control;
	if (*word != unanswered)
		return true;
	prof_ring();
	for (int silent = 0; *word == unanswered;) {
		if (silent == SILENT_WAITS)
			c->closed = true;
		if (c->closed)
			return false;
		uint32_t pulse = c->pulse;
		sys(SYS_futex, word, FUTEX_WAIT, unanswered, &((struct timespec){0, WAIT_NS}));
		silent = pulse == c->pulse ? silent + 1 : 0;
	}
	return true;
}

struct control *prof_attach(void)
{
	struct control *c = attach((long)prof_process.address.segment);
	/* prof-record may have ended, and its id passed to someone else. */
	if (!c || (c->version == PROTOCOL_VERSION && c->token == prof_process.address.token))
		return c;
	sys(SYS_shmdt, c);
	return NULL;
}

/* The note at link, or NULL. Another process may have forged the link, so size bytes there must lie
 * within a segment, and prof-record must have been asked for that segment. */
static struct note *note_at(uint64_t link, size_t size)
{
	unsigned segment = link_segment(link);
	if (segment >= POOL_SEGMENTS || link_offset(link) + size > pool_segment_bytes(segment))
		return NULL;
	char *base = segments[segment];
	if (!base && !prof_process.control->pool_used[segment])
		return NULL;
	if (!base) {
		_Atomic uint32_t *id = &prof_process.control->segment_ids[segment];
		bool made = prof_await(id, SEGMENT_TO_COME) && *id != SEGMENT_REFUSED;
		char *fresh = made ? attach(*id) : NULL;
		if (!fresh)
			return NULL;
		sys(SYS_madvise, fresh, pool_segment_bytes(segment), MADV_DONTDUMP);
		if (atomic_compare_exchange_strong(&segments[segment], &base, fresh))
			base = fresh;
		else
			sys(SYS_shmdt, fresh);
	}
	return (struct note *)(base + link_offset(link));
}

/* Takes a note of that order from the free list. Returns its link, or 0. */
static uint64_t take_used(unsigned order)
{
	_Atomic uint64_t *head = &prof_process.control->free_notes[order];
	uint64_t seen = *head;
	for (struct note *note; (seen & LINK_MASK) && (note = note_at(seen, (size_t)1 << order));)
		if (atomic_compare_exchange_weak(head, &seen, next_head(seen, note->next)))
			return seen & LINK_MASK;
	return 0;
}

void prof_free_note(struct note *note, uint64_t link, size_t least)
{
	size_t size = (size_t)1 << note_order(least);
	pool_give_back(prof_process.control, memset(note, 0, size), link, size);
}

void *prof_note(enum note_kind kind, size_t least)
{
	unsigned order = note_order(least);
	size_t size = (size_t)1 << order;
	struct note *note;
	uint64_t link;
	if (prof_process.recorded) {
		link = take_used(order);
		link = link ? link : pool_take(prof_process.control, size);
		note = link ? note_at(link, size) : NULL;
	} else {
		note = prof_map(size);
		link = (uintptr_t)note;
	}
	/* Until the note is posted, its next field holds its own link. */
	if (note)
		*note = (struct note){link,
				      prof_clock_ns(CLOCK_MONOTONIC),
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

/* ---- Threads' counters ---- */

void *prof_thread_note(enum note_kind kind, size_t size, uint32_t tid)
{
	struct thread_note *note = prof_note(kind, size);
	if (note) {
		note->tid = tid;
		sys(SYS_prctl, PR_GET_NAME, note->name);
		prof_post(&note->note);
	}
	return note;
}

void *prof_room_in(struct thread_notes *notes, enum note_kind kind, uint32_t tid)
{
	enum { FIRST_BYTES = 4096, DOUBLINGS = 8 };
	if (notes->used < notes->room)
		return notes->all[notes->n - 1];
	size_t size = (size_t)FIRST_BYTES << (notes->n < DOUBLINGS ? notes->n : DOUBLINGS);
	struct thread_note *note =
		notes->n < MAX_THREAD_NOTES ? prof_thread_note(kind, size, tid) : NULL;
	if (!note)
		return NULL;
	notes->used = 0;
	notes->room = (uint32_t)counters_in(size);
	return notes->all[notes->n++] = note;
}

void prof_drop_notes(struct thread_notes *notes, bool is_own, bool retire)
{
	for (uint32_t i = 0; retire && i < notes->n; i++) {
		if (is_own)
			sys(SYS_prctl, PR_GET_NAME, notes->all[i]->name);
		notes->all[i]->retired = true;
	}
	notes->n = notes->used = notes->room = 0;
}
