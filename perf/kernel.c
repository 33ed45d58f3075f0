/* Kernel addresses in perf.data. They are named from the file given with --kernel; or else from
 * a list of symbols that is known to be this build's: perf's copy, or the running kernel's.
 *
 * The kernel moves at each boot. Its mapping is named after a symbol, such as _text, and has that
 * symbol's address for an offset; from that comes the distance to the addresses of the source. */
#include <pthread.h>

#include "debug/elffile.h"
#include "perf/perf.h"
#include "util/text.h"

struct listed {
	uint64_t addr;
	uint32_t name; /* an offset in the listing's names */
	bool code, in_module;
};

/* A list of symbols takes as long to read as a million samples, so a thread reads it meanwhile. */
struct listing {
	const char *paths[2]; /* the first that has the anchor is used; either may be NULL */
	const char *anchor;
	uint64_t anchor_addr;       /* as listed; 0 if it is in neither */
	VEC(struct listed) symbols; /* by address, one for each */
	VEC(char) names;
	pthread_t thread;
	bool is_threaded;
};

struct perf_kernel {
	struct profile *profile;
	const char *file; /* from --kernel, or NULL */
	struct space *space;
	struct module *image;
	struct mapping image_map; /* not in space, whose mappings are the loadable modules */
	const char *anchor;
	uint64_t anchor_addr; /* run-time */
	bool named;
	struct listing listing;
};

struct perf_kernel *perf_kernel_create(struct profile *p, const char *file)
{
	struct perf_kernel *k = mem_zero(1, sizeof *k);
	k->profile = p;
	k->file = file;
	k->space = space_create(&p->catalog, PROF_NONE, NULL);
	return k;
}

void perf_kernel_map(struct perf_kernel *k, const char *name, struct mapping map,
		     const struct identity *id)
{
	struct profile *p = k->profile;
	map.linked = true;
	if (!starts_with(name, PERF_KERNEL)) {
		map.module = module_get(&p->catalog, name, id);
		module_hint(map.module, (struct hints){.fileless = true});
		map.offset = 0;
		space_map(k->space, map);
	} else if (!k->image) {
		k->anchor = profile_string(p, name + strlen(PERF_KERNEL));
		k->anchor_addr = map.offset;
		map.module = k->image = module_get(&p->catalog, PERF_KERNEL, id);
		map.offset = map.start - k->anchor_addr;
		k->image_map = map;
	}
}

static bool is_running(const struct identity *id)
{
	FILE *f = fopen("/sys/kernel/notes", "re");
	if (!f)
		return false;
	char notes[4096];
	size_t size = fread(notes, 1, sizeof notes, f);
	fclose(f);
	return id->build_id_size && memmem(notes, size, id->build_id, id->build_id_size);
}

/* Sorts the symbols, and of those at one address keeps a function with the fewest underscores. */
static void keep_best_names(struct listing *l)
{
	size_t n = l->symbols.n;
	struct listed *all = l->symbols.at;
	struct keyed *order = vec_order(symbol, l->symbols, symbol->addr);
	memset(&l->symbols, 0, sizeof l->symbols);
	vec_reserve(l->symbols, n);
	for (size_t i = 0; i < n;) {
		const struct listed *best = &all[order[i++].value];
		for (; i < n && order[i].key == best->addr; i++) {
			const struct listed *alias = &all[order[i].value];
			if (alias->code &&
			    (!best->code || strspn(l->names.at + alias->name, "_") <=
						    strspn(l->names.at + best->name, "_")))
				best = alias;
		}
		vec_push(l->symbols, *best);
	}
	free(order);
	free(all);
}

/* Lines of "ADDRESS TYPE NAME", with a tab and "[MODULE]" after those of loadable modules. */
static void read_kallsyms(struct listing *l, const char *path)
{
	FILE *f = path ? fopen(path, "re") : NULL;
	if (!f)
		return;
	l->symbols.n = 0;
	for (char line[1024], *rest; fgets_unlocked(line, sizeof line, f);) {
		struct listed s = {.addr = strtoull(line, &rest, 16)};
		if (!s.addr || strlen(rest) < 4)
			continue;
		size_t length = strcspn(rest + 3, "\t\n");
		s.code = strchr("tTwW", rest[1]);
		s.in_module = rest[3 + length] == '\t';
		rest[3 + length] = '\0';
		s.name = (uint32_t)l->names.n;
		vec_reserve(l->names, length);
		memcpy(l->names.at + l->names.n, rest + 3, length + 1);
		l->names.n += length + 1;
		if (!s.in_module && strcmp(rest + 3, l->anchor) == 0)
			l->anchor_addr = s.addr;
		vec_push(l->symbols, s);
	}
	fclose(f);
}

