/* Giving each site of a file its source position, and the functions that are inlined there. */
#include "core/events.h"
#include "core/finish.h"

#include "debug/demangle.h"
#include "debug/lines.h"
#include "util/text.h"

bool profile_is_user_program(const struct profile *p, const struct module *m)
{
	static const char *const system[] = {"/usr/bin/", "/usr/sbin/", "/usr/lib",
					     "/bin/",     "/sbin/",     "/lib"};
	if (m == p->catalog.program)
		return true;
	if (array_find(folder, system, starts_with(m->path, *folder)))
		return false;
	uint32_t number;
	return strings_find(&p->strings, m->path, &number) && map_get(&p->started, number, 0) &&
	       !strstr(m->path, "/.cargo/bin/") && !strstr(m->path, "/.rustup/");
}

const char *profile_function_file(const struct profile *p, site_id site)
{
	const struct site *s = &p->sites.at[site];
	if (s->function_file)
		return p->strings.all.at[s->function_file - 1];
	return s->inlined ? NULL : s->file;
}

static void place_site(struct profile *p, struct site *s, const struct position *at)
{
	s->file = at->file ? profile_string(p, at->file) : NULL;
	s->inlined = at->inlined ? profile_string(p, at->inlined) : NULL;
	s->line = at->line;
	if (at->function_file)
		s->function_file = strings_number(&p->strings, at->function_file) + 1;
}

/* Adds a site that no look-up finds. */
static site_id add_site(struct profile *p, struct site site, const struct position *at)
{
	place_site(p, &site, at);
	vec_push(p->sites, site);
	return (site_id)p->sites.n - 1;
}

/* ---- Inlined functions ----
 *
 * Each becomes a function of its own. One that also has a copy out of line shares that copy's
 * symbol; the others are named in a module that stands beside their host's. */

struct inliner {
	struct profile *profile;
	VEC(site_id) inner;     /* for each site, those inlined there, innermost first; then 0 */
	struct map first_inner; /* by site: 1 + index */
	struct strings names;   /* of the module at hand */
	struct map by_name;
};

static void index_symbols(struct inliner *in, const struct module *m)
{
	vec_each (nl, m->nl) {
		uint32_t *slot = map_slot(&in->by_name, strings_number(&in->names, nl->name), 0);
		/* Statics of one name are told apart only by their copies' addresses. */
		*slot = *slot ? UINT32_MAX : (uint32_t)(nl - m->nl.at) + 1;
	}
}

static struct site function_of(struct inliner *in, struct module *m, const struct instance *i)
{
	struct profile *p = in->profile;
	const struct nl *copy = i->copy_addr ? nllookup(m, i->copy_addr) : NULL;
	const char *name = i->name;
	enum clone kind;
	if (copy && (copy->value != i->copy_addr || module_sharers(m, copy, NULL)))
		copy = NULL;
	if (copy && copy->name[clone_stem(copy->name, &kind)]) {
		name = arena_text(&p->arena, copy->name, clone_stem(copy->name, &kind));
		copy = NULL;
	}
	uint32_t number, found = !copy && strings_find(&in->names, name, &number)
					 ? map_get(&in->by_name, number, 0)
					 : 0;
	if (found && found != UINT32_MAX && (!*i->source || name != i->name))
		copy = &m->nl.at[found - 1];
	if (copy)
		return (struct site){m, copy->value, .nl = copy};
	return profile_inlined_function(p, m, name, i->source);
}

/* Takes a module's answers. The values of sites are the ids of the query's positions. */
static void inliner_take(struct inliner *in, struct module *m, const struct line_query *q,
			 const struct keyed *sites)
{
	struct profile *p = in->profile;
	if (!q->instances.n)
		return;
	index_symbols(in, m);
	struct site *functions = mem_zero(q->instances.n, sizeof *functions);
	for (size_t i = 0; i < q->instances.n; i++)
		functions[i] = function_of(in, m, &q->instances.at[i]);
	for (size_t i = 0; i < q->n; i++) {
		if (!q->at[i].instance)
			continue;
		*map_slot(&in->first_inner, sites[i].value, 0) = (uint32_t)in->inner.n + 1;
		struct position at = {.file = q->at[i].file, .line = q->at[i].line};
		for (uint32_t k = q->at[i].instance; k; k = q->instances.at[k - 1].outer) {
			const struct instance *instance = &q->instances.at[k - 1];
			at.function_file = instance->file;
			vec_push(in->inner, add_site(p, functions[k - 1], &at));
			at = (struct position){.file = instance->call_file,
					       .line = instance->call_line};
		}
		vec_push(in->inner, 0);
		place_site(p, &p->sites.at[sites[i].value], &at);
	}
	free(functions);
	strings_destroy(&in->names);
	map_destroy(&in->by_name);
}

/* Pushes a site and the functions inlined there; in a profile without stacks, only the innermost.
 */
static stack_id expand(void *inliner, stack_id caller, site_id site)
{
	struct inliner *in = inliner;
	struct profile *p = in->profile;
	uint32_t first = map_get(&in->first_inner, site, 0), end = first;
	if (first && !(p->flags & (PROF_HAS_STACKS | PROF_HAS_HEAP)))
		return profile_push(p, caller, in->inner.at[first - 1]);
	stack_id stack = profile_push(p, caller, site);
	while (first && in->inner.at[end - 1])
		end++;
	while (end > first && p->frames.at[stack].depth < LIMIT_STACK_DEPTH)
		stack = profile_push(p, stack, in->inner.at[--end - 1]);
	return stack;
}

