/* The flat profile's rows: which profrecs are shown, in what order, and how they print. */
#include <endian.h>
#include <inttypes.h>

#include "report/names.h"
#include "util/text.h"
#include "write/write.h"

/* ---- Sorting. Rows arrive by module and address, and ties keep that order. ---- */

static int compare_names(const void *left, const void *right, void *report)
{
	const struct report *r = report;
	const struct keyed *i = left, *k = right;
	const struct profrec *a = &r->rows.at[i->value], *b = &r->rows.at[k->value];
	int order = strcmp(a->name, b->name);
	if (!order && r->view->kind == VIEW_COUNTS)
		order = ORDER(a->calls, b->calls);
	return order ? order : ORDER(i->value, k->value);
}

/* Sorts rows whose names agree in their first from bytes. A radix sort on the next eight spares
 * most of the comparisons, each of which would fetch two rows and two names from afar. */
static void sort_by_name(struct report *r, struct keyed *order, size_t n, size_t from)
{
	enum { FEW_ROWS = 64, LONG_PREFIX = 256 };
	if (n < FEW_ROWS || from >= LONG_PREFIX) {
		qsort_r(order, n, sizeof *order, compare_names, r);
		return;
	}
	for (size_t i = 0; i < n; i++) {
		const char *rest = r->rows.at[order[i].value].name + from;
		uint64_t bytes = 0;
		memcpy(&bytes, rest, strnlen(rest, sizeof bytes));
		order[i].key = be64toh(bytes);
	}
	sort_keyed(order, n);
	for (size_t first = 0, end = 0; first < n; first = end) {
		while (end < n && order[end].key == order[first].key)
			end++;
		bool names_go_on = (uint8_t)order[first].key;
		if (end - first > 1)
			sort_by_name(r, order + first, end - first,
				     names_go_on ? from + sizeof order->key : LONG_PREFIX);
	}
}

static uint64_t sort_key(const struct report *r, const struct profrec *row)
{
	switch (r->view->order) {
	case ORDER_TIME:
		return ~row->self.weight;
	case ORDER_CALLS:
		return ~row->calls;
	case ORDER_TOTAL:
		return ~row->total;
	default:
		return 0;
	}
}

/* Replaces r's rows with a sorted copy of n of them. Each of order has a row's sort_key and index.
 */
static void sort_rows(struct report *r, struct keyed *order, size_t n)
{
	const struct view *v = r->view;
	/* Among a function's neighbours, calls settle what time leaves tied. */
	if (view_is_neighbours(v) && v->order != ORDER_ADDRESS) {
		for (size_t i = 0; i < n; i++)
			order[i].key = ~r->rows.at[order[i].value].calls;
		sort_keyed(order, n);
		for (size_t i = 0; i < n; i++)
			order[i].key = sort_key(r, &r->rows.at[order[i].value]);
	}
	if (v->order == ORDER_NAME && !view_rows[v->kind].is_listed)
		sort_by_name(r, order, n, 0);
	else if (!view_rows[v->kind].is_listed)
		sort_keyed(order, n);

	struct profrec *sorted = mem_resize(NULL, n, sizeof *sorted);
	for (size_t i = 0; i < n; i++)
		sorted[i] = r->rows.at[order[i].value];
	r->rows.at = sorted;
	r->rows.n = n;
}

/* ---- Selecting ---- */

/* On a terminal names are demangled unasked, so a pattern for the raw name must still hold. */
static bool name_matches(const struct view *v, const regex_t *pattern, const struct profrec *row)
{
	return regex_matches(pattern, row->name) ||
	       (view_has(v, OPT_RAW_MATCHES) && row->nl && regex_matches(pattern, row->nl->name));
}

