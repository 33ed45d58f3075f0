/* gprofng's experiments: a founder's directory, with one inside it for each descendant process.
 * This file has their packets and their clock samples. doc/formats.md says what is supported. */
#include "read/gprofng/experiment.h"

#include <errno.h>

#include "util/text.h"

#define GROUP_MAGIC "#analyzer experiment group"
enum { PACKET_HEAD = 4, RESUME_BYTES = 16384, STEPS_PER_BYTE = 256, FIRST_STEPS = 1 << 24 };
enum { STATE_TRAP = 2, STATE_LINUX_CPU = 10 };

bool experiment_open(struct experiment *x, const char *name, bool optional, struct file *f)
{
	const char *path = arena_printf(&x->arena, "%s/%s", x->path, name);
	if (!input_open_part(f, path, optional, x->profile->error))
		return false;
	x->steps_left += STEPS_PER_BYTE * f->size;
	return true;
}

bool experiment_spend(struct experiment *x, uint64_t steps)
{
	if (steps > x->steps_left)
		return fail(
			x->profile->error, STATUS_MALFORMED,
			"%s: its stacks and mappings need more than the limit of %d steps for each byte",
			x->path, STEPS_PER_BYTE);
	x->steps_left -= steps;
	return true;
}

bool experiment_packets(struct experiment *x, const char *name, bool optional,
			bool (*take)(struct experiment *x, unsigned type, struct cursor *c))
{
	struct profile *p = x->profile;
	struct file f;
	if (!experiment_open(x, name, optional, &f))
		return !profile_failed(p);
	struct stream in = stream_create(&f, 0, f.size, x->big_endian, p->error);
	while (stream_left(&in) && !profile_failed(p)) {
		uint64_t file_off = in.at;
		struct cursor c = stream_peek(&in, PACKET_HEAD);
		unsigned size = cur_u16(&c), type = cur_u16(&c);
		if (cur_failed(&c) || size > stream_left(&in)) {
			profile_warn(p, "%s: cut short; using what is whole", f.path);
			break;
		}
		if (!size) {
			stream_skip(&in, RESUME_BYTES - in.at % RESUME_BYTES);
			continue;
		}
		c = stream_take(&in, size);
		if (!cur_bytes(&c, PACKET_HEAD) || size % 4 || !take(x, type, &c))
			file_fault(&f, file_off, p->error,
				   "a packet of type %u has the impossible size %u", type, size);
	}
	stream_destroy(&in);
	file_close(&f);
	return !profile_failed(p);
}

/* ---- Samples ---- */

uint64_t packet_field(const struct packet_layout *l, struct cursor *c, enum sample_field which,
		      uint64_t otherwise)
{
	if (!l->fields[which].size)
		return otherwise;
	cur_seek(c, l->fields[which].offset);
	return cur_word(c, l->fields[which].size);
}

struct observation experiment_observation(const struct experiment *x, const struct packet_layout *l,
					  struct cursor *c)
{
	uint64_t lwp = packet_field(l, c, FIELD_LWPID, PROF_NONE);
	uint64_t thread = packet_field(l, c, FIELD_THRID, lwp);
	struct context who = {x->pid, (x->profile->detail & DETAIL_LWPS) ? lwp : thread,
			      .cpu = packet_field(l, c, FIELD_CPUID, PROF_NONE)};
	int64_t time = (int64_t)(packet_field(l, c, FIELD_TSTAMP, x->start_ns) - x->start_ns);
	return (struct observation){who, thread, packet_field(l, c, FIELD_FRINFO, 0),
				    MIN(time, INT64_MAX - 1)};
}

static bool take_sample(struct experiment *x, unsigned type, struct cursor *c)
{
	static const char *const microstates[] = {
		"user",      "system", "trap",     "text-fault", "data-fault", "kernel-fault",
		"user-lock", "sleep",  "wait-cpu", "stopped",    "cpu",        "kernel"};
	struct profile *p = x->profile;
	if (type != x->clock.type)
		return true;
	struct observation seen = experiment_observation(x, &x->clock, c);
	struct context who = seen.who;
	uint64_t state = packet_field(&x->clock, c, FIELD_MSTATE, STATE_LINUX_CPU);
	uint64_t ticks = packet_field(&x->clock, c, FIELD_NTICK, 1), weight;
	if (cur_failed(c) || __builtin_mul_overflow(ticks, x->tick_ns, &weight))
		return false;

	stack_id stack = frames_stack(x, seen.frame, seen.thread, seen.time, &who.state);
	char both[128];
	if (x->has_microstates || state != STATE_LINUX_CPU) {
		snprintf(both, sizeof both, "%s%s%s",
			 state < COUNT_OF(microstates) ? microstates[state] : "unknown",
			 who.state ? "+" : "", who.state ? who.state : "");
		who.state = both;
	}
	bool waits = state > STATE_TRAP && state != STATE_LINUX_CPU;
	struct tally_cost what = {.cost = {weight, .samples = ticks}};
	what.tally = (uint32_t)profile_add_to(p, waits ? MEASURE_WAIT : MEASURE_MAIN, stack,
					      profile_context(p, who), what.cost);
	uint64_t time_ns = x->start_ns + (uint64_t)seen.time;
	x->end_ns = MAX(x->end_ns, time_ns + 1);
	if (waits)
		timeline_add(p, MEASURE_WAIT, what, time_ns - MIN(weight, time_ns), time_ns);
	else
		timeline_add_sample(p, what, time_ns);
	return true;
}

