/* The profile's tables: sites, stacks, contexts, and the costs and calls charged to them.
 * Equal things are stored once, so memory follows what ran, not for how long. */
#include "core/profile.h"

#include "core/events.h"
#include "debug/unwind.h"

struct profile *profile_create(const struct dialect *dialect, const struct places *places,
			       unsigned detail, struct error *e)
{
	struct profile *p = mem_zero(1, sizeof *p);
	*p = (struct profile){dialect, detail, .error = e};
	memcpy(p->measures, empty_measures, sizeof p->measures);
	p->catalog = (struct catalog){places,
				      e,
				      &p->warnings,
				      dialect->namelists,
				      dialect->statics || (detail & DETAIL_STATICS),
				      .unnamed = detail & DETAIL_UNNAMED,
				      .live = detail & DETAIL_LIVE};
	memset(p->facts, 0xFF, sizeof p->facts);
	strings_add(&p->strings, "");
	vec_push(p->sites, (struct site){0});
	vec_push(p->frames, (struct frame){0});
	vec_push(p->contexts, (struct context){PROF_NONE, PROF_NONE, .cpu = PROF_NONE});
	return p;
}

void profile_destroy(struct profile *p)
{
	if (!p)
		return;
	profile_destroy_events(p);
	unwinder_destroy(p->unwinder);
	catalog_destroy(&p->catalog);
	warnings_destroy(&p->warnings);
	timeline_destroy(&p->timeline);
	for (struct measure *m = p->measures; m < p->measures + MEASURES; m++)
		measure_destroy(m);
	free_all(p->sites.at, p->frames.at, p->contexts.at, p->arcs.at, p->usage.at,
		 p->side_files.at, p->fingerprints.at, p->direct_calls.at, p->unindexed.at,
		 p->uncounted.at, p->inferred.at);
	maps_destroy(&p->site_index, &p->timed_index, &p->name_index, &p->frame_index,
		     &p->context_index, &p->arc_index, &p->task_names, &p->code_index,
		     &p->uncounted_index, &p->frameless, &p->trampoline_pages, &p->started,
		     &p->inferred_index);
	strings_destroy(&p->strings);
	arena_destroy(&p->arena);
	free(p);
}

void profile_renew(struct profile *p, map_filter *is_living, void *asker)
{
	p->sites.n = p->frames.n = p->contexts.n = 1;
	p->frames.at[0] = (struct frame){0};
	p->arcs.n = p->unindexed.n = 0;
	for (struct measure *m = p->measures; m < p->measures + MEASURES; m++)
		measure_destroy(m);
	timeline_destroy(&p->timeline);
	memset(p->lost, 0, sizeof p->lost);
	maps_destroy(&p->site_index, &p->timed_index, &p->frame_index, &p->context_index,
		     &p->arc_index);
	map_keep(&p->task_names, is_living, asker);
	map_keep(&p->frameless, is_living, asker);
	map_destroy(&p->trampoline_pages);
	unwinder_forget_rules(p->unwinder);
	catalog_sweep(&p->catalog);
}

static uint32_t string_number(struct profile *p, const char *s)
{
	if (strnlen(s, LIMIT_NAME_BYTES + 1) <= LIMIT_NAME_BYTES)
		return strings_number(&p->strings, s);
	error_set(p->error, STATUS_MALFORMED, "a name is longer than the limit of %d bytes",
		  LIMIT_NAME_BYTES);
	return 0;
}

const char *profile_string(struct profile *p, const char *s)
{
	uint32_t number = string_number(p, s);
	return p->strings.all.at[number];
}

const char *profile_text(struct profile *p, const char *s, size_t length)
{
	char *text = mem_printf("%.*s", (int)length, s);
	const char *kept = profile_string(p, text);
	free(text);
	return kept;
}

void profile_mark(struct profile *p, uint64_t flags)
{
	p->flags |= flags;
}

void profile_add_heap_input(struct profile *p)
{
	p->heap_inputs++;
}

void profile_lose(struct profile *p, int kind, uint64_t count)
{
	p->lost[kind] += count;
}

void profile_set_command(struct profile *p, const char *command)
{
	if (!p->command && command && *command)
		p->command = profile_string(p, command);
}

void profile_set_program(struct profile *p, struct module *m)
{
	if (!p->catalog.program)
		p->catalog.program = m;
}

void profile_set_boot_time(struct profile *p, uint64_t unix_ns)
{
	if (!p->boot_unix_ns)
		p->boot_unix_ns = unix_ns;
}

void profile_set_fact(struct profile *p, int fact, uint64_t value)
{
	p->facts[fact] = value;
}

struct module *profile_open_program(struct profile *p)
{
	struct module *m = module_get(&p->catalog, places_program(p->catalog.places), NULL);
	return module_require(m) ? p->catalog.program = m : NULL;
}

/* ---- Sites ---- */

static site_id intern_site(struct profile *p, site_id *slot, struct site site)
{
	if (!*slot) {
		*slot = (site_id)p->sites.n;
		vec_push(p->sites, site);
	}
	return *slot;
}

