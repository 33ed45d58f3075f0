/* Opening and reading files that a stranger may have named, and writing files whole. */
#ifndef UTIL_FILE_H
#define UTIL_FILE_H

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "util/error.h"
#include "util/mem.h"

/* A regular file, open for reading. Files are read, not mapped, so that one that shrinks is an
 * error rather than a signal, and so that memory does not grow with their size. */
struct file {
	const char *path; /* borrowed */
	int fd;
	uint64_t size;
	struct stat stat;
	bool is_spooled;
};

/* Never opens a FIFO or a device. Fails with STATUS_CANNOT and leaves errno set. */
bool file_open(struct file *f, const char *path, struct error *e);
/* For a path that the user typed: "-" and pipes go through file_spool. */
bool file_open_stream(struct file *f, const char *path, struct error *e);
/* Puts an unnamed temporary file in the place of f, with f's bytes, unpacked if they are gzip's.
 * It does nothing the second time. */
bool file_spool(struct file *f, struct error *e);
/* Closes a descriptor unless it is -1, and makes it -1. errno stays as it was. */
void fd_close(int *fd);
/* Harmless after a failed open. */
void file_close(struct file *f);
/* Exactly n bytes. A file that ends sooner is STATUS_MALFORMED. Safe from several threads. */
bool file_read(const struct file *f, uint64_t offset, void *to, size_t n, struct error *e);
/* As file_read, into new memory, with a NUL added, after checking n against the size; or NULL. */
uint8_t *file_load(const struct file *f, uint64_t offset, uint64_t n, struct error *e);

/* The CRC-32 of the file, or of as much of it as can be read. */
uint32_t file_crc32(const struct file *f);

/* Fails with "path: offset 0x40: cause" and STATUS_MALFORMED. */
#define malformed(...) (file_fault(__VA_ARGS__), error_false())
#define file_fault(f, offset, e, format, ...)                                                      \
	error_set(e, STATUS_MALFORMED, "%s: offset 0x%" PRIx64 ": " format, (f)->path,             \
		  (uint64_t)(offset), ##__VA_ARGS__)

/* Fails with "path: what errno says" and STATUS_CANNOT, and leaves errno as it was. */
bool system_fault(const char *path, struct error *e);

/* Whether both exist and are one file or directory, however they are spelled. */
bool same_file(const char *a, const char *b);

/* What replacing a file would lose. CONTENT_NONE is for whatever is not a regular file with bytes
 * in it; one that cannot be read is CONTENT_OTHER. */
enum content { CONTENT_NONE, CONTENT_MON, CONTENT_ELF, CONTENT_OTHER };
enum content file_content(const char *path);

struct path_list {
	VEC(const char *) paths;
	struct arena arena;
};

/* Appends the entries of a directory in name order, hidden ones aside. */
bool list_directory(const char *path, struct path_list *list, struct error *e);
void path_list_destroy(struct path_list *list);
bool directory_has(const char *directory, const char *name);

/* Output that replaces its path only once it is complete. */
struct outfile {
	FILE *stream;
	const char *path; /* borrowed */
	char *target, *temporary;
	bool is_private; /* the caller may set this: only the owner can read the result */
};

/* Whether path is written where it stands: a device, a pipe, or a file that this process has open
 * as /dev/stdout has, or for appending. */
bool outfile_is_stream(const char *path);
/* A NULL path is stdout. */
bool outfile_open(struct outfile *o, const char *path, struct error *e);
/* As outfile_open, for a path that is known not to be a stream. */
bool outfile_replace(struct outfile *o, const char *path, struct error *e);
/* Checks that everything was written, and puts the file in place. Closes o either way. */
bool outfile_commit(struct outfile *o, struct error *e);
void outfile_discard(struct outfile *o);

#endif
