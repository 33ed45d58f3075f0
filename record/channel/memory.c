/* Making the shared memory, letting other users in, and recycling its notes. */
#include "record/channel/memory.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/random.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FIRST_SEGMENTS = 3 };

/* Marked for removal at once, so that it goes when its last user does, whoever is killed. */
static void *create_segment(size_t size, uint32_t *id)
{
	*id = SEGMENT_REFUSED;
	int made = shmget(IPC_PRIVATE, size, IPC_CREAT | SHM_NORESERVE | 0600);
	if (made < 0)
		return NULL;
	void *base = shmat(made, NULL, 0);
	shmctl(made, IPC_RMID, NULL);
	if (base == (void *)-1)
		return NULL;
	*id = (uint32_t)made;
	return base;
}

void memory_wake(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* Under a limit on address space the pool takes a third, leaving the rest for the profile. */
static void create_pool_segment(struct memory *m, unsigned i)
{
	struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
	getrlimit(RLIMIT_AS, &limit);
	uint64_t size = pool_segment_bytes(i);
	m->segment_ids[i] = SEGMENT_REFUSED;
	if (i == 0 || m->pool_bytes + size <= limit.rlim_cur / 3)
		m->segments[i] = create_segment(size, &m->segment_ids[i]);
	m->pool_bytes += m->segments[i] ? size : 0;
}

static void announce_segment(struct memory *m, unsigned i, uint32_t id)
{
	if (atomic_exchange(&m->control->segment_ids[i], id) != id)
		memory_wake(&m->control->segment_ids[i]);
}

/* A segment is made once the one before is half used, so that an agent seldom has to wait. */
static void grow_pool(struct memory *m)
{
	const _Atomic uint64_t *used = m->control->pool_used;
	for (unsigned i = 0; i < POOL_SEGMENTS; i++) {
		if (m->segment_ids[i] == SEGMENT_TO_COME &&
		    (i < FIRST_SEGMENTS || used[i] || used[i - 1] > pool_segment_bytes(i - 1) / 2))
			create_pool_segment(m, i);
		announce_segment(m, i, m->segment_ids[i]);
	}
}

struct sealed memory_seal(struct memory *m, size_t size)
{
	struct sealed s;
	s.base = create_segment(sealed_bytes(size), &s.id);
	if (s.base)
		vec_push(m->sealed, s);
	return s;
}

static int open_door(const struct address *address)
{
	struct sockaddr_un name;
	socklen_t size = door_name(address, &name);
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd >= 0 && bind(fd, (struct sockaddr *)&name, size) != 0)
		fd_close(&fd);
	return fd;
}

bool memory_create(struct memory *m, size_t slot_bytes, struct error *e)
{
	uint32_t id;
	*m = (struct memory){.door = -1};
	if (getrandom(&m->address, sizeof m->address, 0) < 0 ||
	    !(m->control = create_segment(sizeof *m->control + slot_bytes, &id)))
		return fail(e, STATUS_CANNOT, "cannot make System V shared memory: %s",
			    strerror(errno));
	m->address.segment = (uint64_t)id;
	m->control->version = PROTOCOL_VERSION;
	m->control->token = m->address.token;
	for (unsigned i = 0; i < POOL_SEGMENTS; i++)
		m->control->segment_ids[i] = m->segment_ids[i] = SEGMENT_TO_COME;
	grow_pool(m);
	m->door = open_door(&m->address);
	return true;
}

void memory_destroy(struct memory *m)
{
	m->control->closed = true;
	for (size_t i = 0; i < POOL_SEGMENTS; i++)
		if (m->segments[i])
			shmdt(m->segments[i]);
	vec_each (s, m->sealed)
		shmdt(s->base);
	free(m->sealed.at);
	shmdt(m->control);
	fd_close(&m->door);
}

/* Gives a user access to a segment. Its creator, and those who have it attached, keep theirs. An
 * owner could change the mode, so a sealed segment is instead made readable by the user's group. */
static void let_in(uint32_t id, struct knock knock, bool sealed)
{
	struct shmid_ds state;
	if (id >= SEGMENT_TO_COME || shmctl((int)id, IPC_STAT, &state) != 0)
		return;
	if (sealed) {
		state.shm_perm.gid = (gid_t)knock.group;
		state.shm_perm.mode = 0640;
	} else {
		state.shm_perm.uid = (uid_t)knock.user;
	}
	shmctl((int)id, IPC_SET, &state);
}

static void answer_door(struct memory *m)
{
	enum { MOST_AT_ONCE = 64 };
	for (int knocks = 0; m->door >= 0 && knocks < MOST_AT_ONCE; knocks++) {
		struct knock knock = {0};
		if (recv(m->door, &knock, sizeof knock, 0) < 0)
			return;
		if (knock.token != m->address.token)
			continue;
		for (size_t i = 0; i < POOL_SEGMENTS; i++)
			let_in(m->segment_ids[i], knock, false);
		vec_each (s, m->sealed)
			let_in(s->id, knock, true);
		let_in((uint32_t)m->address.segment, knock, false);
	}
}

void memory_tend(struct memory *m)
{
	m->control->pulse++;
	m->control->closed = false;
	grow_pool(m);
	answer_door(m);
}

bool memory_take_note(const struct memory *m, uint64_t link, struct held_note *held)
{
	unsigned segment = link_segment(link);
	uint64_t offset = link_offset(link);
	if (segment >= POOL_SEGMENTS || !m->segments[segment] || offset % (1 << MIN_NOTE_ORDER) ||
	    offset >= pool_segment_bytes(segment))
		return false;
	struct note *note = (struct note *)(m->segments[segment] + offset);
	*held = (struct held_note){note, link, .head = *note};
	size_t size = held->head.size;
	if (!held->head.kind || held->head.kind >= NOTE_KINDS || size > 1 << MAX_NOTE_ORDER ||
	    size != (size_t)1 << note_order(size) || size > pool_segment_bytes(segment) - offset)
		return false;
	note->kind = 0; /* so that a list that loops ends here */
	return true;
}

void memory_free_part_used(struct memory *m, const struct held_note *held, size_t used)
{
	pool_give_back(m->control, memset(held->note, 0, used), held->link, held->head.size);
}

void memory_free_note(struct memory *m, const struct held_note *held)
{
	memory_free_part_used(m, held, held->head.size);
}
