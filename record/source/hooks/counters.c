/* The source of call counts: each thread's counters, read where the agent keeps them. */
#include "debug/elffile.h"
#include "record/channel/uncounted.h"

/* A counter's sites, and how much of it is in the profile already. */
struct taken {
	site_id from, to; /* to is 0 until they are found */
	uint64_t count;
};

struct block {
	struct held_note held;
	VEC(struct taken) taken;
};

struct counters {
	struct source source;
	struct profile *profile;
	struct channel *channel;
	VEC(struct block) blocks;
	struct uncounted_runs uncounted;
	VEC(struct module *) private_plugins; /* their hooks bind to libc's, and not to ours */
	bool has_counts;                      /* some calls are counted, or will be */
};

static site_id site_in(struct counters *c, const struct block *b, uint32_t module, uint64_t addr)
{
	const struct mapping *map = channel_module(c->channel, module);
	struct space nothing = {.pid = b->held.head.pid};
	/* The hook returns into the counting code of a stub. Time there is the profiler's, but a
	 * call counted there is the function's. */
	struct detour d;
	if (map && mapping_detour(map, addr, &d) && d.module)
		return profile_module_site(c->profile, d.module, d.addr);
	return map ? profile_mapped_site(c->profile, map, addr)
		   : profile_site(c->profile, &nothing, addr, 0);
}

static void find_sites(struct counters *c, const struct block *b, struct counter counter,
		       struct taken *t)
{
	t->to = site_in(c, b, counter.to_module, counter.to & ~COUNTER_DISARMED);
	t->from = counter.from ? site_in(c, b, counter.from_module, counter.from - 1) : 0;
}

/* Finds the sites of the counters that are new. False if one must wait for its module's note. */
static bool learn(struct counters *c, struct block *b)
{
	const struct arcs_note *note = b->held.note;
	size_t used = note->head.used;
	while (b->taken.n < MIN(used, counters_in(b->held.head.size))) {
		struct counter counter = note->counters[b->taken.n];
		if ((counter.to_module && !channel_module(c->channel, counter.to_module)) ||
		    (counter.from_module && !channel_module(c->channel, counter.from_module)))
			return false;
		struct taken t = {0};
		find_sites(c, b, counter, &t);
		vec_push(b->taken, t);
	}
	return true;
}

/* Adds a block's new counts to the profile. False if its thread's key is not yet known. */
static bool read_counts(struct counters *c, struct block *b)
{
	struct profile *p = c->profile;
	const struct arcs_note *note = b->held.note;
	context_id context;
	if (!channel_context(c->channel, &b->held, &context))
		return false;
	for (size_t i = 0; i < b->taken.n; i++) {
		struct taken *t = &b->taken.at[i];
		uint64_t count = __atomic_load_n(&note->counters[i].count, __ATOMIC_RELAXED);
		if (count != t->count && !t->to)
			find_sites(c, b, note->counters[i], t);
		if (count != t->count)
			profile_add_arc(
				p, (struct arc){t->from, t->to, context, false, count - t->count});
		t->count = count;
	}
	return true;
}

/* Adds the counts of finished threads to the profile, or with read_all those of every thread. The
 * sites of new counters are found at once, while their files are still there to give names. */
static void tend(struct counters *c, bool read_all)
{
	struct channel *channel = c->channel;
	size_t kept = 0;
	vec_each (b, c->blocks) {
		const struct arcs_note *note = b->held.note;
		bool final = note->head.retired || channel->images.at[b->held.image].ended;
		final &= learn(c, b);
		if (final || read_all)
			final &= read_counts(c, b);
		if (final) {
			memory_free_note(&channel->memory, &b->held);
			free(b->taken.at);
		} else {
			c->blocks.at[kept++] = *b;
		}
	}
	c->blocks.n = kept;
}

static bool take_arcs(struct source *s, const struct held_note *held)
{
	struct counters *c = (struct counters *)s;
	vec_push(c->blocks, (struct block){.held = *held});
	c->has_counts = true;
	return true;
}

static bool take_private(struct source *s, const struct held_note *held)
{
	struct counters *c = (struct counters *)s;
	struct module_note note;
	if (!channel_read_module(held, &note))
		return false;
	struct module *m = module_get(&c->profile->catalog, note.path, NULL);
	if (note.flags & MODULE_IS_APART)
		uncounted_add(&c->uncounted, m);
	if (!vec_find(known, c->private_plugins, *known == m))
		vec_push(c->private_plugins, m);
	return false;
}

static void on_load(struct source *s, const struct load *load)
{
	vec_push(((struct counters *)s)->uncounted.loads, *load);
}

static void drain(struct source *s)
{
	struct counters *c = (struct counters *)s;
	uncounted_take_loads(&c->uncounted, false);
	if (c->has_counts)
		uncounted_look(&c->uncounted);
	tend(c, false);
}

static void update(struct source *s)
{
	struct counters *c = (struct counters *)s;
	uncounted_take_loads(&c->uncounted, true);
	channel_take_notes(c->channel);
	tend(c, true);
}

static void renew(struct source *s)
{
	vec_each (b, ((struct counters *)s)->blocks)
		vec_each (t, b->taken)
			t->to = 0;
}

/* ---- Code whose hooks did not reach us ---- */

