/* Putting heap probes on the processes that most need them, and taking them off the others.
 *
 * There are max-probed slots for the processes that a rule names, and as many for the rest. Among
 * the rest, a process that nears its memory limit comes first, then one that was restarted after a
 * kill, then the one that grows fastest. A process that the probes slow too much gives its slot up
 * between its turns: see duty_cycle.h. */
#pragma once

#include "user/daemon/deaths.h"

void scheduler_update(const struct watched_list *all, const struct config *config,
		      struct deaths *deaths, uint64_t time);
