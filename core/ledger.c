/* Keeping a ledger: its accounts and blocks, and what outlasts a period. */
#include "core/ledger.h"

enum {
	RESTORABLE = 64,
	FIRST_CHAIN_BITS = 6,
	CHAINS_PER_BLOCK = 4,
	MOST_GROUPS = 1 << 15, /* after which new depths share a group */
};

struct ledger *ledger_create(struct profile *p)
{
	struct ledger *l = mem_zero(1, sizeof *l);
	l->profile = p;
	l->chain_bits = FIRST_CHAIN_BITS;
	l->chains = mem_zero(1 << FIRST_CHAIN_BITS, sizeof *l->chains);
	return l;
}

void ledger_destroy(struct ledger *l)
{
	free_all(l->accounts.at, l->groups.at, l->paths.at, l->blocks.at, l->moving.at, l->chains);
	maps_destroy(&l->account_by_key, &l->group_by_depth, &l->path_by_stack);
	free(l);
}

/* ---- Accounts and blocks ---- */

void ledger_open(struct ledger *l, uint64_t key, site_id site)
{
	vec_index_for(l->accounts, &l->account_by_key, key, 0, (struct account){key, .site = site});
}

void ledger_count(struct ledger *l, uint64_t key, context_id context, uint64_t count,
		  uint64_t bytes)
{
	uint32_t found = map_get(&l->account_by_key, key, 0);
	if (!found)
		return;
	struct account *a = &l->accounts.at[found - 1];
	a->context = context;
	a->count += count;
	a->bytes += bytes;
}

/* Adds a sample to what is held, or with sign -1 takes it away. */
static inline void move_gauge(const struct ledger *l, struct gauge *g, const struct block *b,
			      uint64_t weight, int sign)
{
	if (g->peak != l->peaks)
		g->at_peak = g->now;
	g->peak = l->peaks;
	add_bytes(&g->now, b, weight, sign);
	if (!g->now.samples)
		g->now = (struct estimate){0};
}

static inline __attribute__((always_inline)) void hold(struct ledger *l, struct block *b, int sign)
{
	struct depth_group *g = &l->groups.at[b->group - 1];
	move_gauge(l, &g->tracked.held, b, b->weight, sign);
	g->most_bytes = MAX(g->most_bytes, g->tracked.held.now.value);
	if (g->tracked.held.now.samples > g->most_samples) {
		g->most_samples = g->tracked.held.now.samples;
		g->rose_at = g->tracked.allocated.bytes.samples;
	}
	if (b->path) {
		move_gauge(l, &l->paths.at[b->path - 1].sampled.held, b, b->stack_weight, sign);
		g->held_stacks += (uint64_t)sign;
	}
	l->live_bytes += b->size ? (uint64_t)sign * b->weight : 0;
	if (b->size && b->weight > b->size)
		peak_follow_runs(l, &l->accounts.at[g->account - 1], b, sign);
	if (l->live_bytes > l->peak.sure_bytes)
		peak_consider(l);
	l->lowest_bytes = MIN(l->lowest_bytes, ledger_live_bytes(l));
	l->highest_bytes = MAX(l->highest_bytes, ledger_live_bytes(l));
}

static uint32_t *chain_of(const struct ledger *l, uint64_t address)
{
	return &l->chains[address * HASH_MULTIPLIER >> (64 - l->chain_bits)];
}

void ledger_expect(const struct ledger *l, uint64_t soon, uint64_t later)
{
	__builtin_prefetch(chain_of(l, later));
	uint32_t first = *chain_of(l, soon);
	uintptr_t block = (uintptr_t)l->blocks.at + (first - !!first) * sizeof(struct block);
	__builtin_prefetch((const void *)block);
	__builtin_prefetch((const void *)(block + sizeof(struct block) - 1));
}

/* The link to the block at an address, or the 0 at the end of that address's chain. */
static uint32_t *link_to(const struct ledger *l, uint64_t address)
{
	uint32_t *link = chain_of(l, address);
	while (*link && l->blocks.at[*link - 1].address != address)
		link = &l->blocks.at[*link - 1].next;
	return link;
}

/* Chains are kept nearly empty, as a second step along one costs more than all the rest. */
static void add_spare(struct ledger *l)
{
	if (l->blocks.n >= (1ULL << l->chain_bits) / CHAINS_PER_BLOCK) {
		free(l->chains);
		l->chains = mem_zero(1ULL << ++l->chain_bits, sizeof *l->chains);
		vec_each (b, l->blocks) {
			b->next = 0;
			*link_to(l, b->address) = (uint32_t)(b - l->blocks.at + 1);
		}
	}
	vec_push(l->blocks, (struct block){0});
	l->first_spare = (uint32_t)l->blocks.n;
}

