/* Fibers, started in each of the ways that libraries have. Each block's size says which. Every
 * stack is full of plausible words, which a walk that went on past the entry would take for frames.
 */
#include "target.h"

#include <boost/context/fiber.hpp>
#include <csetjmp>
#include <ucontext.h>

static size_t size;
static jmp_buf way_back;
alignas(16) static void *stack[8192];
static void **const top = stack + 8000;

SITE static void in_fiber()
{
	use(malloc(size));
}

SITE static void fiber_main()
{
	in_fiber();
	if (size)
		longjmp(way_back, 1);
}

extern "C" {
/* Jumps to FUNCTION on the stack at TOP, with this return address. */
void jump_on_stack(void **top, void (*function)(), const void *return_address);
/* Jumps to STUB on the stack at TOP, which calls FUNCTION. */
void jump_to_stub(void **top, void (*function)(), const void *stub);
extern const char bare_stub[], stub_with_cfi[], shadow_stack_stub[], after_neighbour[];
}

__asm__(".text\n"
	"jump_on_stack: mov %rdi, %rsp; push %rdx; jmp *%rsi\n"
	"jump_to_stub: mov %rdi, %rsp; jmp *%rdx\n"
	"bare_stub: call *%rsi; ud2\n"
	"stub_with_cfi: .cfi_startproc; call *%rsi; ud2; .cfi_endproc\n"
	"shadow_stack_stub: call 1f; jmp 2f; 1: jmp *%rsi; 2: xor %edi, %edi; call _exit@PLT; hlt\n"
	".cfi_startproc; xor %eax, %eax; xor %ecx, %ecx; xor %edx, %edx; xor %esi, %esi; ret; "
	".cfi_endproc\n"
	"after_neighbour: .cfi_startproc; ud2; .cfi_endproc");

SITE static void start(size_t bytes, void (*jump)(void **, void (*)(), const void *),
		       const void *how)
{
	size = bytes;
	for (long round = 0; round < 3; round++) {
		for (long i = 0; i < 64; i++)
			top[i] = (void *)(round * 0x1000);
		if (!setjmp(way_back))
			jump(top, fiber_main, how);
	}
}

static void with_makecontext(void **, void (*function)(), const void *)
{
	ucontext_t fiber;

	getcontext(&fiber);
	fiber.uc_stack = { stack, 0, sizeof(stack) };
	makecontext(&fiber, function, 0);
	setcontext(&fiber);
}

SITE static void with_boost()
{
	boost::context::fiber fiber{ [](boost::context::fiber &&caller) {
		in_fiber();
		return std::move(caller);
	} };

	std::move(fiber).resume();
}

int main()
{
	say_and_wait("ready\n");
	start(101, with_makecontext, nullptr);
	start(102, jump_on_stack, nullptr);		       /* as Ruby does */
	start(102, jump_on_stack, (void *)0xdeaddeaddeaddead); /* minicoro */
	start(103, jump_on_stack, (void *)abort);	       /* libco and libaco */
	start(104, jump_on_stack, after_neighbour);
	start(105, jump_to_stub, bare_stub);
	start(106, jump_to_stub, stub_with_cfi);
	start(107, jump_to_stub, shadow_stack_stub);
	size = 108;
	for (int i = 0; i < 3; i++)
		with_boost();
	say_and_wait("done\n");
	return 0;
}
