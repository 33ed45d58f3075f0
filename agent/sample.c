/* One sample of the timer clock: where the thread was, and for --stacks a copy of its stack.
 * Unwinding here could hang or crash, so prof-record does it. */
#include <sys/prctl.h>

#include "agent/agent.h"

static uint64_t interrupted_pc(const mcontext_t *m)
{
#if defined(__x86_64__)
	return (uint64_t)m->gregs[REG_RIP];
#elif defined(__i386__)
	return (uint32_t)m->gregs[REG_EIP];
#elif defined(__aarch64__)
	return m->pc;
#elif defined(__arm__)
	return m->arm_pc;
#elif defined(__riscv)
	return m->__gregs[REG_PC];
#elif defined(__powerpc64__)
	return m->gp_regs[32];
#elif defined(__s390__)
	return m->psw.addr;
#elif defined(__loongarch__)
	return m->__pc;
#else
#error "libprof does not know where this machine keeps the pc of a signal"
#endif
}

/* Fills in the registers by DWARF number. */
static void copy_registers(struct sample_stack *s, const mcontext_t *m)
{
#if defined(__x86_64__)
	static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
				    REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
				    REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
	for (size_t i = 0; i < sizeof order / sizeof *order; i++)
		s->regs[i] = (uint64_t)m->gregs[order[i]];
	s->known = (1U << sizeof order / sizeof *order) - 1;
#elif defined(__aarch64__)
	memcpy(s->regs, m->regs, sizeof m->regs);
	s->known = UINT32_MAX;
	s->regs[31] = m->sp;
#else
	(void)m;
	s->known = 0;
#endif
}

/* 0 on machines whose stacks are not unwound. */
static uintptr_t stack_pointer(const mcontext_t *m)
{
#if defined(__x86_64__)
	return (uintptr_t)m->gregs[REG_RSP];
#elif defined(__aarch64__)
	return m->sp;
#else
	(void)m;
	return 0;
#endif
}

/* Where two signals come at once, ours interrupts the other's handler before its first
 * instruction. The time was used by what that signal interrupted, whose context is the handler's
 * third argument and lies just above its stack pointer. */
static const ucontext_t *past_unstarted_handlers(const ucontext_t *place)
{
	for (;;) {
		const mcontext_t *m = &place->uc_mcontext;
#if defined(__x86_64__)
		enum { KERNEL_CONTEXT_BYTES = 304 };
		uintptr_t context = (uintptr_t)m->gregs[REG_RDX];
		bool unstarted = context == stack_pointer(m) + 8 && m->gregs[REG_RAX] == 0 &&
				 (uintptr_t)m->gregs[REG_RSI] == context + KERNEL_CONTEXT_BYTES;
#elif defined(__aarch64__)
		uintptr_t context = m->regs[2];
		bool unstarted = m->regs[1] == m->sp && context == m->sp + sizeof(siginfo_t) &&
				 m->regs[0] < _NSIG && m->regs[29] > context;
#else
		uintptr_t context = stack_pointer(m);
		bool unstarted = false;
#endif
		/* A program's registers could match by chance, so the context in memory is checked
		 * too. */
		ucontext_t head;
		size_t n = offsetof(ucontext_t, uc_stack) + sizeof head.uc_stack;
		if (!unstarted || prof_peek(&head, context, n) != n || head.uc_link ||
		    !head.uc_stack.ss_sp || head.uc_stack.ss_sp != place->uc_stack.ss_sp)
			return place;
		place = (const ucontext_t *)context;
	}
}

/* If the thread is on its signal stack, the context of the signal that took it there; else NULL.
 * That context is the highest on the stack, and is recognised by its uc_stack field. */
