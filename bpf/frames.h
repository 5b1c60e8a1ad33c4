/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Adding frames to the record that a stack walk is building, and to the hash that identifies it.
 *
 * A rule says how to get from a native frame to its caller (see bpf/abi/rules.h). */
#pragma once

#include "bpf/stack_buffer.h"

/* What to do after one iteration of a walk's loop: go on, stop, or follow the frame's native rule.
 * The first two values are those that bpf_loop() expects. */
enum walk_turn { TURN_GOES_ON, TURN_ENDS_WALK, TURN_IS_NATIVE };

/* Lets the language runtimes handle a frame that has no rule, or whose rule says that it is an
 * interpreter's. Returns an enum walk_turn. It is a global function, so that the verifier checks it
 * once and not for each way into the loop. */
int walk_in_runtime(struct walker *walker, int has_rule);

/* `max_depth` keeps the index in range. Verifiers differ in which comparisons they follow, but all
 * follow a mask. */
static __always_inline __u64 *word_at(struct record_with_stack *record, __u64 index)
{
	barrier_var(index);
	return &record->frames[index % MAX_STACK_WORDS];
}

/* Appends FRAME to the record. Returns false if the record is full. */
static __always_inline bool add_frame(struct record_with_stack *record, __u64 frame)
{
	__u64 depth = record->depth;

	if (depth >= record->max_depth)
		return false;
	*word_at(record, depth) = frame;
	record->depth = depth + 1;
	record->hash = hash_in(record->hash, frame);
	return true;
}
