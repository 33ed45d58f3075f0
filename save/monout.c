/* A profile as one self-contained mon.out: what prof-record and --sum write. */
#include "save/writer.h"

/* Up to this many, a recording's samples are stored one by one, as Solaris prof needs them. */
enum { MAX_TICKS = 1 << 20 };
/* Past that, the slices may be so many times the rest of the file, unless they are few already. */
enum { SLICES_SHARE = 2, FEW_SLICES = 64 };

/* How many of the n sorted items from first on have the given key. None has a lower one. */
static size_t run_length(const struct keyed *first, size_t n, uint64_t key)
{
	return bisect(item, first, n, item->key == key);
}

/* ---- Names ---- */

static void put_names(struct mon_writer *s)
{
	const struct profile *p = s->profile;
	size_t n = p->sites.n;
	struct keyed *order = vec_order(
		site, p->sites,
		site->module && site->module->kind == MODULE_NAMED ? site->module->id : 0);
	for (size_t i = run_length(order, n, 0); i < n;) {
		size_t count = run_length(order + i, n - i, order[i].key);
		const struct module *m = p->catalog.modules.at[order[i].key - 1];
		bool sourced = vec_find(nl, m->nl, *nl->source);
		FILE *body = open_extension(s, PROF_EXT_NAMES,
					    sourced ? PROF_SOURCED_VER : PROF_EXT_VER, count);
		mon_put_string(body, m->path);
		for (; count > 0; count--, i++) {
			const struct site *site = &p->sites.at[order[i].value];
			fwrite(&(ProfName){s->pcs[order[i].value], site->line}, sizeof(ProfName), 1,
			       body);
			mon_put_string(body, site->nl->name);
			mon_put_string(body, site->file);
			if (sourced)
				mon_put_string(body, site->nl->source);
		}
		close_extension(s);
	}
	free(order);
}

/* ---- Stacks, samples and calls ---- */

static void put_list(struct mon_writer *s, uint32_t kind, const void *items, size_t n, size_t size)
{
	if (!n)
		return;
	FILE *body = open_extension(s, kind, PROF_EXT_VER, n);
	fwrite(items, size, n, body);
	close_extension(s);
}

/* Samples in generated code have a site for each moment. The file keeps no times, so here and in
 * the tallies what has become equal is merged. */
static void put_stacks(struct mon_writer *s)
{
	const struct profile *p = s->profile;
	vec_each (f, p->frames)
		s->frame_number[f->caller] = f->caller != 0;
	VEC(ProfFrame) frames = {0};
	struct map numbers = {0};
	for (stack_id i = 1; i < p->frames.n; i++) {
		if (!s->frame_number[i])
			continue;
		ProfFrame frame = frame_of(s, i);
		s->frame_number[i] =
			1 + vec_index_for(frames, &numbers, frame.pc, frame.caller, frame);
	}
	put_list(s, PROF_EXT_STACKS, frames.at, frames.n, sizeof *frames.at);
	map_destroy(&numbers);
	free(frames.at);
}

/* One measure's tallies, or the arcs, in the context being written. Each value is an index. */
struct batch {
	const struct keyed *at;
	size_t n;
};

/* Whether t is stored as plain samples. Time from the kernel's accounting has none, so is not. */
static bool is_ticks(const struct mon_writer *s, const struct tally *t)
{
	return s->ticks && t->cost.weight == t->cost.samples * s->profile->main.period;
}

/* Where each measure is stored: the kind of extension, and the field of its ProfWeight. */
static const struct {
	uint32_t kind;
	size_t field;
} stored[MEASURES] = {
	[MEASURE_MAIN] = {PROF_EXT_WEIGHTS, offsetof(ProfWeight, weight)},
	[MEASURE_WAIT] = {PROF_EXT_WAITS, offsetof(ProfWeight, weight)},
	[MEASURE_INSTRUCTIONS] = {PROF_EXT_WEIGHTS, offsetof(ProfWeight, instructions)},
	[MEASURE_LOADS] = {PROF_EXT_WEIGHTS, offsetof(ProfWeight, loads)},
	[MEASURE_STORES] = {PROF_EXT_WEIGHTS, offsetof(ProfWeight, stores)},
};

