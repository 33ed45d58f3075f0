/* A module in the file: its identity, the symbols that were hit, and what of it was counted. */
#include "save/writer.h"

/* Marks the global before each static that was hit, as -l needs it. Returns all that are marked. */
static uint64_t add_static_owners(const struct module *m, bool *hit)
{
	uint64_t n = 0;
	bool owed = false;
	for (size_t i = m->nl.n; i-- > 0;) {
		uint32_t flags = m->nl.at[i].flags;
		if (flags & PROF_SYMBOL_LOCAL) {
			owed |= hit[i];
		} else if (!(flags & PROF_SYMBOL_PLT)) {
			hit[i] |= owed;
			owed = false;
		}
		n += hit[i];
	}
	return n;
}

/* m's path, made absolute as the profile will be read from other directories; from malloc. */
static char *lasting_path(const struct module *m)
{
	char *path =
		m->file && m->path[0] != '/' && m->path[0] != '[' ? realpath(m->file, NULL) : NULL;
	return path ? path : mem_printf("%s", m->path);
}

static void put_module(struct mon_writer *s, const struct placement *place)
{
	const struct module *m = place->module;
	const struct identity *id = module_identity(m);
	bool identified = identity_is_known(id);
	bool fileless = m->hints.fileless || !identified ||
			(!m->file && !m->stored.n && !m->hints.debug_only);
	bool findable = fileless && identified && !m->hints.fileless &&
			m->has_offsets != m->has_link_addresses;
	ProfModuleInfo info = {
		.start = place->start,
		.end = place->start + (place->last - place->origin) + 1,
		.origin = place->origin,
		.file_size = id->file_size,
		.mtime_ns = id->mtime_ns,
		.symbols = add_static_owners(m, place->symbol_hit),
		.flags =
			(m == s->profile->catalog.program ? PROF_MODULE_PROGRAM : 0) |
			(fileless ? PROF_MODULE_FILELESS : 0) |
			(!findable        ? 0
			 : m->has_offsets ? PROF_MODULE_OFFSETS
					  : PROF_MODULE_LINKED) |
			(m->hints.all_counted && !s->selection->is_cut ? PROF_MODULE_ALL_CALLS : 0),
		.build_id_size = id->build_id_size,
	};
	memcpy(info.build_id, id->build_id, sizeof info.build_id);
	char *path = lasting_path(m);

	check(mon_open_extension(&s->object, PROF_EXT_MODULE, PROF_EXT_VER));
	FILE *body = s->object.body;
	fwrite(&info, sizeof info, 1, body);
	mon_put_string(body, path);
	mon_put_string(body, m->hints.gap_name);
	for (size_t i = 0; i < m->nl.n; i++) {
		const struct nl *nl = &m->nl.at[i];
		if (!place->symbol_hit[i])
			continue;
		/* An old-style symbol reaches to the next, whatever its size. */
		uint64_t size = m->has_synonyms ? 1 : nl->size;
		fwrite(&(ProfSymbol){nl->value, size, (uint16_t)nl->flags}, sizeof(ProfSymbol), 1,
		       body);
		mon_put_string(body, nl->name);
		mon_put_string(body, nl->source);
	}
	close_extension(s);
	if (path[0] != '[')
		mon_put_module(s->out, path, info.start, info.end);
	free(path);
}

/* This can be many megabytes, so it is measured first and written straight to the file. */
static void put_counted(struct mon_writer *s, const struct placement *place)
{
	const struct module *m = place->module;
	uint64_t left = 0, size = 0;
	vec_each (u, s->profile->uncounted) {
		left += u->module == m;
		size += u->module == m ? sizeof u->addr + strlen(u->name) + strlen(u->reason) + 2
				       : 0;
	}
	if (!left && !m->counted.functions)
		return;
	const uint64_t head[] = {place->start, m->counted.functions, m->counted.n / 2, left};
	size += sizeof head + m->counted.n * sizeof *m->counted.bounds;
	mon_start_extension(s->out, PROF_EXT_COUNTED, PROF_EXT_VER, size);
	fwrite(head, sizeof head, 1, s->out);
	for (size_t i = 0; i < m->counted.n; i++)
		mon_put_u64(s->out, m->counted.bounds[i]);
	vec_each (u, s->profile->uncounted) {
		if (u->module != m)
			continue;
		mon_put_u64(s->out, u->addr);
		mon_put_string(s->out, u->name);
		mon_put_string(s->out, u->reason);
	}
	mon_put_padding(s->out, size);
}

static void put_withheld(struct mon_writer *s, const struct placement *place)
{
	size_t n = vec_sum(size_t, u, s->profile->uncounted,
			   u->module == place->module && u->withheld);
	if (!n)
		return;
	FILE *body = open_extension(s, PROF_EXT_WITHHELD, PROF_EXT_VER, place->start);
	mon_put_u64(body, n);
	vec_each (u, s->profile->uncounted)
		if (u->module == place->module && u->withheld)
			mon_put_u64(body, u->addr);
	close_extension(s);
}

static void put_sharers(struct mon_writer *s, const struct placement *place)
{
	const struct module *m = place->module;
	VEC(struct sharer) hit = {0};
	vec_each (sharer, m->sharers) {
		const struct nl *nl = nllookup(m, sharer->value);
		if (nl && place->symbol_hit[nl - m->nl.at] && !sharer->doubtful)
			vec_push(hit, *sharer);
	}
	if (!hit.n)
		return;
	FILE *body = open_extension(s, PROF_EXT_SHARED, PROF_EXT_VER, place->start);
	mon_put_u64(body, hit.n);
	vec_each (sharer, hit) {
		mon_put_u64(body, sharer->value);
		mon_put_string(body, sharer->name);
	}
	close_extension(s);
	free(hit.at);
}

void put_placement(struct mon_writer *s, const struct placement *place)
{
	put_module(s, place);
	if (!s->selection->is_cut) { /* calls have no time */
		put_counted(s, place);
		put_withheld(s, place);
	}
	put_sharers(s, place);
}
