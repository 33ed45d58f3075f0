/* Patching, as a source: answers the agents that wait for a patch, and takes their counts. */
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/patch/patch.h"

enum { PULSE_NS = 50000000 };

struct patching {
	struct source source;
	struct listener listener;
	struct channel *channel;
	struct plans plans;
	struct blocks blocks;
	pthread_t porter;
	_Atomic bool stopping;
	bool has_porter;
};

static void wake(void *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, 1, NULL, NULL, 0);
}

/* Turns the agents' bell into a descriptor, and shows them that we are alive while we plan. */
static void *be_porter(void *patching)
{
	struct patching *p = patching;
	struct control *c = p->channel->memory.control;
	for (uint32_t heard = 0; !p->stopping; c->pulse++) {
		c->closed = false;
		syscall(SYS_futex, &c->bell, FUTEX_WAIT, heard, &(struct timespec){0, PULSE_NS},
			NULL, 0);
		uint32_t rung = c->bell;
		if (rung != heard)
			eventfd_write(p->source.fd, 1);
		heard = rung;
	}
	c->closed = true;
	return NULL;
}

static void dismiss_porter(struct patching *p)
{
	if (!p->has_porter)
		return;
	p->stopping = true;
	p->channel->memory.control->bell++;
	wake(&p->channel->memory.control->bell);
	pthread_join(p->porter, NULL);
	p->has_porter = false;
}

static struct module_plan *plan_of(struct patching *p, uint32_t module)
{
	const struct mapping *map = channel_module(p->channel, module);
	if (!map || map->module->kind != MODULE_FILE)
		return NULL;
	/* So that it keeps its address in the profile. */
	module_note_bias(map->module, map->start - map->offset);
	return plans_get(&p->plans, map->module);
}

/* The note is the agent's to free. */
static void answer(struct patching *p, struct want_note *note)
{
	const struct module_plan *plan = plan_of(p, note->module);
	note->patch = plan ? plan->link : 0;
	note->answered = true;
	wake(&note->answered);
	/* The agent need not wait for this, but the file may not be there for long. */
	if (plan && plan->patch)
		namelist_load(plan->module);
}

static void take_stubs(struct patching *p, const struct note *head, struct stubs_note note)
{
	struct module_plan *plan = plan_of(p, note.module);
	if (plan && note.outcome != PATCH_PLACED)
		plan_report(&p->plans, plan, note.outcome);
	if (!plan || !plan->patch || note.outcome != PATCH_PLACED)
		return;
	struct mapping map = {note.start, note.end, 0, true, plan->stubs};
	channel_add_module(p->channel, head, note.id, map);
	scene_add_code(p->channel->scene, map, head->time_ns);
	if (!note.takes_counters)
		return;
	blocks_add_tenancy(&p->blocks, note.earlier,
			   (struct tenancy){plan, note.id, .first_counter = note.first_counter});
	size_t image = channel_image(p->channel, head->process, head->pid);
	p->channel->images.at[image].last_stubs = note.id;
}

static void take_note(struct listener *listener, const struct held_note *held)
{
	struct patching *p =
		(struct patching *)((char *)listener - offsetof(struct patching, listener));
	if (held->head.kind == NOTE_WANT) {
		answer(p, held->note);
	} else if (held->head.kind == NOTE_CALLS) {
		blocks_add(&p->blocks, held);
	} else {
		take_stubs(p, &held->head, *(const struct stubs_note *)held->note);
		memory_free_note(&p->channel->memory, held);
	}
}

static void tend(struct patching *p, bool all)
{
	eventfd_read(p->source.fd, &(eventfd_t){0});
	blocks_check(&p->blocks);
	channel_take_notes(p->channel);
	blocks_read(&p->blocks, all);
}

static void drain(struct source *s)
{
	tend((struct patching *)s, false);
}

static void update(struct source *s)
{
	tend((struct patching *)s, true);
}

static void renew(struct source *s)
{
	struct patching *p = (struct patching *)s;
	blocks_sweep_tenancies(&p->blocks);
	scene_forget_code(p->channel->scene);
	vec_each (m, p->channel->modules)
		if (m->map.module->kind == MODULE_NAMED)
			scene_add_code(p->channel->scene, m->map, m->time_ns);
	vec_each (plan, p->plans.by_module) {
		if (*plan) {
			free((*plan)->sites);
			(*plan)->sites = NULL;
		}
	}
}

static void stop(struct source *s)
{
	dismiss_porter((struct patching *)s);
	update(s);
}

static void explain(struct source *s, uint64_t missing_ns)
{
	(void)missing_ns;
	struct patching *p = (struct patching *)s;
	plans_explain(&p->plans);
	uint32_t threads = p->channel->memory.control->uncounted_threads;
	if (threads)
		profile_warn(p->channel->scene->profile,
			     "the calls of %u threads were not counted, for want of memory",
			     threads);
}

static void destroy(struct source *s)
{
	struct patching *p = (struct patching *)s;
	dismiss_porter(p);
	p->channel->listener = NULL;
	blocks_destroy(&p->blocks);
	plans_destroy(&p->plans);
	if (s->fd >= 0)
		close(s->fd);
	free(p);
}

struct source *patching_create(struct scene *scene, struct channel *channel, struct error *e)
{
	static const struct source_kind kind = {drain, NULL, update, renew, stop, explain, destroy};
	struct patching *p = mem_zero(1, sizeof *p);
	p->source = (struct source){&kind, .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
	p->listener.take = take_note;
	p->channel = p->blocks.channel = channel;
	plans_begin(&p->plans, channel);
	channel->listener = &p->listener;
	channel->memory.control->calls = scene->recipe->counting.calls;
	int cause = p->source.fd < 0 ? errno : pthread_create(&p->porter, NULL, be_porter, p);
	p->has_porter = !cause;
	if (!cause)
		return &p->source;
	error_set(e, STATUS_CANNOT, "cannot start a thread: %s", strerror(cause));
	destroy(&p->source);
	return NULL;
}
