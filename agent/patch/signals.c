/* Shows a program's signal handlers its own addresses.
 *
 * A signal may come while a stub runs. The handler is then given the context of the instruction
 * that the stub stands for, so a runtime knows its faults, and any unwinder finds its way. Each
 * handler has a front of its own, for good: code that learns of a front from the kernel may call it
 * at any time, and reaches the handler that it expects. */
#ifdef __x86_64__
#include "agent/handlers.h"
#include "agent/patch/patch.h"

#define FRONTS 256
enum { FRONT_BYTES = 16, WORD = 8 };

/* qemu-user 7 enters a handler with its stack misaligned, and realigning it rules out a tail call.
 */
#define APART __attribute__((noinline, force_align_arg_pointer))

static _Atomic uintptr_t handlers[FRONTS];

/* A front passes its number as a fourth argument, and the stack pointer as a fifth. */
extern const char prof_fronts[] __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
	".p2align 4\n"
	".type prof_fronts, @function\n"
	"prof_fronts: .cfi_startproc\n"
	".rept " QUOTED(FRONTS) "\n"
				"1: endbr64\n"
				"movl $(1b - prof_fronts) / 16, %ecx\n"
				"{disp32} jmp 2f\n"
				".byte 0xCC, 0xCC\n"
				".endr\n"
				"2: movq %rsp, %r8\n"
				"jmp prof_deliver\n"
				".cfi_endproc\n"
				".size prof_fronts, . - prof_fronts\n"
				".popsection");

/* ---- Between the two contexts ---- */

/* Labels in hooks/x86_64.S, in order of address. The slow paths lie between the last two. */
#pragma GCC visibility push(hidden)
extern const char __prof_mcount[], ___prof_fentry[], prof_fentry_end[], prof_hooks_end[];
#pragma GCC visibility pop

static bool is_between(greg_t pc, const char *start, const char *end)
{
	return (uintptr_t)pc >= (uintptr_t)start && (uintptr_t)pc < (uintptr_t)end;
}

static bool is_in_hook(greg_t pc)
{
	return is_between(pc, ___prof_fentry, prof_hooks_end);
}

/* What a hook's fast path pushes. A stub's probe pushes the first two. */
static const uint8_t quick[] = {REG_RAX, REG_RCX, REG_RDX};

/* Pops the first n registers of saved, which were pushed in that order. */
static void restore(greg_t *regs, const uint8_t *saved, size_t n)
{
	const greg_t *stack = (const greg_t *)regs[REG_RSP];
	for (size_t i = 0; i < n; i++)
		if (saved[i] != REG_RSP)
			regs[saved[i]] = stack[n - 1 - i];
	regs[REG_RSP] = (greg_t)&stack[n];
}

/* Undoes a call that has pushed those registers. */
static void unwind(greg_t *regs, const uint8_t *saved, size_t n)
{
	restore(regs, saved, n);
	restore(regs, (const uint8_t[]){REG_RIP}, 1);
}

/* Changes the registers in a hook to those in the stub that called it, if one did. A word that is
 * no register's is listed as REG_RSP. */
static void leave_hook(greg_t *regs)
{
	static const uint8_t argument[] = {REG_RSP};
	static const uint8_t slow[] = {REG_RBP, REG_RBX, REG_RAX, REG_RCX, REG_RDX, REG_RSI,
				       REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11, REG_RSP};
	const greg_t *stack = (const greg_t *)regs[REG_RSP];
	const struct way_back *way;
	bool is_quick = is_between(regs[REG_RIP], ___prof_fentry, prof_fentry_end);
	for (size_t n = 0;
	     is_in_hook(regs[REG_RIP]) && n <= (is_quick ? sizeof quick : sizeof slow); n++) {
		if (!is_quick && is_between(stack[n], __prof_mcount, prof_hooks_end)) {
			unwind(regs, slow, n);
			unwind(regs, argument, 1);
			return;
		}
		if (n <= sizeof quick && prof_patched_at((uintptr_t)stack[n], false, &way)) {
			/* On the way to a slow path, the one word is its argument. */
			bool is_argument = n == 1 && (!is_quick || stack[0] == stack[2]);
			unwind(regs, is_argument ? argument : quick, n);
			return;
		}
	}
}

/* Where execution must resume to run the program's instruction at pc: its copy in the stub if a
 * jump has overwritten it, and otherwise pc itself. */
static greg_t resumable(const struct patched *m, greg_t pc)
{
	const struct patch *p = m->patch;
	uintptr_t at = (uintptr_t)pc - m->info.dlpi_addr;
	const struct edit *e = patch_part(p, PART_EDITS),
			  *end = e + p->bytes[PART_EDITS] / sizeof *e;
	while (e < end && (at <= e->at || at >= e->at + e->size))
		e++;
	const struct way_back *ways = patch_part(p, PART_WAYS), *best = NULL;
	for (size_t i = 0; e < end && i < p->bytes[PART_WAYS] / sizeof *ways; i++)
		if (ways[i].kind == WAY_COPIES && ways[i].origin >= e->at && ways[i].origin <= at &&
		    (!best || ways[i].origin > best->origin))
			best = &ways[i];
	return best ? (greg_t)(m->stubs + best->at + (at - best->origin)) : pc;
}

