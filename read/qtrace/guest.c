/* qtrace.pid: a time delta, a type and that type's fields in each record. Its "pid" is a thread. */
#include "read/qtrace/trace.h"
#include "util/text.h"

#define UNNAMED "(unknown)"
#define GENERATED "(dynamic)"
#define VECTORS 0xFFFF0000U
#define USUAL_KERNEL_START 0xC0000000U

enum {
	END,
	FORK,
	CLONE,
	SWITCH,
	EXEC,
	MMAP,
	EXIT,
	KERNEL_THREAD,
	SYMBOL_ADD,
	SYMBOL_REMOVE,
	MUNMAP,
	NO_ACTION,
	NAME
};

static struct memory *new_memory(struct guest *g, uint64_t pid, const struct memory *parent)
{
	struct memory *m = arena_alloc(&g->profile->arena, sizeof *m);
	vec_push(g->memories, m);
	m->space = space_create(&g->profile->catalog, pid, parent ? parent->space : NULL);
	for (size_t i = 0; parent && i < parent->symbols.n; i++)
		vec_push(m->symbols, parent->symbols.at[i]);
	g->symbols += m->symbols.n;
	return m;
}

static struct task *new_task(struct guest *g, uint64_t tgid, uint64_t pid, struct memory *memory)
{
	struct task *t = arena_alloc(&g->profile->arena, sizeof *t);
	*t = (struct task){pid, tgid, .memory = memory};
	vec_push(g->tasks, t);
	*map_slot(&g->by_pid, pid, 0) = (uint32_t)g->tasks.n;
	return t;
}

struct task *guest_task(struct guest *g, uint64_t pid)
{
	uint32_t found = map_get(&g->by_pid, pid, 0);
	return found ? g->tasks.at[found - 1] : new_task(g, pid, pid, new_memory(g, pid, NULL));
}

context_id guest_context(struct guest *g, const struct task *t)
{
	return profile_context(g->profile, (struct context){t->tgid, t->pid, .cpu = PROF_NONE});
}

static void name_task(struct guest *g, const struct task *t, const char *name)
{
	profile_name_thread(g->profile, t->pid, name);
	if (t->pid == t->tgid)
		profile_name_process(g->profile, t->tgid, name);
}

/* ---- Records ---- */

struct record {
	uint64_t numbers[3];
	const char *text;
};

/* A record's numbers, and its string; for exec, the first of its strings. */
static struct record read_fields(struct channel *c, uint64_t type)
{
	static const struct {
		uint8_t numbers, strings;
	} shapes[] = {
		[FORK] = {2, 0},          [CLONE] = {2, 0},      [SWITCH] = {1, 0},
		[EXEC] = {1, 0},          [MMAP] = {3, 1},       [EXIT] = {1, 0},
		[KERNEL_THREAD] = {2, 1}, [SYMBOL_ADD] = {1, 1}, [SYMBOL_REMOVE] = {1, 0},
		[MUNMAP] = {2, 0},        [NAME] = {1, 1},
	};
	struct record r = {.text = ""};
	for (size_t i = 0; i < shapes[type].numbers; i++)
		r.numbers[i] = channel_unsigned(c);
	uint64_t strings = type == EXEC ? r.numbers[0] : shapes[type].strings;
	for (uint64_t i = 0; i < strings && !c->ran_out && !profile_failed(c->profile); i++) {
		const char *text = channel_string(c);
		r.text = i ? r.text : text;
	}
	return r;
}

static void change_symbol(struct guest *g, uint64_t addr, const char *name)
{
	struct memory *m = g->current->memory;
	struct code_symbol symbol = {addr, name};
	size_t i = vec_bisect(each, m->symbols, each->addr < addr);
	bool there = i < m->symbols.n && m->symbols.at[i].addr == addr;
	if (name && there) {
		m->symbols.at[i] = symbol;
	} else if (name) {
		vec_insert(m->symbols, i, symbol);
		g->symbols++;
	} else if (there) {
		memmove(m->symbols.at + i, m->symbols.at + i + 1,
			(--m->symbols.n - i) * sizeof symbol);
		g->symbols--;
	}
}

/* kernel_file is NULL for any other module. */
static struct module *traced_module(struct guest *g, const char *path, const char *kernel_file)
{
	const struct places *places = g->profile->catalog.places;
	struct module *m = module_get(&g->profile->catalog, path, NULL);
	namelist_choose_rules(m, RULES_TRACE);
	/* This machine's files of the same name are not the guest's. */
	module_hint(m,
		    (struct hints){{kernel_file},
				   UNNAMED,
				   .kernel = kernel_file,
				   .fileless = !kernel_file && !places->sysroot && !places->program,
				   .all_counted = !g->reading->methods});
	return m;
}

static void apply(struct guest *g, uint64_t type, const struct record *r)
{
	struct profile *p = g->profile;
	struct task *now = g->current, *t;
	const uint64_t *n = r->numbers;
	switch (type) {
	case FORK:
	case CLONE:
		t = new_task(g, n[0], n[1],
			     type == CLONE ? now->memory : new_memory(g, n[0], now->memory));
		name_task(g, t, profile_thread_name(p, now->pid));
		break;
	case SWITCH:
		g->current = guest_task(g, n[0]);
		break;
	case EXEC:
		now->memory = new_memory(g, now->tgid, NULL);
		name_task(g, now, r->text);
		break;
	case MMAP:
	case MUNMAP:
		space_map(now->memory->space,
			  (struct mapping){n[0], n[1], n[2], false,
					   type == MMAP ? traced_module(g, r->text, NULL) : NULL});
		break;
	case KERNEL_THREAD:
		t = guest_task(g, n[1]);
		t->tgid = n[0];
		name_task(g, t, r->text);
		break;
	case SYMBOL_ADD:
	case SYMBOL_REMOVE:
		change_symbol(g, n[0], type == SYMBOL_ADD ? r->text : NULL);
		break;
	case NAME:
		name_task(g, guest_task(g, n[0]), r->text);
		break;
	default:
		break;
	}
}