static bool read_samples(struct experiment *x)
{
	struct profile *p = x->profile;
	if (x->clock.file)
		return profile_measure(p, x->path, "seconds", NS_PER_SECOND, x->tick_ns,
				       "gprofng") &&
		       experiment_packets(x, x->clock.file, false, take_sample);
	if (!x->heap.file)
		profile_warn(p, "%s: it has no samples: clock profiling was off, or failed",
			     x->path);
	return p->main.unit || profile_measure(p, x->path, "seconds", NS_PER_SECOND, 0, "gprofng");
}

/* ---- Experiments ---- */

/* Raises *end_ns to the process's end. */
static bool read_process(struct profile *p, const struct reading *reading, const char *path,
			 const char *top, uint64_t *end_ns)
{
	struct experiment x = {p,
			       path,
			       top,
			       .steps_left = FIRST_STEPS,
			       .pid = PROF_NONE,
			       .reading = reading,
			       .command = ""};
	bool ok = log_read(&x) && frames_read(&x) && java_read(&x) && regions_read(&x) &&
		  read_samples(&x) && overview_read(&x) && heap_read(&x);
	profile_set_command(p, x.command);
	profile_name_process(p, x.pid,
			     base_name(profile_text(p, x.command, strcspn(x.command, " "))));
	*end_ns = MAX(*end_ns, x.end_ns);
	free_all(x.java_threads.at, x.regions.at, x.located.at, x.words.at, x.pieces.at,
		 x.frames.at, x.scratch, x.methods.at, x.heap_packets.at);
	maps_destroy(&x.java_thread_by_tid, &x.located_by_addr, &x.piece_by_id, &x.frame_by_id,
		     &x.method_by_id);
	arena_destroy(&x.arena);
	return ok;
}

static bool is_descendant(const char *path)
{
	const char *name = base_name(path);
	return (name[0] == '_' || starts_with(name, "M_r")) && ends_with(name, ".er");
}

/* A descendant that was killed as it started may have written nothing yet. */
static bool has_begun(struct profile *p, const char *path)
{
	struct stat st;
	if (stat(arena_printf(&p->arena, "%s/log.xml", path), &st) == 0 && st.st_size)
		return true;
	profile_warn(p, "%s: cut short before its log.xml; it is left out", path);
	return false;
}

bool gprofng_read(struct profile *p, const struct input *in)
{
	profile_mark(p, PROF_HAS_STACKS);
	uint64_t weight_before = p->main.weight;
	size_t length = strlen(in->path);
	while (length > 1 && in->path[length - 1] == '/')
		length--;
	const char *path = arena_text(&p->arena, in->path, length);
	struct path_list inside = {0};
	uint64_t end_ns = 0;
	bool ok = read_process(p, in->reading, path,
			       is_descendant(path) ? arena_printf(&p->arena, "%s/..", path) : path,
			       &end_ns) &&
		  list_directory(path, &inside, p->error);
	vec_each (child, inside.paths)
		if (ok && is_descendant(*child) && has_begun(p, *child))
			ok = read_process(p, in->reading, *child, path, &end_ns);
	path_list_destroy(&inside);
	timeline_cover(p, 0, end_ns, 0);
	timeline_close(p);
	profile_count_stacked(p, weight_before, 0);
	return ok;
}

bool gprofng_probe(const struct input *in)
{
	return directory_has(in->path, "log.xml");
}

bool gprofng_group_probe(const struct input *in)
{
	return memmem(in->head, sizeof in->head, GROUP_MAGIC, strlen(GROUP_MAGIC));
}

/* Text that names an experiment on each line, from the group's own directory. */
bool gprofng_group_read(struct profile *p, const struct input *in)
{
	struct stream text = stream_create(&in->file, 0, in->file.size, false, p->error);
	struct map seen = {0};
	bool ended;
	for (const char *line; (line = stream_line(&text, LIMIT_NAME_BYTES, &ended));) {
		line += strspn(line, " \t");
		int directory = line[0] == '/' ? 0 : (int)(base_name(in->path) - in->path);
		const char *path = arena_printf(&p->arena, "%.*s%s", directory, in->path, line);
		struct stat st;
		if (!*line || *line == '#')
			continue;
		if (stat(path, &st) != 0)
			error_set(p->error, STATUS_MALFORMED, "%s: it lists the experiment %s: %s",
				  in->path, path, strerror(errno));
		else if (!(*map_slot(&seen, st.st_dev, st.st_ino))++)
			gprofng_read(p, &(struct input){path, .reading = in->reading});
	}
	if (!seen.n)
		error_set(p->error, STATUS_MALFORMED, "%s: the group lists no experiment",
			  in->path);
	map_destroy(&seen);
	stream_destroy(&text);
	return !profile_failed(p);
}
