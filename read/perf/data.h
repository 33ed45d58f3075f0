/* What a perf.data says about itself: its events, its machine and its files' builds.
 * The layout is specified in Linux's perf.data-file-format.txt. */
#ifndef READ_PERF_DATA_H
#define READ_PERF_DATA_H

#include "core/events.h"
#include "perf/perf.h"

enum { RECORD_DEFERRED_CHAIN = 22 };

/* The records that perf itself adds. */
enum {
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
};

struct perf_event {
	struct perf_layout layout;
	const char *name;
	const char *plain_name; /* without its kind of core */
	/* Among the file's events in the profile, from 1: this one, and its sum over the kinds of
	 * core. 0 if there is none. */
	uint32_t own, whole;
	uint64_t period; /* of a sample that does not say; 0 if that is not known */
	uint64_t max_chain;
	uint64_t hybrid_config; /* on one kind of core of several, 1 + what it counts; or 0 */
	bool is_clock, is_dummy, is_inherited, monotonic;
};

struct perf_header {
	struct perf_tasks *tasks;
	const struct file *file;
	bool big_endian, keep_command;
	bool cut; /* the writer did not finish */
	uint64_t data_off, data_end;
	uint64_t start_unix_ns; /* or 0 */
	VEC(struct perf_event) events;
	struct map by_id; /* 1 + index */
};

/* Reads all that lies outside the records. Fails with the profile's error. */
bool perf_header_read(struct perf_header *h);
/* In pipe mode the same things come as records. Ignores other types. */
bool perf_header_follow(struct perf_header *h, const struct perf_record *r, uint64_t file_off);
void perf_header_destroy(struct perf_header *h);

/* ---- deferred.c ---- */

struct perf_deferred {
	struct perf_tasks *tasks;
	VEC(struct held_sample) held;
};

/* False if the sample's chain is whole, so that it can be charged at once. Otherwise it is
 * charged later, to the event that is now in use. */
bool perf_deferred_hold(struct perf_deferred *d, const struct perf_sample *s, uint64_t weight);
/* Charges the held samples whose user stack is in r. False if r is too short. */
bool perf_deferred_take(struct perf_deferred *d, const struct perf_record *r);
/* Charges the rest as they are, and frees them. */
void perf_deferred_finish(struct perf_deferred *d);

#endif
