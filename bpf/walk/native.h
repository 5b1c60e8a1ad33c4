/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One step of a stack walk over native frames: from the registers of a frame and its unwinding rule
 * to the registers of its caller.
 *
 * BPF runs it on the live stack, and user space on a copy, so the two always agree. It trusts
 * nothing that it reads: a word that cannot be right ends the walk. Whoever includes this first
 * defines
 *
 *     struct walk_memory;
 *     static bool walk_read(struct walk_memory *memory, __u64 address, __u64 *word);
 */
#pragma once

#include "bpf/abi/stacks.h"
#include "bpf/arch/abi.h"

/* The kernel maps nothing below this. */
#define LOWEST_USER_ADDRESS 0x1000

/* A fiber's first function may be given this or 0 as its return address, as it must not return. */
#define POISONED_RETURN 0xdeaddeaddeaddeadULL

static inline __attribute__((always_inline)) enum walk_end
leave_signal_frame(struct walk_memory *memory, struct walk_registers *at)
{
	__u64 context = at->sp, fp, sp, pc;

	if (!walk_read(memory, context + SIGNAL_FP_AT, &fp) ||
	    !walk_read(memory, context + SIGNAL_SP_AT, &sp) ||
	    !walk_read(memory, context + SIGNAL_PC_AT, &pc))
		return WALK_UNREADABLE;
	if (pc > HIGHEST_USER_ADDRESS)
		return WALK_DEAD_END;
	*at = (struct walk_registers){ .pc = pc, .sp = sp, .fp = fp };
	return WALK_GOES_ON;
}

/* Moves AT to the caller's frame and returns WALK_GOES_ON, or returns why the walk must end. */
static inline __attribute__((always_inline)) enum walk_end
native_step(struct walk_memory *memory, struct walk_registers *at, union rule rule)
{
	__u64 cfa, fp = at->fp, return_address;

	if (rule.kind == RULE_FROM_SP) {
		cfa = at->sp + rule.cfa_offset;
	} else if (rule.kind == RULE_FROM_FP) {
		cfa = fp + rule.cfa_offset;
	} else if (rule.kind == RULE_REALIGNED) {
		if (!walk_read(memory, fp + rule.cfa_offset, &cfa) || !walk_read(memory, fp, &fp))
			return WALK_UNREADABLE;
	} else if (rule.kind == RULE_SIGNAL) {
		return leave_signal_frame(memory, at);
	} else {
		return rule.kind == RULE_ROOT ? WALK_ROOT : WALK_DEAD_END;
	}
	/* Only a frame pointer may lead down, as it does from one stack to another. */
	if (cfa == at->sp || cfa < LOWEST_USER_ADDRESS || cfa > HIGHEST_USER_ADDRESS)
		return WALK_DEAD_END;
	if (rule.fp_offset && !walk_read(memory, cfa + rule.fp_offset, &fp))
		return WALK_UNREADABLE;
	if (!walk_read(memory, cfa + return_address_offset(rule), &return_address))
		return WALK_UNREADABLE;
	if (return_address - 1 > HIGHEST_USER_ADDRESS)
		return !return_address || return_address == POISONED_RETURN ? WALK_NO_CALLER
									    : WALK_DEAD_END;
	*at = (struct walk_registers){ .pc = return_address - 1, .sp = cfa, .fp = fp };
	return WALK_GOES_ON;
}
