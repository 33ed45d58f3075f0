/* Our extensions to mon.out. The structures are in monv.h; doc/mon-out.md specifies them. */
#include <inttypes.h>
#include <limits.h>

#include "read/solaris/versioned.h"

static bool read_info(struct versioned *v, struct cursor *c)
{
	struct profile *p = v->profile;
	v->period = cur_u64(c);
	uint64_t scale = cur_u64(c);
	v->flags = cur_u64(c);
	/* An older prof keeps the heap's flags in a sum, and drops its figures. */
	profile_mark(p, v->flags & ~(uint64_t)(PROF_HAS_ALL_CALLS | PROF_COMMAND_CHOSEN |
					       PROF_HAS_HEAP | PROF_HAS_HELD));
	for (int i = 0; i < PROF_LOSSES; i++)
		profile_lose(p, i, cur_u64(c));
	const char *unit = cur_string(c), *clock = cur_string(c), *command = cur_string(c);
	if (cur_failed(c) || !scale)
		return false;
	profile_set_command(p, v->flags & PROF_COMMAND_CHOSEN
				       ? command
				       : input_command(p, v->reading, command));
	v->described = true;
	return profile_measure(p, v->file->path, unit, scale, v->period, clock);
}

static void read_symbols(struct profile *p, struct module *m, struct cursor *c, uint64_t n)
{
	for (uint64_t i = 0; i < n; i++) {
		struct nl nl = {0};
		nl.value = cur_u64(c);
		nl.size = cur_u64(c);
		nl.flags = (uint16_t)cur_u64(c);
		nl.name = cur_string(c);
		nl.source = profile_string(p, cur_string(c));
		if (strlen(nl.name) > LIMIT_NAME_BYTES)
			nl.name = profile_string(p, nl.name); /* which refuses it */
		if (cur_failed(c))
			return;
		namelist_store(m, nl);
	}
}

/* Offsets must not meet the symbols that another input has stored, so they get a module apart. */
static struct module *name_afterwards(struct module *m, struct mapping *map, bool are_offsets)
{
	uint64_t code_addr;
	m = are_offsets ? module_twin(m) : m;
	bool has_debug_file = module_find_debug_only(m, &code_addr);
	map->linked = !are_offsets || (has_debug_file && !module_find(m));
	if (are_offsets && map->linked)
		map->offset = code_addr;
	return m;
}

static bool read_module(struct versioned *v, struct cursor *c)
{
	struct profile *p = v->profile;
	struct mapping map = {.linked = true};
	map.start = cur_u64(c);
	map.end = cur_u64(c);
	map.offset = cur_u64(c);
	struct identity id = {0};
	id.file_size = cur_u64(c);
	id.mtime_ns = cur_u64(c);
	uint64_t symbols = cur_u64(c);
	uint32_t flags = cur_u32(c);
	id.build_id_size = cur_u32(c);
	cur_copy(c, id.build_id, sizeof id.build_id);
	const char *path = cur_string(c), *gap_name = cur_string(c);
	if (cur_failed(c) || id.build_id_size > sizeof id.build_id)
		return false;

	struct module *m = module_get(&p->catalog, path, &id);
	if (flags & (PROF_MODULE_OFFSETS | PROF_MODULE_LINKED)) {
		flags &= ~(uint32_t)PROF_MODULE_FILELESS;
		m = name_afterwards(m, &map, flags & PROF_MODULE_OFFSETS);
	}
	map.module = m;
	module_hint(m, (struct hints){.gap_name = *gap_name ? gap_name : NULL,
				      .fileless = flags & PROF_MODULE_FILELESS,
				      .all_counted = (flags & PROF_MODULE_ALL_CALLS) ||
						     (v->flags & PROF_HAS_ALL_CALLS)});
	if (flags & PROF_MODULE_PROGRAM)
		profile_set_program(p, m);
	struct identity there;
	if (!(flags & PROF_MODULE_SPARE_NAMES) || !identity_of(path, &there) ||
	    !identity_fits(&id, &there))
		read_symbols(p, m, c, symbols);
	space_map(v->space, map);
	return true;
}

