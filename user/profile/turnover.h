/* Telling growth from turnover.
 *
 * We see the blocks that were allocated since tracing began, but not the older ones. So a cache
 * that was already full seems to grow, until all of its blocks have been replaced. Two things show
 * how much of the rise in a view is real:
 *
 * - The releases of blocks that we never saw. They can be counted only while every block is traced,
 *   and they have neither sizes nor stacks.
 * - The growth of the process's resident and swapped memory. It misses a leak that fills memory
 *   which the allocator had free, so it can confirm growth but never rule it out.
 *
 * Either one is shared out among the stacks that have risen. In the pages view the older mappings
 * that have gone take the place of the releases, and are counted in bytes. */
#pragma once

#include "user/profile/curve.h"

/* Corrects the trends that the rows got from their own curves: it withdraws each verdict, and each
 * part of a rate, that turnover may explain. The pages view must be judged before the heap view. */
void turnover_discount(const struct period *period, struct image_snapshot *image);

/* Returns how fast the process's memory has steadily grown through the last half of the period, in
 * bytes a second. */
double process_growth_rate(const struct period *period, const struct image_snapshot *image);

/* Returns the fraction of a row's bytes that is resident or swapped, or 1 if that is not known. */
double row_resident_share(const struct view_snapshot *view, const struct row *row);
