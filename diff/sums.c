/* Adding up the accounts that were matched. */
#include "diff/sums.h"

/* What a group has gathered on one side, beyond its series. */
struct gathered {
	struct moments calls;
	uint64_t runs, address, code;
	bool has_head, codes_differ, was_rebuilt;
};

static double runs_of(const struct comparison *c, size_t side)
{
	return (double)c->sides[side].runs.n;
}

/* Rows of different runs are one row that changed its address. Those that share runs are taken to
 * vary each in its own way. */
static void add_calls(struct gathered *g, const struct account *a, double runs)
{
	if (g->runs & a->runs) {
		struct moments had = moments_pad(g->calls, runs),
			       more = moments_pad(a->calls, runs);
		g->calls = (struct moments){runs, had.sum + more.sum, had.scatter + more.scatter};
	} else {
		g->calls = moments_merge(g->calls, a->calls);
	}
	g->runs |= a->runs;
}

static void add_item(struct comparison *c, const struct item *item, struct gathered *g)
{
	const struct entry *entry = item->entry;
	struct change *f = &c->changes.at[item->group - 1];
	if (!f->name)
		*f = (struct change){
			item->name,     "", "", item->key, .is_inclusive = c->inclusive,
			.verdict = SAME};
	f->former_name = item->former_name ? item->former_name : f->former_name;
	f->is_mine |= entry->is_mine &&
		      !map_get(&c->sides[item->side].libraries, (uintptr_t)entry->name, 0);
	f->module = entry->module ? entry->module : f->module;
	f->source = entry->source ? entry->source : f->source;
	f->is_overhead |= entry->is_overhead;
	f->is_accounted |= entry->is_accounted;

	struct series *s = &f->side[item->side];
	s->present = true;
	if (c->unit)
		s->amount += (c->inclusive ? entry->total : entry->amount) / runs_of(c, item->side);
	s->variance += (c->inclusive ? entry->total_variance : entry->variance) /
		       square(runs_of(c, item->side));
	g->codes_differ |=
		item->account->codes_differ || (g->code && entry->code && g->code != entry->code);
	g->was_rebuilt |= !is_in_both(c, entry);
	if (entry->code) {
		g->code = entry->code;
		g->address = MAX(g->address, entry->address);
	}
	/* A saved report has no arcs to tell which calls of a part came through its head. */
	bool is_call = item->clone < CLONE_PART || (item->clone == CLONE_PART && !g->has_head);
	if (is_call && entry->calls_known && c->side_has_calls[item->side]) {
		s->calls_known = true;
		add_calls(g, item->account, runs_of(c, item->side));
	}
}

static void finish_change(struct comparison *c, struct change *f, const struct gathered *g)
{
	for (size_t side = 0; side < SIDES; side++) {
		struct moments calls = moments_pad(g[side].calls, runs_of(c, side));
		f->side[side].calls = calls.sum / runs_of(c, side);
		f->side[side].calls_scatter = calls.scatter;
		c->whole.side[side].calls += f->side[side].calls;
		c->whole.side[side].calls_known |= f->side[side].calls_known;
		/* A caller with no row may lie on call paths that no sample took. */
		if (!f->side[side].present)
			f->side[side].variance = vec_sum(
				double, run, c->sides[side].runs,
				square((c->inclusive ? run->total_unseen : run->self_unseen) / 2 /
				       runs_of(c, side)));
	}
	if (!g[BASE].was_rebuilt && !g[NEW].was_rebuilt)
		f->code = CODE_SAME_FILE;
	else if (!g[BASE].code || !g[NEW].code || g[BASE].codes_differ || g[NEW].codes_differ)
		f->code = CODE_UNKNOWN;
	else if (g[BASE].code != g[NEW].code)
		f->code = CODE_CHANGED;
	else
		f->code = g[BASE].address == g[NEW].address ? CODE_SAME : CODE_SHIFTED;
}

