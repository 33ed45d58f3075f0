/* Walking a stack, one rule at a time. Code that has no rule is taken to keep a frame pointer. */
#include <dwarf.h>

#include "debug/rules.h"

static const struct machine machines[] = {
	{EM_X86_64, 8, 7, 6, 17, UINT64_MAX},
	{EM_386, 4, 4, 5, 9, UINT32_MAX},
	{EM_AARCH64, 8, 31, 29, 32, (1ULL << 48) - 1},
};

/* A frame that takes a stack far toward the end of its copy. */
struct large_frame {
	size_t depth; /* from 1; or 0 if there is none */
	struct code_place place;
	uint64_t addr, cfa;
	const struct snapshot *callers; /* from the finder */
	const struct rule *entry_rule;
};

enum { LARGE_FRAME_BYTES = 4096, MAX_LARGE_FRAMES = 8 };

static enum unwind_step trouble(const struct frame_state *f)
{
	return f->past_copy ? STEP_CUT : STEP_FAILED;
}

static void set_register(struct frame_state *f, unsigned reg, uint64_t value)
{
	f->regs[reg] = value;
	f->known |= 1ULL << reg;
}

static enum unwind_step step_by_rule(struct frame_state *f, const struct rule *rule,
				     const struct machine *mach, uint64_t *pc)
{
	if (rule->outermost)
		return STEP_END;
	if (!expression_value(&rule->cfa, f, &f->cfa))
		return trouble(f);
	bool was_past_copy = f->past_copy;
	/* Every rule speaks of this frame's registers, so none changes until all are worked out. */
	uint64_t values[UNWIND_REGS], changed = 0;
	uint64_t known = (f->known & ~rule->lost) | 1ULL << mach->sp;
	for (unsigned i = 0; i < rule->nsaved; i++) {
		const struct saved *s = &rule->saved[i];
		values[i] = 0;
		f->below_copy = false;
		bool is_known = expression_fetch(&s->where, f, &values[i]);
		/* In an epilogue a rule may outlive the pop that has already restored its register.
		 */
		if (is_known || !f->below_copy || s->reg == rule->return_reg) {
			changed |= 1ULL << i;
			known = (known & ~(1ULL << s->reg)) | (uint64_t)is_known << s->reg;
		}
	}
	if (!(known >> rule->return_reg & 1))
		return trouble(f);
	f->regs[mach->sp] = f->cfa;
	for (unsigned i = 0; i < rule->nsaved; i++)
		if (changed >> i & 1)
			f->regs[rule->saved[i].reg] = values[i];
	f->known = known;
	f->past_copy = was_past_copy;
	*pc = f->regs[rule->return_reg];
	return STEP_ON;
}

static enum unwind_step step_by_frame_pointer(struct frame_state *f, const struct machine *mach,
					      uint64_t *pc)
{
	uint64_t fp = f->regs[mach->fp], outer_fp;
	if (!(f->known >> mach->fp & 1) || fp % mach->word_bytes || (fp && fp < f->regs[mach->sp]))
		return STEP_FAILED;
	if (!fp)
		return STEP_END;
	if (!frame_read(f, fp, &outer_fp) || !frame_read(f, fp + mach->word_bytes, pc))
		return trouble(f);
	f->known = 0;
	set_register(f, mach->fp, outer_fp);
	set_register(f, mach->sp, fp + 2ULL * mach->word_bytes);
	return STEP_ON;
}

/* On x86-64 a trampoline's frame is one word, which may be a saved frame pointer, and the stack's
 * alignment tells whether that word is there yet. On other machines it has a frame pointer. */
static enum unwind_step step_over_trampoline(struct frame_state *f, const struct machine *mach,
					     uint64_t *pc)
{
	uint64_t cfa = (f->regs[mach->sp] | 15) + 1;
	if (mach->elf != EM_X86_64)
		return step_by_frame_pointer(f, mach, pc);
	if (!frame_read(f, cfa - 8, pc) ||
	    (f->regs[mach->fp] == cfa - 16 && !frame_read(f, cfa - 16, &f->regs[mach->fp])))
		return trouble(f);
	f->regs[mach->sp] = cfa;
	return STEP_ON;
}

