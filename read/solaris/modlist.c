/* Solaris's rules for the entries of a module list, as libraries come, go and come back. */
#include "read/solaris/versioned.h"
#include "util/text.h"

/* Unmaps, whole, m and every library that overlaps [start, end). Then maps m there, unless NULL. */
static void activate(struct profile *p, struct space *s, struct module *m, uint64_t start,
		     uint64_t end)
{
	for (size_t i = s->mappings.n; i-- > 0;) {
		struct mapping map = s->mappings.at[i];
		bool overlaps = map.start < end && start < map.end;
		if (map.module == m || (overlaps && map.module != p->catalog.program))
			space_map(s, (struct mapping){map.start, .end = map.end});
	}
	if (m)
		space_map(s, (struct mapping){start, end, m->layout.origin, true, m});
}

bool modlist_start(struct profile *p, struct space *s)
{
	struct module *m = profile_open_program(p);
	if (!m)
		return false;
	bool has_table = namelist_load(m);
	if (p->dialect->needs_symbols && !has_table)
		return fail(p->error, STATUS_BAD_PROGRAM,
			    "%s: no symbol table: it is stripped or damaged", m->path);
	if (p->dialect->needs_symbols && !m->nl.n)
		return fail(p->error, STATUS_MALFORMED, "%s: no function symbols%s", m->path,
			    p->catalog.statics ? "" : " (try -g)");
	activate(p, s, m, m->layout.origin, m->end_symbol ? m->end_symbol : m->layout.end);
	return true;
}

static bool overlaps_program(const struct profile *p, const struct space *s, uint64_t start,
			     uint64_t end)
{
	const struct mapping *map = vec_find(each, s->mappings, each->module == p->catalog.program);
	return map && map->start < end && start < map->end;
}

void modlist_apply(struct profile *p, struct space *s, const struct file *profile_file,
		   const char *path, uint64_t start, uint64_t end)
{
	struct module *program = p->catalog.program;
	bool is_program = same_file(path, program->path);
	if (program->layout.relocatable &&
	    (is_program || strcmp(base_name(path), base_name(program->path)) == 0)) {
		activate(p, s, program, start, end);
		return;
	}
	if (is_program || overlaps_program(p, s, start, end))
		return;

	struct module *m = module_get(&p->catalog, path, NULL);
	bool known = m->sought;
	if (module_find(m) && !m->layout.relocatable)
		return;
	namelist_load(m);
	if (m->file && !m->nl.n && !known)
		profile_warn(p, "%s: no function symbols; its functions cannot be named", path);
	const struct timespec *written = &profile_file->stat.st_mtim;
	if (m->nl.n && !known &&
	    m->layout.identity.mtime_ns / NS_PER_SECOND > (uint64_t)written->tv_sec)
		profile_warn(p, "%s: newer than the profile; using it anyway", path);
	activate(p, s, m->nl.n || p->dialect->unnamed_rows ? m : NULL, start, end);
}
