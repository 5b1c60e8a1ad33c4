/* What has changed between two snapshots, which may be of different runs and builds.
 *
 * Processes are paired by name. Stacks are the same if their threads and functions are: lines,
 * addresses, parameters and inlining all move in a rebuild. */
#pragma once

#include "user/profile/snapshot.h"

/* Gives every row and view of SNAPSHOT its base, and takes over what only BASE has. The two share
 * their names. */
void snapshot_compare(struct snapshot *snapshot, struct snapshot *base);
