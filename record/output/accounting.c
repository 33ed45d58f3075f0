/* Comparing a recording with the kernel's accounts, and crediting the time that has no sample. */
#include "record/output/accounting.h"

#include <inttypes.h>

#include "record/process/runtimes.h"
#include "util/progress.h"

/* The least time between two looks at hidden kernel time, and the usual time between balances. */
enum { FOLLOW_EVERY_NS = 15000000, BALANCE_EVERY_NS = 500000000 };
enum { SURE_PERIODS = 5 }; /* so much time does not go without a sample by chance */

static bool is_alone(const struct recording *rec)
{
	uint64_t pid = (uint64_t)rec->target->pid;
	bool alone =
		!vec_find(facts, rec->tasks.facts, facts->has_usage && facts->usage.pid != pid);
	vec_each (c, rec->profile->contexts)
		alone &= c->pid == pid || c->pid == PROF_NONE;
	return alone;
}

/* Time from the kernel's accounts belongs to no one thread, unless there was no other. */
static bool has_one_thread(const struct recording *rec)
{
	return !rec->target->was_running && rec->tasks.births.n <= 1 &&
	       !vec_find(c, rec->profile->contexts, c->tid != c->pid && c->tid != PROF_NONE);
}

static ProfUsage usage_since(ProfUsage now, const ProfUsage *before)
{
	for (int i = 0; i < PROF_USAGE_FIELDS; i++) {
		if (before->value[i] == PROF_NONE)
			now.value[i] = PROF_NONE;
		else if (now.value[i] != PROF_NONE)
			now.value[i] -= MIN(before->value[i], now.value[i]);
	}
	return now;
}

static uint64_t whole_periods(const struct profile *p, uint64_t ns)
{
	return ns - ns % p->main.period;
}

/* A run that was too short for a sample stays empty, rather than be all unsampled. */
static bool shows_unsampled(const struct profile *p, const struct balance *b)
{
	return p->main.weight || (p->flags & PROF_LACKS_CLOCK) ||
	       b->hidden_ns + b->lost_ns + b->missing_ns >= SURE_PERIODS * p->main.period;
}

static void note_hidden(struct recording *rec)
{
	struct tasks *tasks = &rec->tasks;
	for (size_t i = 0; tasks->kernel_hidden && i < rec->target->family.members.n; i++) {
		const struct member *m = &rec->target->family.members.at[i];
		struct task_facts *facts =
			tasks_facts(tasks, tasks_key(tasks, (uint64_t)m->pid, UINT64_MAX));
		facts->hidden_ns = MAX(facts->hidden_ns, m->last.own.value[PROC_SYSTEM_NS]);
	}
}

/* No clock sees a process being built or torn down, and perf may not show the kernel at all. The
 * difference is put down first to lost samples, and then to time in the kernel. */
static struct balance find_balance(const struct accounting *a, struct recording *rec)
{
	const struct profile *p = rec->profile;
	struct target *t = rec->target;
	struct balance b = {.so_far = t->usage};
	if (!t->has_usage) {
		family_look(&t->family);
		b.so_far = family_count(&t->family);
		b.so_far.value[PROF_WALL_NS] = monotonic_ns() - t->start_ns;
		note_hidden(rec);
	}
	b.usage = usage_since(b.so_far, &a->before);
	struct cpu_time paused = rec->tasks.paused_time;
	b.recorded.all_ns = usage_cpu_ns(&b.usage) - MIN(paused.all_ns, usage_cpu_ns(&b.usage));
	b.recorded.system_ns = b.usage.value[PROF_SYSTEM_NS] -
			       MIN(paused.system_ns, b.usage.value[PROF_SYSTEM_NS]);
	if (rec->tasks.paused_time_unknown)
		b.recorded = (struct cpu_time){p->main.weight, 0};
	int64_t rest_ns = (int64_t)(b.recorded.all_ns - p->main.weight) + a->carried_ns;
	if (rest_ns <= 0)
		return b;
	b.lost_ns = MIN((uint64_t)rest_ns, p->lost[PROF_LOST_SAMPLES] * p->main.period);
	b.hidden_ns = MIN((uint64_t)rest_ns - b.lost_ns, a->system_ns + b.recorded.system_ns);
	b.rest_ns = (uint64_t)rest_ns - b.lost_ns - b.hidden_ns;
	b.missing_ns = b.rest_ns < usage_cpu_ns(&b.usage) / 32 + SURE_PERIODS * p->main.period
			       ? 0
			       : b.rest_ns;
	return b;
}

