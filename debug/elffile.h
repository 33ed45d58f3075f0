/* ELF files through libelf: the one place that opens them. */
#ifndef DEBUG_ELFFILE_H
#define DEBUG_ELFFILE_H

#include <gelf.h>

#include "debug/identity.h"
#include "util/file.h"

struct elffile {
	Elf *elf; /* NULL when closed */
	GElf_Ehdr header;
	struct file file;
	void *image; /* owned bytes, for a file that lives in memory */
};

/* STATUS_CANNOT if it cannot be opened; STATUS_BAD_PROGRAM if it is not ELF.
 * VDSO_PATH opens this process's own vDSO. */
bool elffile_open(struct elffile *f, const char *path, struct error *e);
/* As elffile_open, but fails with STATUS_BAD_PROGRAM unless the file is the expected build. */
bool elffile_open_build(struct elffile *f, const char *path, const struct identity *expected,
			struct error *e);
/* Harmless if f is zeroed or already closed. */
void elffile_close(struct elffile *f);
/* Closes only the descriptor. Data that libelf has already read stays valid. */
void elffile_close_fd(struct elffile *f);

void elffile_identity(const struct elffile *f, struct identity *id);
void elffile_layout(const struct elffile *f, struct layout *l, struct arena *arena);
/* The bytes at a link-time address, which last as long as f; or NULL. */
const uint8_t *elffile_code(const struct elffile *f, const struct layout *l, uint64_t addr,
			    size_t size);
/* The first section with this name or type, or NULL. */
Elf_Scn *elffile_section(const struct elffile *f, const char *name, GElf_Shdr *header);
Elf_Scn *elffile_section_of_type(const struct elffile *f, unsigned type, GElf_Shdr *header);
/* A copy of a section of strings, which ends with a NUL that size does not count. */
struct string_table {
	const char *text; /* NULL if the section cannot be read */
	size_t size, section;
};

struct string_table elffile_strings(const struct elffile *f, size_t section, struct arena *arena);
bool elffile_symbol_value(const struct elffile *f, const char *name, uint64_t *value);
/* The value of a dynamic symbol that f defines; or 0. */
uint64_t elffile_export(const struct elffile *f, const char *name);
/* Whether f imports a versioned symbol with one of the names. The list ends with NULL. */
bool elffile_imports_versioned(const struct elffile *f, const char *const *names);
/* The first of n names that f defines, or imports and cannot do without; or NULL. */
const char *elffile_first_used(const struct elffile *f, const char *const *names, size_t n);
/* The loader that a program names; NULL if it is static. */
const char *elffile_interpreter(const struct elffile *f);

/* The MiniDebugInfo inside main. */
bool elffile_open_minidebug(const struct elffile *main, struct elffile *f);

#endif
