/* Folding: freeing the stacks of a view that matter least, by adding them to its `other` row.
 *
 * Stacks with nothing live go first, and then those that hold least, now or at the peak. Folding
 * never changes a view's sums. Events pile up in BPF's ring buffer while this runs, so there is no
 * time to sort the stacks. Instead, a histogram of their sizes gives the size below which they are
 * folded. */
#pragma once

#include "user/profile/stacks.h"

/* Folds up to COUNT of the least important stacks of VIEW into its `other` row, and returns how
 * many were folded. With ONLY_IDLE, it folds only stacks that hold nothing, held nothing at the
 * peak, and have not allocated lately. Before adding any stack, the caller must make BPF forget its
 * stack handles (stacks.h) and, unless ONLY_IDLE, pass the stack index of each of the view's blocks
 * or regions through stacks_survivor(). */
size_t stacks_fold_least(struct stacks *stacks, struct view *view, size_t count, bool only_idle);
