/* Comparing two snapshots for `report --diff`. They may be of different runs and builds.
 *
 * Processes are paired by pid and name, then by name alone, and last if each profile has only
 * one. Two stacks are the same if their threads and functions are, because lines, addresses,
 * parameters and inlining all move in a rebuild. Afterwards every row has its own figures and
 * those of the base, with zeros for a side that lacks the stack. */
#pragma once

#include "user/profile/snapshot.h"

/* Turns SNAPSHOT into a comparison with the earlier BASE. Each of its rows and views gets its
 * figures from BASE, and whatever only BASE has is moved into SNAPSHOT. Both must still be drafts
 * (see profile/snapshot.h), and must share one table of names. */
void snapshot_compare(struct snapshot *snapshot, struct snapshot *base);
