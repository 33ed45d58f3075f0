/* Time that moved. Functions that gained and functions that lost are put in groups, on evidence
 * that work can have passed between them, and each group is then judged as one function.
 *
 * The evidence, best first: one calls the other; one is new and the other gone; or one of them is
 * new or gone, and nothing speaks against it. Two functions that are on both sides and do not call
 * each other are never joined, so a speed-up in one cannot pay for a slow-down in the other. */
#include <math.h>

#include "diff/judge.h"

enum { MAX_STEPS = 3, MAX_VISITS = 256 }; /* in looking for one function's callers */
/* A change this many times smaller than another may join its group, but not tie it to a second. */
#define MINOR 4
/* How nearly amounts must match, where that is most of the evidence. */
#define NEAR 0.3
#define SUSPECT 0.2 /* the p below which growth that is not proven is still worth a word */
#define LEAST_SHARE 0.0005

struct member {
	uint32_t leader;  /* by index in the changes, as are these */
	uint32_t next;    /* round its group */
	uint32_t partner; /* 1 + the first that it was joined with, or 0 */
	double net;       /* of a leader: its group's growth */
};

struct tie {
	uint32_t small, large;
	double size;
};

struct mover {
	struct comparison *comparison;
	struct noise *noise;
	struct change *all;
	struct member *members;
	VEC(uint32_t) candidates; /* those of some size that lean either way, largest first */
	VEC(struct tie) ties;
	uint32_t *visited; /* by key: 1 + the last function whose callers were found there */
};

static bool is_one_sided(const struct change *f)
{
	return !f->side[BASE].present || !f->side[NEW].present;
}

static int leaning_of(const struct change *f)
{
	return f->is_overhead ? 0 : f->leaning;
}

static struct member *group_of(const struct mover *m, uint32_t i)
{
	return &m->members[m->members[i].leader];
}

/* b's group is the one that is walked, so it should be the smaller. */
static void join(struct mover *m, uint32_t a, uint32_t b)
{
	struct member *to = group_of(m, a), *from = group_of(m, b), *all = m->members;
	if (to == from)
		return;
	to->net += from->net;
	all[a].partner = all[a].partner ? all[a].partner : b + 1;
	all[b].partner = all[b].partner ? all[b].partner : a + 1;
	for (uint32_t i = b; all[i].leader != all[a].leader; i = all[i].next)
		all[i].leader = all[a].leader;
	uint32_t after = all[a].next;
	all[a].next = all[b].next;
	all[b].next = after;
}

/* ---- One calls the other ---- */

/* Work can pass between a caller and its callee only if the caller's code changed. */
static void consider(struct mover *m, const struct change *caller, const struct change *callee)
{
	if (leaning_of(caller) != -leaning_of(callee) || caller->code >= CODE_SAME)
		return;
	const struct change *small = fabs(caller->growth) < fabs(callee->growth) ? caller : callee;
	const struct change *large = small == caller ? callee : caller;
	vec_push(m->ties, (struct tie){(uint32_t)(small - m->all), (uint32_t)(large - m->all),
				       fabs(small->growth)});
}

/* The way up leads through what was itself inlined or split off, or takes no time. */
static void find_callers(struct mover *m, const struct change *f)
{
	const struct comparison *c = m->comparison;
	struct {
		uint32_t key, steps;
	} queue[MAX_VISITS] = {{f->key, 0}};
	uint32_t mark = (uint32_t)(f - m->all) + 1;
	m->visited[f->key] = mark;
	for (size_t at = 0, end = 1; at < end; at++) {
		each_caller (call, &c->graph, queue[at].key) {
			if (m->visited[call->caller] == mark)
				continue;
			m->visited[call->caller] = mark;
			const struct change *caller = change_of(c, call->caller);
			if (caller)
				consider(m, caller, f);
			bool leads_on = !caller || is_one_sided(caller) || !is_large(c, caller);
			if (leads_on && queue[at].steps + 1 < MAX_STEPS && end < MAX_VISITS) {
				queue[end].key = call->caller;
				queue[end++].steps = queue[at].steps + 1;
			}
		}
	}
}

static int compare_ties(const void *left, const void *right)
{
	const struct tie *a = left, *b = right;
	if (a->size != b->size)
		return ORDER(b->size, a->size);
	return a->small != b->small ? ORDER(a->small, b->small) : ORDER(a->large, b->large);
}

