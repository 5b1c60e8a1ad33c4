/* Putting heap probes on the processes that most need them, and taking them off the others. */
#pragma once

#include "user/daemon/deaths.h"

void scheduler_update(const struct watched_list *all, const struct config *config,
		      struct deaths *deaths, uint64_t time);
