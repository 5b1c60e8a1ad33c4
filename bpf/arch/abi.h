/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What both BPF and user space need to know of the processor: its registers, its calling
 * convention and the layout of its stack frames.
 *
 *     The definitions are in machine_abi.h, in the architecture's folder, which the Makefile
 * chooses. Code outside the arch/ folders uses only these names from it:
 *
 *   enum site_register     the general registers, from 1; NO_REGISTER is 0
 *   REGISTER_SP, _FP       the stack pointer and the frame pointer
 *   RESULT_REGISTER        where a function returns a pointer
 *   argument_register()    where it takes each of its first ARGUMENT_REGISTERS arguments
 *   CALL_PUSHES_BYTES      how far a call moves the stack pointer
 *   FRAME_POINTER_RULE     the rule of a frame that keeps a frame pointer
 *   RED_ZONE_BYTES         how much a function may use below the stack pointer
 *   SIGNAL_*               the layout of the frame in which the kernel runs a signal handler
 *   BREAKPOINT             the instruction that a uprobe writes
 *   USER_ADDRESS_BITS      the width of the addresses that the kernel hands out unasked
 *   HIGHEST_USER_ADDRESS   the highest that a program can ask for
 *   MACHINE_NAME           what messages call the architecture
 *   THREAD_FEATURES_KEY    the line of /proc/PID/status that tells of a shadow stack
 *
 * A rule says how to get from a native frame to its caller (see bpf/abi/rules.h). */
#pragma once

#include "bpf/abi/rules.h"

#include "machine_abi.h"

/* The rule of a function that has just been called, and has not touched the stack. */
#define RULE_AT_ENTRY ((union rule){ .cfa_offset = CALL_PUSHES_BYTES, .kind = RULE_FROM_SP })

/* Returns the offset in bytes from the CFA to the saved return address. On a processor whose call
 * instruction pushes that address, it is always in the first word, so the rule is not consulted. */
static inline __s64 return_address_offset(union rule rule)
{
	return -8L * (1 + (CALL_PUSHES_BYTES ? 0 : rule.return_depth));
}
