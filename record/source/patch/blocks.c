/* The threads' counters for the stubs. A thread counts up to its very last instruction, so its
 * block is taken back only once the kernel says that it has gone. */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/process/proc.h"
#include "record/source/patch/patch.h"
#include "util/progress.h"

enum { CHECK_EVERY_NS = 10000000 };

struct block {
	struct held_note held;
	uint32_t tid;
	uint64_t *taken; /* how much of each counter is in the profile; NULL while none is */
	size_t ntaken;
	bool ended;
};

void blocks_add_range(struct blocks *b, uint32_t earlier_id, struct counter_range t)
{
	size_t counters = t.plan->patch->bytes[PART_COUNTERS] / sizeof(uint32_t);
	t.earlier = map_get(&b->range_by_id, earlier_id, 0);
	if (t.first_counter > MAX_COUNTERS || counters > MAX_COUNTERS - t.first_counter)
		return;
	t.end_counter = t.first_counter + (uint32_t)counters;
	vec_push(b->ranges, t);
	*map_slot(&b->range_by_id, t.id, 0) = (uint32_t)b->ranges.n;
}

void blocks_sweep_ranges(struct blocks *b)
{
	struct counter_range *old = b->ranges.at;
	size_t n = b->ranges.n;
	memset(&b->ranges, 0, sizeof b->ranges);
	map_destroy(&b->range_by_id);
	for (size_t i = 0; i < n; i++)
		if (channel_module(b->channel, old[i].id))
			blocks_add_range(b, old[i].earlier ? old[old[i].earlier - 1].id : 0,
					 old[i]);
	free(old);
}

void blocks_add(struct blocks *b, const struct held_note *held)
{
	vec_push(b->all, (struct block){*held, .tid = ((struct thread_note *)held->note)->tid});
}

void blocks_check(struct blocks *b)
{
	uint64_t began_ns = monotonic_ns();
	bool is_due = began_ns >= b->check_at_ns;
	vec_each (block, b->all) {
		const struct image *image = &b->channel->images.at[block->held.image];
		block->ended |=
			image->ended ||
			(is_due && image->checkable && block->tid != image->pid &&
			 syscall(SYS_tgkill, image->pid, block->tid, 0) != 0 && errno == ESRCH);
	}
	if (is_due)
		b->check_at_ns = next_look_ns(began_ns, CHECK_EVERY_NS);
}

static site_id site_of(struct profile *p, struct module_plan *plan, size_t counter)
{
	const uint32_t *functions = patch_part(plan->patch, PART_COUNTED);
	if (!plan->sites)
		plan->sites = mem_zero(plan->patch->bytes[PART_COUNTED] / sizeof *functions,
				       sizeof *plan->sites);
	if (!plan->sites[counter])
		plan->sites[counter] = profile_module_site(p, plan->module, functions[counter]);
	return plan->sites[counter];
}

static void read_range(struct profile *p, struct block *block, const struct counter_range *t,
		       context_id context)
{
	const struct calls_note *note = block->held.note;
	for (size_t i = t->first_counter; i < t->end_counter; i++) {
		uint64_t count = __atomic_load_n(&note->counters[i], __ATOMIC_RELAXED);
		uint64_t taken = count && i < block->ntaken ? block->taken[i] : 0;
		if (count <= taken)
			continue;
		profile_add_arc(p, (struct arc){0, site_of(p, t->plan, i - t->first_counter),
						context, false, count - taken});
		if (i < block->ntaken)
			block->taken[i] = count;
	}
}

static void make_room(struct block *block, size_t used)
{
	if (block->ended || used <= block->ntaken)
		return;
	uint64_t *larger = mem_zero(used, sizeof *larger);
	for (size_t i = 0; i < block->ntaken; i++)
		if (block->taken[i])
			larger[i] = block->taken[i];
	free(block->taken);
	block->taken = larger;
	block->ntaken = used;
}

/* Adds a block's new counts to the profile. Returns how many counters are in use, or SIZE_MAX if
 * its thread's key is not yet known. */
static size_t read_block(struct blocks *b, struct block *block)
{
	struct channel *c = b->channel;
	struct profile *p = c->rec->profile;
	context_id context;
	if (!channel_context(c, &block->held, &context))
		return SIZE_MAX;
	uint32_t last = map_get(&b->range_by_id, c->images.at[block->held.image].last_stubs, 0);
	size_t used = last ? b->ranges.at[last - 1].end_counter : 0;
	make_room(block, used);
	for (uint32_t at = last; at; at = b->ranges.at[at - 1].earlier)
		read_range(p, block, &b->ranges.at[at - 1], context);
	return used;
}

void blocks_read(struct blocks *b, bool all)
{
	size_t kept = 0;
	vec_each (block, b->all) {
		size_t used = all || block->ended ? read_block(b, block) : SIZE_MAX;
		if (!block->ended || used == SIZE_MAX) {
			b->all.at[kept++] = *block;
			continue;
		}
		memory_free_part_used(&b->channel->memory, &block->held,
				      sizeof(struct calls_note) + used * sizeof(uint64_t));
		free(block->taken);
	}
	b->all.n = kept;
}

void blocks_destroy(struct blocks *b)
{
	vec_each (block, b->all)
		free(block->taken);
	free_all(b->all.at, b->ranges.at);
	map_destroy(&b->range_by_id);
}
