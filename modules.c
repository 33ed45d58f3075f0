/* Modules, the address spaces that map them, and the bucketing of sample buffers into them. */
#include <endian.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "profv.h"
#include "util/progress.h"

size_t locate(const uint64_t *addrs, size_t n, uint64_t key)
{
	/* Samples come in no order, so a branch here would be mispredicted half the time. */
	size_t first = 0;
	for (; n > 1; n -= n / 2)
		first += addrs[first + n / 2 - 1] < key ? n / 2 : 0;
	return first + (n && addrs[first] < key);
}

/* ---- Modules ---- */

struct module *module_intern(struct catalog *c, enum module_kind kind, const char *path,
			     uint64_t detail)
{
	uint64_t name = strings_number(&c->strings, path);
	uint32_t *id = map_slot(&c->index, name << 8 | kind, detail);
	if (*id)
		return c->modules.at[*id - 1];
	if (strlen(path) > LIMIT_NAME_BYTES)
		error_set(c->error, STATUS_MALFORMED, "a name is longer than the limit of %d bytes",
			  LIMIT_NAME_BYTES);
	if (c->modules.n == LIMIT_MODULES)
		error_set(c->error, STATUS_MALFORMED, "more than the limit of %d modules",
			  LIMIT_MODULES);

	bool reused = kind == MODULE_ANONYMOUS && c->spare.n;
	struct module *m = reused ? c->spare.at[--c->spare.n] : arena_alloc(&c->arena, sizeof *m);
	if (!reused) {
		vec_push(c->modules, m);
		m->id = (uint32_t)c->modules.n;
	}
	*id = m->id;
	m->kind = kind;
	m->path = c->strings.all.at[name];
	m->catalog = c;
	m->pid = detail;
	if (kind == MODULE_FILE)
		namelist_choose_rules(m, c->rules);
	return m;
}

struct module *module_get(struct catalog *c, const char *path, const struct identity *expected)
{
	struct identity now;
	if (c->live && !expected && identity_of(path, &now))
		expected = &now;
	if (!expected || !identity_is_known(expected))
		return module_intern(c, MODULE_FILE, path, 0);
	uint64_t build = expected->mtime_ns * 31 + expected->file_size;
	if (expected->build_id_size) {
		char hex[2 * PROF_BUILD_ID_MAX + 1];
		identity_hex(expected, hex);
		build = strings_number(&c->strings, hex) + 1ULL;
	}
	struct module *m = module_intern(c, MODULE_FILE, path, build);
	m->expected = *expected;
	return m;
}

struct module *module_twin(const struct module *m)
{
	struct module *twin = module_intern(m->catalog, MODULE_FILE, m->path, ~m->pid);
	twin->expected = m->expected;
	return twin;
}

void module_retire(struct module *m)
{
	struct catalog *c = m->catalog;
	uint64_t name = strings_number(&c->strings, m->path);
	*map_slot(&c->index, name << 8 | m->kind, m->pid) = 0;
	/* A changed time keeps m distinct from the file's new module in a saved profile too. */
	m->layout.identity.mtime_ns = m->expected.mtime_ns += m->id;
}

void module_disown(struct module *m)
{
	m->file = NULL;
	m->hints.fileless = m->loaded = true;
	m->nl.n = 0;
}

bool module_is_newer(const struct module *m, const struct file *profile)
{
	/* Files that were copied together can be stamped in either order. */
	enum { COPYING_SECONDS = 2 };
	return m->file && !identity_is_known(&m->expected) &&
	       m->layout.identity.mtime_ns / NS_PER_SECOND >
		       (uint64_t)profile->stat.st_mtim.tv_sec + COPYING_SECONDS;
}

void catalog_set_fetcher(struct catalog *c, void (*fetch)(void *, struct module *), void *fetcher)
{
	c->fetch = fetch;
	c->fetcher = fetcher;
}

const struct identity *module_identity(const struct module *m)
{
	return m->file && !m->expected.file_size ? &m->layout.identity : &m->expected;
}

void module_hint(struct module *m, struct hints more)
{
	struct hints *h = &m->hints;
	for (size_t i = 0; i < COUNT_OF(h->copies); i++)
		if (!h->copies[i] && more.copies[i])
			h->copies[i] = strings_add(&m->catalog->strings, more.copies[i]);
	if (more.gap_name)
		h->gap_name = strings_add(&m->catalog->strings, more.gap_name);
	if (more.warning)
		h->warning = strings_add(&m->catalog->strings, more.warning);
	h->kernel |= more.kernel;
	h->fileless |= more.fileless;
	h->all_counted |= more.all_counted;
}

