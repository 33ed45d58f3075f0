/* A module's functions, from its symbols and unwind tables; and which of them to count. */
#include <fnmatch.h>

#include "debug/demangle.h"
#include "debug/frames.h"
#include "record/source/patch/patch.h"
#include "util/cursor.h"
#include "util/text.h"

#define LOADER_HOOK "_dl_debug_state"
/* Each new thread calls this, from the first function that it enters. */
#define THREAD_HOOK "__ctype_init"

struct finder {
	struct binary *binary;
	const struct module *module;
	const struct elffile *file;
	const struct counting *choice;
	described_list frames; /* by address */
	struct map for_loader; /* the words of its dynamic section and its lists of constructors */
	bool chosen, is_loader, is_libc;
	struct string_table names; /* of the symbols that its relocations refer to */
	struct arena arena;
};

/* The loader needs no other module. That is tested first, as a file's exports can be very many. */
bool is_loader(const struct elffile *f)
{
	GElf_Shdr header;
	return !elffile_section_of_type(f, SHT_GNU_verneed, &header) &&
	       elffile_export(f, LOADER_HOOK);
}

bool is_chosen_module(const struct counting *choice, const struct module *m)
{
	return (!choice->modules || regex_matches(choice->modules, m->path)) &&
	       !(choice->not_modules && regex_matches(choice->not_modules, m->path));
}

static bool has_text_relocations(const struct elffile *f)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elffile_section_of_type(f, SHT_DYNAMIC, &header), NULL);
	GElf_Dyn d;
	for (int i = 0; gelf_getdyn(data, i, &d); i++)
		if (d.d_tag == DT_TEXTREL || (d.d_tag == DT_FLAGS && (d.d_un.d_val & DF_TEXTREL)))
			return true;
	return false;
}

const char *refusal_of(const struct elffile *f)
{
	GElf_Shdr header;
	if (f->header.e_machine != EM_X86_64 || f->header.e_ident[EI_CLASS] != ELFCLASS64)
		return "only x86-64 code can be patched";
	if (elffile_section(f, ".note.go.buildid", &header) ||
	    elffile_section(f, ".go.buildinfo", &header))
		return "it is Go code, whose runtime must know every address that it stops at";
	if (has_text_relocations(f))
		return "the loader changes its code";
	return NULL;
}

static bool is_one_of(const char *name, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (**patterns == *name && fnmatch(*patterns, name, 0) == 0)
			return true;
	return false;
}

/* addr is that of a PLT entry or a slot, by which the module calls name. */
static void add_callee(struct binary *s, const char *name, uint64_t addr)
{
	static const char *const readers[] = {"memcpy", "memmove", "mempcpy",  "__mem*_chk",
					      "memcmp", "bcmp",    "mprotect", NULL};
	static const char *const samplers[] = {"monstartup", "__monstartup", NULL};
	if (nl_flags_for(name))
		vec_push(s->hooks, addr);
	else if (is_one_of(name, readers))
		*map_slot(&s->callees, addr, 0) = CALLEE_READS;
	else if (is_one_of(name, samplers))
		*map_slot(&s->callees, addr, 0) = CALLEE_SAMPLES;
}

/* ---- Bytes ---- */

/* Notes each aligned word of data that could be an address of code. */
static void add_words(struct binary *s, struct machine_code data)
{
	struct cursor c = cur_make(data.bytes, data.size, false);
	cur_bytes(&c, -data.addr % 8);
	uint64_t low = s->code.at[0].addr;
	uint64_t high = s->code.at[s->code.n - 1].addr + s->code.at[s->code.n - 1].size;
	while (!cur_failed(&c) && cur_left(&c) >= 8) {
		uint64_t word = cur_u64(&c);
		if (word >= low && word < high)
			vec_push(s->pointers, word);
	}
}

