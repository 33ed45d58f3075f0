/* Moves everything that was charged to some sites over to others, as when generated code gets its
 * names. Stacks, tallies and arcs that become equal are merged. */
#include "core/events.h"

static void move_tallies(struct profile *p, enum measure_id id, const stack_id *moved)
{
	struct measure old = p->measures[id];
	measure_forget(&p->measures[id]);
	uint32_t *to = mem_zero(old.tallies.n, sizeof *to);
	vec_each (t, old.tallies)
		to[t - old.tallies.at] =
			(uint32_t)profile_add_to(p, id, moved[t->stack], t->context, t->cost);
	timeline_renumber(p, id, to);
	free(to);
	measure_destroy(&old);
}

void profile_rebuild_stacks(struct profile *p, stack_id (*push)(void *, stack_id, site_id),
			    void *pusher)
{
	__typeof__(p->frames) frames = p->frames;
	memset(&p->frames, 0, sizeof p->frames);
	map_destroy(&p->frame_index);
	vec_each (s, p->sites)
		s->alone = 0;

	stack_id *moved = mem_zero(frames.n, sizeof *moved);
	vec_push(p->frames, (struct frame){0});
	for (size_t i = 1; i < frames.n; i++)
		moved[i] = push(pusher, moved[frames.at[i].caller], frames.at[i].site);
	for (enum measure_id id = 0; id < MEASURES; id++)
		move_tallies(p, id, moved);
	while (profile_next_event(p))
		move_tallies(p, MEASURE_MAIN, moved);
	p->idle_stack = moved[p->idle_stack];
	free(moved);
	free(frames.at);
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
	arc_list arcs = p->arcs;
	memset(&p->arcs, 0, sizeof p->arcs);
	map_destroy(&p->arc_index);
	vec_each (arc, arcs) {
		arc->from = to[arc->from];
		arc->to = to[arc->to];
		profile_add_arc(p, *arc);
	}
	free(arcs.at);
}
