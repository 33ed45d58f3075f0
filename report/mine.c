/* Telling the user's own functions from other code, and giving that code's time to them.
 *
 * By default they are the program's functions, without those of a toolchain or of a library that
 * was compiled in. Where a function's source file is not known, its name must tell. */
#include "debug/crates.h"
#include "report/names.h"
#include "report/steps.h"
#include "util/text.h"

/* Parts of a path, since a toolchain or a sysroot can be installed anywhere. */
static const char *const library_sources[] = {"/usr/include/",
					      "/usr/local/include/",
					      "/include/c++/",
					      "/lib/gcc/",
					      "/lib/gcc-cross/",
					      "/lib/clang/",
					      "/libgcc/",
					      "/libstdc++-v3/",
					      "/sysdeps/",
					      "/rustc/",
					      "/rust/deps/",
					      "/lib/rustlib/",
					      "cargo/registry/",
					      "/registry/src/",
					      "cargo/git/checkouts/",
					      "/usr/local/go/src/",
					      "/usr/lib/go-",
					      "/usr/share/go-",
					      "/pkg/mod/"};

/* How the brief names of the C, C++ and Go runtimes and standard libraries begin. */
static const char *const toolchain_names[] = {
	"std::",  "__gnu_cxx::", "__cxxabiv1::", "operator new", "operator delete",
	"__rust", "runtime.",    "__libc_",      "__cxa_"};

/* The same of what is taken for a library's only if its source is unknown: names that C reserves,
 * and the namespaces of widespread C++ libraries whose code is in their headers. */
static const char *const likely_library_names[] = {"__",
						   "_IO_",
						   "_dl_",
						   "_int_",
						   "absl::",
						   "asio::",
						   "boost::",
						   "Eigen::",
						   "fmt::",
						   "folly::",
						   "google::protobuf::",
						   "nlohmann::",
						   "ranges::",
						   "rapidjson::",
						   "simdjson::",
						   "spdlog::",
						   "tbb::"};

static const char *const toolchain_crates[] = {
	"std", "core", "alloc", "hashbrown", "compiler_builtins", "__rustc"};

/* The older mangling is that of C++, with a last part that is a hash. */
static bool is_rust(const char *symbol)
{
	const char *hash = starts_with(symbol, "_ZN") ? strstr(symbol, "17h") : NULL;
	while (hash && (strspn(hash + 3, "0123456789abcdef") != 16 || hash[19] != 'E'))
		hash = strstr(hash + 1, "17h");
	return hash || (starts_with(symbol, "_R") && symbol[2] && strchr("CINMXY", symbol[2]));
}

struct sorter {
	const struct report *report;
	struct arena arena;
	struct strings crates; /* that are not the user's; empty until they are needed */
};

/* A crate such as serde may leave no trace but that of serde_json, so the first word of each name
 * counts too, unless the program's main is in a crate of that name. */
static void list_library_crates(struct sorter *s)
{
	const struct report *r = s->report;
	vec_each (m, r->profile->catalog.modules)
		if ((*m)->file && profile_is_user_program(r->profile, *m))
			crates_find((*m)->file, &s->crates);
	const char *entry = "";
	vec_each (f, r->functions)
		if (f->nl && is_rust(f->nl->name) && strstr(f->nl->name, "4main") &&
		    ends_with(brief_name(&s->arena, f->nl->name), "::main"))
			entry = brief_name(&s->arena, f->nl->name);
	for (size_t i = s->crates.all.n; i-- > 0;) {
		const char *crate = s->crates.all.at[i];
		const char *word = arena_text(&s->arena, crate, strcspn(crate, "_"));
		if (strcmp(entry, arena_printf(&s->arena, "%s::main", word)) != 0)
			strings_add(&s->crates, word);
	}
	for (size_t i = 0; i < COUNT_OF(toolchain_crates); i++)
		strings_add(&s->crates, toolchain_crates[i]);
}

/* Whether a Rust path, perhaps of a reference or a slice, starts in a crate of the user's. A
 * primitive type or a type parameter is in no crate. */
