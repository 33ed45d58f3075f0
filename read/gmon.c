/* gmon.out, as programs built with -pg write it. Words and byte order are the program's.
 *
 * GNU (sys/gmon_out.h): "gmon", u32 version, 12 spare bytes; then records, each after a tag byte:
 *	0: word low, high; u32 bins, rate; 15 bytes of unit, 1 of its letter; u16 each bin
 *	1: word from, to; u32 count
 *	2: u32 count; as many pairs of words, which a flat profile has no use for
 * BSD: word low, high; u32 bytes of header and bins; in 4.4BSD u32 version, rate and 12 spare
 * bytes; u16 each bin; then word from, to, count to the end. */
#include <inttypes.h>

#include "core/histogram.h"
#include "read/read.h"
#include "util/stream.h"

#define BSD_VERSION 0x00051879U
enum { TAG_HISTOGRAM, TAG_ARC, TAG_BLOCKS };
enum { GNU_HEADER_BYTES = 20, UNIT_BYTES = 15, DEFAULT_RATE = 100, PAGE_BYTES = 4096 };

struct histogram {
	uint64_t low, high, bins;
	uint32_t rate;
	uint64_t scale; /* of glibc's bins to two-byte units, in 65536ths; or 0 */
	char unit[UNIT_BYTES + 1];
};

struct gmon {
	struct profile *profile;
	struct module *program;
	struct stream in;
	unsigned word;
	uint64_t bias; /* what the file's addresses have above the link-time ones */
	bool cut;
	VEC(struct keyed) ranges; /* low, high */
	VEC(uint64_t) callees;    /* the address that each arc has for its callee */
};

static bool has_bsd_version(const uint8_t *head, size_t word, bool big_endian)
{
	struct cursor c = cur_make(head + 2 * word + 4, 4, big_endian);
	return cur_u32(&c) == BSD_VERSION;
}

bool gmon_probe(const struct input *in)
{
	return memcmp(in->head, "gmon", 4) == 0 || has_bsd_version(in->head, 4, false) ||
	       has_bsd_version(in->head, 4, true) || has_bsd_version(in->head, 8, false) ||
	       has_bsd_version(in->head, 8, true);
}

bool old_gmon_probe(const struct input *in)
{
	struct layout program;
	if (!layout_of(in->program, &program))
		return false;
	unsigned word = program.word_bytes;
	struct cursor c = cur_make(in->head, sizeof in->head, program.big_endian);
	uint64_t low = cur_word(&c, word), high = cur_word(&c, word), bytes = cur_u32(&c);
	return low < high && bytes >= c.at && bytes % 2 == 0 && bytes <= in->file.size &&
	       (in->file.size - bytes) % (3ULL * word) == 0;
}

/* The next n bytes; a failed cursor, and the end of the reading, if the file has fewer. */
static struct cursor take(struct gmon *g, uint64_t n)
{
	struct cursor c = stream_take(&g->in, n);
	g->cut |= c.failed = c.size < n;
	return c;
}

/* Old C libraries wrote the run-time addresses of a position-independent program. */
static void fit_to_program(struct gmon *g, const struct histogram *h, uint64_t file_off)
{
	const struct layout *l = &g->program->layout;
	if (h->low - g->bias < l->end && h->high - g->bias > l->origin)
		return;
	for (const struct segment *s = l->segments; s < l->segments + l->nsegments; s++) {
		uint64_t end = s->addr + s->file_size;
		if (!l->relocatable || !s->executable || g->ranges.n ||
		    h->high - h->low > end + PAGE_BYTES)
			continue;
		/* It starts at the program's first byte, or else near the start of the text. */
		uint64_t start =
			h->high - h->low > s->file_size + PAGE_BYTES / 2 ? l->origin : s->addr;
		g->bias = (h->low & -(uint64_t)PAGE_BYTES) - (start & -(uint64_t)PAGE_BYTES);
		return;
	}
	/* A debugger that samples a board gives just the range that it saw, which may be in ROM. */
	profile_warn(g->profile,
		     "%s: offset %#" PRIx64 ": the histogram covers %#" PRIx64 " to %#" PRIx64
		     ", where %s has nothing: is that the right program?",
		     g->in.file->path, file_off, h->low, h->high, g->program->path);
}

/* glibc wants a bin for four bytes, rounds their number up a little, and then samples by a scale
 * that it works out in single precision. */
