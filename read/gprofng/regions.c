/* map.xml: what code was at which address, and when. Samples come in no order of time, so an
 * address is looked up among all the regions that ever held it. */
#include "read/gprofng/experiment.h"
#include "read/jit/jit.h"
#include "util/text.h"

enum { MODE_EXECUTE = 4, SUFFIX_LENGTH = 11 };

struct map_event {
	struct region region;
	bool unmaps, is_code;
};

struct map_log {
	struct experiment *x;
	VEC(struct map_event) events;
	size_t first_piece; /* dynfunc events from here on wait for their function */
};

static void on_start(void *user, const char *element, const char **a)
{
	struct map_log *log = user;
	struct profile *p = log->x->profile;
	const char *kind = xml_text(a, "kind"), *object = xml_text(a, "object");
	struct map_event e = {.unmaps = strcmp(kind, "unmap") == 0, .is_code = true};
	if (strcmp(element, "event") != 0 || (!e.unmaps && strcmp(kind, "map") != 0))
		return;
	struct region *r = &e.region;
	r->map.start = xml_number(a, "vaddr", 16);
	r->map.end = r->map.start + MIN(xml_number(a, "size", 10), UINT64_MAX - r->map.start);
	r->life = (struct period){xml_time_ns(a), INT64_MAX};
	bool is_piece = strcmp(object, "dynfunc") == 0;
	if (strcmp(object, "segment") == 0) {
		r->path = profile_string(p, xml_text(a, "name"));
		r->map.offset = xml_number(a, "foffset", 16);
		e.is_code = xml_number(a, "modes", 16) & MODE_EXECUTE;
	} else if (strcmp(object, "jcm") == 0) {
		r->method = xml_number(a, "methodId", 16);
	} else {
		r->name = profile_string(p, xml_text(a, is_piece ? "funcname" : "name"));
		r->path = xml_text(a, "name")[0] == '[' ? profile_string(p, xml_text(a, "name"))
							: JIT_MODULE;
	}
	vec_push(log->events, e);
	if (is_piece)
		return;
	/* The pieces share their function's time and, standing after it, take precedence. */
	struct map_event *first = &log->events.at[log->first_piece];
	log->events.at[log->events.n - 1] = *first;
	*first = e;
	for (; log->first_piece < log->events.n; log->first_piece++)
		log->events.at[log->first_piece].region.life = r->life;
}

/* An unmap ends the newest living region that starts at its address. */
static void end_lives(struct map_log *log, const struct keyed *by_time)
{
	struct map newest = {0};
	uint32_t *older = mem_zero(log->events.n, sizeof *older);
	for (uint32_t i = 0; i < log->events.n; i++) {
		size_t index = by_time[i].value;
		struct map_event *e = &log->events.at[index];
		uint32_t *slot = map_slot(&newest, e->region.map.start, 0);
		e->region.order = i;
		if (!e->unmaps) {
			older[index] = *slot;
			*slot = (uint32_t)index + 1;
		} else if (*slot) {
			log->events.at[*slot - 1].region.life.until = e->region.life.from;
			*slot = older[*slot - 1];
		}
	}
	free(older);
	map_destroy(&newest);
}

static void list_regions(struct experiment *x, struct map_log *log)
{
	size_t n = log->events.n;
	struct keyed *order = vec_order(e, log->events, (uint64_t)e->region.life.from);
	end_lives(log, order);
	for (size_t i = 0; i < n; i++)
		order[i].key = log->events.at[order[i].value].region.map.start;
	sort_keyed(order, n);

	uint64_t reach = 0;
	for (size_t i = 0; i < n; i++) {
		struct map_event *e = &log->events.at[order[i].value];
		if (e->unmaps || !e->is_code)
			continue;
		e->region.reach = reach = MAX(reach, e->region.map.end);
		vec_push(x->regions, e->region);
	}
	free(order);
}

/* ---- Finding files ---- */

/* An archived copy is named BASENAME_SUFFIX, after a CRC-64 of the directory it came from. */
static const char *archive_name(struct experiment *x, const char *path)
{
	static const char alphabet[] =
		"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_";
	uint64_t crc = 0;
	for (const char *c = path; c < base_name(path); c++) {
		crc ^= (uint64_t)(unsigned char)*c << 56;
		for (int bit = 0; bit < 8; bit++)
			crc = crc << 1 ^ (crc >> 63 ? 0x807 : 0);
	}
	char suffix[SUFFIX_LENGTH + 1] = "";
	for (size_t i = 0; i < SUFFIX_LENGTH; i++, crc >>= 6)
		suffix[i] = alphabet[crc & 63];
	return arena_printf(&x->profile->arena, "%s/archives/%s_%s", x->top, base_name(path),
			    suffix);
}

/* The suffix differs if the path went through a link. A base name that only one file has will do.
 */
