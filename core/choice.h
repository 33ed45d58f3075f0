/* Choosing the part of a profile that is to be reported: which time, of which tasks. */
#ifndef CORE_CHOICE_H
#define CORE_CHOICE_H

#include <regex.h>

#include "core/profile.h"

enum { CHOSEN_THREADS, CHOSEN_PROCESSES, SHUNNED_THREADS, SHUNNED_PROCESSES, TASK_PATTERNS };

struct task_pattern {
	const char *text; /* ids with commas between; or that of names. NULL if none was given */
	regex_t *names;
};

struct choice {
	enum time time;
	struct task_pattern tasks[TASK_PATTERNS];
};

bool choice_needs_tasks(const struct choice *c);
/* Drops the rest of a finished profile. Fails if it lacks what was chosen. */
bool profile_choose(struct profile *p, const struct choice *c);

#endif
