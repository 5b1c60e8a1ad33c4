/* Keeping up with the targets while they run: the code that they load, their sizes, and their ends.
 *
 * Nothing here waits or has a timer. The control loop calls these functions: one when the tracer's
 * descriptor is readable, the others at intervals or while a command's process is being held. */
#pragma once

#include "user/control/options.h"

/* A tick is one periodic check of the targets. This is how often TICK_QUICK is meant to come. */
#define QUICK_TICK_INTERVAL (500 * MILLISECOND)

/* Call this when the tracer's epoll descriptor is readable. It probes allocators that have been
 * loaded, and detaches from processes that have ended. Returns true if it has attached to new
 * processes, which the watcher (options.h) has yet to see. */
bool tracer_handle_events(struct tracer *tracer);

/* Catches up with a target that is being held under ptrace, and probes what it has loaded. Until a
 * call with RELEASED set, the target is held whenever it loads more. Returns whether the target has
 * code that will want to ptrace its own process, which fails while we hold it. */
bool tracer_catch_up(struct tracer *tracer, pid_t pid, bool released);

enum tick {
	/* Notes each target's size, and does no more. */
	TICK_SIZES,
	/* For the targets that are new, have heap probes, or are watched closely: checks their
	 * probes and what those cost, notes their sizes, and shows them to the watcher. */
	TICK_QUICK,
	/* Does the same for all targets, and now and then closes the files that nothing uses. The
	 * caller should ask for this tick once every one to a few seconds. */
	TICK_FULL,
};

void tracer_tick(struct tracer *tracer, enum tick tick);