void module_note_bias(struct module *m, uint64_t bias)
{
	if (!m->hit)
		m->first_bias = bias;
	m->hit = true;
}

uint64_t mapping_link_address(const struct mapping *map, uint64_t addr)
{
	uint64_t offset = addr - map->start + map->offset;
	const struct layout *l = &map->module->layout;
	bool is_offset = !map->linked && !module_find(map->module);
	map->module->has_offsets |= is_offset;
	map->module->has_link_addresses |= !is_offset;
	if (map->linked || is_offset)
		return offset;
	for (const struct segment *s = l->segments; s < l->segments + l->nsegments; s++)
		if (offset - s->file_off < s->file_size)
			return offset - s->file_off + s->addr;
	return l->end; /* in the file, but in nothing that was linked */
}

/* ---- Address spaces ---- */

static bool count_mappings(const struct space *s, size_t n)
{
	struct catalog *c = s->catalog;
	if (n > LIMIT_SPACE_MAPPINGS || c->mappings - s->mappings.n + n > LIMIT_ALL_MAPPINGS)
		return fail(c->error, STATUS_MALFORMED,
			    "more than the limit of %d mappings in a process, or %d in all",
			    LIMIT_SPACE_MAPPINGS, LIMIT_ALL_MAPPINGS);
	c->mappings += n - s->mappings.n;
	return true;
}

struct space *space_create(struct catalog *c, uint64_t pid, const struct space *parent)
{
	struct space *s = mem_zero(1, sizeof *s);
	*s = (struct space){c, .pid = pid};
	vec_push(c->spaces, s);
	if (parent && count_mappings(s, parent->mappings.n))
		vec_each (map, parent->mappings)
			vec_push(s->mappings, *map);
	return s;
}

void space_clear(struct space *s)
{
	s->catalog->mappings -= s->mappings.n;
	free(s->mappings.at);
	*s = (struct space){s->catalog, .pid = s->pid};
}

void space_release(struct space *s)
{
	space_clear(s);
	s->released = true;
}

static bool outlasts_sweep(void *catalog, uint64_t key, uint32_t *id)
{
	struct catalog *c = catalog;
	if ((key & 0xFF) != MODULE_ANONYMOUS)
		return true;
	c->modules.at[*id - 1]->pid = PROF_NONE;
	vec_push(c->spare, c->modules.at[*id - 1]);
	return false;
}

void catalog_sweep(struct catalog *c)
{
	map_keep(&c->index, outlasts_sweep, c);
	size_t kept = 0;
	vec_each (s, c->spaces) {
		if ((*s)->released)
			free(*s);
		else
			c->spaces.at[kept++] = *s;
	}
	c->spaces.n = kept;
}

/* The index of the first mapping that ends above addr. */
static size_t first_above(const struct space *s, uint64_t addr)
{
	return vec_bisect(map, s->mappings, map->end <= addr);
}

const struct mapping *space_find(const struct space *s, uint64_t addr)
{
	size_t i = first_above(s, addr);
	return i < s->mappings.n && s->mappings.at[i].start <= addr ? &s->mappings.at[i] : NULL;
}

void space_map(struct space *s, struct mapping map)
{
	if (map.start >= map.end)
		return;
	if (map.module && !map.linked)
		map.module->code_offset = MAX(map.module->code_offset, ~map.offset);
	size_t first = first_above(s, map.start), after = first;
	while (after < s->mappings.n && s->mappings.at[after].start < map.end)
		after++;

	/* What takes the place of [first, after): map, and the ends that stick out of it. */
	struct mapping pieces[3];
	size_t npieces = 0;
	if (first < after && s->mappings.at[first].start < map.start) {
		pieces[npieces] = s->mappings.at[first];
		pieces[npieces++].end = map.start;
	}
	if (map.module)
		pieces[npieces++] = map;
	if (first < after && s->mappings.at[after - 1].end > map.end) {
		struct mapping *above = &pieces[npieces++];
		*above = s->mappings.at[after - 1];
		above->offset += map.end - above->start;
		above->start = map.end;
	}

	size_t tail = s->mappings.n - after, n = first + npieces + tail;
	if (!count_mappings(s, n))
		return;
	s->mappings.at = vec_grow(s->mappings.at, n, &s->mappings.room, sizeof map);
	memmove(s->mappings.at + first + npieces, s->mappings.at + after, tail * sizeof map);
	memcpy(s->mappings.at + first, pieces, npieces * sizeof map);
	s->mappings.n = n;
}