static void read_head(struct guest *g)
{
	uint64_t delta = channel_unsigned(&g->channel);
	g->type = channel_unsigned(&g->channel);
	if (channel_advance(&g->channel, delta, g->type == END) && g->type > NAME)
		channel_fault(&g->channel, "a record has an unknown type");
}

void guest_step(struct guest *g)
{
	struct record r = read_fields(&g->channel, g->type);
	if (!g->channel.ran_out)
		apply(g, g->type, &r);
	if (g->symbols > LIMIT_ALL_MAPPINGS || g->current->memory->symbols.n > LIMIT_SPACE_MAPPINGS)
		channel_fault(&g->channel,
			      "generated code has more symbols than the limit on mappings");
	g->context = guest_context(g, g->current);
	read_head(g);
}

/* ---- From address to function ---- */

static bool open_kernel(struct guest *g)
{
	struct profile *p = g->profile;
	const char *path = g->reading->kernel, *root = p->catalog.places->sysroot;
	g->kernel_start = USUAL_KERNEL_START;
	if (!path)
		return true;
	/* Inside the root it goes by its path there, as every other file does. */
	size_t length = root && starts_with(path, root) ? strlen(root) - ends_with(root, "/") : 0;
	g->kernel = traced_module(g, path[length] == '/' ? path + length : path, path);
	namelist_load(g->kernel);
	if (!g->kernel->nl.n)
		return fail(p->error, STATUS_BAD_PROGRAM,
			    "%s: not an ELF file with a kernel's symbols", path);
	g->kernel_start = g->kernel->values[0];
	return true;
}

static struct arc named_entry(struct profile *p, const char *module, const char *name,
			      bool at_start)
{
	return (struct arc){.to = profile_named_site(p, module, name, NULL, 0), .count = at_start};
}

static struct arc fixed_entry(struct profile *p, uint32_t addr)
{
	static const struct {
		uint32_t first, last;
		const char *name;
		bool is_function;
	} ranges[] = {
		{0, 0x13, "(bootloader_start)", false},
		{VECTORS, VECTORS + 0x4FF, "(vector_start)", false},
		{VECTORS + 0xF80, VECTORS + 0xF9F, "(kuser_atomic_inc)", true},
		{VECTORS + 0xFA0, VECTORS + 0xFBF, "(kuser_atomic_dec)", true},
		{VECTORS + 0xFC0, VECTORS + 0xFFF, "(kuser_cmpxchg)", true},
	};
	for (size_t i = 0; i < COUNT_OF(ranges); i++)
		if (addr >= ranges[i].first && addr <= ranges[i].last)
			return named_entry(p, i ? "(exception vectors)" : "(bootloader)",
					   ranges[i].name,
					   ranges[i].is_function && addr == ranges[i].first);
	return (struct arc){0};
}

struct arc guest_entry(struct guest *g, uint32_t addr)
{
	struct profile *p = g->profile;
	struct arc entry = fixed_entry(p, addr);
	if (entry.to)
		return entry;
	const struct memory *m = g->current->memory;
	const struct mapping *map = space_find(m->space, addr);
	if (map && map->module->hints.fileless && !map->module->hit)
		profile_warn(
			p,
			"the guest's functions cannot be named without its files: give --sysroot=DIR");
	if (map)
		return (struct arc){
			.to = profile_mapped_site(p, map, addr), .entry_only = true, .count = 1};

	if (addr >= g->kernel_start && addr < VECTORS && g->kernel) {
		uint64_t last = g->kernel->values[g->kernel->nl.n - 1];
		return (struct arc){.to = profile_module_site(p, g->kernel, MIN(addr, last + 1)),
				    .entry_only = true,
				    .count = 1};
	}
	size_t after = vec_bisect(each, m->symbols, each->addr <= addr);
	/* Generated code has no size, so a symbol would otherwise claim the whole kernel. */
	if (!g->kernel && addr >= g->kernel_start && addr < VECTORS &&
	    !(after && m->symbols.at[after - 1].addr >= g->kernel_start)) {
		profile_warn(
			p,
			"the guest's kernel cannot be named without its file: give --kernel=FILE");
		after = 0;
	}
	return after ? named_entry(p, GENERATED, m->symbols.at[after - 1].name,
				   m->symbols.at[after - 1].addr == addr)
		     : named_entry(p, "", UNNAMED, false);
}

bool guest_open(struct guest *g, struct profile *p, const struct input *in)
{
	*g = (struct guest){.profile = p, .reading = in->reading};
	g->current = guest_task(g, 0);
	g->context = guest_context(g, g->current);
	if (!channel_open(&g->channel, p, in->path, "qtrace.pid", false) || !open_kernel(g))
		return false;
	read_head(g);
	return true;
}

void guest_close(struct guest *g)
{
	channel_close(&g->channel);
	vec_each (t, g->tasks)
		free((*t)->methods.at);
	vec_each (m, g->memories) {
		space_clear((*m)->space);
		free((*m)->symbols.at);
	}
	free_all(g->tasks.at, g->memories.at);
	map_destroy(&g->by_pid);
}
