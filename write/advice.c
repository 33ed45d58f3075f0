/* What would make a text report easier to read. */

#include "write/write.h"

enum { LARGE_PERCENT = 10, MOST_PERCENT = 50, LEAST_SAMPLES = 10, LEAST_KERNEL_NS = 50000000 };
#define LEAST_CUT_PERCENT 0.5
#define LEAST_UNOWNED_PERCENT 1.0

enum per_call readable_unit(const struct report *r)
{
	/* With four decimals, this leaves the quickest function that took time two digits. */
	enum per_call unit = PER_CALL_MS;
	vec_each (row, r->rows) {
		double each =
			row->calls ? report_units(r, row->self.weight) / (double)row->calls : 0;
		if (each > 0 && each < 1e-6)
			unit = MAX(unit, each < 1e-9 ? PER_CALL_NS : PER_CALL_US);
	}
	return unit;
}

static void advise_on_unnamed(const struct report *r)
{
	const char *servers = getenv("DEBUGINFOD_URLS");
	const struct profrec *largest = NULL;
	vec_each (row, r->rows)
		if (!row->nl && row->module->file && row->module->path[0] != '[' &&
		    (!largest || row->self.weight > largest->self.weight))
			largest = row;
	if (largest && report_percent(r, largest->self.weight) >= LARGE_PERCENT &&
	    largest->self.samples >= LEAST_SAMPLES)
		say("%s is code with no symbols: for its names install its debug package%s%s",
		    largest->name, servers && *servers ? "" : " or set DEBUGINFOD_URLS",
		    view_has(r->view, OPT_UNNAMED) ? "" : "; --unnamed gives each function a row");
}

/* A <system> row with no samples comes from the kernel's accounting: the perf clock was not allowed
 * to sample the kernel. */
static void advise_on_kernel_time(const struct report *r)
{
	const struct profile *p = r->profile;
	vec_each (row, r->functions)
		if (strcmp(row->name, MARKER_SYSTEM) == 0 && !row->self.samples && p->clock &&
		    strcmp(p->clock, "perf") == 0 && row->self.weight >= LEAST_KERNEL_NS &&
		    report_percent(r, row->self.weight) >= LARGE_PERCENT)
			say(MARKER_SYSTEM
			    " is time in the kernel; for the functions that caused it, "
			    "record with --clock=timer, or as root");
}

/* A filter may hide the rows that mark cut stacks, so the warning does not depend on them. */
static void warn_of_cut_stacks(const struct report *r)
{
	uint64_t weight = profile_cut_weight(r->profile, r->measure);
	double percent = report_percent(r, weight);
	if (percent >= LEAST_CUT_PERCENT)
		say("warning: %.1f%% of the profile has stacks that end too soon%s, so a caller's "
		    "total may be short by up to %.*f %s",
		    percent, measure_is_heap(r->measure) ? " or were not sampled" : "",
		    report_is_time(r) ? 2 : 0, report_units(r, weight), r->measure->unit);
}

static void warn_if_none_is_mine(const struct report *r)
{
	if (vec_find(f, r->functions, f->is_mine))
		return;
	const struct module *program = r->profile->catalog.program;
	if (r->view->mine)
		say("warning: --mine fits no function's name or module, so nothing was moved");
	else if (r->all.weight)
		say("warning: no function of %s is known to be yours, so nothing was moved; "
		    "--mine=REGEX chooses by name or module",
		    program ? program->path : "the program");
}

/* An optimiser often inlines all of a small program into main, which --mine then names. */
static void advise_on_inlined_leader(const struct report *r)
{
	const struct profrec *top = r->rows.at;
	if (!r->rows.n || !top->is_mine || report_percent(r, top->self.weight) < MOST_PERCENT)
		return;
	const struct profile *p = r->profile;
	if (vec_find(s, p->sites, s->inlined && r->function_of[s - p->sites.at] == top->function))
		say("the first function has others inlined in it; --inlines gives them rows");
}

/* The user's code may be inlined into a library's template, as a thread's lambda is into
 * std::thread. Its stacks then seem to have no function of the user's. */
static void advise_on_unowned_stacks(const struct report *r)
{
	const struct profile *p = r->profile;
	bool *may_hide = mem_zero(p->frames.n, sizeof *may_hide); /* by stack */
	for (stack_id i = 1; i < p->frames.n; i++) {
		const struct frame *f = &r->frames[i];
		const struct site *site = &p->sites.at[f->site];
		may_hide[i] = !r->functions.at[r->function_of[f->site]].is_mine &&
			      (may_hide[f->caller] ||
			       (site->inlined && profile_is_user_program(p, site->module)));
	}
	uint64_t weight = weight_where(t, r->measure, may_hide[t->stack]);
	free(may_hide);
	if (report_percent(r, weight) >= LEAST_UNOWNED_PERCENT)
		say("%.1f%% of the profile has no caller of yours, but passes through inlined code; "
		    "--inlines looks for your functions there",
		    report_percent(r, weight));
}

void write_advice(const struct report *r)
{
	const struct view *v = r->view;
	if (report_has_stacks(r) &&
	    (view_has(v, OPT_TOTAL | OPT_MINE) || view_splits_by_stack(v) || v->form != FORM_TEXT))
		warn_of_cut_stacks(r);
	if (view_has(v, OPT_MINE))
		warn_if_none_is_mine(r);
	if (view_has(v, OPT_MINE) && !v->mine && !view_has(v, OPT_INLINES) &&
	    v->form == FORM_TEXT && (view_takes(v, ~0U) & OPT_INLINES))
		advise_on_unowned_stacks(r);
	if (!text_is_rows(v) || !r->profile->dialect->extensions)
		return;
	if (r->measure->is_held && !r->all.weight)
		say("none of the sampled blocks was held; among many blocks, a few can be missed");
	else if (measure_is_heap(r->measure) && view_splits_by_stack(v) && !r->rows.n)
		say("no sampled stack has such a call; stacks end at the function that calls the "
		    "allocator, so --heap alone lists those");
	advise_on_kernel_time(r);
	if (v->by == BY_FUNCTION)
		advise_on_unnamed(r);
	if (view_has(v, OPT_MINE) && !view_has(v, OPT_INLINES) && v->kind == VIEW_FLAT)
		advise_on_inlined_leader(r);
}
