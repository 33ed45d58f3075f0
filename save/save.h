/* Saving a profile as a mon.out. */
#ifndef SAVE_SAVE_H
#define SAVE_SAVE_H

#include "core/selection.h"

/* A finished profile, as one self-contained file. With ticks, the samples of a recording that is
 * not long go in standard buffers, which other tools can read. note, unless NULL, is stored as one
 * more warning. The caller checks that the stream was written.
 *
 * The slices of a long recording are first widened, if they would outweigh the rest of the file. */
void save_monout(FILE *out, struct profile *p, bool ticks, const char *note);
/* The same for a selection, with no ticks and no note. */
void save_selection(FILE *out, const struct selection *selection);

#endif
