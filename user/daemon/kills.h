/* The services that were lately killed for want of memory, so that the next life of one can have
 * heap probes from its start.
 *
 * A service is known by its process's name and its cgroup. Words with a digit are left out of the
 * cgroup's path, as the ids of containers, sessions and transient units change with each life. */
#pragma once

#include "user/control/tracer.h"

/* How many processes are taken for the next life after one kill. The first may be only a helper. */
#define RESTARTS_PER_KILL 8

/* Starts as zeros. The oldest kill makes room for a new one. */
struct kills {
	struct kill {
		char name[THREAD_NAME_SIZE];
		uint64_t cgroup; /* a hash */
		uint64_t time;
		unsigned restarts_left; /* 0 for a free place */
	} all[32];
};

/* TRACER is asked to find processes of these names as soon as they start. */
void kills_remember(struct kills *kills, struct tracer *tracer, const char *name,
		    const char *cgroup, uint64_t time);
void kills_forget_old(struct kills *kills, struct tracer *tracer, uint64_t time);

bool kills_have_name(const struct kills *kills, const char *name);

/* For a new process. True if it is the next life of a service that was killed. */
bool kills_count_restart(struct kills *kills, struct tracer *tracer, const char *name,
			 const char *cgroup);
