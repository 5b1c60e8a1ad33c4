/* Deciding whose heap to trace, and logging each decision. For the controlling thread.
 *
 * A process wants heap probes while it grows or nears its limit, at the start of a life that
 * follows a kill, or if a rule says so. At most max-probed have them by a rule, and as many for the
 * other reasons. One that the probes slow too much gets a gate if that is allowed, and else has
 * them in turns.
 *
 * policy.c follows the processes as the tracer shows them, and scheduler.c slots the probes. Both
 * are told the time, and never read a clock. */
#pragma once

#include "user/daemon/deaths.h"

/* Starts as zeros. Before its first tick it needs its deaths, and policy_configure(). */
struct policy {
	const struct config *config;
	struct deaths deaths;
	struct watched_list all;
	bool watches_closely; /* some process, as of the last decision */
};

struct watcher policy_watcher(struct policy *policy);

/* After the tracer is destroyed. */
void policy_deinit(struct policy *policy);

/* The earlier one may be destroyed afterwards. */
void policy_configure(struct policy *policy, const struct config *config);

/* After each tick: acts on what the watcher was shown, and posts the states. */
void policy_decide(struct policy *policy, uint64_t time);

/* Saves the profile of each suspect. */
void policy_save_suspects(struct policy *policy, enum occasion occasion);
