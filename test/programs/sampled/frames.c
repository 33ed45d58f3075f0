/* x86-64 frames that are hard to unwind. */
#include <stdbool.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "../truth.h"

WORKER(leaf)

/* Most of its pages are never touched. */
APART void roomy(void)
{
	volatile char bytes[40000];
	bytes[0] = 1;
	leaf(400 * MS);
	bytes[1] = bytes[0];
}

/* The frame is more than the kernel copies. Its two callers stand at the same depth, and each has a
 * leaf of its own, so a stack shows whether it was given the right one. */
WORKER(left_leaf)
WORKER(right_leaf)

APART void vast(void (*work)(long), long ns)
{
	volatile char bytes[100000];
	bytes[0] = 1;
	work(ns);
	bytes[1] = bytes[0];
}

APART void left(long ns)
{
	vast(left_leaf, ns);
	__asm__ volatile("");
}

APART void right(long ns)
{
	vast(right_leaf, ns);
	__asm__ volatile("");
}

static void take_turns(long turns, long ns)
{
	while (turns--) {
		left(ns);
		right(ns);
	}
}

static void vast_once(void)
{
	take_turns(1, 600 * MS);
}

static void vast_often(void)
{
	take_turns(100, 6 * MS);
}

/* Bursts of brief calls use up any breakpoint's allowance, and the long ones begin unseen. */
static void vast_in_bursts(void)
{
	for (int i = 0; i < 10; i++) {
		take_turns(i * 7, 1000);
		take_turns(1, (i % 3 + 1) * 25 * MS);
	}
}

/* Three such frames of one function, each with a caller of its own. */
static void twice_more(long ns)
{
	take_turns(1, ns);
}

static void once_more(long ns)
{
	vast(twice_more, ns);
}

static void vast_nested(void)
{
	for (int i = 0; i < 40; i++)
		vast(once_more, 10 * MS);
}

/* Two coroutines take turns on one stack, each saved and put back in the middle of its call. */
static char shared_stack[120000], saved_stacks[2][sizeof shared_stack];
static ucontext_t scheduler, coroutines[2];

static void left_for_ever(long ns)
{
	for (;; swapcontext(&coroutines[0], &scheduler))
		left_leaf(ns);
}

static void right_for_ever(long ns)
{
	for (;; swapcontext(&coroutines[1], &scheduler))
		right_leaf(ns);
}

APART void left_coroutine(void)
{
	vast(left_for_ever, 5 * MS);
	__asm__ volatile("");
}

APART void right_coroutine(void)
{
	vast(right_for_ever, 5 * MS);
	__asm__ volatile("");
}

/* As with Python's greenlets, the stack seems to be whole. */
APART void rooted(int turn)
{
	__asm__ volatile(".cfi_undefined %rip");
	(turn ? right_coroutine : left_coroutine)();
	__asm__ volatile("");
}

static void swap_stacks(bool is_rooted)
{
	for (volatile int turn = 0; turn < 200; turn++) {
		ucontext_t *c = &coroutines[turn % 2];
		memcpy(shared_stack, saved_stacks[turn % 2], sizeof shared_stack);
		if (turn < 2) {
			getcontext(c);
			c->uc_stack = (stack_t){shared_stack, .ss_size = sizeof shared_stack};
			makecontext(c,
				    is_rooted ? (void (*)(void))rooted
				    : turn    ? right_coroutine
					      : left_coroutine,
				    1, turn);
		}
		swapcontext(&scheduler, c);
		memcpy(saved_stacks[turn % 2], shared_stack, sizeof shared_stack);
	}
}

static void vast_swapped(void)
{
	swap_stacks(false);
}

static void vast_swapped_rooted(void)
{
	swap_stacks(true);
}

static void nap(long ns)
{
	usleep(ns / 1000);
}

static void vast_asleep(void)
{
	vast(nap, 300 * MS);
}

/* As a BLAS kernel does, it has no unwind rules, aligns its stack, and uses %rbp for data. */
void by_hand(long rounds);
__asm__(".text\n.type by_hand, @function\nby_hand:\n"
	"sub $24, %rsp; mov %rbx, (%rsp); mov %rbp, 8(%rsp)\n"
	"mov %rsp, %rbx; sub $512, %rsp; and $-256, %rsp; mov %rdi, %rbp\n"
	"1: imul %rax, %rax; dec %rbp; jnz 1b\n"
	"mov %rbx, %rsp; mov (%rsp), %rbx; mov 8(%rsp), %rbp; add $24, %rsp; ret\n"
	".size by_hand, . - by_hand");

/* It has no name either, and leaves 0 in %rbp. */
static void nameless(void)
{
	static const unsigned char code[] = {0x55, 0x31, 0xED, 0xFF, 0xCF, 0x75, 0xFC, 0x5D, 0xC3};
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(page, code, sizeof code);
	REQUIRE(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
	for (long end = thread_ns() + 100 * MS; thread_ns() < end;)
		((void (*)(int))page)(3000000);
}

static void hand_written(void)
{
	for (long end = thread_ns() + 100 * MS; thread_ns() < end;)
		by_hand(3000000);
}

/* Python's two forms of trampoline, each of which calls its fourth argument. */
typedef long trampoline(long depth, void *, void *, void *loop);
static const unsigned char forms[2][16] = {
	{0x48, 0x83, 0xEC, 0x08, 0xFF, 0xD1, 0x48, 0x83, 0xC4, 0x08, 0xC3},
	{0x55, 0x48, 0x89, 0xE5, 0xFF, 0xD1, 0x5D, 0xC3},
};
static unsigned char *arena;

long evaluate(long depth) __asm__("_PyEval_EvalFrameDefault");

APART long evaluate(long depth)
{
	if (!depth)
		leaf(100 * MS);
	return depth ? ((trampoline *)(arena + depth % 2 * 16))(depth - 1, 0, 0, evaluate) + 1 : 0;
}

static void python(void)
{
	arena = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(arena, forms, sizeof forms);
	REQUIRE(mprotect(arena, 4096, PROT_READ | PROT_EXEC) == 0);
	REQUIRE(evaluate(4) == 4);
}

int main(int argc, char **argv)
{
	(void)argc;
	volatile int status = run_scenario(
		argv[1], (const struct scenario[]){{"roomy", roomy},
						   {"vast-once", vast_once},
						   {"vast-often", vast_often},
						   {"vast-in-bursts", vast_in_bursts},
						   {"vast-asleep", vast_asleep},
						   {"vast-nested", vast_nested},
						   {"vast-swapped", vast_swapped},
						   {"vast-swapped-rooted", vast_swapped_rooted},
						   {"by-hand", hand_written},
						   {"python", python},
						   {"nameless", nameless},
						   {0}});
	return status;
}
