/* Gives every site its address in the file.
 *
 * The file has a single address space, so that standard readers need know nothing of processes.
 * A module keeps the address where it was first hit if that is free, and is otherwise moved to
 * addresses that no process has. */
#include "save/writer.h"

#define MOVED_BASE (1ULL << 62)
#define MAX_SPAN (1ULL << 43) /* with LIMIT_MODULES, this keeps moved modules below NAMED_BASE */

static void note_site(struct mon_writer *s, const struct site *site)
{
	const struct module *m = site->module;
	struct placement *place = &s->places[m->id];
	if (!place->module) {
		*place = (struct placement){m, site->addr, .last = site->addr};
		place->symbol_hit = mem_zero(m->nl.n, sizeof *place->symbol_hit);
		if (m->file) {
			place->origin = m->layout.origin;
			place->last = MAX(m->layout.end, m->layout.origin + 1) - 1;
		} else if (m->has_offsets) {
			place->origin = MIN(place->origin, ~m->code_offset);
		}
		vec_push(s->files, place);
	}
	/* One byte more, for the return address after a call. */
	place->origin = MIN(place->origin, site->addr);
	place->last = MAX(place->last, site->addr + (site->addr < UINT64_MAX - 1));
	if (site->nl)
		place->symbol_hit[site->nl - m->nl.at] = true;
}

/* The program, then by path: rows that tie then come out alike in every recording. */
static int compare_places(const void *left, const void *right, void *profile)
{
	const struct module *a = (*(struct placement *const *)left)->module;
	const struct module *b = (*(struct placement *const *)right)->module;
	const struct module *program = ((const struct profile *)profile)->catalog.program;
	int order = ORDER(b == program, a == program);
	if (!order)
		order = strcmp(a->path, b->path);
	return order ? order : ORDER(a->id, b->id);
}

static bool collide(const struct placement *a, const struct placement *b)
{
	return a->start <= b->start + (b->last - b->origin) &&
	       b->start <= a->start + (a->last - a->origin);
}

static void place_modules(struct mon_writer *s)
{
	size_t n = s->files.n;
	if (!n)
		return;
	qsort_r(s->files.at, n, sizeof(struct placement *), compare_places, (void *)s->profile);
	struct keyed *order = mem_zero(n, sizeof *order);
	for (size_t i = 0; i < n; i++) {
		struct placement *place = s->files.at[i];
		place->last = place->origin + MIN(place->last - place->origin, MAX_SPAN - 1);
		place->start = place->origin + place->module->first_bias;
		order[i] = (struct keyed){place->start, i};
	}
	sort_keyed(order, n);

	const struct placement *first = s->files.at[0], *below = NULL;
	for (size_t i = 0; i < n; i++) {
		struct placement *place = s->files.at[order[i].value];
		place->placed = place->start && place->start < MOVED_BASE - MAX_SPAN &&
				(place == first || !collide(place, first)) &&
				!(below && collide(place, below));
		if (place->placed)
			below = place;
	}
	for (size_t i = 0; i < n; i++)
		if (!s->files.at[i]->placed)
			s->files.at[i]->start = MOVED_BASE + i * MAX_SPAN;
	free(order);
}

void assign_addresses(struct mon_writer *s)
{
	const struct profile *p = s->profile;
	for (size_t i = 1; i < p->sites.n; i++)
		if (p->sites.at[i].module->kind == MODULE_FILE)
			note_site(s, &p->sites.at[i]);
	if (p->catalog.program && p->catalog.program->file)
		note_site(s, &(struct site){.module = p->catalog.program,
					    .addr = p->catalog.program->layout.origin});
	vec_each (m, p->catalog.modules)
		if ((*m)->counted.functions)
			note_site(s, &(struct site){.module = *m, .addr = (*m)->layout.origin});
	vec_each (u, p->uncounted)
		note_site(s, &(struct site){.module = u->module, .addr = u->module->layout.origin});
	place_modules(s);

	struct keyed *ranges = mem_zero(s->files.n, sizeof *ranges);
	for (size_t i = 0; i < s->files.n; i++) {
		const struct placement *place = s->files.at[i];
		ranges[i] =
			(struct keyed){place->start + (place->last - place->origin), place->start};
	}
	sort_keyed(ranges, s->files.n);

	for (size_t i = 1; i < p->sites.n; i++) {
		const struct site *site = &p->sites.at[i];
		const struct placement *place = &s->places[site->module->id];
		if (site->module->kind == MODULE_NAMED) {
			s->pcs[i] = NAMED_BASE + 2 * i;
		} else if (site->module->kind == MODULE_FILE) {
			s->pcs[i] = site->addr <= place->last
					    ? place->start + (site->addr - place->origin)
					    : 0;
		} else {
			/* Kept for a later --jit, unless it would now be taken for something else.
			 */
			size_t at = bisect(range, ranges, s->files.n, range->key < site->addr);
			bool taken = (at < s->files.n && ranges[at].value <= site->addr) ||
				     site->addr - NAMED_BASE < MAX_SPAN;
			s->pcs[i] = taken ? 0 : site->addr;
		}
	}
	free(ranges);
}
