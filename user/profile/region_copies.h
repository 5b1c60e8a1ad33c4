/* Copies of a process's regions in a plain array, for snapshots and scans to use on other threads,
 * and for summing the regions of a process that has ended. */
#pragma once

#include "user/profile/regions.h"

/* Returns a new array of the regions in address order. Each copy holds a reference to its file
 * name. */
struct region *regions_copy(const struct regions *regions, size_t *count);

/* Merges the regions into one for each stack, kind and file. This is for a process that has ended,
 * of which only the sums matter. */
void regions_condense(struct regions *regions);
