/* Keeping up with the targets while they run: the code that they load, their sizes, and their ends.
 *
 * Nothing here waits or has a timer. The control loop calls these functions: one when the tracer's
 * descriptor is readable, the others at intervals or while a command's process is being held. */
#pragma once

#include "user/control/options.h"

/* How often a quick tick is meant to come. */
#define QUICK_TICK_INTERVAL (500 * MILLISECOND)

/* For when the tracer's epoll is readable. Probes allocators that have been loaded, and detaches
 * from processes that have ended. True if it has attached to new ones, which the watcher has yet to
 * see. */
bool tracer_handle_events(struct tracer *tracer);

/* Catches up with a target that is being held, and probes what it has loaded. Until it is RELEASED,
 * it is held whenever it loads more. Returns whether it has code that will want to ptrace it, which
 * only one tracer can do. */
bool tracer_catch_up(struct tracer *tracer, pid_t pid, bool released);

enum tick {
	/* Notes each target's size, and does no more. */
	TICK_SIZES,
	/* For the targets that are new, have heap probes, or are watched closely: checks their
	 * probes and what those cost, notes their sizes, and shows them to the watcher. */
	TICK_QUICK,
	/* The same for all targets, and now and then closes the files that nothing uses. It is to
	 * come every second or few. */
	TICK_FULL,
};

void tracer_tick(struct tracer *tracer, enum tick tick);
