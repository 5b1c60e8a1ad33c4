/* Deciding whose heap to trace, and logging each decision. For the controlling thread.
 *
 * A process wants heap probes while it grows, or if a rule says so. At most max-probed have them
 * for each of those two reasons; of those that grow, the fastest do. One that the probes slow too
 * much gets a gate if that is allowed, and else keeps the pages view for a calm time. */
#pragma once

#include "user/daemon/deaths.h"
#include "user/options/config.h"

#include <bsd/sys/queue.h>

/* Starts as zeros. Before its first tick it needs its deaths, and policy_configure(). */
struct policy {
	const struct config *config;
	struct deaths deaths;
	LIST_HEAD(, watched) all;
	bool has_probes; /* on some process */
};

struct watcher policy_watcher(struct policy *policy);

/* After the tracer is destroyed. */
void policy_deinit(struct policy *policy);

/* The earlier one may be destroyed afterwards. */
void policy_configure(struct policy *policy, const struct config *config);

/* After each tick: acts on what the watcher was shown, and posts the standings. */
void policy_decide(struct policy *policy);

/* Saves the profile of each process that grows or has heap probes. */
void policy_save_suspects(struct policy *policy, enum occasion occasion);
