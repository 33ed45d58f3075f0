/* Taking the agents' notes. Whatever is read from their memory is copied first and checked after.
 */
#include "record/channel/channel.h"

#include <inttypes.h>
#include <unistd.h>

#include "record/process/proc.h"
#include "util/progress.h"

enum {
	PAUSE_CHECK_NS = 1000000,
	CHECK_EVERY_NS = 50000000,
	STACK_SLOTS_PER_CPU = 128,
	MAX_STACK_SLOTS = 2048
};

void channel_address(const struct channel *c, char *text, size_t size)
{
	const struct address *a = &c->memory.address;
	snprintf(text, size, "%" PRIu64 ":%" PRIu64 ":%" PRIu64, a->segment, a->token, a->door);
}

/* ---- Processes ---- */

size_t channel_image(struct channel *c, uint32_t id, uint32_t pid)
{
	uint32_t *slot = map_slot(&c->image_by_id, id, 0);
	if (!*slot) {
		size_t index = c->spare.n ? c->spare.at[--c->spare.n] : c->images.n;
		*vec_reach(c->images, index) = (struct image){pid, id, .key = PROF_NONE};
		vec_push(c->running, index);
		*slot = (uint32_t)index + 1;
	}
	return *slot - 1;
}

uint64_t channel_process_key(struct channel *c, size_t index)
{
	struct image *image = &c->images.at[index];
	struct tasks *tasks = &c->rec->tasks;
	if (image->key == PROF_NONE && tasks_known_at(tasks, image->began_ns))
		image->key = tasks_key(tasks, image->pid, image->began_ns);
	return image->key;
}

uint64_t channel_thread_key(struct channel *c, size_t image, uint32_t tid, uint64_t time_ns)
{
	const struct tasks *tasks = &c->rec->tasks;
	if (tid == c->images.at[image].pid)
		return channel_process_key(c, image);
	return tasks_known_at(tasks, time_ns) ? tasks_key(tasks, tid, time_ns) : PROF_NONE;
}

void channel_name_thread(struct channel *c, uint64_t key, const char name[TASK_NAME_BYTES])
{
	char text[TASK_NAME_BYTES + 1] = "";
	profile_name_thread(c->rec->profile, key, memcpy(text, name, TASK_NAME_BYTES));
}

bool channel_context(struct channel *c, const struct held_note *held, context_id *context)
{
	struct profile *p = c->rec->profile;
	const struct thread_note *note = held->note;
	const struct image *image = &c->images.at[held->image];
	struct context who = {channel_process_key(c, held->image),
			      channel_thread_key(c, held->image, note->tid, held->head.time_ns),
			      PROF_NONE, .program = image->program};
	if (who.pid == PROF_NONE || who.tid == PROF_NONE)
		return false;
	if (note->retired || !*profile_thread_name(p, who.tid))
		channel_name_thread(c, who.tid, note->name);
	if (!*profile_process_name(p, who.pid))
		profile_name_process(p, who.pid, image->name);
	*context = profile_context(p, who);
	return true;
}

static bool take_process(struct source *s, const struct held_note *held)
{
	struct channel *c = (struct channel *)s;
	const struct note *head = &held->head;
	struct process_note note = *(const struct process_note *)held->note;
	struct tasks *tasks = &c->rec->tasks;
	struct image *image = &c->images.at[held->image];
	note.pid_namespace[NAMESPACE_BYTES - 1] = '\0';
	uint32_t namespace = strings_number(&c->namespaces, note.pid_namespace);
	image->checkable = namespace == 0 && *note.pid_namespace;
	image->began_ns = image->process_began_ns = head->time_ns;
	memcpy(image->name, note.name, TASK_NAME_BYTES);
	image->last_stubs = note.last_stubs;
	image->parent = note.parent;
	uint32_t parent = map_get(&c->image_by_id, note.parent, 0);
	image->program = parent ? c->images.at[parent - 1].program : NULL;

	uint32_t *latest = map_slot(&c->image_by_pid, head->pid, namespace);
	struct image *before =
		*latest && *latest != held->image + 1 ? &c->images.at[*latest - 1] : NULL;
	*latest = (uint32_t)held->image + 1;
	bool execed = before && !note.forked && !before->exiting && !before->ended;
	if (before)
		before->ended |= *note.pid_namespace;
	if (execed)
		image->process_began_ns = before->process_began_ns;
	if (!tasks->births_told) {
		image->key = execed ? before->key : tasks_born(tasks, head->pid, head->time_ns);
		profile_name_process(c->rec->profile, image->key, image->name);
	}
	if (c->rec->profile->flags & PROF_WAS_PAUSED)
		tasks_add_pause(tasks, (struct pause){head->pid, head->time_ns, false});
	return false;
}

