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
	size_t *tally; /* or NULL */
};

typedef HASH_MAP(struct counted_frame) frame_counts;

/* TALLY is the count of the frames that are charged to a view. It gains those of TRACE that are
 * charged to none yet, and loses each when the last trace with it is removed. */
void frame_counts_add(frame_counts *counts, const struct trace *trace, size_t *tally);
void frame_counts_remove(frame_counts *counts, const struct trace *trace);

/* For a view that goes, or has lost its stacks: its frames are charged to none until another trace
 * brings them. */
void frame_counts_disown(frame_counts *counts, size_t *tally);
