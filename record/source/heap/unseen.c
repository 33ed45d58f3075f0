/* Saying which allocations were not seen, and withholding the figures that are only a part. */
#include "debug/elffile.h"
#include "record/source/heap/heap.h"

struct heap_program {
	const char *path;
	uint64_t counted;      /* how many of its runs were */
	enum heap_start aside; /* why some run was not; HEAP_COUNTED if no agent has said so */
};

void coverage_destroy(struct heap_coverage *c)
{
	uncounted_destroy(&c->runs);
	free(c->programs.at);
}

static struct heap_program *program_at(struct heap_coverage *c, const char *path)
{
	vec_each (known, c->programs)
		if (strcmp(known->path, path) == 0)
			return known;
	vec_push(c->programs, (struct heap_program){.path = path});
	return &c->programs.at[c->programs.n - 1];
}

void coverage_add_start(struct heap_coverage *c, const char *program, enum heap_start outcome)
{
	struct heap_program *known = program_at(c, program ? program : "a program");
	if (outcome == HEAP_COUNTED)
		known->counted++;
	else
		known->aside = outcome;
}

#define NO_AGENT "it is static or set-uid, does not use glibc, or has lost LD_PRELOAD"

static const char *why_unseen(const struct heap_program *program)
{
	return program->aside == HEAP_OWN_MALLOC  ? "it has a malloc of its own"
	       : program->aside == HEAP_SANITIZED ? "a sanitizer has taken the place of its malloc"
						  : NO_AGENT;
}

static void warn_of_unseen(struct profile *p, const char *path, const char *why)
{
	profile_mark(p, PROF_MISSED_HEAP);
	profile_warn(p, "%s: its allocations cannot be seen: %s", path, why);
}

/* Flags each module that ran where allocations were not counted. */
static void find_partial(struct heap_coverage *c, bool *partial)
{
	struct profile *p = c->runs.channel->rec->profile;
	vec_each (known, c->programs) {
		if (!known->aside)
			continue;
		warn_of_unseen(p, known->path, why_unseen(known));
		vec_each (m, p->catalog.modules)
			partial[(*m)->id] |= strcmp((*m)->path, known->path) == 0;
	}
	vec_each (loaded, c->runs.programs) {
		const struct heap_program *known = program_at(c, loaded->module->path);
		if (loaded->runs <= known->counted)
			continue;
		warn_of_unseen(p, known->path, why_unseen(known));
		vec_each (m, p->catalog.modules)
			partial[(*m)->id] |= uncounted_is_loaded_by(&c->runs, *m, loaded);
	}
	vec_each (m, p->catalog.modules) {
		if (!uncounted_was_seen(&c->runs, *m))
			continue;
		partial[(*m)->id] = true;
		warn_of_unseen(p, "a process", NO_AGENT);
	}
	if (!(p->flags & (PROF_HAS_HEAP | PROF_MISSED_HEAP)))
		warn_of_unseen(p, p->command ? p->command : "the command", NO_AGENT);
}

/* Warns if a program has, or calls, a well-known allocator by a name that is not wrapped. */
static void look_for_allocators(struct profile *p, const char *path)
{
	static const char *const names[] = {
		"mallocx",   "je_malloc", "_rjem_malloc",     "tc_malloc",       "mi_malloc",
		"GC_malloc", "rpmalloc",  "runtime.mallocgc", "scalable_malloc", "PyObject_Malloc"};
	struct elffile f;
	bool is_open = elffile_open(&f, path, NULL);
	const char *found = is_open ? elffile_first_used(&f, names, COUNT_OF(names)) : NULL;
	if (found)
		profile_warn(p,
			     "%s: it has another allocator, %s; the heap figures have only the "
			     "memory that comes from malloc and its kin",
			     path, found);
	elffile_close(&f);
}

void coverage_explain(struct heap_coverage *c)
{
	struct channel *channel = c->runs.channel;
	struct profile *p = channel->rec->profile;
	unsigned missed = channel->memory.control->heap_missed;
	/* Withholding adds the module of the markers, if there is none. */
	size_t modules = p->catalog.modules.n + 2;
	bool *partial = memset(mem_zero(modules, 1), (missed & HEAP_MISSED_COUNTS) != 0, modules);
	find_partial(c, partial);
	if (missed & HEAP_MISSED_COUNTS)
		warn_of_unseen(p, "a thread", "there was no memory for its counters");
	if (missed & HEAP_MISSED_PLUGIN)
		warn_of_unseen(p, "a plug-in",
			       "RTLD_DEEPBIND or dlmopen binds it straight to the allocator, so "
			       "the blocks that it frees also seem to stay live");
	if (p->flags & PROF_MISSED_HEAP)
		profile_withhold_heap(p, partial);
	free(partial);
	if (missed & HEAP_MISSED_EVENTS) {
		profile_withhold_held(p);
		profile_warn(p, "the peak and the live bytes are left out, and stacks are missing: "
				"a process ran out of memory, or prof-record stalled");
	}
	vec_each (known, c->programs)
		if (known->counted)
			look_for_allocators(p, known->path);
}
