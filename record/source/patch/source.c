/* Patching, as a source: answers the agents that wait for a patch, and takes their counts. */
#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "record/source/patch/patch.h"
#include "util/progress.h"
#include "util/text.h"

struct question {
	struct want_note *note;   /* the agent frees it */
	struct module_plan *plan; /* or NULL */
	uint32_t process;
	bool delays_command; /* the module is one that the command's own process starts with */
	uint32_t answer;     /* so far */
};

struct patching {
	struct source source;
	struct channel *channel;
	struct plans plans;
	struct blocks blocks;
	struct clones clones;
	VEC(struct question) questions; /* those that are not yet ANSWERED */
	uint64_t starting_bytes; /* of the modules that the command is waiting or has waited for */
	/* The last program that the kernel reported, and whether its process has loaded the agent.
	 */
	struct load last_program;
	bool has_agent;
};

static struct module_plan *plan_of(struct patching *p, uint32_t module)
{
	const struct mapping *map = channel_module(p->channel, module);
	if (!map || map->module->kind != MODULE_FILE)
		return NULL;
	/* This lets the module keep its run-time address in the saved profile. */
	module_note_bias(map->module, map->start - map->offset);
	return plans_get(&p->plans, map->module);
}

/* The line is shown only while the command is starting, and so cannot be writing to the terminal.
 */
static void show_progress(struct patching *p)
{
	uint64_t left = 0;
	vec_each (q, p->questions)
		if (q->delays_command && q->plan->planning)
			left += q->plan->module->layout.identity.file_size;
	if (left) {
		progress_show("preparing to count calls", p->starting_bytes - left,
			      p->starting_bytes);
	} else if (p->starting_bytes) {
		progress_disable();
		p->starting_bytes = 0;
	}
}

static void answer(struct question *q)
{
	uint32_t now = !q->plan || !q->plan->needs_file ? ANSWERED
		       : q->plan->planning              ? UNANSWERED
							: ANSWERED_IN_PART;
	if (now == q->answer)
		return;
	q->note->shelf = q->plan ? q->plan->copy.shelf : SEGMENT_REFUSED;
	q->note->place = q->plan ? q->plan->copy.place : 0;
	q->note->answered = q->answer = now;
	memory_wake(&q->note->answered);
}

static void answer_questions(struct patching *p)
{
	plans_collect(&p->plans);
	show_progress(p);
	vec_each (q, p->questions)
		answer(q);
	vec_keep(q, p->questions, q->answer != ANSWERED);
}

/* Loads the names that one process is still held up for, once it has all its patches and is busy
 * applying them. False if there is no such process. */
static bool load_names(struct patching *p)
{
	struct map waiting = {0};
	vec_each (q, p->questions)
		*map_slot(&waiting, q->process, 0) |= q->answer == UNANSWERED;
	const struct question *first = NULL;
	vec_each (q, p->questions) {
		first = first || map_get(&waiting, q->process, 0) ? first : q;
		if (first && q->process == first->process) {
			namelist_load(q->plan->module);
			q->plan->needs_file = false;
		}
	}
	map_destroy(&waiting);
	return first;
}

/* Answers at once if the plan is ready, since the note may have been taken during another source's
 * drain. The agent frees the note. */
static bool take_question(struct source *s, const struct held_note *held)
{
	struct patching *p = (struct patching *)s;
	struct want_note *note = held->note;
	uint32_t module = note->module;
	struct question q = {note, plan_of(p, module), held->head.process, .answer = UNANSWERED};
	pid_t command = p->channel->rec->target->pid;
	q.delays_command = q.plan && q.plan->planning && held->head.pid == (uint32_t)command &&
			   !(module & MODULE_TRANSIENT);
	if (q.delays_command && !p->starting_bytes && tcgetpgrp(STDERR_FILENO) == getpgid(command))
		progress_enable();
	if (q.delays_command)
		p->starting_bytes += q.plan->module->layout.identity.file_size;
	answer(&q);
	if (q.answer != ANSWERED)
		vec_push(p->questions, q);
	if (q.answer == ANSWERED_IN_PART)
		eventfd_write(s->fd, 1); /* so that its names are soon loaded */
	return true;
}

static bool take_stubs(struct source *s, const struct held_note *held)
{
	struct patching *p = (struct patching *)s;
	const struct note *head = &held->head;
	struct stubs_note note = *(const struct stubs_note *)held->note;
	struct module_plan *plan = plan_of(p, note.module);
	if (plan && plan->patch && note.outcome == PATCH_WRITABLE)
		plan_report_writable(&p->plans, plan, note.start, note.end);
	else if (plan && note.outcome != PATCH_PLACED)
		plan_report(&p->plans, plan, note.outcome);
	if (!plan || !plan->patch || note.outcome != PATCH_PLACED)
		return false;
	struct mapping map = {note.start, note.end, 0, true, plan->stubs};
	channel_add_module(p->channel, head, note.id, map);
	files_add_code(&p->channel->rec->files, map, head->time_ns);
	if (!note.takes_counters)
		return false;
	blocks_add_range(
		&p->blocks, note.earlier,
		(struct counter_range){plan, note.id, .first_counter = note.first_counter});
	p->channel->images.at[held->image].last_stubs = note.id;
	return false;
}

