/* Finding the rows that only extended a pool, by their kind of memory, by the names of their frames
 * and by the file whose code mapped them. */
#pragma once

#include "user/ingest/memory_sources.h"

/* For a snapshot whose frames have been named. */
void pool_rows_mark(struct snapshot *snapshot, const struct modules *modules,
		    struct fingerprints *fingerprints);