static void put_weights(struct mon_writer *s, uint32_t kind, const struct batch batches[MEASURES])
{
	VEC(ProfWeight) weights = {0};
	struct map places = {0};
	vec_reserve(weights, 0);
	for (int id = 0; id < MEASURES; id++) {
		for (size_t i = 0; stored[id].kind == kind && i < batches[id].n; i++) {
			const struct tally *t =
				&s->selection->measures[id].tallies.at[batches[id].at[i].value];
			if (id == MEASURE_MAIN && is_ticks(s, t))
				continue;
			ProfFrame frame = frame_of(s, t->stack);
			ProfWeight *w = vec_item_for(weights, &places, frame.pc, frame.caller,
						     (ProfWeight){.frame = frame});
			*(uint64_t *)((char *)w + stored[id].field) += t->cost.weight;
			w->samples += t->cost.samples;
		}
	}
	put_list(s, kind, weights.at, weights.n, sizeof *weights.at);
	map_destroy(&places);
	free(weights.at);
}

static void put_buffer(struct mon_writer *s, const ProfFrame *samples, size_t n)
{
	if (s->profile->flags & PROF_HAS_STACKS) {
		FILE *body = open_extension(s, PROF_EXT_CALLERS, PROF_EXT_VER, n);
		for (size_t i = 0; i < n; i++)
			fwrite_unlocked(&(uint32_t){(uint32_t)samples[i].caller}, 4, 1, body);
		close_extension(s);
	}
	mon_start_buffer(s->out, n);
	for (size_t i = 0; i < n; i++)
		mon_put_u64(s->out, samples[i].pc);
}

static void put_ticks(struct mon_writer *s, struct batch batch)
{
	enum { BUFFER_SAMPLES = 4096 };
	ProfFrame samples[BUFFER_SAMPLES];
	size_t held = 0;
	for (size_t i = 0; i < batch.n; i++) {
		const struct tally *t = &s->main->tallies.at[batch.at[i].value];
		for (uint64_t k = 0; is_ticks(s, t) && k < t->cost.samples; k++) {
			samples[held++] = frame_of(s, t->stack);
			if (held == BUFFER_SAMPLES) {
				put_buffer(s, samples, held);
				held = 0;
			}
		}
	}
	if (held)
		put_buffer(s, samples, held);
}

static int compare_frames(const void *left, const void *right)
{
	const ProfFrame *a = left, *b = right;
	return a->caller != b->caller ? ORDER(a->caller, b->caller) : ORDER(a->pc, b->pc);
}

static void put_packed(struct mon_writer *s, struct batch batch)
{
	struct packed {
		ProfFrame frame;
		uint64_t samples;
	} *all = mem_resize(NULL, batch.n, sizeof *all);
	size_t count = 0, distinct = 0;
	for (size_t i = 0; i < batch.n; i++) {
		const struct tally *t = &s->main->tallies.at[batch.at[i].value];
		if (is_ticks(s, t))
			all[count++] = (struct packed){frame_of(s, t->stack), t->cost.samples};
	}
	qsort(all, count, sizeof *all, compare_frames);
	for (size_t i = 0; i < count; i++) {
		if (distinct && compare_frames(&all[distinct - 1], &all[i]) == 0)
			all[distinct - 1].samples += all[i].samples;
		else
			all[distinct++] = all[i];
	}

	FILE *body = open_extension(s, PROF_EXT_WEIGHTS, PROF_PACKED_VER, distinct);
	ProfFrame last = {0};
	for (size_t i = 0; i < distinct; last = all[i++].frame) {
		mon_put_leb(body, all[i].frame.caller - last.caller);
		mon_put_leb(body, zigzag(all[i].frame.pc - last.pc));
		mon_put_leb(body, all[i].samples);
	}
	close_extension(s);
	free(all);
}

