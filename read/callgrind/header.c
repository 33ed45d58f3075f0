/* The "key: value" lines: where a part begins and ends, and whether it is whole. */
#include <inttypes.h>

#include "read/callgrind/callgrind.h"
#include "util/text.h"

static bool read_version(struct callgrind *c, const char *value)
{
	uint64_t major;
	return callgrind_number(c, &value, &major) &&
	       (major <= 1 || bad_line(c, "format version %" PRIu64 " is not supported", major));
}

static bool read_creator(struct callgrind *c, const char *value)
{
	c->producer = starts_with(value, "callgrind-") ? FROM_CALLGRIND
		      : starts_with(value, "prof ")    ? FROM_PROF
						       : FROM_OTHER;
	return true;
}

static bool read_command(struct callgrind *c, const char *value)
{
	c->program = base_name(profile_text(c->profile, value, strcspn(value, " ")));
	profile_set_command(c->profile, input_command(c->profile, c->reading, value));
	c->part.in_command = !c->part.has_events;
	if (c->producer == FROM_UNSTATED)
		c->producer = FROM_CACHEGRIND;
	return true;
}

static bool read_pid(struct callgrind *c, const char *value)
{
	return callgrind_field(c, &value, &c->pid);
}

static bool read_thread(struct callgrind *c, const char *value)
{
	return callgrind_field(c, &value, &c->part.thread);
}

static bool read_positions(struct callgrind *c, const char *value)
{
	static const char *const kinds[MAX_POSITIONS] = {"instr", "bb", "line"};
	struct part *part = &c->part;
	part->positions = 0;
	part->line_column = MAX_POSITIONS;
	for (size_t i = 0; i < MAX_POSITIONS; i++) {
		if (!starts_with(value, kinds[i]))
			continue;
		if (strcmp(kinds[i], "line") == 0)
			part->line_column = part->positions;
		part->positions++;
		value = skip_blanks(value + strlen(kinds[i]));
	}
	return (part->positions && !*value) ||
	       bad_line(c, "positions: takes instr, bb and line, in that order");
}

/* A summary may come before the events are known, so it is added up when the part ends. */
static bool read_summary(struct callgrind *c, const char *value)
{
	c->part.summary = profile_string(c->profile, value);
	c->part.summary_line = c->line;
	c->part.summary_ended = c->line_ended;
	return true;
}

static void warn_of_difference(struct callgrind *c, size_t i, const char *key, uint64_t stated)
{
	event_id id = c->events.first + (event_id)i;
	warnings_add(profile_event_warnings(c->profile, id),
		     "%s: line %zu: %s says %" PRIu64 " %s, but the rows add up to %" PRIu64,
		     c->path, c->line, key, stated, c->profile->events.at[id].kind.name,
		     c->part.weights[i]);
}

static bool read_totals(struct callgrind *c, const char *value)
{
	uint64_t stated[MAX_EVENTS];
	if (!part_enter_body(c) || !events_weigh(c, value, stated))
		return false;
	c->part.has_totals = true;
	for (size_t i = 0; i < c->events.n; i++) {
		if (stated[i] < c->part.weights[i] && !c->line_ended)
			bad_event(c, i, "totals: is less than the rows");
		else if (stated[i] != c->part.weights[i])
			warn_of_difference(c, i, "totals:", stated[i]);
	}
	return true;
}

static const struct key {
	const char *name;
	bool (*read)(struct callgrind *c, const char *value); /* NULL if it is of no use */
	bool extended;                                        /* cachegrind does not write it */
	bool trails;                                          /* it may follow its part's body */
} keys[] = {
	{"version:", read_version, .extended = true},
	{"creator:", read_creator, .extended = true},
	{"pid:", read_pid, .extended = true},
	{"thread:", read_thread, .extended = true},
	{"part:", NULL, .extended = true},
	{"positions:", read_positions, .extended = true},
	{"event:", events_define, .extended = true},
	{"events:", .read = events_list},
	{"cmd:", .read = read_command},
	{"desc:", .read = events_describe},
	{"summary:", read_summary, .trails = true},
	{"totals:", read_totals, .trails = true},
};

static const struct key *find_key(const char *line)
{
	return array_find(k, keys, starts_with(line, k->name));
}

bool header_is_known(const char *line)
{
	return find_key(line);
}

bool header_read(struct callgrind *c, const char *line)
{
	const struct key *key = find_key(line);
	if (!key)
		return true;
	if (c->part.in_body && !key->trails) {
		if (!part_close(c))
			return false;
		part_open(c);
	}
	c->part.in_command = false;
	c->extended |= key->extended;
	return !key->read || key->read(c, skip_blanks(line + strlen(key->name)));
}

void part_open(struct callgrind *c)
{
	c->part = (struct part){.thread = PROF_NONE, .positions = 1};
}

bool part_enter_body(struct callgrind *c)
{
	struct part *part = &c->part;
	if (part->in_body)
		return true;
	if (!part->has_events)
		return bad_line(c, "the header has no events: line");
	if (c->producer == FROM_CACHEGRIND && c->extended)
		c->producer = FROM_UNSTATED;
	part->in_body = true;
	part->context = profile_context(c->profile,
					(struct context){c->pid, part->thread, .cpu = PROF_NONE});
	profile_name_process(c->profile, c->pid, c->program);
	profile_name_thread(c->profile, part->thread, c->program);
	return events_declare(c);
}

static void check_summary(struct callgrind *c, size_t i, uint64_t stated)
{
	const struct part *part = &c->part;
	uint64_t rows = part->weights[i];
	/* Callgrind's summary can include a few events that are in no row and not in its totals. */
	uint64_t slack = part->has_totals ? rows / 100 : 0;
	if (stated < rows && !part->summary_ended)
		bad_event(c, i, "cut short in mid-line: summary: is less than the rows");
	else if (c->producer == FROM_PROF && stated > rows)
		bad_event(c, i, "cut short: the rows have %" PRIu64 " of this summary's %" PRIu64,
			  rows, stated);
	else if (MAX(stated, rows) - MIN(stated, rows) > slack)
		warn_of_difference(c, i, "summary:", stated);
}

bool part_close(struct callgrind *c)
{
	const struct part *part = &c->part;
	if (!part->has_events)
		return bad_line(c, "cut short: the header has no events: line");
	if (!part_enter_body(c))
		return false;
	if (c->producer == FROM_CALLGRIND && !part->has_totals)
		return bad_line(c, "cut short: callgrind ends each part with a totals: line");
	if (c->producer == FROM_CACHEGRIND && !part->summary && !part->has_totals)
		return bad_line(c, "cut short: cachegrind ends its file with a summary: line");
	if (!part->summary)
		return true;
	size_t line = c->line;
	c->line = part->summary_line;
	uint64_t stated[MAX_EVENTS];
	bool ok = events_weigh(c, part->summary, stated);
	for (size_t i = 0; ok && i < c->events.n; i++)
		check_summary(c, i, stated[i]);
	c->line = line;
	return ok;
}
