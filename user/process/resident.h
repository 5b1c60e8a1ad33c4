/* Which pages of a process are resident, in the sense that RSS counts them. */
#pragma once

#include "user/process/process.h"

typedef void run_visitor(void *context, uint64_t start, uint64_t end);

/* Visits the runs of resident pages in address order. False if the process has gone. */
bool resident_runs(const struct process *process, run_visitor *visit, void *context);

bool resident_can_scan(void);

/* The same without PAGEMAP_SCAN, for kernels before 6.7. A mapping that is partly resident costs
 * time up to its last resident page. */
bool resident_runs_by_reading(const struct process *process, run_visitor *visit, void *context);
