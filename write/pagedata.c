/* The page's data: a call tree, and the tallies at its nodes by thread, state and measure. The page
 * works out the rest. Whatever has less than some share of the whole is merged, and that share is
 * raised until the data fit. A merged stack keeps its innermost function, and the innermost of the
 * user's own, so self figures stay exact. */
#include <inttypes.h>

#include "write/fields.h"
#include "write/page.h"
#include "write/pagefigures.h"

enum { IS_LISTED = 1, IS_COUNTED = 2, IS_INLINED = 4, IS_MINE = 8, IS_CUT = 16 };
enum { MERGED_FRAMES }; /* the page's first function */
enum { MAX_USAGE = 200, MAX_LINE_BYTES = 300, KEYS = 4 };

/* A list of rows of numbers, in which those with one key are added up. */
struct sums {
	struct map index;
	VEC(struct sum {
		uint32_t key[KEYS];
		uint64_t amount;
	})
	rows;
};

/* One attempt to make the data fit. */
struct pass {
	const struct figures *figures;
	double least;
	FILE *out;
	struct arena arena;
	struct strings texts;
	uint32_t *function_as, *task_as, *node_of;
	struct sums nodes, tallies, calls;
	bool merged_frames, merged_functions, merged_tasks;
};

static bool is_large(const struct pass *s, struct amounts a, double least)
{
	for (int id = 0; id < MEASURES; id++)
		if (a.of[id] && (double)a.of[id] >= least * (double)s->figures->all.of[id])
			return true;
	return false;
}

static uint32_t text_number(struct pass *s, const char *text)
{
	return strings_number(&s->texts, page_clipped(&s->arena, text, PAGE_NAME_BYTES));
}

/* Returns the row's index. */
static uint32_t add_to_row(struct sums *sums, struct sum more)
{
	uint32_t *slot = map_slot(&sums->index, (uint64_t)more.key[0] << 32 | more.key[1],
				  (uint64_t)more.key[2] << 32 | more.key[3]);
	if (*slot) {
		sums->rows.at[*slot - 1].amount += more.amount;
	} else {
		vec_push(sums->rows, more);
		*slot = (uint32_t)sums->rows.n;
	}
	return *slot - 1;
}

/* Zeros at the end are left out. */
static void put_amounts(FILE *out, struct amounts a)
{
	int n = MEASURES;
	while (n && !a.of[n - 1])
		n--;
	fputs(",[", out);
	for (int id = 0; id < n; id++)
		fprintf(out, "%s%" PRIu64, id ? "," : "", a.of[id]);
	fputc(']', out);
}

/* Any text may be NULL. full is, where it is the same as brief. */
struct page_function {
	const char *brief, *full, *module, *source, *note;
	unsigned flags;
	struct amounts total;
};

static void put_function(struct pass *s, struct page_function f)
{
	fputc('[', s->out);
	put_json(s->out, page_clipped(&s->arena, f.brief, PAGE_NAME_BYTES));
	const char *texts[] = {f.full, f.module, f.source, f.note};
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		fprintf(s->out, ",%u", texts[i] ? text_number(s, texts[i]) : 0);
	fprintf(s->out, ",%u", f.flags);
	if (report_has_stacks(s->figures->report))
		put_amounts(s->out, f.total);
	fputs("],", s->out);
}

static const char *note_for(struct pass *s, const struct profrec *f)
{
	const char *sharers = profrec_sharers(s->figures->report, f, &s->arena);
	return *sharers
		       ? arena_printf(
				 &s->arena,
				 "The linker gave this code to other functions too, and the figures include theirs: %s",
				 sharers)
		       : page_explanation(f->name);
}

static struct page_function describe(struct pass *s, const struct profrec *f)
{
	const struct figures *all = s->figures;
	const char *brief = all->briefs[f->function];
	unsigned flags = (all->listed[f->function] ? IS_LISTED : 0) |
			 (f->calls_known ? IS_COUNTED : 0) |
			 (f->nl && (f->nl->flags & NL_INLINED) ? IS_INLINED : 0) |
			 (f->is_mine ? IS_MINE : 0) | (profrec_is_cut_marker(f) ? IS_CUT : 0);
	return (struct page_function){
		.brief = brief,
		.full = strcmp(brief, f->name) == 0 ? NULL : f->name,
		.module = f->module->path,
		.source = f->nl ? f->nl->source : NULL,
		.note = note_for(s, f),
		.flags = flags,
		.total = all->of_function[f->function],
	};
}

