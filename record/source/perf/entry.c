/* See entry.h. */
#include "record/source/perf/entry.h"

#include "record/process/proc.h"

static bool is_in_libc(const struct profile *p, stack_id frame)
{
	return frame && proc_is_libc(stack_site(p, frame)->module->path);
}

/* The first thread's stack begins with _start and one or two frames of the C library, and another
 * thread's with two such frames. After fewer comes a coroutine, and after more a callback. */
static struct entry_function entry_of(struct profile *p, stack_id stack)
{
	enum { OUTERMOST = 4 };
	stack_id outer[OUTERMOST] = {0};
	for (stack_id at = stack; at; at = p->frames.at[at].caller) {
		memmove(outer + 1, outer, sizeof outer - sizeof *outer);
		outer[0] = at;
	}
	size_t first = !is_in_libc(p, outer[0]), i = first;
	while (i < first + 2 && is_in_libc(p, outer[i]))
		i++;
	if (i < 2 || !outer[i] || is_in_libc(p, outer[i]) ||
	    stack_site(p, outer[0])->module->kind != MODULE_FILE)
		return (struct entry_function){0};
	site_id site = p->frames.at[outer[i]].site;
	const struct nl *nl = site_symbol(p, site);
	return (struct entry_function){outer[i - 1], nl ? p->sites.at[site].module : NULL,
				       nl ? nl->value : 0};
}

/* With -X perf, the outermost generated code below Py_RunMain is the script's trampoline. */
static struct entry_function script_of(struct profile *p, stack_id stack)
{
	const struct frame *outermost = NULL;
	for (stack_id at = stack; at; at = p->frames.at[at].caller)
		if (stack_site(p, at)->module->kind == MODULE_ANONYMOUS)
			outermost = &p->frames.at[at];
	for (stack_id at = outermost ? outermost->caller : 0; at; at = p->frames.at[at].caller) {
		const struct nl *nl = site_symbol(p, p->frames.at[at].site);
		const struct site *script = &p->sites.at[outermost->site];
		if (nl && strcmp(nl->name, "Py_RunMain") == 0)
			return (struct entry_function){outermost->caller, script->module,
						       script->addr};
	}
	return (struct entry_function){0};
}

static bool is_same(struct entry_function a, struct entry_function b)
{
	return a.caller == b.caller && a.module == b.module && a.addr == b.addr;
}

/* A thread can have several entry functions in turn: constructors, main, and those of a program
 * that it executes. Their times cancel out, which leaves the one that has most. */
static void add_to_span(struct entry_span *s, struct entry_function entry, uint64_t time_ns)
{
	if (!entry.caller)
		return;
	uint64_t gap_ns = is_same(entry, s->last) ? time_ns - MIN(s->last_ns, time_ns) : 0;
	s->last = entry;
	s->last_ns = time_ns;
	if (is_same(entry, s->usual)) {
		s->within_ns += gap_ns;
	} else if (s->within_ns >= gap_ns) {
		s->within_ns -= gap_ns;
	} else {
		s->usual = entry;
		s->within_ns = gap_ns;
	}
}

void entries_add(struct entries *e, struct profile *p, stack_id stack, uint64_t time_ns)
{
	add_to_span(&e->thread, entry_of(p, stack), time_ns);
	add_to_span(&e->script, script_of(p, stack), time_ns);
}

/* Places the part of the time that cannot have been outside the span, and returns it. */
static uint64_t place(const struct entry_span *s, struct recording *rec, struct hidden_time time,
		      uint64_t life_ns)
{
	struct profile *p = rec->profile;
	uint64_t outside_ns = life_ns - MIN(s->within_ns, life_ns);
	if (!s->within_ns || time.ns <= outside_ns)
		return 0;
	stack_id stack = s->usual.caller;
	if (s->usual.module)
		stack = profile_push(p, stack,
				     profile_module_site(p, s->usual.module, s->usual.addr));
	time.callers = profile_push(p, stack, profile_marker(p, MARKER_GAP));
	time.ns -= outside_ns;
	vec_push(rec->hidden, time);
	return time.ns;
}

void entries_place(const struct entries *e, struct recording *rec, struct hidden_time all,
		   uint64_t life_ns)
{
	all.ns -= place(&e->script, rec, all, life_ns);
	place(&e->thread, rec, all, life_ns);
}
