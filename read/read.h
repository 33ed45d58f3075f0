/* The input formats, and loading any of them into a profile. */
#ifndef READ_READ_H
#define READ_READ_H

#include "profv.h"
#include "util/cursor.h"

/* One profile named on the command line: a file or a directory. */
struct input {
	const char *path;
	bool is_directory;
	struct file file;  /* open, unless a directory */
	uint8_t head[128]; /* its first bytes, padded with zeros */
};

/* A reader is a pair of functions and a row in the table of read/load.c.
 * probe says, quickly, whether the input is in the format. read adds it to the profile, which may
 * already hold other inputs; on failure it fills in p->error. */
struct format {
	const char *name;        /* for --input-format */
	const char *description; /* NULL for another form of the format before it */
	bool directory;          /* it is offered only directories, or only files */
	bool (*probe)(const struct input *in, const struct settings *s);
	bool (*read)(struct profile *p, const struct input *in);
};

/* profv.c */
bool versioned_probe(const struct input *in, const struct settings *s);
bool versioned_read(struct profile *p, const struct input *in);
bool versioned_is_extended(const struct input *in);

/* read/oldstyle.c */
bool oldstyle_probe(const struct input *in, const struct settings *s);
bool oldstyle_read(struct profile *p, const struct input *in);

/* read/gmon.c */
bool gmon_probe(const struct input *in, const struct settings *s);
bool old_gmon_probe(const struct input *in, const struct settings *s);
bool gmon_read(struct profile *p, const struct input *in);

/* read/gprofng/ */
bool gprofng_probe(const struct input *in, const struct settings *s);
bool gprofng_read(struct profile *p, const struct input *in);
bool gprofng_group_probe(const struct input *in, const struct settings *s);
bool gprofng_group_read(struct profile *p, const struct input *in);

/* read/qtrace/ */
bool qtrace_probe(const struct input *in, const struct settings *s);
bool qtrace_read(struct profile *p, const struct input *in);

/* read/perf/ */
bool perf_probe(const struct input *in, const struct settings *s);
bool perf_read(struct profile *p, const struct input *in);
bool perf_directory_probe(const struct input *in, const struct settings *s);
bool perf_directory_read(struct profile *p, const struct input *in);

/* Only what the user typed may be a pipe. file_close(&in->file) is due either way. */
bool input_open(struct input *in, const char *path, bool typed, struct error *e);

/* The sum of n profiles, finished, or NULL. A directory that is no profile stands for the
 * profiles in it. The result borrows s and e. */
struct profile *profile_load(const char *const *paths, size_t n, const struct settings *s,
			     struct error *e);

/* Whether path, a file or directory, is itself in a format that has a magic number. */
bool is_profile(const char *path);

#endif
