/* The last step of loading: naming the sites, and checking that the whole is credible. */
#include "core/finish.h"
#include "core/events.h"
#include "core/histogram.h"
#include "core/stacks.h"
#include "util/text.h"

/* As nllookup. Sites mostly come by rising address, so *latest, which is the index of the last
 * answer, and the symbol after that are tried before any search. */
static const struct nl *symbol_near(const struct site *s, size_t *latest)
{
	const struct module *m = s->module;
	for (size_t i = *latest; i < MIN(*latest + 2, m->nl.n) && m->values[i] <= s->addr; i++) {
		bool is_last_before = i + 1 == m->nl.n || s->addr < m->values[i + 1];
		if (is_last_before && s->addr - m->values[i] < m->nl.at[i].size &&
		    s->addr != UINT64_MAX)
			return &m->nl.at[*latest = i];
	}
	const struct nl *nl = nllookup(m, s->addr);
	*latest = nl ? (size_t)(nl - m->nl.at) : *latest;
	return nl;
}

/* Reads a module's symbol table only if some site lies outside the symbols stored for it. */
static void load_namelists(struct profile *p)
{
	vec_each (each, p->catalog.modules) {
		struct module *m = *each;
		if (m->loaded || !(m->stored.n || m->counted.n))
			continue;
		module_find(m);
		if (p->detail & DETAIL_ALL_SYMBOLS)
			namelist_load(m);
		else
			namelist_from_stored(m);
	}
	for (size_t i = 1, latest = 0; i < p->sites.n; i++) {
		const struct site *s = &p->sites.at[i];
		if (s->module->kind != MODULE_FILE || s->module->loaded)
			continue;
		const struct nl *nl = symbol_near(s, &latest);
		if (!nl || ((p->detail & DETAIL_FOLD_REGIONS) && is_nameless_region(nl)))
			namelist_load(s->module);
	}
}

/* Whether an arc's target is a call of the function that it lies in. */
static bool is_call(const struct arc *arc, const struct site *to)
{
	if (to->module->kind != MODULE_FILE)
		return true;
	if (arc->entry_only)
		return to->nl && to->nl->value == to->addr;
	return nl_takes_call(to->module, to->nl, to->addr);
}

enum { TASK_NAME_BYTES = 15 };
#define AMBIGUOUS UINT32_MAX

static void note_program(struct profile *p, struct map *by_name, const char *path)
{
	char name[TASK_NAME_BYTES + 1];
	snprintf(name, sizeof name, "%s", base_name(path));
	uint32_t number = strings_number(&p->strings, path);
	uint32_t *slot = map_slot(by_name, strings_number(&p->strings, name), 0);
	*slot = *slot && *slot != number ? AMBIGUOUS : number;
}

/* Gives a program to each context that lacks one, if exactly one known program has its process's
 * name. Contexts lack one before the first exec, for accounted time, and in foreign profiles. */
static void find_programs(struct profile *p)
{
	struct map by_name = {0};
	if (p->catalog.program)
		note_program(p, &by_name, p->catalog.program->path);
	vec_each (c, p->contexts)
		if (c->program)
			note_program(p, &by_name, c->program);
	vec_each (c, p->contexts) {
		uint32_t name = strings_number(&p->strings, profile_process_name(p, c->pid));
		uint32_t number = name ? map_get(&by_name, name, 0) : 0;
		if (!c->program && number && number != AMBIGUOUS)
			c->program = p->strings.all.at[number];
	}
	map_destroy(&by_name);
}

/* The profiler's own cost is no part of its callers', so its stacks lose them. */
static void set_overhead_apart(struct profile *p, struct measure *m)
{
	vec_each (t, m->tallies) {
		const struct frame *leaf = &p->frames.at[t->stack];
		const struct nl *nl = leaf->caller ? p->sites.at[leaf->site].nl : NULL;
		t->callers_removed = nl && ((nl->flags | nl_flags_for(nl->name)) & NL_OVERHEAD);
		if (t->callers_removed)
			t->stack = profile_push(p, 0, leaf->site);
	}
}

