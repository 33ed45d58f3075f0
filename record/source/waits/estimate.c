/* See estimate.h. */
#include "record/source/waits/estimate.h"

#include <sys/sysinfo.h>

enum {
	MS = 1000000,
	/* A thread that has been woken looks unmoved while it queues for a CPU. So this much of a
	 * wait is held back until its end is seen. */
	LONGEST_QUEUE_NS = 50 * MS,
	LONGEST_UNCHARGED_NS = 1000 * MS,
	/* After UNSIGHTED_NS of waiting with no sighting, the looks try harder. After
	 * LOST_TRACK_NS, the time goes to MARKER_UNKNOWN. */
	UNSIGHTED_NS = 4 * MS,
	LOST_TRACK_NS = 250 * MS,
	MOST_GAPS = 256,
	LONGEST_SWITCH_NS = 50000,
	UNSAMPLED_PERIODS = 8,
	LONGEST_TICK_NS = 10 * MS,
};

/* The stretch of time over which a charge is spread. It is made as long as the charge, if need be.
 */
struct when {
	uint64_t end_ns, length_ns;
};

static void charge(struct estimate *e, struct wait_place place, uint64_t ns, uint64_t samples,
		   struct when when)
{
	struct context who = e->who;
	who.state = place.state;
	who.program = place.program;
	if (ns)
		recording_charge(e->rec, (struct charge){MEASURE_WAIT,
							 place.stack,
							 profile_context(e->rec->profile, who),
							 {ns, .samples = samples},
							 when.end_ns,
							 MAX(when.length_ns, ns)});
}

static void charge_queued(struct estimate *e, struct wait_place place, uint64_t ns,
			  struct when when)
{
	place.state = STATE_QUEUED;
	charge(e, place, ns, 1, when);
}

static struct wait_place marker_place(struct estimate *e, const char *name)
{
	return (struct wait_place){recording_marker(e->rec, name), STATE_OTHER,
				   e->last_place.program};
}

static uint64_t part_of(uint64_t whole, uint64_t part, uint64_t of)
{
	return part >= of ? whole : (uint64_t)((double)whole * (double)part / (double)of);
}

/* ---- The time between sightings ---- */

static uint64_t unplaced_ns(const struct estimate *e)
{
	return MIN((uint64_t)MAX(e->unplaced.ns, 0), e->unplaced.possible_ns);
}

/* Charges a part of all_ns, with its share of the time in queues. */
static void charge_part(struct estimate *e, struct wait_place place, uint64_t ns, uint64_t *all_ns,
			struct when when)
{
	uint64_t queued_ns = MIN(part_of(e->woken_ns, ns, *all_ns), ns);
	charge(e, place, ns - queued_ns, 1, when);
	charge_queued(e, place, queued_ns, when);
	e->woken_ns -= queued_ns;
	*all_ns -= ns;
}

static struct when since_sighting(const struct estimate *e, uint64_t end_ns)
{
	return (struct when){end_ns, end_ns - MIN(e->unplaced.from_ns, end_ns)};
}

static void forget_unplaced(struct estimate *e)
{
	e->unplaced = (struct unplaced){.ns = MIN(e->unplaced.ns, 0)};
	e->ended = e->begun = (struct edge){0};
}

static void charge_all_unplaced(struct estimate *e, struct wait_place place)
{
	uint64_t all_ns = unplaced_ns(e) + e->left_ns;
	charge_part(e, place, all_ns, &all_ns, since_sighting(e, e->looked_ns));
	e->left_ns = e->woken_ns = 0;
	forget_unplaced(e);
}

/* Shares the time between the wait that ended last and the one that has begun, either of which may
 * be missing. If there were others, a long wait takes only what it is likely to have lasted, and
 * the brief ones take the rest. */
static void share_between(struct estimate *e)
{
	const struct edge edges[] = {e->ended, e->begun};
	bool has_others = e->unplaced.unseen;
	uint64_t all_ns = unplaced_ns(e) + (has_others ? e->left_ns : 0);
	uint64_t gaps_ns = e->ended.gap_ns + e->begun.gap_ns, shared_ns = all_ns;
	for (size_t i = 0; i < COUNT_OF(edges); i++) {
		const struct edge *edge = &edges[i];
		uint64_t ns =
			has_others ? edge->likely_ns : part_of(shared_ns, edge->gap_ns, gaps_ns);
		if (edge->place.stack && !(has_others && edge->is_brief))
			charge_part(e, edge->place, MIN(ns, all_ns), &all_ns,
				    (struct when){edge->time_ns, edge->gap_ns});
	}
	for (size_t i = 0; i < COUNT_OF(edges) && has_others; i++)
		if (edges[i].is_brief)
			charge_part(e, edges[i].place,
				    !i && edges[1].is_brief ? all_ns / 2 : all_ns, &all_ns,
				    since_sighting(e, e->begun.place.stack ? e->begun.time_ns
									   : e->looked_ns));
	e->left_ns = has_others ? all_ns : e->left_ns;
	e->woken_ns = MIN(e->woken_ns, e->left_ns);
	forget_unplaced(e);
}

