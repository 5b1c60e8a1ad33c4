/* Keeping up with the targets while they run: the code that they load, their sizes, and their ends.
 *
 * Nothing here waits or has a timer. The control loop calls these functions: one when the tracer's
 * descriptor is readable, the others at intervals or while a command's process is being held. */
#pragma once

#include "user/control/options.h"

/* How often tracer_glance() is meant to be called. */
#define GLANCE_INTERVAL (500 * MILLISECOND)

/* For when tracer_fd() is readable. Probes allocators that have been loaded, and detaches from
 * processes that have ended. True if it has attached to new ones, which the watcher has yet to see.
 */
bool tracer_tend(struct tracer *tracer);

/* Catches up with a target that is being held, and probes what it has loaded. Until it is RELEASED,
 * it is held whenever it loads more. */
void tracer_catch_up(struct tracer *tracer, pid_t pid, bool released);

/* Notes each target's size, and does no more. */
void tracer_measure(struct tracer *tracer);

/* To be called every second or few. It checks each target's probes and what they cost, notes its
 * size, shows it to the watcher, and now and then closes the files that nothing uses. */
void tracer_tick(struct tracer *tracer);

/* A tick for only the targets that are new, have heap probes, or are watched closely. */
void tracer_glance(struct tracer *tracer);
