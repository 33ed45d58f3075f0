/* The versioned mon.out: a ProfHeader, then a chain of objects that take effect in order.
 * The structures are in monv.h, and doc/mon-out.md specifies them. */
#include <inttypes.h>

#include "core/histogram.h"
#include "read/solaris/versioned.h"
#include "util/progress.h"

enum { BLOCK_SAMPLES = 4096 };

bool versioned_probe(const struct input *in)
{
	return memcmp(in->head, "PROF", 4) == 0 || memcmp(in->head, "FORP", 4) == 0;
}

/* Checks the header and moves to the first object. */
static bool read_header(struct versioned *v, const struct input *in, struct error *e)
{
	v->file = &in->file;
	v->big_endian = in->head[0] == 'P';
	if (!versioned_probe(in))
		return malformed(v->file, 0, e, "not a versioned mon.out: no magic number");
	struct cursor c = cur_make(in->head, MIN(in->file.size, sizeof in->head), v->big_endian);
	cur_u32(&c);
	unsigned major = cur_u16(&c), minor = cur_u16(&c);
	v->object_off = cur_u64(&c);
	if (cur_failed(&c))
		return malformed(v->file, 0, e, "the header needs %zu bytes, %" PRIu64 " remain",
				 sizeof(ProfHeader), in->file.size);
	if (major > PROF_MAJOR_VERSION)
		return malformed(v->file, 4, e,
				 "version %u.%u is newer than the %d.x that prof reads", major,
				 minor, PROF_MAJOR_VERSION);
	if (v->object_off < sizeof(ProfHeader) || v->object_off > in->file.size)
		return malformed(v->file, 8, e, "impossible header size %" PRIu64, v->object_off);
	return true;
}

/* The start of an object: enough to know what it is. */
struct object {
	ProfObject head;
	bool is_extension;
	uint32_t kind;       /* of an extension */
	uint64_t pcs, count; /* of a sample buffer */
};

static bool read_object_head(const struct versioned *v, struct object *o, struct error *e)
{
	uint8_t bytes[sizeof(ProfBuffer)];
	uint64_t at = v->object_off, left = v->file->size - at;
	size_t n = MIN(left, sizeof bytes);
	if (!file_read(v->file, at, bytes, MAX(n, sizeof(ProfObject)), e))
		return false;
	struct cursor c = cur_make(bytes, n, v->big_endian);
	o->head.type = cur_u32(&c);
	o->head.version = cur_u32(&c);
	o->head.size = cur_u64(&c);
	o->pcs = cur_u64(&c);
	o->count = cur_u64(&c);

	uint64_t least = sizeof(ProfObject);
	if (o->head.type == PROF_BUFFER_T)
		least = sizeof(ProfBuffer);
	else if (o->head.type == PROF_CALLGRAPH_T || o->head.type == PROF_MODULES_T)
		least = sizeof(ProfCallGraph);
	else if (o->head.type != PROF_DUMMY_T)
		return malformed(v->file, at, e, "unknown object type %" PRIu32, o->head.type);
	if (o->head.size < least)
		return malformed(v->file, at, e,
				 "an object of %" PRIu64 " bytes is smaller than its fixed part",
				 o->head.size);
	if (o->head.size > left)
		return malformed(v->file, at, e,
				 "the object needs %" PRIu64 " bytes, %" PRIu64 " remain",
				 o->head.size, left);
	o->is_extension = o->head.type == PROF_DUMMY_T && o->head.size >= sizeof(ProfExtension) &&
			  memcmp(bytes + sizeof(ProfObject), PROF_EXT_MAGIC, 8) == 0;
	cur_seek(&c, offsetof(ProfExtension, kind));
	o->kind = o->is_extension ? cur_u32(&c) : 0;
	return true;
}

bool versioned_is_extended(const struct input *in)
{
	struct versioned v = {0};
	struct object o;
	if (!read_header(&v, in, NULL))
		return false;
	for (; v.object_off < in->file.size && read_object_head(&v, &o, NULL);
	     v.object_off += o.head.size)
		if (o.is_extension)
			return true;
	return false;
}

uint64_t versioned_period_start(const struct input *in)
{
	struct versioned v = {0};
	struct object o;
	uint8_t bytes[8];
	if (!read_header(&v, in, NULL))
		return 0;
	for (; v.object_off < in->file.size && read_object_head(&v, &o, NULL) && o.is_extension;
	     v.object_off += o.head.size) {
		struct cursor c = cur_make(bytes, sizeof bytes, v.big_endian);
		if (o.kind == PROF_EXT_AXIS &&
		    file_read(v.file, v.object_off + sizeof(ProfExtension), bytes, sizeof bytes,
			      NULL))
			return cur_u64(&c);
	}
	return 0;
}

