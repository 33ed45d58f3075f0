/* From a thread's registers and a copy of its stack to a stack of sites. */
#include "core/stacks.h"

#include "util/text.h"

struct tracing {
	struct unwind_client client;
	struct profile *profile;
	const struct space *space;
	uint64_t time_ns;
	size_t n;
	site_id *sites;
};

/* The profiler's own frames make one row, and only where the time is theirs. */
static struct code_place visit_detour(struct tracing *t, const struct mapping *map, uint64_t addr,
				      struct detour d)
{
	if (d.is_counting && !t->n)
		t->sites[t->n++] = profile_marker(t->profile, MARKER_COUNTING);
	if (!d.module)
		return (struct code_place){map->module->id,
					   .link_addr = mapping_link_address(map, addr)};
	t->sites[t->n++] = profile_module_site(t->profile, d.module, d.addr);
	return (struct code_place){d.module->id, d.addr, .pushed = d.pushed, .is_moved = true};
}

/* Python's "-X perf" gives each function a trampoline that calls the interpreter's loop. They have
 * pages to themselves, so a page that has one such caller holds nothing else. */
static bool is_python_trampoline(struct tracing *t, uint64_t addr)
{
	struct profile *p = t->profile;
	uint64_t pid = t->space->pid, page = addr >> 12;
	if (map_get(&p->trampoline_pages, pid, page))
		return true;
	const struct nl *nl = t->n > 1 ? site_symbol(p, t->sites[t->n - 2]) : NULL;
	if (!nl || !starts_with(nl->name, "_PyEval_EvalFrameDefault"))
		return false;
	*map_slot(&p->trampoline_pages, pid, page) = 1;
	return true;
}

static struct code_place visit(struct unwind_client *client, uint64_t addr)
{
	struct tracing *t = (struct tracing *)client;
	const struct mapping *map = space_find(t->space, addr);
	struct detour d;
	if (map && mapping_detour(map, addr, &d))
		return visit_detour(t, map, addr, d);
	site_id id = t->sites[t->n++] = map ? profile_mapped_site(t->profile, map, addr)
					    : profile_site(t->profile, t->space, addr, t->time_ns);
	const struct site *site = &t->profile->sites.at[id];
	if (site->module->kind == MODULE_FILE)
		return (struct code_place){site->module->id, .link_addr = site->addr};
	if (is_python_trampoline(t, addr))
		return (struct code_place){.trampoline = true};
	bool frameless = map_get(&t->profile->frameless, prof_task_id(t->space->pid), 0);
	if (frameless && (t->profile->flags & PROF_HAS_STACKS))
		profile_warn(t->profile,
			     "stacks end at Java's generated code; for its callers, run "
			     "it with -XX:+PreserveFramePointer");
	return (struct code_place){.frameless = frameless};
}

static bool is_code(struct unwind_client *client, uint64_t addr)
{
	return space_find(((struct tracing *)client)->space, addr);
}

static struct module *module_of(struct unwind_client *client, uint32_t id)
{
	return ((struct tracing *)client)->profile->catalog.modules.at[id - 1];
}

static bool open_module(struct unwind_client *client, uint32_t id, struct elffile *f)
{
	return module_open(module_of(client, id), f);
}

static struct inferred_frame infer(struct unwind_client *client, struct code_place place)
{
	return profile_infer_frame(((struct tracing *)client)->profile,
				   module_of(client, place.file), place.link_addr);
}

static int32_t frame_bytes(struct unwind_client *client, struct code_place place, uint64_t start)
{
	return module_frame_bytes(module_of(client, place.file), start, place.link_addr);
}

static void restart(struct unwind_client *client)
{
	((struct tracing *)client)->n = 0;
}

stack_id profile_unwind(struct profile *p, const struct space *s, const struct snapshot *snap,
			uint64_t time_ns)
{
	site_id sites[UNWIND_MAX_FRAMES + 2];
	struct tracing t = {{visit, is_code, open_module, infer, frame_bytes, restart},
			    p,
			    s,
			    time_ns,
			    0,
			    sites};
	if (!p->unwinder)
		p->unwinder = unwinder_create();
	enum unwind_step end = unwind(p->unwinder, snap, &t.client);
	if (end != STEP_END) {
		sites[t.n++] = profile_marker(p, end == STEP_CUT ? MARKER_CUT : MARKER_FAILED);
		bool is_new_sample =
			!snap->is_blocked && !(snap->finder && snap->finder->is_checking);
		profile_lose(p, end == STEP_CUT ? PROF_CUT_STACKS : PROF_FAILED_STACKS,
			     is_new_sample);
	}
	return profile_stack(p, sites, t.n);
}

static bool is_root(const struct profile *p, stack_id stack, const char *marker)
{
	return !p->frames.at[stack].caller && site_is_marker(stack_site(p, stack), marker);
}

bool stack_is_callerless(const struct profile *p, stack_id stack)
{
	stack_id caller = p->frames.at[stack].caller;
	return caller && is_root(p, caller, MARKER_UNSAMPLED);
}

uint64_t profile_cut_weight(const struct profile *p, const struct measure *m)
{
	/* A frame comes after its caller. */
	bool *is_cut = mem_zero(p->frames.n, sizeof *is_cut);
	for (size_t i = 1; i < p->frames.n; i++) {
		const struct frame *f = &p->frames.at[i];
		is_cut[i] = is_cut[f->caller] || is_root(p, (stack_id)i, MARKER_CUT) ||
			    is_root(p, (stack_id)i, MARKER_FAILED) ||
			    stack_is_callerless(p, (stack_id)i);
	}
	uint64_t weight = weight_where(t, m, is_cut[t->stack]);
	free(is_cut);
	return weight;
}
