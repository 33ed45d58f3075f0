/* Fingerprints and direct callers of the functions that matter, and fingerprints of the callers and
 * callees of the hottest, since an edit to those can change their work. All go by a function's name
 * less its clone suffixes, so that its parts count as one. */
#include "record/output/fingerprints.h"

#include <math.h>

#include "arch/x86_64/code.h"
#include "debug/demangle.h"
#include "debug/elffile.h"

enum {
	LEAST_SHARE = 2000, /* one part in so many of the time */
	LEAST_SAMPLES = 2,
	HOT_SHARE = 100,
	ALLOCATING_FRAMES = 4, /* enough to pass a program's wrappers of malloc */
	MAX_NEIGHBOURS = 512,  /* in a module, so that a large program is described quickly */
	MAX_CALLERS = 32, /* of a function with more callers, only those that matter are kept */
	MAX_CODE_BYTES = 1 << 28,
	/* A scan reads all of a module's names and code, about a byte of code in each nanosecond.
	 * Past this size, it is made only if the run spent at least that long in the module. */
	ALWAYS_SCANNED_BYTES = 1 << 25,
	PIECE_BYTES = 1 << 16,
	SIEVE_BITS = 19,
};

/* A caller that takes no time itself can stand between two that do, so it is followed too. */
enum interest { IGNORED, GO_BETWEEN, MATTERS };

struct module_scan {
	struct profile *profile;
	struct module *module;
	uint8_t *interest; /* by index in the namelist */
	const struct elffile *file;
	struct outlines *outlines;
	struct arena arena;
};

static const char *stem_of(struct module_scan *s, const struct nl *nl)
{
	enum clone kind;
	size_t length = clone_stem(nl->name, &kind);
	return nl->name[length] ? arena_text(&s->arena, nl->name, length) : nl->name;
}

static uint64_t fingerprint_of(const struct module_scan *s, const struct nl *nl)
{
	const struct layout *l = &s->module->layout;
	const uint8_t *bytes =
		nl->size <= MAX_CODE_BYTES ? elffile_code(s->file, l, nl->value, nl->size) : NULL;
	return bytes ? arch_fingerprint(s->outlines,
					(struct machine_code){l, nl->value, bytes, nl->size})
		     : 0;
}

/* Adds each symbol's fingerprint to sums, at the number of its name in names, and marks the symbol
 * as one that matters. Symbols whose names are not there are skipped. */
static void add_fingerprints(struct module_scan *s, const struct strings *names, uint64_t *sums)
{
	const struct module *m = s->module;
	for (size_t i = 0; i < m->nl.n; i++) {
		uint32_t number;
		if (!strings_find(names, stem_of(s, &m->nl.at[i]), &number))
			continue;
		sums[number] += fingerprint_of(s, &m->nl.at[i]);
		s->interest[i] = MATTERS;
	}
}

typedef VEC(struct keyed) branch_list;

struct search {
	uint8_t sieve[1 << SIEVE_BITS >> 3]; /* a bit for the hash of each function's address */
	uint8_t piece[PIECE_BYTES + LONGEST_BRANCH];
	struct keyed branches[PIECE_BYTES];
};

static size_t sieve_bit(uint64_t addr)
{
	return addr * HASH_MULTIPLIER >> (64 - SIEVE_BITS);
}

static void search_segment(const struct module_scan *s, struct search *h, const struct segment *g,
			   branch_list *found)
{
	for (uint64_t at = 0; at < g->file_size; at += PIECE_BYTES) {
		struct machine_code code = {&s->module->layout, g->addr + at, h->piece,
					    MIN(g->file_size - at, sizeof h->piece)};
		if (!file_read(&s->file->file, g->file_off + at, h->piece, code.size, NULL))
			return;
		size_t n = arch_find_branches(code, PIECE_BYTES, h->branches);
		for (size_t i = 0; i < n; i++) {
			size_t bit = sieve_bit(h->branches[i].key);
			if (h->sieve[bit / 8] >> bit % 8 & 1)
				vec_push(*found, h->branches[i]);
		}
	}
}

/* The target and address of each apparent branch that may land on a function's first byte; a false
 * one seldom does. The vDSO, which has no file and is no part of any build, has none. */
