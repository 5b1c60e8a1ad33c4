/* The daemon's decisions about whose heap to trace. Each is logged, and only the controlling thread
 * makes them.
 *
 * A process wants heap probes while it grows or nears its memory limit, just after it was restarted
 * from an OOM kill, or if a rule of the configuration says so. At most max-probed have them by a
 * rule, and as many for the other reasons. One that the probes slow too much gets --fast if that is
 * allowed, and else has them part of the time.
 *
 * policy.c keeps a struct watched up to date for each process that the tracer reports, and
 * scheduler.c places the probes. Both are told the time and never read a clock, so that tests can
 * simulate days. */
#pragma once

#include "user/daemon/deaths.h"

/* Starts as zeros. Before its first tick it needs its deaths, and policy_configure(). */
struct policy {
	const struct config *config;
	struct deaths deaths;
	struct watched_list all;
	bool watches_closely; /* some process, as of the last decision */
};

/* The callbacks to give the tracer. It detaches from every process in the end, which frees all that
 * the policy holds. */
struct watcher policy_watcher(struct policy *policy);

/* The earlier configuration may be destroyed afterwards. */
void policy_configure(struct policy *policy, const struct config *config);

/* After each tick: acts on what the watcher was shown, and publishes the processes' states. */
void policy_decide(struct policy *policy, uint64_t time);

/* Saves the profile of each suspect. */
void policy_save_suspects(struct policy *policy, enum occasion occasion);
