/* The perf clock's events, which the command's whole tree inherits.
 *
 * Each CPU in use has four. The first reports mappings and tasks, and has a buffer of its own, so
 * that those records depend neither on the rate nor on room for samples. The second samples, and
 * the third samples faster in its place. The fourth reports each thread's total on that CPU as the
 * thread ends. It too has its own buffer, since it is written from any CPU, and the kernel guards a
 * buffer only against writers on one. */
#ifndef RECORD_SOURCE_PERF_EVENTS_H
#define RECORD_SOURCE_PERF_EVENTS_H

#include "record/process/cpus.h"
#include "record/process/proc.h"
#include "record/record.h"
#include "record/source/perf/ring.h"

struct cpu {
	int number;
	struct ring tasks, samples;
	struct ring totals; /* none on a CPU that was added late */
	int fast_fd;        /* or -1 */
};

typedef VEC(struct cpu) cpu_list;

struct events {
	pid_t pid;
	struct perf_event_attr attr; /* of the event that samples */
	struct perf_layout layout;
	int epoll_fd;
	cpu_list cpus;
	size_t totals_per_thread;
	cpu_list others; /* of threads that were running; they write to the CPUs' buffers */
	/* the events in cpus are on prof-record itself, and only own the buffers */
	bool attached;

	cpu_mask watched;
	bool all_watched; /* no thread can get to another CPU */
	bool has_fast, is_fast;
	uint64_t shortest_period_ns;     /* that the kernel allows */
	size_t sample_bytes, task_bytes; /* of each buffer */
	bool cramped;                    /* the buffers are too small to be safe */
	bool tasks_changed;              /* events_drain has met a record of a task or a mapping */
	uint64_t overflow_ns;            /* since then, records of tasks may have been lost; or 0 */
};

/* As perf_event_open, for an event with no group. */
int open_event(struct perf_event_attr attr, pid_t tid, int cpu);
/* Opens the events for the child pid, which has not yet started; or, if running is not 0, makes
 * ready for about that many running threads. *for_memory is set if only locked memory was lacking.
 * v must be closed either way. */
bool events_open(struct events *v, const struct recipe *recipe, pid_t pid, size_t running,
		 bool *for_memory, struct error *e);
/* On failure errno says why. */
bool events_add_thread(struct events *v, pid_t tid);
void events_close(struct events *v);
/* Moves all records to the queue. */
void events_drain(struct events *v, struct perf_queue *queue);
/* Changes between the usual rate and the fast one. */
void events_hurry(struct events *v, bool fast);
/* The fast period of the threads that start from now on. */
void events_set_fast_period(struct events *v, uint64_t period_ns);
/* Watches every CPU that one of the threads may now run on. Returns whether any was new. */
bool events_follow(struct events *v, const pid_list *threads);
/* The CPU time of all threads, alive or not. */
uint64_t events_total_ns(const struct events *v);

#endif