site_id versioned_site(struct versioned *v, uint64_t pc)
{
	site_id named = map_get(&v->named, pc, 0);
	return named ? named : profile_site(v->profile, v->space, pc, 0);
}

/* ---- Sample buffers ---- */

static bool bucket_pending(struct versioned *v)
{
	size_t n = v->pending.n;
	v->pending.n = 0;
	return !n ||
	       profile_add_runs(v->profile, v->space, v->file, v->big_endian, v->pending.at, n);
}

/* Keeps each sample's address, context and caller. Writers put equal samples together. */
static bool read_samples_exactly(struct versioned *v, struct run run)
{
	struct profile *p = v->profile;
	uint8_t bytes[BLOCK_SAMPLES * 8];
	struct cursor c = {0};
	ProfFrame last = {0};
	size_t tally = 0;
	struct cost one = {v->period, .samples = 1};
	for (uint64_t i = 0; i < run.count && !profile_failed(p); i++) {
		if (!cur_left(&c)) {
			c = cur_make(bytes, MIN(run.count - i, BLOCK_SAMPLES) * 8, v->big_endian);
			if (!file_read(v->file, run.file_off + i * 8, bytes, c.size, p->error))
				return false;
			progress_show("reading samples", run.file_off + i * 8, v->file->size);
		}
		ProfFrame frame = {v->callers.n ? v->callers.at[i] : 0, cur_u64(&c)};
		if (i && frame.pc == last.pc && frame.caller == last.caller)
			profile_add_again(p, MEASURE_MAIN, tally, one);
		else
			tally = profile_add(p,
					    profile_push(p, (stack_id)frame.caller,
							 versioned_site(v, frame.pc)),
					    v->context, one);
		last = frame;
	}
	v->callers.n = 0;
	return true;
}

static bool read_buffer(struct versioned *v, const struct object *o)
{
	uint64_t size = o->head.size;
	if (o->count &&
	    (o->pcs < sizeof(ProfBuffer) || o->pcs > size || o->count > (size - o->pcs) / 8))
		return fault(v,
			     "%" PRIu64 " samples at 0x%" PRIx64 " do not lie inside their buffer",
			     o->count, o->pcs);
	if (v->callers.n && v->callers.n != o->count)
		return fault(v, "%" PRIu64 " samples follow the callers of %zu", o->count,
			     v->callers.n);
	struct run run = {v->object_off + o->pcs, o->count};
	if (v->extended || (v->profile->detail & DETAIL_ADDRESSES))
		return read_samples_exactly(v, run);
	if (run.count)
		vec_push(v->pending, run);
	return true;
}

/* ---- Chains of records ---- */

struct chain {
	struct cursor c;  /* the whole object */
	uint8_t *reached; /* a bit for each offset */
};

/* Moves to the record at offset, which must lie inside the object and be new. */
static bool visit(struct versioned *v, struct chain *chain, uint64_t offset, size_t size,
		  const char *what)
{
	if (offset < sizeof(ProfCallGraph) || offset > chain->c.size ||
	    size > chain->c.size - offset)
		return fault(v, "the %s at 0x%" PRIx64 " does not lie inside its object", what,
			     offset);
	uint8_t bit = (uint8_t)(1U << offset % 8);
	if (chain->reached[offset / 8] & bit)
		return fault(v, "the %s at 0x%" PRIx64 " is reached twice", what, offset);
	chain->reached[offset / 8] |= bit;
	cur_seek(&chain->c, offset);
	return true;
}

static bool read_arc(struct versioned *v, struct chain *chain, uint64_t offset, ProfFunction *arc)
{
	if (!visit(v, chain, offset, sizeof *arc, "arc"))
		return false;
	arc->next_to = cur_u64(&chain->c);
	arc->next_from = cur_u64(&chain->c);
	arc->frompc = cur_u64(&chain->c);
	arc->topc = cur_u64(&chain->c);
	arc->count = cur_u64(&chain->c);
	return true;
}

static bool walk_call_graph(struct versioned *v, struct chain *chain)
{
	ProfFunction head;
	for (uint64_t at = cur_u64(&chain->c); at; at = head.next_to) {
		if (!read_arc(v, chain, at, &head))
			return false;
		site_id to = versioned_site(v, head.topc);
		for (ProfFunction arc = head;;) {
			/* frompc is a return address, which may be the next function's first. */
			site_id from = arc.frompc ? versioned_site(v, arc.frompc - 1) : 0;
			profile_add_arc(v->profile,
					(struct arc){from, to, v->context, false, arc.count});
			if (!arc.next_from)
				break;
			if (!read_arc(v, chain, arc.next_from, &arc))
				return false;
		}
	}
	return true;
}

