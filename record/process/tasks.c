/* The lives, pauses and usage of a recording's tasks. */
#include "record/process/tasks.h"

#include <unistd.h>

#include "record/process/proc.h"

static void drop_facts(const struct task_facts *facts)
{
	if (facts->tmp_fd)
		close(facts->tmp_fd);
}

void tasks_destroy(struct tasks *t)
{
	vec_each (facts, t->facts)
		drop_facts(facts);
	free_all(t->births.at, t->pauses.at, t->facts.at);
	maps_destroy(&t->latest_birth, &t->paused, &t->paused_now, &t->facts_by_key, &t->ended,
		     &t->ended_before);
}

uint64_t tasks_born(struct tasks *t, uint64_t id, uint64_t time_ns)
{
	uint32_t *latest = map_slot(&t->latest_birth, id, 0);
	struct birth birth = {time_ns, *latest ? t->births.at[*latest - 1].life + 1 : 0, *latest};
	vec_push(t->births, birth);
	*latest = (uint32_t)t->births.n;
	return prof_task_key(id, birth.life);
}

uint64_t tasks_key(const struct tasks *t, uint64_t id, uint64_t time_ns)
{
	uint32_t at = map_get(&t->latest_birth, id, 0);
	while (at && t->births.at[at - 1].time_ns > time_ns)
		at = t->births.at[at - 1].earlier;
	return prof_task_key(id, at ? t->births.at[at - 1].life : 0);
}

bool tasks_known_at(const struct tasks *t, uint64_t time_ns)
{
	return !t->births_told || time_ns <= t->told_until_ns;
}

bool tasks_has_birth(const struct tasks *t, uint64_t id)
{
	return map_get(&t->latest_birth, id, 0);
}

bool tasks_stays(void *tasks, uint64_t key, uint32_t *value)
{
	(void)value;
	struct tasks *t = tasks;
	uint64_t id = prof_task_id(key);
	bool superseded = key != id && key != tasks_key(t, id, UINT64_MAX);
	if (!superseded && !proc_is_gone((pid_t)id))
		return true;
	*map_slot(&t->ended, key, 0) = 1;
	return !map_get(&t->ended_before, key, 0);
}

struct sweep {
	struct tasks *tasks;
	birth_list births;
};

static bool keep_birth(void *sweep, uint64_t id, uint32_t *latest)
{
	struct sweep *s = sweep;
	if (!tasks_stays(s->tasks, id, NULL))
		return false;
	struct birth birth = s->tasks->births.at[*latest - 1];
	vec_push(s->births, (struct birth){0, birth.life, 0});
	*latest = (uint32_t)s->births.n;
	return true;
}

void tasks_sweep(struct tasks *t)
{
	size_t kept = 0;
	map_destroy(&t->facts_by_key);
	vec_each (facts, t->facts) {
		if (!tasks_stays(t, facts->key, NULL)) {
			drop_facts(facts);
			continue;
		}
		facts->has_usage = false;
		t->facts.at[kept++] = *facts;
		*map_slot(&t->facts_by_key, facts->key, 0) = (uint32_t)kept;
	}
	t->facts.n = kept;
	map_keep(&t->paused, tasks_stays, t);
	map_keep(&t->paused_now, tasks_stays, t);
	struct sweep s = {.tasks = t};
	map_keep(&t->latest_birth, keep_birth, &s);
	free(t->births.at);
	t->births = s.births;
	map_destroy(&t->ended_before);
	t->ended_before = t->ended;
	t->ended = (struct map){0};
	t->paused_time = (struct cpu_time){0};
	t->paused_time_unknown = false;
}

struct task_facts *tasks_facts(struct tasks *t, uint64_t key)
{
	return vec_item_for(t->facts, &t->facts_by_key, key, 0, (struct task_facts){.key = key});
}

void tasks_add_pause(struct tasks *t, struct pause pause)
{
	*map_slot(&t->paused_now, pause.pid, 0) = pause.paused;
	if (t->pauses_taken == t->pauses.n)
		t->pauses_taken = t->pauses.n = 0;
	/* An agent stops its own sampling in a pause, so only the kernel's samples need this
	 * history. */
	if (t->births_told)
		vec_push(t->pauses, pause);
}

bool tasks_is_paused(struct tasks *t, uint64_t pid, uint64_t time_ns)
{
	for (; t->pauses_taken < t->pauses.n; t->pauses_taken++) {
		const struct pause *next = &t->pauses.at[t->pauses_taken];
		if (next->time_ns > time_ns)
			break;
		*map_slot(&t->paused, tasks_key(t, next->pid, next->time_ns), 0) = next->paused;
	}
	return map_get(&t->paused, pid, 0);
}

bool tasks_is_paused_now(const struct tasks *t, uint64_t id)
{
	return map_get(&t->paused_now, id, 0);
}