static void join_kin(struct mover *m)
{
	vec_each (f, m->comparison->changes)
		if (leaning_of(f))
			find_callers(m, f);
	if (m->ties.n)
		qsort(m->ties.at, m->ties.n, sizeof *m->ties.at, compare_ties);
	vec_each (tie, m->ties)
		if (!m->members[tie->small].partner ||
		    MINOR * tie->size >= fabs(m->all[tie->large].growth))
			join(m, tie->large, tie->small);
}

/* ---- New and gone ---- */

static bool has_callers(const struct graph *g, const struct change *f)
{
	return g->first[f->key] < g->first[f->key + 1];
}

static bool share_a_caller(const struct graph *g, const struct change *a, const struct change *b)
{
	each_caller (of_a, g, a->key)
		each_caller (of_b, g, b->key)
			if (of_a->caller == of_b->caller)
				return true;
	return false;
}

static bool is_renamed(const struct mover *m, uint32_t gainer, uint32_t loser)
{
	return is_one_sided(&m->all[gainer]) && is_one_sided(&m->all[loser]);
}

/* Split into two that are called in turn, or merged from two; or else the callers are unknown. */
static bool is_split_or_merged(const struct mover *m, uint32_t gainer, uint32_t loser)
{
	const struct graph *g = &m->comparison->graph;
	const struct change *to = &m->all[gainer], *from = &m->all[loser];
	const struct change *odd = is_one_sided(to) ? to : from, *kept = odd == to ? from : to;
	double gain = group_of(m, gainer)->net, loss = -group_of(m, loser)->net;
	if (!is_one_sided(odd) || kept->code >= CODE_SAME || m->comparison->whole.regression)
		return false;
	if (!has_callers(g, odd))
		return gain <= (1 + NEAR) * loss;
	return fabs(gain - loss) <= NEAR * loss && share_a_caller(g, to, from);
}

/* Gives each gain that is left the losses that are nearest to it in size. */
static void join_nearest(struct mover *m, bool (*fits)(const struct mover *, uint32_t, uint32_t))
{
	vec_each (gainer, m->candidates) {
		const struct change *f = &m->all[*gainer];
		while (f->leaning > 0 && is_large(m->comparison, f) &&
		       exceeds(group_of(m, *gainer)->net, f->growth,
			       m->comparison->limits->max_time)) {
			const uint32_t *best = NULL;
			double least = INFINITY;
			vec_each (loser, m->candidates) {
				double lost = group_of(m, *loser)->net;
				double miss = fabs(group_of(m, *gainer)->net + lost);
				if (m->all[*loser].leaning < 0 && lost < 0 && miss < least &&
				    fits(m, *gainer, *loser)) {
					least = miss;
					best = loser;
				}
			}
			if (!best)
				break;
			join(m, *gainer, *best);
		}
	}
}

/* ---- Judging a group ---- */

struct balance {
	struct change sum;
	struct change *top_gainer;
	double gained, lost, gainers_had;
	bool knows_code, has_kin;
};

static void add_series(const struct mover *m, struct series *sum, const struct series *s,
		       size_t side)
{
	size_t runs = m->comparison->sides[side].runs.n;
	if (!sum->amounts)
		sum->amounts = mem_zero(runs, sizeof *sum->amounts);
	sum->amount += s->amount;
	for (size_t run = 0; run < runs; run++)
		sum->amounts[run] += s->amounts ? s->amounts[run] : s->amount;
}

static struct balance weigh(const struct mover *m, uint32_t leader)
{
	struct balance b = {.sum.group = leader + 1, .top_gainer = &m->all[leader]};
	uint32_t i = leader;
	do {
		struct change *f = &m->all[i];
		f->group = b.sum.group;
		for (size_t side = 0; side < SIDES; side++)
			add_series(m, &b.sum.side[side], &f->side[side], side);
		b.gained += fmax(f->growth, 0);
		b.lost += fmax(-f->growth, 0);
		b.gainers_had += f->growth > 0 ? f->side[BASE].amount : 0;
		b.knows_code |= f->code != CODE_UNKNOWN;
		b.has_kin |= !is_one_sided(f);
		if (f->growth > b.top_gainer->growth)
			b.top_gainer = f;
		i = m->members[i].next;
	} while (i != leader);
	return b;
}

/* Nothing tells which part of a gainer grew. The limit is on what moved, which lies at a new
 * address; but a large gainer keeps half of its own. */
static bool is_too_much(const struct mover *m, const struct balance *b, double growth)
{
	double percent = m->comparison->limits->max_time;
	return exceeds(growth, b->lost, percent + (b->knows_code ? LAYOUT_PERCENT : 0)) &&
	       exceeds(growth, (b->gainers_had + b->lost) / 2, percent);
}

