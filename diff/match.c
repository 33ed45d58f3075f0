/* Matching functions across builds.
 *
 * Rows start out grouped by their name, less whatever a rebuild changes. Each group is then split
 * by module, by source file and by order of address, as far as both sides know those. Rows that
 * cannot be told apart are added up rather than guessed at. */
#include <ctype.h>

#include "debug/demangle.h"
#include "diff/diff.h"
#include "util/text.h"

struct item {
	const struct entry *entry;
	const char *name; /* to show */
	uint32_t run, side;
	uint32_t module; /* the number of its key, or 0 if unknown */
	uint32_t group;
	enum clone clone;
};

struct matcher {
	struct comparison *comparison;
	struct strings keys;
	VEC(struct item) items;
	uint32_t groups; /* they are numbered from 1 */
	bool modules_known;
};

/* ---- Names ---- */

/* libfoo-1.2.so.3 and libfoo-8f3a90c1d2e4b567.so are libfoo. */
static const char *module_key(struct arena *arena, const char *path)
{
	char *name = arena_string(arena, base_name(path)), *so = strstr(name, ".so");
	if (!so)
		return name;
	*so = '\0';
	char *dash = strrchr(name, '-');
	if (dash && strlen(dash + 1) == 16 && strspn(dash + 1, "0123456789abcdef") == 16)
		so = dash;
	char *version = so;
	while (version > name && (isdigit((unsigned char)version[-1]) || version[-1] == '.'))
		version--;
	/* The digits of libfoo2 are part of its name; those of libfoo-2 and libpython3.11 are not.
	 */
	if (version > name + 1 && version < so &&
	    (version[-1] == '-' || memchr(version, '.', (size_t)(so - version))))
		so = version - (version[-1] == '-');
	return arena_printf(arena, "%.*s.so", (int)(so - name), name);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Demangled. An old-style row lists synonyms in whatever order the report had, so sort those. */
static const char *plain_name(struct arena *arena, const char *name)
{
	enum { MAX_SYNONYMS = 64 };
	const char *synonyms[MAX_SYNONYMS], *start = name;
	size_t n = 0;
	int depth = 0;
	for (const char *c = name; *c && n + 1 < MAX_SYNONYMS; c++) {
		depth += (*c == '(' || *c == '<') - (*c == ')' || *c == '>');
		if (depth == 0 && c[0] == ',' && c[1] == ' ') {
			synonyms[n++] = demangle(
				arena, arena_text(arena, start, (size_t)(c - start)), false);
			start = c + 2;
		}
	}
	synonyms[n++] = demangle(arena, start, false);
	qsort(synonyms, n, sizeof *synonyms, compare_texts);
	name = synonyms[0];
	for (size_t i = 1; i < n; i++)
		name = arena_printf(arena, "%s, %s", name, synonyms[i]);
	return name;
}

/* Demangling drops Rust's hashes, and makes a report saved with -C match one without. */
static const char *name_key(struct matcher *m, struct item *item)
{
	struct arena *arena = &m->comparison->arena;
	const char *name = item->entry->name, *clone = strstr(name, " [clone .");
	size_t length = clone_stem(name, &item->clone);
	if (clone) {
		length = (size_t)(clone - name);
		clone_stem(arena_printf(arena, "f%.*s", (int)strcspn(clone + 8, "]"), clone + 8),
			   &item->clone);
	}
	if (length > 19 && strncmp(name + length - 19, "::h", 3) == 0 &&
	    strspn(name + length - 16, "0123456789abcdef") >= 16)
		length -= 19;
	item->name = name[length] ? arena_text(arena, name, length) : name;
	const char *key = plain_name(arena, item->name);
	if (m->comparison->limits->demangle)
		item->name = key;
	if (key[0] != '<' || !ends_with(key, ">"))
		return key;
	/* A module's own row is named after its file. */
	const char *inner = arena_text(arena, key + 1, strlen(key) - 2),
		   *module = item->entry->module;
	if (m->modules_known && module && strcmp(inner, base_name(module)) == 0)
		return "<>";
	return arena_printf(arena, "<%s>", module_key(arena, inner));
}

static void add_run(struct matcher *m, const struct diff_run *run, uint32_t side, uint32_t number)
{
	struct comparison *c = m->comparison;
	const regex_t *ignore = c->limits->ignore;
	struct map modules = {0};
	vec_each (entry, run->entries) {
		struct item item = {.entry = entry, .run = number, .side = side};
		const char *key = name_key(m, &item);
		if (ignore && (regex_matches(ignore, entry->name) || regex_matches(ignore, key)))
			continue;
		item.group = strings_number(&m->keys, key) + 1;
		if (entry->module) {
			uint32_t *known = map_slot(&modules, (uintptr_t)entry->module, 0);
			if (!*known)
				*known = strings_number(&m->keys,
							module_key(&c->arena, entry->module)) +
					 1;
			item.module = *known;
		}
		vec_push(m->items, item);
	}
	map_destroy(&modules);
}

/* ---- Modules that were renamed, as the program often is ---- */

static uint32_t program_module(struct matcher *m, uint32_t side)
{
	struct comparison *c = m->comparison;
	const char *program = c->sides[side].runs.at[0].program;
	return program ? strings_number(&m->keys, module_key(&c->arena, program)) + 1 : 0;
}

/* A module that only the new side has becomes the one that only the base has and that shares most
 * of its functions. The two programs are paired whatever they share. */
static void pair_renamed_modules(struct matcher *m)
{
	uint32_t programs[SIDES] = {program_module(m, BASE), program_module(m, NEW)};
	size_t n = m->keys.all.n + 1;
	struct module_facts {
		uint32_t functions[SIDES], partner, shared;
	} *modules = mem_zero(n, sizeof *modules);
	uint32_t *orphan_with = mem_zero(n, sizeof *orphan_with); /* by name */
	struct map seen = {0}, shared = {0};
	vec_each (item, m->items)
		if (!(*map_slot(&seen, item->group, (uint64_t)item->module << 1 | item->side))++)
			modules[item->module].functions[item->side]++;
	vec_each (item, m->items)
		if (item->module && !modules[item->module].functions[NEW])
			orphan_with[item->group] = item->module;
	map_destroy(&seen);
	vec_each (item, m->items) {
		struct module_facts *own = &modules[item->module];
		uint32_t other = orphan_with[item->group];
		if (!item->module || own->functions[BASE] || !other ||
		    (*map_slot(&seen, item->group, item->module))++)
			continue;
		uint32_t count = ++*map_slot(&shared, item->module, other);
		if (count > own->shared &&
		    2 * count >= MIN(own->functions[NEW], modules[other].functions[BASE])) {
			own->shared = count;
			own->partner = other;
		}
	}
	if (programs[BASE] && programs[NEW] && !modules[programs[BASE]].functions[NEW] &&
	    !modules[programs[NEW]].functions[BASE])
		modules[programs[NEW]].partner = programs[BASE];
	vec_each (item, m->items)
		if (modules[item->module].partner)
			item->module = modules[item->module].partner;
	map_destroy(&shared);
	map_destroy(&seen);
	free(orphan_with);
	free(modules);
}

/* ---- Splitting groups ---- */

enum trait { BY_MODULE_KEY, BY_SOURCE, BY_RANK };

struct group_facts {
	uint32_t values[SIDES]; /* how many different values of the trait */
	bool unknown;           /* some row lacks it */
	bool shares_run;        /* two of its rows are in one run */
};

/* 0 if the row does not have the trait. */
static uint64_t trait_of(struct matcher *m, const struct item *item, enum trait trait)
{
	if (trait == BY_MODULE_KEY)
		return item->module;
	if (trait == BY_RANK)
		return item->clone == CLONE_NONE ? item->entry->address : 0;
	const char *source = item->entry->source;
	return source ? strings_number(&m->keys, base_name(source)) + 1ULL : 0;
}

static bool should_split(const struct group_facts *g, enum trait trait)
{
	if (g->unknown)
		return false;
	/* A static that is alone with its name may move to another file. */
	if (trait == BY_SOURCE)
		return g->values[BASE] > 1 || g->values[NEW] > 1;
	return trait == BY_MODULE_KEY || (g->shares_run && g->values[BASE] == g->values[NEW]);
}

/* Runs of one side need not be of one build, so addresses rank only rows that share a run. */
static void split_groups(struct matcher *m, enum trait trait)
{
	size_t n = m->items.n;
	struct keyed *order = mem_zero(n, sizeof *order);
	for (size_t i = 0; i < n; i++)
		order[i] = (struct keyed){trait_of(m, &m->items.at[i], trait), i};
	sort_keyed(order, n);

	struct group_facts *facts = mem_zero(m->groups + 1, sizeof *facts);
	struct map ranks = {0}, in_run = {0}, groups = {0};
	for (const struct keyed *k = order; k < order + n; k++) {
		const struct item *item = &m->items.at[k->value];
		struct group_facts *g = &facts[item->group];
		uint64_t place = (uint64_t)item->group << 1 | item->side;
		uint32_t *rank = map_slot(&ranks, place, k->key);
		if (!*rank)
			*rank = ++g->values[item->side];
		g->unknown |= !k->key;
		if (trait == BY_RANK)
			g->shares_run |= (*map_slot(&in_run, place, item->run))++ > 0;
	}
	for (const struct keyed *k = order; k < order + n; k++) {
		struct item *item = &m->items.at[k->value];
		uint64_t value = k->key;
		if (trait == BY_RANK)
			value = map_get(&ranks, (uint64_t)item->group << 1 | item->side, k->key);
		uint32_t *group = map_slot(&groups, item->group,
					   should_split(&facts[item->group], trait) ? value : 0);
		if (!*group)
			*group = (uint32_t)groups.n;
		item->group = *group;
	}
	m->groups = (uint32_t)groups.n;
	map_destroy(&groups);
	map_destroy(&in_run);
	map_destroy(&ranks);
	free(facts);
	free(order);
}

/* ---- Summing ---- */

static void start_change(struct comparison *c, struct change *change, const char *name)
{
	*change = (struct change){.name = name, .module = "", .source = "", .verdict = SAME};
	for (size_t side = 0; side < SIDES; side++) {
		size_t bytes = c->sides[side].runs.n * sizeof(double);
		change->side[side].amounts = arena_alloc(&c->arena, bytes);
		change->side[side].counts = arena_alloc(&c->arena, bytes);
	}
}

static void add_to(const struct comparison *c, struct change *change, const struct item *item,
		   bool with_calls)
{
	struct series *s = &change->side[item->side];
	double runs = (double)c->sides[item->side].runs.n;
	s->present = true;
	if (c->unit) {
		s->amounts[item->run] += item->entry->amount;
		s->amount += item->entry->amount / runs;
	}
	if (with_calls && item->entry->calls_known && c->side_has_calls[item->side]) {
		s->calls_known = true;
		s->counts[item->run] += (double)item->entry->calls;
	}
}

static void average_calls(const struct comparison *c, struct change *change)
{
	for (size_t side = 0; side < SIDES; side++) {
		struct series *s = &change->side[side];
		for (size_t run = 0; run < c->sides[side].runs.n; run++)
			s->calls += s->counts[run];
		s->calls /= (double)c->sides[side].runs.n;
	}
}

static void sum_groups(struct matcher *m)
{
	struct comparison *c = m->comparison;
	c->changes.at = mem_zero(m->groups, sizeof *c->changes.at);
	c->changes.n = m->groups;
	start_change(c, &c->whole, "");
	struct map has_head = {0};
	vec_each (item, m->items)
		if (item->clone < CLONE_PART)
			*map_slot(&has_head, item->group, item->side) = 1;
	vec_each (item, m->items) {
		struct change *change = &c->changes.at[item->group - 1];
		if (!change->name)
			start_change(c, change, item->name);
		if (item->entry->module)
			change->module = item->entry->module;
		if (item->entry->source)
			change->source = item->entry->source;
		/* A saved report has no arcs to tell which calls of a part came through its head.
		 */
		bool is_call =
			item->clone < CLONE_PART ||
			(item->clone == CLONE_PART && !map_get(&has_head, item->group, item->side));
		add_to(c, change, item, is_call);
		add_to(c, &c->whole, item, is_call);
	}
	vec_each (change, c->changes)
		average_calls(c, change);
	average_calls(c, &c->whole);
	map_destroy(&has_head);
}

/* What the runs have in common: a unit, call counts, or both. */
static bool find_measures(struct matcher *m, struct error *e)
{
	struct comparison *c = m->comparison;
	const struct diff_side *sides = c->sides, *measured = sides;
	bool all_timed = true;
	m->modules_known = true;
	for (const struct diff_side *side = sides; side < sides + SIDES; side++) {
		size_t counted = 0;
		vec_each (run, side->runs) {
			if (c->unit && run->unit && strcmp(c->unit, run->unit) != 0)
				return fail(e, STATUS_CANNOT,
					    "cannot compare the %s of %s with the %s of %s",
					    c->unit, measured->path, run->unit, side->path);
			if (run->unit) {
				c->unit = run->unit;
				measured = side;
			}
			all_timed &= run->unit != NULL;
			bool has_calls = false;
			vec_each (entry, run->entries) {
				has_calls |= entry->calls > 0;
				m->modules_known &= entry->module != NULL;
			}
			counted += has_calls;
		}
		c->side_has_calls[side - sides] = counted == side->runs.n;
	}
	if (!all_timed)
		c->unit = NULL;
	c->has_calls = c->side_has_calls[BASE] && c->side_has_calls[NEW];
	if (c->unit || c->has_calls)
		return true;
	return fail(e, STATUS_CANNOT,
		    "cannot compare %s with %s: one has only call counts, and the other none",
		    sides[BASE].path, sides[NEW].path);
}

/* A recording that came out empty would otherwise pass the gate. */
static bool check_not_empty(const struct comparison *c, struct error *e)
{
	bool empty[SIDES] = {false};
	for (size_t side = 0; side < SIDES; side++)
		vec_each (run, c->sides[side].runs)
			empty[side] |= !run->entries.n;
	if (empty[BASE] == empty[NEW])
		return true;
	return fail(e, STATUS_CANNOT,
		    "%s: a run has neither time nor calls, so there is nothing to compare",
		    c->sides[empty[NEW]].path);
}

bool match_functions(struct comparison *c, struct error *e)
{
	struct matcher m = {.comparison = c};
	if (!check_not_empty(c, e) || !find_measures(&m, e))
		return false;
	for (uint32_t side = 0; side < SIDES; side++)
		for (uint32_t run = 0; run < c->sides[side].runs.n; run++)
			add_run(&m, &c->sides[side].runs.at[run], side, run);
	pair_renamed_modules(&m);
	m.groups = (uint32_t)m.keys.all.n;
	split_groups(&m, BY_MODULE_KEY);
	split_groups(&m, BY_SOURCE);
	split_groups(&m, BY_RANK);
	sum_groups(&m);
	free(m.items.at);
	strings_destroy(&m.keys);
	return true;
}
