/* prof-record's end of the memory that it shares with libprof; record/shared.h has the protocol.
 * Whatever is read from there is copied first and checked after. */
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "debug/unwind.h"
#include "record/record.h"
#include "record/shared.h"
#include "util/progress.h"
#include "util/text.h"

enum { SLOTS_WITH_STACKS = 2048, MAX_SAMPLE_PERIODS = 1 << 20 };

/* A process between one fork or exec and the next. */
struct image {
	uint64_t pid, start_ns;
	bool checkable; /* its pid means the same here, so its end can be noticed */
	bool exiting, ended;
};

/* How much of a counter is in the profile already, and where. */
struct taken {
	uint64_t count;
	size_t arc;
};

struct counters {
	struct arcs_note *note;
	size_t size, image;
	context_id context;
	VEC(struct taken) taken;
};

struct guests {
	struct profile *profile;
	struct control *control;
	char variable[48];
	uint32_t slots, slot_bytes, stack_bytes;
	char *segments[POOL_SEGMENTS];
	struct unwinder *unwinder;

	VEC(struct image) images;
	VEC(size_t) running; /* indexes into images */
	VEC(struct mapping) modules;
	VEC(struct counters) counters;
	VEC(struct pause) pauses;
	size_t pauses_taken;
	struct map image_by_id, image_by_pid, module_by_id; /* 1 + index */
};

/* Marked for removal at once, so that it goes when its last user does, whoever is killed. */
static void *create_segment(size_t size, int32_t *id)
{
	*id = shmget(IPC_PRIVATE, size, IPC_CREAT | SHM_NORESERVE | 0600);
	if (*id < 0)
		return NULL;
	void *base = shmat(*id, NULL, 0);
	shmctl(*id, IPC_RMID, NULL);
	if (base != (void *)-1)
		return base;
	*id = -1;
	return NULL;
}

/* Under a limit on address space the pool takes a quarter, leaving the rest for the profile. */
static void create_pool(struct guests *g)
{
	struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
	getrlimit(RLIMIT_AS, &limit);
	for (unsigned i = 0; i < POOL_SEGMENTS; i++) {
		g->control->segment_ids[i] = -1;
		if (i == 0 || pool_segment_bytes(i) <= limit.rlim_cur / 4)
			g->segments[i] =
				create_segment(pool_segment_bytes(i), &g->control->segment_ids[i]);
	}
}

struct guests *guests_create(struct profile *p, const struct plan *plan, struct error *e)
{
	struct guests *g = mem_zero(1, sizeof *g);
	g->profile = p;
	g->stack_bytes = (uint32_t)plan->stack_bytes;
	g->slots = g->stack_bytes ? SLOTS_WITH_STACKS : MAX_SLOTS;
	g->slot_bytes = sizeof(struct sample) +
			(g->stack_bytes ? sizeof(struct sample_stack) + g->stack_bytes : 0);
	int32_t id;
	struct control *c = g->control =
		create_segment(sizeof *c + (size_t)g->slots * g->slot_bytes, &id);
	if (!c) {
		error_set(e, STATUS_CANNOT, "cannot make System V shared memory: %s",
			  strerror(errno));
		free(g);
		return NULL;
	}
	create_pool(g);
	c->version = SHARED_VERSION;
	c->token = monotonic_ns();
	c->pid_namespace = own_pid_namespace();
	c->stack_bytes = g->stack_bytes;
	c->slots = g->slots;
	c->slot_bytes = g->slot_bytes;
	snprintf(c->library, sizeof c->library, "%s", plan->library);
	snprintf(g->variable, sizeof g->variable, "%" PRId32 ":%" PRIu64, id, c->token);
	g->unwinder = unwinder_create(p);
	return g;
}

void guests_destroy(struct guests *g)
{
	if (!g)
		return;
	unwinder_destroy(g->unwinder);
	for (size_t i = 0; i < POOL_SEGMENTS; i++)
		if (g->segments[i])
			shmdt(g->segments[i]);
	shmdt(g->control);
	vec_each (c, g->counters)
		free(c->taken.at);
	void *arrays[] = {g->images.at, g->running.at, g->modules.at, g->counters.at, g->pauses.at};
	for (size_t i = 0; i < COUNT_OF(arrays); i++)
		free(arrays[i]);
	map_destroy(&g->image_by_id);
	map_destroy(&g->image_by_pid);
	map_destroy(&g->module_by_id);
	free(g);
}

