/* The daemon's counters, and the latest state of each process that it watches: how fast that grows,
 * and whether it has heap probes.
 *
 * The controlling thread publishes the states after each round of decisions. The metrics,
 * /processes and the periodic report read copies, so no thread holds the lock for longer than a
 * copy takes. */
#pragma once

#include "user/daemon/store.h"

#include <pthread.h>
#include <stdatomic.h>

/* Whether a process has heap probes, or else why not. Each row has the enum constant and its word
 * in the output. FAST means that the heap is traced with --fast, WAITING that no slot is free
 * (scheduler.h), and TOO_HOT that the probes slowed the process too much (duty_cycle.h). */
#define PROBE_STATES(X)                \
	X(PROBES_UNNEEDED, "unneeded") \
	X(PROBES_ON, "on")             \
	X(PROBES_FAST, "fast")         \
	X(PROBES_WAITING, "waiting")   \
	X(PROBES_TOO_HOT, "too_hot")   \
	X(PROBES_FAILED, "failed")     \
	X(PROBES_FORBIDDEN, "forbidden")

#define PROBE_STATE_NAME(name, word) name,
enum probe_state { PROBE_STATES(PROBE_STATE_NAME) PROBE_STATE_COUNT };

extern const char *const probe_state_words[PROBE_STATE_COUNT];

static inline bool probes_are_on(enum probe_state state)
{
	return state == PROBES_ON || state == PROBES_FAST;
}

struct process_state {
	int pid;
	enum probe_state probes;
	bool growing;
	double rate; /* how fast the process grows, in bytes a second */
	uint64_t anonymous_bytes, swap_bytes;
	/* The seconds until the process reaches its memory limit; 0 unless it is growing. */
	double time_left;
};

/* For qsort. The process that most deserves a look comes first: growing, then probed, then large.
 */
int process_state_compare(const void *left_state, const void *right_state);

struct process_states {
	struct process_state *all; /* to be freed */
	size_t count;
};

/* Returns the state of PID, or zeros if the process is too new to be listed. STATES must be sorted
 * by pid. */
struct process_state process_states_find(const struct process_states *states, int pid);

/* Starts as zeros. Its owner frees the last states. */
struct stats {
	pthread_mutex_t lock;
	struct process_states states;

	_Atomic uint64_t oom_kills, pressure_kills, crashes;
	_Atomic uint64_t saved[OCCASION_COUNT], skipped_saves, failed_saves;
	_Atomic uint64_t kept_bytes; /* the size of the profiles in the state directory */
	_Atomic uint64_t refused_requests, dropped_clients;
	atomic_bool reload_failed;
};

/* Replaces the states of all processes, and takes ownership of the array in STATES. */
void stats_publish(struct stats *stats, struct process_states states);

/* Returns a copy of the states, sorted by pid. The caller frees its array. */
struct process_states stats_copy_states(struct stats *stats);
