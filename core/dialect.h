/* The sets of report rules, each as what it decides. doc/prof.1 states them for users. */
#ifndef CORE_DIALECT_H
#define CORE_DIALECT_H

#include "profv.h"

enum layout_style {
	STYLE_OWN,     /* columns widen, and names are escaped */
	STYLE_SOLARIS, /* fixed widths, raw names */
	STYLE_OLD, /* the same for old-style files: synonyms share a row; the summary is on stderr
		    */
};

struct dialect {
	const char *name;     /* as --rules has it */
	enum rules namelists; /* of every module whose reader chooses no others */
	enum layout_style style;
	bool extensions;    /* a mon.out's are read, and what they tell is reported */
	bool statics;       /* are listed without -g */
	bool unnamed_rows;  /* what no symbol covers has a row, and so a module needs no symbols */
	bool needs_symbols; /* a program without any is refused */
	bool zero_calls;    /* a function with no arc has 0 calls, not unknown ones */
	bool only_cxx;      /* is demangled */
};

extern const struct dialect native_dialect, classic_dialect, old_dialect;

#endif
