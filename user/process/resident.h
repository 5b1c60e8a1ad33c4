/* Which pages of a process are resident, in the sense that RSS counts them, and which are
 * swapped out.
 *
 * This reads the page tables through /proc/PID/pagemap, and touches none of the pages. While the
 * kernel walks the tables for us, the process cannot map or unmap anything. So the address space
 * is taken in short steps. */
#pragma once

#include "user/process/process.h"
#include "user/profile/regions.h"

typedef void run_visitor(void *context, uint64_t start, uint64_t end, enum page_state state);

/* Visits each run of consecutive resident or swapped pages, in address order. Returns false if the
 * process has gone. Before Linux 6.7 a vast address space cannot be taken in steps, and then this
 * also returns false, unless MAY_STALL allows it to hold the process up. */
bool resident_runs(const struct process *process, bool may_stall, run_visitor *visit,
		   void *context);

/* Whether the kernel has the PAGEMAP_SCAN ioctl, which came with Linux 6.7. */
bool resident_can_scan(void);

/* These are the two ways in which resident_runs() works on kernels that lack PAGEMAP_SCAN. The
 * first goes in steps, and takes time for all that is mapped. The second skips what smaps shows to
 * be unused, but for smaps the kernel walks each mapping in one go. */
bool resident_runs_by_reading(const struct process *process, run_visitor *visit, void *context);
bool resident_runs_by_smaps(const struct process *process, run_visitor *visit, void *context);