static bool is_shown(const struct report *r, const struct profrec *row)
{
	const struct view *v = r->view;
	bool used = row->self.weight || row->total ||
		    ((row->calls || row->columns) && !measure_is_heap(r->measure));
	bool neighbours = view_is_neighbours(v);
	if (v->kind == VIEW_COUNTS ? !row->calls
				   : !used && (!view_has(v, OPT_ZEROS) || !row->nl || neighbours))
		return false;
	/* The Solaris report has no row for what it misses; its summary counts that. */
	if (!row->nl && !r->profile->dialect->unnamed_rows && v->by == BY_FUNCTION && !neighbours)
		return false;
	uint64_t weight = v->order == ORDER_TOTAL ? row->total : row->self.weight;
	return (!v->min_percent || report_percent(r, weight) >= v->min_percent) &&
	       (!v->match || name_matches(v, v->match, row)) &&
	       (!v->exclude || !name_matches(v, v->exclude, row)) &&
	       (!v->module || regex_matches(v->module, row->module->path));
}

/* Solaris's layouts have no room for further columns, so only the plain flat profile keeps them. */
static enum layout_style style_of(const struct report *r)
{
	const struct view *v = r->view;
	bool fits = v->by == BY_FUNCTION && v->form == FORM_TEXT && v->kind != VIEW_COUNTS &&
		    !view_is_neighbours(v) && v->per_call_unit == PER_CALL_MS;
	return fits ? r->profile->dialect->style : STYLE_OWN;
}

/* Solaris's layouts print names raw, so on a terminal they are escaped beforehand. */
static const char *safe_name(struct report *r, const char *name)
{
	if (!r->view->terminal)
		return name;
	char *text = visible_copy(name);
	name = arena_string(&r->arena, text);
	free(text);
	return name;
}

static void use_solaris_names(struct report *r)
{
	vec_each (row, r->rows) {
		bool demangled =
			row->nl && row->name != row->nl->name && view_has(r->view, OPT_DEMANGLE);
		row->name = safe_name(r, row->name);
		if (demangled && style_of(r) == STYLE_OLD)
			row->name = arena_printf(&r->arena, "%s\n\t\t\t\t\t    [%s]", row->name,
						 safe_name(r, row->nl->name));
	}
}

/* Old-style synonyms are sorted apart, then joined in a row where the first of them fell. */
static void join_synonyms(struct report *r)
{
	struct map rows = {0};
	size_t kept = 0;
	vec_each (row, r->rows) {
		uint32_t *slot = row->nl ? map_slot(&rows, row->nl->value, 0) : &(uint32_t){0};
		if (!*slot) {
			r->rows.at[kept++] = *row;
			*slot = (uint32_t)kept;
			continue;
		}
		struct profrec *first = &r->rows.at[*slot - 1];
		if (strlen(first->name) < LIMIT_NAME_BYTES / 16)
			first->name = arena_printf(&r->arena, "%s, %s", first->name, row->name);
		cost_add(&first->self, &row->self);
		first->calls += row->calls;
		first->calls_known |= row->calls_known;
	}
	r->rows.n = kept;
	map_destroy(&rows);
}

struct report *profrec_select(const struct report *whole)
{
	struct report *r = memcpy(mem_zero(1, sizeof *r), whole, sizeof *r);
	bool joined = r->profile->dialect->style == STYLE_OLD && r->view->by == BY_FUNCTION;
	r->arena = (struct arena){0};
	struct keyed *order = mem_resize(NULL, r->rows.n, sizeof *order);
	size_t n = 0;
	for (size_t i = 0; i < r->rows.n; i++)
		if (joined || view_rows[r->view->kind].is_listed || is_shown(r, &r->rows.at[i]))
			order[n++] = (struct keyed){sort_key(r, &r->rows.at[i]), i};
	sort_rows(r, order, n);
	free(order);
	if (style_of(r) != STYLE_OWN)
		use_solaris_names(r);
	if (joined) {
		join_synonyms(r);
		vec_keep(row, r->rows, is_shown(r, row));
	}
	if (r->view->top)
		r->rows.n = MIN(r->rows.n, r->view->top);
	return r;
}

void profrec_free(struct report *r)
{
	if (!r)
		return;
	free(r->rows.at);
	arena_destroy(&r->arena);
	free(r);
}

/* ---- Printing ---- */