static void put_arcs(struct mon_writer *s, struct batch batch)
{
	mon_start_arcs(s->out, batch.n);
	for (size_t i = 0; i < batch.n; i++) {
		const struct arc *arc = &s->selection->arcs.at[batch.at[i].value];
		mon_put_arc(s->out, i, batch.n,
			    (ProfFunction){.frompc = arc->from ? s->pcs[arc->from] + 1 : 0,
					   .topc = s->pcs[arc->to],
					   .count = arc->count});
	}
}

static void put_context(struct mon_writer *s, const struct context *c)
{
	const char *names[] = {c->state, profile_process_name(s->profile, c->pid),
			       profile_thread_name(s->profile, c->tid), c->program};
	check(mon_put_extension(s->out, PROF_EXT_CONTEXT, &(ProfContext){c->pid, c->tid, c->cpu},
				sizeof(ProfContext), names, COUNT_OF(names)));
}

static void put_contexts(struct mon_writer *s)
{
	/* One list of every tally and arc, sorted by context and then by measure. */
	enum { ARCS = MEASURES, LISTS };
	VEC(struct keyed) all = {0};
	const struct measure *measures = s->selection->measures;
	for (uint64_t id = 0; id < MEASURES; id++)
		for (size_t i = 0; i < measures[id].tallies.n; i++)
			vec_push(all,
				 (struct keyed){
					 (uint64_t)measures[id].tallies.at[i].context * LISTS + id,
					 i});
	const struct arc *arcs = s->selection->arcs.at;
	for (size_t i = 0; i < s->selection->arcs.n; i++)
		if (arcs[i].count)
			vec_push(all, (struct keyed){(uint64_t)arcs[i].context * LISTS + ARCS, i});
	sort_keyed(all.at, all.n);
	uint32_t contexts = 0;
	for (size_t at = 0; at < all.n;) {
		uint64_t context = all.at[at].key / LISTS;
		struct batch batches[LISTS];
		for (size_t i = 0; i < LISTS; at += batches[i++].n)
			batches[i] = (struct batch){all.at + at, run_length(all.at + at, all.n - at,
									    context * LISTS + i)};
		s->context_number[context] = context ? ++contexts : 0;
		if (context)
			put_context(s, &s->profile->contexts.at[context]);
		if (batches[MEASURE_MAIN].n)
			(s->is_long ? put_packed : put_ticks)(s, batches[MEASURE_MAIN]);
		put_weights(s, PROF_EXT_WEIGHTS, batches);
		if (batches[ARCS].n)
			put_arcs(s, batches[ARCS]);
		put_weights(s, PROF_EXT_WAITS, batches);
		for (enum measure_id id = FIRST_HEAP_MEASURE; id <= LAST_HEAP_MEASURE; id++)
			if (batches[id].n)
				put_heap(s, id, batches[id].at, batches[id].n);
	}
	free(all.at);
}

static void put_facts(struct mon_writer *s)
{
	uint64_t body[1 + PROF_FACTS] = {PROF_FACTS}, *facts = body + 1;
	memcpy(facts, s->profile->facts, sizeof s->profile->facts);
	uint64_t stackless = selection_stackless(s->selection, s->main);
	if (stackless)
		facts[PROF_FACT_STACKLESS] = stackless;
	if (find_among(fact, facts, PROF_FACTS, *fact != PROF_NONE))
		check(mon_put_extension(s->out, PROF_EXT_FACTS, body, sizeof body, NULL, 0));
}

static void put_code(struct mon_writer *s)
{
	const struct profile *p = s->profile;
	if (p->fingerprints.n) {
		FILE *body = open_extension(s, PROF_EXT_CODE, PROF_EXT_VER, p->fingerprints.n);
		vec_each (f, p->fingerprints) {
			mon_put_u64(body, f->hash);
			mon_put_string(body, f->function);
		}
		close_extension(s);
	}
	if (p->direct_calls.n) {
		FILE *body = open_extension(s, PROF_EXT_DIRECT, PROF_EXT_VER, p->direct_calls.n);
		vec_each (call, p->direct_calls) {
			mon_put_string(body, call->caller);
			mon_put_string(body, call->callee);
		}
		close_extension(s);
	}
}