/* CPU time that is used in a pause is in no sample, and must not be shown as missing. */
static void settle_pause(struct channel *c, struct image *image, struct cpu_time used)
{
	struct cpu_time *sum = &c->rec->tasks.paused_time, *last = &image->paused_at;
	used = (struct cpu_time){MAX(used.all_ns, last->all_ns),
				 MAX(used.system_ns, last->system_ns)};
	sum->all_ns += image->paused ? used.all_ns - last->all_ns : 0;
	sum->system_ns += image->paused ? used.system_ns - last->system_ns : 0;
	*last = used;
}

static struct cpu_time cpu_time_of(const struct rusage *usage)
{
	ProfUsage u = usage_from_rusage(0, 0, usage);
	return (struct cpu_time){usage_cpu_ns(&u), u.value[PROF_SYSTEM_NS]};
}

static bool take_pause(struct source *s, const struct held_note *held)
{
	struct channel *c = (struct channel *)s;
	const struct note *head = &held->head;
	struct pause_note note = *(const struct pause_note *)held->note;
	struct image *image = &c->images.at[held->image];
	settle_pause(c, image, cpu_time_of(&note.usage));
	image->paused = head->kind == NOTE_PAUSE;
	tasks_add_pause(&c->rec->tasks, (struct pause){head->pid, head->time_ns, image->paused});
	profile_mark(c->rec->profile, image->paused ? PROF_WAS_PAUSED : 0);
	c->source.look_at_ns = c->rec->recipe->waits ? 0 : UINT64_MAX;
	return false;
}

/* Brings the time used in pauses up to date. For a process that was killed or called exec during a
 * pause, it cannot be known. */
static void settle_open_pauses(struct channel *c)
{
	vec_each (image, c->images) {
		struct proc_status now;
		if (!image->paused)
			continue;
		if (image->checkable && !image->ended && proc_account((pid_t)image->pid, &now)) {
			const uint64_t *own = now.own.value;
			settle_pause(c, image,
				     (struct cpu_time){own[PROC_USER_NS] + own[PROC_SYSTEM_NS],
						       own[PROC_SYSTEM_NS]});
		} else if (image->ended || !image->checkable) {
			c->rec->tasks.paused_time_unknown = true;
			image->paused = !image->ended;
		}
	}
}

static bool take_exit(struct source *s, const struct held_note *held)
{
	struct channel *c = (struct channel *)s;
	const struct note *head = &held->head;
	struct exit_note note = *(const struct exit_note *)held->note;
	struct image *image = &c->images.at[held->image];
	if (image->exiting)
		return false;
	image->exiting = true;
	settle_pause(c, image, cpu_time_of(&note.usage));
	image->paused = false;
	image->usage =
		usage_from_rusage(head->pid, head->time_ns - image->process_began_ns, &note.usage);
	uint64_t used_ns = usage_cpu_ns(&image->usage);
	c->untimed_ns += used_ns - MIN(note.timed_ns, used_ns);
	c->timed_ns += note.timed_ns;
	c->sampled_ns += note.sampled_ns;
	return false;
}

static void notice_ends(struct channel *c)
{
	vec_each (index, c->running) {
		struct image *image = &c->images.at[*index];
		image->ended |= image->checkable && proc_is_gone((pid_t)image->pid);
	}
	vec_keep(index, c->running, !c->images.at[*index].ended);
}

/* ---- Modules ---- */

void channel_add_module(struct channel *c, const struct note *head, uint32_t id, struct mapping map)
{
	vec_push(c->modules, (struct announced){id, head->process, map, head->time_ns});
	*map_slot(&c->module_by_id, id, 0) = (uint32_t)c->modules.n;
}

bool channel_read_module(const struct held_note *held, struct module_note *note)
{
	*note = *(const struct module_note *)held->note;
	note->path[sizeof note->path - 1] = '\0';
	/* The kernel, and so the perf clock, knows a file by its real path. */
	char *real = note->flags & MODULE_PATH_AS_GIVEN ? realpath(note->path, NULL) : NULL;
	bool resolved = real;
	if (real)
		snprintf(note->path, sizeof note->path, "%s", real);
	free(real);
	return resolved;
}

