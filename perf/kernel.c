/* Kernel addresses in perf.data. They are named from the file given with --kernel; or else from
 * a list of symbols that is known to be this build's: perf's copy, or the running kernel's.
 *
 * The kernel moves at each boot. Its mapping is named after a symbol, such as _text, and has that
 * symbol's address for an offset; from that comes the distance to the addresses of the source. */
#include "perf/perf.h"
#include "util/text.h"

struct perf_kernel {
	struct profile *profile;
	const char *file; /* from --kernel, or NULL */
	struct space *space;
	struct module *image;
	struct mapping image_map; /* not in space, whose mappings are the loadable modules */
	const char *anchor;
	uint64_t anchor_addr; /* run-time */
	bool named;
};

struct listed {
	uint64_t addr;
	const char *name;
	bool code, in_module;
};

struct perf_kernel *perf_kernel_create(struct profile *p, const char *file)
{
	struct perf_kernel *k = mem_zero(1, sizeof *k);
	k->profile = p;
	k->file = file;
	k->space = space_create(&p->catalog, PROF_NONE, NULL);
	return k;
}

void perf_kernel_destroy(struct perf_kernel *k)
{
	free(k);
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

/* Keeps a symbol that reaches up to run-time address end. */
static void store(struct perf_kernel *k, const struct listed *s, uint64_t end)
{
	const struct mapping *map = s->in_module ? space_find(k->space, s->addr) : &k->image_map;
	if (!map || !s->code || s->addr < map->start || s->addr >= map->end)
		return;
	struct nl nl = {s->addr - map->start + map->offset,
			MIN(end, map->end) - s->addr,
			s->name,
			"",
			0,
			0};
	namelist_store_new(map->module, nl);
}

static void store_all(struct perf_kernel *k, struct listed *symbols, size_t n, uint64_t moved_by)
{
	struct keyed *order = mem_zero(n, sizeof *order);
	for (size_t i = 0; i < n; i++)
		order[i] = (struct keyed){symbols[i].addr += moved_by, i};
	sort_keyed(order, n);
	for (size_t i = 0; i < n;) {
		const struct listed *best = &symbols[order[i++].value];
		for (; i < n && order[i].key == best->addr; i++) {
			const struct listed *alias = &symbols[order[i].value];
			if (alias->code &&
			    (!best->code || strspn(alias->name, "_") <= strspn(best->name, "_")))
				best = alias;
		}
		/* After a reboot the loadable modules are elsewhere, each by its own distance. */
		if (!best->in_module || !moved_by)
			store(k, best, i < n ? order[i].key : UINT64_MAX);
	}
	free(order);
}

/* Lines of "ADDRESS TYPE NAME", with a tab and "[MODULE]" after those of loadable modules. */
static bool read_kallsyms(struct perf_kernel *k, const char *path)
{
	struct stat st;
	FILE *f = path && stat(path, &st) == 0 && S_ISREG(st.st_mode) ? fopen(path, "re") : NULL;
	if (!f)
		return false;
	VEC(struct listed) symbols = {0};
	uint64_t anchor_addr = 0;
	for (char line[1024], *rest; fgets_unlocked(line, sizeof line, f);) {
		struct listed s = {.addr = strtoull(line, &rest, 16)};
		if (!s.addr || strlen(rest) < 4)
			continue;
		size_t length = strcspn(rest + 3, "\t\n");
		s.name = arena_text(&k->profile->arena, rest + 3, length);
		s.code = strchr("tTwW", rest[1]);
		s.in_module = rest[3 + length] == '\t';
		if (!s.in_module && strcmp(s.name, k->anchor) == 0)
			anchor_addr = s.addr;
		vec_push(symbols, s);
	}
	fclose(f);
	if (anchor_addr)
		store_all(k, symbols.at, symbols.n, k->anchor_addr - anchor_addr);
	free(symbols.at);
	return anchor_addr;
}

static void name_from_file(struct perf_kernel *k)
{
	struct profile *p = k->profile;
	module_hint(k->image, (struct hints){.copies = {k->file}});
	uint64_t value;
	if (module_symbol_value(k->image, k->anchor, &value))
		k->image_map.offset += value;
	else
		error_set(p->error, STATUS_BAD_PROGRAM,
			  "%s: not the kernel that was profiled, or it has no symbol %s", k->file,
			  k->anchor);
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
	if (k->anchor_addr && (read_kallsyms(k, perf_cached_copy(p, id, "kallsyms")) ||
			       (is_running(id) && read_kallsyms(k, "/proc/kallsyms"))))
		return;
	const char *warning = arena_printf(&p->arena, "the kernel's functions cannot be named: %s",
					   k->anchor_addr ? "give its ELF file with --kernel=FILE"
							  : "its addresses were hidden from perf");
	profile_warn(p, "%s", warning);
	module_hint(k->image, (struct hints){.warning = warning});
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
