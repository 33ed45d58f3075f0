/* qtrace.method: deltas of time, address and pid, and a kind, for each entry to a method and each
 * exit. qtrace.dexlist names them: a line "#ARCHIVE" opens a list of lines
 * "0xOFFSET length class method signature source-file line". */
#include <ctype.h>

#include "read/qtrace/trace.h"
#include "util/text.h"

enum { ENTER = 0, NATIVE_ENTER = 4, LAST_KIND = 6, DEX_FIELDS = 7 };
#define NO_ARCHIVE UINT32_MAX

static bool take_method_line(struct methods *m, char *line)
{
	struct profile *p = m->guest->profile;
	char *fields[DEX_FIELDS], *rest, *end;
	for (size_t i = 0; i < DEX_FIELDS; i++)
		if (!(fields[i] = strtok_r(i ? NULL : line, " \t", &rest)))
			return false;
	uint64_t offset = strtoull(fields[0], &end, 16);
	if (*end || !m->archives.n)
		return false;
	char *name = mem_printf("%s.%s%s", fields[2], fields[3], fields[4]);
	bool has_line = isdigit((unsigned char)*fields[6]);
	vec_push(m->all, (struct dex_method){profile_string(p, name),
					     has_line ? profile_string(p, fields[5]) : NULL,
					     (uint32_t)strtoul(fields[6], NULL, 10)});
	*map_slot(&m->by_offset, m->archives.n, offset) = (uint32_t)m->all.n;
	free(name);
	return true;
}

static bool read_dexlist(struct methods *m, const char *directory)
{
	struct profile *p = m->guest->profile;
	struct channel text;
	if (!channel_open(&text, p, directory, "qtrace.dexlist", true))
		return false;
	if (!text.exists)
		profile_warn(p, "%s: it has no qtrace.dexlist, so no method can be named",
			     directory);
	bool ended;
	char *line;
	for (size_t number = 1;
	     text.exists && (line = stream_line(&text.in, LIMIT_NAME_BYTES, &ended)); number++) {
		line += strspn(line, " \t");
		if (*line == '#')
			vec_push(m->archives, profile_string(p, line + 1));
		else if (!*line || take_method_line(m, line))
			continue;
		else if (ended)
			error_set(
				p->error, STATUS_MALFORMED,
				"%s: line %zu: not #ARCHIVE, or a method's seven fields after one",
				text.file.path, number);
		else
			profile_warn(p, "%s: cut short; using what is whole", text.file.path);
	}
	channel_close(&text);
	return !profile_failed(p);
}

/* /data/dalvik-cache/system@app@Demo.apk@classes.dex comes from /system/app/Demo.apk. */
static const char *archive_path(struct profile *p, const char *dex)
{
	const char *name = base_name(dex), *last = strrchr(name, '@');
	char *path = last ? mem_printf("/%.*s", (int)(last - name), name) : mem_printf("%s", dex);
	for (char *at = path; (at = strchr(at, '@'));)
		*at = '/';
	const char *kept = profile_string(p, path);
	free(path);
	return kept;
}

static site_id method_at(struct methods *m, const struct task *t)
{
	struct profile *p = m->guest->profile;
	const struct mapping *map = space_find(t->memory->space, m->addr);
	if (!map)
		return 0;
	const char *path = archive_path(p, map->module->path);
	uint32_t *archive = map_slot(&m->archive_of_module, map->module->id, 0);
	for (size_t i = 0; !*archive; i++)
		*archive = i == m->archives.n                   ? NO_ARCHIVE
			   : ends_with(m->archives.at[i], path) ? (uint32_t)i + 1
								: 0;
	uint32_t found = map_get(&m->by_offset, *archive, m->addr - map->start);
	const struct dex_method *method = found ? &m->all.at[found - 1] : NULL;
	return method ? profile_named_site(p, path, method->name, method->file, method->line) : 0;
}

static void read_record(struct methods *m)
{
	struct channel *c = &m->channel;
	uint64_t delta = channel_unsigned(c), moved = channel_signed(c);
	m->addr += (uint32_t)moved;
	if (delta || moved) {
		m->pid += channel_signed(c);
		m->kind = channel_unsigned(c);
	}
	if (channel_advance(c, delta, !delta && !moved) && m->kind > LAST_KIND)
		channel_fault(c, "a record has an unknown kind");
}

void methods_step(struct methods *m)
{
	struct task *t = guest_task(m->guest, m->pid);
	if (m->kind == ENTER || m->kind == NATIVE_ENTER) {
		site_id site = m->kind == ENTER ? method_at(m, t) : 0;
		site_id caller = t->methods.n ? t->methods.at[t->methods.n - 1] : 0;
		if (site)
			profile_add_arc(
				m->guest->profile,
				(struct arc){caller, site, guest_context(m->guest, t), .count = 1});
		vec_push(t->methods, site);
	} else if (t->methods.n) {
		t->methods.n--;
	}
	read_record(m);
}

bool methods_open(struct methods *m, struct guest *g, const char *directory)
{
	struct profile *p = g->profile;
	*m = (struct methods){g, .channel.time = NEVER};
	if (!g->reading->methods)
		return true;
	if (!channel_open(&m->channel, p, directory, "qtrace.method", true))
		return false;
	read_record(m);
	if (m->channel.time == NEVER)
		return fail(p->error, STATUS_CANNOT, "%s: the trace has no method records",
			    directory);
	return read_dexlist(m, directory);
}

void methods_close(struct methods *m)
{
	channel_close(&m->channel);
	free_all(m->archives.at, m->all.at);
	maps_destroy(&m->by_offset, &m->archive_of_module);
}
