/* The life of a recording, and the way by which costs enter it. */
#include "record/source/source.h"
#include "util/progress.h"

void recording_begin(struct recording *rec, const struct recipe *recipe, struct target *target,
		     struct error *e)
{
	static const struct places places = {.offline = true};
	unsigned detail = DETAIL_TASKS | DETAIL_ADDRESSES | DETAIL_LIVE | DETAIL_SLICES;
	*rec = (struct recording){recipe, target,
				  .profile = profile_create(&native_dialect, &places, detail, e)};
	files_begin(&rec->files, rec->profile);
	if (recipe->stack_bytes)
		profile_mark(rec->profile, PROF_HAS_STACKS);
}

void recording_destroy(struct recording *rec)
{
	files_destroy(&rec->files);
	tasks_destroy(&rec->tasks);
	profile_destroy(rec->profile);
	free(rec->sources.at);
	free(rec->hidden.at);
}

void recording_charge(struct recording *rec, struct charge charge)
{
	struct profile *p = rec->profile;
	struct tally_cost what = {(uint32_t)profile_add_to(p, charge.measure, charge.stack,
							   charge.context, charge.cost),
				  charge.cost};
	if (charge.measure == MEASURE_MAIN)
		timeline_add_sample(p, what, charge.time_ns);
	else
		timeline_add(p, charge.measure, what,
			     charge.time_ns - MIN(charge.span_ns, charge.time_ns), charge.time_ns);
	TELL_SOURCES(rec, on_charge, &charge);
}

void recording_add_ticks(struct recording *rec, stack_id stack, context_id context, uint64_t ticks,
			 uint64_t time_ns)
{
	struct cost cost = {ticks * rec->profile->main.period, .samples = ticks};
	recording_charge(rec,
			 (struct charge){MEASURE_MAIN, stack, context, cost, .time_ns = time_ns});
}

void recording_stir(struct recording *rec)
{
	rec->stirred_ns = monotonic_ns();
}

stack_id recording_marker(struct recording *rec, const char *name)
{
	return profile_push(rec->profile, 0, profile_marker(rec->profile, name));
}

void recording_renew(struct recording *rec)
{
	TELL_SOURCES(rec, renew);
	profile_renew(rec->profile, tasks_stays, &rec->tasks);
	tasks_sweep(&rec->tasks);
	rec->hidden.n = 0;
	TELL_SOURCES(rec, resume);
}
