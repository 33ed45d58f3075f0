/* Which function each site counts toward: its symbol, unless statics or clones are being folded,
 * or the module's own row where there is no symbol. */
#include "debug/demangle.h"
#include "report/steps.h"
#include "util/text.h"

static bool is_unknown(const struct site *s)
{
	return s->module->kind == MODULE_ANONYMOUS || site_is_marker(s, MARKER_UNKNOWN);
}

static bool is_folded_static(const struct view *v, const struct nl *nl)
{
	return v->statics == STATICS_FOLDED && nl && (nl->flags & PROF_SYMBOL_LOCAL);
}

static const char *gap_name(struct report *r, const struct module *m)
{
	if (m->hints.gap_name)
		return m->hints.gap_name;
	const char *name = base_name(m->path);
	if (name[0] == '[' && ends_with(name, "]"))
		return arena_printf(&r->arena, "<%.*s>", (int)strlen(name) - 2, name + 1);
	return arena_printf(&r->arena, "<%s>", name);
}

/* A module has slot 0 for code that no symbol covers, and then a slot for each symbol. */
struct slots {
	uint32_t *function; /* 1 + index into report.functions; at first, 1 for "wanted" */
	uint32_t *owner;    /* under -l, the slot that takes each slot's time */
};

/* As in Solaris prof, a static's time falls to the global function before it. */
static uint32_t *static_owners(const struct view *v, const struct module *m)
{
	uint32_t *owner = mem_zero(m->nl.n + 1, sizeof *owner), global = 0;
	for (uint32_t i = 1; i <= m->nl.n; i++) {
		const struct nl *nl = &m->nl.at[i - 1];
		owner[i] = is_folded_static(v, nl) ? global : i;
		if (!(nl->flags & (PROF_SYMBOL_LOCAL | PROF_SYMBOL_PLT)))
			global = i;
	}
	return owner;
}

static uint32_t *site_slot(const struct view *v, struct slots *all, const struct site *s)
{
	const struct module *m = s->module;
	struct slots *slots = &all[m->id];
	if (!slots->function)
		slots->function = mem_zero(m->nl.n + 1, sizeof *slots->function);
	size_t slot = s->nl ? (size_t)(s->nl - m->nl.at) + 1 : 0;
	if (is_folded_static(v, s->nl)) {
		if (!slots->owner)
			slots->owner = static_owners(v, m);
		slot = slots->owner[slot];
	}
	return &slots->function[slot];
}

static uint32_t add_function(struct report *r, const struct module *m, const struct nl *nl,
			     const char *name)
{
	uint32_t index = (uint32_t)r->functions.n;
	vec_push(r->functions,
		 (struct profrec){name, m->host ? m->host : m, nl, .function = index});
	return index;
}

static void number_functions(struct report *r, const struct module *m, uint32_t *slots)
{
	bool all = (view_has(r->view, OPT_ZEROS) || m->has_synonyms) && m->kind == MODULE_FILE;
	for (size_t i = 0; (slots || all) && i < m->nl.n; i++) {
		const struct nl *nl = &m->nl.at[i];
		bool wanted = slots && slots[i + 1];
		if (!wanted &&
		    (!all || is_folded_static(r->view, nl) || nl->flags & PROF_SYMBOL_PLT))
			continue;
		uint32_t index = add_function(r, m, nl, nl->name);
		if (wanted)
			slots[i + 1] = index + 1;
	}
	if (slots && slots[0])
		slots[0] = add_function(r, m, NULL, gap_name(r, m)) + 1;
}

static void assign_sites(struct report *r)
{
	const struct profile *p = r->profile;
	struct slots *all = mem_zero(p->catalog.modules.n + 1, sizeof *all);
	const struct module *nowhere = NULL;
	for (const struct site *s = p->sites.at + 1; s < p->sites.at + p->sites.n; s++) {
		if (is_unknown(s))
			nowhere = s->module;
		else
			*site_slot(r->view, all, s) = 1;
	}
	vec_reserve(r->functions, p->sites.n);
	vec_each (m, p->catalog.modules)
		number_functions(r, *m, all[(*m)->id].function);
	uint32_t unknown = nowhere ? add_function(r, nowhere, NULL, MARKER_UNKNOWN) : 0;

	r->function_of[0] = NO_FUNCTION;
	for (size_t i = 1; i < p->sites.n; i++) {
		const struct site *s = &p->sites.at[i];
		r->function_of[i] = is_unknown(s) ? unknown : *site_slot(r->view, all, s) - 1;
	}
	for (size_t i = 0; i <= p->catalog.modules.n; i++)
		free_all(all[i].function, all[i].owner);
	free(all);
}

/* ---- Clones ---- */

static enum clone site_clone(const struct profile *p, site_id site)
{
	const struct site *s = &p->sites.at[site];
	enum clone kind = CLONE_NONE;
	if (s->nl && s->module->kind == MODULE_FILE)
		clone_stem(s->nl->name, &kind);
	return kind;
}

/* Link-time optimisation puts statics of one name in one file, and tells them apart by a number
 * right after the name. Returns the length of that mark. */
static size_t own_mark(const char *suffix)
{
	static const char *const marks[] = {".lto_priv.", ".llvm.", ".__uniq."};
	const char *const *mark = array_find(each, marks, starts_with(suffix, *each));
	return mark ? strlen(*mark) + strspn(suffix + strlen(*mark), "0123456789") : 0;
}

struct families {
	struct strings names;
	struct map heads; /* by module and stem, then by what tells statics apart: 1 + index */
};

#define ONLY_MARKED UINT64_MAX

