/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* An unwinding rule: how to get from one native frame to its caller. It is a row of DWARF's call
 * frame information, packed into one word so that BPF can cache it.
 *
 *     The CFA, or canonical frame address, is the caller's stack pointer. A rule says how to
 * compute it from the frame's stack pointer (sp) or frame pointer (fp), and how far below it the
 * return address and the caller's fp are saved. A word of 0 means that no rule is known. */
#pragma once

#include <linux/types.h>

enum rule_kind {
	RULE_NONE,	 /* not learnt yet */
	RULE_FROM_SP,	 /* CFA = sp + cfa_offset */
	RULE_FROM_FP,	 /* CFA = fp + cfa_offset */
	RULE_REALIGNED,	 /* CFA = *(fp + cfa_offset), and the caller's fp is *fp */
	RULE_SIGNAL,	 /* sp points to the context that a signal interrupted */
	RULE_ROOT,	 /* the outermost frame of a thread or fiber */
	RULE_UNFOLLOWED, /* the caller cannot be found from sp and fp */
	/* Added to a kind, in the cache only: the frame is the loop of a runtime's interpreter, so
	 * a walk lists the interpreted frames before it follows the rule. */
	RULE_IN_INTERPRETER = 8,
};

union rule {
	struct {
		__s32 cfa_offset;
		__s16 fp_offset; /* from the CFA to the caller's saved fp; 0 if fp is untouched */
		/* The words between the return address and the CFA: see return_address_offset(). */
		__u16 return_depth : 12;
		__u16 kind : 4;
	};
	__u64 word;
};

/* A process's generation is a number that changes whenever an address may come to hold other code.
 * It is multiplied by this to salt the keys, so that consecutive generations share none. */
#define GENERATION_SPREAD 0xd6e8feb86659fd93ULL

/* Returns the key under which the rule for the instruction at PC is cached. */
static inline __u64 rule_key(__u64 generation, __u64 pc)
{
	return (generation * GENERATION_SPREAD) ^ pc;
}
