/* Telling whether a process grows steadily, from samples of its anonymous memory.
 *
 * Time is cut into periods, and only the lowest sample of each counts, which is called its floor.
 * So what comes and goes within a period is not seen. A rise of the floor adds to a score, but by
 * no more than a quarter of the configuration's growth-size, so one step is never enough; a fall
 * takes away in full. The process grows once the score reaches growth-size. The score does not
 * fade, so the slowest leak gets there. All this is done for three lengths of period, called
 * scales, because a longer period filters out slower ups and downs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define GROWTH_SCALES 3
/* The ratio between one length of period and the next. */
#define GROWTH_SCALE_FACTOR 8
#define GROWTH_STEPS 4 /* the fewest rises that make growth */

struct growth_limits {
	uint64_t period; /* the length of the shortest period, in nanoseconds */
	uint64_t size; /* growth-size: the score, in bytes, at which a process counts as growing */
	/* Calm-time: after this many nanoseconds with almost no rise, a process no longer counts as
	 * growing. */
	uint64_t calm_time;
};

/* Starts as zeros. */
struct growth {
	bool growing;
	double rate;	  /* the recent rate of growth, in bytes a second */
	uint64_t began;	  /* when the current period of the shortest scale began */
	uint64_t periods; /* how many periods of the shortest scale have ended */
	/* While the process grows, `mark` is the floor in bytes when it last rose, and `rose` is
	 * the time of that rise. */
	uint64_t mark, rose;
	struct scale {
		/* In bytes, of the current period and of the previous one. */
		uint64_t floor, last_floor;
		uint64_t score;
	} scales[GROWTH_SCALES];
};

/* Records that the process has BYTES at TIME. Returns true if a period has ended, which is the only
 * time at which `growing` can change. */
bool growth_see(struct growth *growth, const struct growth_limits *limits, uint64_t time,
		uint64_t bytes);
