/* The distinct frames of all stacks, and how often each occurs.
 *
 * A report needs memory for every distinct frame, far more than a packed trace does, so the budget
 * must know how many there are. Each frame is charged to the first view that brought it. So if one
 * process generates code without end, it is that process's stacks that are evicted. */
#pragma once

#include "user/base/hash_table.h"
#include "user/profile/trace.h"

struct counted_frame {
	size_t count;
	size_t *tally; /* the frame counter of the view that this frame is charged to; or NULL */
};

typedef HASH_MAP(struct counted_frame) frame_counts;

/* These count and uncount the frames of TRACE. TALLY points to a view's count of the frames that
 * are charged to it. Each frame of TRACE that is not yet charged to any view is added to *TALLY,
 * and is subtracted again when the last trace with that frame is removed. */
void frame_counts_add(frame_counts *counts, const struct trace *trace, size_t *tally);
void frame_counts_remove(frame_counts *counts, const struct trace *trace);

/* Call this with the TALLY of a view that is being closed or has lost its stacks. Its frames are
 * then charged to no view, until another trace with them is added. */
void frame_counts_disown(frame_counts *counts, size_t *tally);