static void print_old_row(FILE *out, const struct report *r, const struct profrec *row,
			  double cumulative)
{
	if (r->view->radix)
		fprintf(out, r->view->radix == 8 ? "%8" PRIo64 " " : "%8" PRIx64 " ",
			row->nl->value);
	double seconds = report_units(r, row->self.weight);
	fprintf(out, "%6.1f%8.2f%8.2f", report_percent(r, row->self.weight), seconds, cumulative);

	const char *first = row->nl->name;
	bool is_hook = strcmp(first, "mcount") == 0 || strcmp(first, "_mcount") == 0;
	uint64_t calls = is_hook ? r->all_calls : row->calls;
	if (calls) {
		char digits[NUMBER_MAX];
		int decimals = MIN(4, format_count(digits, calls) - 1);
		fprintf(out, "%8s%#*.*f%*s", digits, 8 + decimals, decimals,
			seconds * 1000 / (double)calls, 6 - decimals, "");
	} else {
		fprintf(out, "%22s", "");
	}
	fprintf(out, "%s\n", row->name);
}

static void print_old(FILE *out, const struct report *r)
{
	if (!view_has(r->view, OPT_NO_HEADING))
		fprintf(out, "%s %%Time Seconds Cumsecs  #Calls   msec/call  Name\n",
			r->view->radix ? " Address " : "");
	double cumulative = 0;
	vec_each (row, r->rows) {
		cumulative += report_units(r, row->self.weight);
		print_old_row(out, r, row, cumulative);
	}
}

/* OWN is SELF where that follows the total, in a tree. */
enum {
	ADDRESS,
	PERCENT,
	SELF,
	SELF_ERROR,
	CUMULATIVE,
	TOTAL,
	TOTAL_ERROR,
	TOTAL_PERCENT,
	OWN,
	INSTRUCTIONS,
	CYCLES,
	CALLS,
	PER_CALL,
	COLUMNS
};

struct table_layout {
	const struct report *report;
	bool solaris;
	const char *heading[COLUMNS]; /* NULL if the column is not shown */
	int width[COLUMNS];
	const char *group_heading;
	int group_width;
	uint32_t *prefix; /* by row: the module's number that goes before its name, or 0 */
};

static double cell_value(const struct report *r, int column, const struct profrec *row,
			 double cumulative)
{
	static const double per_call_scale[] = {1, 1e3, 1e6, 1e9};
	switch (column) {
	case ADDRESS:
		return (double)profrec_address(row);
	case PERCENT:
		return report_percent(r, view_is_tree(r->view) ? row->total : row->self.weight);
	case SELF:
	case OWN:
		return report_units(r, row->self.weight);
	case SELF_ERROR:
		return report_self_error(r, row);
	case TOTAL_ERROR:
		return report_total_error(r, row);
	case CUMULATIVE:
		return cumulative;
	case TOTAL:
		return report_units(r, row->total);
	case TOTAL_PERCENT:
		return report_percent(r, row->total);
	case INSTRUCTIONS:
		return (double)profrec_column(row, MEASURE_INSTRUCTIONS);
	case CYCLES:
		return (double)row->self.weight;
	case CALLS:
		return (double)row->calls;
	default:
		if (!row->calls)
			return 0;
		double scale = report_is_time(r) ? per_call_scale[r->view->per_call_unit] : 1;
		return report_units(r, row->self.weight) * scale / (double)row->calls;
	}
}

static int format_cell(char text[NUMBER_MAX], const struct table_layout *l, int column,
		       const struct profrec *row, double cumulative)
{
	const struct report *r = l->report;
	int decimals = r->measure->scale == 1 ? 0 : 2;
	if (column != ADDRESS && column != CALLS && !profrec_is_measured(r, row))
		return 0;
	switch (column) {
	case ADDRESS:
		return snprintf(text, NUMBER_MAX, r->view->radix == 8 ? "%" PRIo64 : "%" PRIx64,
				profrec_address(row));
	case INSTRUCTIONS:
		return format_count(text, profrec_column(row, MEASURE_INSTRUCTIONS));
	case CYCLES:
		return format_count(text, row->self.weight);
	case CALLS:
		return row->calls_known ? format_count(text, row->calls) : 0;
	case PERCENT:
	case TOTAL_PERCENT:
		decimals = 1;
		break;
	case PER_CALL:
		if (!row->calls && !l->solaris)
			return 0;
		decimals = 4;
		break;
	default:
		if (measure_is_bytes(r->measure))
			return format_bytes(text, cell_value(r, column, row, cumulative));
		break;
	}
	return format_fixed(text, cell_value(r, column, row, cumulative), decimals);
}

