/* Scanning the pages of targets (profile/scan.h), and deciding when.
 *
 * A process that has ended cannot be scanned, and most give no warning. So besides the scan before
 * each snapshot, a target is scanned every so often while it runs. */
#pragma once

#include "user/control/internal.h"

/* Notes what is resident now, as the start of the target's account. */
void scanning_start_account(struct tracer *tracer, const struct target *target);

/* Scans the process PID, or with 0 all. For the holder of the tracer's `reading` lock. */
void scanning_read_all(struct tracer *tracer, int pid);

/* Scans the targets whose last scan is most out of date, within a small share of the time. */
void scanning_refresh(struct tracer *tracer);
