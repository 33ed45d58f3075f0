/* A selection: the part of a finished profile that is reported or saved. Selecting leaves the
 * profile as it is, so one profile can have any number of selections. */
#ifndef CORE_SELECTION_H
#define CORE_SELECTION_H

#include <regex.h>

#include "core/profile.h"

/* What --time says. TIME_ANY is wall time if there are waits, and otherwise CPU time. */
enum time { TIME_DEFAULT, TIME_CPU, TIME_WAIT, TIME_WALL, TIME_ELAPSED, TIME_ANY };

enum { CHOSEN_THREADS, CHOSEN_PROCESSES, SHUNNED_THREADS, SHUNNED_PROCESSES, TASK_PATTERNS };

struct task_pattern {
	const char *text; /* as the user gave it, or NULL */
	regex_t *names;   /* NULL if the text is a list of ids with commas between */
};

/* What the user asked to select. */
struct choice {
	enum measure_id measure; /* is shown, unless time asks for waiting or wall time */
	enum time time;
	const char *event; /* of a perf.data or callgrind file; NULL for the default */
	struct task_pattern tasks[TASK_PATTERNS];
	uint64_t from_ns, to_ns; /* 0 for the start, and for the end */
	bool has_from;           /* from_ns was given, if only as 0 */
	bool folds_idle;         /* under TIME_WAIT, the idle threads get one row */
};

/* Some neighbouring slices of the profile's timeline. */
struct stretch {
	size_t first, end;
	uint64_t from_ns, to_ns;
	uint64_t recorded_ns, busy_ns; /* as the slices have them */
};

/* Completes "the profile has no". */
#define LACKS_SLICES                                                                               \
	"slices of time; those come with new recordings, perf.data and gprofng experiments"

/* A list that selecting leaves whole is the profile's own, not a copy. */
struct selection {
	const struct profile *profile; /* if that has events, the one in event */
	struct chosen_event *event;
	/* Each measure, of the chosen tasks. One that --time rules out is empty. */
	struct measure measures[MEASURES];
	struct measure shown;     /* one of the measures, or for wall time the sum of two */
	enum measure_id shown_id; /* which one; for wall time, the waits */
	enum time time;  /* which time is shown; TIME_DEFAULT if it is some other measure */
	uint64_t waited; /* by the chosen tasks, whatever --time says */
	arc_list arcs;
	bool *chosen;           /* by context; NULL if all are */
	struct stretch stretch; /* the one that was really used; zeros if there are no slices */
	bool is_cut;            /* by --from or --to, so that no calls are known */
	/* By context: its thread did nothing but wait. NULL unless the profile has waits, and was
	 * loaded with DETAIL_SLICES and DETAIL_TASKS. */
	bool *idle;
	size_t idle_threads;
	bool idle_folded; /* shown has their waits at MARKER_IDLE_THREADS */
	uint64_t flags;   /* the profile's, with PROF_IS_PART, and PROF_HAS_STACKS for the heap */
	struct warnings warnings; /* the profile's, and those about the selection */
};

bool choice_needs_tasks(const struct choice *c);

static inline bool choice_is_cut(const struct choice *c)
{
	return c->has_from || c->to_ns;
}

/* The DETAIL_* that a profile must be loaded with for c. */
unsigned choice_detail(const struct choice *c);
/* Adds the row that c needs, if any, to a profile that is not yet finished. */
void choice_prepare(const struct choice *c, struct profile *p);
/* Borrows p. NULL if the profile lacks what was chosen, or cannot give the event. The default
 * choice never fails for a profile without events. */
struct selection *selection_create(const struct profile *p, const struct choice *c,
				   struct error *e);
void selection_destroy(struct selection *s);
/* In a sum of inputs with and without stacks, how much of m has none. m is one of s's measures. */
uint64_t selection_stackless(const struct selection *s, const struct measure *m);
/* Adds a warning if some of what is shown comes from inputs without stacks. */
void selection_check_stacks(struct selection *s);

static inline bool selection_has(const struct selection *s, context_id context)
{
	return !s->chosen || s->chosen[context];
}

/* ---- Slices of time ---- */

/* The slices from first up to end. */
struct stretch stretch_of(const struct timeline *t, size_t first, size_t end);

static inline uint64_t stretch_idle_ns(const struct stretch *s)
{
	return s->recorded_ns - MIN(s->busy_ns, s->recorded_ns);
}

/* Makes *list the chosen tasks' costs in one slice, whatever --time says. The tallies are those of
 * the profile's measure. elapsed is for the main measure, and gives elapsed time. */
void selection_read_slice(const struct selection *s, size_t slice, enum measure_id id, bool elapsed,
			  cost_list *list);
/* Adds a warning if some inputs have slices and others have none. */
void selection_check_slices(struct selection *s);

#endif
