/* The distinct frames of all stacks, and how often each occurs.
 *
 * A report needs memory for every distinct frame, far more than a packed trace does, so the budget
 * must know how many there are. Each counts against one view that has it, so that a process which
 * generates code without end is the one to give way. */
#pragma once

#include "user/base/hash_table.h"
#include "user/profile/trace.h"

struct counted_frame {
	size_t count;
	size_t *tally; /* or NULL */
};

struct frame_counts {
	HASH_MAP(struct counted_frame) frames;
	struct budget budget;
};

/* TALLY is the count of the frames that a view answers for. It gains those of TRACE that nobody
 * answers for yet, and loses each when the last trace with it is removed. */
void frame_counts_add(struct frame_counts *counts, const struct trace *trace, size_t *tally);
void frame_counts_remove(struct frame_counts *counts, const struct trace *trace);

/* For a view that goes, or has lost its stacks: nobody answers for its frames until another trace
 * brings them. */
void frame_counts_disown(struct frame_counts *counts, size_t *tally);
