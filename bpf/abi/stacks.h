/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a walk of a stack yields, in BPF or in user space: a list of frames, innermost first, and
 * the reason why it stopped. A stack is whole only if that reason is WALK_ROOT.
 *
 * A trace is the form in which user space keeps a stack, so that it outlives the process. */
#pragma once

#include <linux/types.h>

#define MAX_FRAMES 512
#define MAX_KERNEL_FRAMES 127 /* the kernel's own walk, for --unwind fp */
#define THREAD_NAME_SIZE 16

/* A frame is one word, whose top bits say how to read the rest. */
#define FRAME_TAG_SHIFT 61

enum frame_tag {
	FRAME_ADDRESS, /* native code, as a walk finds it */
	FRAME_MODULE,  /* native code, as a trace keeps it: a file and an ELF address */
	/* A language runtime's. See runtimes.h for how a walk finds it, and
	 * user/profile/runtime_frames.h for how a trace keeps it. */
	FRAME_RUNTIME,
	FRAME_GROUP, /* in a report, the pattern that stands for the stacks that it matched */
};

#define MAX_STACK_WORDS (2 * MAX_FRAMES)

/* The reasons why a walk stops. Each has a name, and the text that a report shows for a stack that
 * was cut short for that reason. */
#define WALK_ENDS(X)                                                                     \
	X(WALK_GOES_ON, "")                                                              \
	X(WALK_ROOT, "")                                                                 \
	X(WALK_NO_RULE, "allocbpf was too busy to finish the walk")                      \
	X(WALK_TOO_DEEP, "too deep")                                                     \
	X(WALK_UNREADABLE, "the stack could not be read")                                \
	X(WALK_DEAD_END, "no way to the caller")                                         \
	X(WALK_FRAME_POINTERS, "code without frame pointers, so callers may be missing") \
	X(WALK_UNKNOWN_RUNTIME, "") /* this and the next are in the runtime's words */   \
	X(WALK_PARKED, "")                                                               \
	X(WALK_NO_CALLER, "") /* in no trace: it becomes a root or a dead end */

#define WALK_END_NAME(name, words) name,
enum walk_end { WALK_ENDS(WALK_END_NAME) };

/* pc is an address within the instruction in progress: a return address less one. */
struct walk_registers {
	__u64 pc, sp, fp;
};