/* Shares the time before the present wait, unless that has been done. */
static void share_before(struct estimate *e, bool is_brief)
{
	if (!e->begun.place.stack)
		return;
	e->begun.is_brief = is_brief;
	share_between(e);
}

bool estimate_lacks_sightings(const struct estimate *e)
{
	return e->last_waited && !e->place.stack && unplaced_ns(e) + e->left_ns > UNSIGHTED_NS;
}

/* ---- Looks ---- */

/* Charges the time for which the thread was still, but for the last kept_ns. */
static void charge_still(struct estimate *e, uint64_t kept_ns)
{
	if (e->still_ns <= kept_ns)
		return;
	share_before(e, false);
	charge(e, e->place, e->still_ns - kept_ns, e->still_looks,
	       (struct when){.end_ns = e->looked_ns - kept_ns});
	e->still_ns = kept_ns;
	e->still_looks = 0;
	e->has_stayed = true;
}

bool estimate_is_still(const struct estimate *e, const struct schedule *now)
{
	return e->place.stack && now->turns == e->schedule.turns &&
	       now->run_ns == e->schedule.run_ns;
}

void estimate_add_still(struct estimate *e, uint64_t now_ns)
{
	e->still_ns += now_ns - e->looked_ns;
	e->still_looks++;
	e->looked_ns = now_ns;
	if (e->still_ns > LONGEST_UNCHARGED_NS)
		charge_still(e, LONGEST_QUEUE_NS);
}

/* The wait that the last look found has ended, with queued_ns in a queue. */
static void end_wait(struct estimate *e, struct edge edge, uint64_t queued_ns)
{
	uint64_t seemed_still_ns = MIN(e->still_ns, queued_ns);
	uint64_t later_ns = MIN(queued_ns - seemed_still_ns, edge.gap_ns);
	charge_still(e, seemed_still_ns);
	share_before(e, true);
	charge_queued(e, e->place, seemed_still_ns, (struct when){.end_ns = e->looked_ns});
	e->still_ns = e->still_looks = 0;
	e->woken_ns += later_ns;
	e->ended = edge;
	e->ended.place = e->place;
	e->ended.is_brief = !e->has_stayed;
	e->last_brief = e->has_stayed ? e->last_brief : e->place;
}

static void add_gap(struct estimate *e, struct gap gap)
{
	if (e->gaps.n == MOST_GAPS)
		e->gaps.at[e->gaps.n - 1].queued_ns += gap.queued_ns;
	else
		vec_push(e->gaps, gap);
}

void estimate_skip(struct estimate *e, uint64_t now_ns, struct schedule now)
{
	estimate_update(e);
	e->place = (struct wait_place){0};
	e->schedule = now;
	e->looked_ns = now_ns;
}

/* Whether now can be a later reading of the same thread. One that calls exec takes over the first
 * thread's id, with figures of its own. */
static bool can_follow(const struct schedule *old, const struct schedule *now, uint64_t gap_ns)
{
	return now->run_ns >= old->run_ns && now->queued_ns >= old->queued_ns &&
	       now->turns >= old->turns && now->waits >= old->waits &&
	       now->preemptions >= old->preemptions &&
	       now->run_ns - old->run_ns <= 2 * gap_ns + 2ULL * LONGEST_TICK_NS;
}

void estimate_add_look(struct estimate *e, uint64_t now_ns, struct schedule now,
		       struct wait_place place)
{
	const struct schedule *old = &e->schedule;
	uint64_t gap_ns = now_ns - e->looked_ns;
	if (!can_follow(old, &now, gap_ns)) {
		estimate_skip(e, now_ns, now);
		return;
	}
	uint64_t ran_ns = now.run_ns - old->run_ns, queued_ns = now.queued_ns - old->queued_ns;
	uint64_t turns = now.turns - old->turns, waits = now.waits - old->waits;
	uint64_t preemptions = now.preemptions - old->preemptions;

	/* The kernel adds time in a queue only when it ends, so the first such stay may have begun
	 * long before the last look. */
	uint64_t earlier_ns = queued_ns - MIN(gap_ns - MIN(ran_ns, gap_ns), queued_ns);
	uint64_t ended_waits = waits - MIN(place.stack != 0, waits), first_ns = 0;
	if (earlier_ns || e->place.stack || !(ended_waits + preemptions))
		first_ns = earlier_ns + (queued_ns - earlier_ns) / MAX(turns, 1);
	uint64_t woken_ns =
		ended_waits ? part_of(queued_ns - first_ns, ended_waits, ended_waits + preemptions)
			    : 0;
	uint64_t preempted_ns = queued_ns - first_ns - woken_ns;
	/* Among other waits, one at the edge of the gap takes on average half of it. */
	uint64_t off_ns = gap_ns - MIN(ran_ns + preempted_ns, gap_ns);
	bool is_alone = !ended_waits && !(e->place.stack && place.stack);
	struct edge edge = {place, gap_ns, now_ns,
			    .likely_ns = is_alone ? off_ns : MIN(off_ns, gap_ns / 2)};
	if (e->place.stack)
		end_wait(e, edge, first_ns);
	else
		*(e->last_waited ? &woken_ns : &preempted_ns) += first_ns;
	e->woken_ns += woken_ns;

