/* The curve of one stack's memory over time: whether it rises, and how fast, without regard to the
 * other stacks.
 *
 * What counts is the memory that stays. A stack whose blocks normally die young is judged by those
 * that are overdue, meaning twice as old as any that it has released. Any other stack is judged by
 * its floor, which at each point is the least that it has held from then on. If its blocks live too
 * long for that to tell, it must go on rising after it has begun to release them. */
#pragma once

#include "user/profile/snapshot.h"

/* The part of a process's timeline (timeline.h) during which a view was traced. It has `count`
 * entries: one for each point from `first_point` on, and a last one for the end of tracing. */
struct period {
	enum view_kind view;
	/* The period begins when the program started, so its first allocations say nothing of the
	 * usual rate. */
	bool from_start;
	uint32_t first_point;
	size_t count;
	double seconds[TIMELINE_POINTS + 1]; /* the time of each entry, since the first point */
};

/* One value for each entry of a period. */
struct series {
	double at[TIMELINE_POINTS + 1];
};

/* The entry that is nearest to a FRACTION of the way through the period. */
size_t period_index(const struct period *period, double fraction);

const struct point *period_point(const struct period *period, const struct image_snapshot *image,
				 size_t index);

/* Lowers each value to the minimum of itself and all later values. What is left is the memory that
 * has stayed until the end. */
void series_keep_floor(struct series *series, size_t count);

double series_highest(const struct series *series, size_t first, size_t end);

/* Returns the standard deviation of the values from entry FIRST on around a straight line through
 * them. */
double series_unevenness(const struct period *period, const struct series *series, size_t first);

struct curve {
	enum verdict verdict; /* the verdict before turnover.h has corrected it */
	double rate;	      /* in bytes a second */
	struct series floor;  /* at each entry, the least that the stack has held from then on */
	struct series kept;   /* the bytes that have stayed, which never fall */
	double block_bytes;   /* the mean size of the stack's live blocks */
	/* If the stack's figures are estimates, the bytes that one sampled block stands for beyond
	 * its own size. Otherwise 0. */
	double sample_bytes;
	/* The stack has replaced its blocks, so any that it had before the trace are gone. */
	bool has_turned_over;
	/* `rate` is what realloc adds to the stack's blocks, which is growth and not
	 * replacement. */
	bool is_resized;
	bool keeps_a_few; /* the stack releases most of its blocks while they are young */
};

/* Works out the curve of ROW, which must have a history. */
struct curve curve_of(const struct period *period, const struct row *row);

/* Whether ROW holds exactly one heap block. The resident bytes of such a row are counted exactly,
 * whereas those of a row with many blocks are estimated. */
static inline bool is_lone_block(const struct period *period, const struct row *row)
{
	return period->view == VIEW_HEAP && row->held_count == 1;
}

/* Returns how fast the memory that ROW already holds is becoming resident, in bytes a second, if
 * that happens steadily. The row must keep its size, or keep the same blocks, as a vector does when
 * it doubles. */
double curve_filling_rate(const struct period *period, const struct row *row);
