/* Noticing that breakpoints of ours are missing from a target's code.
 *
 * A uprobe whose breakpoint has gone stays attached and is never hit, so nothing else would tell.
 * That happens when the target drops its private copy of a page with madvise, when a debugger puts
 * back a byte that it saved before the trace, or when the kernel declines to place one. So every
 * site is read back at each tick. */
#pragma once

#include "user/control/targets.h"

/* If any has gone, this makes the heap view lossy and has the next update place them again. */
void missing_breakpoints_check(struct target *target);
