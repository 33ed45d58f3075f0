/* The kernel gives out task ids in order, so only those since the last look can be new. A slower
 * scan of all /proc catches what that misses. */
#include "record/target/family.h"

#include <fcntl.h>
#include <unistd.h>

#include "util/file.h"
#include "util/progress.h"

enum {
	MOST_NEW_IDS = 128,
	SCAN_EVERY_NS = 250000000,
	COUNT_EVERY_NS = 40000000,
	COUNT_SHARE = 400
};

pid_t family_newest_id(const struct family *f)
{
	char text[128];
	const char *last = proc_reread(f->newest_fd, text, sizeof text) ? strrchr(text, ' ') : NULL;
	return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

void family_begin(struct family *f, const struct signals *signals)
{
	*f = (struct family){signals, .newest_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC),
			     .scan_at_ns = monotonic_ns() + SCAN_EVERY_NS};
	f->newest_id = family_newest_id(f);
}

void family_destroy(struct family *f)
{
	fd_close(&f->newest_fd);
	free(f->members.at);
	map_destroy(&f->is_member);
}

static bool has(const struct family *f, pid_t pid)
{
	return map_get(&f->is_member, (uint64_t)pid, 0);
}

static bool is_ours(const struct family *f, pid_t pid)
{
	return pid == getpid() || pid == f->signals->helper || pid == f->signals->saver;
}

bool family_add(struct family *f, pid_t pid)
{
	struct member m = {.pid = pid};
	if (has(f, pid) || is_ours(f, pid) || !proc_account(pid, &m.last))
		return false;
	vec_push(f->members, m);
	*map_slot(&f->is_member, (uint64_t)pid, 0) = 1;
	f->living++;
	return true;
}

static bool is_child(const struct family *f, pid_t parent)
{
	return has(f, parent) || (f->adopts && parent == getpid());
}

size_t family_scan(struct family *f)
{
	uint64_t began_ns = monotonic_ns();
	pid_list list = {0};
	vec_each (m, f->members)
		vec_push(list, m->pid);
	if (f->adopts)
		vec_push(list, getpid());
	proc_add_descendants(&list);
	size_t added = 0;
	vec_each (pid, list)
		added += family_add(f, *pid);
	for (size_t i = 0; f->on_thread && i < f->members.n; i++) {
		list.n = 0;
		proc_add_threads(f->members.at[i].pid, &list);
		vec_each (tid, list)
			f->on_thread(f->receiver, f->members.at[i].pid, *tid);
	}
	free(list.at);
	f->scan_at_ns = next_look_ns(began_ns, SCAN_EVERY_NS);
	return added;
}

void family_look(struct family *f)
{
	if (f->is_childless && !f->on_thread)
		return;
	pid_t newest = family_newest_id(f);
	for (pid_t id = MAX(f->newest_id, newest - MOST_NEW_IDS) + 1; id <= newest; id++) {
		struct proc_identity who;
		if (!proc_identity(id, &who))
			continue;
		if (is_child(f, who.parent))
			family_add(f, who.pid);
		if (f->on_thread && has(f, who.pid))
			f->on_thread(f->receiver, who.pid, id);
	}
	/* Any new id may be a descendant's, unless the only one is that of our own saver. */
	f->has_births |= !newest || newest - f->newest_id !=
					    (newest == f->signals->saver && newest != f->newest_id);
	if (f->has_births && monotonic_ns() > f->scan_at_ns) {
		f->has_births = newest != f->newest_id;
		family_scan(f);
	}
	f->newest_id = newest;
}

static void add_use(struct proc_use *to, const struct proc_use *more)
{
	for (size_t i = 0; i < PROC_USES; i++)
		to->value[i] += more->value[i];
}

/* Reads each member again, and drops those that have ended. Adds their usage to left, and adds to
 * reaped what the others have gained by waiting for children. Returns whether all were still
 * there. */
static bool read_members(struct family *f, struct proc_use *left, struct proc_use *reaped)
{
	size_t kept = f->living = 0, before = f->members.n;
	map_destroy(&f->is_member);
	vec_each (m, f->members) {
		struct proc_status now;
		if (!proc_account(m->pid, &now) || now.start_ticks != m->last.start_ticks) {
			add_use(left, &m->last.own);
			add_use(left, &m->last.children);
			continue;
		}
		for (size_t i = 0; i < PROC_USES; i++)
			reaped->value[i] += now.children.value[i] - m->last.children.value[i];
		f->living += now.state != 'Z' || now.threads > 1;
		*map_slot(&f->is_member, (uint64_t)m->pid, 0) = 1;
		f->members.at[kept++] = (struct member){m->pid, now};
	}
	f->members.n = kept;
	return kept == before;
}

ProfUsage family_count(struct family *f)
{
	uint64_t began_ns = monotonic_ns();
	/* A child may have been waited for just after its parent was read. */
	struct proc_use left = {0}, reaped = {0};
	while (!read_members(f, &left, &reaped))
		;
	for (size_t i = 0; i < PROC_USES; i++)
		f->gone.value[i] += left.value[i] - MIN(reaped.value[i], left.value[i]);
	struct proc_use all = f->gone;
	vec_each (m, f->members) {
		add_use(&all, &m->last.own);
		add_use(&all, &m->last.children);
	}
	ProfUsage usage;
	memset(&usage, 0xFF, sizeof usage);
	memcpy(usage.value + PROF_USER_NS, all.value, sizeof all.value);
	uint64_t now_ns = monotonic_ns();
	f->count_at_ns =
		now_ns + MIN(MAX(COUNT_EVERY_NS, (now_ns - began_ns) * COUNT_SHARE), NS_PER_SECOND);
	return usage;
}

/* A process that was born just before its parent ended shows only in a scan that began
 * afterwards. */
bool family_has_ended(struct family *f, bool now)
{
	if (now || monotonic_ns() > f->count_at_ns)
		family_count(f);
	return !f->living && !family_scan(f);
}
