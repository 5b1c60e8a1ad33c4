/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a walk of a stack yields, on either side. */
#pragma once

#include <linux/types.h>

#define MAX_FRAMES 512
#define MAX_KERNEL_FRAMES 127 /* the kernel's own walk, for --unwind fp */
#define THREAD_NAME_SIZE 16

/* A frame is one word, whose top bits say how to read the rest. */
#define FRAME_TAG_SHIFT 62

enum frame_tag {
	FRAME_ADDRESS, /* an address in the target, as a walk finds it */
	FRAME_MODULE,  /* a file and an ELF address, which outlive the target */
};

/* Why a walk stopped: name, and the words for a stack that was cut there. */
#define WALK_ENDS(X)                                                                     \
	X(WALK_GOES_ON, "")                                                              \
	X(WALK_ROOT, "")                                                                 \
	X(WALK_NO_RULE, "allocbpf was too busy to finish the walk")                      \
	X(WALK_TOO_DEEP, "too deep")                                                     \
	X(WALK_UNREADABLE, "the stack could not be read")                                \
	X(WALK_DEAD_END, "no way to the caller")                                         \
	X(WALK_FRAME_POINTERS, "code without frame pointers, so callers may be missing") \
	X(WALK_SKIPPED, "no room to walk the stack")

#define WALK_END_NAME(name, words) name,
enum walk_end { WALK_ENDS(WALK_END_NAME) };

/* pc is an address within the instruction in progress: a return address less one. */
struct walk_registers {
	__u64 pc, sp, fp;
};

/* A return probe swaps a return address on the stack for the kernel's trampoline. */
#define MAX_DIVERSIONS 6

struct diversions {
	__u64 trampoline;
	struct {
		__u64 slot; /* where on the stack */
		__u64 address;
	} returns[MAX_DIVERSIONS];
};