/* ---- Bucketing ----
 *
 * A bucket is a stretch of a module within which nllookup gives one answer. Where nearly all
 * their bounds are aligned, each granule of addresses has a counter, and a sample costs one
 * increment. Otherwise a table with an entry for each granule leads to the bucket's counter, for
 * one load more. locate decides the samples that neither can. */

enum {
	MAX_WORKERS = 4,
	SAMPLES_PER_WORKER = 1 << 19, /* fewer would not repay starting a thread */
	BLOCK_SAMPLES = 8192,         /* read at a time: small enough to stay in the cache */
	BATCH_SAMPLES = 512,
	SLICE_SAMPLES = 1 << 17, /* handed to a worker at a time */
	SPLIT_BITS = 8,
	MAX_INDEXED = (1 << (32 - SPLIT_BITS)) - 1,
};

struct buckets {
	uint64_t *bounds; /* link-time; bucket i starts at bounds[i], and bounds[0] is 0 */
	size_t n;
	uint64_t base; /* link-time start of the first granule */
	uint64_t granules;
	unsigned shift;
	/* By granule. (entry + offset of an address from base) >> SPLIT_BITS is the address's
	 * bucket: the low bits overflow where a second bucket starts. It is 0 for a granule with
	 * more. */
	uint32_t *table; /* NULL if the counters are by granule */
	/* Each worker has 16-bit counters, which stay in the cache; an overflow goes to carried.
	 * The counter of a granule that spans buckets is held at its maximum, so it always
	 * overflows. */
	uint16_t *counts[MAX_WORKERS];
	_Atomic uint64_t *carried;
};

static void find_bounds(struct buckets *b, const struct module *m)
{
	struct keyed *ends = mem_resize(NULL, m->sizeless ? 0 : m->nl.n, sizeof *ends);
	size_t nends = 0;
	for (; !m->sizeless && nends < m->nl.n; nends++)
		ends[nends].key = m->values[nends] + m->nl.at[nends].size;
	sort_keyed(ends, nends);
	b->bounds = mem_resize(NULL, 1 + m->nl.n + nends, sizeof *b->bounds);
	b->bounds[b->n++] = 0;
	for (size_t start = 0, end = 0; start < m->nl.n || end < nends;) {
		bool starts = end == nends || (start < m->nl.n && m->values[start] < ends[end].key);
		uint64_t bound = starts ? m->values[start++] : ends[end++].key;
		if (bound != b->bounds[b->n - 1])
			b->bounds[b->n++] = bound;
	}
	free(ends);
}

/* The largest granule of which few hold several bounds, within the table's size limit. */
static unsigned choose_shift(const struct buckets *b, uint64_t span)
{
	unsigned shift = SPLIT_BITS;
	for (; shift > 0 && span >> (shift - 1) <= 16 * b->n + 65536; shift--) {
		size_t crowded = 0;
		for (size_t i = 2; i < b->n; i++) {
			uint64_t before = b->bounds[i - 1] - b->base, at = b->bounds[i] - b->base;
			crowded += before >> shift == at >> shift && (before & ((1U << shift) - 1));
		}
		if (crowded <= b->n / 128)
			break;
	}
	return shift;
}

static bool splits_granule(const struct buckets *b, size_t bound)
{
	return (b->bounds[bound] - b->base) & ((1U << b->shift) - 1);
}

/* Sets shift so that nearly all bounds are aligned. False if that needs too many counters. */
static bool choose_plain_granule(struct buckets *b, uint64_t span)
{
	for (b->shift = SPLIT_BITS; b->shift > 0 && span >> b->shift <= 32 * b->n + 65536;
	     b->shift--) {
		size_t inside = 0;
		for (size_t i = 1; i < b->n && inside <= b->n / 64; i++)
			inside += splits_granule(b, i);
		if (inside <= b->n / 64)
			return true;
	}
	return false;
}