/* Returns the function that f is folded into, which may be f. A clone's parent has the same name
 * without suffixes. A static of the same source file is preferred, then a global, and then a
 * function with a link-time mark, if only one has that name. */
static uint32_t join_family(struct report *r, struct families *all, struct profrec *f,
			    size_t length)
{
	bool is_clone = f->name[length];
	size_t mark = own_mark(f->name + length);
	const char *apart = arena_printf(&r->arena, "%s%.*s", mark ? "" : f->nl->source, (int)mark,
					 f->name + length);
	f->name = is_clone ? arena_text(&r->arena, f->name, length) : f->name;
	uint64_t family = (uint64_t)f->module->id << 32 | strings_number(&all->names, f->name);
	uint64_t source = strings_number(&all->names, apart) + 1;
	bool is_orphan = is_clone && !mark && !map_get(&all->heads, family, source);
	if (!mark &&
	    (!(f->nl->flags & PROF_SYMBOL_LOCAL) || (is_orphan && map_get(&all->heads, family, 0))))
		source = 0;
	uint32_t only = map_get(&all->heads, family, ONLY_MARKED);
	uint32_t *head = map_slot(&all->heads, family, source);
	if (is_clone && (*head || (is_orphan && only && only != UINT32_MAX)))
		return (*head ? *head : only) - 1;
	*head = f->function + 1;
	if (mark)
		*map_slot(&all->heads, family, ONLY_MARKED) = only ? UINT32_MAX : f->function + 1;
	return f->function;
}

/* The length of the stem of f's name; 0 if f is no symbol of a file. */
static size_t stem_of(const struct profrec *f, enum clone *kind)
{
	*kind = CLONE_NONE;
	return f->nl && f->module->kind == MODULE_FILE ? clone_stem(f->nl->name, kind) : 0;
}

static uint32_t *find_parents(struct report *r)
{
	enum { PLAIN, MARKED, OTHER };
	uint32_t *parent = mem_zero(r->functions.n, sizeof *parent);
	struct families all = {0};
	/* Most functions have no clones, and need no family. */
	struct strings stems = {0};
	VEC(struct keyed) members = {0}; /* a round and a function */
	enum clone kind;
	vec_each (f, r->functions) {
		size_t length = stem_of(f, &kind);
		if (length && f->name[length])
			strings_add(&stems, arena_text(&r->arena, f->name, length));
	}
	vec_each (f, r->functions) {
		parent[f->function] = f->function;
		size_t length = stems.all.n ? stem_of(f, &kind) : 0;
		if (length && (f->name[length] || strings_has(&stems, f->name)))
			vec_push(members, (struct keyed){!kind                        ? PLAIN
							 : own_mark(f->name + length) ? MARKED
										      : OTHER,
							 f->function});
	}
	sort_keyed(members.at, members.n);
	vec_each (member, members) {
		struct profrec *f = &r->functions.at[member->value];
		parent[f->function] = join_family(r, &all, f, stem_of(f, &kind));
	}
	free(members.at);
	strings_destroy(&stems);
	map_destroy(&all.heads);
	strings_destroy(&all.names);
	return parent;
}

/* The compiler splits f into a head and f.part.0. The head calls the part, or jumps to it, which
 * looks like a second call from the head's caller; neither is a new call of f. A call of the part
 * counts only where the head was inlined into the caller. */
static void discount_inner_calls(struct report *r)
{
	const struct profile *p = r->profile;
	struct map enters_head = {0};
	vec_each (arc, r->selection->arcs)
		if (site_clone(p, arc->to) < CLONE_PART)
			*map_slot(&enters_head, arc->from, r->function_of[arc->to]) = 1;
	for (size_t i = 0; i < r->selection->arcs.n; i++) {
		const struct arc *arc = &r->selection->arcs.at[i];
		uint32_t callee = r->function_of[arc->to];
		enum clone kind = site_clone(p, arc->to);
		bool from_head = r->function_of[arc->from] == callee &&
				 site_clone(p, arc->from) < CLONE_PART;
		if (kind == CLONE_PIECE ||
		    (kind == CLONE_PART && (from_head || map_get(&enters_head, arc->from, callee))))
			r->arc_counts[i] = false;
	}
	map_destroy(&enters_head);
}

static void fold_clones(struct report *r)
{
	uint32_t *parent = find_parents(r), *moved = mem_zero(r->functions.n, sizeof *moved);
	uint32_t kept = 0;
	for (uint32_t i = 0; i < r->functions.n; i++) {
		if (parent[i] != i)
			continue;
		r->functions.at[kept] = r->functions.at[i];
		moved[i] = r->functions.at[kept].function = kept;
		kept++;
	}
	r->functions.n = kept;
	for (size_t i = 1; i < r->profile->sites.n; i++)
		r->function_of[i] = moved[parent[r->function_of[i]]];
	free_all(moved, parent);
	discount_inner_calls(r);
}

void collect_functions(struct report *r)
{
	const struct profile *p = r->profile;
	r->function_of = mem_zero(p->sites.n, sizeof *r->function_of);
	r->arc_counts = mem_zero(r->selection->arcs.n, sizeof *r->arc_counts);
	assign_sites(r);
	for (size_t i = 0; i < r->selection->arcs.n; i++)
		r->arc_counts[i] =
			r->selection->arcs.at[i].count &&
			!is_folded_static(r->view, p->sites.at[r->selection->arcs.at[i].to].nl);
	if (view_has(r->view, OPT_FOLD_CLONES))
		fold_clones(r);
	name_functions(r);
}
