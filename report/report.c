/* Sums a finished profile into a report: a row for each function, or for each function and value
 * of the view's grouping. */
#include "debug/demangle.h"
#include "report/outermost.h"
#include "report/steps.h"
#include "util/text.h"

const struct module no_module = {.kind = MODULE_NAMED, .path = ""};

/* Rows being summed, in one of the report's arrays. */
struct table {
	struct report *report;
	enum by by;
	VEC(struct profrec) rows;
	struct map index;
};

static struct group group_of(const struct profile *p, enum by by, const struct site *s,
			     const struct context *c)
{
	switch (by) {
	case BY_THREAD:
		return (struct group){c->tid, profile_thread_name(p, c->tid), NULL};
	case BY_PROCESS:
		return (struct group){c->pid, profile_process_name(p, c->pid), NULL};
	case BY_CPU:
		return (struct group){c->cpu, "", NULL};
	case BY_LINE:
		return (struct group){s->file ? s->line : PROF_NONE, s->file ? s->file : "",
				      s->inlined};
	case BY_PROGRAM:
		return (struct group){
			PROF_NONE, c->program ? c->program : profile_process_name(p, c->pid), NULL};
	default:
		return (struct group){PROF_NONE,
				      c->state                    ? c->state
				      : p->flags & PROF_HAS_WAITS ? STATE_RUNNING
								  : "",
				      NULL};
	}
}

const char *report_name(const struct report *r, struct arena *arena, const char *name)
{
	return view_has(r->view, OPT_SHORT_NAMES) ? short_name(arena, name)
	       : view_has(r->view, OPT_DEMANGLE)  ? demangle(arena, name, false)
						  : name;
}

/* Whether the group gets one row for all its functions. Time that belongs to no group, such as
 * MARKER_SYSTEM, keeps its own row. */
static bool is_whole(const struct table *t, struct group group)
{
	return t->report->view->unsplit && (*group.text || group.number != PROF_NONE);
}

/* The row of a whole group. It gets a made-up module, whose path under --by=program is the
 * program's. */
static struct profrec whole_group_row(struct table *t, struct group group)
{
	struct module *m = arena_alloc(&t->report->arena, sizeof *m);
	bool is_file = t->by == BY_PROGRAM && group.text[0] == '/';
	*m = (struct module){.kind = MODULE_NAMED, .path = is_file ? group.text : ""};
	const char *name = is_file ? base_name(group.text) : group.text;
	return (struct profrec){*name ? name : MARKER_UNKNOWN, m, .function = NO_FUNCTION};
}

static struct profrec new_row(struct table *t, const struct profrec *f, struct group group)
{
	struct report *r = t->report;
	struct profrec row = {f->name, f->module, f->nl, .function = f->function,
			      .is_mine = f->is_mine};
	if (t->by == BY_MODULE) {
		row.name = *f->module->path ? base_name(f->module->path) : f->name;
		row.nl = NULL;
		return row;
	}
	if (is_whole(t, group))
		row = whole_group_row(t, group);
	if (t->by == BY_PROGRAM)
		return row;
	if (group.inlined && view_has(r->view, OPT_DEMANGLE))
		group.inlined = report_name(r, &r->arena, group.inlined);
	row.group = memcpy(arena_alloc(&r->arena, sizeof group), &group, sizeof group);
	return row;
}

static size_t row_of(struct table *t, site_id site, context_id context)
{
	const struct profile *p = t->report->profile;
	uint32_t function = t->report->function_of[site];
	if (t->by == BY_FUNCTION)
		return function;

	const struct profrec *f = &t->report->functions.at[function];
	struct group group = group_of(p, t->by, &p->sites.at[site], &p->contexts.at[context]);
	uint32_t *slot;
	if (t->by == BY_MODULE) {
		slot = *f->module->path ? map_slot(&t->index, f->module->id, 1)
					: map_slot(&t->index, function, 0);
	} else {
		/* Strings are interned, so their addresses tell them apart. */
		uint32_t *text =
			map_slot(&t->index, (uintptr_t)group.text, (uintptr_t)group.inlined);
		if (!*text)
			*text = (uint32_t)t->index.n;
		slot = map_slot(&t->index, group.number,
				1ULL << 63 | (uint64_t)*text << 32 |
					(is_whole(t, group) ? NO_FUNCTION : function));
	}
	if (!*slot) {
		struct profrec row = new_row(t, f, group);
		vec_push(t->rows, row);
		*slot = (uint32_t)t->rows.n;
	}
	return *slot - 1;
}

