/* A part's body: the lines that say where, and the costs and calls that are charged there. */
#include "read/callgrind/callgrind.h"

/* Each is a number, "*", or a difference from the last cost line's. to may be part.last. */
static bool read_positions(struct callgrind *c, const char **at, uint64_t *to, uint64_t *line)
{
	const struct part *part = &c->part;
	for (size_t i = 0; i < part->positions; i++) {
		char sign = **at;
		uint64_t n = 0, last = part->last[i];
		if (sign == '*' && (!(*at)[1] || is_blank((*at)[1]))) {
			*at = skip_blanks(*at + 1);
		} else {
			*at += sign == '+' || sign == '-';
			if (!callgrind_field(c, at, &n))
				return false;
		}
		to[i] = sign == '-' ? last - n : is_digit(sign) ? n : last + n;
	}
	*line = part->line_column < part->positions ? to[part->line_column] : 0;
	return *line <= UINT32_MAX || bad_line(c, "a line number is below 0 or above 2^32");
}

static site_id current_site(struct callgrind *c, uint64_t line)
{
	struct scope *s = &c->scope;
	if (!s->site)
		s->site = names_function_site(c, s->function);
	return names_line_site(c, s->function, s->site, s->file, line);
}

/* How many samples a cost in prof's own export rests on; 0 if that is not known. */
static uint64_t samples_in(const struct callgrind *c, uint64_t weight)
{
	uint64_t period = c->events.period;
	if (!period || c->events.period_varies || weight % period)
		return 0;
	const char *name = c->names.strings.all.at[c->scope.function.name];
	bool is_accounted = strcmp(name, MARKER_SYSTEM) == 0 || strcmp(name, MARKER_UNSAMPLED) == 0;
	return is_accounted ? 0 : weight / period;
}

bool body_read_cost(struct callgrind *c, const char *line)
{
	struct profile *p = c->profile;
	struct scope *s = &c->scope;
	uint64_t source_line, weights[MAX_EVENTS];
	if (!s->has_function)
		return bad_line(c, "a cost line before any fn=");
	if (!read_positions(c, &line, c->part.last, &source_line) ||
	    !events_weigh(c, line, weights))
		return false;
	/* What a call cost is in the callee's own lines too. */
	if (s->call_to) {
		if (s->call_count)
			profile_add_arc(p, (struct arc){current_site(c, source_line), s->call_to,
							c->part.context, .count = s->call_count});
		s->call_to = 0;
		return true;
	}
	stack_id stack = 0;
	for (size_t i = 0; i < c->events.n; i++) {
		if (!weights[i])
			continue;
		profile_use_event(p, c->events.first + (event_id)i);
		if (weights[i] > UINT64_MAX - p->main.weight) {
			bad_event(c, i, "the costs add up to more than 2^64");
			continue;
		}
		c->part.weights[i] += weights[i];
		stack = stack ? stack : profile_push(p, 0, current_site(c, source_line));
		profile_add(p, stack, c->part.context,
			    (struct cost){weights[i], .samples = samples_in(c, weights[i])});
	}
	return true;
}

/* cob= and cfi= hold for one call. Without them, the callee is in the current object and file. */
static bool read_call(struct callgrind *c, const char *value)
{
	struct scope *s = &c->scope;
	uint64_t target[MAX_POSITIONS], line = 0;
	if (!s->has_callee)
		return bad_line(c, "calls= before any cfn=");
	if (!callgrind_field(c, &value, &s->call_count) ||
	    (*value && !read_positions(c, &value, target, &line)))
		return false;
	if (__builtin_add_overflow(c->calls, s->call_count, &c->calls))
		return bad_line(c, "the calls add up to more than 2^64");
	if (!s->has_callee_object)
		s->callee.object = s->object;
	if (!s->has_callee_file)
		s->callee.file = s->file;
	s->has_callee_object = s->has_callee_file = false;
	s->call_to = names_line_site(c, s->callee, names_function_site(c, s->callee),
				     s->callee.file, line);
	return true;
}

static bool read_object(struct callgrind *c, const char *value)
{
	struct scope *s = &c->scope;
	bool ok = names_read(c, NAME_OBJECT, value, &s->object);
	s->function.object = s->object;
	s->site = 0;
	return ok;
}

static bool read_inlined_file(struct callgrind *c, const char *value)
{
	struct scope *s = &c->scope;
	bool ok = names_read(c, NAME_FILE, value, &s->file);
	if (s->has_function_file)
		return ok;
	s->function_file = s->file;
	if (!s->site)
		s->function.file = s->file;
	return ok;
}

static bool read_file(struct callgrind *c, const char *value)
{
	c->scope.has_function_file = true;
	bool ok = read_inlined_file(c, value);
	c->scope.function_file = c->scope.file;
	return ok;
}

static bool read_function(struct callgrind *c, const char *value)
{
	struct scope *s = &c->scope;
	s->function.file = s->file = s->function_file;
	s->has_function = true;
	s->site = 0;
	return names_read(c, NAME_FUNCTION, value, &s->function.name);
}

static bool read_callee_object(struct callgrind *c, const char *value)
{
	c->scope.has_callee_object = true;
	return names_read(c, NAME_OBJECT, value, &c->scope.callee.object);
}

static bool read_callee_file(struct callgrind *c, const char *value)
{
	c->scope.has_callee_file = true;
	return names_read(c, NAME_FILE, value, &c->scope.callee.file);
}

static bool read_callee(struct callgrind *c, const char *value)
{
	c->scope.has_callee = true;
	return names_read(c, NAME_FUNCTION, value, &c->scope.callee.name);
}

/* Jumps are of no use, but their targets may define ids that other lines use. */
static bool read_jump_file(struct callgrind *c, const char *value)
{
	return names_read(c, NAME_FILE, value, &(uint32_t){0});
}

static bool read_jump_function(struct callgrind *c, const char *value)
{
	return names_read(c, NAME_FUNCTION, value, &(uint32_t){0});
}

/* The commonest first. */
static const struct spec {
	const char *key;
	bool (*read)(struct callgrind *c, const char *value);
} specs[] = {
	{"jcnd", NULL},
	{"calls", read_call},
	{"cfn", read_callee},
	{"cfi", read_callee_file},
	{"jump", NULL},
	{"fn", read_function},
	{"fi", read_inlined_file},
	{"fe", read_inlined_file},
	{"cob", read_callee_object},
	{"fl", read_file},
	{"ob", read_object},
	{"cfl", read_callee_file},
	{"jfi", read_jump_file},
	{"jfn", read_jump_function},
};

bool body_read_spec(struct callgrind *c, const char *key, const char *value)
{
	for (const struct spec *s = specs; s < specs + COUNT_OF(specs); s++)
		if (s->key[0] == key[0] && strcmp(s->key, key) == 0)
			return !s->read || s->read(c, value);
	return bad_line(c, "%.40s= is not part of the callgrind format", key);
}
