/* Eviction: shrinking the profile's tables when the total budget (base/budget.h) is used up.
 *
 * Nothing is evicted while memory is left. After that, the largest table is shrunk: the blocks, the
 * regions, or the stacks of one view, of one image. So no kind of table starves another, and a
 * process loses nothing while another takes more. What costs no accuracy goes first: unused
 * capacity, the histories of small stacks, and stacks with nothing live. Only then are blocks and
 * regions thinned, or live stacks folded, and every such loss is counted. */
#pragma once

#include "user/profile/image.h"

/* Measures the total budget of STACKS, and shrinks the tables of the list of IMAGES if that is used
 * up. Returns whether anything was freed, in which case any stack may have gone. */
bool evict_to_fit(struct stacks *stacks, struct image *images);