static const ucontext_t *entry_to_signal_stack(const ucontext_t *place)
{
	enum { MAX_FRAME_BYTES = 16384, KNOWN_PART = 512 };
	uintptr_t sp = stack_pointer(&place->uc_mcontext), base = (uintptr_t)place->uc_stack.ss_sp;
	size_t size = place->uc_stack.ss_size;
	if (sp - base >= size)
		return NULL;
	for (uintptr_t at = (base + size - KNOWN_PART) & ~15UL;
	     at > sp && base + size - at < MAX_FRAME_BYTES; at -= 16) {
		const ucontext_t *c = (const ucontext_t *)at;
		if (!c->uc_link && (uintptr_t)c->uc_stack.ss_sp == base &&
		    c->uc_stack.ss_size == size && stack_pointer(&c->uc_mcontext) - base >= size)
			return c;
	}
	return NULL;
}

static void copy_stack(struct sample_stack *s, const ucontext_t *place, size_t room)
{
	enum { REGISTER_BYTES = 512 }; /* of a context, up to the end of its general registers */
	copy_registers(s, &place->uc_mcontext);
	uintptr_t sp = stack_pointer(&place->uc_mcontext) & ~(sizeof sp - 1);
	const ucontext_t *entry = entry_to_signal_stack(place);
	size_t first = entry ? (uintptr_t)entry + REGISTER_BYTES - sp : room;
	s->size = sp ? (uint32_t)prof_peek(s->bytes, sp, first < room ? first : room) : 0;
	s->outer_addr = entry ? stack_pointer(&entry->uc_mcontext) : 0;
	s->outer_size =
		entry ? (uint32_t)prof_peek(s->bytes + s->size, s->outer_addr, room - s->size) : 0;
	/* The registers come just before the bytes, and one of them may be the return address. */
	size_t words = (sizeof s->regs + s->size + s->outer_size) / sizeof(uintptr_t);
	s->nmodules = prof_modules_of((const uintptr_t *)s->regs, words, s->modules);
}

static void fill(struct sample *s, const struct thread *t, uint32_t periods,
		 const ucontext_t *place, uint32_t more_slots)
{
	*s = (struct sample){.time_ns = prof_clock_ns(CLOCK_MONOTONIC),
			     .process = prof_process.id,
			     .pid = prof_process.pid,
			     .tid = t->tid,
			     .cpu = UINT32_MAX,
			     .periods = periods};
	sys(SYS_getcpu, &s->cpu, NULL, NULL);
	sys(SYS_prctl, PR_GET_NAME, s->name);
	struct sample_stack *stack = (struct sample_stack *)(s + 1);
	if (prof_process.stack_bytes)
		stack->more_slots = more_slots;
	if (!place)
		return;
	s->pc = interrupted_pc(&place->uc_mcontext);
	s->module = prof_module_at(s->pc);
	if (prof_process.stack_bytes)
		copy_stack(stack, place, (size_t)prof_process.stack_bytes * (1 + more_slots));
}

static bool take_slot(struct control *c, uint32_t slot)
{
	return atomic_compare_exchange_strong(&c->slot_state[slot], &(uint32_t){SLOT_FREE},
					      SLOT_BUSY + prof_process.id);
}

void prof_sample(struct thread *t, uint32_t periods, const ucontext_t *place)
{
	if (!periods)
		return;
	place = place ? past_unstarted_handlers(place) : NULL;
	if (!prof_process.recorded) {
		prof_count(t, COUNTER_SAMPLES, place ? interrupted_pc(&place->uc_mcontext) : 0,
			   periods);
		return;
	}
	struct control *c = prof_process.control;
	uint32_t slots = prof_process.slots;
	for (uint32_t slot; c->next_slot < slots && (slot = c->next_slot++) < slots;) {
		if (!take_slot(c, slot))
			continue;
		/* Long copies get only half of the slots, as a cut stack is better than none. */
		uint32_t more = 0;
		while (more < c->more_slots && slot + more < slots / 2 &&
		       take_slot(c, slot + more + 1))
			more++;
		fill((struct sample *)(c->slot_memory + (size_t)slot * prof_process.slot_bytes), t,
		     periods, place, more);
		c->slot_state[slot] = SLOT_READY;
		return;
	}
	c->lost[PROF_LOST_SAMPLES] += periods;
}
