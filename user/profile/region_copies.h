/* Copies of a process's regions in a plain array, for snapshots and scans to use on other threads,
 * and for summing the regions of a process that has ended. */
#pragma once

#include "user/profile/regions.h"

/* In address order. Each holds a reference to its file name. */
struct region *regions_copy(const struct regions *regions, size_t *count);

/* After a process has ended, only sums matter: leaves one region per stack, kind and file. */
void regions_condense(struct regions *regions);
