/* The lines of a summary, for summary.c and usage.c. */
#ifndef WRITE_SUMMARY_H
#define WRITE_SUMMARY_H

#include "write/write.h"

int summary_indent(const struct report *r);
void summary_count(FILE *out, const struct report *r, const char *label, uint64_t value);
void summary_real(FILE *out, const struct report *r, const char *label, double value);
void write_brief_usage(FILE *out, const struct report *r);

#endif
