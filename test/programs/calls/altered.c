/* Changes the entry of its last function while it is being relocated, and so before it is patched.
 * Then it calls that and an earlier one. */
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

int last(void);
static int (*volatile hidden)(void) = last;

static __attribute__((noinline)) int early(int n)
{
	return n * 1000 + 7;
}

static int chosen(void)
{
	return 0;
}

static __attribute__((used)) int (*choose(void))(void)
{
	uint8_t *code = (uint8_t *)hidden;
	long result = SYS_mprotect;
	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"((uintptr_t)code & -4096), "S"(4096L),
			   "d"((long)(PROT_READ | PROT_WRITE | PROT_EXEC))
			 : "rcx", "r11", "memory");
	code[1] = 2;
	return chosen;
}

int indirect(void) __attribute__((ifunc("choose")));

int main(void)
{
	printf("%d\n", early(last()) + indirect());
}

__asm__(".section .text.last, \"ax\"\n"
	".p2align 4\n"
	".globl last\n"
	".type last, @function\n"
	"last: .cfi_startproc\n"
	"mov $1, %eax\n"
	"ret\n"
	".cfi_endproc\n"
	".size last, . - last\n"
	".previous");
