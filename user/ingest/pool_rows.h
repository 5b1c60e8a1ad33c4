/* Marking the rows of a snapshot whose allocations only made a memory pool larger.
 *
 * A program's own pool takes large pieces from malloc or mmap and hands out parts of them. The
 * stack that is charged for a piece is merely the one that found the pool empty, so a report must
 * not blame it for a leak. Such rows are told by their kind of memory, by the names of their
 * frames, and by the file whose code mapped them. */
#pragma once

#include "user/ingest/memory_sources.h"
#include "user/profile/selection.h"

/* Marks such rows among those in SELECTION, which are the rows of a snapshot that will be shown.
 * Their frames must have been named. */
void pool_rows_mark(struct selection *selection, const struct modules *modules,
		    struct fingerprints *fingerprints);
