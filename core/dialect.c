/* The one place where the native and the two Solaris sets of rules differ. */
#include "core/dialect.h"

const struct dialect native_dialect = {
	"native",           RULES_NATIVE,    STYLE_OWN,
	.extensions = true, .statics = true, .unnamed_rows = true,
};

const struct dialect classic_dialect = {
	"classic",          RULES_CLASSIC,    STYLE_SOLARIS, .needs_symbols = true,
	.zero_calls = true, .only_cxx = true,
};

const struct dialect old_dialect = {"classic", RULES_OLD, STYLE_OLD, .only_cxx = true};
