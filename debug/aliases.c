/* Telling two names of one function from two functions that the linker folded into one. A symbol
 * table does not say which it is, so this goes by how aliases are usually made and named. */
#include "debug/aliases.h"

#include <string.h>

#include "util/text.h"

bool are_forms_of_one(const char *a, const char *b)
{
	size_t length = strcspn(a, ".@"), differences = 0, at = 0;
	if (length != strcspn(b, ".@"))
		return false;
	for (size_t i = 0; i < length; i++)
		if (a[i] != b[i] && !differences++)
			at = i;
	return !differences ||
	       (differences == 1 && at > 1 && starts_with(a, "_Z") && strchr("CDI", a[at - 1]) &&
		strchr("012345", a[at]) && strchr("012345", b[at]));
}

static bool is_mangled(const char *name)
{
	return starts_with(name, "_Z") || starts_with(name, "_R");
}

enum kinship kinship_of(struct alias a, struct alias b)
{
	if (a.is_odd || b.is_odd || a.size != b.size || are_forms_of_one(a.name, b.name))
		return ALIAS;
	if (is_mangled(a.name) && is_mangled(b.name))
		return FOLDED;
	/* A C library's aliases are weak, or in the names that are kept for it. */
	bool reserved = (a.name[0] == '_' && !is_mangled(a.name)) ||
			(b.name[0] == '_' && !is_mangled(b.name));
	if (reserved || (a.is_weak && !is_mangled(a.name)) || (b.is_weak && !is_mangled(b.name)))
		return ALIAS;
	return is_mangled(b.name) ? FOLDED : MAYBE_FOLDED;
}
