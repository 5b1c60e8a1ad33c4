/* Eviction: shrinking the profile's tables when the total budget (base/budget.h) is used up.
 *
 * Nothing is evicted while memory is left. After that, the largest table is shrunk: the blocks, the
 * regions, or the stacks of one view, of one image. So no kind of table starves another, and a
 * process loses nothing while another takes more. What costs no accuracy goes first: unused
 * capacity, the histories of small stacks, and stacks with nothing live. Only then are blocks and
 * regions thinned, or live stacks folded, and every such loss is counted.
 *
 * An image is one process from one exec to the next (image.h). Thinning is explained in
 * thinning.h, and folding in folding.h. */
#pragma once

#include "user/profile/image.h"

/* Measures the total budget that STACKS is charged to, and if it is used up, shrinks the tables of
 * the linked list IMAGES. Returns whether anything was freed. If so, any stack may have been
 * removed, so the caller must not use a stack index that it obtained earlier. */
bool evict_to_fit(struct stacks *stacks, struct image *images);
