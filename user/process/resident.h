/* Which pages of a process are resident, in the sense that RSS counts them, or swapped out. */
#pragma once

#include "user/process/process.h"
#include "user/profile/regions.h"

typedef void run_visitor(void *context, uint64_t start, uint64_t end, enum page_state state);

/* Visits the runs of such pages in address order. False if the process has gone. */
bool resident_runs(const struct process *process, run_visitor *visit, void *context);

bool resident_can_scan(void);

/* The same without PAGEMAP_SCAN, for kernels before 6.7. A mapping that is partly in use costs time
 * up to its last such page. */
bool resident_runs_by_reading(const struct process *process, run_visitor *visit, void *context);
