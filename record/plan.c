/* The plans: once, repeated and alternating. */
#include "record/plan.h"

#include <inttypes.h>
#include <stdio.h>

#include "record/runs.h"
#include "util/mem.h"

enum { MAX_COMMAND_BYTES = 4096 };

static struct outcome record_command(const struct recipe *recipe, char *const *argv,
				     const char *output, struct signals *signals)
{
	struct error e = {0};
	struct target *target = command_create(argv, signals, &e);
	if (!target) {
		say("%s", e.text);
		return (struct outcome){.status = EXIT_TROUBLE};
	}
	char line[MAX_COMMAND_BYTES] = "";
	for (size_t used = 0; *argv && used + 1 < sizeof line; used = strlen(line))
		snprintf(line + used, sizeof line - used, "%s%s", used ? " " : "", *argv++);
	struct session *s =
		session_create(recipe, target, recipe->omit_command ? NULL : line, output);
	sessions_run(&s, 1, signals);
	return session_finish(s, signals);
}

static struct outcome take_turns(const struct plan *plan, struct runs *runs,
				 struct signals *signals)
{
	struct outcome worst = {0};
	for (uint64_t turn = 0; turn < plan->runs * plan->nsides; turn++) {
		/* ABBA ABBA: a steady drift, or a cost of going first, falls on both alike. */
		size_t side = plan->nsides == 1 ? 0 : (turn + 1) / 2 % 2;
		char *path = runs_next_path(&runs[side]);
		struct outcome o =
			record_command(&plan->recipe, plan->sides[side].argv, path, signals);
		free(path);
		bool whole = o.written && !o.killed_by && !signals->interrupted;
		if (!whole && !o.status)
			o.status = EXIT_TROUBLE;
		if (o.status)
			worst = o;
		if (!whole) {
			say("run %" PRIu64 " of %s did not finish; stopping", runs[side].done + 1,
			    plan->sides[side].argv[0]);
			break;
		}
		runs[side].done++;
	}
	return worst;
}

struct outcome plan_run(const struct plan *plan, struct signals *signals)
{
	if (!plan->runs)
		return record_command(&plan->recipe, plan->sides[0].argv, plan->sides[0].output,
				      signals);
	struct runs runs[COUNT_OF(plan->sides)];
	struct error e = {0};
	size_t opened = 0;
	while (opened < plan->nsides && runs_open(&runs[opened], plan->sides[opened].output, &e))
		opened++;
	struct outcome outcome = {0};
	if (!e.status) {
		outcome = take_turns(plan, runs, signals);
		runs_publish(runs, plan->nsides, &e);
	}
	while (opened > 0)
		runs_close(&runs[--opened]);
	if (!e.status)
		return outcome;
	say("%s", e.text);
	return (struct outcome){.status = EXIT_TROUBLE};
}