static uint64_t glibc_scale(const struct histogram *h)
{
	enum { MOST_ADDED_BYTES = 8 };
	uint64_t range = h->high - h->low, bytes = 2 * h->bins;
	if (bytes - range / 2 >= MOST_ADDED_BYTES || bytes >= range || bytes % 4 || h->low % 4)
		return 0;
	return (uint64_t)((float)bytes / (float)range * 65536);
}

/* For any other, gprof divides the range in units of two bytes; bins narrower than that need single
 * bytes. */
static uint64_t bin_start(const struct histogram *h, uint64_t bin)
{
	if (h->scale)
		return h->low + (bin * 65536 + h->scale - 1) / h->scale * 2;
	uint64_t unit = (h->high - h->low) / 2 >= h->bins ? 2 : 1,
		 units = (h->high - h->low) / unit;
	return (h->low / unit + units / h->bins * bin + units % h->bins * bin / h->bins) * unit;
}

static bool read_bins(struct gmon *g, const struct histogram *h, uint64_t file_off)
{
	struct profile *p = g->profile;
	const struct file *f = g->in.file;
	if (!h->rate || h->rate > NS_PER_SECOND)
		return malformed(f, file_off, p->error,
				 "the histogram has the impossible rate %" PRIu32, h->rate);
	if (h->high < h->low || (h->high == h->low && h->bins > 1))
		return malformed(f, file_off, p->error, "the histogram's range is empty");
	uint64_t period = NS_PER_SECOND % h->rate ? 0 : NS_PER_SECOND / h->rate;
	if (!profile_measure(p, f->path, *h->unit ? h->unit : "ticks", NS_PER_SECOND, period, NULL))
		return false;
	if (h->bins)
		fit_to_program(g, h, file_off);
	vec_push(g->ranges, (struct keyed){h->low, h->high});

	for (uint64_t bin = 0; bin < h->bins && !g->cut && !profile_failed(p); bin++) {
		struct cursor c = take(g, 2);
		uint64_t ticks = cur_u16(&c);
		if (ticks)
			profile_add_range(
				p, g->program, bin_start(h, bin) - g->bias,
				bin_start(h, bin + 1) - g->bias,
				(struct cost){(ticks * NS_PER_SECOND + h->rate / 2) / h->rate,
					      .samples = ticks});
	}
	return true;
}

static bool read_histogram(struct gmon *g)
{
	uint64_t file_off = g->in.at;
	struct cursor c = take(g, 2ULL * g->word + 8 + UNIT_BYTES + 1);
	struct histogram h = {.low = cur_word(&c, g->word)};
	h.high = cur_word(&c, g->word);
	h.bins = cur_u32(&c);
	h.rate = cur_u32(&c);
	cur_copy(&c, h.unit, UNIT_BYTES);
	h.scale = glibc_scale(&h);
	return g->cut || read_bins(g, &h, file_off);
}

static void read_arc(struct gmon *g, unsigned count_bytes)
{
	struct cursor c = take(g, 2ULL * g->word + count_bytes);
	uint64_t from = cur_word(&c, g->word), to = cur_word(&c, g->word),
		 count = cur_word(&c, count_bytes);
	if (g->cut)
		return;
	/* from was rounded down, at worst to the byte before a function that calls at once. */
	struct arc arc = {
		.from = from ? profile_coarse_site(g->profile, g->program, from + 1 - g->bias) : 0,
		.count = count};
	arc.to = profile_coarse_site(g->profile, g->program, to - g->bias);
	profile_add_arc(g->profile, arc);
	vec_push(g->callees, to - g->bias);
}

static void skip_blocks(struct gmon *g)
{
	struct cursor c = take(g, 4);
	uint64_t bytes = 2ULL * g->word * cur_u32(&c);
	g->cut |= bytes > stream_left(&g->in);
	stream_skip(&g->in, bytes);
}

static bool read_gnu(struct gmon *g)
{
	const struct file *f = g->in.file;
	struct error *e = g->profile->error;
	struct cursor c = take(g, GNU_HEADER_BYTES);
	cur_u32(&c);
	uint32_t version = cur_u32(&c);
	if (g->cut)
		return malformed(f, 0, e, "the header is cut short");
	if (version == __builtin_bswap32(1))
		return malformed(f, 4, e, "its byte order is not that of %s", g->program->path);
	if (version > 1)
		return malformed(f, 4, e, "gmon.out version %" PRIu32 " is not supported", version);
	while (stream_left(&g->in) && !e->status) {
		c = take(g, 1);
		uint8_t tag = cur_u8(&c);
		if (tag == TAG_HISTOGRAM)
			read_histogram(g);
		else if (tag == TAG_ARC)
			read_arc(g, 4);
		else if (tag == TAG_BLOCKS && version)
			skip_blocks(g);
		else
			return malformed(
				f, g->in.at - 1, e,
				"unknown record tag %u: the file is damaged, or not of a %u-bit program like %s",
				tag, 8 * g->word, g->program->path);
	}
	return !e->status;
}

