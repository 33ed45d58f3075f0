/* From an agent's sample to a place in the profile. */
#include "record/channel/samples.h"

#include "core/stacks.h"
#include "util/progress.h"

enum { MAPS_TRUSTED_NS = 250000000 };

static struct recent_maps *maps_of(struct sample_reader *r, size_t image)
{
	struct recent_maps *m = &r->recent[image % RECENT_MAPS];
	if (m->image != image + 1) {
		proc_maps_destroy(&m->maps);
		m->image = image + 1;
		m->read_ns = m->met.n = 0;
	}
	return m;
}

static bool mapping_of(struct sample_reader *r, pid_t pid, const struct proc_code *code,
		       struct mapping *map)
{
	if (code)
		*map = files_mapping(&r->channel->rec->files, pid, code);
	return code && map->module;
}

/* Reads the process's maps afresh, and drops each remembered mapping that is no longer there. */
static void read_maps(struct sample_reader *r, struct recent_maps *m, pid_t pid)
{
	struct proc_maps fresh = {0};
	m->read_ns = monotonic_ns();
	if (!proc_maps_read(pid, &fresh))
		return;
	proc_maps_destroy(&m->maps);
	m->maps = fresh;
	vec_keep(map, m->met, mapping_of(r, pid, proc_maps_find(&fresh, map->start), map));
}

static void look_for_code(struct sample_reader *r, size_t index, const struct sample *s)
{
	const struct image *image = &r->channel->images.at[index];
	struct recent_maps *m = maps_of(r, index);
	bool missed = !proc_maps_find(&m->maps, s->pc) && m->read_ns < s->time_ns;
	if (image->checkable && !image->ended &&
	    (missed || m->read_ns + MAPS_TRUSTED_NS < s->time_ns))
		read_maps(r, m, (pid_t)image->pid);
	if (vec_find(map, m->met, s->pc >= map->start && s->pc < map->end))
		return;
	struct mapping map;
	if (mapping_of(r, (pid_t)image->pid, proc_maps_find(&m->maps, s->pc), &map))
		vec_push(m->met, map);
}

static void map_module(struct sample_reader *r, struct space *space, uint32_t id)
{
	const struct mapping *map = channel_module(r->channel, id);
	if (map)
		space_map(space, *map);
}

static stack_id unwind_sample(struct sample_reader *r, struct space *space, const struct sample *s,
			      const struct sample_stack *stack)
{
	uint32_t nmodules = stack->nmodules, room = r->stack_bytes;
	for (uint32_t i = 0; i < MIN(nmodules, SAMPLE_MODULES); i++)
		map_module(r, space, stack->modules[i]);
	uint64_t size = stack->size, outer_size = stack->outer_size;
	struct snapshot snap = {.machine = OWN_MACHINE, .pc = s->pc, .known = stack->known};
	snap.stack = stack->bytes;
	snap.stack_size = MIN(size, room);
	snap.outer = (struct stack_copy){stack->bytes + snap.stack_size, stack->outer_addr,
					 MIN(outer_size, room - snap.stack_size)};
	memcpy(snap.regs, stack->regs, sizeof snap.regs);
	return profile_unwind(r->channel->rec->profile, space, &snap, s->time_ns);
}

/* The address space is built for this one sample, from the modules that the agent saw at the
 * time. */
static stack_id stack_of(struct sample_reader *r, size_t image, uint64_t pid,
			 const struct sample *s, const struct sample_stack *stack)
{
	struct profile *p = r->channel->rec->profile;
	if (!s->pc)
		return recording_marker(r->channel->rec, MARKER_UNSAMPLED);
	if (!s->module)
		look_for_code(r, image, s);
	struct space space = {&p->catalog, .pid = pid};
	const struct recent_maps *m = maps_of(r, image);
	vec_each (map, m->met)
		space_map(&space, *map);
	map_module(r, &space, s->module);
	stack_id result = r->stack_bytes
				  ? unwind_sample(r, &space, s, stack)
				  : profile_push(p, 0, profile_site(p, &space, s->pc, s->time_ns));
	space_clear(&space);
	return result;
}

struct charge sample_locate(struct sample_reader *r, const struct sample *s,
			    const struct sample_stack *stack)
{
	struct channel *c = r->channel;
	size_t image = channel_image(c, s->process, s->pid);
	struct context who = {
		channel_process_key(c, image), channel_thread_key(c, image, s->tid, s->time_ns),
		s->cpu == UINT32_MAX ? PROF_NONE : s->cpu, .program = c->images.at[image].program};
	struct charge at = {.stack = stack_of(r, image, who.pid, s, stack), .time_ns = s->time_ns};
	channel_name_thread(c, who.tid, s->name);
	at.context = profile_context(c->rec->profile, who);
	return at;
}

stack_id sample_stack(struct sample_reader *r, const struct sample *s,
		      const struct sample_stack *stack)
{
	size_t image = channel_image(r->channel, s->process, s->pid);
	return stack_of(r, image, channel_process_key(r->channel, image), s, stack);
}

void sample_reader_clear(struct sample_reader *r)
{
	for (struct recent_maps *m = r->recent; m < r->recent + RECENT_MAPS; m++) {
		proc_maps_destroy(&m->maps);
		free(m->met.at);
		*m = (struct recent_maps){0};
	}
}