/* Tells the timeline of the run up to wall_ns, by when this period had used so much CPU time. */
static void cover(struct accounting *a, struct recording *rec, uint64_t wall_ns, uint64_t used)
{
	wall_ns = MAX(wall_ns, a->covered_ns);
	used = MAX(used, a->used_ns);
	timeline_cover(rec->profile, rec->target->start_ns + a->covered_ns,
		       rec->target->start_ns + wall_ns, used - a->used_ns);
	a->covered_ns = wall_ns;
	a->used_ns = used;
}

/* Tells the timeline that this period has had ns of unseen time so far. The accounts in /proc lag,
 * and the final ones make up for that, so even a rise that comes just after the last look is given
 * the usual time between looks. */
static void note_unseen(struct accounting *a, struct recording *rec, enum unseen kind, uint64_t ns)
{
	bool is_followed = kind == UNSEEN_SYSTEM && rec->tasks.kernel_hidden;
	uint64_t usual_ns = MIN(is_followed ? FOLLOW_EVERY_NS : BALANCE_EVERY_NS, a->covered_ns);
	uint64_t from_ns = MIN(a->unseen[kind].wall_ns, a->covered_ns - usual_ns);
	ns = MAX(ns, a->unseen[kind].ns);
	timeline_note_unseen(rec->profile, kind, rec->target->start_ns + from_ns,
			     ns - a->unseen[kind].ns);
	a->unseen[kind].wall_ns = a->covered_ns;
	a->unseen[kind].ns = ns;
}

struct balance accounting_balance(struct accounting *a, struct recording *rec)
{
	struct balance b = find_balance(a, rec);
	cover(a, rec, b.so_far.value[PROF_WALL_NS], usage_cpu_ns(&b.usage));
	note_unseen(a, rec, UNSEEN_SYSTEM, b.hidden_ns);
	note_unseen(a, rec, UNSEEN_MISSED, b.lost_ns + b.rest_ns);
	return b;
}

void accounting_follow_kernel(struct accounting *a, struct recording *rec)
{
	enum { SHARE = 100 };
	uint64_t began_ns = monotonic_ns();
	if (!rec->tasks.kernel_hidden || began_ns < a->follow_at_ns)
		return;
	family_look(&rec->target->family);
	uint64_t used_before_ns = own_cpu_ns();
	ProfUsage usage = usage_since(family_count(&rec->target->family), &a->before);
	uint64_t system_ns = usage.value[PROF_SYSTEM_NS];
	if (system_ns > a->unseen[UNSEEN_SYSTEM].ns)
		recording_stir(rec);
	cover(a, rec, began_ns - rec->target->start_ns, usage_cpu_ns(&usage));
	note_unseen(a, rec, UNSEEN_SYSTEM,
		    system_ns - MIN(rec->tasks.paused_time.system_ns, system_ns));
	a->follow_at_ns = next_look_by_cpu_ns(began_ns, used_before_ns, SHARE, FOLLOW_EVERY_NS);
}

void accounting_turn(struct accounting *a, const struct balance *b, struct recording *rec,
		     bool kept)
{
	const struct profile *p = rec->profile;
	vec_each (facts, rec->tasks.facts)
		facts->hidden_before_ns = facts->hidden_ns;
	uint64_t hidden_ns = shows_unsampled(p, b) ? whole_periods(p, b->hidden_ns) : 0;
	uint64_t unsampled_ns =
		shows_unsampled(p, b) ? whole_periods(p, b->lost_ns + b->missing_ns) : 0;
	if (kept) {
		a->carried_ns +=
			(int64_t)(b->recorded.all_ns - p->main.weight - hidden_ns - unsampled_ns);
		a->system_ns += b->recorded.system_ns - hidden_ns;
	}
	a->before = b->so_far;
	a->used_ns = a->unseen[UNSEEN_SYSTEM].ns = a->unseen[UNSEEN_MISSED].ns = 0;
	a->is_part = true;
}

/* Charges the whole periods in ns to a marker's row, with no samples. Returns how much that was. */
static uint64_t credit(struct profile *p, enum unseen kind, struct hidden_time time)
{
	const char *row = kind == UNSEEN_SYSTEM ? MARKER_SYSTEM : MARKER_UNSAMPLED;
	uint64_t ns = whole_periods(p, time.ns);
	if (!ns)
		return 0;
	struct cost cost = {.weight = ns};
	size_t tally = profile_add(p, profile_push(p, time.callers, profile_marker(p, row)),
				   profile_context(p, time.who), cost);
	timeline_add_unseen(p, kind, (struct tally_cost){(uint32_t)tally, cost});
	return ns;
}