static struct page_function small_functions(const char *module, bool mine)
{
	return (struct page_function){
		"<small-functions>", .module = module,
		.note = "Functions that are too small to see, merged to keep this page small.",
		.flags = IS_LISTED | (mine ? IS_MINE : 0)};
}

static void put_functions(struct pass *s)
{
	const struct report *r = s->figures->report;
	fputs("\"functions\": [", s->out);
	put_function(
		s,
		(struct page_function){
			"<merged-frames>",
			.note = "Callers that are too small to see, merged to keep this page small."});
	uint32_t n = 1;
	struct map rest = {0};
	vec_each (f, r->functions) {
		bool mine = f->is_mine;
		bool stays = !s->least ||
			     is_large(s, s->figures->of_function[f->function], s->least) ||
			     (f->calls && (double)f->calls >= s->least * (double)r->all_calls);
		/* Modules can be too many as well. */
		const char *module = s->least < 0.001 ? f->module->path : "";
		uint32_t *slot = stays ? &(uint32_t){0} : map_slot(&rest, (uintptr_t)module, mine);
		if (!*slot) {
			put_function(s, stays ? describe(s, f) : small_functions(module, mine));
			*slot = n++;
		}
		s->function_as[f->function] = *slot;
		s->merged_functions |= !stays;
	}
	fputs("],\n", s->out);
	map_destroy(&rest);
}

static void put_tasks(struct pass *s)
{
	const struct profile *p = s->figures->report->profile;
	struct map rest = {0};
	uint32_t n = 0;
	fputs("\"threads\": [", s->out);
	for (size_t i = 0; i < s->figures->tasks.n; i++) {
		const struct context *c = s->figures->tasks.at[i];
		const char *program = c->program ? c->program : profile_process_name(p, c->pid);
		/* A thread multiplies the rows of the samples, so it must be larger to stay. */
		bool stays = !s->least || (c->tid == PROF_NONE && c->pid == PROF_NONE) ||
			     is_large(s, s->figures->of_task[i], 64 * s->least);
		program = stays || s->least < 0.001 ? program : "";
		uint32_t *slot =
			stays ? &(uint32_t){0} : map_slot(&rest, text_number(s, program), 0);
		if (!*slot)
			fprintf(s->out, "[%" PRId64 ",%u,%u],",
				stays ? (int64_t)prof_task_id(c->tid) : -1,
				text_number(s, stays ? profile_thread_name(p, c->tid)
						     : "(small threads)"),
				text_number(s, program));
		*slot = *slot ? *slot : ++n;
		s->task_as[i] = *slot - 1;
		s->merged_tasks |= !stays;
	}
	fputs("],\n", s->out);
	map_destroy(&rest);
}

/* As in profile_push, a node that directly follows its parent is not in the index. */
static uint32_t child_node(struct pass *s, uint32_t parent, uint32_t function)
{
	struct sum node = {{parent, function}, 0};
	uint32_t next = parent + 1;
	if (next == s->nodes.rows.n)
		vec_push(s->nodes.rows, node);
	const uint32_t *key = s->nodes.rows.at[next].key;
	return key[0] == parent && key[1] == function ? next : add_to_row(&s->nodes, node);
}

static bool has_node(const struct pass *s, uint32_t path)
{
	const double *share_of = s->figures->share_of;
	return path == NO_FUNCTION || (share_of[path] > 0 && share_of[path] >= s->least);
}

/* The node for a path that is too small for one of its own, below node. The callers between are
 * merged, unless the nearest is kept_caller, for which node stands. */
static uint32_t small_node(struct pass *s, uint32_t node, uint32_t path, uint32_t kept_caller)
{
	const struct path *at = &s->figures->report->paths.at[path];
	if (at->caller != kept_caller && !has_node(s, at->caller)) {
		node = child_node(s, node, MERGED_FRAMES);
		s->merged_frames = true;
	}
	return child_node(s, node, s->function_as[at->function]);
}

