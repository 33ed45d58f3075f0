/* The names that a view shows, and finding a function by any form of its name. */
#include <ctype.h>

#include "report/names.h"
#include "report/steps.h"
#include "util/text.h"

enum { MAX_COMPARED = 64, MAX_SUGGESTED = 5 };

static int compare_names(const void *left, const void *right)
{
	const struct profrec *a = *(struct profrec *const *)left,
			     *b = *(struct profrec *const *)right;
	return strcmp(a->name, b->name);
}

/* Overloads and instances of a template get numbers, in the order of their full names. */
static void shorten(struct report *r)
{
	size_t n = r->functions.n;
	struct profrec **order = mem_zero(n, sizeof(struct profrec *));
	for (size_t i = 0; i < n; i++)
		order[i] = &r->functions.at[i];
	qsort(order, n, sizeof(struct profrec *), compare_names);
	struct strings names = {0};
	uint32_t *number = mem_zero(n, sizeof *number), *place = mem_zero(n, sizeof *place),
		 *sharing = mem_zero(n, sizeof *sharing);
	for (size_t i = 0; i < n; i++) {
		number[i] = strings_number(&names, short_name(&r->arena, order[i]->name));
		sharing[number[i]] += !i || strcmp(order[i]->name, order[i - 1]->name) != 0;
		place[i] = sharing[number[i]];
	}
	for (size_t i = 0; i < n; i++) {
		const char *name = names.all.at[number[i]];
		order[i]->name = sharing[number[i]] > 1
					 ? arena_printf(&r->arena, "%s #%u", name, place[i])
					 : arena_string(&r->arena, name);
	}
	free_all(sharing, place, number, order);
	strings_destroy(&names);
}

void name_functions(struct report *r)
{
	if (view_has(r->view, OPT_SHORT_NAMES))
		shorten(r);
	else if (view_has(r->view, OPT_DEMANGLE))
		vec_each (f, r->functions)
			f->name = demangle(&r->arena, f->name, r->profile->dialect->only_cxx);
}

/* The path in a name that Python gave, "py::NAME:PATH"; NULL for any other name. */
static const char *python_path(const char *name)
{
	const char *colon = starts_with(name, "py::") ? strchr(name + strlen("py::"), ':') : NULL;
	return colon ? colon + 1 : NULL;
}

/* The brief name; for one of Python's, "py::NAME:PATH", without the path. */
static const char *own_name(struct arena *arena, const char *name)
{
	const char *path = python_path(name);
	return path ? arena_text(arena, name, (size_t)(path - 1 - name)) : brief_name(arena, name);
}

/* Whether word, which starts with "::", is all of name or its inner scopes. */
static bool ends_name(const char *name, const char *word)
{
	return ends_with(name, word) || strcmp(name, word + 2) == 0;
}

static bool name_is(struct arena *arena, const char *name, const char *word)
{
	if (strcmp(name, word) == 0)
		return true;
	if (starts_with(word, "::")) {
		const char *own = own_name(arena, name), *path = python_path(name);
		return ends_name(own, word) ||
		       (path &&
			ends_name(arena_printf(arena, "%s:%s", own, base_name(path)), word));
	}
	const char *plain = demangle(arena, name, false);
	size_t length = strlen(word);
	return (starts_with(plain, word) && (plain[length] == '\0' || plain[length] == '(')) ||
	       strcmp(short_name(arena, name), word) == 0;
}

bool function_is(const struct profrec *function, const char *word)
{
	struct arena arena = {0};
	const struct nl *nl = function->nl;
	bool is = name_is(&arena, function->name, word) ||
		  (nl && nl->name != function->name && name_is(&arena, nl->name, word));
	const struct sharer *sharers;
	for (size_t n = nl ? module_sharers(function->module, nl, &sharers) : 0; !is && n > 0; n--)
		is = name_is(&arena, sharers[n - 1].name, word);
	arena_destroy(&arena);
	return is;
}

/* The fewest letters to add, drop, change or swap for word to be some part of name. */
static size_t distance(const char *word, size_t length, const char *name)
{
	size_t rows[3][MAX_COMPARED + 1] = {0}, best = length;
	for (size_t i = 0; i <= length; i++)
		rows[0][i] = i;
	for (size_t k = 1; name[k - 1]; k++) {
		size_t *now = rows[k % 3], *last = rows[(k + 2) % 3], *before = rows[(k + 1) % 3];
		for (size_t i = 1; i <= length; i++) {
			bool differs = tolower((unsigned char)word[i - 1]) !=
				       tolower((unsigned char)name[k - 1]);
			now[i] = MIN(MIN(last[i], now[i - 1]) + 1, last[i - 1] + differs);
			if (i > 1 && k > 1 && word[i - 1] == name[k - 2] &&
			    word[i - 2] == name[k - 1])
				now[i] = MIN(now[i], before[i - 2] + 1);
		}
		best = MIN(best, now[length]);
	}
	return best;
}

/* The end of a message that suggests names like word; "" if there are none. */
static const char *near_matches(struct report *r, const char *word)
{
	word = short_name(&r->arena, word);
	size_t length = MIN(strlen(word), MAX_COMPARED);
	struct strings names = {0};
	VEC(struct keyed) near = {0};
	vec_each (f, r->functions) {
		const char *name = short_name(&r->arena, f->nl ? f->nl->name : f->name);
		size_t known = names.all.n, number = strings_number(&names, name);
		size_t apart = number == known ? distance(word, length, name) : SIZE_MAX;
		if (apart <= length / 3)
			vec_push(near,
				 (struct keyed){(uint64_t)apart << 32 | strlen(name), number});
	}
	sort_keyed(near.at, near.n);
	const char *list = "";
	for (size_t i = 0; i < MIN(near.n, MAX_SUGGESTED); i++)
		list = arena_printf(&r->arena, "%s%s%.120s", list,
				    i ? ", " : "; the nearest: ", names.all.at[near.at[i].value]);
	free(near.at);
	strings_destroy(&names);
	return list;
}

bool find_function(struct report *r, struct error *e)
{
	const char *word = r->function = r->view->function;
	if (!word || vec_find(f, r->functions, function_is(f, word)))
		return true;
	/* Outer scopes, clone suffixes and Python's paths may be left out, so long as that leaves
	 * no doubt. */
	r->function = arena_printf(&r->arena, "::%s", word);
	const char *found = NULL;
	vec_each (f, r->functions) {
		if (!function_is(f, r->function))
			continue;
		const char *own = own_name(&r->arena, f->nl ? f->nl->name : f->name);
		if (found && strcmp(found, own) != 0)
			return fail(e, STATUS_CANNOT, "%s could be %s or %s; give more of its name",
				    word, found, own);
		found = own;
	}
	return found ||
	       fail(e, STATUS_CANNOT, "the profile has no time or calls in a function named %s%s",
		    word, near_matches(r, word));
}
