/* The sizes at which a command is run, for prof-diff --growth. */
#include "record/plan/sizes.h"

#include <inttypes.h>

#include "util/map.h"
#include "util/progress.h"
#include "util/text.h"

#define LARGEST_SIZE (1ULL << 53) /* a double holds each size exactly */

bool sizes_parse(struct sizes *s, const char *option, const char *text, struct error *e)
{
	char *copy = mem_printf("%s", text), *rest = copy;
	s->n = 0;
	while (rest && s->n < PROF_MAX_SIZES &&
	       parse_count(option, strsep(&rest, ","), 1, LARGEST_SIZE, &s->at[s->n], e))
		s->n++;
	if (rest || s->n < PROF_MIN_SIZES)
		error_set(e, STATUS_CANNOT,
			  "%s takes from %d to %d sizes, such as 1000,2000,4000,8000", option,
			  PROF_MIN_SIZES, PROF_MAX_SIZES);
	free(copy);
	qsort(s->at, s->n, sizeof *s->at, compare_keys);
	for (size_t i = 1; i < s->n; i++)
		if (s->at[i] == s->at[i - 1])
			error_set(e, STATUS_CANNOT,
				  "%s has %" PRIu64 " twice; --repeat runs each size again", option,
				  s->at[i]);
	return !e->status;
}

void sizes_shuffle(struct sizes *s)
{
	srand48((long)monotonic_ns());
	for (size_t left = s->n; left > 1; left--) {
		size_t chosen = (size_t)lrand48() % left;
		uint64_t size = s->at[chosen];
		s->at[chosen] = s->at[left - 1];
		s->at[left - 1] = size;
	}
}

static char *sized_word(struct arena *arena, const char *word, uint64_t size)
{
	const char *done = "";
	for (const char *at; (at = strstr(word, SIZE_WORD)); word = at + strlen(SIZE_WORD))
		done = arena_printf(arena, "%s%.*s%" PRIu64, done, (int)(at - word), word, size);
	return arena_printf(arena, "%s%s", done, word);
}

char *const *sized_command(struct arena *arena, char *const *argv, uint64_t size)
{
	if (!size)
		return argv;
	size_t n = 0;
	while (argv[n])
		n++;
	char **words = arena_alloc(arena, (n + 1) * sizeof *words);
	for (size_t i = 0; i < n; i++)
		words[i] = sized_word(arena, argv[i], size);
	return words;
}
