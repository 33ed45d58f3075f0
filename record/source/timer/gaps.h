/* Finding out why the timer clock missed some time. */
#ifndef RECORD_SOURCE_TIMER_GAPS_H
#define RECORD_SOURCE_TIMER_GAPS_H

#include "record/channel/channel.h"

/* A zeroed one has found nothing. */
struct timer_gaps {
	uint64_t in_handlers_ns; /* used while the timer's signal was blocked */
	uint64_t look_at_ns;
	struct strings programs; /* that were seen running */
	bool can_interrupt;      /* the signal may end a blocking call on this kernel */
};

/* Now and then, notes which programs the target is running. */
void timer_gaps_look(struct timer_gaps *g, const struct channel *c);
void timer_gaps_explain(const struct timer_gaps *g, const struct channel *c, uint64_t missing_ns);
void timer_gaps_destroy(struct timer_gaps *g);

#endif
