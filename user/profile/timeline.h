/* Figures over time, in a size that does not follow the length of the run.
 *
 * Point N is N steps after the start. When the points run out, every other one goes and the step
 * doubles, so from the first few milliseconds on there are between half and all of them. */
#pragma once

#include "user/profile/cost.h"

#include <stdbool.h>

#define TIMELINE_POINTS 48

/* Where the doubling before last has come to lie. From there to now is half to three quarters of
 * the run. */
#define TIMELINE_MARK (TIMELINE_POINTS / 4)

struct point {
	uint64_t live_bytes[VIEW_COUNT];
	uint64_t high_bytes[VIEW_COUNT]; /* the most since the point before */
	uint64_t older_bytes;		 /* of the mappings that have no stack */
	uint64_t rss_bytes;
	uint64_t vacancies; /* blocks older than the trace that went, and left their place empty */
};

/* Of one process. */
struct timeline {
	uint64_t start, step;
	uint32_t count;
	struct point points[TIMELINE_POINTS];
};

/* Of one stack, at the points of its process. */
struct history {
	float live_bytes[TIMELINE_POINTS];
	float inherited_bytes[2]; /* at TIMELINE_MARK, and at the last doubling */
	uint64_t young_bytes;	  /* that --older took off its figures when they were frozen */
};

void timeline_init(struct timeline *timeline, uint64_t start);

static inline uint64_t timeline_time(const struct timeline *timeline, uint32_t point)
{
	return timeline->start + point * timeline->step;
}

/* Makes room for POINT if need be, and says whether that took a doubling. */
bool timeline_add(struct timeline *timeline, const struct point *point);

/* To be called at each doubling. */
void history_halve(struct history *history, uint64_t inherited_bytes);