static bool read_names(struct versioned *v, struct cursor *c)
{
	uint64_t n = cur_u64(c);
	const char *module = cur_string(c);
	if (strlen(module) > PATH_MAX)
		return false;
	for (uint64_t i = 0; i < n; i++) {
		uint64_t pc = cur_u64(c), line = cur_u64(c);
		const char *name = cur_string(c), *file = cur_string(c);
		const char *source = v->version == PROF_SOURCED_VER ? cur_string(c) : "";
		if (cur_failed(c))
			return false;
		site_id site = profile_sourced_site(v->profile, module, name, source, file,
						    (uint32_t)line);
		*map_slot(&v->named, pc, 0) = site;
	}
	return true;
}

static bool read_context(struct versioned *v, struct cursor *c)
{
	struct context context = {0};
	context.pid = cur_u64(c);
	context.tid = cur_u64(c);
	context.cpu = cur_u64(c);
	context.state = cur_string(c);
	profile_name_process(v->profile, context.pid, cur_string(c));
	profile_name_thread(v->profile, context.tid, cur_string(c));
	context.program = cur_left(c) ? cur_string(c) : NULL;
	v->context = profile_context(v->profile, context);
	v->space->pid = context.pid;
	vec_push(v->contexts, (struct stored_context){v->context, context.pid});
	return true;
}

/* Turns a frame's number in the file into its stack. False if there is no such frame. */
static bool numbered_frame(const struct versioned *v, uint64_t number, stack_id *stack)
{
	if (number > v->frames.n)
		return false;
	*stack = number ? v->frames.at[number - 1] : 0;
	return true;
}

bool versioned_stack(struct versioned *v, ProfFrame frame, stack_id *stack)
{
	if (!numbered_frame(v, frame.caller, stack))
		return false;
	*stack = profile_push(v->profile, *stack, versioned_site(v, frame.pc));
	return true;
}

static bool read_frame(struct versioned *v, struct cursor *c, stack_id *stack)
{
	uint64_t caller = cur_u64(c), pc = cur_u64(c);
	return !cur_failed(c) && versioned_stack(v, (ProfFrame){caller, pc}, stack);
}

static bool read_stacks(struct versioned *v, struct cursor *c)
{
	for (uint64_t n = cur_u64(c); n > 0; n--) {
		stack_id stack;
		if (!read_frame(v, c, &stack))
			return false;
		vec_push(v->frames, stack);
	}
	return true;
}

static bool read_callers(struct versioned *v, struct cursor *c)
{
	v->callers.n = 0;
	for (uint64_t n = cur_u64(c); n > 0; n--) {
		stack_id stack;
		if (!numbered_frame(v, cur_u32(c), &stack) || cur_failed(c))
			return false;
		vec_push(v->callers, stack);
	}
	return true;
}

static bool read_packed(struct versioned *v, struct cursor *c)
{
	ProfFrame frame = {0};
	for (uint64_t n = cur_u64(c); n > 0; n--) {
		frame.caller += cur_leb(c);
		frame.pc += unzigzag(cur_leb(c));
		struct cost cost = {.samples = cur_leb(c)};
		stack_id stack;
		if (cur_failed(c) ||
		    __builtin_mul_overflow(cost.samples, v->period, &cost.weight) ||
		    !versioned_stack(v, frame, &stack))
			return false;
		profile_add(v->profile, stack, v->context, cost);
	}
	return true;
}

static bool read_tallies(struct versioned *v, struct cursor *c)
{
	if (v->version == PROF_PACKED_VER)
		return read_packed(v, c);
	enum measure_id id = v->kind == PROF_EXT_WAITS ? MEASURE_WAIT : MEASURE_MAIN;
	for (uint64_t n = cur_u64(c); n > 0; n--) {
		stack_id stack;
		if (!read_frame(v, c, &stack))
			return false;
		struct cost cost = {0};
		cost.weight = cur_u64(c);
		cost.samples = cur_u64(c);
		profile_add_to(v->profile, id, stack, v->context, cost);
		for (enum measure_id figure = MEASURE_INSTRUCTIONS; figure <= MEASURE_STORES;
		     figure++)
			profile_add_count(v->profile, figure, stack, v->context, cur_u64(c));
	}
	return true;
}

