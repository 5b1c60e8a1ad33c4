/* Figures over time, in a fixed amount of memory however long the run is.
 *
 * A process has a timeline of evenly spaced points, of which point N is N steps after the start. A
 * stack may have a history, which holds its own figures at the same points. When the points run
 * out, every second one is dropped and the step doubles. So after the first few milliseconds,
 * between half and all of them are in use. */
#pragma once

#include "user/profile/cost.h"

#include <stdbool.h>

#define TIMELINE_POINTS 48

/* A history keeps its resident and peak bytes only once in this many points. */
#define POINTS_PER_MARK 6

struct point {
	uint64_t live_bytes[VIEW_COUNT];
	uint64_t high_bytes[VIEW_COUNT]; /* the most live bytes since the previous point */
	uint64_t older_bytes;		 /* the size of the mappings that have no stack */
	uint64_t rss_bytes;
	uint64_t private_bytes; /* anonymous memory, resident or swapped */
	/* How many blocks older than the trace have been released so far. */
	uint64_t older_releases;
};

/* The timeline of one process. */
struct timeline {
	uint64_t start, step; /* in nanoseconds */
	uint32_t count;
	struct point points[TIMELINE_POINTS];
};

#define MAX_AGED_BYTES INT32_MAX

/* The calls of realloc that produced a stack's blocks. These are known only while every block is
 * traced. */
struct resizes {
	/* Calls that resized a block older than the trace, whose size is not known. */
	uint64_t older_count;
	uint64_t count;	    /* calls that resized a block of known size */
	uint64_t own_count; /* the part of `count` in which the same stack held the old block */
	/* The sum of the bytes that those calls added, and the sum of their squares. */
	double bytes, squares;
};

/* The figures of one stack at each point of its process's timeline. */
struct history {
	float live_bytes[TIMELINE_POINTS], live_count[TIMELINE_POINTS];
	/* What is still live of the heap blocks that were allocated between the point before and
	 * each point. The sums wrap around, so they hold only for a stack of under MAX_AGED_BYTES.
	 */
	uint32_t born_bytes[TIMELINE_POINTS];
	/* The bytes that were resident or swapped. */
	float resident_bytes[TIMELINE_POINTS / POINTS_PER_MARK];
	/* The most live bytes that the stack had had by then. */
	float peak_bytes[TIMELINE_POINTS / POINTS_PER_MARK];
	/* The longest life of a heap block that the stack has released, in seconds. */
	float longest_life;
	/* The first point after the stack first released a block that was not temporary; or 0. */
	uint32_t first_release;
	struct resizes resizes;
	/* The young blocks that --older subtracted from the stack's figures when the heap view was
	 * frozen. */
	uint64_t young_bytes, young_count;
};

void timeline_init(struct timeline *timeline, uint64_t start);

static inline uint64_t timeline_time(const struct timeline *timeline, uint32_t point)
{
	return timeline->start + point * timeline->step;
}

/* Adds POINT. Returns true if every second point had to be dropped to make room, which doubles the
 * step. */
bool timeline_add(struct timeline *timeline, const struct point *point);

/* Records a stack's figures at the last point of TIMELINE. DOUBLED is what timeline_add() returned
 * for that point. */
void history_record(struct history *history, const struct timeline *timeline, bool doubled,
		    const struct cost *cost, uint64_t resident_bytes, uint64_t peak_bytes);

/* Adds PART's figures to SUM. */
void history_add(struct history *sum, const struct history *part);