static bool has_hooks(const char *path)
{
	static const char *const hooks[] = {"mcount", "_mcount", "__fentry__",
					    "__cyg_profile_func_enter", NULL};
	struct elffile f;
	bool found = elffile_open(&f, path, NULL) && elffile_imports_versioned(&f, hooks);
	elffile_close(&f);
	return found;
}

/* Whether m is a static program built with -p or -pg, which links libc's own call counting. */
static bool has_static_hooks(struct module *m)
{
	struct elffile f;
	uint64_t value;
	bool found = module_open(m, &f) && !elffile_interpreter(&f) &&
		     elffile_symbol_value(&f, "__mcount_internal", &value);
	elffile_close(&f);
	return found;
}

enum { RAN = 1, COUNTED = 2, PRIVATE = 4 };

/* Why the counts of a module are only a part of its calls; or NULL. */
static const char *why_partial(const struct counters *c, const struct module *m, uint32_t known)
{
	if (c->profile->lost[PROF_LOST_CALLS] || c->channel->memory.control->counts_spoilt)
		return "a thread could not have counters, for want of memory or of %gs";
	if (uncounted_has(&c->uncounted, m))
		return "it also ran uncounted, in a copy that dlmopen made, or in a process that has "
		       "lost LD_PRELOAD or its IPC namespace";
	if ((known & PRIVATE) && has_hooks(m->path))
		return "it also ran where its call hooks are out of reach, opened with RTLD_DEEPBIND";
	return NULL;
}

/* Most causes strike every module of a process, so there is one warning for all. */
static void withhold_partial_counts(struct counters *c, const struct map *known)
{
	struct profile *p = c->profile;
	const char *first = NULL, *first_reason = NULL;
	size_t n = 0;
	vec_each (each, p->catalog.modules) {
		struct module *m = *each;
		uint32_t facts = map_get(known, m->id, 0);
		bool has_counts =
			m->kind == MODULE_FILE && ((facts & COUNTED) || m->counted.functions);
		const char *why = has_counts ? why_partial(c, m, facts) : NULL;
		if (!why)
			continue;
		profile_withhold_calls(p, m, PROF_NONE, "", why);
		if (!n++) {
			first = m->path;
			first_reason = why;
		}
	}
	if (n)
		profile_mark(p, PROF_MISSED_HOOKS);
	if (n == 1)
		profile_warn(p, "%s: its calls are left blank: %s", first, first_reason);
	else if (n)
		profile_warn(
			p,
			"%s: its calls are left blank: %s; prof --uncounted lists all %zu such "
			"modules",
			first, first_reason, n);
}

static void explain(struct source *s, uint64_t missing_ns)
{
	(void)missing_ns;
	struct counters *c = (struct counters *)s;
	struct profile *p = c->profile;
	struct map known = {0};
	vec_each (m, c->private_plugins)
		*map_slot(&known, (*m)->id, 0) |= RAN | PRIVATE;
	vec_each (t, p->main.tallies)
		*map_slot(&known, stack_site(p, t->stack)->module->id, 0) |= RAN;
	vec_each (arc, p->arcs)
		*map_slot(&known, p->sites.at[arc->to].module->id, 0) |= COUNTED;
	for (size_t i = 0; i < p->catalog.modules.n && !(p->flags & PROF_WAS_PAUSED); i++) {
		const struct module *m = p->catalog.modules.at[i];
		if (m->kind == MODULE_FILE && (map_get(&known, m->id, 0) & ~PRIVATE) == RAN &&
		    has_hooks(m->path)) {
			profile_mark(p, PROF_MISSED_HOOKS);
			profile_warn(
				p,
				"%s: it has call hooks, but no call was counted; they are out of "
				"reach in a plug-in opened with RTLD_DEEPBIND or dlmopen, and in a "
				"process that is set-uid or has lost LD_PRELOAD or its IPC namespace",
				m->path);
		}
	}
	struct module *program = p->catalog.program;
	if (program && !p->arcs.n && !(p->flags & PROF_WAS_PAUSED) && has_static_hooks(program)) {
		profile_mark(p, PROF_MISSED_HOOKS);
		profile_warn(
			p,
			"%s: the calls of a static program are counted only if it links libprof.a; its own gmon.out has them too",
			program->path);
	}
	withhold_partial_counts(c, &known);
	map_destroy(&known);
}

static void destroy(struct source *s)
{
	struct counters *c = (struct counters *)s;
	vec_each (b, c->blocks)
		free(b->taken.at);
	uncounted_destroy(&c->uncounted);
	free_all(c->blocks.at, c->private_plugins.at, c);
}

struct source *counters_create(struct recording *rec, struct error *e)
{
	static const struct source_kind kind = {drain,  NULL,    update,  renew,
						update, explain, destroy, .on_load = on_load};
	(void)e;
	struct channel *channel = rec->channel;
	if (!channel)
		return NULL;
	struct counters *c = mem_zero(1, sizeof *c);
	*c = (struct counters){{&kind, .fd = -1},
			       rec->profile,
			       channel,
			       .has_counts = rec->recipe->counting.calls};
	c->uncounted.channel = channel;
	channel_subscribe(channel, NOTE_ARCS, sizeof(struct arcs_note), &c->source, take_arcs);
	channel_subscribe(channel, NOTE_PRIVATE, sizeof(struct module_note), &c->source,
			  take_private);
	return &c->source;
}
