/* mcount and __fentry__ for x86-64. Every register but the flags survives. */
#ifdef __x86_64__
#include <cet.h>
#include <sys/syscall.h>

#include "agent/hooks/hook.h"

/* Leaves this thread's record in %rax, and the hash in %ecx. */
.macro	HASH from
	movq	prof_self@gottpoff(%rip), %rax
	imulq	$HASH_TO, 16(%rsp), %rcx
	movq	%fs:(%rax), %rax
	shrq	$HASH_SHIFT, %rcx
	addl	\from, %ecx
.endm

/* Counts the call if %rax is its counter. \to and \from are where its two addresses are. With
 * \stubs, a call that is due a shortcut is left to the slow path. */
.macro	TRY to, from, none, other, stubs
	testq	%rax, %rax
	jz	\none
	movq	\to, %rcx
	cmpq	%rcx, COUNTER_TO(%rax)
	jne	\other
	movq	\from, %rcx
	cmpq	%rcx, COUNTER_FROM(%rax)
	jne	\other
.if \stubs
	movl	COUNTER_COUNT(%rax), %ecx
	andl	$SHORTCUT_EVERY - 1, %ecx
	cmpl	$SHORTCUT_FIRST, %ecx
	je	\none
.endif
	incq	COUNTER_COUNT(%rax)
.endm

.macro	RESTORE
	popq	%rcx
	.cfi_adjust_cfa_offset -8
	popq	%rax
	.cfi_adjust_cfa_offset -8
.endm

/* The callee's address is on top of the stack. \from is where its own return address is, and
 * \deeper the same once %rax and %rcx are pushed, and \deepest once %rdx is too. What costs is the
 * length of the chain of loads, so one bucket is tried first, by the thread's own copy of the mask. */
.macro	HOOK name, from, deeper, deepest, number, stubs=0
	.p2align 6
	.type	\name, @function
\name:
	.cfi_startproc
	_CET_ENDBR
	cmpb	$0, prof_gate(%rip)
	je	4f
	pushq	%rax
	.cfi_adjust_cfa_offset 8
	pushq	%rcx
	.cfi_adjust_cfa_offset 8
	HASH	\deeper
	andl	THREAD_QUICK_MASK(%rax), %ecx
	movq	THREAD_QUICK(%rax), %rax
	movq	INDEX_BUCKETS(%rax,%rcx,8), %rax
	TRY	16(%rsp), \deeper, 7f, 7f, \stubs
	.cfi_remember_state
	RESTORE
	ret
	.cfi_restore_state
7:	HASH	\deeper
	movq	(%rax), %rax
	andl	INDEX_MASK(%rax), %ecx
	pushq	%rdx
	.cfi_adjust_cfa_offset 8
	leaq	INDEX_BUCKETS(%rax,%rcx,8), %rdx
1:	movq	(%rdx), %rax
	addq	$8, %rdx
	TRY	24(%rsp), \deepest, 3f, 1b, \stubs
	.cfi_remember_state
	popq	%rdx
	.cfi_adjust_cfa_offset -8
	RESTORE
	ret
	.cfi_restore_state
3:	popq	%rdx
	.cfi_adjust_cfa_offset -8
	RESTORE
4:	cmpb	$0, prof_wanted(%rip)
	jne	5f
	cmpq	$0, prof_successor + SUCCESSOR_HOOKS + 8 * \number(%rip)
	jne	6f
	ret
6:	jmp	*prof_successor + SUCCESSOR_HOOKS + 8 * \number(%rip)
5:	pushq	\from
	.cfi_adjust_cfa_offset 8
	call	mcount_slow_path
	addq	$8, %rsp
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
	.size	\name, . - \name
.endm

	.text
	HOOK	mcount, 8(%rbp), 8(%rbp), 8(%rbp), 0
	HOOK	__fentry__, 8(%rsp), 24(%rsp), 32(%rsp), 1
#ifdef PROF_PRELOAD
	HOOK	arc_hook, 8(%rsp), 24(%rsp), 32(%rsp), 1, 1
	HIDDEN_ALIAS prof_arc_hook, arc_hook
#endif
	HIDDEN_ALIAS prof_fentry_end, .
	IN_PLACE_OF mcount, mcount, VERSION_OF_mcount
	IN_PLACE_OF _mcount, mcount, VERSION_OF__mcount
	IN_PLACE_OF __fentry__, __fentry__, VERSION_OF___fentry__
	HIDDEN_ALIAS __prof_mcount, mcount
	HIDDEN_ALIAS ___prof_fentry, __fentry__

#define VECTOR_STATE 0xE6 /* SSE, AVX and the three parts of AVX-512 */
#define XSAVE_BYTES 2688  /* to the end of those, in the standard layout */
#define XSAVE_HEADER 512

#define OWN_STACK_BYTES 65536
#define SPARE_STACKS 16
#define SET_MASK 2            /* SIG_SETMASK */
#define READ_WRITE 3          /* PROT_READ | PROT_WRITE */
#define PRIVATE_STACK 0x20022 /* MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK */

/* Sets the signal mask to the word at %rsi, and unless %rdx is 0 stores the old one there. */
.macro	MASK_SIGNALS
	movl	$SYS_rt_sigprocmask, %eax
	movl	$SET_MASK, %edi
	movl	$8, %r10d
	syscall
.endm

/* Moves to a spare stack or a new one, and leaves its base in %rax. With no memory for one, it stays
 * where it is and leaves 0. Nothing here needs relocation, thread-local storage or a lock. */
.macro	TAKE_STACK
	leaq	spare_stacks(%rip), %rdx
	movl	$SPARE_STACKS, %ecx