const char *guests_variable(const struct guests *g)
{
	return g->variable;
}

uint64_t guests_use_timer(struct guests *g, uint64_t hz)
{
	uint64_t tick_ns = kernel_tick_ns();
	uint64_t ticks = hz ? (NS_PER_SECOND / hz + tick_ns / 2) / tick_ns : 1;
	g->control->tick_ns = tick_ns;
	return g->control->period_ns = MAX(ticks, 1) * tick_ns;
}

/* ---- Notes ---- */

/* A task's name, which need not end in NUL. */
struct name {
	char text[TASK_NAME_BYTES + 1];
};

static struct name name_from(const char *bytes)
{
	struct name name = {""};
	memcpy(name.text, bytes, TASK_NAME_BYTES);
	return name;
}

static size_t image_of(struct guests *g, uint32_t id, uint32_t pid)
{
	uint32_t *slot = map_slot(&g->image_by_id, id, 0);
	if (!*slot) {
		vec_push(g->running, g->images.n);
		vec_push(g->images, (struct image){.pid = pid});
		*slot = (uint32_t)g->images.n;
	}
	return *slot - 1;
}

static void take_process(struct guests *g, const struct note *head, const struct process_note *note)
{
	size_t index = image_of(g, head->process, head->pid);
	struct image *image = &g->images.at[index];
	image->start_ns = head->time_ns;
	image->checkable = note->pid_namespace && note->pid_namespace == g->control->pid_namespace;
	uint32_t *latest = map_slot(&g->image_by_pid, head->pid, note->pid_namespace);
	struct image *before = *latest ? &g->images.at[*latest - 1] : NULL;
	if (before && before != image && !before->ended) {
		if (!note->forked)
			image->start_ns = before->start_ns;
		before->ended = before->checkable;
	}
	*latest = (uint32_t)index + 1;
	profile_name_process(g->profile, head->pid, name_from(note->name).text);
	if (g->profile->flags & PROF_WAS_PAUSED)
		vec_push(g->pauses, (struct pause){head->pid, head->time_ns, false});
}

static void take_module(struct guests *g, const struct module_note *shared)
{
	struct module_note note = *shared;
	note.path[sizeof note.path - 1] = '\0';
	if (ends_with(note.path, " (deleted)"))
		note.path[strlen(note.path) - strlen(" (deleted)")] = '\0';
	struct identity id = {.build_id_size = MIN(note.build_id_size, PROF_BUILD_ID_MAX)};
	memcpy(id.build_id, note.build_id, id.build_id_size);
	struct module *m = module_get(g->profile, note.path, &id);
	vec_push(g->modules,
		 (struct mapping){note.start, note.end, note.start - note.bias, true, m});
	*map_slot(&g->module_by_id, note.id, 0) = (uint32_t)g->modules.n;
	if (note.is_program && !g->profile->program) {
		g->profile->program = m;
		profile_mapped_site(g->profile, &g->modules.at[g->modules.n - 1], note.start);
	}
}

static void take_exit(struct guests *g, const struct note *head, const struct exit_note *note)
{
	size_t index = image_of(g, head->process, head->pid);
	uint64_t wall_ns = head->time_ns - g->images.at[index].start_ns;
	ProfUsage usage = usage_from_rusage(head->pid, wall_ns, &note->usage);
	profile_add_usage(g->profile, &usage, profile_process_name(g->profile, head->pid));
	g->images.at[index].exiting = true;
}

static void take_counters(struct guests *g, const struct note *head, struct arcs_note *note)
{
	struct counters c = {note, head->size, image_of(g, head->process, head->pid), 0, {0}};
	c.context = profile_context(g->profile,
				    (struct context){head->pid, note->tid, PROF_NONE, NULL});
	vec_push(g->counters, c);
}