/* A stack counts once toward each row on it, however often it recurs. */
static void sum_totals(struct table *t)
{
	VEC(const struct tally *) counted_for = {0};
	vec_each (tally, t->report->measure->tallies) {
		for (stack_id at = tally->stack; at; at = t->report->frames[at].caller) {
			size_t row = row_of(t, t->report->frames[at].site, tally->context);
			if (*vec_reach(counted_for, row) != tally) {
				t->rows.at[row].total += tally->cost.weight;
				t->rows.at[row].total_variance +=
					at == tally->stack
						? self_variance(t->report, tally)
						: tally->cost.variance + tally->cost.stack_variance;
			}
			counted_for.at[row] = tally;
		}
	}
	free(counted_for.at);
}

/* As sum_totals, in one pass, where a frame's row follows from its site and there are no variances.
 */
static void sum_site_totals(struct table *t)
{
	struct report *r = t->report;
	size_t n = r->profile->frames.n;
	/* A node's key is 1 + its row, or 0 if no tally lies below it. */
	struct tree_node *nodes = mem_zero(n, sizeof *nodes);
	nodes[0].caller = NO_CALLER;
	vec_each (tally, r->measure->tallies)
		for (stack_id at = tally->stack; at && !nodes[at].key; at = nodes[at].caller)
			nodes[at] =
				(struct tree_node){r->frames[at].caller,
						   (uint32_t)row_of(t, r->frames[at].site, 0) + 1};
	bool *outermost = find_outermost(nodes, n, t->rows.n + 1);
	uint64_t *totals = mem_zero(n, sizeof *totals);
	vec_each (tally, r->measure->tallies)
		totals[tally->stack] += tally->cost.weight;
	for (size_t i = n - 1; i > 0; i--) {
		totals[nodes[i].caller] += totals[i];
		if (nodes[i].key && outermost[i])
			t->rows.at[nodes[i].key - 1].total += totals[i];
	}
	free_all(totals, outermost, nodes);
}

/* A function's calls are known if it has an arc, or if none of them can have been missed. Otherwise
 * a function with no arc may just have been built without a counting hook. */
static bool is_never_missed(const struct profile *p, const struct profrec *row)
{
	return p->dialect->zero_calls || (row->nl && module_counts_calls(row->module, row->nl) &&
					  !profile_withholds_calls(p, row->module, row->nl));
}

static void sum_column(struct table *t, enum measure_id id)
{
	struct report *r = t->report;
	vec_each (tally, r->selection->measures[id].tallies) {
		if (!tally->cost.weight)
			continue;
		size_t index = row_of(t, r->frames[tally->stack].site, tally->context);
		struct profrec *row = &t->rows.at[index];
		if (!row->columns)
			row->columns = arena_alloc(&r->arena, MEASURES * sizeof *row->columns);
		row->columns[id] += tally->cost.weight;
	}
}

