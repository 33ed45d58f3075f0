/* The perf clock's events, which the command's whole tree inherits.
 *
 * Each CPU in use has one event for the records of mappings and tasks, with a buffer of its own, so
 * that they depend neither on the rate nor on room for samples; one that samples;
 * one that samples faster in its place; and one that reports each thread's total there as it ends.
 * That one too has its own buffer: it is written from any CPU, and the kernel guards a buffer only
 * against writers on one. */
#ifndef RECORD_PERF_EVENTS_H
#define RECORD_PERF_EVENTS_H

#include <sched.h>
#include <sys/resource.h>

#include "record/cpus.h"
#include "record/perf/ring.h"
#include "record/proc.h"
#include "record/record.h"

struct cpu {
	int number;
	struct ring tasks, samples;
	struct ring totals; /* none on a CPU that was added late */
	int fast_fd;        /* or -1 */
};

struct events {
	pid_t pid;
	struct perf_event_attr attr; /* of a sampler */
	struct perf_layout layout;
	int epoll_fd;
	VEC(struct cpu) cpus;
	size_t totals_per_thread;
	struct rlimit
		file_limit; /* as it was: many CPUs need more, and the next command must not */
	VEC(int) others;    /* events opened later, which write to the CPUs' buffers */

	cpu_mask watched;
	bool all_watched; /* no thread can get to another CPU */
	bool has_fast, is_fast;
	size_t sample_bytes, task_bytes; /* of each buffer */
	bool cramped;                    /* they are too small to be safe */
	uint64_t overflow_ns;            /* since then, records of tasks may have been lost; or 0 */
};

/* For a child that has not yet started. *for_memory is set if only locked memory was lacking.
 * v must be closed either way. */
bool events_open(struct events *v, const struct recipe *recipe, pid_t pid, bool *for_memory,
		 struct error *e);
void events_close(struct events *v);
/* Moves all records to the queue. */
void events_drain(struct events *v, struct perf_queue *queue);
/* Changes between the usual rate and the fast one. */
void events_hurry(struct events *v, bool fast);
/* The fast period of the threads that start from now on. */
void events_set_fast_period(struct events *v, uint64_t period_ns);
/* Watches every CPU that one of the threads may now run on. Returns how many were new. */
size_t events_follow(struct events *v, const pid_list *threads);
/* The CPU time of all threads, alive or not. */
uint64_t events_total_ns(const struct events *v);

#endif