static void put_description(struct mon_writer *s)
{
	const struct profile *p = s->profile;
	ProfInfo info = {.period = p->main.period,
			 .scale = p->main.scale,
			 .flags = s->selection->flags | PROF_COMMAND_CHOSEN};
	memcpy(info.lost, p->lost, sizeof info.lost);
	const char *strings[] = {p->main.unit, p->clock, p->command};
	check(mon_put_extension(s->out, PROF_EXT_INFO, &info, sizeof info, strings,
				COUNT_OF(strings)));
	put_facts(s);
	vec_each (warning, p->warnings)
		check(mon_put_extension(s->out, PROF_EXT_NOTE, NULL, 0, warning, 1));
	vec_each (u, p->usage)
		check(mon_put_extension(s->out, PROF_EXT_USAGE, &u->of, sizeof u->of, &u->name, 1));
}

static bool is_long(const struct profile *p)
{
	return vec_sum(uint64_t, t, p->main.tallies, t->cost.samples) > MAX_TICKS;
}

/* Returns how many of the file's bytes are for the slices. */
static size_t save(FILE *out, const struct selection *selection, bool ticks, const char *note)
{
	const struct profile *p = selection->profile;
	struct mon_writer s = {
		.out = out,
		.profile = p,
		.selection = selection,
		.main = &selection->measures[MEASURE_MAIN],
		.ticks = ticks,
		.is_long = ticks && is_long(p),
		.places = mem_zero(p->catalog.modules.n + 1, sizeof *s.places),
		.pcs = mem_zero(p->sites.n, sizeof *s.pcs),
		.context_number = mem_zero(p->contexts.n, sizeof *s.context_number),
		.frame_number = mem_zero(p->frames.n, sizeof *s.frame_number),
	};
	assign_addresses(&s);
	mon_put_header(out);
	put_description(&s);
	size_t slices_size = put_axis(&s);
	if (note)
		check(mon_put_extension(out, PROF_EXT_NOTE, NULL, 0, &note, 1));
	vec_each (place, s.files) {
		put_placement(&s, *place);
		free((*place)->symbol_hit);
	}
	/* A reader that knows no extension would find no samples; this makes it say so. */
	if (s.is_long)
		mon_put_module(out, PROF_LONG_RECORDING, NAMED_BASE, NAMED_BASE + 1);
	put_names(&s);
	put_code(&s);
	put_stacks(&s);
	/* The format asks for one of each, even if empty. */
	mon_start_buffer(out, 0);
	mon_start_arcs(out, 0);
	put_heap_measures(&s);
	put_contexts(&s);
	slices_size += put_slices(&s);
	check(mon_put_extension(out, PROF_EXT_END, NULL, 0, NULL, 0));
	free_all(s.files.at, s.frame_number, s.context_number, s.pcs, s.places);
	return slices_size;
}

static size_t save_whole(FILE *out, const struct profile *p, bool ticks, const char *note)
{
	struct selection *whole = selection_create(p, &(struct choice){0}, p->error);
	size_t slices_size = save(out, whole, ticks, note);
	selection_destroy(whole);
	return slices_size;
}

/* Writes nothing, and returns false, if the slices are too large. */
static bool save_long(FILE *out, const struct profile *p, const char *note)
{
	char *bytes;
	size_t size;
	FILE *trial = mem_open(&bytes, &size);
	size_t slices_size = save_whole(trial, p, true, note);
	mem_close(trial);
	bool fits = slices_size <= SLICES_SHARE * (size - slices_size) ||
		    p->timeline.slices.n <= FEW_SLICES;
	if (fits)
		fwrite(bytes, size, 1, out);
	free(bytes);
	return fits;
}

void save_monout(FILE *out, struct profile *p, bool ticks, const char *note)
{
	if (!ticks || !is_long(p))
		save_whole(out, p, ticks, note);
	else
		while (!save_long(out, p, note))
			timeline_widen(&p->timeline);
}

void save_selection(FILE *out, const struct selection *selection)
{
	save(out, selection, false, NULL);
}