static uint16_t *counters_create(const struct buckets *b)
{
	uint16_t *counts = mem_zero(b->table ? b->n : b->granules, sizeof *counts);
	for (size_t i = 1; !b->table && i < b->n; i++)
		if (splits_granule(b, i) && (b->bounds[i] - b->base) >> b->shift < b->granules)
			counts[(b->bounds[i] - b->base) >> b->shift] = UINT16_MAX;
	return counts;
}

static struct buckets *buckets_create(const struct module *m)
{
	struct buckets *b = mem_zero(1, sizeof *b);
	find_bounds(b, m);
	b->carried = mem_zero(b->n, sizeof *b->carried);
	if (b->n < 2 || b->n >= MAX_INDEXED)
		return b;
	b->base = b->bounds[1] & -(1ULL << SPLIT_BITS);
	uint64_t span = b->bounds[b->n - 1] - b->base;
	if (choose_plain_granule(b, span)) {
		b->granules = span >> b->shift;
		return b;
	}
	b->base = b->bounds[1];
	span = b->bounds[b->n - 1] - b->base;
	b->shift = choose_shift(b, span);
	b->granules = MIN(span >> b->shift, 16 * b->n + 65536);
	b->table = mem_resize(NULL, b->granules, sizeof *b->table);

	size_t bucket = 1;
	for (uint64_t g = 0; g < b->granules; g++) {
		uint64_t start = b->base + (g << b->shift), end = start + (1U << b->shift);
		while (bucket + 1 < b->n && b->bounds[bucket + 1] <= start)
			bucket++;
		b->table[g] = (uint32_t)bucket << SPLIT_BITS;
		if (bucket + 2 < b->n && b->bounds[bucket + 2] < end)
			b->table[g] = 0;
		else if (bucket + 1 < b->n && b->bounds[bucket + 1] < end)
			b->table[g] +=
				(1U << SPLIT_BITS) - (uint32_t)(b->bounds[bucket + 1] - start);
		b->table[g] -= (uint32_t)(g << b->shift);
	}
	return b;
}

static void buckets_destroy(struct buckets *b)
{
	if (!b)
		return;
	for (size_t i = 0; i < MAX_WORKERS; i++)
		free(b->counts[i]);
	free_all(b->carried, b->table, b->bounds, b);
}

void catalog_destroy(struct catalog *c)
{
	vec_each (each, c->modules) {
		struct module *m = *each;
		buckets_destroy(m->buckets);
		free_all(m->values, m->marks, m->nl.at, m->stored.at, m->sharers.at);
	}
	vec_each (s, c->spaces) {
		space_clear(*s);
		free(*s);
	}
	free_all(c->spare.at, c->modules.at, c->spaces.at);
	maps_destroy(&c->index, &c->stored_index, &c->sharer_index);
	strings_destroy(&c->strings);
	arena_destroy(&c->arena);
}

/* One mapping as a worker's inner loop needs it. */
struct target {
	uint64_t start, size; /* run-time */
	uint64_t base;        /* the run-time address of the first granule */
	uint64_t indexed;     /* how many bytes from there the granules cover */
	const uint32_t *table;
	uint16_t *counts;
	const struct buckets *buckets;
	unsigned shift;
	bool all_inside; /* whatever the granules cover lies in this mapping */
};

struct job {
	const struct file *file;
	bool swap;
	VEC(struct run) slices;
	atomic_size_t next_slice;
	uint64_t *lasts; /* the last run-time address of each mapping */
	size_t ntargets;
};

struct worker {
	struct job *job;
	struct target *targets; /* one more than there are mappings: the last is empty */
	uint64_t missed;
	struct error error;
	pthread_t thread;
	bool threaded;
};

static __attribute__((noinline)) size_t search_bucket(const struct target *t, uint64_t pc)
{
	const struct buckets *b = t->buckets;
	uint64_t addr = pc - t->base + b->base;
	size_t at = locate(b->bounds, b->n, addr);
	return at < b->n && b->bounds[at] == addr ? at : at - 1;
}

/* The bucket of pc, or 0 if the table cannot tell. */
static inline uint32_t indexed_bucket(const struct target *t, uint64_t pc)
{
	uint64_t offset = pc - t->base;
	if (__builtin_expect(offset >= t->indexed, 0))
		return 0;
	return (t->table[offset >> t->shift] + (uint32_t)offset) >> SPLIT_BITS;
}

/* The mapping that holds pc, or NULL. */
static inline const struct target *target_of(const struct worker *w, uint64_t pc)
{
	const struct target *t = &w->targets[locate(w->job->lasts, w->job->ntargets, pc)];
	return pc - t->start < t->size ? t : NULL;
}

