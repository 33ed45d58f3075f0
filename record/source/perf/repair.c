/* While records are missing, a mapping is believed only if it is still there afterwards: other
 * samples are left unnamed rather than risk a wrong name. */
#include "record/source/perf/repair.h"

#include "util/progress.h"
#include "util/text.h"

void repair_destroy(struct repair *r)
{
	vec_each (s, r->processes_now)
		proc_maps_destroy(&s->maps);
	free(r->processes_now.at);
	map_destroy(&r->by_pid);
	*r = (struct repair){0};
}

void repair_plan(struct repair *r, const pid_list *processes, uint64_t from_ns)
{
	struct repair before = *r;
	if (before.until_ns && !from_ns)
		return;
	repair_destroy(r);
	r->until_ns = monotonic_ns();
	r->from_ns = before.from_ns ? MIN(before.from_ns, from_ns) : from_ns;
	vec_each (pid, *processes) {
		struct process_maps s = {.pid = *pid};
		struct proc_status status;
		if (!proc_status(*pid, &status) || !proc_maps_read(*pid, &s.maps))
			continue;
		memcpy(s.name, status.name, sizeof s.name);
		vec_push(r->processes_now, s);
		*map_slot(&r->by_pid, (uint64_t)*pid, 0) = (uint32_t)r->processes_now.n;
	}
}

static bool is_same(const struct proc_code *code, const struct mapping *map)
{
	if (code && code->host_path)
		return starts_with(code->host_path, map->module->path);
	return code && starts_with(code->path, map->module->path) &&
	       code->start - code->file_off == map->start - map->offset;
}

static void drop_unconfirmed(const struct repair *r, struct space *space)
{
	uint32_t found = map_get(&r->by_pid, prof_task_id(space->pid), 0);
	if (!found) {
		space_clear(space);
		return;
	}
	const struct proc_maps *maps = &r->processes_now.at[found - 1].maps;
	for (size_t i = space->mappings.n; i-- > 0;) {
		struct mapping map = space->mappings.at[i];
		if (!is_same(proc_maps_find(maps, map.start), &map))
			space_map(space, (struct mapping){.start = map.start, .end = map.end});
	}
}

void repair_doubt(struct repair *r, struct perf_tasks *t, uint64_t key)
{
	if (r->begun)
		drop_unconfirmed(r, perf_process(t, key)->space);
}

static void restore(const struct repair *r, struct perf_tasks *t, const struct process_maps *s,
		    uint64_t key)
{
	struct space *space = perf_process(t, key)->space;
	drop_unconfirmed(r, space);
	vec_each (code, s->maps.code)
		if (!space_find(space, code->start))
			perf_tasks_map(
				t, key,
				&(struct perf_file){.path = code->path, .inode = code->inode},
				(struct mapping){code->start, code->end, .offset = code->file_off});
	profile_name_process(t->profile, key, s->name);
	profile_name_thread(t->profile, key, s->name);
}

void repair_advance(struct repair *r, struct perf_tasks *t, const struct tasks *tasks,
		    uint64_t time_ns)
{
	if (!r->until_ns)
		return;
	if (r->from_ns && !r->begun && time_ns > r->from_ns) {
		r->begun = t->lossy = true;
		vec_each (process, t->processes)
			drop_unconfirmed(r, process->space);
	}
	if (time_ns < r->until_ns)
		return;
	vec_each (s, r->processes_now)
		restore(r, t, s, tasks_key(tasks, (uint64_t)s->pid, time_ns));
	repair_destroy(r);
}