static void name_pair(const struct mover *m, uint32_t i)
{
	struct change *f = &m->all[i];
	const struct change *partner = &m->all[m->members[i].partner - 1];
	f->moved_from = (f->leaning < 0 ? f : partner)->name;
	f->moved_to = (f->leaning < 0 ? partner : f)->name;
}

static void excuse(const struct mover *m, const struct balance *b, uint32_t i)
{
	const struct comparison *c = m->comparison;
	struct change *f = &m->all[i];
	f->regression = false;
	f->runs_needed = 0;
	/* Where the whole grew, a new function and a gone one may have nothing to do with each
	 * other. */
	if (!is_large(c, f) || (!b->has_kin && c->whole.direction > 0))
		return;
	f->verdict = MOVED;
	f->significant = true;
	f->is_trivial = false;
	f->impact = b->lost;
	name_pair(m, i);
}

static void judge_group(const struct mover *m, uint32_t leader)
{
	struct balance b = weigh(m, leader);
	struct finding time = test_time(m->noise, &b.sum, 1);
	free(b.sum.side[BASE].amounts);
	free(b.sum.side[NEW].amounts);
	bool proven = false;
	uint32_t i = leader;
	do {
		proven |= m->all[i].direction;
	} while ((i = m->members[i].next) != leader);
	/* Unless most of what one side gained or lost is matched, it was no move. */
	if (!proven || 2 * MINOR * b.gained < b.lost || 2 * MINOR * b.lost < b.gained)
		return;

	bool too_much = is_too_much(m, &b, time.value);
	bool grew = too_much && (time.p < ALPHA || 2 * b.lost < b.gained);
	do {
		if (!grew)
			excuse(m, &b, i);
		else if (is_large(m->comparison, &m->all[i]))
			name_pair(m, i);
	} while ((i = m->members[i].next) != leader);

	struct change *top = b.top_gainer;
	if (too_much && time.direction > 0 && is_large(m->comparison, top)) {
		top->regression = top->significant = true;
		top->verdict = top->verdict == SAME ? SLOWER : top->verdict;
		top->runs_needed = 0;
	} else if (too_much && !grew && time.p < SUSPECT) {
		top->runs_needed = runs_to_see(m->noise, time.value, time.smallest);
	}
}

/* ---- The steps in turn ---- */

static int compare_candidates(const void *left, const void *right, void *changes)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct change *all = changes;
	int order = ORDER(fabs(all[b].growth), fabs(all[a].growth));
	return order ? order : ORDER(a, b);
}

static void start(struct mover *m)
{
	const struct comparison *c = m->comparison;
	m->members = mem_zero(c->changes.n, sizeof *m->members);
	m->visited = mem_zero(c->graph.keys, sizeof *m->visited);
	double least = LEAST_SHARE * fmax(c->whole.side[BASE].amount, c->whole.side[NEW].amount);
	for (uint32_t i = 0; i < c->changes.n; i++) {
		const struct change *f = &m->all[i];
		m->members[i] = (struct member){i, i, .net = f->growth};
		if (leaning_of(f) && fabs(f->growth) >= least)
			vec_push(m->candidates, i);
	}
	if (m->candidates.n)
		qsort_r(m->candidates.at, m->candidates.n, sizeof *m->candidates.at,
			compare_candidates, m->all);
}

/* Stacks would show every call, those through pointers and between modules too. */
static bool may_have_moved(const struct comparison *c)
{
	double gained = 0, lost = 0;
	vec_each (f, c->changes) {
		gained += f->regression && f->direction > 0 ? f->growth : 0;
		lost += f->direction < 0 && !f->moved_to && !f->is_overhead ? -f->growth : 0;
	}
	return gained > 0 && 2 * lost > gained &&
	       (c->sides[BASE].lacks_stacks || c->sides[NEW].lacks_stacks);
}

void judge_moves(struct comparison *c, struct noise *n)
{
	struct mover m = {c, n, .all = c->changes.at};
	start(&m);
	join_kin(&m);
	join_nearest(&m, is_renamed);
	join_nearest(&m, is_split_or_merged);
	for (uint32_t i = 0; i < c->changes.n; i++)
		if (m.members[i].leader == i && m.members[i].partner)
			judge_group(&m, i);
	c->may_have_moved = may_have_moved(c);
	free(m.members);
	free(m.visited);
	free(m.candidates.at);
	free(m.ties.at);
}
