/* When to stop waiting for a target.
 *
 * Every wait for a target has a time limit, and also ends soon after the user has pressed
 * Ctrl-C. */
#pragma once

#include "user/base/clock.h"

#include <signal.h>
#include <stdbool.h>

/* allocbpf keeps these signals blocked, and its main loop takes them when it gets its turn. */
static inline bool user_wants_to_leave(void)
{
	sigset_t pending;

	return !sigpending(&pending) &&
	       (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
		sigismember(&pending, SIGHUP));
}

/* Whether to abandon a wait that began at START and may last for BOUND, both in nanoseconds. Ctrl-C
 * counts only after a quarter of a second, so that a wait that is going well can finish. */
static inline bool should_give_up(uint64_t start, uint64_t bound)
{
	const uint64_t grace = 250 * MILLISECOND;
	uint64_t waited = now() - start;

	return waited > bound || (waited > grace && user_wants_to_leave());
}
