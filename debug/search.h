/* Finding the files that name a module's addresses: its own, and its debug file. */
#ifndef DEBUG_SEARCH_H
#define DEBUG_SEARCH_H

#include "debug/identity.h"
#include "util/warnings.h"

struct elffile;

/* Where the user said that files are. Strings are borrowed, or NULL. */
struct places {
	const char *program, *sysroot;
	string_list debug_dirs;
	bool offline; /* never ask debuginfod */
};

/* The program of a profile that names none. */
static inline const char *places_program(const struct places *places)
{
	return places->program ? places->program : "a.out";
}

/* A file that a profile speaks of. */
struct sought {
	const char *path;
	const struct identity *expected; /* a file that differs is never used */
	const char *copies[2];           /* where else it may be: tried before path, and after it */
	bool is_program;
	bool has_names; /* the profile has stored them, so a missing file is no loss */
};

/* Returns the path of s's file and fills in its layout, in the arena; or NULL, with a warning. */
const char *search_file(const struct places *places, const struct sought *s, struct layout *layout,
			struct arena *arena, struct warnings *w);
/* Opens the separate debug file for the build id of s. Its own file, if it was found, is at found
 * and open as main. */
bool search_debug_file(const struct places *places, const struct sought *s, const char *found,
		       const struct elffile *main, struct elffile *f, struct warnings *w);
/* Opens the supplementary file in which dwz has put what several debug files share. */
bool search_supplement_file(const struct places *places, const char *path,
			    const struct identity *id, struct elffile *f, struct warnings *w);
/* Sets the environment's limits on waiting for debuginfod, as a search would. Call it before
 * searching in several threads, which must not change the environment. */
void search_limit_waits(void);

#endif
