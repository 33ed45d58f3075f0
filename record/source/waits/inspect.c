/* From a blocked thread's pc and stack pointer, which are all that the kernel tells, to the
 * function that waits. The stack is copied from outside, and unwound. */
#include <errno.h>
#include <unistd.h>

#include "core/stacks.h"
#include "record/source/waits/waits.h"
#include "util/progress.h"
#include "util/text.h"

enum {
	LEAST_STACK_BYTES = 16384,
	MAPS_TRUSTED_NS = 250000000,
	MAPS_SHARE = 1000,
	WORD = sizeof(uint64_t),
};

/* Parts of the C++ library that are compiled into a program; and libc's, in a static one. */
#define WRAPPERS                                                                                   \
	"^(_ZNSt(3__1)?(11this_thread|5mutex|10lock_guard|11unique_lock|18condition_variable)|"    \
	"_ZL[0-9]+__gthread_)"
#define STATIC_WRAPPERS                                                                            \
	"^(__|_IO_|pthread_|sem_)|^(p?read(64|v)?|p?write(64|v)?|p?poll|p?select|epoll_p?wait|"    \
	"(u|nano|clock_nano)?sleep|pause|sig(suspend|wait|timedwait)|wait(4|id|pid)?|accept4?|"    \
	"connect|(recv|send)(from|to|msg)?|f(data)?sync|flock|syscall|f(gets|read|write|flush))$"

struct watched {
	struct space space;
	const char *program;
	uint64_t program_inode, trusted_until_ns;
};

void inspector_begin(struct inspector *s, struct recording *rec)
{
	size_t bytes = rec->recipe->stack_bytes * recipe_stack_copies(rec->recipe);
	*s = (struct inspector){rec, .stack_bytes = MAX(bytes, LEAST_STACK_BYTES)};
	s->stack = mem_zero(WORD + s->stack_bytes, 1);
	parse_regex("", WRAPPERS, &s->wrappers, rec->profile->error);
	parse_regex("", STATIC_WRAPPERS, &s->static_wrappers, rec->profile->error);
}

void inspector_renew(struct inspector *s)
{
	vec_each (w, s->processes)
		space_clear(&w->space);
	s->processes.n = 0;
	map_destroy(&s->by_pid);
}

void inspector_destroy(struct inspector *s)
{
	inspector_renew(s);
	regex_destroy(s->wrappers);
	regex_destroy(s->static_wrappers);
	free_all(s->processes.at, s->stack);
}

/* ---- Mappings ---- */

static void read_maps(struct inspector *s, struct watched *w, pid_t tid)
{
	uint64_t began_ns = monotonic_ns();
	struct proc_maps maps = {0};
	proc_maps_read(tid, &maps);
	space_clear(&w->space);
	vec_each (code, maps.code) {
		const struct mapping *ours =
			files_find_code(&s->rec->files, code->start, code->end, began_ns);
		struct mapping map = ours ? *ours : files_mapping(&s->rec->files, tid, code);
		if (map.module && proc_is_of_file(code, w->program_inode))
			w->program = map.module->path;
		space_map(&w->space, map);
	}
	proc_maps_destroy(&maps);
	uint64_t now_ns = monotonic_ns();
	w->trusted_until_ns = now_ns + MAX(MAPS_TRUSTED_NS, (now_ns - began_ns) * MAPS_SHARE);
}

/* A process that has changed its program, or loaded a library, is read again at once. */
static struct watched *watch(struct inspector *s, uint64_t key, pid_t tid, uint64_t pc)
{
	/* A build has many processes that end. All are forgotten at this limit, and the living are
	 * soon read again. */
	enum { MOST_WATCHED = 4096 };
	if (s->processes.n == MOST_WATCHED)
		inspector_renew(s);
	struct watched *w =
		vec_item_for(s->processes, &s->by_pid, key, 0,
			     (struct watched){.space = {&s->rec->profile->catalog, .pid = key}});
	uint64_t inode = proc_program_inode(tid);
	if (inode != w->program_inode || monotonic_ns() > w->trusted_until_ns ||
	    !space_find(&w->space, pc)) {
		w->program_inode = inode;
		read_maps(s, w, tid);
	}
	return w;
}

/* ---- Who is waiting ---- */

static bool is_runtime_library(const struct module *m)
{
	static const char *const prefixes[] = {"libc.so",    "libc-2.",   "libpthread", "librt",
					       "libdl",      "ld-linux",  "ld-2.",      "ld-musl-",
					       "libc.musl-", "libstdc++", "libc++.so",  "libgcc_s",
					       "libprof",    "[vdso]"};
	return array_find(each, prefixes, starts_with(base_name(m->path), *each));
}

/* Takes off the innermost frames that are the runtime's, unless those are all that is known. */
static stack_id without_runtime(struct inspector *s, stack_id stack)
{
	struct profile *p = s->rec->profile;
	site_id innermost = p->frames.at[stack].site;
	const struct module *inner = p->sites.at[innermost].module;
	/* The agent's wait for the recorder is the profiler's cost, not the program's. */
	bool in_agent = is_preloaded_agent(inner->path);
	if ((in_agent && s->rec->recipe->counting.calls) ||
	    (inner->kind == MODULE_NAMED && innermost == profile_marker(p, MARKER_COUNTING)))
		return recording_marker(s->rec, MARKER_COUNTING);
	if (in_agent && s->rec->recipe->heap)
		return stack;
	bool is_static = !is_runtime_library(inner);
	for (stack_id at = stack; at; at = p->frames.at[at].caller) {
		site_id site = p->frames.at[at].site;
		const struct module *m = p->sites.at[site].module;
		if (m->kind == MODULE_NAMED || is_runtime_library(m))
			continue;
		const struct nl *nl = site_symbol(p, site);
		if (!nl || !(regex_matches(s->wrappers, nl->name) ||
			     (is_static && regex_matches(s->static_wrappers, nl->name))))
			return at;
	}
	return stack;
}

size_t inspector_copy(struct inspector *s, pid_t tid, uint64_t sp, uint64_t *below_sp)
{
	size_t copied = proc_read_memory(tid, sp - WORD, s->stack, WORD + s->stack_bytes);
	if (!copied && (errno == EPERM || errno == EACCES))
		s->refusal = errno;
	memcpy(below_sp, s->stack, WORD);
	return copied - MIN(WORD, copied);
}

stack_id inspector_unwind(struct inspector *s, struct look *look, const struct blocked *b,
			  size_t copied)
{
	if (!look->watched || !space_find(&look->watched->space, b->pc))
		look->watched = watch(s, look->process, look->tid, b->pc);
	const struct space *space = &look->watched->space;
	const struct mapping *map = space_find(space, b->pc);
	bool is_own_kind =
		map && module_find(map->module) && map->module->layout.machine == OWN_MACHINE;
	struct snapshot snap = {is_own_kind || !map ? OWN_MACHINE : EM_NONE, b->pc,
				.stack = s->stack + WORD, .stack_size = copied, .is_blocked = true};
	snapshot_set_stack_pointer(&snap, b->sp);
	return profile_unwind(s->rec->profile, space, &snap, 0);
}

struct wait_place inspector_place(struct inspector *s, const struct look *look, stack_id whole,
				  const char *state)
{
	struct profile *p = s->rec->profile;
	stack_id stack = without_runtime(s, whole);
	stack = s->rec->recipe->stack_bytes ? stack : profile_push(p, 0, p->frames.at[stack].site);
	return (struct wait_place){stack, state, look->watched->program};
}
