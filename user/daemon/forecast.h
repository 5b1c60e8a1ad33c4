/* Whether a process will soon reach its memory limit, judged on the highs of its memory.
 *
 * It is the highs that get a process killed, so memory that comes and goes below an earlier high
 * does not count. Each new high is a step, and steps that follow one another are a climb. The rate
 * is measured from one step to a later one, so it is right for bursts too, and a single step has
 * none. A climb is trusted only so far beyond the time for which it has been seen, since every
 * program climbs steeply while it starts. */
#pragma once

#include "user/daemon/growth.h"

/* A process is in danger with less than this many growth periods left: 10 minutes by default. */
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

/* True for a step, after which forecast_update() must be called. */
bool forecast_add_sample(struct forecast *forecast, const struct growth_limits *limits,
			 uint64_t time, uint64_t bytes);

/* ROOM is how much more the process can take. */
void forecast_update(struct forecast *forecast, const struct growth_limits *limits,
		     uint64_t headroom);

/* In bytes a second; 0 unless it has taken two steps. */
double forecast_rate(const struct forecast *forecast);
