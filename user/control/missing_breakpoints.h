/* Noticing that breakpoints of ours are missing from a target's code.
 *
 * A uprobe whose breakpoint has gone stays attached and is never hit, so nothing else would tell.
 * That happens when the target drops its private copy of a page with madvise, when a debugger puts
 * back a byte that it saved before the trace, or when the kernel declines to place one. So every
 * probed instruction is read back at each periodic check (monitor.h). */
#pragma once

#include "user/control/targets.h"

/* If any breakpoint has gone, this marks the target's heap view as lossy, and has the next
 * probes_update() place the probes again. */
void missing_breakpoints_check(struct target *target);