static void add_relocations(struct finder *f, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf *elf = f->file->elf;
	Elf_Scn *table = elf_getscn(elf, header->sh_link);
	GElf_Shdr table_header = {0};
	Elf_Data *symbols = gelf_getshdr(table, &table_header) ? elf_getdata(table, NULL) : NULL;
	if (symbols && !f->names.section)
		f->names = elffile_strings(f->file, table_header.sh_link, &f->arena);
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Rela r;
	for (int i = 0; gelf_getrela(data, i, &r); i++) {
		GElf_Sym symbol = {0};
		if (GELF_R_SYM(r.r_info))
			gelf_getsym(symbols, (int)GELF_R_SYM(r.r_info), &symbol);
		uint64_t value = symbol.st_value + (uint64_t)r.r_addend;
		vec_push(f->binary->pointers, value);
		if (symbol.st_value && GELF_R_TYPE(r.r_info) == R_X86_64_GLOB_DAT &&
		    value < MAX_PATCHED_ADDRESS)
			*map_slot(&f->binary->slots, r.r_offset, 0) = (uint32_t)value;
		if (f->names.section == table_header.sh_link && symbol.st_name < f->names.size)
			add_callee(f->binary, f->names.text + symbol.st_name, r.r_offset);
	}
}

/* Notes the symbols that have no type. The namelist lacks those that share a function's address. */
static void add_labels(struct binary *s, Elf_Scn *section)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++)
		if (GELF_ST_TYPE(symbol.st_info) == STT_NOTYPE && symbol.st_shndx != SHN_UNDEF &&
		    symbol.st_shndx != SHN_ABS)
			vec_push(s->labels, symbol.st_value);
}

/* A slot whose relocation is packed, or resolved by the linker, has its address in place. */
static void add_slots(struct binary *s, struct machine_code table)
{
	struct cursor c = cur_make(table.bytes, table.size, false);
	for (uint64_t at = table.addr; cur_left(&c) >= 8; at += 8) {
		uint64_t value = cur_u64(&c);
		if (value && value < MAX_PATCHED_ADDRESS)
			*map_slot(&s->slots, at, 0) = (uint32_t)value;
	}
}

static void add_for_loader(struct finder *f, struct machine_code list)
{
	struct cursor c = cur_make(list.bytes, list.size, false);
	while (cur_left(&c) >= 8)
		*map_slot(&f->for_loader, cur_u64(&c), 0) = true;
}

static struct machine_code bytes_at(const struct finder *f, uint64_t addr, uint64_t file_off,
				    uint64_t size)
{
	Elf_Data *data = elf_getdata_rawchunk(f->file->elf, (int64_t)file_off, size, ELF_T_BYTE);
	return (struct machine_code){f->binary->layout, addr, data ? data->d_buf : NULL,
				     data ? data->d_size : 0};
}

static int compare_code(const void *a, const void *b)
{
	return ORDER(((const struct machine_code *)a)->addr,
		     ((const struct machine_code *)b)->addr);
}

/* A section's size, with the few bytes up to the next code section, which the jump in a short last
 * function may need. */
static uint64_t padded_size(const struct finder *f, Elf_Scn *section, const GElf_Shdr *h)
{
	enum { MOST_PADDING = 15 };
	GElf_Shdr next;
	bool adjoins = (h->sh_flags & SHF_EXECINSTR) &&
		       gelf_getshdr(elf_nextscn(f->file->elf, section), &next) &&
		       (next.sh_flags & SHF_EXECINSTR) &&
		       next.sh_addr - (h->sh_addr + h->sh_size) <= MOST_PADDING &&
		       next.sh_offset - h->sh_offset == next.sh_addr - h->sh_addr;
	return adjoins ? next.sh_addr - h->sh_addr : h->sh_size;
}

