/* Deciding where a trace, the list of frames of one stack, ends, and whether it is whole.
 *
 * A trace is whole if it gets to a root, which is the first function of a program, thread or fiber,
 * by no step that rests on an unconfirmed guess. Any other trace is marked as cut, with a
 * reason. */
#pragma once

#include "user/unwind/state.h"

/* Sets the trace's end, and drops the frames beyond its root. */
void unwinder_settle_end(struct unwinder *unwinder);
