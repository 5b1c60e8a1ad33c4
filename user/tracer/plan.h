/* How --max-memory is shared out. */
#pragma once

#include "user/capture/capture.h"

struct plan {
	uint64_t total;
	struct map_sizes maps;
	size_t blocks, stacks, regions; /* the profile's */
	size_t code, attachments, names, java;
	size_t helper; /* while tracing; for the final report it gets all that is unspent */
	size_t max_modules, max_ended_images;
};

struct plan plan_memory(const struct capture_options *options, uint64_t total, unsigned cpu_count);
