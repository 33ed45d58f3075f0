/* Copying the stack of an allocation, for prof-record to unwind. */
#include "agent/heap/heap.h"

enum {
	FIRST_STACK_BYTES = 1 << 20, /* the kernel maps nothing else this close below its end */
	START_BYTES = 1024,          /* ample for the frames with which libc starts a thread */
	SHALLOW_BYTES = 8192,        /* copying this much costs as much as the rest of a sample */
	BATCH_BYTES = 1 << 19,       /* of unread copies, at which prof-record is woken */
	BACKLOG_BYTES = 8 << 20,     /* of unread copies, after which the agent waits */
};

extern void *__libc_stack_end __attribute__((weak));

static _Atomic uint32_t mean_bytes;

/* The registers that a call preserves, and their DWARF numbers. */
#ifdef __x86_64__
static const uint8_t numbers[] = {7, 3, 6, 12, 13, 14, 15};
#else
static const uint8_t numbers[] = {31, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30};
#endif

struct request {
	uint64_t pc, regs[sizeof numbers]; /* the stack pointer is first */
	uint64_t weight, plain_weight;
	uint32_t ticket;
};

ALWAYS_INLINE void save_registers(struct request *r)
{
#ifdef __x86_64__
	__asm__ volatile("leaq 0(%%rip), %%rax; movq %%rax, (%0); movq %%rsp, 8(%0)\n"
			 "movq %%rbx, 16(%0); movq %%rbp, 24(%0); movq %%r12, 32(%0)\n"
			 "movq %%r13, 40(%0); movq %%r14, 48(%0); movq %%r15, 56(%0)"
			 :
			 : "r"(r)
			 : "rax", "memory");
#else
	__asm__ volatile("adr x9, .; mov x10, sp; stp x9, x10, [%0]; stp x19, x20, [%0, 16]\n"
			 "stp x21, x22, [%0, 32]; stp x23, x24, [%0, 48]; stp x25, x26, [%0, 64]\n"
			 "stp x27, x28, [%0, 80]; stp x29, x30, [%0, 96]"
			 :
			 : "r"(r)
			 : "x9", "x10", "memory");
#endif
}

/* No frame lies above the first thread's arguments, or above another's thread-local storage. That
 * storage can be large, so a thread's start is the better guide where it is known. */
static uintptr_t first_stack_end(void)
{
	return &__libc_stack_end ? (uintptr_t)__libc_stack_end + sizeof(uintptr_t) : 0;
}

static uintptr_t thread_stack_end(void)
{
	uintptr_t storage = (uintptr_t)&prof_heap_self, end = prof_self->start_frame + START_BYTES;
	return prof_self->start_frame && end < storage ? end : storage;
}

static size_t bytes_worth_copying(uintptr_t sp)
{
	size_t first = first_stack_end() - sp, other = thread_stack_end() - sp;
	size_t bytes = first < other ? first : other;
	return bytes < HEAP_STACK_BYTES ? bytes : HEAP_STACK_BYTES;
}

/* A coroutine's stack may end anywhere, so the kernel does the copying, which is slow. That is not
 * needed on the first stack, or where it has already copied all the way to a thread's end. */
static size_t copy_bytes(unsigned char *to, uintptr_t sp, size_t n)
{
	static THREAD_LOCAL size_t readable;
	if (first_stack_end() - sp > FIRST_STACK_BYTES && thread_stack_end() - sp > readable) {
		n = prof_peek(to, sp, n);
		readable = sp + n == thread_stack_end() ? n : readable;
		return n;
	}
	for (size_t i = 0; i < n / sizeof(uintptr_t); i++)
		((uintptr_t *)to)[i] = ((const volatile uintptr_t *)sp)[i];
	return n;
}

/* ---- Modules ---- */

enum { SCANNED_WORDS = 8192, BATCH_WORDS = 512 };

/* Finding the modules that a stack points into costs more than copying it. But most of a stack is
 * as it was at the last copy, so a thread keeps a growing list, and looks only at new words. */
struct scanned {
	uint32_t unloads; /* prof_unloads, when the list was begun */
	uint32_t nmodules, modules[SAMPLE_MODULES];
	uintptr_t batch[BATCH_WORDS];
	uintptr_t salt;                 /* a new one makes every word new */
	uintptr_t words[SCANNED_WORDS]; /* by address, each plus salt */
};

