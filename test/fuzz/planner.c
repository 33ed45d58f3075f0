/* Plans a patch for an ELF file, and checks what the agent will take on trust. */
#include "record/source/patch/patch.h"
#include "test/fuzz/target.h"

static void require(bool so)
{
	if (!so)
		abort();
}

static void check_edits(const struct patch *p)
{
	const struct edit *edits = patch_part(p, PART_EDITS);
	struct map changed = {0};
	for (const struct edit *e = edits; e < edits + p->bytes[PART_EDITS] / sizeof *e; e++) {
		require(e->size && e->size <= sizeof e->bytes && (!e->aimed || e->size >= 4));
		for (uint32_t at = e->at; at < e->at + e->size; at++)
			require(!(*map_slot(&changed, at, 0))++);
		uint32_t distance = 0;
		if (e->aimed)
			memcpy(&distance, e->bytes + e->size - 4, 4);
		require(!e->aimed || e->at + e->size + distance < p->bytes[PART_STUBS]);
	}
	map_destroy(&changed);
}

static void check_places(const struct patch *p, enum part part)
{
	const uint32_t *places = patch_part(p, part);
	for (size_t i = 0; i < p->bytes[part] / sizeof *places; i++)
		require(places[i] >= HOOKS * 8 && places[i] + 4 <= p->bytes[PART_STUBS]);
}

void fuzz_planner(const char *path, unsigned choice)
{
	struct error e = {0};
	struct profile *profile = profile_create(&native_dialect, &(struct places){.offline = true},
						 DETAIL_TASKS, &e);
	struct module *m = module_get(&profile->catalog, path, NULL);
	struct elffile f;
	if (module_open(m, &f) && !refusal_of(&f)) {
		namelist_load(m);
		struct counting counting = {.calls = choice % 2 ? CALLS_ARCS : CALLS_COUNTS};
		struct outlines *known = outlines_create();
		struct patch *p = patch_create(m, &f, &counting, known);
		outlines_destroy(known);
		check_edits(p);
		check_places(p, PART_AIMS);
		check_places(p, PART_COUNTERS);
		free(p);
	}
	elffile_close(&f);
	profile_destroy(profile);
}