static bool needs_frame_pointer(const struct rule *rule, const struct machine *mach)
{
	const Dwarf_Op *op = rule->cfa.ops;
	return rule->cfa.n == 1 && op->atom == DW_OP_bregx && op->number == mach->fp;
}

/* Arguments that were pushed for a call may lie between the frame's own bytes and the stack
 * pointer, so it is the first place from there on that has a return address above it. */
static void recover_frame_pointer(struct unwinder *u, struct rule *rule, struct frame_state *f,
				  const struct machine *mach, struct code_place place)
{
	enum { MOST_PUSHED_BYTES = 128 };
	if (!rule->is_measured)
		rule->frame_bytes =
			u->client->frame_bytes(u->client, place, rules_function_start(u, place));
	rule->is_measured = true;
	if (rule->frame_bytes < 0)
		return;
	uint64_t lowest = f->regs[mach->sp] + (uint64_t)rule->frame_bytes, pc;
	for (uint64_t fp = (lowest + 15) & ~15ULL;
	     fp <= lowest + MOST_PUSHED_BYTES && frame_read(f, fp + mach->word_bytes, &pc);
	     fp += 16) {
		if (u->client->is_code(u->client, pc)) {
			set_register(f, mach->fp, fp);
			return;
		}
	}
}

/* The chain can take over from a frame that keeps a frame pointer, if it agrees with the stack so
 * far. It is followed only through such frames: past any other it would skip a caller. */
static enum unwind_step follow_chain(struct unwinder *u, const struct snapshot *snap,
				     const struct machine *mach, struct code_place place,
				     size_t next)
{
	for (; next < MIN(snap->chain_length, UNWIND_MAX_FRAMES / 2); next++) {
		const struct rule *rule = rule_at(u, place, mach);
		if (rule && rule->outermost)
			return STEP_END;
		if (!rule || !needs_frame_pointer(rule, mach) ||
		    !u->client->is_code(u->client, snap->chain[next]))
			return STEP_CUT;
		place = u->client->visit(u->client, snap->chain[next] - 1);
	}
	return STEP_CUT;
}

/* How many links of the chain lie below the frame pointer; or SIZE_MAX if it does not lead there.
 */
static size_t links_below(const struct snapshot *snap, const struct machine *mach,
			  struct frame_state f)
{
	size_t links = 0;
	for (uint64_t fp = snap->regs[mach->fp]; fp != f.regs[mach->fp]; links++)
		if (links == snap->chain_length || !frame_read(&f, fp, &fp))
			return SIZE_MAX;
	return f.known >> mach->fp & 1 ? links : SIZE_MAX;
}

static struct frame_state state_of(const struct snapshot *snap, const struct machine *mach)
{
	struct frame_state f = {.known = snap->known,
				.word_bytes = mach->word_bytes,
				.copy = {snap->stack, snap->regs[mach->sp], snap->stack_size}};
	memcpy(f.regs, snap->regs, sizeof f.regs);
	return f;
}

/* Goes on in the finder's copy, if that agrees with this one. */
static enum unwind_step step_to_callers(struct frame_state *f, const struct rule *rule,
					const struct large_frame *large, const struct machine *mach,
					uint64_t *pc)
{
	struct frame_state found = state_of(large->callers, mach),
			   other = large->callers->pc ? found : *f;
	other.copy = found.copy;
	uint64_t other_pc = 0;
	enum unwind_step step = step_by_rule(f, rule, mach, pc);
	if (step_by_rule(&other, large->callers->pc ? large->entry_rule : rule, mach, &other_pc) !=
		    STEP_ON ||
	    other.cfa != large->cfa || (step == STEP_ON && *pc != other_pc))
		return step;
	*f = other;
	*pc = other_pc;
	return STEP_ON;
}

/* large lists the frames whose callers have been found, innermost first. The next item becomes the
 * outermost large frame beyond those. */
