/* See costlog.h. An entry is up to three LEB128 numbers. The first is the step from the last
 * entry's tally, in zigzag form, times 4, plus the entry's form. */
#include "core/costlog.h"

enum { ONE_TICK, TICKS, WEIGHT_AND_SAMPLES, WEIGHT_ALONE, FORMS };
enum { LONGEST_ENTRY = 25 };

static void put_leb(struct cost_log *log, uint64_t value)
{
	log->size += (uint32_t)leb_encode(log->bytes + log->size, value);
}

void cost_log_append(struct cost_log *log, uint64_t tick, struct tally_cost entry)
{
	if (log->size + LONGEST_ENTRY > log->room) {
		if (log->size > UINT32_MAX / 2)
			mem_exhausted();
		log->room = log->size + log->size / 2 + 2 * LONGEST_ENTRY;
		log->bytes = mem_resize(log->bytes, log->room, 1);
	}
	struct cost cost = entry.cost;
	bool is_ticks = cost_is_ticks(cost, tick);
	unsigned form = is_ticks       ? (cost.samples == 1 ? ONE_TICK : TICKS)
			: cost.samples ? WEIGHT_AND_SAMPLES
				       : WEIGHT_ALONE;
	put_leb(log, zigzag((uint64_t)entry.tally - log->last_tally) * FORMS + form);
	if (!is_ticks)
		put_leb(log, cost.weight);
	if (form == TICKS || form == WEIGHT_AND_SAMPLES)
		put_leb(log, cost.samples);
	log->last_tally = entry.tally;
}

/* Replaces *entry, which starts as zeros, with the next one. False at the end. */
static bool read_entry(struct cursor *c, uint64_t tick, struct tally_cost *entry)
{
	if (!cur_left(c))
		return false;
	uint64_t head = cur_leb(c), form = head % FORMS;
	struct cost *cost = &entry->cost;
	entry->tally += (uint32_t)unzigzag(head / FORMS);
	uint64_t weight = form >= WEIGHT_AND_SAMPLES ? cur_leb(c) : 0;
	cost->samples = form == ONE_TICK ? 1 : form == WEIGHT_ALONE ? 0 : cur_leb(c);
	cost->weight = form <= TICKS ? cost->samples * tick : weight;
	return true;
}

static int compare_tallies(const void *left, const void *right)
{
	const struct tally_cost *a = left, *b = right;
	return ORDER(a->tally, b->tally);
}

void cost_list_merge(cost_list *list)
{
	size_t sorted = 1;
	while (sorted < list->n && list->at[sorted - 1].tally < list->at[sorted].tally)
		sorted++;
	if (sorted >= list->n)
		return;
	qsort(list->at, list->n, sizeof *list->at, compare_tallies);
	size_t kept = 0;
	vec_each (entry, *list) {
		if (kept && list->at[kept - 1].tally == entry->tally)
			cost_add(&list->at[kept - 1].cost, &entry->cost);
		else
			list->at[kept++] = *entry;
	}
	list->n = kept;
}

void cost_log_read(const struct cost_log *log, uint64_t tick, cost_list *list)
{
	list->n = 0;
	struct cursor c = cur_make(log->bytes, log->size, false);
	for (struct tally_cost entry = {0}; read_entry(&c, tick, &entry);)
		vec_push(*list, entry);
	cost_list_merge(list);
}

void cost_log_merge(struct cost_log *log, uint64_t tick)
{
	if (log->size == log->merged_size)
		return;
	cost_list list = {0};
	cost_log_read(log, tick, &list);
	log->size = log->last_tally = 0;
	vec_each (entry, list)
		cost_log_append(log, tick, *entry);
	free(list.at);
	log->merged_size = log->room = log->size;
	log->bytes = mem_resize(log->bytes, log->room, 1);
}

void cost_log_absorb(struct cost_log *log, uint64_t tick, struct cost_log other, const uint32_t *to)
{
	struct cursor c = cur_make(other.bytes, other.size, false);
	for (struct tally_cost entry = {0}; read_entry(&c, tick, &entry);)
		cost_log_append(
			log, tick,
			(struct tally_cost){to ? to[entry.tally] : entry.tally, entry.cost});
	free(other.bytes);
	cost_log_merge(log, tick);
}
