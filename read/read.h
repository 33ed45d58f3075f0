/* The input formats, and loading any of them into a profile. */
#ifndef READ_READ_H
#define READ_READ_H

#include "core/selection.h"
#include "util/cursor.h"

/* What the user said about reading the inputs. Strings are borrowed, or NULL. */
struct reading {
	const char *kernel, *input_format;
	string_list jit_files;
	enum { WANT_USUAL, WANT_CLASSIC, WANT_NATIVE } rules; /* as --rules has it */
	bool needs_native;                                    /* for what the user asked to see */
	bool keep_arguments; /* of a command line that its recorder stored unasked */
	bool strict;         /* refuse an option that no input has a use for */
	bool methods;        /* the method view of a trace */
	double mhz;          /* of a traced CPU; 0 for the default */
	struct choice choice;
};

/* One profile named on the command line: a file or a directory. */
struct input {
	const char *path;
	const struct reading *reading;
	const char *program; /* for formats that name none */
	bool is_directory;
	struct file file;  /* open, unless a directory */
	uint8_t head[128]; /* its first bytes, padded with zeros */
};

/* The options that only some formats have a use for. */
enum { USES_EVENT = 1, USES_KERNEL = 2, USES_TRACE = 4 };

/* A reader is a pair of functions and a row in the table of read/load.c.
 * probe says, quickly, whether the input is in the format. read adds it to the profile, which may
 * already hold other inputs; on failure it fills in p->error. */
struct format {
	const char *name;        /* for --input-format */
	const char *description; /* NULL for another form of the format before it */
	bool directory;          /* it is offered only directories, or only files */
	bool (*probe)(const struct input *in);
	bool (*read)(struct profile *p, const struct input *in);
	unsigned uses; /* USES_* */
};

/* profv.c */
bool versioned_probe(const struct input *in);
bool versioned_read(struct profile *p, const struct input *in);
bool versioned_is_extended(const struct input *in);
/* The Unix time at which it began, in ns, if it is a period of --every; or 0. */
uint64_t versioned_period_start(const struct input *in);

/* read/solaris/oldstyle.c */
bool oldstyle_probe(const struct input *in);
bool oldstyle_read(struct profile *p, const struct input *in);

/* read/gmon.c */
bool gmon_probe(const struct input *in);
bool old_gmon_probe(const struct input *in);
bool gmon_read(struct profile *p, const struct input *in);

/* read/gprofng/ */
bool gprofng_probe(const struct input *in);
bool gprofng_read(struct profile *p, const struct input *in);
bool gprofng_group_probe(const struct input *in);
bool gprofng_group_read(struct profile *p, const struct input *in);

/* read/qtrace/ */
bool qtrace_probe(const struct input *in);
bool qtrace_read(struct profile *p, const struct input *in);

/* read/callgrind/ */
bool callgrind_probe(const struct input *in);
bool callgrind_read(struct profile *p, const struct input *in);

/* read/perf/ */
bool perf_probe(const struct input *in);
bool perf_read(struct profile *p, const struct input *in);
bool perf_directory_probe(const struct input *in);
bool perf_directory_read(struct profile *p, const struct input *in);

/* Opens in->path. Only what the user typed may be a pipe. file_close(&in->file) is due either way.
 */
bool input_open(struct input *in, bool typed, struct error *e);

/* Opens one of the files of a profile that is a directory. An absent file is damage, unless it is
 * optional: then the result is false, and e is left as it was. */
bool input_open_part(struct file *f, const char *path, bool optional, struct error *e);

/* A command line as the profile may keep it: unless the user asked, without the arguments, which
 * can be secrets. It lasts as long as p. */
const char *input_command(struct profile *p, const struct reading *reading, const char *line);

/* The sum of n profiles, finished, or NULL. A directory that is no profile stands for the
 * profiles in it. The result borrows places and e. */
struct profile *profile_load(const char *const *paths, size_t n, const struct places *places,
			     const struct reading *reading, unsigned detail, struct error *e);

/* Whether path, a file or directory, is itself in a format that has a magic number. */
bool is_profile(const char *path);
/* The same, but not for an export of ours, which can be made again. */
bool is_recording(const char *path);

#endif
