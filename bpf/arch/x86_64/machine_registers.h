/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The saved registers of an x86-64 thread, as BPF programs read them. Include
 * bpf/arch/registers.h, which says what each function is for. */
#pragma once

enum {
	SYSCALL_URETPROBE = 335,
	SYSCALL_UPROBE = 336,
};

/* The verifier refuses a load from a computed place, so each load is followed by a barrier that
 * differs from the others, which keeps the compiler from merging them. A barrier's text must be
 * empty: clang gives any other text a line record, and the kernel refuses two records for one
 * instruction. */
static __always_inline __u64 register_value(const struct pt_regs *registers,
					    enum site_register which)
{
	__u64 value = 0;

#define READ_REGISTER(name, field)                            \
	case name:                                            \
		value = registers->field;                     \
		asm volatile("" : "+r"(value) : "i"((name))); \
		break

	switch (which) {
		READ_REGISTER(REGISTER_AX, ax);
		READ_REGISTER(REGISTER_CX, cx);
		READ_REGISTER(REGISTER_DX, dx);
		READ_REGISTER(REGISTER_BX, bx);
		READ_REGISTER(REGISTER_BP, bp);
		READ_REGISTER(REGISTER_SI, si);
		READ_REGISTER(REGISTER_DI, di);
		READ_REGISTER(REGISTER_R8, r8);
		READ_REGISTER(REGISTER_R9, r9);
		READ_REGISTER(REGISTER_R10, r10);
		READ_REGISTER(REGISTER_R11, r11);
		READ_REGISTER(REGISTER_R12, r12);
		READ_REGISTER(REGISTER_R13, r13);
		READ_REGISTER(REGISTER_R14, r14);
		READ_REGISTER(REGISTER_R15, r15);
	default:
		break;
	}
	return value;
}

/* A probe site, which is an instruction with a uprobe, may be on a conditional jump and count for
 * only one of its two ways. This returns whether the jump is about to go that way. The lowest bit
 * of CONDITION, SITE_NOT, inverts the test, as it does in the opcode. */
static __always_inline bool condition_holds(const struct pt_regs *registers, __u32 condition)
{
	if (likely(condition == SITE_ALWAYS))
		return true;

	__u64 flags = registers->flags;
	__u64 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
	__u64 sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
	/* A bit for each pair of conditions, in the order of their opcodes. */
	__u64 holding = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
			parity << 5 | less << 6 | (less | zero) << 7;

	return (holding >> (condition / 2 % 8) ^ condition) & SITE_NOT;
}

/* The stack pointer at the entry of the function that a site is in. */
static __always_inline __u64 entry_sp_at_site(const struct pt_regs *registers,
					      union site_shape shape)
{
	__u64 sp = registers->sp, fp = registers->bp;

	barrier_var(sp);
	barrier_var(fp);
	return (shape.cfa_from_fp ? fp : sp) + shape.cfa_offset - CALL_PUSHES_BYTES;
}

/* For a walk that starts after a call or a system call has returned. */
static __always_inline struct walk_registers walk_start(const struct pt_regs *registers)
{
	return (struct walk_registers){ registers->ip - 1, registers->sp, registers->bp };
}

static __always_inline __u64 program_counter(const struct pt_regs *registers)
{
	return registers->ip;
}

/* The trap comes after the instruction. */
static __always_inline __u64 breakpoint_address(const struct pt_regs *registers)
{
	return registers->ip - 1;
}

static __always_inline __u64 fault_address(const struct task_struct *task)
{
	return task->thread.cr2;
}

static __always_inline long system_call_number(const struct pt_regs *registers)
{
	return (long)registers->orig_ax;
}

/* Whether a thread that is in the kernel came by a system call of its program's, and not by a trap
 * or by the calls that uprobes use. */
static __always_inline bool in_program_system_call(const struct pt_regs *registers)
{
	int number = (int)system_call_number(registers); /* the kernel ignores the upper half */

	return number >= 0 && number != SYSCALL_URETPROBE && number != SYSCALL_UPROBE;
}

/* Copies the low halves of some registers that the kernel leaves alone when it emulates a probed
 * instruction. --time compares two copies, to tell whether a thread has only just left a probe. */
static __always_inline void note_registers(const struct pt_regs *registers,
					   __u32 noted[NOTED_REGISTERS])
{
	noted[0] = registers->ax;
	noted[1] = registers->bx;
	noted[2] = registers->cx;
	noted[3] = registers->dx;
	noted[4] = registers->si;
	noted[5] = registers->di;
	noted[6] = registers->bp;
	noted[7] = registers->r12;
}

/* The context that the kernel gives to a perf_event program, as for a sample of the CPU clock. */
struct interrupted {
	__u64 other_registers[16];
	__u64 pc;
};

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

/* 32-bit system calls are numbered differently, so a number means nothing without this. */
static __always_inline bool in_32_bit_system_call(void)
{
	const __u32 compat = 0x2;

	return bpf_get_current_task_btf()->thread_info.status & compat;
}

static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
	return task->thread.fsbase;
}
