/* Each module's plan, and what the profile is told of it. */
#include "record/source/patch/patch.h"
#include "util/text.h"

#define OWNER(pointer, field)                                                                      \
	((const struct module_plan *)((const char *)(pointer)-offsetof(struct module_plan, field)))

static const char *const reasons[REASONS] = {
	[REASON_UNDECODABLE] = "its code cannot all be decoded",
	[REASON_TOO_SHORT] = "it is too short for a jump, and no padding is near",
	[REASON_UNMOVABLE] = "it starts with a call, trap or system call, and no padding is near",
	[REASON_BRANCHED_INTO] = "other code leads into its first bytes",
	[REASON_LOOPS] = "a loop leads back to its entry",
	[REASON_ODD_ENTRY] = "it is not entered as a function is",
	[REASON_READ] = "its module reads, copies or measures its code",
	[REASON_RUNS_EARLY] = "it runs before counting begins, to choose a function's variant",
	[REASON_REPLACED] = "prof-record replaces it",
	[REASON_FOREIGN] = "it is hand-written or a runtime's own code, which may be read as data",
	[REASON_REWRITTEN] = "its entry has room for a tracer or a live patch to rewrite it",
};

static const char *const failures[PATCH_OUTCOMES] = {
	[PATCH_FORBIDDEN] = "the system forbids writing to code",
	[PATCH_MISFITS] = "its code in memory is not that of its file",
	[PATCH_NO_MEMORY] = "there was no memory for its stubs or counters",
	[PATCH_TOO_MANY] = "the process has too many functions; choose with --calls-module",
	[PATCH_UNANSWERED] = "prof-record did not answer in time",
	[PATCH_REGISTER_TAKEN] =
		"the program uses %gs, which the counters need; --calls=arcs does not",
	[PATCH_NO_THREAD_HOOK] = "its C library could not be patched, to give each thread counters",
	[PATCH_GAVE_UP] = ("the program began to use %gs, which the counters need; --calls=arcs "
			   "does not"),
	[PATCH_NO_REGISTER] =
		"the system will not set %gs, which the counters need; --calls=arcs does not",
	[PATCH_CLONED] = "a thread that was made by clone shares its maker's counters",
	[PATCH_UNTRUSTED] = "its process could not reach its patch, or be sure of its origin",
};

/* ---- From a sample in a stub back to its function ---- */

static bool follow(const struct module_plan *plan, enum part part, uint64_t at, struct detour *d)
{
	enum { PAD_BYTES = 5 };
	const struct patch *p = plan->patch;
	const struct way_back *way =
		find_way(patch_part(p, part), p->bytes[part] / sizeof *way, at);
	if (!way || (part == PART_PADS && at - way->at >= PAD_BYTES))
		return false;
	*d = (struct detour){plan->module, way_origin(way, at), way_pushed(way, at),
			     way->kind < WAY_JUMPS};
	return true;
}

static bool find_in_stubs(const struct detours *detours, uint64_t addr, struct detour *d)
{
	const struct module_plan *plan = OWNER(detours, in_stubs);
	if (!follow(plan, PART_WAYS, addr, d))
		*d = (struct detour){.is_counting = true};
	return true;
}

static bool find_in_module(const struct detours *detours, uint64_t addr, struct detour *d)
{
	return follow(OWNER(detours, in_module), PART_PADS, addr, d);
}

static bool find_in_agent(const struct detours *detours, uint64_t addr, struct detour *d)
{
	(void)detours, (void)addr;
	*d = (struct detour){.is_counting = true};
	return true;
}

/* ---- Planning ---- */

void plans_begin(struct plans *all, struct channel *channel, int done_fd)
{
	*all = (struct plans){channel, .in_agent = {find_in_agent}};
	planners_begin(&all->planners, done_fd);
}

static bool is_own(const struct module *m)
{
	const char *name = base_name(m->path);
	return strcmp(name, AGENT_FOR_PATCHES) == 0 || starts_with(name, "libprof.so");
}

static void leave_module(struct profile *p, struct module *m, const char *why, bool warn)
{
	profile_add_uncounted(p, m, PROF_NONE, "", why);
	if (warn)
		profile_warn(p, "%s: its calls are not counted: %s", m->path, why);
}

