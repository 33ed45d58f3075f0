/* What a recording gains at its end. */
#include "record/books.h"

#include <inttypes.h>

#include "read/jit/jit.h"
#include "record/code.h"
#include "record/shared.h"

/* wait4's figures cover the command and every descendant that was waited for. */
static ProfUsage whole_usage(const struct scene *scene)
{
	const struct target *t = scene->target;
	uint64_t pid = (uint64_t)t->pid;
	bool alone = true;
	vec_each (facts, scene->tasks.facts)
		alone &= !facts->has_usage || facts->usage.pid == pid;
	vec_each (c, scene->profile->contexts)
		alone &= c->pid == pid || c->pid == PROF_NONE;
	return usage_from_rusage(alone ? pid : PROF_NONE, t->end_ns - t->start_ns, &t->usage);
}

/* This time is from accounting, so it rests on no samples. */
static void credit(struct profile *p, const char *row, uint64_t pid, uint64_t ns)
{
	uint64_t periods = ns / p->period;
	if (periods)
		profile_add(p, profile_push(p, 0, profile_marker(p, row)),
			    profile_context(p, (struct context){pid, pid, PROF_NONE, NULL}),
			    (struct cost){.weight = periods * p->period});
}

/* No clock sees a process being built or torn down, and perf may not show the kernel at all. */
uint64_t books_balance(struct scene *scene)
{
	struct profile *p = scene->profile;
	ProfUsage whole = whole_usage(scene);
	uint64_t system_ns = whole.value[PROF_SYSTEM_NS];
	uint64_t used_ns = whole.value[PROF_USER_NS] + system_ns;
	if (p->weight >= used_ns || (p->flags & PROF_WAS_PAUSED))
		return 0;
	uint64_t rest_ns = used_ns - p->weight;
	uint64_t lost_ns = MIN(rest_ns, p->lost[PROF_LOST_SAMPLES] * p->period);
	uint64_t hidden_ns = MIN(rest_ns - lost_ns, system_ns);
	uint64_t missing_ns = rest_ns - lost_ns - hidden_ns;
	if (missing_ns < used_ns / 32 + 5 * p->period)
		missing_ns = 0;
	if (p->weight) {
		credit(p, MARKER_SYSTEM, whole.pid, hidden_ns);
		credit(p, MARKER_UNSAMPLED, whole.pid, lost_ns + missing_ns);
	}
	return missing_ns;
}

static void add_usage(struct scene *scene)
{
	struct profile *p = scene->profile;
	ProfUsage whole = whole_usage(scene);
	profile_add_usage(p, &whole, profile_process_name(p, whole.pid));
	vec_each (facts, scene->tasks.facts)
		if (facts->has_usage && whole.pid == PROF_NONE)
			profile_add_usage(p, &facts->usage,
					  profile_process_name(p, facts->usage.pid));
}

static void name_generated_code(struct scene *scene, uint64_t start_unix_ns)
{
	struct profile *p = scene->profile;
	for (size_t i = 0; i < p->catalog.modules.n; i++) {
		uint64_t key = p->catalog.modules.at[i]->pid, pid = prof_task_id(key);
		/* Side files go by pid, so those that are there now are its last owner's. */
		if (p->catalog.modules.at[i]->kind != MODULE_ANONYMOUS || key == PROF_NONE ||
		    key != tasks_key(&scene->tasks, pid, UINT64_MAX))
			continue;
		/* Where no mapping tells where a dump is: node's is where it ran. */
		char here[48];
		snprintf(here, sizeof here, "jit-%" PRIu64 ".dump", pid);
		const char *dump = tasks_facts(&scene->tasks, key)->jit_dump;
		jit_find_side_files(p, key, dump ? dump : here, start_unix_ns);
	}
	jit_apply(p, NULL, 0);
}

void books_close(struct scene *scene, uint64_t start_unix_ns)
{
	struct profile *p = scene->profile;
	add_usage(scene);
	const struct target *t = scene->target;
	profile_set_fact(p, PROF_FACT_END,
			 (uint64_t)(t->killed_by ? PROF_END_SIGNAL | t->killed_by : t->status));
	name_generated_code(scene, start_unix_ns);
	profile_finish(p);
	code_describe(p);
	if (!p->weight && !p->arcs.n && (p->flags & PROF_WAS_PAUSED))
		profile_warn(p, "the profile is empty: the program turned profiling off");
	else if (!p->weight && !p->arcs.n && !p->warnings.n)
		profile_warn(
			p,
			"the profile is empty: the command used %.1f ms of CPU time, with a "
			"sample due every %.1f ms, and has no code built with -p (--calls needs none)",
			(double)profile_used_ns(p) / 1e6, (double)p->period / 1e6);
	profile_check_coverage(p);
	if (p->lost[PROF_LOST_SAMPLES])
		profile_warn(p, "%" PRIu64 " samples were lost; try a lower rate with -F",
			     p->lost[PROF_LOST_SAMPLES]);
	if (scene->tasks.outliving)
		profile_warn(p,
			     "%zu of the command's processes outlived it, and are recorded only "
			     "until it ended",
			     scene->tasks.outliving);
}
