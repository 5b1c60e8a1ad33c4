/* Which stacks' new blocks take the place of the older blocks that are being released.
 *
 * A release tells neither the size nor the stack of a block that we never saw. But a full cache
 * gains a block that we see for each older one that it releases. So the counts of the stacks that
 * only replace add up to the older releases in every step of the timeline, and a leak's count is
 * left over. The set of stacks that fits best is found by least squares. In the pages view the
 * same is done with bytes, and with the older mappings that have gone. */
#pragma once

#include "user/profile/curve.h"

/* A release of a block that was allocated before the trace is called an older release here. */
struct matching {
	const struct period *period;
	size_t first;	     /* the entry of the period at which the matching begins */
	struct series older; /* the number of older releases up to each entry */
	double released;     /* the number of older releases from entry `first` on */
	struct candidate {
		const struct row *row;
		double gain;   /* how much the row's count has risen since entry `first` */
		bool is_in;    /* the row is in the set that fits best */
		bool is_tried; /* the row is in the set that is being tried */
	} * candidates;
	size_t candidate_count;
	/* The largest batch of older releases that the best fit leaves over. */
	double largest_batch;
	double error; /* the sum of squares of the best fit */
	/* The older releases that the best fit leaves over; negative if it explains more than there
	 * were. */
	double unexplained;
};

/* Prepares to match the end of PERIOD, from the fraction SINCE of the way through it. Then add the
 * rows, which must have histories, with the largest first, and call matching_fit(). The caller
 * frees `candidates`. */
void matching_init(struct matching *matching, const struct period *period,
		   const struct image_snapshot *image, double since);
void matching_add(struct matching *matching, const struct row *row);
void matching_fit(struct matching *matching);

/* How far `unexplained` may be off by chance. */
double matching_noise(const struct matching *matching);

enum match {
	MATCH_UNCLEAR,
	MATCH_REPLACES, /* no set without the row fits nearly as well as the best */
	MATCH_ADDS,	/* no set with the row fits nearly as well as the best */
};

/* Tells whether a row's new blocks replace older ones or add to them. INDEX numbers the rows in the
 * order in which they were added, and BLOCKS is how many of the row's new blocks have stayed. */
enum match matching_test(struct matching *matching, size_t index, double blocks);

/* If a stack clearly gains more blocks than all the older releases, as a backlog does whose head is
 * older than the trace, gives the share of its gain that replaces nothing. Otherwise gives 0. */
double matching_surplus(const struct matching *matching, size_t index);