/* A path that is too small has the node of its nearest caller that is not. */
static void build_tree(struct pass *s)
{
	const struct figures *f = s->figures;
	const struct report *r = f->report;
	for (size_t i = 0; i < r->paths.n; i++) {
		const struct path *path = &r->paths.at[i];
		uint32_t above =
			path->caller == NO_FUNCTION ? NO_FUNCTION : s->node_of[path->caller];
		s->node_of[i] = has_node(s, (uint32_t)i)
					? child_node(s, above, s->function_as[path->function])
					: above;
	}
	vec_each (t, f->tallies) {
		uint32_t node = s->node_of[t->path], mine = f->mine_of[t->path];
		if (mine != t->path && !has_node(s, mine))
			node = small_node(s, node, mine, NO_FUNCTION);
		if (!has_node(s, t->path))
			node = small_node(s, node, t->path, mine);
		t->row = add_to_row(&s->tallies, (struct sum){{node, s->task_as[t->task],
							       text_number(s, t->state), t->kind},
							      t->weight});
	}
}

static void sum_calls(struct pass *s)
{
	const struct report *r = s->figures->report;
	vec_each (arc, r->selection->arcs) {
		if (!r->arc_counts[arc - r->selection->arcs.at])
			continue;
		uint32_t caller =
			!arc->from ? NO_FUNCTION : s->function_as[r->function_of[arc->from]];
		if (arc->from && (double)arc->count < s->least * (double)r->all_calls)
			caller = MERGED_FRAMES;
		s->merged_frames |= caller == MERGED_FRAMES;
		add_to_row(&s->calls, (struct sum){{caller, s->function_as[r->function_of[arc->to]],
						    s->task_as[s->figures->task_of[arc->context]]},
						   arc->count});
	}
}

static void put_sums(struct pass *s, const char *name, struct sums *sums, int keys, bool amounts)
{
	fprintf(s->out, "\"%s\": [", name);
	vec_each (row, sums->rows) {
		if (ftell(s->out) > PAGE_BUDGET)
			break;
		for (int i = 0; i < keys; i++)
			fprintf(s->out, "%" PRId32 ",", (int32_t)row->key[i]);
		if (amounts)
			fprintf(s->out, "%" PRIu64 ",", row->amount);
	}
	fputs("],\n", s->out);
	free(sums->rows.at);
	map_destroy(&sums->index);
}

