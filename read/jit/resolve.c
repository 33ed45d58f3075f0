/* Which entry of a side file names each sample.
 *
 * Entries may overlap in any way, and one address may be re-used thousands of times. So entries and
 * samples are swept together in order of time, over a segment tree of the sampled addresses: an
 * entry is pushed on the few nodes that make up its range, and a sample takes the newest living
 * entry on the way from its leaf to the root. Samples with no time come last, and see them all. */

#include "core/events.h"
#include "read/jit/jit.h"

#define SEVERAL UINT32_MAX

struct node {
	uint32_t top;    /* 1 + index into links: the newest entry that may be alive */
	uint32_t last;   /* 1 + the entry that is latest in the file */
	uint32_t naming; /* 1 + the one name of its entries, SEVERAL, or 0 */
};

struct link {
	uint32_t rank, below; /* rank: 1 + the entry's place in order of time */
};

struct sweep {
	struct profile *profile;
	const struct jit_file *jit;
	uint64_t *addrs; /* the leaves */
	size_t n;
	struct node *nodes;
	VEC(struct link) links;
	struct keyed *by_time; /* of the entries */
};

/* What has been decided so far, by site. */
struct naming {
	VEC(site_id) to;
	bool *guessed; /* it had no time, and its address has had several names */
};

static uint32_t join_names(uint32_t a, uint32_t b)
{
	return !a || a == b ? b : !b ? a : SEVERAL;
}

static void push_on_node(struct sweep *s, struct node *node, uint32_t rank)
{
	uint32_t index = (uint32_t)s->by_time[rank - 1].value;
	vec_push(s->links, (struct link){rank, node->top});
	node->top = (uint32_t)s->links.n;
	node->last = MAX(node->last, index + 1);
	node->naming = join_names(node->naming, s->jit->entries.at[index].name + 1);
}

static const struct jit_entry *ranked(const struct sweep *s, uint32_t rank)
{
	return &s->jit->entries.at[s->by_time[rank - 1].value];
}

static void push_entry(struct sweep *s, uint32_t rank)
{
	const struct jit_entry *entry = ranked(s, rank);
	size_t low = s->n + locate(s->addrs, s->n, entry->start);
	size_t high = s->n + locate(s->addrs, s->n, entry->start + entry->size);
	for (; low < high; low /= 2, high /= 2) {
		if (low & 1)
			push_on_node(s, &s->nodes[low++], rank);
		if (high & 1)
			push_on_node(s, &s->nodes[--high], rank);
	}
}

static const struct jit_entry *alive_at(struct sweep *s, uint64_t addr, uint64_t time)
{
	uint32_t rank = 0;
	for (size_t i = s->n + locate(s->addrs, s->n, addr); i && s->links.n; i /= 2) {
		uint32_t *top = &s->nodes[i].top;
		while (*top && ranked(s, s->links.at[*top - 1].rank)->until <= time)
			*top = s->links.at[*top - 1].below;
		if (*top)
			rank = MAX(rank, s->links.at[*top - 1].rank);
	}
	return rank ? ranked(s, rank) : NULL;
}

static const struct jit_entry *last_at(const struct sweep *s, uint64_t addr, bool *guessed)
{
	uint32_t last = 0, naming = 0;
	for (size_t i = s->n + locate(s->addrs, s->n, addr); i; i /= 2) {
		last = MAX(last, s->nodes[i].last);
		naming = join_names(naming, s->nodes[i].naming);
	}
	*guessed = naming == SEVERAL;
	return last ? &s->jit->entries.at[last - 1] : NULL;
}

static site_id named_site(struct sweep *s, const struct jit_entry *entry, uint64_t addr)
{
	size_t low = bisect(each, entry->lines, entry->nlines, each->offset <= addr - entry->start);
	const struct jit_line *line = low ? &entry->lines[low - 1] : &(struct jit_line){0};
	return profile_named_site(s->profile, JIT_MODULE, s->jit->strings.all.at[entry->name],
				  line->file, line->line);
}

/* A site's time on the file's clock; UINT64_MAX if it has none. */
static uint64_t time_of(const struct sweep *s, const struct site *site)
{
	uint64_t boot_ns = s->profile->boot_unix_ns;
	if (site->time_ns && s->jit->clock == JIT_MONOTONIC)
		return site->time_ns;
	return site->time_ns && s->jit->clock == JIT_UNIX && boot_ns ? site->time_ns + boot_ns
								     : UINT64_MAX;
}