static enum unwind_step walk(struct unwinder *u, const struct snapshot *snap,
			     const struct machine *mach, struct large_frame *large)
{
	u->client->restart(u->client);
	struct code_place place = u->client->visit(u->client, snap->pc);
	if (!mach || !(snap->known >> mach->sp & 1))
		return STEP_FAILED;
	struct frame_state f = state_of(snap, mach);
	uint64_t addr = snap->pc;
	bool interrupted = true;
	for (size_t n = 1; n < UNWIND_MAX_FRAMES; n++) {
		struct rule *rule = rule_at(u, place, mach);
		uint64_t pc = 0, sp = f.regs[mach->sp];
		f.regs[mach->sp] += place.pushed;
		if (!rule && place.frameless)
			return STEP_CUT;
		if (snap->is_blocked && rule && !(f.known >> mach->fp & 1) &&
		    needs_frame_pointer(rule, mach))
			recover_frame_pointer(u, rule, &f, mach, place);
		f.cfa = 0;
		bool is_found = rule && large->callers && large->depth == n;
		enum unwind_step step = is_found ? step_to_callers(&f, rule, large++, mach, &pc)
					: rule   ? step_by_rule(&f, rule, mach, &pc)
					: place.trampoline ? step_over_trampoline(&f, mach, &pc)
							   : step_by_frame_pointer(&f, mach, &pc);
		if (f.cfa >= MAX(sp + LARGE_FRAME_BYTES, f.copy.addr + f.copy.size / 2) &&
		    !is_found && !large->callers && !place.is_moved)
			*large = (struct large_frame){n, place, addr, .cfa = f.cfa};
		if (step == STEP_CUT && snap->chain_length && n < UNWIND_MAX_FRAMES / 2)
			return follow_chain(u, snap, mach, place, links_below(snap, mach, f));
		pc &= mach->address_mask;
		/* Hand-written code may have any value in the frame pointer's register, 0 too. */
		if (!rule && n == 1 && (step == STEP_END || (step == STEP_ON && !pc)))
			return STEP_FAILED;
		if (step != STEP_ON || !pc)
			return step == STEP_ON ? STEP_END : step;
		/* Only a function that has made no call can leave the stack pointer where it was.
		 */
		bool signal_frame = rule && rule->signal_frame;
		if (!signal_frame && f.regs[mach->sp] < sp + !interrupted)
			return STEP_FAILED;
		interrupted = signal_frame;
		if (signal_frame && snap->outer.size && f.regs[mach->sp] == snap->outer.addr)
			f.copy = snap->outer;
		addr = pc - !interrupted;
		place = u->client->visit(u->client, addr);
	}
	return STEP_CUT;
}

/* The finder is asked only if every call passes the function's start. That is not so of a part that
 * the compiler has split off, which starts with its frame already made. */
static bool find_callers(struct unwinder *u, struct caller_finder *finder,
			 const struct machine *mach, struct large_frame *large)
{
	struct code_place start = {large->place.file,
				   .link_addr = rules_function_start(u, large->place)};
	const struct rule *rule = start.link_addr ? rule_at(u, start, mach) : NULL;
	const Dwarf_Op *op = rule ? rule->cfa.ops : NULL;
	if (!op || op->atom != DW_OP_bregx || op->number != mach->sp ||
	    op->number2 > mach->word_bytes)
		return false;
	large->entry_rule = rule;
	large->callers = finder->find(
		finder, large->addr - (large->place.link_addr - start.link_addr), large->cfa);
	return large->callers;
}

static const struct machine *machine_of(const struct snapshot *snap)
{
	return array_find(m, machines, m->elf == snap->machine);
}

uint64_t snapshot_stack_pointer(const struct snapshot *snap)
{
	const struct machine *m = machine_of(snap);
	return m ? snap->regs[m->sp] : 0;
}

void snapshot_set_stack_pointer(struct snapshot *snap, uint64_t sp)
{
	const struct machine *m = machine_of(snap);
	if (m) {
		snap->regs[m->sp] = sp;
		snap->known |= 1ULL << m->sp;
	}
}

enum unwind_step unwind(struct unwinder *u, const struct snapshot *snap, struct unwind_client *c)
{
	u->client = c;
	const struct machine *m = machine_of(snap);
	struct large_frame large[MAX_LARGE_FRAMES + 1] = {0};
	enum unwind_step end = walk(u, snap, m, large);
	struct large_frame *next = large;
	for (; end == STEP_CUT && snap->finder && next->depth && next < large + MAX_LARGE_FRAMES &&
	       find_callers(u, snap->finder, m, next);
	     next++)
		end = walk(u, snap, m, large);
	/* The finder's copies are believed only if they lead to the thread's start, as a
	 * coroutine's stack does not. */
	return end != STEP_END && next != large ? walk(u, snap, m, &(struct large_frame){0}) : end;
}