static inline __attribute__((always_inline)) void track(struct ledger *l, struct block b)
{
	if (!l->first_spare)
		add_spare(l);
	uint32_t *link = link_to(l, b.address);
	if (*link) {
		hold(l, &l->blocks.at[*link - 1], -1);
		b.next = l->blocks.at[*link - 1].next;
	} else {
		*link = l->first_spare;
		l->first_spare = l->blocks.at[*link - 1].next;
		l->ntracked++;
		b.next = 0;
	}
	l->blocks.at[*link - 1] = b;
	hold(l, &l->blocks.at[*link - 1], 1);
}

/* 0 if no account has that key. */
static uint32_t group_of(struct ledger *l, uint64_t key, uint32_t depth)
{
	uint32_t group = map_get(&l->group_by_depth, key, depth);
	uint32_t account = group ? 0 : map_get(&l->account_by_key, key, 0);
	if (!account)
		return group;
	if (l->groups.n >= MOST_GROUPS)
		depth = UINT32_MAX;
	uint32_t *slot = map_slot(&l->group_by_depth, key, depth);
	if (!*slot) {
		struct account *a = &l->accounts.at[account - 1];
		vec_push(l->groups,
			 (struct depth_group){key, account, depth, .earlier = a->last_group});
		*slot = a->last_group = (uint32_t)l->groups.n;
	}
	return *slot;
}

static uint32_t path_of(struct ledger *l, uint32_t group, stack_id stack)
{
	uint32_t *slot = map_slot(&l->path_by_stack, group, stack);
	if (!*slot) {
		struct depth_group *g = &l->groups.at[group - 1];
		vec_push(l->paths, (struct path){stack, .earlier = g->last_path});
		*slot = g->last_path = (uint32_t)l->paths.n;
	}
	return *slot;
}

/* The stack without the frames below site. */
static stack_id stack_from(struct profile *p, stack_id stack, site_id site)
{
	while (stack && p->frames.at[stack].site != site)
		stack = p->frames.at[stack].caller;
	return stack ? stack
		     : profile_push(p, profile_push(p, 0, profile_marker(p, MARKER_FAILED)), site);
}

void ledger_allocate(struct ledger *l, uint64_t key, uint64_t address,
		     const struct tracked_block *block)
{
	uint32_t *recent = &l->recent_groups[(key << 16 ^ block->depth) * HASH_MULTIPLIER >> 56];
	const struct depth_group *g = *recent ? &l->groups.at[*recent - 1] : NULL;
	if (!g || g->key != key || g->depth != block->depth)
		*recent = group_of(l, key, block->depth);
	uint32_t group = *recent;
	if (!group)
		return;
	struct block b = {address, block->size, block->weight, .group = group};
	add_sample(&l->groups.at[group - 1].tracked.allocated, &b, b.weight);
	track(l, b);
}

void ledger_add_stack(struct ledger *l, uint64_t address, stack_id stack, uint64_t weight,
		      uint64_t peaks)
{
	uint32_t found = *link_to(l, address);
	struct block *b = found ? &l->blocks.at[found - 1] : NULL;
	if (!b || b->path)
		return;
	struct depth_group *g = &l->groups.at[b->group - 1];
	site_id site = l->accounts.at[g->account - 1].site;
	b->path = path_of(l, b->group, stack_from(l->profile, stack, site));
	b->stack_weight = weight;
	g->held_stacks++;

	struct history *sampled = &l->paths.at[b->path - 1].sampled;
	add_sample(&sampled->allocated, b, weight);
	move_gauge(l, &sampled->held, b, weight, 1);
	if (peaks != l->peaks)
		add_bytes(&sampled->held.at_peak, b, weight, 1);
}

/* Its blocks are still piling up if their last rise was at most a few usual steps ago. */
static bool may_leak_unseen(const struct depth_group *g)
{
	enum { LEAST_BARE = 3, ENOUGH_STACKS = 16, STEPS = 4 };
	uint64_t held = g->tracked.held.now.samples, all = g->tracked.allocated.bytes.samples;
	return held >= g->held_stacks + LEAST_BARE && g->held_stacks < ENOUGH_STACKS &&
	       all - g->rose_at < STEPS * all / g->most_samples;
}

struct group_habit ledger_habit(const struct ledger *l, uint64_t key, uint32_t depth)
{
	uint32_t group = map_get(&l->group_by_depth, key, depth);
	group = group ? group : map_get(&l->group_by_depth, key, UINT32_MAX);
	if (!group)
		return (struct group_habit){.turnover = 1};
	const struct depth_group *g = &l->groups.at[group - 1];
	double turnover = g->tracked.allocated.bytes.value / MAX(g->most_bytes, 1);
	const struct path *only = g->last_path ? &l->paths.at[g->last_path - 1] : NULL;
	return (struct group_habit){MAX(turnover, 1),
				    only && !only->earlier ? only->sampled.allocated.bytes.samples
							   : 0,
				    may_leak_unseen(g)};
}

