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

/* Call this while a target's thread is being held at a breakpoint. If the breakpoint is a copy of
 * one of ours, this returns once the guard has taken it out. */
void tracer_await_guard(struct tracer *tracer);

/* Call this while THREAD is being held before a SIGSEGV. Under --fast we write jumps to a gate
 * (gate/gates.h), and a copy of such a jump leads to a wrong address. If that caused the fault,
 * this sets the thread back to the copy, which the guard has repaired, and returns true. */
bool tracer_retry_copied_jump(struct tracer *tracer, pid_t thread);
