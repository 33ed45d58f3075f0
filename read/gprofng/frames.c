/* data.frameinfo: the stacks that samples refer to.
 *
 * A frame packet has a u32 offset of its first part and a u64 id. A part has a u32 size and a u32
 * kind; a stack's goes on with a u64 id and words, and if the kind's top bit is set ends in the id
 * of the stack that continues it. */
#include "read/gprofng/experiment.h"
#include "util/text.h"

#define LINKED 0x80000000U
enum { PACKET_FRAME = 11, PACKET_STACK = 17 };
enum { PART_NATIVE = 1, PART_JAVA, PART_OPENMP, PART_MPI, PART_OPENMP_STACK };
/* Words that are no address, and the bytecode index of a native method. */
enum { SPARC_LEAF = -1, STACK_CUT = -2, STACK_FAILED = -3, NATIVE_METHOD = -3 };
enum { MAX_WORDS = 2 * LIMIT_STACK_DEPTH };

struct words {
	uint64_t at[MAX_WORDS];
	size_t n;
};

struct sites {
	site_id at[MAX_WORDS + MAX_WORDS / 2];
	size_t n;
};

struct scratch {
	struct words words;
	struct sites sites;
};

/* ---- Reading ---- */

static uint64_t define_stack(struct experiment *x, bool linked, struct cursor *c)
{
	uint64_t id = cur_u64(c);
	if (!cur_left(c) || map_get(&x->piece_by_id, id, 0))
		return id;
	struct stack_piece piece = {.first = x->words.n, .linked = linked};
	for (; cur_left(c) >= x->word + (linked ? 8 : 0); piece.n++) {
		uint64_t word = cur_word(c, x->word);
		vec_push(x->words, word);
	}
	struct cursor link = cur_part(c, linked ? 8 : 0);
	link.big_endian = false;
	piece.link = cur_u64(&link);
	vec_push(x->pieces, piece);
	*map_slot(&x->piece_by_id, id, 0) = (uint32_t)x->pieces.n;
	return id;
}

static void add_state(struct experiment *x, struct frame_packet *f, bool mpi, uint32_t number)
{
	static const char *const openmp_states[] = {
		"overhead",      "work",         "implicit-barrier", "explicit-barrier",
		"idle",          "serial",       "reduction",        "lock-wait",
		"critical-wait", "ordered-wait", "atomic-wait",      "task-wait",
	};
	static const char *const mpi_states[] = {"user", "work", "wait"};
	if (!number)
		return;
	const char *name = number > (mpi ? COUNT_OF(mpi_states) : COUNT_OF(openmp_states))
				   ? "unknown"
				   : (mpi ? mpi_states : openmp_states)[number - 1];
	const char *family = mpi ? "mpi" : "openmp";
	if (!f->state || !strstr(f->state, family))
		f->state = arena_printf(&x->arena, "%s%s%s-%s", f->state ? f->state : "",
					f->state ? "+" : "", family, name);
}

static void take_part(struct experiment *x, struct frame_packet *f, struct cursor *c)
{
	uint32_t flags = cur_u32(c), kind = flags & ~LINKED;
	if (kind == PART_NATIVE) {
		f->native_id = define_stack(x, flags & LINKED, c);
		f->has_native = true;
	} else if (kind == PART_JAVA) {
		f->java_id = define_stack(x, flags & LINKED, c);
		f->has_java = true;
	} else if (kind >= PART_OPENMP && kind <= PART_OPENMP_STACK) {
		add_state(x, f, kind == PART_MPI, cur_u32(c));
	}
}

static bool take_packet(struct experiment *x, unsigned type, struct cursor *c)
{
	if (type == PACKET_STACK)
		define_stack(x, cur_u32(c) & LINKED, c);
	if (type != PACKET_FRAME)
		return !cur_failed(c);
	uint32_t first_part = cur_u32(c);
	uint64_t id = cur_u64(c);
	cur_seek(c, first_part);
	struct frame_packet f = {0};
	for (uint32_t size;
	     cur_left(c) >= 8 && (size = cur_u32(c)) >= 8 && size - 4 <= cur_left(c);) {
		struct cursor part = cur_part(c, size - 4);
		take_part(x, &f, &part);
	}
	vec_index_for(x->frames, &x->frame_by_id, id, 0, f);
	return !cur_failed(c);
}

/* The files have no mark of their byte order, but the first packet's type is known. */
static void learn_byte_order(struct experiment *x)
{
	struct file f;
	uint8_t head[4];
	if (!experiment_open(x, "data.frameinfo", true, &f))
		return;
	if (f.size >= 4 && file_read(&f, 0, head, 4, x->profile->error) && (head[2] | head[3]) &&
	    !(head[2] && head[3]))
		x->big_endian = head[3];
	file_close(&f);
}

bool frames_read(struct experiment *x)
{
	learn_byte_order(x);
	return experiment_packets(x, "data.frameinfo", !x->clock.file && !x->heap.file,
				  take_packet);
}

/* ---- Resolving ---- */

static void gather(struct experiment *x, uint64_t id, struct words *w)
{
	w->n = 0;
	uint32_t found = map_get(&x->piece_by_id, id, 0);
	for (size_t links = 0; found; links++) {
		const struct stack_piece *piece = &x->pieces.at[found - 1];
		if (links > MIN(x->pieces.n, MAX_WORDS) || piece->n > MAX_WORDS - w->n) {
			error_set(
				x->profile->error, STATUS_MALFORMED,
				"%s/data.frameinfo: a stack's links form a loop, or it is deeper than the limit of %d frames",
				x->path, LIMIT_STACK_DEPTH);
			return;
		}
		if (!experiment_spend(x, piece->n + 1))
			return;
		for (size_t i = 0; i < piece->n; i++)
			w->at[w->n++] = x->words.at[piece->first + i];
		found = piece->linked ? map_get(&x->piece_by_id, piece->link, 0) : 0;
	}
}