static void *read_listing(void *listing)
{
	struct listing *l = listing;
	for (size_t i = 0; i < COUNT_OF(l->paths) && !l->anchor_addr; i++)
		read_kallsyms(l, l->paths[i]);
	keep_best_names(l);
	return NULL;
}

/* Each symbol reaches up to the next. */
static void store_listing(struct perf_kernel *k)
{
	const struct listing *l = &k->listing;
	uint64_t moved_by = k->anchor_addr - l->anchor_addr;
	const char *names = arena_text(&k->profile->arena, l->names.at, l->names.n);
	vec_reserve(k->image->stored, l->symbols.n);
	vec_each (s, l->symbols) {
		uint64_t addr = s->addr + moved_by;
		uint64_t end =
			s + 1 < l->symbols.at + l->symbols.n ? s[1].addr + moved_by : UINT64_MAX;
		/* After a reboot the loadable modules are elsewhere, each by its own distance. */
		const struct mapping *map = !s->in_module ? &k->image_map
					    : moved_by    ? NULL
							  : space_find(k->space, addr);
		if (map && s->code && addr >= map->start && addr < map->end)
			namelist_store_new(map->module,
					   (struct nl){addr - map->start + map->offset,
						       MIN(end - addr, map->end - addr),
						       names + s->name, .source = ""});
	}
}

static void warn_unnamed(struct perf_kernel *k)
{
	struct profile *p = k->profile;
	const char *warning = arena_printf(&p->arena, "the kernel's functions cannot be named: %s",
					   k->anchor_addr ? "give its ELF file with --kernel=FILE"
							  : "its addresses were hidden from perf");
	profile_warn(p, "%s", warning);
	module_hint(k->image, (struct hints){.warning = warning});
}

void perf_kernel_destroy(struct perf_kernel *k)
{
	if (!k)
		return;
	struct listing *l = &k->listing;
	if (l->is_threaded)
		pthread_join(l->thread, NULL);
	if (l->anchor_addr)
		store_listing(k);
	else if (l->anchor)
		warn_unnamed(k);
	free_all(l->names.at, l->symbols.at, k);
}

static void name_from_file(struct perf_kernel *k)
{
	struct profile *p = k->profile;
	module_hint(k->image, (struct hints){.copies = {k->file}});
	uint64_t value;
	struct elffile f;
	if (module_open(k->image, &f) && elffile_symbol_value(&f, k->anchor, &value))
		k->image_map.offset += value;
	else
		error_set(p->error, STATUS_BAD_PROGRAM,
			  "%s: not the kernel that was profiled, or it has no symbol %s", k->file,
			  k->anchor);
	elffile_close(&f);
}

static void find_names(struct perf_kernel *k)
{
	struct profile *p = k->profile;
	const struct identity *id = &k->image->expected;
	k->named = true;
	if (k->file && k->anchor_addr) {
		name_from_file(k);
		return;
	}
	module_hint(k->image, (struct hints){.fileless = true});
	/* An earlier input has already stored the kernel's symbols. */
	if (k->image->stored.n)
		return;
	struct stat st;
	const char *copy = perf_cached_copy(p, id, "kallsyms");
	struct listing *l = &k->listing;
	l->paths[0] = copy && stat(copy, &st) == 0 && S_ISREG(st.st_mode) ? copy : NULL;
	l->paths[1] = is_running(id) ? "/proc/kallsyms" : NULL;
	if (!k->anchor_addr || (!l->paths[0] && !l->paths[1])) {
		warn_unnamed(k);
		return;
	}
	l->anchor = k->anchor;
	l->is_threaded = pthread_create(&l->thread, NULL, read_listing, l) == 0;
	if (!l->is_threaded)
		read_listing(l);
}

site_id perf_kernel_site(struct perf_kernel *k, uint64_t addr)
{
	if (k->image && !k->named)
		find_names(k);
	const struct mapping *map = space_find(k->space, addr);
	if (!map && k->anchor_addr && addr >= k->image_map.start && addr < k->image_map.end)
		map = &k->image_map;
	return map ? profile_mapped_site(k->profile, map, addr)
		   : profile_marker(k->profile, "<kernel>");
}