static branch_list find_branches(const struct module_scan *s)
{
	const struct module *m = s->module;
	struct search *h = mem_resize(NULL, 1, sizeof *h);
	memset(h, 0, offsetof(struct search, branches));
	vec_each (nl, m->nl)
		h->sieve[sieve_bit(nl->value) / 8] |= 1 << sieve_bit(nl->value) % 8;
	branch_list found = {0};
	const struct segment *first = m->layout.segments;
	for (const struct segment *g = first; g < first + m->layout.nsegments; g++)
		if (s->file->file.size && g->executable && g->file_size <= MAX_CODE_BYTES)
			search_segment(s, h, g, &found);
	free(h);
	return found;
}

/* The calls of the functions that have that interest, as namelist indexes: callee, then caller. */
static branch_list calls_to(const struct module_scan *s, branch_list all, enum interest wanted)
{
	const struct module *m = s->module;
	struct map entries = {0}, seen = {0};
	for (uint32_t i = 0; i < m->nl.n; i++)
		if (s->interest[i] == wanted)
			*map_slot(&entries, m->nl.at[i].value, 0) = i + 1;
	branch_list found = {0};
	vec_each (branch, all) {
		uint32_t callee = map_get(&entries, branch->key, 0);
		const struct nl *from = callee ? nllookup(m, branch->value) : NULL;
		uint64_t caller = from ? (uint64_t)(from - m->nl.at) : 0;
		if (from && !(*map_slot(&seen, callee, caller))++)
			vec_push(found, (struct keyed){callee - 1, caller});
	}
	map_destroy(&seen);
	map_destroy(&entries);
	return found;
}

static void add_callers(struct module_scan *s, branch_list all, enum interest wanted)
{
	const struct module *m = s->module;
	branch_list branches = calls_to(s, all, wanted);
	uint32_t *callers = mem_zero(m->nl.n, sizeof *callers);
	vec_each (b, branches)
		callers[b->key]++;
	vec_each (b, branches) {
		uint8_t *caller = &s->interest[b->value];
		if (*caller != MATTERS && (wanted != MATTERS || callers[b->key] > MAX_CALLERS))
			continue;
		*caller = MAX(*caller, GO_BETWEEN);
		profile_add_direct_call(s->profile, stem_of(s, &m->nl.at[b->value]),
					stem_of(s, &m->nl.at[b->key]));
	}
	free(callers);
	free(branches.at);
}

/* Which functions are hot, by index in the namelist. The result is from malloc. */
static bool *find_hot(const struct module_scan *s)
{
	const struct profile *p = s->profile;
	const struct module *m = s->module;
	uint64_t *weights = mem_zero(m->nl.n, sizeof *weights);
	bool *hot = mem_zero(m->nl.n, sizeof *hot);
	vec_each (t, p->main.tallies) {
		const struct site *site = stack_site(p, t->stack);
		const struct nl *nl =
			site->module == m && site->nl ? nllookup(m, site->nl->value) : NULL;
		if (nl && (weights[nl - m->nl.at] += t->cost.weight) > p->main.weight / HOT_SHARE)
			hot[nl - m->nl.at] = s->interest[nl - m->nl.at] == MATTERS;
	}
	free(weights);
	return hot;
}

/* Adds fingerprints of the callers and callees of hot functions, but for those already
 * described. */
static void add_neighbours(struct module_scan *s, branch_list all, const struct strings *described)
{
	const struct module *m = s->module;
	bool *hot = find_hot(s);
	struct map entries = {0};
	for (uint32_t i = 0; i < m->nl.n; i++)
		if (hot[i])
			*map_slot(&entries, m->nl.at[i].value, 0) = 1;
	struct strings names = {0};
	const struct nl *from = NULL;
	vec_each (branch, all) {
		if (!from || branch->value - from->value >= from->size)
			from = nllookup(m, branch->value);
		bool is_callee = from && hot[from - m->nl.at];
		const struct nl *to = is_callee || (from && map_get(&entries, branch->key, 0))
					      ? nllookup(m, branch->key)
					      : NULL;
		const struct nl *other = is_callee ? to : from;
		if (!to || to->value != branch->key || (other->flags & PROF_SYMBOL_PLT) ||
		    strings_has(described, stem_of(s, other)) || names.all.n >= MAX_NEIGHBOURS)
			continue;
		strings_add(&names, stem_of(s, other));
		profile_add_direct_call(s->profile, stem_of(s, from), stem_of(s, to));
	}
	uint64_t *sums = mem_zero(names.all.n, sizeof *sums);
	if (names.all.n)
		add_fingerprints(s, &names, sums);
	for (size_t i = 0; i < names.all.n; i++)
		if (sums[i])
			profile_add_fingerprint(s->profile, names.all.at[i], sums[i]);
	free(sums);
	strings_destroy(&names);
	map_destroy(&entries);
	free(hot);
}