void profile_finish(struct profile *p)
{
	unwinder_destroy(p->unwinder);
	p->unwinder = NULL;
	profile_flush_buckets(p);
	timeline_close(p);
	find_programs(p);
	load_namelists(p);
	for (size_t i = 1, latest = 0; i < p->sites.n; i++) {
		struct site *s = &p->sites.at[i];
		if (s->module->kind == MODULE_FILE)
			s->nl = symbol_near(s, &latest);
		else if (s->module->kind == MODULE_NAMED)
			s->nl = &s->module->nl.at[s->addr];
	}
	vec_each (arc, p->arcs) {
		const struct site *to = &p->sites.at[arc->to];
		if (!is_call(arc, to) || profile_withholds_calls(p, to->module, to->nl))
			arc->count = 0;
	}
	profile_check_sharers(p);
	if (p->detail & DETAIL_FOLD_REGIONS)
		profile_fold_regions(p);
	if ((p->detail & DETAIL_LINES) ||
	    ((p->detail & DETAIL_PROGRAM_LINES) && (p->flags & (PROF_HAS_STACKS | PROF_HAS_HEAP))))
		profile_find_positions(p);
	for (int id = 0; id < MEASURES && !(p->detail & DETAIL_LIVE); id++)
		set_overhead_apart(p, &p->measures[id]);
	while (profile_next_event(p))
		set_overhead_apart(p, &p->main);
}

const struct nl *site_symbol(struct profile *p, site_id site)
{
	const struct site *s = &p->sites.at[site];
	if (s->module->kind != MODULE_FILE)
		return NULL;
	namelist_load(s->module);
	return nllookup(s->module, s->addr);
}

uint64_t profile_used_ns(const struct profile *p)
{
	/* Records of whole runs include their processes' own. */
	uint64_t sum[2] = {0};
	bool seen[2] = {false};
	vec_each (u, p->usage) {
		const uint64_t *value = u->of.value;
		if (value[PROF_USER_NS] == PROF_NONE || value[PROF_SYSTEM_NS] == PROF_NONE)
			continue;
		bool whole = u->of.pid == PROF_NONE;
		sum[whole] += value[PROF_USER_NS] + value[PROF_SYSTEM_NS];
		seen[whole] = true;
	}
	return seen[true] ? sum[true] : seen[false] ? sum[false] : PROF_NONE;
}

uint64_t profile_sampled(const struct profile *p, const struct measure *m)
{
	return m->weight -
	       weight_where(t, m, site_is_marker(stack_site(p, t->stack), MARKER_UNSAMPLED));
}

void profile_check_coverage(struct profile *p)
{
	if (p->flags & PROF_LACKS_CLOCK)
		profile_warn(p,
			     "no function is timed: the perf clock was not available, and on that "
			     "kernel the timer clock's signal can end a blocking call early, with "
			     "EINTR; prof-record --clock=timer gives times at that risk");
	uint64_t used_ns = profile_used_ns(p);
	if (used_ns == PROF_NONE || !measure_is_time(&p->main) ||
	    (p->flags & (PROF_WAS_PAUSED | PROF_IS_PART | PROF_LACKS_CLOCK)))
		return;
	double used = (double)used_ns / 1e9, scale = (double)p->main.scale;
	double sampled = (double)profile_sampled(p, &p->main) / scale;
	/* A short run misses a few periods by chance. */
	if (sampled < 0.75 * used - 5 * (double)p->main.period / scale - 0.01)
		profile_warn(
			p, "the samples cover only %.2f s (%.0f%%) of the %.2f s of CPU time used",
			sampled, 100 * sampled / used, used);
}

void profile_check_age(struct profile *p, const struct module *m, const struct file *profile)
{
	if (module_is_newer(m, profile))
		profile_warn(p, "%s: newer than %s; if it was rebuilt, the names are wrong",
			     m->file, profile->path);
}

void profile_check_program(struct profile *p)
{
	const char *given = p->catalog.places->program;
	struct identity id;
	if (!given || !identity_of(given, &id))
		return;
	vec_each (each, p->catalog.modules) {
		const struct module *m = *each;
		bool identified = identity_is_known(&m->expected);
		if (m == p->catalog.program && !identified)
			return;
		if (strcmp(base_name(m->path), base_name(given)) == 0 ||
		    (identified && identity_fits(&m->expected, &id)))
			return;
	}
	profile_warn(p, "%s: not a build that this profile has seen; it is not used", given);
}
