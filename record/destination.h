/* Where a session's profile goes: as it grows, and at the end. */
#ifndef RECORD_DESTINATION_H
#define RECORD_DESTINATION_H

#include "core/profile.h"
#include "record/signals.h"

struct destination {
	const char *path; /* borrowed */
	char *partial;    /* where the profile so far is kept, or NULL */
	bool has_partial, warned;
};

/* Fails if the profile could not be written there: better now than after an hour's run. */
bool destination_prepare(struct destination *d, const char *path, struct error *e);
void destination_destroy(struct destination *d);
/* The run has begun, so what an earlier one left unfinished must not pass for it. */
void destination_begin(struct destination *d);
/* A whole profile, so that nothing special is needed to read it if prof-record is killed. */
void destination_save_partial(struct destination *d, struct profile *p);
/* If that fails, it says why, and where else the profile is. */
bool destination_save(struct destination *d, struct profile *p, const struct signals *s);

#endif