static bool repays_scan(const struct profile *p, const struct module *m)
{
	uint64_t bytes = 0;
	for (size_t i = 0; i < m->layout.nsegments; i++)
		bytes += m->layout.segments[i].executable ? m->layout.segments[i].file_size : 0;
	return bytes <= ALWAYS_SCANNED_BYTES ||
	       weight_where(t, &p->main, stack_site(p, t->stack)->module == m) >= bytes;
}

static void scan_module(struct profile *p, struct module *m, const struct strings *names,
			uint64_t *sums)
{
	struct elffile f;
	if (!arch_understands(&m->layout) || !repays_scan(p, m) || !module_open(m, &f))
		return;
	struct module_scan s = {p, m, mem_zero(m->nl.n, sizeof *s.interest), &f,
				.outlines = outlines_create()};
	add_fingerprints(&s, names, sums);
	branch_list branches = find_branches(&s);
	add_callers(&s, branches, MATTERS);
	add_callers(&s, branches, GO_BETWEEN);
	add_neighbours(&s, branches, names);
	free(branches.at);
	elffile_close(&f);
	arena_destroy(&s.arena);
	outlines_destroy(s.outlines);
	free(s.interest);
}

/* Adds the names of the functions that matter, and marks their modules, by id. */
static void choose_functions(struct profile *p, struct strings *names, bool *modules)
{
	uint64_t least = MAX(p->main.weight / LEAST_SHARE / p->main.period, LEAST_SAMPLES);
	struct module_scan scratch = {0};
	struct map samples = {0};
	vec_each (t, p->main.tallies) {
		const struct site *s = stack_site(p, t->stack);
		if (!s->nl || s->module->kind != MODULE_FILE)
			continue;
		uint32_t *sum = map_slot(&samples, s->nl->value, s->module->id);
		if (*sum >= least)
			continue;
		*sum = (uint32_t)MIN(*sum + t->cost.samples, least);
		if (*sum == least) {
			strings_add(names, stem_of(&scratch, s->nl));
			modules[s->module->id] = true;
		}
	}
	map_destroy(&samples);
	arena_destroy(&scratch.arena);
}

/* Likewise for the program's functions that lie a few calls from much of a heap measure. */
static void choose_allocators(struct profile *p, const struct measure *m, struct strings *names,
			      bool *modules)
{
	struct module_scan scratch = {0};
	struct map index = {0};
	VEC(double) parts = {0};
	vec_each (t, m->tallies) {
		stack_id at = t->stack;
		for (int own = 0; at && own < ALLOCATING_FRAMES; at = p->frames.at[at].caller) {
			const struct site *s = stack_site(p, at);
			if (!s->nl || !profile_is_user_program(p, s->module))
				continue;
			own++;
			double *part = vec_item_for(parts, &index, s->nl->value, s->module->id, 0);
			*part += (double)t->cost.weight;
			if (*part * HOT_SHARE < (double)m->weight)
				continue;
			strings_add(names, stem_of(&scratch, s->nl));
			modules[s->module->id] = true;
			*part = -INFINITY; /* so that it is added once */
		}
	}
	free(parts.at);
	map_destroy(&index);
	arena_destroy(&scratch.arena);
}

void fingerprints_add(struct profile *p)
{
	struct strings names = {0};
	bool *chosen = mem_zero(p->catalog.modules.n + 1, sizeof *chosen);
	choose_functions(p, &names, chosen);
	for (enum measure_id id = FIRST_HEAP_MEASURE; id <= LAST_HEAP_MEASURE; id++)
		choose_allocators(p, &p->measures[id], &names, chosen);
	uint64_t *sums = mem_zero(names.all.n, sizeof *sums);
	vec_each (m, p->catalog.modules)
		if (chosen[(*m)->id])
			scan_module(p, *m, &names, sums);
	for (size_t i = 0; i < names.all.n; i++)
		if (sums[i])
			profile_add_fingerprint(p, names.all.at[i], sums[i]);
	free(sums);
	free(chosen);
	strings_destroy(&names);
}
