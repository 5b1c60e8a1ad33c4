/* The daemon's decisions about whose heap to trace. Each is logged, and only the controlling thread
 * makes them.
 *
 * A process wants heap probes while it grows or nears its memory limit, just after it was restarted
 * from an OOM kill, or if a rule of the configuration says so. At most max-probed processes have
 * probes because of a rule, and as many again for the other reasons. A process that the probes slow
 * too much gets --fast if that is allowed, and otherwise has probes only part of the time
 * (duty_cycle.h).
 *
 * policy.c keeps a struct watched up to date for each process that the tracer reports, and
 * scheduler.c places the probes. Both are told the time and never read a clock, so that tests can
 * simulate days. */
#pragma once

#include "user/daemon/deaths.h"

/* Starts as zeros. Before the tracer's first tick, set up `deaths` and call policy_configure(). */
struct policy {
	const struct config *config;
	struct deaths deaths;
	struct watched_list all;
	/* At the last decision, some process needed to be sampled more often than usual. */
	bool watches_closely;
};

/* Returns the callbacks to give the tracer. The tracer detaches from every process in the end,
 * which frees all that the policy holds. */
struct watcher policy_watcher(struct policy *policy);

/* Switches to CONFIG. The previous configuration may be destroyed afterwards. */
void policy_configure(struct policy *policy, const struct config *config);

/* Call this after each tick of the tracer. It acts on what the callbacks were told, and publishes
 * the processes' states (stats.h). */
void policy_decide(struct policy *policy, uint64_t time);

/* Saves the profile of each process that has heap probes or a reason for them. */
void policy_save_suspects(struct policy *policy, enum occasion occasion);