10:	xorl	%eax, %eax
	xchgq	%rax, -8(%rdx,%rcx,8)
	testq	%rax, %rax
	jnz	11f
	decl	%ecx
	jnz	10b
	movl	$SYS_mmap, %eax
	xorl	%edi, %edi
	movl	$OWN_STACK_BYTES, %esi
	movl	$READ_WRITE, %edx
	movl	$PRIVATE_STACK, %r10d
	movq	$-1, %r8
	xorl	%r9d, %r9d
	syscall
	testq	%rax, %rax
	jns	11f
	xorl	%eax, %eax
	jmp	12f
11:	leaq	OWN_STACK_BYTES(%rax), %rsp
12:
.endm

/* Keeps the stack whose base is in %rdi as a spare, or if there are enough unmaps it. */
.macro	GIVE_STACK_BACK
	testq	%rdi, %rdi
	jz	14f
	leaq	spare_stacks(%rip), %rdx
	movl	$SPARE_STACKS, %ecx
13:	xorl	%eax, %eax
	lock cmpxchgq %rdi, -8(%rdx,%rcx,8)
	je	14f
	decl	%ecx
	jnz	13b
	movl	$SYS_munmap, %eax
	movl	$OWN_STACK_BYTES, %esi
	syscall
14:
.endm

/* Calls a function with everything saved, since C code may use any vector register. Its arguments
 * are the two words above the return address. The program's stack may be a coroutine's, with little
 * to spare, so it holds only the general registers and the signal mask: 96 bytes. Signals are
 * blocked first, so that no handler of the program's runs on the agent's stack. */
.macro	SLOW_PATH name, function, keeps_vectors=1
	.type	\name, @function
\name:
	.cfi_startproc
	pushq	%rbp
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbp, -16
	movq	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	pushq	%rbx
	.cfi_offset %rbx, -24
.irp	register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	pushq	%\register
.endr
	pushq	$-1
	movq	%rsp, %rsi
	movq	%rsp, %rdx
	MASK_SIGNALS
	/* A sample has a copy of just one stack, so its callers end here. */
	.cfi_remember_state
	.cfi_undefined %rip
	TAKE_STACK
	subq	$XSAVE_BYTES + 8, %rsp
	andq	$-64, %rsp
	movq	%rax, XSAVE_BYTES(%rsp)
.if !\keeps_vectors
	movq	16(%rbp), %rdi
	movq	24(%rbp), %rsi
	call	\function
	jmp	3f
.endif

	/* cpuid is slow in a virtual machine, so its answer is kept. */
	movl	features(%rip), %ebx
	testl	%ebx, %ebx
	jnz	1f
	movl	$1, %eax
	cpuid
	movl	%ecx, %ebx
	orl	$1, %ebx
	movl	%ebx, features(%rip)
1:	movq	16(%rbp), %rdi
	movq	24(%rbp), %rsi
	btl	$27, %ebx /* OSXSAVE */
	jc	2f
	fxsave	(%rsp)
	call	\function
	fxrstor	(%rsp)
	jmp	3f

2:	xorl	%edx, %edx
.irp	offset, 0, 8, 16, 24, 32, 40, 48, 56
	movq	%rdx, XSAVE_HEADER + \offset(%rsp)
.endr
	movl	$VECTOR_STATE, %eax
	xsave	(%rsp)
	call	\function
	xorl	%edx, %edx
	movl	$VECTOR_STATE, %eax
	xrstor	(%rsp)

3:	movq	XSAVE_BYTES(%rsp), %rdi
	leaq	-88(%rbp), %rsp
	.cfi_restore_state
	GIVE_STACK_BACK
	movq	%rsp, %rsi
	xorl	%edx, %edx
	MASK_SIGNALS
	popq	%rax
.irp	register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax, rbx, rbp
	popq	%\register
.endr
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
	.size	\name, . - \name
.endm

	SLOW_PATH mcount_slow_path, prof_count_masked

/* A way into a slow path for C, as a function of two arguments. */
.macro	FROM_C name, path
	.globl	\name
	.hidden	\name
	.type	\name, @function
\name:
	.cfi_startproc
	_CET_ENDBR
	pushq	%rsi
	.cfi_adjust_cfa_offset 8
	pushq	%rdi
	.cfi_adjust_cfa_offset 8
	call	\path
	addq	$16, %rsp
	.cfi_adjust_cfa_offset -16
	ret
	.cfi_endproc
	.size	\name, . - \name
.endm

	FROM_C	prof_count_call, mcount_slow_path

#ifdef PROF_PRELOAD
/* For the stubs of agent/protocol/patching.h; number is their enum hook. */
.macro	EVENT name, number
	.globl	\name
	.hidden	\name
	.type	\name, @function
\name:
	.cfi_startproc
	_CET_ENDBR
	pushq	$\number
	.cfi_adjust_cfa_offset 8
	call	event_slow_path
	addq	$8, %rsp
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
	.size	\name, . - \name
.endm

	.weak	prof_patch_event
	.hidden	prof_patch_event
	SLOW_PATH event_slow_path, prof_patch_event@PLT
	EVENT	prof_thread_hook, 1
	EVENT	prof_loader_hook, 2
	/* patch/signals.c knows what all the code up to here pushes, and in which order. */
	HIDDEN_ALIAS prof_hooks_end, .

	.weak	prof_heap_visit_masked
	.hidden	prof_heap_visit_masked
	SLOW_PATH heap_slow_path, prof_heap_visit_masked@PLT, 0 /* only C calls it */
	FROM_C	prof_heap_visit, heap_slow_path
#endif

	.lcomm	features, 4
	.local	spare_stacks
	.comm	spare_stacks, 8 * SPARE_STACKS, 64
#endif
	.section .note.GNU-stack, "", %progbits