/* sites holds (address, site) pairs. */
static void sweep_sites(struct sweep *s, struct keyed *sites, size_t n, struct naming *naming)
{
	struct profile *p = s->profile;
	sort_keyed(sites, n);
	s->addrs = mem_zero(n, sizeof *s->addrs);
	for (size_t i = 0; i < n; i++) {
		if (!s->n || s->addrs[s->n - 1] != sites[i].key)
			s->addrs[s->n++] = sites[i].key;
		sites[i].key = time_of(s, &p->sites.at[sites[i].value]);
	}
	sort_keyed(sites, n);
	s->nodes = mem_zero(2 * s->n, sizeof *s->nodes);
	size_t nentries = s->jit->entries.n;
	s->by_time = vec_order(entry, s->jit->entries, entry->from);

	uint32_t pushed = 0;
	for (const struct keyed *site = sites; site < sites + n; site++) {
		while (pushed < nentries && s->by_time[pushed].key <= site->key)
			push_entry(s, ++pushed);
		uint64_t addr = p->sites.at[site->value].addr;
		const struct jit_entry *entry =
			site->key == UINT64_MAX ? last_at(s, addr, &naming->guessed[site->value])
						: alive_at(s, addr, site->key);
		if (entry)
			naming->to.at[site->value] = named_site(s, entry, addr);
	}
	free_all(s->by_time, s->nodes, s->links.at, s->addrs);
}

/* A file that the user gave is for the process that it names; failing that, for all. */
static uint64_t choose_process(struct profile *p, const struct side_file *file, uint64_t named)
{
	size_t processes = 0;
	/* The file is for the last process that had the pid. */
	for (size_t i = p->catalog.modules.n; i-- > 0;) {
		const struct module *m = p->catalog.modules.at[i];
		if (m->kind == MODULE_ANONYMOUS && prof_task_id(m->pid) == named)
			return m->pid;
		processes += m->kind == MODULE_ANONYMOUS;
	}
	if (processes > 1)
		profile_warn(
			p,
			"%s: it does not say which of the profile's processes it is for, so it is used for all",
			file->path);
	return PROF_NONE;
}

static void apply_file(struct profile *p, const struct side_file *file, struct naming *naming)
{
	struct jit_file jit = {0};
	struct error why = {0};
	bool given = file->pid == PROF_NONE;
	if (!jit_parse(&jit, file->path, p, given ? p->error : &why) && !given)
		profile_warn(p, "%s; the rest of that file is not used", why.text);

	uint64_t pid = given ? choose_process(p, file, jit.pid) : file->pid;
	VEC(struct keyed) sites = {0};
	for (size_t i = 1; i < naming->to.n; i++) {
		const struct site *s = &p->sites.at[i];
		if (s->module->kind == MODULE_ANONYMOUS && naming->to.at[i] == i &&
		    (pid == PROF_NONE || s->module->pid == pid))
			vec_push(sites, (struct keyed){s->addr, i});
	}
	if (sites.n && !profile_failed(p))
		sweep_sites(&(struct sweep){.profile = p, .jit = &jit}, sites.at, sites.n, naming);
	free(sites.at);
	jit_file_destroy(&jit);
}

static void warn_of_guesses(struct profile *p, const bool *guessed)
{
	uint64_t weight = weight_where(t, &p->main, guessed[p->frames.at[t->stack].site]);
	if (weight)
		warnings_add(
			profile_event_warnings(p, p->event),
			"%.1f%% of the samples are in generated code at addresses that have had more "
			"than one name; with no time to go by, the later name is used",
			100 * (double)weight / (double)p->main.weight);
}

bool jit_apply(struct profile *p, const char *const *given, size_t ngiven)
{
	for (size_t i = 0; i < ngiven; i++)
		profile_add_side_file(p, given[i], PROF_NONE);
	if (!p->side_files.n)
		return true;
	struct naming naming = {.guessed = mem_zero(p->sites.n, sizeof *naming.guessed)};
	while (naming.to.n < p->sites.n)
		vec_push(naming.to, (site_id)naming.to.n);
	for (size_t i = p->side_files.n; i-- > 0 && !profile_failed(p);)
		apply_file(p, &p->side_files.at[i], &naming);
	do
		warn_of_guesses(p, naming.guessed);
	while (profile_next_event(p));
	profile_redirect_sites(p, naming.to.at);
	free(naming.to.at);
	free(naming.guessed);
	return !profile_failed(p);
}