static void choose_heap_columns(struct table_layout *l)
{
	const struct report *r = l->report;
	bool bytes = measure_is_bytes(r->measure);
	if (!r->selection->arcs.n || r->measure->is_held)
		l->heading[CALLS] = l->heading[PER_CALL] = NULL;
	if (bytes && l->heading[SELF])
		l->heading[SELF] = "Bytes";
	if (bytes && l->heading[PER_CALL])
		l->heading[PER_CALL] = "bytes/call";
	if (l->heading[CUMULATIVE])
		l->heading[PERCENT] = bytes ? "%Bytes" : "%Count";
	l->heading[SELF_ERROR] = !l->heading[SELF] || report_is_exact(r) ? NULL : "+/-";
	l->heading[TOTAL_ERROR] = l->heading[TOTAL] ? "+/-" : NULL;
}

static void choose_columns(struct table_layout *l)
{
	static const char *const per_call[] = {"sec/call", "msec/call", "usec/call", "nsec/call"};
	static const char *const groups[] = {
		[BY_THREAD] = "Thread", [BY_PROCESS] = "Process", [BY_CPU] = "CPU",
		[BY_LINE] = "Line",     [BY_STATE] = "State",     [BY_PROGRAM] = NULL};
	const struct view *v = l->report->view;
	const struct profile *p = l->report->profile;
	bool time = report_is_time(l->report), neighbours = view_is_neighbours(v);
	if (view_is_tree(v)) {
		l->heading[PERCENT] = "%Total";
		l->heading[TOTAL] = "Total";
		l->heading[OWN] = "Self";
		return;
	}
	l->heading[ADDRESS] = v->radix ? "Address" : NULL;
	l->heading[CALLS] = "#Calls";
	l->group_heading = v->unsplit && v->by == BY_STATE ? NULL : groups[v->by];
	if (v->kind == VIEW_COUNTS || (neighbours && !report_has_stacks(l->report)))
		return;
	l->heading[SELF] = time ? "Seconds" : "Count";
	l->heading[TOTAL] = view_has(v, OPT_TOTAL) || neighbours ? "Total" : NULL;
	l->heading[TOTAL_PERCENT] =
		view_has(v, OPT_TOTAL) && p->dialect->style == STYLE_OWN ? "%Total" : NULL;
	if (neighbours)
		return;
	l->heading[PERCENT] = time ? "%Time" : "%Count";
	l->heading[CUMULATIVE] = time ? "Cumsecs" : "Cumulative";
	l->heading[INSTRUCTIONS] = view_has(v, OPT_CYCLES) ? "Instructions" : NULL;
	l->heading[CYCLES] = view_has(v, OPT_CYCLES) ? "Cycles" : NULL;
	l->heading[PER_CALL] = time ? per_call[v->per_call_unit] : "count/call";
}

/* Writes a row's group, if out is not NULL, and returns its width. */
static int put_group(FILE *out, const struct view *v, const struct group *g)
{
	enum by by = v->by;
	char number[NUMBER_MAX] = "";
	if (g->number != PROF_NONE)
		format_count(number, prof_task_id(g->number));
	const char *first = by == BY_LINE ? base_name(g->text) : number;
	const char *second = by == BY_LINE ? number : v->unsplit ? "" : g->text;
	const char *between = !*first && !*second   ? "?"
			      : !*first || !*second ? ""
			      : by == BY_LINE       ? ":"
						    : " ";
	if (out) {
		put_visible(out, first);
		fputs(between, out);
		put_visible(out, second);
	}
	return visible_width(first) + (int)strlen(between) + visible_width(second);
}