/* Counts a sample whose bucket only a search can find. */
static __attribute__((noinline)) void count_slowly(const struct target *t, uint64_t pc)
{
	t->buckets->carried[search_bucket(t, pc)]++;
}

/* The counter of pc has just wrapped round to zero. */
static __attribute__((noinline)) void carry(const struct target *t, uint64_t pc)
{
	const struct buckets *b = t->buckets;
	uint64_t offset = pc - t->base, start = b->base + (offset >> t->shift << t->shift);
	size_t bucket = search_bucket(t, pc);
	bool kept_full = !t->table &&
			 (b->bounds[bucket] > start ||
			  (bucket + 1 < b->n && b->bounds[bucket + 1] - start < 1U << t->shift));
	if (kept_full)
		t->counts[offset >> t->shift] = UINT16_MAX;
	b->carried[bucket] += kept_full ? 1 : UINT16_MAX + 1;
}

static inline void count_anywhere(struct worker *w, uint64_t pc)
{
	const struct target *t = target_of(w, pc);
	if (!t) {
		w->missed++;
		return;
	}
	uint64_t offset = pc - t->base, counter = offset >> t->shift;
	if (offset >= t->indexed || (t->table && !(counter = indexed_bucket(t, pc))))
		count_slowly(t, pc);
	else if (++t->counts[counter] == 0)
		carry(t, pc);
}

/* These count samples for as long as t's granules can tell them, and return how many. */
static __attribute__((noinline)) size_t count_by_granule(const struct target *t,
							 const uint64_t *pcs, size_t n)
{
	const struct target in_registers = *t;
	size_t i = 0;
#pragma GCC unroll 4
	for (; i < n; i++) {
		uint64_t offset = pcs[i] - in_registers.base;
		if (__builtin_expect(offset >= in_registers.indexed, 0))
			break;
		if (__builtin_expect(++in_registers.counts[offset >> in_registers.shift] == 0, 0))
			carry(t, pcs[i]);
	}
	return i;
}

/* The buckets are all found before any is counted: otherwise each increment's load would have to
 * wait for the addresses of the stores before it, and so for their cache misses. */
static __attribute__((noinline)) size_t count_by_table(const struct target *t, const uint64_t *pcs,
						       size_t n)
{
	const struct target in_registers = *t;
	uint32_t buckets[BATCH_SAMPLES];
	size_t found = 0;
#pragma GCC unroll 4
	for (; found < n; found++)
		if (__builtin_expect(!(buckets[found] = indexed_bucket(&in_registers, pcs[found])),
				     0))
			break;
#pragma GCC unroll 4
	for (size_t i = 0; i < found; i++)
		if (__builtin_expect(++in_registers.counts[buckets[i]] == 0, 0))
			carry(t, pcs[i]);
	return found;
}

/* Most programs spend their time in one module: try that one first while the samples stay there,
 * and search afresh for each only once they have often left it. */
static void count_batch(struct worker *w, const uint64_t *pcs, size_t n)
{
	const struct target *usual = target_of(w, pcs[0]);
	size_t i = 0;
	for (size_t strays = 0; usual && usual->all_inside && i < n && strays <= 16 + i / 16;
	     strays++) {
		i += (usual->table ? count_by_table : count_by_granule)(usual, pcs + i, n - i);
		if (i < n)
			count_anywhere(w, pcs[i++]);
	}
	for (; i < n; i++)
		count_anywhere(w, pcs[i]);
}

static void *work(void *argument)
{
	struct worker *w = argument;
	struct job *job = w->job;
	uint64_t pcs[BLOCK_SAMPLES];
	for (size_t i; (i = atomic_fetch_add(&job->next_slice, 1)) < job->slices.n;) {
		struct run run = job->slices.at[i];
		if (!w->threaded)
			progress_show("reading samples", run.file_off, job->file->size);
		for (uint64_t done = 0; done < run.count; done += BLOCK_SAMPLES) {
			size_t n = MIN(run.count - done, BLOCK_SAMPLES);
			if (!file_read(job->file, run.file_off + done * 8, pcs, n * 8, &w->error))
				return NULL;
			for (size_t k = 0; job->swap && k < n; k++)
				pcs[k] = __builtin_bswap64(pcs[k]);
			for (size_t k = 0; k < n; k += BATCH_SAMPLES)
				count_batch(w, pcs + k, MIN(n - k, BATCH_SAMPLES));
		}
	}
	return NULL;
}