static bool take_calls(struct source *s, const struct held_note *held)
{
	blocks_add(&((struct patching *)s)->blocks, held);
	return true;
}

/* The loader maps the program, the agent and then the libraries, and takes a while to relocate them
 * before the agent can ask. So their planning begins meanwhile. A build id shows that what is
 * mapped is a module. */
static void on_load(struct source *s, const struct load *load)
{
	struct patching *p = (struct patching *)s;
	clones_note_load(&p->clones, load);
	struct module *m = load->module;
	if (m->path == load->program) {
		p->last_program = *load;
		p->has_agent = false;
	} else if (load->pid == p->last_program.pid && is_preloaded_agent(m->path)) {
		p->has_agent = true;
		m = p->last_program.module;
	}
	if (p->has_agent && load->pid == p->last_program.pid && m->expected.build_id_size)
		plans_foresee(&p->plans, m);
}

static void tend(struct patching *p, bool all)
{
	eventfd_read(p->source.fd, &(eventfd_t){0});
	recording_stir(p->channel->rec);
	blocks_check(&p->blocks);
	channel_take_notes(p->channel);
	do
		answer_questions(p);
	while (load_names(p));
	blocks_read(&p->blocks, all);
	clones_tend(&p->clones, all);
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
	blocks_sweep_ranges(&p->blocks);
	files_forget_code(&p->channel->rec->files);
	vec_each (m, p->channel->modules)
		if (m->map.module->kind == MODULE_NAMED)
			files_add_code(&p->channel->rec->files, m->map, m->time_ns);
	vec_each (plan, p->plans.by_module) {
		if (*plan) {
			free((*plan)->sites);
			(*plan)->sites = NULL;
		}
	}
}

static void stop(struct source *s)
{
	((struct patching *)s)->channel->memory.control->closed = true;
	update(s);
	progress_disable();
}

static void explain(struct source *s, uint64_t missing_ns)
{
	(void)missing_ns;
	struct patching *p = (struct patching *)s;
	vec_each (plan, p->plans.by_module)
		if (*plan && (*plan)->applied && !(*plan)->failure && clones_found(&p->clones))
			plan_report(&p->plans, *plan, PATCH_CLONED);
	plans_explain(&p->plans);
}

static void on_birth(struct source *s, const struct space *space, uint64_t key)
{
	clones_note_birth(&((struct patching *)s)->clones, space, key);
}

static void on_charge(struct source *s, const struct charge *charge)
{
	clones_note_charge(&((struct patching *)s)->clones, charge);
}

static void on_process(struct source *s, pid_t pid)
{
	clones_note_process(&((struct patching *)s)->clones, pid);
}

static void destroy(struct source *s)
{
	struct patching *p = (struct patching *)s;
	blocks_destroy(&p->blocks);
	clones_destroy(&p->clones);
	plans_destroy(&p->plans);
	free(p->questions.at);
	close(s->fd);
	free(p);
}

struct source *patching_create(struct recording *rec, struct error *e)
{
	static const struct source_kind kind = {drain,
						NULL,
						update,
						renew,
						stop,
						explain,
						destroy,
						.on_charge = on_charge,
						.on_load = on_load,
						.on_birth = on_birth,
						.on_process = on_process};
	struct channel *channel = rec->channel;
	if (!channel || !rec->recipe->counting.calls)
		return NULL;
	if (OWN_MACHINE != EM_X86_64) {
		profile_warn(rec->profile,
			     "--calls can patch only x86-64 code; build with -pg instead");
		return NULL;
	}
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (fd < 0) {
		error_set(e, STATUS_CANNOT, "cannot plan patches: %s", strerror(errno));
		return NULL;
	}
	struct patching *p = mem_zero(1, sizeof *p);
	p->source = (struct source){&kind, .fd = fd};
	p->channel = p->blocks.channel = p->clones.channel = channel;
	plans_begin(&p->plans, channel, p->source.fd);
	channel->memory.control->calls = rec->recipe->counting.calls;
	channel_subscribe(channel, NOTE_WANT, sizeof(struct want_note), &p->source, take_question);
	channel_subscribe(channel, NOTE_STUBS, sizeof(struct stubs_note), &p->source, take_stubs);
	channel_subscribe(channel, NOTE_CALLS, CALLS_NOTE_BYTES, &p->source, take_calls);
	return &p->source;
}
