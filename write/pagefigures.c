/* Sums a report's tallies by path, function, line and task, for every measure at once. */
#include "write/pagefigures.h"

#include "report/outermost.h"
#include "write/page.h"

static void find_tasks(struct figures *f)
{
	const struct profile *p = f->report->profile;
	struct map index = {0};
	f->task_of = mem_zero(p->contexts.n, sizeof *f->task_of);
	uint32_t *task = f->task_of;
	vec_each (c, p->contexts)
		*task++ = vec_index_for(f->tasks, &index, c->tid,
					(uintptr_t)c->program ^ c->pid << 48, c);
	map_destroy(&index);
}

static void gather_tallies(struct figures *f, enum measure_id kind)
{
	const struct report *r = f->report;
	bool has_waits = (r->profile->flags & PROF_HAS_WAITS) && page_kind(r, MEASURE_WAIT);
	const char *stateless = has_waits ? STATE_RUNNING : "";
	vec_each (t, page_kind(r, kind)->tallies) {
		const char *state = r->profile->contexts.at[t->context].state;
		if (t->cost.weight)
			vec_push(f->tallies,
				 (struct page_tally){r->path_of[t->stack], f->task_of[t->context],
						     state ? state : stateless, kind,
						     t->cost.weight, t->stack,
						     .context = t->context});
	}
}

static void describe_functions(struct figures *f)
{
	const struct report *r = f->report;
	f->listed = mem_zero(r->functions.n, sizeof *f->listed);
	memset(f->listed, !view_is_filtered(r->view), r->functions.n);
	vec_each (row, r->rows)
		f->listed[row->function] = true;
	f->briefs = mem_zero(r->functions.n, sizeof *f->briefs);
	vec_each (each, r->functions)
		f->briefs[each->function] = page_brief_name(r, each, &f->arena);
	f->mine_of = mem_zero(r->paths.n, sizeof *f->mine_of);
	for (uint32_t i = 0; i < r->paths.n; i++) {
		const struct path *path = &r->paths.at[i];
		const struct profrec *function = &r->functions.at[path->function];
		bool has_caller = path->caller != NO_FUNCTION && !profrec_is_cut_marker(function);
		f->mine_of[i] = function->is_mine ? i
				: has_caller      ? f->mine_of[path->caller]
						  : NO_FUNCTION;
	}
}

static void add_to_lines(struct figures *f, const struct page_tally *t)
{
	const struct report *r = f->report;
	uint32_t mine = f->mine_of[t->path];
	for (uint32_t at = r->paths.at[t->path].location; at != NO_LOCATION;
	     at = r->locations.at[at].outer)
		f->of_location[at].self.of[t->kind] += t->weight;
	if (mine == NO_FUNCTION || mine == t->path)
		return;
	for (uint32_t at = r->paths.at[mine].location; at != NO_LOCATION;
	     at = r->locations.at[at].outer)
		f->of_location[at].given.of[t->kind] += t->weight;
}

/* Sums the inclusive figures of paths, and from those the functions'. */
static void sum_callers(struct figures *f)
{
	const struct report *r = f->report;
	struct tree_node *nodes = mem_zero(r->paths.n, sizeof *nodes);
	for (size_t i = 0; i < r->paths.n; i++)
		nodes[i] = (struct tree_node){r->paths.at[i].caller, r->paths.at[i].function};
	bool *outermost = find_outermost(nodes, r->paths.n, r->functions.n);
	for (enum measure_id kind = 0; kind < MEASURES; kind++) {
		if (!f->all.of[kind])
			continue;
		uint64_t *totals = mem_zero(r->paths.n, sizeof *totals);
		vec_each (t, f->tallies)
			totals[t->path] += t->kind == kind ? t->weight : 0;
		for (size_t i = r->paths.n; i--;) {
			if (nodes[i].caller != NO_CALLER)
				totals[nodes[i].caller] += totals[i];
			if (outermost[i])
				f->of_function[nodes[i].key].of[kind] += totals[i];
			f->share_of[i] =
				MAX(f->share_of[i], (double)totals[i] / (double)f->all.of[kind]);
		}
		free(totals);
	}
	free_all(outermost, nodes);
}

static void sum_tallies(struct figures *f)
{
	const struct report *r = f->report;
	f->share_of = mem_zero(r->paths.n, sizeof *f->share_of);
	f->of_function = mem_zero(r->functions.n, sizeof *f->of_function);
	f->of_location = mem_zero(r->locations.n, sizeof *f->of_location);
	f->of_task = mem_zero(f->tasks.n, sizeof *f->of_task);
	vec_each (t, f->tallies) {
		f->all.of[t->kind] += t->weight;
		f->of_task[t->task].of[t->kind] += t->weight;
		add_to_lines(f, t);
	}
	sum_callers(f);
}

struct figures figures_create(const struct report *r)
{
	struct figures f = {.report = r};
	find_tasks(&f);
	for (int id = 0; id < MEASURES; id++)
		if (page_kind(r, id))
			gather_tallies(&f, id);
	describe_functions(&f);
	sum_tallies(&f);
	return f;
}

void figures_destroy(struct figures *f)
{
	free_all(f->tallies.at, f->tasks.at, f->task_of, f->mine_of, f->of_task, f->share_of,
		 f->of_function, f->of_location, f->listed, f->briefs);
	arena_destroy(&f->arena);
}
