/* Closing the books of a recording against the kernel's accounting. */
#ifndef RECORD_BOOKS_H
#define RECORD_BOOKS_H

#include "record/source.h"

/* Adds the time that no clock saw. Returns how much of it is more than chance, and is neither the
 * kernel's nor that of lost samples: the sources are to explain that. */
uint64_t books_balance(struct scene *scene);
/* Adds the resource usage and the names of generated code, and warns of what is lacking. */
void books_close(struct scene *scene, uint64_t start_unix_ns);

#endif
