/* A bounded list of warnings. */
#include "util/warnings.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/error.h"

enum { MAX_WARNINGS = 50 };

void warnings_add(struct warnings *w, const char *format, ...)
{
	if (w->n > MAX_WARNINGS)
		return;
	char text[2048] = "further warnings are left out";
	va_list args;
	va_start(args, format);
	if (w->n < MAX_WARNINGS)
		vsnprintf(text, sizeof text, format, args);
	va_end(args);
	strings_add(&w->texts, text);
	w->at = w->texts.all.at;
	w->n = w->texts.all.n;
}

void warnings_say(const struct warnings *w)
{
	vec_each (warning, *w)
		say("warning: %s", *warning);
}

void warnings_destroy(struct warnings *w)
{
	strings_destroy(&w->texts);
	*w = (struct warnings){0};
}