static bool is_word(const struct experiment *x, uint64_t word, int value)
{
	return word == (x->word == 8 ? (uint64_t)value : (uint32_t)value);
}

static bool in_plt(const struct profile *p, site_id id)
{
	const struct site *s = &p->sites.at[id];
	return s->module->file && s->addr - s->module->layout.plt_addr < s->module->layout.plt_size;
}

/* Whether two sites are known to lie in one function. */
static bool share_function(struct profile *p, site_id a, site_id b)
{
	const struct nl *nl = site_symbol(p, a);
	return nl && nl == site_symbol(p, b);
}

static void native_sites(struct experiment *x, struct frame_packet *f, int64_t time,
			 struct words *w, struct sites *out)
{
	struct profile *p = x->profile;
	w->n = 0;
	if (f->has_native)
		gather(x, f->native_id, w);
	size_t first = w->n && is_word(x, w->at[0], SPARC_LEAF);
	for (size_t i = first; i < w->n; i++) {
		uint64_t word = w->at[i];
		bool cut = is_word(x, word, STACK_CUT);
		site_id site = cut || is_word(x, word, STACK_FAILED)
				       ? profile_marker(p, cut ? MARKER_CUT : MARKER_FAILED)
				       : regions_site(x, word, time, &f->valid);
		/* SPARC's %o7 is a caller only until the function has made a call of its own. */
		bool stale = first && i == 2 &&
			     (!word || (out->n && share_function(p, out->at[0], site)));
		/* As in gprofng, a stub's time is its caller's. */
		if (!stale && !(i == first && i + 1 < w->n && in_plt(p, site)))
			out->at[out->n++] = site;
	}
}

/* Keeps the native frames from the method's own code inward; none if that is not among them. */
static void keep_native_part(struct profile *p, const struct java_method *method, struct sites *out)
{
	for (; out->n; out->n--) {
		const struct nl *nl = site_symbol(p, out->at[out->n - 1]);
		const char *rest = nl && starts_with(nl->name, method->native)
					   ? nl->name + strlen(method->native)
					   : "?";
		if (!*rest || starts_with(rest, "__"))
			return;
	}
}

/* Pairs of a bytecode index and a method id. Returns whether any method is known. */
static bool java_sites(struct experiment *x, struct frame_packet *f, int64_t time, struct words *w,
		       struct sites *out)
{
	struct profile *p = x->profile;
	gather(x, f->java_id, w);
	const struct java_method *leaf = w->n >= 2 ? java_method(x, w->at[1]) : NULL;
	if (leaf &&
	    (int32_t)(x->big_endian && x->word == 8 ? w->at[0] >> 32 : w->at[0]) == NATIVE_METHOD) {
		native_sites(x, f, time, w, out);
		keep_native_part(p, leaf, out);
		gather(x, f->java_id, w);
	}
	for (size_t i = 1; i < w->n; i += 2) {
		const struct java_method *method = java_method(x, w->at[i]);
		out->at[out->n++] =
			method ? profile_named_site(p, JAVA_MODULE, method->name, NULL, 0)
			       : profile_marker(p, is_word(x, w->at[i], STACK_CUT)
							   ? MARKER_CUT
							   : "<no Java callstack recorded>");
	}
	return leaf;
}

static void resolve(struct experiment *x, struct frame_packet *f, int64_t time)
{
	struct profile *p = x->profile;
	if (!x->scratch)
		x->scratch = mem_zero(1, sizeof *x->scratch);
	struct sites *sites = &x->scratch->sites;
	sites->n = 0;
	f->valid = ALWAYS;
	f->has_method = f->has_java && java_sites(x, f, time, &x->scratch->words, sites);
	if (!sites->n)
		native_sites(x, f, time, &x->scratch->words, sites);
	if (!sites->n)
		sites->at[sites->n++] = profile_marker(p, MARKER_UNKNOWN);
	f->stack = profile_stack(p, sites->at, sites->n);
	const struct site *outermost = &p->sites.at[sites->at[sites->n - 1]];
	const char *marker = outermost->module->kind == MODULE_NAMED
				     ? outermost->module->nl.at[outermost->addr].name
				     : "";
	f->cut = strcmp(marker, MARKER_CUT) == 0;
	f->failed = strcmp(marker, MARKER_FAILED) == 0;
}

stack_id frames_stack(struct experiment *x, uint64_t frame_id, uint64_t tid, int64_t time,
		      const char **state)
{
	struct profile *p = x->profile;
	uint32_t found = frame_id ? map_get(&x->frame_by_id, frame_id, 0) : 0;
	struct frame_packet none = {0}, *f = found ? &x->frames.at[found - 1] : &none;
	if (!f->stack || time < f->valid.from || time >= f->valid.until)
		resolve(x, f, time);
	*state = f->state;
	const struct java_thread *thread = x->is_java ? java_thread(x, tid, time) : NULL;
	if (x->is_java && (thread ? thread->is_system : !f->has_method))
		return profile_push(p, 0, profile_marker(p, "<JVM-System>"));
	profile_lose(p, PROF_CUT_STACKS, f->cut);
	profile_lose(p, PROF_FAILED_STACKS, f->failed);
	return f->stack;
}
