/* A list of the services that were lately killed for want of memory. When one of them is restarted,
 * it can have heap probes from its start, and not only once it is seen to grow.
 *
 * A service is known by its process's name and its cgroup. Words with a digit are left out of the
 * cgroup's path, as the ids of containers, sessions and transient units change with each restart.
 */
#pragma once

#include "user/control/tracer.h"

#define MAX_KILLS 32

/* How many processes count as the restart after one kill. The first may be only a helper. */
#define RESTARTS_PER_KILL 8

/* To initialise this, set `tracer` and leave the rest as zeros. When the list is full, a new kill
 * replaces the oldest. */
struct kills {
	/* The tracer is asked to report processes with these names as soon as they start. */
	struct tracer *tracer;
	struct kill {
		char name[THREAD_NAME_SIZE];
		uint64_t cgroup; /* a hash of the cgroup's path */
		uint64_t time;
		unsigned restarts_left; /* 0 for a free slot */
	} all[MAX_KILLS];
};

void kills_remember(struct kills *kills, const char *name, const char *cgroup, uint64_t time);
void kills_forget_old(struct kills *kills, uint64_t time);

bool kills_have_name(const struct kills *kills, const char *name);

/* Call this for each new process. Returns true if the process is the restart of a killed service,
 * and then uses up one of that kill's `restarts_left`. */
bool kills_count_restart(struct kills *kills, const char *name, const char *cgroup);
