/* The trace's integers: the first byte's leading ones count the bytes that follow, most
 * significant first; 0xFC is followed by eight. */
#include "read/qtrace/trace.h"

enum { LONGEST = 0xFC };

bool channel_open(struct channel *c, struct profile *p, const char *directory, const char *name,
		  bool optional)
{
	*c = (struct channel){.profile = p};
	const char *path = arena_printf(&p->arena, "%s/%s", directory, name);
	c->exists = input_open_part(&c->file, path, optional, p->error);
	if (c->exists)
		c->in = stream_create(&c->file, 0, c->file.size, false, p->error);
	return c->exists || !profile_failed(p);
}

void channel_close(struct channel *c)
{
	stream_destroy(&c->in);
	if (c->exists)
		file_close(&c->file);
}

void channel_fault(struct channel *c, const char *cause)
{
	file_fault(&c->file, c->in.at, c->profile->error, "%s", cause);
	c->time = NEVER;
}

static uint64_t take_integer(struct channel *c, unsigned *bits)
{
	struct cursor in = stream_peek(&c->in, 9);
	unsigned first = cur_u8(&in),
		 more = first == LONGEST ? 8 : (unsigned)__builtin_clz(~(first << 24));
	if (first > LONGEST)
		channel_fault(c, "no integer can start with this byte");
	uint64_t value = first & 0x7FU >> more;
	for (unsigned i = 0; i < more; i++)
		value = value << 8 | cur_u8(&in);
	*bits = first >= LONGEST ? 64 : 7 * (more + 1);
	c->ran_out |= cur_failed(&in);
	stream_skip(&c->in, more + 1);
	return value;
}

uint64_t channel_unsigned(struct channel *c)
{
	unsigned bits;
	return take_integer(c, &bits);
}

uint64_t channel_signed(struct channel *c)
{
	unsigned bits;
	uint64_t value = take_integer(c, &bits), sign = 1ULL << (bits - 1);
	return (value ^ sign) - sign;
}

const char *channel_string(struct channel *c)
{
	uint64_t length = channel_unsigned(c);
	if (length > LIMIT_NAME_BYTES) {
		channel_fault(c, "a name is longer than the limit");
		return "";
	}
	struct cursor in = stream_take(&c->in, length);
	c->ran_out |= in.size < length;
	return profile_text(c->profile, (const char *)in.bytes, in.size);
}

bool channel_advance(struct channel *c, uint64_t time_delta, bool is_terminator)
{
	if (c->ran_out && c->exists)
		profile_warn(c->profile, "%s: cut short; using what is whole", c->file.path);
	if (c->ran_out || is_terminator || profile_failed(c->profile))
		c->time = NEVER;
	else if (time_delta >= NEVER / 2 - c->time)
		channel_fault(c, "a time is past 2^63");
	else
		c->time += time_delta;
	return c->time != NEVER;
}