static bool has_pc_as_address(int signal)
{
	return signal == SIGILL || signal == SIGFPE || signal == SIGTRAP;
}

static APART void call_with_own_context(int signal, siginfo_t *info, ucontext_t *context,
					handler_fn *handler)
{
	greg_t *now = context->uc_mcontext.gregs, real[REG_RIP + 1], shown[REG_RIP + 1];
	for (size_t i = 0; i <= REG_RIP; i++)
		real[i] = shown[i] = now[i];
	leave_hook(shown);
	const struct way_back *way;
	const struct patched *m = prof_patched_at((uintptr_t)shown[REG_RIP], true, &way);
	if (!m) {
		handler(signal, info, context);
		return;
	}
	uintptr_t at = (uintptr_t)shown[REG_RIP] - m->stubs;
	restore(shown, quick, way_saved(way, at));
	uintptr_t origin = m->info.dlpi_addr + way_origin(way, at);
	shown[REG_RIP] = (greg_t)origin;
	shown[REG_RSP] += way->pushed;
	for (size_t i = 0; i <= REG_RIP; i++)
		now[i] = shown[i];
	if (has_pc_as_address(signal) && (greg_t)info->si_addr == real[REG_RIP])
		info->si_addr = (void *)shown[REG_RIP];

	handler(signal, info, context);

	if (now[REG_RIP] == shown[REG_RIP] && now[REG_RSP] == shown[REG_RSP]) {
		for (size_t i = 0; i <= REG_RIP; i++)
			now[i] = shown[i] == real[i] ? now[i] : real[i];
		return;
	}
	/* The handler has changed the context, to skip an instruction or to fake a call. The
	 * addresses that it chose may be ones that our jump has overwritten. */
	greg_t *top = (greg_t *)now[REG_RSP];
	if (!m->stubs)
		return;
	now[REG_RIP] = resumable(m, now[REG_RIP]);
	if (now[REG_RSP] < shown[REG_RSP] && shown[REG_RSP] - now[REG_RSP] <= 4096 &&
	    *top == shown[REG_RIP])
		*top = resumable(m, *top);
}

static APART bool is_in_our_code(const ucontext_t *context)
{
	uintptr_t pc = (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
	const struct way_back *way;
	return is_in_hook((greg_t)pc) || prof_patched_at(pc, true, &way);
}

/* Both calls are tail calls, so that a handler usually finds no frame of ours. */
void prof_handler_call(int signal, siginfo_t *info, void *context, handler_fn *handler)
{
	if (is_in_our_code(context))
		call_with_own_context(signal, info, context, handler);
	else
		handler(signal, info, context);
}

/* The kernel puts the context just above the return address. Any other caller may pass none. */
static __attribute__((used)) void prof_deliver(int signal, siginfo_t *info, void *context,
					       unsigned front, const char *sp)
{
	handler_fn *handler = (handler_fn *)handlers[front];
	if (context == sp + WORD)
		prof_handler_call(signal, info, context, handler);
	else
		handler(signal, info, context);
}

/* ---- Installing ---- */

static bool is_front(sighandler_t handler)
{
	return (uintptr_t)handler - (uintptr_t)prof_fronts < FRONTS * FRONT_BYTES;
}

sighandler_t prof_handler_front(sighandler_t handler)
{
	if ((intptr_t)handler <= (intptr_t)SIG_HOLD || is_front(handler))
		return handler;
	for (size_t i = 0; i < FRONTS; i++) {
		uintptr_t known = 0;
		if (atomic_compare_exchange_strong(&handlers[i], &known, (uintptr_t)handler) ||
		    known == (uintptr_t)handler)
			return (sighandler_t)((uintptr_t)prof_fronts + i * FRONT_BYTES);
	}
	return handler;
}

sighandler_t prof_handler_behind(sighandler_t front)
{
	size_t i = ((uintptr_t)front - (uintptr_t)prof_fronts) / FRONT_BYTES;
	return is_front(front) ? (sighandler_t)handlers[i] : front;
}

void prof_handler_front_libc(void)
{
	struct {
		sighandler_t handler;
		uint64_t rest[3];
	} action = {0};
	if (sys(SYS_rt_sigaction, TIMER_SIGNAL, NULL, &action, KERNEL_SIGSET_BYTES) != 0 ||
	    action.handler == prof_handler_front(action.handler))
		return;
	action.handler = prof_handler_front(action.handler);
	sys(SYS_rt_sigaction, TIMER_SIGNAL, &action, NULL, KERNEL_SIGSET_BYTES);
}

/* libc's other ways to set a handler do not pass through our sigaction. */
#define SETTER(name)                                                                               \
	static sighandler_t set_by_##name(int number, sighandler_t handler)                        \
	{                                                                                          \
		return prof_handler_behind(NEXT(name)(number, prof_handler_front(handler)));       \
	}                                                                                          \
	IN_PLACE_OF(name, set_by_##name)

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
extern __typeof__(signal) bsd_signal;
SETTER(signal);
SETTER(bsd_signal);
SETTER(ssignal);
SETTER(sysv_signal);
SETTER(__sysv_signal);
SETTER(sigset);
#endif
