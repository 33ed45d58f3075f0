/* A file's events, recorded and derived, and their costs on a line. */
#include "read/callgrind/callgrind.h"
#include "util/text.h"

static const char *next_word(const char *at)
{
	return skip_blanks(at + strcspn(at, " \t"));
}

bool events_list(struct callgrind *c, const char *names)
{
	struct events *e = &c->events;
	if (c->part.has_events)
		return bad_line(c, "a second events: line in one header");
	for (e->columns = 0; *names; names = next_word(names)) {
		if (e->columns == LIMIT_COST_COLUMNS)
			return bad_line(c, "more than the limit of %d events", LIMIT_COST_COLUMNS);
		e->names[e->columns++] = profile_text(c->profile, names, strcspn(names, " \t"));
	}
	c->part.has_events = true;
	return e->columns || bad_line(c, "events: names no event");
}

/* "Name = formula : long name", where either of the last two may be absent. A formula holds for the
 * later parts too, unless they give another. */
bool events_define(struct callgrind *c, const char *definition)
{
	struct events *e = &c->events;
	size_t length = strcspn(definition, " \t=:");
	const char *rest = skip_blanks(definition + length);
	if (*rest == ':' && c->producer == FROM_PROF)
		e->own_unit = profile_string(c->profile, skip_blanks(rest + 1));
	if (*rest != '=' || !length)
		return true;

	size_t formula_bytes = strcspn(rest + 1, ":"), i = 0;
	if (formula_bytes > LIMIT_FORMULA_BYTES)
		return bad_line(c, "a formula is longer than the limit of %d bytes",
				LIMIT_FORMULA_BYTES);
	const char *name = profile_text(c->profile, definition, length);
	while (i < e->derived.n && e->derived.at[i].name != name)
		i++;
	if (i == LIMIT_DERIVED_EVENTS)
		return bad_line(c, "more than the limit of %d derived events",
				LIMIT_DERIVED_EVENTS);
	if (i == e->derived.n)
		vec_push(e->derived, (struct derived){.name = name});
	e->derived.at[i].formula = profile_text(c->profile, rest + 1, formula_bytes);
	return true;
}

bool events_describe(struct callgrind *c, const char *text)
{
	bool varies = starts_with(text, "Mean period:");
	if (c->producer != FROM_PROF || !(varies || starts_with(text, "Period:")))
		return true;
	c->events.period_varies = varies;
	text = skip_blanks(strchr(text, ':') + 1);
	return callgrind_field(c, &text, &c->events.period);
}

/* e->columns if no recorded event has that name. */
static size_t column_of(const struct events *e, const char *name, size_t length)
{
	size_t column = 0;
	while (column < e->columns &&
	       (strncmp(e->names[column], name, length) != 0 || e->names[column][length]))
		column++;
	return column;
}

/* Sets the factors from terms such as "Ir", "10 Bm" and "100 * LLm", joined by "+". */
static bool apply_formula(struct callgrind *c, struct derived *d)
{
	memset(d->factors, 0, sizeof d->factors);
	for (const char *at = d->formula;; at++) {
		uint64_t factor = 1;
		at = skip_blanks(at);
		if (is_digit(*at)) {
			if (!callgrind_number(c, &at, &factor))
				return false;
			at += strspn(at, " \t*");
		}
		size_t length = strcspn(at, " \t+"), column = column_of(&c->events, at, length);
		at = skip_blanks(at + length);
		if (column == c->events.columns || (*at && *at != '+') ||
		    __builtin_add_overflow(d->factors[column], factor, &d->factors[column]))
			return false;
		if (!*at)
			return true;
	}
}

/* Whether an event is known to be counted, and so to be the same on every run. The format does not
 * say, and most producers other than Valgrind read a clock or take samples. */
