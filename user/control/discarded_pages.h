/* Noticing that a target has discarded pages of code with our breakpoints in them.
 *
 * A breakpoint is in a private copy of its page, which madvise can drop. The file's own bytes then
 * come back, and the probe is silently gone. So one site in each probed page is read now and then.
 */
#pragma once

#include "user/control/targets.h"

/* If probes have gone, this makes the heap view lossy and has the next update place them again. */
void discarded_pages_check(struct target *target);
