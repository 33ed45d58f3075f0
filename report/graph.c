/* The report's call tree and call graph. Time on an edge is measured from stacks, never
 * estimated from calls. */
#include "report/outermost.h"
#include "report/steps.h"

static struct edge *edge_between(struct report *r, struct map *index, uint32_t location,
				 uint32_t callee)
{
	uint32_t caller =
		location == NO_FUNCTION ? NO_FUNCTION : r->locations.at[location].function;
	return vec_item_for(r->edges, index, location, callee,
			    (struct edge){caller, callee, .location = location});
}

/* within is the location of the site's outer site, or else that of its function. */
static uint32_t location_for(struct report *r, struct map *index, const struct site *s,
			     uint32_t within)
{
	if (!view_has_line_graph(r->view) || !s->file)
		return within;
	struct location made = {r->locations.at[within].function, s->line, s->file, s->inlined,
				s->outer ? within : NO_LOCATION};
	return vec_index_for(r->locations, index, (uintptr_t)s->file,
			     (uint64_t)s->line << 32 | within, made);
}

/* Fills in r->locations. Returns the index of each site's location, in an array from malloc. */
static uint32_t *collect_locations(struct report *r)
{
	const struct profile *p = r->profile;
	vec_each (f, r->functions)
		vec_push(r->locations, (struct location){f->function, .outer = NO_LOCATION});
	uint32_t *location_of = mem_zero(p->sites.n, sizeof *location_of);
	struct map index = {0};
	for (size_t i = 0; i < p->sites.n; i++) {
		const struct site *s = &p->sites.at[i];
		uint32_t within = r->function_of[i];
		if (s->outer)
			within = location_for(r, &index, &p->sites.at[s->outer], within);
		location_of[i] = location_for(r, &index, s, within);
	}
	map_destroy(&index);
	return location_of;
}

/* As in profile_push, a path that directly follows its caller is not in the index. */
static uint32_t path_for(struct report *r, struct map *index, struct path path)
{
	uint32_t next = path.caller + 1, fresh = 0;
	if (next < r->paths.n && r->paths.at[next].caller == path.caller &&
	    r->paths.at[next].location == path.location)
		return next;
	uint32_t *slot = next == r->paths.n ? &fresh : map_slot(index, path.caller, path.location);
	if (!*slot) {
		vec_push(r->paths, path);
		*slot = (uint32_t)r->paths.n;
	}
	return *slot - 1;
}

static void collect_paths(struct report *r, const uint32_t *location_of)
{
	const struct profile *p = r->profile;
	uint32_t *path_of = r->path_of = mem_zero(p->frames.n, sizeof *path_of);
	struct map index = {0};
	path_of[0] = NO_FUNCTION;
	for (size_t i = 1; i < p->frames.n; i++) {
		const struct frame *f = &r->frames[i];
		path_of[i] = path_for(r, &index,
				      (struct path){.caller = path_of[f->caller],
						    .function = r->function_of[f->site],
						    .location = location_of[f->site]});
	}
	vec_each (t, r->measure->tallies) {
		struct path *path = &r->paths.at[path_of[t->stack]];
		path->weight += t->cost.weight;
		path->variance += t->cost.variance + t->cost.stack_variance;
	}
	map_destroy(&index);
}

/* A stack counts once toward each edge on it, however often it recurs. With chosen, which is by
 * function, only the edges to and from those are made. Destroys the index. */
static void time_edges(struct report *r, struct map *index, const bool *chosen)
{
	/* A node's key is 1 + the index of the edge that leads to it, or 0 if there is none. */
	struct tree_node *nodes = mem_zero(r->paths.n, sizeof *nodes);
	for (size_t i = 0; i < r->paths.n; i++) {
		const struct path *path = &r->paths.at[i];
		nodes[i].caller = path->caller;
		if (path->caller == NO_FUNCTION)
			continue;
		const struct path *caller = &r->paths.at[path->caller];
		if (chosen && !chosen[path->function] && !chosen[caller->function])
			continue;
		struct edge *e = edge_between(r, index, caller->location, path->function);
		e->self += path->weight;
		e->self_variance += path->variance;
		nodes[i].key = (uint32_t)(e - r->edges.at) + 1;
	}
	map_destroy(index);
	bool *outermost = find_outermost(nodes, r->paths.n, r->edges.n + 1);
	uint64_t *below = mem_zero(r->paths.n, sizeof *below);
	float *variances = mem_zero(r->paths.n, sizeof *variances);
	for (size_t i = r->paths.n; i--;) {
		if (nodes[i].caller == NO_CALLER)
			continue;
		uint64_t total = below[i] + r->paths.at[i].weight;
		float variance = variances[i] + r->paths.at[i].variance;
		below[nodes[i].caller] += total;
		variances[nodes[i].caller] += variance;
		if (nodes[i].key && outermost[i]) {
			r->edges.at[nodes[i].key - 1].total += total;
			r->edges.at[nodes[i].key - 1].total_variance += variance;
		}
	}
	free_all(below, variances, outermost, nodes);
}

static void collect_edges(struct report *r, const uint32_t *location_of, const bool *chosen)
{
	struct map index = {0};
	for (size_t i = 0; i < r->selection->arcs.n; i++) {
		const struct arc *arc = &r->selection->arcs.at[i];
		if (!r->arc_counts[i])
			continue;
		struct edge *e =
			edge_between(r, &index, location_of[arc->from], r->function_of[arc->to]);
		e->calls += arc->count;
		e->calls_known = true;
	}
	if (r->view->form != FORM_LINE_CALLS)
		time_edges(r, &index, chosen);
	map_destroy(&index);
}

void collect_graph(struct report *r, const bool *chosen)
{
	uint32_t *location_of = collect_locations(r);
	collect_paths(r, location_of);
	if (r->view->form >= FORM_GRAPH || chosen)
		collect_edges(r, location_of, chosen);
	free(location_of);
}

bool collect_neighbours(struct report *r, struct error *error)
{
	(void)error;
	bool callers = r->view->kind == VIEW_CALLERS;
	bool *chosen = mem_zero(r->functions.n, sizeof *chosen);
	vec_each (f, r->functions) {
		chosen[f->function] = function_is(f, r->function);
		vec_push(r->rows,
			 (struct profrec){f->name, f->module, f->nl, .function = f->function});
	}
	vec_push(r->rows, (struct profrec){MARKER_UNKNOWN, &no_module, .function = NO_FUNCTION});

	collect_graph(r, chosen);
	vec_each (e, r->edges) {
		uint32_t asked_for = callers ? e->callee : e->caller,
			 other = callers ? e->caller : e->callee;
		if (asked_for == NO_FUNCTION || !chosen[asked_for])
			continue;
		struct profrec *row = &r->rows.at[other == NO_FUNCTION ? r->functions.n : other];
		row->calls += e->calls;
		row->calls_known |= e->calls_known;
		row->self.weight += e->self;
		row->total += e->total;
		row->self_variance += e->self_variance;
		row->total_variance += e->total_variance;
	}
	free(chosen);
	return true;
}