/* By sections, since one segment may hold both code and constants. */
static void read_sections(struct finder *f)
{
	struct binary *s = f->binary;
	Elf *elf = f->file->elf;
	size_t names = 0;
	elf_getshdrstrndx(elf, &names);
	VEC(struct machine_code) scanned = {0};
	GElf_Shdr h;
	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(elf, scn)) && gelf_getshdr(scn, &h);) {
		const char *name = elf_strptr(elf, names, h.sh_name);
		if (h.sh_type == SHT_SYMTAB)
			add_labels(s, scn);
		if (!(h.sh_flags & SHF_ALLOC) || h.sh_type == SHT_NOBITS || !name ||
		    h.sh_addr >= MAX_PATCHED_ADDRESS ||
		    h.sh_size >= MAX_PATCHED_ADDRESS - h.sh_addr)
			continue;
		if (h.sh_type == SHT_RELA)
			add_relocations(f, scn, &h);
		if ((h.sh_type != SHT_PROGBITS && !(h.sh_flags & SHF_WRITE)) ||
		    starts_with(name, ".eh_frame") || starts_with(name, ".gcc_except"))
			continue;
		struct machine_code bytes =
			bytes_at(f, h.sh_addr, h.sh_offset, padded_size(f, scn, &h));
		if (starts_with(name, ".plt") || starts_with(name, ".iplt") || !bytes.size)
			continue;
		if (strcmp(name, ".got") == 0)
			add_slots(s, bytes);
		if (h.sh_type == SHT_INIT_ARRAY || h.sh_type == SHT_FINI_ARRAY ||
		    h.sh_type == SHT_DYNAMIC)
			add_for_loader(f, bytes);
		if (h.sh_flags & SHF_EXECINSTR)
			vec_push(s->code, bytes);
		else
			vec_push(s->data, bytes);
		if (!(h.sh_flags & (SHF_EXECINSTR | SHF_WRITE)))
			vec_push(s->constants, bytes);
		if (!(h.sh_flags & SHF_EXECINSTR) &&
		    ((h.sh_flags & SHF_WRITE) || !s->layout->relocatable))
			vec_push(scanned, bytes);
	}
	vec_sort(s->code, compare_code);
	for (size_t i = 0; s->code.n && i < scanned.n; i++)
		add_words(s, scanned.at[i]);
	free(scanned.at);
}

/* ---- Functions ---- */

static enum reason reason_by_name(const struct finder *f, const struct nl *nl)
{
	static const char *const replaced[] = {"exec[lv]", "exec[lv]p", "execle", "execvpe", NULL};
	if (nl->flags & NL_RESOLVER)
		return REASON_RUNS_EARLY;
	return f->is_libc && is_one_of(nl->name, replaced) ? REASON_REPLACED : REASON_NONE;
}

static bool matches(struct finder *f, const regex_t *pattern, const struct nl *nl)
{
	return nl && (regex_matches(pattern, nl->name) ||
		      regex_matches(pattern, demangle(&f->arena, nl->name, false)));
}

/* Whether a function is to be counted. Most of the loader's have run before counting begins, so
 * their counts would be short; for_programs lists the exceptions. */
static bool is_wanted(struct finder *f, const struct nl *nl)
{
	static const char *const for_programs[] = {"__tls_get_addr", NULL};
	const struct counting *c = f->choice;
	if (!f->chosen || (nl && (nl->flags & NL_OVERHEAD)) ||
	    (f->is_loader && !(nl && is_one_of(nl->name, for_programs))))
		return false;
	return (!c->functions || matches(f, c->functions, nl)) &&
	       !(c->not_functions && matches(f, c->not_functions, nl));
}

/* Adds a symbol's routine. frame is the last unwind entry that starts at or before it, or NULL. */
static void add_named(struct finder *f, const struct nl *nl, const struct described *frame)
{
	struct binary *s = f->binary;
	if (nl->flags & PROF_SYMBOL_PLT)
		add_callee(s, arena_text(&f->arena, nl->name, strcspn(nl->name, "@")), nl->value);
	else if (nl_flags_for(nl->name))
		vec_push(s->hooks, nl->value);
	bool starts = frame && frame->addr == nl->value;
	bool inside = frame && !starts && nl->value - frame->addr < frame->size;
	if ((nl->flags & PROF_SYMBOL_PLT) || ((nl->flags & NL_LABEL) && !starts)) {
		vec_push(s->pointers, nl->value);
		return;
	}
	struct routine r = {nl->value, starts ? MIN(nl->size, frame->size) : nl->size, true,
			    .is_part = strstr(nl->name, ".cold"), .wanted = is_wanted(f, nl)};
	r.is_described = starts || inside;
	r.reason = reason_by_name(f, nl);
	if (inside || (starts && !frame->is_entered))
		r.reason = REASON_ODD_ENTRY;
	vec_push(s->routines, r);
}

