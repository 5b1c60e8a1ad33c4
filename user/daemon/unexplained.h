/* Keeping a saved profile from pointing at the wrong stacks, when it has none that explains why the
 * process grew.
 *
 * Two kinds of stack would come first in such a profile only for want of better ones: those of a
 * heap that was traced while it did not grow, and those that happened to make the call in which
 * an allocator took more memory from the kernel. The first are left out, the second are summed in
 * one row, and a note says so. */
#pragma once

#include "user/profile/selection.h"

/* Returns whether some stack explains the growth, and if none does, changes SELECTION as above.
 * SELECTION has the rows of one process, with their frames already named. WAS_KILLED says that the
 * process was killed for want of memory, and HAS_DROPPED_HEAP that the caller has left out a heap
 * that did not grow while it was traced. */
bool explain_or_demote(struct selection *selection, bool was_killed, bool has_dropped_heap);
