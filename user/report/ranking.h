/* The order in which a report shows stacks and processes.
 *
 * Stacks are ranked by one figure, the largest first. Unless the user chose that figure, the likely
 * leaks, which are called suspects here, go ahead of stacks that only hold more. Processes come in
 * the order of their pids, or, if allocbpf found them itself, the killed and the largest first.
 * Ties are broken by ids, so the same figures always give the same order. */
#pragma once

#include "user/profile/selection.h"

/* Sorts the stacks and processes of SELECTION, the rows to show, by the figure SORT. IS_SORT_GIVEN
 * says whether the user chose that figure. */
void selection_rank(struct selection *selection, enum sort_key sort, bool is_sort_given);
