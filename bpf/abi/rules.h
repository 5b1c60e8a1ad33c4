/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* How to get from one native frame to its caller: a row of call frame information in one word.
 *
 * The CFA is the caller's stack pointer. The return address lies just below it. */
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
};

union rule {
	struct {
		__s32 cfa_offset;
		__s16 fp_offset; /* from the CFA to the caller's saved fp; 0 if fp is untouched */
		__u16 kind;
	};
	__u64 word;
};

/* For a frame that begins with push %rbp; mov %rsp, %rbp. */
#define FRAME_POINTER_RULE ((union rule){ { 16, -16, RULE_FROM_FP } })

/* A generation is multiplied by this to make a salt, so that consecutive ones share no keys. */
#define GENERATION_SPREAD 0xd6e8feb86659fd93ULL

static inline __u64 rule_key(__u64 generation, __u64 pc)
{
	return (generation * GENERATION_SPREAD) ^ pc;
}
