/* What all parts of the daemon work with. It outlives them, and any thread may use it. */
#pragma once

#include "user/control/tracer.h"
#include "user/daemon/log.h"
#include "user/daemon/stats.h"

struct shared_state {
	struct tracer *tracer;
	struct store store;
	struct stats stats;
	uint64_t max_memory;
};

/* For a scope that leaves out every image that has ended. */
#define ONLY_LIVING UINT64_MAX