static struct target *make_targets(const struct space *s, size_t worker)
{
	struct target *targets = mem_zero(s->mappings.n + 1, sizeof *targets), *t = targets;
	vec_each (map, s->mappings) {
		struct module *m = map->module;
		if (!m->buckets) {
			namelist_load(m);
			m->buckets = buckets_create(m);
		}
		struct buckets *b = m->buckets;
		if (!b->counts[worker])
			b->counts[worker] = counters_create(b);
		*t = (struct target){
			.start = map->start,
			.size = map->end - map->start,
			.base = map->start - map->offset + b->base,
			.indexed = b->granules << b->shift,
			.table = b->table,
			.counts = b->counts[worker],
			.buckets = b,
			.shift = b->shift,
		};
		t->all_inside = t->base - t->start < t->size;
		if (t->all_inside)
			t->indexed = MIN(t->indexed, map->end - t->base);
		t++;
	}
	return targets;
}

static size_t choose_workers(uint64_t samples)
{
	cpu_set_t cpus;
	if (samples < 2ULL * SAMPLES_PER_WORKER || sched_getaffinity(0, sizeof cpus, &cpus) != 0)
		return 1;
	return MIN(MIN((size_t)CPU_COUNT(&cpus), MAX_WORKERS), samples / SAMPLES_PER_WORKER);
}

uint64_t space_bucket(const struct space *s, const struct file *f, bool big_endian,
		      const struct run *runs, size_t nruns)
{
	struct job job = {.file = f, .swap = big_endian != (BYTE_ORDER == BIG_ENDIAN)};
	uint64_t samples = 0;
	for (const struct run *r = runs; r < runs + nruns; samples += r++->count)
		for (uint64_t at = 0; at < r->count; at += SLICE_SAMPLES)
			vec_push(job.slices, (struct run){r->file_off + at * 8,
							  MIN(r->count - at, SLICE_SAMPLES)});
	job.lasts = mem_zero(s->mappings.n, sizeof *job.lasts);
	vec_each (map, s->mappings)
		job.lasts[job.ntargets++] = map->end - 1;

	struct worker workers[MAX_WORKERS];
	size_t nworkers = choose_workers(samples);
	for (size_t i = 0; i < nworkers; i++)
		workers[i] = (struct worker){&job, make_targets(s, i), .threaded = i > 0};
	/* A thread that cannot start leaves its share to the others. */
	for (size_t i = 1; i < nworkers; i++)
		if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
			workers[i].threaded = false;
	work(&workers[0]);

	uint64_t missed = 0;
	for (struct worker *w = workers; w < workers + nworkers; w++) {
		if (w->threaded)
			pthread_join(w->thread, NULL);
		if (w->error.status)
			error_set(s->catalog->error, w->error.status, "%s", w->error.text);
		missed += w->missed;
		free(w->targets);
	}
	free(job.lasts);
	free(job.slices.at);
	return missed;
}

/* Adds a worker's counters to the buckets' totals. */
static void collect_counts(struct buckets *b, const uint16_t *counts, struct keyed *totals)
{
	for (size_t i = 0; b->table && i < b->n; i++)
		totals[i].value += counts[i];
	for (uint64_t g = 0, bucket = 0; !b->table && g < b->granules; g++) {
		uint64_t start = b->base + (g << b->shift);
		while (bucket + 1 < b->n && b->bounds[bucket + 1] <= start)
			bucket++;
		if (bucket + 1 == b->n || b->bounds[bucket + 1] - start >= 1U << b->shift)
			totals[bucket].value += counts[g];
	}
}

struct keyed *module_take_hits(struct module *m, size_t *n)
{
	struct buckets *b = m->buckets;
	*n = 0;
	if (!b)
		return NULL;
	struct keyed *hits = mem_resize(NULL, b->n, sizeof *hits);
	for (size_t i = 0; i < b->n; i++)
		hits[i] = (struct keyed){b->bounds[i], b->carried[i]};
	for (size_t w = 0; w < MAX_WORKERS && b->counts[w]; w++)
		collect_counts(b, b->counts[w], hits);
	for (size_t i = 0; i < b->n; i++)
		if (hits[i].value)
			hits[(*n)++] = hits[i];
	buckets_destroy(b);
	m->buckets = NULL;
	return hits;
}
