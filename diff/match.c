/* Matching functions across builds.
 *
 * Rows start out grouped by their name, less whatever a rebuild changes. Each group is then split
 * by module, by source file and by order of address, as far as both sides know those. Rows that
 * cannot be told apart are added up rather than guessed at. */
#include <ctype.h>

#include "diff/diff.h"
#include "diff/sums.h"
#include "util/text.h"

struct matcher {
	struct comparison *comparison;
	struct strings keys;
	struct map key_of;  /* by the pointer to a side's name: 1 + its key */
	struct map renamed; /* by a key that only the base has: 1 + the key that took its place */
	VEC(const char *) texts; /* by key: the name to show; NULL for a module or a source */
	item_list items;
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

static const char *name_key(struct matcher *m, struct item *item)
{
	struct arena *arena = &m->comparison->arena;
	item->name = lasting_name(arena, item->entry->name, &item->clone);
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

static uint32_t number_name(struct matcher *m, struct item *item)
{
	uint32_t key = strings_number(&m->keys, name_key(m, item));
	*vec_reach(m->texts, key) = item->name;
	return key;
}

static uint32_t key_of(struct matcher *m, const char *name)
{
	uint32_t *slot = map_slot(&m->key_of, (uintptr_t)name, 0);
	if (!*slot)
		*slot = number_name(m, &(struct item){.entry = &(struct entry){.name = name}}) + 1;
	uint32_t successor = map_get(&m->renamed, *slot - 1, 0);
	return (successor ? successor : *slot) - 1;
}

/* 1 + the number of a module's key; 0 if path is NULL. */
static uint32_t number_module(struct matcher *m, const char *path)
{
	return path ? strings_number(&m->keys, module_key(&m->comparison->arena, path)) + 1 : 0;
}

static void add_side(struct matcher *m, uint32_t side)
{
	struct comparison *c = m->comparison;
	struct map modules = {0};
	vec_each (account, c->sides[side].accounts) {
		if (account->is_ignored)
			continue;
		const struct entry *entry = &account->entry;
		struct item item = {account, entry, .side = side};
		item.key = number_name(m, &item);
		*map_slot(&m->key_of, (uintptr_t)entry->name, 0) = item.key + 1;
		item.group = item.key + 1;
		uint32_t *module = map_slot(&modules, (uintptr_t)entry->module, 0);
		if (!*module)
			*module = number_module(m, entry->module);
		item.module = *module;
		vec_push(m->items, item);
	}
	map_destroy(&modules);
}

/* ---- Functions that were renamed ---- */

#define CODES_DIFFER UINT64_MAX

struct codes {
	uint64_t of[SIDES]; /* 0 if unknown */
	bool seen[SIDES];
};

/* By key; from malloc. Every name that has a fingerprint gets its key here. */
static struct codes *collect_codes(struct matcher *m)
{
	const struct diff_side *sides = m->comparison->sides;
	struct codes *all =
		mem_zero(m->keys.all.n + sides[BASE].codes.n + sides[NEW].codes.n, sizeof *all);
	for (size_t side = 0; side < SIDES; side++) {
		vec_each (code, sides[side].codes) {
			struct codes *known = &all[key_of(m, code->function)];
			known->of[side] = known->seen[side] && known->of[side] != code->hash
						  ? CODES_DIFFER
						  : code->hash;
			known->seen[side] = true;
		}
	}
	vec_each (item, m->items) {
		all[item->key].seen[item->side] = true;
		all[item->key].seen[!item->side] |= is_in_both(m->comparison, item->entry);
	}
	return all;
}

/* A name that is gone and one that is new are one function if they alone have that code. */
static void pair_renamed_functions(struct matcher *m)
{
	struct codes *codes = collect_codes(m);
	struct map holder = {0}; /* by code and side: 1 + the only key that has it */
	for (uint32_t key = 0; key < m->keys.all.n; key++) {
		size_t side = codes[key].seen[NEW];
		uint64_t code = codes[key].of[side];
		if (!code || code == CODES_DIFFER || codes[key].seen[!side])
			continue;
		uint32_t *slot = map_slot(&holder, code, side);
		*slot = *slot ? UINT32_MAX : key + 1;
	}
	for (uint32_t key = 0; key < m->keys.all.n; key++) {
		uint32_t successor = map_get(&holder, codes[key].of[BASE], NEW);
		if (map_get(&holder, codes[key].of[BASE], BASE) == key + 1 &&
		    successor != UINT32_MAX)
			*map_slot(&m->renamed, key, 0) = successor;
	}
	vec_each (item, m->items) {
		uint32_t successor = map_get(&m->renamed, item->key, 0);
		if (successor) {
			item->former_name = item->name;
			item->name = m->texts.at[successor - 1];
			item->key = successor - 1;
			item->group = successor;
		}
	}
	map_destroy(&holder);
	free(codes);
}

/* ---- Modules that were renamed, as the program often is ---- */

/* A module that only the new side has becomes the one that only the base has and that shares most
 * of its functions. The two programs are paired whatever they share. */
static void pair_renamed_modules(struct matcher *m)
{
	const struct diff_side *sides = m->comparison->sides;
	uint32_t programs[SIDES] = {number_module(m, sides[BASE].program),
				    number_module(m, sides[NEW].program)};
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
	maps_destroy(&shared, &seen);
	free_all(orphan_with, modules);
}

/* ---- Splitting groups ---- */

enum trait { BY_MODULE_KEY, BY_SOURCE, BY_RANK };

struct group_facts {
	uint32_t values[SIDES]; /* how many different values of the trait */
	uint64_t runs[SIDES];
	bool unknown;    /* some row lacks it */
	bool shares_run; /* two of its rows are in one run */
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
	struct keyed *order = vec_order(item, m->items, trait_of(m, item, trait));

	struct group_facts *facts = mem_zero(m->groups + 1, sizeof *facts);
	struct map ranks = {0}, groups = {0};
	for (const struct keyed *k = order; k < order + n; k++) {
		const struct item *item = &m->items.at[k->value];
		struct group_facts *g = &facts[item->group];
		uint64_t place = (uint64_t)item->group << 1 | item->side;
		uint32_t *rank = map_slot(&ranks, place, k->key);
		if (!*rank)
			*rank = ++g->values[item->side];
		g->unknown |= !k->key;
		g->shares_run |= g->runs[item->side] & item->account->runs;
		g->runs[item->side] |= item->account->runs;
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
	maps_destroy(&groups, &ranks);
	free_all(facts, order);
}

/* ---- The graph ---- */

static void collect_calls(struct matcher *m)
{
	struct comparison *c = m->comparison;
	struct map index = {0};
	for (size_t side = 0; side < SIDES; side++) {
		vec_each (link, c->sides[side].links) {
			struct call call = {.caller = key_of(m, link->caller),
					    .callee = key_of(m, link->callee)};
			if (call.caller == call.callee)
				continue;
			vec_item_for(c->graph.calls, &index, call.caller, call.callee, call)
				->total[side] += link->total / (double)c->sides[side].runs.n;
		}
	}
	map_destroy(&index);
}

static void collect_tree(struct matcher *m, size_t side, struct map *index)
{
	const struct diff_side *from = &m->comparison->sides[side];
	struct graph *g = &m->comparison->graph;
	uint32_t *merged = mem_zero(from->steps.n + 1, sizeof *merged);
	for (size_t i = 0; i < from->steps.n; i++) {
		const struct step *step = &from->steps.at[i];
		struct node node = {merged[step->caller], .key = key_of(m, step->name)};
		node.depth = node.caller ? g->tree.at[node.caller - 1].depth + 1 : 0;
		uint32_t at = vec_index_for(g->tree, index, node.caller, node.key, node);
		merged[i + 1] = at + 1;
		g->tree.at[at].own[side] += step->amount / (double)from->runs.n;
	}
	free(merged);
	for (size_t i = g->tree.n; i-- > 0;) {
		struct node *node = &g->tree.at[i];
		node->total[side] += node->own[side];
		if (node->caller)
			g->tree.at[node->caller - 1].total[side] += node->total[side];
	}
}

static int compare_calls(const void *left, const void *right)
{
	const struct call *a = left, *b = right;
	return a->callee != b->callee ? ORDER(a->callee, b->callee) : ORDER(a->caller, b->caller);
}

static double size_of(const struct change *f)
{
	return f->side[BASE].amount + f->side[NEW].amount;
}

void index_changes(struct comparison *c)
{
	for (uint32_t key = 0; key < c->graph.keys; key++)
		c->graph.names[key].change = 0;
	for (uint32_t i = 0; i < c->changes.n; i++) {
		const struct change *f = &c->changes.at[i], *other = change_of(c, f->key);
		if (!other || size_of(other) < size_of(f))
			c->graph.names[f->key].change = i + 1;
	}
}

static void make_graph(struct matcher *m)
{
	struct comparison *c = m->comparison;
	struct graph *g = &c->graph;
	struct map nodes = {0};
	collect_calls(m);
	for (size_t side = 0; side < SIDES; side++)
		if (c->unit && !c->sides[BASE].lacks_stacks && !c->sides[NEW].lacks_stacks)
			collect_tree(m, side, &nodes);
	map_destroy(&nodes);

	g->keys = (uint32_t)m->keys.all.n;
	g->names = mem_zero(g->keys + 1, sizeof *g->names);
	vec_reserve(g->calls, 1);
	vec_sort(g->calls, compare_calls);
	vec_each (call, g->calls)
		g->names[call->callee + 1].first++;
	index_changes(c);
	struct codes *codes = collect_codes(m);
	for (uint32_t key = 0; key < g->keys; key++) {
		struct name *name = &g->names[key];
		const uint64_t *code = codes[key].of;
		name[1].first += name->first;
		name->text = key < m->texts.n ? m->texts.at[key] : NULL;
		name->code = name->change ? change_of(c, key)->code : CODE_UNKNOWN;
		if (!name->code && MIN(code[BASE], code[NEW]) &&
		    MAX(code[BASE], code[NEW]) != CODES_DIFFER)
			name->code = code[BASE] == code[NEW] ? CODE_SAME : CODE_CHANGED;
	}
	free(codes);
}

void match_functions(struct comparison *c)
{
	struct matcher m = {c, .modules_known = !c->sides[BASE].lacks_modules &&
						!c->sides[NEW].lacks_modules};
	for (uint32_t side = 0; side < SIDES; side++)
		add_side(&m, side);
	pair_renamed_functions(&m);
	pair_renamed_modules(&m);
	m.groups = (uint32_t)m.keys.all.n;
	split_groups(&m, BY_MODULE_KEY);
	split_groups(&m, BY_SOURCE);
	split_groups(&m, BY_RANK);
	sum_groups(c, &m.items, m.groups);
	make_graph(&m);
	maps_destroy(&m.key_of, &m.renamed);
	free_all(m.texts.at, m.items.at);
	strings_destroy(&m.keys);
}

void comparison_destroy(struct comparison *c)
{
	free_all(c->changes.at, c->graph.calls.at, c->graph.tree.at, c->graph.names);
	arena_destroy(&c->arena);
}
