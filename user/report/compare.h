/* Comparing two snapshots for `report --diff`. They may be of different runs and builds.
 *
 * Processes are paired by pid and name, then by name alone, and last if each profile has only
 * one. Two stacks are the same if their threads and functions are, because lines, addresses,
 * parameters and inlining all move in a rebuild. Afterwards every row has its own figures and
 * those of the base, with zeros for a side that lacks the stack. */
#pragma once

#include "user/profile/snapshot.h"

/* Both must be drafts, and share their names. Gives every row and view of SNAPSHOT its base, and
 * takes over what only BASE has. */
void snapshot_compare(struct snapshot *snapshot, struct snapshot *base);
