/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reading the registers that the kernel has saved for a thread, from a BPF program.
 *
 *     The definitions are in machine_registers.h, in the architecture's folder, which the Makefile
 * chooses. Programs name no field of struct pt_regs but `sp`, and use these for the rest:
 *
 *   register_value()           a general register, by the number that a probe site has for it
 *   program_counter()          the instruction that the thread is at
 *   condition_holds()          whether a probed branch is about to be taken
 *   entry_sp_at_site()         the stack pointer as it was when the probed function was entered
 *   walk_start()               the registers that a stack walk needs
 *   breakpoint_address()       the breakpoint that it has just hit
 *   fault_address()            the address of its last page fault
 *   system_call_number()       of the system call that the thread is in; or -1
 *   system_call_arguments()    its arguments
 *   in_program_system_call()   whether the program made one, and was not brought in by a probe
 *   in_32_bit_system_call()    whether that call follows another convention than the usual
 *   note_registers()           a few registers, to tell later how far the thread has run
 *   thread_pointer()           the address of the thread's local storage
 *   struct interrupted         the context of a sample of the CPU clock */
#pragma once

#include "bpf/arch/abi.h"
#include "bpf/arch/prelude.h"

#include "machine_registers.h"
