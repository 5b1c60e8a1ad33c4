/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the programs know of the architecture. */
#pragma once

#include "bpf/maps.h"

enum {
	SYSCALL_MMAP = 9,
	SYSCALL_MUNMAP = 11,
	SYSCALL_BRK = 12,
	SYSCALL_MREMAP = 25,
	SYSCALL_SHMAT = 30,
	SYSCALL_SHMDT = 67,
};

#define RED_ZONE_BYTES 128

/* No signal frame is smaller: the red zone, the saved registers and the floating-point state. */
#define SIGNAL_FRAME_BYTES 1024

/* The verifier refuses a load from a computed place in the context, so all three come first. */
static __always_inline __u64 function_argument(const struct pt_regs *registers, __u8 position)
{
	__u64 first = registers->di, second = registers->si, third = registers->dx;

	barrier_var(first);
	barrier_var(second);
	barrier_var(third);
	return position == 1 ? first : position == 2 ? second : position == 3 ? third : 0;
}

static __always_inline __u64 function_result(const struct pt_regs *registers)
{
	return registers->ax;
}

/* The stack pointer at the entry of the function that has just returned. */
static __always_inline __u64 entry_sp(const struct pt_regs *registers)
{
	return registers->sp - 8;
}

/* After a call or a system call has returned. */
static __always_inline struct walk_registers walk_start(const struct pt_regs *registers)
{
	return (struct walk_registers){ registers->ip - 1, registers->sp, registers->bp };
}

static __always_inline long system_call_number(const struct pt_regs *registers)
{
	return (long)registers->orig_ax;
}

/* A system call leaves these as they were, so they can be read on its return. */
static __always_inline void system_call_arguments(const struct pt_regs *registers, __u64 *arguments)
{
	arguments[0] = registers->di;
	arguments[1] = registers->si;
	arguments[2] = registers->dx;
	arguments[3] = registers->r10;
	arguments[4] = registers->r8;
	arguments[5] = registers->r9;
}

/* Those have other numbers. */
static __always_inline bool in_32_bit_system_call(void)
{
	const __u32 compat = 0x2;

	return bpf_get_current_task_btf()->thread_info.status & compat;
}

static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
	return task->thread.fsbase;
}
