/* The sizes and layouts of a gate on x86-64. Include user/arch/gate_abi.h, and not this.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). A trampoline is a jump to the gate that is written into padding near an
 * allocator's function. */
#pragma once

#include <stdint.h>

/* The largest page size that a kernel may have. The gate's layout is fixed at build time. */
#define LARGEST_PAGE_BYTES 4096
#define CACHE_LINE_BYTES 64
#define RED_ZONE_BYTES 128 /* below the stack pointer, which a signal leaves alone */

#define SHORTEST_JUMP_BYTES 2
#define TRAMPOLINE_BYTES 5
/* How many bytes the short jump to a trampoline reaches, from the end of that jump. */
#define TRAMPOLINE_REACH 128

/* How far a gate may be from its allocator, in bytes. This is less than a jump reaches, since the
 * instructions that are moved into the gate must also reach their file's data. */
#define GATE_REACH ((uint64_t)(2048 - 256) << 20)

/* The longest jump that hooking libraries write has this many bytes after its first. */
#define HOOK_REACH 13

/* The registers that the gate's quick paths use. The calling convention neither passes arguments in
 * them nor preserves them. */
#define SCRATCH_REGISTERS (REGISTER_BIT(REGISTER_R10) | REGISTER_BIT(REGISTER_R11))

/* As in every CIE: a code factor of 1, a data factor of -8, and the return address in column 16. */
#define CIE_FACTORS "\1\x78\x10"

/* The slow path puts the caller's r11 this far from the stack pointer, and jumps to `enter` with
 * the address of the gated_entry in r11. */
#define SAVED_R11_OFFSET (-16)

/* A call on the slow path, as user/gate/inside/enter.S lays it out on the stack. */
struct gate_frame {
	uint64_t arguments[6];
	uint64_t result; /* rax */
	uint64_t r10;
	uint64_t is_sampled;
	uint64_t unused, go_on_at;
	uint64_t r11;
	uint64_t saved_frame_pointer, return_address;
	struct gate_frame *outer; /* only if the return address is a gate's */
};

/* The second word of a result is in rdx, which is restored from among the arguments. */
#define SECOND_RESULT 2

static inline uint64_t gate_thread_pointer(void)
{
	uint64_t thread;

	__asm__("mov %%fs:0, %0" : "=r"(thread));
	return thread;
}
