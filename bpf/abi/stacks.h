/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a walk of a stack yields, on either side. */
#pragma once

#include <linux/types.h>

#define MAX_FRAMES 512
#define MAX_KERNEL_FRAMES 127 /* the kernel's own walk, for --unwind fp */
#define THREAD_NAME_SIZE 16

/* A frame is one word, whose top bits say how to read the rest. */
#define FRAME_TAG_SHIFT 61

enum frame_tag {
	/* As a walk finds them. The Java ones have a second word: see hotspot.h. */
	FRAME_ADDRESS,
	FRAME_COMPILED,
	FRAME_INTERPRETED,
	/* As a trace keeps them, to outlive the target. */
	FRAME_MODULE, /* a file and an ELF address */
	FRAME_JAVA,   /* a method and a line */
	/* As a report makes them. */
	FRAME_GROUP, /* the pattern that stands for the stacks that it matched */
};

#define MAX_STACK_WORDS (2 * MAX_FRAMES)

/* Why a walk stopped: name, and the words for a stack that was cut there. */
#define WALK_ENDS(X)                                                                     \
	X(WALK_GOES_ON, "")                                                              \
	X(WALK_ROOT, "")                                                                 \
	X(WALK_NO_RULE, "allocbpf was too busy to finish the walk")                      \
	X(WALK_TOO_DEEP, "too deep")                                                     \
	X(WALK_UNREADABLE, "the stack could not be read")                                \
	X(WALK_DEAD_END, "no way to the caller")                                         \
	X(WALK_FRAME_POINTERS, "code without frame pointers, so callers may be missing") \
	X(WALK_UNKNOWN_JVM, "this JVM's frames cannot be read")                          \
	X(WALK_PARKED, "a virtual thread keeps some of its frames in the Java heap")     \
	X(WALK_NO_CALLER, "") /* in no trace: it becomes a root or a dead end */

#define WALK_END_NAME(name, words) name,
enum walk_end { WALK_ENDS(WALK_END_NAME) };

/* pc is an address within the instruction in progress: a return address less one. */
struct walk_registers {
	__u64 pc, sp, fp;
};
