/* What the daemon knows of one process, and what it concludes from its size. A process's memory
 * here is the anonymous part, resident or swapped. */
#pragma once

#include "user/daemon/climb.h"
#include "user/daemon/headroom.h"
#include "user/daemon/premises.h"
#include "user/daemon/turns.h"
#include "user/options/config.h"

#include <bsd/sys/queue.h>

struct watched {
	int pid;
	unsigned image;
	char name[THREAD_NAME_SIZE];
	char service[SERVICE_NAME_SIZE];
	struct cgroups cgroups;
	uint64_t found; /* when its current program was first seen */

	struct process_size size;
	struct growth growth;
	struct climb climb;
	uint64_t ceiling;      /* the memory at which it would reach its limit; 0 if not known */
	uint64_t ceiling_read; /* the time */
	bool is_next_life;     /* of a service that was killed, and has not yet lived a calm time */

	const struct process_rule *rule; /* or NULL */
	enum heap_rule heap;
	bool may_gate;

	enum probe_state probes;
	uint64_t since; /* they have been in that state */
	bool was_too_hot;
	bool heap_missed_growth; /* see turns_missed_growth() */
	struct turns turns;
	LIST_ENTRY(watched) link;
};

/* Logs a line about it. */
PRINTF_LIKE(3)
void watched_tell(const struct watched *watched, const struct log *log, const char *format, ...);

struct growth_limits growth_limits_of(const struct config *config);

/* Takes in its size, and logs any change of verdict. True if a growth period has ended. */
bool watched_follow(struct watched *watched, const struct sighting *sighting,
		    struct growth_limits limits, const struct log *log);

struct outlook watched_outlook(const struct watched *watched, uint64_t time);

static inline bool watched_is_growing(const struct watched *watched)
{
	return watched->growth.growing || watched->climb.in_danger;
}

static inline bool watched_is_suspect(const struct watched *watched)
{
	return watched_is_growing(watched) || watched->is_next_life ||
	       watched->heap == HEAP_ALWAYS || probes_are_on(watched->probes);
}