/* What was too small to be posted is spread over the runs that have no posting. */
static void fill_gaps(struct series *s, size_t runs)
{
	double rest = s->amount * (double)runs, gaps = 0;
	for (size_t run = 0; run < runs; run++) {
		rest -= s->amounts[run];
		gaps += s->amounts[run] == 0;
	}
	for (size_t run = 0; run < runs; run++)
		if (s->amounts[run] == 0)
			s->amounts[run] = MAX(rest, 0) / gaps;
}

static void add_runs(struct comparison *c, const item_list *items, size_t side)
{
	const struct diff_side *from = &c->sides[side];
	size_t bytes = from->runs.n * sizeof(double);
	struct series *whole = &c->whole.side[side];
	whole->present = true;
	whole->amounts = arena_alloc(&c->arena, bytes);
	if (!c->unit)
		return;
	for (size_t run = 0; run < from->runs.n; run++) {
		whole->amounts[run] = from->runs.at[run].amount;
		whole->variance += from->runs.at[run].variance / square(runs_of(c, side));
		whole->amount += whole->amounts[run] / runs_of(c, side);
	}

	uint32_t *group_of = mem_zero(from->accounts.n, sizeof *group_of);
	vec_each (item, *items)
		if (item->side == side)
			group_of[item->account - from->accounts.at] = item->group;
	vec_each (posting, from->postings) {
		struct series *s = &c->changes.at[group_of[posting->account] - 1].side[side];
		if (!s->amounts)
			s->amounts = arena_alloc(&c->arena, bytes);
		s->amounts[posting->run] += c->inclusive ? posting->total : posting->amount;
	}
	free(group_of);
	vec_each (f, c->changes)
		if (f->side[side].amounts)
			fill_gaps(&f->side[side], from->runs.n);
}

/* The time that a run would have taken with its CPUs to itself. Where the recorder could not tell
 * sleeping from queueing, all that is known of the queue is that a pair's runs took turns. */
static double elapsed_alone(const struct comparison *c, size_t side, size_t run, bool knows_sleep)
{
	const struct seconds *own = &c->sides[side].runs.at[run].seconds;
	if (knows_sleep)
		return own->cpu + own->asleep;
	if (!c->paired)
		return own->elapsed;
	double shared = MIN(own->cpu, c->sides[!side].runs.at[run].seconds.cpu);
	return own->elapsed - shared * own->elapsed / MAX(own->elapsed, own->cpu + shared);
}

static void add_waiting(struct comparison *c)
{
	bool knows_elapsed = c->unit, knows_sleep = true;
	for (size_t side = 0; side < SIDES; side++) {
		vec_each (run, c->sides[side].runs) {
			knows_elapsed &= run->seconds.elapsed > 0;
			knows_sleep &= run->seconds.asleep >= 0;
		}
	}
	for (size_t side = 0; side < SIDES && knows_elapsed; side++) {
		struct series *s = &c->waiting.side[side];
		s->present = true;
		s->amounts = arena_alloc(&c->arena, c->sides[side].runs.n * sizeof(double));
		for (size_t run = 0; run < c->sides[side].runs.n; run++) {
			double elapsed = elapsed_alone(c, side, run, knows_sleep);
			s->amounts[run] = elapsed - c->sides[side].runs.at[run].seconds.cpu;
			s->amount += s->amounts[run] / runs_of(c, side);
			c->elapsed[side] += elapsed / runs_of(c, side);
		}
	}
}

void sum_groups(struct comparison *c, const item_list *items, uint32_t groups)
{
	c->changes.at = mem_zero(groups, sizeof *c->changes.at);
	c->changes.n = groups;
	c->whole = c->waiting = (struct change){"", "", "", .verdict = SAME};
	struct gathered(*gathered)[SIDES] = mem_zero(groups, sizeof *gathered);
	vec_each (item, *items)
		gathered[item->group - 1][item->side].has_head |= item->clone < CLONE_PART;
	vec_each (item, *items)
		add_item(c, item, &gathered[item->group - 1][item->side]);
	for (uint32_t i = 0; i < groups; i++)
		finish_change(c, &c->changes.at[i], gathered[i]);
	free(gathered);
	for (size_t side = 0; side < SIDES; side++)
		add_runs(c, items, side);
	add_waiting(c);
}
