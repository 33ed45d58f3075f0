/* The table of sources. */
#include "record/channel/channel.h"

/* Sources are created and drained in this order, and destroyed in the reverse. */
static const struct row {
	source_create *create;
	/* The object to preload. A process has one agent, so the last active row's is used, and
	 * that object must also contain the parts that the rows above it need. */
	const char *agent;
	bool drained_first; /* other sources need what it takes in */
} table[] = {
	{.create = perfclock_create},
	{channel_create, AGENT_FOR_HOOKS, .drained_first = true},
	{.create = bell_create},
	{timerclock_create, .agent = AGENT_FOR_TIMER},
	{.create = counters_create},
	{patching_create, .agent = AGENT_FOR_PATCHES},
	{heap_create, .agent = AGENT_FOR_HEAP},
	{.create = waits_create},
};

static void tell_of_thread(void *recording, pid_t pid, pid_t tid)
{
	TELL_SOURCES((struct recording *)recording, on_thread, pid, tid);
}

static void add(struct recording *rec, struct source *s, bool first)
{
	size_t at = first ? 0 : rec->sources.n;
	vec_insert(rec->sources, at, s);
	/* Looking for threads costs time, so it is done only if some source asks. */
	if (s->kind->on_thread) {
		rec->target->family.on_thread = tell_of_thread;
		rec->target->family.receiver = rec;
		family_scan(&rec->target->family);
	}
}

bool sources_start(struct recording *rec, struct invitation *invitation, struct error *e)
{
	for (const struct row *row = table; row < table + COUNT_OF(table) && !e->status; row++) {
		struct source *s = row->create(rec, e);
		if (s)
			add(rec, s, row->drained_first);
		if (s && row->agent)
			snprintf(invitation->agent, sizeof invitation->agent, "%s/%s",
				 rec->recipe->agents, row->agent);
	}
	if (rec->channel)
		channel_address(rec->channel, invitation->address, sizeof invitation->address);
	return !e->status;
}

void sources_destroy(struct recording *rec)
{
	rec->target->family.on_thread = NULL;
	while (rec->sources.n) {
		struct source *s = rec->sources.at[--rec->sources.n];
		s->kind->destroy(s);
	}
	rec->channel = NULL;
}