site_id profile_module_site(struct profile *p, struct module *m, uint64_t link_addr)
{
	if (p->detail & DETAIL_LIVE)
		namelist_load(m);
	/* While addresses rise they must be new, and the index can wait. */
	if (m->kind == MODULE_FILE && link_addr > m->highest_site) {
		m->highest_site = link_addr;
		vec_push(p->unindexed, (site_id)p->sites.n);
		return profile_new_site(p, m, link_addr);
	}
	vec_each (id, p->unindexed) {
		const struct site *s = &p->sites.at[*id];
		*map_slot(&p->site_index, s->addr, s->module->id) = *id;
	}
	p->unindexed.n = 0;
	return intern_site(p, map_slot(&p->site_index, link_addr, m->id),
			   (struct site){.module = m, .addr = link_addr});
}

site_id profile_new_site(struct profile *p, struct module *m, uint64_t link_addr)
{
	return intern_site(p, &(site_id){0}, (struct site){.module = m, .addr = link_addr});
}

site_id profile_mapped_site(struct profile *p, const struct mapping *map, uint64_t addr)
{
	struct module *m = map->module;
	uint64_t link_addr = mapping_link_address(map, addr);
	struct detour d;
	if (m->detours && m->detours->find(m->detours, link_addr, &d))
		return d.is_counting ? profile_marker(p, MARKER_COUNTING)
				     : profile_module_site(p, d.module, d.addr);
	module_note_bias(m, addr - link_addr);
	return profile_module_site(p, m, link_addr);
}

site_id profile_site(struct profile *p, const struct space *s, uint64_t addr, uint64_t time_ns)
{
	const struct mapping *map = space_find(s, addr);
	if (map)
		return profile_mapped_site(p, map, addr);

	struct module *m = module_intern(&p->catalog, MODULE_ANONYMOUS, "", s->pid);
	site_id untimed = profile_module_site(p, m, addr);
	if (!time_ns || p->timed_index.n >= LIMIT_TIMED_SITES)
		return untimed;
	return intern_site(p, map_slot(&p->timed_index, time_ns, untimed),
			   (struct site){.module = m, .addr = addr, .time_ns = time_ns});
}

site_id profile_named_site(struct profile *p, const char *module, const char *name,
			   const char *file, uint32_t line)
{
	return profile_sourced_site(p, module, name, "", file, line);
}

/* Returns its index in the namelist. */
static uint64_t intern_name(struct profile *p, struct module *m, const char *name,
			    const char *source)
{
	uint64_t source_number = *source ? string_number(p, source) : 0;
	return vec_index_for(
		m->nl, &p->name_index, string_number(p, name), source_number << 32 | m->id,
		(struct nl){m->nl.n, 1, profile_string(p, name), profile_string(p, source),
			    nl_flags_for(name) | (m->host ? NL_INLINED : 0), 0});
}

struct site profile_inlined_function(struct profile *p, struct module *host, const char *name,
				     const char *source)
{
	struct module *m =
		module_intern(&p->catalog, MODULE_NAMED, host->path, ~(uint64_t)host->id);
	m->host = host;
	return (struct site){.module = m, .addr = intern_name(p, m, name, source)};
}

site_id profile_sourced_site(struct profile *p, const char *module, const char *name,
			     const char *source, const char *file, uint32_t line)
{
	struct module *m = module_intern(&p->catalog, MODULE_NAMED, module, 0);
	uint64_t index = intern_name(p, m, name, source),
		 file_number = file ? string_number(p, file) : 0;
	struct site site = {.module = m, .addr = index};
	if (file_number) {
		site.file = p->strings.all.at[file_number];
		site.line = line;
	}
	uint64_t position = (uint64_t)site.line << 32 | index;
	return intern_site(p, map_slot(&p->site_index, position, file_number << 32 | m->id), site);
}

site_id profile_marker(struct profile *p, const char *name)
{
	return profile_named_site(p, "", name, NULL, 0);
}

/* ---- Stacks and contexts ---- */

stack_id profile_push(struct profile *p, stack_id caller, site_id site)
{
	uint32_t depth = p->frames.at[caller].depth + 1;
	if (depth > LIMIT_STACK_DEPTH) {
		error_set(p->error, STATUS_MALFORMED,
			  "a stack is deeper than the limit of %d frames", LIMIT_STACK_DEPTH);
		return caller;
	}
	/* The frames of a new stack are made in a row. One that directly follows its caller is
	 * found there, and needs no place in the index. */
	stack_id next = caller + 1, fresh = 0;
	if (next < p->frames.n && p->frames.at[next].caller == caller &&
	    p->frames.at[next].site == site)
		return next;
	stack_id *slot = !caller               ? &p->sites.at[site].alone
			 : next == p->frames.n ? &fresh
					       : map_slot(&p->frame_index, caller, site);
	if (!*slot) {
		*slot = (stack_id)p->frames.n;
		vec_push(p->frames, (struct frame){caller, site, depth, 0});
	}
	return *slot;
}