/* The note at link, with its head copied out; NULL unless it lies wholly in the pool. */
static void *find_note(const struct guests *g, uint64_t link, struct note *head)
{
	uint64_t segment = (link >> LINK_SEGMENT_SHIFT) - 1, page = (uint64_t)getpagesize();
	uint64_t offset = link & ((1ULL << LINK_SEGMENT_SHIFT) - 1);
	if (segment >= POOL_SEGMENTS || !g->segments[segment] || offset % page ||
	    offset >= pool_segment_bytes((unsigned)segment))
		return NULL;
	struct note *note = (struct note *)(g->segments[segment] + offset);
	*head = *note;
	size_t least = head->kind == NOTE_MODULE ? sizeof(struct module_note) : page;
	if (!head->kind || head->size < least ||
	    head->size > pool_segment_bytes((unsigned)segment) - offset)
		return NULL;
	note->kind = 0; /* so that a list that loops ends here */
	return note;
}

struct found_note {
	struct note head;
	void *note;
};

static void take_notes(struct guests *g)
{
	VEC(struct found_note) found = {0};
	struct found_note f = {.head.next = atomic_exchange(&g->control->notes, 0)};
	while ((f.note = find_note(g, f.head.next, &f.head)))
		vec_push(found, f);
	while (found.n > 0) {
		f = found.at[--found.n];
		uint32_t kind = f.head.kind;
		if (kind == NOTE_ARCS) {
			take_counters(g, &f.head, f.note);
			continue;
		}
		if (kind == NOTE_PROCESS)
			take_process(g, &f.head, f.note);
		else if (kind == NOTE_MODULE)
			take_module(g, f.note);
		else if (kind == NOTE_EXIT)
			take_exit(g, &f.head, f.note);
		else
			vec_push(g->pauses,
				 (struct pause){f.head.pid, f.head.time_ns, kind == NOTE_PAUSE});
		if (kind == NOTE_PAUSE)
			g->profile->flags |= PROF_WAS_PAUSED;
		madvise(f.note, f.head.size, MADV_REMOVE);
	}
	free(found.at);
}

bool guests_next_pause(struct guests *g, uint64_t time_ns, struct pause *pause)
{
	if (g->pauses_taken == g->pauses.n)
		g->pauses_taken = g->pauses.n = 0;
	if (!g->pauses.n || g->pauses.at[g->pauses_taken].time_ns > time_ns)
		return false;
	*pause = g->pauses.at[g->pauses_taken++];
	return true;
}

static const struct mapping *module_by_id(const struct guests *g, uint32_t id)
{
	uint32_t found = map_get(&g->module_by_id, id, 0);
	return found ? &g->modules.at[found - 1] : NULL;
}

/* ---- Samples ---- */

static site_id site_in(struct guests *g, uint64_t pid, uint32_t module, uint64_t addr,
		       uint64_t time_ns)
{
	const struct mapping *map = module_by_id(g, module);
	return map ? profile_mapped_site(g->profile, map, addr)
		   : profile_site(g->profile, &(struct space){.pid = pid}, addr, time_ns);
}

/* The space holds just the modules that this sample may need: those it says are there now. */
static stack_id unwind_sample(struct guests *g, const struct sample *s,
			      const struct sample_stack *stack)
{
	struct profile *p = g->profile;
	struct space space = {.pid = s->pid};
	uint32_t nmodules = MIN(stack->nmodules, SAMPLE_MODULES);
	for (uint32_t i = 0; i <= nmodules; i++) {
		const struct mapping *map =
			module_by_id(g, i < nmodules ? stack->modules[i] : s->module);
		if (map)
			space_map(p, &space, *map);
	}
	struct snapshot snap = {
		.machine = OWN_MACHINE, .pc = s->pc, .known = stack->known, .stack = stack->bytes};
	uint32_t size = stack->size;
	snap.stack_size = MIN(size, g->stack_bytes);
	memcpy(snap.regs, stack->regs, sizeof snap.regs);
	stack_id result = unwind(g->unwinder, &space, &snap, s->time_ns);
	space_clear(p, &space);
	return result;
}

static void take_sample(struct guests *g, const struct sample *shared)
{
	struct profile *p = g->profile;
	struct sample s = *shared;
	stack_id stack = g->stack_bytes
				 ? unwind_sample(g, &s, (const struct sample_stack *)(shared + 1))
				 : profile_push(p, 0, site_in(g, s.pid, s.module, s.pc, s.time_ns));
	profile_name_thread(p, s.tid, name_from(s.name).text);
	uint64_t periods = MIN(s.periods, MAX_SAMPLE_PERIODS);
	struct context who = {s.pid, s.tid, s.cpu == UINT32_MAX ? PROF_NONE : s.cpu, NULL};
	profile_add(p, stack, profile_context(p, who),
		    (struct cost){periods * p->period, .samples = periods});
}