/* Tells the profile of a plan that is ready and has been asked for. */
static void adopt(struct plans *all, struct module_plan *plan)
{
	struct profile *p = all->channel->rec->profile;
	struct module *m = plan->module;
	if (plan->refusal && is_chosen_module(&all->channel->rec->recipe->counting, m))
		leave_module(p, m, plan->refusal, true);
	if (!plan->patch)
		return;
	/* A patch with no edits is never applied, so no agent will report on it. */
	if (!plan->patch->bytes[PART_EDITS] && plan->patch->bytes[PART_LEFT])
		plan_report(all, plan, PATCH_APPLIED);
	plan->stubs = module_intern(&p->catalog, MODULE_NAMED, "stubs", m->id);
	module_set_detours(plan->stubs, &plan->in_stubs);
	if (plan->patch->bytes[PART_PADS])
		module_set_detours(m, &plan->in_module);
}

static void finish_plan(struct plans *all, struct module_plan *plan)
{
	struct planned planned = planning_finish(&all->planners, plan->planning);
	plan->planning = NULL;
	plan->patch = planned.patch;
	plan->refusal = planned.refusal;
	plan->is_loader = planned.is_loader;
	if (plan->patch)
		plan->copy = shelves_add(&all->shelves, &all->channel->memory, &planned);
	if (plan->patch && plan->copy.shelf == SEGMENT_REFUSED)
		plan->refusal = failures[PATCH_NO_MEMORY];
	if (plan->asked)
		adopt(all, plan);
}

void plans_collect(struct plans *all)
{
	vec_each (plan, all->unfinished)
		if (planning_is_done((*plan)->planning))
			finish_plan(all, *plan);
	vec_keep(plan, all->unfinished, (*plan)->planning);
}

struct module_plan *plans_foresee(struct plans *all, struct module *m)
{
	struct module_plan *plan = *vec_reach(all->by_module, m->id);
	if (plan)
		return plan;
	plan = all->by_module.at[m->id] = mem_zero(1, sizeof *plan);
	*plan = (struct module_plan){
		{find_in_stubs}, {find_in_module}, .module = m, .copy.shelf = SEGMENT_REFUSED};
	if (!is_own(m) && strcmp(m->path, VDSO_PATH) != 0) {
		module_find(m);
		plan->planning =
			planning_start(&all->planners, m, &all->channel->rec->recipe->counting);
		plan->needs_file = true;
		vec_push(all->unfinished, plan);
	}
	return plan;
}

struct module_plan *plans_get(struct plans *all, struct module *m)
{
	struct module_plan *plan = plans_foresee(all, m);
	if (plan->asked)
		return plan;
	plan->asked = true;
	if (is_own(m))
		module_set_detours(m, &all->in_agent);
	else if (!plan->planning)
		adopt(all, plan);
	return plan;
}

void plans_destroy(struct plans *all)
{
	planners_dismiss(&all->planners);
	vec_each (plan, all->unfinished)
		free(planning_finish(&all->planners, (*plan)->planning).patch);
	free(all->unfinished.at);
	vec_each (plan, all->by_module) {
		if (*plan) {
			free((*plan)->patch);
			free((*plan)->sites);
		}
		free(*plan);
	}
	free(all->by_module.at);
}

/* ---- Telling ---- */

static void tell_counted(struct profile *p, const struct module_plan *plan)
{
	const struct patch *patch = plan->patch;
	struct module *m = plan->module;
	const uint32_t *ranges = patch_part(patch, PART_RANGES),
		       *left = patch_part(patch, PART_LEFT);
	module_set_counted(m, patch->bytes[PART_COUNTED] / sizeof(uint32_t));
	for (size_t i = 0; i < patch->bytes[PART_RANGES] / sizeof *ranges; i += 2)
		profile_add_counted_range(p, m, ranges[i], ranges[i + 1]);
	for (size_t i = 0; i < patch->bytes[PART_LEFT] / sizeof *left; i += 2) {
		const struct nl *nl = nllookup(m, left[i]);
		if (left[i + 1] && left[i + 1] < REASONS)
			profile_add_uncounted(p, m, left[i], nl ? nl->name : "",
					      reasons[left[i + 1]]);
	}
}

