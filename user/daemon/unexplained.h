/* Keeping a saved profile from pointing at the wrong stacks, when it has none that explains why the
 * process grew.
 *
 * Two kinds of stack would come first in such a profile only for want of better ones: those of a
 * heap that was traced while it did not grow, and those that happened to find an allocator's pool
 * empty. The first are left out, the second are summed in one row, and a note says so. */
#pragma once

#include "user/profile/selection.h"

/* For a selection of one image, once it has its names. HAS_DROPPED_HEAP says that the caller has
 * left out a heap of the first kind. False if no stack explains the growth. */
bool check_explained(struct selection *selection, bool was_killed, bool has_dropped_heap);