static void add_unnamed(struct finder *f, const struct described *frame)
{
	if (!nllookup(f->module, frame->addr))
		vec_push(f->binary->routines,
			 (struct routine){frame->addr, frame->size, false, !frame->is_entered,
					  .wanted = is_wanted(f, NULL), .is_described = true});
}

static void find_routines(struct finder *f)
{
	f->frames = frames_find(f->file);
	size_t next = 0;
	vec_each (nl, f->module->nl) {
		for (; next < f->frames.n && f->frames.at[next].addr <= nl->value; next++)
			add_unnamed(f, &f->frames.at[next]);
		add_named(f, nl, next ? &f->frames.at[next - 1] : NULL);
	}
	while (next < f->frames.n)
		add_unnamed(f, &f->frames.at[next++]);
}

/* Drops the routines that lie outside the code, ends each where the next begins, and marks those
 * that get a hook. */
static void settle_routines(struct finder *f)
{
	struct binary *s = f->binary;
	uint64_t entry = elffile_interpreter(f->file) ? f->file->header.e_entry : 0;
	uint64_t thread_hook = f->is_libc ? elffile_export(f->file, THREAD_HOOK) : 0;
	uint64_t loader_hook = f->is_loader ? elffile_export(f->file, LOADER_HOOK) : 0;
	size_t kept = 0, code = 0;
	vec_each (each, s->routines) {
		struct routine r = *each, *before = kept ? &s->routines.at[kept - 1] : NULL;
		while (code < s->code.n && s->code.at[code].addr + s->code.at[code].size <= r.addr)
			code++;
		if (code == s->code.n || r.addr < s->code.at[code].addr || !r.size ||
		    (before && r.addr <= before->addr))
			continue;
		r.size = MIN(r.size, s->code.at[code].addr + s->code.at[code].size - r.addr);
		if (before)
			before->size = MIN(before->size, r.addr - before->addr);
		r.reason = r.addr == entry ? REASON_ODD_ENTRY : r.reason;
		r.is_loaders = r.addr == entry || map_get(&f->for_loader, r.addr, 0);
		if (r.addr == loader_hook)
			r.hook = HOOK_LOADER;
		else if (r.addr == thread_hook)
			r.hook = HOOK_THREAD;
		s->routines.at[kept++] = r;
	}
	s->routines.n = kept;
}

void binary_create(struct binary *s, const struct module *m, const struct elffile *file,
		   const struct counting *choice)
{
	*s = (struct binary){&m->layout, .arcs = choice->calls == CALLS_ARCS};
	struct finder f = {s, m, file, choice, .chosen = is_chosen_module(choice, m)};
	s->has_run = f.is_loader = is_loader(file);
	if (m->layout.nsegments)
		s->base = m->layout.segments[0].addr - m->layout.segments[0].file_off;
	GElf_Shdr header;
	f.is_libc = elffile_section_of_type(file, SHT_GNU_verdef, &header) &&
		    elffile_export(file, THREAD_HOOK);
	read_sections(&f);
	find_routines(&f);
	settle_routines(&f);
	free(f.frames.at);
	map_destroy(&f.for_loader);
	arena_destroy(&f.arena);
}

void binary_destroy(struct binary *s)
{
	free_all(s->code.at, s->data.at, s->routines.at, s->pointers.at, s->hooks.at, s->labels.at,
		 s->constants.at);
	map_destroy(&s->slots);
	map_destroy(&s->callees);
}