static bool read_bsd(struct gmon *g, const struct input *in)
{
	struct error *e = g->profile->error;
	bool has_rate = has_bsd_version(in->head, g->word, g->in.big_endian);
	if (!has_rate && gmon_probe(in))
		return malformed(&in->file, 0, e, "its word size or byte order is not that of %s",
				 g->program->path);
	struct cursor c = take(g, 2ULL * g->word + (has_rate ? 24 : 4));
	struct histogram h = {.low = cur_word(&c, g->word), .unit = "seconds"};
	h.high = cur_word(&c, g->word);
	uint64_t bytes = cur_u32(&c);
	cur_u32(&c);
	h.rate = has_rate ? cur_u32(&c) : DEFAULT_RATE;
	if (g->cut || bytes < c.size)
		return malformed(&in->file, 0, e, "the header is cut short or damaged");
	h.bins = (bytes - c.size) / 2;
	if (!read_bins(g, &h, 0))
		return false;
	while (stream_left(&g->in))
		read_arc(g, g->word);
	return true;
}

/* Histograms of one range add up, and others stand side by side. */
static bool check_ranges(struct gmon *g)
{
	const struct keyed *r = g->ranges.at;
	sort_keyed(g->ranges.at, g->ranges.n);
	for (size_t i = 1; i < g->ranges.n; i++)
		if (r[i].key < r[i - 1].value &&
		    (r[i].key != r[i - 1].key || r[i].value != r[i - 1].value))
			return fail(g->profile->error, STATUS_MALFORMED,
				    "%s: its histograms overlap at %#" PRIx64, g->in.file->path,
				    r[i].key);
	return true;
}

/* glibc's one histogram ends where the program's code does. That can be checked where the linker
 * has given the code a segment to itself. */
static bool is_of_other_build(const struct gmon *g)
{
	enum { ROUNDING = 16 };
	const struct layout *l = &g->program->layout;
	if (g->ranges.n != 1 || g->bias)
		return false;
	uint64_t end = 0;
	for (const struct segment *s = l->segments; s < l->segments + l->nsegments; s++)
		if (s->executable)
			end = s->file_off ? s->addr + s->file_size : 0;
	return end && g->ranges.at[0].key == l->origin && g->ranges.at[0].value - end >= ROUNDING;
}

bool gmon_read(struct profile *p, const struct input *in)
{
	struct module *m = profile_open_program(p);
	if (!m)
		return false;
	namelist_choose_rules(m, RULES_NEAREST);
	profile_check_age(p, m, &in->file);
	uint64_t weight_before = p->main.weight;
	struct gmon g = {p, m,
			 stream_create(&in->file, 0, in->file.size, m->layout.big_endian, p->error),
			 .word = m->layout.word_bytes};
	bool ok = (memcmp(in->head, "gmon", 4) == 0 ? read_gnu(&g) : read_bsd(&g, in)) &&
		  check_ranges(&g);
	if (ok && module_is_newer(m, &in->file) &&
	    (is_of_other_build(&g) || program_has_moved(m, g.callees.at, g.callees.n)))
		ok = fail(
			p->error, STATUS_BAD_PROGRAM,
			"%s: rebuilt since %s was written, so the names would be wrong; run it again",
			m->path, in->path);
	if (ok && g.cut)
		profile_warn(p, "%s: cut short; using what is whole", in->path);
	if (ok && p->main.weight == weight_before && !g.cut)
		profile_warn(
			p, "%s: no samples: %s", in->path,
			g.ranges.n
				? "the program ran for under a tick, or only in shared libraries, or was waiting; prof-record sees all of those"
				: "it has no histogram");
	if (ok && !p->main.unit)
		ok = profile_measure(p, in->path, "seconds", NS_PER_SECOND, 0, NULL);
	free(g.ranges.at);
	free(g.callees.at);
	stream_destroy(&g.in);
	return ok;
}