static void take_samples(struct guests *g)
{
	struct control *c = g->control;
	/* Look at the slots first: a ready one's modules have all been announced by then. */
	uint16_t ready[MAX_SLOTS];
	size_t n = 0;
	for (uint32_t slot = 0; c->period_ns && slot < g->slots; slot++)
		if (c->slot_state[slot] == SLOT_READY)
			ready[n++] = (uint16_t)slot;
	take_notes(g);
	for (size_t i = 0; i < n; i++) {
		take_sample(g, (const struct sample *)(c->slot_memory +
						       (size_t)ready[i] * g->slot_bytes));
		c->slot_state[ready[i]] = SLOT_FREE;
	}
	c->next_slot = 0;
	for (int kind = PROF_LOST_SAMPLES; kind <= PROF_LOST_CALLS; kind++)
		g->profile->lost[kind] += atomic_exchange(&c->lost[kind], 0);
}

/* ---- Counters ---- */

/* Adds the counters that are new. False if one must wait for the note of its module. */
static bool learn_counters(struct guests *g, struct counters *c)
{
	size_t used = c->note->used, room = (c->size - sizeof *c->note) / sizeof(struct counter);
	uint64_t pid = g->images.at[c->image].pid;
	while (c->taken.n < MIN(used, room)) {
		struct counter counter = c->note->counters[c->taken.n];
		if ((counter.to_module && !module_by_id(g, counter.to_module)) ||
		    (counter.from_module && !module_by_id(g, counter.from_module)))
			return false;
		struct arc arc = {.context = c->context};
		arc.to = site_in(g, pid, counter.to_module, counter.to & ~COUNTER_DISARMED, 0);
		arc.from = counter.from ? site_in(g, pid, counter.from_module, counter.from - 1, 0)
					: 0;
		vec_push(c->taken, (struct taken){0, profile_add_arc(g->profile, arc)});
	}
	return true;
}

static void read_counts(struct guests *g, struct counters *c)
{
	struct profile *p = g->profile;
	for (size_t i = 0; i < c->taken.n; i++) {
		uint64_t count = __atomic_load_n(&c->note->counters[i].count, __ATOMIC_RELAXED);
		p->arcs.at[c->taken.at[i].arc].count += count - c->taken.at[i].count;
		c->taken.at[i].count = count;
	}
	uint64_t tid = p->contexts.at[c->context].tid;
	if (c->note->retired || !*profile_thread_name(p, tid))
		profile_name_thread(p, tid, name_from(c->note->name).text);
}

/* New counters are learnt at once, while their files are still there to give names. */
static void tend_counters(struct guests *g, bool read_all)
{
	size_t kept = 0;
	vec_each (c, g->counters) {
		bool final = c->note->retired || g->images.at[c->image].ended;
		final &= learn_counters(g, c);
		if (final || read_all)
			read_counts(g, c);
		if (final) {
			madvise(c->note, c->size, MADV_REMOVE);
			free(c->taken.at);
		} else {
			g->counters.at[kept++] = *c;
		}
	}
	g->counters.n = kept;
}

void guests_drain(struct guests *g)
{
	take_samples(g);
	tend_counters(g, false);
}

void guests_harvest(struct guests *g)
{
	take_samples(g);
	size_t kept = 0;
	vec_each (index, g->running) {
		struct image *image = &g->images.at[*index];
		image->ended |=
			image->checkable && kill((pid_t)image->pid, 0) != 0 && errno == ESRCH;
		if (!image->ended)
			g->running.at[kept++] = *index;
	}
	g->running.n = kept;
	take_notes(g);
	tend_counters(g, true);
}

bool guests_seen(const struct guests *g)
{
	return g->images.n;
}

size_t guests_running(const struct guests *g)
{
	size_t n = 0;
	vec_each (index, g->running)
		n += g->images.at[*index].checkable && !g->images.at[*index].exiting;
	return n;
}