/* Solaris's widths are fixed, and a cell may overflow into the next. Ours grow so that a blank
 * always parts two cells. */
static void measure_columns(struct table_layout *l)
{
	static const int least[COLUMNS] = {16, 6, 8, 8, 8, 8, 8, 7, 8, 8, 8, 8, 12};
	const struct report *r = l->report;
	memcpy(l->width, least, sizeof least);
	if (r->view->kind == VIEW_COUNTS)
		l->width[CALLS] = 14; /* so that one count growing seldom moves the others */
	if (l->solaris)
		return;
	/* A smaller number of bytes can take more room, in a smaller unit. */
	for (int c = SELF; c <= OWN && measure_is_heap(r->measure); c++)
		l->width[c] = c == TOTAL_PERCENT ? l->width[c] : (int)sizeof " 999.9 MB";
	for (int c = 0; c < COLUMNS; c++)
		if (l->heading[c])
			l->width[c] = MAX(l->width[c], (int)strlen(l->heading[c]) + 1);
	l->group_width = l->group_heading ? (int)strlen(l->group_heading) : 0;
	double cumulative = 0, largest[COLUMNS] = {0};
	vec_each (row, r->rows) {
		cumulative += report_units(r, row->self.weight);
		for (int c = 0; c < COLUMNS; c++) {
			double value = l->heading[c] ? cell_value(r, c, row, cumulative) : 0;
			if (value <= 0 || value < largest[c])
				continue;
			largest[c] = value;
			char text[NUMBER_MAX];
			l->width[c] = MAX(l->width[c], format_cell(text, l, c, row, cumulative) +
							       (c != ADDRESS));
		}
		int width = row->group ? put_group(NULL, r->view, row->group) : 0;
		l->group_width = MAX(l->group_width, MIN(width, 60));
	}
}

/* A name that another function has too gets its module's number, as the summary lists them. */
static void find_prefixes(struct table_layout *l)
{
	const struct report *r = l->report;
	l->prefix = mem_zero(r->rows.n, sizeof *l->prefix);
	if (!view_has(r->view, OPT_SUMMARY))
		return;
	uint32_t *module_number =
		mem_zero(r->profile->catalog.modules.n + 1, sizeof *module_number);
	for (uint32_t i = 0; i < r->modules.n; i++)
		module_number[r->modules.at[i]->id] = i + 1;
	struct strings names = {0};
	uint32_t *function = mem_zero(r->rows.n, sizeof *function);
	bool *shared = mem_zero(r->rows.n, sizeof *shared);
	vec_each (row, r->rows) {
		size_t known = names.all.n, name = strings_number(&names, row->name);
		shared[name] |= name < known && function[name] != row->function;
		function[name] = row->function;
	}
	for (size_t i = 0; i < r->rows.n; i++)
		if (shared[strings_number(&names, r->rows.at[i].name)])
			l->prefix[i] = module_number[r->rows.at[i].module->id];
	free_all(shared, function, module_number);
	strings_destroy(&names);
}

/* The numbers of a row, or with no row their headings, and the two blanks before a name.
 * Returns their width. */
static int print_cells(FILE *out, const struct table_layout *l, const struct profrec *row,
		       double cumulative)
{
	char line[COLUMNS * (NUMBER_MAX + 1) + 2], *at = line;
	for (int c = 0; c < COLUMNS; c++) {
		if (!l->heading[c])
			continue;
		char text[NUMBER_MAX];
		int length =
			row ? format_cell(text, l, c, row, cumulative) : (int)strlen(l->heading[c]);
		for (int pad = l->width[c] - length; pad > 0; pad--)
			*at++ = ' ';
		at = mempcpy(at, row ? text : l->heading[c], (size_t)length);
		if (c == ADDRESS)
			*at++ = ' ';
	}
	at = mempcpy(at, "  ", 2);
	fwrite_unlocked(line, 1, (size_t)(at - line), out);
	return (int)(at - line);
}

