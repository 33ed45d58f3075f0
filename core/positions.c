/* Giving each site of a file its source position. */
#include "core/events.h"
#include "core/finish.h"

#include "core/inlines.h"
#include "util/text.h"

static void place_site(struct profile *p, struct site *s, const struct position *at)
{
	s->file = at->file ? profile_string(p, at->file) : NULL;
	s->inlined = at->inlined ? profile_string(p, at->inlined) : NULL;
	s->line = at->line;
}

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
	uint32_t number = map_get(&p->function_files, site, 0);
	return number ? p->strings.all.at[number - 1] : s->inlined ? NULL : s->file;
}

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
	uint64_t weight = 0;
	vec_each (t, of->tallies)
		weight += p->sites.at[p->frames.at[t->stack].site].module == m ? t->cost.weight : 0;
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
	struct site costless = {s->module, s->addr, .nl = s->nl, .line = instance->call_line,
				.file = profile_string(p, instance->call_file)};
	p->sites.at[inner].outer = (site_id)p->sites.n;
	vec_push(p->sites, costless);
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
	for (size_t i = 0; i < n; i++) {
		place_site(p, &p->sites.at[sites[i].value], &q.at[i]);
		note_function_file(p, (site_id)sites[i].value, q.at[i].function_file);
	}
	vec_each (inlining, q.inlinings) {
		const struct nl *host = p->sites.at[sites[inlining->position].value].nl;
		if (host)
			profile_add_direct_call(p, host->name, inlining->function);
	}
	vec_each (bound, q.bounds) {
		struct site costless = {m, bound->addr, .nl = nllookup(m, bound->addr)};
		place_site(p, &costless, bound);
		vec_push(p->sites, costless);
	}
	if (p->detail & DETAIL_INLINES)
		inliner_take(in, m, &q, sites);
	else
		for (size_t i = 0; i < n; i++)
			if (q.at[i].instance)
				add_outer_site(p, (site_id)sites[i].value, &q,
					       &q.instances.at[q.at[i].instance - 1]);
	strings_destroy(&q.strings);
	free(q.instances.at);
	free(q.inlinings.at);
	free(q.bounds.at);
	free(q.at);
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
