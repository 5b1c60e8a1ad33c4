/* An allocator whose code runs at any address, as its state is at a fixed one. It never reuses a
 * block. The first 14 bytes of malloc are whole instructions, for a hook to copy. It loses its
 * argument after them, so they get a probe. */
#include "target.h"

#include <sys/mman.h>

#define POOL 0x20000000L
#define POOL_BYTES (1L << 30)

__attribute__((constructor)) static void map_pool(void)
{
	require(mmap((void *)POOL, POOL_BYTES, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1,
		     0) == (void *)POOL);
}

__asm__(".text\n"
	".globl malloc\n.type malloc, @function\n"
	"malloc: .cfi_startproc\n"
	"	push %rbx; .cfi_adjust_cfa_offset 8\n"
	"	push %rbp; .cfi_adjust_cfa_offset 8; .cfi_offset %rbp, -24\n"
	"	push %r12; .cfi_adjust_cfa_offset 8\n"
	"	push %r13; .cfi_adjust_cfa_offset 8\n"
	"	lea 31(%rdi), %rax\n"
	"	and $-16, %rax\n"
	"	mov $0x20000000, %edi\n"
	"	lock xadd %rax, (%rdi)\n"
	"	lea 16(%rdi, %rax), %rax\n"
	"	pop %r13; .cfi_adjust_cfa_offset -8\n"
	"	pop %r12; .cfi_adjust_cfa_offset -8\n"
	"	pop %rbp; .cfi_adjust_cfa_offset -8; .cfi_restore %rbp\n"
	"	pop %rbx; .cfi_adjust_cfa_offset -8\n"
	"	ret\n"
	".cfi_endproc\n.size malloc, . - malloc\n");

/* With a second page of code, the mapping can be split. */
__asm__(".pushsection .spare, \"ax\"; .skip 4096; .popsection");

/* A gate needs more than a `ret`. */
SITE void free(void *block)
{
	use(block ?: (void *)POOL);
}

void *calloc(size_t count, size_t size)
{
	return use(malloc(count * size));
}

void *realloc(void *block, size_t size)
{
	return block ? memmove(malloc(size), block, size) : malloc(size);
}
