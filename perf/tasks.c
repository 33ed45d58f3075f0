/* Follows processes through fork, exec and mmap, and turns a sample into a stack of sites. */
#include "perf/perf.h"
#include "util/text.h"

#define MISC_MMAP_BUILD_ID (1U << 14)
enum { PERF_BUILD_ID_BYTES = 20, MAX_CHAIN = UINT16_MAX / 8, KERNEL_CHAIN = 127 };

void perf_tasks_destroy(struct perf_tasks *t)
{
	perf_kernel_destroy(t->kernel);
	free_all(t->identities.at, t->processes.at);
	maps_destroy(&t->by_pid, &t->identity_by_path);
}

void perf_tasks_identify(struct perf_tasks *t, const char *path, const struct identity *id)
{
	vec_push(t->identities, *id);
	*map_slot(&t->identity_by_path, strings_number(&t->profile->strings, path), 0) =
		(uint32_t)t->identities.n;
}

struct perf_process *perf_process(struct perf_tasks *t, uint64_t pid)
{
	return vec_item_for(
		t->processes, &t->by_pid, pid, 0,
		(struct perf_process){.space = space_create(&t->profile->catalog, pid, NULL)});
}

void perf_tasks_sweep(struct perf_tasks *t, map_filter *stays, void *asker)
{
	vec_each (process, t->processes)
		if (!stays(asker, process->space->pid, NULL))
			space_release(process->space);
	vec_keep_indexed(process, t->processes, &t->by_pid, process->space->pid,
			 !process->space->released);
}

static struct perf_kernel *kernel_of(struct perf_tasks *t)
{
	if (!t->kernel)
		t->kernel = perf_kernel_create(t->profile, t->kernel_file);
	return t->kernel;
}

const char *perf_cached_copy(struct profile *p, const struct identity *id, const char *leaf)
{
	const char *home = getenv("HOME");
	char hex[2 * PROF_BUILD_ID_MAX + 1];
	identity_hex(id, hex);
	return home && *hex ? arena_printf(&p->arena, "%s/.debug/.build-id/%.2s/%s/%s", home, hex,
					   hex + 2, leaf)
			    : NULL;
}

/* ---- Following the records ---- */

bool perf_is_anonymous(const char *path)
{
	static const char *const prefixes[] = {"//anon",    "[heap]",         "[stack", "[anon",
					       "/dev/zero", "/anon_hugepage", "/SYSV",  "/memfd:"};
	return !*path || array_find(prefix, prefixes, starts_with(path, *prefix));
}

size_t perf_path_length(const char *path)
{
	static const char mark[] = " (deleted)";
	return strlen(path) - (ends_with(path, mark) ? strlen(mark) : 0);
}

static struct module *mapped_module(struct profile *p, const char *path, const struct identity *id)
{
	size_t length = perf_path_length(path);
	if (length < strlen(path))
		path = arena_text(&p->arena, path, length);
	struct module *m = module_get(&p->catalog, path, id);
	bool vdso = strcmp(path, VDSO_PATH) == 0;
	/* Without a build id, nothing says that this kernel's vDSO is the one that was sampled. */
	struct hints hints = {.fileless = path[0] == '[' && !(vdso && m->expected.build_id_size)};
	if (!m->hints.copies[1])
		hints.copies[1] = perf_cached_copy(p, id, vdso ? "vdso" : "elf");
	module_hint(m, hints);
	return m;
}

bool perf_is_jit_dump(const char *path)
{
	return starts_with(base_name(path), "jit-") && ends_with(path, ".dump");
}

void perf_tasks_map(struct perf_tasks *t, uint64_t pid, const struct perf_file *file,
		    struct mapping map)
{
	struct profile *p = t->profile;
	struct perf_process *process = perf_process(t, pid);
	if (perf_is_jit_dump(file->path))
		process->jit_dump = profile_string(p, file->path);
	else if (t->identify)
		t->identify(t->keeper, process->space, file, &map);
	else if (!perf_is_anonymous(file->path))
		map.module = mapped_module(p, file->path, &file->id);
	if (map.module && process->just_execed) {
		profile_set_program(p, map.module);
		process->program = map.module->path;
		process->just_execed = false;
	}
	space_map(process->space, map);
}

static uint64_t next_task(const struct perf_tasks *t, struct cursor *c)
{
	uint64_t id = cur_u32(c);
	return t->key_of ? t->key_of(t->keeper, id) : id;
}

