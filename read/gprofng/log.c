/* log.xml: the process, the layout of its sample packets, and what became of it. */
#include "read/gprofng/experiment.h"
#include "util/text.h"

enum { FIRST_VERSION = 12, OLD_SAMPLE_TYPE = 1, MAX_TICK_US = 1000000000 };

struct log {
	struct experiment *x;
	uint64_t version;
	struct packet_layout *layout; /* that is being declared, or NULL */
	bool in_command, in_message, ended;
};

static void take_field(struct packet_layout *l, const char **a)
{
	static const char *const names[FIELDS] = {"LWPID",  "THRID",  "CPUID",  "TSTAMP",
						  "FRINFO", "MSTATE", "NTICK",  "HTYPE",
						  "HSIZE",  "HVADDR", "HOVADDR"};
	for (size_t i = 0; i < FIELDS; i++) {
		if (strcmp(xml_text(a, "name"), names[i]) != 0)
			continue;
		const char *type = xml_text(a, "type");
		l->fields[i].offset = (uint32_t)xml_number(a, "offset", 10);
		l->fields[i].size = ends_with(type, "INT64") ? 8 : ends_with(type, "INT32") ? 4 : 0;
	}
}

/* These times are absolute. */
static void take_java_thread(struct experiment *x, bool starts, const char **a)
{
	uint64_t tid = xml_number(a, "tid", 10);
	int64_t time = xml_time_ns(a) - (int64_t)x->start_ns;
	uint32_t *newest = map_slot(&x->java_thread_by_tid, tid, 0);
	if (starts) {
		vec_push(x->java_threads,
			 (struct java_thread){{time, INT64_MAX},
					      !strcmp(xml_text(a, "grpname"), "system"),
					      *newest});
		*newest = (uint32_t)x->java_threads.n;
	} else if (*newest) {
		x->java_threads.at[*newest - 1].life.until = time;
	}
}

static void take_event(struct log *log, const char **a)
{
	const char *kind = xml_text(a, "kind");
	log->in_message = strcmp(kind, "cwarn") == 0 || strcmp(kind, "cerror") == 0;
	log->ended |= strcmp(kind, "exit") == 0 || strcmp(kind, "exec_start") == 0;
	if (strcmp(kind, "run") == 0)
		log->x->start_ns = (uint64_t)xml_time_ns(a);
	else if (starts_with(kind, "jthread_"))
		take_java_thread(log->x, strcmp(kind, "jthread_start") == 0, a);
}

static void take_profile(struct log *log, const char **a)
{
	struct experiment *x = log->x;
	x->is_java |= strcmp(xml_text(a, "name"), "jprofile") == 0;
	log->layout = strcmp(xml_text(a, "name"), "profile") == 0     ? &x->clock
		      : strcmp(xml_text(a, "name"), "heaptrace") == 0 ? &x->heap
								      : NULL;
	if (log->layout != &x->clock)
		return;
	x->tick_ns = MIN(xml_number(a, "ptimer", 10), MAX_TICK_US) * 1000;
	x->has_microstates = xml_number(a, "numstates", 10) > 1;
	x->clock.file = "profile";
}

static void on_start(void *user, const char *element, const char **a)
{
	struct log *log = user;
	struct experiment *x = log->x;
	log->in_command = strcmp(element, "process") == 0 && !*a;
	if (strcmp(element, "experiment") == 0)
		log->version = xml_number(a, "version", 10);
	else if (strcmp(element, "process") == 0 && *xml_text(a, "pid"))
		x->pid = xml_number(a, "pid", 10);
	else if (strcmp(element, "process") == 0 && *xml_text(a, "wsize"))
		x->word = xml_number(a, "wsize", 10) == 32 ? 4 : 8;
	else if (strcmp(element, "system") == 0)
		x->big_endian = starts_with(xml_text(a, "arch"), "sun4") ||
				starts_with(xml_text(a, "arch"), "sparc");
	else if (strcmp(element, "event") == 0)
		take_event(log, a);
	else if (strcmp(element, "profile") == 0)
		take_profile(log, a);
	else if (log->layout && strcmp(element, "profdata") == 0)
		log->layout->file = arena_string(&x->arena, base_name(xml_text(a, "fname")));
	else if (log->layout && strcmp(element, "profpckt") == 0)
		log->layout->type = xml_number(a, "kind", 10);
	else if (log->layout && strcmp(element, "field") == 0)
		take_field(log->layout, a);
}

static void on_end(void *user, const char *element, const char *text)
{
	struct log *log = user;
	struct experiment *x = log->x;
	if (log->in_command)
		x->command = input_command(x->profile, x->reading, text);
	else if (log->in_message)
		profile_warn(x->profile, "%s: the collector said: %s", x->path, text);
	if (strcmp(element, "profile") == 0)
		log->layout = NULL;
	log->in_command = log->in_message = false;
}

bool log_read(struct experiment *x)
{
	struct profile *p = x->profile;
	struct log log = {.x = x};
	if (!xml_read(x, "log.xml", &(struct xml_reader){&log, on_start, on_end}))
		return false;
	const char *fault = NULL;
	if (!log.version || !x->word)
		fault = "it gives no version or no word size";
	else if (log.version < FIRST_VERSION)
		fault = "experiments older than version 12 are not supported";
	else if (x->clock.file && x->clock.type == OLD_SAMPLE_TYPE)
		fault = "the old clock packets of type 1 are not supported";
	else if (x->clock.file &&
		 (!x->tick_ns || !x->clock.type || !x->clock.fields[FIELD_FRINFO].size))
		fault = "its clock profile has no tick, packet type or FRINFO field";
	if (fault)
		return fail(p->error, STATUS_MALFORMED, "%s/log.xml: %s", x->path, fault);
	if (!log.ended)
		profile_warn(
			p,
			"%s: the process did not end in good order, so the experiment may be cut short",
			x->path);
	/* The first process of an experiment begins its time. */
	if (!p->timeline.is_open &&
	    (x->clock.fields[FIELD_TSTAMP].size || x->heap.fields[FIELD_TSTAMP].size))
		timeline_open(p, x->start_ns, false);
	return true;
}
