/* Resource usage as text: whole for --usage, and in brief for -s. */
#include <inttypes.h>

#include "util/text.h"
#include "write/summary.h"

static void write_one_usage(FILE *out, const struct report *r, const struct usage *u, size_t count)
{
	static const char *const labels[PROF_USAGE_FIELDS] = {
		"Wall seconds",         "User seconds",     "System seconds", "Minor faults",
		"Major faults",         "Input blocks",     "Output blocks",  "Voluntary switches",
		"Involuntary switches", "Peak memory (KB)", "Sleep seconds",
	};
	if (count > 1)
		fprintf(out, "%*sResource usage of %zu more %s", summary_indent(r), "", count,
			u->of.pid == PROF_NONE ? "runs" : "processes");
	else if (u->of.pid == PROF_NONE)
		fprintf(out, "%*sResource usage of the whole run", summary_indent(r), "");
	else
		fprintf(out, "%*sResource usage of process %" PRIu64, summary_indent(r), "",
			prof_task_id(u->of.pid));
	fputs(*u->name ? ": " : "", out);
	put_visible(out, u->name);
	fputc('\n', out);
	for (size_t i = 0; i < PROF_USAGE_FIELDS; i++) {
		uint64_t value = u->of.value[i];
		if (value != PROF_NONE && ends_with(labels[i], "seconds"))
			summary_real(out, r, labels[i], (double)value / 1e9);
		else if (value != PROF_NONE)
			summary_count(out, r, labels[i], value);
	}
}

void write_usage(FILE *out, const struct report *r)
{
	vec_each (u, r->profile->usage) {
		if (u != r->profile->usage.at)
			fputc('\n', out);
		write_one_usage(out, r, u, 1);
	}
}

struct usage_sum {
	struct usage usage;
	size_t count;
};

static void add_usage(struct usage_sum *sum, struct usage_sum more)
{
	sum->count += more.count;
	usage_add(&sum->usage.of, &more.usage.of);
}

static int compare_sums(const void *left, const void *right)
{
	const ProfUsage *a = &((const struct usage_sum *)left)->usage.of,
			*b = &((const struct usage_sum *)right)->usage.of;
	int order = ORDER(b->pid == PROF_NONE, a->pid == PROF_NONE);
	return order ? order
		     : ORDER(b->value[PROF_USER_NS] + b->value[PROF_SYSTEM_NS],
			     a->value[PROF_USER_NS] + a->value[PROF_SYSTEM_NS]);
}

/* Past the first few, records are summed by program; and past the busiest programs, all together.
 */
void write_brief_usage(FILE *out, const struct report *r)
{
	enum { FEW_RECORDS = 5, FEW_PROGRAMS = 8 };
	VEC(struct usage_sum) sums = {0};
	struct map index = {0};
	vec_each (u, r->profile->usage) {
		uint32_t *slot = map_slot(&index, (uintptr_t)u->name, u->of.pid == PROF_NONE);
		if (u < r->profile->usage.at + FEW_RECORDS) {
			fputc('\n', out);
			write_one_usage(out, r, u, 1);
		} else if (*slot && sums.n) {
			add_usage(&sums.at[*slot - 1], (struct usage_sum){*u, 1});
		} else {
			vec_push(sums, (struct usage_sum){*u, 1});
			*slot = (uint32_t)sums.n;
		}
	}
	vec_sort(sums, compare_sums);
	for (; sums.n > FEW_PROGRAMS + 1; sums.at[FEW_PROGRAMS].usage.name = "other programs")
		add_usage(&sums.at[FEW_PROGRAMS], sums.at[--sums.n]);
	vec_each (sum, sums) {
		fputc('\n', out);
		write_one_usage(out, r, &sum->usage, sum->count);
	}
	free(sums.at);
	map_destroy(&index);
}