static bool follow_mmap(struct perf_tasks *t, const struct perf_record *r)
{
	struct profile *p = t->profile;
	struct cursor c = perf_body(r);
	uint64_t pid = next_task(t, &c);
	cur_u32(&c);
	struct mapping map = {.start = cur_u64(&c)};
	uint64_t size = cur_u64(&c);
	map.end = map.start + MIN(size, UINT64_MAX - map.start);
	map.offset = cur_u64(&c);
	struct cursor file = cur_part(&c, r->type == PERF_RECORD_MMAP2 ? 32 : 0);
	const char *path = cur_string(&c);
	if (cur_failed(&c))
		return false;

	bool kernel = (r->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	const char *listed_as = kernel && starts_with(path, PERF_KERNEL) ? PERF_KERNEL : path;
	uint32_t number, listed = strings_find(&p->strings, listed_as, &number)
					  ? map_get(&t->identity_by_path, number, 0)
					  : 0;
	struct identity id = listed ? t->identities.at[listed - 1] : (struct identity){0};
	uint64_t inode = 0;
	if (file.size && (r->misc & MISC_MMAP_BUILD_ID)) {
		uint8_t id_size = cur_u8(&file);
		id = (struct identity){.build_id_size = MIN(id_size, PERF_BUILD_ID_BYTES)};
		cur_bytes(&file, 3);
		cur_copy(&file, id.build_id, id.build_id_size);
	} else if (file.size) {
		cur_u64(&file);
		inode = cur_u64(&file);
	}
	if (kernel) {
		t->kernel_epoch++;
		perf_kernel_map(kernel_of(t), path, map, &id);
		return true;
	}

	bool is_code = !(r->misc & PERF_RECORD_MISC_MMAP_DATA) || perf_is_jit_dump(path);
	perf_tasks_map(t, pid, &(struct perf_file){is_code ? path : "", id, inode}, map);
	return true;
}

static bool follow_comm(struct perf_tasks *t, const struct perf_record *r)
{
	struct cursor c = perf_body(r);
	uint64_t pid = next_task(t, &c), tid = next_task(t, &c);
	const char *name = cur_string(&c);
	if (cur_failed(&c))
		return false;
	profile_name_thread(t->profile, tid, name);
	if (pid == tid)
		profile_name_process(t->profile, pid, name);
	if (r->misc & PERF_RECORD_MISC_COMM_EXEC) {
		struct perf_process *process = perf_process(t, pid);
		space_clear(process->space);
		process->just_execed = true;
	}
	return true;
}

static bool follow_fork(struct perf_tasks *t, const struct perf_record *r)
{
	struct profile *p = t->profile;
	struct cursor c = perf_body(r);
	uint64_t pid = next_task(t, &c), parent_pid = next_task(t, &c), tid = next_task(t, &c),
		 parent_tid = next_task(t, &c);
	if (cur_failed(&c))
		return false;
	profile_name_thread(p, tid, profile_thread_name(p, parent_tid));
	if (pid == parent_pid && perf_process(t, pid)->threads)
		perf_process(t, pid)->threads++;
	/* perf makes up forks for the tasks that it finds running, and lists their mappings next.
	 */
	if (pid == parent_pid || (r->misc & PERF_RECORD_MISC_FORK_EXEC))
		return true;
	profile_name_process(p, pid, profile_thread_name(p, parent_tid));
	struct perf_process parent = *perf_process(t, parent_pid);
	struct perf_process *child = perf_process(t, pid);
	space_release(child->space);
	child->space = space_create(&p->catalog, pid, parent.space);
	child->program = parent.program;
	child->threads = 1;
	return true;
}

/* A build starts processes without number, so their mappings must not pile up. */
static void follow_exit(struct perf_tasks *t, struct cursor c)
{
	struct perf_process *process = perf_process(t, next_task(t, &c));
	if (process->threads && !--process->threads && !t->lossy)
		space_clear(process->space);
}

bool perf_tasks_follow(struct perf_tasks *t, const struct perf_record *r)
{
	t->epoch++;
	if (r->type == PERF_RECORD_MMAP || r->type == PERF_RECORD_MMAP2)
		return follow_mmap(t, r);
	if (r->type == PERF_RECORD_COMM)
		return follow_comm(t, r);
	if (r->type == PERF_RECORD_EXIT)
		follow_exit(t, perf_body(r));
	t->lossy |= r->type == PERF_RECORD_LOST;
	return r->type != PERF_RECORD_FORK || follow_fork(t, r);
}

/* ---- Samples ---- */

context_id perf_context(struct perf_tasks *t, const struct perf_sample *s)
{
	return profile_context(t->profile,
			       (struct context){s->pid, s->tid, s->cpu,
						.program = perf_process(t, s->pid)->program});
}

static site_id site_at(struct perf_tasks *t, const struct space *space, unsigned mode,
		       uint64_t addr, uint64_t time_ns)
{
	if (mode == PERF_RECORD_MISC_KERNEL)
		return perf_kernel_site(kernel_of(t), addr);
	if (mode == PERF_RECORD_MISC_USER || mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN)
		return profile_site(t->profile, space, addr, time_ns);
	return profile_marker(t->profile,
			      mode == PERF_RECORD_MISC_HYPERVISOR ? "<hypervisor>" : "<guest>");
}

static unsigned mode_of_marker(uint64_t marker)
{
	if (marker == (uint64_t)PERF_CONTEXT_KERNEL)
		return PERF_RECORD_MISC_KERNEL;
	if (marker == (uint64_t)PERF_CONTEXT_HV)
		return PERF_RECORD_MISC_HYPERVISOR;
	return marker == (uint64_t)PERF_CONTEXT_USER ? PERF_RECORD_MISC_USER
						     : PERF_RECORD_MISC_GUEST_USER;
}

/* A chain is runs of addresses, each opened by a marker: first a pc, then return addresses. */
static size_t chain_sites(struct perf_tasks *t, const struct perf_sample *s,
			  const struct space *space, uint64_t time_ns, bool kernel_only,
			  site_id sites[MAX_CHAIN])
{
	struct cursor c = s->chain;
	unsigned mode = s->mode;
	size_t n = 0;
	for (bool first = true; s->chain.size && cur_left(&c);) {
		uint64_t addr = cur_u64(&c);
		bool is_marker = addr >= (uint64_t)PERF_CONTEXT_MAX;
		bool wanted =
			!is_marker && addr && (!kernel_only || mode == PERF_RECORD_MISC_KERNEL);
		/* The time is the ip's: that is better than the chain's first address for a precise
		 * event, and a chain may lack the kernel's part. */
		bool has_ip = wanted && !n && s->ip != PROF_NONE;
		if (has_ip)
			sites[n++] = site_at(t, space, s->mode, s->ip, time_ns);
		if (is_marker)
			mode = mode_of_marker(addr);
		else if (wanted && n < MAX_CHAIN && !(has_ip && mode == s->mode))
			sites[n++] = site_at(t, space, mode, addr - !first, time_ns);
		first = is_marker;
	}
	return n;
}

/* The return addresses in the user's part of a chain, which opens with the pc. */
static size_t user_chain(struct cursor c, uint64_t *chain, size_t room)
{
	while (c.size && cur_left(&c) && cur_u64(&c) != (uint64_t)PERF_CONTEXT_USER)
		;
	size_t n = 0;
	for (bool first = true; c.size && cur_left(&c) && n < room; first = false) {
		chain[n] = cur_u64(&c);
		n += !first;
	}
	return n;
}

stack_id perf_stack(struct perf_tasks *t, const struct perf_sample *s)
{
	struct profile *p = t->profile;
	const struct space *space = perf_process(t, s->pid)->space;
	uint64_t time_ns = t->monotonic ? s->time : 0;
	struct snapshot snap;
	bool copied = s->stack.size && perf_snapshot(s, t->machine, &snap);
	if (!copied && !s->chain.size)
		return profile_push(p, 0, site_at(t, space, s->mode, s->ip, time_ns));

	site_id sites[MAX_CHAIN];
	size_t n = chain_sites(t, s, space, time_ns, copied, sites);
	if (!n && !(copied && s->mode == PERF_RECORD_MISC_USER))
		sites[n++] = site_at(t, space, s->mode, s->ip, time_ns);
	stack_id stack = 0;
	if (copied) {
		uint64_t chain[KERNEL_CHAIN];
		snap.finder = t->finder;
		snap.chain = chain;
		snap.chain_length = user_chain(s->chain, chain, COUNT_OF(chain));
		stack = profile_unwind(p, space, &snap, time_ns);
	} else if (n >= t->max_chain) {
		stack = profile_push(p, 0, profile_marker(p, MARKER_CUT));
		profile_lose(p, PROF_CUT_STACKS, 1);
	}
	while (n > 0)
		stack = profile_push(p, stack, sites[--n]);
	return stack;
}