	struct unplaced *u = &e->unplaced;
	u->ns += (int64_t)gap_ns - (int64_t)(ran_ns + preempted_ns);
	u->from_ns = u->possible_ns ? u->from_ns : e->looked_ns;
	u->possible_ns += MAX(waits || e->place.stack || place.stack ? gap_ns : 0, woken_ns);
	u->unseen += ended_waits;
	add_gap(e,
		(struct gap){now_ns, now.run_ns, ran_ns, preempted_ns, ended_waits, e->last_place});
	e->last_waited = schedule_last_waited(old, &now, e->last_waited);

	e->place = place;
	e->schedule = now;
	e->looked_ns = now_ns;
	e->has_stayed = false;
	if (place.stack) {
		e->last_place = place;
		e->begun = edge;
	} else if (unplaced_ns(e) + e->left_ns > LOST_TRACK_NS) {
		charge_all_unplaced(e, marker_place(e, MARKER_UNKNOWN));
	}
}

/* ---- Samples of CPU time ---- */

/* The perf clock stops while a thread is being switched off a CPU and back on, which in a virtual
 * machine can take as long as a read from a fast disk. So CPU time that the samples lack goes to
 * the place of the waits, as far as their number explains it. Each CPU may owe a part of a period.
 */
static void charge_switching(struct estimate *e, const struct gap *gap)
{
	struct recording *rec = e->rec;
	uint64_t period = rec->profile->main.period;
	e->unsampled_ns += (int64_t)gap->ran_ns;
	e->switching_ns = MIN(e->switching_ns, period) + gap->waits * LONGEST_SWITCH_NS;
	if (!gap->waited.stack || !period || e->switching_ns < period || !rec->tasks.births_told ||
	    rec->tasks.kernel_hidden || rec->profile->lost[PROF_LOST_SAMPLES])
		return;
	static int cpus;
	cpus = cpus ? cpus : get_nprocs();
	int64_t lacking_ns = e->unsampled_ns - (int64_t)period * cpus;
	uint64_t ns = MIN((uint64_t)MAX(lacking_ns, 0), e->switching_ns) / period * period;
	struct context who = e->who;
	who.program = gap->waited.program;
	if (ns)
		recording_charge(rec, (struct charge){MEASURE_MAIN,
						      gap->waited.stack,
						      profile_context(rec->profile, who),
						      {.weight = ns},
						      .time_ns = gap->end_ns});
	e->unsampled_ns -= (int64_t)ns;
	e->switching_ns -= ns;
}

/* Time queued after losing the CPU goes to the place of the next sample, where the thread went on
 * running. If it ran for long with no sample, as where the kernel's time is hidden, it goes to
 * MARKER_SYSTEM. Returns how many gaps ended by time_ns. */
static size_t charge_preempted(struct estimate *e, uint64_t time_ns, struct wait_place place)
{
	size_t n = 0;
	while (n < e->gaps.n && e->gaps.at[n].end_ns <= time_ns)
		n++;
	for (size_t i = 0; i < n; i++) {
		const struct gap *gap = &e->gaps.at[i];
		bool is_near = e->gaps.at[n - 1].run_ns - gap->run_ns <=
			       UNSAMPLED_PERIODS * e->rec->profile->main.period;
		if (gap->queued_ns)
			charge_queued(e, is_near ? place : marker_place(e, MARKER_SYSTEM),
				      gap->queued_ns, (struct when){.end_ns = gap->end_ns});
	}
	return n;
}

void estimate_add_sample(struct estimate *e, uint64_t time_ns, uint64_t ns, struct wait_place place)
{
	e->last_sample = place;
	size_t n = charge_preempted(e, time_ns, place);
	for (size_t i = 0; i < n; i++)
		charge_switching(e, &e->gaps.at[i]);
	e->unsampled_ns -= (int64_t)ns;
	e->gaps.n -= n;
	if (n)
		memmove(e->gaps.at, e->gaps.at + n, e->gaps.n * sizeof *e->gaps.at);
}

/* ---- Saving ---- */

void estimate_update(struct estimate *e)
{
	charge_still(e, 0);
	share_before(e, true);
}

void estimate_finish(struct estimate *e)
{
	estimate_update(e);
	if (e->ended.place.stack)
		share_between(e);
	struct wait_place unknown = marker_place(e, MARKER_UNKNOWN);
	charge_all_unplaced(e, e->last_brief.stack ? e->last_brief : unknown);
	charge_preempted(e, UINT64_MAX,
			 e->last_sample.stack  ? e->last_sample
			 : e->last_place.stack ? e->last_place
					       : unknown);
	e->gaps.n = 0;
}

void estimate_renew(struct estimate *e)
{
	e->place = e->last_brief = e->last_sample = e->last_place = (struct wait_place){0};
	forget_unplaced(e);
	e->left_ns = e->woken_ns = e->gaps.n = 0;
}

void estimate_destroy(struct estimate *e)
{
	free(e->gaps.at);
}