static const char *line_of(struct pass *s, const struct location *location)
{
	const char *text = NULL;
	vec_each (source, s->figures->report->sources)
		text = source->path == location->file ? source->text : text;
	for (uint32_t line = 1; text && line < location->line; line++)
		text = strchr(text, '\n') ? strchr(text, '\n') + 1 : NULL;
	if (!text || !location->line)
		return "";
	text += strspn(text, " \t");
	char *line = arena_text(&s->arena, text, MIN(strcspn(text, "\r\n"), MAX_LINE_BYTES + 1));
	for (char *tab = line; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	return page_clipped(&s->arena, line, MAX_LINE_BYTES);
}

/* An outer line comes before those that were inlined there, and is at least as large. */
static void put_lines(struct pass *s)
{
	const struct report *r = s->figures->report;
	double least = MAX(s->least, HOT_LINE_SHARE);
	int *index_of = mem_zero(r->locations.n, sizeof *index_of), n = 0;
	fputs("\"lines\": [", s->out);
	for (size_t i = 0; i < r->locations.n; i++) {
		const struct location *location = &r->locations.at[i];
		const struct line_amounts *a = &s->figures->of_location[i];
		if (!location->file ||
		    (!is_large(s, a->self, least) && !is_large(s, a->given, least)))
			continue;
		index_of[i] = n++;
		fprintf(s->out, "[%u,%d,%u,%u,%u", s->function_as[location->function],
			location->outer == NO_LOCATION ? -1 : index_of[location->outer],
			text_number(s, location->file), location->line,
			text_number(s, line_of(s, location)));
		put_amounts(s->out, a->self);
		put_amounts(s->out, a->given);
		fputs("],", s->out);
	}
	fputs("],\n", s->out);
	free(index_of);
}

static void attempt(const struct figures *f, double least, FILE *out)
{
	const struct report *r = f->report;
	struct pass s = {f,
			 least,
			 out,
			 .function_as = mem_zero(r->functions.n, sizeof *s.function_as),
			 .task_as = mem_zero(f->tasks.n, sizeof *s.task_as),
			 .node_of = mem_zero(r->paths.n, sizeof *s.node_of)};
	text_number(&s, "");
	put_functions(&s);
	put_tasks(&s);
	/* The tree is most of the work, and is spared if the attempt has failed already. */
	if (ftell(out) <= PAGE_BUDGET)
		build_tree(&s);
	sum_calls(&s);
	put_sums(&s, "nodes", &s.nodes, 2, false);
	put_sums(&s, "tallies", &s.tallies, 4, true);
	put_sums(&s, "calls", &s.calls, 3, true);
	put_lines(&s);
	fputs("\"texts\": [", out);
	vec_each (text, s.texts.all) {
		put_json(out, *text);
		fputc(',', out);
	}
	fprintf(out,
		"],\n\"merged\": {\"below\": %g, \"stacks\": %d, \"functions\": %d, \"threads\": %d},\n",
		least, s.merged_frames, s.merged_functions, s.merged_tasks);
	free_all(s.function_as, s.task_as, s.node_of);
	strings_destroy(&s.texts);
	arena_destroy(&s.arena);
}

/* ---- The whole ---- */

static void put_busiest_usage(FILE *out, const struct profile *p)
{
	struct keyed *order =
		vec_order(u, p->usage, ~(u->of.value[PROF_USER_NS] + u->of.value[PROF_SYSTEM_NS]));
	fprintf(out, "\"usageRecords\": %zu,\n\"usage\": [", p->usage.n);
	struct arena arena = {0};
	for (size_t i = 0; i < MIN(p->usage.n, MAX_USAGE); i++) {
		struct usage u = p->usage.at[order[i].value];
		struct fields f;
		u.name = page_clipped(&arena, u.name, MAX_LINE_BYTES);
		usage_fields(&f, &u);
		put_json_fields(out, &f);
		fputc(',', out);
	}
	fputs("],\n", out);
	arena_destroy(&arena);
	free(order);
}

/* The page offers the measure that the report shows, and any other that has costs of all its kinds.
 */
static bool is_offered(const struct report *r, const struct page_measure *m)
{
	if (m == page_shown_measure(r))
		return true;
	for (int id = 0; id < MEASURES; id++)
		if ((m->kinds >> id & 1) && (!page_kind(r, id) || !page_kind(r, id)->weight))
			return false;
	return m->time != TIME_ELAPSED && r->selection->time != TIME_ELAPSED;
}

static void put_measures(FILE *out, const struct report *r)
{
	fputs("\"measures\": [", out);
	for (const struct page_measure *m = page_measures; m->id; m++) {
		if (!is_offered(r, m))
			continue;
		const struct measure *first = page_kind(r, __builtin_ctz(m->kinds));
		fprintf(out, "{\"id\": \"%s\", \"title\": \"%s\",", m->id, m->title);
		put_json_member(out, "phrase", page_phrase(m, first));
		put_json_member(out, "unit", first->unit);
		fprintf(out, "\"error\": %.0f,", measure_error(first));
		if ((r->profile->flags & PROF_LACKS_CLOCK) && (m->kinds & 1 << MEASURE_MAIN))
			fputs("\"lacksClock\": true,", out);
		fprintf(out, "\"scale\": %" PRIu64 ", \"kinds\": [", first->scale);
		for (int id = 0; id < MEASURES; id++)
			if (m->kinds >> id & 1)
				fprintf(out, "%d,", id);
		fputs("]},\n", out);
	}
	fprintf(out, "],\n\"measure\": \"%s\",\n\"waitKind\": %d,\n", page_shown_measure(r)->id,
		MEASURE_WAIT);
}

void put_page_data(FILE *out, const struct report *r)
{
	const struct profile *p = r->profile;
	put_json_facts(out, r);
	put_busiest_usage(out, p);
	put_json_member(out, "program", p->catalog.program ? p->catalog.program->path : "");
	put_measures(out, r);
	fprintf(out, "\"stacks\": %d,\n\"order\": %d,\n\"zeros\": %d,\n\"embedded\": %d,\n",
		report_has_stacks(r), (int)r->view->order, view_has(r->view, OPT_ZEROS),
		view_has(r->view, OPT_EMBED_SOURCE));
	fprintf(out, "\"onlyMine\": %d,\n", view_has(r->view, OPT_MINE));
	struct figures f = figures_create(r);
	char *text = NULL;
	size_t size = SIZE_MAX;
	for (unsigned round = 0; size > PAGE_BUDGET; round++) {
		free(text);
		FILE *trial = mem_open(&text, &size);
		attempt(&f, round ? 0x1p-22 * (double)(1ULL << 2 * round) : 0, trial);
		mem_close(trial);
	}
	fwrite(text, 1, size, out);
	free(text);
	put_page_time(out, &f);
	figures_destroy(&f);
}
