/* What the daemon knows of one process: its size, whether it grows or nears its memory limit, the
 * rule that it comes under, and whether it has heap probes. Only the controlling thread uses it.
 *
 * A process's memory here is the anonymous part, resident or swapped. What is concluded from it
 * starts again when the process runs a new program. */
#pragma once

#include "user/daemon/duty_cycle.h"
#include "user/daemon/forecast.h"
#include "user/daemon/headroom.h"
#include "user/daemon/shared.h"
#include "user/options/config.h"

#include <bsd/sys/queue.h>

/* A program is new for this long after it was found. It may still be loading its libraries, and may
 * yet be moved to its cgroup or change its name. */
#define NEW_PROGRAM_TIME (3 * SECOND)

struct watched {
	int pid;
	unsigned image; /* which of the process's programs is running, counted in execs */
	char name[THREAD_NAME_SIZE];
	char service[SERVICE_NAME_SIZE];
	struct cgroups cgroups;
	uint64_t found; /* when its current program was first seen */

	struct process_size size;
	struct growth growth;
	struct forecast forecast;
	/* The size in bytes at which the process would reach its limit; 0 if not known. */
	uint64_t ceiling;
	uint64_t ceiling_read; /* when `ceiling` was worked out */
	/* The process is the restart of a killed service (kills.h), and is younger than the
	 * configuration's calm-time. */
	bool is_restart;

	const struct process_rule *rule; /* or NULL */
	enum heap_rule heap;
	/* --fast is allowed for this process. */
	bool may_gate;

	enum probe_state probes;
	uint64_t since;		 /* when `probes` last changed */
	bool was_too_hot;	 /* heap probes have slowed it by more than max-overhead */
	bool heap_missed_growth; /* see duty_cycle_missed_growth() */
	struct duty_cycle duty_cycle;
	LIST_ENTRY(watched) link;
};

LIST_HEAD(watched_list, watched);

#define for_each_watched(each, list) \
	for (struct watched * (each) = LIST_FIRST(list); (each); (each) = LIST_NEXT(each, link))

/* Logs a line that begins by naming the process. */
PRINTF_LIKE(2) void watched_log(const struct watched *watched, const char *format, ...);

struct growth_limits growth_limits_of(const struct config *config);

/* Records a new sample of the process's size, and logs a line if the process has begun or ceased to
 * grow, or to near its limit. Returns true if a growth period (growth.h) has ended. */
bool watched_follow(struct watched *watched, const struct target_status *status,
		    struct growth_limits limits);

struct memory_usage watched_usage(const struct watched *watched, uint64_t time);

static inline bool watched_is_growing(const struct watched *watched)
{
	return watched->growth.growing || watched->forecast.near_limit;
}

/* A suspect has heap probes, or a reason for them. */
static inline bool watched_is_suspect(const struct watched *watched)
{
	return watched_is_growing(watched) || watched->is_restart || watched->heap == HEAP_ALWAYS ||
	       probes_are_on(watched->probes);
}
