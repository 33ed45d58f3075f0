/* One walk over a unit finds everything: libdw's own search for the scopes of an address would walk
 * it again for each. */
#include "debug/scopes.h"

#include <dwarf.h>

#include "util/text.h"

enum { MAX_NESTING = 256, MAX_REFERENCES = 8 };

struct position *positions_in(const struct line_query *q, uint64_t low, uint64_t high,
			      struct position **end)
{
	struct position *first = q->at + vec_bisect(each, *q, each->addr < low);
	for (*end = first; *end < q->at + q->n && (*end)->addr < high;)
		++*end;
	return first;
}

const char *source_path(struct line_query *q, Dwarf_Die *unit, const char *file)
{
	if (!file)
		return NULL;
	Dwarf_Attribute a;
	const char *dir = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &a));
	bool joined = file[0] == '/' || !dir || (dir[0] != '/' && strstr(file, dir) == file);
	while (!joined && file[0] == '.' && file[1] == '/')
		file += 2;
	char *path = joined ? mem_printf("%s", file) : mem_printf("%s/%s", dir, file);
	const char *kept = strings_add(&q->strings, path);
	free(path);
	return kept;
}

static const char *text_of(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute a;
	return dwarf_formstring(dwarf_attr_integrate(die, attribute, &a));
}

static uint32_t number_of(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute a;
	Dwarf_Word value = 0;
	dwarf_formudata(dwarf_attr_integrate(die, attribute, &a), &value);
	return (uint32_t)value;
}

static const char *linkage_name(Dwarf_Die *die)
{
	const char *name = text_of(die, DW_AT_linkage_name);
	return name ? name : text_of(die, DW_AT_MIPS_linkage_name);
}

/* The entry that declares a function, which is the one that lies in its class or namespace. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	Dwarf_Attribute a;
	Dwarf_Die next;
	for (int i = 0; i < MAX_REFERENCES &&
			(dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &a), &next) ||
			 dwarf_formref_die(dwarf_attr(&die, DW_AT_specification, &a), &next));
	     i++)
		die = next;
	return die;
}

/* A split unit's files are those of its other half. */
static const char *file_of(Dwarf_Die *unit, Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute a;
	Dwarf_Die owner;
	Dwarf_Files *files;
	uint8_t type;
	if (!dwarf_attr_integrate(die, attribute, &a) ||
	    dwarf_cu_info(a.cu, NULL, &type, &owner, NULL, NULL, NULL, NULL) != 0 ||
	    dwarf_getsrcfiles(type == DW_UT_split_compile ? unit : &owner, &files, NULL) != 0)
		return NULL;
	return dwarf_filesrc(files, number_of(die, attribute), NULL, NULL);
}

/* ---- The walk ---- */

struct parent {
	uint32_t instance, holder; /* 1 + index, or 0 */
	int depth;
};

static void take_inlined(struct scopes *s, Dwarf_Die *die, struct position *each,
			 const struct position *end, struct parent *as)
{
	struct line_query *q = s->query;
	const char *name = linkage_name(die) ? linkage_name(die) : text_of(die, DW_AT_name);
	if (!name)
		return;
	name = strings_add(&q->strings, name);
	if (q->wants_inlinings)
		vec_push(q->inlinings, (struct inlining){(size_t)(each - q->at), name});
	bool is_new = !s->dies.n || s->dies.at[s->dies.n - 1].addr != die->addr;
	if (q->wants_instances && is_new) {
		vec_push(s->dies, *die);
		vec_push(q->instances, (struct instance){as->instance, .name = name});
		as->instance = (uint32_t)q->instances.n;
	}
	for (; each < end; each++) {
		each->inlined = name;
		each->instance = as->instance;
	}
}

/* A function that names no file, as GCC's lambdas do not, gets the one from which it makes an
 * inlined call. */
static void take_function_file(struct scopes *s, Dwarf_Die *die, bool inlined,
			       struct position *each, const struct position *end)
{
	if (inlined && each->function_file)
		return;
	const char *file =
		source_path(s->query, s->unit,
			    file_of(s->unit, die, inlined ? DW_AT_call_file : DW_AT_decl_file));
	for (; each < end; each++)
		each->function_file = file;
}

