/* An unwinder's store of rules. libdw finds and decodes the call-frame information for an address.
 * The result is kept, so that a frame seen before costs one look-up. */
#include "debug/rules.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "debug/elffile.h"
#include "debug/frames.h"

struct tables {
	struct elffile eh_file, debug_file;
	Dwarf_CFI *eh_frame;
	Dwarf *dwarf;
	described_list functions; /* listed only once one is asked for */
	bool opened, has_debug_frame, is_listed;
};

struct unwinder *unwinder_create(void)
{
	return mem_zero(1, sizeof(struct unwinder));
}

void unwinder_forget_rules(struct unwinder *u)
{
	if (!u)
		return;
	free(u->rules.at);
	map_destroy(&u->rule_index);
	arena_destroy(&u->arena);
	*u = (struct unwinder){.tables = u->tables};
}

void unwinder_destroy(struct unwinder *u)
{
	if (!u)
		return;
	vec_each (t, u->tables) {
		dwarf_cfi_end(t->eh_frame);
		dwarf_end(t->dwarf);
		elffile_close(&t->eh_file);
		elffile_close(&t->debug_file);
		free(t->functions.at);
	}
	unwinder_forget_rules(u);
	free(u->tables.at);
	free(u);
}

static struct tables *tables_of(struct unwinder *u, uint32_t file)
{
	struct tables *t = vec_reach(u->tables, file);
	GElf_Shdr header;
	if (!t->opened && u->client->open(u->client, file, &t->eh_file)) {
		t->eh_frame = dwarf_getcfi_elf(t->eh_file.elf);
		t->has_debug_frame = elffile_section(&t->eh_file, ".debug_frame", &header) ||
				     elffile_section(&t->eh_file, ".zdebug_frame", &header);
		elffile_close_fd(&t->eh_file);
	}
	t->opened = true;
	return t;
}

/* .debug_frame comes second, because libdw reads all the debug sections along with it. */
static Dwarf_Frame *find_frame(struct unwinder *u, uint32_t file, uint64_t link_addr)
{
	struct tables *t = tables_of(u, file);
	Dwarf_Frame *frame;
	if (dwarf_cfi_addrframe(t->eh_frame, link_addr, &frame) == 0)
		return frame;
	if (t->has_debug_frame && u->client->open(u->client, file, &t->debug_file)) {
		t->dwarf = dwarf_begin_elf(t->debug_file.elf, DWARF_C_READ, NULL);
		elffile_close_fd(&t->debug_file);
	}
	t->has_debug_frame = false;
	return dwarf_cfi_addrframe(dwarf_getcfi(t->dwarf), link_addr, &frame) == 0 ? frame : NULL;
}

uint64_t rules_function_start(struct unwinder *u, struct code_place place)
{
	struct tables *t = tables_of(u, place.file);
	if (!t->is_listed && t->eh_frame)
		t->functions = frames_find(&t->eh_file);
	t->is_listed = true;
	size_t next = vec_bisect(each, t->functions, each->addr <= place.link_addr);
	const struct described *d = next ? &t->functions.at[next - 1] : NULL;
	return d && place.link_addr - d->addr < d->size ? d->addr : 0;
}

static struct expression keep(struct unwinder *u, const Dwarf_Op *ops, size_t n)
{
	return (struct expression){
		memcpy(arena_alloc(&u->arena, n * sizeof *ops), ops, n * sizeof *ops), n};
}

static struct rule *make_rule(struct unwinder *u, Dwarf_Frame *frame, const struct machine *mach)
{
	struct rule head = {0};
	Dwarf_Op *ops, few[3];
	size_t n;
	int return_reg = dwarf_frame_info(frame, NULL, NULL, &head.signal_frame);
	if (return_reg < 0 || return_reg >= UNWIND_REGS || dwarf_frame_cfa(frame, &ops, &n) != 0 ||
	    !n)
		return NULL;
	head.cfa = keep(u, ops, n);
	head.return_reg = (unsigned)return_reg;

	struct saved saved[UNWIND_REGS];
	for (unsigned reg = 0; reg < MAX(mach->nregs, head.return_reg + 1); reg++) {
		if (dwarf_frame_register(frame, (int)reg, few, &ops, &n) != 0)
			return NULL;
		/* Only for the return address is "undefined" believed: libdw says it of %rbx too.
		 */
		if (n)
			saved[head.nsaved++] = (struct saved){reg, keep(u, ops, n)};
		else if (ops && reg == head.return_reg)
			head.outermost = true;
	}
	struct rule *rule = arena_alloc(&u->arena, sizeof head + head.nsaved * sizeof *saved);
	*rule = head;
	memcpy(rule->saved, saved, head.nsaved * sizeof *saved);
	return rule;
}

static struct saved saved_at(struct unwinder *u, unsigned reg, int32_t offset)
{
	Dwarf_Op ops[] = {{.atom = DW_OP_call_frame_cfa},
			  {DW_OP_plus_uconst, .number = (uint64_t)offset}};
	return (struct saved){reg, keep(u, ops, COUNT_OF(ops))};
}

static struct rule *infer_rule(struct unwinder *u, struct code_place place,
			       const struct machine *mach)
{
	struct inferred_frame f = u->client->infer(u->client, place);
	if (!f.is_known || mach->elf != EM_X86_64)
		return NULL;
	struct rule *rule =
		arena_alloc(&u->arena, sizeof *rule + mach->nregs * sizeof *rule->saved);
	Dwarf_Op cfa = {DW_OP_bregx, f.base, .number2 = (uint64_t)f.offset};
	*rule = (struct rule){keep(u, &cfa, 1), .return_reg = INFERRED_REGS};
	rule->lost = ~f.intact & ~(1U << mach->sp);
	for (unsigned reg = 0; reg < INFERRED_REGS; reg++)
		if (f.saved[reg] && !(f.intact >> reg & 1))
			rule->saved[rule->nsaved++] = saved_at(u, reg, f.saved[reg]);
	rule->saved[rule->nsaved++] = saved_at(u, rule->return_reg, -8);
	return rule;
}

struct rule *rule_at(struct unwinder *u, struct code_place place, const struct machine *mach)
{
	if (!place.file)
		return NULL;
	uint32_t *slot =
		map_slot(&u->rule_index, place.link_addr, (uint64_t)place.file << 16 | mach->elf);
	if (!*slot) {
		Dwarf_Frame *frame = find_frame(u, place.file, place.link_addr);
		vec_push(u->rules, frame ? make_rule(u, frame, mach) : infer_rule(u, place, mach));
		*slot = (uint32_t)u->rules.n;
		free(frame);
	}
	return u->rules.at[*slot - 1];
}
