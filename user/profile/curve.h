/* The curve of one stack's memory over time: whether it rises, and how fast, without regard to the
 * other stacks.
 *
 * What counts is the memory that stays. A stack whose blocks normally die young is judged by those
 * that are overdue, meaning twice as old as any that it has released. Any other stack is judged by
 * its floor, which at each point is the least that it has held from then on. If its blocks live too
 * long for that to tell, it must go on rising after it has begun to release them. */
#pragma once

#include "user/profile/snapshot.h"

/* The points of the timeline at which a view was traced, followed by the end of its tracing. */
struct period {
	enum view_kind view;
	bool from_start; /* of the program, whose first allocations say nothing of its pace */
	uint32_t first_point;
	size_t count;
	double seconds[TIMELINE_POINTS + 1]; /* since the first point */
};

/* One value for each entry of a period. */
struct series {
	double at[TIMELINE_POINTS + 1];
};

/* The entry that is nearest to a FRACTION of the way through the period. */
size_t period_index(const struct period *period, double fraction);

const struct point *period_point(const struct period *period, const struct image_snapshot *image,
				 size_t index);

/* Lowers each value to the least that follows it, which leaves what has stayed. */
void series_keep_floor(struct series *series, size_t count);

double series_highest(const struct series *series, size_t first, size_t end);

/* How far the values from FIRST on typically are from the straight line through them. */
double series_unevenness(const struct period *period, const struct series *series, size_t first);

struct curve {
	enum verdict verdict; /* before turnover is discounted */
	double rate;	      /* in bytes a second */
	struct series floor;
	struct series kept; /* the bytes that have stayed, which never fall */
	double block_bytes; /* the mean size of its live blocks */
	/* What one sample stands for beyond itself, if its figures are estimates; or 0. */
	double sample_bytes;
	bool has_turned_over; /* so that any blocks it had before the trace are gone */
	bool is_resized;  /* its rate is what realloc adds to its blocks, which is no turnover */
	bool keeps_a_few; /* it releases most of its blocks while they are young */
};

/* ROW must have a history. */
struct curve curve_of(const struct period *period, const struct row *row);

/* Such a row's resident bytes are counted, where those of many blocks are estimated. */
static inline bool is_lone_block(const struct period *period, const struct row *row)
{
	return period->view == VIEW_HEAP && row->held_count == 1;
}

/* How fast a row is being filled with resident pages, if it steadily is. It must keep its size, or
 * the same blocks, as a vector does when it doubles. */
double curve_filling_rate(const struct period *period, const struct row *row);
