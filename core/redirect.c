/* Moves everything that was charged to some sites over to others, as when generated code gets its
 * names. Stacks, tallies and arcs that become equal are merged. */
#include "core/profile.h"

void profile_rebuild_stacks(struct profile *p, stack_id (*push)(void *, stack_id, site_id),
			    void *pusher)
{
	__typeof__(p->frames) frames = p->frames;
	tally_list tallies = p->tallies, waits = p->waits;
	memset(&p->frames, 0, sizeof p->frames);
	p->tallies = p->waits = (tally_list){0};
	map_destroy(&p->frame_index);
	map_destroy(&p->tally_index);
	map_destroy(&p->wait_index);
	vec_each (s, p->sites)
		s->alone = 0;
	p->weight = p->waited = 0;

	stack_id *moved = mem_zero(frames.n, sizeof *moved);
	vec_push(p->frames, (struct frame){0});
	for (size_t i = 1; i < frames.n; i++)
		moved[i] = push(pusher, moved[frames.at[i].caller], frames.at[i].site);
	vec_each (t, tallies)
		profile_add(p, moved[t->stack], t->context, t->cost);
	vec_each (t, waits)
		profile_add_wait(p, moved[t->stack], t->context, t->cost);
	free(moved);
	free(frames.at);
	free(tallies.at);
	free(waits.at);
}

struct redirection {
	struct profile *profile;
	const site_id *to;
};

static stack_id push_redirected(void *redirection, stack_id caller, site_id site)
{
	const struct redirection *r = redirection;
	return profile_push(r->profile, caller, r->to[site]);
}

void profile_redirect_sites(struct profile *p, const site_id *to)
{
	profile_rebuild_stacks(p, push_redirected, &(struct redirection){p, to});
	__typeof__(p->arcs) arcs = p->arcs;
	memset(&p->arcs, 0, sizeof p->arcs);
	map_destroy(&p->arc_index);
	vec_each (arc, arcs) {
		arc->from = to[arc->from];
		arc->to = to[arc->to];
		profile_add_arc(p, *arc);
	}
	free(arcs.at);
}