/* False if the list is full. */
static bool add_modules(struct scanned *k, size_t n, uint32_t ids[SAMPLE_MODULES])
{
	for (uint32_t nids = prof_modules_of(k->batch, n, ids); nids--;) {
		uint32_t i = 0;
		while (i < k->nmodules && k->modules[i] != ids[nids])
			i++;
		if (i == SAMPLE_MODULES)
			return false;
		k->modules[i] = ids[nids];
		k->nmodules += i == k->nmodules;
	}
	return true;
}

static bool scan_new_words(struct scanned *k, struct sample_stack *s, uintptr_t sp, size_t n)
{
	const uintptr_t *words = (const uintptr_t *)s->bytes, salt = k->salt;
	size_t used = 0;
	for (; used < sizeof numbers; used++)
		k->batch[used] = s->regs[numbers[used]];
	for (size_t i = 0; i < n; i++) {
		uintptr_t word = words[i],
			  *last = &k->words[(sp / sizeof word + i) % SCANNED_WORDS];
		k->batch[used] = word;
		used += *last != word + salt;
		*last = word + salt;
		if (used < BATCH_WORDS)
			continue;
		if (!add_modules(k, used, s->modules))
			return false;
		used = 0;
	}
	return add_modules(k, used, s->modules);
}

/* Lists at least the modules that the registers and the n words of a copy point into. */
static void list_modules(struct sample_stack *s, uintptr_t sp, size_t n)
{
	struct scanned **kept = prof_heap_scanned();
	struct scanned *k = !kept ? NULL : *kept ? *kept : (*kept = prof_map(sizeof *k));
	uint32_t unloads = prof_unloads();
	if (k && k->unloads == unloads && scan_new_words(k, s, sp, n)) {
		s->nmodules = k->nmodules;
		memcpy(s->modules, k->modules, k->nmodules * sizeof *k->modules);
		return;
	}
	if (k) {
		k->unloads = unloads;
		k->nmodules = 0;
		k->salt += HASH_MULTIPLIER;
	}
	s->nmodules = prof_modules_of((const uintptr_t *)s->regs, SAMPLE_REGS + n, s->modules);
}

/* ---- Posting ---- */

/* Keeps the copies that prof-record has not read from filling memory. */
static void limit_backlog(size_t bytes)
{
	static _Atomic uint32_t backlog, taken_then;
	struct heap_log_note *log = prof_gate.heap_log;
	uint32_t taken = log ? log->taken : 0;
	if (atomic_exchange(&taken_then, taken) != taken)
		backlog = 0;
	uint32_t before = log ? atomic_fetch_add(&backlog, (uint32_t)bytes) : 0;
	if (before < BATCH_BYTES && before + bytes >= BATCH_BYTES)
		prof_ring();
	else if (before > BACKLOG_BYTES && log->claimed != taken)
		prof_await(&log->taken, taken);
}

static void copy_stack(void *request)
{
	static _Atomic uint32_t tickets, own_module;
	struct request *r = request;
	size_t room = bytes_worth_copying(r->regs[0]);
	size_t size = sizeof(struct heap_stack_note) + sizeof(struct sample_stack) + room;
	limit_backlog(size);
	struct heap_stack_note *note = prof_note(NOTE_HEAP_STACK, size);
	if (!note)
		return;
	struct sample_stack *s = (struct sample_stack *)(note + 1);
	for (size_t i = 0; i < sizeof numbers; i++) {
		s->regs[numbers[i]] = r->regs[i];
		s->known |= 1ULL << numbers[i];
	}
	size_t copied = copy_bytes(s->bytes, r->regs[0], room);
	s->size = (uint32_t)copied;
	list_modules(s, r->regs[0], copied / sizeof(uintptr_t));
	mean_bytes = (mean_bytes * 15 + (uint32_t)copied) / 16;
	note->ticket = r->ticket = ++tickets;
	note->tid = prof_self->tid;
	note->weight = r->weight;
	note->plain_weight = r->plain_weight;
	note->pc = r->pc;
	if (!own_module)
		own_module = prof_module_at(r->pc);
	note->module = own_module;
	prof_post(&note->note);
}

/* Unwinding starts in this function, whose frame stays as it is during the copy. */
__attribute__((noinline)) uint32_t prof_heap_post_stack(uint64_t weight, uint64_t plain_weight)
{
	struct request r;
	r.weight = weight;
	r.plain_weight = plain_weight;
	r.ticket = 0;
	save_registers(&r);
	prof_heap_visit(copy_stack, &r);
	return r.ticket;
}

uint64_t prof_heap_stack_cost(void)
{
	return 1 + atomic_load_explicit(&mean_bytes, memory_order_relaxed) / SHALLOW_BYTES;
}