static void sum_table(struct table *t)
{
	const struct selection *s = t->report->selection;
	const struct profile *p = t->report->profile;
	const struct view *v = t->report->view;
	vec_each (tally, t->report->measure->tallies) {
		size_t row = row_of(t, t->report->frames[tally->stack].site, tally->context);
		cost_add(&t->rows.at[row].self, &tally->cost);
		t->rows.at[row].self_variance += self_variance(t->report, tally);
	}
	for (enum measure_id id = 0; id < MEASURES; id++)
		if (s->measures[id].is_column)
			sum_column(t, id);
	for (size_t i = 0; i < s->arcs.n; i++) {
		const struct arc *arc = &s->arcs.at[i];
		if (!t->report->arc_counts[i])
			continue;
		size_t row = row_of(t, arc->to, arc->context);
		t->rows.at[row].calls += arc->count;
		t->rows.at[row].calls_known = true;
	}
	if ((s->flags & PROF_HAS_STACKS) && (view_has(v, OPT_TOTAL) || v->form != FORM_TEXT)) {
		bool is_by_site = t->by == BY_FUNCTION || t->by == BY_MODULE || t->by == BY_LINE;
		if (is_by_site && !measure_is_heap(t->report->measure))
			sum_site_totals(t);
		else
			sum_totals(t);
	}
	vec_each (row, t->rows)
		row->calls_known |= !s->is_cut && is_never_missed(p, row) &&
				    (row->is_mine || !view_has(v, OPT_MINE));
}

static int compare_groups(const void *left, const void *right)
{
	const struct profrec *a = left, *b = right;
	if (a->function != b->function)
		return ORDER(a->function, b->function);
	if (!a->group)
		return strcmp(a->name, b->name);
	int order = strcmp(a->group->text, b->group->text);
	if (order || a->group->number != b->group->number)
		return order ? order : ORDER(a->group->number, b->group->number);
	return strcmp(a->group->inlined ? a->group->inlined : "",
		      b->group->inlined ? b->group->inlined : "");
}

static void sum_functions(struct report *r)
{
	struct table t = {r, BY_FUNCTION, .rows = {r->functions.at, r->functions.n, 0}};
	sum_table(&t);
	if (measure_is_heap(r->measure))
		find_unseen(r);

	bool *listed = mem_zero(r->profile->catalog.modules.n + 1, sizeof *listed);
	uint64_t symbols = 0, used = 0;
	vec_each (f, r->functions) {
		cost_add(&r->all, &f->self);
		if (!f->nl)
			cost_add(&r->missed, &f->self);
		r->all_calls += f->calls;
		bool active = f->self.weight || f->calls;
		used += active && f->nl && f->module->kind == MODULE_FILE &&
			!(f->nl->flags & NL_INLINED);
		r->has_sharers |= active && f->nl && module_sharers(f->module, f->nl, NULL);
		listed[f->module->id] |= active && *f->module->path;
	}
	vec_each (each, r->profile->catalog.modules) {
		const struct module *m = *each;
		size_t n = m->kind == MODULE_FILE ? m->nl.n : 0;
		symbols += n;
		if (n || listed[m->id])
			vec_push(r->modules, m);
	}
	r->zero_symbols = symbols - used;
	free(listed);
}

bool can_group(const struct selection *s, enum by by)
{
	const struct profile *p = s->profile;
	/* A run too short for a sample lacks nothing: it is just empty. */
	if (!s->shown.tallies.n && !s->arcs.n)
		return true;
	for (size_t i = 0; i < (by == BY_LINE ? p->sites.n : p->contexts.n); i++) {
		struct group g = by == BY_LINE ? group_of(p, by, &p->sites.at[i], p->contexts.at)
					       : group_of(p, by, p->sites.at, &p->contexts.at[i]);
		if (by >= BY_STATE ? *g.text != '\0' : g.number != PROF_NONE)
			return true;
	}
	return false;
}

void collect_rows(struct report *r)
{
	if (r->view->by == BY_FUNCTION) {
		r->rows.at = r->functions.at;
		r->rows.n = r->functions.n;
		return;
	}
	struct table t = {.report = r, .by = r->view->by};
	for (site_id i = 1; r->view->kind == VIEW_ANNOTATE && i < r->profile->sites.n; i++)
		row_of(&t, i, 0);
	sum_table(&t);
	vec_sort(t.rows, compare_groups);
	map_destroy(&t.index);
	r->rows.at = t.rows.at;
	r->rows.n = t.rows.n;
}