static bool take_module(struct source *s, const struct held_note *held)
{
	struct channel *c = (struct channel *)s;
	struct profile *p = c->rec->profile;
	struct module_note note;
	channel_read_module(held, &note);
	if (note.start >= note.end)
		return false;
	struct image *image = &c->images.at[held->image];
	struct perf_file file = {note.path,
				 .id.build_id_size = MIN(note.build_id_size, PROF_BUILD_ID_MAX)};
	memcpy(file.id.build_id, note.build_id, file.id.build_id_size);
	struct mapping map = {note.start, note.end, note.start - note.bias, true,
			      files_module(&c->rec->files, image->checkable ? (pid_t)image->pid : 0,
					   &file, note.start, note.end)};
	if (!map.module)
		map.module = module_get(&p->catalog, note.path, &file.id);
	channel_add_module(c, &held->head, note.id, map);
	for (uint32_t flag = MODULE_IS_PROGRAM; flag <= MODULE_IS_NEW; flag <<= 1)
		*map_slot(&c->announcements, map.module->id, flag) += (note.flags & flag) != 0;
	bool is_program = note.flags & MODULE_IS_PROGRAM;
	if (is_program)
		image->program = map.module->path;
	if (is_program && !p->catalog.program && !c->rec->tasks.births_told) {
		profile_set_program(p, map.module);
		profile_mapped_site(p, &map, note.start);
	}
	return false;
}

const struct mapping *channel_module(const struct channel *c, uint32_t id)
{
	uint32_t found = map_get(&c->module_by_id, id, 0);
	return found ? &c->modules.at[found - 1].map : NULL;
}

/* ---- The source ---- */

void channel_subscribe(struct channel *c, enum note_kind kind, size_t least_bytes, struct source *s,
		       note_taker *take)
{
	c->subscriptions[kind] = (struct subscription){s, take, least_bytes};
}

static void take_note(struct channel *c, struct held_note *held)
{
	held->image = channel_image(c, held->head.process, held->head.pid);
	const struct subscription *to = &c->subscriptions[held->head.kind];
	if (to->take && held->head.size >= to->least_bytes && !to->take(to->source, held))
		memory_free_note(&c->memory, held);
}

void channel_take_notes(struct channel *c)
{
	VEC(struct held_note) newest_first = {0};
	struct held_note held = {.head.next = atomic_exchange(&c->memory.control->notes, 0)};
	/* A process could keep the list from ever ending. */
	while (newest_first.n < c->memory.pool_bytes >> MIN_NOTE_ORDER &&
	       memory_take_note(&c->memory, held.head.next, &held))
		vec_push(newest_first, held);
	while (newest_first.n > 0)
		take_note(c, &newest_first.at[--newest_first.n]);
	free(newest_first.at);
}

/* A process that is found to have ended has posted all its notes, so the notes are taken again
 * after looking for ends. */
static void update(struct source *s)
{
	struct channel *c = (struct channel *)s;
	channel_take_notes(c);
	uint64_t began_ns = monotonic_ns();
	notice_ends(c);
	c->check_at_ns = next_look_ns(began_ns, CHECK_EVERY_NS);
	channel_take_notes(c);
	settle_open_pauses(c);
}

/* With --wall the notes are read often once a program has paused, as waits are charged when they
 * are seen and must stop with the pause. */
static void look(struct source *s)
{
	channel_take_notes((struct channel *)s);
	s->look_at_ns = monotonic_ns() + PAUSE_CHECK_NS;
}

static void drain(struct source *s)
{
	struct channel *c = (struct channel *)s;
	memory_tend(&c->memory);
	if (monotonic_ns() > c->check_at_ns)
		update(s);
	else
		channel_take_notes(c);
	for (int kind = PROF_LOST_SAMPLES; kind <= PROF_LOST_CALLS; kind++)
		profile_lose(c->rec->profile, kind,
			     atomic_exchange(&c->memory.control->lost[kind], 0));
}

static bool is_kept_image(void *channel, uint64_t key, uint32_t *index)
{
	(void)key;
	return ((struct channel *)channel)->images.at[*index - 1].id;
}

struct image *channel_find_image(const struct channel *c, uint32_t id)
{
	uint32_t found = map_get(&c->image_by_id, id, 0);
	return found ? &c->images.at[found - 1] : NULL;
}