void ledger_release(struct ledger *l, uint64_t address, bool may_stay)
{
	uint32_t *link = link_to(l, address), found = *link;
	if (!found)
		return;
	struct block *b = &l->blocks.at[found - 1];
	hold(l, b, -1);
	if (may_stay && l->moving.n < RESTORABLE)
		vec_push(l->moving, *b);
	if (may_stay)
		l->moving.at[l->moves++ % RESTORABLE] = *b;
	*link = b->next;
	*b = (struct block){.next = l->first_spare};
	l->first_spare = found;
	l->ntracked--;
}

void ledger_restore(struct ledger *l, uint64_t address)
{
	for (size_t back = 1; back <= l->moving.n; back++) {
		struct block b = l->moving.at[(l->moves - back) % RESTORABLE];
		if (b.address == address) {
			track(l, b);
			return;
		}
	}
}

size_t ledger_blocks(const struct ledger *l)
{
	return l->ntracked;
}

uint64_t ledger_live_bytes(const struct ledger *l)
{
	return MIN(l->live_bytes, l->peak.bytes);
}

uint64_t ledger_peak_bytes(const struct ledger *l)
{
	return l->peak.bytes;
}

uint64_t ledger_peaks(const struct ledger *l)
{
	return l->peaks;
}

uint64_t ledger_take_highest(struct ledger *l)
{
	uint64_t highest = l->highest_bytes;
	l->highest_bytes = ledger_live_bytes(l);
	return highest;
}

uint64_t ledger_take_lowest(struct ledger *l)
{
	uint64_t lowest = l->lowest_bytes;
	l->lowest_bytes = ledger_live_bytes(l);
	return lowest;
}

/* ---- Periods ---- */

/* The tables of the profile as it was. An anonymous site has its process in time_ns. */
struct heap_carry {
	struct site *sites;
	struct frame *frames;
	struct context *contexts;
	stack_id *renewed; /* by old stack; 0 until it is needed */
};

static void *copy_of(const void *items, size_t n, size_t size)
{
	return memcpy(mem_resize(NULL, n, size), items, n * size);
}

struct heap_carry *heap_carry_out(const struct profile *p)
{
	struct heap_carry *c = mem_zero(1, sizeof *c);
	*c = (struct heap_carry){copy_of(p->sites.at, p->sites.n, sizeof *c->sites),
				 copy_of(p->frames.at, p->frames.n, sizeof *c->frames),
				 copy_of(p->contexts.at, p->contexts.n, sizeof *c->contexts),
				 mem_zero(p->frames.n, sizeof *c->renewed)};
	for (struct site *s = c->sites + 1; s < c->sites + p->sites.n; s++) {
		if (s->module->kind == MODULE_ANONYMOUS) {
			s->time_ns = s->module->pid;
			s->module = NULL;
		}
	}
	return c;
}

void heap_carry_destroy(struct heap_carry *c)
{
	free_all(c->sites, c->frames, c->contexts, c->renewed);
	free(c);
}

static site_id renew_site(struct profile *p, const struct site *s)
{
	if (!s->module)
		return profile_site(p, &(struct space){.pid = s->time_ns}, s->addr, 0);
	if (s->module->kind == MODULE_NAMED)
		return profile_named_site(p, s->module->path, s->module->nl.at[s->addr].name, NULL,
					  0);
	return profile_module_site(p, s->module, s->addr);
}

static stack_id renew_stack(struct profile *p, struct heap_carry *c, stack_id old)
{
	if (old && !c->renewed[old]) {
		stack_id caller = renew_stack(p, c, c->frames[old].caller);
		c->renewed[old] =
			profile_push(p, caller, renew_site(p, &c->sites[c->frames[old].site]));
	}
	return c->renewed[old];
}

struct ledger *ledger_renew(struct ledger *old, struct heap_carry *c)
{
	struct profile *p = old->profile;
	struct ledger *l = ledger_create(p);
	vec_each (b, old->blocks) {
		if (!b->group)
			continue;
		const struct depth_group *g = &old->groups.at[b->group - 1];
		const struct account *a = &old->accounts.at[g->account - 1];
		if (!map_get(&l->account_by_key, a->key, 0)) {
			ledger_open(l, a->key, renew_site(p, &c->sites[a->site]));
			ledger_count(l, a->key, profile_context(p, c->contexts[a->context]), 0, 0);
		}
		b->group = group_of(l, a->key, g->depth);
		if (b->path)
			b->path = path_of(l, b->group,
					  renew_stack(p, c, old->paths.at[b->path - 1].stack));
		track(l, *b);
	}
	peak_offer(l);
	ledger_destroy(old);
	return l;
}
