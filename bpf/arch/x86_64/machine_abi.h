/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The registers, the System V calling convention and the stack frames of x86-64. Include
 * bpf/arch/abi.h, which says what each name is for. */
#pragma once

/* The general registers, by their number in an instruction plus one. */
enum site_register {
	NO_REGISTER,
	REGISTER_AX,
	REGISTER_CX,
	REGISTER_DX,
	REGISTER_BX,
	REGISTER_SP,
	REGISTER_BP,
	REGISTER_SI,
	REGISTER_DI,
	REGISTER_R8,
	REGISTER_R9,
	REGISTER_R10,
	REGISTER_R11,
	REGISTER_R12,
	REGISTER_R13,
	REGISTER_R14,
	REGISTER_R15,
	REGISTER_FP = REGISTER_BP,
	RESULT_REGISTER = REGISTER_AX,
};

#define ARGUMENT_REGISTERS 6

/* POSITION counts from 1; 0 gives NO_REGISTER. */
static inline enum site_register argument_register(unsigned position)
{
	static const enum site_register arguments[ARGUMENT_REGISTERS + 1] = {
		NO_REGISTER, REGISTER_DI, REGISTER_SI, REGISTER_DX,
		REGISTER_CX, REGISTER_R8, REGISTER_R9,
	};

	return arguments[position];
}

#define CALL_PUSHES_BYTES 8
#define RED_ZONE_BYTES 128

/* For a frame that begins with push %rbp; mov %rsp, %rbp. */
#define FRAME_POINTER_RULE \
	((union rule){ .cfa_offset = 16, .fp_offset = -16, .kind = RULE_FROM_FP })

/* No signal frame is smaller: the red zone, the saved registers and the floating-point state. */
#define SIGNAL_FRAME_BYTES 1024

/* Where the kernel's ucontext has the interrupted registers. */
enum { SIGNAL_FP_AT = 120, SIGNAL_SP_AT = 160, SIGNAL_PC_AT = 168 };

#define BREAKPOINT 0xcc /* int3 */

#define USER_ADDRESS_BITS 47
#define HIGHEST_USER_ADDRESS ((1ULL << 56) - 1)

#define MACHINE_NAME "64-bit x86"
#define THREAD_FEATURES_KEY "x86_Thread_features"