static bool is_counted(const char *name)
{
	static const char counted[] =
		"Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw I2mr D2mr D2mw ILdmr DLdmr DLdmw Bc Bcm Bi Bim "
		"Ge sysCount AcCost1 SpLoss1 AcCost2 SpLoss2 curB curBk totB totBk totFdB totFdBk "
		"Memory_(bytes)";
	for (const char *at = counted; *at; at = next_word(at))
		if (strcspn(at, " ") == strlen(name) && starts_with(at, name))
			return true;
	return false;
}

static bool is_exact(const struct events *e, size_t i, const struct event_kind *k)
{
	/* In prof's export, Cycles are those of a trace. */
	if (e->own_unit || i < e->columns)
		return (e->own_unit && strcmp(k->name, "Cycles") == 0) || is_counted(k->unit);
	for (size_t column = 0; column < e->columns; column++)
		if (e->derived.at[i - e->columns].factors[column] && !is_counted(e->names[column]))
			return false;
	return true;
}

bool events_declare(struct callgrind *c)
{
	struct events *e = &c->events;
	/* prof's export gives its unit as the event's long name: "1/1000000000 seconds", or
	 * "cycles". */
	const char *unit = e->own_unit;
	uint64_t scale = 1;
	if (unit && starts_with(unit, "1/")) {
		unit += 2;
		if (!callgrind_field(c, &unit, &scale))
			return false;
	}
	if (!scale || (unit && !*unit))
		return bad_line(c, "the header's event has no unit");

	struct event_kind kinds[MAX_EVENTS];
	bool is_sum[MAX_EVENTS];
	e->n = e->columns + e->derived.n;
	for (size_t i = 0; i < e->n; i++) {
		struct derived *d = i < e->columns ? NULL : &e->derived.at[i - e->columns];
		const char *name = d ? d->name : e->names[i];
		is_sum[i] = !d || apply_formula(c, d);
		kinds[i] = (struct event_kind){
			name, name, unit ? profile_string(c->profile, unit) : name, .scale = scale};
		/* What is measured is no finer than one step of its clock. */
		kinds[i].period = e->period ? e->period : !is_exact(e, i, &kinds[i]);
	}
	e->first = profile_add_events(c->profile, c->path, kinds, e->n);
	for (size_t i = e->columns; e->first && i < e->n; i++)
		if (!is_sum[i])
			bad_event(c, i, "the header's %s =%.200s is not a sum of recorded events",
				  kinds[i].name, e->derived.at[i - e->columns].formula);
	return !profile_failed(c->profile);
}

static void refuse_negative(struct callgrind *c, size_t column)
{
	const struct events *e = &c->events;
	for (size_t i = 0; i < e->n; i++)
		if (i < e->columns ? i == column
				   : e->derived.at[i - e->columns].factors[column] != 0)
			bad_event(c, i,
				  "a negative cost; to compare two runs, give both to prof-diff");
}

bool events_weigh(struct callgrind *c, const char *costs, uint64_t weights[MAX_EVENTS])
{
	const struct events *e = &c->events;
	size_t given = 0;
	for (; *costs; given++) {
		if (given == e->columns)
			return bad_line(c, "more costs than the header has events (%zu)",
					e->columns);
		/* Cachegrind's grammar has a dot for zero. */
		if (costs[0] == '.' && (!costs[1] || is_blank(costs[1]))) {
			costs = skip_blanks(costs + 1);
			weights[given] = 0;
			continue;
		}
		bool negative = *costs == '-';
		costs += negative;
		if (!callgrind_field(c, &costs, &weights[given]))
			return false;
		if (negative)
			refuse_negative(c, given);
	}
	for (size_t i = given; i < e->n; i++)
		weights[i] = 0;
	for (size_t i = e->columns; i < e->n; i++) {
		const uint64_t *factors = e->derived.at[i - e->columns].factors;
		for (uint64_t column = 0, term; column < given; column++)
			if (__builtin_mul_overflow(weights[column], factors[column], &term) ||
			    __builtin_add_overflow(weights[i], term, &weights[i]))
				bad_event(c, i, "the costs add up to more than 2^64");
	}
	return true;
}
