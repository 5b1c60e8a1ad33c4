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
	/* The last step, and two before it: the rate is measured from the older of those. */
	struct step {
		uint64_t time, bytes;
	} last, newer, older;
	unsigned step_count;
	uint64_t longest_pause; /* between two steps */
	uint64_t recent_high;	/* since the last step */
	bool near_limit;
};

/* Takes the process's size at TIME. True if that is a step, after which forecast_update() must be
 * called. */
bool forecast_add_sample(struct forecast *forecast, const struct growth_limits *limits,
			 uint64_t time, uint64_t bytes);

/* HEADROOM is how much more the process can take. */
void forecast_update(struct forecast *forecast, const struct growth_limits *limits,
		     uint64_t headroom);

/* In bytes a second; 0 unless it has taken two steps. */
double forecast_rate(const struct forecast *forecast);