static bool collect_view(struct report *r, struct error *e)
{
	const struct view *v = r->view;
	if (v->form >= FORM_TREE)
		collect_graph(r, NULL);
	if (view_has(v, OPT_EMBED_SOURCE))
		collect_hot_sources(r);
	if (view_rows[v->kind].collect)
		return view_rows[v->kind].collect(r, e);
	collect_rows(r);
	return true;
}

struct report *report_create(const struct selection *s, const struct view *v, struct error *e)
{
	const char *missing = view_lacks(v, s);
	if (missing) {
		error_set(e, STATUS_CANNOT, "the profile has no %s", missing);
		return NULL;
	}
	struct report *r = mem_zero(1, sizeof *r);
	*r = (struct report){s->profile, s, &s->shown, .view = v};
	r->frames = s->profile->frames.at;
	collect_functions(r);
	if (view_has(v, OPT_MINE | OPT_MARK_MINE))
		mark_mine(r);
	if (view_has(v, OPT_MINE))
		keep_mine(r);
	sum_functions(r);
	if (find_function(r, e) && collect_view(r, e))
		return r;
	report_destroy(r);
	return NULL;
}

void report_destroy(struct report *r)
{
	if (!r)
		return;
	vec_each (source, r->sources)
		free(source->text);
	if (r->rows.at != r->functions.at)
		free(r->rows.at);
	free_all(r->functions.at, r->edges.at, r->paths.at, r->locations.at, r->path_of,
		 r->function_of, r->arc_counts, r->sources.at, r->modules.at, r->timeline.at);
	arena_destroy(&r->arena);
	free(r);
}

bool report_is_time(const struct report *r)
{
	return measure_is_time(r->measure);
}

bool report_lacks_clock(const struct report *r)
{
	return (r->profile->flags & PROF_LACKS_CLOCK) && report_is_time(r) &&
	       r->selection->time != TIME_WAIT;
}

bool profrec_is_measured(const struct report *r, const struct profrec *row)
{
	return !report_lacks_clock(r) ||
	       (row->self.weight && (row->function == NO_FUNCTION || !*row->module->path));
}

bool report_is_exact(const struct report *r)
{
	if (measure_is_heap(r->measure))
		return !r->measure->is_held && !view_has(r->view, OPT_MINE) &&
		       !view_splits_by_stack(r->view);
	return !r->measure->period && !r->all.samples;
}

bool report_has_stacks(const struct report *r)
{
	return r->selection->flags & PROF_HAS_STACKS;
}

uint64_t profrec_column(const struct profrec *row, enum measure_id id)
{
	return row->columns ? row->columns[id] : 0;
}

double report_units(const struct report *r, uint64_t weight)
{
	return (double)weight / (double)r->measure->scale;
}

double report_percent(const struct report *r, uint64_t weight)
{
	return r->all.weight ? (double)weight / (double)r->all.weight * 100 : 0;
}

const char *report_amount(const struct report *r, uint64_t weight, char text[NUMBER_MAX])
{
	if (measure_is_bytes(r->measure))
		format_bytes(text, report_units(r, weight));
	else if (report_is_time(r))
		memcpy(text + format_fixed(text, report_units(r, weight), 3), " s", sizeof " s");
	else
		format_fixed(text, report_units(r, weight), 0);
	return text;
}

uint64_t profrec_address(const struct profrec *row)
{
	bool has_one =
		row->nl && row->module->kind == MODULE_FILE && !(row->nl->flags & NL_INLINED);
	return has_one ? row->nl->value : 0;
}

const char *profrec_sharers(const struct report *r, const struct profrec *row, struct arena *arena)
{
	const struct sharer *all;
	size_t n = row->nl ? module_sharers(row->module, row->nl, &all) : 0, size;
	if (!n)
		return "";
	char *text;
	FILE *out = mem_open(&text, &size);
	for (size_t i = 0; i < n; i++)
		fprintf(out, "%s%s", i ? ", " : "", report_name(r, arena, all[i].name));
	mem_close(out);
	const char *kept = arena_string(arena, text);
	free(text);
	return kept;
}
