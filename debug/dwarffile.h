/* Opening a file's DWARF, in the forms that libdw needs help with. */
#ifndef DEBUG_DWARFFILE_H
#define DEBUG_DWARFFILE_H

#include <elfutils/libdw.h>

#include "debug/elffile.h"
#include "debug/search.h"

struct dwarffile {
	Dwarf *dwarf; /* NULL if there is none */
	Dwarf *supplement;
	struct elffile supplement_file; /* what dwz moved out of it */
	struct arena arena;
	const char *trouble; /* why some or all of it cannot be read; or NULL */
};

/* f must outlive d, and is of no other use afterwards. d must be closed either way. */
void dwarffile_open(struct dwarffile *d, const struct elffile *f, const struct places *places,
		    struct warnings *w);
void dwarffile_close(struct dwarffile *d);
/* The unit that has a unit's functions: with split DWARF, one in another file. */
Dwarf_Die dwarffile_full_unit(struct dwarffile *d, Dwarf_Die *unit);

#endif
