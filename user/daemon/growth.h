/* Telling whether a process grows steadily, from samples of its anonymous memory.
 *
 * Time is cut into periods, and only the lowest sample of each counts, which is called its floor.
 * So what comes and goes within a period is not seen. A rise of the floor adds to a score, but by
 * no more than a quarter of growth-size, so one step is never enough; a fall takes away in full.
 * The process grows once the score reaches growth-size. The score does not fade, so the slowest
 * leak gets there. All this is done for three lengths of period, as a longer one sees through a
 * slower sawtooth. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define GROWTH_SCALES 3
#define GROWTH_SCALE_FACTOR 8 /* between one length of period and the next */
#define GROWTH_STEPS 4	      /* the fewest rises that make growth */

struct growth_limits {
	uint64_t period; /* the shortest */
	uint64_t size;
	uint64_t calm_time; /* with next to no rise, after which it has stopped */
};

/* Starts as zeros. */
struct growth {
	bool growing;
	double rate;	     /* of late, in bytes a second */
	uint64_t began;	     /* the current period of the shortest scale */
	uint64_t periods;    /* of that scale that have ended */
	uint64_t mark, rose; /* while it grows: the floor when it last got higher, and the time */
	struct scale {
		uint64_t floor, last_floor;
		uint64_t score;
	} scales[GROWTH_SCALES];
};

/* True if a period has ended, which is when the verdict can change. */
bool growth_see(struct growth *growth, const struct growth_limits *limits, uint64_t time,
		uint64_t bytes);
