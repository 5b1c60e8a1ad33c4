/* Figures over time, in a fixed amount of memory however long the run is.
 *
 * A process has a timeline of evenly spaced points, of which point N is N steps after the start. A
 * stack may have a history, which holds its own figures at the same points. When the points run
 * out, every other one goes and the step doubles. So after the first few milliseconds, between half
 * and all of them are in use. */
#pragma once

#include "user/profile/cost.h"

#include <stdbool.h>

#define TIMELINE_POINTS 48

/* Some of a stack's figures are kept only at every so many points. */
#define POINTS_PER_MARK 6

struct point {
	uint64_t live_bytes[VIEW_COUNT];
	uint64_t high_bytes[VIEW_COUNT]; /* the most since the point before */
	uint64_t older_bytes;		 /* of the mappings that have no stack */
	uint64_t rss_bytes;
	uint64_t private_bytes;	 /* anonymous memory, resident or swapped */
	uint64_t older_releases; /* of blocks older than the trace, so far */
};

/* Of one process. */
struct timeline {
	uint64_t start, step;
	uint32_t count;
	struct point points[TIMELINE_POINTS];
};

#define MAX_AGED_BYTES INT32_MAX

/* What realloc has done to yield a stack's blocks. It is known only while every block is traced. */
struct resizes {
	uint64_t older_count;  /* of blocks older than the trace, whose sizes are not known */
	uint64_t count;	       /* of the others */
	uint64_t own_count;    /* of those, the ones that the same stack held before */
	double bytes, squares; /* the sums of what those gained, and of its square */
};

/* Of one stack, at the points of its process. */
struct history {
	float live_bytes[TIMELINE_POINTS], live_count[TIMELINE_POINTS];
	/* What is still live of the heap blocks that were allocated between the point before and
	 * each point. The sums wrap around, so they hold only for a stack of under MAX_AGED_BYTES.
	 */
	uint32_t born_bytes[TIMELINE_POINTS];
	float resident_bytes[TIMELINE_POINTS / POINTS_PER_MARK]; /* or swapped */
	float peak_bytes[TIMELINE_POINTS / POINTS_PER_MARK]; /* the most that it had held by then */
	float longest_life;	/* in seconds, of the heap blocks that it has released */
	uint32_t first_release; /* the point after it first released one that was not temporary */
	struct resizes resizes;
	/* What --older took off its figures when they were frozen. */
	uint64_t young_bytes, young_count;
};

void timeline_init(struct timeline *timeline, uint64_t start);

static inline uint64_t timeline_time(const struct timeline *timeline, uint32_t point)
{
	return timeline->start + point * timeline->step;
}

/* Adds POINT. Returns whether every other point had to go for it, which doubles the step. */
bool timeline_add(struct timeline *timeline, const struct point *point);

/* Notes what a stack holds at the last point of TIMELINE, which may have just DOUBLED. */
void history_record(struct history *history, const struct timeline *timeline, bool doubled,
		    const struct cost *cost, uint64_t resident_bytes, uint64_t peak_bytes);

/* Adds PART's figures to SUM. */
void history_add(struct history *sum, const struct history *part);
