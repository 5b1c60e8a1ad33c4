/* Where a trace ends, and whether it can be called whole.
 *
 * A trace is whole if it gets to a root, which is the first function of a program, thread or fiber,
 * by no step that rests on an unconfirmed guess. Any other trace is marked as cut, with a reason.
 */
#pragma once

#include "user/unwind/unwinding.h"

#define REMEMBERED_ROOTS 64

/* Whether a return address was planted on the stack by code that starts a fiber, and not pushed by
 * a call. Finding out reads code, and most stacks end in the same few frames, so it is remembered.
 */
struct known_root {
	uint64_t key;
	bool is_planted;
};

/* Sets the trace's end, and drops the frames beyond its root. ROOTS starts as zeros, and is kept
 * from one trace to the next. */
void unwinding_settle_end(struct unwinding *unwinding, struct known_root roots[REMEMBERED_ROOTS]);
