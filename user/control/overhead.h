/* What the heap probes cost a target, and taking them off one that they slow too much.
 *
 * BPF counts the traps and the time in stack walks, and capture/prices.h turns those into CPU time.
 * That is compared with the time that the target itself has used since the last check. If there is
 * a watcher (options.h), it is told the cost and decides for itself. */
#pragma once

#include "user/control/targets.h"

/* Starts counting the cost of the target's probes from now. */
void overhead_begin(struct target *target);

/* Warns, once in a run, if the probes have been slowing the target much. If it MAY_ACT, it takes
 * off probes that have cost more than --max-overhead. */
void overhead_check(struct target *target, bool may_act);
