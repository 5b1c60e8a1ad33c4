/* Acting on what the guard has found.
 *
 * The guard (guard/guard.h) sends a notice when a target copies, moves, rewrites or discards code
 * that has our probes in it. Calls to such code may pass no probe, so the target's heap view
 * becomes lossy and the user is warned. Where breakpoints could do harm they are taken off, and if
 * the guard itself is killed, all of them are. */
#pragma once

#include "user/control/options.h"

/* Acts on all notices that have come so far. */
void guard_notices_handle(struct tracer *tracer);

/* For a target's thread that is being held at a breakpoint. Returns when that is out, if it was
 * ours. */
void tracer_await_guard(struct tracer *tracer);

/* For a thread that is being held before a SIGSEGV. If a copy of a gate's jump has sent it to a
 * wrong address, this sets it back to the copy, which the guard has repaired, and returns true. */
bool tracer_retry_copied_jump(struct tracer *tracer, pid_t thread);
