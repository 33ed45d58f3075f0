/* Fingerprints and direct callers of the functions that matter. Both go by a function's name less
 * its clone suffixes, so that its parts count as one. */
#include "record/code.h"

#include "debug/demangle.h"
#include "debug/elffile.h"
#include "record/cpu/cpu.h"

enum {
	LEAST_SHARE = 2000, /* one part in so many of the time */
	LEAST_SAMPLES = 2,
	MAX_CALLERS = 32, /* of a function with more, only those that matter are kept */
	MAX_CODE_BYTES = 1 << 28,
};

/* A caller that takes no time itself can stand between two that do, so it is followed too. */
enum interest { IGNORED, GO_BETWEEN, MATTERS };

struct survey {
	struct profile *profile;
	struct module *module;
	uint8_t *interest; /* by index in the namelist */
	VEC(struct machine_code) text;
	struct arena arena;
};

static const char *stem_of(struct survey *s, const struct nl *nl)
{
	enum clone kind;
	size_t length = clone_stem(nl->name, &kind);
	return nl->name[length] ? arena_text(&s->arena, nl->name, length) : nl->name;
}

static void find_text(struct survey *s, const struct elffile *f)
{
	const struct layout *l = &s->module->layout;
	for (const struct segment *g = l->segments; g < l->segments + l->nsegments; g++) {
		const uint8_t *bytes = g->executable && g->file_size <= MAX_CODE_BYTES ? elffile_code(f, l, g->addr, g->file_size) : NULL;
		if (bytes)
			vec_push(s->text, (struct machine_code){l, g->addr, bytes, g->file_size});
	}
}

static uint64_t fingerprint_of(const struct survey *s, const struct nl *nl)
{
	vec_each (text, s->text) {
		uint64_t offset = nl->value - text->addr;
		if (offset < text->size)
			return cpu_fingerprint(
				(struct machine_code){text->layout, nl->value, text->bytes + offset,
						      MIN(nl->size, text->size - offset)});
	}
	return 0;
}

/* sums is by the number of a name in names. All the symbols of one name come to matter. */
static void add_fingerprints(struct survey *s, const struct strings *names, uint64_t *sums)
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

/* Each is the index of a callee and that of its caller. A false branch seldom lands exactly on a
 * function's first byte. */
typedef VEC(struct keyed) branch_list;

static branch_list find_branches(const struct survey *s, enum interest wanted)
{
	const struct module *m = s->module;
	struct map entries = {0}, seen = {0};
	for (uint32_t i = 0; i < m->nl.n; i++)
		if (s->interest[i] == wanted)
			*map_slot(&entries, m->nl.at[i].value, 0) = i + 1;
	branch_list found = {0};
	vec_each (text, s->text) {
		uint64_t target;
		for (size_t at = 0; entries.n && cpu_find_branch(*text, &at, &target); at++) {
			uint32_t callee = map_get(&entries, target, 0);
			const struct nl *from = callee ? nllookup(m, text->addr + at) : NULL;
			uint64_t caller = from ? (uint64_t)(from - m->nl.at) : 0;
			if (from && !(*map_slot(&seen, callee, caller))++)
				vec_push(found, (struct keyed){callee - 1, caller});
		}
	}
	map_destroy(&seen);
	map_destroy(&entries);
	return found;
}

static void add_callers(struct survey *s, enum interest wanted)
{
	const struct module *m = s->module;
	branch_list branches = find_branches(s, wanted);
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

static void survey_module(struct profile *p, struct module *m, const struct strings *names,
			  uint64_t *sums)
{
	struct elffile f;
	if (!cpu_understands(&m->layout) || !module_open(m, &f))
		return;
	struct survey s = {p, m, .interest = mem_zero(m->nl.n, sizeof *s.interest)};
	find_text(&s, &f);
	add_fingerprints(&s, names, sums);
	add_callers(&s, MATTERS);
	add_callers(&s, GO_BETWEEN);
	elffile_close(&f);
	arena_destroy(&s.arena);
	free(s.text.at);
	free(s.interest);
}

/* Adds the names of the functions that matter, and marks their modules, by id. */
static void choose_functions(struct profile *p, struct strings *names, bool *modules)
{
	uint64_t least = MAX(p->weight / LEAST_SHARE / p->period, LEAST_SAMPLES);
	struct survey scratch = {0};
	struct map samples = {0};
	vec_each (t, p->tallies) {
		const struct site *s = &p->sites.at[p->frames.at[t->stack].site];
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

void code_describe(struct profile *p)
{
	struct strings names = {0};
	bool *chosen = mem_zero(p->catalog.modules.n + 1, sizeof *chosen);
	choose_functions(p, &names, chosen);
	uint64_t *sums = mem_zero(names.all.n, sizeof *sums);
	vec_each (m, p->catalog.modules)
		if (chosen[(*m)->id])
			survey_module(p, *m, &names, sums);
	for (size_t i = 0; i < names.all.n; i++)
		if (sums[i])
			profile_add_fingerprint(p, names.all.at[i], sums[i]);
	free(sums);
	free(chosen);
	strings_destroy(&names);
}
