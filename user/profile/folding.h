/* Folding: freeing the stacks of a view that matter least, by adding them to its `other` row.
 *
 * Stacks with nothing live go first, and then those that hold least, now or at the peak. A view's
 * sums never change by it. The ring fills while this runs, so the stacks are not sorted. They are
 * counted by their rough size, which tells up to which size they must go. */
#pragma once

#include "user/profile/stacks.h"

/* Folds up to COUNT of the least stacks of VIEW into its other row, and returns how many went.
 * Before any stack is added, the view's blocks or regions must get their stacks_survivor(), unless
 * ONLY_IDLE, and the handles must be withdrawn. */
size_t stacks_fold_least(struct stacks *stacks, struct view *view, size_t count, bool only_idle);