static const char *archived_copy(struct experiment *x, const char *path)
{
	const char *exact = archive_name(x, path), *base = base_name(path), *found = NULL;
	struct stat st;
	if (stat(exact, &st) == 0 || !experiment_spend(x, x->regions.n))
		return exact;
	if (vec_find(r, x->regions,
		     r->path && !r->name && r->path != path &&
			     strcmp(base_name(r->path), base) == 0))
		return NULL;
	struct path_list list = {0};
	list_directory(arena_printf(&list.arena, "%s/archives", x->top), &list, &(struct error){0});
	size_t matches = 0, length = strlen(base);
	vec_each (each, list.paths) {
		const char *name = base_name(*each);
		if (strlen(name) == length + 1 + SUFFIX_LENGTH && starts_with(name, base) &&
		    name[length] == '_' && !matches++)
			found = profile_string(x->profile, *each);
	}
	path_list_destroy(&list);
	return matches == 1 ? found : NULL;
}

static struct module *module_at(struct experiment *x, const char *path)
{
	struct profile *p = x->profile;
	const char *copy = archived_copy(x, path);
	struct identity id;
	bool archived = copy && identity_of(copy, &id);
	struct module *m = module_get(&p->catalog, path, archived ? &id : NULL);
	const char *beside = arena_printf(&x->arena, "%s/../%s", x->top, base_name(path));
	module_hint(m, (struct hints){.copies = {archived ? copy : NULL, beside}});
	return m;
}

/* A loader maps whole pages of a segment. Their size is not known here, so the largest is allowed.
 */
static bool could_be_mapped(const struct layout *l, const struct mapping *map)
{
	enum { LARGEST_PAGE = 65536 };
	for (const struct segment *s = l->segments; s < l->segments + l->nsegments; s++)
		if (map->offset >= (s->file_off & -(uint64_t)LARGEST_PAGE) &&
		    map->offset + (map->end - map->start) <=
			    ((s->file_off + s->file_size - 1) | (LARGEST_PAGE - 1)) + 1 &&
		    s->executable)
			return true;
	return false;
}

/* An experiment has no build ids. All that gives another build away is code of another extent. */
static struct module *module_of(struct experiment *x, const struct region *r)
{
	struct profile *p = x->profile;
	struct module *m = module_at(x, r->path);
	if (m == p->catalog.program || !module_find(m) || could_be_mapped(&m->layout, &r->map))
		return m;
	profile_warn(p, "%s: not the build that was profiled; its functions cannot be named",
		     m->file);
	m = module_get(&p->catalog, r->path, &(struct identity){.file_size = UINT64_MAX});
	module_hint(m, (struct hints){.fileless = true});
	return m;
}

bool regions_read(struct experiment *x)
{
	struct map_log log = {.x = x};
	if (xml_read(x, "map.xml", &(struct xml_reader){&log, on_start, NULL}))
		list_regions(x, &log);
	/* The collector lists files by address, and the program's is the lowest. */
	vec_each (r, x->regions)
		if (!x->profile->catalog.program && r->path && !r->name)
			profile_set_program(x->profile, r->map.module = module_at(x, r->path));
	free(log.events.at);
	return !profile_failed(x->profile);
}

/* ---- Looking up ---- */

static void narrow(struct period *valid, int64_t change, int64_t time)
{
	if (change <= time)
		valid->from = MAX(valid->from, change);
	else
		valid->until = MIN(valid->until, change);
}

/* The newest region at addr then; or, as regions can be logged late, the next one to end. */
static struct region *region_at(struct experiment *x, uint64_t addr, int64_t time,
				struct period *valid)
{
	struct region *alive = NULL, *coming = NULL;
	size_t i = vec_bisect(r, x->regions, r->map.start <= addr);
	for (; i && x->regions.at[i - 1].reach > addr && experiment_spend(x, 1); i--) {
		struct region *r = &x->regions.at[i - 1];
		if (addr >= r->map.end)
			continue;
		narrow(valid, r->life.from, time);
		narrow(valid, r->life.until, time);
		if (r->life.until <= time)
			continue;
		if (r->life.from <= time && (!alive || r->order > alive->order))
			alive = r;
		if (!coming || r->life.until < coming->life.until ||
		    (r->life.until == coming->life.until && r->order < coming->order))
			coming = r;
	}
	return alive ? alive : coming;
}

static site_id site_in(struct experiment *x, struct region *r, uint64_t addr)
{
	struct profile *p = x->profile;
	const struct java_method *method = r && !r->path ? java_method(x, r->method) : NULL;
	if (method)
		return profile_named_site(p, JAVA_MODULE, method->name, NULL, 0);
	if (!r || !r->path)
		return profile_site(p, &(struct space){.pid = x->pid}, addr, 0);
	if (r->name)
		return profile_named_site(p, r->path, r->name, NULL, 0);
	if (!r->map.module)
		r->map.module = module_of(x, r);
	return profile_mapped_site(p, &r->map, addr);
}

site_id regions_site(struct experiment *x, uint64_t addr, int64_t time, struct period *valid)
{
	struct located *known =
		vec_item_for(x->located, &x->located_by_addr, addr, 0, (struct located){0});
	if (!known->site || time < known->valid.from || time >= known->valid.until) {
		known->valid = ALWAYS;
		known->site = site_in(x, region_at(x, addr, time, &known->valid), addr);
	}
	valid->from = MAX(valid->from, known->valid.from);
	valid->until = MIN(valid->until, known->valid.until);
	return known->site;
}