static bool is_in_own_crate(struct sorter *s, const char *path)
{
	if (!s->crates.all.n)
		list_library_crates(s);
	size_t end = strcspn(path, ":>"), start = end;
	while (start && !strchr("<&*[( ", path[start - 1]))
		start--;
	return path[end] == ':' &&
	       !strings_has(&s->crates, arena_text(&s->arena, path + start, end - start));
}

/* Rust lets <Type as Trait>::f be written only in the crate of the type or in that of the trait. */
static bool is_own_rust(struct sorter *s, const char *name)
{
	const char *as = name[0] == '<' ? strstr(name, " as ") : NULL;
	return is_in_own_crate(s, name) || (as && is_in_own_crate(s, as + strlen(" as ")));
}

static bool is_own_by_default(struct sorter *s, const struct profrec *f, const char *source)
{
	if (!profile_is_user_program(s->report->profile, f->module) || !f->nl ||
	    (f->nl->flags & (NL_OVERHEAD | PROF_SYMBOL_PLT)) ||
	    (source && array_find(part, library_sources, strstr(source, *part))))
		return false;
	const char *name = brief_name(&s->arena, f->nl->name);
	if (is_rust(f->nl->name))
		return is_own_rust(s, name);
	return !array_find(prefix, toolchain_names, starts_with(name, *prefix)) &&
	       strcmp(name, "_start") != 0 &&
	       (source || !array_find(prefix, likely_library_names, starts_with(name, *prefix)));
}

static bool fits_pattern(struct sorter *s, const struct profrec *f, const regex_t *pattern)
{
	const char *name = f->nl ? f->nl->name : f->name;
	return regex_matches(pattern, name) ||
	       regex_matches(pattern, demangle(&s->arena, name, false)) ||
	       regex_matches(pattern, brief_name(&s->arena, name)) ||
	       (*f->module->path && regex_matches(pattern, f->module->path));
}

bool profrec_is_cut_marker(const struct profrec *row)
{
	return strcmp(row->name, MARKER_CUT) == 0 || strcmp(row->name, MARKER_FAILED) == 0 ||
	       strcmp(row->name, MARKER_GAP) == 0;
}

void mark_mine(struct report *r)
{
	const struct profile *p = r->profile;
	const char **sources = mem_zero(r->functions.n, sizeof *sources);
	for (site_id i = 1; i < p->sites.n; i++)
		if (!sources[r->function_of[i]])
			sources[r->function_of[i]] = profile_function_file(p, i);
	struct sorter s = {.report = r};
	vec_each (f, r->functions)
		f->is_mine = !profrec_is_cut_marker(f) &&
			     (r->view->mine ? fits_pattern(&s, f, r->view->mine)
					    : is_own_by_default(&s, f, sources[f->function]));
	strings_destroy(&s.crates);
	arena_destroy(&s.arena);
	free(sources);
}

void keep_mine(struct report *r)
{
	const struct profile *p = r->profile;
	struct frame *frames = arena_alloc(&r->arena, p->frames.n * sizeof *frames);
	/* By stack: its innermost frame that stays as a caller, or 0. That is a function of the
	 * user's, or a marker of missing frames, one of which may have been the user's. */
	stack_id *kept = mem_zero(p->frames.n, sizeof *kept);
	for (stack_id i = 1; i < p->frames.n; i++) {
		const struct frame *f = &p->frames.at[i];
		const struct profrec *function = &r->functions.at[r->function_of[f->site]];
		stack_id above = kept[f->caller];
		kept[i] = function->is_mine || profrec_is_cut_marker(function) ? i : above;
		if (kept[i] == i)
			frames[i] = (struct frame){above, .site = f->site};
		else if (above && r->functions.at[r->function_of[frames[above].site]].is_mine)
			frames[i] = frames[above];
		else
			frames[i] = *f;
	}
	free(kept);
	r->frames = frames;
	for (size_t i = 0; i < r->selection->arcs.n; i++)
		r->arc_counts[i] &=
			r->functions.at[r->function_of[r->selection->arcs.at[i].to]].is_mine;
}
