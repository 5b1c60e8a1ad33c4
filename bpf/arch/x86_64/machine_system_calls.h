/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The numbers and arguments of the system calls that change an address space, on x86-64.
 *
 *     There are three conventions, and any process may use any of them. Besides the usual one, `int
 * 0x80` makes a 32-bit call, which has numbers and registers of its own, and a bit in the number
 * makes an x32 call. */
#pragma once

/* Other forms of the calls, which system_call_translate() replaces by the usual ones. */
enum { CALL_MMAP_IN_PAGES = CALL_OTHER_FORMS, CALL_MMAP_FROM_MEMORY, CALL_IPC, CALL_IO_SETUP_32 };

#define X32_BIT 0x40000000
#define CALL_NUMBERS 546

/* The table below is indexed by system call number. An element has the 64-bit or x32 call in its
 * low four bits, and the 32-bit call in its high four. */
#define AS_32_BIT(call) ((call) << 4)

/* clang-format off */
static const __u8 system_calls[CALL_NUMBERS] = {
	[9] = CALL_MMAP,
	[11] = CALL_MUNMAP | AS_32_BIT(CALL_EXECVE),
	[12] = CALL_BRK,
	[25] = CALL_MREMAP,
	[30] = CALL_SHMAT,
	[45] = AS_32_BIT(CALL_BRK),
	[59] = CALL_EXECVE,
	[67] = CALL_SHMDT,
	[90] = AS_32_BIT(CALL_MMAP_FROM_MEMORY),
	[91] = AS_32_BIT(CALL_MUNMAP),
	[117] = AS_32_BIT(CALL_IPC),
	[163] = AS_32_BIT(CALL_MREMAP),
	[192] = AS_32_BIT(CALL_MMAP_IN_PAGES),
	[206] = CALL_IO_SETUP,
	[207] = CALL_IO_DESTROY,
	[231] = CALL_EXIT_GROUP,
	[245] = AS_32_BIT(CALL_IO_SETUP_32),
	[246] = AS_32_BIT(CALL_IO_DESTROY),
	[252] = AS_32_BIT(CALL_EXIT_GROUP),
	[322] = CALL_EXECVE,
	[358] = AS_32_BIT(CALL_EXECVE),
	[397] = AS_32_BIT(CALL_SHMAT),
	[398] = AS_32_BIT(CALL_SHMDT),
	[453] = CALL_MAP_SHADOW_STACK,
	[520] = CALL_EXECVE,
	[543] = CALL_IO_SETUP_32,
	[545] = CALL_EXECVE,
};
/* clang-format on */

/* Every system call on the machine comes here, and nearly all leave after one load. The kernel
 * ignores the upper half of the number. */
static __always_inline enum system_call system_call_of(__u64 number)
{
	__u64 index = (__u32)number & ~X32_BIT;

	barrier_var(index);
	if (index >= CALL_NUMBERS || likely(!system_calls[index]))
		return CALL_OTHER;
	return system_calls[index] >> 4 * in_32_bit_system_call() & 0xf;
}

static __always_inline void translate_ipc(struct finished_call *finished)
{
	enum { IPC_SHMAT = 21, IPC_SHMDT = 22 };
	__u16 operation = finished->arguments[0];

	finished->call = operation == IPC_SHMAT	  ? CALL_SHMAT
			 : operation == IPC_SHMDT ? CALL_SHMDT
						  : CALL_OTHER;
	finished->arguments[0] = finished->arguments[4];
	if (operation == IPC_SHMAT)
		take_stored_result(finished, finished->arguments[3], sizeof(__u32));
}

static __always_inline void translate_mmap_from_memory(struct finished_call *finished)
{
	__u32 words[6];

	bpf_probe_read_user(words, sizeof(words), (const void *)finished->arguments[0]);
	for (int i = 0; i < 6; i++)
		finished->arguments[i] = words[i];
	finished->call = CALL_MMAP;
}

static __always_inline void arguments_of_32_bit_call(const struct pt_regs *registers,
						     __u64 *arguments)
{
	arguments[0] = (__u32)registers->bx;
	arguments[1] = (__u32)registers->cx;
	arguments[2] = (__u32)registers->dx;
	arguments[3] = (__u32)registers->si;
	arguments[4] = (__u32)registers->di;
	arguments[5] = (__u32)registers->bp;
}

static __always_inline void system_call_read(struct finished_call *finished, enum system_call call,
					     const struct pt_regs *registers, __u64 result)
{
	finished->call = call;
	finished->result = result;
	if (unlikely(in_32_bit_system_call()))
		arguments_of_32_bit_call(registers, finished->arguments);
	else
		system_call_arguments(registers, finished->arguments);
}

/* Gives the call the form that a 64-bit one would have, with any address that it mapped as result.
 */
static __always_inline void system_call_translate(struct finished_call *finished)
{
	__u64 call = finished->call;

	if (call == CALL_MMAP_IN_PAGES) {
		finished->call = CALL_MMAP;
		finished->arguments[5] *= PAGE_BYTES;
	} else if (call == CALL_MMAP_FROM_MEMORY) {
		translate_mmap_from_memory(finished);
	} else if (call == CALL_IPC) {
		translate_ipc(finished);
	} else if (call == CALL_IO_SETUP) {
		take_stored_result(finished, finished->arguments[1], sizeof(__u64));
	} else if (call == CALL_IO_SETUP_32) {
		finished->call = CALL_IO_SETUP;
		take_stored_result(finished, finished->arguments[1], sizeof(__u32));
	}
}