static bool walk_module_list(struct versioned *v, struct chain *chain)
{
	struct cursor *c = &chain->c;
	uint64_t first = cur_u64(c);
	ProfModule entry;
	for (uint64_t at = first == c->size ? 0 : first; at && !profile_failed(v->profile);
	     at = entry.next) {
		if (!visit(v, chain, at, sizeof entry, "module entry"))
			return false;
		entry.next = cur_u64(c);
		entry.path = cur_u64(c);
		entry.start = cur_u64(c);
		entry.end = cur_u64(c);
		cur_seek(c, entry.path);
		const char *path = cur_string(c);
		if (cur_failed(c) || entry.path < sizeof(ProfModuleList))
			return fault(v,
				     "the module path at 0x%" PRIx64
				     " does not lie inside its object",
				     entry.path);
		/* Our own files describe each module more fully in an extension. */
		if (v->extended)
			continue;
		if (strcmp(path, PROF_LONG_RECORDING) == 0)
			return fail(
				v->profile->error, STATUS_CANNOT,
				"%s: a long recording is stored as tallies, which Solaris's rules cannot read",
				v->file->path);
		modlist_apply(v->profile, v->space, v->file, path, entry.start, entry.end);
	}
	return true;
}

static bool read_object(struct versioned *v, const struct object *o)
{
	if (o->head.type == PROF_BUFFER_T)
		return read_buffer(v, o);
	if (o->head.type == PROF_DUMMY_T && !(o->is_extension && v->extended))
		return true;
	if ((o->kind == PROF_EXT_AXIS || o->kind == PROF_EXT_SLICES) &&
	    !(v->profile->detail & DETAIL_SLICES))
		return true;
	if (o->head.type == PROF_MODULES_T && o->head.version > PROF_OBJECT_VER)
		return fault(v, "module list version %" PRIu32 " is too new", o->head.version);
	if (o->head.type == PROF_MODULES_T && !bucket_pending(v))
		return false;

	uint8_t *bytes = file_load(v->file, v->object_off, o->head.size, v->profile->error);
	if (!bytes)
		return false;
	struct chain chain = {cur_make(bytes, o->head.size, v->big_endian),
			      mem_zero(o->head.size / 8 + 1, 1)};
	cur_seek(&chain.c, o->is_extension ? offsetof(ProfExtension, kind) : sizeof(ProfObject));
	bool ok = o->is_extension                    ? extension_read(v, &chain.c)
		  : o->head.type == PROF_CALLGRAPH_T ? walk_call_graph(v, &chain)
						     : walk_module_list(v, &chain);
	free(chain.reached);
	free(bytes);
	return ok;
}

static bool read_objects(struct versioned *v)
{
	struct profile *p = v->profile;
	bool has_samples = false, has_calls = false;
	for (struct object o; v->object_off < v->file->size; v->object_off += o.head.size) {
		if (!read_object_head(v, &o, p->error) || !read_object(v, &o) || profile_failed(p))
			return false;
		has_samples |= o.head.type == PROF_BUFFER_T;
		has_calls |= o.head.type == PROF_CALLGRAPH_T;
	}
	if (v->extended && !v->ended)
		return fault(v, "cut short: the recording has no end mark");
	if (!has_samples || !has_calls)
		return fault(v, "the file ends without a %s",
			     has_samples ? "call graph" : "sample buffer");
	return bucket_pending(v);
}

bool versioned_read(struct profile *p, const struct input *in)
{
	struct versioned v = {.profile = p, .reading = in->reading, .period = PROF_TICK_NS};
	if (!read_header(&v, in, p->error))
		return false;
	v.space = space_create(&p->catalog, PROF_NONE, NULL);
	v.extended = p->dialect->extensions && versioned_is_extended(in);
	bool ok = v.extended ||
		  (profile_measure(p, in->path, "seconds", NS_PER_SECOND, PROF_TICK_NS, NULL) &&
		   modlist_start(p, v.space));
	uint64_t weight_before = p->main.weight;
	ok = ok && read_objects(&v);
	if (v.flags & PROF_HAS_STACKS)
		profile_count_stacked(p, weight_before, v.stackless);
	space_clear(v.space);
	map_destroy(&v.named);
	free_all(v.pending.at, v.frames.at, v.contexts.at, v.callers.at);
	return ok;
}
