/* The lives, pauses and usage of a recording's tasks. */
#include "record/tasks.h"

void tasks_destroy(struct tasks *t)
{
	free(t->births.at);
	free(t->pauses.at);
	free(t->facts.at);
	map_destroy(&t->latest_birth);
	map_destroy(&t->paused);
	map_destroy(&t->facts_by_key);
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

struct task_facts *tasks_facts(struct tasks *t, uint64_t key)
{
	uint32_t *slot = map_slot(&t->facts_by_key, key, 0);
	if (!*slot) {
		vec_push(t->facts, (struct task_facts){0});
		*slot = (uint32_t)t->facts.n;
	}
	return &t->facts.at[*slot - 1];
}

void tasks_add_pause(struct tasks *t, struct pause pause)
{
	if (t->pauses_taken == t->pauses.n)
		t->pauses_taken = t->pauses.n = 0;
	/* Only samples from the kernel go on during a pause. */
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
