/* Emptying a live profile for its next period. Only what is known of files, and the names of the
 * tasks that are left, stays. */
#include "core/stacks.h"

void profile_renew(struct profile *p, map_filter *is_living, void *asker)
{
	p->sites.n = p->frames.n = p->contexts.n = 1;
	p->frames.at[0] = (struct frame){0};
	p->arcs.n = p->unindexed.n = 0;
	for (struct measure *m = p->measures; m < p->measures + MEASURES; m++)
		measure_destroy(m);
	timeline_destroy(&p->timeline);
	memset(p->lost, 0, sizeof p->lost);
	maps_destroy(&p->site_index, &p->timed_index, &p->frame_index, &p->context_index,
		     &p->arc_index);
	map_keep(&p->task_names, is_living, asker);
	map_keep(&p->frameless, is_living, asker);
	map_destroy(&p->trampoline_pages);
	unwinder_forget_rules(p->unwinder);
	catalog_sweep(&p->catalog);
}
