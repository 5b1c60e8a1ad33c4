/* Putting heap probes on the processes that most need them, and taking them off the others. */
#pragma once

#include "user/daemon/policy.h"

void allotment_update(struct policy *policy, uint64_t time);