static float read_variance(struct cursor *c)
{
	float deviation = (float)cur_leb(c);
	return MIN(deviation, 1e15F) * MIN(deviation, 1e15F);
}

static bool read_heap(struct versioned *v, struct cursor *c)
{
	struct profile *p = v->profile;
	uint64_t kind = cur_u64(c), n = cur_u64(c);
	if (kind >= PROF_HEAP_SLICES)
		return kind > PROF_HEAP_SLICES || slices_read_live_bytes(v, c, n);
	enum measure_id id = FIRST_HEAP_MEASURE + kind;
	profile_mark(p, p->measures[id].flag);
	if (kind == PROF_HEAP_BYTES && !n)
		profile_add_heap_input(p);
	for (ProfFrame frame = {0}; n > 0; n--) {
		frame.caller += unzigzag(cur_leb(c));
		frame.pc += unzigzag(cur_leb(c));
		struct cost cost = {.weight = cur_leb(c)};
		cost.samples = cur_leb(c);
		cost.variance = read_variance(c);
		cost.stack_variance = read_variance(c);
		stack_id stack;
		if (cur_failed(c) || !versioned_stack(v, frame, &stack))
			return false;
		profile_add_to(p, id, stack, v->context, cost);
	}
	return true;
}

static bool read_usage(struct versioned *v, struct cursor *c)
{
	ProfUsage usage = {.pid = cur_u64(c)};
	for (int i = 0; i < PROF_USAGE_FIELDS; i++)
		usage.value[i] = cur_u64(c);
	const char *name = cur_string(c), *clock = v->profile->clock;
	/* In a sum of experiments it is a command line. */
	if (!(v->flags & PROF_COMMAND_CHOSEN) && clock && strcmp(clock, "gprofng") == 0)
		name = input_command(v->profile, v->reading, name);
	profile_add_usage(v->profile, &usage, name);
	return true;
}

static bool read_note(struct versioned *v, struct cursor *c)
{
	profile_warn(v->profile, "%s", cur_string(c));
	return true;
}

/* A sum ended as the worst of its parts did. */
static bool read_facts(struct versioned *v, struct cursor *c)
{
	struct profile *p = v->profile;
	uint64_t n = cur_u64(c);
	for (int fact = 0; (uint64_t)fact < MIN(n, PROF_FACTS); fact++) {
		uint64_t value = cur_u64(c), before = p->facts[fact];
		if (value == PROF_NONE)
			continue;
		if (fact == PROF_FACT_STACKLESS)
			v->stackless = value;
		else if (fact == PROF_FACT_SIZE)
			profile_set_fact(p, fact, before == PROF_NONE ? value : 0);
		else
			profile_set_fact(p, fact, before == PROF_NONE ? value : MAX(before, value));
	}
	return true;
}

static bool read_code(struct versioned *v, struct cursor *c)
{
	for (uint64_t n = cur_u64(c); n > 0 && !cur_failed(c); n--) {
		uint64_t hash = cur_u64(c);
		profile_add_fingerprint(v->profile, cur_string(c), hash);
	}
	return true;
}

static bool read_direct_calls(struct versioned *v, struct cursor *c)
{
	for (uint64_t n = cur_u64(c); n > 0 && !cur_failed(c); n--) {
		const char *caller = cur_string(c);
		profile_add_direct_call(v->profile, caller, cur_string(c));
	}
	return true;
}

