/* Histograms and counters, for formats that give ranges of addresses rather than samples. */
#include "core/histogram.h"

#include "arch/x86_64/code.h"
#include "debug/elffile.h"

static void charge(struct profile *p, site_id site, struct cost cost)
{
	profile_add(p, profile_push(p, 0, site), 0, cost);
}

/* nl is what nllookup gives for the address. */
static site_id coarse_site(struct profile *p, struct module *m, const struct nl *nl,
			   uint64_t link_addr)
{
	if (!nl || (p->detail & DETAIL_ADDRESSES))
		return profile_module_site(p, m, link_addr);
	if (!m->marks)
		m->marks = mem_zero(m->nl.n, sizeof *m->marks);
	site_id *site = &m->marks[nl - m->nl.at];
	if (!*site)
		*site = profile_new_site(p, m, link_addr);
	return *site;
}

site_id profile_coarse_site(struct profile *p, struct module *m, uint64_t link_addr)
{
	namelist_load(m);
	return coarse_site(p, m, nllookup(m, link_addr), link_addr);
}

static uint64_t portion(uint64_t whole, uint64_t part, uint64_t of)
{
	return part == of ? whole : (uint64_t)((long double)whole * part / of + 0.5L);
}

void profile_add_range(struct profile *p, struct module *m, uint64_t low, uint64_t high,
		       struct cost cost)
{
	namelist_load(m);
	if (high <= low) {
		if (cost.weight)
			charge(p, profile_module_site(p, m, low), cost);
		return;
	}
	/* Each share is a difference of running totals, so that the shares add up exactly. */
	struct cost given = {0};
	size_t next = locate(m->values, m->nl.n, low + 1);
	for (uint64_t start = low; start < high; next++) {
		uint64_t end = next < m->nl.n ? MIN(m->values[next], high) : high;
		struct cost so_far = {portion(cost.weight, end - low, high - low),
				      .samples = portion(cost.samples, end - low, high - low)};
		const struct nl *nl = next ? &m->nl.at[next - 1] : NULL;
		site_id site =
			coarse_site(p, m, nl && start - nl->value < nl->size ? nl : NULL, start);
		charge(p, site,
		       (struct cost){so_far.weight - given.weight,
				     .samples = so_far.samples - given.samples});
		given = so_far;
		start = end;
	}
}

bool profile_add_runs(struct profile *p, const struct space *s, const struct file *f,
		      bool big_endian, const struct run *runs, size_t nruns)
{
	uint64_t missed = space_bucket(s, f, big_endian, runs, nruns);
	if (missed)
		charge(p, profile_marker(p, MARKER_UNKNOWN),
		       (struct cost){missed * PROF_TICK_NS, .samples = missed});
	return !profile_failed(p);
}

void profile_flush_buckets(struct profile *p)
{
	vec_each (m, p->catalog.modules) {
		size_t n;
		struct keyed *hits = module_take_hits(*m, &n);
		vec_reserve(p->sites, n);
		vec_reserve(p->frames, n);
		vec_reserve(p->main.tallies, n);
		for (const struct keyed *h = hits; n && h < hits + n; h++)
			charge(p, profile_new_site(p, *m, h->key),
			       (struct cost){h->value * PROF_TICK_NS, .samples = h->value});
		free(hits);
	}
}

/* ---- Old-style Solaris files, whose arithmetic is fixed to the bit ---- */

void old_set_range(struct profile *p, struct old_style old)
{
	p->catalog.old = old;
}

/* The ticks below link-time addr, times OLD_TICK. sums[i] is the sum of the buckets before i. */
static uint64_t ticks_below(const struct old_style *old, const uint64_t *sums, size_t n,
			    uint64_t addr)
{
	uint64_t offset = addr - old->low;
	uint64_t i = MIN(offset * old->scale / OLD_TICK, n - 1);
	uint64_t share = MIN(OLD_TICK, (offset - OLD_TICK * i / old->scale) * old->scale);
	return sums[i] * OLD_TICK + (sums[i + 1] - sums[i]) * share;
}

void old_add_histogram(struct profile *p, struct module *m, const uint64_t *sums, size_t n)
{
	struct old_style *old = &p->catalog.old;
	old->scale = OLD_TICK * n / (old->high - old->low);
	uint64_t left = sums[n] * OLD_TICK;
	for (size_t i = 0; i < m->nl.n && old->scale; i++) {
		uint64_t start = m->values[i], end = i + 1 < m->nl.n ? m->values[i + 1] : old->high;
		uint64_t weight = ticks_below(old, sums, n, end) - ticks_below(old, sums, n, start);
		if (weight)
			charge(p, profile_module_site(p, m, start),
			       (struct cost){weight, .samples = weight / OLD_TICK});
		left -= weight;
	}
	if (left)
		charge(p, profile_marker(p, MARKER_UNKNOWN),
		       (struct cost){left, .samples = left / OLD_TICK});
}

/* Whether a counter at pc lies in one of the synonyms that end just before nl[after]. */
static bool holds_counter(const struct module *m, size_t after, uint64_t pc)
{
	uint64_t value = m->values[after - 1];
	if (m->nl.at[after - 1].size == 0)
		return true;
	for (; after && m->values[after - 1] == value; after--)
		if (pc - value <= m->nl.at[after - 1].size)
			return true;
	return false;
}

void old_add_counters(struct profile *p, struct module *m, struct keyed *counters, size_t n)
{
	p->catalog.old.slots_used = n;
	sort_keyed(counters, n);
	size_t counted = 0;
	for (const struct keyed *c = counters; c < counters + n; c++) {
		/* Only a symbol's lowest counter is its own: the others are MARKs. */
		size_t after = locate(m->values, m->nl.n, c->key);
		if (after == counted)
			continue;
		counted = after;
		if (holds_counter(m, after, c->key))
			profile_add_arc(p, (struct arc){.to = profile_module_site(
								p, m, m->values[after - 1]),
							.count = c->value});
	}
}

bool program_has_moved(struct module *m, const uint64_t *callees, size_t n)
{
	struct machine_code code = {&m->layout, .size = LONGEST_HOOK_CALL};
	struct elffile f;
	if (!arch_understands(code.layout) || !module_open(m, &f))
		return false;
	size_t after_calls = 0;
	for (size_t i = 0; i < n; i++) {
		code.bytes = elffile_code(&f, code.layout, callees[i] - code.size, code.size);
		after_calls += code.bytes && arch_ends_with_hook_call(code);
	}
	elffile_close(&f);
	return after_calls && after_calls < n;
}
