/* The distinct frames of all stacks, and how often each occurs.
 *
 * A report needs memory for every distinct frame, far more than a packed trace does, so the pool
 * must know how many there are. Each counts against one view that has it, so that a process which
 * generates code without end is the one to give way. */
#pragma once

#include "user/base/memory.h"
#include "user/profile/trace.h"

struct frame_counts;

struct frame_counts *frame_counts_create(struct pool *pool);
void frame_counts_destroy(struct frame_counts *counts);

/* TALLY is the count of the frames that a view answers for. It gains those of TRACE that nobody
 * answers for yet, and loses each when the last trace with it is removed. */
void frame_counts_add(struct frame_counts *counts, const struct trace *trace, size_t *tally);
void frame_counts_remove(struct frame_counts *counts, const struct trace *trace);

/* For a view that goes, or has lost its stacks: nobody answers for its frames until another trace
 * brings them. */
void frame_counts_disown(struct frame_counts *counts, size_t *tally);

size_t frame_counts_size(const struct frame_counts *counts);

void frame_counts_visit(struct frame_counts *counts, void (*visit)(void *context, uint64_t frame),
			void *context);
