/* The event loop of the thread that controls a tracer. A trace and the daemon both run it, each
 * with handlers of its own.
 *
 * It waits for signals, timers, the tracer and a few other descriptors. Handlers run one at a time
 * on the thread that called loop_run(), so they need no locks. Each round runs the timers that are
 * due, in the order in which they were first set; waits; and then handles one signal, the other
 * descriptors, and the tracer. After loop_stop(), no other handler runs. */
#pragma once

#include "user/base/clock.h"
#include "user/control/tracer.h"

#include <signal.h>

#define MAX_LOOP_TIMERS 8
#define MAX_LOOP_WATCHES 4

struct loop;

typedef void loop_handler(struct loop *loop);

/* The caller sets the first group of fields, and leaves the rest as zeros. */
struct loop {
	void *context;
	struct tracer *tracer; /* may be NULL */
	int signals;	       /* from loop_catch_signals() */
	/* FROM_TERMINAL says that the whole process group got the signal. While this is NULL,
	 * signals are read and dropped. */
	void (*on_signal)(struct loop *loop, int number, bool from_terminal);
	/* Runs when the tracer has attached to new processes that its watcher (options.h) has yet
	 * to see. May be NULL. */
	loop_handler *on_new_targets;
	/* Runs first in each round, so it sees what any other handler did. May be NULL. */
	loop_handler *before_round;

	struct loop_timer {
		loop_handler *run;
		uint64_t due, interval; /* in nanoseconds; `due` is by now() */
	} timers[MAX_LOOP_TIMERS];
	struct loop_watch {
		loop_handler *run;
		int fd;
		short events;
	} watches[MAX_LOOP_WATCHES];
	size_t timer_count, watch_count;
	bool is_stopped;
};

/* Blocks the signals in NUMBERS, which ends with 0, and opens a descriptor that delivers them.
 * Threads inherit the mask, so this must come before any starts. MASK_BEFORE may be NULL. */
struct error *loop_catch_signals(const int *numbers, sigset_t *mask_before, int *signals);

/* Runs HANDLER once, at the time DUE, which is in nanoseconds by now() or is NEVER. A handler has
 * only one timer, so this and loop_repeat() replace each other's setting. */
void loop_schedule(struct loop *loop, loop_handler *handler, uint64_t due);

/* Runs HANDLER every INTERVAL nanoseconds from now, or never if INTERVAL is 0. If several runs were
 * missed, only one is made up. Setting the same interval again changes nothing, so frequent reloads
 * cannot starve a timer. */
void loop_repeat(struct loop *loop, loop_handler *handler, uint64_t interval);

/* Runs HANDLER while FD has any of poll's EVENTS, an error or a hang-up. */
void loop_watch(struct loop *loop, loop_handler *handler, int fd, short events);

void loop_run(struct loop *loop);

/* Makes loop_run() return. This function can itself be the handler of a timer or a descriptor. */
void loop_stop(struct loop *loop);