/* Forgets old images. One is kept for a period after its end, and for as long as any that was
 * forked from it, which uses its modules. */
static void renew(struct source *s)
{
	struct channel *c = (struct channel *)s;
	vec_each (image, c->images)
		for (struct image *at = image->ended_before ? NULL : image; at && !at->needed;
		     at = channel_find_image(c, at->parent))
			at->needed = true;
	vec_each (image, c->images) {
		if (image->id && !image->needed) {
			*image = (struct image){.ended = true};
			vec_push(c->spare, (size_t)(image - c->images.at));
		}
		image->ended_before = image->ended;
		image->needed = false;
	}
	map_keep(&c->image_by_id, is_kept_image, c);
	map_keep(&c->image_by_pid, is_kept_image, c);
	vec_keep_indexed(m, c->modules, &c->module_by_id, m->id, channel_find_image(c, m->by));
	c->untimed_ns = c->timed_ns = c->sampled_ns = 0;
}

/* Hands over the usage of each process that exited. By now all births are known, and so are the
 * processes' keys. */
static void explain(struct source *s, uint64_t missing_ns)
{
	(void)missing_ns;
	struct channel *c = (struct channel *)s;
	struct tasks *tasks = &c->rec->tasks;
	size_t outliving = 0;
	for (size_t i = 0; i < c->images.n; i++) {
		struct image *image = &c->images.at[i];
		outliving += image->checkable && !image->exiting && !image->ended;
		if (!image->exiting)
			continue;
		image->usage.pid = channel_process_key(c, i);
		struct task_facts *facts = tasks_facts(tasks, image->usage.pid);
		facts->usage = image->usage;
		facts->has_usage = true;
	}
	tasks->outliving = MAX(tasks->outliving, outliving);
}

static void destroy(struct source *s)
{
	struct channel *c = (struct channel *)s;
	memory_destroy(&c->memory);
	free_all(c->images.at, c->running.at, c->spare.at, c->modules.at);
	maps_destroy(&c->image_by_id, &c->image_by_pid, &c->module_by_id, &c->announcements);
	strings_destroy(&c->namespaces);
	free(c);
}

/* Every process maps all the slots, and those with stacks are large. So there are only enough of
 * those for about half a second. */
static uint32_t count_slots(uint32_t stack_bytes)
{
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	return stack_bytes ? (uint32_t)MIN(STACK_SLOTS_PER_CPU * MAX(cpus, 2), MAX_STACK_SLOTS)
			   : MAX_SLOTS;
}

struct source *channel_create(struct recording *rec, struct error *e)
{
	static const struct source_kind kind = {
		drain, look, update, renew, update, explain, .destroy = destroy};
	if (rec->target->was_running)
		return NULL;
	bool slots = !rec->profile->clock; /* the agents are to sample, as the kernel will not */
	struct channel *c = mem_zero(1, sizeof *c);
	c->rec = rec;
	c->stack_bytes = slots ? (uint32_t)rec->recipe->stack_bytes : 0;
	c->slots = slots ? count_slots(c->stack_bytes) : 0;
	c->slot_bytes = sizeof(struct sample) +
			(c->stack_bytes ? sizeof(struct sample_stack) + c->stack_bytes : 0);
	if (!memory_create(&c->memory, (size_t)c->slots * c->slot_bytes, e)) {
		free(c);
		return NULL;
	}
	c->source = (struct source){&kind, .fd = c->memory.door, .look_at_ns = UINT64_MAX};
	c->memory.control->stack_bytes = c->stack_bytes;
	c->memory.control->slots = c->slots;
	c->memory.control->slot_bytes = c->slot_bytes;
	char own[NAMESPACE_BYTES] = "";
	if (readlink(PID_NAMESPACE_LINK, own, sizeof own - 1) < 0)
		*own = '\0';
	strings_add(&c->namespaces, own);
	struct source *s = &c->source;
	channel_subscribe(c, NOTE_PROCESS, sizeof(struct process_note), s, take_process);
	channel_subscribe(c, NOTE_MODULE, sizeof(struct module_note), s, take_module);
	channel_subscribe(c, NOTE_PAUSE, sizeof(struct pause_note), s, take_pause);
	channel_subscribe(c, NOTE_RESUME, sizeof(struct pause_note), s, take_pause);
	channel_subscribe(c, NOTE_EXIT, sizeof(struct exit_note), s, take_exit);
	rec->channel = c;
	return s;
}
