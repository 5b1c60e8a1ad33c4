/* Predicting whether a process will soon reach its memory limit, from samples of its size.
 *
 * It is the highs that get a process killed, so memory that comes and goes below an earlier high
 * does not count. Each new high is called a step, and steps that follow one another are a rise. The
 * rate is measured from one step to a later one, so it is right for bursts too, and a single step
 * has none. A rise is extrapolated for only a multiple of the time that it has lasted, since every
 * program grows steeply while it starts. */
#pragma once

#include "user/daemon/growth.h"

/* A process is near its limit with less than this many growth periods left: 10 minutes by default.
 */
#define WARNING_PERIODS 20

/* Starts as zeros. */
struct forecast {
	/* The latest step, and two earlier steps. The rate is measured from `older`. */
	struct step {
		uint64_t time, bytes;
	} last, newer, older;
	unsigned step_count;
	uint64_t longest_pause; /* the longest time between two steps, in nanoseconds */
	uint64_t recent_high;	/* the largest size since the latest step, in bytes */
	bool near_limit;
};

/* Records that the process has BYTES at TIME. Returns true if that is a step, in which case the
 * caller must call forecast_update(). */
bool forecast_add_sample(struct forecast *forecast, const struct growth_limits *limits,
			 uint64_t time, uint64_t bytes);

/* Updates `near_limit`. HEADROOM is how many more bytes the process can take. */
void forecast_update(struct forecast *forecast, const struct growth_limits *limits,
		     uint64_t headroom);

/* Returns the rate of growth in bytes a second, or 0 if there have been fewer than two steps. */
double forecast_rate(const struct forecast *forecast);