/* Notes an entry that has code. Returns whether the entry's children need to be visited. */
static bool take_code(struct scopes *s, Dwarf_Die *die, int tag, struct parent *as)
{
	bool inlined = tag == DW_TAG_inlined_subroutine, has_range = false, has_site = false;
	Dwarf_Addr base, low, high;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &low, &high)) > 0;) {
		if (tag == DW_TAG_subprogram && !has_range && low && s->query->wants_instances) {
			vec_push(s->copies, low);
			*map_slot(&s->copy_of, (uintptr_t)declaration_of(*die).addr, 0) =
				(uint32_t)s->copies.n;
		}
		has_range = true;
		if (inlined && s->query->wants_bounds)
			vec_push(s->inlined, (struct inlined_range){low, high});
		struct position *end, *each = positions_in(s->query, low, low ? high : 0, &end);
		has_site |= each < end;
		if (tag != DW_TAG_lexical_block && each < end)
			take_function_file(s, die, inlined, each, end);
		if (inlined && each < end)
			take_inlined(s, die, each, end, as);
	}
	/* A function's local classes can have code outside it, so look in all but inlines. */
	return has_site || !has_range || !inlined;
}

/* Parents are visited first, so the innermost inlined function is the one that stays. */
static void walk(struct scopes *s, Dwarf_Die *parent, struct parent above)
{
	Dwarf_Die die;
	if (above.depth++ == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);
		struct parent as = above;
		bool holds = tag == DW_TAG_subprogram || tag == DW_TAG_namespace ||
			     tag == DW_TAG_module || tag == DW_TAG_structure_type ||
			     tag == DW_TAG_class_type || tag == DW_TAG_union_type;
		if (holds && s->query->wants_instances) {
			*map_slot(&s->holder_of, (uintptr_t)die.addr, 0) = above.holder;
			vec_push(s->holders, die);
			as = (struct parent){0, (uint32_t)s->holders.n, above.depth};
		}
		bool is_code = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_subprogram ||
			       tag == DW_TAG_lexical_block;
		if (is_code ? take_code(s, &die, tag, &as) : holds)
			walk(s, &die, as);
	} while (dwarf_siblingof(&die, &die) == 0);
}

/* ---- Names ---- */

/* A C++ function that no other file can call has no mangled name here. */
static const char *qualified(struct scopes *s, Dwarf_Die die, const char *name, struct arena *arena)
{
	uint32_t line = number_of(&die, DW_AT_decl_line);
	for (int i = 0; i < MAX_NESTING; i++) {
		uint32_t holder = map_get(&s->holder_of, (uintptr_t)declaration_of(die).addr, 0);
		if (!holder)
			break;
		die = s->holders.at[holder - 1];
		const char *outer = text_of(&die, DW_AT_name);
		if (!outer && dwarf_tag(&die) == DW_TAG_namespace)
			outer = "(anonymous namespace)";
		else if (!outer)
			outer = arena_printf(arena, "{unnamed type, line %u}",
					     MAX(line, number_of(&die, DW_AT_decl_line)));
		name = arena_printf(arena, "%s::%s", outer, name);
	}
	return name;
}

static bool has_overloads(int language)
{
	enum { CXX_17 = 0x2A, CXX_20 };
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
	       language == CXX_17 || language == CXX_20;
}

static void describe(struct scopes *s, Dwarf_Die *unit, bool overloads, Dwarf_Die *die,
		     struct instance *instance)
{
	struct line_query *q = s->query;
	struct arena arena = {0};
	uint32_t copy = map_get(&s->copy_of, (uintptr_t)declaration_of(*die).addr, 0);
	instance->copy_addr = copy ? s->copies.at[copy - 1] : 0;
	instance->call_file = source_path(q, unit, file_of(unit, die, DW_AT_call_file));
	instance->call_line = number_of(die, DW_AT_call_line);
	instance->file = source_path(q, unit, file_of(unit, die, DW_AT_decl_file));
	const char *source = instance->file && !linkage_name(die) ? base_name(instance->file) : "";
	if (!linkage_name(die) && overloads) {
		instance->name =
			strings_add(&q->strings, qualified(s, *die, instance->name, &arena));
		source = arena_printf(&arena, "%s:%u", source, number_of(die, DW_AT_decl_line));
	} else if (dwarf_hasattr_integrate(die, DW_AT_external)) {
		source = "";
	}
	instance->source = strings_add(&q->strings, source);
	arena_destroy(&arena);
}

void scopes_walk(struct scopes *s, Dwarf_Die *unit, Dwarf_Die *full)
{
	size_t first = s->query->instances.n;
	s->unit = unit;
	s->inlined.n = s->dies.n = s->holders.n = s->copies.n = 0;
	map_destroy(&s->holder_of);
	map_destroy(&s->copy_of);
	walk(s, full, (struct parent){0});
	for (size_t i = 0; i < s->dies.n; i++)
		describe(s, unit, has_overloads(dwarf_srclang(full)), &s->dies.at[i],
			 &s->query->instances.at[first + i]);
}

void scopes_destroy(struct scopes *s)
{
	free_all(s->inlined.at, s->dies.at, s->holders.at, s->copies.at);
	maps_destroy(&s->holder_of, &s->copy_of);
}
