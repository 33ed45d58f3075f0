/* Old-style Solaris mon.out: no magic, in the byte order of its ELF32 program.
 *
 *	u32 low, high, slots; slots x (u32 pc, u32 count); u16 buckets to the end
 *
 * Specified in doc/mon-out.md. Every fault exits with 1, as in Solaris prof. */
#include <inttypes.h>

#include "core/histogram.h"
#include "read/read.h"

enum { HEADER_BYTES = 12, COUNTER_BYTES = 8 };

bool oldstyle_probe(const struct input *in)
{
	struct layout program;
	return layout_of(in->program, &program) && program.word_bytes == 4 && program.executable;
}

static bool read_counters(struct profile *p, struct module *m, struct cursor *c)
{
	size_t slots = p->catalog.old.slots, used = 0;
	struct keyed *counters = mem_zero(slots, sizeof *counters);
	for (size_t i = 0; i < slots; i++) {
		counters[i].key = cur_u32(c);
		counters[i].value = cur_u32(c);
		if (counters[i].value)
			used = i + 1;
	}
	old_add_counters(p, m, counters, used);
	free(counters);
	return used > 0;
}

static void read_histogram(struct profile *p, struct module *m, struct cursor *c)
{
	size_t n = cur_left(c) / 2;
	uint64_t *sums = mem_zero(n + 1, sizeof *sums);
	for (size_t i = 0; i < n; i++)
		sums[i + 1] = sums[i] + cur_u16(c);
	old_add_histogram(p, m, sums, n);
	free(sums);
}

static bool read_contents(struct profile *p, struct module *m, const struct file *f,
			  struct cursor *c)
{
	struct old_style old = {0};
	old.low = cur_u32(c);
	old.high = cur_u32(c);
	old.slots = cur_u32(c);
	if (cur_failed(c))
		return malformed(f, 0, p->error,
				 "too short for a profile of %s: the header needs %d bytes",
				 m->path, HEADER_BYTES);
	if (old.high <= old.low)
		return malformed(f, 0, p->error,
				 "as an old-style profile of %s, it samples an empty range",
				 m->path);
	if (old.slots > cur_left(c) / COUNTER_BYTES)
		return malformed(f, HEADER_BYTES, p->error,
				 "as an old-style profile of %s, its %" PRIu64
				 " call counters need more than the %zu bytes that remain",
				 m->path, old.slots, cur_left(c));
	if (m->loaded && (old.low != p->catalog.old.low || old.high != p->catalog.old.high))
		return malformed(f, 0, p->error, "its range is not that of the profile before it");
	old_set_range(p, old);
	namelist_choose_rules(m, RULES_OLD);
	if (!namelist_load(m))
		return fail(p->error, STATUS_CANNOT, "%s: no symbol table", m->path);
	if (!m->nl.n)
		return fail(p->error, STATUS_CANNOT, "%s: no function in the range that %s samples",
			    m->path, f->path);
	if (!read_counters(p, m, c))
		profile_warn(p, "%s: no call counts captured", f->path);
	read_histogram(p, m, c);
	return true;
}

static bool read_file(struct profile *p, const struct input *in)
{
	struct module *m = profile_open_program(p);
	if (!m)
		return false;
	if (m->layout.word_bytes != 4 || !m->layout.executable)
		return fail(p->error, STATUS_CANNOT,
			    "%s: an old-style profile needs a 32-bit executable, which %s is not",
			    in->path, m->path);
	if (!profile_measure(p, in->path, "seconds", 100 * OLD_TICK, OLD_TICK, NULL))
		return false;
	uint8_t *bytes = file_load(&in->file, 0, in->file.size, p->error);
	if (!bytes)
		return false;
	struct cursor c = cur_make(bytes, in->file.size, m->layout.big_endian);
	bool ok = read_contents(p, m, &in->file, &c);
	free(bytes);
	return ok;
}

bool oldstyle_read(struct profile *p, const struct input *in)
{
	if (read_file(p, in))
		return true;
	p->error->status = STATUS_CANNOT;
	return false;
}