/* What follows a row's name; in the arena. */
static const char *remarks_on(const struct table_layout *l, const struct profrec *row,
			      struct arena *arena)
{
	size_t sharers = row->nl && !l->solaris ? module_sharers(row->module, row->nl, NULL) : 0;
	const char *text = row->is_recursive ? " (recursive)" : "";
	if (sharers)
		text = arena_printf(arena, "%s" SHARED_MARK "%zu more; see --shared)", text,
				    sharers);
	return text;
}

/* The rest of a row's line, of which used columns have been printed. */
static void print_name(FILE *out, const struct table_layout *l, const struct profrec *row, int used)
{
	enum { INDENT = 2, LEAST_NAME_WIDTH = 24 };
	const struct view *v = l->report->view;
	if (l->group_heading) {
		int width = put_group(out, v, row->group);
		used += width + fprintf(out, "%*s", MAX(l->group_width - width, 0) + 2, "");
	}
	if (row->depth)
		used += fprintf(out, "%*s", INDENT * row->depth, "");
	uint32_t module = l->prefix[row - l->report->rows.at];
	if (module)
		used += fprintf(out, "%" PRIu32 ":", module);

	struct arena arena = {0};
	const char *name = row->name, *remarks = remarks_on(l, row, &arena);
	const char *inlined = row->group ? row->group->inlined : NULL;
	if (v->width) {
		int room = v->width - used - (int)strlen(remarks);
		room = inlined ? (room - (int)strlen(" (inlined )")) / 2 : room;
		name = fitted_name(&arena, name, MAX(room, LEAST_NAME_WIDTH));
		inlined =
			inlined ? fitted_name(&arena, inlined, MAX(room, LEAST_NAME_WIDTH)) : NULL;
	}
	if (l->solaris)
		fputs_unlocked(name, out);
	else
		put_visible(out, name);
	fputs_unlocked(remarks, out);
	if (inlined) {
		fputs(" (inlined ", out);
		put_visible(out, inlined);
		fputc(')', out);
	}
	putc_unlocked('\n', out);
	arena_destroy(&arena);
}

static void print_heading(FILE *out, const struct table_layout *l)
{
	const struct view *v = l->report->view;
	if (measure_is_heap(l->report->measure)) {
		fprintf(out, "%s%s\n", l->report->measure->title,
			!report_is_exact(l->report) ? ", estimated from samples"
			: l->heading[TOTAL]         ? "; the totals are estimated from samples"
						    : "");
	} else if (!report_is_time(l->report) && v->kind != VIEW_COUNTS) {
		fputs("Counting ", out);
		put_visible(out, l->report->measure->unit);
		fputc('\n', out);
	}
	print_cells(out, l, NULL, 0);
	if (l->group_heading)
		fprintf(out, "%-*s  ", l->group_width, l->group_heading);
	fputs(v->kind == VIEW_CALLERS || v->kind == VIEW_CALLER_TREE ? "Caller\n"
	      : v->kind == VIEW_CALLEES                              ? "Callee\n"
								     : "Name\n",
	      out);
}

void profrec_print(FILE *out, const struct report *r)
{
	const struct view *v = r->view;
	struct table_layout l = {.report = r, .solaris = style_of(r) != STYLE_OWN};
	if (style_of(r) == STYLE_OLD) {
		print_old(out, r);
		return;
	}
	choose_columns(&l);
	if (measure_is_heap(r->measure))
		choose_heap_columns(&l);
	measure_columns(&l);
	find_prefixes(&l);
	if (!view_has(v, OPT_NO_HEADING))
		print_heading(out, &l);
	double cumulative = 0;
	vec_each (row, r->rows) {
		if (view_has(v, OPT_SUMMARY) && v->order == ORDER_ADDRESS &&
		    (row == r->rows.at || row->module != row[-1].module))
			fputc('\n', out);
		/* Once the rows are sorted their names are scattered in memory, so fetch ahead. */
		__builtin_prefetch(row[MIN(8, r->rows.at + r->rows.n - 1 - row)].name);
		cumulative += report_units(r, row->self.weight);
		print_name(out, &l, row, print_cells(out, &l, row, cumulative));
	}
	free(l.prefix);
}