static bool read_counted(struct versioned *v, struct cursor *c)
{
	const struct mapping *map = space_find(v->space, cur_u64(c));
	uint64_t functions = cur_u64(c), ranges = cur_u64(c), left = cur_u64(c);
	if (!map)
		return false;
	module_set_counted(map->module, functions);
	for (; ranges > 0 && !cur_failed(c); ranges--) {
		uint64_t low = cur_u64(c);
		profile_add_counted_range(v->profile, map->module, low, cur_u64(c));
	}
	for (; left > 0 && !cur_failed(c); left--) {
		uint64_t addr = cur_u64(c);
		const char *name = cur_string(c);
		profile_add_uncounted(v->profile, map->module, addr,
				      profile_string(v->profile, name),
				      profile_string(v->profile, cur_string(c)));
	}
	return true;
}

/* Only addresses: the names and reasons are in the list of counted functions, read earlier. */
static bool read_withheld(struct versioned *v, struct cursor *c)
{
	const struct mapping *map = space_find(v->space, cur_u64(c));
	for (uint64_t n = cur_u64(c); map && n > 0 && !cur_failed(c); n--)
		profile_withhold_calls(v->profile, map->module, cur_u64(c), "", "");
	return map;
}

static bool read_sharers(struct versioned *v, struct cursor *c)
{
	const struct mapping *map = space_find(v->space, cur_u64(c));
	uint64_t last = 0;
	for (uint64_t n = cur_u64(c); map && n > 0 && !cur_failed(c); n--) {
		struct sharer sharer = {.value = cur_u64(c)};
		sharer.name = profile_string(v->profile, cur_string(c));
		if (sharer.value < last || sharer.value == UINT64_MAX)
			return false;
		last = sharer.value;
		module_add_sharer(map->module, sharer);
	}
	return map;
}

static bool read_end(struct versioned *v, struct cursor *c)
{
	(void)c;
	return v->ended = v->described;
}

static const struct {
	const char *name;
	bool (*read)(struct versioned *v, struct cursor *c);
} kinds[] = {
	[PROF_EXT_INFO] = {"description", read_info},
	[PROF_EXT_MODULE] = {"module", read_module},
	[PROF_EXT_NAMES] = {"list of names", read_names},
	[PROF_EXT_CONTEXT] = {"context", read_context},
	[PROF_EXT_STACKS] = {"list of stack frames", read_stacks},
	[PROF_EXT_CALLERS] = {"list of callers", read_callers},
	[PROF_EXT_WEIGHTS] = {"list of weighted samples", read_tallies},
	[PROF_EXT_USAGE] = {"usage record", read_usage},
	[PROF_EXT_NOTE] = {"note", read_note},
	[PROF_EXT_END] = {"end mark", read_end},
	[PROF_EXT_FACTS] = {"list of facts", read_facts},
	[PROF_EXT_CODE] = {"list of fingerprints", read_code},
	[PROF_EXT_DIRECT] = {"list of direct calls", read_direct_calls},
	[PROF_EXT_COUNTED] = {"list of counted functions", read_counted},
	[PROF_EXT_WAITS] = {"list of waits", read_tallies},
	[PROF_EXT_SHARED] = {"list of folded functions", read_sharers},
	[PROF_EXT_HEAP] = {"list of heap figures", read_heap},
	[PROF_EXT_WITHHELD] = {"list of withheld counts", read_withheld},
	[PROF_EXT_AXIS] = {"axis of time", slices_read_axis},
	[PROF_EXT_SLICES] = {"list of slices", slices_read},
};

bool extension_read(struct versioned *v, struct cursor *c)
{
	uint32_t kind = v->kind = cur_u32(c), version = v->version = cur_u32(c);
	if (kind >= COUNT_OF(kinds) || !kinds[kind].read)
		return true;
	bool packed = kind == PROF_EXT_WEIGHTS && version == PROF_PACKED_VER;
	bool sourced = kind == PROF_EXT_NAMES && version == PROF_SOURCED_VER;
	if (version > PROF_EXT_VER && !packed && !sourced)
		return fault(v, "version %" PRIu32 " of the %s needs a newer prof", version,
			     kinds[kind].name);
	if (!kinds[kind].read(v, c) || cur_failed(c))
		return fault(v, "damaged %s", kinds[kind].name);
	return true;
}