stack_id profile_stack(struct profile *p, const site_id *sites, size_t n)
{
	stack_id stack = 0;
	while (n > 0)
		stack = profile_push(p, stack, sites[--n]);
	return stack;
}

void profile_distrust_frames(struct profile *p, uint64_t pid)
{
	*map_slot(&p->frameless, pid, 0) = 1;
}

static bool is_same_text(const char *a, const char *b)
{
	return a == b || strcmp(a ? a : "", b ? b : "") == 0;
}

context_id profile_context(struct profile *p, struct context c)
{
	uint64_t state = c.state ? string_number(p, c.state) : 0;
	c.state = state ? p->strings.all.at[state] : NULL;
	if (c.program && !(p->detail & DETAIL_LIVE))
		*map_slot(&p->started, string_number(p, c.program), 0) = 1;
	if (!(p->detail & DETAIL_TASKS))
		c = (struct context){PROF_NONE, PROF_NONE, PROF_NONE, c.state, NULL};
	if (c.pid == PROF_NONE && c.tid == PROF_NONE && c.cpu == PROF_NONE && !state)
		return 0;
	/* The key has room for 32 bits of each number; wider ones take further attempts. */
	for (uint64_t key = c.pid << 32 ^ c.tid;; key++) {
		context_id *slot = map_slot(&p->context_index, key * HASH_MULTIPLIER + c.pid,
					    c.cpu << 32 ^ state);
		if (!*slot) {
			*slot = (context_id)p->contexts.n;
			c.program = c.program && *c.program ? profile_string(p, c.program) : NULL;
			vec_push(p->contexts, c);
		}
		const struct context *known = &p->contexts.at[*slot];
		if (known->pid == c.pid && known->tid == c.tid && known->cpu == c.cpu &&
		    known->state == c.state && is_same_text(known->program, c.program))
			return *slot;
	}
}

enum { PROCESS_NAME, THREAD_NAME };

static void name_task(struct profile *p, uint64_t id, int kind, const char *name)
{
	if (*name && id != PROF_NONE)
		*map_slot(&p->task_names, id, (uint64_t)kind) = string_number(p, name);
}

void profile_name_process(struct profile *p, uint64_t pid, const char *name)
{
	name_task(p, pid, PROCESS_NAME, name);
}

void profile_name_thread(struct profile *p, uint64_t tid, const char *name)
{
	name_task(p, tid, THREAD_NAME, name);
}

const char *profile_process_name(const struct profile *p, uint64_t pid)
{
	return p->strings.all.at[map_get(&p->task_names, pid, PROCESS_NAME)];
}

const char *profile_thread_name(const struct profile *p, uint64_t tid)
{
	return p->strings.all.at[map_get(&p->task_names, tid, THREAD_NAME)];
}

/* ---- Calls, and other facts ---- */

size_t profile_add_arc(struct profile *p, struct arc arc)
{
	uint64_t count = arc.count;
	arc.count = 0;
	size_t at = vec_index_for(p->arcs, &p->arc_index, (uint64_t)arc.from << 32 | arc.to,
				  (uint64_t)arc.context << 1 | arc.entry_only, arc);
	p->arcs.at[at].count += count;
	return at;
}

void usage_add(ProfUsage *sum, const ProfUsage *more)
{
	for (int i = 0; i < PROF_USAGE_FIELDS; i++) {
		uint64_t *to = &sum->value[i], value = more->value[i];
		bool adds_up = i != PROF_PEAK_KB && *to != PROF_NONE && value != PROF_NONE;
		*to = adds_up ? *to + value : MAX(*to, value);
	}
}

void profile_add_usage(struct profile *p, const ProfUsage *usage, const char *name)
{
	vec_push(p->usage, (struct usage){*usage, profile_string(p, name)});
}

void profile_add_side_file(struct profile *p, const char *path, uint64_t pid)
{
	vec_push(p->side_files, (struct side_file){profile_string(p, path), pid});
}

void profile_add_fingerprint(struct profile *p, const char *function, uint64_t hash)
{
	function = profile_string(p, function);
	struct fingerprint *known =
		vec_item_for(p->fingerprints, &p->code_index, (uintptr_t)function, 0,
			     (struct fingerprint){function, hash});
	if (known->hash != hash)
		known->hash = 0;
}

uint64_t profile_fingerprint(const struct profile *p, const char *function)
{
	uint32_t number, slot = 0;
	if (p->fingerprints.n && strings_find(&p->strings, function, &number))
		slot = map_get(&p->code_index, (uintptr_t)p->strings.all.at[number], 0);
	return slot ? p->fingerprints.at[slot - 1].hash : 0;
}

void profile_add_direct_call(struct profile *p, const char *caller, const char *callee)
{
	struct direct_call call = {profile_string(p, caller), profile_string(p, callee)};
	if (call.caller != call.callee &&
	    !(*map_slot(&p->code_index, (uintptr_t)call.caller, (uintptr_t)call.callee))++)
		vec_push(p->direct_calls, call);
}
