/* The starting point for a pprof request with seconds=N: the figures of every stack at one moment,
 * kept so that a later snapshot can be turned into the changes since then.
 *
 * They are in a file with no name, so a baseline takes none of --max-memory while it waits, and no
 * snapshot is held for it. It has no frames: a stack that is gone by the later snapshot is counted
 * in the row of other stacks, and a process that has ended is left out. */
#pragma once

#include "user/profile/snapshot.h"

#include <stdio.h>

struct baseline {
	enum view_kind view;
	uint64_t taken; /* the time of the snapshot that the figures are from */
	const struct baseline_entry *entries; /* mapped from the file, and sorted by key */
	size_t count;
};

/* Records the figures of one view of SNAPSHOT, in a file in DIRECTORY, which is a descriptor.
 * Returns false if the file cannot be written. */
bool baseline_init(struct baseline *baseline, const struct snapshot *snapshot, enum view_kind view,
		   int directory);

/* BASELINE may be all zeros. */
void baseline_deinit(struct baseline *baseline);

/* Subtracts the baseline from SNAPSHOT, and keeps only the rows that have changed. The figures can
 * be negative, so cast them to int64_t. The rows of each process add up to the change in its
 * view. */
void baseline_subtract(const struct baseline *baseline, struct snapshot *snapshot);