/* Puts the inlined functions into the profile's stacks and arcs, and frees in's tables. */
static void inliner_finish(struct inliner *in)
{
	struct profile *p = in->profile;
	vec_each (s, p->sites)
		if (s->module && s->module->host)
			s->nl = &s->module->nl.at[s->addr];
	profile_rebuild_stacks(p, expand, in);
	vec_each (arc, p->arcs) {
		uint32_t first = map_get(&in->first_inner, arc->from, 0);
		arc->from = first ? in->inner.at[first - 1] : arc->from;
	}
	free(in->inner.at);
	map_destroy(&in->first_inner);
}

/* ---- Asking each module ---- */

/* Answers q from m's file, or else its debug file. False if neither has DWARF. */
static bool ask_files(struct module *m, struct line_query *q)
{
	struct elffile main, debug = {0};
	module_open(m, &main);
	bool found = lines_find(&main, q) ||
		     ((main.elf || m->stored.n || m->hints.debug_only) &&
		      module_open_debug(m, &main, &debug) && lines_find(&debug, q));
	elffile_close(&debug);
	elffile_close(&main);
	return found;
}

static bool has_a_tenth(const struct profile *p, const struct module *m, const struct measure *of)
{
	uint64_t weight = weight_where(t, of, stack_site(p, t->stack)->module == m);
	return weight && weight >= of->weight / 10;
}

static bool is_large(const struct profile *p, const struct module *m)
{
	for (size_t i = 1; i < p->events.n; i++)
		if (has_a_tenth(p, m, &p->events.at[i].main))
			return true;
	return m == p->catalog.program || has_a_tenth(p, m, &p->main);
}

static void explain(struct profile *p, const struct module *m, const char *trouble, bool found)
{
	if (!trouble && !found && m->stored.n && !m->file && is_large(p, m))
		trouble =
			"its lines need the file that was profiled; --sysroot or --debug-dir says where";
	p->lines_unreadable |= trouble != NULL;
	if (trouble && (p->detail & DETAIL_LINE_WARNINGS))
		profile_warn(p, "%s: %s", m->path, trouble);
	else if (!found && (p->detail & DETAIL_INLINES) && m->file && is_large(p, m))
		profile_warn(
			p,
			"%s: no debug information, so its inlined functions are not seen; build it with -g, or install its debug package",
			m->path);
}

static void add_outer_site(struct profile *p, site_id inner, const struct line_query *q,
			   const struct instance *instance)
{
	while (instance->outer)
		instance = &q->instances.at[instance->outer - 1];
	if (!instance->call_file)
		return;
	const struct site *s = &p->sites.at[inner];
	site_id outer = add_site(
		p, (struct site){s->module, s->addr, .nl = s->nl},
		&(struct position){.file = instance->call_file, .line = instance->call_line});
	p->sites.at[inner].outer = outer;
}

/* The values of sites are site ids, in order of address. */
static void place_module(struct inliner *in, struct module *m, const struct keyed *sites, size_t n)
{
	struct profile *p = in->profile;
	struct line_query q = {mem_zero(n, sizeof *q.at),
			       n,
			       m->nl.n && m->values[0] == 0,
			       .wants_bounds = p->detail & DETAIL_LINE_BOUNDS,
			       .wants_inlinings = p->detail & DETAIL_INLININGS,
			       .wants_instances = p->detail & (DETAIL_INLINES | DETAIL_OUTER_LINES),
			       .is_generated = starts_with(base_name(m->path), "jitted-"),
			       .places = p->catalog.places,
			       .warnings = &p->warnings};
	for (size_t i = 0; i < n; i++) {
		const struct site *s = &p->sites.at[sites[i].value];
		q.at[i] = (struct position){s->addr, s->nl ? s->nl->value : 0,
					    .function_size = s->nl ? s->nl->size : 0};
	}
	bool found = ask_files(m, &q);
	explain(p, m, q.trouble, found);
	for (size_t i = 0; i < n; i++)
		place_site(p, &p->sites.at[sites[i].value], &q.at[i]);
	vec_each (inlining, q.inlinings) {
		const struct nl *host = p->sites.at[sites[inlining->position].value].nl;
		if (host)
			profile_add_direct_call(p, host->name, inlining->function);
	}
	vec_each (bound, q.bounds)
		add_site(p, (struct site){m, bound->addr, .nl = nllookup(m, bound->addr)}, bound);
	if (p->detail & DETAIL_INLINES)
		inliner_take(in, m, &q, sites);
	else
		for (size_t i = 0; i < n; i++)
			if (q.at[i].instance)
				add_outer_site(p, (site_id)sites[i].value, &q,
					       &q.instances.at[q.at[i].instance - 1]);
	strings_destroy(&q.strings);
	free_all(q.instances.at, q.inlinings.at, q.bounds.at, q.at);
}

void profile_find_positions(struct profile *p)
{
	struct keyed *order = mem_zero(p->sites.n, sizeof *order);
	struct inliner in = {.profile = p};
	size_t n = 0;
	for (size_t i = 1; i < p->sites.n; i++)
		if (p->sites.at[i].module->kind == MODULE_FILE)
			order[n++] = (struct keyed){p->sites.at[i].addr, i};
	sort_keyed(order, n);
	for (size_t i = 0; i < n; i++)
		order[i].key = p->sites.at[order[i].value].module->id;
	sort_keyed(order, n);
	for (size_t first = 0, end = 0; first < n; first = end) {
		while (end < n && order[end].key == order[first].key)
			end++;
		struct module *m = p->catalog.modules.at[order[first].key - 1];
		if ((p->detail & DETAIL_LINES) || profile_is_user_program(p, m))
			place_module(&in, m, order + first, end - first);
	}
	free(order);
	if (p->detail & DETAIL_INLINES)
		inliner_finish(&in);
}
