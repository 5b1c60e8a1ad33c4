/* The first step after a snapshot is taken: its regions and listed blocks are sorted by stack and
 * given to the rows that they belong to, and each view's sums are worked out. */
#pragma once

#include "user/profile/snapshot.h"

/* Gives each row its parts (see row.h) and its listed blocks, and works out the sums of each
 * view. */
void snapshot_gather(struct snapshot *snapshot);