/* Credits the unsampled time. Each thread and then each process gets the kernel time that is known
 * to be its own, and the rest goes to pid, which may be PROF_NONE. */
static void credit_all(struct recording *rec, const struct balance *b, uint64_t pid)
{
	struct profile *p = rec->profile;
	struct map named = {0};
	for (uint32_t i = 0; i < p->contexts.n; i++)
		if (p->contexts.at[i].program)
			*map_slot(&named, p->contexts.at[i].pid, 0) = i;
	uint64_t left_ns = b->hidden_ns;
	vec_each (h, rec->hidden) {
		uint64_t ns = credit(p, UNSEEN_SYSTEM,
				     (struct hidden_time){h->callers, h->who, MIN(h->ns, left_ns)});
		struct task_facts *facts = tasks_facts(&rec->tasks, h->who.pid);
		facts->hidden_before_ns = MIN(facts->hidden_before_ns + ns, facts->hidden_ns);
		left_ns -= ns;
	}
	for (size_t i = 0; pid == PROF_NONE && i < rec->tasks.facts.n; i++) {
		const struct task_facts *facts = &rec->tasks.facts.at[i];
		struct context who = {
			facts->key, PROF_NONE, PROF_NONE,
			.program = p->contexts.at[map_get(&named, facts->key, 0)].program};
		uint64_t ns = MIN(facts->hidden_ns - facts->hidden_before_ns, left_ns);
		left_ns -= credit(p, UNSEEN_SYSTEM, (struct hidden_time){0, who, ns});
	}
	struct context who = {pid, has_one_thread(rec) ? pid : PROF_NONE, PROF_NONE,
			      .program = p->contexts.at[map_get(&named, pid, 0)].program};
	credit(p, UNSEEN_SYSTEM, (struct hidden_time){0, who, left_ns});
	credit(p, UNSEEN_MISSED, (struct hidden_time){0, who, b->lost_ns + b->missing_ns});
	map_destroy(&named);
}

/* Adds the resource usage. Figures for single processes cover their whole lives, so they are left
 * out of a profile that covers only a part of the run. */
static void add_usage(struct recording *rec, ProfUsage whole, bool is_part)
{
	struct profile *p = rec->profile;
	whole.pid = is_part ? PROF_NONE : whole.pid;
	profile_add_usage(p, &whole, profile_process_name(p, whole.pid));
	vec_each (facts, rec->tasks.facts)
		if (facts->has_usage && whole.pid == PROF_NONE && !is_part)
			profile_add_usage(p, &facts->usage,
					  profile_process_name(p, facts->usage.pid));
}

void accounting_close(const struct accounting *a, const struct balance *b, struct recording *rec)
{
	struct profile *p = rec->profile;
	ProfUsage whole = b->usage;
	whole.pid = is_alone(rec) ? (uint64_t)rec->target->pid : PROF_NONE;
	if (shows_unsampled(p, b))
		credit_all(rec, b, whole.pid);
	add_usage(rec, whole, a->is_part);
	runtimes_name_code(rec, a->start_unix_ns);
	profile_finish(p);
}

void accounting_warn(const struct recording *rec)
{
	struct profile *p = rec->profile;
	bool empty = !p->main.weight && !p->arcs.n && !p->measures[MEASURE_WAIT].weight &&
		     !p->measures[MEASURE_ALLOCATIONS].weight && !rec->recipe->every_ns;
	profile_check_coverage(p);
	if (empty && (p->flags & PROF_WAS_PAUSED))
		profile_warn(p, "the profile is empty: the program turned profiling off");
	else if (empty && !p->warnings.n)
		profile_warn(p,
			     "the profile is empty: the %s used %.1f ms of CPU time, with a "
			     "sample due every %.1f ms%s",
			     rec->target->was_running ? "processes" : "command",
			     (double)profile_used_ns(p) / 1e6, (double)p->main.period / 1e6,
			     rec->target->was_running
				     ? ""
				     : ", and has no code built with -pg (--calls needs none)");
	if (p->lost[PROF_LOST_SAMPLES])
		profile_warn(p, "%" PRIu64 " samples were lost; try a lower rate with -F",
			     p->lost[PROF_LOST_SAMPLES]);
	if (rec->tasks.outliving && rec->target->has_usage && !rec->recipe->follow)
		profile_warn(p,
			     "%zu of the command's processes outlived it, and are recorded only "
			     "until it ended; --follow waits for them",
			     rec->tasks.outliving);
}
