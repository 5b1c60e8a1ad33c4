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
	uint64_t taken;
	const struct baseline_entry *entries; /* mapped from the file, and sorted by key */
	size_t count;
};

/* Writes its file in DIRECTORY. False if that fails. */
bool baseline_init(struct baseline *baseline, const struct snapshot *snapshot, enum view_kind view,
		   int directory);

/* Takes one that is all zeros. */
void baseline_deinit(struct baseline *baseline);

/* Leaves the rows that have changed, with their changes, which are to be read as signed. The rows
 * of each process add up to the change in its view. */
void baseline_subtract(const struct baseline *baseline, struct snapshot *snapshot);
