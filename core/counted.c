/* What counting calls by patching adds to a profile: which functions were counted, which were not,
 * and code that stands for other code. */
#include "core/profile.h"

void module_set_counted(struct module *m, uint64_t functions)
{
	m->counted.functions = MAX(m->counted.functions, functions);
}

/* A range below the last one is ignored: it is a repeat, from another input of a sum. */
void profile_add_counted_range(struct profile *p, struct module *m, uint64_t low, uint64_t high)
{
	struct counted *c = &m->counted;
	if (low >= high || (c->n && low < c->bounds[c->n - 1]))
		return;
	if (c->n == c->room) {
		c->room = MAX(2 * c->room, 16);
		uint64_t *larger = arena_alloc(&p->arena, c->room * sizeof *larger);
		c->bounds = c->n ? memcpy(larger, c->bounds, c->n * sizeof *larger) : larger;
	}
	c->bounds[c->n++] = low;
	c->bounds[c->n++] = high;
}

bool module_counts_calls(const struct module *m, const struct nl *nl)
{
	return !(nl->flags & NL_INLINED) &&
	       (m->hints.all_counted || locate(m->counted.bounds, m->counted.n, nl->value + 1) % 2);
}

static struct uncounted *find_uncounted(const struct profile *p, const struct module *m,
					uint64_t link_addr)
{
	uint32_t found = map_get(&p->uncounted_index, link_addr, m->id);
	return found ? &p->uncounted.at[found - 1] : NULL;
}

/* name and reason are not copied, as a module can have a hundred thousand such functions. */
void profile_add_uncounted(struct profile *p, struct module *m, uint64_t link_addr,
			   const char *name, const char *reason)
{
	vec_index_for(p->uncounted, &p->uncounted_index, link_addr, m->id,
		      (struct uncounted){m, link_addr, name, .reason = reason});
}

void profile_withhold_calls(struct profile *p, struct module *m, uint64_t link_addr,
			    const char *name, const char *reason)
{
	reason = profile_string(p, reason);
	profile_add_uncounted(p, m, link_addr, profile_string(p, name), reason);
	struct uncounted *u = find_uncounted(p, m, link_addr);
	if (!u->withheld && *reason)
		u->reason = reason;
	u->withheld = true;
}

bool profile_withholds_calls(const struct profile *p, const struct module *m, const struct nl *nl)
{
	if (!p->uncounted.n)
		return false;
	const struct uncounted *whole = find_uncounted(p, m, PROF_NONE),
			       *one = nl ? find_uncounted(p, m, nl->value) : NULL;
	return (whole && whole->withheld) || (one && one->withheld);
}

bool mapping_detour(const struct mapping *map, uint64_t addr, struct detour *d)
{
	const struct detours *detours = map->module->detours;
	return detours && detours->find(detours, mapping_link_address(map, addr), d);
}

void module_set_detours(struct module *m, const struct detours *detours)
{
	m->detours = detours;
}