void plan_report(struct plans *all, struct module_plan *plan, enum patch_outcome outcome)
{
	struct profile *p = all->channel->rec->profile;
	bool chosen = is_chosen_module(&all->channel->rec->recipe->counting, plan->module);
	if (outcome == PATCH_APPLIED && plan->patch && !plan->applied) {
		plan->applied = true;
		namelist_load(plan->module);
		tell_counted(p, plan);
		if (plan->is_loader && chosen)
			leave_module(p, plan->module, "the loader runs before counting begins",
				     false);
	} else if (outcome < PATCH_OUTCOMES && failures[outcome]) {
		plan->failure = plan->failure ? plan->failure : outcome;
		/* Most failures strike every module of a process, and get one warning for all. */
		bool particular = outcome == PATCH_MISFITS || outcome == PATCH_TOO_MANY;
		leave_module(p, plan->module, failures[outcome], particular);
		if (!particular)
			profile_warn(p, "some calls are not counted: %s", failures[outcome]);
	}
	/* The module was counted in some processes only, or only for a while, so its counts are
	 * partial. */
	if (plan->applied && plan->failure && plan->module->counted.functions)
		profile_withhold_calls(p, plan->module, PROF_NONE, "", failures[plan->failure]);
}

void plan_report_writable(struct plans *all, struct module_plan *plan, uint64_t start, uint64_t end)
{
	const uint32_t *counted = patch_part(plan->patch, PART_COUNTED);
	namelist_load(plan->module);
	for (size_t i = 0; i < plan->patch->bytes[PART_COUNTED] / sizeof *counted; i++) {
		if (counted[i] < start || counted[i] >= end)
			continue;
		const struct nl *nl = nllookup(plan->module, counted[i]);
		profile_withhold_calls(
			all->channel->rec->profile, plan->module, nl ? counted[i] : PROF_NONE,
			nl ? nl->name : "",
			"the program made its code writable, and may have rewritten its entry");
	}
}

static const char *why_unseen(struct module *m)
{
	struct elffile f;
	if (!module_open(m, &f))
		return NULL;
	const char *why = refusal_of(&f), *interpreter = elffile_interpreter(&f);
	GElf_Shdr header;
	if (!why && !interpreter && !elffile_section_of_type(&f, SHT_GNU_verneed, &header) &&
	    f.header.e_entry && !is_loader(&f))
		why = "a static program, or another C library, cannot be entered";
	else if (!why && interpreter && strstr(interpreter, "ld-musl"))
		why = "a program with another C library cannot be entered";
	else if (!why && interpreter)
		why = "its process could not be entered: it is set-uid, or has lost LD_PRELOAD or "
		      "its IPC namespace";
	else if (!why && m->catalog->program && m->catalog->program->counted.functions)
		why = "it was opened with dlmopen, or its process could not be entered";
	elffile_close(&f);
	return why;
}

/* Whether modules were planned, and no function of any is to be counted. */
static bool counts_nothing(const struct plans *all)
{
	bool planned = false;
	vec_each (plan, all->by_module) {
		const struct patch *patch = *plan ? (*plan)->patch : NULL;
		if (patch && patch->bytes[PART_COUNTED])
			return false;
		planned |= patch != NULL;
	}
	return planned;
}

void plans_explain(struct plans *all)
{
	struct profile *p = all->channel->rec->profile;
	const struct counting *choice = &all->channel->rec->recipe->counting;
	bool *ran = mem_zero(p->catalog.modules.n + 1, sizeof *ran);
	vec_each (t, p->main.tallies)
		ran[stack_site(p, t->stack)->module->id] = true;
	if (p->catalog.program)
		ran[p->catalog.program->id] = true;
	vec_each (each, p->catalog.modules) {
		struct module *m = *each;
		bool asked = m->id < all->by_module.n && all->by_module.at[m->id] &&
			     all->by_module.at[m->id]->asked;
		const char *why = ran[m->id] && !asked && m->kind == MODULE_FILE &&
						  m->path[0] == '/' && !is_own(m) &&
						  is_chosen_module(choice, m)
					  ? why_unseen(m)
					  : NULL;
		if (why)
			leave_module(p, m, why, true);
	}
	free(ran);
	if ((choice->functions || choice->modules) && !p->arcs.n && counts_nothing(all))
		profile_warn(p, "no calls are counted: %s matches no function that can be counted",
			     !choice->modules     ? "--calls-match"
			     : !choice->functions ? "--calls-module"
						  : "--calls-match with --calls-module");
	if (!all->by_module.n && !p->catalog.program)
		profile_warn(p, "no calls are counted: a static or set-uid program, or one with "
				"another C library, cannot be entered");
}
